"""When a clip's feet are on the ground, and how far they slide there."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..body.roles import SIDES
from ..body.stance import FEET, whole_foot
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from .motion_in_scene import CUT, FOOT_SLIDE, Fault, MotionInScene, runs

# Metres in an adult.
TOUCHING, ABOVE = 0.008, 0.12  # heights of a sole: up to which it touches, and up to which the ground is sought
FLOATING, HOVERING = 0.02, 0.06  # up to which a foot that stands still counts as on the ground, and is meant to be
SLIDE = 0.02  # in one footfall, which nobody sees
SPACING = 0.035  # of the points of a sole

SLOW, SHARE = 0.45, 0.4  # a foot may be standing under this m/s in an adult, or under this share of the pelvis' speed
BRIEFEST = 0.06  # seconds for which it must


@dataclass(frozen=True, eq=False)
class SoleTrack:
    """One foot, over the still scenery."""

    clip: MotionInScene
    foot: int
    points: Floats  # (keys, points, 3)
    heights: Floats  # (keys, points), infinite where there is no ground

    @classmethod
    def of(cls, clip: MotionInScene, foot: int, frames: Floats | None = None) -> "SoleTrack":
        """For all of the clip, or for some poses."""
        frames, rest = clip.frames if frames is None else frames, clip.body.skeleton.rest
        own, (_, toe) = _underside(clip.body.shapes.feet[SIDES[FEET.index(foot)]], clip.size), whole_foot(foot)
        bent = rotations.chain(frames[:, toe], rotations.chain(rotations.inverse(rest[toe]), rest[foot]))
        whole = np.column_stack([own[:, :3], np.ones(len(own))])
        points = (whole * (1 - own[:, 3:])) @ rotations.transposed(frames[:, foot])
        points += (whole * own[:, 3:]) @ rotations.transposed(bent)
        starts = points.copy()
        starts[..., 2] = np.maximum(points[..., 2] + 0.03 * clip.size, frames[:, foot, 2:, 3])
        hits = queries.first_crossing(clip.world.static.tree, starts, points - ABOVE * clip.size * Z)
        heights = np.where(hits.found, points[..., 2].ravel() - hits.point[:, 2], np.inf).reshape(points.shape[:2])
        return cls(clip, foot, points, heights)

    @cached_property
    def height(self) -> Floats:
        return self.heights.min(axis=1)

    @cached_property
    def slips(self) -> Floats:
        """(keys - 1, 2): the way of the stillest of its lowest points. A foot that rolls or pivots keeps one still."""
        heights = np.where(np.isfinite(self.height)[:, None], self.heights, self.points[..., 2])
        heights = heights - heights.min(axis=1, keepdims=True)
        heights = np.maximum(heights[1:], heights[:-1])
        is_low = heights <= np.maximum(heights.min(axis=1, keepdims=True), TOUCHING * self.clip.size)
        moves = np.diff(self.points[..., :2], axis=0)
        slips = moves[np.arange(len(moves)), np.where(is_low, length(moves), np.inf).argmin(axis=1)]
        return slips * (length(slips) < CUT * self.clip.size)[:, None]

    @cached_property
    def is_slow(self) -> Bools:
        """On each key: whether it comes or goes slowly enough to be standing."""
        clip = self.clip
        pelvis = length(np.diff(clip.frames[:, 0, :2, 3], axis=0))
        slow = length(self.slips) < np.maximum(SLOW * clip.size**0.5 * clip.interval, SHARE * pelvis)
        return np.append(slow, False) | np.append(False, slow)

    @cached_property
    def level(self) -> Floats:
        """On each key, the height at which it stands about then. Retargeted feet often float or sink."""
        keys, levels = [], []
        for first, last in runs(self.is_slow & (self.height < HOVERING * self.clip.size)):
            if last - first >= self.clip.keys_in(BRIEFEST):
                keys += [first, last]
                levels += [np.quantile(self.height[first : last + 1], 0.4)] * 2
        return np.interp(np.arange(len(self.height)), keys, levels) if keys else np.zeros(len(self.height))

    @cached_property
    def is_down(self) -> Bools:
        return self.height < self.level + TOUCHING * self.clip.size

    def slide(self, first: int, last: int) -> float:
        """Metres over a footfall, without its touching down and lifting off."""
        first, last = (first + 1, last - 1) if last - first > 4 else (first, last)
        lengthwise = self.clip.frames[first : last + 1, self.foot, :2, 0]
        between_points = 0.5 * SPACING * self.clip.size * length(np.diff(lengthwise, axis=0))  # a pivot may lie there
        return float(np.maximum(length(self.slips[first:last]) - between_points, 0).sum())


def soles_of(clip: MotionInScene) -> list[SoleTrack]:
    return [SoleTrack.of(clip, foot) for foot in FEET]


def slides(clip: MotionInScene, soles: list[SoleTrack] | None = None) -> Iterator[Fault]:
    for sole in (soles or soles_of(clip)) if clip.last else ():
        for first, last in runs(sole.is_down & (sole.level < FLOATING * clip.size)):
            if (amount := sole.slide(first, last)) > SLIDE * clip.size:
                key = (first + last) // 2
                where = sole.points[key, sole.heights[key].argmin()]
                yield Fault(FOOT_SLIDE, first, last, key, sole.foot, amount, where)


def _underside(points: Floats, size: float) -> Floats:
    """Of a foot's (n, 4) vertices: the lowest in each cell of a grid, and those on which it can roll."""
    pitches, rolls = np.meshgrid(np.radians([-45, -25, -10, 10, 25, 50, 80]), [-0.25, 0.25])
    downs = np.column_stack([rolls.ravel(), np.sin(-pitches.ravel()), -np.cos(pitches.ravel())])
    order = np.argsort(points[:, 2], kind="stable")
    order = order[points[order, 2] < points[order[0], 2] + 0.015 * size]
    lowest = order[np.unique(np.floor(points[order, :2] / (SPACING * size)), axis=0, return_index=True)[1]]
    return points[np.union1d(lowest, (downs @ points[:, :3].T).argmax(axis=1))]
