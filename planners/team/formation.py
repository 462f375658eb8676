"""Where each carrier stands at a load, and how its hands may take it there."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..arrays import Floats
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, cross, unit
from ..geometry.yaws import ahead_of, left_of
from ..props.grasp_candidates import BOTH, GraspCandidates, bearings, for_two_hands
from ..props.hand import HandModel

# Metres in an adult.
ELBOW_ROOM = 0.75  # along a side, for each carrier
SPREADS = (0.25, 0.19, 0.1)  # from the middle to each hand on an edge, the easiest first
SHORTEST = 0.25
# For a left hand on an edge: where the palm faces and where the fingers point, as (outward, ahead, up), and a cost.
ON_AN_EDGE = (
    ((-0.35, 0, 1), (0, 1, 0), 0.3),  # under it
    ((-0.4, 0.5, 1), (0, 1, -0.5), 0.2),  # on its lower edge, with the fingers hooked under
    ((-0.4, 1, 0.8), (0, 0.8, -1), 0.2),
    ((0, 1, 0), (0.6, 0, -1), 1.0),  # against it
    ((0, 1, 0), (1, 0, 0.3), 1.2),
    ((0, 1, 0), (0.3, 0, 1), 1.6),  # pressing
)


@dataclass(frozen=True, eq=False)
class Post:
    """A place on a load's outline."""

    edge: Floats
    yaw: float  # in which a carrier faces it

    def station(self, gap: float, level: float) -> Floats:
        """The point of the ground between the carrier's ankles."""
        return np.append((self.edge - gap * ahead_of(self.yaw))[:2], level)


def posts(prop: Prop, feet: Floats, size: float) -> list[Post]:
    """One for each of some carriers, who stand at (n, 3) points: both ends, and then the sides in turn."""
    along, corners = bearings(prop)[0][0], rotations.place(prop.frame, prop.solid.corners)
    axes = np.array([ahead_of(along), left_of(along)])
    low, high = (corners @ axes.T).min(axis=0), (corners @ axes.T).max(axis=0)
    middle, (long, wide) = (low + high) / 2 @ axes, high - low
    counts = (len(feet) - 1) // 2, (len(feet) - 2) // 2
    if long < max(SHORTEST, ELBOW_ROOM * counts[0]) * size:
        advice = "Use fewer" if len(feet) > 2 else "Let one of them pick it up"
        text = f"'{prop.name}' is {long:.2f} m long, which leaves no room for {len(feet)} carriers. {advice}."
        raise PlanError("goal_blocked", text, prop.centre)
    found = [Post(middle - long / 2 * ahead_of(yaw), yaw) for yaw in (along, along + np.pi)]
    for count, yaw in zip(counts, (along + np.pi / 2, along - np.pi / 2), strict=True):
        places = ((np.arange(count) + 0.5) / max(count, 1) - 0.5) * long
        found += [Post(middle + place * axes[0] - wide / 2 * ahead_of(yaw), yaw) for place in places]
    chosen = linear_sum_assignment(cdist(feet[:, :2], [post.edge[:2] for post in found]) ** 2)[1]
    return [found[index] for index in chosen]


def offers_at(hands: dict[str, HandModel], prop: Prop, post: Post) -> list[GraspCandidates]:
    """A palm on each side of a narrow end, and both hands on the edge."""
    found = [_on_the_edge(hands, prop, post)]
    if abs((post.edge - prop.centre) @ left_of(post.yaw)) < SPREADS[1] * hands["R"].size:
        found.append(for_two_hands(hands, prop, np.array([post.yaw]), frees_base=False))
    return [offers for offers in found if len(offers.kinds)]


def _on_the_edge(hands: dict[str, HandModel], prop: Prop, post: Post) -> GraspCandidates:
    size, ahead, left = hands["R"].size, ahead_of(post.yaw), left_of(post.yaw)
    heights = rotations.place(prop.frame, prop.solid.corners)[:, 2]
    levels = np.unique(
        np.clip(
            [heights.min() + 0.03 * size, heights.max() - 0.025 * size, heights.min() + 0.5 * size],
            *np.quantile(heights, [0, 1]) + [0.005, -0.005],
        )
    )
    rows = list(product(ON_AN_EDGE, levels, np.multiply(SPREADS, size)))
    rows = [row for row in rows if row[0][0][2] == 0 or row[1] == levels[0]]  # under it, the level is of no account
    costs = np.array([shape[2] + 5 * (SPREADS[0] - spread / size) for shape, _, spread in rows])
    inward, frames, ways, fits = rotations.inverse(prop.frame), {}, {}, np.ones(len(rows), bool)

    def met(starts: Floats, ends: Floats) -> queries.Hits:
        hits = queries.first_crossing(prop.solid.tree, rotations.place(inward, starts), rotations.place(inward, ends))
        return hits._replace(point=rotations.place(prop.frame, hits.point))

    for side, hand in hands.items():
        axes = np.array([MIRRORS[side] * left, ahead, Z])
        palms, fingers = (unit(np.array([row[0][part] for row in rows], float) @ axes) for part in (0, 1))
        starts = np.array([post.edge * (1, 1, 0) + level * Z + spread * axes[0] for _, level, spread in rows])
        face, is_under = met(starts - 0.05 * ahead, starts + 0.2 * size * ahead), palms[:, 2] > 0
        inside = face.point + 0.004 * size * ahead
        under = met(inside * (1, 1, 0) + (heights.min() - 0.05) * Z, inside)
        fits &= face.found & (under.found | ~is_under)
        turns = rotations.aimed(fingers, cross(fingers, MIRRORS[side] * palms))
        frames[side] = rotations.frame(
            turns, np.where(is_under[:, None], under.point, face.point) - turns @ hand.middle
        )
        ways[side] = unit(palms - np.outer(palms @ left, left))
    offers = GraspCandidates(np.full(len(rows), BOTH), frames, ways, np.full(len(rows), 0.04 * size), costs, 0.0)
    return offers.only(np.flatnonzero(fits))
