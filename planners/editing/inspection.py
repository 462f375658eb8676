"""All that is wrong with a clip."""

import numpy as np

from ..progress import Progress
from .dynamics_check import DynamicsCheck
from .footfalls import slides, soles_of
from .joint_checks import pops, strains
from .motion_in_scene import Fault, MotionInScene
from .penetration import penetrations


def inspect(clip: MotionInScene, progress: Progress) -> list[Fault]:
    """In the order of time."""
    progress.enter("Checking for collisions", 0.3)
    faults = penetrations(clip, 0, clip.last, np.ones(len(clip.limbs), bool), progress)
    soles = soles_of(clip)
    for found in (slides(clip, soles), strains(clip), pops(clip), DynamicsCheck(clip, soles).faults()):
        progress.enter("Checking the feet, the joints and the balance", 0.8)
        faults += found
    return sorted(faults, key=lambda fault: fault.first)
