"""Lay the first keys of an action over the last keys of the walk that leads to it.

The action was planned from the pose in which the walk ends, so what it changes of that pose is added to the walk. The
feet keep to the walk's tracks.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.body import Body
from ..body.bones import with_descendants
from ..body.kinematics import THIGHS, TOES
from ..body.leg_ik import full_length, put_foot
from ..body.roles import SIDES
from ..body.stance import FEET, whole_leg
from ..geometry import rotations
from ..geometry.rotations import Z, compose, inverse, length, unit
from ..geometry.world import World
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .synthesis import Walk, first_collision_if_stiff, verify_as_walked

MAX_FOOT_SLIDE = 0.0005  # metres in an adult by which the overlap may move a foot (tuned)
LEAST_STEP = 0.003  # metres in an adult by which an action must move its toes for that to be a step (tuned)
MAX_EXTENSION = 0.997  # share of its length to which the overlap may stretch a leg, which leaves the knee 9° of bend
MAX_MENDS = 4  # times that a hand is led further aside before a shorter overlap is tried (tuned)
MEND_DISTANCE = 0.035  # metres in an adult by which it is led aside each time (tuned)
MEND_DELAY = 0.12  # seconds for which it stays there, since a collision is found as it begins (tuned)
MIN_MEND_KEYS = 3  # keys from either end of the overlap, within which there is no time to go aside (tuned)
END_BLEND_TIME = 0.7  # seconds over which a walk is blended into a given last pose (tuned)
SINKING_TIME = 0.07  # seconds over which the pelvis' sinking is smoothed (tuned)


def keys_on_the_spot(frames: Floats, size: float) -> int:
    """Return the last key of an action before it moves a foot. Only so much can overlap a walk, which has the feet."""
    toes = frames[..., 3][:, TOES]
    has_moved = length(toes - toes[0]).max(axis=1) > LEAST_STEP * size
    return int(has_moved.argmax()) - 1 if has_moved.any() else len(frames) - 1


def overlaid(walk: Walk, frames: Floats, world: World, progress: Progress) -> Walk | None:
    """Return the walk with an action's first `frames` added to its last keys, or None if that collides or slides."""
    if len(frames) == 1:
        return walk
    space = walk.start.space
    if keys_on_the_spot(frames, space.size) < len(frames) - 1:
        return None
    first = len(walk.motion.frames) - len(frames)
    tail = walk.motion.part(first)
    laid = with_action_added(tail, frames)
    if length((laid - tail.frames)[:-1, TOES, :, 3]).max() > MAX_FOOT_SLIDE * space.size:
        return None
    for _ in range(MAX_MENDS + 1):
        joined = replace(tail, frames=with_contacts_met(space.body.skeleton, laid, space.body.holds))
        hit = first_collision(space, world, joined, progress) or first_collision_if_stiff(
            space, world, joined, progress
        )
        if hit is None:
            return replace(walk, motion=walk.motion.part(0, first).then(joined))
        if (mended := _with_hand_aside(space.body, joined, hit)) is None:
            break
        laid = mended
    return None


def _with_hand_aside(body: Body, motion: Motion, hit: Collision) -> Floats | None:
    """Return a motion's frames with the hand of a colliding arm led round the place, or None if no one arm is to blame.

    The hand goes away from a leg that swings, and up and back from the scenery. Both ends stay as they are.
    """
    skeleton, frames = body.skeleton, motion.frames
    joints = np.arange(len(skeleton.names))
    sides = [
        side
        for side in SIDES
        if with_descendants(joints == skeleton.index[f"upper_arm.{side}"], skeleton.parents)[hit.joint]
    ]
    key, last = hit.time / motion.interval, len(frames) - 1
    if not sides or any(len(load.sides) > 1 for load in body.loads) or not MIN_MEND_KEYS < key < last - MIN_MEND_KEYS:
        return None
    pose = frames[round(key)]
    away = _from_legs(pose, hit.where) if hit.obstacle is None else Z + 0.5 * pose[0, :, 1] * (1, 1, 0)
    peak = min(key + MEND_DELAY / motion.interval, (key + last) / 2)
    weights = minimum_jerk(np.interp(np.arange(last + 1), (0, key, peak, last), (0, 1, 1, 0)))
    hand = frames[:, skeleton.index[f"hand.{sides[0]}"]].copy()
    hand[..., 3] += np.outer(weights, MEND_DISTANCE * skeleton.size * unit(away))
    # A hanging arm is nearly straight, so its hand keeps its distance from the shoulder instead of locking the elbow.
    shoulders = frames[:, skeleton.index[f"upper_arm.{sides[0]}"], :, 3]
    reach = length(frames[:, skeleton.index[f"hand.{sides[0]}"], :, 3] - shoulders)
    lines = hand[..., 3] - shoulders
    hand[..., 3] = shoulders + lines * np.minimum(reach / length(lines), 1)[:, None]
    return put_hand(skeleton, frames, sides[0], hand)


