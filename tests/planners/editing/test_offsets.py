"""Properties of the mathematics behind repair."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from waypose.planners.arrays import runs
from waypose.planners.editing.timed_search import _cheapest_path
from waypose.planners.geometry.skinned import Skinning

seeds = st.integers(0, 2**32 - 1)


@given(st.lists(st.booleans(), max_size=30), st.integers(0, 3))
def test_runs_cover_the_flags_and_lie_apart(flags, bridged):
    found = list(runs(np.array(flags, bool), bridged))
    assert all(flags[first] and flags[last] for first, last in found)
    assert all(any(first <= index <= last for first, last in found) for index in np.flatnonzero(flags))
    assert all(first - last > bridged + 1 for (_, last), (first, _) in pairwise(found))


@given(seeds)
def test_the_path_through_time_is_the_cheapest_of_all(seed):
    rng = np.random.default_rng(seed)
    costs, tolls = (np.where(rng.random(shape) < 0.3, np.inf, rng.random(shape)) for shape in ((4, 3), (3, 3, 3)))

    def total(path):
        return costs[range(4), path].sum() + tolls[range(3), path[:-1], path[1:]].sum()

    best, path = min(total(list(path)) for path in product(range(3), repeat=4)), _cheapest_path(costs, tolls)
    assert path is None if np.isinf(best) else total(path) == pytest.approx(best)


@given(seeds)
def test_a_skinned_mesh_is_a_blend_that_stays_in_its_box(seed):
    rng = np.random.default_rng(seed)
    vertices, weights, moves = rng.normal(size=(20, 3)), rng.random((20, 4)), rng.normal(size=(3, 4, 3, 4))
    weights *= weights >= np.minimum(weights.max(axis=1, keepdims=True), 0.6)
    weights /= weights.sum(axis=1, keepdims=True)
    moves[2] = moves[1]
    states = Skinning(vertices, np.array([[0, 1, 2]]), csr_matrix(weights)).states("Skin", moves)
    assert states[2] is states[1] is not states[0]
    for state, own in zip(states, moves, strict=True):
        expected = np.einsum("vb,bij,vj->vi", weights, own, np.column_stack([vertices, np.ones(20)]))
        np.testing.assert_allclose(state.vertices(), expected, atol=1e-12)
        assert (state.bounds[0] - 1e-9 <= expected).all() and (expected <= state.bounds[1] + 1e-9).all()
