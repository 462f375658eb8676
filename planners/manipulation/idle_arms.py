"""What the arms of someone who waits do between gestures: a free one hangs and swings, and a busy hand stays put."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import bilinear, lfilter

from ..arrays import Bools, Floats, Ints
from ..body.bones import with_descendants
from ..body.contacts import SCENERY, Anchor, Contact
from ..body.coordinates import ARM, CLAVICLE, INDEX, indices
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.rotations import Z, angle_between, length
from .idle_signals import IdleClock

TOUCH = 0.02  # metres in an adult within which a hand rests on the scenery or on the body (tuned)
# A hanging arm has a forearm and a line from shoulder to wrist within these angles of straight down (tuned).
HANGING_FOREARM = np.radians(58)
HANGING_FORWARD = np.radians(27)  # that line's, forward or back
HANGING_OUT = np.radians(42)  # that line's, to the side, as on a stout body
MOVING_SPEED = 0.2  # m/s in an adult above which a hand is on its way somewhere, and so holds no place (tuned)
PENDULUM_RATE = 2 * np.pi * 0.95  # radians a second at which an adult's relaxed arm swings (tuned)
PENDULUM_DAMPING = 0.4  # its damping ratio (tuned)
SWING = np.array([[7, 5, 3, 1.0], [2, 1.5, 1, 0.3]]) / 1000  # a hand's own drift forward and outward, as for `SWAY`
BODY_GAP = 0.008  # metres in an adult that a hanging arm keeps from the body (tuned)
OPENING_PASSES = 4  # the most times that an arm is moved further out (tuned)
OPENING_TIME = 0.3  # seconds in an adult over which it makes way for a hip (tuned)
CHECK_TIME = 0.1  # seconds in an adult between the poses in which that is tested (tuned)

STRETCHED = 0.85  # of an arm's length: a busy hand that is further from its shoulder has little slack (tuned)
CLAVICLE_GIVE = 3.0  # radians of the clavicle that come as easily as a metre's shift of an adult's pelvis (tuned)
AIR = Anchor()  # the anchor of a hand that is held out, and touches nothing solid

Poser = Callable[[Floats, Ints], Floats]
"""Gives the (n, joints, 3, 4) poses of n postures, with the feet where they are on n keys."""


def arm_joints(space: BodySpace, side: str) -> Bools:
    """Return a mask of an arm's joints, from the shoulder outward."""
    skeleton = space.body.skeleton
    return with_descendants(np.arange(len(skeleton.names)) == skeleton.index[f"upper_arm.{side}"], skeleton.parents)


def busy_hands(space: BodySpace, previous: Floats | None, interval: float) -> dict[str, Contact]:
    """Return by side the contact of each empty hand that does not simply hang in the start pose.

    A hand that lies on the body goes with that part. One that touches the scenery, or is held out, stays in the world.
    `previous` is the pose one key earlier, if the character is moving.
    """
    skeleton, frames, found = space.body.skeleton, space.start_frames, {}
    near, joints = space.proximities(frames[None, None], TOUCH, TOUCH), space.body.spheres.links[:, 0]
    for side in (side for side in SIDES if space.body.load_in(side) is None):
        shoulder, elbow, wrist = (skeleton.index[f"{part}.{side}"] for part in ("upper_arm", "forearm", "hand"))
        out, back, up = rotations.unit(frames[wrist, :, 3] - frames[shoulder, :, 3]) @ space.stance.heading
        hangs = up < 0 and abs(out) < np.sin(HANGING_OUT) and abs(back) < np.sin(HANGING_FORWARD)
        hangs &= angle_between(frames[wrist, :, 3] - frames[elbow, :, 3], -Z) < HANGING_FOREARM
        speed = 0.0 if previous is None else length(frames[wrist, :, 3] - previous[wrist, :, 3]) / interval
        touches = np.isin(joints[near.node], skeleton.hand_joints(side))
        if speed > MOVING_SPEED * space.size**0.5:
            continue
        if (touches & ~near.is_self).any() or not (hangs or touches.any()):
            found[side] = Contact(wrist, anchor=SCENERY if touches.any() else AIR, place=frames[wrist])
        elif touches.any() and (space.is_seated or not hangs):
            part = int(joints[near.other[touches][near.gap[touches].argmin()]])
            part = (skeleton.named("spine") or [0])[-1] if part > skeleton.index["head"] else part
            place = rotations.compose(rotations.inverse(frames[part]), frames[wrist])
            found[side] = Contact(wrist, anchor=Anchor("body", joint=part), place=place)
    return found


