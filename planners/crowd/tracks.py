"""Where discs are over time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length

TICK = 0.1  # seconds
SMOOTHING = 0.17  # seconds over which a body evens out its disc's corrections


@dataclass(frozen=True, eq=False)
class Tracks:
    start: float  # the time of the first tick, in seconds from the first frame
    places: Floats  # (ticks, n, 3) on the ground, and not a number while one is absent
    yaws: Floats  # (ticks, n), without jumps
    radii: Floats

    @classmethod
    def none(cls, start: float, ticks: int) -> "Tracks":
        return cls(start, np.empty((ticks, 0, 3)), np.empty((ticks, 0)), np.empty(0))

    @property
    def times(self) -> Floats:
        return self.start + TICK * np.arange(len(self.places))

    @cached_property
    def is_present(self) -> Bools:
        return np.isfinite(self.places[..., 0])

    def span(self, index: int) -> tuple[float, float] | None:
        """The first and last time at which one is there."""
        times = self.times[np.isfinite(self.places[:, index, 0])]
        return (float(times[0]), float(times[-1])) if len(times) else None

    def only(self, chosen: Ints | Bools) -> "Tracks":
        return Tracks(self.start, self.places[:, chosen], self.yaws[:, chosen], self.radii[chosen])

    def beside(self, *others: "Tracks") -> "Tracks":
        every = self, *others
        places, yaws = np.hstack([own.places for own in every]), np.hstack([own.yaws for own in every])
        return Tracks(self.start, places, yaws, np.concatenate([own.radii for own in every]))

    def held(self) -> tuple[Floats, Floats]:
        """Places and yaws in which each waits where it will appear, and stays where it has left."""
        present, ticks = self.is_present, np.arange(len(self.places))[:, None]
        rows = (
            ticks.clip(present.argmax(axis=0), len(ticks) - 1 - present[::-1].argmax(axis=0)),
            np.arange(len(self.radii)),
        )
        return np.nan_to_num(self.places[rows]), self.yaws[rows]

    def smoothed(self) -> "Tracks":
        places, yaws = (gaussian_filter1d(v, SMOOTHING / TICK, axis=0, mode="nearest", truncate=3) for v in self.held())
        places[~self.is_present] = np.nan
        return Tracks(self.start, places, yaws, self.radii)

    def course(self, index: int, times: Floats) -> tuple[Floats, Floats]:
        """One's places and yaws at some times."""
        own, (places, yaws) = self.times, self.only(np.array([index])).held()
        values = CubicSpline(own, np.column_stack([places[:, 0], yaws]))(times.clip(own[0], own[-1]))
        return values[:, :3], values[:, 3]


def overlaps(
    places: Floats, radii: Floats, storey: float, count: int
) -> dict[tuple[int, int], list[tuple[int, float]]]:
    """Each moment and depth at which two discs overlap, by pairs of which one is among the first `count`."""
    found: dict[tuple[int, int], list[tuple[int, float]]] = {}
    for state, row in enumerate(places):
        there = np.flatnonzero(np.isfinite(row[:, 0]))
        pairs = there[cKDTree(row[there, :2]).query_pairs(2 * radii.max(initial=0), output_type="ndarray")]
        offsets = row[pairs[:, 0]] - row[pairs[:, 1]]
        depths = radii[pairs].sum(axis=1) - length(offsets[:, :2])
        counts = (depths > 0) & (np.abs(offsets[:, 2]) < storey) & (pairs[:, 0] < count)
        for (a, b), depth in zip(pairs[counts].tolist(), depths[counts].tolist(), strict=True):
            found.setdefault((a, b), []).append((state, depth))
    return found
