"""Search space and time for the footprints that take the least energy (after Singh and others, 2011).

A state is where the body stands over its last footprint: a distance along the route, a lane beside it, and a facing.
Each round of a beam search takes one more step, or waits. No rule makes the walker side-step, step back, turn on the
spot or step over something: those are just the cheapest steps that fit. An ordinary step takes an energy of 2.
"""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, wrapped
from ..progress import Progress
from ..repeatable import power
from .beam import STEPPING, WAITED, Beam, best_first, without_duplicates
from .ending import FinalStances
from .footholds import FIRM, try_footholds
from .heuristic import RouteHeuristic, clearance_cost
from .step_candidates import MAX_STEP_LENGTH, MAX_SWING_TURN, StepCandidates, feet_apart
from .step_clearance import MovingObstacles, hurdle_heights, knee_clearance, trunk_clearance
from .walker import Walker

MAX_STALLED_ROUNDS = 9  # rounds that may pass without getting any nearer to the goal (tuned)
WAIT_COST = 0.45  # energy of waiting for the time of one step (tuned)
HIGH_STEP_COST = 9.0  # energy weight of a step near the highest that the walker can climb (tuned)
HURDLE_COST = 5.0  # energy per leg length of an obstacle that is stepped over (tuned)
NEAR_MISS_COST = 4.0  # energy of passing a mover at no distance (tuned)
FAILED_FOOTPRINT_RADIUS = 0.05  # metres in an adult round a footprint that has led to a collision (tuned)
FAILED_FOOTPRINT_COST = 12.0  # energy of landing within `FAILED_FOOTPRINT_RADIUS` (tuned)
COLLISION_POINT_RADIUS = 0.55  # metres in an adult round a point that the body has hit (tuned)
COLLISION_POINT_COST = 14.0  # energy of passing right over such a point (tuned)
STRAIN_SLOWDOWN = 0.15  # share of a step's time that is added where a leg was strained (tuned)
STRADDLE_HEIGHT = 0.25  # leg lengths; a higher obstacle is straddled, slowly (tuned)
# Metres in an adult from a mover to the body's middle, within which passing costs energy (tuned).
NEAR_MISS_DISTANCE = 0.75


class SearchStuck(Exception):
    """The failure of a footprint search, which got `arc_length` metres along its route in `time` seconds.

    `by_movers` tells whether moving obstacles stopped it.
    """

    def __init__(self, arc_length: float, time: float) -> None:
        super().__init__(arc_length, time)
        self.arc_length = arc_length
        self.time = time
        self.by_movers = False


@dataclass(eq=False)
class WalkPenalties:
    """What failed attempts at a walk have taught the footprint search to avoid, and the work spent so far."""

    footprints: list[Floats] = field(default_factory=list)  # footprints that led to a collision
    collision_points: list[Floats] = field(default_factory=list)  # points of the scenery that the body hit
    strain_points: list[Floats] = field(default_factory=list)  # places where a leg was strained
    extra_mover_clearance: float = 0.0  # metres
    effort: int = 0  # the beam width summed over all rounds, doubled among movers


