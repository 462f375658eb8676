"""The way of a foot through the air: a smooth arc, bent as little as will clear the other foot and the ground."""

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

# Metres in an adult.
CLEARANCE, OVER_AN_EDGE = 0.018, 0.02  # that the sole keeps from level ground, and from an edge on top of that
CLIMB = 0.42  # m/s at which that clearance is asked for after leaving, and given up before landing
ALONG, ACROSS = 0.01, 0.025  # the cells of the map of the ground
OVERHEAD = 0.26  # what a standing foot may be under
SPARE = 0.04  # how far before and after an edge the foot stays above it
HOLDING_BACK, REACHING_OVER = (0, 0.05, 0.11, 0.19, 0.3), (0, 0.05, 0.11, 0.19)
EVEN = 0.03  # ground with no step higher than this needs no other timing
SKIMMING, STRIDING_OVER = 0.045, 0.11  # seconds in which a foot that was lifted comes down again
OPEN = 0.06  # with only level ground so far round the foot, the ground needs no map
BESIDE = 0.012  # that it keeps from a wall


@dataclass(frozen=True, eq=False)
class Swing:
    """Evenly timed samples, from leaving the ground to landing."""

    foot: Foot
    ankles: Floats
    turns: Floats  # of the sole, before its pitch
    pitches: Floats
    bends: Floats
    interval: float
    highest: float  # above the higher footprint: what is higher still is gone round, and not over

    def cleared(self, tree: TriangleTree, other: Floats, outward: Floats, passing: float) -> Floats:
        """The ankles. `other` is (n, 3) points down the middle of the foot that stands."""
        ankles = self.ankles + self._round(other, outward, passing)[:, None] * outward
        skin = self.foot.posed(self.foot.outline, self.pitches, self.bends) @ rotations.transposed(self.turns)
        size, shares, points = self.foot.size, np.linspace(0, 1, len(ankles)), ankles[:, None] + skin
        margins = size * np.array([(-OPEN, -OPEN, -0.03), (OPEN, OPEN, 0.1)]) + np.outer((0, self.highest), Z)
        level = queries.level_in(tree, points.min(axis=(0, 1)) + margins[0], points.max(axis=(0, 1)) + margins[1])[0]
        if np.isfinite(level) and level < points[[0, -1], :, 2].min() + EVEN * size:
            return ankles + self._least_above(self._lack(level, level, points), SKIMMING)[:, None] * Z
        way = (ankles[-1] - ankles[0]) * (1, 1, 0)
        way = unit(way) if length(way) > 1e-6 else -self.turns[0, :, 1]
        for aside in rotations.cross(Z, way) * np.array([[1], [-1]]):
            ankles = ankles - self._off_walls(tree, ankles[:, None] + skin[:, ::2], aside)[:, None] * aside
        ground = _HeightMap(tree, ankles[:, None] + skin, way, size, self.highest)
        early, late = (
            bump / bump.max() for bump in (shares**2 * power(1 - shares, 4), power(shares, 4) * (1 - shares) ** 2)
        )

        @cache
        def option(back: float, over: float) -> tuple[float, Floats]:
            """How jolting it is to hold back early and reach over late by so much, and the ankles then."""
            tried = ankles + (size * (over * late - back * early))[:, None] * way
            lack = self._lack(*ground.under(tried[:, None] + skin), tried[:, None] + skin)
            tried[:, 2] += self._least_above(lack, SKIMMING if ground.is_even else STRIDING_OVER)
            changes = np.diff(np.pad(tried - ankles, ((1, 1), (0, 0))), 2, axis=0)
            return float(
                (power(length(changes + np.pad(np.diff(ankles, 2, axis=0), ((1, 1), (0, 0)))), 3)).sum()
            ), tried

        if ground.is_even:
            return option(0, 0)[1]
        back = _first_least(HOLDING_BACK, lambda back: option(back, 0)[0])
        return option(back, _first_least(REACHING_OVER, lambda over: option(back, over)[0]))[1]

    def _least_above(self, floor: Floats, seconds: float = STRIDING_OVER) -> Floats:
        """The smoothest low curve that starts and ends at rest at zero, and is above a floor between."""
        system, count = BandedLeastSquares(len(floor) + 2, 2), len(floor)
        system.differences(2, 0.0, 1.0)
        system.pull(np.arange(count + 2), 0.0, (self.interval / seconds) ** 4 / self.foot.size**2)
        system.pull(np.array([0, 1, count, count + 1]), 0.0, (2, 1e8, 1e8, 2))
        curve = system.solve_above(np.pad(floor[1:-1], 2, constant_values=-np.inf))[1:-1]
        curve[[0, -1]] = 0
        return curve

    def _round(self, other: Floats, outward: Floats, passing: float) -> Floats:
        """How far outward it must go to pass the other foot and its shin."""
        along = (
            np.linspace(0.4 * self.foot.width - self.foot.heel, 0.75 * self.foot.tip, 4) * np.cos(self.pitches)[:, None]
        )
        own = self.ankles[:, None] - along[..., None] * self.turns[:, None, :, 1]
        offsets = (own[:, :, None] - other) * (1, 1, 0)
        out, beside = offsets @ outward, length(rotations.reject(offsets, outward))
        lack = np.where(beside < passing, np.sqrt(np.maximum(passing**2 - beside**2, 0)) - out, -np.inf).max(
            axis=(1, 2)
        )
        return self._least_above(_from_its_ends(lack, passing))

    def _off_walls(self, tree: TriangleTree, skin: Floats, aside: Floats) -> Floats:
        """How far it must keep away from what lies to one side and is too high to step over."""
        size = self.foot.size
        points = skin * (1, 1, 0) + (skin[[0, -1], :, 2].min(axis=1).max() + self.highest) * Z
        middles = points.mean(axis=1)
        if not queries.nearest(tree, middles, length(points - middles[:, None]).max() + BESIDE * size).found.any():
            return np.zeros(len(points))
        reach = ((points - points.mean(axis=1, keepdims=True)) @ aside).clip(min=0)
        hits = queries.first_crossing(tree, points - reach[..., None] * aside, points + BESIDE * size * aside)
        lack = (
            np.where(hits.found, reach.ravel() + BESIDE * size - hits.distance, -np.inf)
            .reshape(reach.shape)
            .max(axis=1)
        )
        return self._least_above(_from_its_ends(lack, BESIDE * size))

    def _lack(self, under: Floats, around: Floats, skin: Floats) -> Floats:
        size, times = self.foot.size, np.arange(len(skin)) * self.interval
        aloft = np.minimum(times, times[::-1])
        lack = _from_its_ends((under - skin[..., 2]).max(axis=1), 0.025 * size)
        lack += np.minimum(CLEARANCE * size, CLIMB * np.sqrt(size) * aloft**2 / (aloft + 0.012))
        edges = np.where(around > under + 0.02 * size, around - skin[..., 2], -np.inf).max(axis=1) + OVER_AN_EDGE * size
        return np.maximum(lack, np.where(aloft > 0.11 * np.sqrt(size), edges, -np.inf))


