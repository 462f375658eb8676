"""From a motion's joint frames to values for the rig's own channels.

Every bone keeps, relative to the joint that it rides, the place that it had at the start. That one rule covers
any roll, rest pose and scale, and a control rig's handles too.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from mathutils import Matrix

from ...planners.arrays import Floats, Ints
from ...planners.body.roles import in_words
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.motion.timing import minimum_jerk
from ..animation import curves, transforms
from ..animation.timeline import TRANSFORM
from ..scene import rigify
from ..scene.rig import Rig
from ..stored import settings

STILL, TRAVEL = -1, -2  # the joints of a bone that stays where it is, and of a root that goes along the ground
# A smaller change is not keyed. The first is in an adult's metres, and the others in their channels' units.
LEAST_SHIFT, LEAST_TURN, LEAST_STRETCH = 4e-4, 1e-5, 1e-3
LEAST_CHANGE = 3e-4  # radians from the user's own keys, which single precision alone never makes
LEEWAY_KEYS = 10
SHEAR = 2e-4


@dataclass(frozen=True, eq=False)
class KeyTrack:
    """Linear keys for one property of one bone, or of the object."""

    bone: Any
    name: str
    frames: Floats
    values: Floats  # (frames, width)

    @cached_property
    def channels(self) -> list[curves.Channel]:
        path = self.bone.path_from_id(self.name)
        group = self.bone.name if path != self.name else "Object Transforms"
        return [curves.Channel(path, index, group) for index in range(self.values.shape[1])]


@dataclass(frozen=True, eq=False)
class KeyedBones:
    """The bones to key, and how all the others are expected to follow."""

    rig: Rig
    joints: dict[int, int]  # for each bone to key, the joint that it rides
    animated: frozenset[str]  # data paths that already have curves, which we must hold still

    @classmethod
    def of(cls, armature: Any, rig: Rig) -> "KeyedBones":
        playing = curves.all_curves(armature)
        animated = frozenset(curve.data_path for curve in playing)
        bones, skeleton = armature.pose.bones, rig.figure.skeleton
        anchors = rig.source_bones
        if rigify.is_generated(armature):
            named = rigify.controls(armature, dict(zip(skeleton.names, (rig.names[b] for b in anchors), strict=True)))
            joints = {rig.index[name]: skeleton.index[joint] for name, joint in named.items()}
        else:
            joints = {int(bone): int(rig.riders[bone]) for bone in anchors}
        for role, name in settings.named_bones(settings.of(armature).controls).items():
            if name not in rig.index:
                raise PlanError(
                    "unsupported_rig",
                    f"The {in_words(role)}'s control is given as '{name}', but '{armature.name}' has no such bone.",
                )
            joints.pop(int(anchors[skeleton.index[role]]), None)
            joints[rig.index[name]] = skeleton.index[role]
        for bone in [bone for bone, joint in joints.items() if joint == 0]:
            while bones[bone].bone.use_connect:  # it cannot be moved, but what it is joined to can
                bone = int(rig.parents[bone])
                joints[bone] = 0
        handles = cls(rig, joints, animated)
        # What the user has animated on the way to our bones, or on the limbs, would move the body off its plan.
        limbs = np.array([not name.startswith(("hips", "spine", "neck", "head")) for name in skeleton.names] + [False])
        on_the_way = {ancestor for bone in joints for ancestor in handles.ancestors(bone)}
        held = {
            bone: handles.joint_of(bone)
            for bone in range(len(rig.names))
            if (bone in on_the_way or limbs[rig.riders[bone]])
            and any(bones[bone].path_from_id(name) in animated for name in TRANSFORM)
        }
        return cls(rig, held | joints, animated)

    @property
    def bones(self) -> list[int]:
        return sorted(self.joints)

    def ancestors(self, bone: int) -> list[int]:
        return self.rig.lineages[bone][-2::-1]

    def anchor_of(self, bone: int) -> int:
        """The nearest bone at or above this one whose place the plan decides, or -1."""
        rig = self.rig
        for above in rig.lineages[bone][::-1]:
            if above in self.joints:
                return above
            if rig.riders[above] >= 0:
                return int(rig.source_bones[rig.riders[above]])
        return -1

    def joint_of(self, bone: int) -> int:
        anchor = self.anchor_of(bone)
        return STILL if anchor < 0 else self.joints.get(anchor, int(self.rig.riders[anchor]))

    def paths(self, armature: Any) -> set[str]:
        return {armature.pose.bones[bone].path_from_id(name) for bone in self.joints for name in TRANSFORM}


@dataclass(frozen=True, eq=False)
class OwnAnimation:
    """The user's own animation on each key, for a plan that changes only a part of it."""

    poses: Floats  # (keys, bones, 4, 4)
    leeways: Floats  # (keys, keyed bones, 4, 4), as is the next
    bases: Floats

    def part(self, keys: slice) -> "OwnAnimation":
        return OwnAnimation(self.poses[keys], self.leeways[keys], self.bases[keys])


