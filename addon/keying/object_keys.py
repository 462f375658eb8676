"""Key an object so that it makes some rigid moves in the world.

The keys are the object's own, so they play and export as any others do. Sometimes no keys of its own could move it
rigidly, as under a parent that is scaled unevenly. They then go on its *carrier*, an empty that moves it by a
constraint.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import ActionChannelbag, Object

from ...planners.arrays import Floats, Ints
from ...planners.geometry import rotations
from ..animation import curves, timeline, transforms
from ..animation.movers import AnimationDetector
from ..scene import obstacles, playback
from ..scene.rig import evaluated
from ..stored import grips, holds, records
from . import object_takes, takes
from .keys import KeyTrack
from .splice import Splice
from .transaction import Transaction

SUBFRAMES = 8  # moments to a frame for which a move is given, and at which there may be keys; a power of two (tuned)
MAX_SLIP = 0.0004  # metres by which an object may usually stray from its path between two keys (tuned)
SCALE_TOLERANCE = 1e-4  # the share by which two scales may differ and still count as equal (tuned)
SIMULATED_CHANGE = 1e-4  # in a channel's units; a larger change shows that a simulation has moved an object (tuned)


@dataclass(frozen=True, eq=False)
class ObjectKeying:
    """The settings with which one or more objects are keyed from a frame on."""

    first: int
    tolerance: float  # metres by which an object may stray from its path between two keys
    open_take: Callable[[Object], ActionChannelbag]  # readies an object's take for writing, and returns its curves
    changes: Transaction
    resumes: bool  # whether the keys after the move are kept
    taken_over: int  # the frame from which a rigid body simulation no longer moves the object
    only_location: bool = False  # whether only the location is keyed, because constraints aim the object
    jumps_at_end: bool = False  # whether the last move is made at once, and not in the course of the frame before it

    def write(self, obj: Object, moves: Floats) -> Object:
        """Key an object for (moments, 4, 4) moves in the world, from where it is on the first frame.

        There are `SUBFRAMES` moments to a frame. Return the object that got the keys, which may be its carrier. The
        scene is left on another frame.
        """
        first, last, changes = self.first, self.first + (len(moves) - 1) // SUBFRAMES, self.changes
        moments = np.linspace(first, last, len(moves))
        timeline.refresh(first)
        world, corners = _world(obj), _corners(obj)
        # A character that is scaled unevenly would otherwise squash what it holds.
        moves = rotations.to_4x4(rotations.nearest_rigid(moves, corners.mean(axis=0)))
        outer = _parent_space(obj, moments, self.only_location)
        if outer is None:
            mover, own = object_takes.carrier(obj, changes), _own_path(obj, moments)
            bases, outer, inner = moves @ world @ rotations.affine_inverse(own), np.eye(4)[None], own
        else:
            mover, bases, inner = obj, rotations.affine_inverse(outer) @ moves @ world, np.eye(4)[None]
        points = rotations.transform(inner[:, None], rotations.transform(rotations.affine_inverse(world), corners))
        tolerance = self.tolerance / timeline.unit() / float(rotations.length(outer[0, :3, 0]))

        timeline.refresh(first)
        tracks = _tracks(mover, moments, bases, points, tolerance)
        tracks = tracks[:1] if self.only_location else tracks
        tracks = [_without_last_subframes(track) for track in tracks] if self.jumps_at_end else tracks
        for keyed in dict.fromkeys([mover, obj] if _is_simulated(obj) else [mover]):
            splice = Splice(self.open_take(keyed), first, last, self.resumes)
            changes.rollback.callback(splice.undo)
            if _is_simulated(keyed):
                _take_from_simulation(obj, splice, tracks if mover == obj else [], self.taken_over)
            splice.apply(tracks if keyed == mover else [])
            if self.jumps_at_end and keyed == mover:
                _hold_before(splice, tracks)
            take = records.take_of(keyed)
            record = records.record_of(take)
            if not self.resumes:
                record.displace_own_keys(first)
            takes.save_written(take, record)
            take.update_tag()
        return mover


def _without_last_subframes(track: KeyTrack) -> KeyTrack:
    """Return a track without the keys between its last two frames."""
    is_kept = (track.frames <= track.frames[-1] - 1) | (track.frames == track.frames[-1])
    return replace(track, frames=track.frames[is_kept], values=track.values[is_kept])


def _hold_before(splice: Splice, tracks: list[KeyTrack]) -> None:
    """Have the curves of some tracks, which a splice has written, keep their values until their last keys."""
    for channel in (channel for track in tracks for channel in track.channels):
        curve = splice.bag.fcurves.find(channel.path, index=channel.index)
        if curve and len(curve.keyframe_points) > 1 and curve.range()[1] == splice.end:
            curve.keyframe_points[-2].interpolation = "CONSTANT"


def _world(obj: Object) -> Floats:
    return np.array(evaluated(obj).matrix_world, float)


def _corners(obj: Object) -> Floats:
    """Return the (8, 3) corners of the box in the world round an object and its parts."""
    pieces = obstacles.pieces_of(holds.parts(obj), np.eye(4))
    boxes = np.array([piece.bounds for piece in pieces]) if pieces else _world(obj)[None, None, :3, 3]
    return np.stack(np.meshgrid(*np.array([boxes.min(axis=(0, 1)), boxes.max(axis=(0, 1))]).T), axis=-1).reshape(-1, 3)


def _path(obj: Object, moments: Floats) -> Floats:
    """Return an object's (moments, 4, 4) world matrices.

    If Blender has to play the scene to find them, only whole frames are played, and the rest is interpolated.
    """
    if AnimationDetector().is_simply_placed(obj):
        return playback.path_of(obj, moments)
    columns = playback.path_of(obj, moments[::SUBFRAMES]).reshape(-1, 16).T
    return np.column_stack([np.interp(moments, moments[::SUBFRAMES], column) for column in columns]).reshape(-1, 4, 4)


def _own_path(obj: Object, moments: Floats) -> Floats:
    """Return the (moments, 4, 4) world matrices that an object would have without its carrier."""
    constraint = obj.constraints[holds.CARRIER]
    constraint.enabled = False
    try:
        return _path(obj, moments)
    finally:
        constraint.enabled = True


def _parent_space(obj: Object, moments: Floats, may_be_constrained: bool) -> Floats | None:
    """Return the (1 or moments, 4, 4) matrices of the space in which an object's own keys place it.

    Return None if its keys cannot move it rigidly, or if anything else affects its transform too.
    """
    animation = obj.animation_data
    is_mixed = animation and (animation.drivers or curves.playing_strips(obj) or animation.action_influence < 1)
    deltas = (*obj.delta_location[:], *obj.delta_rotation_euler[:], *obj.delta_rotation_quaternion[1:])
    has_deltas = (
        any(deltas)
        or obj.delta_scale[:] != (1, 1, 1)
        or any(c.data_path.startswith("delta_") for c in curves.active_curves(obj))
    )
    if (
        is_mixed
        or has_deltas
        or (grips.other_constraints(obj) and not may_be_constrained)
        or (obj.parent and (obj.parent_type != "OBJECT" or obj.parent.type == "CURVE"))
    ):
        return None
    if obj.parent is None:
        return np.eye(4)[None]
    outer = _path(obj.parent, moments) @ np.array(obj.matrix_parent_inverse, float)
    stretches = np.linalg.svd(outer[::SUBFRAMES, :3, :3], compute_uv=False)
    return outer if (np.ptp(stretches, axis=1) < SCALE_TOLERANCE * stretches[:, 0]).all() else None


def _tracks(obj: Object, moments: Floats, bases: Floats, points: Floats, tolerance: float) -> list[KeyTrack]:
    """Return the keys that give an object some (moments, 4, 4) basis matrices.

    There is a key on each frame. More are added between frames wherever one of the (1 or moments, 8, 3) `points` in
    the object's space would otherwise stray by more than `tolerance`.
    """
    signs = np.where(np.array(obj.scale) < 0, -1, 1)
    scales = rotations.length(rotations.transposed(bases[:, :3, :3])) * signs
    quaternions = rotations.continuous(rotations.to_quaternion(rotations.nearest_rotation(bases[:, :3, :3] * signs)))
    values = np.hstack([bases[:, :3, 3], quaternions, scales])
    kept: Ints = np.arange(0, len(moments), SUBFRAMES)
    for _ in range(SUBFRAMES.bit_length() - 1):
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
    has_scale_keys = any(curve.data_path == "scale" for curve in curves.active_curves(obj))
    if np.abs(scales / obj.scale - 1).max() > SCALE_TOLERANCE or has_scale_keys:
        tracks.append(KeyTrack(obj, "scale", frames, scales[kept]))
    return tracks


def _is_simulated(obj: Object) -> bool:
    return bool(obj.rigid_body and obj.rigid_body.type == "ACTIVE")


def _take_from_simulation(obj: Object, splice: Splice, tracks: list[KeyTrack], start: int) -> None:
    """Key a rigid body's Animated switch on, and keep its transform as it was until the splice begins.

    The switch is on from the frame `start`, or from the splice's start if the simulation has moved the body by
    then.
    """
    has_moved = any(np.abs(track.values[0] - getattr(obj, track.name)).max() > SIMULATED_CHANGE for track in tracks)
    switch, channel = splice.start if has_moved else start, curves.Channel(object_takes.KINEMATIC, 0, "Rigid Body")
    if not splice.has(channel):
        splice.adopt(channel, np.array([switch - 1.0, switch]), np.array([float(obj.rigid_body.kinematic), 1.0]))
    for track in tracks:
        for channel, value in zip(track.channels, getattr(obj, track.name), strict=True):
            if not splice.has(channel):
                splice.adopt(channel, np.array([splice.start - 1.0]), np.array([value]))
