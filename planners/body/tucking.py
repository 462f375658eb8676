"""Draw an arm in toward the body, as when a hand leaves a shelf. This first-order rule is far cheaper than IK."""

import numpy as np

from ..arrays import Floats, Ints

TUCKED_ELBOW = 2.5  # radians in a full tuck (tuned)
# Radians that a full tuck adds to an arm, besides what `draw_in` does (tuned).
TUCKED = {"clavicle_forward": -0.45, "shoulder_forward": 0.15, "shoulder_down": -0.35, "shoulder_twist": 0.65}
SHOULDER_SWING = 1.15  # radians that the upper arm swings back for each radian that the elbow bends (tuned)
SHOULDER_SWING_SPREAD = 0.65  # the standard deviation of `SHOULDER_SWING` (tuned)


def draw_in(q: Floats, columns: Ints, shares: Floats, noise: Floats) -> None:
    """Bend the elbows and swing the upper arms back in (n, coordinates) postures, by (n, arms) shares of a full tuck.

    `columns` are the (4, arms) indices of the shoulders' three angles and the elbows. `noise` is standard normal.
    """
    forward, down, twist, elbow = columns
    bend = shares * (TUCKED_ELBOW - q[:, elbow])
    swing = bend * (SHOULDER_SWING + SHOULDER_SWING_SPREAD * noise)
    q[:, elbow] += bend
    q[:, forward] -= swing * np.cos(q[:, twist])
    q[:, down] -= swing * np.sin(q[:, twist])
