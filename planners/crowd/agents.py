"""Who is in a crowd: each person's build and habits, and where and when they set out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..navigation.bounding_volume import BoundingVolume
from ..repeatable import power
from .areas import Area
from .choices import FASTEST, OVER_TIME, STANDING, WALKING

SCALES = np.array([0.93, 0.965, 1.0, 1.03, 1.06])  # adults' heights vary by about 4%; few, so that bodies are shared
SPREAD, SLOWEST_PACE, FASTEST_PACE = 0.13, 0.72, 1.24  # of free speeds, a little under Weidmann's 19%
IN_COMPANY = 0.92  # groups are slower (Moussaïd and others, 2010)
SHOULDERS = 0.84  # of half their width: the radius of a disc, since people turn to pass
LEAST_RADIUS = 0.21  # metres in an adult, since the slimmest need room for their arms and their stride too
READY, DAWDLING = 0.7, 1.3  # seconds before the first step at least, and at most on top of that
LANES = 0.15, 0.9
RUN_UP = 3.0  # seconds before the first frame, for those who are under way on it


@dataclass(frozen=True, eq=False)
class AgentFlow:
    start: Area
    goal: Area
    count: int
    entry: str = STANDING
    over: float = 0.0  # seconds in which they enter
    leaves: bool = False
    group: int = 1  # people who walk together, at most
    speed: float | None = None  # the mean


class AgentType(NamedTuple):
    """A character of which people are copies."""

    volume: BoundingVolume
    speed: float
    girth: float = 0.0  # metres: the radius that its head, its clothes and its gear need, where they stand out


@dataclass(frozen=True, eq=False)
class Agents:
    """Parallel arrays. Times are seconds from the first frame."""

    numbers: Ints
    flows: Ints
    kinds: Ints
    scales: Floats
    radii: Floats
    speeds: Floats
    groups: Ints  # the number of the first of those who walk together
    lanes: Floats
    whims: Floats
    phases: Floats
    appears: Floats
    sets_out: Floats

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def mates(self) -> Ints:
        """(n, any): each one's companions, and then -1."""
        own = np.arange(len(self))[:, None]
        most = int(np.unique(self.groups, return_counts=True)[1].max())
        mates = np.searchsorted(self.groups, self.groups)[:, None] + np.arange(most if most > 1 else 0)
        is_mate = (
            (mates < len(self)) & (mates != own) & (self.groups[mates.clip(max=len(self) - 1)] == self.groups[own])
        )
        return np.where(is_mate, mates, -1)

    def varied(self, seed: int) -> "Agents":
        """The same people, on other lanes and routes, who set out a little sooner or later."""
        lanes, whims, delays = np.random.default_rng([seed, 4]).random((3, self.groups.max() + 1))[:, self.groups]
        sets_out = np.maximum(self.sets_out + (delays - 0.5) * DAWDLING, self.appears + READY)
        return replace(self, lanes=np.interp(lanes, (0, 1), LANES), whims=whims, sets_out=sets_out)

    def only(self, chosen: Ints | Bools) -> "Agents":
        return Agents(*(getattr(self, column.name)[chosen] for column in fields(self)))


def widest(kinds: Sequence[AgentType]) -> BoundingVolume:
    """The bulk for which the ground is mapped."""
    return max((kind.volume for kind in kinds), key=lambda volume: volume.half_width)


def closest_radius(volume: BoundingVolume) -> float:
    """Return the radius of the largest person with some bulk, leaving out whatever stands out from that."""
    return float(max(SCALES[-1] * max(SHOULDERS * volume.half_width, volume.half_depth), LEAST_RADIUS * volume.size))


def cast(flows: Sequence[AgentFlow], kinds: Sequence[AgentType], seed: int) -> Agents:
    """Each flow's people in turn."""
    rng, count = np.random.default_rng([seed, 2]), sum(flow.count for flow in flows)
    numbers, owners = np.arange(count), np.repeat(np.arange(len(flows)), [flow.count for flow in flows])
    chosen, scales = rng.permutation(count) % len(kinds), rng.choice(SCALES, count, p=(0.14, 0.23, 0.26, 0.23, 0.14))
    radii = (
        scales * np.array([max(SHOULDERS * k.volume.half_width, k.volume.half_depth, k.girth) for k in kinds])[chosen]
    )
    radii = np.maximum(radii, LEAST_RADIUS * np.array([kind.volume.size for kind in kinds])[chosen])
    paces = rng.normal(1, SPREAD, count).clip(SLOWEST_PACE, FASTEST_PACE)
    speeds = np.array([kind.speed for kind in kinds])[chosen] * np.sqrt(scales)
    groups, appears, delays = numbers.copy(), np.zeros(count), READY + DAWDLING * power(rng.random(count), 1.5)
    for number, flow in enumerate(flows):
        own = numbers[owners == number]
        firsts = np.append(0, rng.integers(min(2, flow.group), flow.group + 1, len(own)).cumsum())
        groups[own] = own[firsts[np.searchsorted(firsts, own - own[0], side="right") - 1]]
        speeds[own] = flow.speed or speeds[own] * (IN_COMPANY if flow.group > 1 else 1)
        if flow.entry == OVER_TIME:
            appears[own] = flow.over * (own - own[0] + rng.random(len(own))) / len(own)
            delays[own] = READY
        elif flow.entry == WALKING:
            appears[own] = -RUN_UP
    speeds = np.minimum((speeds * paces)[groups], FASTEST * np.sqrt(scales * kinds[0].volume.size))
    lanes, whims = rng.uniform(*LANES, count)[groups], rng.random(count)[groups]
    sets_out = appears[groups] + delays[groups] + 0.2 * rng.random(count)
    return Agents(
        numbers,
        owners,
        chosen,
        scales,
        radii,
        speeds,
        groups,
        lanes,
        whims,
        rng.random(count),
        appears[groups],
        sets_out,
    )


def seated(spots: Floats, groups: Ints, are_shared: bool, rng: np.random.Generator) -> Ints:
    """A spot for each person, with each group together. Those who enter over time may share one."""
    found, is_free = np.empty(len(groups), int), np.ones(len(spots), bool)
    order = iter(np.concatenate([rng.permutation(len(spots)) for _ in range(len(groups) // len(spots) + 2)]))
    finder = cKDTree(spots)
    for members in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
        first = next(spot for spot in order if is_free[spot])
        near = np.array([first])
        if len(members) > 1:
            near = np.ravel(finder.query(spots[first], min(8 * len(members), len(spots)))[1])
            if is_free[near].sum() < len(members):
                near = np.argsort(length(spots - spots[first]), kind="stable")
        found[members] = np.resize(near[is_free[near]], len(members))
        is_free[found[members]] = are_shared
    return found
