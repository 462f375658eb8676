"""The main loop of a crowd: on each tick, admit agents, update their local goals, steer them, and see who arrives."""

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
from .steering import START_SPEED, TOP_SPEED_FACTOR, SteeringSettings, next_yaws, steer, with_group_steering
from .tracks import TICK, Tracks

# Lengths are for an adult, and are multiplied by the character's size.
DECELERATION = 0.6  # m/s² with which an agent stops on its spot; tuned
ARRIVAL_DISTANCE = 0.1  # metres from its spot within which an agent has arrived; tuned
FIRST_STEP_TIME = 0.6  # seconds in an adult after appearing for which an agent cannot move; tuned
START_YAW_SPREAD = 1.1  # radians over which the agents' first facings are spread; tuned
ENTRY_GAP = 0.05  # metres from all other discs that an agent needs to appear; tuned
ENTRY_LOOK_AHEAD = (0, 0.4, 0.8)  # seconds ahead at which that gap is tested; tuned
LEAST_PROGRESS = 0.3  # metres nearer to its goal that count as progress; tuned
STANDING_WEIGHT = 0.1  # how readily an agent that stands yields, where a walking one has 1; tuned
# Speed factors, and the factor on the time gap at each: people leave a tread or two free; tuned.
STAIR_TIME_GAPS = (0.45, 0.7), (3.0, 1.0)

# An agent that sits is an unyielding disc on the spot in front of its seat.
RISING_TIME = 2.4  # seconds in an adult by which an agent that starts seated sets out later; tuned
SEAT_RANGE = 0.3  # metres from its seat's spot within which an agent that is held up sits down; tuned
SEATING_SPEED = 0.4  # m/s at which its disc then moves onto that spot; tuned

# An agent is stalled while it is held up by others.
STALLED_SHARE = 0.15  # of its preferred speed, under which an agent is stalled; tuned
PUSH_AFTER = 0.9  # seconds of stalling after which it asks others to make way; tuned
SETTLE_AFTER = 2.5  # seconds of stalling in the goal area after which it stays where it is; tuned
DIVERT_AFTER = 12.0  # seconds of stalling after which it tries another route; up to twice this, at random; tuned
YIELD_WAIT = 0.4  # seconds for which an agent waits after it has made way; tuned

# An agent is dragged while others sweep it along, off its own direction.
DRAGGED_COSINE = 0.82  # between its velocity and its direction, under which an agent is dragged; tuned
DRAGGED_TIMES = (0.3, 0.8)  # seconds of dragging between which it slows down; tuned
DRAGGED_SPEED_FACTORS = (1, 0.3)  # at those times; tuned

# An agent is wedged while it should make way and cannot move.
WEDGED_SPEED = 0.02  # m/s in an adult under which it counts as not moving; tuned
INSIST_AFTER = 1.5  # seconds of being wedged after which it insists on going first; tuned
INSIST_TIME = 2.5  # seconds for which it then insists; tuned
INSIST_PRIORITY = 2.0  # that it gains meanwhile, in metres nearer to its goal; tuned


