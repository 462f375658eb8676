"""Turn a planned motion into one that a rig without hand or foot bones can play.

The planners give every body wrists and ankles that bend. Where the rig has none, the forearm is aimed so that the hand
still touches what it touched, and the foot rocks on its heel or its toes as the shin tilts.
"""

from collections.abc import Collection, Mapping

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z, length, reject, transposed, unit
from ..repeatable import arctan2
from . import swing_twist
from .arm_ik import put_hand
from .body import Body
from .foot import Foot
from .leg_ik import put_foot
from .roles import SIDES
from .skeleton import Skeleton
from .stance import FEET, whole_leg

ARM_PASSES = 4  # times that a forearm is aimed, as its twist moves a point that is off its axis (tuned)
LEG_PASSES = 8  # times that a leg is solved, as raising its ankle tilts its shin further (tuned)
PALM_SHARE = 0.55  # of the way from the wrist to the fingertip: where a hand holds a prop (tuned)
NEARING_PROP = (0.05, 0.3)  # metres in an adult from its grasp, over which a hand comes back to its plan (tuned)
# A foot is kept out of the ground by raising the body, or by bending its knee further. A nearly straight knee would
# tilt the toes down faster than it lifts them. These are the ranges of its bend, in radians, over which:
KNEE_JOINS_IN = np.radians([12, 25])  # the knee comes to take what the body leaves (tuned)
BODY_DROPS_OUT = np.radians([25, 55])  # the body comes to leave all of it (tuned)


def stiffened(
    body: Body,
    frames: Floats,
    holding: Collection[str],
    may_touch: bool = True,
    grasp_keys: Mapping[str, int] | None = None,
) -> Floats:
    """Return (keys, joints, 3, 4) poses in which the skeleton's `stiff_joints` do not bend.

    The hands on the sides `holding` keep their palms where they were, and the others their fingertips if they
    `may_touch` something. Otherwise those arms rise with the body, and so does a hand that is still far from the prop
    that it takes on its key in `grasp_keys`. A pose in which those joints are straight already stays as it is.
    """
    skeleton = body.skeleton
    moved = _with_stiff_feet(body, frames)
    for side in SIDES:
        wanted = frames if may_touch or side in holding else moved
        if grasp_keys and grasp_keys.get(side, 0) > 0 and not may_touch:
            wanted = _rising_until(skeleton, frames, moved, side, grasp_keys[side])
        if skeleton.index[f"hand.{side}"] in skeleton.stiff_joints:
            point = body.shapes.fingertips[side] * (PALM_SHARE if side in holding else 1)
            moved = _with_stiff_hand(skeleton, moved, side, wanted, point)
        else:
            moved = put_hand(skeleton, moved, side, wanted[:, skeleton.index[f"hand.{side}"]])
    return moved


def _rising_until(skeleton: Skeleton, planned: Floats, raised: Floats, side: str, grasp: int) -> Floats:
    """Return poses that have risen with the body at first, and are as planned once a hand nears its grasp."""
    places = planned[: grasp + 1, skeleton.index[f"hand.{side}"], :, 3]
    shares = np.interp(length(places - places[-1]) / skeleton.size, NEARING_PROP, (0, 1))
    frames = planned.copy()
    frames[: grasp + 1, :, 2, 3] += (shares * (raised - planned)[: grasp + 1, 0, 2, 3])[:, None]
    return frames


def _carried(skeleton: Skeleton, frames: Floats, carrier: int, joint: int) -> Floats:
    """Return the (keys, 3, 4) frames of a joint that keeps its rest place relative to another."""
    offset = rotations.compose(rotations.inverse(skeleton.rest[carrier]), skeleton.rest[joint])
    return rotations.compose(frames[:, carrier], offset)


