"""Say how closely a motion is scanned, and what is let pass: strictly for a plan, and leniently for given animation.

A plan can be made again, so any doubt counts against it. A finding in the user's own animation must be plain to see.
"""

from dataclasses import dataclass

import numpy as np

from ..body.contacts import FLESH_GIVE

TELEPORT_DISTANCE = 0.6  # metres in an adult; what goes further in one key was put there, and did not travel (tuned)
SOLE_DEPTH = 0.03  # metres in an adult that the skin of a foot or a shin may be sunk where it stands (tuned)
SEAT_DEPTH = 0.05  # the same for the trunk and the thighs of a body that the user has seated or laid down (tuned)
SEAT_SINK = 0.024  # the same for a plan, since flesh and cushions give (tuned)


@dataclass(frozen=True)
class ScanTolerances:
    """The settings of a `Scan`. Lengths are in metres in an adult, and all values were tuned."""

    spacing: float  # the furthest that a joint moves between two moments
    mover_spacing: float  # the same for a mover; a trunk is thicker, so nothing passes through one unseen
    most_parts: int  # the most moments to a key
    teleport: float  # a pelvis that goes further in one key does not pass through the places between
    bulge: float  # by which bending may push the skin out of its spheres
    overlap: float  # by which a sphere may overlap the scenery, as it is wider than the skin; infinite for no limit
    self_overlap: float  # by which two of the body's spheres may overlap
    skin_depth: float  # by which the skin may sink into the scenery
    level: float  # the least Z of the unit normal of a surface that counts as ground
    is_coarse: bool  # poses are rough between keys, less skin is traced, and parts meet each other only on half keys


STRICT = ScanTolerances(
    spacing=0.016,
    mover_spacing=0.05,
    most_parts=32,
    teleport=np.inf,
    bulge=0.02,
    overlap=0.003,
    self_overlap=0.005,
    skin_depth=0.0025,
    level=float(np.cos(np.radians(40))),
    is_coarse=False,
)
LENIENT = ScanTolerances(
    spacing=0.04,
    mover_spacing=0.04,
    most_parts=8,
    teleport=TELEPORT_DISTANCE,
    bulge=0.008,
    overlap=np.inf,
    self_overlap=FLESH_GIVE,
    skin_depth=0.004,
    level=0.7,
    is_coarse=True,
)
