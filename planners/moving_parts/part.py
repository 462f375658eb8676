"""A moving part as the planners of a motion take it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import length, reject
from ..geometry.tree import TriangleTree
from .articulation import Articulation
from .shapes import OrientedBox, PanelHandle, handles_on, surface_points

SWEPT_POINTS = 900  # points of a part's surface by which it is swept (tuned)
RUBBING = 0.008  # metres by which its edges may rub on its frame (tuned)
SILL = 0.035  # metres at the foot of a door, which may be sunk in the floor's finish (tuned)
HINGE_ROOM = 0.09  # metres round a hinge, within which the leaf may touch its frame (tuned)
SHUT_WITHIN = 0.03  # metres that the free edge of a part may be from its frame, for that to count as shut (tuned)


@dataclass(frozen=True, eq=False)
class Part:
    """A door, a drawer or a lid, where it stands as a motion begins."""

    name: str
    names: frozenset[str]  # of the obstacles that move with it, what lies in it included
    triangles: Floats  # (n, 3, 3) of the part itself and of its handles
    articulation: Articulation
    front: OrientedBox  # the leaf, or a drawer's front. Its last axis points to where it opens
    is_passage: bool = False  # whether people walk through it

    @property
    def is_drawer(self) -> bool:
        return self.articulation.draws_out(self.front.axes[2])

    @property
    def stays_upright(self) -> bool:
        """Whether its front does, which is not so for a lid or a flap."""
        return self.front.is_upright and (not self.articulation.is_hinge or abs(float(self.articulation.axis[2])) > 0.9)

    @cached_property
    def handles(self) -> list[PanelHandle]:
        """Its handles. Those inside a drawer are none."""
        return [one for one in handles_on(self.front, self.triangles) if one.sign > 0 or not self.is_drawer]

    @cached_property
    def boxes(self) -> list[OrientedBox]:
        """A few boxes that hold it, for quick tests."""
        if self.is_drawer:
            return [OrientedBox.round(self.triangles, self.front.axes)]
        return [self.front, *(handle.box for handle in self.handles[:2])]

    @cached_property
    def lever(self) -> float:
        """The metres that its fastest point goes for a unit of opening."""
        return float(length(self.articulation.velocities(self.triangles)).max())

    @cached_property
    def shut_front(self) -> OrientedBox:
        """Where its `front` is when it is shut."""
        return self.front.moved(self.articulation.moves_to(0.0))

    @cached_property
    def swept_points(self) -> Floats:
        """The (n, 3) points that must not pass through anything. A drawer's tray runs in its housing and has none."""
        front, articulation = self.front, self.articulation
        offsets = front.offsets(surface_points(self.triangles, SWEPT_POINTS))
        rim = front.sizes / 2 - RUBBING
        offsets[:, :2] = offsets[:, :2].clip(-rim[:2] + (0, SILL * self.is_passage), rim[:2])
        is_in_front = np.abs(offsets[:, 2]) < front.sizes[2] / 2 + RUBBING
        offsets[is_in_front, 2] *= 0.5
        points = front.at(0, offsets[offsets[:, 2] > -front.sizes[2]] if self.is_drawer else offsets)
        if not articulation.is_hinge:
            return points
        return points[length(reject(points - articulation.pivot, articulation.axis)) > min(HINGE_ROOM, self.lever / 4)]

    def free_opening(self, tree: TriangleTree, goal: float) -> tuple[float, int]:
        """Return how far toward an opening it can go among some scenery, and the triangle that stops it or -1."""
        free, triangle = self.articulation.free_opening(self.swept_points, tree, goal)
        return (goal, -1) if goal < self.articulation.opening and self.is_about(free, goal) else (free, triangle)

    def is_about(self, opening: float, other: float) -> bool:
        """Tell whether two openings are as good as the same."""
        return abs(opening - other) * self.lever < SHUT_WITHIN
