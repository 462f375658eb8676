"""The navigation graph and the routes on it, without Blender's data."""

from dataclasses import replace

import numpy as np
import pytest

from waypose.planners.errors import PlanError
from waypose.planners.geometry.world import Mesh, Obstacle, Scenery
from waypose.planners.geometry.yaws import yaw_matrix, yaw_of
from waypose.planners.navigation import graph
from waypose.planners.navigation.bounding_volume import BoundingVolume
from waypose.planners.navigation.graph_search import GoalPoses, Waypoint, find_path
from waypose.planners.navigation.route import smooth_route
from waypose.planners.progress import Progress

BULK = BoundingVolume(
    size=1,
    half_depth=0.16,
    trunk_half_depth=0.13,
    half_width=0.25,
    height=1.8,
    ducked_height=1.3,
    max_step_height=0.32,
    max_hurdle_height=0.42,
    max_gap_width=0.47,
)
FACES = np.array([(0, 1, 3), (0, 3, 2), (4, 6, 7), (4, 7, 5), (0, 4, 5), (0, 5, 1)])
FACES = np.vstack([FACES, [(2, 3, 7), (2, 7, 6), (0, 2, 6), (0, 6, 4), (1, 5, 7), (1, 7, 3)]])


def box(low, high, matrix=None):
    corners = np.array([np.where(pick, high, low) for pick in np.ndindex(2, 2, 2)], float)
    return Obstacle("Box", Mesh(corners, FACES), np.eye(4) if matrix is None else matrix)


def route(obstacles, start, goal, volume=BULK):
    terrain, goal = graph.WalkableGround(Scenery(obstacles), volume), np.array(goal, float)
    spots = GoalPoses(goal[None], np.array([np.nan]), np.zeros(1))
    way = find_path(terrain, np.array(start, float), [Waypoint(goal, "the goal")], lambda _: spots, [], Progress())
    return smooth_route(terrain, way, (float(yaw_of(goal - start)), np.nan), Progress())


@pytest.mark.parametrize("seed", range(6))
def test_a_gap_is_found_and_passed_in_its_middle_however_it_is_turned(seed):
    rng, matrix = np.random.default_rng(seed), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = yaw_matrix(rng.uniform(0, 7)), rng.uniform(-50, 50, 3)
    ends = np.array([(-1, 2, 0), (1, -2, 0)]) @ matrix[:3, :3].T + matrix[:3, 3]

    def walls(half):
        parts = ((-3, -3, -1), (3, 3, 0)), ((-3, 0, 0), (-half, 0, 2)), ((half, 0, 0), (3, 0, 2))
        return [box(*part, matrix) for part in parts]

    points = (route(walls(0.18), *ends).points - matrix[:3, 3]) @ matrix[:3, :3]
    assert abs(np.interp(0, -points[:, 1], points[:, 0])) < 0.03
    with pytest.raises(PlanError, match=r"gap .* is 0.2\d m"):
        route(walls(0.1), *ends)


def test_open_ground_gives_a_straight_line_and_few_nodes():
    ground = [box((-500, -500, -1), (500, 500, 0))]
    assert route(ground, (0, 0, 0), (30, 11, 0)).length == pytest.approx(np.hypot(30, 11), abs=0.02)
    assert len(graph.WalkableGround(Scenery(ground), BULK).graph({(0, 0)}, Progress()).points) == 16 * 16


def test_stacked_floors_are_joined_by_their_stairs_alone():
    floors = [box((-3, -3, -0.1), (6, 3, 0)), box((-3, -3, 2.3), (0, 3, 2.4))]
    treads = [box((0.28 * i, 1, 2.16 - 0.2 * i), (0.28 * i + 0.3, 2, 2.2 - 0.2 * i)) for i in range(11)]
    way = route(floors + treads, (-2, 0, 0), (-2, 0, 2.4))
    assert way.points[:, 0].max() > 2.8 and np.abs(np.diff(way.points[:, 2])).max() < 0.33
    with pytest.raises(PlanError):
        route(floors, (-2, 0, 0), (-2, 0, 2.4))


def test_curvature_changes_gently_round_a_corner():
    way = route([box((-6, -6, -1), (6, 6, 0)), box((-6, -6, 0), (0, 0, 2))], (-4, 1, 0), (1, -4, 0))
    curvature = np.diff(way.yaws) / np.diff(way.arc_lengths)
    assert np.abs(np.diff(curvature)).max() < 0.35 and np.linalg.norm(way.points.clip(min=0), axis=1).min() > 0.38


def test_only_the_tiles_that_a_change_touches_are_built_again():
    ground, tiles = box((-20, -20, -1), (20, 20, 0)), {(i, 0) for i in range(-3, 3)}
    graph.clear_cache()
    for x in (1.0, 1.5, 1.5):
        graph.WalkableGround(Scenery([ground, box((x, 2, 0), (x + 0.5, 2.5, 1))]), BULK).graph(tiles, Progress())
    assert len(graph._tile_cache) == len(tiles) + 1


def test_a_stout_body_is_not_smoothed_through_the_corner_of_a_table():
    stout = replace(BULK, half_depth=0.8, trunk_half_depth=0.8, half_width=0.8, max_step_height=0.1)
    things = [box((-6, -6, -1), (6, 6, 0)), box((-1, -1, 1.1), (1, 0, 1.15))]
    points = route(things, (-2.5, -0.5, 0), np.array([2.5, -0.5, 0]), stout).points
    assert stout.clearance(Scenery(things).tree, points, 1).min() > 0.78
