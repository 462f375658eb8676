"""Line drawings of what a character has learned, as (2 n, 3) ends in the world, straight from what is stored."""

from functools import lru_cache

import numpy as np

from ..planners.archive import Archive, Unusable, from_text
from ..planners.arrays import Floats
from ..planners.errors import PlanError

NOTHING = np.empty((0, 3), np.float32)
STAR = 0.018 * np.repeat(np.eye(3), 2, axis=0) * np.resize([-1, 1], (6, 1))  # in lengths of a task's path


def polylines(lines: Floats) -> Floats:
    """From (..., points, 3)."""
    return np.stack([lines[..., :-1, :], lines[..., 1:, :]], axis=-2).reshape(-1, 3).astype(np.float32)


@lru_cache(2)
def roadmap_edges(stored: str, side: int) -> tuple[Floats, Floats, Floats]:
    """A fingertip's way along the free edges, the blocked ones, and those in doubt."""
    try:
        archive = Archive(from_text(stored))
        hands = archive.take("hands", np.float32, (None, 2, 3))[:, side]
        edges = archive.take("edges", np.int64, (None, 2), below=len(hands))
        states = archive.take("states", np.int8, (len(edges),))
    except (Unusable, PlanError):  # the next request that uses it says so
        return NOTHING, NOTHING, NOTHING
    return (
        polylines(hands[edges[states == 0]]),
        polylines(hands[edges[states == 1]]),
        polylines(hands[edges[states > 1]]),
    )


@lru_cache(2)
def attractor_marks(stored: str) -> tuple[Floats, Floats]:
    """For the hand that travels further in each task: its way through the attractors, and a star at each."""
    try:
        archive = Archive(from_text(stored))
        counts = archive.take("counts", np.int64, (None,), below=10_000)
        hands = archive.take("hands", np.float32, (counts.sum(), 2, 3))
    except (Unusable, PlanError):
        return NOTHING, NOTHING
    ways, stars = [NOTHING], [NOTHING]
    for task in np.split(hands, counts.cumsum())[:-1]:
        travel = np.linalg.norm(np.diff(task, axis=0), axis=-1).sum(axis=0)
        way = task[:, travel.argmax()]
        ways.append(polylines(way))
        stars.append((way[1:-1, None] + travel.max() * STAR).reshape(-1, 3).astype(np.float32))
    return np.concatenate(ways), np.concatenate(stars)
