"""An object that can be picked up."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.world import Obstacle
from .load import Load
from .solid import Solid

DENSITY = 300.0  # kg/m³ of a convex hull: most things that people carry are hollow, or of wood (tuned)


@dataclass(frozen=True, eq=False)
class Prop:
    """An object that can be picked up, at one position in the world."""

    name: str
    solid: Solid
    frame: Floats  # (3, 4): the solid's frame in the world
    rest: Floats  # (3, 3): its rotation when it last stood on something
    given_mass: float | None = None  # kg, or None to estimate the mass from the volume
    stays_upright: bool = True
    riders: tuple[str, ...] = ()  # the names of the loose things that lie on it. The solid and the mass include them
    own: Solid | None = None  # its shape without its riders, if it has any

    @property
    def alone(self) -> "Prop":
        """Return the prop with only its own shape, which is what hands take hold of."""
        return self if self.own is None else replace(self, solid=self.own, given_mass=self.mass, own=None)

    @property
    def mass(self) -> float:
        """Return the mass in kilograms, as given or else estimated."""
        return DENSITY * self.solid.volume if self.given_mass is None else self.given_mass

    @property
    def centre(self) -> Floats:
        """Return the centre of mass in the world."""
        return rotations.transform(self.frame, self.solid.centre)

    @property
    def base(self) -> Floats:
        """Return the middle of the bottom of the prop's own bounding box, in the world."""
        return self.alone.solid.base(self.frame)

    @property
    def height(self) -> float:
        """Return the height in metres that the prop has when it stands as it last stood."""
        return float(np.ptp(self.solid.corners @ self.rest[2]))

    @property
    def obstacle(self) -> Obstacle:
        """Return the prop as an obstacle where it is."""
        return Obstacle(self.name, self.solid.mesh, rotations.to_4x4(self.frame))

    def at(self, frame: Floats) -> "Prop":
        """Return the prop moved to another frame."""
        return replace(self, frame=frame)

    def held_by(self, hands: dict[str, Floats], carriers: int = 1) -> Load:
        """Return the prop as the load of hands that are at some frames. `carriers` characters share its mass."""
        offsets = {side: rotations.compose(rotations.inverse(hands[side]), self.frame) for side in sorted(hands)[::-1]}
        up = self.rest[2] if self.stays_upright else None
        return Load(self.name, self.solid, offsets, up, self.mass / carriers, bool(self.riders))
