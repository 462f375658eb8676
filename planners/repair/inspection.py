"""All that is wrong with a clip."""

import numpy as np

from ..progress import Progress
from .clip import Clip, Fault
from .footfalls import slides
from .penetration import penetrations
from .posture import pops, strains


def inspect(clip: Clip, progress: Progress) -> list[Fault]:
    """In the order of time."""
    progress.enter("Checking for collisions", 0.3)
    faults = penetrations(clip, 0, clip.last, np.ones(len(clip.limbs), bool), progress)
    for find in (slides, strains, pops):
        progress.enter("Checking the feet and the joints", 0.8)
        faults += find(clip)
    return sorted(faults, key=lambda fault: fault.first)
