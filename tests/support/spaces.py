"""Small spaces with no body in them."""

from itertools import pairwise

import numpy as np

from waypose.planners import BoxSpace

START, GOAL = np.array([0.1, 0.1, 0.5]), np.array([0.9, 0.1, 0.5])


class WallWithDoor:
    """The unit cube, walled across at x = 0.5 but for a door. It has only what the protocol requires."""

    def __init__(self, door=(0.8, 2.0)):
        self.door, self.checks = door, 0

    def sample(self, rng, count):
        return rng.random((count, 3))

    def embed(self, configurations):
        return configurations

    def _allows(self, q):
        return (np.abs(q[..., 0] - 0.5) > 0.05) | ((q[..., 1] > self.door[0]) & (q[..., 1] < self.door[1]))

    def is_valid(self, q):
        self.checks += 1
        return bool(self._allows(q))

    def free_share(self, start, end):
        steps = 1 + int(np.linalg.norm(end - start) / 0.005)
        free = int(np.append(self._allows(np.linspace(start, end, steps + 1)[1:]), False).argmin())
        self.checks += min(free + 1, steps)
        return free / steps


def boxed(space):
    """Return a space in the unit cube as a `BoxSpace`, for the planners that need bounds."""
    return BoxSpace([0, 0, 0], [1, 1, 1], space.is_valid, 0.02)


def length(waypoints):
    return np.linalg.norm(np.diff(waypoints, axis=0), axis=1).sum()


def assert_joins(space, waypoints, start, goal):
    """Assert that some waypoints lead from a start to a goal by free edges."""
    np.testing.assert_array_equal(waypoints[[0, -1]], [start, goal])
    assert all(space.free_share(a, b) == 1 for a, b in pairwise(waypoints))
