"""From a motion's joint frames to values for the rig's own channels.

Every bone keeps, relative to the joint that it rides, the place that it had at the start. That one rule covers
any roll, rest pose and scale, and a control rig's handles too.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from mathutils import Matrix

from ..planners.arrays import Floats, Ints
from ..planners.body.roles import in_words
from ..planners.errors import PlanError
from ..planners.geometry import rotations
from . import curves, rigify, settings, transforms
from .rig import Rig
from .timeline import TRANSFORM

STILL = -1  # the joint of a bone that stays where it is
LEAST_SHIFT, LEAST_TURN = 4e-4, 1e-5  # metres in an adult, and channel units: less than this is not keyed


@dataclass(frozen=True, eq=False)
class Track:
    """Linear keys for one property of one bone."""

    bone: Any
    name: str
    frames: Floats
    values: Floats  # (frames, width)

    @property
    def channels(self) -> list[curves.Channel]:
        path = self.bone.path_from_id(self.name)
        return [curves.Channel(path, index, self.bone.name) for index in range(self.values.shape[1])]


@dataclass(frozen=True, eq=False)
class Handles:
    """The bones to key, and how all the others are expected to follow."""

    rig: Rig
    joints: dict[int, int]  # for each bone to key, the joint that it rides
    animated: frozenset[str]  # data paths that already have curves, which we must hold still

    @classmethod
    def of(cls, armature: Any, rig: Rig) -> "Handles":
        playing = [*curves.active_curves(armature), *curves.strip_curves(curves.playing_strips(armature))]
        animated = frozenset(curve.data_path for curve in playing)
        bones, skeleton = armature.pose.bones, rig.figure.skeleton
        carriers = rig.members[skeleton.carriers]
        if rigify.is_generated(armature):
            named = rigify.controls(
                armature, dict(zip(skeleton.names, (rig.names[b] for b in carriers), strict=True))
            )
            joints = {rig.index[name]: skeleton.index[joint] for name, joint in named.items()}
        else:
            joints = {int(bone): int(rig.riders[bone]) for bone in carriers}
        for role, name in settings.named_bones(settings.of(armature).controls).items():
            if name not in rig.index:
                raise PlanError(
                    "unsupported_rig",
                    f"The control for the {in_words(role)} is given as '{name}', but '{armature.name}' has no such bone.",
                )
            joints.pop(int(carriers[skeleton.index[role]]), None)
            joints[rig.index[name]] = skeleton.index[role]
        for bone in [bone for bone, joint in joints.items() if joint == 0]:
            while bones[bone].bone.use_connect:  # it cannot be moved, but what it is joined to can
                bone = int(rig.parents[bone])
                joints[bone] = 0
        handles = cls(rig, joints, animated)
        # What the user has animated on the way to our bones, or on the limbs, would move the body off its plan.
        limbs = np.array(
            [not name.startswith(("hips", "spine", "neck", "head")) for name in skeleton.names] + [False]
        )
        on_the_way = {ancestor for bone in joints for ancestor in handles.ancestors(bone)}
        held = {
            bone: handles.joint_of(bone)
            for bone in range(len(rig.names))
            if (bone in on_the_way or limbs[rig.riders[bone]])
            and any(bones[bone].path_from_id(name) in animated for name in TRANSFORM)
        }
        return cls(rig, held | joints, animated)

    def ancestors(self, bone: int) -> list[int]:
        parent = int(self.rig.parents[bone])
        return [] if parent < 0 else [parent, *self.ancestors(parent)]

    def anchor_of(self, bone: int) -> int:
        """The nearest bone at or above this one whose place the plan decides, or -1."""
        return next((b for b in [bone, *self.ancestors(bone)] if b in self.joints or b in self._carried), -1)

    def joint_of(self, bone: int) -> int:
        anchor = self.anchor_of(bone)
        return STILL if anchor < 0 else self.joints.get(anchor, int(self.rig.riders[anchor]))

    @cached_property
    def _carried(self) -> set[int]:
        return set(self.rig.members[self.rig.figure.skeleton.carriers].tolist())

    def paths(self, armature: Any) -> set[str]:
        return {armature.pose.bones[bone].path_from_id(name) for bone in self.joints for name in TRANSFORM}


@dataclass(frozen=True, eq=False)
class Poses:
    """Where the plan wants every bone, in the armature's space."""

    handles: Handles
    frames: Floats  # (keys, joints, 3, 4), in the planners' space
    start: Floats  # (bones, 4, 4)
    end: Floats | None  # the user's pose on the last key, if the motion blends into it
    blend: Floats  # (keys,): how far each bone has gone from its place at the start to its place there

    def of(self, bones: Ints) -> Floats:
        """(keys, bones, 4, 4)."""
        rig = self.handles.rig
        joints = [self.handles.joint_of(bone) for bone in bones.tolist()]

        def carriers(frames: Floats) -> Floats:
            unmoved = np.broadcast_to(np.eye(4), (*frames.shape[:-3], 1, 4, 4))
            return np.concatenate([np.linalg.inv(rig.placement) @ rotations.square(frames), unmoved], -3)[
                ..., joints, :, :
            ]

        places = np.linalg.inv(carriers(rig.frames(self.start))) @ self.start[bones]
        if self.end is not None:
            last = np.linalg.inv(carriers(rig.frames(self.end))) @ self.end[bones]
            places = places + self.blend[:, None, None, None] * (last - places)
        return carriers(self.frames) @ places


