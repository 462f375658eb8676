"""Least squares over a row of samples in which only neighbours interact, so that the time is linear."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpbsv

from ..arrays import Floats, Ints

STENCILS = {1: (-1, 1), 2: (1, -2, 1), 3: (-1, 3, -3, 1)}
ROUNDS, CENTRING, EXACT = 40, 0.08, 1e-9


class BandedLeastSquares:
    """A sum of weighted squares in `count` unknowns, with differences up to some order."""

    def __init__(self, count: int, order: int) -> None:
        self._bands, self._right = np.zeros((order + 1, count)), np.zeros(count)

    def pull(self, indices: Ints, targets: ArrayLike, weights: ArrayLike) -> None:
        """Some of the unknowns toward values."""
        np.add.at(self._bands[0], indices, weights)
        np.add.at(self._right, indices, np.multiply(weights, targets))

    def differences(self, order: int, targets: ArrayLike, weights: ArrayLike) -> None:
        """Each of the `count - order` differences of an order toward a value."""
        stencil, rows = STENCILS[order], len(self._right) - order
        for i, a in enumerate(stencil if rows > 0 else ()):
            self._right[i : i + rows] += a * np.multiply(weights, targets)
            for j, b in enumerate(stencil[i:]):
                self._bands[j, i : i + rows] += np.multiply(weights, a * b)

    def solve(self) -> Floats:
        return _solved(self._bands, self._right)

    def solve_above(self, floor: Floats) -> Floats:
        """The best that is nowhere below a floor, which may be minus infinity, by a primal-dual interior point."""
        free = self.solve()
        if not (scale := float((floor - free).max())) > 0:
            return free
        bound = np.flatnonzero(floor > -np.inf)
        lack, stiffness = (floor - free)[bound], float(np.median(self._bands[0]))
        change, slack = np.zeros(len(free)), np.maximum(-lack, 0) + 0.3 * scale
        forces = 0.01 * stiffness * scale**2 / slack
        for _ in range(ROUNDS):
            gap, bands, right = float(forces @ slack) / len(bound), self._bands.copy(), np.zeros(len(free))
            if gap < EXACT * stiffness * scale**2:
                break
            ratios = forces / slack
            bands[0, bound] += ratios
            right[bound] = forces + ratios * lack + CENTRING * gap / slack
            try:
                aim = _solved(bands, right)
            except np.linalg.LinAlgError:  # the ratios have outgrown double precision, so it can get no nearer
                break
            slack_step = aim[bound] - lack - slack
            force_step = CENTRING * gap / slack - forces - ratios * slack_step
            share = 0.99 / max(0.99, (-slack_step / slack).max(), (-force_step / forces).max())
            change, slack, forces = (
                change + share * (aim - change),
                slack + share * slack_step,
                forces + share * force_step,
            )
        return np.maximum(free + change, floor)


def smoothed(values: Floats, keys: float) -> Floats:
    """Along the first axis, halving a wave of `2 pi keys` samples as a Butterworth filter does when run both ways."""
    system = BandedLeastSquares(len(values), 2)
    system.pull(np.arange(len(values)), 0, 1)
    system.differences(2, 0, (2 * np.sin(0.5 / keys)) ** -4)
    return _solved(system._bands, values.reshape(len(values), -1)).reshape(values.shape)


def _solved(bands: Floats, right: Floats) -> Floats:
    """Solve a symmetric banded system. LAPACK is called directly, as SciPy's checks cost more than a small solve."""
    _, solution, status = dpbsv(bands, right, lower=True)
    if status:
        raise np.linalg.LinAlgError(f"The banded system is not positive definite: LAPACK's status is {status}.")
    return np.asarray(solution)
