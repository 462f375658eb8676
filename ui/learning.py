"""Line drawings of a stored roadmap and attractors. Each is the (2 n, 3) ends of n segments, in Blender's world."""

from functools import lru_cache

import numpy as np

from ..planners.archive import Archive, Unusable, from_text
from ..planners.arrays import Floats
from ..planners.errors import PlanError

NOTHING = np.empty((0, 3), np.float32)
STAR = 0.018 * np.repeat(np.eye(3), 2, axis=0) * np.resize([-1, 1], (6, 1))  # in lengths of a task's path


def polylines(lines: Floats) -> Floats:
    """Return the (2 n, 3) ends of the segments of some (..., points, 3) polylines."""
    return np.stack([lines[..., :-1, :], lines[..., 1:, :]], axis=-2).reshape(-1, 3).astype(np.float32)


@lru_cache(2)
def roadmap_edges(stored: str, side: int) -> tuple[Floats, Floats, Floats]:
    """Return one fingertip's lines along a roadmap's free edges, its blocked ones, and those in doubt."""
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
    """Return the paths through the attractors, and a star at each, for the hand that moves more in a task."""
    try:
        archive = Archive(from_text(stored))
        counts = archive.take("counts", np.int64, (None,), below=10_000)
        hands = archive.take("hands", np.float32, (counts.sum(), 2, 3))
    except (Unusable, PlanError):
        return NOTHING, NOTHING
    paths, stars = [NOTHING], [NOTHING]
    for task in np.split(hands, counts.cumsum())[:-1]:
        travel = np.linalg.norm(np.diff(task, axis=0), axis=-1).sum(axis=0)
        path = task[:, travel.argmax()]
        paths.append(polylines(path))
        stars.append((path[1:-1, None] + travel.max() * STAR).reshape(-1, 3).astype(np.float32))
    return np.concatenate(paths), np.concatenate(stars)
