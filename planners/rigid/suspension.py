"""Keep a car's wheels on uneven ground. Its body rides on the highest wheels, and the others hang down."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import convolve1d, minimum_filter1d
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.tree import build_tree
from ..motion.timing import minimum_jerk
from .problem import RigidProblem

TRAVEL = 0.45  # the share of its radius by which a wheel can drop; tuned
TYRE_SIDES = 24  # of the prism that stands for a wheel; tuned
SETTLING_TIME = 0.5  # seconds in which the wheels go from how they hang at the start to the ground; tuned


def wheel_drops(problem: RigidProblem, frames: Floats, interval: float) -> Floats:
    """Return the (keys, wheels) metres by which each wheel is lower than at the start, for frames of the pivot."""
    times = np.arange(len(frames)) * interval
    return (_drops_to_ground(problem, frames) - problem.query.start_drops) * minimum_jerk(
        times / min(SETTLING_TIME, times[-1])
    )[:, None]


def _drops_to_ground(problem: RigidProblem, frames: Floats) -> Floats:
    """Return the (keys, wheels) metres by which each wheel must hang below its hub to touch the ground."""
    query = problem.query
    ground = problem.space.against_ground(0.1 * problem.space.tolerances.min_step)
    found = np.zeros((len(frames), len(query.wheels)))
    if not (problem.space.is_draped and len(query.wheels)):
        return found
    side, front = problem.space.drape.axes
    up = rotations.cross(side, front)
    angles = np.arange(TYRE_SIDES) * 2 * np.pi / TYRE_SIDES
    rim = (np.outer(np.cos(angles), front) + np.outer(np.sin(angles), up)) / np.cos(np.pi / TYRE_SIDES)
    for wheel, (hub, (radius, width)) in enumerate(zip(query.wheels - query.pivot, query.tyres, strict=True)):
        corners = np.vstack([radius * rim + half * side for half in (-width / 2, width / 2)])
        tyre = replace(ground, body=build_tree(corners[ConvexHull(corners, qhull_options="QJ").simplices]))
        for key, frame in enumerate(rotations.compose(frames, rotations.frame(np.eye(3), hub))):
            found[key, wheel] = TRAVEL * radius * max(tyre.fall(frame, -TRAVEL * radius * frame[:, :3] @ up), 0)
    return np.asarray(convolve1d(minimum_filter1d(found, 5, axis=0), np.array([1, 2, 1]) / 4, axis=0))
