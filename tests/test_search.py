"""The planners, on a space that has no body in it."""

from itertools import pairwise

import numpy as np
import pytest

from waypose import planners
from waypose.planners import PlanError, Progress, SearchSettings, rrt_connect, shortcut

START, GOAL = np.array([0.1, 0.1, 0.5]), np.array([0.9, 0.1, 0.5])


class WallWithDoor:
    """The unit cube, walled across at x = 0.5 up to some y."""

    def __init__(self, wall=0.8):
        self.wall = wall

    def sample(self, rng, count):
        return rng.random((count, 3))

    def embed(self, configurations):
        return configurations

    def is_valid(self, q):
        return abs(q[0] - 0.5) > 0.05 or q[1] > self.wall

    def free_share(self, start, end):
        return next((i / 200 for i, q in enumerate(np.linspace(start, end, 201)[1:]) if not self.is_valid(q)), 1.0)


def length(path):
    return np.linalg.norm(np.diff(path, axis=0), axis=1).sum()


@pytest.mark.parametrize("seed", range(4))
def test_a_path_is_valid_repeatable_and_gets_shorter(seed):
    space = WallWithDoor()
    path = rrt_connect(space, START, GOAL, seed=seed).waypoints
    short = shortcut(space, path, groups=[np.array([2])], seed=seed)
    np.testing.assert_array_equal(path, rrt_connect(space, START, GOAL, seed=seed).waypoints)
    for found in (path, short):
        np.testing.assert_array_equal(found[[0, -1]], [START, GOAL])
        assert all(space.free_share(a, b) > 0.98 for a, b in pairwise(found))
    assert length(short) <= length(path) and length(short) < 1.9


def test_a_free_straight_line_needs_no_samples():
    path = rrt_connect(WallWithDoor(), START, [GOAL, (0.3, 0.9, 0.5)])
    assert (path.goal, path.samples, len(path.waypoints)) == (1, 0, 2)


@pytest.mark.parametrize(
    ("start", "goal", "status"),
    [
        ((0.5, 0.1, 0), GOAL, "start_blocked"),
        (START, (0.5, 0.1, 0), "goal_blocked"),
        (START, GOAL, "out_of_budget"),
    ],
)
def test_failures_have_a_status(start, goal, status):
    with pytest.raises(PlanError) as caught:
        rrt_connect(WallWithDoor(wall=2), start, goal, settings=SearchSettings(samples=40))
    assert caught.value.status == status


def test_progress_can_end_a_search():
    class Impatient(Progress):
        def tick(self):
            raise PlanError("cancelled", "Enough.")

    with pytest.raises(PlanError, match="Enough"):
        rrt_connect(WallWithDoor(), START, GOAL, progress=Impatient())


def test_every_public_name_loads():
    assert all(getattr(planners, name).__name__ == name for name in planners.__all__)
