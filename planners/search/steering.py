"""Two steering methods for any vehicle: simulated controls, and cached motion primitives.

A third method, the closed form, comes with each vehicle.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats
from .kinodynamic import Edge
from .vehicle import Vehicle

CONTROL_SHARE = 0.6  # of each control's limit; the rest is left for the boundary-value correction (tuned)
TRIED = 4  # how many of the motions that end nearest the target are checked for a free one (tuned)
SIMULATED_DURATIONS = (0.3, 1.0)  # shares of a steering's `seconds` (tuned)
PRIMITIVE_DURATIONS = np.array([0.35, 0.7, 1.0, 1.6])  # shares of a steering's `seconds` (tuned)


def _first_free(vehicle: Vehicle, state: Floats, choices: Floats) -> Edge | None:
    """Return the edge for the first of some one-row controls that is free from a state, or None."""
    for row in choices:
        if vehicle.free_time(state, row[None]) == np.inf:
            return Edge(row[None], vehicle.simulate(state, row[None])[0], False)
    return None


class SimulatedSteering:
    """A `Steering` that simulates a few constant controls, and takes the free one that ends nearest."""

    is_exact = False

    def __init__(self, vehicle: Vehicle, seconds: float) -> None:
        shares = np.array(
            list(product(SIMULATED_DURATIONS, *[(-CONTROL_SHARE, 0, CONTROL_SHARE)] * len(vehicle.control_limits)))
        )
        self.vehicle = vehicle
        self.choices = shares * np.append(seconds, vehicle.control_limits)

    def escapes(self, state: Floats) -> tuple[()]:
        return ()

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        vehicle = self.vehicle
        ends = vehicle.simulate(state, self.choices[:, None])[:, 0]
        gaps = np.linalg.norm(vehicle.embed(ends) - vehicle.embed(target), axis=1)
        useful = np.flatnonzero(vehicle.allows(ends, self.choices) & (np.abs(ends - state).max(axis=1) > 1e-9))
        return _first_free(vehicle, state, self.choices[useful[gaps[useful].argsort()[:TRIED]]])


@dataclass(eq=False)
class PrimitiveSteering:
    """A `Steering` by motion primitives, which lead from one point of the rate lattice to another.

    The primitives from each lattice point are simulated once, and then looked up by where they end.
    """

    vehicle: Vehicle
    seconds: float
    is_exact = False
    _tables: dict[int, tuple[Floats, cKDTree]] = field(default_factory=dict)

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        vehicle, lattice = self.vehicle, self.vehicle.rate_lattice
        lattice_point = int(
            (np.abs(lattice - state[-lattice.shape[1] :]) / vehicle.control_limits).sum(axis=1).argmin()
        )
        if lattice_point not in self._tables:
            self._tables[lattice_point] = self._table(
                np.append(np.zeros(len(state) - lattice.shape[1]), lattice[lattice_point])
            )
        choices, ends = self._tables[lattice_point]
        nearest = ends.query(vehicle.embed(vehicle.relative_to(state, target)), min(TRIED, len(choices)))[1]
        return _first_free(vehicle, state, choices[np.atleast_1d(nearest)])

    def escapes(self, state: Floats) -> tuple[()]:
        return ()

    def _table(self, state: Floats) -> tuple[Floats, cKDTree]:
        """Return the primitives that a state allows, and a k-d tree of their embedded ends."""
        vehicle = self.vehicle
        changes = self.vehicle.rate_lattice - state[-len(self.vehicle.control_limits) :]
        durations = self.seconds * PRIMITIVE_DURATIONS
        choices = np.array([[time, *change / time] for time in durations for change in changes])
        ends = vehicle.simulate(state, choices[:, None])[:, 0]
        is_gentle = (np.abs(choices[:, 1:]) <= 1.01 * CONTROL_SHARE * vehicle.control_limits).all(axis=1)
        kept = is_gentle & vehicle.allows(ends, choices) & (np.abs(ends - state).max(axis=1) > 1e-9)
        return choices[kept], cKDTree(vehicle.embed(ends[kept]))
