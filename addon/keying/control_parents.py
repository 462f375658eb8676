"""Work out where the parents of the keyed bones will be on each key. A bone's keys are relative to its parent.

In a control rig many of those parents belong to the mechanism, and are placed by constraints that read other controls.
Before any keys have been played they are predicted for all keys at once, and after that they are taken from the play.
"""

from dataclasses import replace

import numpy as np
from bpy.types import Object, PoseBone

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import constraints
from ..scene import playback
from ..scene.rig import read_constraint_offsets
from .keys import BonePoses


def as_seen(poses: BonePoses, seen: Floats) -> Floats:
    """Return the (keys, keyed bones, 4, 4) matrices of the parents, going by some (1 or keys, bones, 4, 4) poses.

    Each parent is expected to lie as it does there, relative to the nearest bone whose place the plan decides. A
    control under an IK chain, such as a hand, must make do with where the solver has put that chain.
    """
    parents = poses.keyed_bones.rig.parents[poses.keyed_bones.bones]
    anchors = np.array([poses.keyed_bones.anchor_of(parent) if parent >= 0 else -1 for parent in parents.tolist()])
    in_chains = list(poses.keyed_bones.in_chains)
    is_anchored = (anchors >= 0) & (np.isin(poses.keyed_bones.bones, in_chains) | ~np.isin(anchors, in_chains))
    from_anchors = rotations.affine_inverse(seen[:, anchors[is_anchored]]) @ seen[:, parents[is_anchored]]
    matrices = np.broadcast_to(seen[:, parents], (len(poses.frames), len(parents), 4, 4)).copy()
    matrices[:, is_anchored] = poses.of(anchors[is_anchored]) @ from_anchors
    matrices[:, parents < 0] = np.eye(4)
    return matrices


def predicted(armature: Object, poses: BonePoses) -> tuple[BonePoses, Floats]:
    """Return the (keys, keyed bones, 4, 4) matrices of the parents, as the rig's constraints will place them.

    They come after poses that make up for each constraint that stands in for a control's parent, such as Child Of. The
    scene must be on the first frame.
    """
    keyed_bones, known = poses.keyed_bones, poses.own.poses if poses.own else poses.start[None]
    if not playback.is_constrained(armature):
        return poses, as_seen(poses, known)
    mechanism, parents = _Mechanism(armature, poses, known), keyed_bones.rig.parents[keyed_bones.bones]
    matrices = [mechanism.move(bone) @ (known[:, bone] if bone >= 0 else np.eye(4)) for bone in parents.tolist()]
    undoing = {}
    for column, bone in enumerate(keyed_bones.bones):
        if bone not in keyed_bones.released and (carrier := constraints.carrier(armature.pose.bones[bone], armature)):
            offsets = (
                poses.own.constraint_offsets[:, column] if poses.own else read_constraint_offsets(armature, [bone])
            )
            carried = mechanism.move(keyed_bones.rig.index[carrier]) @ known[:, bone]
            undoing[bone] = known[:, bone] @ offsets @ rotations.affine_inverse(carried)
    return replace(poses, undoing=undoing), np.stack(matrices, axis=1)


class _Mechanism:
    """The *move* of each bone of a rig: the (keys, 4, 4) matrices that take it from a known pose to its planned one.

    Bones that move as one share the same array. A bone whose inputs all do so needs no computing.
    """

    def __init__(self, armature: Object, poses: BonePoses, known: Floats) -> None:
        self.armature, self.keyed_bones, self.known = armature, poses.keyed_bones, known
        rig = poses.keyed_bones.rig
        keyed, sources = np.array(poses.keyed_bones.bones), rig.source_bones
        of_keyed = poses.of(keyed) @ rotations.affine_inverse(known[:, keyed])
        of_joints = poses.of(sources, list(range(len(sources)))) @ rotations.affine_inverse(known[:, sources])
        joint_moves = list(of_joints.swapaxes(0, 1))
        body = {bone: int(rig.joint_of_bone[bone]) for bone in sources.tolist()} | poses.keyed_bones.skin
        still = np.broadcast_to(np.eye(4), (len(poses.frames), 4, 4))
        self.moves: dict[int, Floats] = {-1: still} | {bone: joint_moves[joint] for bone, joint in body.items()}
        self.moves |= dict(zip(keyed.tolist(), of_keyed.swapaxes(0, 1), strict=True))

    def move(self, bone: int) -> Floats:
        """Return a bone's move. The index -1 stands for the armature itself."""
        if bone not in self.moves:
            # It moves with its anchor if its constraints are unknown, and also within any cycle that they form.
            self.moves[bone] = self.moves[-1]
            self.moves[bone] = self.move(self.keyed_bones.anchor_of(bone))
            own = self.armature.pose.bones[bone]
            if all(constraints.is_known(constraint, self.armature) for constraint in constraints.acting(own)):
                self.moves[bone] = self._computed(own)
        return self.moves[bone]

    def _computed(self, bone: PoseBone) -> Floats:
        """Return the move that a bone's parent and constraints give it.

        They are computed for the known pose too, so whatever the computation misses there cancels out.
        """
        first, *others = (self.move(self._index(source)) for source in constraints.inputs(bone, self.armature))
        if all(move is first for move in others):
            return first
        matrices = constraints.constrained(bone, self.armature, self._known_and_planned)
        return matrices[len(self.known) :] @ rotations.affine_inverse(matrices[: len(self.known)])

    def _known_and_planned(self, bone: PoseBone) -> Floats:
        known = self.known[:, self._index(bone)]
        return np.concatenate([known, self.move(self._index(bone)) @ known])

    def _index(self, bone: PoseBone | None) -> int:
        return self.keyed_bones.rig.index[bone.name] if bone else -1
