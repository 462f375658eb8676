"""Banded least squares: fit a series of samples in which only neighbours interact, in linear time."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpbsv

from ..arrays import Floats, Ints

STENCILS = {1: (-1, 1), 2: (1, -2, 1), 3: (-1, 3, -3, 1)}  # the coefficients of a finite difference, by its order
ROUNDS = 40  # the most iterations of the interior-point method (tuned)
CENTRING = 0.08  # the share of the duality gap at which each iteration aims (tuned)
GAP_TOLERANCE = 1e-9  # the relative duality gap at which the iteration stops (tuned)
RESIDUAL_TOLERANCE = 0.01  # the share of the first iterate's residuals that may be left then (tuned)
FIRST_SLACK = 0.3  # of the greatest violation: the slack that each bound starts with (tuned)
FIRST_GAP = 0.01  # the relative duality gap at the start (tuned)
TO_BOUNDARY = 0.99  # the share of the way to the boundary that one step may go (tuned)


class BandedLeastSquares:
    """A sum of weighted squares in `count` unknowns, and in their finite differences up to `order`.

    Differences alone leave the unknowns undetermined, so some values must be penalised too. Solving raises
    `numpy.linalg.LinAlgError` if the system is singular.
    """

    def __init__(self, count: int, order: int) -> None:
        self._bands, self._right = np.zeros((order + 1, count)), np.zeros(count)

    def penalise_values(self, indices: Ints, targets: ArrayLike, weights: ArrayLike) -> None:
        """Add the terms `weights * (x[indices] - targets) ** 2` to the sum."""
        np.add.at(self._bands[0], indices, weights)
        np.add.at(self._right, indices, np.multiply(weights, targets))

    def penalise_differences(self, order: int, targets: ArrayLike, weights: ArrayLike) -> None:
        """Add the terms `weights * (np.diff(x, order) - targets) ** 2` to the sum.

        There are `count - order` of them, and none if the series is too short.
        """
        stencil, rows = STENCILS[order], len(self._right) - order
        for i, a in enumerate(stencil if rows > 0 else ()):
            self._right[i : i + rows] += a * np.multiply(weights, targets)
            for j, b in enumerate(stencil[i:]):
                self._bands[j, i : i + rows] += np.multiply(weights, a * b)

    def solve(self) -> Floats:
        """Return the unknowns that minimise the sum."""
        return _solved(self._bands, self._right)

    def solve_above(self, floor: Floats) -> Floats:
        """Return the minimum under the bounds `x >= floor`, by a primal-dual interior-point method.

        An entry of `floor` may be minus infinity.
        """
        unconstrained = self.solve()
        if not (scale := float((floor - unconstrained).max())) > 0:
            return unconstrained
        bounded = np.flatnonzero(floor > -np.inf)
        violation = (floor - unconstrained)[bounded]
        stiffness = float(np.median(self._bands[0]))
        change = np.zeros(len(unconstrained))
        slack = np.maximum(-violation, 0) + FIRST_SLACK * scale
        duals = FIRST_GAP * stiffness * scale**2 / slack
        residual = 1.0  # the start meets neither the bounds nor stationarity, and short steps leave a share of that
        for _ in range(ROUNDS):
            gap = float(duals @ slack) / len(bounded)
            bands = self._bands.copy()
            right = np.zeros(len(unconstrained))
            if gap < GAP_TOLERANCE * stiffness * scale**2 and residual < RESIDUAL_TOLERANCE:
                break
            ratios = duals / slack
            bands[0, bounded] += ratios
            right[bounded] = duals + ratios * violation + CENTRING * gap / slack
            try:
                aim = _solved(bands, right)
            except np.linalg.LinAlgError:  # the ratios have outgrown double precision, so it can get no nearer
                break
            slack_step = aim[bounded] - violation - slack
            dual_step = CENTRING * gap / slack - duals - ratios * slack_step
            share = TO_BOUNDARY / max(TO_BOUNDARY, (-slack_step / slack).max(), (-dual_step / duals).max())
            residual *= 1 - share
            change = change + share * (aim - change)
            slack = slack + share * slack_step
            duals = duals + share * dual_step
        return np.maximum(unconstrained + change, floor)


def smoothed(values: Floats, keys: float) -> Floats:
    """Return values low-pass filtered along their first axis.

    A wave with a period of `2 * pi * keys` samples is halved, as by a Butterworth filter that is run both ways.
    """
    system = BandedLeastSquares(len(values), 2)
    system.penalise_values(np.arange(len(values)), 0, 1)
    system.penalise_differences(2, 0, (2 * np.sin(0.5 / keys)) ** -4)
    return _solved(system._bands, values.reshape(len(values), -1)).reshape(values.shape)


def _solved(bands: Floats, right: Floats) -> Floats:
    """Solve a symmetric banded system. LAPACK is called directly, as SciPy's checks cost more than a small solve."""
    _, solution, status = dpbsv(bands, right, lower=True)
    if status:
        raise np.linalg.LinAlgError(f"The banded system is not positive definite: LAPACK's status is {status}.")
    return np.asarray(solution)
