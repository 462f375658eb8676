"""Tell what is under a pose, and where a given motion walks on air, as distinct from leaping or flying."""

import numpy as np

from ..arrays import Floats, index_runs
from ..body.skeleton import Skeleton
from ..body.stance import FEET
from ..geometry import queries
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree

MAX_LEAP_TIME = 1.0  # seconds that a character may be without ground under it (tuned)
# Metres in an adult; feet that move less stay on their ground, and feet that rise more have taken off (tuned).
STEP_DISTANCE = 0.25
GROUND_RANGE = 0.5  # metres in an adult above or below an ankle, within which there must be ground (tuned)


def is_under(tree: TriangleTree, frames: Floats, depth: float) -> bool:
    """Tell whether there is any surface within `depth` metres below either ankle of a pose."""
    ankles = frames[FEET, :, 3]
    return bool(queries.first_crossing(tree, ankles, ankles - depth * Z).found.any())


def goes_anywhere(frames: Floats, skeleton: Skeleton) -> bool:
    """Tell whether either foot leaves its place in some (keys, joints, 3, 4) poses."""
    ankles = frames[:, FEET][..., 3]
    return bool(length(ankles - ankles[0]).max() > STEP_DISTANCE * skeleton.size)


def first_on_air(frames: Floats, skeleton: Skeleton, ground: TriangleTree, interval: float) -> list[int]:
    """Return the first run of keys that keep the first pose's level with no ground under them, for longer than a leap.

    A motion that does not begin on any ground has none.
    """
    ankles = frames[:, FEET][..., 3]
    size = skeleton.size
    hits = ground_hits(ground, ankles + GROUND_RANGE * size * Z, ankles - GROUND_RANGE * size * Z, size)
    is_borne = hits.found[::2] | hits.found[1::2]
    heights = ankles[..., 2].min(axis=1)
    is_on_air = is_borne[0] & ~is_borne & (np.abs(heights - heights[0]) < STEP_DISTANCE * size)
    runs = (run.tolist() for run in index_runs(np.flatnonzero(is_on_air)))
    return next((run for run in runs if len(run) * interval > MAX_LEAP_TIME), [])
