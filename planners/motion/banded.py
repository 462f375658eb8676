"""Least squares over a row of samples in which only neighbours interact, so that the time is linear."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solveh_banded

from ..arrays import Floats, Ints

STENCILS = {1: (-1, 1), 2: (1, -2, 1), 3: (-1, 3, -3, 1)}
STIFF, ROUNDS = 1e6, 40


class Banded:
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
        return np.asarray(solveh_banded(self._bands, self._right, lower=True, check_finite=False))

    def solve_above(self, floor: Floats) -> Floats:
        """The best that is nowhere below a floor, which may be minus infinity. Its samples are held in turn."""
        values, held = self.solve(), np.zeros(len(floor), bool)
        stiff = STIFF * float(np.median(self._bands[0]))
        for _ in range(ROUNDS):
            if np.array_equal(below := values < floor, held):
                break
            held, bands = below, self._bands.copy()
            bands[0] += stiff * held
            values = solveh_banded(
                bands, self._right + stiff * np.where(held, floor, 0), lower=True, check_finite=False
            )
        return np.maximum(values, floor)
