"""Measure the skin of a hand against a part, since the spheres by which a hold is found may be fatter or thinner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.body import Body
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree, build_tree
from .holding import HandPath, Holding
from .part import Part

TOUCHING_GAP = 0.002  # metres in an adult from the hand's nearest skin to the part, beyond any asked for (tuned)
SKIN_PROBES = 300  # samples of the hand's skin by which that is measured (tuned)


@dataclass(frozen=True, eq=False)
class HandSkin:
    """The skin of one hand of a body that holds nothing, and the part that it is to touch."""

    body: Body
    side: str
    part: Part

    def nestled(self, path: HandPath, frames: Floats, holding: Holding, gap: float) -> HandPath:
        """Return a hand moved until its skin nearly touches the part. `frames` are the body's poses in the hold."""
        posed = self.body.skeleton.with_digits(
            put_hand(self.body.skeleton, frames, self.side, path.frames), self.side, path.closed
        )
        wrists = posed[:, self.body.skeleton.index[f"hand.{self.side}"], :, 3]
        posed[..., 3] += (path.frames[..., 3] - wrists)[:, None]  # the trunk has yet to make up what the arm lacks
        ways, body = self.ways_to_touch(posed, holding.moves), self.body
        undoing = rotations.inverse(holding.moves)
        depths = body.skin_depths(self._part_tree, rotations.compose(undoing[:, None], posed), self._probes)[0]
        depths = maximum_filter1d(depths.max(axis=1, initial=0), 5) * (not holding.is_grip)
        ways = np.where(depths[:, None] > 0, 0, ways)
        ways *= np.maximum(1 - (gap + TOUCHING_GAP * self.body.skeleton.size) / length(ways).clip(min=1e-9), 0)[:, None]
        ways += 1.2 * depths[:, None] * rotations.rotate(undoing, path.retreats)
        ways = (
            np.median(ways[holding.span], axis=0)
            if holding.is_grip
            else gaussian_filter1d(ways, 1.5, 0, mode="nearest")
        )
        return path._replace(
            frames=rotations.frame(path.frames[..., :3], path.frames[..., 3] + rotations.rotate(holding.moves, ways))
        )

    def ways_to_touch(self, frames: Floats, moves: Floats) -> Floats:
        """Return the shortest move from the hand's skin in each of some poses to the part, as it stood at first."""
        if not len(self._probes):
            return np.zeros((len(frames), 3))
        skin = self.body.skin(frames, self._probes[:: 1 + len(self._probes) // SKIN_PROBES])
        skin = rotations.transform(rotations.inverse(moves)[:, None], skin)
        ways = queries.nearest(self._part_tree, skin, self.body.skeleton.size).point.reshape(skin.shape) - skin
        return np.asarray(ways[np.arange(len(ways)), length(ways).argmin(axis=1)])

    @cached_property
    def _probes(self) -> np.ndarray:
        """The samples of the hand's skin."""
        return np.flatnonzero(np.isin(self.body.probe_joints, self.body.skeleton.hand_joints(self.side)))

    @cached_property
    def _part_tree(self) -> TriangleTree:
        return build_tree(self.part.triangles)