def _first_least(options: tuple[float, ...], cost: Callable[[float], float]) -> float:
    """The last of some options before the cost rises clearly."""
    best = options[0]
    for option in options[1:]:
        if cost(option) > 1.05 * cost(best):
            break
        best = min(best, option, key=cost)
    return best


def _from_its_ends(lack: Floats, most: float) -> Floats:
    """What is lacking where the foot stands is an error of measuring, and not asked of it nearby."""
    shares = np.linspace(0, 1, len(lack))
    first, last = np.clip(lack[[0, -1]], 0, most)
    return lack - first * power(1 - shares, 4) - last * power(shares, 4)


class _HeightMap:
    """A map of heights under a swing. What is too high to step over is left out: the verification will meet it."""

    def __init__(self, tree: TriangleTree, skin: Floats, way: Floats, size: float, highest: float) -> None:
        self._axes = np.array([way, rotations.cross(Z, way)]) / (size * np.array([[ALONG], [ACROSS]]))
        places, margin = skin @ self._axes.T, np.array([(SPARE + REACHING_OVER[-1]) / ALONG, 0.5])
        self._low = places.min(axis=(0, 1)) - margin
        shape = np.ceil(places.max(axis=(0, 1)) + margin - self._low).astype(int) + 1
        back = np.linalg.pinv(self._axes).T
        cells = (np.indices(shape).transpose(1, 2, 0) + self._low) @ back
        soles = skin[[0, -1], :, 2].min(axis=1)
        bottom, top = soles.min() - 0.1 * size, soles.max() + highest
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
        for end, sole in zip(skin[[0, -1]], soles, strict=True):  # nor is what a foot stands under
            under = self._cells(end, shape)
            overhead = np.zeros_like(is_wall)
            overhead[under] = heights[under] > sole + OVERHEAD * size
            is_wall |= overhead.any() & (heights > sole + OVERHEAD * size)
        heights[is_wall] = bottom
        between = heights[min(ends) : max(ends) + 2]
        self.is_even = bool(np.abs(np.diff(between, axis=0)).max(initial=0) < EVEN * size)
        self._under = maximum_filter1d(heights, 2, axis=0)
        spanned = self._cells(skin[[0, -1]], shape)[0]
        heights[: spanned.min()] = heights[spanned.max() :] = bottom  # what is beyond both footprints is not passed
        self._around = maximum_filter1d(heights, 1 + 2 * round(SPARE / ALONG), axis=0)

    def _cells(self, points: Floats, shape: Floats) -> tuple[Floats, Floats]:
        cells = np.rint(points @ self._axes.T - self._low).astype(int).clip(0, np.subtract(shape, 1))
        return cells[..., 0], cells[..., 1]

    def under(self, points: Floats) -> tuple[Floats, Floats]:
        """The height under some points, and the greatest a little before or after each."""
        cells = self._cells(points, np.array(self._under.shape))
        return self._under[cells], self._around[cells]
