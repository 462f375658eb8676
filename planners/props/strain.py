"""Estimate quickly how awkward it would be to have the hands at some frames, to rank grips and placements."""

import numpy as np

from ..arrays import Floats
from ..body import sampling
from ..body.arm_ik import SWIVELS, Arm
from ..body.coordinates import ARM_IK, indices, table
from ..body.manner import Manner
from ..body.posture_cost import TRUNK_WEIGHTS, PostureCost
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree

# Degrees by which the trunk may differ from the usual one. Turns and bends are in favour of the busy hand (tuned).
TRUNK_CHANGES: tuple[dict[str, float], ...] = (
    {"hip_lean": 10, "spine_lean": 11, "spine_turn": 12, "hip_turn": 5, "spine_bend": 5},
    {"spine_turn": -14, "hip_turn": -6},
)
WRIST_DROPS = (0.0, 0.05, 0.1, 0.17)  # metres in an adult under the high wrists, for which trunks are tried (tuned)
TRUNK_COST = 1.0  # cost of a change of the trunk, for a unit of the posture cost's residuals (tuned)
MOST_REFINED = 100  # grasps that are tried on all of those trunks (tuned)
# These two are for the elbow, the forearm's twist and the wrist's two bends (tuned).
EASIEST_ANGLES = np.radians([60, 25, -6, -14])
ANGLE_WEIGHTS = np.array([0.25, 0.4, 1.5, 1.0])
PAST_LIMIT_WEIGHT = 4.0  # weight of a radian past a joint's limit (tuned)
OVERSTRETCH_WEIGHT = 10.0  # weight of an arm's length by which the hand is too far (tuned)
SWIVEL_COST = 0.35  # cost of a square radian by which the elbow is held out (tuned)
BLOCKED_COST = 3.0  # cost of scenery in the way of a hand or a forearm (tuned)
# Points along a hand and a straight forearm: each one's Z in the hand's frame and radius, in metres in an adult
# (tuned).
LIMB_PROBES = np.array([(0.07, 0.018), (0.02, 0.025), (-0.06, 0.03), (-0.14, 0.025), (-0.22, 0.02)])
# Points along a bent forearm: each one's share of the way to the elbow, and its radius in metres in an adult (tuned).
FOREARM_PROBES = np.array([(0.15, 0.035), (0.4, 0.042), (0.7, 0.048)])


def awkwardness(space: BodySpace, hands: dict[str, Floats], manner: Manner | None = None) -> Floats:
    """Return the estimated posture cost for each of n grasps, given (n, 3, 4) hand frames by side.

    The arms are solved analytically on the trunk that a person would have for the highest of the wrists. The easiest
    grasps are also tried on trunks that go lower or turn, at the price of that change, and the cheapest counts.
    """
    usual = [_usual_trunk(space, hands, drop * space.size, manner or Manner()) for drop in WRIST_DROPS]
    leading = -np.mean([MIRRORS[side] for side in hands])  # the sign of the turn that brings the busy shoulder forward
    changes = np.radians([table(change) for change in TRUNK_CHANGES])
    changes[:, indices(("hip_turn", "spine_turn", "spine_bend"))] *= (leading, leading, -leading)
    trunks = np.vstack([usual, sampling.balanced(space, space.coordinates.clamp(usual[1] + changes))])
    residuals = length((trunks - usual[0]) * table(TRUNK_WEIGHTS))
    efforts = TRUNK_COST * residuals + residuals**2
    frames = space.frames(trunks)
    costs = _arm_costs(space, frames[:1], hands)[0]
    easiest = np.argsort(costs, kind="stable")[:MOST_REFINED]
    others = efforts[1:, None] + _arm_costs(space, frames[1:], {side: own[easiest] for side, own in hands.items()})
    costs[easiest] = np.minimum(costs[easiest], others.min(axis=0))
    return costs + hindrance(space.tree, hands, space.size, LIMB_PROBES[2:])


