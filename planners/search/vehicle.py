"""What a kinodynamic search needs from the thing that it steers."""

from typing import Protocol

import numpy as np

from ..arrays import Floats


class Vehicle(Protocol):
    """States that end with their rates, such as a velocity. A control is how fast the rates change."""

    @property
    def mirror(self) -> Floats:
        """The sign that each number of a state gets when time runs backward."""

    @property
    def most(self) -> Floats:
        """The limit on each number of a control."""

    @property
    def levels(self) -> Floats:
        """(n, controls): a lattice of rates, between which the motion primitives lead. It has zero."""

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """(count, dimensions) states, which need not be valid."""

    def embed(self, configurations: Floats) -> Floats:
        """For one state or several, points whose distances say about how hard it is to go between them."""

    def seen_from(self, state: Floats, target: Floats) -> Floats:
        """The target, if all were moved so that the state had nothing but its rates."""

    def roll(self, state: Floats, controls: Floats) -> Floats:
        """The state after each row of (..., rows, 1 + controls), whatever the limits and the obstacles."""

    def allows(self, states: Floats, controls: Floats) -> Floats:
        """Whether each row of controls keeps the limits, going by the state that it ends in."""

    def free_time(self, state: Floats, controls: Floats) -> float:
        """The seconds until a limit is broken or something is hit, or infinity."""


def backward(vehicle: Vehicle, controls: Floats) -> Floats:
    """The controls that play a motion backward, from the mirror image of its end."""
    return controls[::-1] * np.append(1, -vehicle.mirror[1 - controls.shape[1] :])


def until(controls: Floats, seconds: float) -> Floats:
    """Their first seconds."""
    kept = controls.copy()
    kept[:, 0] = np.diff(np.minimum(controls[:, 0].cumsum(), seconds), prepend=0)
    return kept[kept[:, 0] > 0]


def divided(controls: Floats, longest: float) -> Floats:
    """The same, in rows of at most some seconds."""
    parts = np.ceil(controls[:, 0] / longest).astype(np.int64)
    rows = np.repeat(controls, parts, axis=0)
    rows[:, 0] /= np.repeat(parts, parts)
    return rows
