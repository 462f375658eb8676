"""The mathematics of hinges and rails, and the search for stances."""

import numpy as np
import pytest

from waypose.planners.geometry import rotations
from waypose.planners.geometry.tree import build_tree
from waypose.planners.moving_parts import stance_search
from waypose.planners.moving_parts.articulation import STOPPING_GAP, Articulation
from waypose.planners.moving_parts.choices import HINGE, KINDS


def random_articulation(rng, kind):
    return Articulation(kind, rng.normal(size=3), rotations.unit(rng.normal(size=3)), 1.5, rng.uniform(0, 1))


@pytest.mark.parametrize("kind", KINDS)
def test_openings_are_read_back_from_their_moves_and_velocities_are_their_derivative(kind):
    rng = np.random.default_rng(1)
    for _ in range(20):
        joint, openings, points = random_articulation(rng, kind), rng.uniform(0, 1.5, 5), rng.normal(size=(4, 3))
        assert np.allclose(joint.openings_after(joint.moves_to(openings)), openings)
        nudged = rotations.transform(joint.moves_to(joint.opening + 1e-6), points)
        assert np.allclose((nudged - points) / 1e-6, joint.velocities(points), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_an_articulation_is_recovered_from_its_moves_but_not_from_any_others(kind):
    rng = np.random.default_rng(2)
    for _ in range(20):
        joint, points = random_articulation(rng, kind), rng.normal(size=(4, 3))
        moves = joint.moves_to(joint.opening + np.linspace(0, 1.2, 7))
        found = Articulation.through(moves, points[0])
        assert found.kind == kind and found.travel == pytest.approx(1.2)
        assert np.allclose(rotations.transform(found.moves_to(1.2), points), rotations.transform(moves[-1], points))
        moves[3, :, 3] += 0.2 * rotations.unit(rotations.cross(joint.axis, rng.normal(size=3)))
        assert Articulation.through(moves, points[0]) is None


def test_a_leaf_stops_just_short_of_a_wall():
    hinge, edge = Articulation(HINGE, np.zeros(3), np.array([0, 0, 1.0]), 2.5), np.array([[1.0, 0, 0], [1, 0, 1]])
    for angle in np.random.default_rng(3).uniform(0.3, 2.4, 20):
        far = 3 * np.array([np.cos(angle), np.sin(angle), 0])
        wall = build_tree(np.array([[(0, 0, -9), (0, 0, 9), far]], float))
        opening, triangle = hinge.free_opening(edge, wall, 2.5)
        assert triangle == 0 and 0.5 * STOPPING_GAP < angle - opening < 1.5 * STOPPING_GAP
        assert hinge.free_opening(edge, wall, angle - 0.1) == (angle - 0.1, -1)


def test_a_stance_is_traced_back_to_the_one_that_gave_it_its_cost():
    rng, yaws, shifts = np.random.default_rng(4), stance_search.YAWS, np.array(stance_search.SHIFTS)
    totals = np.full((16, 16, yaws), np.inf, np.float32)
    totals[5:11, 5:11] = rng.uniform(0, 5, (6, 6, yaws))
    step_costs = rng.uniform(0, 2, (len(shifts), yaws)).astype(np.float32)
    spread = stance_search._spread(totals, step_costs)
    for node in rng.permutation(np.argwhere(np.isfinite(spread)))[:50]:
        before = stance_search._came_from(totals, step_costs, tuple(node))
        shift = np.flatnonzero((shifts == node[:2] - before[:2]).all(axis=1))[0]
        turn = abs((node[2] - before[2] + yaws // 2) % yaws - yaws // 2)
        cost = totals[before] + step_costs[shift, before[2]] + stance_search.TURN_COSTS[turn]
        assert spread[tuple(node)] == pytest.approx(cost, abs=1e-4)
