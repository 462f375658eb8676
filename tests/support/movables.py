"""Objects for Move Object, and the checks that every move must pass."""

import numpy as np
import scenes
from handling import crossings, path
from mathutils import Matrix


def block(name, size, at=(0, 0, 0), parent=None):
    """Add a box with its origin in the middle of its underside."""
    obj = scenes.box(name, (-size[0] / 2, -size[1] / 2, 0), (size[0] / 2, size[1] / 2, size[2]))
    obj.data.transform(Matrix.Translation(obj.location))
    obj.location, obj.parent = at, parent
    scenes.update()
    return obj


def goal(at, turn=0):
    """Add an empty that is turned by some degrees about Z."""
    obj = scenes.add("Goal", None, at)
    obj.rotation_euler.z = np.radians(turn)
    scenes.update()
    return obj


def car_with_wheels():
    """Add a car, and return its body and the list of the four wheels that are parented to it."""
    car = block("Car", (1.8, 4.2, 1.1), (0, 0, 0.25))
    return car, [block("Wheel", (0.2, 0.6, 0.6), (x, y, -0.25), car) for y in (1.3, -1.3) for x in (-0.8, 0.8)]


def played(obj, take, there, obstacles, speed, acceleration):
    """Assert that an object arrives, keeps its limits and hits nothing, and return its matrices and velocities."""
    frames = range(take.frame_start, take.frame_end + 1)
    matrices = path(obj, frames)
    velocities = np.diff(matrices[:, :3, 3], axis=0) * 30
    np.testing.assert_allclose(matrices[-1], there.matrix_world, atol=1e-3)
    assert np.linalg.norm(velocities, axis=1).max() < 1.002 * speed and np.abs(velocities[[0, -1]]).max() < 0.02
    assert np.linalg.norm(np.diff(velocities, axis=0), axis=1).max() * 30 < 1.02 * acceleration
    assert not crossings(obj, np.arange(frames[0], frames[-1], 1.5), obstacles)
    return matrices, velocities
