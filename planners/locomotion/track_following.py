"""Place footprints that keep a body on a timed track, such as the track of its disc in a crowd.

`footprint_search` is free to choose its times. Here they are given, so what remains is a shortest path over the keys on
which the body is above a foot. The cost weighs a step's natural duration against the same footholds and limits, and so
keeps to the treads of a stair. Side-steps and back-steps follow from the track's facing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, left_of
from ..progress import Progress
from .footholds import FIRM, try_footholds
from .footprint_search import FAILED_FOOTPRINT_COST, FAILED_FOOTPRINT_RADIUS
from .footprints import INITIAL_FOOTPRINTS, LEAD_TIME, Footprints, with_lifts
from .initial_stance import InitialStance
from .step_candidates import MAX_STEP_LENGTH, MAX_STEP_WIDTH, feet_apart
from .walker import SIDE_SIGNS, Walker

MIN_STEP_TIME = 0.36  # seconds in an adult (tuned)
MAX_STEP_TIME = 1.0  # seconds in an adult (tuned)
MAX_NATURAL_STEP_TIME = 0.66  # seconds in an adult that a step prefers to take, however slow the track is (tuned)
CLOSING_STEP_TIME = 0.45  # seconds in an adult for the step that brings the feet together (tuned)
MIN_PAUSE = 1.0  # seconds in an adult for which the track must rest before the walker stands (tuned)
MOVING_SPEED = 0.04  # m/s in an adult above which the track counts as moving (tuned)
MAX_DRIFT = 0.03  # metres in an adult that the track may move without a step (tuned)
EARLY_LANDING = 0.13  # share of a step by which a foot lands before the step's middle (tuned)
FOOT_LAG = 0.065  # seconds of travel by which a footprint lies behind the body that passes over it (tuned)
# A foot's travel in metres in an adult, and the most seconds that it is in the air for that (tuned).
SWING_TIMES = (0.2, 1.2), (0.34, 0.62)
TIMING_COST = 14.0  # energy per squared relative error of a step's duration; an ordinary step takes 2 (tuned)
BAD_FOOTHOLD_COST = 25.0  # energy of a foothold that is not firm (tuned)
OVERREACH_COST = 300.0  # energy per squared leg length by which a step is too long or too wide (tuned)
MAX_TOE_IN = np.radians(16)  # radians by which the feet may point toward each other (tuned)
MAX_TOE_OUT = np.radians(80)  # radians by which the feet may point apart (tuned)
# Metres in an adult ahead and outward by which a footprint may move to find a firm foothold (tuned).
NUDGES = np.array([(along, out) for along in np.linspace(-0.16, 0.16, 17) for out in (0, -0.04, 0.04, 0.08)])


@dataclass(frozen=True, eq=False)
class TrackFollower:
    """A planner of footprints for a body whose position and facing are given on every key."""

    tree: TriangleTree
    walker: Walker
    initial_stance: InitialStance
    places: Floats  # (keys, 3) on the ground
    yaws: Floats  # (keys,) radians
    interval: float
    penalised_footprints: list[Floats]  # footprints that have led to a collision

    def footprints(self, progress: Progress) -> Footprints:
        """Return the timed footprints that follow the track."""
        time_scale = self.walker.time_scale / self.interval
        last = len(self.places) - 1
        sides = list[int]()
        keys = list[int]()
        lands = list[float]()
        is_standing = list[bool]()
        for first, final in self._bouts():
            progress.tick()
            moments, side = self._steps(first, final)
            times = np.diff(moments)
            own = np.append(moments[:-1] + (0.5 - EARLY_LANDING) * times, 0)
            own[0] = max(own[0], moments[0] + 0.2 * time_scale)
            own[-1] = max(own[-2] + CLOSING_STEP_TIME * time_scale, final + 0.1 * time_scale)
            sides += ((side + np.arange(len(own))) % 2).tolist()
            keys = [*keys, *moments[1:].tolist(), final]
            lands = [*lands, *own.tolist()]
            is_standing += [False] * (len(own) - 2) + [True, True]
        if not sides:
            return self.initial_stance.followed_by(*(np.empty((0, *shape)) for shape in ((), (3,), (), (3,), (), ())))
        side_of = np.array(sides)
        key_of = np.minimum(keys, last)
        points, yaws = self._separated(side_of, *self._nominal_footprints(side_of, key_of, np.array(is_standing)))
        points, normals = self._grounded(side_of, points, yaws)
        first_landing = round((LEAD_TIME + 0.35) * time_scale)
        least = np.ceil(0.9 * MIN_STEP_TIME * time_scale) * np.arange(len(lands)) + first_landing
        landings = least + np.maximum.accumulate(np.maximum(np.rint(lands) - least, 0))
        return self._with_lifts(
            self.initial_stance.followed_by(side_of, points, yaws, normals, landings, 0 * landings - 1)
        )

    def _with_lifts(self, footprints: Footprints) -> Footprints:
        """Set the lift keys. With time to spare both feet stay down, as when people shuffle on in a queue."""
        footprints = with_lifts(footprints, self.walker, False, self.interval, False)
        own = np.arange(INITIAL_FOOTPRINTS, len(footprints))
        offsets = (
            footprints.points[own]
            - footprints.points[[footprints.before(index, footprints.sides[index]) for index in own.tolist()]]
        )
        distances = length(offsets * (1, 1, 2.5)) / self.walker.measures.step_scale
        swings = np.interp(distances, *SWING_TIMES) * self.walker.time_scale
        lifts = np.maximum(footprints.lifts[own], footprints.lands[own] - np.ceil(swings / self.interval).astype(int))
        return replace(footprints, lifts=np.append(footprints.lifts[:INITIAL_FOOTPRINTS], lifts))

    @cached_property
    def _velocities(self) -> Floats:
        return np.gradient(self.places * (1, 1, 0), self.interval, axis=0)

    def _bouts(self) -> list[tuple[int, int]]:
        """Return the first and last key of each bout of stepping. Between two bouts the feet stand together."""
        time_scale = self.walker.time_scale
        last = len(self.places) - 1
        moving = np.flatnonzero(length(self._velocities) > MOVING_SPEED * time_scale)
        found = []
        rest = self.places[0]
        least = int(np.ceil(MIN_STEP_TIME * time_scale / self.interval))
        for run in np.split(moving, np.flatnonzero(np.diff(moving) * self.interval > MIN_PAUSE * time_scale) + 1):
            if (
                len(run)
                and length((self.places[run] - rest)[:, :2]).max() > MAX_DRIFT * self.walker.measures.step_scale
            ):
                final = min(max(run[-1], run[0] + least), last)
                found.append((int(max(min(run[0], final - least), 0)), int(final)))
                rest = self.places[final]
        return [(first, final) for first, final in found if final - first >= least]

    def _nominal_footprints(self, sides: Ints, keys: Ints, is_standing: Floats | bool = False) -> tuple[Floats, Floats]:
        """Return the points and yaws at which feet belong while the body is over them on some keys."""
        measures = self.walker.measures
        velocities = self._velocities[keys] * np.logical_not(is_standing)[..., None]
        widths = np.interp(length(velocities) / self.walker.time_scale, (0.15, 0.7), measures.ankle_offsets[::-1])
        points = self.places[keys] + (SIDE_SIGNS[sides] * widths)[:, None] * left_of(self.yaws[keys])
        points -= FOOT_LAG * velocities + 0.03 * measures.size * ahead_of(self.yaws[keys])
        return points, self.yaws[keys] + SIDE_SIGNS[sides] * self.walker.toe_out

    @cached_property
    def _foothold_table(self) -> tuple[Floats, Floats]:
        """The (2, keys) energy and ground height of standing on each foot on each key. Open ground is not tested."""
        measures = self.walker.measures
        places = self.places
        costs = np.zeros((2, len(places)))
        heights = np.tile(places[:, 2], (2, 1))
        is_rough = np.abs(np.diff(places[:, 2], 2, prepend=places[0, 2], append=places[-1, 2])) > 1e-4 * measures.size
        is_rough |= queries.nearest(self.tree, places + 0.4 * measures.size * Z, 0.39 * measures.size).found
        for point in self.penalised_footprints:
            is_rough |= length(places - point) < 0.3 * measures.size
        if len(keys := np.flatnonzero(maximum_filter1d(is_rough, 1 + 2 * round(0.3 / self.interval)))):
            cells = np.rint(np.column_stack([places[keys] / (0.012 * measures.size), 20 * self.yaws[keys]]))
            _, tried, own = np.unique(cells, axis=0, return_index=True, return_inverse=True)
            for side in range(2):
                sides = np.full(len(tried), side)
                footholds = try_footholds(self.tree, measures, sides, *self._nominal_footprints(sides, keys[tried]))
                energy = np.where(footholds.faults == FIRM, footholds.costs, BAD_FOOTHOLD_COST) + self._penalty(
                    footholds.points
                )
                costs[side, keys] = energy[own.ravel()]
                heights[side, keys] = footholds.points[own.ravel(), 2]
        return costs, heights

    def _penalty(self, points: Floats) -> Floats:
        """Return the extra energy of (n, 3) footprints for lying near those that have led to a collision."""
        away = length(points[:, None] - np.reshape(self.penalised_footprints, (-1, 3)))
        return FAILED_FOOTPRINT_COST * (away < FAILED_FOOTPRINT_RADIUS * self.walker.measures.size).sum(axis=1)

    def _steps(self, first: int, final: int) -> tuple[Ints, int]:
        """Return the keys of one bout on which the body is over a foot, and the side that steps first.

        The first of those keys belongs to the foot that stays. They are found by dynamic programming.
        """
        walker = self.walker
        measures = self.walker.measures
        foothold_costs, heights = self._foothold_table

        # Tabulate the energy of a step by the key on which it ends and by its duration.
        spans = np.arange(
            np.ceil(MIN_STEP_TIME * walker.time_scale / self.interval),
            MAX_STEP_TIME * walker.time_scale / self.interval + 1,
        )
        ends = np.arange(first, final + 1)[:, None]
        starts = (ends - spans.astype(int)).clip(min=first)
        times = spans * self.interval
        moves = (self.places[ends] - self.places[starts]) * (1, 1, 0)
        yaws = (self.yaws[ends] + self.yaws[starts]) / 2
        natural = np.minimum(
            walker.step_time((length(moves) / times).clip(min=0.05), False), MAX_NATURAL_STEP_TIME * walker.time_scale
        )
        aside = (moves * left_of(yaws)).sum(axis=2) / measures.leg
        turns = self.yaws[ends] - self.yaws[starts]
        energy = TIMING_COST * (times / natural - 1) ** 2 + 0.5 * turns**2 + np.where(ends - spans < first, np.inf, 0)
        energy += OVERREACH_COST * (np.abs(aside) - 0.35 * MAX_STEP_WIDTH).clip(min=0) ** 2
        rises = np.abs(heights[:, ends] - heights[::-1, starts])
        reach = (length(moves) + np.where(rises > 0.1 * measures.leg, 1.7 * rises, 0)) / measures.leg
        energy = (
            energy
            + OVERREACH_COST * ((reach - MAX_STEP_LENGTH).clip(min=0) ** 2 + (rises > measures.volume.max_step_height))
            + foothold_costs[:, ends]
        )
        # The walker sets out with the foot on the side to which it goes or turns.
        energy -= (starts == first) * SIDE_SIGNS[:, None, None] * (3 * aside + turns)

        # Find the least total energy to each side and key, and then trace that path back.
        totals = np.full((2, len(ends)), np.inf)
        before = np.zeros((2, len(ends)), int)
        totals[:, 0] = 0
        least = int(spans[0])
        rows = starts - first
        # No step is shorter than a block, so the keys of one block do not depend on each other.
        for low in range(least, len(ends), least):
            block = slice(low, low + least)
            options = totals[::-1, rows[block]] + energy[:, block]
            totals[:, block] = options.min(axis=2)
            before[:, block] = options.argmin(axis=2)
        side = int(totals[:, -1].argmin())
        moments = [len(ends) - 1]
        while moments[-1] > 0:
            moments.append(rows[moments[-1], before[side, moments[-1]]])
            side = 1 - side
        return first + np.array(moments[::-1]), 1 - side

    def _separated(self, sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        """Turn and widen footprints until none crosses the legs or treads on the other foot."""
        measures = self.walker.measures
        count = len(sides)
        signs = SIDE_SIGNS[sides]
        whole_turns = np.rint((self.yaws[0] - self.initial_stance.yaws) / (2 * np.pi))
        starting = self.initial_stance.yaws + 2 * np.pi * whole_turns
        points = np.vstack([points, self.initial_stance.points])
        yaws = np.append(yaws, starting)
        others = np.empty(count, int)
        latest = [count, count + 1]
        for i, side in enumerate(sides.tolist()):
            others[i] = latest[1 - side]
            latest[side] = i
            opening = np.clip(signs[i] * (yaws[i] - yaws[others[i]]), -MAX_TOE_IN, MAX_TOE_OUT)
            yaws[i] = yaws[others[i]] + signs[i] * opening
        pairs = np.column_stack([np.arange(count), others])
        outward = signs[:, None] * left_of(yaws[pairs].mean(axis=1))
        for _ in range(12):
            offsets = points[:count] - points[others]
            wanted = measures.foot_spacing * np.interp(length(offsets[:, :2]) / measures.leg, (0.45, 0.7), (1.0, 0.6))
            shortfall = np.maximum(
                wanted - (offsets * outward).sum(axis=1),
                measures.foot_spacing - feet_apart(self.walker, points[pairs], yaws[pairs]),
            ).clip(min=0)
            if shortfall.max() < 0.003 * measures.size:
                break
            points[:count] += 0.5 * shortfall[:, None] * outward
            np.add.at(points, others[others < count], -0.5 * (shortfall[:, None] * outward)[others < count])
        return points[:count], yaws[:count]

    def _grounded(self, sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        """Return the footprints' points on the ground, and its normals. A bad foothold moves to the best one nearby."""
        measures = self.walker.measures
        footholds = try_footholds(self.tree, measures, sides, points, yaws)
        for i in np.flatnonzero((footholds.faults != FIRM) | (self._penalty(footholds.points) > 0)).tolist():
            shifts = measures.size * NUDGES @ np.array([ahead_of(yaws[i]), SIDE_SIGNS[sides[i]] * left_of(yaws[i])])
            same = np.full(len(shifts), i)
            tried = try_footholds(self.tree, measures, sides[same], points[i] + shifts, yaws[same])
            costs = (
                tried.costs
                + BAD_FOOTHOLD_COST * (tried.faults != FIRM)
                + 20 * length(NUDGES)
                + self._penalty(tried.points)
            )
            for other in (i - 1, i + 1):
                if 0 <= other < len(sides) and sides[other] != sides[i]:
                    feet = np.stack(np.broadcast_arrays(tried.points, footholds.points[other]), axis=1)
                    gaps = feet_apart(self.walker, feet, np.tile(yaws[[i, other]], (len(feet), 1)))
                    costs += BAD_FOOTHOLD_COST * (gaps < 0.9 * measures.foot_spacing)
            footholds.points[i] = tried.points[costs.argmin()]
            footholds.normals[i] = tried.normals[costs.argmin()]
        return footholds.points, footholds.normals
