"""Search space and time for the footprints that take the least energy (after Singh and others, 2011).

A state is where the body stands over its last footprint: so far along the route, so far beside it, and facing so.
Each round of a beam search takes one more step, or waits. Nothing tells it to side-step, step back, turn on the
spot or step over something: those are just the cheapest steps that fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, length
from ..geometry.tree import Tree
from ..geometry.yaws import ahead_of, left_of, wrapped
from ..progress import Progress
from .footholds import FIRM, try_footholds
from .guide import FACINGS, TURNS, Guide
from .room import AROUND, Traffic, hurdles, trunk_room
from .walker import SIGNS, Walker

LANE = 0.07  # metres in an adult between the places beside the route
LANES, LANES_IN_TRAFFIC = 6, 15
SHARES = np.array([-0.3, 0, 0.14, 0.3, 0.45, 0.6, 0.75, 0.87, 0.94, 1, 1.06, 1.14])  # of the natural step
OPENINGS = np.array([-1, 0, 1, 2, 3])  # facings by which a step may turn toward its own side
LONGEST, WIDEST, FURTHEST_BACK = 1.12, 0.68, 0.62  # of a leg
MOST_TWIST = np.radians(100)  # that one foot turns in the air
PATIENCE = 9  # rounds that may pass without getting any nearer

# Energy, where an ordinary step takes 2: one for its time, and one for its push.
ODD_LENGTH, CHANGE, SIDEWAYS, BACKWARD, TURNING, LOOKING_AWAY = 2.5, 0.6, 3.0, 2.5, 2.0, 0.25
OFF_ROUTE, RETURNING, WAITING, CLIMBING, HURDLE, BRUSHING, NEAR_MISS = 1.5, 2.5, 0.45, 0.9, 5.0, 1.5, 4.0
SHUNNED, SHUNNING = 0.05, 12.0  # metres in an adult round a footprint that has led to a collision, and its energy
WARY = 0.75  # metres in an adult from a mover to the body's middle, within which it counts as a near miss


class Beam(NamedTuple):
    """Parallel arrays over states."""

    parent: Ints  # in the round before
    side: Ints  # of the foot that landed last
    along: Ints  # grains
    lane: Ints
    facing: Ints
    goal: Ints  # (n, 2): the goal's stance in which the last foot and the other stand, or -1
    station: Floats  # the point of the ground that the body is over
    yaw: Floats  # of the body
    feet: Floats  # (n, 2, 3): the last footprint, and the other foot's
    foot_yaws: Floats
    normal: Floats
    push: Floats  # the last step, in natural steps
    stands: Ints  # 1 if the feet are side by side, so that it may wait, and 2 if it has just waited
    time: Floats
    energy: Floats

    def only(self, chosen: Ints) -> "Beam":
        return Beam(*(column[chosen] for column in self))


class Stuck(NamedTuple):
    """How far a search got."""

    along: float
    time: float


@dataclass(frozen=True, eq=False)
class Stepper:
    tree: Tree
    traffic: Traffic
    walker: Walker
    guide: Guide
    goal_yaws: Floats
    shunned: Sequence[Floats]
    width: int  # of the beam
    berth: float  # metres that are kept from movers

    def search(self, first: Beam, progress: Progress) -> Beam | Stuck:
        """The states on the cheapest way that was found, without the waits."""
        rounds, best, nearest, idle = [first], (np.inf, 0, 0), (np.inf, Stuck(0.0, 0.0)), 0
        while len((beam := rounds[-1]).side):
            progress.tick()
            totals, arrived = self._outlook(beam), (beam.goal[:, 0] >= 0) & (beam.goal[:, 0] == beam.goal[:, 1])
            if arrived.any():
                winner = int(np.where(arrived, beam.energy, np.inf).argmin())
                best = min(best, (float(beam.energy[winner]), len(rounds) - 1, winner))
            left, front = totals - beam.energy, int((totals - beam.energy).argmin())
            idle += 1
            if left[front] < nearest[0] - 0.3:
                nearest, idle = (left[front], Stuck(beam.along[front] * self.guide.grain, beam.time[front])), 0
            hopeful = np.flatnonzero(~arrived & (totals < best[0] - 0.2))
            if not len(hopeful) or (idle > PATIENCE and (best[0] < np.inf or not self._may_clear(nearest[1], beam))):
                break
            rounds.append(self._next(beam, hopeful))
        if np.isinf(best[0]):
            return nearest[1]
        states, index = [], best[2]
        for beam in rounds[best[1] :: -1]:
            states.append(beam.only(np.array([index])))
            index = beam.parent[index]
        way = Beam(*map(np.concatenate, zip(*states[::-1], strict=True)))
        return way.only(np.flatnonzero(way.stands < 2))

    def _may_clear(self, stuck: Stuck, beam: Beam) -> bool:
        """Whether it is a mover that holds it up, and that mover's future is still known."""
        if not beam.time.min() < self.traffic.horizon:
            return False
        place, within = (
            self.guide.route.at(np.array([stuck.along]))[0] + self.walker.build.leg * Z,
            2 * self.walker.build.size,
        )
        times = beam.time.min() - np.array([0.0, 1.5, 3.0]).clip(max=beam.time.min())
        return bool(self.traffic.distances(place[[0, 0, 0]], times, within).min() < within)

    def _outlook(self, beam: Beam) -> Floats:
        remaining = self.guide.remaining[beam.along, beam.facing] + RETURNING * LANE * np.abs(beam.lane)
        return beam.energy + np.where(beam.goal[:, 0] >= 0, 1.0, remaining + 1.3)

    def _next(self, beam: Beam, hopeful: Ints) -> Beam:
        """Steps are ranked by what can be told without looking at the scene, and then checked, best first."""
        steps, kept, count, first = self._steps(beam, hopeful), [], 0, 0
        is_rough = self.guide.is_rough[beam.along[hopeful]].any()
        batch = self.width * (10 if is_rough else 3)
        while first < len(steps.side) and count < self.width and first < 80 * self.width:
            kept.append(self._checked(steps.only(np.arange(first, min(first + batch, len(steps.side)))), beam))
            first, count, batch = first + batch, count + len(kept[-1].side), 2 * batch
        if self.traffic.world.movers:  # it may pay to stop early, though that looks poor for now
            stops = np.flatnonzero(steps.stands[first:] > 0)[: 2 * self.width] + first
            waits = beam.only(waiting := hopeful[beam.stands[hopeful] > 0])
            waits = waits._replace(parent=waiting, stands=waits.stands * 0 + 2, energy=waits.energy + WAITING)
            waits = waits._replace(time=waits.time + self.guide.times[waits.along])
            kept += [self._checked(steps.only(stops), beam), self._in_traffic(waits, beam)]
        found = Beam(*map(np.concatenate, zip(steps.only(hopeful[:0]), *kept, strict=True)))
        order = np.argsort(self._outlook(found), kind="stable")
        chosen = [order[found.side[order] == side][: self.width // 2] for side in range(2)]
        if self.traffic.world.movers:
            standing = order[found.stands[order] > 0]
            chosen.append(standing[np.unique(found.along[standing] // 30, return_index=True)[1]][-self.width :])
        return found.only(np.unique(np.concatenate(chosen)))

    def _moves(self, beam: Beam, hopeful: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """The parent, grain, lane, facing and goal of every step that might be taken."""
        guide, in_traffic, last = self.guide, bool(self.traffic.world.movers), len(self.guide.steps) - 1
        is_rough, grains = guide.is_rough[beam.along[hopeful]].any(), np.arange(last + 1)
        alongs = np.rint(np.interp(guide.steps[beam.along[hopeful], None] + SHARES, guide.steps, grains)).astype(int)
        rows = list(product(range(len(SHARES)), (-3, -1, 0, 1, 3) if in_traffic else (-1, 0, 1), OPENINGS))
        if is_rough:
            reach = min(int(LONGEST * self.walker.build.leg / guide.grain), last)
            alongs = np.hstack([alongs, beam.along[hopeful, None] + np.arange(1, reach + 1)]).clip(0, last)
            rows += product(range(len(SHARES), alongs.shape[1]), (-2, -1, 0, 1, 2), (0,))
            rows += product(range(len(SHARES), alongs.shape[1]), (0,), (-1, 1))
        picks, shifts, openings = np.array(rows).T
        lanes = beam.lane[hopeful, None] + shifts
        facings = (beam.facing[hopeful, None] + openings * (2 * beam.side[hopeful, None] - 1)) % FACINGS
        moves = np.stack(np.broadcast_arrays(hopeful[:, None], alongs[:, picks], lanes, facings, -1)).reshape(5, -1)
        moves = moves[:, np.abs(moves[2]) <= (LANES_IN_TRAFFIC if in_traffic else LANES)]
        ends = np.rint(wrapped(self.goal_yaws - guide.route.yaws[-1]) / TURNS[1]).astype(int) % FACINGS
        arrivals = np.stack(np.broadcast_arrays(hopeful[:, None], last, 0, ends, np.arange(len(ends)))).reshape(5, -1)
        parent, along, lane, facing, goal = np.hstack([moves, arrivals])
        return parent, along, lane, facing, goal

    def _steps(self, beam: Beam, hopeful: Ints) -> Beam:
        """Those that legs can take, the best way to each state, and the most promising first."""
        walker, build, guide = self.walker, self.walker.build, self.guide
        parent, along, lane, facing, goal = self._moves(beam, hopeful)
        low, places = along.min(), guide.route.at(np.arange(along.min(), along.max() + 1) * guide.grain)
        heading, turn = places[1][along - low], TURNS[facing]
        station = places[0][along - low] + (LANE * build.scale * lane)[:, None] * left_of(places[1])[along - low]
        yaw = np.where(goal >= 0, self.goal_yaws[goal], heading + turn)
        sign, turned, move = -SIGNS[beam.side[parent]], wrapped(yaw - beam.yaw[parent]), station - beam.station[parent]
        cosine, sine = np.cos(yaw - turned / 2), np.sin(yaw - turned / 2)
        forward, aside = move[:, 0] * sine - move[:, 1] * cosine, move[:, 0] * cosine + move[:, 1] * sine
        askew, span = np.sin(TURNS)[facing] ** 2, np.hypot(forward, aside)
        is_wide = (goal >= 0) | (askew > 0.3) | (span < 0.2 * build.leg)
        widths = np.where(is_wide, build.widths[1], build.widths[0])

        travel = np.abs(along - beam.along[parent])
        natural = travel * guide.grain / (np.abs(guide.steps[along] - guide.steps[beam.along[parent]]) + 1e-12)
        natural = np.where(travel > 0, natural, guide.lengths[along])
        push, plain = np.where(forward < 0, -span, span) / natural, 0.72 * build.scale
        energy = 1 + push**2 + ODD_LENGTH * np.abs(push) * (np.abs(push).clip(max=2) - 1) ** 2 * (1 - askew)
        energy += CHANGE * (push - beam.push[parent]) ** 2 * (1 - askew) + TURNING * turned**2
        energy += (SIDEWAYS * aside**2 + BACKWARD * np.minimum(forward, 0) ** 2) / plain**2
        energy += LOOKING_AWAY * (1 - np.cos(TURNS))[facing] + OFF_ROUTE * LANE * np.abs(lane)
        energy += beam.energy[parent]
        apart = sign * aside + widths + build.widths[0]
        fits = (apart > 0.6 * build.passing) & (apart < WIDEST * build.leg) & (forward > -FURTHEST_BACK * build.leg)
        fits &= (span < np.maximum(LONGEST * build.leg, 1.15 * natural)) & (np.abs(turned - 0.45 * sign) < 1.0)
        outlook = energy + np.where(goal >= 0, -0.3, guide.remaining[along, facing] + RETURNING * LANE * np.abs(lane))

        order = np.flatnonzero(fits)
        order = order[np.argsort(outlook[order], kind="stable")]
        stands = (span < 0.08 * build.leg) & (np.abs(turned) < 0.5)
        time = beam.time[parent] + guide.times[(along + beam.along[parent]) // 2]
        moment = np.rint(time / 0.4).astype(int) * bool(self.traffic.world.movers)
        # Which parent a step comes from matters little, unless the scene may bar one and not the other.
        origin = beam.along[parent] // 4 * guide.is_rough[along]
        parts = (
            sign > 0,
            is_wide,
            stands,
            goal + 1,
            beam.goal[parent, 0] + 1,
            facing,
            lane + 32,
            along,
            moment,
            origin,
        )
        names = sum(
            part[order].astype(np.uint64) * np.uint64(prime) for part, prime in zip(parts, _MIXERS, strict=True)
        )
        c = order[np.sort(np.unique(names, return_index=True)[1])][: 90 * self.width]

        offset = build.middle * askew[c] * (goal[c] < 0)
        foot = station[c] + (sign * widths)[c, None] * left_of(yaw[c]) - offset[:, None] * ahead_of(yaw[c])
        before = beam.only(parent[c])
        return Beam(
            parent[c],
            1 - before.side,
            along[c],
            lane[c],
            facing[c],
            np.column_stack([goal[c], before.goal[:, 0]]),
            station[c],
            yaw[c],
            np.stack([foot, before.feet[:, 0]], axis=1),
            np.column_stack([yaw[c] + sign[c] * walker.toe_out, before.foot_yaws[:, 0]]),
            before.normal,
            push[c],
            stands[c].astype(int),
            time[c],
            energy[c],
        )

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
            & (rise <= build.bulk.climb)
            & (np.abs(feet[:, 0, 2] - origins[:, 2]) < 1.7 * build.bulk.climb)
        )
        fits &= (rise < 0.1 * build.leg) | (span + 1.2 * rise < LONGEST * build.leg)
        fits &= np.abs(wrapped(steps.foot_yaws[:, 0] - beam.foot_yaws[steps.parent, 1])) < MOST_TWIST
        fits &= feet_apart(self.walker, feet, steps.foot_yaws) > 0.85 * build.passing
        energy = steps.energy + holds.costs + CLIMBING * np.maximum(rise / build.bulk.climb - 0.6, 0) ** 2 * 10
        for place in self.shunned:
            energy += SHUNNING * (length(holds.points - place) < SHUNNED * size)
        steps = steps._replace(feet=feet, normal=holds.normals, energy=energy).only(np.flatnonzero(fits))
        steps = steps.only(np.argsort(self._outlook(steps), kind="stable")[: 4 * self.width])
        if not len(steps.side):
            return steps

        before, middle = beam.only(steps.parent), (build.feet[0].tip - build.feet[0].heel) / 2
        ends = [b.feet[:, i] + middle * ahead_of(b.foot_yaws[:, i]) for b, i in ((before, 1), (steps, 0))]
        over = hurdles(self.tree, build, *ends) / build.leg
        shares = np.linspace(0, 1, 5)[1:, None]
        stations = before.station + shares[..., None] * (steps.station - before.station)
        yaws = before.yaw + shares * wrapped(steps.yaw - before.yaw)
        room = trunk_room(self.tree, build.bulk, stations.reshape(-1, 3), yaws.ravel()).reshape(len(shares), -1)
        # A walk may begin or end closer to something than it would ever pass.
        least = np.minimum(trunk_room(self.tree, build.bulk, before.station, before.yaw), 0) - 0.01 * size
        fits = np.isfinite(over) & (room.min(axis=0) > np.where(steps.goal[:, 0] >= 0, -0.04 * size, least))
        over = np.where(fits, over, 0)
        energy = steps.energy + HURDLE * over + BRUSHING * (1 - room.mean(axis=0) / (AROUND * size)) ** 2
        time = steps.time + self.guide.times[steps.along] * np.minimum(1.6 * over, 0.55)
        steps = steps._replace(energy=energy, time=time).only(np.flatnonzero(fits))
        return self._in_traffic(steps, beam) if self.traffic.world.movers else steps

    def _in_traffic(self, steps: Beam, beam: Beam) -> Beam:
        """Without those that a mover would hit, until the foot that has just landed leaves again."""
        build, before = self.walker.build, beam.only(steps.parent)
        shares, heights = np.array([0.5, 1.0, 1.5])[:, None], np.linspace(0.15, 0.9, 4) * build.bulk.height
        now, then = steps.feet.mean(axis=1), before.feet.mean(axis=1)
        places = np.stack([(then + now) / 2, now, (now + steps.feet[:, 0]) / 2])[:, :, None] + heights[:, None] * Z
        places[1:, :, 0] = steps.feet[:, 0] + 0.1 * build.size * (ahead_of(steps.yaw) + Z)
        times = np.broadcast_to((before.time + shares * (steps.time - before.time))[..., None], places.shape[:-1])
        distances = self.traffic.distances(places.reshape(-1, 3), times.ravel(), WARY * build.size + self.berth)
        distances = distances.reshape(times.shape)
        distances[1:, :, 0] += 0.12 * build.size  # a foot is smaller than a body
        nearest = distances.min(axis=(0, 2))
        energy = steps.energy + NEAR_MISS * np.maximum(1 - nearest / (WARY * build.size), 0) ** 2
        return steps._replace(energy=energy).only(np.flatnonzero(nearest > self.berth))


def feet_apart(walker: Walker, feet: Floats, yaws: Floats) -> Floats:
    """The least distance, from above, between the middle lines of (n, 2, 3) pairs of feet."""
    foot = walker.build.feet[0]
    along = np.linspace(0.4 * foot.width - foot.heel, foot.tip - 0.4 * foot.width, 4)[:, None]
    lines = feet[..., None, :2] + along * ahead_of(yaws)[..., None, :2]
    return length(lines[:, 0, :, None] - lines[:, 1, None]).min(axis=(1, 2))


_MIXERS = np.random.default_rng(0).integers(1 << 62, size=10).tolist()  # which make one number of a state's parts
