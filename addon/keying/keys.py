"""Describe where a planned motion puts each bone of a rig, and the keys that do so.

Every bone moves with one joint of the planners' skeleton, and keeps the place relative to that joint which it had
at the start. That one rule covers any roll, rest pose and scale, and the controls of a control rig too.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from bpy.types import Object, PoseBone

from ...planners.arrays import Floats, Ints
from ...planners.geometry import rotations
from ...planners.motion.timing import minimum_jerk
from ..animation import curves
from .keyed_bones import TRAVEL, KeyedBones

OFFSET_FADE_KEYS = 10  # keys over which the constraint offsets and the tweaks of a motion's end poses fade (tuned)


@dataclass(frozen=True, eq=False)
class KeyTrack:
    """Linear keys for one property of one bone, or of the object."""

    bone: PoseBone | Object
    name: str  # of the property, such as "location"
    frames: Floats  # (frames,): the times of the keys, which may lie between whole frames
    values: Floats  # (frames, width)

    @cached_property
    def channels(self) -> list[curves.Channel]:
        """The channel of each column of the values."""
        path = self.bone.path_from_id(self.name)
        group = self.bone.name if path != self.name else "Object Transforms"
        return [curves.Channel(path, index, group) for index in range(self.values.shape[1])]

    def present(self) -> list[float]:
        """Return the values that the property has now."""
        return list(getattr(self.bone, self.name))


@dataclass(frozen=True, eq=False)
class OwnAnimation:
    """The user's own animation on each key, for a plan that changes only a part of it."""

    poses: Floats  # (keys, bones, 4, 4), in the armature's space
    constraint_offsets: Floats  # (keys, keyed bones, 4, 4), as `BonePoses` explains
    bases: Floats  # (keys, keyed bones, 4, 4): each bone's `matrix_basis`

    def part(self, keys: slice) -> "OwnAnimation":
        """Return the animation on some of the keys."""
        return OwnAnimation(self.poses[keys], self.constraint_offsets[keys], self.bases[keys])


