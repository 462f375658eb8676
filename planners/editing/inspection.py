"""Run every check on a motion."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools
from ..body.stance import FEET
from ..progress import Progress
from .dynamics_check import DynamicsCheck
from .footfalls import slide_faults, soles_of
from .joint_checks import joint_limit_faults, pop_faults
from .motion_in_scene import Fault, MotionInScene
from .penetration import penetrations


def inspect(motion: MotionInScene, progress: Progress) -> list[Fault]:
    """Return all the faults of a motion, in the order in which they begin."""
    progress.enter("Checking for collisions", 0.3)
    faults = penetrations(motion, 0, motion.last, np.ones(len(motion.limbs), bool), progress)
    soles = soles_of(motion)
    for found in (
        slide_faults(motion, soles),
        joint_limit_faults(motion),
        pop_faults(motion),
        DynamicsCheck(motion, soles).faults(),
    ):
        progress.enter("Checking the feet, the joints and the balance", 0.8)
        faults += found
    return sorted(faults, key=lambda fault: fault.first)


def faults_of_parts(motion: MotionInScene, parts: Sequence[tuple[int, int, Bools]], progress: Progress) -> list[Fault]:
    """Return the collisions and the slides in some parts of a motion. A part is two keys and a mask of joints."""
    progress.enter("Checking your polish", 0.9)
    faults = [fault for part in parts for fault in penetrations(motion, *part, progress)]
    legwork = [(first, last) for first, last, joints in parts if joints[FEET].any()]
    slides = slide_faults(motion) if legwork else ()
    return faults + [fault for fault in slides if any(fault.first <= b and fault.last >= a for a, b in legwork)]
