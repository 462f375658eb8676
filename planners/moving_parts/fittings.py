"""Find the small pieces that belong to a panel: handles, panes and ornaments, and the hinges on which it hangs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .pieces import ScenePieces
from .shapes import EDGE_FITTING, OrientedBox

DEEPEST_FITTING = 0.14  # metres by which a fitting stands out of a face, at most (tuned)
HIGHEST_ON_A_LID = 0.05  # the same on a level panel, where anything higher merely stands (tuned)
OVERHANG = 0.015  # metres by which it may pass the panel's edge (tuned)
TOUCH = 0.008  # metres between two pieces that are fixed to each other (tuned)
HINGE_SIZES = 0.2, 0.08  # metres of a hinge along its edge and across it, at most (tuned)
HINGE_DISTANCE = 0.03  # metres from the panel's edge to a hinge's middle, at most (tuned)
MOST_FITTINGS = 400  # pieces that are examined round one panel (tuned)


class PanelEdge(NamedTuple):
    """One edge of a panel, which lies to one side along one of its first two axes."""

    axis: int
    sign: float
    pivot: Floats | None = None  # a point of the hinge there, if one is known

    @property
    def signs(self) -> Floats:
        """The edge's middle, as `OrientedBox.at` takes it."""
        return np.asarray(self.sign * np.eye(3)[self.axis])


def _nearby(
    pieces: ScenePieces, own: Sequence[int], panel: OrientedBox, taken: Collection[int]
) -> dict[int, OrientedBox]:
    """Return the boxes, in a panel's axes, of the pieces that lie close round it and that belong to nothing yet."""
    near = [one for one in pieces.within(pieces.box(own, DEEPEST_FITTING)).tolist() if one not in own]
    near = [one for one in near if one not in taken and pieces.objects[pieces.owners[one]].may_move]
    return {one: OrientedBox.round(pieces.triangles([one]), panel.axes) for one in near[:MOST_FITTINGS]}


def fittings_of(pieces: ScenePieces, own: Sequence[int], panel: OrientedBox, taken: Collection[int]) -> list[int]:
    """Return the pieces that are fixed to a panel's faces or set into it, directly or by one another."""
    depth = DEEPEST_FITTING if panel.is_upright else HIGHEST_ON_A_LID
    limits = panel.bounds + np.outer((-1, 1), (OVERHANG, OVERHANG, depth))
    waiting = {
        one: box.bounds
        for one, box in _nearby(pieces, own, panel, taken).items()
        if (box.bounds[0] > limits[0]).all()
        and (box.bounds[1] < limits[1]).all()
        and panel.excess(box.centre)[:2].max() < -EDGE_FITTING
    }
    found, fixed = [], [panel.bounds]
    for low, high in fixed:  # the list grows
        for one in [one for one, box in waiting.items() if max(*(box[0] - high), *(low - box[1])) < TOUCH]:
            found.append(one)
            fixed.append(waiting.pop(one))
    return found


def edge_at(panel: OrientedBox, point: Floats) -> PanelEdge | None:
    """Return the edge of a panel on which a point lies, or None. Of two that meet at a corner, a side counts."""
    excess = panel.excess(point)
    for axis in (0, 1):
        if abs(excess[axis]) < HINGE_DISTANCE and excess.max() < HINGE_DISTANCE:
            return PanelEdge(axis, float(np.sign(panel.offsets(point)[axis])), point)
    return None


def hinged_edge(pieces: ScenePieces, own: Sequence[int], panel: OrientedBox) -> PanelEdge | None:
    """Return the edge of a panel at which two or more hinges are modelled, or None."""
    boxes = _nearby(pieces, own, panel, ())
    boxes |= {one: OrientedBox.round(pieces.triangles([one]), panel.axes) for one in own[1:MOST_FITTINGS]}
    by_edge: dict[tuple[int, float], list[Floats]] = {}
    for box in boxes.values():
        if edge := edge_at(panel, box.centre):
            along, across = box.sizes[1 - edge.axis], box.sizes[[edge.axis, 2]].max()
            if across < HINGE_SIZES[1] and along < HINGE_SIZES[0]:
                by_edge.setdefault(edge[:2], []).append(box.centre)
    for (axis, sign), centres in by_edge.items():
        if np.ptp(panel.offsets(np.array(centres))[:, 1 - axis]) > panel.sizes[1 - axis] / 3:
            return PanelEdge(axis, sign, np.mean(centres, axis=0))
    return None
