"""Move the foot of a posed leg, or turn its knee.

A *leg* here is the (keys, 4, 3, 4) frames of a thigh, a shin, a foot and its toes.
"""

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import rotate, transposed, unit
from .two_bone import cosine_terms, put_end

KNEE_FOLLOWS = 0.7  # the share of a foot's twist about the leg that the knee follows (tuned)


def hinge_terms(leg: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the `cosine_terms` of a leg about its knee's hinge. The last is the knee's flexion."""
    return cosine_terms(leg, leg[:, 1, :, 0])


def full_length(leg: Floats) -> Floats:
    """Return for each key the distance from hip to ankle that the leg would have with its knee straight."""
    fixed, swing, _ = hinge_terms(leg)
    return np.sqrt(fixed + swing)


def put_foot(leg: Floats, foot: Floats) -> Floats:
    """Return the leg with its foot moved to (keys, 3, 4) frames. If a frame is too far, the leg points at it."""

    def swivel(turn: Floats, axis: Floats) -> Floats:
        twist = rotations.to_vector(foot[..., :3] @ transposed(turn @ leg[:, 2, :, :3]))
        return KNEE_FOLLOWS * (twist * axis).sum(axis=1)

    moved = put_end(leg, leg[:, 1, :, 0], foot, swivel)
    toes = rotations.compose(moved[:, 2:], rotations.compose(rotations.inverse(leg[:, 2:3]), leg[:, 3:]))
    return np.concatenate([moved, toes], axis=1)


def swivelled(leg: Floats, angles: Floats) -> Floats:
    """Return the leg with its knee turned by some radians about the line from the hip to the ankle."""
    hip, moved = leg[:, :1, :, 3], leg.copy()
    turn = rotations.from_vector(angles[:, None] * unit(leg[:, 2, :, 3] - hip[:, 0]))[:, None]
    moved[:, :2] = rotations.frame(turn @ leg[:, :2, :, :3], hip + rotate(turn, leg[:, :2, :, 3] - hip))
    return moved
