"""List the steps that legs can take from a search state, with their energy before the scene is looked at."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of, left_of, wrapped
from .beam import STANDING, STEPPING, Beam, best_first, without_duplicates
from .ending import FinalStances
from .heuristic import FACING_ANGLES, FACING_COUNT, RouteHeuristic
from .walker import SIDE_SIGNS, Walker

LANE_WIDTH = 0.07  # metres in an adult between the lanes beside the route (tuned)
MAX_LANE = 6  # lanes to each side of the route (tuned)
MAX_LANE_AMONG_MOVERS = 15  # lanes to each side of the route when there are movers (tuned)
# Shares of the natural step (tuned).
STEP_SHARES = np.array([-0.3, 0, 0.14, 0.3, 0.45, 0.6, 0.75, 0.87, 0.94, 1, 1.06, 1.14])
# Facings by which a step may turn toward the side of the stepping foot (tuned).
FACING_CHANGES = np.array([-1, 0, 1, 2, 3, 4])
MAX_STEP_LENGTH = 1.12  # leg lengths (tuned)
MAX_STEP_WIDTH = 0.68  # leg lengths (tuned)
MAX_BACK_STEP = 0.62  # leg lengths (tuned)
MAX_SWING_TURN = np.radians(118)  # radians that one foot turns in the air (tuned)

ODD_LENGTH_COST = 2.5  # energy weight of an unnatural length; an ordinary step takes 2, for time and push (tuned)
LENGTH_CHANGE_COST = 0.6  # energy per squared change of the step ratio from one step to the next (tuned)
SIDE_STEP_COST = 3.0  # energy of moving sideways by an ordinary step's length (tuned)
BACK_STEP_COST = 2.5  # energy of moving backward by an ordinary step's length (tuned)
TURN_COST = 0.8  # energy per squared radian (tuned)
FACING_AWAY_COST = 0.5  # energy per step that faces across the route (tuned)
OFF_ROUTE_COST = 1.5  # energy per step and per metre beside the route (tuned)
RETURN_COST = 2.5  # estimated energy per metre back to the route (tuned)
STOPPING_COST = 1.3  # estimated energy of the last step, into the final stance (tuned)


@dataclass(frozen=True, eq=False)
class StepCandidates:
    """The generator of successor states for the footprint search."""

    walker: Walker
    heuristic: RouteHeuristic
    goals: FinalStances
    has_movers: bool  # if so, the walker may stray further, and states at different times are distinct

    def _lattice_moves(self, beam: Beam, active: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """Return the parent, route index, lane, facing and goal index of every step that might be taken."""
        heuristic = self.heuristic
        has_movers = self.has_movers
        last = len(self.heuristic.step_counts) - 1
        is_rough = heuristic.is_rough[beam.route_index[active]].any()
        samples = np.arange(last + 1)
        step_counts = heuristic.step_counts[beam.route_index[active], None] + STEP_SHARES
        route_indices = np.rint(np.interp(step_counts, heuristic.step_counts, samples)).astype(int)
        rows = list(product(range(len(STEP_SHARES)), (-3, -1, 0, 1, 3) if has_movers else (-1, 0, 1), FACING_CHANGES))

        # On rough ground, every sample within a step is tried, since few of them may be firm.
        if is_rough:
            reach = min(int(MAX_STEP_LENGTH * self.walker.measures.leg / heuristic.spacing), last)
            every_sample = beam.route_index[active, None] + np.arange(1, reach + 1)
            route_indices = np.hstack([route_indices, every_sample]).clip(0, last)
            rows += product(range(len(STEP_SHARES), route_indices.shape[1]), (-2, -1, 0, 1, 2), (0,))
            rows += product(range(len(STEP_SHARES), route_indices.shape[1]), (0,), (-1, 1))
        picks, shifts, facing_changes = np.array(rows).T
        lanes = beam.lane[active, None] + shifts
        facings = (beam.facing[active, None] + facing_changes * (2 * beam.side[active, None] - 1)) % FACING_COUNT
        columns = np.broadcast_arrays(active[:, None], route_indices[:, picks], lanes, facings, -1)
        moves = np.stack(columns).reshape(5, -1)
        moves = moves[:, np.abs(moves[2]) <= (MAX_LANE_AMONG_MOVERS if has_movers else MAX_LANE)]

        # Each state may also step straight into one of the goal's stances.
        ends = (
            np.rint(wrapped(self.goals.yaws - heuristic.route.yaws[-1]) / FACING_ANGLES[1]).astype(int) % FACING_COUNT
        )
        arrivals = np.stack(np.broadcast_arrays(active[:, None], last, 0, ends, np.arange(len(ends)))).reshape(5, -1)
        parent, route_index, lane, facing, goal = np.hstack([moves, arrivals])
        return parent, route_index, lane, facing, goal

    def steps(self, beam: Beam, active: Ints, limit: int) -> Beam:
        """Return up to `limit` steps from the `active` states that legs can take, best first.

        Of the steps that end in the same state, only the cheapest is kept.
        """
        walker = self.walker
        measures = self.walker.measures
        heuristic = self.heuristic
        parent, route_index, lane, facing, goal = self._lattice_moves(beam, active)

        # Find where each step takes the body, and that move in the body's own axes.
        low = route_index.min()
        places = heuristic.route.at(np.arange(route_index.min(), route_index.max() + 1) * heuristic.spacing)
        heading = places[1][route_index - low]
        turn = FACING_ANGLES[facing]
        position = (
            places[0][route_index - low]
            + (LANE_WIDTH * measures.step_scale * lane)[:, None] * left_of(places[1])[route_index - low]
        )
        yaw = np.where(goal >= 0, self.goals.yaws[goal], heading + turn)
        sign = -SIDE_SIGNS[beam.side[parent]]
        turned = wrapped(yaw - beam.yaw[parent])
        # In a staggered stance, a step is as long as if the body stood over each foot.
        leads = np.append(self.goals.leads[:, None] * ahead_of(self.goals.yaws), np.zeros((1, 3)), axis=0)
        lead = sign[:, None] * leads[goal]
        move = position + lead - beam.position[parent] + sign[:, None] * leads[beam.goal[parent, 0]]
        cosine = np.cos(yaw - turned / 2)
        sine = np.sin(yaw - turned / 2)
        forward = move[:, 0] * sine - move[:, 1] * cosine
        aside = move[:, 0] * cosine + move[:, 1] * sine
        sideways = np.sin(FACING_ANGLES)[facing] ** 2
        span = np.hypot(forward, aside)
        is_wide = (goal >= 0) | (sideways > 0.3) | (span < 0.2 * measures.leg)
        widths = np.where(is_wide, measures.ankle_offsets[1], measures.ankle_offsets[0])
        widths = np.where(goal >= 0, self.goals.widths[goal], widths)

        # Find each step's energy, from its length relative to the natural one, its direction and its turn.
        travel = np.abs(route_index - beam.route_index[parent])
        natural_steps = np.abs(heuristic.step_counts[route_index] - heuristic.step_counts[beam.route_index[parent]])
        natural = travel * heuristic.spacing / (natural_steps + 1e-12)
        natural = np.where(travel > 0, natural, heuristic.step_lengths[route_index])
        step_ratio = np.where(forward < 0, -span, span) / natural
        ordinary_step = 0.72 * measures.step_scale
        odd_length = (
            ODD_LENGTH_COST
            * np.abs(step_ratio)
            * (np.abs(step_ratio).clip(max=2) - 1) ** 2
            * (1 + 3 * (step_ratio > 1))
            * (1 - sideways)
        )
        energy = 1 + step_ratio**2 + odd_length
        energy += (
            LENGTH_CHANGE_COST * (step_ratio - beam.step_ratio[parent]) ** 2 * (1 - sideways) + TURN_COST * turned**2
        )
        energy += (SIDE_STEP_COST * aside**2 + BACK_STEP_COST * np.minimum(forward, 0) ** 2) / ordinary_step**2
        energy += FACING_AWAY_COST * (1 - np.cos(FACING_ANGLES))[facing] + OFF_ROUTE_COST * LANE_WIDTH * np.abs(lane)
        energy += beam.energy[parent] + np.where(goal >= 0, self.goals.costs[goal] / 2, 0)

        # Rule out the steps that legs cannot take.
        apart = sign * aside + widths + measures.ankle_offsets[0]
        fits = (
            (apart > 0.6 * measures.foot_spacing)
            & (apart < max(MAX_STEP_WIDTH * measures.leg, 2.5 * measures.ankle_offsets[1]))
            & (forward > -MAX_BACK_STEP * measures.leg)
        )
        fits &= np.abs(turned - 0.55 * sign) < 1.1
        # The goal may be close by, and yet far along a route that comes back to it.
        fits &= travel * heuristic.spacing < 2 * np.maximum(MAX_STEP_LENGTH * measures.leg, natural)
        # Legs that twist or cross reach less far.
        twisted = np.maximum(np.abs(aside) / (span + 1e-9), np.abs(turned) / 1.4)
        fits &= span < np.maximum(MAX_STEP_LENGTH * measures.leg, 1.15 * natural) * np.interp(
            twisted, (0.15, 0.6), (1, 0.58)
        )
        remaining = heuristic.remaining[route_index, facing] + RETURN_COST * LANE_WIDTH * np.abs(lane) + STOPPING_COST
        remaining[goal >= 0] = goal[goal >= 0] != beam.goal[parent[goal >= 0], 0]

        # Keep the cheapest step into each state, and then the most promising of those.
        order = np.flatnonzero(fits)
        order = order[np.argsort(energy[order], kind="stable")]
        is_standing = (span < 0.08 * measures.leg) & (np.abs(turned) < 0.5)
        natural_time = heuristic.step_times[(route_index + beam.route_index[parent]) // 2]
        time = beam.time[parent] + natural_time * np.minimum(walker.shuffle_share + 0.3 * np.abs(step_ratio), 1)
        moment = np.rint(time / 0.4).astype(int) * self.has_movers
        # Which parent a step comes from matters little, unless the scene may bar one and not the other.
        origin = beam.route_index[parent] // 4 * heuristic.is_rough[route_index]
        ends = goal, beam.goal[parent, 0]
        chosen = without_duplicates(
            order, sign > 0, is_wide, is_standing, *ends, facing, lane, route_index, moment, origin
        )
        chosen = chosen[best_first(energy[chosen], remaining[chosen])][:limit]

        # Place the foot beside the body.
        offset = measures.centre_ahead * sideways[chosen] * (goal[chosen] < 0)
        foot = (
            (position + lead)[chosen]
            + (sign * widths)[chosen, None] * left_of(yaw[chosen])
            - offset[:, None] * ahead_of(yaw[chosen])
        )
        foot += (heuristic.outward[route_index[chosen]] * (goal[chosen] < 0))[:, None] * left_of(heading[chosen])
        before = beam.select(parent[chosen])
        toe_outs = np.where(goal[chosen] >= 0, self.goals.toe_outs[goal[chosen]], walker.toe_out)
        return Beam(
            parent=parent[chosen],
            side=1 - before.side,
            route_index=route_index[chosen],
            lane=lane[chosen],
            facing=facing[chosen],
            goal=np.column_stack([goal[chosen], before.goal[:, 0]]),
            position=position[chosen],
            yaw=yaw[chosen],
            feet=np.stack([foot, before.feet[:, 0]], axis=1),
            foot_yaws=np.column_stack([yaw[chosen] + sign[chosen] * toe_outs, before.foot_yaws[:, 0]]),
            normal=before.normal,
            step_ratio=step_ratio[chosen],
            status=np.where(is_standing[chosen], STANDING, STEPPING),
            time=time[chosen],
            energy=energy[chosen],
            remaining=remaining[chosen],
        )


def feet_apart(walker: Walker, feet: Floats, yaws: Floats) -> Floats:
    """Return the least distance, seen from above, between the middle lines of (n, 2, 3) pairs of feet."""
    foot = walker.measures.feet[0]
    along = np.linspace(0.4 * foot.width - foot.heel, foot.tip - 0.4 * foot.width, 4)[:, None]
    lines = feet[..., None, :2] + along * ahead_of(yaws)[..., None, :2]
    return length(lines[:, 0, :, None] - lines[:, 1, None]).min(axis=(1, 2))
