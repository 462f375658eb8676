"""Key a planned move of an object, together with its wheels and whatever rides on it."""

from dataclasses import replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.rotations import Z, length
from ...planners.rigid.attitude import wheel_turns
from ...planners.rigid.move import RigidMotion
from ...planners.rigid.move_query import MoveQuery
from ..animation import timeline
from ..scene import cargo
from ..scene.rig import evaluated
from ..stored import holds, records
from ..stored.motion_records import MotionRecord
from . import courses, object_takes, rewinding, takes
from .object_keys import MAX_SLIP, SUBFRAMES, ObjectKeying
from .transaction import transaction

AIMING_CONSTRAINTS = ("TRACK_TO", "DAMPED_TRACK", "LOCKED_TRACK")
PLAYBACK_TOLERANCE = 0.002  # metres, or this share of a larger object's size, by which it may play off its plan (tuned)
CHECKED_FRAMES = 5  # how many frames of a move are played to see that the object follows its keys (tuned)


def aims_itself(obj: Object) -> bool:
    """Tell whether an object is a camera or a light without children, whose constraints only aim it."""
    is_bare = obj.type in ("CAMERA", "LIGHT") and not obj.children
    return bool(is_bare and obj.constraints) and all(
        constraint.type in AIMING_CONSTRAINTS for constraint in obj.constraints
    )


def wheel_moves(query: MoveQuery, wheels: list[Object], moved: RigidMotion) -> dict[Object, Floats]:
    """Return for each wheel how it steers, rolls and drops on its suspension during a vehicle's move.

    Each value is a (moments, 3, 4) array of rigid moves in metres, with `SUBFRAMES` moments to a frame, as if the
    vehicle still stood at its start.
    """
    if not wheels:
        return {}
    rows, level = moved.rows, replace(query, frame=moved.tilt.T @ query.frame)
    motions = np.dstack([wheel_turns(level, rows[:, 6], rows[:, 7], timeline.interval()), moved.wheel_drops])
    up, axle = moved.tilt @ Z, moved.tilt @ rotations.cross(Z, level.ahead)
    moments, found = np.linspace(0, len(rows) - 1, (len(rows) - 1) * SUBFRAMES + 1), {}
    hubs = rotations.transform(query.frame, query.wheels) - np.multiply.outer(query.start_drops, up)
    for wheel, hub, own in zip(wheels, hubs, motions.transpose(1, 2, 0), strict=True):
        steered, rolled, dropped = (np.interp(moments, np.arange(len(rows)), column)[:, None] for column in own)
        turns = rotations.from_vector(steered * up) @ rotations.from_vector(rolled * axle)
        found[wheel] = rotations.frame(turns, hub - turns @ hub - dropped * up)
    return found


def write(
    obj: Object,
    kind: str,
    first: int,
    frames: Floats,
    corners: Floats,
    wheels: dict[Object, Floats] | None = None,
    riders: tuple[Object, ...] = (),
) -> list[str]:
    """Key an object along (keys, 3, 4) frames in metres, from the frame `first` on. Return messages for the user.

    `kind` is the kind of motion for the record, and `corners` are those of a box round the object, in the space of
    those frames. `wheels` comes from `wheel_moves`, and `riders` are the objects that lie on it and go along.
    """
    wheels, unit, last = wheels or {}, timeline.unit(), first + len(frames) - 1
    moves = rotations.compose(rotations.subdivided(frames, SUBFRAMES), rotations.inverse(frames[0]))
    extents = np.ptp(corners, axis=0)
    keys = np.union1d(
        np.arange(0, len(frames), max(round(courses.SAMPLE_INTERVAL / timeline.interval()), 1)), len(frames) - 1
    )
    middles = rotations.transform(frames[keys], (corners.min(axis=0) + corners.max(axis=0)) / 2) / unit
    size = round(float(length(extents)) / 2 / unit, 4)
    course = [[first + key, *place] for key, place in zip(keys.tolist(), middles.round(4).tolist(), strict=True)]
    mark = cargo.mark_of(obj, first) if riders else None
    motion = MotionRecord(kind, first, last, paths=[], course=course, girth=size, size=size, cargo=mark)
    unloaded = [rider for rider in cargo.of(obj, first) if rider not in riders]
    timeline.refresh(first)
    world, messages = np.array(evaluated(obj).matrix_world, float), []
    with transaction() as changes:
        for own, take in ((own, records.active(own)) for own in (obj, *wheels, *riders)):
            if take and (kept := takes.keep_edits(own, take, record := records.record_of(take), first)):
                changes.rollback.callback(bpy.data.actions.remove, kept)
                changes.rollback.callback(take.__setitem__, records.RECORD, take[records.RECORD])
                records.save(take, record)
                messages.append(rewinding.EDITED.format(kept.name))
        object_takes.add_motion(obj, motion, changes)  # its own take has the record, even if its carrier gets the keys
        keying = ObjectKeying(
            first,
            MAX_SLIP * min(2 * size * unit, 1),
            partial(object_takes.opened, motion=motion, changes=changes),
            changes,
            resumes=False,
            taken_over=first,
            only_location=aims_itself(obj),
        )
        keying.write(obj, planned := _in_blender_units(moves))
        _require_played(obj, first, planned[::SUBFRAMES] @ world, PLAYBACK_TOLERANCE * max(size, 1 / unit))
        roll = MotionRecord(records.ROLL, first, last)
        keying = replace(keying, open_take=partial(object_takes.opened, motion=roll, changes=changes))
        for wheel, turns in wheels.items():
            object_takes.add_motion(wheel, roll, changes)
            keying.write(wheel, _in_blender_units(rotations.compose(moves, turns)))
        ride = MotionRecord(records.RIDE, first, last, mark=mark)
        keying = replace(keying, open_take=partial(object_takes.opened, motion=ride, changes=changes))
        for rider in riders:
            object_takes.add_motion(rider, ride, changes)
            replace(keying, only_location=False).write(rider, planned)
    left_behind = dict.fromkeys([*(wheel for wheel in holds.wheels(obj) if wheel not in wheels), *unloaded], first)
    return messages + (rewinding.rewind(left_behind) if left_behind else [])


def _in_blender_units(moves: Floats) -> Floats:
    """Return (moments, 3, 4) moves in metres as 4 by 4 matrices in Blender units."""
    return rotations.to_4x4(moves / (1, 1, 1, timeline.unit()))


def _require_played(obj: Object, first: int, worlds: Floats, tolerance: float) -> None:
    """Refuse an object that does not play its (keys, 4, 4) world matrices, to a tolerance in Blender units."""
    for key in np.linspace(0, len(worlds) - 1, CHECKED_FRAMES).astype(int).tolist():
        timeline.refresh(first + key)
        misses = np.array(evaluated(obj).matrix_world)[:3] - worlds[key, :3]
        is_turned = (
            not aims_itself(obj)
            and np.abs(misses[:, :3]).max() > PLAYBACK_TOLERANCE * np.abs(worlds[key, :3, :3]).max()
        )
        if is_turned or length(misses[:, 3]) > tolerance:
            raise PlanError(
                "bad_input",
                f"'{obj.name}' does not follow its keys on frame {first + key}. A constraint, a simulation or a solo "
                "NLA track may be moving it. Switch that off.",
            )
