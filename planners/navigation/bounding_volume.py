"""The bounding volume for which a way is planned, before there is a body (Pettré, Laumond and Siméon, 2003)."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree

KNEES = 0.47  # metres in an adult. What is lower is left to the feet, which may step over it
LEVELS = 5
STEEPEST = np.radians(40)


@dataclass(frozen=True)
class BoundingVolume:
    """In metres. It stands on a point of the ground, and passes a gap sideways if it has to."""

    size: float
    half_depth: float  # from the back to the tips of the toes
    trunk: float  # half of the depth above the feet
    half_width: float  # across the shoulders
    height: float
    stooped: float  # its height when it ducks as low as it can
    climb: float  # the highest step
    hurdle: float  # the highest thing that it steps over, if that is thin
    leap: float  # the widest hole that it steps across
    load: Floats = field(default_factory=lambda: np.empty((0, 4)), compare=False, kw_only=True)
    """Balls round what it carries, from that point, as it faces -Y. They count for the footprints, not the graph."""

    def carrying(self, load: Floats) -> "BoundingVolume":
        return replace(self, load=load)

    @property
    def levels(self) -> Floats:
        """The heights of a stack of balls that stands for the ducked body."""
        knees = max(min(KNEES * self.size, 1.55 * self.climb), self.half_depth + 0.8 * self.climb)
        return np.linspace(knees, max(self.stooped - self.half_depth, knees), LEVELS)

    def clearance(self, tree: TriangleTree, ground: Floats, within: float) -> Floats:
        """For (n, 3) points of the ground: how far the nearest of those balls' centres is from anything."""
        centres = ground[:, None] + self.levels[:, None] * Z
        return queries.nearest(tree, centres, within).distance.reshape(len(ground), LEVELS).min(axis=1)
