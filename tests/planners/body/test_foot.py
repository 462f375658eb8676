"""A foot that rolls from heel to toe."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from waypose.planners.body.foot import PITCHES, Foot

seeds = st.integers(0, 10_000)


@given(seeds, st.booleans())
def test_a_rolling_foot_neither_sinks_nor_slips(seed, bends):
    rng = np.random.default_rng(seed)
    sole = np.column_stack(
        [rng.uniform(-0.05, 0.05, 60), np.linspace(-0.2, 0.06, 60), rng.uniform(0, 0.05, 60) ** 2 * 20]
    )
    sole[[0, 20, -1], 2] = 0
    points = np.column_stack([sole, (sole[:, 1] < -0.11) * bends])
    foot = Foot(np.eye(3), np.array([0, 0, 0.08]), np.array([0, -0.113, 0.01]) if bends else None, points, 1.0)
    pitches = PITCHES[20:110]
    skin = foot.ankle_at(pitches)[:, None] + foot.posed(points, pitches, foot.bends(pitches))
    lowest = skin[..., 2].min(axis=1)
    assert lowest.min() > -0.0011 and lowest.max() < 0.0011
    moves = np.abs(np.diff(skin[..., 1], axis=0))
    assert np.where(skin[1:, :, 2] < 0.004, moves, np.inf).min(axis=1).max() < 2e-4
