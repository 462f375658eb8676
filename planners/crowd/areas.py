"""Where a flow starts or ends, and spots in there for people to stand on."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..errors import PlanError, Status
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import turned
from .ground import CrowdGround

# Metres in an adult.
SUNK, FLOATS = 0.3, 3.0  # how far a marker may lie under its ground, and over it
AIRY, APART, INSET = 1.4, 0.08, 0.15  # between two spots at most, between two bodies at least, and from the border
EACH = 1.3  # m² round a point, for each person
WIDE = 0.35  # the radius of a person for whom that is just enough


@dataclass(frozen=True, eq=False)
class Area:
    """The ground under a marker's triangles, or else as much of it round a point as its people need."""

    name: str
    point: Floats
    tree: TriangleTree | None = None
    girth: float = 0.0  # the radius of its widest person, for whom the ground round a point must have room

    def box(self, count: int, size: float) -> Floats:
        if self.tree is not None:
            return np.reshape(self.tree.boxes[0, :6], (2, 3))
        return self.point + np.outer([-1, 1], (1, 1, 0)) * self._radius(count, size)

    def holds(self, ground: CrowdGround, points: Floats, count: int) -> Bools:
        """Whether (n, 3) points of the ground are in it. A floor between hides a point from its marker."""
        size, box = ground.size, self.box(count, ground.size)
        found = np.asarray(((points[:, :2] >= box[0, :2]) & (points[:, :2] <= box[1, :2])).all(axis=1))
        own = points[found]
        tops = own + FLOATS * size * Z
        if self.tree is None:
            heights = self.point[2] - own[:, 2]
            is_in = length((own - self.point)[:, :2]) <= self._radius(count, size)
        else:
            hits = queries.first_crossing(self.tree, own - SUNK * size * Z, tops)
            heights, is_in = hits.point[:, 2] - own[:, 2], hits.found
        ceilings = queries.first_crossing(ground.terrain.scenery.tree, own + 0.05 * size * Z, tops).distance
        found[found] = is_in & (heights >= -SUNK * size) & (heights < ceilings - 0.1 * size)
        return found

    def spots(
        self, ground: CrowdGround, nodes: Ints, count: int, radius: float, taken: Floats, rng: np.random.Generator
    ) -> Floats:
        """At least `count` if it can, as far apart as it allows, on some of its nodes and clear of (n, 3) points."""
        size, least = ground.size, 2 * radius + APART * ground.size
        if (
            self.tree is None
            and count == 1
            and (found := self._clear(ground, nodes, self.point[None], taken, least)).size
        ):
            return found
        spacing, box = max(AIRY * size, least), self.box(count, size)
        box = box.clip(ground.points[nodes].min(axis=0) - size, ground.points[nodes].max(axis=0) + size)
        while True:
            half = int(length((box[1] - box[0])[:2]) / (1.7 * spacing)) + 2
            x, y = np.indices((2 * half, 2 * half)).reshape(2, -1) - half
            places = np.column_stack([x + y % 2 / 2, y * 3**0.5 / 2, 0 * x]) * spacing
            places = places @ turned(rng.uniform(0, np.pi) * (spacing > least)) + box.mean(axis=0)
            shifts = turned(rng.uniform(0, 2 * np.pi, len(places)))[..., 0] * np.sqrt(rng.random((len(places), 1)))
            places = self._clear(ground, nodes, places + 0.45 * (spacing - least) * shifts, taken, least)
            corners = places[:, None] + INSET * size * turned(np.arange(4) * np.pi / 2)[..., 0]
            places = places[self.holds(ground, corners.reshape(-1, 3), count).reshape(-1, 4).all(axis=1)]
            if len(places) >= (1.2 * count if spacing > 1.5 * least else count) or spacing == least:
                return places
            spacing = max(spacing * np.clip((len(places) / (1.2 * count)) ** 0.5, 0.7, 0.95), least)

    def too_small(self, status: Status, fits: int, count: int, is_taken: bool) -> PlanError:
        """Return the refusal for a lack of spots. `is_taken` says that keyed characters or objects are in the area."""
        text = f"{self.name} has room for {fits:,} people, and {count:,} are to stand there."
        advice = ["Make it larger" if self.tree is not None else "Move it to more open ground"]
        advice += ["move the keyed characters or objects out of it"] * is_taken + ["ask for fewer"] * (fits > 0)
        if status == "goal_blocked":
            advice.append("have them leave at the goal")
        elif fits:
            advice.append("have them enter over time")
        listed = f"{', '.join(advice[:-1])}, or {advice[-1]}" if len(advice) > 1 else advice[0]
        return PlanError(status, f"{text[0].upper()}{text[1:]} {listed}.", self.point)

    def without_ground(self, status: Status, ground: CrowdGround) -> PlanError:
        """Return the refusal for an area in which nobody can stand, which names what fills it or hangs over it."""
        volume, scenery = ground.terrain.volume, ground.terrain.scenery
        grid = queries.first_crossing(
            scenery.tree, self.point + SUNK * volume.size * Z, self.point - FLOATS * volume.size * Z
        )
        heights = np.linspace(volume.levels[0], volume.height - volume.half_depth, 6)
        near = queries.nearest(scenery.tree, grid.point + heights[:, None] * Z, volume.half_width)
        if grid.found[0] and near.found.any():
            name = scenery.name_of(near.triangle[near.distance.argmin()])
            text = f"'{name}' leaves no room to stand upright in {self.name}. Move the area, or exclude that object."
        else:
            text = f"There is no ground to stand on in {self.name}. Put it on an open floor, or just above one."
        return PlanError(status, text, self.point)

    @staticmethod
    def _clear(ground: CrowdGround, nodes: Ints, places: Floats, taken: Floats, least: float) -> Floats:
        away, nearest = cKDTree(ground.points[nodes, :2]).query(places[:, :2], distance_upper_bound=0.25 * ground.size)
        places, nearest = places[np.isfinite(away)].copy(), nodes[nearest[np.isfinite(away)]]
        places[:, 2] = ground.points[nearest, 2]
        own, clearance = ground.locate(places)
        is_free = (clearance > 0.05 * ground.size) & (ground.islands[own] == ground.islands[nearest])
        is_free &= ground.grid.speed_factors[own] > 0.7 * np.median(
            ground.grid.speed_factors[nodes]
        )  # not on stairs, if it can be
        return places[is_free & (cKDTree(taken).query(places)[0] > least)]

    def _radius(self, count: int, size: float) -> float:
        size = max(size, self.girth / WIDE)
        return float(size * (0.4 + np.sqrt(EACH * count / np.pi)))
