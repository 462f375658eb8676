"""The part of the posture cost that says how loads are carried. Every constant here was tuned by eye."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import Z, inverse, length, reject, transform, unit
from .body import Body
from .coordinates import table
from .load import Load, constraint_errors
from .sampling import PALM_DISTANCE, RELAXED_POSTURE
from .skeleton import MIRRORS
from .space import BodySpace

HOLD_WEIGHT = 5.0  # for a hold constraint that is off by its whole tolerance
ONE_HANDED_REACH = 0.24  # metres in an adult in front of the pelvis, beyond which a load in one hand is drawn in
ONE_HANDED_REACH_WEIGHT = 3.0  # per metre beyond that
FOREARM_IN_FRONT = 0.75, 0.62, 0.0  # the direction of a forearm that holds a mug: forward, inward and up
FOREARM_WITH_TOOL = 0.85, 0.0, -0.45  # the same for a pan or a hammer
RAISED_FOREARM = 0.35  # the most that a habit adds to the upward part of the first
FOREARM_WEIGHT = 1.3  # on that direction
HANGING_SINE = 0.62  # sine of the least slope of a hand from which a load hangs, about 38 degrees
HANGING_TOOL_SINE = 0.8  # the same for a tool, about 53 degrees
BAG_DROP = 0.08  # metres in an adult from the palm to the centre of a load that hangs, at least
HANGING_FLEXION = 0.15  # radians by which the elbow over it stays bent
STRAIGHT_ARM_WEIGHT = 2.0  # on the direction of that forearm
LEG_GAP = 0.04  # metres in an adult between a hanging load and the thigh, for the sway of a walk
FLOOR_GAP = 0.07  # metres in an adult under it, for the bob of a walk
GAP_WEIGHT = 20.0  # per metre by which either gap is too small
HELD_OUT_WEIGHT = 7.0  # per metre by which it is further from the thigh, since that tires the shoulder
BREADTH_WEIGHT = 8.0  # per metre of its spread to the side, which turns its long side along the way
NEAREST_POINTS = 8  # of a load's surface, which tell where it is held
TOOL_GIRTH = 0.05  # metres in an adult from that place to the side of a tool, at most
TOOL_LENGTH = 0.17  # metres in an adult from it to the tool's far end, at least
TOOL_INWARD = 0.4  # how far a tool points across the body, for each unit forward
TOOL_DROP = 0.6  # the slope at which a tool that need not stay upright points down
POINTING_WEIGHT = 1.0  # on the direction in which a tool points
LEANING_AWAY = np.radians([18, 10])  # from a full burden: backward if it is in both hands, and sideways if in one
PELVIS_LEANING_AWAY = 0.5  # radians by which a standing pelvis tips back, for each radian of the spine's backward lean
LIGHT_LOAD_HEIGHTS = 0.12, 0.26  # metres in an adult above the pelvis at which a light load is held in both hands
LOAD_HEIGHT_WEIGHT = 8.0  # per metre below that
LIGHT_BURDEN = 0.2  # the burden above which a load in both hands is drawn toward the body
LOAD_GAP = 0.045  # metres in an adult that are left between that load and the belly
LOAD_GAP_WEIGHT = 24.0  # per metre by which the gap differs from that
REQUIRED_HEIGHT_FACTOR = 4  # on the weight of a load's height, where it must be raised to clear something


def leaning_away(body: Body) -> Floats:
    """Return the change to a posture by which the spine leans away from the body's loads."""
    change = np.zeros_like(RELAXED_POSTURE)
    for load in body.loads:
        back, aside = LEANING_AWAY * load.burden(body.skeleton.size)
        is_single = len(load.sides) == 1
        backward = {"spine_lean": back, "hip_lean": PELVIS_LEANING_AWAY * back}
        change -= table({"spine_bend": MIRRORS[load.sides[0]] * aside} if is_single else backward)
    return change


def carry_residuals(space: BodySpace, frames: Floats, busy: Collection[str], habit: float) -> list[Floats]:
    """Return the residuals that keep hold of the loads in some poses, and carry those that no `busy` hand moves.

    `habit` says how high this person holds a light thing, from 0 to 1.
    """
    if not space.body.loads:
        return []
    parts = [HOLD_WEIGHT * constraint_errors(space.body.hold_constraints, frames).reshape(*frames.shape[:-3], -1)]
    for load in space.body.loads:
        if len(load.sides) > 1 and not busy:
            parts.append(_two_handed_load(space, frames, load, habit))
        elif len(load.sides) == 1 and load.sides[0] not in busy:
            parts.append(_one_handed_load(space, frames, load, habit))
    return parts


