"""What is asked of an object that is to be moved."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.solid import Solid
from ..geometry import rotations
from ..geometry.rotations import Y, Z, length
from .choices import CAR, DRONE, FREE, SLIDE

# The usual speed and acceleration. A car's are for one of `CAR_LENGTH`, and its speed goes by the root of its length.
PACES = {FREE: (1.2, 1.6), SLIDE: (1.0, 1.4), DRONE: (3.0, 3.0), CAR: (8.0, 3.0)}
CAR_LENGTH, TURN_RADIUS = 4.3, 1.0  # metres, and the rear axle's radius in car lengths: those of a family car
CLIMB = 0.04  # of its middle dimension: a car takes a speed bump and no kerb, and a sofa a rug


@dataclass(frozen=True, eq=False)
class MoveQuery:
    """In metres and seconds. A limit that is None is a usual one."""

    name: str
    solid: Solid  # in the object's frame
    frame: Floats  # (3, 4) where it starts
    goal: Floats  # where its origin ends
    rotation: Floats | None = None  # that it ends with. Without one a car faces any way, and the rest do not turn
    motion: str = FREE
    planner: str = "auto"
    steering: str = "auto"
    max_speed: float | None = None
    max_acceleration: float | None = None
    turn_radius: float | None = None
    forward: Floats = field(default_factory=lambda: -Y)  # in its own frame
    wheels: Floats = field(default_factory=lambda: np.empty((0, 3)))  # their hubs, in its own frame
    tyres: Floats = field(default_factory=lambda: np.empty((0, 2)))  # the radius and the width of each
    sags: Floats | float = 0.0  # metres by which each hangs below its hub at the start
    bank: bool = False
    face_ahead: bool = True
    steps: int | None = None  # keys that it must take
    seed: int = 0

    @property
    def is_grounded(self) -> bool:
        return self.motion in (SLIDE, CAR)

    @cached_property
    def ahead(self) -> Floats:
        """Its forward axis at the start, laid level. Zero if that is upright."""
        level = rotations.reject(self.frame[:, :3] @ self.forward, Z)
        return rotations.unit(level) * (length(level) > 0.2)

    @cached_property
    def extent(self) -> float:
        """From its front to its back."""
        return float(np.ptp(self.solid.corners @ self.forward))

    @property
    def speed(self) -> float:
        scale = (self.extent / CAR_LENGTH) ** 0.5 if self.motion == CAR else 1
        return self.max_speed or PACES[self.motion][0] * scale

    @property
    def acceleration(self) -> float:
        return self.max_acceleration or PACES[self.motion][1]

    @property
    def radius(self) -> float:
        return self.turn_radius or TURN_RADIUS * self.extent

    @cached_property
    def climb(self) -> float:
        """The highest step that it takes on the ground."""
        return CLIMB * float(np.median(np.ptp(self.solid.corners, axis=0)))

    @cached_property
    def pivot(self) -> Floats:
        """In its own frame: the point that it turns about, and that for a car never skids."""
        if self.motion == CAR and len(self.wheels):
            return self.wheels[~self.is_steered].mean(axis=0)
        corners = self.solid.corners
        return np.zeros(3) if self.motion in (CAR, DRONE) else (corners.min(axis=0) + corners.max(axis=0)) / 2

    @cached_property
    def is_steered(self) -> Floats:
        """For each wheel: whether it is in the front half of them. On a single axle none is."""
        along = self.wheels @ self.forward
        return along > max((along.min() + along.max()) / 2, along.min() + 0.1 * self.extent)
