"""The arithmetic of clips: distances, mirrors, blends and hubs."""

import numpy as np
import pytest
import scenes
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from waypose.addon import jobs
from waypose.addon.clips import building, clip_list
from waypose.planners.clips.distance import POINTS, PointCloudWindows, cloud_of
from waypose.planners.clips.ranks import least_in_each_group
from waypose.planners.clips.retargeted_clip import blended, ground_points
from waypose.planners.progress import Progress

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@pytest.fixture(scope="module")
def stock(takes):
    scenes.new_file()
    clips = [clip_list.find_clip(action, False) for action in takes("Ahead", "Left")]
    return jobs.run(building.database_for(scenes.character(), clips, {}))[0]


def windows(cloud):
    return PointCloudWindows.of(cloud, np.zeros((len(cloud), 2)), 1, 1 / 30)


@given(seeds)
def test_a_moved_copy_is_at_no_distance_and_is_laid_back(rng):
    cloud, turn, shift = rng.normal(size=(9, len(POINTS), 3)), np.exp(1j * rng.uniform(-3, 3)), rng.normal() + 2j
    level = turn * ground_points(cloud) + shift
    ours, theirs = windows(cloud), windows(np.stack([level.real, level.imag, cloud[..., 2]], axis=-1))
    assert np.diag(ours.squared(theirs)) == pytest.approx(0, abs=1e-5)
    turns, shifts = theirs.aligning(ours)
    assert turns == pytest.approx(turn, abs=1e-5) and shifts == pytest.approx(shift, abs=1e-5)


@given(seeds)
def test_the_distance_is_the_least_over_all_turns(rng):
    a, b = (windows(rng.normal(size=(3, len(POINTS), 3))) for _ in range(2))

    def squared(angle):
        level = np.abs(a.level[1] - np.exp(1j * angle) * b.level[2]) ** 2
        return level.sum() + ((a.upright[1] - b.upright[2]) ** 2).sum()

    least = min(minimize_scalar(squared, bounds=(low, low + 3)).fun for low in (0, 2, 4))
    assert a.squared(b)[1, 2] == pytest.approx(least, abs=1e-4)
    assert a.squared(b) == pytest.approx(b.squared(a).T, abs=1e-5)


@given(seeds)
def test_the_least_of_each_group_are_kept(rng):
    groups, values = rng.integers(0, 5, 30), rng.random(30)
    wanted = [i for group in range(5) for i in sorted(np.flatnonzero(groups == group), key=values.take)[:2]]
    assert least_in_each_group(groups, values, 2).tolist() == wanted


def test_a_mirrored_reel_is_the_mirror_image(stock):
    library = stock.graph.library
    image = library.items[-1]
    assert image.is_mirrored
    assert cloud_of(library.skeleton, image.clip.frames(library.skeleton)) == pytest.approx(image.cloud, abs=1e-3)


@given(cut=st.integers(10, 40))
def test_a_blend_of_a_reel_with_itself_changes_nothing_whatever_the_signs(stock, cut):
    reel = stock.graph.library.items[0].clip[60:110]
    other = type(reel)(-reel.turns, reel.places, reel.stands, reel.interval)
    result = blended([(reel, 0, 50), (other[cut - 5 :], cut - 5, 50)], [cut], 50, 5)
    assert result.turns == pytest.approx(reel.turns, abs=1e-5) and result.places == pytest.approx(reel.places)


def test_pieces_meet_on_a_hub_in_pose_and_in_velocity(stock):
    hubs = stock.hubs(Progress())
    graph, library = hubs.graph, hubs.graph.library
    assert len(graph.sources) > 20 and {piece.arrives for piece in hubs.pieces} <= set(range(len(hubs.members)))
    for cut in range(0, len(graph.sources), 7):
        leaving = library.clip_from(graph.sources[cut] - 1, 3)
        joining = library.clip_from(graph.targets[cut] - 1, 3).moved(graph.moves[0][cut], graph.moves[1][cut])
        assert joining.frames(library.skeleton) == pytest.approx(leaving.frames(library.skeleton), abs=1e-4)


def test_no_transition_leads_into_a_dead_end(stock):
    graph = stock.graph
    assert graph.is_core.any() and graph.is_alive[graph.targets].all()
