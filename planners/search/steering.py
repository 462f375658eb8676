"""Two ways to steer any vehicle toward a state: simulated controls, and cached motion primitives.

A third, the closed form, comes with each vehicle.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats
from .kinodynamic import Edge
from .vehicle import Vehicle

EFFORT = 0.6  # of each limit, which leaves the rest for the correction
TRIED = 4  # of the motions that end nearest, until one is free


def _first_free(vehicle: Vehicle, state: Floats, choices: Floats) -> Edge | None:
    for row in choices:
        if vehicle.free_time(state, row[None]) == np.inf:
            return Edge(row[None], vehicle.roll(state, row[None])[0], False)
    return None


class SimulatedSteering:
    """Try each of a few constant controls for a few durations, and take the one that ends nearest."""

    is_exact = False

    def __init__(self, vehicle: Vehicle, seconds: float) -> None:
        shares = np.array(list(product((0.3, 1.0), *[(-EFFORT, 0, EFFORT)] * len(vehicle.most))))
        self.vehicle, self.choices = vehicle, shares * np.append(seconds, vehicle.most)

    def escapes(self, state: Floats) -> tuple[()]:
        return ()

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        vehicle = self.vehicle
        ends = vehicle.roll(state, self.choices[:, None])[:, 0]
        gaps = np.linalg.norm(vehicle.embed(ends) - vehicle.embed(target), axis=1)
        useful = np.flatnonzero(vehicle.allows(ends, self.choices) & (np.abs(ends - state).max(axis=1) > 1e-9))
        return _first_free(vehicle, state, self.choices[useful[gaps[useful].argsort()[:TRIED]]])


@dataclass(eq=False)
class PrimitiveSteering:
    """Motions between the levels of the rates, which are simulated once and then looked up by where they end."""

    vehicle: Vehicle
    seconds: float
    is_exact = False
    _tables: dict[int, tuple[Floats, cKDTree]] = field(default_factory=dict)

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        vehicle, levels = self.vehicle, self.vehicle.levels
        level = int((np.abs(levels - state[-levels.shape[1] :]) / vehicle.most).sum(axis=1).argmin())
        if level not in self._tables:
            self._tables[level] = self._table(np.append(np.zeros(len(state) - levels.shape[1]), levels[level]))
        choices, ends = self._tables[level]
        nearest = ends.query(vehicle.embed(vehicle.seen_from(state, target)), min(TRIED, len(choices)))[1]
        return _first_free(vehicle, state, choices[np.atleast_1d(nearest)])

    def escapes(self, state: Floats) -> tuple[()]:
        return ()

    def _table(self, state: Floats) -> tuple[Floats, cKDTree]:
        vehicle, changes = self.vehicle, self.vehicle.levels - state[-len(self.vehicle.most) :]
        durations = self.seconds * np.array([0.35, 0.7, 1.0, 1.6])
        choices = np.array([[time, *change / time] for time in durations for change in changes])
        ends = vehicle.roll(state, choices[:, None])[:, 0]
        is_gentle = (np.abs(choices[:, 1:]) <= 1.01 * EFFORT * vehicle.most).all(axis=1)
        kept = is_gentle & vehicle.allows(ends, choices) & (np.abs(ends - state).max(axis=1) > 1e-9)
        return choices[kept], cKDTree(vehicle.embed(ends[kept]))
