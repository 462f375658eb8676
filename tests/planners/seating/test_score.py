"""The splines and the reversal of a score."""

from itertools import pairwise

import numpy as np
import pytest

from waypose.planners.seating.score import Score, TimedPose, through
from waypose.planners.seating.task_space import LEGS, last_free


def random_keys(rng, rows=2):
    times = np.concatenate([[0], np.cumsum(rng.uniform(0.1, 1, 5))])
    return [TimedPose(float(time), rng.normal(size=(rows, 3))) for time in times]


@pytest.mark.parametrize("seed", range(8))
def test_a_spline_meets_its_keys_never_overshoots_and_ends_at_rest(seed):
    keys = random_keys(np.random.default_rng(seed))
    for before, after in pairwise(keys):
        values, ends = through(keys, np.linspace(before.time, after.time, 30)), np.array([before.pose, after.pose])
        np.testing.assert_allclose(values[[0, -1]], ends, atol=1e-9)
        assert (values > ends.min(axis=0) - 1e-9).all() and (values < ends.max(axis=0) + 1e-9).all()
    edges = through(keys, np.array([0, 1e-5, keys[-1].time - 1e-5, keys[-1].time]))
    assert np.abs(edges[::2] - edges[1::2]).max() < 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_a_reversed_score_passes_the_same_poses_backwards(seed):
    first, *later = random_keys(np.random.default_rng(seed), LEGS.max() + 1)
    score = Score.from_pose(first.pose)
    for key in later:
        score.key(*key, with_legs=True)
    times, backwards = np.linspace(0, score.duration, 40), score.reversed()
    for there, back in zip((score.trunk, *score.legs), (backwards.trunk, *backwards.legs), strict=True):
        np.testing.assert_allclose(through(there, times), through(back, times)[::-1], atol=1e-9)


@pytest.mark.parametrize(("blocked", "last"), [("0010", 1), ("1001", 2), ("0000", 3), ("1111", 0)])
def test_a_part_is_lowered_to_its_last_free_pose(blocked, last):
    assert last_free(np.array([mark == "1" for mark in blocked])) == last
