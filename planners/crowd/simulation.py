"""Move a crowd's discs, a tick at a time: let people in, aim and steer them, and see who arrives or is held up."""

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..geometry.yaws import yaw_of
from ..progress import Progress
from . import neighbours, preferred_velocity
from .agents import Agents
from .global_planner import CrowdState
from .ground import CrowdGround
from .layout import CrowdLayout
from .local_goals import LocalGoals
from .neighbours import RADIUS, TOP_SPEED, VX, VY, WEIGHT
from .preferred_velocity import GROUP, IS_PUSHING, PRIORITY, SPEED, TIME_GAP_FACTOR
from .steering import HURRY, STIRRING, SteeringSettings, in_company, steer, turned
from .tracks import TICK, Tracks

# An adult's metres and seconds.
BRAKING, THERE, FIRST_STEP, GETTING_ON = 0.6, 0.1, 0.6, 0.3
HELD_UP = 0.15  # the share of its speed under which it counts as that
IMPATIENT, SETTLES, DIVERTS = 0.9, 2.5, 12.0  # seconds of that until it presses on, stays in the goal, goes another way
DEFERS = 0.4  # seconds for which one that has made way then waits
DRAGGED, DROPS_BACK = 0.82, (0.3, 0.8)  # the cosine under which it is swept off its way, and seconds until it slows
WEDGED, INSISTS, OUTRANKS = 1.5, 2.5, 2.0  # one that cannot make way for so long goes first for so long, by so much
ON_STAIRS = (0.45, 0.7), (3.0, 1.0)  # paces, and how much more room people leave there, which is a tread or two
STANDER = 0.1  # the weight of one who stands


