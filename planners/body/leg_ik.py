"""Two-bone IK that moves a posed leg's foot by the least change, so that a leg which is there already stays as it is.

A *leg* here is the (keys, 4, 3, 4) frames of a thigh, a shin, a foot and its toes.
"""

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length, rotate, transposed, unit
from ..repeatable import arccos, arctan2, exp

KNEE_FOLLOWS = 0.7  # the share of a foot's twist about the leg that the knee follows (tuned)
# Of a leg's length: the change over which a knee that is bent backwards comes free (tuned).
HYPEREXTENSION_BLEND = 0.004


def hinge_terms(leg: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the terms `fixed`, `swing` and `bent` of a leg's law of cosines, for each key.

    With the knee turned further by `angle`, the squared distance from hip to ankle is `fixed + swing * cos(angle +
    bent)`.
    """
    hinge = leg[:, 1, :, 0]
    thigh, shin = np.diff(leg[:, :3, :, 3], axis=1).swapaxes(0, 1)
    along = (thigh * hinge).sum(axis=1) * (shin * hinge).sum(axis=1)
    cosine = (thigh * shin).sum(axis=1) - along
    sine = (rotations.cross(thigh, shin) * hinge).sum(axis=1)
    return length(thigh) ** 2 + length(shin) ** 2 + 2 * along, 2 * np.hypot(cosine, sine), arctan2(sine, cosine)


def full_length(leg: Floats) -> Floats:
    """Return for each key the distance from hip to ankle that the leg would have with its knee straight."""
    fixed, swing, _ = hinge_terms(leg)
    return np.sqrt(fixed + swing)


def put_foot(leg: Floats, foot: Floats) -> Floats:
    """Return the leg with its foot moved to (keys, 3, 4) frames. If a frame is too far, the leg points at it."""
    hip, knee, ankle = leg[:, :3, :, 3].swapaxes(0, 1)
    fixed, swing, bent = hinge_terms(leg)
    wanted = foot[..., 3] - hip
    flexion = arccos(np.clip((length(wanted) ** 2 - fixed) / swing, -1, 1))
    change = (length(wanted) - length(ankle - hip)) / (HYPEREXTENSION_BLEND * np.sqrt(fixed))
    bend = rotations.from_vector(
        leg[:, 1, :, 0] * (flexion - bent + 2 * np.minimum(bent, 0) * exp(-(change**2)))[:, None]
    )
    line = knee - hip + rotate(bend, ankle - knee)
    turn, axis = rotations.shortest_arc(line, wanted), unit(wanted)
    twist = (rotations.to_vector(foot[..., :3] @ transposed(turn @ bend @ leg[:, 2, :, :3])) * axis).sum(axis=1)
    turn = rotations.from_vector(KNEE_FOLLOWS * twist[:, None] * axis) @ turn
    turns = np.stack([turn @ leg[:, 0, :, :3], turn @ bend @ leg[:, 1, :, :3], foot[..., :3]], axis=1)
    moved = rotations.frame(turns, np.stack([hip, hip + rotate(turn, knee - hip), hip + rotate(turn, line)], axis=1))
    toes = rotations.compose(moved[:, 2:], rotations.compose(rotations.inverse(leg[:, 2:3]), leg[:, 3:]))
    return np.concatenate([moved, toes], axis=1)


def swivelled(leg: Floats, angles: Floats) -> Floats:
    """Return the leg with its knee turned by some radians about the line from the hip to the ankle."""
    hip, moved = leg[:, :1, :, 3], leg.copy()
    turn = rotations.from_vector(angles[:, None] * unit(leg[:, 2, :, 3] - hip[:, 0]))[:, None]
    moved[:, :2] = rotations.frame(turn @ leg[:, :2, :, :3], hip + rotate(turn, leg[:, :2, :, 3] - hip))
    return moved
