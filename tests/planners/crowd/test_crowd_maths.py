"""Crowds of bare discs, and flocks of bare balls."""

from dataclasses import replace
from functools import cache

import discs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from waypose.planners.crowd import avoidance, neighbours, planning, steering
from waypose.planners.crowd.agents import AgentFlow, create_agents
from waypose.planners.crowd.choices import GLOBAL_PLANNERS
from waypose.planners.crowd.flocking import FlockWeights, simulate_flock
from waypose.planners.crowd.global_planner import CrowdState
from waypose.planners.crowd.neighbours import HEIGHT, HORIZON, RADIUS, TOP_SPEED, VX, VY, WEIGHT
from waypose.planners.crowd.steering import SteeringSettings
from waypose.planners.crowd.tracks import TICK, Tracks
from waypose.planners.geometry import queries
from waypose.planners.geometry.tree import build_tree
from waypose.planners.geometry.world import Scenery, World
from waypose.planners.progress import Progress

seeds = st.integers(0, 1 << 30)
SOUTH, NORTH = discs.area(-3, -6, 3, -3), discs.area(-3, 3, 3, 6)


def nobody(seconds):
    return Tracks.none(0.0, round(seconds / TICK))


def standing(seconds, *spots, radius=0.4):
    places = np.tile([(x, y, 0.0) for x, y in spots], (round(seconds / TICK), 1, 1))
    return Tracks(0.0, places, np.zeros(places.shape[:2]), np.full(len(spots), radius))


@cache
def walled(*doors):
    edges = np.reshape([-7, *np.ravel(doors), 7], (-1, 2))
    return discs.ground_of([discs.floor(-7, -7, 7, 7), *(discs.block(a, -0.1, b, 0.1) for a, b in edges)])


def table(places):
    found = np.zeros((len(places), neighbours.COLUMNS))
    found[:, :2], found[:, [RADIUS, WEIGHT, TOP_SPEED, HORIZON]] = places, (0.2, 1, 1.6, 1.5)
    return found


def step(own, wishes, threads=None):
    near, walls = neighbours.nearest(own, 10, 4.5, 1.3, threads), np.empty((len(wishes), 0, 3))
    velocities = avoidance.new_velocities(
        own, wishes, near, near >= 0, walls, avoidance.AvoidanceSettings(TICK), threads
    )
    own[: len(wishes), VX : VY + 1] = velocities
    own[:, :2] += TICK * own[:, VX : VY + 1]


def crossings(tracks):
    """Where each crosses the wall's line."""
    return tracks.places[np.nanargmin(np.abs(tracks.places[..., 1]), axis=0), np.arange(len(tracks.radii)), 0]


@given(seeds)
def test_neighbours_are_the_nearest_on_the_same_floor(seed):
    rng = np.random.default_rng(seed)
    own = table(rng.normal(0, rng.uniform(0.5, 30), (rng.integers(1, 80), 2)))
    own[:, HEIGHT] = 3 * rng.integers(0, 2, len(own))
    spans = cdist(own[:, :2], own[:, :2]) + 1e9 * (np.eye(len(own)) + cdist(own[:, 2:3], own[:, 2:3]))
    for row, found in zip(spans, neighbours.nearest(own, 6, 4.0, 1.0), strict=True):
        assert found[found >= 0].tolist() == [j for j in np.argsort(row)[:6] if row[j] < 4]


@given(seeds)
def test_discs_that_press_to_one_point_never_overlap(seed):
    own = table(0.55 * np.indices((7, 7)).reshape(2, -1).T + np.random.default_rng(seed).uniform(0, 0.14, (49, 2)))
    for _ in range(20):
        step(own, 1.5 * (1.7 - own[:, :2]) / np.linalg.norm(1.7 - own[:, :2], axis=1, keepdims=True))
        assert pdist(own[:, :2]).min() > 0.395


def test_threads_do_not_change_a_step():
    rng = np.random.default_rng(0)
    places, wishes = 0.6 * np.indices((40, 40)).reshape(2, -1).T, rng.normal(size=(1600, 2))
    one, four = table(places), table(places)
    for _ in range(5):
        step(one, wishes, 1), step(four, wishes, 4)
    assert np.array_equal(one, four) and np.abs(one[:, :2] - places).mean() > 0.05