def _with_stiff_hand(skeleton: Skeleton, frames: Floats, side: str, planned: Floats, point: Floats) -> Floats:
    """Return poses with a straight wrist, in which a point of the hand's frame is where the planned poses have it."""
    forearm, wrist, hand = (skeleton.index[f"{part}.{side}"] for part in ("forearm", "wrist", "hand"))
    target, frames = rotations.transform(planned[:, hand], point), frames.copy()
    for _ in range(ARM_PASSES):
        straight = _carried(skeleton, frames, forearm, hand)
        twist, _ = swing_twist.twist_then_swing(transposed(straight[..., :3]) @ planned[:, hand, :, :3])
        frames[:, forearm, :, :3] = frames[:, forearm, :, :3] @ swing_twist.to_matrix(twist)
        # The point stands in for the wrist, so the forearm and the hand are solved as one segment.
        straight = _carried(skeleton, frames, forearm, hand)
        turn = frames[:, forearm, :, :3].copy()
        frames[:, hand] = rotations.frame(straight[..., :3], rotations.transform(straight, point))
        before = frames[:, hand, :, 3] - frames[:, forearm, :, 3]
        frames = put_hand(skeleton, frames, side, rotations.frame(straight[..., :3], target))
        after = frames[:, hand, :, 3] - frames[:, forearm, :, 3]
        frames[:, forearm, :, :3] = rotations.shortest_arc(before, after) @ turn
    frames[:, wrist] = frames[:, hand] = _carried(skeleton, frames, forearm, hand)
    return frames


def _with_stiff_feet(body: Body, planned: Floats) -> Floats:
    """Return poses in which each stiff foot tilts with its shin, does not slip, and is no lower than planned."""
    skeleton, frames = body.skeleton, planned.copy()
    feet = zip(FEET, SIDES, strict=True)
    soles = {foot: Foot.of(body, side, False) for foot, side in feet if foot in skeleton.stiff_joints}
    if not soles:
        return frames
    hips, knees, ankles = (planned[..., 3][:, np.subtract(FEET, above)] for above in (2, 1, 0))
    spans = length(ankles - hips)
    bends = np.where(np.isin(FEET, list(soles)), rotations.angle_between(knees - hips, ankles - knees), np.pi)
    by_knee, by_body = np.interp(bends, KNEE_JOINS_IN, (0, 1)), np.interp(bends, BODY_DROPS_OUT, (1, 0))
    for _ in range(LEG_PASSES):
        lines = ankles - hips
        for foot, sole in soles.items():
            tilted = _carried(skeleton, frames, foot - 1, foot)
            lines[:, FEET.index(foot)] += _ankle_shifts(sole, planned[:, foot], tilted)
        # How far each hip must rise for its leg to stand on the shifted ankle with the knee as it is.
        needs = lines[..., 2] + np.sqrt(np.maximum(spans**2 - length(lines[..., :2]) ** 2, 0))
        rise = (by_body * np.where(lines[..., 2] < 0, needs, 0)).max(axis=1)
        longest = np.maximum(
            spans, length(lines)
        )  # a swinging leg rises with the body, or its knee would snap straight
        lines[..., 2] -= rise[:, None]
        lines = unit(lines) * (spans + by_knee * (np.minimum(length(lines), longest) - spans))[..., None]
        frames = planned.copy()
        frames[..., 2, 3] += rise[:, None]
        for side, foot in enumerate(FEET):
            wanted = rotations.frame(planned[:, foot, :, :3], frames[:, foot - 2, :, 3] + lines[:, side])
            frames[:, whole_leg(foot)] = put_foot(frames[:, whole_leg(foot)], wanted)
    for foot in soles:
        frames[:, whole_leg(foot)[2:]] = _carried(skeleton, frames, foot - 1, foot)[:, None]
    return frames


def _ankle_shifts(sole: Foot, planned: Floats, tilted: Floats) -> Floats:
    """Return the (keys, 3) moves of an ankle whose foot rolls on the ground from its planned frames to tilted ones."""
    axes = [frames[..., :3] @ sole.splay.T for frames in (planned, tilted)]
    back = rotations.cross(Z, unit(reject(axes[0][..., 0], Z)))
    rolled = [sole.ankle_at(arctan2(turn[:, 2, 1], (turn[..., 1] * back).sum(axis=1)))[:, 1] for turn in axes]
    lowest = [(turn[:, 2] @ (sole.points[:, :3] - sole.ankle).T).min(axis=1) for turn in axes]
    return back * (rolled[1] - rolled[0])[:, None] + np.outer(lowest[0] - lowest[1], Z)