@dataclass(frozen=True, eq=False)
class BonePoses:
    """Where the plan wants every bone, in the armature's space."""

    handles: KeyedBones
    frames: Floats  # (keys, joints, 3, 4), in the planners' space
    start: Floats  # (bones, 4, 4)
    end: Floats | None  # the user's pose on the last key, if the motion blends into it
    blend: Floats  # (keys,): how far each bone has gone from its place at the start to its place there
    start_leeway: Floats | None = None  # of the keyed bones, from `read_leeway`
    end_leeway: Floats | None = None
    own: OwnAnimation | None = None  # if given, bones take their places from it, and only what differs from it is keyed
    travel: Floats | None = None  # (keys, 3, 4): how the root has moved since the start
    carried: Floats | None = None  # or how the object has, in which case `frames` are as if it had not
    keeps_later: bool = False  # what follows the end is motion of ours, which stays

    def leeway(self) -> Floats:
        """(keys, keyed bones, 4, 4). It fades, as a rig's IK is most exact when it starts from the answer."""
        if self.own:
            return self.own.leeways
        fading = 1 - minimum_jerk(np.arange(len(self.frames)) / min(LEEWAY_KEYS, len(self.frames) - 1))
        total = np.eye(4)
        for leeway, weights in ((self.start_leeway, fading), (self.end_leeway, fading[::-1])):
            if leeway is not None:
                total = total + weights[:, None, None, None] * (leeway - np.eye(4))
        return total

    def of(self, bones: Ints) -> Floats:
        """(keys, bones, 4, 4)."""
        rig = self.handles.rig
        joints = [self.handles.joint_of(bone) for bone in bones.tolist()]

        def anchors(frames: Floats, travel: Floats | None = None) -> Floats:
            extra = np.tile(np.eye(4), (*frames.shape[:-3], 2, 1, 1))
            if travel is not None:
                extra[:, TRAVEL] = rotations.affine_inverse(rig.placement) @ rotations.to_4x4(travel) @ rig.placement
            return np.concatenate([rotations.affine_inverse(rig.placement) @ rotations.to_4x4(frames), extra], -3)[
                ..., joints, :, :
            ]

        def places_in(pose: Floats) -> Floats:
            return rotations.affine_inverse(anchors(rig.frames(pose))) @ pose[..., bones, :, :]

        places = places_in(self.own.poses if self.own else self.start)
        if self.end is not None and not self.own:
            places = places + self.blend[:, None, None, None] * (places_in(self.end) - places)
        return anchors(self.frames, self.travel) @ places