@given(seeds)
def test_a_level_is_found_only_where_all_in_a_box_is_level(seed):
    rng = np.random.default_rng(seed)
    triangles = rng.uniform(0, 4, (30, 1, 3)) + rng.normal(0, 0.3, (30, 3, 3))
    triangles[:24, :, 2] = rng.integers(1, 3, (24, 1))
    lows = rng.uniform(0, 3, (20, 3))
    for low, found in zip(lows, queries.level_in(build_tree(triangles), lows, lows + 1.2), strict=True):
        heights = triangles[((triangles.min(axis=1) <= low + 1.2) & (triangles.max(axis=1) >= low)).all(axis=1), :, 2]
        np.testing.assert_equal(found, np.nan if len(np.unique(heights)) > 1 else heights.max(initial=-np.inf))


@pytest.mark.parametrize(("routes", "vision"), [*((routes, False) for routes in GLOBAL_PLANNERS), ("corridors", True)])
def test_two_streams_pass_a_door_without_overlap_or_vibration(routes, vision):
    flows = [AgentFlow(SOUTH, NORTH, 8), AgentFlow(NORTH, SOUTH, 8)]
    simulation = discs.prepared(walled((-0.7, 0.7)), flows, nobody(26), 1, SteeringSettings(routes, vision))
    tracks = simulation.run()
    assert np.isfinite(simulation.arrivals).all() and (np.abs(tracks.places[-1, :, 1]) > 3).all()
    assert min(pdist(row).min() for row in tracks.places) > 0.39
    assert np.linalg.norm(np.diff(tracks.places, 2, axis=0), axis=2).max() / TICK**2 < 3.5
    assert np.abs(crossings(tracks)).max() < 0.5


def test_opposing_streams_in_a_corridor_form_lanes_and_use_its_width():
    ground = discs.ground_of([discs.floor(-3, -13, 3, 13), discs.block(-2, -12.5, 2, 12.5)])
    ends = discs.area(-2, -12, 2, -7), discs.area(-2, 7, 2, 12)
    tracks = discs.prepared(ground, [AgentFlow(*ends, 20), AgentFlow(*ends[::-1], 20)], nobody(16), 0).run()
    north, south = crossings(tracks).reshape(2, 20)
    assert north.min() > 0 > south.max() and np.ptp(north) > 0.6


@pytest.mark.parametrize("routes", GLOBAL_PLANNERS)
def test_people_take_another_door_when_something_stands_in_theirs(routes):
    van = standing(24, (-0.5, -0.5), (0, -0.5), (0.5, -0.5))
    simulation = discs.prepared(
        walled((-0.6, 0.6), (4, 5.5)), [AgentFlow(SOUTH, NORTH, 5)], van, 0, SteeringSettings(routes)
    )
    assert crossings(simulation.run()).min() > 4 and np.isfinite(simulation.arrivals).all()


def test_one_query_gives_routes_through_both_doors():
    tracks = discs.prepared(walled((-2.2, -1), (1, 2.2)), [AgentFlow(SOUTH, NORTH, 16)], nobody(12), 0).run()
    assert 4 <= (crossings(tracks) > 0).sum() <= 12


def test_links_bend_round_a_disc_break_under_it_and_heal():
    simulation = discs.prepared(
        walled((-0.6, 0.6)), [AgentFlow(SOUTH, NORTH, 1)], nobody(1), 0, SteeringSettings("adaptive")
    )
    router, none = simulation.local_goals.global_planner, np.empty(0, int)

    def look(*spots):
        for _ in range(4):
            router.observe(
                CrowdState(
                    none,
                    np.empty((0, 3)),
                    none,
                    table(np.reshape(spots, (-1, 2))) * (np.arange(neighbours.COLUMNS) != WEIGHT),
                )
            )
        return np.abs(router.particles - router.rest).max(), router.is_broken.any(), router.fields[0].costs.max()

    clear, bent, shut, healed = look(), look((3.1, -3.2)), look((-0.25, 0), (0.25, 0)), look()
    assert bent[0] > 0.2 and shut[1] and shut[2] > 100 > bent[2]
    assert healed[0] < 0.01 and not healed[1] and healed[2] == pytest.approx(clear[2], abs=0.05)


