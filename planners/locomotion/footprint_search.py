"""Search space and time for the footprints that take the least energy (after Singh and others, 2011).

A state is where the body stands over its last footprint: so far along the route, so far beside it, and facing so.
Each round of a beam search takes one more step, or waits. Nothing tells it to side-step, step back, turn on the
spot or step over something: those are just the cheapest steps that fit.
"""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, wrapped
from ..progress import Progress
from ..repeatable import power
from .beam import Beam, by_promise, firsts
from .footholds import FIRM, try_footholds
from .heuristic import RouteHeuristic, brushing
from .step_candidates import LONGEST, MOST_TWIST, StepCandidates, feet_apart
from .step_clearance import MovingObstacles, hurdles, shin_room, trunk_room
from .walker import Walker

PATIENCE = 9  # rounds that may pass without getting any nearer
WAITING, CLAMBERING, HURDLE, NEAR_MISS = 0.45, 9.0, 5.0, 4.0  # energy, where an ordinary step takes 2
SHUNNED, SHUNNING = 0.05, 12.0  # metres in an adult round a footprint that has led to a collision, and its energy
SMARTING, STRUCK = 0.55, 14.0  # the same round a point that the body has hit
SLOWER = 0.15  # of a step's time
HIGH = 0.25  # legs: what is higher is straddled, slowly
WARY = 0.75  # metres in an adult from a mover to the body's middle, within which it counts as a near miss


class SearchStuck(Exception):
    """A search got so many metres along its route, by so many seconds, and no further."""

    def __init__(self, along: float, time: float) -> None:
        super().__init__(along, time)
        self.along, self.time, self.by_traffic = along, time, False


@dataclass(eq=False)
class WalkPenalties:
    """From walks that have failed their verification."""

    footprints: list[Floats] = field(default_factory=list)  # that led to a collision
    struck: list[Floats] = field(default_factory=list)  # points of the scenery, which the body now gives more room
    hurried: list[Floats] = field(default_factory=list)  # places where a leg was strained, and steps are now slower
    wariness: float = 0.0  # metres more that are kept from movers
    effort: int = 0  # the states that all searches have had room for, each counted twice among movers


