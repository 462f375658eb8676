"""Check an object that stands still against the obstacles that move."""

from dataclasses import replace

import numpy as np

from ..geometry.world import Scenery, World
from ..progress import Progress
from .choices import FREE
from .dynamic_obstacles import DynamicObstacles, MoverHit
from .move_query import MoveQuery
from .problem import RigidProblem


def first_hit_at_rest(query: MoveQuery, keys: int, world: World, progress: Progress) -> MoverHit | None:
    """Return the first hit of a mover on an object that stands at its start for some keys, or None."""
    problem = RigidProblem.of(replace(query, motion=FREE, goal=query.frame[:, 3], rotation=None), Scenery([]))
    frames = problem.space.frames(np.tile(problem.start, (keys + 1, 1)))
    return DynamicObstacles(world, problem.space, progress).first_hit(frames)
