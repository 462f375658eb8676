"""The one degree of freedom of a moving part, and how far the scenery lets it go."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..geometry import queries, rotations
from ..geometry.rotations import length, reject, unit
from ..geometry.tree import TriangleTree
from ..repeatable import arctan2
from .choices import HINGE, SLIDE

SWEEP_STEP = 0.03  # metres that a part's fastest point goes between two tests (tuned)
STOPPING_GAP = 0.015  # metres that it stays short of what it would hit (tuned)
LEAST_TURN = np.radians(8)  # by which keys must turn an object for it to be hinged (tuned)
LEAST_SHIFT = 0.05  # metres by which they must shift it for it to slide (tuned)
MOST_PLAY = 0.02  # metres by which an object may be off its hinge or its rail (tuned)


@dataclass(frozen=True, eq=False)
class Articulation:
    """A hinge or a rail in the world. Its *opening* is in radians or in metres, and is 0 when the part is shut."""

    kind: str
    pivot: Floats  # a point on a hinge's axis
    axis: Floats  # a unit vector: a part opens anticlockwise about it, or along it
    travel: float  # the opening at which it is fully open
    opening: float = 0.0  # as the part stands now

    @classmethod
    def through(cls, moves: Floats, centre: Floats) -> "Articulation | None":
        """Return the articulation on which a part with some centre makes (n, 3, 4) moves, or None if none does."""
        turns, shifts = rotations.to_vector(moves[..., :3]), rotations.transform(moves, centre) - centre
        if length(turns).max() > LEAST_TURN:
            widest = moves[length(turns).argmax()]
            offset = np.linalg.lstsq(np.eye(3) - widest[:, :3], widest[:, 3] + widest[:, :3] @ centre - centre, 1e-4)[0]
            found = cls(HINGE, centre + offset, unit(turns[length(turns).argmax()]), 0.0)
        elif length(shifts).max() > LEAST_SHIFT:
            found = cls(SLIDE, centre, unit(shifts[length(shifts).argmax()]), 0.0)
        else:
            return None
        openings = found.openings_after(moves)
        misses = length(rotations.transform(found.moves_to(openings), centre) - centre - shifts)
        return found.between(openings.min(), openings.max()) if misses.max() < MOST_PLAY else None

    @property
    def is_hinge(self) -> bool:
        return self.kind == HINGE

    def draws_out(self, normal: Floats) -> bool:
        """Tell whether a front that faces along a unit vector comes out as a drawer's does, and not sideways."""
        return not self.is_hinge and abs(float(self.axis @ normal)) > np.sqrt(0.5)

    def between(self, low: float, high: float) -> "Articulation":
        """Return this articulation with a range, given from where the part stands. It is shut at the nearer end."""
        if abs(low) <= abs(high):
            return replace(self, travel=float(high - low), opening=float(-low))
        return replace(self, axis=-self.axis, travel=float(high - low), opening=float(high))

    def moves_to(self, openings: Floats | float) -> Floats:
        """Return the (..., 3, 4) moves in the world that take the part from where it stands to some openings."""
        changes = np.multiply.outer(np.subtract(openings, self.opening), self.axis)
        if self.is_hinge:
            return rotations.about(rotations.from_vector(changes), self.pivot)
        return rotations.frame(rotations.from_vector(0 * changes), changes)

    def openings_after(self, moves: Floats) -> Floats:
        """Return the openings that are nearest to where some (..., 3, 4) moves take the part."""
        if not self.is_hinge:
            return np.asarray(self.opening + (rotations.transform(moves, self.pivot) - self.pivot) @ self.axis)
        spoke = unit(reject(np.eye(3)[np.abs(self.axis).argmin()], self.axis))
        turned = rotations.rotate(moves, spoke)
        return self.opening + arctan2(turned @ rotations.cross(self.axis, spoke), turned @ spoke)

    def velocities(self, points: Floats) -> Floats:
        """Return the metres, as vectors, that some points of the part go for a unit of opening."""
        return rotations.cross(self.axis, points - self.pivot) if self.is_hinge else self.axis + 0 * points

    def free_opening(self, points: Floats, tree: TriangleTree, goal: float) -> tuple[float, int]:
        """Return how far toward an opening (n, 3) points of the part can go, and the triangle that stops them or -1."""
        step = SWEEP_STEP / float(length(self.velocities(points)).max(initial=SWEEP_STEP))
        openings = np.linspace(self.opening, goal, 2 + int(abs(goal - self.opening) / step))
        places = rotations.transform(self.moves_to(openings)[:, None], points)
        hits = queries.first_crossing(tree, places[:-1], places[1:])
        if not hits.found.any():
            return goal, -1
        shares = hits.distance / np.maximum(length(np.diff(places, axis=0)).ravel(), 1e-12)
        steps = np.where(hits.found, np.arange(len(shares)) // len(points) + shares, np.inf)
        free = np.interp(steps.min() - STOPPING_GAP / SWEEP_STEP, np.arange(len(openings)), openings)
        return float(free), int(hits.triangle[steps.argmin()])