@dataclass(frozen=True, eq=False)
class FootprintSearch:
    tree: TriangleTree
    traffic: MovingObstacles
    walker: Walker
    guide: RouteHeuristic
    goal_yaws: Floats
    lessons: WalkPenalties
    width: int  # of the beam
    berth: float  # metres that are kept from movers
    _barred: list[float] = field(default_factory=list, init=False)  # by round: the least left of what they barred

    def search(self, first: Beam, progress: Progress) -> Beam:
        """The states on the cheapest way that was found, without the waits. Raises `SearchStuck` if there is none."""
        rounds, best, nearest, idle = [first], (np.inf, 0, 0), (np.inf, SearchStuck(0.0, 0.0)), 0
        while len((beam := rounds[-1]).side):
            progress.tick()
            totals, arrived = beam.energy + beam.left, beam.left == 0
            if arrived.any():
                winner = int(np.where(arrived, beam.energy, np.inf).argmin())
                best = min(best, (float(beam.energy[winner]), len(rounds) - 1, winner))
            left, front = beam.left, int(beam.left.argmin())
            idle += 1
            if left[front] < nearest[0] - 0.3:
                nearest, idle = (left[front], SearchStuck(beam.along[front] * self.guide.grain, beam.time[front])), 0
            hopeful = np.flatnonzero(~arrived & (totals < best[0] - 0.2))
            if not len(hopeful) or (idle > PATIENCE and (best[0] < np.inf or not self._may_clear(nearest, beam))):
                break
            rounds.append(self._next(beam, hopeful))
            self.lessons.effort += self.width * (2 if self.traffic.world.movers else 1)
        if np.isinf(best[0]):
            raise nearest[1]
        states, index = [], best[2]
        for beam in rounds[best[1] :: -1]:
            states.append(beam.only(np.array([index])))
            index = beam.parent[index]
        way = Beam.joined(states[::-1])
        return way.only(np.flatnonzero(way.stands < 2))

    def _may_clear(self, nearest: tuple[float, SearchStuck], beam: Beam) -> bool:
        """Whether movers have barred a step onward of late, and their future is still known."""
        nearest[1].by_traffic = min(self._barred[-PATIENCE:], default=np.inf) < nearest[0] - 0.3
        return nearest[1].by_traffic and bool(beam.time.min() < self.traffic.horizon)

    def _next(self, beam: Beam, hopeful: Ints) -> Beam:
        """Steps are ranked by what can be told without looking at the scene, and then checked, best first."""
        in_traffic, is_rough = bool(self.traffic.world.movers), self.guide.is_rough[beam.along[hopeful]].any()
        steps = StepCandidates(self.walker, self.guide, self.goal_yaws, in_traffic).steps(
            beam, hopeful, 90 * self.width
        )
        self._barred.append(np.inf)
        kept, count, first, batch = [steps.only(hopeful[:0])], 0, 0, self.width * (9 if is_rough else 3)
        while first < len(steps.side) and count < self.width:
            kept.append(self._checked(steps.only(np.arange(first, min(first + batch, len(steps.side)))), beam))
            first, count, batch = first + batch, count + len(kept[-1].side), 2 * batch
        if in_traffic:  # it may pay to stop early, though that looks poor for now
            stops = np.flatnonzero(steps.stands[first:] > 0)[: 2 * self.width] + first
            waits = beam.only(waiting := hopeful[beam.stands[hopeful] > 0])
            waits = waits._replace(parent=waiting, stands=waits.stands * 0 + 2, energy=waits.energy + WAITING)
            waits = waits._replace(time=waits.time + self.guide.times[waits.along])
            kept += [self._checked(steps.only(stops), beam), self._in_traffic(waits, beam)]
        found = Beam.joined(kept)
        order = by_promise(found.energy, found.left)
        order = firsts(order, found.side, found.along, found.lane, found.facing, found.stands, *found.goal.T)
        chosen = [order[found.side[order] == side][: self.width // 2] for side in range(2)]
        if in_traffic:
            standing = np.flatnonzero(found.stands > 0)
            standing = standing[np.argsort((found.energy + found.left)[standing], kind="stable")]
            chosen.append(firsts(standing, found.along // 30)[: self.width])
        return found.only(np.unique(np.concatenate(chosen)))

    def _checked(self, steps: Beam, beam: Beam) -> Beam:
        """Those that the scene allows, set on the ground, with what it adds to their energy and time."""
        build, size = self.walker.build, self.walker.build.size
        if not len(steps.side):
            return steps
        holds = try_footholds(self.tree, build, steps.side, steps.feet[:, 0], steps.foot_yaws[:, 0])
        feet, origins = np.stack([holds.points, steps.feet[:, 1]], axis=1), beam.feet[steps.parent, 1]
        rise, span = np.abs(feet[:, 0, 2] - feet[:, 1, 2]), length(feet[:, 0, :2] - feet[:, 1, :2])
        fits = (
            (holds.faults == FIRM)
            & (rise <= build.volume.climb)
            & (np.abs(feet[:, 0, 2] - origins[:, 2]) < 1.7 * build.volume.climb)
        )
        fits &= (rise < 0.1 * build.leg) | (span + 1.7 * rise < LONGEST * build.leg)
        fits &= np.abs(wrapped(steps.foot_yaws[:, 0] - beam.foot_yaws[steps.parent, 1])) < MOST_TWIST
        fits &= feet_apart(self.walker, feet, steps.foot_yaws) > 0.85 * build.passing
        energy = steps.energy + holds.costs + CLAMBERING * np.maximum(rise / build.volume.climb - 0.6, 0) ** 2
        for place in self.lessons.footprints:
            energy += SHUNNING * (length(holds.points - place) < SHUNNED * size)
        steps = steps._replace(feet=feet, normal=holds.normals, energy=energy).only(np.flatnonzero(fits))
        steps = steps.only(by_promise(steps.energy, steps.left)[: 4 * self.width])
        if not len(steps.side):
            return steps

        before, middle = beam.only(steps.parent), (build.feet[0].tip - build.feet[0].heel) / 2
        ends = [b.feet[:, i] + middle * ahead_of(b.foot_yaws[:, i]) for b, i in ((before, 1), (steps, 0))]
        over = hurdles(self.tree, build, *ends) / build.leg
        shares = np.linspace(0, 1, 8)[1:, None]
        stations = before.station + shares[..., None] * (steps.station - before.station)
        yaws = before.yaw + np.where(np.arange(len(shares))[:, None] % 2, power(shares, 3), shares**0.5) * wrapped(
            steps.yaw - before.yaw
        )  # each leg keeps its own foot's
        straddles = np.isfinite(over) & (over > HIGH)
        room = trunk_room(
            self.tree, build.volume, stations.reshape(-1, 3), yaws.ravel(), np.tile(straddles, len(shares))
        ).reshape(len(shares), -1)
        # A walk may begin or end closer to something than it would ever pass.
        least = np.minimum(trunk_room(self.tree, build.volume, before.station, before.yaw), 0) - 0.01 * size
        fits = np.isfinite(over) & (room.min(axis=0) > np.where(steps.goal[:, 0] >= 0, -0.04 * size, least))
        knees = np.where(straddles, np.inf, shin_room(self.tree, build, *ends))
        fits &= (knees > 0) | (before.parent < 0)
        over = np.where(fits, over, 0)
        energy = (
            steps.energy
            + 0.15 * brushing(knees / size)
            + HURDLE * over
            + brushing(room / size).mean(axis=0) * np.maximum(np.abs(steps.push), 0.5)
        )
        for point in self.lessons.struck:
            away = np.where(
                np.abs(point[2] - stations[..., 2] - build.leg) < 1.3 * build.leg,
                length((stations - point)[..., :2]),
                np.inf,
            )
            energy += STRUCK * np.maximum(1 - away.min(axis=0) / (SMARTING * size), 0) ** 2
        time = steps.time + self.guide.times[steps.along] * np.minimum(1.6 * over, 0.75)
        for point in self.lessons.hurried:
            time += SLOWER * self.guide.times[steps.along] * (length(steps.feet[:, 0] - point) < build.leg)
        steps = steps._replace(energy=energy, time=time).only(np.flatnonzero(fits))
        return self._in_traffic(steps, beam) if self.traffic.world.movers else steps

    def _in_traffic(self, steps: Beam, beam: Beam) -> Beam:
        """Without those that a mover would hit, until the foot that has just landed leaves again."""
        build, before = self.walker.build, beam.only(steps.parent)
        shares, heights = np.array([0.5, 1.0, 1.5])[:, None], np.linspace(0.15, 0.9, 4) * build.volume.height
        now, then = steps.feet.mean(axis=1), before.feet.mean(axis=1)
        places = np.stack([(then + now) / 2, now, (now + steps.feet[:, 0]) / 2])[:, :, None] + heights[:, None] * Z
        places[1:, :, 0] = steps.feet[:, 0] + 0.1 * build.size * (ahead_of(steps.yaw) + Z)
        times = np.broadcast_to((before.time + shares * (steps.time - before.time))[..., None], places.shape[:-1])
        distances = self.traffic.distances(places.reshape(-1, 3), times.ravel(), WARY * build.size + self.berth)
        distances = distances.reshape(times.shape)
        distances[1:, :, 0] += 0.12 * build.size  # a foot is smaller than a body
        nearest = distances.min(axis=(0, 2))
        self._barred[-1] = min(self._barred[-1], steps.left[nearest <= self.berth].min(initial=np.inf))
        energy = steps.energy + NEAR_MISS * np.maximum(1 - nearest / (WARY * build.size), 0) ** 2
        return steps._replace(energy=energy).only(np.flatnonzero(nearest > self.berth))
