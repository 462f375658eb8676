"""Find where a motion bends a joint further than a person can, and where a joint pops."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats, runs
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, INDEX, NAMES, TRUNK, couplings
from ..body.kinematics import ANGLES
from ..body.leg_ik import hinge_terms
from ..body.limits import JointLimits
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET, floating_stance, whole_leg
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from .motion_in_scene import JOINT_LIMIT, POP, Fault, MotionInScene

SPINE = TRUNK[-3:]
# The coordinates that can be read back from a pose.
MEASURED = [INDEX[name] for name in (*SPINE, *HEAD)]
MEASURED += [INDEX[f"{name}.{side}"] for side in SIDES for name in (*CLAVICLE, *ARM_IK)]
# Degrees by which a joint may pass the planner's limit, which lies inside what people can do (tuned).
# Rigs disagree too much on where a shoulder's or a forearm's twist is zero for those to be judged.
TOLERANCES = dict.fromkeys(SPINE, 25) | dict.fromkeys(HEAD, 35) | {"elbow": 18, "wrist_side": 35, "wrist_bend": 35}
KNEE_RANGE = np.radians([-12, 165])  # radians of bend (tuned)

USUAL_LEVER = 0.3  # metres in an adult that a radian counts for in a pop (tuned)
JOINT_LEVERS = {"shin": 0.17, "hand": 0.17, "foot": 0.17, "toe": 0.04}  # the same, for particular joints (tuned)
POP_RATIO = 2.5  # a pop is longer than this many times the steps before and after it (tuned)
POP_DISTANCE = 0.04  # metres in an adult by which a pop must exceed that (tuned)
POP_SPEED = 1.2  # m/s in an adult; replaces `POP_DISTANCE` where keys are far apart (tuned)


def angles_of(skeleton: Skeleton, channels: Floats) -> Floats:
    """Return the (keys, coordinates) values that best fit some (keys, channels) of the linkage.

    Only the `MEASURED` coordinates are fitted. The others, such as the pelvis' and the fingers', are 0.
    """
    matrix = couplings(skeleton)[0][MEASURED]
    angles = np.zeros((len(channels), len(NAMES)))
    angles[:, MEASURED] = ((channels + np.pi) % (2 * np.pi) - np.pi) @ np.linalg.pinv(matrix)
    return angles


def excess_bends(skeleton: Skeleton, joint_limits: JointLimits, frames: Floats) -> dict[int, Floats]:
    """Return by joint the radians by which it is bent past what a person can do, in each of some poses."""
    excesses = dict[int, Floats]()
    matrix = couplings(skeleton)[0]
    angles = angles_of(skeleton, floating_stance(skeleton, frames)[1])
    for index in MEASURED:
        name = NAMES[index].partition(".")[0]
        moved = np.flatnonzero(matrix[index, ANGLES:]) // 3
        if name in TOLERANCES and len(moved):
            limits = np.add(getattr(joint_limits, name), np.radians([-TOLERANCES[name], TOLERANCES[name]]))
            excesses[moved[-1]] = np.maximum(excesses.get(moved[-1], 0), _excess(angles[:, index], limits))
    for foot in FEET:
        excesses[foot - 1] = _excess(hinge_terms(frames[:, whole_leg(foot)])[2], KNEE_RANGE)
    return excesses


def joint_limit_faults(motion: MotionInScene) -> Iterator[Fault]:
    """Yield a fault for each time that a joint is bent past what a person can do."""
    for joint, excess in excess_bends(motion.body.skeleton, motion.limits, motion.frames).items():
        if motion.is_skinless and np.median(excess) > 0:  # motion capture may come with any rest pose
            continue
        for first, last in runs(excess > 0, 3):
            key = first + int(excess[first : last + 1].argmax())
            yield Fault(JOINT_LIMIT, first, last, key, int(joint), float(excess[key]), motion.frames[key, joint, :, 3])


def _excess(angles: Floats, limits: Floats) -> Floats:
    """Return the radians by which each angle lies outside a range."""
    return np.abs(angles - np.clip(angles, *limits))


def pop_faults(motion: MotionInScene) -> Iterator[Fault]:
    """Yield a fault for each pop: a step of a joint in its parent that is far longer than the steps round it."""
    skeleton = motion.body.skeleton
    joints = np.setdiff1d(skeleton.without_digits, skeleton.named("wrist"))
    parents = skeleton.parents[joints]
    parents = np.where(np.isin(parents, skeleton.named("wrist")), parents - 1, parents)
    local = rotations.compose(rotations.inverse(motion.frames[:, parents]), motion.frames[:, joints])
    local[:, 0] = motion.frames[:, 0]
    if motion.last < 3:
        return
    lever_arms = np.array([JOINT_LEVERS.get(skeleton.names[joint].split(".")[0], USUAL_LEVER) for joint in joints])
    turns = rotations.to_vector(local[1:, ..., :3] @ transposed(local[:-1, ..., :3]))
    steps = np.concatenate([lever_arms[:, None] * turns, np.diff(local[..., 3], axis=0) / motion.size], axis=-1)
    least = max(POP_DISTANCE, POP_SPEED * motion.interval)
    if not len(fast := np.flatnonzero(length(steps).max(axis=0) > least)):
        return
    joints, steps = joints[fast], steps[:, fast]
    paces = np.pad(length(steps), ((1, 2), (0, 0)), "reflect")
    before, own, after, later = (paces[shift:][: len(steps)] for shift in range(4))
    returns = length(steps + np.roll(steps, -1, axis=0)) < 0.5 * own  # one key is off, and the next is back
    jumps = own - np.maximum(before, np.where(returns, later, after)) * POP_RATIO
    jumps = np.where(jumps > least, own, 0)
    for first, last in runs(jumps.max(axis=1) > 0):
        step, column = np.unravel_index(jumps[first : last + 1].argmax(), (last - first + 1, len(joints)))
        key = first + int(step) + 1
        joint = int(joints[column])
        amount = float(jumps[key - 1, column] * motion.size)
        yield Fault(POP, first, last + 1, key, joint, amount, motion.frames[key, joint, :, 3])
