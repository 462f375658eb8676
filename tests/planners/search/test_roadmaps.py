"""Roadmaps, their samplers, and attractors, on spaces with no body in them."""

from itertools import islice, pairwise

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import qmc
from spaces import GOAL, START, WallWithDoor, assert_joins, boxed

from waypose.planners import (
    Experience,
    PlanError,
    Roadmap,
    RoadmapSettings,
    SearchSettings,
    attractors,
    build_roadmap,
    prm,
    rrt_connect,
    shortcut,
)
from waypose.planners.search.samplers import SAMPLERS
from waypose.planners.search.shorten import corners

SMALL, SETTINGS = RoadmapSettings(nodes=200, step=0.25), SearchSettings(step=0.25)
NARROW = (0.7, 0.73)
ROUND = np.array([START, (0.4, 0.9, 0.5), (0.6, 0.9, 0.5), GOAL])


def draw(name, space, count, seed=0):
    return np.vstack(list(islice(SAMPLERS[name](space, np.random.default_rng(seed), 0.1), count)))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_roadmap_is_in_one_piece_and_knows_its_edges(sampler):
    space = boxed(WallWithDoor())
    roadmap = build_roadmap(space, START, settings=RoadmapSettings(nodes=80, step=0.25, sampler=sampler))
    assert len(roadmap.nodes) == 80 and all(map(space.is_valid, roadmap.nodes))
    assert roadmap.free.tolist() == [space.free_share(a, b) == 1 for a, b in roadmap.nodes[roadmap.edges]]
    free = roadmap.edges[roadmap.free]
    assert connected_components(coo_array((np.ones(len(free)), free.T), (80, 80)), directed=False)[0] == 1
    assert len(np.unique(np.sort(roadmap.edges), axis=0)) == len(roadmap.edges)


@pytest.mark.parametrize("name", ["halton", "sobol"])
def test_deterministic_samples_are_even_and_need_no_seed(name):
    space = boxed(WallWithDoor())
    assert qmc.discrepancy(draw(name, space, 1)) < qmc.discrepancy(draw("uniform", space, 1)) / 5
    np.testing.assert_array_equal(draw(name, space, 2), draw(name, space, 2, seed=1))
    with pytest.raises(PlanError, match="bounds"):
        draw(name, WallWithDoor(), 1)


def test_importance_samples_gather_at_walls_and_in_doors():
    def shares(name):
        samples = draw(name, WallWithDoor(NARROW), 30)
        samples = samples[[WallWithDoor(NARROW).is_valid(q) for q in samples]]
        return [(np.abs(samples[:, 0] - 0.5) < within).mean() for within in (0.1, 0.05)]

    (wall, door), gaussian, bridge = map(shares, ("coupled", "gaussian", "bridge"))
    assert gaussian[0] > 3 * wall and bridge[1] > 20 * door


def test_a_second_query_checks_only_its_links():
    space = WallWithDoor()
    roadmap = build_roadmap(space, START, settings=SMALL)
    space.checks = 0
    path = prm(space, START + 0.02, GOAL, roadmap=roadmap)
    assert path.samples == 0 and space.checks < 150 < sum(np.linalg.norm(b - a) for a, b in pairwise(ROUND)) / 0.005


def test_a_change_is_followed_by_checking_only_what_it_touches():
    space = WallWithDoor()
    roadmap = build_roadmap(space, START, settings=SMALL)
    for door in ((0.4, 0.6), NARROW, (0.8, 2)):
        space.door, across = door, roadmap.nodes[roadmap.edges][..., 0]
        touched, before = (across.min(axis=1) < 0.56) & (across.max(axis=1) > 0.44), roadmap.states.copy()
        roadmap.recheck(touched)
        assert not (roadmap.free | roadmap.blocked)[touched].any()
        np.testing.assert_array_equal(roadmap.states[~touched], before[~touched])
        assert_joins(space, prm(space, START, GOAL, roadmap=roadmap, settings=SETTINGS).waypoints, START, GOAL)


def test_a_learned_path_bridges_a_gap():
    space = WallWithDoor(NARROW)
    roadmap = build_roadmap(WallWithDoor((2, 2)), START, settings=SMALL)
    first = prm(space, START, GOAL, roadmap=roadmap, settings=SETTINGS)
    roadmap.learn(space, first.waypoints)
    count = len(roadmap.nodes)
    roadmap.learn(space, first.waypoints)
    assert first.samples > 0 and len(roadmap.nodes) == count
    assert prm(space, GOAL + 0.01, START + 0.01, roadmap=roadmap).samples == 0


def test_tolls_choose_the_way():
    space, high = WallWithDoor(), ROUND[1:3] + (0, 0, 0.4)
    roadmap = Roadmap(space, np.vstack([ROUND, high]), np.array([(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (5, 3)]))
    for tolls, height in ((None, 0.5), (np.array([0, 5, 0, 0, 0, 0]), 0.9)):
        assert prm(space, START, GOAL, roadmap=roadmap, tolls=tolls).waypoints[:, 2].max() == height


def test_the_last_link_joins_a_goal_that_no_node_sees():
    space = WallWithDoor()
    roadmap = Roadmap(space, ROUND[:2], np.array([(0, 1)]))
    path = prm(space, START, GOAL, roadmap=roadmap, last_link=lambda nodes: np.tile(ROUND[2], (len(nodes), 1)))
    np.testing.assert_array_equal(path.waypoints, ROUND)


def test_corners_are_few_and_can_be_joined():
    space = WallWithDoor()
    dense = np.vstack([*(np.linspace(a, b, 20, endpoint=False) for a, b in pairwise(ROUND)), GOAL])
    found = corners(space, dense)
    assert len(found) <= 4
    assert_joins(space, found, START, GOAL)


def test_attractors_guide_a_similar_task_either_way_round():
    space, experience = WallWithDoor(NARROW), Experience()
    experience.learn(space, shortcut(space, rrt_connect(space, START, GOAL, settings=SETTINGS).waypoints))
    for ends in ((START + 0.03, GOAL - 0.03), (GOAL, START + 0.05)):
        guided, afresh = (
            sum(attractors(space, *ends, seed=seed, experience=known, settings=SETTINGS).samples for seed in range(6))
            for known in (experience, None)
        )
        assert guided < afresh / 5


def test_the_task_with_the_most_similar_obstacles_is_recalled():
    experience = Experience()
    for door in (0.5, 0.9):
        waypoints = np.array([START, (0.4, door, 0.5), (0.6, door, 0.5), GOAL])
        for _ in range(2):
            experience.learn(WallWithDoor((door - 0.05, door + 0.05)), waypoints, [[0], [door], [1]])
    assert len(experience) == 2
    (guide,) = experience.recall(WallWithDoor(), GOAL, START[None], [[1], [0.55], [0]], 1)
    assert guide[1].tolist() == [0.6, 0.5, 0.5]
    with pytest.raises(PlanError, match="another shape"):
        experience.recall(WallWithDoor(), GOAL, START[None], [[1, 2]], 1)
