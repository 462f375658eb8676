"""What a planner needs from a configuration space."""

from typing import Protocol

import numpy as np

from ..arrays import Floats


class Space(Protocol):
    """A convex set of vectors, some of them valid, in which motions are straight lines.

    For the uniform, Halton and Sobol samplers it must also have `bounds`, the (2, dimensions) box round it.
    """

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """(count, dimensions) configurations, which need not be valid."""

    def embed(self, configurations: Floats) -> Floats:
        """One point per configuration, such that the distance between points is the space's metric."""

    def is_valid(self, q: Floats) -> bool:
        """Whether a configuration is allowed."""

    def free_share(self, start: Floats, end: Floats) -> float:
        """How much of the line from a valid `start` can be travelled: 1.0 if all, else any share that can."""


def is_free(space: Space, start: Floats, end: Floats) -> bool:
    """Whether all of a line can be travelled. One that cannot is most often blocked in the middle."""
    return space.is_valid((start + end) / 2) and space.free_share(start, end) == 1


def edge_lengths(space: Space, waypoints: Floats) -> Floats:
    return np.linalg.norm(np.diff(space.embed(waypoints), axis=0), axis=1)