@dataclass(frozen=True, eq=False)
class FootprintSearch:
    """One beam search for footprints along a route."""

    tree: TriangleTree
    moving_obstacles: MovingObstacles
    walker: Walker
    heuristic: RouteHeuristic
    goals: FinalStances
    penalties: WalkPenalties
    width: int  # the number of states in the beam
    mover_clearance: float  # metres that must be kept from movers
    # For each round, the least remaining cost among the steps that a mover blocked.
    _blocked_estimates: list[float] = field(default_factory=list, init=False)

    def search(self, first: Beam, progress: Progress) -> Beam:
        """Return the states of the cheapest path found, without the waits. Raise `SearchStuck` if there is none."""
        rounds = [first]
        best = (np.inf, 0, 0)  # the energy, the round and the index of the cheapest state that has arrived
        nearest = (np.inf, SearchStuck(0.0, 0.0))  # the least remaining cost so far, and where that was
        stalled = 0
        while len((beam := rounds[-1]).side):
            progress.tick()
            totals = beam.energy + beam.remaining
            arrived = beam.remaining == 0
            if arrived.any():
                winner = int(np.where(arrived, beam.energy, np.inf).argmin())
                best = min(best, (float(beam.energy[winner]), len(rounds) - 1, winner))
            remaining = beam.remaining
            front = int(beam.remaining.argmin())
            stalled += 1
            if remaining[front] < nearest[0] - 0.3:
                nearest = (
                    remaining[front],
                    SearchStuck(beam.route_index[front] * self.heuristic.spacing, beam.time[front]),
                )
                stalled = 0
            active = np.flatnonzero(~arrived & (totals < best[0] - 0.2))
            if not len(active):
                break
            if stalled > MAX_STALLED_ROUNDS and (best[0] < np.inf or not self._is_worth_waiting(nearest, beam)):
                break
            rounds.append(self._expand(beam, active))
            self.penalties.effort += self.width * (2 if self.moving_obstacles.world.movers else 1)
        if np.isinf(best[0]):
            raise nearest[1]
        states = []
        index = best[2]
        for beam in rounds[best[1] :: -1]:
            states.append(beam.select(np.array([index])))
            index = beam.parent[index]
        path = Beam.joined(states[::-1])
        return path.select(np.flatnonzero(path.status != WAITED))

    def _is_worth_waiting(self, nearest: tuple[float, SearchStuck], beam: Beam) -> bool:
        """Tell whether movers have lately blocked a step onward, and may yet move away.

        The first of those two facts is also recorded in the `SearchStuck` of `nearest`.
        """
        nearest[1].by_movers = min(self._blocked_estimates[-MAX_STALLED_ROUNDS:], default=np.inf) < nearest[0] - 0.3
        return nearest[1].by_movers and bool(beam.time.min() < self.moving_obstacles.horizon)

    def _expand(self, beam: Beam, active: Ints) -> Beam:
        """Return the next beam from the `active` states.

        Steps are ranked without looking at the scene, and then checked against it in batches, best first.
        """
        has_movers = bool(self.moving_obstacles.world.movers)
        is_rough = self.heuristic.is_rough[beam.route_index[active]].any()
        steps = StepCandidates(self.walker, self.heuristic, self.goals, has_movers).steps(beam, active, 90 * self.width)
        self._blocked_estimates.append(np.inf)
        kept = [steps.select(active[:0])]
        count = 0
        first = 0
        batch = self.width * (9 if is_rough else 3)
        while first < len(steps.side) and count < self.width:
            kept.append(self._checked(steps.select(np.arange(first, min(first + batch, len(steps.side)))), beam))
            first += batch
            count += len(kept[-1].side)
            batch *= 2
        # Among movers it may pay to stop early, though that looks costly for now.
        if has_movers:
            stopping = np.flatnonzero(steps.status[first:] != STEPPING)[: 2 * self.width] + first
            waits = beam.select(waiting := active[beam.status[active] != STEPPING])
            waits = waits._replace(
                parent=waiting, status=np.full_like(waits.status, WAITED), energy=waits.energy + WAIT_COST
            )
            waits = waits._replace(time=waits.time + self.heuristic.step_times[waits.route_index])
            kept += [self._checked(steps.select(stopping), beam), self._clear_of_movers(waits, beam)]

        # Keep the best distinct states, as many for each foot, and among movers some that may wait.
        found = Beam.joined(kept)
        order = best_first(found.energy, found.remaining)
        order = without_duplicates(
            order, found.side, found.route_index, found.lane, found.facing, found.status, *found.goal.T
        )
        chosen = [order[found.side[order] == side][: self.width // 2] for side in range(2)]
        if has_movers:
            standing = np.flatnonzero(found.status != STEPPING)
            standing = standing[np.argsort((found.energy + found.remaining)[standing], kind="stable")]
            chosen.append(without_duplicates(standing, found.route_index // 30)[: self.width])
        return found.select(np.unique(np.concatenate(chosen)))

    def _checked(self, steps: Beam, beam: Beam) -> Beam:
        """Return the steps that the scene allows, set on the ground, with the energy and time that the scene adds."""
        measures = self.walker.measures
        size = self.walker.measures.size
        if not len(steps.side):
            return steps

        # First test the footholds and the limits of the legs, which is cheap.
        footholds = try_footholds(self.tree, measures, steps.side, steps.feet[:, 0], steps.foot_yaws[:, 0])
        feet = np.stack([footholds.points, steps.feet[:, 1]], axis=1)
        origins = beam.feet[steps.parent, 1]
        rise = np.abs(feet[:, 0, 2] - feet[:, 1, 2])
        span = length(feet[:, 0, :2] - feet[:, 1, :2])
        fits = (
            (footholds.faults == FIRM)
            & (rise <= measures.volume.max_step_height)
            & (np.abs(feet[:, 0, 2] - origins[:, 2]) < 1.7 * measures.volume.max_step_height)
        )
        fits &= (rise < 0.1 * measures.leg) | (span + 1.7 * rise < MAX_STEP_LENGTH * measures.leg)
        fits &= np.abs(wrapped(steps.foot_yaws[:, 0] - beam.foot_yaws[steps.parent, 1])) < MAX_SWING_TURN
        fits &= feet_apart(self.walker, feet, steps.foot_yaws) > 0.85 * measures.foot_spacing
        energy = (
            steps.energy
            + footholds.costs
            + HIGH_STEP_COST * np.maximum(rise / measures.volume.max_step_height - 0.6, 0) ** 2
        )
        for place in self.penalties.footprints:
            energy += FAILED_FOOTPRINT_COST * (length(footholds.points - place) < FAILED_FOOTPRINT_RADIUS * size)
        steps = steps._replace(feet=feet, normal=footholds.normals, energy=energy).select(np.flatnonzero(fits))
        steps = steps.select(best_first(steps.energy, steps.remaining)[: 4 * self.width])
        if not len(steps.side):
            return steps

        # Then test the best of those steps for the swing of the foot, and for clearance round the trunk and the knee.
        before = beam.select(steps.parent)
        middle = (measures.feet[0].tip - measures.feet[0].heel) / 2
        ends = [b.feet[:, i] + middle * ahead_of(b.foot_yaws[:, i]) for b, i in ((before, 1), (steps, 0))]
        hurdle_ratios = hurdle_heights(self.tree, measures, *ends) / measures.leg
        shares = np.linspace(0, 1, 8)[1:, None]
        positions = before.position + shares[..., None] * (steps.position - before.position)
        # Each leg keeps its own foot's yaw, so the samples take turns between an early and a late turn.
        turn_shares = np.where(np.arange(len(shares))[:, None] % 2, power(shares, 3), shares**0.5)
        yaws = before.yaw + turn_shares * wrapped(steps.yaw - before.yaw)
        is_straddling = np.isfinite(hurdle_ratios) & (hurdle_ratios > STRADDLE_HEIGHT)
        clearance = trunk_clearance(
            self.tree, measures.volume, positions.reshape(-1, 3), yaws.ravel(), np.tile(is_straddling, len(shares))
        ).reshape(len(shares), -1)
        # A walk may begin or end closer to something than it would ever pass.
        least = np.minimum(trunk_clearance(self.tree, measures.volume, before.position, before.yaw), 0) - 0.01 * size
        required = np.where(steps.goal[:, 0] >= 0, -0.04 * size, least)
        fits = np.isfinite(hurdle_ratios) & (clearance.min(axis=0) > required)
        knees = np.where(is_straddling, np.inf, knee_clearance(self.tree, measures, *ends))
        fits &= (knees > 0) | (before.parent < 0)
        hurdle_ratios = np.where(fits, hurdle_ratios, 0)
        energy = (
            steps.energy
            + 0.15 * clearance_cost(knees / size)
            + HURDLE_COST * hurdle_ratios
            + clearance_cost(clearance / size).mean(axis=0) * np.maximum(np.abs(steps.step_ratio), 0.5)
        )
        for point in self.penalties.collision_points:
            away = np.where(
                np.abs(point[2] - positions[..., 2] - measures.leg) < 1.3 * measures.leg,
                length((positions - point)[..., :2]),
                np.inf,
            )
            energy += COLLISION_POINT_COST * np.maximum(1 - away.min(axis=0) / (COLLISION_POINT_RADIUS * size), 0) ** 2
        time = steps.time + self.heuristic.step_times[steps.route_index] * np.minimum(1.6 * hurdle_ratios, 0.75)
        for point in self.penalties.strain_points:
            is_near = length(steps.feet[:, 0] - point) < measures.leg
            time += STRAIN_SLOWDOWN * self.heuristic.step_times[steps.route_index] * is_near
        steps = steps._replace(energy=energy, time=time).select(np.flatnonzero(fits))
        return self._clear_of_movers(steps, beam) if self.moving_obstacles.world.movers else steps

    def _clear_of_movers(self, steps: Beam, beam: Beam) -> Beam:
        """Return the steps that no mover hits before the landing foot lifts again, with the cost of near misses."""
        measures = self.walker.measures
        before = beam.select(steps.parent)
        shares = np.array([0.5, 1.0, 1.5])[:, None]
        heights = np.linspace(0.15, 0.9, 4) * measures.volume.height
        now = steps.feet.mean(axis=1)
        then = before.feet.mean(axis=1)
        places = np.stack([(then + now) / 2, now, (now + steps.feet[:, 0]) / 2])[:, :, None] + heights[:, None] * Z
        places[1:, :, 0] = steps.feet[:, 0] + 0.1 * measures.size * (ahead_of(steps.yaw) + Z)
        times = np.broadcast_to((before.time + shares * (steps.time - before.time))[..., None], places.shape[:-1])
        distances = self.moving_obstacles.distances(
            places.reshape(-1, 3), times.ravel(), NEAR_MISS_DISTANCE * measures.size + self.mover_clearance
        )
        distances = distances.reshape(times.shape)
        distances[1:, :, 0] += 0.12 * measures.size  # a foot is smaller than a body
        nearest = distances.min(axis=(0, 2))
        self._blocked_estimates[-1] = min(
            self._blocked_estimates[-1], steps.remaining[nearest <= self.mover_clearance].min(initial=np.inf)
        )
        energy = steps.energy + NEAR_MISS_COST * np.maximum(1 - nearest / (NEAR_MISS_DISTANCE * measures.size), 0) ** 2
        return steps._replace(energy=energy).select(np.flatnonzero(nearest > self.mover_clearance))
