"""The places where a hand can move a part: a handle, the face that is pushed, or the free edge."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import length, unit
from .part import Part

PUSHING_HEIGHT = 1.17  # metres in an adult above the floor at which a face is best pushed (tuned)
PULLING_HEIGHT = 1.08  # the same for an edge that is pulled (tuned)
PALM_INSET = 0.16  # metres in an adult from the free edge to the middle of a pushing palm (tuned)
EDGE_INSET = 0.055  # the same for fingertips, while the frame hides the edge (tuned)
END_INSET = 0.09  # metres in an adult that either keeps from the other edges (tuned)
MOST_HANDLES = 3  # on one face
# What each way of holding costs, in the units of `StanceSearch`: on a face without a handle, and with one (tuned).
BARE_COSTS = {"face": (0.0, 7.0), "edge": (3.0, 14.0)}


@dataclass(frozen=True, eq=False)
class Handhold:
    """One place for a hand on a part, in the world as the part stands."""

    kind: Literal["bar", "knob", "face", "edge"]
    point: Floats
    out: Floats  # the unit normal of the surface there
    cost: float = 0.0
    bar: Floats | None = None  # the direction in which a bar or an edge runs
    free_point: Floats | None = None  # where an edge is held once it has come out of its frame


def handholds_of(part: Part, goal: float, floor: float, size: float) -> list[Handhold]:
    """Return the places from which a character of some size, on a floor at some height, might move a part."""
    front, articulation, found = part.front, part.articulation, []
    onward = np.sign(goal - articulation.opening) * unit(articulation.velocities(front.centre))
    for sign in (1.0, -1.0) if part.is_passage else (1.0,):
        out = sign * front.axes[2]
        handles = [one for one in part.handles if one.sign == sign][:MOST_HANDLES]
        for handle in handles:
            found.append(Handhold("knob" if handle.bar is None else "bar", handle.point, out, 0.0, handle.bar))
        axis, side = _free_edge(part)
        along = 1 - axis
        signs = side * np.eye(3)[axis] + (0, 0, sign)
        is_pulled = onward @ out > 0.5
        if not is_pulled:
            inset = min(PALM_INSET * size, front.sizes[axis] / 2)
            point = _slid(part, front.at(signs, -inset * side * np.eye(3)[axis]), along, floor + PUSHING_HEIGHT * size)
            found.append(Handhold("face", point, out, BARE_COSTS["face"][bool(handles)]))
        if is_pulled or not handles:
            point, corner = (
                _slid(part, front.at(at, -inset * side * np.eye(3)[axis]), along, floor + PULLING_HEIGHT * size)
                for at, inset in ((signs, EDGE_INSET * size), (signs * (1, 1, 0.5), 0.004 * size))
            )
            normal = out if front.is_upright else unit(out + 2 * side * front.axes[axis])
            found.append(Handhold("edge", point, normal, BARE_COSTS["edge"][bool(handles)], front.axes[along], corner))
    return found


def _free_edge(part: Part) -> tuple[int, float]:
    """Return the axis and the sign of the edge that is furthest from a hinge, that trails in sliding, or is on top."""
    front, articulation = part.front, part.articulation
    if part.is_drawer:
        return 1, 1.0
    away = front.centre - articulation.pivot if articulation.is_hinge else -articulation.axis
    away = (away - articulation.is_hinge * articulation.axis * (away @ articulation.axis)) @ front.axes[:2].T
    return int(np.abs(away).argmax()), float(np.sign(away[np.abs(away).argmax()]))


def _slid(part: Part, point: Floats, along: int, height: float) -> Floats:
    """Return a point of an upright edge moved toward a height. On a level edge it stays in the middle."""
    front = part.front
    room = max(float(front.sizes[along]) / 2 - END_INSET, 0) * (length(front.axes[along, :2]) < 0.5)
    return np.asarray(point + np.clip((height - point[2]) * front.axes[along, 2], -room, room) * front.axes[along])
