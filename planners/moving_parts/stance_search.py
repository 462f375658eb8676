"""Search for where to stand while a part moves, over the floor position, the facing and the part's opening.

This follows Chitta, Cohen and Likhachev (2010): the arm is not searched, but each stance is priced by whether the
handhold is within its easy reach. The opening only goes one way, so the search is dynamic programming over it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.skeleton import MIRRORS
from ..geometry import rotations
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..progress import Progress
from ..repeatable import arctan2
from .floor_space import CELL, YAWS, FloorSpace
from .handholds import Handhold
from .trunk import EASY_BEARING, TrunkPoses, body_axes

STAGE_TRAVEL = 0.12  # metres in an adult that the handhold goes from one stage to the next (tuned)
FURTHEST = 1.05  # metres in an adult from a stance to the handhold, seen from above (tuned)
NEAREST = 0.33  # the least such distance (tuned)
EXTENSIONS = 0.52, 0.95  # the least and the most share of its length that the arm may have (tuned)
BEARINGS = np.radians((-38, 100))  # outward from straight ahead, between which the handhold must lie (tuned)
BEARING_SPREAD = np.radians(42)  # from the easiest bearing, which costs one unit (tuned)
# Radians from the surface's normal, within which the arm must come at each kind of handhold (tuned).
INCIDENCES = {"bar": np.radians(62), "knob": np.radians(66), "face": np.radians(72), "edge": np.radians(125)}
ELBOW_RADIUS = 0.045  # metres in an adult (tuned)
ELBOW_DROP = 0.07  # metres in an adult by which it hangs below the line from the shoulder to the wrist (tuned)
ELBOW_FLARE = 0.07  # the same outward (tuned)
KNEE_ROOM = 0.19  # metres in an adult between a crouching knee and the line of the arm that passes it (tuned)
KNEE_COST = 14.0  # of having none (tuned)
STEP_COSTS = 7.0, 10.0, 16.0  # of a metre in an adult forward, backward and sideways (tuned)
HASTE_COST = 22.0  # of its square within one stage, which spreads the steps over the stages (tuned)
TURN_COSTS = 0.0, 0.45, 1.5  # of turning by none, one and two of the lattice's yaws within a stage (tuned)
APPROACH_COST = 2.5  # of a metre in an adult from where the character comes (tuned)
ONWARD_COST = 8.0  # of a metre in an adult that is left to walk afterwards (tuned)
HEADING_COST = 1.4  # of a squared radian between the facing and the way on which it comes or goes on (tuned)
STANDING_BONUS = 2.0  # by which a way without steps may cost more (tuned)
WADDLING_COST = 30.0  # of taking steps with a handhold at the floor, which needs a deep crouch (tuned)
LOW_HANDHOLD = 0.8  # leg lengths above the floor at which that has fallen to nothing (tuned)
STAYING_BONUS = 9.0  # the same for staying where it stands (tuned)
STAYING_SLACK = 0.06  # metres in an adult by which that may miss the limits, as the model is rough (tuned)
SHUNNED_RADIUS = 0.2  # metres in an adult round a stance that has failed (tuned)
SHUNNED_COST = 2.5  # at each stage (tuned)
SHIFTS = [
    shift for shift in product(range(-3, 4), repeat=2) if np.hypot(shift[0], shift[1]) < 3.2
]  # cells within one stage


class Release(NamedTuple):
    """One way to finish: the opening at which the hand lets go, and that to which the part swings on by itself."""

    opening: float
    final: float
    cost: float = 0.0


@dataclass(frozen=True, eq=False)
class StanceTrack:
    """The stances from which one hand moves a part, one for each stage."""

    handhold: Handhold
    side: str
    points: Floats  # (stages, 3)
    yaws: Floats
    openings: Floats
    final: float  # the opening at which the part comes to rest
    cost: float
    onward: Floats = field(default_factory=lambda: np.empty((0, 3)))  # the (n, 3) way on from the last stance


@dataclass(frozen=True, eq=False)
class StanceSearch:
    """The search for one opening or closing."""

    floor: FloorSpace
    releases: Sequence[Release]  # the one that is held longest comes first
    origin: Floats  # from where the character comes
    stance: tuple[Floats, float] | None  # its position and yaw, if it stands still near the part
    onward: Floats | None  # where it is going afterwards, if that is through the doorway
    last_side: float  # the side of the shut part on which it must end, as a sign along the front's normal, or 0
    first_yaw: float  # the way that it faces now, if it is near the part, or else NaN
    last_yaw: float  # the way that it would rather face in the end, or NaN

    def track(
        self, handhold: Handhold, side: str, least_gap: float, shunned: Sequence[Floats], progress: Progress
    ) -> StanceTrack | None:
        """Return the cheapest track for a hand on a handhold that keeps some metres in an adult clear, or None."""
        floor, size, articulation = self.floor, self.floor.size, self.floor.part.articulation
        change = self.releases[0].opening - articulation.opening
        count = max(
            round(abs(change) * float(length(articulation.velocities(handhold.point))) / size / STAGE_TRAVEL), 2
        )
        openings = articulation.opening + change * np.linspace(0, 1, count + 1)
        grid = np.broadcast_to(floor.points[:, :, None], (*floor.points.shape[:2], YAWS, 3))
        yaws = np.broadcast_to(floor.yaws, grid.shape[:3])
        totals, still = list[Floats](), [self._start_costs]  # by stage: the least costs with steps, and without
        for opening in openings:
            progress.tick()
            before = _spread(totals[-1], self._step_costs) if totals else still[0]
            is_open = np.isfinite(before) & floor.has_ground[..., None]
            costs = np.full(before.shape, np.inf, np.float32)
            costs[is_open] = self._costs(handhold, side, grid[is_open], yaws[is_open], opening, least_gap, shunned)
            if np.isinf(costs).all():
                break
            totals.append(before + costs)
            still.append(still[-1] + costs)
        found = list(self._finishes(handhold, side, openings, totals, still[1:]))
        found += filter(None, [self._staying(handhold, side, openings, least_gap, shunned)])
        return min(found, key=lambda track: track.cost, default=None)

    def _finishes(
        self, handhold: Handhold, side: str, openings: Floats, totals: list[Floats], still: list[Floats]
    ) -> Iterator[StanceTrack]:
        """Yield for each release the cheapest track with steps, and the cheapest without."""
        floor = self.floor
        waddling = WADDLING_COST * max(
            1 - (handhold.point[2] - floor.level) / floor.model.measures.leg / LOW_HANDHOLD, 0
        )
        for release in self.releases:
            if (last := max(int(np.abs(openings - release.opening).argmin()), 1)) >= len(totals):
                continue
            ends = self._end_costs(release.final, np.isfinite(totals[last])) + release.cost + handhold.cost
            for costs, takes_steps in (
                (totals[last] + ends + waddling, True),
                (still[last] + ends - STANDING_BONUS, False),
            ):
                if np.isfinite(costs.min()):
                    nodes = [np.unravel_index(costs.argmin(), costs.shape)]
                    for stage in range(last - 1, -1, -1):
                        nodes.append(
                            _came_from(totals[stage], self._step_costs, nodes[-1]) if takes_steps else nodes[-1]
                        )
                    rows, columns, facings = np.array(nodes[::-1]).T
                    way = self._way_on(release.final, rows[-1], columns[-1])
                    held = np.linspace(openings[0], release.opening, last + 1)
                    stances = floor.points[rows, columns], np.unwrap(floor.yaws[facings]), held
                    yield StanceTrack(handhold, side, *stances, release.final, float(costs.min()), way)

    def _staying(
        self, handhold: Handhold, side: str, openings: Floats, least_gap: float, shunned: Sequence[Floats]
    ) -> StanceTrack | None:
        """Return the track on which the character stays as it stands, or None."""
        if self.stance is None or self.onward is not None or self.last_side * self._side_of(self.stance[0]) < 0:
            return None
        point, yaw = self.stance[0][None], np.array([self.stance[1]])
        cost = sum(
            self._costs(handhold, side, point, yaw, one, least_gap, shunned, STAYING_SLACK)[0] for one in openings
        )
        stances = np.repeat(point, len(openings), axis=0), np.repeat(yaw, len(openings)), openings
        track = StanceTrack(handhold, side, *stances, self.releases[0].final, cost + handhold.cost - STAYING_BONUS)
        return track if np.isfinite(cost) else None

    def _costs(
        self,
        handhold: Handhold,
        side: str,
        points: Floats,
        yaws: Floats,
        opening: float,
        least_gap: float,
        shunned: Sequence[Floats],
        slack: float = 0.0,
    ) -> Floats:
        """Return the cost of holding the part at an opening from each of n stances. It is infinite where that fails.

        With some `slack`, in metres in an adult, a stance fails only if it misses by that much.
        """
        floor, size, move = self.floor, self.floor.size, self.floor.part.articulation.moves_to(opening)
        handhold = handhold.at(opening)
        target, out = rotations.transform(move, handhold.point), rotations.rotate(move, handhold.out)
        found, distances = np.full(len(points), np.inf), length((target - points)[:, :2])
        rows = np.flatnonzero((distances > (NEAREST - slack) * size) & (distances < FURTHEST * size))
        bearings = MIRRORS[side] * wrapped(yaw_of(target - points[rows]) - yaws[rows])
        is_kept = (bearings > BEARINGS[0]) & (bearings < BEARINGS[1])
        rows, bearings = rows[is_kept], bearings[is_kept]
        axes = body_axes(yaws[rows])
        trunks, costs, extensions = floor.model.reaching(
            rotations.rotate(axes, target - points[rows]), side, handhold.hand_length
        )
        shoulders = points[rows] + rotations.rotate(rotations.transposed(axes), floor.model.shoulders(trunks, side))
        toward = unit((shoulders - target) * (1, 1, 0) + 0.05 * size * out)
        incidences = np.abs(arctan2(rotations.cross(toward, out)[:, 2], toward @ out)) * floor.part.stays_upright
        costs += ((bearings - EASY_BEARING) / BEARING_SPREAD) ** 2 + 2 * (incidences / INCIDENCES[handhold.kind]) ** 3
        is_kept = (
            (extensions > EXTENSIONS[0] - slack)
            & (extensions < EXTENSIONS[1] + slack)
            & (incidences < INCIDENCES[handhold.kind])
        )
        rows, costs, shoulders = rows[is_kept], costs[is_kept], shoulders[is_kept]
        wrists = target + handhold.hand_length * size * unit(unit(shoulders - target) + 0.8 * out)
        elbows = (shoulders + wrists) / 2 + size * (MIRRORS[side] * ELBOW_FLARE * left_of(yaws[rows]) - ELBOW_DROP * Z)
        arms = np.stack([elbows, 0.25 * shoulders + 0.75 * wrists], axis=1)
        trunks = TrunkPoses(*(column[is_kept] for column in trunks))
        knees = points[rows] + rotations.rotate(
            rotations.transposed(axes[is_kept]), floor.model.knees(trunks, MIRRORS[side])
        )
        lines = unit(wrists - shoulders)
        apart = length(rotations.reject(knees - shoulders, lines)) + np.maximum(
            ((knees - wrists) * lines).sum(axis=1), 0
        )
        costs += KNEE_COST * np.maximum(1 - apart / (KNEE_ROOM * size), 0)
        gaps = floor.gaps(points[rows], yaws[rows], trunks, opening)
        costs += floor.crowding(gaps, least_gap - slack)
        costs += 0.5 * floor.crowding(floor.room(arms, opening).min(axis=1) - ELBOW_RADIUS * size, -slack)
        for place in shunned:
            costs += SHUNNED_COST * np.maximum(1 - length((points[rows] - place)[:, :2]) / (SHUNNED_RADIUS * size), 0)
        found[rows] = costs
        return found

    def _side_of(self, points: Floats) -> Floats:
        return np.sign(self.floor.part.shut_front.offsets(points)[..., 2])

    @cached_property
    def _start_costs(self) -> Floats:
        """The cost of walking up to each stance. A shut door is not passed on the way."""
        floor, part = self.floor, self.floor.part
        ways = (floor.points - self.origin) * (1, 1, 0) / floor.size
        turns = wrapped(floor.yaws - yaw_of(ways)[..., None]) * np.minimum(length(ways), 1)[..., None]
        costs = APPROACH_COST * length(ways)[..., None] + HEADING_COST * turns**2
        costs = costs + HEADING_COST * np.nan_to_num(wrapped(floor.yaws - self.first_yaw)) ** 2 / 2
        if part.is_passage and part.articulation.opening * part.lever < 3 * floor.model.measures.volume.half_depth:
            costs[self._side_of(floor.points) != self._side_of(self.origin)] = np.inf
        return np.asarray(costs, np.float32)

    def _end_costs(self, final: float, is_wanted: np.ndarray) -> Floats:
        """Return the cost of ending on each stance of a mask: standing upright by the part, and walking on."""
        floor = self.floor
        rows, columns, facings = np.nonzero(is_wanted)
        points, yaws, upright = floor.points[rows, columns], floor.yaws[facings], np.zeros(len(rows))
        costs = floor.crowding(floor.gaps(points, yaws, TrunkPoses(upright, upright, upright), final), 0.0)
        costs[self.last_side * self._side_of(points) < 0] = np.inf
        costs += HEADING_COST * np.nan_to_num(wrapped(yaws - self.last_yaw)) ** 2 / 2
        if self.onward is not None:
            distances, following = self._ways(final)
            nodes = rows * floor.points.shape[1] + columns
            for _ in range(3):
                nodes = np.where(following[nodes] < 0, nodes, following[nodes])
            turns = wrapped(yaws - yaw_of(floor.points.reshape(-1, 3)[nodes] - points))
            costs += ONWARD_COST * distances[rows, columns] / floor.size + HEADING_COST * turns**2
        found = np.full(is_wanted.shape, np.inf, np.float32)
        found[is_wanted] = costs
        return found

    def _ways(self, final: float) -> tuple[Floats, np.ndarray]:
        assert self.onward is not None
        if final not in self._known_ways:
            self._known_ways[final] = self.floor.ways_to(self.onward, final)
        return self._known_ways[final]

    @cached_property
    def _known_ways(self) -> dict[float, tuple[Floats, np.ndarray]]:
        return {}

    def _way_on(self, final: float, row: int, column: int) -> Floats:
        """Return the (n, 3) points that lead on from a stance, which are none if it is not to go on."""
        nodes = [row * self.floor.points.shape[1] + column]
        while self.onward is not None and (following := self._ways(final)[1][nodes[-1]]) >= 0:
            nodes.append(following)
        return np.asarray(self.floor.points.reshape(-1, 3)[nodes[1:]])

    @cached_property
    def _step_costs(self) -> Floats:
        """The (shifts, yaws) cost of each of `SHIFTS` for a body that faces each way."""
        floor = self.floor
        cells = floor.points[[1, 0], [0, 1]] - floor.points[0, 0]
        moves = np.array(SHIFTS) @ cells / floor.size
        ahead, aside = moves @ ahead_of(floor.yaws).T, moves @ left_of(floor.yaws).T
        costs = np.hypot(ahead * np.where(ahead > 0, *STEP_COSTS[:2]), aside * STEP_COSTS[2])
        return np.asarray(costs + HASTE_COST * (CELL * length(np.array(SHIFTS)))[:, None] ** 2, np.float32)


def _spread(totals: Floats, step_costs: Floats) -> Floats:
    """Return the least cost of getting to each stance in one stage, by a shift and then a turn."""
    is_reached = np.asarray(np.isfinite(totals).any(axis=2))
    (top, bottom), (left, right) = (np.flatnonzero(is_reached.any(axis=axis))[[0, -1]] + (0, 1) for axis in (1, 0))
    shifted = np.full(np.add(totals.shape, (6, 6, 0)), np.inf, np.float32)
    for (down, across), costs in zip(SHIFTS, step_costs, strict=True):
        window = shifted[top + 3 + down : bottom + 3 + down, left + 3 + across : right + 3 + across]
        np.minimum(window, totals[top:bottom, left:right] + costs, out=window)
    shifted = shifted[3:-3, 3:-3]
    turns = range(1 - len(TURN_COSTS), len(TURN_COSTS))
    return np.asarray(np.min([np.roll(shifted, turn, axis=2) + np.float32(TURN_COSTS[abs(turn)]) for turn in turns], 0))


def _came_from(totals: Floats, step_costs: Floats, node: tuple[np.intp, ...]) -> tuple[np.intp, ...]:
    """Return the stance of a stage from which `_spread` got to a stance of the next."""
    turns = np.arange(1 - len(TURN_COSTS), len(TURN_COSTS))
    facings, (rows, columns) = (node[2] - turns) % YAWS, (np.subtract(node[:2], SHIFTS) % totals.shape[:2]).T
    costs = totals[rows[:, None], columns[:, None], facings] + step_costs[:, facings] + np.take(TURN_COSTS, abs(turns))
    shift, turn = np.unravel_index(costs.argmin(), costs.shape)
    return np.intp(rows[shift]), np.intp(columns[shift]), np.intp(facings[turn])
