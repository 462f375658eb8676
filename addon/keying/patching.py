"""Turn a changed copy of the animation that plays into patches, which key only the bones and frames that differ."""

from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, runs
from ...planners.geometry import rotations
from ..animation import curves, fk, timeline, transforms
from ..animation.movers import AnimationDetector
from ..scene import playback
from ..scene.rig import evaluated, read_constraint_offsets, read_pose
from ..stored import lookup, records
from .keyed_bones import KeyedBones
from .keys import BonePoses, OwnAnimation

MAX_GAP_IN_PATCH = 3  # unchanged frames that may lie between two changes in one patch (tuned)
SCALE_TOLERANCE = 1e-3  # by which the entries of the object's move may differ from those of a rigid one (tuned)


@dataclass(frozen=True, eq=False)
class SampledAnimation:
    """The poses that Blender plays for one character at some moments."""

    keyed_bones: KeyedBones
    own: OwnAnimation
    # (moments, 3, 4): how the armature's object has moved since its rig was read, in the planners' space.
    object_travel: Floats

    @classmethod
    def at(cls, armature: Object, keyed_bones: KeyedBones, moments: Floats) -> "SampledAnimation":
        """Sample a character's animation at some moments, given in frames. The scene may be left on another frame.

        Refuses a pose that is not a number, and an object whose scale changes.
        """
        rig, read = keyed_bones.rig, _from_curves if fk.is_plain(armature) else _from_playback
        poses, constraint_offsets, bases, worlds = read(armature, keyed_bones.bones, moments)
        if not (np.isfinite(poses).all() and np.isfinite(worlds).all()):
            raise lookup.bad(f"The pose of '{armature.name}' is not a number somewhere between these frames.")
        object_travel = (rig.to_plan @ worlds @ rotations.affine_inverse(rig.placement))[:, :3]
        rigid = rotations.frame(rotations.nearest_rotation(object_travel), object_travel[..., 3])
        if np.abs(rigid - object_travel).max() > SCALE_TOLERANCE:
            raise lookup.bad(f"The object '{armature.name}' changes its scale between these frames. Keep that still.")
        return cls(keyed_bones, OwnAnimation(poses, constraint_offsets, bases), rigid)

    @property
    def frames(self) -> Floats:
        """The (moments, joints, 3, 4) frames of the joints, in the planners' space."""
        return rotations.compose(self.object_travel[:, None], self.keyed_bones.rig.frames(self.own.poses))

    def part(self, moments: slice) -> "SampledAnimation":
        """Return the animation at some of the moments."""
        return SampledAnimation(self.keyed_bones, self.own.part(moments), self.object_travel[moments])

    def changed_to(self, frames: Floats, resumes: bool = True) -> BonePoses:
        """Return the poses that change this animation into some (moments, joints, 3, 4) frames.

        If it `resumes`, the old animation goes on after them. Otherwise the bones that differ hold their last pose.
        """
        frames, poses = rotations.compose(rotations.inverse(self.object_travel)[:, None], frames), self.own.poses
        keyed_bones = replace(self.keyed_bones, animated=frozenset())
        return BonePoses(keyed_bones, frames, poses[0], poses[-1] if resumes else None, np.empty(0), own=self.own)


def _from_curves(armature: Object, bones: list[int], moments: Floats) -> tuple[Floats, ...]:
    """Compute a plain rig's poses, constraint offsets, bases and world matrices from its curves, which is quick."""
    playing = transforms.live_curves(armature)
    bases = np.stack([transforms.bases(armature.pose.bones[bone], playing, moments) for bone in bones], axis=1)
    constraint_offsets = np.broadcast_to(np.eye(4), bases.shape)
    return fk.poses(armature, moments), constraint_offsets, bases, AnimationDetector().path_of(armature, moments)


def _from_playback(armature: Object, bones: list[int], moments: Floats) -> tuple[Floats, ...]:
    """Read any rig's poses, constraint offsets, bases and world matrices by having Blender play each moment."""
    is_constrained, unmoved, rows = playback.is_constrained(armature), np.tile(np.eye(4), (len(bones), 1, 1)), []
    for moment in moments.tolist():
        timeline.refresh(moment)
        bases = timeline.matrices(evaluated(armature).pose.bones, "matrix_basis")[bones]
        constraint_offsets = read_constraint_offsets(armature, bones) if is_constrained else unmoved
        rows.append((read_pose(armature), constraint_offsets, bases, evaluated(armature).matrix_world.copy()))
    return tuple(np.array(column, float) for column in zip(*rows, strict=True))


def keyed_range(armature: Object) -> tuple[float, float]:
    """Return the first and the last frame on which a character's action or NLA strips have keys.

    A cycle has no ends, so either frame may be infinite.
    """
    playing = [curve for curve in curves.active_curves(armature) if curves.is_live(curve)]
    spans = [(-np.inf, np.inf) if curves.is_endless(curve) else curve.range()[:] for curve in playing]
    if (take := records.active(armature)) and records.record_of(take).horizon is not None:
        spans.append((take.curve_frame_range[0], np.inf))
    spans += [(strip.frame_start, strip.frame_end) for strip in curves.playing_strips(armature)]
    return min((span[0] for span in spans), default=np.inf), max((span[1] for span in spans), default=-np.inf)


def require_under_take(armature: Object, first: int, last: int) -> None:
    """Refuse a range of frames that lies outside a take which plays only over its own frames, above NLA strips."""
    take = records.active(armature)
    if take and records.record_of(take).ranged and not take.frame_range[0] <= first <= last <= take.frame_range[1]:
        raise lookup.bad(
            f"The take '{take.name}' lies over NLA strips, and not over these frames. Push it to the NLA first."
        )


def patches(
    armature: Object, keyed_bones: KeyedBones, start: int, given: Floats, planned: Floats, holds_end: bool
) -> list[tuple[int, BonePoses]]:
    """Return the first frame and the poses of each stretch in which the `planned` frames differ from the `given`.

    Both are (keys, joints, 3, 4) arrays that begin on the frame `start`. Each patch begins and ends on an unchanged
    frame, except that with `holds_end` a change of the very last pose is held.
    """
    spans = [
        np.arange(first - 1, last + 1 + (not holds_end or last < len(given) - 1))
        for first, last in runs((planned != given).any(axis=(1, 2, 3)), MAX_GAP_IN_PATCH)
    ]
    everything = SampledAnimation.at(armature, keyed_bones, start + np.concatenate(spans).astype(float))
    found, done = [], 0
    for keys in spans:
        played, done = everything.part(slice(done, done + len(keys))), done + len(keys)
        frames, inside = played.frames, (keys >= 0) & (keys < len(given))
        frames[inside] = planned[keys[inside]]
        resumes = keys[-1] == len(given) or np.array_equal(planned[keys[-1]], given[keys[-1]])
        found.append((start + int(keys[0]), played.changed_to(frames, resumes)))
    return found
