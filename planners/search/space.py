"""What a planner needs from a configuration space."""

from typing import Protocol

import numpy as np

from ..arrays import Floats


class Space(Protocol):
    """A convex set of vectors, some of them valid, in which motions are straight lines.

    For the uniform, Halton and Sobol samplers it must also have `bounds`, the (2, dimensions) box round it.
    """

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw (count, dimensions) configurations, which need not be valid."""

    def embed(self, configurations: Floats) -> Floats:
        """Return one point for each configuration, such that the Euclidean distance between points is the metric."""

    def is_valid(self, q: Floats) -> bool:
        """Tell whether a configuration is allowed."""

    def free_share(self, start: Floats, end: Floats) -> float:
        """Return how much of the line from a valid `start` to `end` can be travelled.

        That is 1.0 if all of it can, and otherwise any share that can, which need not be the greatest.
        """


def is_free(space: Space, start: Floats, end: Floats) -> bool:
    """Tell whether all of the line from a valid start is free. Its middle is tested first, being most often blocked."""
    return space.is_valid((start + end) / 2) and space.free_share(start, end) == 1


def edge_lengths(space: Space, waypoints: Floats) -> Floats:
    """Return the distance in the space's metric between each two consecutive waypoints."""
    return np.linalg.norm(np.diff(space.embed(waypoints), axis=0), axis=1)
