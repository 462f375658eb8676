"""The part of the posture cost that says how loads are carried. Every constant here was tuned by eye."""

from collections.abc import Collection

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import transform
from .body import Body
from .coordinates import table
from .load import Load, constraint_errors
from .sampling import RELAXED_POSTURE
from .skeleton import MIRRORS
from .space import BodySpace

HOLD_WEIGHT = 5.0  # for a hold constraint that is off by its whole tolerance
ONE_HANDED_REACH = 0.24  # metres in an adult in front of the pelvis, beyond which a load in one hand is drawn in
ONE_HANDED_REACH_WEIGHT = 3.0  # per metre beyond that
LEANING_AWAY = np.radians([18, 10])  # from a full burden: backward if it is in both hands, and sideways if in one
LIGHT_LOAD_HEIGHT = 0.12  # metres in an adult above the pelvis at which a light load is held in both hands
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
        change -= table({"spine_bend": MIRRORS[load.sides[0]] * aside} if is_single else {"spine_lean": back})
    return change


def carry_residuals(space: BodySpace, frames: Floats, busy: Collection[str]) -> list[Floats]:
    """Return the residuals that keep hold of the loads in some poses, and carry those that no `busy` hand moves."""
    if not space.body.loads:
        return []
    parts = [HOLD_WEIGHT * constraint_errors(space.body.hold_constraints, frames).reshape(*frames.shape[:-3], -1)]
    for load in space.body.loads:
        if len(load.sides) > 1 and not busy:
            parts.append(_two_handed_load(space, frames, load))
        elif len(load.sides) == 1 and load.sides[0] not in busy:
            parts.append(_one_handed_load(space, frames, load))
    return parts


def _one_handed_load(space: BodySpace, frames: Floats, load: Load) -> Floats:
    """Return the residual that draws a load in one hand in, across the belly."""
    offset = transform(load.frame(space.body.skeleton, frames), load.solid.centre) - frames[..., 0, :, 3]
    ahead = offset @ -space.stance.heading[:, 1] / space.size
    return ONE_HANDED_REACH_WEIGHT * np.maximum(ahead - ONE_HANDED_REACH, 0)[..., None]


def _two_handed_load(space: BodySpace, frames: Floats, load: Load) -> Floats:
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
    too_low = max(1 - load.burden(space.size) / LIGHT_BURDEN, 0) * np.minimum(height - LIGHT_LOAD_HEIGHT, 0)
    if load.raised is not None:
        too_low = REQUIRED_HEIGHT_FACTOR * np.minimum(height - load.raised / space.size, 0)
    return np.stack([LOAD_GAP_WEIGHT * weight * (gap - LOAD_GAP), LOAD_HEIGHT_WEIGHT * too_low], axis=-1)
