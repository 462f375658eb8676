"""Check an object that stands still against what moves."""

from dataclasses import replace

import numpy as np

from ..geometry.world import Scenery, World
from ..progress import Progress
from .choices import FREE
from .move_query import MoveQuery
from .problem import RigidProblem
from .traffic import DynamicObstacles, MoverHit


def meeting_at_rest(move: MoveQuery, keys: int, world: World, progress: Progress) -> MoverHit | None:
    """Return the first thing that runs into an object while it stands where it is for some keys."""
    stage = RigidProblem.of(replace(move, motion=FREE, goal=move.frame[:, 3], rotation=None), Scenery([]))
    return DynamicObstacles(world, stage.space, progress).meeting(
        stage.space.frames(np.tile(stage.start, (keys + 1, 1)))
    )
