"""The sweep, the vehicles and the kinodynamic search, without Blender's data."""

from dataclasses import replace

import numpy as np
import pytest
from mathutils.bvhtree import BVHTree
from solids import box, moving, scenery_of

from waypose.planners import PlanError, Progress, SearchSettings
from waypose.planners.geometry import queries, rotations
from waypose.planners.geometry.tree import build_tree
from waypose.planners.rigid import drone, reeds_shepp, visibility_graph
from waypose.planners.rigid.car import Car
from waypose.planners.rigid.elastic_band import ElasticBand
from waypose.planners.rigid.path_planner import RigidPathPlanner
from waypose.planners.rigid.problem import RigidProblem
from waypose.planners.rigid.space import RigidSpace, plain_tolerances
from waypose.planners.search.correction import corrected
from waypose.planners.search.kinodynamic import kinodynamic_rrt
from waypose.planners.search.vehicle import reversed_controls

CAR, CUBE = box((-0.9, -2, 0), (0.9, 2, 1.4)), box((-0.1, -0.1, -0.1), (0.1, 0.1, 0.1))


def space_of(body, scenery):
    reach = np.linalg.norm(body, axis=-1).max()
    return RigidSpace(
        build_tree(body), build_tree(scenery), plain_tolerances(np.eye(3), reach, 1e-3, 2), np.zeros((2, 6))
    )