def keeping_reach(space: BodySpace, q: Floats, side: str) -> Floats:
    """Return postures in which a stretched arm's shoulder stays as far from the hand's place as it is at the start.

    The pelvis and the clavicle make up for what the rest of the body does.
    """
    skeleton, names = space.body.skeleton, [f"{part}.{side}" for part in ("upper_arm", "forearm", "hand")]
    shoulder, place = skeleton.index[names[0]], space.start_frames[skeleton.index[names[2]], :, 3]

    def distances(postures: Floats) -> Floats:
        return length(space.frames(postures)[..., shoulder, :, 3] - place)

    first = distances(space.start)
    if first < STRETCHED * (skeleton.span(*names[:2]) + skeleton.span(*names[1:])):
        return q
    nudges = np.eye(q.shape[1])[[*indices(("shift_left", "shift_back")), *indices(CLAVICLE, side)]]
    nudges[2:] *= CLAVICLE_GIVE / space.size
    nudges *= np.ptp(space.bounds, axis=0) > 0
    gains = (distances(space.start + 0.01 * nudges) - first) / 0.01
    for _ in range(3):
        q = space.coordinates.clamp(q + np.outer(first - distances(q), gains @ nudges / (gains @ gains + 0.01)))
    return q


def wrist_moves(space: BodySpace, q: Floats, side: str) -> Floats:
    """Return the (3, dimensions) changes of a posture that swing one wrist by a metre along the world's axes."""
    swings, wrist = indices(("shoulder_forward", "shoulder_down"), side), space.body.skeleton.index[f"hand.{side}"]
    nudged = q + 0.01 * np.vstack([np.zeros(len(q)), np.eye(len(q))[swings]])
    places, moves = space.frames(nudged)[:, wrist, :, 3], np.zeros((3, len(q)))
    moves[:, swings] = np.linalg.pinv((places[1:] - places[0]) / 0.01, rcond=0.2)
    return moves


def hanging(space: BodySpace, clock: IdleClock, q: Floats, side: str) -> Floats:
    """Return what keeps an arm hanging under its shoulder as the trunk moves, swinging a little behind it."""
    index, heading = space.body.skeleton.index, space.stance.heading
    arm, joints = indices(ARM, side), [index[f"upper_arm.{side}"], index[f"hand.{side}"]]
    relaxed = space.coordinates.clamp(RELAXED_POSTURE)
    upright = np.tile(relaxed, (len(q), 1))
    upright[:, arm] = q[:, arm]
    upright[:, INDEX["hip_turn"]] = q[:, INDEX["hip_turn"]] + q[:, INDEX["spine_turn"]]
    (shoulders, wrists), (level_shoulders, level_wrists) = (
        space.frames(postures)[..., 3][:, joints].swapaxes(0, 1) for postures in (q, upright)
    )
    under = shoulders + level_wrists - level_shoulders
    rate = PENDULUM_RATE
    filtered = bilinear(
        [2 * PENDULUM_DAMPING * rate, rate**2], [1, 2 * PENDULUM_DAMPING * rate, rate**2], 1 / clock.interval
    )
    lags = under[0] + lfilter(*filtered, under - under[0], axis=0) - under
    lags *= 1 - clock.rise(clock.duration - OPENING_TIME, OPENING_TIME)[:, None]
    swings = clock.noise(SWING * space.size * (1 + clock.mood.lively + clock.mood.restless)) @ heading.T[[1, 0]]
    return ((under + lags + swings - wrists) * (1, 1, 0)) @ wrist_moves(space, relaxed, side)


def with_room_for_hips(space: BodySpace, clock: IdleClock, q: Floats, sides: list[str], poser: Poser) -> Floats:
    """Return postures in which some hanging arms, and what they hold, swing out wherever the body would meet them."""
    every = max(round(CHECK_TIME / clock.interval), 1)
    keys = np.unique(np.append(np.arange(0, len(q), every), len(q) - 1))
    width, joints = OPENING_TIME / (every * clock.interval), space.body.spheres.links[:, 0]
    outward = {s: MIRRORS[s] * space.stance.heading[:, 0] @ wrist_moves(space, q[-1], s) for s in sides}
    arms = {side: arm_joints(space, side) for side in sides}
    for _ in range(OPENING_PASSES if sides else 0):
        near = space.proximities(poser(q[keys], keys)[:, None], 0.0, BODY_GAP)
        shortfalls = np.where(near.is_self, near.required_gap - near.gap, 0)
        if shortfalls.max(initial=0) < BODY_GAP * space.size / 2:
            break
        for side in sides:
            needs, own = np.zeros(len(keys)), arms[side][joints[near.node]]
            np.maximum.at(needs, near.pose[own], 1.3 * shortfalls[own])
            needs = gaussian_filter1d(maximum_filter1d(needs, 1 + 2 * round(width)), width * 0.6, mode="nearest")
            needs = np.interp(np.arange(len(q)), keys, needs) * clock.rise(0, OPENING_TIME)
            q = space.coordinates.clamp(q + np.outer(needs, outward[side]))
    return q
