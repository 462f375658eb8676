"""The agents of a crowd: the size, speed and habits of each, and when each appears and sets out."""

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
from .choices import MOST_FLOW_SPEED, OVER_TIME, SEATED, STANDING, WALKING
from .seats import CrowdSeat

# Of a character's size. Adults' heights vary by about 4%, and with few scales many agents share a body; tuned.
SCALES = np.array([0.93, 0.965, 1.0, 1.03, 1.06])
SCALE_ODDS = (0.14, 0.23, 0.26, 0.23, 0.14)  # the probability of each scale; tuned
SPEED_SPREAD = 0.13  # standard deviation of the free speed over its mean, a little under Weidmann's 19%
LEAST_SPEED_FACTOR = 0.72  # times the mean speed; tuned
MOST_SPEED_FACTOR = 1.24  # times the mean speed; tuned
GROUP_SPEED_FACTOR = 0.92  # times the mean speed, as groups walk more slowly (Moussaïd and others, 2010)
SHOULDER_SHARE = 0.84  # a disc's radius over half the shoulders' width, under 1 as people turn to pass; tuned
LEAST_RADIUS = 0.21  # metres in an adult, since the slimmest need room for arms and stride too; tuned
LEAST_START_DELAY = 0.7  # seconds from appearing to setting out; tuned
START_DELAY_SPREAD = 1.3  # seconds that are added to that delay at most; tuned
GROUP_DELAY_SPREAD = 0.2  # seconds by which members of one group may set out apart; tuned
LANE_RANGE = 0.15, 0.9  # the least and the greatest value of `Agents.lanes`; tuned
PRE_ROLL = 3.0  # seconds that are simulated before the first frame, for agents that are walking on it; tuned


@dataclass(frozen=True, eq=False)
class AgentFlow:
    """A number of agents that walk from one area to another."""

    start: Area
    goal: Area
    count: int
    entry: str = STANDING  # one of `choices.ENTRIES`
    over: float = 0.0  # seconds over which the agents appear, if they enter over time, or stand up if seated
    leaves: bool = False  # whether an agent vanishes when it reaches the goal
    group: int = 1  # the most agents that walk together
    speed: float | None = None  # the mean in m/s, or None for each character's own speed
    start_seats: Sequence[CrowdSeat] = ()  # the places of the start area, if it is furniture
    goal_seats: Sequence[CrowdSeat] = ()  # the same for the goal area


class AgentType(NamedTuple):
    """The measures of a character of which some agents are copies."""

    volume: BoundingVolume
    speed: float  # m/s at which the character walks when nothing holds it up
    gear_radius: float = 0.0  # metres: the radius that head, clothes and gear need, where they stand out


@dataclass(frozen=True, eq=False)
class Agents:
    """All the agents of a crowd, as arrays with one entry for each agent.

    Times are seconds from the first frame. The members of a group are next to each other in the arrays.
    """

    numbers: Ints  # the agent's number in the whole crowd, which it keeps in any selection
    flows: Ints  # the index of its `AgentFlow`
    type_indices: Ints  # the index of its `AgentType`
    scales: Floats  # its size over that of its character
    radii: Floats  # of its disc, in metres
    speeds: Floats  # its free speed, in m/s
    groups: Ints  # the number of the first agent of its group
    lanes: Floats  # from 0, which passes close round each corner, to 1, which keeps to the middle
    random_draws: Floats  # from 0 to 1, shared in a group; picks the route, sets the patience and breaks ties
    phases: Floats  # from 0 to 1: where in its walk cycle it begins
    appears: Floats  # the time at which it appears
    sets_out: Floats  # the time at which it starts to walk

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def companions(self) -> Ints:
        """Return the (agents, largest group) indices of the other members of each agent's group, or -1."""
        own = np.arange(len(self))[:, None]
        most = int(np.unique(self.groups, return_counts=True)[1].max())
        companions = np.searchsorted(self.groups, self.groups)[:, None] + np.arange(most if most > 1 else 0)
        is_companion = (
            (companions < len(self))
            & (companions != own)
            & (self.groups[companions.clip(max=len(self) - 1)] == self.groups[own])
        )
        return np.where(is_companion, companions, -1)

    def varied(self, seed: int) -> "Agents":
        """Return the same agents with other lanes and routes, and with slightly other start times."""
        draws = np.random.default_rng([seed, 4]).random((3, self.groups.max() + 1))
        lanes, random_draws, delays = draws[:, self.groups]
        sets_out = np.maximum(self.sets_out + (delays - 0.5) * START_DELAY_SPREAD, self.appears + LEAST_START_DELAY)
        return replace(self, lanes=np.interp(lanes, (0, 1), LANE_RANGE), random_draws=random_draws, sets_out=sets_out)

    def only(self, chosen: Ints | Bools) -> "Agents":
        """Return the agents that some indices or a mask select."""
        return Agents(*(getattr(self, column.name)[chosen] for column in fields(self)))


