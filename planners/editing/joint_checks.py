"""Find where a clip bends a joint further than a person can, and where it pops."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, INDEX, NAMES, TRUNK, couplings
from ..body.kinematics import ANGLES
from ..body.leg_ik import hinge_terms
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET, loosen, whole_leg
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from .motion_in_scene import JOINT_LIMIT, POP, Fault, MotionInScene, runs

SPINE = TRUNK[-3:]
MEASURED = [INDEX[name] for name in (*SPINE, *HEAD)]
MEASURED += [INDEX[f"{name}.{side}"] for side in SIDES for name in (*CLAVICLE, *ARM_IK)]
# Degrees by which a joint may pass the limit that the planner keeps to, which lies inside what people can do.
# Rigs disagree too much on where a shoulder's or a forearm's twist is zero for those to be judged.
BEYOND = dict.fromkeys(SPINE, 25) | dict.fromkeys(HEAD, 35) | {"elbow": 18, "wrist_side": 35, "wrist_bend": 35}
KNEE = np.radians([-12, 165])

LEVER, LEVERS = (
    0.3,
    {"shin": 0.17, "hand": 0.17, "foot": 0.17, "toe": 0.04},
)  # metres in an adult that a radian counts for
JUMP, JUMP_SPEED = 0.04, 1.2  # metres and m/s in an adult, by which a pop is longer than
SUDDEN = 2.5  # this many times the steps before and after it


def angles_of(skeleton: Skeleton, channels: Floats) -> Floats:
    """(keys, coordinates) values that come nearest to loose channels. Those of the pelvis and the fingers are 0."""
    matrix, angles = couplings(skeleton)[0][MEASURED], np.zeros((len(channels), len(NAMES)))
    angles[:, MEASURED] = ((channels + np.pi) % (2 * np.pi) - np.pi) @ np.linalg.pinv(matrix)
    return angles


def strains(clip: MotionInScene) -> Iterator[Fault]:
    skeleton, excesses = clip.body.skeleton, dict[int, Floats]()
    matrix, angles = couplings(skeleton)[0], angles_of(skeleton, loosen(skeleton, clip.frames)[1])
    for index in MEASURED:
        name, moved = NAMES[index].partition(".")[0], np.flatnonzero(matrix[index, ANGLES:]) // 3
        if name in BEYOND and len(moved):
            limits = np.add(getattr(clip.limits, name), np.radians([-BEYOND[name], BEYOND[name]]))
            excesses[moved[-1]] = np.maximum(excesses.get(moved[-1], 0), _past(angles[:, index], limits))
    for foot in FEET:
        excesses[foot - 1] = _past(hinge_terms(clip.frames[:, whole_leg(foot)])[2], KNEE)
    for joint, excess in excesses.items():
        if clip.is_guessed and np.median(excess) > 0:  # motion capture may come with any rest pose
            continue
        for first, last in runs(excess > 0, 3):
            key = first + int(excess[first : last + 1].argmax())
            yield Fault(JOINT_LIMIT, first, last, key, int(joint), float(excess[key]), clip.frames[key, joint, :, 3])


def _past(angles: Floats, limits: Floats) -> Floats:
    return np.abs(angles - np.clip(angles, *limits))


def pops(clip: MotionInScene) -> Iterator[Fault]:
    """A step of a joint in its parent that is unlike the steps before and after it."""
    skeleton = clip.body.skeleton
    joints = np.setdiff1d(skeleton.without_digits, skeleton.named("wrist"))
    parents = skeleton.parents[joints]
    parents = np.where(np.isin(parents, skeleton.named("wrist")), parents - 1, parents)
    local = rotations.chain(rotations.inverse(clip.frames[:, parents]), clip.frames[:, joints])
    local[:, 0] = clip.frames[:, 0]
    if clip.last < 3:
        return
    levers = np.array([LEVERS.get(skeleton.names[joint].split(".")[0], LEVER) for joint in joints])
    turns = rotations.to_vector(local[1:, ..., :3] @ transposed(local[:-1, ..., :3]))
    steps = np.concatenate([levers[:, None] * turns, np.diff(local[..., 3], axis=0) / clip.size], axis=-1)
    least = max(JUMP, JUMP_SPEED * clip.interval)
    if not len(fast := np.flatnonzero(length(steps).max(axis=0) > least)):
        return
    joints, steps = joints[fast], steps[:, fast]
    paces = np.pad(length(steps), ((1, 2), (0, 0)), "reflect")
    before, own, after, later = (paces[shift:][: len(steps)] for shift in range(4))
    returns = length(steps + np.roll(steps, -1, axis=0)) < 0.5 * own  # one key is astray, and the next is back
    jumps = own - np.maximum(before, np.where(returns, later, after)) * SUDDEN
    jumps = np.where(jumps > least, own, 0)
    for first, last in runs(jumps.max(axis=1) > 0):
        step, column = np.unravel_index(jumps[first : last + 1].argmax(), (last - first + 1, len(joints)))
        key, joint = first + int(step) + 1, int(joints[column])
        amount = float(jumps[key - 1, column] * clip.size)
        yield Fault(POP, first, last + 1, key, joint, amount, clip.frames[key, joint, :, 3])
