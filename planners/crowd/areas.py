"""The areas in which flows start and end, and the spots in them on which agents stand."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..errors import PlanError, Status
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import yaw_matrix
from .ground import CrowdGround

# Lengths are for an adult, and are multiplied by the character's size.
MOST_MARKER_DEPTH = 0.3  # metres that a marker may lie under its ground; tuned
MOST_MARKER_HEIGHT = 3.0  # metres that a marker may lie over its ground; tuned
WIDEST_SPACING = 1.4  # metres between two neighbouring spots, where the area is large enough; tuned
LEAST_GAP = 0.08  # metres between the discs of two agents on neighbouring spots; tuned
BORDER_INSET = 0.15  # metres from a spot to the area's border; tuned
JITTER = 0.45  # the share of the spare spacing by which a spot is moved at random; tuned
SPARE_SPOTS = 1.2  # spots for each agent, while the spacing is still wide; tuned
NODE_DISTANCE = 0.25  # metres from one of the area's nodes within which a spot must lie; tuned
LEAST_CLEARANCE = 0.05  # metres of clearance that a spot needs; tuned
LEAST_SPEED_SHARE = 0.7  # of the area's median speed factor: slower ground, such as a stair, gets no spots; tuned
AREA_PER_AGENT = 1.3  # m² for each agent, in an area round a point; tuned
BASE_RADIUS = 0.4  # metres that are added to the radius of such an area; tuned
USUAL_RADIUS = 0.35  # metres: for wider agents, such an area grows in proportion; tuned


@dataclass(frozen=True, eq=False)
class Area:
    """A part of the ground: what lies under a marker's triangles, or else a circle round a point.

    The circle is as large as its agents need, which is why the methods take their `count`.
    """

    name: str  # as a refusal gives it
    point: Floats  # (3,), in metres
    tree: TriangleTree | None = None  # the marker's triangles, if it has any
    gear_radius: float = 0.0  # metres that the widest agent needs for its gear, which a circle must allow for
    furniture: frozenset[str] | None = None  # the names of its obstacles, if the area is furniture that agents sit on

    def box(self, count: int, size: float) -> Floats:
        """Return the (2, 3) bounds of the area, for characters of some size."""
        if self.tree is not None:
            return np.reshape(self.tree.boxes[0, :6], (2, 3))
        return self.point + np.outer([-1, 1], (1, 1, 0)) * self._radius(count, size)

    def holds(self, ground: CrowdGround, points: Floats, count: int) -> Bools:
        """Tell which of (n, 3) points of the ground are in the area. A floor in between hides a point from it."""
        size = ground.size
        box = self.box(count, ground.size)
        found = np.asarray(((points[:, :2] >= box[0, :2]) & (points[:, :2] <= box[1, :2])).all(axis=1))
        own = points[found]
        tops = own + MOST_MARKER_HEIGHT * size * Z
        if self.tree is None:
            heights = self.point[2] - own[:, 2]
            is_in = length((own - self.point)[:, :2]) <= self._radius(count, size)
        else:
            hits = queries.first_crossing(self.tree, own - MOST_MARKER_DEPTH * size * Z, tops)
            heights = hits.point[:, 2] - own[:, 2]
            is_in = hits.found
        ceilings = queries.first_crossing(ground.walkable.scenery.tree, own + 0.05 * size * Z, tops).distance
        found[found] = is_in & (heights >= -MOST_MARKER_DEPTH * size) & (heights < ceilings - 0.1 * size)
        return found

    def spots(
        self, ground: CrowdGround, nodes: Ints, count: int, radius: float, taken: Floats, rng: np.random.Generator
    ) -> Floats:
        """Return (n, 3) spots for discs of some radius, as far apart as the area allows.

        The spots lie on a jittered hexagonal lattice, near the given `nodes` and clear of the (m, 3) `taken` points.
        The lattice shrinks until there are at least `count`, or until the discs would come too close.
        """
        size = ground.size
        least = 2 * radius + LEAST_GAP * ground.size
        is_one_point = self.tree is None and count == 1
        if is_one_point and (found := self._free_spots(ground, nodes, self.point[None], taken, least)).size:
            return found
        spacing = max(WIDEST_SPACING * size, least)
        box = self.box(count, size)
        box = box.clip(ground.points[nodes].min(axis=0) - size, ground.points[nodes].max(axis=0) + size)
        while True:
            half = int(length((box[1] - box[0])[:2]) / (1.7 * spacing)) + 2
            x, y = np.indices((2 * half, 2 * half)).reshape(2, -1) - half
            places = np.column_stack([x + y % 2 / 2, y * 3**0.5 / 2, 0 * x]) * spacing
            places = places @ yaw_matrix(rng.uniform(0, np.pi) * (spacing > least)) + box.mean(axis=0)
            shifts = yaw_matrix(rng.uniform(0, 2 * np.pi, len(places)))[..., 0] * np.sqrt(rng.random((len(places), 1)))
            places = self._free_spots(ground, nodes, places + JITTER * (spacing - least) * shifts, taken, least)
            corners = places[:, None] + BORDER_INSET * size * yaw_matrix(np.arange(4) * np.pi / 2)[..., 0]
            places = places[self.holds(ground, corners.reshape(-1, 3), count).reshape(-1, 4).all(axis=1)]
            if len(places) >= (SPARE_SPOTS * count if spacing > 1.5 * least else count) or spacing == least:
                return places
            spacing = max(spacing * np.clip((len(places) / (SPARE_SPOTS * count)) ** 0.5, 0.7, 0.95), least)

    def too_small(self, status: Status, fits: int, count: int, is_taken: bool) -> PlanError:
        """Return the refusal for a lack of spots. `is_taken` says that keyed characters or objects are in the area."""
        text = f"{self.name} has room for {fits:,} people, and {count:,} are to stand there."
        advice = ["Make it larger" if self.tree is not None else "Move it to more open ground"]
        if is_taken:
            advice.append("move the keyed characters or objects out of it")
        if fits > 0:
            advice.append("ask for fewer")
        if status == "goal_blocked":
            advice.append("have them leave at the goal")
        elif fits:
            advice.append("have them enter over time")
        listed = f"{', '.join(advice[:-1])}, or {advice[-1]}" if len(advice) > 1 else advice[0]
        return PlanError(status, f"{text[0].upper()}{text[1:]} {listed}.", self.point)

    def without_ground(self, status: Status, ground: CrowdGround) -> PlanError:
        """Return the refusal for an area in which nobody can stand, which names what fills it or hangs over it."""
        volume, scenery = ground.walkable.volume, ground.walkable.scenery
        floor = queries.first_crossing(
            scenery.tree,
            self.point + MOST_MARKER_DEPTH * volume.size * Z,
            self.point - MOST_MARKER_HEIGHT * volume.size * Z,
        )
        heights = np.linspace(volume.sphere_heights[0], volume.height - volume.half_depth, 6)
        near = queries.nearest(scenery.tree, floor.point + heights[:, None] * Z, volume.half_width)
        if floor.found[0] and near.found.any():
            name = scenery.name_of(near.triangle[near.distance.argmin()])
            text = f"'{name}' leaves no room to stand upright in {self.name}. Move the area, or exclude that object."
        else:
            text = f"There is no ground to stand on in {self.name}. Put it on an open floor, or just above one."
        return PlanError(status, text, self.point)

    @staticmethod
    def _free_spots(ground: CrowdGround, nodes: Ints, places: Floats, taken: Floats, least: float) -> Floats:
        """Return those of some places that are walkable, near the `nodes`, and `least` metres from all `taken` points.

        Each is given the height of the ground.
        """
        away, nearest = cKDTree(ground.points[nodes, :2]).query(
            places[:, :2], distance_upper_bound=NODE_DISTANCE * ground.size
        )
        places = places[np.isfinite(away)].copy()
        nearest = nodes[nearest[np.isfinite(away)]]
        places[:, 2] = ground.points[nearest, 2]
        own, clearance = ground.locate(places)
        is_free = (clearance > LEAST_CLEARANCE * ground.size) & (ground.islands[own] == ground.islands[nearest])
        is_free &= ground.grid.speed_factors[own] > LEAST_SPEED_SHARE * np.median(ground.grid.speed_factors[nodes])
        return places[is_free & (cKDTree(taken).query(places)[0] > least)]

    def _radius(self, count: int, size: float) -> float:
        """Return the radius in metres of the circle round a point, for `count` agents of some size."""
        size = max(size, self.gear_radius / USUAL_RADIUS)
        return float(size * (BASE_RADIUS + np.sqrt(AREA_PER_AGENT * count / np.pi)))
