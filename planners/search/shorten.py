"""Simplify a path: shorten it by random shortcuts, or reduce it to its corners."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import Floats, Ints
from ..progress import Progress
from .query import Seed
from .space import Space, edge_lengths, is_free

LEAST_GAIN = 0.01  # of the path's length; a smaller gain is not worth its collision checks (tuned)
CORNER_TOLERANCE = 0.06  # of a path's length: how far it may stray from the line between two corners (tuned)


def shortcut(
    space: Space,
    waypoints: Floats,
    *,
    groups: Sequence[Ints] = (),
    attempts: int = 40,
    seed: Seed = 0,
    progress: Progress | None = None,
) -> Floats:
    """Return the waypoints of a valid path between the same ends that is no longer than the given one.

    Each attempt straightens the stretch between two random points. With `groups` of coordinates, such as one for each
    limb, some attempts straighten just one group. That takes needless motion out of a limb even where another has to
    go round something (Kallmann and others, 2003).
    """
    rng = np.random.default_rng(seed)
    progress = progress or Progress()
    everything = np.arange(waypoints.shape[1])
    path = _without_detours(space, waypoints)
    for group in groups:
        path = _straightened(space, path, 0.0, 1.0, group)
    choices = [everything, *groups]
    for attempt in range(attempts):
        progress.tick()
        begin, end = np.sort(rng.random(2))
        path = _straightened(space, path, begin, end, choices[attempt // 2 % len(choices) if attempt % 2 else 0])
    return _without_detours(space, path)


def corners(space: Space, waypoints: Floats) -> Floats:
    """Return the few waypoints between which a path is nearly straight and free, by incremental line fitting."""
    points, kept = space.embed(waypoints), [0]
    tolerance = CORNER_TOLERANCE * np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    for end in range(2, len(waypoints)):
        offsets = points[kept[-1] + 1 : end] - points[kept[-1]]
        line = points[end] - points[kept[-1]]
        nearest = np.clip(offsets @ line / (line @ line + 1e-300), 0, 1)[:, None] * line
        bends = np.linalg.norm(offsets - nearest, axis=1).max() > tolerance
        if bends or not is_free(space, waypoints[kept[-1]], waypoints[end]):
            kept.append(end - 1)
    return waypoints[[*kept, -1]]


def _without_detours(space: Space, path: Floats) -> Floats:
    """Return the path that goes from each waypoint to the furthest one that a straight line reaches."""
    kept = [0]
    while (here := kept[-1]) < len(path) - 1:
        later = range(len(path) - 1, here + 1, -1)
        kept.append(next((i for i in later if is_free(space, path[here], path[i])), here + 1))
    return path[kept]


def _straightened(space: Space, path: Floats, begin: float, end: float, group: Ints) -> Floats:
    """Return the path with a group's coordinates made linear between two shares of its length.

    If that is not valid, or gains too little, the path is returned as it is.
    """
    arc_lengths = np.concatenate([[0.0], np.cumsum(edge_lengths(space, path))])
    begin, end = begin * arc_lengths[-1], end * arc_lengths[-1]
    inside = (arc_lengths > begin) & (arc_lengths < end)
    if not inside.any():
        return path
    first, last = (_point_at(path, arc_lengths, arc_length) for arc_length in (begin, end))
    old = np.vstack([first, path[inside], last])
    new = old[[0, -1]]
    if len(group) < path.shape[1]:
        new = old.copy()
        new[1:-1, group] = first[group] + np.outer((arc_lengths[inside] - begin) / (end - begin), (last - first)[group])
    gain = edge_lengths(space, old).sum() - edge_lengths(space, new).sum()
    if gain < LEAST_GAIN * arc_lengths[-1] or not space.is_valid(first):
        return path
    if not all(is_free(space, a, b) for a, b in pairwise(new)):
        return path
    return np.vstack([path[arc_lengths < begin], new, path[arc_lengths > end]])


def _point_at(path: Floats, arc_lengths: Floats, arc_length: float) -> Floats:
    """Return the configuration at an arc length along a path, given the arc length at each waypoint."""
    if arc_length >= arc_lengths[-1]:
        return path[-1]
    i = int(np.searchsorted(arc_lengths, arc_length, side="right")) - 1
    return path[i] + (path[i + 1] - path[i]) * (arc_length - arc_lengths[i]) / (arc_lengths[i + 1] - arc_lengths[i])