def _from_legs(pose: Floats, point: Floats) -> Floats:
    """Return the offset of a point from the nearest place on the bones of a pose's thighs and shins."""
    bones = np.array([*THIGHS, *np.add(THIGHS, 1)])
    offsets, lines = point - pose[bones, :, 3], pose[bones + 1, :, 3] - pose[bones, :, 3]
    offsets -= lines * np.clip((offsets * lines).sum(axis=1) / length(lines) ** 2, 0, 1)[:, None]
    return np.asarray(offsets[length(offsets).argmin()])


def blended_into_poses(walk: Walk, key: int, poses: Floats) -> Walk:
    """Return a walk that ends on `key` with some given poses on the same footprints, such as an action's first ones.

    Refuse the walk if it then collides.
    """
    keys = np.minimum(np.arange(key + 1), len(walk.motion.frames) - 1)
    walking = replace(walk.motion.part(0, key), frames=walk.motion.frames[keys])
    first = key + 1 - len(poses)
    own, wanted = walking.local(), replace(walking, frames=poses).local()
    turns = rotations.to_vector(rotations.transposed(own[first:, ..., :3]) @ wanted[..., :3])
    rows = np.maximum(np.arange(key + 1) - first, 0)
    weights = minimum_jerk(1 + (np.arange(key + 1) - first) / max(min(END_BLEND_TIME / walking.interval, first), 1))
    turns, shifts = (weights[:, None, None] * part[rows] for part in (turns, (wanted - own[first:])[..., 3]))
    local = rotations.frame(own[..., :3] @ rotations.from_vector(turns), own[..., 3] + shifts)
    frames = Motion.from_local(local, walking.parents, walking.interval).frames
    feet = compose(walking.frames[:, TOES], compose(inverse(frames[:, TOES]), frames[:, FEET]))
    frames = _on_tracks(frames, feet, walking)
    frames[-1] = poses[-1]
    verify_as_walked(walk.start.planning_scene, frames[walk.start.prelude :], "")
    return replace(walk, motion=replace(walking, frames=frames), travel=walk.travel[keys])


def with_action_added(walking: Motion, acting: Floats) -> Floats:
    """Return a walk's joint frames with as many keys of an action added, which begins in the walk's last pose."""
    own, added = walking.local(), replace(walking, frames=acting).local()
    turns = own[..., :3] @ rotations.transposed(added[0, ..., :3]) @ added[..., :3]
    local = rotations.frame(turns, own[..., 3] + (added - added[0])[..., 3])
    laid = Motion.from_local(local, walking.parents, walking.interval).frames

    # A heel that the action lifts turns the foot about its toes, wherever the walk has those.
    feet, toes = walking.frames[:, FEET], walking.frames[:, TOES]
    over_toes = compose(inverse(acting[:, TOES]), acting[:, FEET])
    lifts = compose(over_toes, inverse(over_toes[0]))
    feet = compose(compose(toes, lifts), compose(inverse(toes), feet))
    return _on_tracks(laid, feet, walking)


def _on_tracks(laid: Floats, feet: Floats, walking: Motion) -> Floats:
    """Return some poses, changed in place, with the feet at (keys, 2, 3, 4) frames and the toes as a walk has them."""
    laid[..., 2, 3] -= _sinking(laid, feet[..., 3], walking)[:, None]
    for side, (foot, toe) in enumerate(zip(FEET, TOES, strict=True)):
        laid[:, whole_leg(foot)] = put_foot(laid[:, whole_leg(foot)], feet[:, side])
        laid[:, toe, :, :3] = walking.frames[:, toe, :, :3]
    return laid


def _sinking(frames: Floats, ankles: Floats, walking: Motion) -> Floats:
    """Return the metres by which the body must sink on each key for its legs to reach some (keys, 2, 3) ankles."""
    lines = frames[..., 3][:, list(THIGHS)] - ankles
    walked = length(walking.frames[..., 3][:, list(THIGHS)] - walking.frames[..., 3][:, FEET])
    most = np.column_stack([MAX_EXTENSION * full_length(frames[:, whole_leg(foot)]) for foot in FEET])
    most = np.maximum(np.maximum(most, walked), length(lines[-1]))
    highest = np.sqrt(np.maximum(most**2 - length(lines[..., :2]) ** 2, 0))
    needed = (lines[..., 2] - highest).max(axis=1).clip(min=0)
    keys = SINKING_TIME / walking.interval
    smooth = gaussian_filter1d(maximum_filter1d(needed, 1 + 2 * round(1.5 * keys)), keys)
    from_ends = np.minimum(np.arange(len(needed)), np.arange(len(needed))[::-1])
    return np.maximum(needed, smooth * np.minimum(from_ends / (2 * keys), 1))
