"""One suite for every planner, and then what is special to some."""

from functools import partial

import numpy as np
import pytest
from spaces import GOAL, START, WallWithDoor, assert_joins, boxed, length

from waypose import planners
from waypose.planners import BoxSpace, Experience, PlanError, Progress, RoadmapSettings, SearchSettings, sbl, shortcut
from waypose.planners.search import sbl as sbl_module
from waypose.planners.search.query import SearchQuery

SETTINGS = SearchSettings(step=0.25)


def misled(space, start, goals, **options):
    """With experience of a door at the other end of the wall."""
    experience = Experience()
    experience.learn(WallWithDoor((-1, 0.05)), [(0.1, 0.3, 0.5), (0.4, 0, 0.5), (0.6, 0, 0.5), (0.9, 0.3, 0.5)])
    return planners.attractors(space, start, goals, experience=experience, **options)


def outdated(space, start, goals, **options):
    """With a roadmap from before the wall was there."""
    roadmap = planners.build_roadmap(WallWithDoor((-1, 2)), START, settings=RoadmapSettings(nodes=40, step=0.25))
    roadmap.recheck()
    return planners.prm(space, start, goals, roadmap=roadmap, **options)


PLANNERS = {name: getattr(planners, name) for name in ("rrt", "rrt_connect", "sbl", "prm", "attractors")}
PLANNERS |= {"eager sbl": partial(sbl, lazy=False), "misled attractors": misled, "outdated prm": outdated}


@pytest.fixture(params=PLANNERS)
def plan(request):
    return partial(PLANNERS[request.param], settings=SETTINGS)


@pytest.mark.parametrize("door", [(0.8, 2), (0.7, 0.74)], ids=["wide", "narrow"])
@pytest.mark.parametrize("seed", range(3))
def test_a_path_is_valid_and_repeatable(plan, seed, door):
    space = WallWithDoor(door)
    path = plan(space, START, GOAL, seed=seed)
    assert_joins(space, path.waypoints, START, GOAL)
    np.testing.assert_array_equal(path.waypoints, plan(space, START, GOAL, seed=seed).waypoints)
    assert path.explored.shape[1:] == (2, 3) and len(path.explored) >= len(path.waypoints) - 2


def test_the_goal_is_numbered_among_all_that_were_given(plan):
    space, goals = WallWithDoor(), np.array([(0.5, 0.1, 0.5), GOAL, (0.9, 0.3, 0.1)])
    path = plan(space, START, goals)
    assert path.goal > 0
    assert_joins(space, path.waypoints, START, goals[path.goal])


def test_a_free_straight_line_needs_no_samples(plan):
    path = plan(WallWithDoor(), START, [GOAL, (0.3, 0.9, 0.5)])
    assert (path.goal, path.samples, len(path.waypoints), len(path.explored)) == (1, 0, 2, 0)
    assert len(plan(WallWithDoor(), START, START).waypoints) == 2


@pytest.mark.parametrize(
    ("start", "goal", "status"),
    [
        ((0.5, 0.1, 0), GOAL, "start_blocked"),
        (START, (0.5, 0.1, 0), "goal_blocked"),
        (START, GOAL, "out_of_budget"),
        (START, GOAL[:2], "bad_input"),
        (START, [], "bad_input"),
        ((np.nan, 0, 0), GOAL, "bad_input"),
    ],
)
def test_failures_have_a_status(plan, start, goal, status):
    with pytest.raises(PlanError) as caught:
        plan(WallWithDoor((2, 2)), start, goal, settings=SearchSettings(samples=60))
    assert caught.value.status == status


def test_progress_can_end_a_search(plan):
    class Impatient(Progress):
        def tick(self):
            raise PlanError("cancelled", "Enough.")

    with pytest.raises(PlanError, match="Enough"):
        plan(WallWithDoor(), START, GOAL, progress=Impatient())


def test_a_box_with_a_flat_side(plan):
    space = BoxSpace([0, 0, 0.5], [1, 1, 0.5], WallWithDoor().is_valid, 0.02)
    path = plan(space, START, GOAL)
    assert_joins(space, path.waypoints, START, GOAL)


@pytest.mark.parametrize(
    "make",
    [
        lambda: SearchSettings(step=0),
        lambda: SearchSettings(samples=1.5),
        lambda: SearchSettings(goal_bias=0),
        lambda: RoadmapSettings(nodes=0),
        lambda: RoadmapSettings(sampler="best"),
        lambda: BoxSpace([0, 0], [1], bool, 0.1),
        lambda: BoxSpace([1], [0], bool, 0.1),
        lambda: BoxSpace([0], [1], bool, 0),
    ],
)
def test_senseless_settings_are_refused(make):
    with pytest.raises(PlanError, match="must be"):
        make()


def test_a_box_allows_nothing_outside_it():
    assert boxed(WallWithDoor()).is_valid(START) and not boxed(WallWithDoor()).is_valid(START - 0.2)


@pytest.mark.parametrize("seed", range(4))
def test_shortcuts_come_near_the_shortest_path(seed):
    space = WallWithDoor()
    path = planners.rrt_connect(space, START, GOAL, seed=seed).waypoints
    short = shortcut(space, path, groups=[np.array([2])], seed=seed)
    assert_joins(space, short, START, GOAL)
    assert length(short) <= length(path) and length(short) < 1.9


def test_laziness_saves_checks():
    spaces = {lazy: WallWithDoor() for lazy in (True, False)}
    for lazy, space in spaces.items():
        for seed in range(8):
            sbl(space, START, GOAL, seed=seed, settings=SETTINGS, lazy=lazy)
    assert spaces[True].checks < spaces[False].checks / 2


def test_sbl_hands_milestones_over_and_loses_none():
    query = SearchQuery.of(WallWithDoor((2, 2)), START, GOAL, 0, SETTINGS, None)
    forest, changes = sbl_module._Forest(query, lazy=True), 0
    for (q, point), _ in zip(query.samples(), range(300), strict=False):
        if (new := forest.expand(q, point)) is not None:
            sides = forest.of_goals.copy()
            assert forest.connect(new) is None
            changes += (sides != forest.of_goals).sum()
    tree = forest.tree
    assert changes > 10
    for node in range(2, len(tree)):
        assert forest.of_goals[node] == tree.branch(node)[-1]
        ends, edge = tree.along([node, tree.parents[node]]), forest.edges[node]
        assert {*map(tuple, ends)} == {tuple(edge.a), tuple(edge.b)}


def test_every_public_name_loads():
    assert all(getattr(planners, name).__name__ == name for name in planners.__all__)
