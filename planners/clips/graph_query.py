"""What every search is asked: to stand in for a stretch of the gait's walk. All share its moves and its costs.

Time goes in ticks of a third of a second, in each of which a clip plays on or makes one cut.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry.yaws import wrapped
from ..repeatable import angle, exp, log, modulus, multiply
from .distance import HALF, PointCloudWindows
from .graph import MotionGraph
from .ground_path import GroundPath, between
from .library import EDGE, INTERVAL
from .ranks import least_of

TICK = 2 * EDGE
LEAST_RUN = 8  # frames between two cuts
# Costs, where a tick of a clip that suits has about a half.
PLAYING, MIRRORED, SWITCHING = 0.1, 0.03, 0.5  # a tick; one of a mirror image; a cut between the two kinds
CUT, MISFIT, SEAM = 0.4, 1.6, 300.0  # a cut; the worst that the graph has; a square metre of distance to the gait
BEND, STRAY, ASKEW = 25.0, 0.7, 5.0  # a square radian of turn that must be warped; being far off; not facing the way
PACE, SET_PACE, LATE = 1.0, 6.0, 1.0  # the square of a speed that is off, if one was asked for, and of a delay
BEHAVIOURS = np.array([0.0, 0.0, 1.2, 2.0, 0.0])
UNTAGGED, UNCALLED = 12.0, 1.0  # a tick without the tag that is due, and one with a tag that is due at another time
LEFT_TO_THE_GAIT, RATE = 4.5, 1.6  # a second
SQUEEZE, RETIMING = 25.0, 25.0  # a metre or a second, times the square of the share by which it is changed
FAR, UNLIKE = 0.45, 0.3  # metres in an adult: where straying costs half, and the most distance to the gait
WAYS_IN, ZONES, NEAR_AN_END = 120, 6, 4.0  # the last is seconds within which clips take over and hand back
SHORTER, LONGER, HASTE = 0.8, 1.15, 1.3  # the most by which steps are scaled, and time


class GraphStates(NamedTuple):
    """Parallel arrays of any one shape."""

    frame: Ints
    turn: np.ndarray  # with the shift, from the frame's clip to the world
    shift: np.ndarray
    along: Floats  # metres of the gait's trail
    time: Floats  # seconds of the gait's walk
    entry: Ints  # the key on which it left the gait

    def only(self, chosen: np.ndarray | tuple[slice, slice]) -> "GraphStates":
        return GraphStates(*(part[chosen] for part in self))


@dataclass(frozen=True, eq=False)
class GraphWalk:
    """What a search finds."""

    entry: int  # keys of the gait
    exit: int
    first: int  # frames of the library
    cuts: tuple[int, ...]
    ticks: int
    cost: float
    miss: float  # metres from where it should end, before any warping
    steers: np.ndarray | None = None  # if it goes its own way: for each tick, the logarithm of its stretch and turn


@dataclass(frozen=True, eq=False)
class GraphQuery:
    graph: MotionGraph
    trail: GroundPath  # of the whole walk, as the next is
    windows: PointCloudWindows
    interval: float
    first: int
    last: int
    keeps_time: bool = False
    is_paced: bool = False
    tags: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # with the seconds over which each must play
    shunned: Ints = field(default_factory=lambda: np.zeros(0, int))  # frames

    @property
    def size(self) -> float:
        return self.graph.library.skeleton.size

    @property
    def margin(self) -> int:
        """Keys of a blend to each side of its middle."""
        return max(round(HALF / self.interval), 1)

    @cached_property
    def cut_costs(self) -> Floats:
        graph, mirrored = self.graph, self.graph.library.is_mirrored
        return CUT + MISFIT * graph.misfits**2 + SWITCHING * (mirrored[graph.sources] != mirrored[graph.targets])

    @cached_property
    def _frame_costs(self) -> Floats:
        library = self.graph.library
        costs = BEHAVIOURS[library.behaviours]
        costs = costs - np.quantile(costs[library.trail.speeds >= np.median(library.trail.speeds)], 0.2)
        costs = costs.clip(0) + PLAYING + MIRRORED * library.is_mirrored
        costs[self.shunned] += UNTAGGED
        return costs

    @cached_property
    def _tagged(self) -> dict[str, Bools]:
        return {tag: self.graph.library.tagged(tag) for tag in self.tags}

    @cached_property
    def ways_in(self) -> tuple[GraphStates, Floats]:
        """The frames that are most like the gait early in the stretch, and their costs."""
        library, keys = self.graph.library, self._keys_near(self.first + self.margin, 1)[:: max(self.margin // 2, 1)]
        frames = np.flatnonzero(library.is_inner & (library.left >= TICK // 2))
        table = self.windows[keys].squared(library.windows)[:, frames]
        is_least = np.pad((table[:, 1:-1] <= table[:, :-2]) & (table[:, 1:-1] < table[:, 2:]), ((0, 0), (1, 1)))
        is_least[:, ::EDGE] |= library.trail.speeds[frames[::EDGE]] < 0.1  # a stand has no phase
        rows, columns = np.nonzero(is_least & (table < UNLIKE**2))
        keys, frames, squares = keys[rows], frames[columns], table[rows, columns]
        costs = SEAM * (squares - squares.min(initial=1)) + LEFT_TO_THE_GAIT * (keys - self.first) * self.interval
        # Each part of the way has its share, or the earliest would take all.
        best = least_of((keys - keys[:1]) // (3 * self.margin), costs + self._sloth(frames, keys), WAYS_IN // ZONES)
        keys, frames, own = keys[best], frames[best], library.trail
        turns = exp(1j * (self.trail.bearings[keys] - own.bearings[frames]))
        shifts = self.trail.points[keys] - multiply(turns, own.points[frames])
        return GraphStates(frames, turns, shifts, self.trail.marks[keys], keys * self.interval, keys), costs[best]

    def _sloth(self, frames: Ints, keys: Ints) -> Floats:
        """How unlike the gait's their speeds are a second later."""
        library, ahead = self.graph.library, np.minimum(keys + round(1 / self.interval), self.last)
        later = library.trail.speeds[frames + np.minimum(library.left[frames], 3 * TICK)]
        return 3 * PACE * (later - self.trail.speeds[ahead]) ** 2 / self.size

    def _keys_near(self, end: int, way: int) -> Ints:
        count = min(round(NEAR_AN_END / self.interval), (self.last - self.first - 2 * self.margin) // 2)
        return end + way * np.arange(max(count, 1))

    def successors(self, states: GraphStates, runs: Ints) -> tuple[Ints, Ints, GraphStates]:
        """A tick later: which state each comes from, its cut or -1, and itself. `runs` are frames since a cut."""
        graph, library = self.graph, self.graph.library
        earliest = states.frame + np.maximum(LEAST_RUN - runs, 1)
        latest = states.frame + np.minimum(TICK, library.left[states.frame])
        lows, highs = np.searchsorted(graph.sources, earliest), np.searchsorted(graph.sources, latest, "right")
        counts = np.maximum(highs - lows, 0)
        parents = np.repeat(np.arange(len(counts)), counts)
        cuts = np.arange(len(parents)) - np.repeat(counts.cumsum() - counts - lows, counts)
        fits = library.left[graph.targets[cuts]] >= states.frame[parents] + TICK - graph.sources[cuts]
        plain, parents, cuts = np.flatnonzero(library.left[states.frame] >= TICK), parents[fits], cuts[fits]
        parents, marks = np.append(parents, plain), library.trail.marks
        before = states.only(parents)
        frames, turns, shifts, skipped = before.frame + TICK, before.turn.copy(), before.shift.copy(), 0 * before.along
        made = slice(len(cuts))
        frames[made] += graph.targets[cuts] - graph.sources[cuts]
        shifts[made] += multiply(turns[made], graph.moves[1][cuts])
        turns[made] = multiply(turns[made], graph.moves[0][cuts])
        skipped[made] = marks[graph.targets[cuts]] - marks[graph.sources[cuts]]
        along = before.along + marks[frames] - marks[before.frame] - skipped
        after = GraphStates(frames, turns, shifts, along, before.time + TICK * INTERVAL, before.entry)
        return parents, np.append(cuts, np.full(len(plain), -1)), after

    def place(self, states: GraphStates) -> tuple[np.ndarray, Floats]:
        """Their points and bearings in the world."""
        own = self.graph.library.trail
        points = multiply(states.turn, own.points[states.frame]) + states.shift
        return points, angle(states.turn) + own.bearings[states.frame]

    def manner(self, states: GraphStates, keys: Floats) -> Floats:
        """The cost of a tick for what it shows, where the gait is on some keys."""
        own, frames = self.graph.library.trail, states.frame
        costs = self._frame_costs[frames] + ASKEW * np.minimum((own.bearings[frames] - own.facings[frames]) ** 2, 1)
        pace = (SET_PACE if self.is_paced else PACE) * (own.speeds[frames] - between(self.trail.speeds, keys)) ** 2
        pace = pace / self.size + LATE * self.keeps_time * np.minimum((states.time - keys * self.interval) ** 2, 2)
        for tag, (first, last) in self.tags.items():
            is_due, has = (first <= states.time) & (states.time <= last + TICK * INTERVAL), self._tagged[tag][frames]
            has_had = self._tagged[tag][np.maximum(frames - EDGE, 0)]
            costs = np.where(is_due, PLAYING + UNTAGGED * ~(has & has_had), costs + UNCALLED * has * (tag != "walk"))
            pace = pace * ~is_due
        return costs + pace

    def following(self, before: GraphStates, after: GraphStates) -> Floats:
        """The cost of a tick along the gait's trail, whose points are compared at equal distances."""
        (_, was), (points, bearings) = self.place(before), self.place(after)
        earlier, keys = self.trail.keys_at(before.along), self.trail.keys_at(after.along)
        turn = wrapped(bearings - was) - between(self.trail.bearings, keys) + between(self.trail.bearings, earlier)
        off = modulus(points - between(self.trail.points, keys)) ** 2
        return self.manner(after, keys) + BEND * turn**2 + STRAY * off / (off + (FAR * self.size) ** 2)

    def remaining(self, along: Floats) -> Floats:
        """About the cost still to come."""
        return RATE * np.maximum(self.last - self.trail.keys_at(along), 0) * self.interval

    @cached_property
    def _exits(self) -> tuple[Ints, Floats]:
        """(frames, zones): in each part of the stretch's end, the key that is most like each frame, and its cost."""
        library, keys = self.graph.library, self._keys_near(self.last - self.margin, -1)
        table = self.windows[keys].squared(library.windows)
        costs = SEAM * (table - table[:, library.is_inner].min())
        costs = np.where(table < UNLIKE**2, costs, 1e3) + LEFT_TO_THE_GAIT * (self.last - keys[:, None]) * self.interval
        zones = np.array_split(np.arange(len(keys)), min(ZONES, len(keys)))
        best = np.column_stack([zone[costs[zone].argmin(axis=0)] for zone in zones])
        return keys[best], costs[best, np.arange(len(library))[:, None]]

    def leaving(self, states: GraphStates, is_free: bool = False) -> tuple[Ints, Floats, Floats]:
        """The best key on which each could hand back to the gait, the cost of that, and by how far it misses."""
        keys, costs = (part[states.frame] for part in self._exits)
        entry, (points, bearings) = states.entry[..., None], self.place(states)
        wanted = np.maximum(self.trail.marks[keys] - self.trail.marks[entry], 1e-3)
        scales = wanted / np.maximum(states.along[..., None] - self.trail.marks[entry], 1e-3)
        misses = modulus(points[..., None] - self.trail.points[keys]) / self.size
        if is_free:
            turns = wrapped(bearings[..., None] - self.trail.bearings[keys])
            costs = costs + SQUEEZE * (misses**2 + turns**2) + 1e3 * ((misses > 0.6 * FAR) | (np.abs(turns) > 0.4))
        else:
            costs = costs + SQUEEZE * wanted / self.size * log(scales) ** 2 * (1 + (scales > 1))
            costs += np.minimum(misses**2, 1) + 1e3 * ((scales < SHORTER) | (scales > LONGER))
        seconds = np.maximum(states.time[..., None] - entry * self.interval, 1e-3)
        if self.keeps_time:
            rates = np.abs(log(np.maximum(keys - entry, 1) * self.interval / seconds))
            costs = costs + RETIMING * seconds * rates**2 + 1e3 * (rates > log(HASTE))
        for first, last in self.tags.values():  # what is left to the gait has no tag
            lost = np.minimum(last, entry * self.interval) - first, last - np.maximum(first, states.time[..., None])
            costs = costs + UNTAGGED * (lost[0].clip(0) + lost[1].clip(0)) / (TICK * INTERVAL)
        best = (costs + 1e3 * (seconds < 2.5 * TICK * INTERVAL)).argmin(axis=-1)[..., None]
        keys, costs, misses = (np.take_along_axis(part, best, -1)[..., 0] for part in (keys, costs, misses))
        return keys, costs + 1e3 * (seconds[..., 0] < 2.5 * TICK * INTERVAL), misses * self.size

    @property
    def most(self) -> float:
        """The cost from which the stretch is better left to the gait."""
        due = sum(last - first for first, last in self.tags.values()) * UNTAGGED / (TICK * INTERVAL)
        return min(1.5 * LEFT_TO_THE_GAIT * (self.last - self.first) * self.interval + due + 5, 990)

    @property
    def most_ticks(self) -> int:
        return int(1.8 * (self.last - self.first) * self.interval / (TICK * INTERVAL)) + 3

    def is_past(self, states: GraphStates) -> Bools:
        start = self.trail.marks[states.entry]
        return states.along - start > (self.trail.marks[self.last] - start) / SHORTER
