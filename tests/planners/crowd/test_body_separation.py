"""The mathematics that keeps the bodies of a crowd apart."""

import numpy as np
import pytest
import scenes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from waypose.addon.scene.rig import read_rig
from waypose.planners.crowd.body_contacts import find_contacts
from waypose.planners.crowd.least_change import Inequalities, least_change
from waypose.planners.crowd.yield_model import CHANNELS, YieldModel
from waypose.planners.geometry import rotations
from waypose.planners.progress import Progress

seeds = st.integers(0, 1 << 30)


@pytest.fixture(scope="module")
def body(extension):
    scenes.new_file()
    return read_rig(scenes.character()).humanoid.body(Progress())


def bent(body, rng, keys, share=1.0):
    """Return poses whose legs are bent a little, with random offsets on them."""
    bending, flat = YieldModel(body.skeleton), np.zeros((keys, 2, 2))
    offsets = share * bending.units * [channel.usual for channel in CHANNELS] * rng.normal(size=(keys, len(CHANNELS)))
    offsets[:, 2] = -0.1
    return bending.apply(np.tile(body.skeleton.rest, (keys, 1, 1, 1)), offsets, flat)


@given(seeds)
@settings(max_examples=6)
def test_the_least_gap_between_two_moving_bodies_is_found(body, seed):
    rng, tree = np.random.default_rng(seed), body.spheres
    ours, theirs = bent(body, rng, 2), bent(body, rng, 2)
    theirs[..., 3] += (rng.normal(0, 0.3, 3) + rng.normal(0, 0.05, (2, 3)))[:, None]
    touches = find_contacts((tree, tree), (ours, theirs), np.zeros((1, 2), int), np.zeros(ours.shape[1], int), 9.0)
    joints, leaves = tree.links[tree.is_leaf, 0], tree.spheres[tree.is_leaf]

    def least(share):
        centres = (
            rotations.transform((own[0] + share * (own[1] - own[0]))[joints], leaves[:, :3]) for own in (ours, theirs)
        )
        return (cdist(*centres) - leaves[:, 3] - leaves[:, 3:4]).min()

    assert touches.gap[0] == pytest.approx(least(touches.share[0]), abs=1e-9)
    assert touches.gap[0] <= min(map(least, np.linspace(0, 1, 9))) + 1e-9


@given(seeds)
@settings(max_examples=6)
def test_the_rates_of_the_channels_match_finite_differences(body, seed):
    rng, bending, count = np.random.default_rng(seed), YieldModel(body.skeleton), len(CHANNELS)
    frames, ways = bent(body, rng, 1), rotations.unit(rng.normal(size=(4, 3)))
    joints = np.array([body.skeleton.index[name] for name in ("hand.L", "forearm.R", "foot.L", "head")])
    moved = bending.apply(np.repeat(frames, count, axis=0), 1e-6 * np.eye(count), np.zeros((count, 2, 2)))
    points = frames[0, joints, :, 3]
    rates = bending.rates(frames, np.zeros(4, int), joints, points, ways)
    np.testing.assert_allclose(rates.T, ((moved[..., 3][:, joints] - points) * ways).sum(axis=2) / 1e-6, atol=1e-3)


@given(seeds)
def test_the_least_change_meets_its_springs_within_its_bounds(seed):
    rng, count = np.random.default_rng(seed), 60
    weights = [np.full((count - degree, 3), weight) for degree, weight in enumerate((1.0, 50.0, 625.0))]
    springs = Inequalities(
        rng.integers(count, size=5), rng.uniform(0.5, 1, (5, 3)), rng.uniform(0, 1, 5), np.full(5, 0.01)
    )
    bounds = np.multiply.outer((-1, 1), np.tile((0.1, 2, 2), (count, 1)))
    change = least_change(np.zeros((count, 3)), weights, bounds, np.full(3, 0.2), springs)
    slack = (springs.rates * change[springs.keys]).sum(axis=1) - springs.amounts
    assert -0.02 < slack.min() <= 0 and change[:, 0].max() < 0.11 and np.abs(np.diff(change, 2, axis=0)).max() < 0.2
