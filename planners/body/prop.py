"""A thing that can be picked up, where it is."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.world import Obstacle
from .load import Load
from .solid import Solid

DENSITY = 300.0  # kg/m³ of a hull: most things that people carry are hollow, or of wood


@dataclass(frozen=True, eq=False)
class Prop:
    name: str
    solid: Solid
    frame: Floats  # (3, 4)
    rest: Floats  # (3, 3): its rotation when it last stood on something
    given_mass: float | None = None
    stays_upright: bool = True
    riders: tuple[str, ...] = ()  # the names of the loose things that lie on it. The solid and the mass include them
    own: Solid | None = None  # its shape without those, if it has any

    @property
    def alone(self) -> "Prop":
        """Return it with only its own shape, which is what hands take hold of."""
        return self if self.own is None else replace(self, solid=self.own, given_mass=self.mass, own=None)

    @property
    def mass(self) -> float:
        return DENSITY * self.solid.volume if self.given_mass is None else self.given_mass

    @property
    def centre(self) -> Floats:
        return rotations.place(self.frame, self.solid.centre)

    @property
    def base(self) -> Floats:
        return self.alone.solid.base(self.frame)

    @property
    def height(self) -> float:
        """As it stands."""
        return float(np.ptp(self.solid.corners @ self.rest[2]))

    @property
    def obstacle(self) -> Obstacle:
        return Obstacle(self.name, self.solid.mesh, rotations.square(self.frame))

    def at(self, frame: Floats) -> "Prop":
        return replace(self, frame=frame)

    def held_by(self, hands: dict[str, Floats], source_bones: int = 1) -> Load:
        """As the load of hands that are at some frames."""
        offsets = {side: rotations.chain(rotations.inverse(hands[side]), self.frame) for side in sorted(hands)[::-1]}
        up = self.rest[2] if self.stays_upright else None
        return Load(self.name, self.solid, offsets, up, self.mass / source_bones, bool(self.riders))
