"""What a kinodynamic search needs from the vehicle that it steers.

A *state* is a vector that ends with its *rates*, such as a velocity. A *control* is the derivative of the rates. An
array called `controls` has one row for each interval: a duration in seconds, and then the control that is held for
it.
"""

from typing import Protocol

import numpy as np

from ..arrays import Floats


class Vehicle(Protocol):
    """A dynamic system with limits, among obstacles."""

    @property
    def time_reversal(self) -> Floats:
        """Return the sign by which each component of a state is multiplied when time runs backward."""

    @property
    def control_limits(self) -> Floats:
        """Return the greatest magnitude of each component of a control."""

    @property
    def rate_lattice(self) -> Floats:
        """Return the (n, rates) lattice of rates between which the motion primitives lead. It includes zero."""

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw (count, dimensions) states, which need not be valid."""

    def embed(self, configurations: Floats) -> Floats:
        """Return a point for one state or each of several, whose distances estimate the effort between them."""

    def relative_to(self, state: Floats, target: Floats) -> Floats:
        """Return the target relative to a state, as if that state were zero in all but its rates."""

    def simulate(self, state: Floats, controls: Floats) -> Floats:
        """Return the state after each row of (..., rows, 1 + rates) controls, ignoring limits and obstacles."""

    def allows(self, states: Floats, controls: Floats) -> Floats:
        """Tell whether each row of controls keeps within the limits, judged by the state in which it ends."""

    def free_time(self, state: Floats, controls: Floats) -> float:
        """Return the seconds until some controls break a limit or hit something, or infinity if they never do."""


def reversed_controls(vehicle: Vehicle, controls: Floats) -> Floats:
    """Return the controls that play a motion backward, starting from its time-reversed end state."""
    return controls[::-1] * np.append(1, -vehicle.time_reversal[1 - controls.shape[1] :])


def truncated_controls(controls: Floats, seconds: float) -> Floats:
    """Return the controls cut off after some seconds."""
    kept = controls.copy()
    kept[:, 0] = np.diff(np.minimum(controls[:, 0].cumsum(), seconds), prepend=0)
    return kept[kept[:, 0] > 0]


def subdivided_controls(controls: Floats, longest: float) -> Floats:
    """Return the same controls, divided into rows of at most `longest` seconds."""
    parts = np.ceil(controls[:, 0] / longest).astype(np.int64)
    rows = np.repeat(controls, parts, axis=0)
    rows[:, 0] /= np.repeat(parts, parts)
    return rows
