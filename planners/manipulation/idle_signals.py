"""The signals from which idle motion is made, and the mood that a style gives them.

Someone who waits does two kinds of thing. They move from one held level to the next, as in a glance or a shift of the
weight. And they drift all the time, with a spectrum that falls steeply. The figures in the `idle` modules come from
four captured takes, which are CMU's 113_21, 137_28 and 139_02 and ACCAD's Male1_A2.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.coordinates import INDEX, NAMES, table
from ..body.roles import SIDES
from ..body.style import PRESETS, Style
from ..motion.timing import minimum_jerk
from ..repeatable import exp, log

BANDS = np.array([0.08, 0.2, 0.5, 1.0, 2.0])  # the edges of the drift's frequency bands, in hertz in an adult
WAVES_PER_BAND = 3
# The root mean square of the drift in each band, in degrees. These are the levels of the quieter takes, since the
# shifts and the glances add to them. The arms' are fitted to the hands' travel beside the pelvis.
DRIFT = {
    "knee": (1.0, 0.8, 0.4, 0.2),
    "hip_lean": (0.6, 0.55, 0.2, 0.06),
    "hip_turn": (1.8, 1.3, 0.45, 0.08),
    "spine_lean": (1.1, 1.1, 0.55, 0.2),
    "spine_bend": (1.2, 0.8, 0.25, 0.05),
    "spine_turn": (1.0, 0.7, 0.3, 0.08),
    "head_nod": (1.6, 1.3, 0.7, 0.3),
    "head_tilt": (3.5, 2.0, 0.7, 0.15),
    "head_turn": (1.6, 1.4, 0.8, 0.25),
    "clavicle_forward": (1.2, 0.5, 0.1, 0.0),
    "clavicle_down": (0.9, 0.5, 0.1, 0.0),
    "elbow": (3.0, 1.6, 0.8, 0.25),
    "forearm_twist": (6.0, 3.0, 1.2, 0.3),
    "wrist_bend": (3.0, 2.0, 0.8, 0.2),
}
SWAY = {"shift_left": (6, 6, 3.2, 0.8), "shift_back": (7, 6, 4, 1.3)}  # the same in millimetres in an adult
# Radians that a full breath adds (tuned).
BREATH = table({"spine_lean": -0.022, "head_nod": 0.016, "clavicle_down": -0.03, "shoulder_down": 0.022})
BREATH_PERIOD = 3.8  # seconds in an adult (tuned)
SIGH = 1.3  # the share by which a weary character's breath is deeper (tuned)
STOPPING_TIME = 0.3  # seconds in which the drift comes to rest at the end (tuned)


class Mood(NamedTuple):
    """What a style's sliders mean for someone who waits. Each trait is 0 when neutral, and about 1 in its preset."""

    weary: float = 0.0  # slumps, leans and looks down
    restless: float = 0.0  # fidgets
    wary: float = 0.0  # looks about, and keeps the hands ready
    lively: float = 0.0  # bounces

    @classmethod
    def of(cls, style: Style) -> "Mood":
        wary = float(np.interp(style.tension, (PRESETS["brisk"].tension, PRESETS["cautious"].tension), (0, 1)))
        return cls(
            weary=max(style.slump, 0) * (1 - wary),
            restless=float(np.interp(style.pace, (1, PRESETS["brisk"].pace), (0, 1))),
            wary=wary,
            lively=float(np.interp(style.bounce, (1, PRESETS["happy"].bounce), (0, 1))),
        )

    @property
    def patience(self) -> float:
        """Return the factor on the time for which a pose is held."""
        return (1 + 0.6 * self.weary) / (1 + 1.2 * self.restless + 0.7 * self.lively)


@dataclass(frozen=True, eq=False)
class IdleClock:
    """The keys of an idle motion in an adult's time, with the mood and the chance that shape it."""

    times: Floats  # seconds in an adult; a small body lives through more of them in the same keys
    mood: Mood
    rng: np.random.Generator

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @property
    def interval(self) -> float:
        return float(self.times[1])

    def rise(self, start: float, seconds: float) -> Floats:
        """Return a signal that goes smoothly from 0 to 1."""
        return minimum_jerk((self.times - start) / seconds)

    def spell(self, start: float, end: float, rising: float, falling: float) -> Floats:
        """Return a signal that is 0 outside two times, and 1 between them once it has risen and until it falls."""
        return self.rise(start, rising) * (1 - self.rise(end - falling, falling))

    def levels(self, starts: Floats, seconds: Floats, levels: Floats, haste: float = 0.0) -> Floats:
        """Return a signal that is at the first of (n, ...) levels, and moves to each later one at its start.

        With some `haste` below 1, a move is fastest before its half time, and closes in slowly.
        """
        shares = np.clip((self.times[:, None] - starts[1:]) / seconds[1:], 0, 1)
        return np.asarray(levels[0] + minimum_jerk(shares * (1 + haste * (1 - shares))) @ np.diff(levels, axis=0))

    def noise(self, spectra: Floats) -> Floats:
        """Return (keys, n) independent signals, given their (n, bands) root mean squares. They end at rest."""
        shape = (len(spectra), len(BANDS) - 1, WAVES_PER_BAND)
        edges = log(BANDS)[:, None]
        rates = 2 * np.pi * exp(self.rng.uniform(edges[:-1], edges[1:], shape))
        waves = np.sin(self._stopping[:, None, None, None] * rates + self.rng.uniform(0, 2 * np.pi, shape))
        return np.asarray((waves.sum(axis=3) * spectra).sum(axis=2) * np.sqrt(2 / WAVES_PER_BAND))

    def drift(self, size: float) -> Floats:
        """Return what the breath and the drift add to the coordinates of a body of some size."""
        spectra = np.zeros((len(NAMES), len(BANDS) - 1))
        for name, degrees in DRIFT.items():
            spectra[[INDEX[name]] if name in INDEX else [INDEX[f"{name}.{side}"] for side in SIDES]] = degrees
        spectra = np.radians(spectra)
        for name, millimetres in SWAY.items():
            spectra[INDEX[name]] = np.multiply(millimetres, size / 1000)
        spectra[:, 2:] *= 1 + 0.5 * self.mood.restless
        offsets, drifts = np.zeros((len(self.times), len(NAMES))), spectra.any(axis=1)
        offsets[:, drifts] = self.noise(spectra[drifts])
        return offsets + np.outer(self.breath(), BREATH)

    def breath(self) -> Floats:
        """Return how full the lungs are, from 0 to 1 for an ordinary breath."""
        period = BREATH_PERIOD * self.rng.uniform(0.85, 1.15) * (1 + 0.2 * self.mood.weary - 0.2 * self.mood.restless)
        phases = 2 * np.pi * (self._stopping / period + self.rng.random()) + 0.3 * np.sin(self._stopping / 2.3)
        return (1 + SIGH * self.mood.weary) * (1 - np.cos(phases)) / 2

    @property
    def _stopping(self) -> Floats:
        """Return the times as a clock shows them that slows to a stop at the end."""
        late = np.maximum(self.times - self.duration + STOPPING_TIME, 0)
        return self.times - late * late / (2 * STOPPING_TIME)