class Simulation:
    """`others` are discs that never yield, and their ticks are the crowd's. Arrays are over all the people."""

    def __init__(
        self,
        ground: CrowdGround,
        agents: Agents,
        layout: CrowdLayout,
        others: Tracks,
        settings: SteeringSettings,
        progress: Progress,
    ) -> None:
        self.ground, self.people, self.others, self.settings, self.progress = ground, agents, others, settings, progress
        self.aiming, self.leaves = (
            LocalGoals(ground, agents, layout, settings.routes, progress),
            layout.leaves[agents.flows],
        )
        count, self.tempo = len(agents), float(np.sqrt(ground.size))
        self.places, self.velocities, self.yaws = layout.starts.copy(), np.zeros((count, 2)), np.full(count, np.nan)
        self.nodes = ground.graph.finder.query(self.places)[1]
        self.is_in, self.appears, self.sets_out = np.zeros(count, bool), agents.appears.copy(), agents.sets_out.copy()
        self.arrivals, self.stalls, self.yielded = np.full(count, np.inf), np.zeros(count), np.full(count, -np.inf)
        self.drags, self.wedged, self.insists = np.zeros(count), np.zeros(count), np.full(count, -np.inf)
        self.nearest, self.got_on = np.full(count, np.inf), agents.sets_out.copy()  # its least cost so far, and when

    def run(self) -> Tracks:
        times, count = self.others.times, len(self.people)
        places, yaws = np.full((len(times), count, 3), np.nan), np.zeros((len(times), count))
        for tick, time in enumerate(times.tolist()):
            self.progress.enter("Steering the crowd", 0.15 + 0.15 * tick / len(times))
            self._admit(time, others := self._others(tick))
            if not len(ids := np.flatnonzero(self.is_in)):
                continue
            state = CrowdState(ids, self.places[ids], self.nodes[ids], np.vstack([self._discs(ids, time), others]))
            self.aiming.update(state, np.isinf(self.arrivals[ids]), time)
            new = ids[np.isnan(self.yaws[ids])]
            self.yaws[new] = yaw_of(self.aiming.points[new] - self.places[new]) + 1.1 * (self.people.lanes[new] - 0.5)
            places[tick, ids], yaws[tick, ids] = state.places, self.yaws[ids]
            self._step(state, time)
        for row in places:
            row[np.isfinite(row[:, 0])] = self.ground.under(row[np.isfinite(row[:, 0])])
        return Tracks(self.others.start, places, yaws, self.people.radii).smoothed()

    def _others(self, tick: int) -> Floats:
        places = self.others.places
        there = np.flatnonzero(np.isfinite(places[tick, :, 0]))
        discs, soon = np.zeros((len(there), neighbours.COLUMNS)), places[min(tick + 2, len(places) - 1), there]
        discs[:, :3], discs[:, RADIUS] = places[tick, there], self.others.radii[there]
        discs[:, VX : VY + 1] = np.nan_to_num(soon - discs[:, :3])[:, :2] / (2 * TICK)
        return discs

    def _discs(self, ids: Ints, time: float) -> Floats:
        discs = np.zeros((len(ids), neighbours.COLUMNS))
        discs[:, :3], discs[:, VX : VY + 1] = self.places[ids], self.velocities[ids]
        discs[:, RADIUS] = self.people.radii[ids]
        discs[:, WEIGHT] = np.where(self._is_walking(ids, time) | (self.yielded[ids] > time - 2 * TICK), 1.0, STANDER)
        discs[:, TOP_SPEED] = HURRY * self.people.speeds[ids] * self.ground.grid.speed_factors[self.nodes[ids]]
        discs[time < self.appears[ids] + FIRST_STEP * self.tempo, TOP_SPEED] = 0
        return discs

    def _is_walking(self, ids: Ints, time: float) -> Bools:
        return (self.sets_out[ids] <= time) & np.isinf(self.arrivals[ids])

    def _admit(self, time: float, others: Floats) -> None:
        """Those who are due. One who enters after the first frame waits until its spot is clear."""
        due = np.flatnonzero(~self.is_in & np.isinf(self.arrivals) & (self.appears <= time + 1e-6))
        self.is_in[due[self.appears[due] <= 0]] = True
        if not len(due := due[self.appears[due] > 0]):
            return
        there, clear = np.vstack([self._discs(np.flatnonzero(self.is_in), time), others]), 0.05 * self.ground.size
        coming = there[:, :3] + np.multiply.outer((0, 0.4, 0.8), np.pad(there[:, VX : VY + 1], ((0, 0), (0, 1))))
        away, which = cKDTree(coming.reshape(-1, 3)).query(self.places[due], 3)
        gaps = (away - np.append(np.tile(there[:, RADIUS], 3), 0)[which]).min(axis=1) - self.people.radii[due]
        free = due[gaps > clear]
        later = cKDTree(self.places[free]).query_pairs(2 * self.people.radii.max() + clear, output_type="ndarray")[:, 1]
        self.is_in[np.delete(free, later)] = True
        waiting = due[~self.is_in[due]]
        self.appears[waiting] += TICK
        self.sets_out[waiting] += TICK

    def _intents(self, state: CrowdState, time: float) -> Floats:
        ids, agents, intents = state.ids, self.people, np.zeros((len(state.discs), preferred_velocity.COLUMNS))
        offsets, is_walking = (self.aiming.points[ids] - state.places)[:, :2], self._is_walking(ids, time)
        spans, speeds = length(offsets), agents.speeds[ids] * self.ground.grid.speed_factors[state.nodes]
        has_spot, directions = self.aiming.claims[ids] >= 0, offsets / (spans[:, None] + 1e-9)
        if agents.companions.size:
            rows = np.full(len(agents) + 1, -1)
            rows[ids] = np.where(is_walking & ~has_spot & (self.stalls[ids] == 0), np.arange(len(ids)), -1)
            companions = np.where(rows[ids, None] >= 0, rows[agents.companions[ids]], -1)
            directions, speeds = in_company(self.ground, state, companions, directions, speeds)
        speeds = np.where(has_spot, np.minimum(speeds, np.sqrt(2 * BRAKING * spans)), speeds)
        speeds *= np.interp(self.drags[ids], DROPS_BACK, (1, 0.3))  # or it would walk on beside one whom it must cross
        left = self.aiming.costs(ids, state.nodes)
        left -= ((state.places - self.ground.points[state.nodes])[:, :2] * directions).sum(axis=1)
        left = np.where(has_spot & (self.aiming.costs(ids, state.nodes) == 0), -1 / (1 + spans), left)

        own, others = intents[: len(ids)], intents[len(ids) :]
        insists = time < self.insists[ids]
        goes = is_walking & (insists | (time > self.yielded[ids] + DEFERS))
        own[:, :2], own[:, SPEED], own[:, GROUP] = directions * is_walking[:, None], speeds * goes, agents.groups[ids]
        own[:, PRIORITY] = np.where(is_walking, OUTRANKS * insists - left - 0.01 * agents.random_draws[ids], -1e6)
        own[:, TIME_GAP_FACTOR] = np.interp(self.ground.grid.speed_factors[state.nodes], *ON_STAIRS)
        own[:, IS_PUSHING] = goes & (insists | (self.stalls[ids] > IMPATIENT))
        velocities = state.discs[len(ids) :, VX : VY + 1]
        others[:, SPEED], others[:, GROUP], others[:, PRIORITY] = length(velocities), -1, 1e6
        others[:, IS_PUSHING] = others[:, SPEED] > STIRRING * self.tempo
        others[:, :2] = velocities / (others[:, SPEED, None] + 1e-9)
        others[:, :3] *= others[:, IS_PUSHING, None]
        return intents

    def _step(self, state: CrowdState, time: float) -> None:
        ids, ground, intents = state.ids, self.ground, self._intents(state, time)
        velocities, is_yielding = steer(ground, self.settings, state, intents, self.yaws[ids])
        places = state.places + TICK * np.pad(velocities, ((0, 0), (0, 1)))
        nodes = ground.locate(places)[0]
        is_on = (nodes >= 0) & (ground.islands[nodes] == ground.islands[state.nodes])
        places[:, 2] = ground.points[nodes, 2]
        self.places[ids[is_on]], self.nodes[ids[is_on]] = places[is_on], nodes[is_on]
        self.velocities[ids], self.yielded[ids[is_yielding]] = velocities * is_on[:, None], time
        self.yaws[ids] = turned(self.yaws[ids], self.velocities[ids], intents[: len(ids), :2], self.tempo)

        self._take_note(state, intents, is_yielding, time)

    def _take_note(self, state: CrowdState, intents: Floats, is_yielding: Bools, time: float) -> None:
        """Of who is held up, swept along or wedged, and of who has arrived."""
        ids, ground = state.ids, self.ground
        is_walking, stalls = self._is_walking(ids, time), self.stalls[ids]
        next_nodes = (self.velocities[ids] * intents[: len(ids), :2]).sum(axis=1)
        speeds = length(self.velocities[ids])
        self.wedged[ids] = (self.wedged[ids] + TICK) * (is_yielding & (speeds < 0.02 * self.tempo))
        self.insists[ids[self.wedged[ids] > WEDGED]] = time + INSISTS
        is_dragged = (next_nodes < DRAGGED * speeds) & (speeds > 0.5 * self.people.speeds[ids])
        self.drags[ids] = (self.drags[ids] + np.where(is_dragged, TICK, -0.5 * TICK)).clip(0, DROPS_BACK[1])
        is_held = is_walking & (next_nodes <= HELD_UP * intents[: len(ids), SPEED])
        is_free = next_nodes > 3 * HELD_UP * intents[: len(ids), SPEED]
        self.stalls[ids] = np.where(is_held, stalls + TICK, np.minimum(stalls, 3 * IMPATIENT) - is_free * TICK).clip(0)
        if len(stuck := np.flatnonzero(self.stalls[ids] > DIVERTS * (1 + self.people.random_draws[ids]))):
            self.aiming.router.divert(state, stuck)
            self.stalls[ids[stuck]] = 3 * IMPATIENT

        costs = self.aiming.costs(ids, self.nodes[ids])
        gets_on = costs < self.nearest[ids] - GETTING_ON * ground.size
        self.nearest[ids[gets_on]], self.got_on[ids[gets_on]] = costs[gets_on], time
        is_there = length((self.aiming.points[ids] - self.places[ids])[:, :2]) < THERE * ground.size
        stays = (costs == 0) & (self.leaves[ids] | (self.stalls[ids] > SETTLES))
        done = ids[is_walking & (stays | (is_there & (self.aiming.claims[ids] >= 0)))]
        self.arrivals[done], self.is_in[done[self.leaves[done]]] = time, False