def tracks(armature: Any, poses: Poses, frames: Floats, seen: Floats, firsts: dict[str, Floats]) -> list[Track]:
    """The keys that put the bones in their poses, going on from the values `firsts`, by property.

    A control's parent may be moved by constraints. It is expected to lie, relative to the nearest planned bone, as
    it does in the (1 or keys, bones, 4, 4) poses `seen`. Evaluating the keys and calling again converges on that.
    """
    handles, rig = poses.handles, poses.handles.rig
    keyed = np.array(sorted(handles.joints))
    parents = rig.parents[keyed]
    anchors = np.array([handles.anchor_of(parent) if parent >= 0 else -1 for parent in parents.tolist()])
    wanted, outer = poses.of(keyed), np.broadcast_to(seen[:, parents], (len(frames), len(keyed), 4, 4)).copy()
    led = anchors >= 0
    outer[:, led] = poses.of(anchors[led]) @ (np.linalg.pinv(seen[:, anchors[led]]) @ seen[:, parents[led]])
    outer_rest = rig.rest[parents]
    outer[:, parents < 0] = outer_rest[parents < 0] = np.eye(4)
    bases = np.linalg.inv(outer @ (np.linalg.inv(outer_rest) @ rig.rest[keyed])) @ wanted
    bones = [armature.pose.bones[bone] for bone in keyed.tolist()]
    for i, bone in enumerate(bones):
        data = bone.bone
        if not (data.use_inherit_rotation and data.use_local_location and data.inherit_scale == "FULL"):
            bases[:, i] = [
                _basis(data, matrix, parent) for matrix, parent in zip(wanted[:, i], outer[:, i], strict=True)
            ]

    scales = rotations.length(rotations.transposed(bases[..., :3, :3])) * np.where(
        firsts["scale"][keyed] < 0, -1, 1
    )
    turns = rotations.nearest_rotation(bases[..., :3, :3] / scales[..., None, :])
    metres = rotations.length((rig.placement @ outer[0])[:, :3, 0]) / rig.figure.skeleton.size
    found = []
    for i, bone in enumerate(bones):
        name = transforms.rotation_property(bone.rotation_mode)
        rotation = transforms.rotation_keys(bone.rotation_mode, frames, turns[:, i], firsts[name][keyed[i]])
        for track, least in (
            (
                Track(bone, "location", frames, bases[:, i, :3, 3]),
                np.inf if bone.bone.use_connect else LEAST_SHIFT / metres[i],
            ),
            (Track(bone, name, *rotation), LEAST_TURN),
            (Track(bone, "scale", frames, scales[:, i]), np.inf),
        ):
            moves = np.abs(track.values - firsts[track.name][keyed[i]]).max() > least
            if moves or bone.path_from_id(track.name) in handles.animated:
                found.append(track)
    return found


def _basis(bone: Any, matrix: Floats, parent: Floats) -> Floats:
    """For a bone that does not simply inherit from its parent, ask Blender."""
    above = (
        {"parent_matrix": Matrix(parent.tolist()), "parent_matrix_local": bone.parent.matrix_local}
        if bone.parent
        else {}
    )
    return np.array(
        bone.convert_local_to_pose(Matrix(matrix.tolist()), bone.matrix_local, invert=True, **above)
    )
