"""The query for moving an object: its shape, its start, its goal and its limits."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.solid import Solid
from ..geometry import rotations
from ..geometry.rotations import Y, Z, length
from .choices import CAR, DRONE, FREE, SLIDE

# For each motion, the speed in m/s and the acceleration in m/s². A car's are for one of `CAR_LENGTH`, and its speed
# goes with the square root of its length; tuned.
DEFAULT_LIMITS = {FREE: (1.2, 1.6), SLIDE: (1.0, 1.4), DRONE: (3.0, 3.0), CAR: (8.0, 3.0)}
MAX_HASTE = 2.0  # the most by which a tempo raises the default speed; tuned
CAR_LENGTH = 4.3  # metres, of a family car
TURN_RADIUS = 1.0  # car lengths, at the rear axle of a family car
STEP_SHARE = 0.04  # of the middle dimension: a car takes a speed bump but no kerb, and a sofa takes a rug; tuned
LEAST_LEVEL = 0.2  # the level part of a unit forward axis under which that axis counts as upright; tuned


@dataclass(frozen=True, eq=False)
class MoveQuery:
    """What is asked of an object that is to be moved, in metres and seconds. A limit that is None has its default."""

    name: str
    solid: Solid  # in the object's frame
    frame: Floats  # (3, 4): the object's frame at the start
    goal: Floats  # (3,): where its origin ends
    # (3, 3) at the goal. With None a car may face any way, and other objects do not turn.
    rotation: Floats | None = None
    motion: str = FREE  # one of `choices.MOTIONS`
    planner: str = "auto"
    steering: str = "auto"  # one of `choices.STEERINGS`
    max_speed: float | None = None
    max_acceleration: float | None = None
    turn_radius: float | None = None
    forward: Floats = field(default_factory=lambda: -Y)  # the unit forward axis, in the object's frame
    wheels: Floats = field(default_factory=lambda: np.empty((0, 3)))  # (n, 3) hubs, in the object's frame
    tyres: Floats = field(default_factory=lambda: np.empty((0, 2)))  # (n, 2): each wheel's radius and width
    start_drops: Floats | float = 0.0  # metres by which each wheel hangs below its hub at the start
    bank: bool = False  # whether a drone tilts into its acceleration
    face_ahead: bool = True  # whether a drone turns to face along its path
    steps: int | None = None  # the intervals between keys that the move must take; None for as few as it can
    seed: int = 0
    tempo: float = 1.0  # the factor on the default speed, if time is short. Limits that are given stay as they are

    @property
    def is_grounded(self) -> bool:
        """Tell whether the object stays on the ground."""
        return self.motion in (SLIDE, CAR)

    @cached_property
    def ahead(self) -> Floats:
        """Return the level direction of the forward axis at the start, or zero if that axis is upright."""
        level = rotations.reject(self.frame[:, :3] @ self.forward, Z)
        return rotations.unit(level) * (length(level) > LEAST_LEVEL)

    @cached_property
    def extent(self) -> float:
        """Return the object's length along its forward axis."""
        return float(np.ptp(self.solid.corners @ self.forward))

    @property
    def speed(self) -> float:
        """Return the top speed in m/s."""
        scale = (self.extent / CAR_LENGTH) ** 0.5 if self.motion == CAR else 1
        return self.max_speed or DEFAULT_LIMITS[self.motion][0] * scale * self._haste

    @property
    def acceleration(self) -> float:
        """Return the greatest acceleration in m/s²."""
        return self.max_acceleration or DEFAULT_LIMITS[self.motion][1] * self._haste**2

    @property
    def _haste(self) -> float:
        """Return the factor by which the default limits let the object move faster than usual."""
        return min(max(self.tempo, 1.0), MAX_HASTE)

    @property
    def radius(self) -> float:
        """Return a car's least turning radius in metres."""
        return self.turn_radius or TURN_RADIUS * self.extent

    @cached_property
    def climb(self) -> float:
        """Return the height of the highest step that the object can take on the ground."""
        return STEP_SHARE * float(np.median(np.ptp(self.solid.corners, axis=0)))

    @cached_property
    def pivot(self) -> Floats:
        """Return the point that the object turns about, in its own frame. A car's pivot never skids."""
        if self.motion == CAR and len(self.wheels):
            return self.wheels[~self.is_steered].mean(axis=0)
        corners = self.solid.corners
        return np.zeros(3) if self.motion in (CAR, DRONE) else (corners.min(axis=0) + corners.max(axis=0)) / 2

    @cached_property
    def is_steered(self) -> Floats:
        """Tell for each wheel whether it is steered, as those in the front half are. On a single axle none is."""
        along = self.wheels @ self.forward
        return along > max((along.min() + along.max()) / 2, along.min() + 0.1 * self.extent)
