"""Describe which bones of a rig are keyed, and where a planned motion puts each of them.

Every bone moves with one joint of the planners' skeleton, and keeps the place relative to that joint which it had
at the start. That one rule covers any roll, rest pose and scale, and the controls of a control rig too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bpy.types import Object, PoseBone

from ...planners.arrays import Floats, Ints
from ...planners.body.roles import in_words
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.motion.timing import minimum_jerk
from ..animation import curves
from ..animation.timeline import TRANSFORM
from ..scene import rigify
from ..scene.rig import Rig
from ..stored import settings

# These two stand in for a joint's index.
STILL = -1  # for a bone that stays where it is
TRAVEL = -2  # for a root bone that travels along the ground

OFFSET_FADE_KEYS = 10  # keys over which the constraint offsets of a motion's first or last pose fade (tuned)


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


@dataclass(frozen=True, eq=False)
class KeyedBones:
    """The bones of one rig that get keys, and the joints with which all its bones are expected to move."""

    rig: Rig
    joints: dict[int, int]  # for the index of each bone to key, the joint with which it moves
    animated: frozenset[str]  # the data paths that already have curves, which need keys even if they do not change

    @classmethod
    def of(cls, armature: Object, rig: Rig) -> "KeyedBones":
        """Choose the bones to key, which are a Rigify rig's controls or else the bones of the bone map.

        A control that the user has named replaces its part's bone. Refuses one that the armature lacks.
        """
        playing = curves.all_curves(armature)
        animated = frozenset(curve.data_path for curve in playing)
        bones, skeleton = armature.pose.bones, rig.humanoid.skeleton
        anchors = rig.source_bones
        if rigify.is_generated(armature):
            named = rigify.controls(armature, dict(zip(skeleton.names, (rig.names[b] for b in anchors), strict=True)))
            joints = {rig.index[name]: skeleton.index[joint] for name, joint in named.items()}
        else:
            joints = {int(bone): int(rig.joint_of_bone[bone]) for bone in anchors}
        for role, name in settings.named_bones(settings.of(armature).controls).items():
            if name not in rig.index:
                raise PlanError(
                    "unsupported_rig",
                    f"The {in_words(role)}'s control is given as '{name}', but '{armature.name}' has no such bone.",
                )
            joints.pop(int(anchors[skeleton.index[role]]), None)
            joints[rig.index[name]] = skeleton.index[role]
        for bone in [bone for bone, joint in joints.items() if joint == 0]:
            while bones[bone].bone.use_connect:  # a connected bone cannot be moved, so key its parent too
                bone = int(rig.parents[bone])
                joints[bone] = 0
        keyed_bones = cls(rig, joints, animated)
        # The user's animation of our bones' ancestors, or of other bones of the limbs, would move the body off its
        # plan. Those bones are keyed too, to hold them still.
        limbs = np.array([not name.startswith(("hips", "spine", "neck", "head")) for name in skeleton.names] + [False])
        above_ours = {ancestor for bone in joints for ancestor in keyed_bones.ancestors(bone)}
        held = {
            bone: keyed_bones.joint_of(bone)
            for bone in range(len(rig.names))
            if (bone in above_ours or limbs[rig.joint_of_bone[bone]])
            and any(bones[bone].path_from_id(name) in animated for name in TRANSFORM)
        }
        return cls(rig, held | joints, animated)

    @property
    def bones(self) -> list[int]:
        """The indices of the bones to key, in the armature's order."""
        return sorted(self.joints)

    def ancestors(self, bone: int) -> list[int]:
        """Return a bone's parent, that bone's parent, and so on up to the top."""
        return self.rig.lineages[bone][-2::-1]

    def anchor_of(self, bone: int) -> int:
        """Return the nearest bone at or above a bone whose place the plan decides, or -1 if there is none."""
        rig = self.rig
        for above in rig.lineages[bone][::-1]:
            if above in self.joints:
                return above
            if rig.joint_of_bone[above] >= 0:
                return int(rig.source_bones[rig.joint_of_bone[above]])
        return -1

    def joint_of(self, bone: int) -> int:
        """Return the joint with which a bone moves, or else `STILL` or `TRAVEL`."""
        anchor = self.anchor_of(bone)
        return STILL if anchor < 0 else self.joints.get(anchor, int(self.rig.joint_of_bone[anchor]))

    def paths(self, armature: Object) -> set[str]:
        """Return the data paths of all the transform properties of the bones to key."""
        return {armature.pose.bones[bone].path_from_id(name) for bone in self.joints for name in TRANSFORM}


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

    def with_object_travel(self, frames: Floats) -> Floats:
        """Return some (keys, joints, 3, 4) frames that leave the object's travel out, with that travel added."""
        return frames if self.object_travel is None else rotations.compose(self.object_travel[:, None], frames)

    def constraint_offsets(self) -> Floats:
        """Return the (keys, keyed bones, 4, 4) constraint offsets, or one identity matrix if there are none.

        They fade out after the start and in before the end, because a rig's IK is most exact when its controls
        already have the solved pose.
        """
        if self.own:
            return self.own.constraint_offsets
        fading = 1 - minimum_jerk(np.arange(len(self.frames)) / min(OFFSET_FADE_KEYS, len(self.frames) - 1))
        total = np.eye(4)
        for offsets, weights in ((self.start_offsets, fading), (self.end_offsets, fading[::-1])):
            if offsets is not None:
                total = total + weights[:, None, None, None] * (offsets - np.eye(4))
        return total

    def of(self, bones: Ints) -> Floats:
        """Return the (keys, bones, 4, 4) matrices of some bones, in the armature's space."""
        rig = self.keyed_bones.rig
        joints = [self.keyed_bones.joint_of(bone) for bone in bones.tolist()]

        def anchors(frames: Floats, root_travel: Floats | None = None) -> Floats:
            to_armature = rotations.affine_inverse(rig.placement)
            extra = np.tile(np.eye(4), (*frames.shape[:-3], 2, 1, 1))  # at the indices `TRAVEL` and `STILL`
            if root_travel is not None:
                extra[:, TRAVEL] = to_armature @ rotations.to_4x4(root_travel) @ rig.placement
            in_armature = to_armature @ rotations.to_4x4(frames)
            return np.concatenate([in_armature, extra], -3)[..., joints, :, :]

        def places_in(pose: Floats) -> Floats:
            return rotations.affine_inverse(anchors(rig.frames(pose))) @ pose[..., bones, :, :]

        places = places_in(self.own.poses if self.own else self.start)
        if self.end is not None and not self.own:
            places = places + self.blend[:, None, None, None] * (places_in(self.end) - places)
        return anchors(self.frames, self.root_travel) @ places
