"""Turn and shift the bones of a copy of an armature, and report what follows each of them.

The probes are made in the rest pose, so their result does not depend on the user's pose.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...planners.arrays import Bools, Floats
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length, unit
from ..animation import switches, timeline
from ..scene import isolation
from ..scene.dependencies import Dependencies
from ..scene.rig import Rig

TURN = np.array([0.05, 0.06, 0.04])  # radians about a bone's own axes: a probe that no hinge shares (tuned)
SHIFT = 0.02  # metres in an adult by which a probe shifts a bone (tuned)
ASIDE = np.array([0.31, 0.23, 0.17])  # added to a shift's direction, to take it out of any limb's plane (tuned)
FOLLOWS = 0.2  # the share of a probe by which a bone may differ from it and still count as following (tuned)
STIRS = 0.02  # the share of a probe's turn from which a bone counts as having turned (tuned)
RIGID = 0.02  # the share of a probe by which a bone may differ from it and count as carried along (tuned)
LEAST_OWN = 0.5  # the share of a probe that the probed bone must make itself, or else it counts as held (tuned)

SwitchValues = Mapping[str, float]
"""The values of some switches, by their data paths."""


@dataclass(frozen=True, eq=False)
class Response:
    """What one bone's probes did to all the bones. Each array has an entry for every bone, unless it says otherwise."""

    turned: Bools  # it turned as the probed bone did, or it starts in the same place and swung as that did
    shifted: Bools  # its head went where the probed bone's did
    pulled: Bools  # its tail went there
    carried: Bools  # it kept its place relative to the probed bone
    stirred: Bools  # it turned at all, in either probe
    swings: Floats  # how far it turned when the probed bone was shifted, as a share of `TURN`
    stayed: Bools  # its head stayed in place when the probed bone was shifted
    bent: Bools  # for every joint: it turned against its parent joint, in either probe


class Prober:
    """A copy of an armature without its animation, in a scene of its own."""

    def __init__(self, copy: Object, scene: Scene, rig: Rig, graph: Dependencies) -> None:
        self.copy, self.scene, self.rig, self.graph = copy, scene, rig, graph
        self.metre = rig.humanoid.skeleton.size / rig.scale  # a metre in an adult, in the armature's units
        copy.hide_viewport = False
        if copy.animation_data:
            copy.animation_data.action, copy.animation_data.use_nla = None, False
        for bone in copy.pose.bones:
            bone.matrix_basis = Matrix()
        self.rest = self.from_rest = rig.rest
        self.lengths = np.array([bone.bone.length for bone in copy.pose.bones])

    def switch_to(self, state: SwitchValues) -> None:
        """Set some switches for the probes that follow."""
        for path, value in state.items():
            switches.set_value(self.copy, path, value)
        self.copy.update_tag()
        self.rest = self._pose()
        self.from_rest = np.linalg.pinv(self.rest)

    def probe(self, bones: Sequence[int]) -> dict[int, Response]:
        """Turn some bones, then shift them, and return what followed each, in their order."""
        found, turn = dict[int, Response](), rotations.frame(rotations.from_vector(TURN), np.zeros(3))
        for batch in self._batches(bones):
            turning = self._moves(dict.fromkeys(batch, turn))
            shifting = self._moves({bone: rotations.frame(np.eye(3), self._shift(bone)) for bone in batch})
            turns, swings = (
                rotations.to_vector(rotations.nearest_rotation(m)) / length(TURN) for m in (turning, shifting)
            )
            heads, step = self.rest[:, :3, 3], SHIFT * self.metre
            ends = np.stack([heads, heads + self.rest[:, :3, 1] * self.lengths[:, None]])
            moves = np.stack([turns, swings, *(rotations.transform(shifting, ends) - ends) / step])
            found |= {bone: self._response(bone, *moves * reached[:, None]) for bone, reached in batch.items()}
        return {bone: found[bone] for bone in bones}

    def _batches(self, bones: Sequence[int]) -> Iterator[dict[int, Bools]]:
        """Yield sets of bones that can be probed at once, each with a mask of the bones that it alone may move."""
        waiting = {bone: np.isin(np.arange(len(self.rest)), self.graph.downstream(bone)) for bone in bones}
        while waiting:
            batch, taken = {}, np.zeros(len(self.rest), bool)
            for bone in list(waiting):
                if not (taken & waiting[bone]).any():
                    batch[bone] = waiting.pop(bone)
                    taken |= batch[bone]
            yield batch

    def _shift(self, bone: int) -> Floats:
        """Return a bone's shift in its own space. It leads inward, since a straight limb cannot follow it outward."""
        inward = unit(self.rest[self.rig.source_bones, :3, 3].mean(axis=0) - self.rest[bone, :3, 3])
        return SHIFT * self.metre * unit(self.from_rest[bone, :3, :3] @ (inward + np.copysign(ASIDE, inward)))

    def _response(self, bone: int, turns: Floats, swings: Floats, heads: Floats, tails: Floats) -> Response:
        """Return a bone's response from some (bones, 3) shares of its probes.

        They are the rotation vectors when it was turned and when it was shifted, and the paths of the heads and tails.
        """
        off_turn, off_path = length(turns - turns[bone]), length(heads - heads[bone])
        can_turn, can_shift = length(turns[bone]) > LEAST_OWN, length(heads[bone]) > LEAST_OWN
        # A bendy bone has its twist in its segments, so its own matrix shows only the swing.
        own, off = (length(rotations.reject(v, unit(self.rest[:, :3, 1]))) for v in (turns[bone], turns - turns[bone]))
        is_beside = length(self.rest[:, :3, 3] - self.rest[bone, :3, 3]) < RIGID * self.metre
        of_joints = np.stack([turns, swings])[:, self.rig.source_bones]
        bends = length(of_joints - of_joints[:, np.maximum(self.rig.humanoid.skeleton.parents, 0)])
        return Response(
            turned=can_turn & ((off_turn < FOLLOWS) | (is_beside & (own > LEAST_OWN) & (off < FOLLOWS))),
            shifted=can_shift & (off_path < FOLLOWS),
            pulled=can_shift & (length(tails - heads[bone]) < FOLLOWS),
            carried=can_turn & (off_turn < RIGID) & (off_path < RIGID),
            stirred=np.maximum(length(swings), length(turns)) > STIRS,
            swings=length(swings),
            stayed=length(heads) < RIGID,
            bent=bends.max(axis=0) > FOLLOWS,
        )

    def _moves(self, bases: Mapping[int, Floats]) -> Floats:
        """Return the (bones, 4, 4) moves from the rest pose that the (3, 4) bases of some bones cause."""
        for bone, basis in bases.items():
            self.copy.pose.bones[bone].matrix_basis = Matrix(rotations.to_4x4(basis).tolist())
        pose = self._pose()
        for bone in bases:
            self.copy.pose.bones[bone].matrix_basis = Matrix()
        return pose @ self.from_rest

    def _pose(self) -> Floats:
        return np.nan_to_num(timeline.matrices(isolation.evaluated_in(self.scene, self.copy).pose.bones, "matrix"))