def test_whoever_cannot_get_on_waits_and_is_named():
    flows, van = [AgentFlow(SOUTH, NORTH, 3)], standing(22, (-0.3, 0), (0.3, 0))
    people, starts = create_agents(flows, [discs.ADULT], 0), np.full((3, 3), np.nan)
    tracks, stuck = planning.plan_tracks(
        walled((-0.6, 0.6)), flows, people, starts, van, SteeringSettings(), 0, Progress()
    )
    assert {trouble.agent for trouble in stuck} == {0, 1, 2} and not planning.disc_overlaps(tracks.beside(van), 3, 1.0)


def test_with_vision_nobody_sees_behind_or_through_a_wall():
    own, ground = table([(3, -1), (3, -3), (3, 1), (5, -0.9), (3.1, -1.45)]), walled((-0.7, 0.7))
    near = np.array([[1, 2, 3, 4]] * 5)
    assert steering.in_view(ground, own, near, np.array([np.pi]))[0].tolist() == [False, False, True, True]


def test_one_who_must_cross_a_walker_beside_it_drops_back():
    others = nobody(12)
    beside = np.column_stack([0 * others.times - 0.6, -5 + 1.25 * (others.times - 1.5).clip(0), 0 * others.times])
    flows = [AgentFlow(discs.area(-0.5, -5.5, 0.5, -4.5), discs.area(-6, 0, -5, 1), 1, speed=1.25)]
    given = (
        replace(create_agents(flows, [discs.ADULT], 0), speeds=np.array([1.25]), sets_out=np.array([1.2])),
        np.array([(0, -5.0, 0)]),
    )
    others = Tracks(0.0, beside[:, None], np.zeros((len(beside), 1)), np.array([0.3]))
    tracks = discs.prepared(discs.ground_of([discs.floor(-9, -9, 9, 12)]), flows, others, 0, given=given).run()
    assert tracks.places[np.argmax(tracks.places[:, 0, 0] < -1.2), 0, 1] < -2


def test_companions_walk_abreast_at_nearly_their_pace():
    flows = [AgentFlow(discs.area(-6, -14, 6, -10), discs.area(-6, 14, 6, 19), 6, group=2)]
    simulation = discs.prepared(discs.ground_of([discs.floor(-8, -15, 8, 20)]), flows, nobody(14), 0)
    places = simulation.run().places
    apart = np.abs(places[-1, ::2] - places[-1, 1::2])
    assert apart[:, 0].max() < 1.1 and apart[:, 1].max() < 0.6
    assert (np.linalg.norm(places[-10] - places[-30], axis=1) / 2 > 0.85 * simulation.agents.speeds).all()


def flown(weights, obstacles=()):
    lead = np.outer(np.arange(150) / 30 * 4 - 8, (0, 1, 0)) + (0, 0, 1.2)
    return simulate_flock(World(Scenery(obstacles), interval=1 / 30), lead, 20, 0.1, 4.0, weights, 0, Progress())


def test_a_flock_goes_round_a_pillar_after_its_leader():
    pillar = discs.block(-0.6, -0.6, 0.6, 0.6)
    frames = flown(FlockWeights(), [pillar])
    places = frames[..., 3]
    assert not queries.nearest(Scenery([pillar]).tree, places, 0.099).found.any()
    assert (
        min(pdist(row).min() for row in places) > 0.2
        and places[-1, :, 1].min() > 3
        and abs(np.median(places[-1, :, 1]) - 11.9) < 1
    )
    ways = np.diff(places[-2:], axis=0)[0]
    assert ((-frames[-1, :, :, 1] * ways).sum(axis=1) / np.linalg.norm(ways, axis=1)).min() > 0.95


def test_each_weight_does_what_it_says():
    def girth(**weights):
        return np.mean([pdist(row).mean() for row in flown(FlockWeights(**weights))[..., 3]])

    def disorder(**weights):
        return np.diff(flown(FlockWeights(**weights))[15:45, :, :, 3], axis=0).std(axis=1).mean()

    assert girth(cohesion=6) < girth() < girth(separation=6) and disorder(alignment=5) < disorder(alignment=0)
