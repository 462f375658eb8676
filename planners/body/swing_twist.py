"""Joint rotations as a swing of the bone's z axis after a twist about it (Kallmann, 2008).

Angles are (..., 3): the swing as a rotation vector in x and y, then the twist. The only singularity is a swing of
180 degrees, and an elliptical limit on the swing is convex, so straight lines between valid angles stay valid.
"""

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..repeatable import arctan2


def to_matrix(angles: Floats) -> Floats:
    """Return the (..., 3, 3) rotations of (..., 3) swing-twist angles."""
    return rotations.from_vector(angles * (1, 1, 0)) @ rotations.from_vector(angles * (0, 0, 1))


def from_matrix(matrices: Floats) -> Floats:
    """Return the (..., 3) swing-twist angles of rotations or frames."""
    m = matrices
    x, y, z = m[..., 0, 2], m[..., 1, 2], m[..., 2, 2]
    off_axis = np.hypot(x, y)
    gain = arctan2(off_axis, z) / np.maximum(off_axis, 1e-300)
    twist = arctan2(m[..., 1, 0] - m[..., 0, 1], m[..., 0, 0] + m[..., 1, 1])
    return np.stack([-y * gain, x * gain, twist], axis=-1)


def twist_then_swing(matrices: Floats) -> tuple[Floats, Floats]:
    """Decompose rotations the other way round, as at a wrist: the matrix is a twist times a swing.

    Return the (..., 3) angles of the pure twist, and those of the pure swing.
    """
    backwards = -from_matrix(rotations.transposed(matrices))
    return backwards * (0, 0, 1), backwards * (1, 1, 0)
