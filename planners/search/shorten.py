"""Shorten a path by random shortcuts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import Floats, Ints
from ..progress import Progress
from .space import Space, edge_lengths

LEAST_GAIN = 0.01  # of the path's length; a smaller one is not worth its collision checks


def shortcut(
    space: Space,
    waypoints: Floats,
    *,
    groups: Sequence[Ints] = (),
    attempts: int = 40,
    seed: int | np.random.Generator = 0,
    progress: Progress | None = None,
) -> Floats:
    """A valid path between the same ends that is no longer.

    Each attempt straightens the stretch between two random points. With `groups` of coordinates, such as one
    per limb, most attempts straighten just one group, which takes stray motion out of a limb even where
    another has to go round something (Kallmann and others, 2003).
    """
    rng, progress = np.random.default_rng(seed), progress or Progress()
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


def _without_detours(space: Space, path: Floats) -> Floats:
    """Go from each waypoint to the furthest one that a straight line reaches."""
    kept = [0]
    while (here := kept[-1]) < len(path) - 1:
        later = range(len(path) - 1, here + 1, -1)
        kept.append(next((i for i in later if space.free_share(path[here], path[i]) == 1), here + 1))
    return path[kept]


def _straightened(space: Space, path: Floats, begin: float, end: float, group: Ints) -> Floats:
    """The path with a group's coordinates made linear between two shares of its length, if that is better."""
    marks = np.concatenate([[0.0], np.cumsum(edge_lengths(space, path))])
    begin, end = begin * marks[-1], end * marks[-1]
    inside = (marks > begin) & (marks < end)
    if not inside.any():
        return path
    first, last = (_point_at(path, marks, mark) for mark in (begin, end))
    old = np.vstack([first, path[inside], last])
    new = old[[0, -1]]
    if len(group) < path.shape[1]:
        new = old.copy()
        new[1:-1, group] = first[group] + np.outer((marks[inside] - begin) / (end - begin), (last - first)[group])
    gain = edge_lengths(space, old).sum() - edge_lengths(space, new).sum()
    if gain < LEAST_GAIN * marks[-1] or not space.is_valid(first):
        return path
    if any(space.free_share(a, b) < 1 for a, b in pairwise(new)):
        return path
    return np.vstack([path[marks < begin], new, path[marks > end]])


def _point_at(path: Floats, marks: Floats, mark: float) -> Floats:
    if mark >= marks[-1]:
        return path[-1]
    i = int(np.searchsorted(marks, mark, side="right")) - 1
    return path[i] + (path[i + 1] - path[i]) * (mark - marks[i]) / (marks[i + 1] - marks[i])
