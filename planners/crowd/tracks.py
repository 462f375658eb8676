"""Tracks: where discs are on each tick of a crowd's simulation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length

TICK = 0.1  # seconds in one step of the simulation; tuned
SMOOTHING = 0.17  # seconds over which a track is smoothed, to even out the corrections of avoidance; tuned


@dataclass(frozen=True, eq=False)
class Tracks:
    """The positions and facings of n discs on evenly spaced ticks."""

    start: float  # the time of the first tick, in seconds from the first frame
    places: Floats  # (ticks, n, 3) metres, on the ground; NaN while a disc is absent
    yaws: Floats  # (ticks, n) radians, without jumps of a whole turn
    radii: Floats  # (n,) metres

    @classmethod
    def none(cls, start: float, ticks: int) -> "Tracks":
        """Return the tracks of no discs, over some ticks."""
        return cls(start, np.empty((ticks, 0, 3)), np.empty((ticks, 0)), np.empty(0))

    @property
    def times(self) -> Floats:
        """Return the time of each tick, in seconds from the first frame."""
        return self.start + TICK * np.arange(len(self.places))

    @cached_property
    def is_present(self) -> Bools:
        """Tell whether each disc is present on each tick, as a (ticks, n) mask."""
        return np.isfinite(self.places[..., 0])

    def span(self, index: int) -> tuple[float, float] | None:
        """Return the first and the last time at which one disc is present, or None if it never is."""
        times = self.times[np.isfinite(self.places[:, index, 0])]
        return (float(times[0]), float(times[-1])) if len(times) else None

    def only(self, chosen: Ints | Bools) -> "Tracks":
        """Return the tracks that some indices or a mask select."""
        return Tracks(self.start, self.places[:, chosen], self.yaws[:, chosen], self.radii[chosen])

    def beside(self, *others: "Tracks") -> "Tracks":
        """Return these tracks followed by those of other discs, which must have the same ticks."""
        every = self, *others
        places, yaws = np.hstack([own.places for own in every]), np.hstack([own.yaws for own in every])
        return Tracks(self.start, places, yaws, np.concatenate([own.radii for own in every]))

    def held(self) -> tuple[Floats, Floats]:
        """Return the places and yaws with no NaN: an absent disc is held where it appears, or where it leaves."""
        present = self.is_present
        ticks = np.arange(len(self.places))[:, None]
        nearest_ticks = ticks.clip(present.argmax(axis=0), len(ticks) - 1 - present[::-1].argmax(axis=0))
        rows = nearest_ticks, np.arange(len(self.radii))
        return np.nan_to_num(self.places[rows]), self.yaws[rows]

    def smoothed(self) -> "Tracks":
        """Return the tracks after a Gaussian filter over time."""
        places, yaws = (gaussian_filter1d(v, SMOOTHING / TICK, axis=0, mode="nearest", truncate=3) for v in self.held())
        places[~self.is_present] = np.nan
        return Tracks(self.start, places, yaws, self.radii)

    def interpolated(self, index: int, times: Floats) -> tuple[Floats, Floats]:
        """Return one disc's (times, 3) places and its yaws at any times, by a cubic spline."""
        own = self.times
        places, yaws = self.only(np.array([index])).held()
        values = CubicSpline(own, np.column_stack([places[:, 0], yaws]))(times.clip(own[0], own[-1]))
        return values[:, :3], values[:, 3]


def overlaps(
    places: Floats, radii: Floats, storey: float, count: int
) -> dict[tuple[int, int], list[tuple[int, float]]]:
    """Return the ticks and the depths at which discs overlap, for each pair that has one of the first `count`.

    `places` are (ticks, n, 3). Discs whose heights differ by `storey` metres or more do not overlap.
    """
    found: dict[tuple[int, int], list[tuple[int, float]]] = {}
    for tick, row in enumerate(places):
        there = np.flatnonzero(np.isfinite(row[:, 0]))
        pairs = there[cKDTree(row[there, :2]).query_pairs(2 * radii.max(initial=0), output_type="ndarray")]
        offsets = row[pairs[:, 0]] - row[pairs[:, 1]]
        depths = radii[pairs].sum(axis=1) - length(offsets[:, :2])
        is_counted = (depths > 0) & (np.abs(offsets[:, 2]) < storey) & (pairs[:, 0] < count)
        for (a, b), depth in zip(pairs[is_counted].tolist(), depths[is_counted].tolist(), strict=True):
            found.setdefault((a, b), []).append((tick, depth))
    return found
