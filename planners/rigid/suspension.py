"""Keep a car's wheels on uneven ground. Its body rides on the highest, and the others hang down."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import convolve1d, minimum_filter1d
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.tree import build_tree
from ..motion.timing import minimum_jerk
from .problem import RigidProblem

TRAVEL = 0.45  # of a wheel's radius
SIDES = 24  # of the prism round a wheel
EASING = 0.5  # seconds in which they go from how they hang at the start to where the ground has them


def droops(problem: RigidProblem, frames: Floats, interval: float) -> Floats:
    """Return (keys, wheels) metres by which each is lower than at the start, for (keys, 3, 4) frames of the pivot."""
    times = np.arange(len(frames)) * interval
    return (_drops(problem, frames) - problem.move.sags) * minimum_jerk(times / min(EASING, times[-1]))[:, None]


def _drops(problem: RigidProblem, frames: Floats) -> Floats:
    """Return (keys, wheels) metres by which each must hang below its hub to touch the ground."""
    query, ground = problem.move, problem.space.against_ground(0.1 * problem.space.fit.min_step)
    found = np.zeros((len(frames), len(query.wheels)))
    if not (problem.space.is_draped and len(query.wheels)):
        return found
    side, front = problem.space.drape.axes
    up, angles = rotations.cross(side, front), np.arange(SIDES) * 2 * np.pi / SIDES
    rim = (np.outer(np.cos(angles), front) + np.outer(np.sin(angles), up)) / np.cos(np.pi / SIDES)
    for wheel, (hub, (radius, width)) in enumerate(zip(query.wheels - query.pivot, query.tyres, strict=True)):
        corners = np.vstack([radius * rim + half * side for half in (-width / 2, width / 2)])
        tyre = replace(ground, body=build_tree(corners[ConvexHull(corners, qhull_options="QJ").simplices]))
        for key, frame in enumerate(rotations.chain(frames, rotations.frame(np.eye(3), hub))):
            found[key, wheel] = TRAVEL * radius * max(tyre.fall(frame, -TRAVEL * radius * frame[:, :3] @ up), 0)
    return np.asarray(convolve1d(minimum_filter1d(found, 5, axis=0), np.array([1, 2, 1]) / 4, axis=0))