def _one_handed_load(space: BodySpace, frames: Floats, load: Load, habit: float) -> Floats:
    """Return the residuals for a load in one hand, which hangs at the side or is held in front.

    A tool points the way that the body goes. Anything else that is held in front is drawn in across the belly.
    """
    skeleton, size, (side,) = space.body.skeleton, space.size, load.sides
    out, ahead = MIRRORS[side] * space.stance.heading[:, 0], -space.stance.heading[:, 1]
    upper, forearm = (frames[..., skeleton.index[f"{part}.{side}"], :, 2] for part in ("upper_arm", "forearm"))
    frame, pelvis = load.frame(skeleton, frames), frames[..., 0, :, 3]
    hangs, head = _way_of_carrying(load, size)
    if hangs:
        corners = (transform(frame[..., None, :, :], load.solid.hull.vertices) - pelvis[..., None, :]) / size
        aside, floor = corners @ out, (space.start_frames[:, 2, 3].min() - pelvis[..., 2]) / size
        gaps = [
            aside.min(axis=-1) - _leg_width(space, side) - LEG_GAP,
            corners[..., 2].min(axis=-1) - floor - FLOOR_GAP,
        ]
        parts = [STRAIGHT_ARM_WEIGHT * (forearm - unit(upper + HANGING_FLEXION * ahead))]
        parts += [GAP_WEIGHT * np.minimum(gap, 0)[..., None] for gap in gaps]
        parts.append(HELD_OUT_WEIGHT * np.maximum(gaps[0], 0)[..., None])
        parts.append(BREADTH_WEIGHT * aside.std(axis=-1, keepdims=True))
    else:
        forward, inward, up = FOREARM_IN_FRONT if head is None else FOREARM_WITH_TOOL
        up += RAISED_FOREARM * habit * (head is None)
        parts = [FOREARM_WEIGHT * (forearm - unit(forward * ahead - inward * out + up * Z))]
    if head is not None:
        drop = 0 if load.up is not None else TOOL_DROP
        parts.append(
            POINTING_WEIGHT * (frame[..., :3] @ head - unit(ahead - TOOL_INWARD * (not hangs) * out - drop * Z))
        )
    elif not hangs:
        reach = (transform(frame, load.solid.centre) - pelvis) @ ahead / size
        parts.append(ONE_HANDED_REACH_WEIGHT * np.maximum(reach - ONE_HANDED_REACH, 0)[..., None])
    return np.concatenate(parts, axis=-1)


@lru_cache(16)
def _way_of_carrying(load: Load, size: float) -> tuple[bool, Floats | None]:
    """Tell whether a load hangs from its hand. If it is a tool, also return the way it points, in its own frame.

    A tool is slender at the hand, and reaches far to one side of it. What may tilt is imagined under a hanging hand.
    """
    hand = inverse(load.offsets[load.sides[0]])
    points = load.solid.points - transform(hand, PALM_DISTANCE * size * Z)
    held = points[np.argsort(length(points), kind="stable")[:NEAREST_POINTS]].mean(axis=0)
    points, offset = points - held, load.solid.centre - transform(hand, PALM_DISTANCE * size * Z) - held
    up = -hand[:, 2] if load.up is None else load.up
    slope, drop = -hand[:, 2] @ up, -offset @ up
    along = points @ unit(offset)
    girth = length(reject(points, unit(offset)))[np.abs(along) < TOOL_GIRTH * size / 2].max(initial=0)
    if girth < TOOL_GIRTH * size and along.max() > TOOL_LENGTH * size and abs(drop) < length(reject(offset, up)):
        return bool(slope > HANGING_TOOL_SINE), unit(offset if load.up is None else reject(offset, up))
    return bool(drop > BAG_DROP * size and slope > HANGING_SINE), None


def _leg_width(space: BodySpace, side: str) -> float:
    """Return the metres in an adult from the middle of the pelvis to the outside of a thigh."""
    skeleton, shapes = space.body.skeleton, space.body.bare.shapes
    radius = shapes.spheres[shapes.joints == skeleton.index[f"thigh.{side}"], 3].max(initial=0)
    return float(skeleton.span("thigh.L", "thigh.R") / 2 + radius) / space.size


def _two_handed_load(space: BodySpace, frames: Floats, load: Load, habit: float) -> Floats:
    """Return the residuals for the position of a load that is held in both hands.

    A heavy load is held as close as leaves the trunk room to sway. A light one, such as a tray, is held up toward
    the waist.
    """
    frame = load.frame(space.body.skeleton, frames)
    ahead = -space.stance.heading[:, 1]
    nearest = ((ahead @ frame[..., :3]) @ load.solid.hull.vertices.T).min(axis=-1)
    gap = (nearest + (frame[..., 3] - frames[..., 0, :, 3]) @ ahead - space.body.belly_depth) / space.size
    # Every load is kept from coming too close, but only a heavy one is drawn in.
    weight = np.where(gap < LOAD_GAP, 1, max(load.burden(space.size) - LIGHT_BURDEN, 0))
    height = (transform(frame, load.solid.centre) - frames[..., 0, :, 3])[..., 2] / space.size
    liked = np.interp(habit, (0, 1), LIGHT_LOAD_HEIGHTS)
    too_low = max(1 - load.burden(space.size) / LIGHT_BURDEN, 0) * np.minimum(height - liked, 0)
    if load.raised is not None:
        too_low = REQUIRED_HEIGHT_FACTOR * np.minimum(height - load.raised / space.size, 0)
    return np.stack([LOAD_GAP_WEIGHT * weight * (gap - LOAD_GAP), LOAD_HEIGHT_WEIGHT * too_low], axis=-1)
