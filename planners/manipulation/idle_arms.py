"""What the arms of someone who waits do between gestures: a free one hangs and swings, and a busy hand stays put."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import bilinear, lfilter

from ..arrays import Bools, Floats, Ints
from ..body.bones import with_descendants
from ..body.contacts import SCENERY, Anchor, Contact
from ..body.coordinates import ARM, ARM_IK, CLAVICLE, INDEX, indices
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.rotations import Z, angle_between, length, unit
from .idle_signals import IdleClock

TOUCH = 0.02  # metres in an adult within which a hand rests on the scenery or on the body (tuned)
SEAT_TOUCH = 0.06  # the same for a seated body, whose hands would otherwise swing into the seat (tuned)
# A hanging arm has a forearm and a line from shoulder to wrist within these angles of straight down (tuned).
HANGING_FOREARM = np.radians(64)
HANGING_FORWARD = np.radians(30)  # that line's, forward or back
HANGING_OUT = np.radians(42)  # that line's, to the side, as on a stout body
PROPPED_OUT = np.radians(22)  # from which an arm may be held out by the body (tuned)
PROPPED_SHARE = 0.6  # of its way down to hanging, within which it then meets the body (tuned)
MOVING_SPEED = 0.2  # m/s in an adult above which a hand is on its way somewhere, and so holds no place (tuned)
PENDULUM_RATE = 2 * np.pi * 0.95  # radians a second at which an adult's relaxed arm swings (tuned)
PENDULUM_DAMPING = 0.4  # its damping ratio (tuned)
SWING = np.array([[7, 6, 4, 1.3], [2, 1.5, 1, 0.3]]) / 1000  # a hand's own drift forward and outward, as for `SWAY`
BODY_GAP = 0.008  # metres in an adult that a hanging arm keeps from the body (tuned)
OPENING_PASSES = 4  # the most times that an arm is moved further out (tuned)
OPENING_TIME = 0.35  # seconds in an adult over which it makes way for a hip (tuned)
CHECK_TIME = 0.2  # seconds in an adult between the poses from which the hanging arms are worked out (tuned)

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
    near, joints = (
        space.proximities(frames[None, None], SEAT_TOUCH if space.is_seated else TOUCH, TOUCH),
        space.body.spheres.links[:, 0],
    )
    for side in (side for side in SIDES if space.body.load_in(side) is None):
        shoulder, elbow, wrist = (skeleton.index[f"{part}.{side}"] for part in ("upper_arm", "forearm", "hand"))
        out, back, up = unit(frames[wrist, :, 3] - frames[shoulder, :, 3]) @ space.stance.heading
        hangs = up < 0 and abs(out) < np.sin(HANGING_OUT) and abs(back) < np.sin(HANGING_FORWARD)
        hangs &= angle_between(frames[wrist, :, 3] - frames[elbow, :, 3], -Z) < HANGING_FOREARM
        speed = 0.0 if previous is None else length(frames[wrist, :, 3] - previous[wrist, :, 3]) / interval
        touches = np.isin(joints[near.node], skeleton.hand_joints(side))
        if speed > MOVING_SPEED * space.size**0.5:
            continue
        if (touches & ~near.is_self).any():
            found[side] = Contact(wrist, anchor=SCENERY, place=frames[wrist])
        elif not (hangs or touches.any() or side in space.body.geared or is_propped(space, side)):
            found[side] = Contact(wrist, anchor=AIR, place=frames[wrist])
        elif touches.any() and side not in space.body.geared and (space.is_seated or not hangs):
            part = int(joints[near.other[touches][near.gap[touches].argmin()]])
            part = (skeleton.named("spine") or [0])[-1] if part >= skeleton.index["head"] else part
            place = rotations.compose(rotations.inverse(frames[part]), frames[wrist])
            found[side] = Contact(wrist, anchor=Anchor("body", joint=part), place=place)
    return found


def is_propped(space: BodySpace, side: str) -> bool:
    """Tell whether an arm stands out to the side only because the body is too wide for it to hang."""
    arm, lowered = indices(ARM_IK, side), space.start.copy()
    lowered[arm] += PROPPED_SHARE * (RELAXED_POSTURE - lowered)[arm]
    shoulder, wrist = (space.body.skeleton.index[f"{part}.{side}"] for part in ("upper_arm", "hand"))
    out, back, up = unit(space.start_frames[wrist, :, 3] - space.start_frames[shoulder, :, 3]) @ space.stance.heading
    if up > 0 or abs(back) > np.sin(HANGING_FORWARD) or abs(out) < np.sin(PROPPED_OUT):
        return False
    near = space.proximities(space.frames(lowered[None, None]), 0.0, 0.0)
    is_own = near.is_self & arm_joints(space, side)[space.body.spheres.links[near.node, 0]]
    return bool((is_own & (near.gap < near.required_gap)).any())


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


def hanging(space: BodySpace, clock: IdleClock, q: Floats, sides: list[str]) -> Floats:
    """Return what keeps some arms hanging under their shoulders as the trunk moves, swinging a little behind it."""
    keys, relaxed = _sparse_keys(clock), space.coordinates.clamp(RELAXED_POSTURE)
    upright, arms = np.tile(relaxed, (len(keys), 1)), np.concatenate([indices(ARM, side) for side in SIDES])
    upright[:, arms] = q[keys][:, arms]
    upright[:, INDEX["hip_turn"]] = q[keys][:, indices(("hip_turn", "spine_turn"))].sum(axis=1)
    joints = [[space.body.skeleton.index[f"{part}.{side}"] for side in sides] for part in ("upper_arm", "hand")]
    places = np.stack([space.frames(postures)[..., 3][:, joints] for postures in (q[keys], upright)], axis=1)
    own, level = np.moveaxis(CubicSpline(keys, places)(np.arange(len(q))), 0, 2)
    under = own[0] + level[1] - level[0]  # (keys, sides, 3): where the wrists would hang at rest
    rate = PENDULUM_RATE
    filtered = bilinear(
        [2 * PENDULUM_DAMPING * rate, rate**2], [1, 2 * PENDULUM_DAMPING * rate, rate**2], 1 / clock.interval
    )
    lags = under[0] + lfilter(*filtered, under - under[0], axis=0) - under
    lags *= 1 - clock.rise(clock.duration - OPENING_TIME, OPENING_TIME)[:, None, None]
    moves = np.array([wrist_moves(space, relaxed, side) for side in sides])
    return np.einsum("ksx,sxd->kd", (under + lags - own[1]) * (1, 1, 0), moves)


def _sparse_keys(clock: IdleClock) -> Ints:
    """Return keys that are about `CHECK_TIME` apart, with the first and the last."""
    count = min(2 + int(clock.duration / CHECK_TIME), len(clock.times))
    return np.linspace(0, len(clock.times) - 1, count).round().astype(np.int64)


def swinging(space: BodySpace, clock: IdleClock, side: str) -> Floats:
    """Return what the swings that an arm makes of itself add to the coordinates."""
    swings = clock.noise(SWING * space.size * (1 + clock.mood.lively + clock.mood.restless))
    return swings @ space.stance.heading.T[[1, 0]] @ wrist_moves(space, space.start, side)


def with_room_for_hips(space: BodySpace, clock: IdleClock, q: Floats, sides: list[str], poser: Poser) -> Floats:
    """Return postures in which some hanging arms, and what they hold, swing out wherever the body would meet them."""
    keys, width, joints = _sparse_keys(clock), OPENING_TIME / CHECK_TIME, space.body.spheres.links[:, 0]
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
            needs = CubicSpline(keys, needs)(np.arange(len(q))) * clock.rise(0, OPENING_TIME)
            q = space.coordinates.clamp(q + np.outer(needs, outward[side]))
    return q
