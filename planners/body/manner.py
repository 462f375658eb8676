"""The manner in which a character acts: the style that the user chose, and the habits that the seed draws.

A request has one manner, so every attempt at it, from whichever stance, is the same person's.
"""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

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
# The ranges of degrees that a person's own carriage adds to the relaxed posture, for each limb apart. Nobody in the
# takes stands square: the knees are bent by 12 degrees or more, the shoulders slope by 2 to 5, and the arms differ.
CARRIAGE = {
    "knee": (2, 13),
    "spine_lean": (-1, 8),
    "spine_bend": (-3, 3),
    "head_nod": (-5, 8),
    "head_tilt": (-5, 5),
    "clavicle_forward": (-3, 8),
    "clavicle_down": (-4, 3),
    "shoulder_down": (-8, 0),
    "shoulder_twist": (-4, 14),
    "elbow": (-4, 26),
    "forearm_twist": (-5, 25),
}
STYLED_CARRIAGE = 0.33  # the share of that which is left in a joint that the style bends (tuned)


@dataclass(frozen=True)
class Manner:
    """A style, a seed and a tempo, and what follows from them for a movement on the spot."""

    style: Style = field(default_factory=Style)
    seed: int = 0
    tempo: float = 1.0  # a further factor on the style's pace, by which a motion is fitted to a given length

    def habit(self, name: str) -> float:
        """Return the number from -1 to 1 that the seed draws for a named habit. Habits are independent."""
        return float(self._rng(name).uniform(-1, 1))

    def drawn(self, habit: str, span: tuple[float, float] | Floats) -> float:
        """Return the value between two bounds that the seed draws for a named habit."""
        return float(np.interp(self.habit(habit), (-1, 1), span))

    def _rng(self, habit: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(habit.encode())])

    @property
    def slowness(self) -> float:
        """Return the factor on the natural duration of a movement."""
        return float((1 + TEMPO_SPREAD * self.habit("tempo")) / self.style.pace**PACE_EXPONENT)

    @property
    def haste(self) -> float:
        """Return the factor by which the tempo makes a movement on the spot quicker. `slowness` leaves it out."""
        return float(self.tempo**PACE_EXPONENT)

    @cached_property
    def carriage(self) -> Floats:
        """Return what this person's own way of standing adds to the relaxed posture."""
        lows, highs = (table({name: span[end] for name, span in CARRIAGE.items()}) for end in range(2))
        return np.radians(self._rng("carriage").uniform(lows, highs))

    @cached_property
    def bearing(self) -> Floats:
        """Return all that is added to the relaxed posture: the styling and the carriage."""
        return self.styling + np.where(self.styling > 0, STYLED_CARRIAGE, 1) * self.carriage

    @property
    def styling(self) -> Floats:
        """Return what the style adds to the relaxed posture."""
        slump = self.style.slump * (1 if self.style.slump > 0 else PRIDE_SHARE)
        return slump * SLUMPED + self.style.tension * TENSE

    @property
    def frailty(self) -> float:
        """Return how much the character spares itself, from 0 up to about 1 for a tired or a cautious one."""
        return float(np.clip((1 - self.style.pace) / 0.35, 0, 1))
