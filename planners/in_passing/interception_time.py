"""Choose the key of a motion on which a passing target is easiest to reach."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..body.skeleton import MIRRORS
from ..editing.motion_in_scene import MotionInScene
from ..errors import PlanError
from ..geometry.rotations import length
from ..repeatable import arctan2

SHORTEST_REACH_TIME = 0.6  # seconds in an adult that the arm needs at least (tuned)
LEAN_REACH = 0.38  # metres in an adult that leaning adds to an arm's reach outward (tuned)
STOOP_REACH = 0.7  # metres in an adult that stooping adds to an arm's reach downward (tuned)
BEST_BEARING = 0.65  # radians from ahead, toward the hand's own side, at which a target is easiest (tuned)
WIDEST_BEARING = 1.9  # radians from ahead beyond which a target is out of reach (tuned)
EASY_REACH = 0.9  # share of an arm's length up to which distance costs nothing (tuned)


def interception_keys(
    motion: MotionInScene, sides: Sequence[str], points: Floats, arrive: int | None, keys_after: int
) -> list[tuple[float, int]]:
    """Return the cost and the key of the best moments at which some hands can reach a target's (keys, 3) points.

    They are the best key and one on each side of it, or only `arrive` if that is given. Keys that are out of reach, or
    that leave fewer than `keys_after` keys of the motion, are left out.
    """
    skeleton, size = motion.body.skeleton, motion.size
    shoulder = motion.frames[..., 3][:, [skeleton.index[f"upper_arm.{side}"] for side in sides]].mean(axis=1)
    arm = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R") + 0.08 * size
    offset = points - shoulder
    mirror = sum(MIRRORS[side] for side in sides)
    left, back = np.einsum("ki,kij->jk", offset[:, :2], motion.frames[:, 0, :2, :2])
    bearing = arctan2(left * (mirror or 1), -back)
    level = length(offset[:, :2])
    costs = 4 * np.maximum(length(offset) / arm - EASY_REACH, 0) ** 2 + 3 * np.maximum(0.5 - level / arm, 0) ** 2
    costs += 0.4 * (bearing - BEST_BEARING * abs(mirror)) ** 2 + 0.01 * motion.interval * np.arange(len(costs))
    stooped = np.minimum(offset[:, 2] + STOOP_REACH * size, 0) + np.maximum(offset[:, 2], 0)
    is_in_range = np.hypot(np.maximum(level - LEAN_REACH * size, 0), stooped) < arm
    costs[~is_in_range | (np.abs(bearing) > WIDEST_BEARING)] = np.inf
    costs[: motion.keys_in(SHORTEST_REACH_TIME)] = costs[max(motion.last - keys_after + 1, 0) :] = np.inf
    keys = [arrive] if arrive is not None else int(costs.argmin()) + motion.keys_in(0.12) * np.array([0, -1, 1])
    return [(float(costs[key]), int(key)) for key in keys if 0 <= key <= motion.last and np.isfinite(costs[key])]


def never_in_reach(motion: MotionInScene, points: Floats, arrive: int | None, what: str) -> PlanError:
    """Return the refusal for a target whose (keys, 3) points never come within reach. `what` names the target."""
    distances = length(points - motion.frames[:, 0, :, 3])
    key = int(distances.argmin()) if arrive is None else min(arrive, motion.last)
    when = "At its nearest" if arrive is None else "On the frame of arrival"
    return PlanError(
        "out_of_reach",
        f"{when}, {key * motion.interval:.1f} s after the start, {what} is {distances[key]:.2f} m from the hips. "
        f"It must come within reach, ahead or to the side, and not in the first {SHORTEST_REACH_TIME:.1f} s. "
        "Move it, or start earlier.",
        points[key],
    )
