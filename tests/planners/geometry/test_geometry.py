"""Rotations, the triangle tree and enclosure, against brute force and Blender's own answers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from mathutils.bvhtree import BVHTree
from randoms import generators, turns
from scenes import QUADS

from waypose.planners.body import swing_twist
from waypose.planners.geometry import queries, rotations
from waypose.planners.geometry.enclosure import enclosing
from waypose.planners.geometry.tree import build_tree
from waypose.planners.geometry.world import Mesh, Mover, Obstacle, Scenery


@given(generators)
def test_quaternions_and_vectors_give_the_rotation_back(rng):
    matrices = np.concatenate([turns(rng), rotations.from_vector(np.pi * np.eye(3)), [np.eye(3)]])
    np.testing.assert_allclose(rotations.from_quaternion(rotations.to_quaternion(matrices)), matrices, atol=1e-12)
    np.testing.assert_allclose(rotations.from_vector(rotations.to_vector(matrices)), matrices, atol=1e-12)


@given(generators)
def test_swing_and_twist_give_the_rotation_back_in_either_order(rng):
    matrices = turns(rng)
    np.testing.assert_allclose(swing_twist.to_matrix(swing_twist.from_matrix(matrices)), matrices, atol=1e-9)
    twist, swing = swing_twist.twist_then_swing(matrices)
    np.testing.assert_allclose(swing_twist.to_matrix(twist) @ swing_twist.to_matrix(swing), matrices, atol=1e-9)


@given(generators)
def test_an_arc_arrives_even_from_the_opposite_direction(rng):
    start, end = rotations.unit(rng.normal(size=(2, 9, 3)))
    end[0], end[1] = -start[0], start[1]
    np.testing.assert_allclose(rotations.rotate(rotations.shortest_arc(start, end), start), end, atol=1e-9)


@given(generators, st.sampled_from([0, 1e-6, 0.3]))
def test_the_nearest_rotation_undoes_a_stretch(rng, amount):
    matrices, noise = turns(rng), amount * rng.uniform(-0.5, 0.5, (50, 3, 3))
    stretched = 7 * matrices @ (np.eye(3) + noise + rotations.transposed(noise))
    np.testing.assert_allclose(rotations.nearest_rotation(stretched), matrices, atol=1e-5)


@given(generators)
def test_undo_inverts_affine_matrices(rng):
    matrices = rotations.to_4x4(rng.normal(size=(20, 3, 4)))
    np.testing.assert_allclose(rotations.affine_inverse(matrices), np.linalg.inv(matrices), rtol=1e-6, atol=1e-9)


@given(generators, st.sampled_from([1, 7, 400]))
def test_the_tree_agrees_with_blenders(rng, count):
    triangles = rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(0, 0.2, (count, 3, 3))
    tree = build_tree(triangles)
    peer = BVHTree.FromPolygons(triangles.reshape(-1, 3).tolist(), np.arange(3 * count).reshape(-1, 3).tolist())
    starts, ends = rng.uniform(-1.5, 1.5, (2, 30, 3))
    np.testing.assert_allclose(
        queries.nearest(tree, starts, 9).distance, [peer.find_nearest(p)[3] for p in starts], atol=1e-5
    )
    spans = rotations.length(ends - starts)
    hits = [peer.ray_cast(a, b - a, span)[3] or span for a, b, span in zip(starts, ends, spans, strict=True)]
    np.testing.assert_allclose(queries.first_crossing(tree, starts, ends).distance, hits, atol=1e-4)


def test_the_tree_takes_degenerate_geometry():
    point, line = np.zeros((3, 3)), np.outer([0, 1, 2], [1, 0, 0])
    hits = queries.nearest(build_tree(np.array([point] * 500 + [line])), [(1, 2, 0), (-3, 0, 0)], 9)
    np.testing.assert_allclose(hits.distance, [2, 3])
    nothing = build_tree(np.empty((0, 3, 3)))
    assert (
        not queries.nearest(nothing, np.zeros(3), 1e9).found
        and not queries.first_crossing(nothing, 0 * line, line).found.any()
    )


def cube(name, half, faces=6):
    triangles = np.array(QUADS[:faces])[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    triangles[::3] = triangles[::3, ::-1]  # winding must not matter
    return Obstacle(name, Mesh(half * (2.0 * np.array(list(np.ndindex(2, 2, 2))) - 1), triangles), np.eye(4))


def test_only_a_closed_shell_between_two_points_encloses():
    inside, outside = np.full(3, 0.1), np.array([2.0, 0, 0])
    assert enclosing(Scenery([cube("Room", 5), cube("Safe", 1)]), inside, outside) == "Safe"
    assert enclosing(Scenery([cube("Room", 5), cube("Open box", 1, faces=5)]), inside, outside) is None


def test_a_mover_is_between_its_states():
    start = cube("Lift", 1)
    mover = Mover(
        "Lift",
        [start, Obstacle("Lift", start.mesh, rotations.to_4x4(rotations.frame(np.eye(3), (0, 0, 2)))), None],
    )
    np.testing.assert_allclose(mover.between(0, 0.25).bounds[:, 2], [-0.5, 1.5])
    np.testing.assert_allclose(mover.swept_bounds(0)[:, 2], [-1, 3])
    assert mover.travel(0) == 2 and mover.between(2, 0) is None


def test_a_triangle_with_no_area_stops_no_segment_that_runs_beside_it():
    tree = build_tree(np.array([[(0, 0, 0), (0, 0, 0), (0, 0, 1)], [(-2, -2, -1), (9, -2, -1), (-2, 9, -1)]], float))
    assert queries.first_crossing(tree, np.array([1, 1, 2]), np.array([1, 1, -2])).point[0, 2] == -1
