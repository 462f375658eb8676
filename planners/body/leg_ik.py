"""Bring a posed leg's foot to a place by the least change, so that a leg which is there already stays as it is."""

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length, rotate, transposed, unit
from ..repeatable import arccos, arctan2, exp

KNEE_FOLLOWS = 0.7  # of a foot's turn about the leg
UNLOCKING = 0.004  # of a leg's length: the shortening over which a knee that is bent backwards comes free


def hinge_terms(leg: Floats) -> tuple[Floats, Floats, Floats]:
    """With the knee turned by `angle`, the squared length is `fixed + swing * cos(angle + bent)`."""
    hinge, (thigh, shin) = leg[:, 1, :, 0], np.diff(leg[:, :3, :, 3], axis=1).swapaxes(0, 1)
    along = (thigh * hinge).sum(axis=1) * (shin * hinge).sum(axis=1)
    cosine, sine = (thigh * shin).sum(axis=1) - along, (rotations.cross(thigh, shin) * hinge).sum(axis=1)
    return length(thigh) ** 2 + length(shin) ** 2 + 2 * along, 2 * np.hypot(cosine, sine), arctan2(sine, cosine)


def full_length(leg: Floats) -> Floats:
    """From hip to ankle with the knee straight, for (keys, 4, 3, 4) frames of a thigh, shin, foot and toes."""
    fixed, swing, _ = hinge_terms(leg)
    return np.sqrt(fixed + swing)


def put_foot(leg: Floats, foot: Floats) -> Floats:
    """Those frames, with the foot at (keys, 3, 4) others. If that is too far, the leg points at it."""
    hip, knee, ankle = leg[:, :3, :, 3].swapaxes(0, 1)
    (fixed, swing, bent), wanted = hinge_terms(leg), foot[..., 3] - hip
    flexion = arccos(np.clip((length(wanted) ** 2 - fixed) / swing, -1, 1))
    change = (length(wanted) - length(ankle - hip)) / (UNLOCKING * np.sqrt(fixed))
    bend = rotations.from_vector(
        leg[:, 1, :, 0] * (flexion - bent + 2 * np.minimum(bent, 0) * exp(-(change**2)))[:, None]
    )
    line = knee - hip + rotate(bend, ankle - knee)
    turn, axis = rotations.arc(line, wanted), unit(wanted)
    twist = (rotations.to_vector(foot[..., :3] @ transposed(turn @ bend @ leg[:, 2, :, :3])) * axis).sum(axis=1)
    turn = rotations.from_vector(KNEE_FOLLOWS * twist[:, None] * axis) @ turn
    turns = np.stack([turn @ leg[:, 0, :, :3], turn @ bend @ leg[:, 1, :, :3], foot[..., :3]], axis=1)
    moved = rotations.frame(turns, np.stack([hip, hip + rotate(turn, knee - hip), hip + rotate(turn, line)], axis=1))
    toes = rotations.chain(moved[:, 2:], rotations.chain(rotations.inverse(leg[:, 2:3]), leg[:, 3:]))
    return np.concatenate([moved, toes], axis=1)


def swivelled(leg: Floats, angles: Floats) -> Floats:
    """Those frames, with the knee turned about the line from the hip to the ankle."""
    hip, moved = leg[:, :1, :, 3], leg.copy()
    turn = rotations.from_vector(angles[:, None] * unit(leg[:, 2, :, 3] - hip[:, 0]))[:, None]
    moved[:, :2] = rotations.frame(turn @ leg[:, :2, :, :3], hip + rotate(turn, leg[:, :2, :, 3] - hip))
    return moved
