"""The places where a hand can move a part: a handle, the face that is pushed, or the free edge."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import length, unit
from .part import Part

PUSHING_HEIGHT = 1.17  # metres in an adult above the floor at which a face is best pushed (tuned)
PULLING_HEIGHT = 1.08  # the same for an edge that is pulled (tuned)
PALM_INSET = 0.16  # metres in an adult from the free edge to the middle of a pushing palm (tuned)
EDGE_INSET = 0.075  # the same for fingertips, while the frame hides the edge (tuned)
END_INSET = 0.09  # metres in an adult that either keeps from the other edges (tuned)
OVER_HANDLE = 0.08  # metres in an adult by which a bare hand keeps above a handle (tuned)
HAND_LENGTHS = {"bar": 0.09, "knob": 0.115, "face": 0.07, "edge": 0.145}  # metres in an adult (tuned)
MOST_HANDLES = 3  # on one face
CHANGING_ANGLE = np.radians(36)  # of a door, at which a hand changes between its handle and its edge (tuned)
CHANGING_ROOM = np.radians(18)  # by which the door must pass that on both sides for a change to be worth while (tuned)
SECOND_CHOICE_COST = 4.0  # of staying on a door's handle, and of leaving a cupboard's (tuned)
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
    height: float = 0.0  # metres by which the point stands out of the surface
    free_point: Floats | None = None  # where an edge is held once it has come out of its frame
    edge: "Handhold | None" = None  # what the hand changes to while a door is open further than `CHANGING_ANGLE`

    @property
    def hand_length(self) -> float:
        """The metres in an adult that a hand adds between its wrist and this."""
        return HAND_LENGTHS[self.kind]

    def at(self, opening: float) -> "Handhold":
        """Return what is held while the part has some opening."""
        return self.edge if self.edge and opening > CHANGING_ANGLE else self


def handholds_of(part: Part, goal: float, floor: float, size: float) -> list[Handhold]:
    """Return the places from which a character of some size, on a floor at some height, might move a part."""
    front, articulation, found = part.front, part.articulation, []
    onward = np.sign(goal - articulation.opening) * unit(articulation.velocities(front.centre))
    low, high = sorted((articulation.opening, goal))
    swings_past = (
        articulation.is_hinge and part.stays_upright and low + CHANGING_ROOM < CHANGING_ANGLE < high - CHANGING_ROOM
    )
    for sign in (1.0, -1.0) if part.is_passage else (1.0,):
        out = sign * front.axes[2]
        handles = [one for one in part.handles if one.sign == sign][:MOST_HANDLES]
        axis, side = _free_edge(part)
        along, across = 1 - axis, side * np.eye(3)[axis]
        signs = across + (0, 0, sign)
        height = max([floor + PULLING_HEIGHT * size, *(one.box.bounds[1, 1] + OVER_HANDLE * size for one in handles)])
        point, corner = (
            _slid(part, front.at(at, -inset * across), along, height)
            for at, inset in ((signs, EDGE_INSET * size), (signs * (1, 1, 0.5), 0.004 * size))
        )
        normal = out if part.stays_upright or part.shut_front.is_upright else unit(out + 2 * side * front.axes[axis])
        edge = Handhold("edge", point, normal, BARE_COSTS["edge"][bool(handles)], front.axes[along], 0.0, corner)
        for handle in handles:
            kind: Literal["bar", "knob"] = "knob" if handle.bar is None else "bar"
            held = Handhold(kind, handle.point, out, 0.0, handle.bar, float(front.excess(handle.point)[2]))
            if sign > 0 and swings_past:
                found.append(
                    replace(held, edge=replace(edge, point=corner), cost=SECOND_CHOICE_COST * (not part.is_passage))
                )
            found.append(replace(held, cost=SECOND_CHOICE_COST * (sign > 0 and swings_past and part.is_passage)))
        if part.stays_upright and onward @ out < 0.5:
            inset = min(PALM_INSET * size, front.sizes[axis] / 2)
            point = _slid(part, front.at(signs, -inset * across), along, max(height, floor + PUSHING_HEIGHT * size))
            found.append(Handhold("face", point, out, BARE_COSTS["face"][bool(handles)]))
        if sign > 0 or onward @ out > 0.5 or not handles:
            found.append(edge)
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
