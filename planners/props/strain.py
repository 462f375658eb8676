"""Estimate quickly how awkward it would be to have the hands at some frames, to rank grips and placements."""

import numpy as np

from ..arrays import Floats
from ..body import sampling
from ..body.arm_ik import SWIVELS, Arm
from ..body.coordinates import ARM_IK, indices
from ..body.posture_cost import crouch_residual
from ..body.space import BodySpace
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree

TRUNK_SAMPLES = 48  # postures of the trunk that are sampled (tuned)
KEPT_TRUNKS = 4  # how many of those the arm is solved on (tuned)
# These two are for the elbow, the forearm's twist and the wrist's two bends (tuned).
EASIEST_ANGLES = np.radians([60, 25, -6, -14])
ANGLE_WEIGHTS = np.array([0.25, 0.4, 1.5, 1.0])
PAST_LIMIT_WEIGHT = 4.0  # weight of a radian past a joint's limit (tuned)
OVERSTRETCH_WEIGHT = 12.0  # weight of an arm's length by which the hand is too far (tuned)
SWIVEL_COST = 0.35  # cost of a square radian by which the elbow is held out (tuned)
BLOCKED_COST = 3.0  # cost of scenery in the way of a hand or a forearm (tuned)
# Points along a hand and a straight forearm: each one's Z in the hand's frame and radius, in metres in an adult
# (tuned).
LIMB_PROBES = np.array([(0.07, 0.018), (0.02, 0.025), (-0.06, 0.03), (-0.14, 0.025), (-0.22, 0.02)])
# Points along a bent forearm: each one's share of the way to the elbow, and its radius in metres in an adult (tuned).
FOREARM_PROBES = np.array([(0.15, 0.035), (0.4, 0.042), (0.7, 0.048)])


def awkwardness(space: BodySpace, hands: dict[str, Floats]) -> Floats:
    """Return the estimated posture cost for each of n grasps, given (n, 3, 4) hand frames by side.

    The arms are solved analytically on a few sampled trunks, and the cheapest of those counts.
    """
    skeleton, size = space.body.skeleton, space.size
    goals = {side: sampling.HandGoal(frames[..., 3].mean(axis=0)) for side, frames in hands.items()}
    trunks = sampling.trunks_toward(space, np.random.default_rng(0), TRUNK_SAMPLES, goals)
    frames = space.frames(trunks)
    efforts = 0.8 * length((trunks - sampling.RELAXED_POSTURE) * space.coordinates.lever_arms) / size
    short = np.zeros(TRUNK_SAMPLES)
    for side, goal in goals.items():
        arm = Arm.on(skeleton, space.stance.linkage, frames, side)
        short += np.maximum(length(goal.point - arm.shoulder[..., 3]) / (arm.upper + arm.lower) - 0.9, 0)
    kept = np.argsort(efforts + 8 * short)[: 2 * KEPT_TRUNKS : 2]
    total = (efforts[kept] ** 2 + crouch_residual(trunks[kept]) ** 2)[:, None]
    for side, wanted in hands.items():
        arm = Arm.on(skeleton, space.stance.linkage, frames[kept, None, None], side)
        swivels = SWIVELS[:4]
        shape = (len(kept), len(wanted), len(swivels))
        q = arm.solve(np.broadcast_to(wanted[:, None], (*shape, 3, 4)), np.broadcast_to(swivels, shape))
        low, high = space.bounds[:, indices(ARM_IK, side)]
        stretch = length(wanted[:, None, :, 3] - arm.shoulder[..., 3]) / (arm.upper + arm.lower)
        costs = (
            length((q[..., 3:] - EASIEST_ANGLES) * ANGLE_WEIGHTS) ** 2
            + length(PAST_LIMIT_WEIGHT * (q - np.clip(q, low, high))) ** 2
        )
        costs += (OVERSTRETCH_WEIGHT * np.maximum(stretch - 0.99, 0)) ** 2 / 4 + SWIVEL_COST * (
            swivels - swivels[0]
        ) ** 2
        best = (total + costs.min(axis=2)).argmin(axis=0), np.arange(len(wanted))
        wrists = wanted[:, None, :, 3]
        elbows = arm.elbow(np.broadcast_to(wrists, (*shape, 3)), np.broadcast_to(swivels, shape))[best]
        total = total + (costs + _forearm_costs(space.tree, wrists, elbows, size)).min(axis=2)
    return total.min(axis=0) + hindrance(space.tree, hands, size, LIMB_PROBES[2:])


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