class Simulation:
    """The state of a crowd's discs while they are simulated. Its arrays have one entry for each agent.

    `others` are the unyielding discs, and the simulation runs over their ticks. Times are seconds from the first frame.
    `arrivals` has the time at which each agent arrived, or infinity. `tempo` is what an adult's times and speeds are
    multiplied by. An agent that `is_seated` is not steered, and so `is_present` leaves it out.
    """

    def __init__(
        self,
        ground: CrowdGround,
        agents: Agents,
        layout: CrowdLayout,
        others: Tracks,
        settings: SteeringSettings,
        progress: Progress,
    ) -> None:
        self.ground, self.agents, self.others, self.settings, self.progress = ground, agents, others, settings, progress
        self.local_goals = LocalGoals(ground, agents, layout, settings.routes, progress)
        self.leaves = layout.leaves[agents.flows]
        count = len(agents)
        self.tempo = float(np.sqrt(ground.size))
        self.places = layout.starts.copy()
        self.velocities = np.zeros((count, 2))
        self.yaws = layout.start_yaws.copy()
        self.nodes = ground.graph.node_tree.query(self.places)[1]
        self.is_present = np.zeros(count, bool)
        self.is_seated = np.isfinite(layout.start_yaws)
        self.appears, self.sets_out = agents.appears.copy(), agents.sets_out + RISING_TIME * self.tempo * self.is_seated
        self.arrivals = np.full(count, np.inf)
        self.arrivals[self.local_goals.claims >= 0] = others.start  # these sit at their goal already
        self.stalled_for = np.zeros(count)
        self.yielded_at = np.full(count, -np.inf)
        self.dragged_for, self.wedged_for = np.zeros(count), np.zeros(count)
        self.insists_until = np.full(count, -np.inf)
        # Each agent's least cost to its goal so far, and the time at which that last fell.
        self.least_costs = np.full(count, np.inf)
        self.progress_times = self.sets_out.copy()

    def run(self) -> Tracks:
        """Simulate every tick, and return the agents' smoothed tracks."""
        times = self.others.times
        count = len(self.agents)
        places = np.full((len(times), count, 3), np.nan)
        yaws = np.zeros((len(times), count))
        for tick, time in enumerate(times.tolist()):
            self.progress.enter("Steering the crowd", 0.15 + 0.15 * tick / len(times))
            seated = self._update_seated(time)
            places[tick, seated], yaws[tick, seated] = self.places[seated], self.yaws[seated]
            self._admit(time, others := np.vstack([self._unyielding_discs(tick), self._seated_discs(seated)]))
            if not len(ids := np.flatnonzero(self.is_present)):
                continue
            state = CrowdState(
                ids, self.places[ids], self.nodes[ids], np.vstack([self._agent_discs(ids, time), others])
            )
            self.local_goals.update(state, np.isinf(self.arrivals[ids]), time)
            new = ids[np.isnan(self.yaws[ids])]
            turns = START_YAW_SPREAD * (self.agents.lanes[new] - 0.5)
            self.yaws[new] = yaw_of(self.local_goals.points[new] - self.places[new]) + turns
            places[tick, ids] = state.places
            yaws[tick, ids] = self.yaws[ids]
            self._step(state, time)
        for row in places:
            row[np.isfinite(row[:, 0])] = self.ground.under(row[np.isfinite(row[:, 0])])
        return Tracks(self.others.start, places, yaws, self.agents.radii).smoothed()

    def _update_seated(self, time: float) -> Ints:
        """Let the seated agents set out whose time has come, and move the others onto their spots. Return those."""
        rises = self.is_seated & np.isinf(self.arrivals) & (self.sets_out <= time)
        self.is_seated[rises], self.is_present[rises] = False, True
        arrived = np.flatnonzero(self.is_seated & np.isfinite(self.arrivals))
        offsets = self.local_goals.layout.spots[self.local_goals.claims[arrived]] - self.places[arrived]
        shares = np.minimum(SEATING_SPEED * self.tempo * TICK / (length(offsets) + 1e-9), 1)
        self.places[arrived] += shares[:, None] * offsets
        return np.flatnonzero(self.is_seated)

    def _seated_discs(self, ids: Ints) -> Floats:
        """Return the table of the unyielding discs of some agents that sit."""
        discs = np.zeros((len(ids), neighbours.COLUMNS))
        discs[:, :3], discs[:, RADIUS] = self.places[ids], self.agents.radii[ids]
        return discs

    def _unyielding_discs(self, tick: int) -> Floats:
        """Return the table of the unyielding discs that are present on a tick."""
        places = self.others.places
        there = np.flatnonzero(np.isfinite(places[tick, :, 0]))
        discs = np.zeros((len(there), neighbours.COLUMNS))
        soon = places[min(tick + 2, len(places) - 1), there]
        discs[:, :3] = places[tick, there]
        discs[:, RADIUS] = self.others.radii[there]
        discs[:, VX : VY + 1] = np.nan_to_num(soon - discs[:, :3])[:, :2] / (2 * TICK)
        return discs

    def _agent_discs(self, ids: Ints, time: float) -> Floats:
        """Return the table of the discs of some agents."""
        discs = np.zeros((len(ids), neighbours.COLUMNS))
        discs[:, :3], discs[:, VX : VY + 1] = self.places[ids], self.velocities[ids]
        discs[:, RADIUS] = self.agents.radii[ids]
        discs[:, WEIGHT] = np.where(
            self._is_walking(ids, time) | (self.yielded_at[ids] > time - 2 * TICK), 1.0, STANDING_WEIGHT
        )
        discs[:, TOP_SPEED] = (
            TOP_SPEED_FACTOR * self.agents.speeds[ids] * self.ground.grid.speed_factors[self.nodes[ids]]
        )
        discs[time < self.appears[ids] + FIRST_STEP_TIME * self.tempo, TOP_SPEED] = 0
        return discs

    def _is_walking(self, ids: Ints, time: float) -> Bools:
        """Tell for each of some agents whether it has set out and has not yet arrived."""
        return (self.sets_out[ids] <= time) & np.isinf(self.arrivals[ids])

    def _admit(self, time: float, others: Floats) -> None:
        """Let the agents appear whose time has come. After the first frame, each waits until its spot is clear."""
        due = np.flatnonzero(
            ~self.is_present & ~self.is_seated & np.isinf(self.arrivals) & (self.appears <= time + 1e-6)
        )
        self.is_present[due[self.appears[due] <= 0]] = True
        if not len(due := due[self.appears[due] > 0]):
            return
        there = np.vstack([self._agent_discs(np.flatnonzero(self.is_present), time), others])
        clear = ENTRY_GAP * self.ground.size
        coming = there[:, :3] + np.multiply.outer(ENTRY_LOOK_AHEAD, np.pad(there[:, VX : VY + 1], ((0, 0), (0, 1))))
        away, which = cKDTree(coming.reshape(-1, 3)).query(self.places[due], 3)
        radii = np.append(np.tile(there[:, RADIUS], len(ENTRY_LOOK_AHEAD)), 0)
        gaps = (away - radii[which]).min(axis=1) - self.agents.radii[due]
        free = due[gaps > clear]
        later = cKDTree(self.places[free]).query_pairs(2 * self.agents.radii.max() + clear, output_type="ndarray")[:, 1]
        self.is_present[np.delete(free, later)] = True
        waiting = due[~self.is_present[due]]
        self.appears[waiting] += TICK
        self.sets_out[waiting] += TICK

    def _intents(self, state: CrowdState, time: float) -> Floats:
        """Return the table of intents, with a row for each disc, before any neighbour has changed them.

        The nearer an agent is to its goal, the higher its priority. Unyielding discs have the highest of all.
        """
        ids, agents = state.ids, self.agents
        intents = np.zeros((len(state.discs), preferred_velocity.COLUMNS))
        offsets = (self.local_goals.points[ids] - state.places)[:, :2]
        is_walking = self._is_walking(ids, time)
        distances = length(offsets)
        speeds = agents.speeds[ids] * self.ground.grid.speed_factors[state.nodes]
        has_spot = self.local_goals.claims[ids] >= 0
        directions = offsets / (distances[:, None] + 1e-9)
        if agents.companions.size:
            rows = np.full(len(agents) + 1, -1)
            rows[ids] = np.where(is_walking & ~has_spot & (self.stalled_for[ids] == 0), np.arange(len(ids)), -1)
            companions = np.where(rows[ids, None] >= 0, rows[agents.companions[ids]], -1)
            directions, speeds = with_group_steering(self.ground, state, companions, directions, speeds)
        speeds = np.where(has_spot, np.minimum(speeds, np.sqrt(2 * DECELERATION * distances)), speeds)
        # A dragged agent drops back, or it would walk on for ever beside an agent whose path it must cross.
        speeds *= np.interp(self.dragged_for[ids], DRAGGED_TIMES, DRAGGED_SPEED_FACTORS)
        to_go = self.local_goals.costs(ids, state.nodes)
        to_go -= ((state.places - self.ground.points[state.nodes])[:, :2] * directions).sum(axis=1)
        to_go = np.where(has_spot & (self.local_goals.costs(ids, state.nodes) == 0), -1 / (1 + distances), to_go)

        own, others = intents[: len(ids)], intents[len(ids) :]
        is_insisting = time < self.insists_until[ids]
        goes = is_walking & (is_insisting | (time > self.yielded_at[ids] + YIELD_WAIT))
        own[:, :2] = directions * is_walking[:, None]
        own[:, SPEED] = speeds * goes
        own[:, GROUP] = agents.groups[ids]
        own[:, PRIORITY] = np.where(
            is_walking, INSIST_PRIORITY * is_insisting - to_go - 0.01 * agents.random_draws[ids], -1e6
        )
        own[:, TIME_GAP_FACTOR] = np.interp(self.ground.grid.speed_factors[state.nodes], *STAIR_TIME_GAPS)
        own[:, IS_PUSHING] = goes & (is_insisting | (self.stalled_for[ids] > PUSH_AFTER))
        velocities = state.discs[len(ids) :, VX : VY + 1]
        others[:, SPEED] = length(velocities)
        others[:, GROUP] = -1
        others[:, PRIORITY] = 1e6
        others[:, IS_PUSHING] = others[:, SPEED] > START_SPEED * self.tempo
        others[:, :2] = velocities / (others[:, SPEED, None] + 1e-9)
        others[:, :3] *= others[:, IS_PUSHING, None]
        return intents

    def _step(self, state: CrowdState, time: float) -> None:
        """Steer the agents and move them by one tick. A step that would leave an agent's island is not taken."""
        ids, ground = state.ids, self.ground
        intents = self._intents(state, time)
        velocities, is_yielding = steer(ground, self.settings, state, intents, self.yaws[ids])
        places = state.places + TICK * np.pad(velocities, ((0, 0), (0, 1)))
        nodes = ground.locate(places)[0]
        is_on = (nodes >= 0) & (ground.islands[nodes] == ground.islands[state.nodes])
        places[:, 2] = ground.points[nodes, 2]
        self.places[ids[is_on]], self.nodes[ids[is_on]] = places[is_on], nodes[is_on]
        self.velocities[ids] = velocities * is_on[:, None]
        self.yielded_at[ids[is_yielding]] = time
        self.yaws[ids] = next_yaws(self.yaws[ids], self.velocities[ids], intents[: len(ids), :2], self.tempo)

        self._update_timers(state, intents, is_yielding, time)

    def _update_timers(self, state: CrowdState, intents: Floats, is_yielding: Bools, time: float) -> None:
        """Note which agents are wedged, dragged or stalled, which make progress, and which have arrived."""
        ids, ground = state.ids, self.ground
        is_walking = self._is_walking(ids, time)
        stalled_for = self.stalled_for[ids]
        forward_speeds = (self.velocities[ids] * intents[: len(ids), :2]).sum(axis=1)
        speeds = length(self.velocities[ids])
        self.wedged_for[ids] = (self.wedged_for[ids] + TICK) * (is_yielding & (speeds < WEDGED_SPEED * self.tempo))
        self.insists_until[ids[self.wedged_for[ids] > INSIST_AFTER]] = time + INSIST_TIME
        is_dragged = (forward_speeds < DRAGGED_COSINE * speeds) & (speeds > 0.5 * self.agents.speeds[ids])
        dragging = np.where(is_dragged, TICK, -0.5 * TICK)
        self.dragged_for[ids] = (self.dragged_for[ids] + dragging).clip(0, DRAGGED_TIMES[1])
        is_held = is_walking & (forward_speeds <= STALLED_SHARE * intents[: len(ids), SPEED])
        is_free = forward_speeds > 3 * STALLED_SHARE * intents[: len(ids), SPEED]
        self.stalled_for[ids] = np.where(
            is_held, stalled_for + TICK, np.minimum(stalled_for, 3 * PUSH_AFTER) - is_free * TICK
        ).clip(0)
        if len(stuck := np.flatnonzero(self.stalled_for[ids] > DIVERT_AFTER * (1 + self.agents.random_draws[ids]))):
            self.local_goals.global_planner.divert(state, stuck)
            self.stalled_for[ids[stuck]] = 3 * PUSH_AFTER

        costs = self.local_goals.costs(ids, self.nodes[ids])
        gets_on = costs < self.least_costs[ids] - LEAST_PROGRESS * ground.size
        self.least_costs[ids[gets_on]] = costs[gets_on]
        self.progress_times[ids[gets_on]] = time
        is_there = length((self.local_goals.points[ids] - self.places[ids])[:, :2]) < ARRIVAL_DISTANCE * ground.size
        stays = (costs == 0) & (self.leaves[ids] | (self.stalled_for[ids] > SETTLE_AFTER))
        claims, wants_seat = self.local_goals.claims[ids], self.local_goals.wants_seat[ids]
        if wants_seat.any():  # the local goal on the way to a seat is not yet its spot
            to_spot = length((self.local_goals.layout.spots[claims] - self.places[ids])[:, :2]) / ground.size
            is_at_seat = to_spot < np.where(self.stalled_for[ids] > 0, SEAT_RANGE, ARRIVAL_DISTANCE)
            is_there, stays = np.where(wants_seat, is_at_seat, is_there), stays & ~wants_seat
        done = ids[is_walking & (stays | (is_there & (claims >= 0)))]
        self.arrivals[done] = time
        self.is_seated[done] = self.local_goals.wants_seat[done]
        self.is_present[done[self.leaves[done] | self.is_seated[done]]] = False
