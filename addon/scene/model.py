"""Define the forms in which scripts and the overlay are given a captured character. This module imports no numpy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...planners.arrays import Floats
    from ...planners.body.body import Body
    from ...planners.body.space import BodySpace
    from ...planners.geometry.tree import TriangleTree
    from ...planners.geometry.world import Scenery
    from .rig import Rig


@dataclass(frozen=True, eq=False)
class Model:
    """A character's configuration space in its scene, frozen when it was captured. Angles are in radians."""

    space: "BodySpace"
    """Any planner in `waypose.planners` takes it."""
    _scenery: "Scenery"
    _rig: "Rig"

    @property
    def start(self) -> "Floats":
        """The configuration from which a motion would begin."""
        return self.space.start.copy()

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coordinate."""
        from ...planners.body.coordinates import NAMES

        return NAMES

    @property
    def bounds(self) -> "Floats":
        """The least and the greatest value of each coordinate, as a (2, coordinates) array."""
        return self.space.coordinates.bounds.copy()

    @property
    def obstacles(self) -> tuple[str, ...]:
        """The names of the objects near enough to matter."""
        return tuple(dict.fromkeys(obstacle.name for obstacle in self._scenery.obstacles))

    def is_valid(self, q: "Floats") -> bool:
        """Tell whether a configuration is within the limits, in balance, and clear of the scene and of itself."""
        return self.space.is_valid(q)

    def fingertip(self, q: "Floats", hand: str) -> "Floats":
        """Return the point in the world that the hand "L" or "R" touches in a configuration."""
        return self._rig.to_world(self.space.body.fingertip(self.space.frames(q), hand))


@dataclass(frozen=True, eq=False)
class View:
    """The parts of a capture that the overlay draws."""

    rig: "Rig"
    body: "Body"
    obstacles: "TriangleTree"
