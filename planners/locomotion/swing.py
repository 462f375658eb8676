"""Shape a foot's path through the air: a smooth arc, bent as little as will clear the other foot and the ground."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Floats
from ..body.foot import Foot
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, unit
from ..geometry.tree import TriangleTree
from ..motion.banded import BandedLeastSquares
from ..repeatable import power

GROUND_CLEARANCE = 0.018  # metres in an adult that the sole keeps from level ground (tuned)
EDGE_CLEARANCE = 0.02  # metres in an adult that the sole keeps above an edge (tuned)
# The m/s in an adult at which the wanted clearance grows after lifting, and shrinks before landing (tuned).
CLEARANCE_RATE = 0.42
CELL_LENGTH = 0.01  # metres in an adult of a height map's cell, along the swing (tuned)
CELL_WIDTH = 0.025  # metres in an adult of a height map's cell, across the swing (tuned)
OVERHANG_HEIGHT = 0.26  # metres in an adult; a higher surface over a standing foot is not ground (tuned)
EDGE_MARGIN = 0.04  # metres in an adult before and after an edge, over which the foot stays above it (tuned)
# Metres in an adult by which the foot may lag early in a swing (tuned).
HOLD_BACK_DISTANCES = (0, 0.05, 0.11, 0.19, 0.3)
OVERSHOOT_DISTANCES = (0, 0.05, 0.11, 0.19)  # metres in an adult by which the foot may lead late in a swing (tuned)
MAX_EVEN_STEP = 0.03  # metres in an adult; ground with no higher step counts as even (tuned)
EVEN_DECAY_TIME = 0.045  # seconds in which an extra lift dies away over even ground (tuned)
UNEVEN_DECAY_TIME = 0.11  # seconds in which any other correction dies away (tuned)
# Metres in an adult; with only level ground so far round the foot, no height map is needed (tuned).
OPEN_GROUND_MARGIN = 0.06
WALL_CLEARANCE = 0.012  # metres in an adult that the foot keeps from a wall (tuned)


@dataclass(frozen=True, eq=False)
class Swing:
    """One swing of a foot as evenly timed samples, from lifting to landing."""

    foot: Foot
    ankles: Floats  # (samples, 3) positions before any obstacle is avoided
    sole_axes: Floats  # (samples, 3, 3) rotation of the sole, before its pitch
    pitches: Floats  # radians
    toe_bends: Floats  # radians
    interval: float  # seconds between samples
    max_height: float  # metres above the higher footprint; the foot goes round anything higher, and not over it

    def cleared(self, tree: TriangleTree, other: Floats, outward: Floats, foot_spacing: float) -> Floats:
        """Return the (samples, 3) ankle positions, moved to clear the other foot, walls and the ground.

        `other` is (n, 3) points down the middle of the standing foot, `outward` is the unit vector from that foot
        toward this one's side, and `foot_spacing` is the metres to keep from it.
        """
        ankles = self.ankles + self._around_other_foot(other, outward, foot_spacing)[:, None] * outward
        skin = self.foot.posed(self.foot.outline, self.pitches, self.toe_bends) @ rotations.transposed(self.sole_axes)
        size = self.foot.size
        shares = np.linspace(0, 1, len(ankles))
        points = ankles[:, None] + skin
        box = np.array(
            [(-OPEN_GROUND_MARGIN, -OPEN_GROUND_MARGIN, -0.03), (OPEN_GROUND_MARGIN, OPEN_GROUND_MARGIN, 0.1)]
        )
        margins = size * box + np.outer((0, self.max_height), Z)
        level = queries.level_in(tree, points.min(axis=(0, 1)) + margins[0], points.max(axis=(0, 1)) + margins[1])[0]
        if np.isfinite(level) and level < points[[0, -1], :, 2].min() + MAX_EVEN_STEP * size:
            return (
                ankles
                + self._smooth_envelope(self._height_shortfall(level, level, points), EVEN_DECAY_TIME)[:, None] * Z
            )
        direction = (ankles[-1] - ankles[0]) * (1, 1, 0)
        direction = unit(direction) if length(direction) > 1e-6 else -self.sole_axes[0, :, 1]
        for aside in rotations.cross(Z, direction) * np.array([[1], [-1]]):
            ankles = ankles - self._off_walls(tree, ankles[:, None] + skin[:, ::2], aside)[:, None] * aside
        ground = _HeightMap(tree, ankles[:, None] + skin, direction, size, self.max_height)
        early, late = (
            bump / bump.max() for bump in (shares**2 * power(1 - shares, 4), power(shares, 4) * (1 - shares) ** 2)
        )

        @cache
        def option(back: float, over: float) -> tuple[float, Floats]:
            """Return the roughness of the swing that lags by `back` and then leads by `over`, and its ankles."""
            tried = ankles + (size * (over * late - back * early))[:, None] * direction
            shortfall = self._height_shortfall(*ground.under(tried[:, None] + skin), tried[:, None] + skin)
            tried[:, 2] += self._smooth_envelope(shortfall, EVEN_DECAY_TIME if ground.is_even else UNEVEN_DECAY_TIME)
            changes = np.diff(np.pad(tried - ankles, ((1, 1), (0, 0))), 2, axis=0)
            return float(
                (power(length(changes + np.pad(np.diff(ankles, 2, axis=0), ((1, 1), (0, 0)))), 3)).sum()
            ), tried

        if ground.is_even:
            return option(0, 0)[1]
        back = _first_minimum(HOLD_BACK_DISTANCES, lambda back: option(back, 0)[0])
        return option(back, _first_minimum(OVERSHOOT_DISTANCES, lambda over: option(back, over)[0]))[1]

    def _smooth_envelope(self, floor: Floats, seconds: float = UNEVEN_DECAY_TIME) -> Floats:
        """Return the smoothest low curve that starts and ends at rest at zero, and stays above `floor` between."""
        system = BandedLeastSquares(len(floor) + 2, 2)
        count = len(floor)
        system.penalise_differences(2, 0.0, 1.0)
        system.penalise_values(np.arange(count + 2), 0.0, (self.interval / seconds) ** 4 / self.foot.size**2)
        system.penalise_values(np.array([0, 1, count, count + 1]), 0.0, (2, 1e8, 1e8, 2))
        curve = system.solve_above(np.pad(floor[1:-1], 2, constant_values=-np.inf))[1:-1]
        curve[[0, -1]] = 0
        return curve

    def _around_other_foot(self, other: Floats, outward: Floats, foot_spacing: float) -> Floats:
        """Return for each sample the metres outward that the foot must move to pass the other foot and its shin."""
        along = (
            np.linspace(0.4 * self.foot.width - self.foot.heel, 0.75 * self.foot.tip, 4) * np.cos(self.pitches)[:, None]
        )
        own = self.ankles[:, None] - along[..., None] * self.sole_axes[:, None, :, 1]
        offsets = (own[:, :, None] - other) * (1, 1, 0)
        out = offsets @ outward
        beside = length(rotations.reject(offsets, outward))
        needed = np.sqrt(np.maximum(foot_spacing**2 - beside**2, 0))
        shortfall = np.where(beside < foot_spacing, needed - out, -np.inf).max(axis=(1, 2))
        return self._smooth_envelope(_without_end_errors(shortfall, foot_spacing))

    def _off_walls(self, tree: TriangleTree, skin: Floats, aside: Floats) -> Floats:
        """Return for each sample the metres that the foot must move away from a wall in the direction `aside`."""
        size = self.foot.size
        points = skin * (1, 1, 0) + (skin[[0, -1], :, 2].min(axis=1).max() + self.max_height) * Z
        middles = points.mean(axis=1)
        radius = length(points - middles[:, None]).max() + WALL_CLEARANCE * size
        if not queries.nearest(tree, middles, radius).found.any():
            return np.zeros(len(points))
        reach = ((points - points.mean(axis=1, keepdims=True)) @ aside).clip(min=0)
        hits = queries.first_crossing(tree, points - reach[..., None] * aside, points + WALL_CLEARANCE * size * aside)
        overlaps = np.where(hits.found, reach.ravel() + WALL_CLEARANCE * size - hits.distance, -np.inf)
        shortfall = overlaps.reshape(reach.shape).max(axis=1)
        return self._smooth_envelope(_without_end_errors(shortfall, WALL_CLEARANCE * size))

    def _height_shortfall(self, under: Floats, around: Floats, skin: Floats) -> Floats:
        """Return for each sample the metres by which the foot must rise to clear the ground and nearby edges."""
        size = self.foot.size
        times = np.arange(len(skin)) * self.interval
        airtime = np.minimum(times, times[::-1])
        shortfall = _without_end_errors((under - skin[..., 2]).max(axis=1), 0.025 * size)
        shortfall += np.minimum(
            GROUND_CLEARANCE * size, CLEARANCE_RATE * np.sqrt(size) * airtime**2 / (airtime + 0.012)
        )
        edges = (
            np.where(around > under + 0.02 * size, around - skin[..., 2], -np.inf).max(axis=1) + EDGE_CLEARANCE * size
        )
        return np.maximum(shortfall, np.where(airtime > 0.11 * np.sqrt(size), edges, -np.inf))


def _first_minimum(options: tuple[float, ...], cost: Callable[[float], float]) -> float:
    """Return the cheapest of the options that come before the first clear rise in cost."""
    best = options[0]
    for option in options[1:]:
        if cost(option) > 1.05 * cost(best):
            break
        best = min(best, option, key=cost)
    return best


def _without_end_errors(shortfall: Floats, limit: float) -> Floats:
    """Return a shortfall with its values at both ends, up to `limit`, faded out of it.

    The foot stands at both ends, so any shortfall there is an error of measuring.
    """
    shares = np.linspace(0, 1, len(shortfall))
    first, last = np.clip(shortfall[[0, -1]], 0, limit)
    return shortfall - first * power(1 - shares, 4) - last * power(shares, 4)


class _HeightMap:
    """A grid of the ground's heights under a swing. What is too high to step over is left to the verification."""

    def __init__(self, tree: TriangleTree, skin: Floats, direction: Floats, size: float, max_height: float) -> None:
        cell = size * np.array([[CELL_LENGTH], [CELL_WIDTH]])
        self._axes = np.array([direction, rotations.cross(Z, direction)]) / cell
        places = skin @ self._axes.T
        margin = np.array([(EDGE_MARGIN + OVERSHOOT_DISTANCES[-1]) / CELL_LENGTH, 0.5])
        self._low = places.min(axis=(0, 1)) - margin
        shape = np.ceil(places.max(axis=(0, 1)) + margin - self._low).astype(int) + 1
        back = np.linalg.pinv(self._axes).T
        cells = (np.indices(shape).transpose(1, 2, 0) + self._low) @ back
        soles = skin[[0, -1], :, 2].min(axis=1)
        bottom = soles.min() - 0.1 * size
        top = soles.max() + max_height
        down = queries.first_crossing(tree, cells + top * Z, cells + bottom * Z)
        heights = down.point[:, 2].reshape(shape).copy()

        # A fence with no thickness shows only from the side.
        levels = np.arange(soles.max() + 0.03 * size, top + 0.04 * size, 0.02 * size)[:, None, None] * Z
        ends = np.rint(places[[0, -1], :, 0].mean(axis=1) - self._low[0]).astype(int)
        starts = cells[ends][:, None] + levels
        hits = queries.first_crossing(tree, starts, starts[::-1])
        x, y = self._cells(hits.point[hits.found], shape)
        np.maximum.at(heights, (x, y), hits.point[hits.found, 2] + 0.01 * size)
        is_wall = heights >= top
        # A surface that a standing foot is under is not stepped over either.
        for end, sole in zip(skin[[0, -1]], soles, strict=True):
            under = self._cells(end, shape)
            overhead = np.zeros_like(is_wall)
            overhead[under] = heights[under] > sole + OVERHANG_HEIGHT * size
            is_wall |= overhead.any() & (heights > sole + OVERHANG_HEIGHT * size)
        heights[is_wall] = bottom
        between = heights[min(ends) : max(ends) + 2]
        self.is_even = bool(np.abs(np.diff(between, axis=0)).max(initial=0) < MAX_EVEN_STEP * size)
        self._under = maximum_filter1d(heights, 2, axis=0)
        spanned = self._cells(skin[[0, -1]], shape)[0]
        heights[: spanned.min()] = heights[spanned.max() :] = bottom  # what is beyond both footprints is not passed
        self._around = maximum_filter1d(heights, 1 + 2 * round(EDGE_MARGIN / CELL_LENGTH), axis=0)

    def _cells(self, points: Floats, shape: Floats) -> tuple[Floats, Floats]:
        """Return the two grid indices of each point, clipped to the grid."""
        cells = np.rint(points @ self._axes.T - self._low).astype(int).clip(0, np.subtract(shape, 1))
        return cells[..., 0], cells[..., 1]

    def under(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the height under each point, and the greatest height within `EDGE_MARGIN` before or after it."""
        cells = self._cells(points, np.array(self._under.shape))
        return self._under[cells], self._around[cells]
