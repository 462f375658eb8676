"""Key an object to make some rigid moves in the world.

The keys are the object's own, so they play and export as any others do. Where no keys of its own could move it
rigidly, as under a parent that is scaled unevenly, they go on an empty that carries it by a constraint.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...planners.arrays import Floats, Ints
from ...planners.geometry import rotations
from ..animation import curves, timeline, transforms
from ..animation.movers import AnimationDetector
from ..scene import obstacles, playback
from ..scene.rig import evaluated
from ..stored import holds, records
from . import object_takes, takes
from .keys import KeyTrack
from .splice import Splice
from .transaction import Transaction

PARTS = 8  # of a frame, for each of which a move is given
SLIP = 0.0004  # metres by which an object may usually stray between two keys
UNEVEN = 1e-4


@dataclass(frozen=True, eq=False)
class ObjectKeying:
    first: int
    slip: float  # metres
    opener: Callable[[Any], Any]  # gives the curves of an object's take
    changes: Transaction
    resumes: bool  # the later keys stay
    taken_over: int  # the frame from which a simulation no longer moves it
    only_places: bool = False  # its constraints turn it

    def write(self, obj: Any, moves: Floats) -> None:
        """For (moments, 4, 4) moves from where it is on the first frame. Leaves the scene on another frame."""
        first, last, changes = self.first, self.first + (len(moves) - 1) // PARTS, self.changes
        moments = np.linspace(first, last, len(moves))
        timeline.refresh(first)
        world, corners = _world(obj), _corners(obj)
        moves = rotations.to_4x4(
            rotations.nearest_rigid(moves, corners.mean(axis=0))
        )  # a squashed character's would squash it
        outer = _parent_space(obj, moments, self.only_places)
        if outer is None:
            bearer, own = object_takes.carrier(obj, changes), _own_path(obj, moments)
            bases, outer, inner = moves @ world @ rotations.affine_inverse(own), np.eye(4)[None], own
        else:
            bearer, bases, inner = obj, rotations.affine_inverse(outer) @ moves @ world, np.eye(4)[None]
        points = rotations.transform(inner[:, None], rotations.transform(rotations.affine_inverse(world), corners))
        tolerance = self.slip / timeline.unit() / float(rotations.length(outer[0, :3, 0]))

        timeline.refresh(first)
        tracks = _tracks(bearer, moments, bases, points, tolerance)
        tracks = tracks[:1] if self.only_places else tracks
        for keyed in dict.fromkeys([bearer, *[obj] * _is_simulated(obj)]):
            splice = Splice(self.opener(keyed), first, last, self.resumes)
            changes.rollback.callback(splice.undo)
            if _is_simulated(keyed):
                _take_from_simulation(obj, splice, tracks * (bearer == obj), self.taken_over)
            splice.apply(tracks if keyed == bearer else [])
            take = records.active(keyed)
            record = records.record_of(take)
            if not self.resumes:
                record.displace_own_keys(first)
            takes.seal(take, record)
            take.update_tag()


def _world(obj: Any) -> Floats:
    return np.array(evaluated(obj).matrix_world, float)


def _corners(obj: Any) -> Floats:
    pieces = obstacles.pieces_of(holds.parts(obj), np.eye(4))
    boxes = np.array([piece.bounds for piece in pieces]) if pieces else _world(obj)[None, None, :3, 3]
    return np.stack(np.meshgrid(*np.array([boxes.min(axis=(0, 1)), boxes.max(axis=(0, 1))]).T), axis=-1).reshape(-1, 3)


def _path(obj: Any, moments: Floats) -> Floats:
    """Its world matrices."""
    if AnimationDetector().is_simply_placed(obj):
        return playback.path_of(obj, moments)
    columns = playback.path_of(obj, moments[::PARTS]).reshape(-1, 16).T
    return np.column_stack([np.interp(moments, moments[::PARTS], column) for column in columns]).reshape(-1, 4, 4)


def _own_path(obj: Any, moments: Floats) -> Floats:
    """Without its carrier."""
    constraint = obj.constraints[holds.CARRIER]
    constraint.enabled = False
    try:
        return _path(obj, moments)
    finally:
        constraint.enabled = True


def _parent_space(obj: Any, moments: Floats, may_be_constrained: bool) -> Floats | None:
    """In which its keys would move it, if they can do that rigidly and nothing else has a say."""
    animation = obj.animation_data
    is_mixed = animation and (animation.drivers or curves.playing_strips(obj) or animation.action_influence < 1)
    deltas = (*obj.delta_location, *obj.delta_rotation_euler, *obj.delta_rotation_quaternion[1:])
    has_deltas = (
        any(deltas)
        or tuple(obj.delta_scale) != (1, 1, 1)
        or any(c.data_path.startswith("delta_") for c in curves.active_curves(obj))
    )
    if (
        is_mixed
        or has_deltas
        or (obj.constraints and not may_be_constrained)
        or (obj.parent and (obj.parent_type != "OBJECT" or obj.parent.type == "CURVE"))
    ):
        return None
    if obj.parent is None:
        return np.eye(4)[None]
    outer = _path(obj.parent, moments) @ np.array(obj.matrix_parent_inverse, float)
    stretches = np.linalg.svd(outer[::PARTS, :3, :3], compute_uv=False)
    return outer if (np.ptp(stretches, axis=1) < UNEVEN * stretches[:, 0]).all() else None


def _tracks(obj: Any, moments: Floats, bases: Floats, points: Floats, tolerance: float) -> list[KeyTrack]:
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
        slips = rotations.length(rotations.transform((played - bases[middles, :3])[:, None], own)).max(
            axis=1, initial=0
        )
        kept = np.union1d(kept, middles[slips > tolerance])
    name, frames = transforms.rotation_property(obj.rotation_mode), moments[kept]
    turns = transforms.rotation_keys(obj.rotation_mode, frames, quaternions[kept], np.array(getattr(obj, name), float))
    tracks = [KeyTrack(obj, "location", frames, values[kept, :3]), KeyTrack(obj, name, *turns)]
    is_scaled = np.abs(scales / obj.scale - 1).max() > UNEVEN or ("scale", 0) in {
        (c.data_path, 0) for c in curves.active_curves(obj)
    }
    return tracks + [KeyTrack(obj, "scale", frames, scales[kept])] * is_scaled


def _is_simulated(obj: Any) -> bool:
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def _take_from_simulation(obj: Any, splice: Splice, tracks: list[KeyTrack], start: int) -> None:
    """A rigid body is animated from the start of the motion on, or from the grasp if the simulation has moved it."""
    has_moved = any(np.abs(track.values[0] - getattr(obj, track.name)).max() > 1e-4 for track in tracks)
    switch, channel = splice.start if has_moved else start, curves.Channel(object_takes.KINEMATIC, 0, "Rigid Body")
    if not splice.has(channel):
        splice.adopt(channel, np.array([switch - 1.0, switch]), np.array([float(obj.rigid_body.kinematic), 1.0]))
    for track in tracks:
        for channel, value in zip(track.channels, getattr(obj, track.name), strict=True):
            if not splice.has(channel):
                splice.adopt(channel, np.array([splice.start - 1.0]), np.array([value]))