def blenders(triangles):
    return BVHTree.FromPolygons(
        triangles.reshape(-1, 3).tolist(), np.arange(triangles.size // 3).reshape(-1, 3).tolist()
    )


def car_stage(**options):
    move = moving(CAR, (0, 0, 0), (3, -16, 0), motion="car", turn_radius=5.0, **options)
    return RigidProblem.of(move, scenery_of([box((-1, -9, 0), (2, -7, 2))]))


@pytest.mark.parametrize("seed", range(3))
def test_a_pose_is_valid_just_when_no_triangles_cross_and_a_margin_is_kept(seed):
    rng = np.random.default_rng(seed)
    body, scenery = (rng.normal(0, s, (n, 1, 3)) + rng.normal(0, 0.2, (n, 3, 3)) for n, s in ((12, 0.4), (150, 1.5)))
    space, theirs, verdicts = space_of(body, scenery), blenders(scenery), []
    for q in rng.normal(0, 1.5, (200, 6)):
        placed = rotations.transform(space.frames(q[None])[0], body)
        verdicts.append(space.is_valid(q))
        assert verdicts[-1] == (not theirs.overlap(blenders(placed)))
        if space.with_margin(0.05).is_valid(q):
            points = rng.dirichlet([0.3] * 3, 30) @ placed
            assert not queries.nearest(space.scenery, points, 0.05).found.any()
    assert 0.1 < np.mean(verdicts) < 0.9


def test_no_sheet_is_passed_however_far_and_fast_a_thin_shape_goes():
    rng, sheet = np.random.default_rng(0), np.array([[(0, -900, -900), (0, 900, -900), (0, 0, 900)]], float)
    space = space_of(box((-0.002, -0.3, -0.3), (0.002, 0.3, 0.3)), sheet)
    for a, b in rng.normal(size=(50, 2, 6)) + np.outer([-50, 50], np.eye(6)[0]):
        assert space.is_valid(a) and space.is_valid(b) and 0.3 < space.free_share(a, b) < 0.55


def test_every_word_ends_on_its_pose():
    rng, words, costs = np.random.default_rng(0), np.empty((reeds_shepp.WORDS, 3, 2)), np.empty(reeds_shepp.WORDS)
    for start, end in rng.normal(0, 4, (100, 2, 3)):
        reeds_shepp.join(start, end, 3.0, 1.0, words, costs)
        assert np.isfinite(costs).sum() >= 4
        for word in words[np.isfinite(costs)]:
            miss = reeds_shepp.poses_along(start, word)[-1] - end
            np.testing.assert_allclose([*miss[:2], np.sin(miss[2] / 2)], 0, atol=1e-8)


def test_controls_played_backward_lead_home_and_a_correction_closes_a_gap_exactly():
    rng, stage = np.random.default_rng(0), car_stage()
    car = Car.of(stage, stage.space)
    for _ in range(20):
        start, controls = np.array([0, 0, 1, 2, 0.05]), np.column_stack([[0.4] * 8, rng.normal(0, (0.5, 0.05), (8, 2))])
        end = car.simulate(start, controls)[-1]
        np.testing.assert_allclose(
            car.simulate(end * car.time_reversal, reversed_controls(car, controls))[-1] * car.time_reversal,
            start,
            atol=1e-8,
        )
        wanted = end + rng.normal(0, (0.1, 0.1, 0.03, 0.1, 0.01))
        np.testing.assert_allclose(car.simulate(start, corrected(car, start, controls, wanted))[-1], wanted, atol=1e-6)


@pytest.mark.parametrize("planner", ["rrt", "rrt_connect"])
@pytest.mark.parametrize("steering", ["closed_form", "controls", "primitives"])
def test_each_steering_brings_a_car_exactly_to_rest_within_its_limits(steering, planner):
    stage = car_stage(steering=steering, planner=planner)
    car = Car.of(stage, stage.space.with_margin(0.05))
    rows = RigidPathPlanner(stage, 0, 5000, np.random.default_rng(0), Progress()).trajectory(car).controls
    end = car.simulate(car.states[0], car.subdivided(car.states[0], rows))[-1]
    np.testing.assert_allclose(car.embed(end), car.embed(car.states[1]), atol=1e-5)
    assert replace(car, space=car.space.with_margin(0)).free_time(car.states[0], rows) == np.inf


def test_a_car_finds_its_way_round_street_corners_in_few_samples():
    houses = [box((x, y, 0), (x + 11, y + 8, 4)) for x in (-32, -14.5, 3.5) for y in (-12, -27)]
    stage = RigidProblem.of(moving(CAR, (0, 0, 0), (-17.8, -24, 0), motion="car", turn_radius=5.0), scenery_of(houses))
    car = Car.of(stage, stage.space)
    drawn = [
        RigidPathPlanner(stage, 0, 5000, np.random.default_rng(n), Progress()).trajectory(car).samples
        for n in range(60)
    ]
    assert np.mean(drawn) < 20


def test_a_state_that_needs_a_run_up_from_behind_a_wall_is_never_reached():
    """At 1 m/s², moving away from a wall at 2 m/s takes 2 m of room."""
    space = replace(space_of(1e-3 * CUBE, box((1, -50, -50), (2, 50, 50))), bounds=np.outer([-4, 4], np.ones(6)))

    def search(x):
        craft = drone.Drone(space, np.array([np.zeros(6), [x, 0, 0, -2, 0, 0]]), 3.0, 1.0, 2.0)
        craft = replace(
            craft, space=replace(space, tolerances=space.tolerances._replace(bounding_radius=0.2, margin=0.002))
        )
        ends, rng = craft.ends, np.random.default_rng(0)
        found = kinodynamic_rrt(
            craft, drone.BangBangSteering(craft), ends[0], ends[1:], 2, SearchSettings(2, 300), rng, Progress()
        )
        return craft.simulate(ends[0], found.controls)[-1]

    np.testing.assert_allclose(search(-3), [-3, 0, 0, -2, 0, 0], atol=1e-8)
    with pytest.raises(PlanError, match="No trajectory"):
        search(0.9)


def test_a_slide_takes_the_shortest_way_round_a_grown_block():
    move = moving(box((-0.5, -0.5, 0), (0.5, 0.5, 1)), (0, 0, 0), (0, -10, 0), motion="slide")
    stage = RigidProblem.of(move, scenery_of([box((-3, -6, 0), (1, -4, 2))]))
    way = visibility_graph.slide(stage.space, stage.start, stage.goals, 1.0, Progress())
    assert np.abs(way[:, 5]).max() < 1e-9
    assert np.linalg.norm(np.diff(way, axis=0), axis=1).sum() == pytest.approx(2 * np.hypot(1.5, 3.5) + 3, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_band_keeps_its_ends_and_its_pegs_and_is_moved_only_by_those_that_it_touches(seed):
    rng = np.random.default_rng(seed)
    marks, scales = rng.uniform(0.02, 0.2, 40).cumsum(), rng.uniform(0.5, 2, 6)
    marks -= marks[0]
    straight = rng.normal(size=6) + np.outer(marks, rng.normal(size=6))
    np.testing.assert_allclose(ElasticBand.along(straight, marks, 0.5).unconstrained, straight, atol=1e-8)
    band = ElasticBand.along(straight + np.outer(np.abs(marks - marks[20]), rng.normal(size=6)), marks, 0.5)
    knots, limits = rng.integers(10, 30, 30), rng.uniform(0, 0.05, 30)
    normals = rotations.unit(rng.normal(size=(30, 6)))
    held = band.constrained(scales, knots, normals, limits)
    gaps = limits - ((held - band.line)[knots] * scales * normals).sum(axis=1)
    touched = gaps < 1e-6
    assert gaps.min() > -1e-6 and 0 < touched.sum() < len(gaps)
    np.testing.assert_array_equal(held[[0, -1]], band.line[[0, -1]])
    np.testing.assert_allclose(
        band.constrained(scales, knots[touched], normals[touched], limits[touched]), held, atol=1e-5
    )
    np.testing.assert_allclose(band.constrained(scales, knots, normals, limits + 10), band.unconstrained, atol=1e-9)
