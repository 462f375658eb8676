"""State the problem that every search of the motion graph solves: to replace a stretch of the reference walk.

All the searches share the moves and the costs that are defined here. Time goes in *ticks* of a third of a second, in
each of which a clip plays on or makes one cut.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry.yaws import wrapped
from ..repeatable import angle, exp, log, modulus, multiply
from .costs import (
    BEHAVIOUR_COSTS,
    CUT_COST,
    DELAY_COST,
    EXPECTED_COST,
    FORBIDDEN,
    GAIT_COST,
    MIRROR_SWITCH_COST,
    MIRRORED_COST,
    MISFIT_COST,
    MISSING_TAG_COST,
    OFF_PATH_COST,
    RESCALING_COST,
    RETIMING_COST,
    SEAM_COST,
    SET_SPEED_COST,
    SIDEWAYS_COST,
    SPEED_COST,
    TICK_COST,
    UNDUE_TAG_COST,
    WARP_COST,
)
from .distance import HALF_WINDOW, PointCloudWindows
from .graph import MotionGraph
from .ground_path import GroundPath, interpolated
from .library import BLEND_FRAMES, INTERVAL
from .ranks import least_in_each_group

TICK_FRAMES = 2 * BLEND_FRAMES  # frames of the library in one tick
LEAST_RUN = 8  # frames between two cuts (tuned)


FAR_OFF_PATH = 0.45  # metres in an adult at which being off the path costs half of `OFF_PATH_COST` (tuned)
LARGEST_SEAM = 0.3  # metres in an adult between clip and gait, beyond which neither can take over (tuned)
ENTRIES = 120  # about how many entries a search starts from (tuned)
ZONES = 6  # parts of the time near each end, each of which has its own entries or exits (tuned)
HANDOVER_TIME = 4.0  # seconds from each end of a stretch within which clips take over and hand back (tuned)
LEAST_STEP_SCALE = 0.8  # factor to which the clips' steps may be shortened (tuned)
MOST_STEP_SCALE = 1.15  # factor to which they may be lengthened (tuned)
MOST_RETIMING = 1.3  # factor by which the clips may play faster or slower (tuned)


class GraphStates(NamedTuple):
    """States of a search: which frame plays, where, and when. All the arrays have one shape, which may be any."""

    frame: Ints  # of the library
    turn: np.ndarray  # complex; a point of the frame's clip, times this plus the shift, is in the world
    shift: np.ndarray
    along: Floats  # metres along the reference walk's path
    time: Floats  # seconds since the reference walk began
    entry: Ints  # the key of the reference walk on which the clips took over

    def only(self, chosen: np.ndarray | tuple[slice, slice]) -> "GraphStates":
        """Return the states that an index selects."""
        return GraphStates(*(part[chosen] for part in self))


@dataclass(frozen=True, eq=False)
class GraphWalk:
    """A path through the motion graph that replaces the reference walk between two keys. It is what a search finds."""

    entry: int  # the key of the reference walk on which the clips take over
    exit: int  # the key on which they hand back
    first: int  # the library frame that plays first
    cuts: tuple[int, ...]  # the cuts that are made, in order
    ticks: int
    cost: float
    miss: float  # metres from where it should end, before any warping
    steers: np.ndarray | None = None  # if it may leave the reference path: each tick's warp, as in `behaviours.STEERS`


@dataclass(frozen=True, eq=False)
class GraphQuery:
    """The problem of replacing the reference walk's keys from `first` to `last` by clips, with its moves and costs."""

    graph: MotionGraph
    ground_path: GroundPath  # of the whole reference walk
    windows: PointCloudWindows  # of the whole reference walk
    interval: float  # seconds between two of its keys
    first: int
    last: int
    keeps_time: bool = False  # the clips must take as long as the gait does
    is_paced: bool = False  # the user has set the speed
    tags: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by tag: the seconds over which it must play
    penalised: Ints = field(default_factory=lambda: np.zeros(0, int))  # library frames that have failed before

    @property
    def size(self) -> float:
        """Return the body's size, which is 1 for an adult."""
        return self.graph.library.skeleton.size

    @property
    def margin(self) -> int:
        """Return the keys that a blend with the gait lasts to each side of its middle."""
        return max(round(HALF_WINDOW / self.interval), 1)

    @cached_property
    def cut_costs(self) -> Floats:
        """Return the cost of each cut of the graph."""
        graph, mirrored = self.graph, self.graph.library.is_mirrored
        return (
            CUT_COST
            + MISFIT_COST * graph.misfits**2
            + MIRROR_SWITCH_COST * (mirrored[graph.sources] != mirrored[graph.targets])
        )

    @cached_property
    def _frame_costs(self) -> Floats:
        """Return the cost of a tick on each library frame, wherever it plays.

        Behaviours are priced against the cheapest that the library commonly travels with.
        """
        library = self.graph.library
        costs = BEHAVIOUR_COSTS[library.behaviours]
        costs = costs - np.quantile(costs[library.ground_path.speeds >= np.median(library.ground_path.speeds)], 0.2)
        costs = costs.clip(0) + TICK_COST + MIRRORED_COST * library.is_mirrored
        costs[self.penalised] += MISSING_TAG_COST
        return costs

    @cached_property
    def _tagged(self) -> dict[str, Bools]:
        """Return for each tag of the query the mask of the library frames that have it."""
        return {tag: self.graph.library.tagged(tag) for tag in self.tags}

    @cached_property
    def entries(self) -> tuple[GraphStates, Floats]:
        """Return the states from which a search starts, and their costs.

        They are the frames that are most like the gait on some key early in the stretch.
        """
        library = self.graph.library
        keys = self._keys_near(self.first + self.margin, 1)[:: max(self.margin // 2, 1)]
        frames = np.flatnonzero(library.is_inner & (library.frames_left >= TICK_FRAMES // 2))
        table = self.windows[keys].squared(library.windows)[:, frames]
        is_least = np.pad((table[:, 1:-1] <= table[:, :-2]) & (table[:, 1:-1] < table[:, 2:]), ((0, 0), (1, 1)))
        # Standing still has no phase, so it has no minima.
        is_least[:, ::BLEND_FRAMES] |= library.ground_path.speeds[frames[::BLEND_FRAMES]] < 0.1
        rows, columns = np.nonzero(is_least & (table < LARGEST_SEAM**2))
        keys = keys[rows]
        frames = frames[columns]
        squares = table[rows, columns]
        costs = SEAM_COST * (squares - squares.min(initial=1)) + GAIT_COST * (keys - self.first) * self.interval
        # Each zone has its share of the entries, or the earliest would take all.
        best = least_in_each_group(
            (keys - keys[:1]) // (3 * self.margin), costs + self._speed_mismatch(frames, keys), ENTRIES // ZONES
        )
        keys = keys[best]
        frames = frames[best]
        own = library.ground_path
        turns = exp(1j * (self.ground_path.bearings[keys] - own.bearings[frames]))
        shifts = self.ground_path.points[keys] - multiply(turns, own.points[frames])
        return GraphStates(
            frames, turns, shifts, self.ground_path.arc_lengths[keys], keys * self.interval, keys
        ), costs[best]

    def _speed_mismatch(self, frames: Ints, keys: Ints) -> Floats:
        """Return the cost of how far each frame's speed differs from the gait's, one second after entering on a key."""
        library = self.graph.library
        ahead = np.minimum(keys + round(1 / self.interval), self.last)
        later = library.ground_path.speeds[frames + np.minimum(library.frames_left[frames], 3 * TICK_FRAMES)]
        return 3 * SPEED_COST * (later - self.ground_path.speeds[ahead]) ** 2 / self.size

    def _keys_near(self, end: int, way: int) -> Ints:
        """Return the keys within the handover time of one end, going in the direction `way`, which is 1 or -1."""
        count = min(round(HANDOVER_TIME / self.interval), (self.last - self.first - 2 * self.margin) // 2)
        return end + way * np.arange(max(count, 1))

    def successors(self, states: GraphStates, since_cut: Ints) -> tuple[Ints, Ints, GraphStates]:
        """Return all the states one tick later: the index of each one's parent, its cut or -1, and the states.

        `since_cut` has the frames that each given state has played since its last cut.
        """
        graph, library = self.graph, self.graph.library
        earliest = states.frame + np.maximum(LEAST_RUN - since_cut, 1)
        latest = states.frame + np.minimum(TICK_FRAMES, library.frames_left[states.frame])
        lows = np.searchsorted(graph.sources, earliest)
        highs = np.searchsorted(graph.sources, latest, "right")
        counts = np.maximum(highs - lows, 0)
        parents = np.repeat(np.arange(len(counts)), counts)
        cuts = np.arange(len(parents)) - np.repeat(counts.cumsum() - counts - lows, counts)
        fits = library.frames_left[graph.targets[cuts]] >= states.frame[parents] + TICK_FRAMES - graph.sources[cuts]
        plain = np.flatnonzero(library.frames_left[states.frame] >= TICK_FRAMES)
        parents = parents[fits]
        cuts = cuts[fits]
        parents = np.append(parents, plain)
        arc_lengths = library.ground_path.arc_lengths
        before = states.only(parents)
        frames = before.frame + TICK_FRAMES
        turns = before.turn.copy()
        shifts = before.shift.copy()
        skipped = 0 * before.along
        made = slice(len(cuts))
        frames[made] += graph.targets[cuts] - graph.sources[cuts]
        shifts[made] += multiply(turns[made], graph.moves[1][cuts])
        turns[made] = multiply(turns[made], graph.moves[0][cuts])
        skipped[made] = arc_lengths[graph.targets[cuts]] - arc_lengths[graph.sources[cuts]]
        along = before.along + arc_lengths[frames] - arc_lengths[before.frame] - skipped
        after = GraphStates(frames, turns, shifts, along, before.time + TICK_FRAMES * INTERVAL, before.entry)
        return parents, np.append(cuts, np.full(len(plain), -1)), after

    def ground_poses(self, states: GraphStates) -> tuple[np.ndarray, Floats]:
        """Return the states' complex ground points and their bearings, in the world."""
        own = self.graph.library.ground_path
        points = multiply(states.turn, own.points[states.frame]) + states.shift
        return points, angle(states.turn) + own.bearings[states.frame]

    def content_costs(self, states: GraphStates, keys: Floats) -> Floats:
        """Return the cost of a tick for what each state shows: its behaviour, speed, timing and tags.

        `keys` are the keys of the reference walk with which the states are compared.
        """
        own, frames = self.graph.library.ground_path, states.frame
        costs = self._frame_costs[frames] + SIDEWAYS_COST * np.minimum(
            (own.bearings[frames] - own.facings[frames]) ** 2, 1
        )
        pace = (SET_SPEED_COST if self.is_paced else SPEED_COST) * (
            own.speeds[frames] - interpolated(self.ground_path.speeds, keys)
        ) ** 2
        pace = pace / self.size + DELAY_COST * self.keeps_time * np.minimum(
            (states.time - keys * self.interval) ** 2, 2
        )
        for tag, (first, last) in self.tags.items():
            is_due = (first <= states.time) & (states.time <= last + TICK_FRAMES * INTERVAL)
            has = self._tagged[tag][frames]
            has_had = self._tagged[tag][np.maximum(frames - BLEND_FRAMES, 0)]
            costs = np.where(
                is_due, TICK_COST + MISSING_TAG_COST * ~(has & has_had), costs + UNDUE_TAG_COST * has * (tag != "walk")
            )
            pace = pace * ~is_due
        return costs + pace

    def tracking_costs(self, before: GraphStates, after: GraphStates) -> Floats:
        """Return the whole cost of a tick along the reference path, whose points are compared at equal arc lengths."""
        _, was = self.ground_poses(before)
        points, bearings = self.ground_poses(after)
        earlier = self.ground_path.keys_at(before.along)
        keys = self.ground_path.keys_at(after.along)
        turn = (
            wrapped(bearings - was)
            - interpolated(self.ground_path.bearings, keys)
            + interpolated(self.ground_path.bearings, earlier)
        )
        off = modulus(points - interpolated(self.ground_path.points, keys)) ** 2
        return (
            self.content_costs(after, keys)
            + WARP_COST * turn**2
            + OFF_PATH_COST * off / (off + (FAR_OFF_PATH * self.size) ** 2)
        )

    def cost_to_go(self, along: Floats) -> Floats:
        """Return the estimated cost from some metres along the path to the end of the stretch."""
        return EXPECTED_COST * np.maximum(self.last - self.ground_path.keys_at(along), 0) * self.interval

    @cached_property
    def _exits(self) -> tuple[Ints, Floats]:
        """Return for each frame and each zone of the stretch's end the most similar key, and the cost of that exit."""
        library = self.graph.library
        keys = self._keys_near(self.last - self.margin, -1)
        table = self.windows[keys].squared(library.windows)
        costs = SEAM_COST * (table - table[:, library.is_inner].min())
        costs = (
            np.where(table < LARGEST_SEAM**2, costs, FORBIDDEN)
            + GAIT_COST * (self.last - keys[:, None]) * self.interval
        )
        zones = np.array_split(np.arange(len(keys)), min(ZONES, len(keys)))
        best = np.column_stack([zone[costs[zone].argmin(axis=0)] for zone in zones])
        return keys[best], costs[best, np.arange(len(library))[:, None]]

    def best_exits(self, states: GraphStates, is_steered: bool = False) -> tuple[Ints, Floats, Floats]:
        """Return the best key on which each state could hand back to the gait, its cost, and the metres of its miss.

        A steered walk must be near the reference there. Any other must have gone about the right distance.
        """
        keys, costs = (part[states.frame] for part in self._exits)
        entry = states.entry[..., None]
        points, bearings = self.ground_poses(states)
        wanted = np.maximum(self.ground_path.arc_lengths[keys] - self.ground_path.arc_lengths[entry], 1e-3)
        scales = wanted / np.maximum(states.along[..., None] - self.ground_path.arc_lengths[entry], 1e-3)
        misses = modulus(points[..., None] - self.ground_path.points[keys]) / self.size
        if is_steered:
            turns = wrapped(bearings[..., None] - self.ground_path.bearings[keys])
            is_far = (misses > 0.6 * FAR_OFF_PATH) | (np.abs(turns) > 0.4)
            costs = costs + RESCALING_COST * (misses**2 + turns**2) + FORBIDDEN * is_far
        else:
            costs = costs + RESCALING_COST * wanted / self.size * log(scales) ** 2 * (1 + (scales > 1))
            costs += np.minimum(misses**2, 1) + FORBIDDEN * ((scales < LEAST_STEP_SCALE) | (scales > MOST_STEP_SCALE))
        seconds = np.maximum(states.time[..., None] - entry * self.interval, 1e-3)
        if self.keeps_time:
            rates = np.abs(log(np.maximum(keys - entry, 1) * self.interval / seconds))
            costs = costs + RETIMING_COST * seconds * rates**2 + FORBIDDEN * (rates > log(MOST_RETIMING))
        for first, last in self.tags.values():  # what is left to the gait has no tag
            lost = np.minimum(last, entry * self.interval) - first, last - np.maximum(first, states.time[..., None])
            costs = costs + MISSING_TAG_COST * (lost[0].clip(0) + lost[1].clip(0)) / (TICK_FRAMES * INTERVAL)
        best = (costs + FORBIDDEN * (seconds < 2.5 * TICK_FRAMES * INTERVAL)).argmin(axis=-1)[..., None]
        keys, costs, misses = (np.take_along_axis(part, best, -1)[..., 0] for part in (keys, costs, misses))
        return keys, costs + FORBIDDEN * (seconds[..., 0] < 2.5 * TICK_FRAMES * INTERVAL), misses * self.size

    @property
    def cost_limit(self) -> float:
        """Return the cost from which the stretch is better left to the gait."""
        due = sum(last - first for first, last in self.tags.values()) * MISSING_TAG_COST / (TICK_FRAMES * INTERVAL)
        return min(1.5 * GAIT_COST * (self.last - self.first) * self.interval + due + 5, 990)

    @property
    def most_ticks(self) -> int:
        """Return the most ticks that a walk for this stretch may take."""
        return int(1.8 * (self.last - self.first) * self.interval / (TICK_FRAMES * INTERVAL)) + 3

    def is_past(self, states: GraphStates) -> Bools:
        """Tell for each state whether it has gone too far to be scaled back into the stretch."""
        start = self.ground_path.arc_lengths[states.entry]
        return states.along - start > (self.ground_path.arc_lengths[self.last] - start) / LEAST_STEP_SCALE