def _usual_trunk(space: BodySpace, hands: dict[str, Floats], drop: float, manner: Manner) -> Floats:
    """Return the posture that a person would take for wrists `drop` metres under the higher of the nearer ones."""
    goals = {}
    for side, frames in hands.items():
        distances = length((frames[..., 3] - space.start_frames[0, :, 3])[:, :2])
        wrists = frames[distances <= np.median(distances), :, 3]
        point = np.append(wrists[:, :2].mean(axis=0), np.quantile(wrists[:, 2], 0.9) - drop)
        goals[side] = sampling.HandGoal(point, np.eye(3), np.zeros(3))
    return PostureCost(space, goals, manner=manner).trunk.posture


def _arm_costs(space: BodySpace, frames: Floats, hands: dict[str, Floats]) -> Floats:
    """Return the (poses, n) costs of the arms that put the hands at (n, 3, 4) frames from the trunks of some poses."""
    total, swivels = 0.0, SWIVELS[:4]
    for side, wanted in hands.items():
        arm = Arm.on(space.body.skeleton, space.stance.linkage, frames[:, None, None], side)
        shape = (len(frames), len(wanted), len(swivels))
        q = arm.solve(np.broadcast_to(wanted[:, None], (*shape, 3, 4)), np.broadcast_to(swivels, shape))
        low, high = space.bounds[:, indices(ARM_IK, side)]
        wrists = wanted[:, None, :, 3]
        stretch = length(wrists - arm.shoulder[..., 3]) / (arm.upper + arm.lower)
        # The wrist's two bends share one elliptical limit.
        middle, radii = (high + low)[5:] / 2, np.maximum((high - low)[5:] / 2, 1e-3)
        off = q[..., 5:] - middle
        within = np.clip(q, low, high)
        within[..., 5:] = middle + off / np.maximum(length(off / radii), 1)[..., None]
        costs = (
            length((q[..., 3:] - EASIEST_ANGLES) * ANGLE_WEIGHTS) ** 2 + length(PAST_LIMIT_WEIGHT * (q - within)) ** 2
        )
        costs += (OVERSTRETCH_WEIGHT * np.maximum(stretch - 1, 0)) ** 2 + SWIVEL_COST * (swivels - swivels[0]) ** 2
        if len(space.tree.triangles):
            elbows = arm.elbow(np.broadcast_to(wrists, (*shape, 3)), np.broadcast_to(swivels, shape))
            costs += _forearm_costs(space.tree, wrists, elbows, space.size)
        total = total + costs.min(axis=2)
    return np.asarray(total)


def _forearm_costs(tree: TriangleTree, wrists: Floats, elbows: Floats, size: float) -> Floats:
    """Return the cost of scenery near each forearm, as where it comes up over the edge of a high shelf."""
    points = wrists[..., None, :] + FOREARM_PROBES[:, :1] * (elbows - wrists)[..., None, :]
    distances = queries.nearest(tree, points, size * FOREARM_PROBES[:, 1].max()).distance.reshape(points.shape[:-1])
    return np.asarray(2 * BLOCKED_COST * np.maximum(1 - distances / (size * FOREARM_PROBES[:, 1]), 0).max(axis=-1))


def hindrance(tree: TriangleTree, hands: dict[str, Floats], size: float, limb: Floats = LIMB_PROBES) -> Floats:
    """Return the cost of scenery in the way of hands at (n, 3, 4) frames, or of straight forearms behind them."""
    total = 0.0
    for frames in hands.values():
        points = rotations.transform(frames[:, None], np.outer(size * limb[:, 0], rotations.Z))
        distances = queries.nearest(tree, points, 2 * size * limb[:, 1].max()).distance.reshape(points.shape[:2])
        is_cut = queries.first_crossing(tree, points[:, 0], points[:, -1]).found
        total = total + BLOCKED_COST * (
            np.maximum(1 - distances / (2 * size * limb[:, 1]), 0).max(axis=1) ** 2 + 0.5 * is_cut
        )
    return np.asarray(total)
