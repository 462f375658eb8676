"""A ready-made space, for anything whose configurations fill a box."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import PlanError


class BoxSpace:
    """A `Space` with the Euclidean metric, made from a box's two corners and a test of one configuration.

    Lines are checked every `resolution`, so an obstacle that is thinner than that may be missed.
    """

    def __init__(self, low: ArrayLike, high: ArrayLike, is_valid: Callable[[Floats], bool], resolution: float) -> None:
        low, high = np.asarray(low, float), np.asarray(high, float)
        if low.ndim != 1 or low.shape != high.shape or not (np.isfinite([low, high]).all() and (low <= high).all()):
            raise PlanError("bad_input", f"The corners must be finite vectors with low <= high, not {low} and {high}.")
        if not resolution > 0:
            raise PlanError("bad_input", f"The resolution must be positive, not {resolution!r}.")
        self.bounds = np.array([low, high])
        self.resolution = resolution
        self._test = is_valid
        self._low, self._high = low - 1e-9 * (high - low), high + 1e-9 * (high - low)  # rounding must not leave it

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.uniform(self.bounds[0], self.bounds[1], (count, self.bounds.shape[1]))

    def embed(self, configurations: Floats) -> Floats:
        return configurations

    def is_valid(self, q: Floats) -> bool:
        return bool(((self._low <= q) & (q <= self._high)).all() and self._test(q))

    def free_share(self, start: Floats, end: Floats) -> float:
        steps = 1 + int(math.dist(start, end) / self.resolution)
        line = np.linspace(start, end, steps + 1)[1:]
        return next((step / steps for step, q in enumerate(line) if not self.is_valid(q)), 1.0)
