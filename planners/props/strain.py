"""How awkward it would be to have the hands at some frames: a quick guess, by which grips and placings are ranked."""

import numpy as np

from ..arrays import Floats
from ..body import sampling
from ..body.arm_ik import SWIVELS, Arm
from ..body.comfort import unlocking
from ..body.coordinates import ARM_IK, indices
from ..body.space import BodySpace
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree

DRAWN, TRUNKS = 48, 4
# For the elbow, the forearm's twist and the wrist's two bends: the easiest radians, and the weights.
EASIEST, WEIGHTS = np.radians([60, 25, -6, -14]), np.array([0.25, 0.4, 1.5, 1.0])
PAST_LIMIT, STRETCHED, WINGED = 4.0, 12.0, 0.35
BLOCKED = 3.0
# Metres in an adult: places along a hand and its straight forearm, and the room that each needs.
LIMB = np.array([(0.07, 0.018), (0.02, 0.025), (-0.06, 0.03), (-0.14, 0.025), (-0.22, 0.02)])
FOREARM = np.array([(0.15, 0.035), (0.4, 0.042), (0.7, 0.048)])  # the same, by shares of the way to the elbow


def awkwardness(space: BodySpace, hands: dict[str, Floats]) -> Floats:
    """For (n, 3, 4) frames of each hand, in the units of a posture's cost."""
    skeleton, size = space.body.skeleton, space.size
    goals = {side: sampling.HandGoal(frames[..., 3].mean(axis=0)) for side, frames in hands.items()}
    trunks = sampling.trunks_toward(space, np.random.default_rng(0), DRAWN, goals)
    frames, efforts = space.frames(trunks), 0.8 * length((trunks - sampling.AT_EASE) * space.coordinates.levers) / size
    short = np.zeros(DRAWN)
    for side, goal in goals.items():
        arm = Arm.on(skeleton, space.stance.linkage, frames, side)
        short += np.maximum(length(goal.point - arm.shoulder[..., 3]) / (arm.upper + arm.lower) - 0.9, 0)
    kept = np.argsort(efforts + 8 * short)[: 2 * TRUNKS : 2]
    total = (efforts[kept] ** 2 + unlocking(trunks[kept]) ** 2)[:, None]
    for side, wanted in hands.items():
        arm, swivels = Arm.on(skeleton, space.stance.linkage, frames[kept, None, None], side), SWIVELS[:4]
        shape = (len(kept), len(wanted), len(swivels))
        q = arm.solve(np.broadcast_to(wanted[:, None], (*shape, 3, 4)), np.broadcast_to(swivels, shape))
        low, high = space.bounds[:, indices(ARM_IK, side)]
        stretch = length(wanted[:, None, :, 3] - arm.shoulder[..., 3]) / (arm.upper + arm.lower)
        costs = length((q[..., 3:] - EASIEST) * WEIGHTS) ** 2 + length(PAST_LIMIT * (q - np.clip(q, low, high))) ** 2
        costs += (STRETCHED * np.maximum(stretch - 0.99, 0)) ** 2 / 4 + WINGED * (swivels - swivels[0]) ** 2
        best = (total + costs.min(axis=2)).argmin(axis=0), np.arange(len(wanted))
        wrists = wanted[:, None, :, 3]
        elbows = arm.elbow(np.broadcast_to(wrists, (*shape, 3)), np.broadcast_to(swivels, shape))[best]
        total = total + (costs + _scraping(space.tree, wrists, elbows, size)).min(axis=2)
    return total.min(axis=0) + hindrance(space.tree, hands, size, LIMB[2:])


def _scraping(tree: TriangleTree, wrists: Floats, elbows: Floats, size: float) -> Floats:
    """For forearms that come up over an edge, as to a high shelf, or down past one."""
    points = wrists[..., None, :] + FOREARM[:, :1] * (elbows - wrists)[..., None, :]
    distances = queries.nearest(tree, points, size * FOREARM[:, 1].max()).distance.reshape(points.shape[:-1])
    return np.asarray(2 * BLOCKED * np.maximum(1 - distances / (size * FOREARM[:, 1]), 0).max(axis=-1))


def hindrance(tree: TriangleTree, hands: dict[str, Floats], size: float, limb: Floats = LIMB) -> Floats:
    """For scenery that is in the way of hands at (n, 3, 4) frames, or of forearms that are straight behind them."""
    total = 0.0
    for frames in hands.values():
        points = rotations.place(frames[:, None], np.outer(size * limb[:, 0], rotations.Z))
        distances = queries.nearest(tree, points, 2 * size * limb[:, 1].max()).distance.reshape(points.shape[:2])
        is_cut = queries.first_crossing(tree, points[:, 0], points[:, -1]).found
        total = total + BLOCKED * (
            np.maximum(1 - distances / (2 * size * limb[:, 1]), 0).max(axis=1) ** 2 + 0.5 * is_cut
        )
    return np.asarray(total)
