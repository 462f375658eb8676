"""Find where the soles are during a motion, and whether they are on the ground."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..body.body import Body
from ..body.stance import FEET, whole_foot
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree

ON_GROUND_HEIGHT = 0.035  # metres in an adult; a lower sole counts as standing (tuned)
# Metres in an adult that a standing sole may be sunk, as toes are if the animator has not bent them (tuned).
MAX_SOLE_DEPTH = 0.09


@dataclass(frozen=True, eq=False)
class SoleContacts:
    """The soles of a body through a motion, measured against the ground. Feet are given by their joint indices."""

    body: Body
    frames: Floats  # (keys, joints, 3, 4)
    ground: TriangleTree | None  # if there is none, the lowest sole of the two poses stands in for it

    def points(self, foot: int) -> Floats:
        """Return (n, 3) points on the underside of a foot with its toes straight, in the foot's frame."""
        shapes = self.body.shapes
        rest = self.body.skeleton.rest
        own = np.isin(shapes.joints, whole_foot(foot))
        centres = rotations.transform(rotations.inverse(rest[foot]), self.body.sphere_centres(rest)[own])
        points = centres - shapes.spheres[own, 3:4] * Z if own.any() else np.zeros((1, 3))
        return points[points[:, 2] < points[:, 2].min() + ON_GROUND_HEIGHT * self.body.skeleton.size]

    def placed(self, foot: int, keys: list[int]) -> Floats:
        """Return the (keys, points, 3) positions of a sole's points in the world."""
        return rotations.transform(self.frames[keys, foot, None], self.points(foot))

    def heights(self, foot: int, keys: list[int]) -> Floats:
        """Return the sole's height above the ground on some keys.

        It is negative if sunk, and `ON_GROUND_HEIGHT` at most.
        """
        points = self.placed(foot, keys)
        size = self.body.skeleton.size
        if self.ground is None:
            gaps = points[..., 2] - min(self.placed(other, [0, -1])[..., 2].min() for other in FEET)
        else:
            hits = queries.first_crossing(
                self.ground, points + MAX_SOLE_DEPTH * size * Z, points - ON_GROUND_HEIGHT * size * Z
            )
            gaps = np.where(hits.found, hits.distance - MAX_SOLE_DEPTH * size, np.inf).reshape(len(keys), -1)
        return np.minimum(gaps.min(axis=1), ON_GROUND_HEIGHT * size)

    def stands(self, foot: int, keys: list[int]) -> Bools:
        """Tell for each of some keys whether a foot is on the ground."""
        return self.heights(foot, keys) < ON_GROUND_HEIGHT * self.body.skeleton.size


def is_under(tree: TriangleTree, frames: Floats, depth: float) -> bool:
    """Tell whether there is any surface within `depth` metres below either ankle of a pose."""
    ankles = frames[FEET, :, 3]
    return bool(queries.first_crossing(tree, ankles, ankles - depth * Z).found.any())