def widest_volume(agent_types: Sequence[AgentType]) -> BoundingVolume:
    """Return the bounding volume of the widest character, for which the ground is mapped."""
    return max((agent_type.volume for agent_type in agent_types), key=lambda volume: volume.half_width)


def radius_without_gear(volume: BoundingVolume) -> float:
    """Return the disc radius in metres of the largest agent with a bounding volume, leaving out its gear."""
    return float(
        max(SCALES[-1] * max(SHOULDER_SHARE * volume.half_width, volume.half_depth), LEAST_RADIUS * volume.size)
    )


def create_agents(flows: Sequence[AgentFlow], agent_types: Sequence[AgentType], seed: int) -> Agents:
    """Draw the agents of all flows at random. They are numbered flow by flow."""
    rng = np.random.default_rng([seed, 2])
    count = sum(flow.count for flow in flows)
    numbers = np.arange(count)
    flow_indices = np.repeat(np.arange(len(flows)), [flow.count for flow in flows])
    type_indices = rng.permutation(count) % len(agent_types)
    scales = rng.choice(SCALES, count, p=SCALE_ODDS)
    needed = [
        max(SHOULDER_SHARE * own.volume.half_width, own.volume.half_depth, own.gear_radius) for own in agent_types
    ]
    radii = scales * np.array(needed)[type_indices]
    radii = np.maximum(
        radii, LEAST_RADIUS * np.array([agent_type.volume.size for agent_type in agent_types])[type_indices]
    )
    speed_factors = rng.normal(1, SPEED_SPREAD, count).clip(LEAST_SPEED_FACTOR, MOST_SPEED_FACTOR)
    speeds = np.array([agent_type.speed for agent_type in agent_types])[type_indices] * np.sqrt(scales)
    groups = numbers.copy()
    appears = np.zeros(count)
    delays = LEAST_START_DELAY + START_DELAY_SPREAD * power(rng.random(count), 1.5)
    for number, flow in enumerate(flows):
        members = numbers[flow_indices == number]
        firsts = np.append(0, rng.integers(min(2, flow.group), flow.group + 1, len(members)).cumsum())
        groups[members] = members[firsts[np.searchsorted(firsts, members - members[0], side="right") - 1]]
        speeds[members] = flow.speed or speeds[members] * (GROUP_SPEED_FACTOR if flow.group > 1 else 1)
        if flow.entry == OVER_TIME:
            appears[members] = flow.over * (members - members[0] + rng.random(len(members))) / len(members)
            delays[members] = LEAST_START_DELAY
        elif flow.entry == WALKING:
            appears[members] = -PRE_ROLL
        elif flow.entry == SEATED:
            turns = np.random.default_rng([seed, 6, number]).permutation(len(members))
            delays[members] += flow.over * turns / len(members)
    speeds = np.minimum(
        (speeds * speed_factors)[groups], MOST_FLOW_SPEED * np.sqrt(scales * agent_types[0].volume.size)
    )
    lanes = rng.uniform(*LANE_RANGE, count)[groups]
    random_draws = rng.random(count)[groups]
    sets_out = appears[groups] + delays[groups] + GROUP_DELAY_SPREAD * rng.random(count)
    return Agents(
        numbers,
        flow_indices,
        type_indices,
        scales,
        radii,
        speeds,
        groups,
        lanes,
        random_draws,
        rng.random(count),
        appears[groups],
        sets_out,
    )


def assign_spots(spots: Floats, groups: Ints, are_shared: bool, rng: np.random.Generator) -> Ints:
    """Return the index of a start spot for each agent, with the members of a group near each other.

    `spots` are (n, 3) points. Agents that enter over time may use the same spot, which `are_shared` allows.
    """
    found, is_free = np.empty(len(groups), int), np.ones(len(spots), bool)
    order = iter(np.concatenate([rng.permutation(len(spots)) for _ in range(len(groups) // len(spots) + 2)]))
    kd_tree = cKDTree(spots)
    for members in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
        first = next(spot for spot in order if is_free[spot])
        near = np.array([first])
        if len(members) > 1:
            near = np.ravel(kd_tree.query(spots[first], min(8 * len(members), len(spots)))[1])
            if is_free[near].sum() < len(members):
                near = np.argsort(length(spots - spots[first]), kind="stable")
        found[members] = np.resize(near[is_free[near]], len(members))
        is_free[found[members]] = are_shared
    return found
