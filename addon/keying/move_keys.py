"""Key a move of an object, and the turning of its wheels."""

from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np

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
from . import object_takes, rewinding, takes
from .object_keys import PARTS, SLIP, ObjectKeying
from .transaction import transaction

AIMING = ("TRACK_TO", "DAMPED_TRACK", "LOCKED_TRACK")
COURSE = 0.25  # seconds between the places that are noted
ASTRAY = 0.002  # metres, or that share of its size, by which Blender may play it elsewhere


def aims_itself(obj: Any) -> bool:
    """Whether it has no shape, and its constraints only turn it toward something."""
    is_bare = obj.type in ("CAMERA", "LIGHT") and not obj.children
    return bool(is_bare and obj.constraints) and all(constraint.type in AIMING for constraint in obj.constraints)


def turning(order: MoveQuery, wheels: list[Any], moved: RigidMotion) -> dict[Any, Floats]:
    """By wheel, how it has turned and dropped at each moment, as if the car still stood at its start."""
    if not wheels:
        return {}
    rows, level = moved.rows, replace(order, frame=moved.tilt.T @ order.frame)
    motions = np.dstack([wheel_turns(level, rows[:, 6], rows[:, 7], timeline.interval()), moved.wheel_drops])
    up, axle = moved.tilt @ Z, moved.tilt @ rotations.cross(Z, level.ahead)
    moments, found = np.linspace(0, len(rows) - 1, (len(rows) - 1) * PARTS + 1), {}
    hubs = rotations.transform(order.frame, order.wheels) - np.multiply.outer(order.start_drops, up)
    for wheel, hub, own in zip(wheels, hubs, motions.transpose(1, 2, 0), strict=True):
        steered, rolled, dropped = (np.interp(moments, np.arange(len(rows)), column)[:, None] for column in own)
        turns = rotations.from_vector(steered * up) @ rotations.from_vector(rolled * axle)
        found[wheel] = rotations.frame(turns, hub - turns @ hub - dropped * up)
    return found


def write(
    obj: Any,
    kind: str,
    first: int,
    frames: Floats,
    corners: Floats,
    wheels: dict[Any, Floats] | None = None,
    riders: tuple[Any, ...] = (),
) -> list[str]:
    """From the current frame, for (keys, 3, 4) frames in metres with some corners round the object in them."""
    wheels, unit, last = wheels or {}, timeline.unit(), first + len(frames) - 1
    moves, girth = (
        rotations.compose(rotations.subdivided(frames, PARTS), rotations.inverse(frames[0])),
        np.ptp(corners, axis=0),
    )
    keys = np.union1d(np.arange(0, len(frames), max(round(COURSE / timeline.interval()), 1)), len(frames) - 1)
    middles = rotations.transform(frames[keys], (corners.min(axis=0) + corners.max(axis=0)) / 2) / unit
    size = round(float(length(girth)) / 2 / unit, 4)
    course = [[first + key, *place] for key, place in zip(keys.tolist(), middles.round(4).tolist(), strict=True)]
    mark = cargo.mark_of(obj, first) if riders else None
    note = MotionRecord(kind, first, last, paths=[], course=course, girth=size, size=size, cargo=mark)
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
        opener = partial(object_takes.opened, note=note, changes=changes)
        opener(obj)  # it keeps the record even if a carrier has the keys
        keying = ObjectKeying(first, SLIP * min(2 * size * unit, 1), opener, changes, False, first, aims_itself(obj))
        keying.write(obj, planned := _in_blender(moves))
        _require_played(obj, first, planned[::PARTS] @ world, ASTRAY * max(size, 1 / unit))
        opener = partial(object_takes.opened, note=MotionRecord(records.ROLL, first, last), changes=changes)
        for wheel, turns in wheels.items():
            opener(wheel)
            replace(keying, opener=opener).write(wheel, _in_blender(rotations.compose(moves, turns)))
        opener = partial(object_takes.opened, note=MotionRecord(records.RIDE, first, last, mark=mark), changes=changes)
        for rider in riders:
            opener(rider)
            replace(keying, opener=opener, only_places=False).write(rider, planned)
    idle = dict.fromkeys([*(wheel for wheel in holds.wheels(obj) if wheel not in wheels), *unloaded], first)
    return messages + (rewinding.rewind(idle) if idle else [])


def _in_blender(moves: Floats) -> Floats:
    return rotations.to_4x4(moves / (1, 1, 1, timeline.unit()))


def _require_played(obj: Any, first: int, worlds: Floats, tolerance: float) -> None:
    for key in np.linspace(0, len(worlds) - 1, 5).astype(int).tolist():
        timeline.refresh(first + key)
        misses = np.array(evaluated(obj).matrix_world)[:3] - worlds[key, :3]
        is_turned = not aims_itself(obj) and np.abs(misses[:, :3]).max() > ASTRAY * np.abs(worlds[key, :3, :3]).max()
        if is_turned or length(misses[:, 3]) > tolerance:
            raise PlanError(
                "bad_input",
                f"'{obj.name}' does not follow its keys on frame {first + key}. A constraint, a simulation or a solo "
                "NLA track may be moving it. Switch that off.",
            )
