"""Find the line along the ground that a motion follows, without the sway of its steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.yaws import yaw_matrix
from ..motion.timing import minimum_jerk
from ..repeatable import angle, exp, modulus, multiply
from .retargeted_clip import ground_points

SWAY_SMOOTHING = 0.24  # seconds over which a stride's sway is smoothed away (tuned)
CREEPING_SPEED = 0.15  # m/s in an adult under which a body is not travelling (tuned)
FACING_BIAS = 0.25  # m/s in an adult added straight ahead, so that a slow body's bearing is its facing (tuned)


@dataclass(frozen=True, eq=False)
class GroundPath:
    """The smoothed path of a pelvis over the ground. Each array has one value for each key, and yaws are unwrapped."""

    points: np.ndarray  # complex, in metres
    facings: Floats  # the yaw in which the pelvis faces
    bearings: Floats  # the yaw in which the body travels, or faces where it stands
    speeds: Floats  # m/s
    arc_lengths: Floats  # metres travelled so far, which always increase

    @classmethod
    def of(cls, hips: Floats, size: float, interval: float) -> "GroundPath":
        """Return the path of a pelvis with (keys, 3, 4) frames."""
        points = gaussian_smoothed(ground_points(hips[..., 3]), SWAY_SMOOTHING / interval)
        facings = gaussian_smoothed(np.unwrap(angle(ground_points(hips[..., 0]))), SWAY_SMOOTHING / interval, "even")
        velocities = np.gradient(points) / interval
        travelling = minimum_jerk(modulus(velocities) / (CREEPING_SPEED * size**0.5))
        ways = 1j * multiply(velocities * travelling, exp(-1j * facings)) + FACING_BIAS * size**0.5
        speeds = modulus(velocities) * travelling
        arc_lengths = np.append(0, ((speeds[1:] + speeds[:-1]) / 2 * interval + 1e-7).cumsum())
        return cls(points, facings, facings + np.unwrap(angle(ways)), speeds, arc_lengths)

    @cached_property
    def length(self) -> float:
        """Return the metres of the whole path."""
        return float(self.arc_lengths[-1])

    def frames(self, heights: Floats) -> Floats:
        """Return (keys, 3, 4) frames that follow the path at some heights, and face as the body does."""
        return rotations.frame(yaw_matrix(self.facings), np.column_stack([self.points.real, self.points.imag, heights]))

    def keys_at(self, arc_lengths: Floats) -> Floats:
        """Return the fractional keys on which the path has some arc lengths."""
        return np.interp(arc_lengths, self.arc_lengths, np.arange(len(self.arc_lengths)))


def interpolated(values: np.ndarray, keys: Floats) -> np.ndarray:
    """Return values that are given on each key, interpolated linearly at some fractional keys."""
    before = np.minimum(keys.astype(int), len(values) - 2)
    return values[before] + (keys - before) * (values[before + 1] - values[before])


def gaussian_smoothed(values: np.ndarray, keys: float, ends: str = "odd") -> np.ndarray:
    """Return values smoothed by a Gaussian whose deviation is `keys`.

    With "odd" ends a steady movement is taken to go on past the ends, and with "even" ends it is mirrored.
    """
    spare = int(4 * keys) + 1
    padded = np.pad(values, spare, mode="reflect", reflect_type=ends)  # type: ignore[call-overload]
    return np.asarray(gaussian_filter1d(padded, keys)[spare:-spare])
