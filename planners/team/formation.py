"""Choose where each carrier stands at a load, and list how its hands may grasp the load there."""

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
from ..props.grasp_candidates import BOTH, GraspCandidates, bearings, two_hand_candidates
from ..props.hand import HandModel

ELBOW_ROOM = 0.75  # metres in an adult that each carrier needs along a side of the load (tuned)
HAND_SPREADS = (0.25, 0.19, 0.1)  # metres in an adult from the post to each hand, the easiest first (tuned)
SHORTEST_LOAD = 0.25  # metres in an adult that a load must be long (tuned)
# The ways to put a hand on an edge (tuned). Each has the direction of the palm and that of the fingers, both as
# (outward, ahead, up), and a cost.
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
    """The place on a load's outline at which one carrier holds it."""

    edge: Floats  # the point on the outline; only its x and y count
    yaw: float  # the direction in which the carrier faces the load

    def standing_point(self, gap: float, level: float) -> Floats:
        """Return the point between the carrier's ankles: `gap` metres from the load, at the height `level`."""
        return np.append((self.edge - gap * ahead_of(self.yaw))[:2], level)


def assign_posts(prop: Prop, feet: Floats, size: float) -> list[Post]:
    """Return a post for each carrier, given the (n, 3) points at which the carriers stand.

    The two ends of the load are taken first, and then its sides in turn. Posts are assigned for the least squared
    distance. Raises `PlanError` if the load is too short.
    """
    along = bearings(prop)[0][0]
    corners = rotations.transform(prop.frame, prop.solid.corners)
    axes = np.array([ahead_of(along), left_of(along)])
    low = (corners @ axes.T).min(axis=0)
    high = (corners @ axes.T).max(axis=0)
    middle, (long, wide) = (low + high) / 2 @ axes, high - low
    counts = (len(feet) - 1) // 2, (len(feet) - 2) // 2
    if long < max(SHORTEST_LOAD, ELBOW_ROOM * counts[0]) * size:
        advice = "Use fewer" if len(feet) > 2 else "Let one of them pick it up"
        text = f"'{prop.name}' is {long:.2f} m long, which leaves no room for {len(feet)} carriers. {advice}."
        raise PlanError("goal_blocked", text, prop.centre)
    found = [Post(middle - long / 2 * ahead_of(yaw), yaw) for yaw in (along, along + np.pi)]
    for count, yaw in zip(counts, (along + np.pi / 2, along - np.pi / 2), strict=True):
        offsets = ((np.arange(count) + 0.5) / max(count, 1) - 0.5) * long
        found += [Post(middle + offset * axes[0] - wide / 2 * ahead_of(yaw), yaw) for offset in offsets]
    chosen = linear_sum_assignment(cdist(feet[:, :2], [post.edge[:2] for post in found]) ** 2)[1]
    return [found[index] for index in chosen]


def candidates_at_post(hands: dict[str, HandModel], prop: Prop, post: Post) -> list[GraspCandidates]:
    """Return the grasp candidates at a post: both hands on the edge, and a palm on each side of a narrow end."""
    found = [_edge_candidates(hands, prop, post)]
    if abs((post.edge - prop.centre) @ left_of(post.yaw)) < HAND_SPREADS[1] * hands["R"].size:
        found.append(two_hand_candidates(hands, prop, np.array([post.yaw]), keeps_base_free=False))
    return [candidates for candidates in found if len(candidates.kinds)]


def _edge_candidates(hands: dict[str, HandModel], prop: Prop, post: Post) -> GraspCandidates:
    """Return the candidates for both hands on the edge at a post, for each attitude, height and spread that fits."""
    size = hands["R"].size
    ahead = ahead_of(post.yaw)
    left = left_of(post.yaw)
    heights = rotations.transform(prop.frame, prop.solid.corners)[:, 2]
    levels = np.unique(
        np.clip(
            [heights.min() + 0.03 * size, heights.max() - 0.025 * size, heights.min() + 0.5 * size],
            *np.quantile(heights, [0, 1]) + [0.005, -0.005],
        )
    )
    rows = list(product(ON_AN_EDGE, levels, np.multiply(HAND_SPREADS, size)))
    rows = [row for row in rows if row[0][0][2] == 0 or row[1] == levels[0]]  # under it, the level is of no account
    costs = np.array([shape[2] + 5 * (HAND_SPREADS[0] - spread / size) for shape, _, spread in rows])
    inward = rotations.inverse(prop.frame)
    frames = {}
    directions = {}
    fits = np.ones(len(rows), bool)

    def first_hits(starts: Floats, ends: Floats) -> queries.Hits:
        hits = queries.first_crossing(
            prop.solid.tree, rotations.transform(inward, starts), rotations.transform(inward, ends)
        )
        return hits._replace(point=rotations.transform(prop.frame, hits.point))

    for side, hand in hands.items():
        axes = np.array([MIRRORS[side] * left, ahead, Z])
        palms, fingers = (unit(np.array([row[0][part] for row in rows], float) @ axes) for part in (0, 1))
        starts = np.array([post.edge * (1, 1, 0) + level * Z + spread * axes[0] for _, level, spread in rows])
        face = first_hits(starts - 0.05 * ahead, starts + 0.2 * size * ahead)
        is_under = palms[:, 2] > 0
        inside = face.point + 0.004 * size * ahead
        under = first_hits(inside * (1, 1, 0) + (heights.min() - 0.05) * Z, inside)
        fits &= face.found & (under.found | ~is_under)
        turns = rotations.from_axes(fingers, cross(fingers, MIRRORS[side] * palms))
        frames[side] = rotations.frame(
            turns, np.where(is_under[:, None], under.point, face.point) - turns @ hand.palm_centre
        )
        directions[side] = unit(palms - np.outer(palms @ left, left))
    candidates = GraspCandidates(
        np.full(len(rows), BOTH), frames, directions, np.full(len(rows), 0.04 * size), costs, 0.0
    )
    return candidates.only(np.flatnonzero(fits))