def tracks(armature: Any, poses: BonePoses, frames: Floats, seen: Floats, firsts: dict[str, Floats]) -> list[KeyTrack]:
    """The keys that put the bones in their poses, going on from the values `firsts`, by property.

    A control's parent may be moved by constraints. It is expected to lie, relative to the nearest planned bone, as
    it does in the (1 or keys, bones, 4, 4) poses `seen`. Evaluating the keys and calling again converges on that.
    """
    handles, rig = poses.handles, poses.handles.rig
    keyed = np.array(handles.bones)
    parents = rig.parents[keyed]
    anchors = np.array([handles.anchor_of(parent) if parent >= 0 else -1 for parent in parents.tolist()])
    wanted, outer = (
        poses.of(keyed) @ poses.leeway(),
        np.broadcast_to(seen[:, parents], (len(frames), len(keyed), 4, 4)).copy(),
    )
    led = anchors >= 0
    outer[:, led] = poses.of(anchors[led]) @ (rotations.affine_inverse(seen[:, anchors[led]]) @ seen[:, parents[led]])
    outer[:, parents < 0] = np.eye(4)
    offsets = (
        np.where((parents >= 0)[:, None, None], rotations.affine_inverse(rig.rest[parents]), np.eye(4))
        @ rig.rest[keyed]
    )
    bones = [armature.pose.bones[bone] for bone in keyed.tolist()]
    is_plain = [
        b.bone.use_inherit_rotation and b.bone.use_local_location and b.bone.inherit_scale == "FULL" for b in bones
    ]
    signs = np.where(firsts["scale"][keyed] < 0, -1, 1)

    bases = rotations.affine_inverse(outer @ offsets) @ wanted
    locations, turns, scales = _split(bases, signs)
    # Under a stretched parent a bone would need shear, which channels cannot hold. Its children must then start
    # from where it really ends up.
    sheared = np.abs(turns * scales[..., None, :] - bases[..., :3, :3]).max(axis=(0, 2, 3)) > SHEAR
    reached: dict[int, Floats] = {}
    for i, bone in enumerate(bones):
        if parents[i] in reached or not is_plain[i]:
            parent = outer[:, i] = reached.get(parents[i], outer[:, i])
            basis = (
                rotations.affine_inverse(parent @ offsets[i]) @ wanted[:, i]
                if is_plain[i]
                else _bases(bone.bone, wanted[:, i], parent)
            )
            locations[:, i], turns[:, i], scales[:, i] = _split(basis, signs[i])
        if is_plain[i] and (sheared[i] or parents[i] in reached):
            own = rotations.frame(turns[:, i] * scales[:, i, None], locations[:, i] * (not bone.bone.use_connect))
            reached[keyed[i]] = outer[:, i] @ offsets[i] @ rotations.to_4x4(own)

    metres = rotations.length((rig.placement @ outer[0])[:, :3, 0]) / rig.figure.skeleton.size
    quaternions, found = rotations.continuous(rotations.to_quaternion(turns)), []
    if poses.own:
        pairs = zip((locations, turns, scales), _split(poses.own.bases, signs), strict=True)
        changes = [
            np.abs(ours - theirs).reshape(len(frames), len(bones), -1).max(axis=(0, 2)) for ours, theirs in pairs
        ]
    for i, bone in enumerate(bones):
        name = transforms.rotation_property(bone.rotation_mode)
        rotation = transforms.rotation_keys(bone.rotation_mode, frames, quaternions[:, i], firsts[name][keyed[i]])
        candidates = (
            (
                KeyTrack(bone, "location", frames, locations[:, i]),
                np.inf if bone.bone.use_connect else LEAST_SHIFT / metres[i],
            ),
            (KeyTrack(bone, name, *rotation), LEAST_CHANGE if poses.own else LEAST_TURN),
            (KeyTrack(bone, "scale", frames, scales[:, i]), LEAST_STRETCH if keyed[i] in reached else np.inf),
        )
        for kind, (track, least) in enumerate(candidates):
            change = changes[kind][i] if poses.own else np.abs(track.values - firsts[track.name][keyed[i]]).max()
            if change > least or bone.path_from_id(track.name) in handles.animated:
                found.append(track)
    return found


def _split(bases: Floats, signs: Floats) -> tuple[Floats, Floats, Floats]:
    """Locations, rotations and scales. Of a sheared basis, the bone's own axis is the one that stays exact."""
    linear = bases[..., :3, :3] * signs[..., None, :]
    turns = rotations.from_axes(linear[..., 1], linear[..., 0])[..., [1, 2, 0]]
    return bases[..., :3, 3].copy(), turns, (turns * linear).sum(axis=-2) * signs


def _bases(bone: Any, matrices: Floats, parents: Floats) -> Floats:
    """For a bone that does not simply inherit from its parent, ask Blender."""
    found = []
    for matrix, parent in zip(matrices.tolist(), parents.tolist(), strict=True):
        above = (
            {"parent_matrix": Matrix(parent), "parent_matrix_local": bone.parent.matrix_local} if bone.parent else {}
        )
        found.append(bone.convert_local_to_pose(Matrix(matrix), bone.matrix_local, invert=True, **above))
    return np.array(found, float)
