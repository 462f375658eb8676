"""Where the soles are in a motion, and whether they are on the ground."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..body.body import Body
from ..body.stance import FEET, whole_foot
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree

ON_THE_GROUND = 0.035  # metres in an adult, above it or sunk into it
DEEPEST = 0.09  # at which a sole is still found to be on it, such as toes that the animator has not bent


@dataclass(frozen=True, eq=False)
class SoleContacts:
    body: Body
    frames: Floats  # (keys, joints, 3, 4)
    ground: TriangleTree | None  # if there is none, the lowest sole of the two poses stands in for it

    def points(self, foot: int) -> Floats:
        """On the underside of a foot with its toes straight, in its frame."""
        shapes, rest = self.body.shapes, self.body.skeleton.rest
        own = np.isin(shapes.joints, whole_foot(foot))
        centres = rotations.place(rotations.inverse(rest[foot]), self.body.sphere_centres(rest)[own])
        points = centres - shapes.spheres[own, 3:4] * Z if own.any() else np.zeros((1, 3))
        return points[points[:, 2] < points[:, 2].min() + ON_THE_GROUND * self.body.skeleton.size]

    def placed(self, foot: int, keys: list[int]) -> Floats:
        """(keys, points, 3)."""
        return rotations.place(self.frames[keys, foot, None], self.points(foot))

    def heights(self, foot: int, keys: list[int]) -> Floats:
        """Of the sole above the ground on some keys. It is negative if it is sunk, and `ON_THE_GROUND` at most."""
        points, size = self.placed(foot, keys), self.body.skeleton.size
        if self.ground is None:
            gaps = points[..., 2] - min(self.placed(other, [0, -1])[..., 2].min() for other in FEET)
        else:
            hits = queries.first_crossing(self.ground, points + DEEPEST * size * Z, points - ON_THE_GROUND * size * Z)
            gaps = np.where(hits.found, hits.distance - DEEPEST * size, np.inf).reshape(len(keys), -1)
        return np.minimum(gaps.min(axis=1), ON_THE_GROUND * size)

    def stands(self, foot: int, keys: list[int]) -> Bools:
        return self.heights(foot, keys) < ON_THE_GROUND * self.body.skeleton.size


def is_under(tree: TriangleTree, frames: Floats, depth: float) -> bool:
    """Whether there is anything within some depth below either ankle of a pose."""
    ankles = frames[FEET, :, 3]
    return bool(queries.first_crossing(tree, ankles, ankles - depth * Z).found.any())
