"""Shapes, sceneries and moves as plain arrays, for the planners of rigid things."""

from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from waypose.planners.body.solid import Solid
from waypose.planners.geometry import rotations
from waypose.planners.geometry.world import Mesh, Obstacle, Scenery
from waypose.planners.geometry.yaws import yaw_matrix
from waypose.planners.rigid.move_query import MoveQuery

CORNERS = np.array(list(product((0, 1), repeat=3)))
CUBE = CORNERS[ConvexHull(CORNERS).simplices]


def box(low, high):
    """Return the (12, 3, 3) triangles of a box between two corners."""
    return np.array(low, float) + CUBE * np.subtract(high, low)


def mesh_of(triangles):
    return Mesh(triangles.reshape(-1, 3), np.arange(triangles.size // 3).reshape(-1, 3))


def scenery_of(parts):
    return Scenery([Obstacle(f"Part {number}", mesh_of(part), np.eye(4)) for number, part in enumerate(parts)])


def moving(triangles, start, goal, yaw=0.0, **options):
    """Return the query that moves a solid of (n, 3, 3) triangles from a start to a goal, where it has a yaw."""
    frame = rotations.frame(np.eye(3), start)
    return MoveQuery("Thing", Solid(mesh_of(triangles)), frame, np.array(goal, float), yaw_matrix(yaw), **options)
