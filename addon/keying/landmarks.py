"""Match the moments of one plan of a step with those of another.

A table of *landmarks* has a row of a frame and a kind for a step's ends, events and footfalls, in the order of time.
"""

import numpy as np

from ...planners.arrays import Floats
from ..stored.keyed_steps import KeyedStep
from .time_map import TimeMap

START, END, GRASP, RELEASE, LEFT_FOOTFALL, RIGHT_FOOTFALL = range(6)  # the kinds
LONGEST_PAUSE = 12  # frames without a change, after which another movement of the polish begins (tuned)
MAX_DISTORTION = 1.5  # the factor by which matching a footfall may change the pace of such a movement (tuned)


def landmarks_of(step: KeyedStep) -> Floats:
    """Return the landmarks of a keyed step."""
    rows = [(frame, GRASP if name == "grasp" else RELEASE) for name, frame in step.events.items()]
    rows += [(one.frame or 0, LEFT_FOOTFALL if one.side == "L" else RIGHT_FOOTFALL) for one in step.footfalls]
    inside = sorted(row for row in rows if step.start < row[0] < step.end)
    return np.array([(step.start, START), *inside, (step.end, END)], float)


def alignment(old: Floats, new: Floats, changed: Floats) -> TimeMap:
    """Return the map between two plans that suits a polish which changes some rising frames of the old one.

    The ends and the events always match. Each movement of the polish also keeps its place among the footfalls, so
    strides that one plan has more than the other are made up for where nothing is polished.
    """
    kept: list[tuple[float, float]] = []
    for frame, kind in old[old[:, 1] <= RELEASE][np.argsort(old[old[:, 1] <= RELEASE, 1])]:
        if kind in new[:, 1] and _is_in_order(pair := (frame, new[new[:, 1] == kind, 0][0]), kept):
            kept.append(pair)
    events = _through(kept)
    for movement in np.split(changed, np.flatnonzero(np.diff(changed) > LONGEST_PAUSE) + 1) if len(changed) else ():
        anchors = events.old[(events.old >= movement[0] - 1) & (events.old <= movement[-1] + 1)]
        for pair in _footfalls(old[old[:, 1] > RELEASE], new[new[:, 1] > RELEASE], movement, events):
            with np.errstate(divide="ignore", invalid="ignore"):
                paces = (pair[1] - events(anchors)) / (events(pair[0]) - events(anchors))
            if _is_in_order(pair, kept) and ((paces < MAX_DISTORTION) & (paces > 1 / MAX_DISTORTION)).all():
                kept.append(pair)
    return _through(kept)


def _footfalls(old: Floats, new: Floats, movement: Floats, events: TimeMap) -> list[tuple[float, float]]:
    """Return the old and the new frames of the footfalls in and next to a movement, from its middle outward."""
    if not len(old):
        return []
    order = np.argsort(np.abs(old[:, 0] - movement.mean()), kind="stable")
    alike = np.flatnonzero(new[:, 1] == old[order[0], 1])
    if not len(alike):
        return []
    shift = alike[np.abs(new[alike, 0] - events(old[order[0], 0])).argmin()] - order[0]
    first, last = np.searchsorted(old[:, 0], movement[0], "right") - 1, np.searchsorted(old[:, 0], movement[-1])
    near = [index for index in order if first <= index <= last and 0 <= index + shift < len(new)]
    return [(old[index, 0], new[index + shift, 0]) for index in near if old[index, 1] == new[index + shift, 1]]


def _is_in_order(pair: tuple[float, float], others: list[tuple[float, float]]) -> bool:
    return all((pair[0] - old) * (pair[1] - new) > 0 for old, new in others)


def _through(pairs: list[tuple[float, float]]) -> TimeMap:
    return TimeMap(*np.array(sorted(pairs), float).T)
