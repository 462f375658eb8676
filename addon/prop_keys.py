"""Key each prop to go with the hand that holds it.

The keys are the prop's own, so they play and export as any others do. Where no keys of its own could move it
rigidly, as under a parent that is scaled unevenly, they go on an empty that carries it by a constraint.
"""

from typing import Any

import bpy
import numpy as np

from ..planners.arrays import Floats, Ints
from ..planners.geometry import rotations
from ..planners.motion.motion import Motion
from . import curves, holds, obstacles, playback, prop_takes, records, timeline, transforms
from .holds import Hold
from .keys import Track
from .movers import Restlessness
from .rig import Rig, evaluated
from .splice import Splice
from .transaction import Transaction

PARTS = 8  # of a frame, at which the hand is followed
SLIP = 0.0004  # metres in an adult by which a prop may stray between two keys
UNEVEN = 1e-4
OVERRIDDEN = "The keys of '{}' after frame {} do not play in its take, since it is picked up there."


def follow(hold: Hold, rig: Rig, start: int, frames: Floats, resumes: bool, changes: Transaction) -> list[str]:
    """For (keys, joints, 3, 4) frames from a frame on. Leaves the scene on another frame."""
    prop, skeleton = hold.prop, rig.figure.skeleton
    first, last = max(hold.grasp, start), int(min(hold.release, start + len(frames) - 1))
    chain = [skeleton.index[f"hand.{hold.sides[0]}"]]
    while chain[0]:
        chain.insert(0, skeleton.parents[chain[0]])
    arm = Motion(frames[first - start : last - start + 1, chain], np.arange(len(chain)) - 1, 1.0)
    hand, moments = arm.subdivided(PARTS).frames[:, -1], np.linspace(first, last, (last - first) * PARTS + 1)

    timeline.refresh(first)
    world, corners = _world(prop), _corners(prop)
    moves = rotations.square(rotations.chain(hand, rotations.inverse(hand[0])))
    # A squashed character's moves would squash a prop.
    moves = rotations.square(rotations.rigid(rotations.undo(rig.to_plan) @ moves @ rig.to_plan, corners.mean(axis=0)))
    outer = _parent_space(prop, moments)
    take = records.active(prop)
    theirs = take.get(records.ORIGINAL) if take else prop.animation_data and prop.animation_data.action
    is_overridden = bool(first == hold.grasp and outer is not None and theirs and theirs.curve_frame_range[1] > first)
    if outer is None:
        obj, own = prop_takes.carrier(prop, changes), _own_path(prop, moments)
        bases, outer, inner = moves @ world @ rotations.undo(own), np.eye(4)[None], own
    else:
        obj, bases, inner = prop, rotations.undo(outer) @ moves @ world, np.eye(4)[None]
    points = rotations.place(inner[:, None], rotations.place(rotations.undo(world), corners))
    tolerance = SLIP * skeleton.size / timeline.unit() / float(rotations.length(outer[0, :3, 0]))

    timeline.refresh(first)
    scene, tracks = bpy.context.scene, _tracks(obj, moments, bases, points, tolerance)
    for keyed in dict.fromkeys([obj, *[prop] * _is_simulated(prop)]):
        bag = prop_takes.opened(keyed, hold.token, hold.grasp, changes)
        splice = Splice(bag, first, last, resumes, (scene.frame_start, scene.frame_end))
        changes.rollback.callback(splice.undo)
        if _is_simulated(keyed):
            _take_from_simulation(prop, splice, tracks * (obj == prop), start)
        splice.apply(tracks if keyed == obj else [])
        keyed.animation_data.action.update_tag()
    return [OVERRIDDEN.format(prop.name, first)] * is_overridden


def _world(obj: Any) -> Floats:
    return np.array(evaluated(obj).matrix_world, float)


def _corners(prop: Any) -> Floats:
    pieces = obstacles.pieces_of(holds.parts(prop), np.eye(4))
    boxes = np.array([piece.bounds for piece in pieces]) if pieces else _world(prop)[None, None, :3, 3]
    return np.stack(np.meshgrid(*np.array([boxes.min(axis=(0, 1)), boxes.max(axis=(0, 1))]).T), axis=-1).reshape(-1, 3)


