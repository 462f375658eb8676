"""Check an object that stands still against what moves."""

from dataclasses import replace

import numpy as np

from ..geometry.world import Scenery, World
from ..progress import Progress
from .order import Move
from .stage import Stage
from .traffic import Meeting, Traffic
from .words import FREE


def meeting_at_rest(move: Move, keys: int, world: World, progress: Progress) -> Meeting | None:
    """Return the first thing that runs into an object while it stands where it is for some keys."""
    stage = Stage.of(replace(move, motion=FREE, goal=move.frame[:, 3], rotation=None), Scenery([]))
    return Traffic(world, stage.space, progress).meeting(stage.space.frames(np.tile(stage.start, (keys + 1, 1))))
