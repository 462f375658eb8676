"""The line along the ground that a motion follows, without its sway."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.yaws import turned
from ..motion.timing import minimum_jerk
from ..repeatable import angle, exp, modulus, multiply
from .retargeted_clip import flat

STEADY = 0.24  # seconds over which a stride's sway is smoothed away
CREEPING, LOOKING = 0.15, 0.25  # m/s in an adult: under which it is not travelling, and at which it goes as it faces


@dataclass(frozen=True, eq=False)
class GroundPath:
    """Parallel arrays over the keys. Angles are yaws without jumps."""

    points: np.ndarray  # complex
    facings: Floats
    bearings: Floats  # as it goes, or as it faces where it stands
    speeds: Floats
    marks: Floats  # metres so far

    @classmethod
    def of(cls, hips: Floats, size: float, interval: float) -> "GroundPath":
        """From the pelvis' (keys, 3, 4) frames."""
        points = steadied(flat(hips[..., 3]), STEADY / interval)
        facings = steadied(np.unwrap(angle(flat(hips[..., 0]))), STEADY / interval, "even")
        velocities = np.gradient(points) / interval
        travelling = minimum_jerk(modulus(velocities) / (CREEPING * size**0.5))
        ways = 1j * multiply(velocities * travelling, exp(-1j * facings)) + LOOKING * size**0.5
        speeds = modulus(velocities) * travelling
        marks = np.append(0, ((speeds[1:] + speeds[:-1]) / 2 * interval + 1e-7).cumsum())
        return cls(points, facings, facings + np.unwrap(angle(ways)), speeds, marks)

    @cached_property
    def length(self) -> float:
        return float(self.marks[-1])

    def frames(self, heights: Floats) -> Floats:
        """(keys, 3, 4) that go along it and face as the body does."""
        return rotations.frame(turned(self.facings), np.column_stack([self.points.real, self.points.imag, heights]))

    def keys_at(self, marks: Floats) -> Floats:
        return np.interp(marks, self.marks, np.arange(len(self.marks)))


def between(values: np.ndarray, keys: Floats) -> np.ndarray:
    """On and between the keys."""
    before = np.minimum(keys.astype(int), len(values) - 2)
    return values[before] + (keys - before) * (values[before + 1] - values[before])


def steadied(values: np.ndarray, keys: float, ends: str = "odd") -> np.ndarray:
    """Smoothed over some keys. With odd ends, a steady movement goes on past them."""
    spare = int(4 * keys) + 1
    padded = np.pad(values, spare, mode="reflect", reflect_type=ends)  # type: ignore[call-overload]
    return np.asarray(gaussian_filter1d(padded, keys)[spare:-spare])
