"""Footprints that keep a body on a timed track, such as that of its disc in a crowd.

The search of `stepping` is free to choose its times. Here they are given, so what is left is a shortest path over the
keys on which the body is above a foot. It weighs the step's natural time against the same footholds and limits, and so
keeps to the treads of a stair. Side-steps and back-steps come from the track's facing.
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
from .footprint_search import SHUNNED, SHUNNING
from .footprints import LEAD, STARTING, Footprints, with_lifts
from .initial_stance import InitialStance
from .step_candidates import LONGEST, WIDEST, feet_apart
from .walker import SIGNS, Walker

# An adult's seconds and metres.
QUICKEST, SLOWEST, UNHURRIED, CLOSING = 0.36, 1.0, 0.66, 0.45  # of a step; the last brings the feet together
PAUSE, STIRS, DRIFT = 1.0, 0.04, 0.03  # the least that it stands for; the speed, and the distance, that take a step
EARLY, BEHIND = 0.13, 0.065  # the share of a step by which a foot lands before its middle; seconds of travel
SWINGS = (0.2, 1.2), (0.34, 0.62)  # how far a foot goes, and the longest that it is in the air for that
OFF_BEAT, UNFIT, STRAINED = 14.0, 25.0, 300.0  # energy, where an ordinary step takes 2
MOST_CLOSING, MOST_OPENING = np.radians([16, 80])  # between the two feet
NUDGES = np.array([(along, out) for along in np.linspace(-0.16, 0.16, 17) for out in (0, -0.04, 0.04, 0.08)])


@dataclass(frozen=True, eq=False)
class TrackFollower:
    tree: TriangleTree
    walker: Walker
    initial_stance: InitialStance
    places: Floats  # (keys, 3), on the ground
    yaws: Floats
    interval: float
    shunned: list[Floats]  # footprints that have led to a collision

    def footprints(self, progress: Progress) -> Footprints:
        tempo, last = self.walker.tempo / self.interval, len(self.places) - 1
        sides, keys, lands, stands = list[int](), list[int](), list[float](), list[bool]()
        for first, final in self._bouts():
            progress.tick()
            moments, side = self._steps(first, final)
            times = np.diff(moments)
            own = np.append(moments[:-1] + (0.5 - EARLY) * times, 0)
            own[0] = max(own[0], moments[0] + 0.2 * tempo)
            own[-1] = max(own[-2] + CLOSING * tempo, final + 0.1 * tempo)
            sides += ((side + np.arange(len(own))) % 2).tolist()
            keys, lands = [*keys, *moments[1:].tolist(), final], [*lands, *own.tolist()]
            stands += [False] * (len(own) - 2) + [True, True]
        if not sides:
            return self.initial_stance.before(*(np.empty((0, *shape)) for shape in ((), (3,), (), (3,), (), ())))
        side_of, key_of = np.array(sides), np.minimum(keys, last)
        points, yaws = self._apart(side_of, *self._beside(side_of, key_of, np.array(stands)))
        points, normals = self._set_down(side_of, points, yaws)
        least = np.ceil(0.9 * QUICKEST * tempo) * np.arange(len(lands)) + round((LEAD + 0.35) * tempo)
        landings = least + np.maximum.accumulate(np.maximum(np.rint(lands) - least, 0))
        return self._lifted(self.initial_stance.before(side_of, points, yaws, normals, landings, 0 * landings - 1))

    def _lifted(self, prints: Footprints) -> Footprints:
        """With time to spare it keeps both feet down, as people do who shuffle on in a queue."""
        prints = with_lifts(prints, self.walker, False, self.interval, False)
        own = np.arange(STARTING, len(prints))
        ways = prints.points[own] - prints.points[[prints.before(index, prints.sides[index]) for index in own.tolist()]]
        swings = np.interp(length(ways * (1, 1, 2.5)) / self.walker.build.scale, *SWINGS) * self.walker.tempo
        lifts = np.maximum(prints.lifts[own], prints.lands[own] - np.ceil(swings / self.interval).astype(int))
        return replace(prints, lifts=np.append(prints.lifts[:STARTING], lifts))

    @cached_property
    def _velocities(self) -> Floats:
        return np.gradient(self.places * (1, 1, 0), self.interval, axis=0)

    def _bouts(self) -> list[tuple[int, int]]:
        """The first and last key of each stretch in which it steps. Between two it stands with its feet together."""
        tempo, last = self.walker.tempo, len(self.places) - 1
        moving = np.flatnonzero(length(self._velocities) > STIRS * tempo)
        found, rest, least = [], self.places[0], int(np.ceil(QUICKEST * tempo / self.interval))
        for run in np.split(moving, np.flatnonzero(np.diff(moving) * self.interval > PAUSE * tempo) + 1):
            if len(run) and length((self.places[run] - rest)[:, :2]).max() > DRIFT * self.walker.build.scale:
                final = min(max(run[-1], run[0] + least), last)
                found.append((int(max(min(run[0], final - least), 0)), int(final)))
                rest = self.places[final]
        return [(first, final) for first, final in found if final - first >= least]

    def _beside(self, sides: Ints, keys: Ints, stands: Floats | bool = False) -> tuple[Floats, Floats]:
        """Where feet belong while the body is over them on some keys, and their yaws."""
        build, velocities = self.walker.build, self._velocities[keys] * np.logical_not(stands)[..., None]
        widths = np.interp(length(velocities) / self.walker.tempo, (0.15, 0.7), build.widths[::-1])
        points = self.places[keys] + (SIGNS[sides] * widths)[:, None] * left_of(self.yaws[keys])
        points -= BEHIND * velocities + 0.03 * build.size * ahead_of(self.yaws[keys])
        return points, self.yaws[keys] + SIGNS[sides] * self.walker.toe_out

    @cached_property
    def _holds(self) -> tuple[Floats, Floats]:
        """(2, keys): the energy of standing on each foot on each key, and the height. Open ground is not looked at."""
        build, places = self.walker.build, self.places
        costs, heights = np.zeros((2, len(places))), np.tile(places[:, 2], (2, 1))
        is_rough = np.abs(np.diff(places[:, 2], 2, prepend=places[0, 2], append=places[-1, 2])) > 1e-4 * build.size
        is_rough |= queries.nearest(self.tree, places + 0.4 * build.size * Z, 0.39 * build.size).found
        for point in self.shunned:
            is_rough |= length(places - point) < 0.3 * build.size
        if len(keys := np.flatnonzero(maximum_filter1d(is_rough, 1 + 2 * round(0.3 / self.interval)))):
            spots = np.rint(np.column_stack([places[keys] / (0.012 * build.size), 20 * self.yaws[keys]]))
            _, tried, own = np.unique(spots, axis=0, return_index=True, return_inverse=True)
            for side in range(2):
                sides = np.full(len(tried), side)
                holds = try_footholds(self.tree, build, sides, *self._beside(sides, keys[tried]))
                energy = np.where(holds.faults == FIRM, holds.costs, UNFIT) + self._shunning(holds.points)
                costs[side, keys], heights[side, keys] = energy[own.ravel()], holds.points[own.ravel(), 2]
        return costs, heights

    def _shunning(self, points: Floats) -> Floats:
        away = length(points[:, None] - np.reshape(self.shunned, (-1, 3)))
        return SHUNNING * (away < SHUNNED * self.walker.build.size).sum(axis=1)

    def _steps(self, first: int, final: int) -> tuple[Ints, int]:
        """The keys on which the body is over a foot, from one that stays to the last, and the side that steps first."""
        walker, build, (holds, heights) = self.walker, self.walker.build, self._holds
        spans = np.arange(np.ceil(QUICKEST * walker.tempo / self.interval), SLOWEST * walker.tempo / self.interval + 1)
        ends = np.arange(first, final + 1)[:, None]
        starts, times = (ends - spans.astype(int)).clip(min=first), spans * self.interval
        moves, yaws = (self.places[ends] - self.places[starts]) * (1, 1, 0), (self.yaws[ends] + self.yaws[starts]) / 2
        natural = np.minimum(walker.step_time((length(moves) / times).clip(min=0.05), False), UNHURRIED * walker.tempo)
        aside, turns = (moves * left_of(yaws)).sum(axis=2) / build.leg, self.yaws[ends] - self.yaws[starts]
        energy = OFF_BEAT * (times / natural - 1) ** 2 + 0.5 * turns**2 + np.where(ends - spans < first, np.inf, 0)
        energy += STRAINED * (np.abs(aside) - 0.35 * WIDEST).clip(min=0) ** 2
        rises = np.abs(heights[:, ends] - heights[::-1, starts])
        reach = (length(moves) + np.where(rises > 0.1 * build.leg, 1.7 * rises, 0)) / build.leg
        energy = (
            energy + STRAINED * ((reach - LONGEST).clip(min=0) ** 2 + (rises > build.volume.climb)) + holds[:, ends]
        )
        # It sets out with the foot on the side to which it goes or turns.
        energy -= (starts == first) * SIGNS[:, None, None] * (3 * aside + turns)
        totals, before = np.full((2, len(ends)), np.inf), np.zeros((2, len(ends)), int)
        totals[:, 0], least, rows = 0, int(spans[0]), starts - first
        for low in range(least, len(ends), least):  # no step is shorter, so those of one block are independent
            block = slice(low, low + least)
            options = totals[::-1, rows[block]] + energy[:, block]
            totals[:, block], before[:, block] = options.min(axis=2), options.argmin(axis=2)
        side, moments = int(totals[:, -1].argmin()), [len(ends) - 1]
        while moments[-1] > 0:
            moments.append(rows[moments[-1], before[side, moments[-1]]])
            side = 1 - side
        return first + np.array(moments[::-1]), 1 - side

    def _apart(self, sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        """Turn and widen footprints until none crosses the legs or treads on the other foot."""
        build, count, signs = self.walker.build, len(sides), SIGNS[sides]
        starting = self.initial_stance.yaws + 2 * np.pi * np.rint(
            (self.yaws[0] - self.initial_stance.yaws) / (2 * np.pi)
        )
        points, yaws = np.vstack([points, self.initial_stance.points]), np.append(yaws, starting)
        others, latest = np.empty(count, int), [count, count + 1]
        for i, side in enumerate(sides.tolist()):
            others[i], latest[side] = latest[1 - side], i
            opening = np.clip(signs[i] * (yaws[i] - yaws[others[i]]), -MOST_CLOSING, MOST_OPENING)
            yaws[i] = yaws[others[i]] + signs[i] * opening
        pairs = np.column_stack([np.arange(count), others])
        outward = signs[:, None] * left_of(yaws[pairs].mean(axis=1))
        for _ in range(12):
            ways = points[:count] - points[others]
            wanted = build.passing * np.interp(length(ways[:, :2]) / build.leg, (0.45, 0.7), (1.0, 0.6))
            lack = np.maximum(
                wanted - (ways * outward).sum(axis=1),
                build.passing - feet_apart(self.walker, points[pairs], yaws[pairs]),
            ).clip(min=0)
            if lack.max() < 0.003 * build.size:
                break
            points[:count] += 0.5 * lack[:, None] * outward
            np.add.at(points, others[others < count], -0.5 * (lack[:, None] * outward)[others < count])
        return points[:count], yaws[:count]

    def _set_down(self, sides: Ints, points: Floats, yaws: Floats) -> tuple[Floats, Floats]:
        """The points on the ground, and its normals. One that has no firm hold is moved to the nearest that has."""
        build = self.walker.build
        holds = try_footholds(self.tree, build, sides, points, yaws)
        for i in np.flatnonzero((holds.faults != FIRM) | (self._shunning(holds.points) > 0)).tolist():
            shifts = build.size * NUDGES @ np.array([ahead_of(yaws[i]), SIGNS[sides[i]] * left_of(yaws[i])])
            same = np.full(len(shifts), i)
            tried = try_footholds(self.tree, build, sides[same], points[i] + shifts, yaws[same])
            costs = tried.costs + UNFIT * (tried.faults != FIRM) + 20 * length(NUDGES) + self._shunning(tried.points)
            for other in (i - 1, i + 1):
                if 0 <= other < len(sides) and sides[other] != sides[i]:
                    feet = np.stack(np.broadcast_arrays(tried.points, holds.points[other]), axis=1)
                    gaps = feet_apart(self.walker, feet, np.tile(yaws[[i, other]], (len(feet), 1)))
                    costs += UNFIT * (gaps < 0.9 * build.passing)
            holds.points[i], holds.normals[i] = tried.points[costs.argmin()], tried.normals[costs.argmin()]
        return holds.points, holds.normals
