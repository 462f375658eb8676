"""The bounding volume that stands in for the body during navigation (Pettré, Laumond and Siméon, 2003)."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree

KNEE_HEIGHT = 0.47  # metres in an adult; lower obstacles are left to the feet, which may step over them (tuned)
SPHERE_COUNT = 5  # spheres in the stack that stands for the body (tuned)
MAX_SLOPE = np.radians(40)  # radians; steeper ground is not walkable (tuned)


@dataclass(frozen=True)
class BoundingVolume:
    """A character's dimensions and stepping limits, in metres.

    The volume stands upright on a point of the ground, and passes a gap sideways if it has to.
    """

    size: float  # the character's size relative to an adult
    half_depth: float  # from the back to the tips of the toes
    trunk_half_depth: float  # half of the depth of the trunk alone
    half_width: float  # across the shoulders
    height: float
    ducked_height: float  # the height when the character ducks as low as it can
    max_step_height: float  # the highest step up or down
    max_hurdle_height: float  # the highest thin obstacle that the character steps over
    max_gap_width: float  # the widest hole that the character steps across
    # (n, 4) centres and radii of spheres round the carried props, for a character at the origin that faces -Y. The
    # footprint search avoids obstacles with them, but the graph ignores them.
    load_spheres: Floats = field(default_factory=lambda: np.empty((0, 4)), compare=False, kw_only=True)

    def carrying(self, load_spheres: Floats) -> "BoundingVolume":
        """Return this volume with (n, 4) spheres round the props that the character carries."""
        return replace(self, load_spheres=load_spheres)

    @property
    def sphere_heights(self) -> Floats:
        """The heights above the ground of the stack of spheres that stands for the ducked body."""
        knees = max(
            min(KNEE_HEIGHT * self.size, 1.55 * self.max_step_height), self.half_depth + 0.8 * self.max_step_height
        )
        return np.linspace(knees, max(self.ducked_height - self.half_depth, knees), SPHERE_COUNT)

    def clearance(self, tree: TriangleTree, ground: Floats, within: float) -> Floats:
        """Return the distance from the sphere centres over each of (n, 3) ground points to the nearest triangle.

        Distances are in metres, and are capped at `within`.
        """
        centres = ground[:, None] + self.sphere_heights[:, None] * Z
        return queries.nearest(tree, centres, within).distance.reshape(len(ground), SPHERE_COUNT).min(axis=1)