def _path(obj: Any, moments: Floats) -> Floats:
    """Its world matrices."""
    if Restlessness().is_simply_placed(obj):
        return playback.path_of(obj, moments)
    columns = playback.path_of(obj, moments[::PARTS]).reshape(-1, 16).T
    return np.column_stack([np.interp(moments, moments[::PARTS], column) for column in columns]).reshape(-1, 4, 4)


def _own_path(prop: Any, moments: Floats) -> Floats:
    """Without its carrier."""
    constraint = prop.constraints[holds.CARRIER]
    constraint.enabled = False
    try:
        return _path(prop, moments)
    finally:
        constraint.enabled = True


def _parent_space(prop: Any, moments: Floats) -> Floats | None:
    """In which its keys would move it, if they can do that rigidly and nothing else has a say."""
    animation = prop.animation_data
    is_mixed = animation and (animation.drivers or curves.playing_strips(prop) or animation.action_influence < 1)
    deltas = (*prop.delta_location, *prop.delta_rotation_euler, *prop.delta_rotation_quaternion[1:])
    has_deltas = (
        any(deltas)
        or tuple(prop.delta_scale) != (1, 1, 1)
        or any(c.data_path.startswith("delta_") for c in curves.active_curves(prop))
    )
    if (
        is_mixed
        or has_deltas
        or prop.constraints
        or (prop.parent and (prop.parent_type != "OBJECT" or prop.parent.type == "CURVE"))
    ):
        return None
    if prop.parent is None:
        return np.eye(4)[None]
    outer = _path(prop.parent, moments) @ np.array(prop.matrix_parent_inverse, float)
    stretches = np.linalg.svd(outer[::PARTS, :3, :3], compute_uv=False)
    return outer if (np.ptp(stretches, axis=1) < UNEVEN * stretches[:, 0]).all() else None


def _tracks(obj: Any, moments: Floats, bases: Floats, points: Floats, tolerance: float) -> list[Track]:
    """With a key on each frame, and between frames where some points of the object would stray without."""
    signs = np.where(np.array(obj.scale) < 0, -1, 1)
    scales = rotations.length(rotations.transposed(bases[:, :3, :3])) * signs
    quaternions = rotations.continuous(rotations.to_quaternion(rotations.nearest_rotation(bases[:, :3, :3] * signs)))
    values = np.hstack([bases[:, :3, 3], quaternions, scales])
    kept: Ints = np.arange(0, len(moments), PARTS)
    for _ in range(PARTS.bit_length() - 1):
        middles, halfway = (kept[1:] + kept[:-1]) // 2, (values[kept[1:]] + values[kept[:-1]]) / 2
        played = rotations.frame(rotations.from_quaternion(halfway[:, 3:7]) * halfway[:, None, 7:], halfway[:, :3])
        own = np.broadcast_to(points, (len(moments), *points.shape[1:]))[middles]
        slips = rotations.length(rotations.place((played - bases[middles, :3])[:, None], own)).max(axis=1, initial=0)
        kept = np.union1d(kept, middles[slips > tolerance])
    name, frames = transforms.rotation_property(obj.rotation_mode), moments[kept]
    turns = transforms.rotation_keys(obj.rotation_mode, frames, quaternions[kept], np.array(getattr(obj, name), float))
    tracks = [Track(obj, "location", frames, values[kept, :3]), Track(obj, name, *turns)]
    is_scaled = np.abs(scales / obj.scale - 1).max() > UNEVEN or ("scale", 0) in {
        (c.data_path, 0) for c in curves.active_curves(obj)
    }
    return tracks + [Track(obj, "scale", frames, scales[kept])] * is_scaled


def _is_simulated(obj: Any) -> bool:
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def _take_from_simulation(prop: Any, splice: Splice, tracks: list[Track], start: int) -> None:
    """A rigid body is animated from the start of the motion on, or from the grasp if the simulation has moved it."""
    has_moved = any(np.abs(track.values[0] - getattr(prop, track.name)).max() > 1e-4 for track in tracks)
    switch, channel = splice.start if has_moved else start, curves.Channel(prop_takes.KINEMATIC, 0, "Rigid Body")
    if not splice.has(channel):
        splice.adopt(channel, np.array([switch - 1.0, switch]), np.array([float(prop.rigid_body.kinematic), 1.0]))
    for track in tracks:
        for channel, value in zip(track.channels, getattr(prop, track.name), strict=True):
            if not splice.has(channel):
                splice.adopt(channel, np.array([splice.start - 1.0]), np.array([value]))
