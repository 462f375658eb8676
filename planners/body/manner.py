"""The manner in which a character acts: the style that the user chose, and the habits that the seed draws.

A request has one manner, so every attempt at it, from whichever stance, is the same person's.
"""

import zlib
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from .coordinates import table
from .style import Style

TEMPO_SPREAD = 0.07  # the share by which a movement may be quicker or slower than the mean (half the captures' range)
PACE_EXPONENT = 0.55  # the power of the style's pace by which a movement on the spot is quicker (tuned)
# Radians that a full slump adds to a posture, as it does in the gait. Pride takes off about half as much.
SLUMPED = np.radians(table({"spine_lean": 17, "head_nod": 10, "clavicle_forward": 11, "clavicle_down": 3}))
PRIDE_SHARE = 0.5
TENSE = np.radians(table({"knee": 8, "elbow": 24}))  # radians that full tension adds (tuned)


@dataclass(frozen=True)
class Manner:
    """A style and a seed, and what follows from them for a movement on the spot."""

    style: Style = field(default_factory=Style)
    seed: int = 0

    def habit(self, name: str) -> float:
        """Return the number from -1 to 1 that the seed draws for a named habit. Habits are independent."""
        return float(np.random.default_rng([self.seed, zlib.crc32(name.encode())]).uniform(-1, 1))

    @property
    def slowness(self) -> float:
        """Return the factor on the natural duration of a movement."""
        return float((1 + TEMPO_SPREAD * self.habit("tempo")) / self.style.pace**PACE_EXPONENT)

    @property
    def bearing(self) -> Floats:
        """Return what the style adds to the relaxed posture."""
        slump = self.style.slump * (1 if self.style.slump > 0 else PRIDE_SHARE)
        return slump * SLUMPED + self.style.tension * TENSE

    @property
    def frailty(self) -> float:
        """Return how much the character spares itself, from 0 up to about 1 for a tired or a cautious one."""
        return float(np.clip((1 - self.style.pace) / 0.35, 0, 1))
