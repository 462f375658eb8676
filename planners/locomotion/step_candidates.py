"""The steps that legs can take from a state, and their energy before the scene is looked at."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of, left_of, wrapped
from .beam import Beam, by_promise, firsts
from .heuristic import FACINGS, TURNS, RouteHeuristic
from .walker import SIGNS, Walker

LANE = 0.07  # metres in an adult between the places beside the route
LANES, LANES_IN_TRAFFIC = 6, 15
SHARES = np.array([-0.3, 0, 0.14, 0.3, 0.45, 0.6, 0.75, 0.87, 0.94, 1, 1.06, 1.14])  # of the natural step
OPENINGS = np.array([-1, 0, 1, 2, 3, 4])  # facings by which a step may turn toward its own side
LONGEST, WIDEST, FURTHEST_BACK = 1.12, 0.68, 0.62  # of a leg
SHUFFLE = 0.82  # of the natural time, for a step that goes nowhere
MOST_TWIST = np.radians(118)  # that one foot turns in the air

# Energy, where an ordinary step takes 2: one for its time, and one for its push.
ODD_LENGTH, CHANGE, SIDEWAYS, BACKWARD, TURNING, LOOKING_AWAY = 2.5, 0.6, 3.0, 2.5, 1.2, 0.25
OFF_ROUTE, RETURNING, STOPPING = 1.5, 2.5, 1.3


@dataclass(frozen=True, eq=False)
class StepCandidates:
    walker: Walker
    guide: RouteHeuristic
    goal_yaws: Floats
    in_traffic: bool  # so that it may stray further, and time tells states apart

    def _moves(self, beam: Beam, hopeful: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """The parent, grain, lane, facing and goal of every step that might be taken."""
        guide, in_traffic, last = self.guide, self.in_traffic, len(self.guide.steps) - 1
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

    def steps(self, beam: Beam, hopeful: Ints, most: int) -> Beam:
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
        energy = (
            1
            + push**2
            + ODD_LENGTH * np.abs(push) * (np.abs(push).clip(max=2) - 1) ** 2 * (1 + 3 * (push > 1)) * (1 - askew)
        )
        energy += CHANGE * (push - beam.push[parent]) ** 2 * (1 - askew) + TURNING * turned**2
        energy += (SIDEWAYS * aside**2 + BACKWARD * np.minimum(forward, 0) ** 2) / plain**2
        energy += LOOKING_AWAY * (1 - np.cos(TURNS))[facing] + OFF_ROUTE * LANE * np.abs(lane)
        energy += beam.energy[parent]
        apart = sign * aside + widths + build.widths[0]
        fits = (
            (apart > 0.6 * build.passing)
            & (apart < max(WIDEST * build.leg, 2.5 * build.widths[1]))
            & (forward > -FURTHEST_BACK * build.leg)
        )
        fits &= np.abs(turned - 0.55 * sign) < 1.1
        # Legs that twist or cross reach less far.
        twisted = np.maximum(np.abs(aside) / (span + 1e-9), np.abs(turned) / 1.4)
        fits &= span < np.maximum(LONGEST * build.leg, 1.15 * natural) * np.interp(twisted, (0.15, 0.6), (1, 0.58))
        left = guide.remaining[along, facing] + RETURNING * LANE * np.abs(lane) + STOPPING
        left[goal >= 0] = goal[goal >= 0] != beam.goal[parent[goal >= 0], 0]

        order = np.flatnonzero(fits)
        order = order[np.argsort(energy[order], kind="stable")]
        stands = (span < 0.08 * build.leg) & (np.abs(turned) < 0.5)
        time = beam.time[parent] + guide.times[(along + beam.along[parent]) // 2] * np.minimum(
            SHUFFLE + 0.3 * np.abs(push), 1
        )
        moment = np.rint(time / 0.4).astype(int) * self.in_traffic
        # Which parent a step comes from matters little, unless the scene may bar one and not the other.
        origin = beam.along[parent] // 4 * guide.is_rough[along]
        ends = goal, beam.goal[parent, 0]
        c = firsts(order, sign > 0, is_wide, stands, *ends, facing, lane, along, moment, origin)
        c = c[by_promise(energy[c], left[c])][:most]

        offset = build.middle * askew[c] * (goal[c] < 0)
        foot = station[c] + (sign * widths)[c, None] * left_of(yaw[c]) - offset[:, None] * ahead_of(yaw[c])
        foot += (guide.outward[along[c]] * (goal[c] < 0))[:, None] * left_of(heading[c])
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
            left[c],
        )


def feet_apart(walker: Walker, feet: Floats, yaws: Floats) -> Floats:
    """The least distance, from above, between the middle lines of (n, 2, 3) pairs of feet."""
    foot = walker.build.feet[0]
    along = np.linspace(0.4 * foot.width - foot.heel, foot.tip - 0.4 * foot.width, 4)[:, None]
    lines = feet[..., None, :2] + along * ahead_of(yaws)[..., None, :2]
    return length(lines[:, 0, :, None] - lines[:, 1, None]).min(axis=(1, 2))
