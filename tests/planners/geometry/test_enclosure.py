"""Telling whether a wall parts two points."""

import numpy as np
import pytest

from waypose.planners.geometry.enclosure import is_walled_off
from waypose.planners.geometry.tree import build_tree


@pytest.mark.parametrize("seed", range(5))
def test_a_thin_wall_parts_two_points_unless_it_has_a_slot(seed):
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    for half, is_shut in ((0.0, True), (0.04, False)):
        halves = np.array([[(side * half, -9, 0), (side * half, 9, 0), (side * 9, 0, 0)] for side in (-1, 1)])
        start, end = np.array([(0.1, 0, 0.2), (-0.1, 0, -0.2)]) @ turn
        assert is_walled_off(build_tree(halves @ turn), start, end[None], 0.025, 0.3) == is_shut
