"""Two-bone IK that moves the end of a posed limb by the least change, so that a limb which is there stays as it is.

A *limb* here is the (keys, 3, 3, 4) frames of an upper bone, a lower bone and the joint at its end.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length, rotate, unit
from ..repeatable import arccos, arctan2, exp

# Of a limb's length: the change over which a joint that is bent backwards comes free (tuned).
HYPEREXTENSION_BLEND = 0.004

SwivelRule = Callable[[Floats, Floats], Floats]
"""A function that gives the radians by which to swivel a solved limb about the line from its root to its end.

It takes the (keys, 3, 3) turn that the lower bone has made so far, and the (keys, 3) direction of that line.
"""


def cosine_terms(limb: Floats, hinge: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the terms `fixed`, `swing` and `bent` of a limb's law of cosines, for each key.

    With the middle joint turned further by `angle` about its (keys, 3) hinge, the squared distance from the limb's root
    to its end is `fixed + swing * cos(angle + bent)`.
    """
    upper, lower = np.diff(limb[:, :3, :, 3], axis=1).swapaxes(0, 1)
    along = (upper * hinge).sum(axis=1) * (lower * hinge).sum(axis=1)
    cosine = (upper * lower).sum(axis=1) - along
    sine = (rotations.cross(upper, lower) * hinge).sum(axis=1)
    return length(upper) ** 2 + length(lower) ** 2 + 2 * along, 2 * np.hypot(cosine, sine), arctan2(sine, cosine)


def put_end(limb: Floats, hinge: Floats, end: Floats, swivel: SwivelRule) -> Floats:
    """Return the limb with its end moved to (keys, 3, 4) frames. If a frame is too far, the limb points at it."""
    root, middle, tip = limb[:, :3, :, 3].swapaxes(0, 1)
    fixed, swing, bent = cosine_terms(limb, hinge)
    wanted = end[..., 3] - root
    flexion = arccos(np.clip((length(wanted) ** 2 - fixed) / swing, -1, 1))
    change = (length(wanted) - length(tip - root)) / (HYPEREXTENSION_BLEND * np.sqrt(fixed))
    bend = rotations.from_vector(hinge * (flexion - bent + 2 * np.minimum(bent, 0) * exp(-(change**2)))[:, None])
    line = middle - root + rotate(bend, tip - middle)
    turn, axis = rotations.shortest_arc(line, wanted), unit(wanted)
    turn = rotations.from_vector(swivel(turn @ bend, axis)[:, None] * axis) @ turn
    turns = np.stack([turn @ limb[:, 0, :, :3], turn @ bend @ limb[:, 1, :, :3], end[..., :3]], axis=1)
    return rotations.frame(turns, np.stack([root, root + rotate(turn, middle - root), root + rotate(turn, line)], 1))