@dataclass(frozen=True, eq=False)
class BonePoses:
    """The place that a plan gives every bone on every key, in the armature's space.

    A bone's *constraint offset* is the matrix from where it is evaluated to where its own channels alone would put
    it. IK turns some controls, and keying those as they are evaluated would change how they play.
    """

    keyed_bones: KeyedBones
    frames: Floats  # (keys, joints, 3, 4), in the planners' space
    start: Floats  # (bones, 4, 4): the pose on the first key
    end: Floats | None  # the user's pose on the last key, if the motion blends into it
    blend: Floats  # (keys,): how far each bone has gone from its place at the start to its place there
    start_offsets: Floats | None = None  # (keyed bones, 4, 4): the constraint offsets in the start pose
    end_offsets: Floats | None = None  # and those in the end pose
    own: OwnAnimation | None = None  # if it is given, the bones start from it, and only what differs from it is keyed
    root_travel: Floats | None = None  # (keys, 3, 4): how the root bone has travelled since the start, if it does
    object_travel: Floats | None = None  # the same for the armature's object; `frames` then leave that travel out
    keeps_later: bool = False  # whether planned motion follows the last key, and is to be kept
    insists: bool = False  # whether a limb is released, instead of refused, if its controls make it collide
    untweaked: Floats | None = None  # the start pose with the rig's tweaks at rest, into which they fade
    # By control: the (keys, 4, 4) moves that undo what its own constraints do to it, in place of its offsets.
    undoing: dict[int, Floats] = field(default_factory=dict)
    # By control: (keys, 4, 4) moves in its own space, without which its joint has played off the plan.
    shifts: dict[int, Floats] = field(default_factory=dict)
    # The (moments, 4, 4) moves in the world of a door or a drawer from its grasp on, `SUBFRAMES` to a frame.
    part_moves: Floats | None = None

    @property
    def resumes(self) -> bool:
        """Whether the keys that the take has after the last pose go on playing."""
        return self.keeps_later or (self.own is not None and self.end is not None)

    def with_bones(self, keyed_bones: KeyedBones) -> "BonePoses":
        """Return the same poses for more keyed bones. The new ones have no constraint offsets."""
        known = np.searchsorted(keyed_bones.bones, self.keyed_bones.bones)

        def widened(matrices: Floats) -> Floats:
            wide = np.tile(np.eye(4), (*matrices.shape[:-3], len(keyed_bones.joints), 1, 1))
            wide[..., known, :, :] = matrices
            return wide

        start, end = (None if each is None else widened(each) for each in (self.start_offsets, self.end_offsets))
        own = self.own and OwnAnimation(self.own.poses, widened(self.own.constraint_offsets), widened(self.own.bases))
        sources = keyed_bones.rig.source_bones
        shifts = {
            b: move
            for b, move in self.shifts.items()
            if sources[self.keyed_bones.joints[b]] not in keyed_bones.released
        }
        return replace(self, keyed_bones=keyed_bones, start_offsets=start, end_offsets=end, own=own, shifts=shifts)

    def with_object_travel(self, frames: Floats) -> Floats:
        """Return some (keys, joints, 3, 4) frames that leave the object's travel out, with that travel added."""
        return frames if self.object_travel is None else rotations.compose(self.object_travel[:, None], frames)

    def constraint_offsets(self) -> Floats:
        """Return the (keys, keyed bones, 4, 4) constraint offsets. A released bone has none.

        They fade out after the start and in before the end, because a rig's IK is most exact when its controls
        already have the solved pose.
        """
        bones, fading = self.keyed_bones.bones, self._fading()
        total = np.tile(np.eye(4), (len(self.frames), len(bones), 1, 1))
        lengths = np.ones((len(self.frames), len(bones), 3))
        for offsets, weights in ((self.start_offsets, fading), (self.end_offsets, fading[::-1])):
            if offsets is not None:
                total += weights[:, None, None, None] * (offsets - np.eye(4))
                lengths += weights[:, None, None] * (np.linalg.norm(offsets[..., :3, :3], axis=-2) - 1)
        # Fading a turn entry by entry would shrink and shear the bone, and with it the limb that it is the root of.
        is_between = ((fading > 0) & (fading < 1)) | ((fading[::-1] > 0) & (fading[::-1] < 1))
        turns = rotations.nearest_rotation(total[is_between])
        total[is_between, :, :3, :3] = turns * lengths[is_between, :, None]
        if self.own:
            total[:] = self.own.constraint_offsets
        if self.undoing:
            planned, moves = self.of(np.array(list(self.undoing))), np.stack(list(self.undoing.values()), axis=1)
            total[:, np.searchsorted(bones, list(self.undoing))] = rotations.affine_inverse(planned) @ moves @ planned
        total[:, np.isin(bones, list(self.keyed_bones.released))] = np.eye(4)
        return total

    def _fading(self) -> Floats:
        """Return a weight for each key, which falls from 1 to 0 over the first few."""
        return 1 - minimum_jerk(np.arange(len(self.frames)) / min(OFFSET_FADE_KEYS, len(self.frames) - 1))

    def of(self, bones: Ints, joints: list[int] | None = None) -> Floats:
        """Return the (keys, bones, 4, 4) matrices of some bones, in the armature's space.

        They move with the given `joints`, or else with those that their keys and their parents make them follow.
        """
        keyed_bones, rig, shifts = self.keyed_bones, self.keyed_bones.rig, {} if joints else self.shifts
        # A pole moves with its limb's line, which it could otherwise cross as the limb bends.
        poles = [] if joints else [column for column, bone in enumerate(bones.tolist()) if bone in keyed_bones.poles]
        joints = joints or [keyed_bones.joint_of(bone) for bone in bones.tolist()]
        ends = {top: end for top, _, end in rig.limbs}

        def anchors(frames: Floats, root_travel: Floats | None = None) -> Floats:
            to_armature = rotations.affine_inverse(rig.placement)
            extra = np.tile(np.eye(4), (*frames.shape[:-3], 2, 1, 1))  # at the indices `TRAVEL` and `STILL`
            if root_travel is not None:
                extra[:, TRAVEL] = to_armature @ rotations.to_4x4(root_travel) @ rig.placement
            in_armature = to_armature @ rotations.to_4x4(frames)
            found = np.concatenate([in_armature, extra], -3)[..., joints, :, :]
            for column, top in ((column, joints[column]) for column in poles):
                found[..., column, :, :] = to_armature @ _along_line(
                    frames[..., top, :, :], frames[..., ends[top], :, 3]
                )
            return found

        def places_in(pose: Floats) -> Floats:
            return rotations.affine_inverse(anchors(rig.frames(pose))) @ pose[..., bones, :, :]

        places = places_in(self.own.poses if self.own else self.start)
        if self.end is not None and not self.own:
            places = places + self.blend[:, None, None, None] * (places_in(self.end) - places)
        if self.untweaked is not None:
            places = places + (1 - self._fading())[:, None, None, None] * (places_in(self.untweaked) - places)
        matrices = anchors(self.frames, self.root_travel) @ places
        for column in np.flatnonzero(np.isin(bones, list(shifts))):
            matrices[:, column] = matrices[:, column] @ shifts[bones[column]]
        return matrices


def _along_line(tops: Floats, ends: Floats) -> Floats:
    """Return the (..., 4, 4) frames of a limb's top joint, turned the shortest way to point at the limb's ends."""
    turns = rotations.shortest_arc(tops[..., 2], ends - tops[..., 3]) @ tops[..., :3]
    return rotations.to_4x4(rotations.frame(turns, tops[..., 3]))
