"""Find when a motion's feet are on the ground, and how far they slide there."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, runs
from ..body.body import Body
from ..body.roles import SIDES
from ..body.stance import FEET, whole_foot
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, transposed
from .motion_in_scene import FOOT_SLIDE, TELEPORT_DISTANCE, Fault, MotionInScene

CONTACT_HEIGHT = 0.008  # metres in an adult up to which a sole touches the ground (tuned)
GROUND_SEARCH_DEPTH = 0.12  # metres in an adult under a sole within which the ground is sought (tuned)
FLOATING_HEIGHT = 0.02  # metres in an adult up to which a standing foot is checked for sliding (tuned)
ON_GROUND_HEIGHT = 0.035  # metres in an adult up to which a sole that was posed by eye is meant to stand (tuned)
HOVERING_HEIGHT = 0.06  # metres in an adult up to which a still foot is taken to be standing (tuned)
VISIBLE_SLIDE = 0.02  # metres in an adult in one footfall, from which a slide is a fault (tuned)
RECLINING_HEIGHT = 0.2  # metres in an adult of the pelvis over a sole, which is lower than any squat (tuned)
SOLE_SPACING = 0.035  # metres in an adult between the sample points of a sole (tuned)
STANDING_SPEED = 0.45  # m/s in an adult under which a foot may be standing (tuned)
STANDING_SPEED_SHARE = 0.4  # a foot may also be standing under this share of the pelvis' speed (tuned)
SHORTEST_STANCE = 0.06  # seconds in an adult for which a foot must stay slow and low to stand (tuned)


@dataclass(frozen=True, eq=False)
class SoleTrack:
    """The sample points of one sole on each key, with their heights over the static scenery."""

    motion: MotionInScene
    foot: int  # the foot's joint
    points: Floats  # (keys, points, 3) in the world
    heights: Floats  # (keys, points) metres; infinite where there is no ground

    @classmethod
    def of(cls, motion: MotionInScene, foot: int, frames: Floats | None = None) -> "SoleTrack":
        """Return the track of a foot over the whole motion, or over the given `frames`."""
        frames = motion.frames if frames is None else frames
        points = sole_points(motion.body, frames, foot)
        starts = points.copy()
        starts[..., 2] = np.maximum(points[..., 2] + 0.03 * motion.size, frames[:, foot, 2:, 3])
        hits = queries.first_crossing(motion.world.static.tree, starts, points - GROUND_SEARCH_DEPTH * motion.size * Z)
        heights = np.where(hits.found, points[..., 2].ravel() - hits.point[:, 2], np.inf).reshape(points.shape[:2])
        return cls(motion, foot, points, heights)

    @cached_property
    def height(self) -> Floats:
        """Return the height of the sole's lowest point on each key."""
        return self.heights.min(axis=1)

    @cached_property
    def is_on_ground(self) -> Bools:
        """Tell for each key whether the sole is on the ground or in it, as nearly as an animator poses that."""
        return self.height < ON_GROUND_HEIGHT * self.motion.size

    @cached_property
    def slips(self) -> Floats:
        """Return the (keys - 1, 2) level moves of the stillest among the sole's lowest points.

        A foot that rolls or pivots keeps one point still, so that does not count as a slip.
        """
        heights = np.where(np.isfinite(self.height)[:, None], self.heights, self.points[..., 2])
        heights = heights - heights.min(axis=1, keepdims=True)
        heights = np.maximum(heights[1:], heights[:-1])
        is_low = heights <= np.maximum(heights.min(axis=1, keepdims=True), CONTACT_HEIGHT * self.motion.size)
        moves = np.diff(self.points[..., :2], axis=0)
        slips = moves[np.arange(len(moves)), np.where(is_low, length(moves), np.inf).argmin(axis=1)]
        return slips * (length(slips) < TELEPORT_DISTANCE * self.motion.size)[:, None]

    @cached_property
    def is_slow(self) -> Bools:
        """Tell for each key whether the foot arrives or leaves slowly enough to be standing."""
        motion = self.motion
        pelvis = length(np.diff(motion.frames[:, 0, :2, 3], axis=0))
        slow = length(self.slips) < np.maximum(
            STANDING_SPEED * motion.size**0.5 * motion.interval, STANDING_SPEED_SHARE * pelvis
        )
        return np.append(slow, False) | np.append(False, slow)

    @cached_property
    def level(self) -> Floats:
        """Return for each key the height at which the foot stands at about that time.

        Retargeted feet often float or sink, so this need not be zero.
        """
        keys, levels = [], []
        for first, last in runs(self.is_slow & (self.height < HOVERING_HEIGHT * self.motion.size)):
            if last - first >= self.motion.keys_in(SHORTEST_STANCE):
                keys += [first, last]
                levels += [np.quantile(self.height[first : last + 1], 0.4)] * 2
        return np.interp(np.arange(len(self.height)), keys, levels) if keys else np.zeros(len(self.height))

    @cached_property
    def is_down(self) -> Bools:
        """Tell for each key whether the sole is down at the height at which it stands."""
        return self.height < self.level + CONTACT_HEIGHT * self.motion.size

    def slide(self, first: int, last: int) -> float:
        """Return the metres that the foot slides over a footfall, without its touch-down and lift-off."""
        first, last = (first + 1, last - 1) if last - first > 4 else (first, last)
        lengthwise = self.motion.frames[first : last + 1, self.foot, :2, 0]
        # A pivot may lie there.
        between_points = 0.5 * SOLE_SPACING * self.motion.size * length(np.diff(lengthwise, axis=0))
        return float(np.maximum(length(self.slips[first:last]) - between_points, 0).sum())


def sole_points(body: Body, frames: Floats, foot: int) -> Floats:
    """Return the (keys, points, 3) places in the world of a sole's sample points, which bend with the toes."""
    rest, (_, toe) = body.skeleton.rest, whole_foot(foot)
    own = _underside(body.shapes.feet[SIDES[FEET.index(foot)]], body.skeleton.size)
    bent = rotations.compose(frames[:, toe], rotations.compose(rotations.inverse(rest[toe]), rest[foot]))
    whole = np.column_stack([own[:, :3], np.ones(len(own))])
    return (whole * (1 - own[:, 3:])) @ transposed(frames[:, foot]) + (whole * own[:, 3:]) @ transposed(bent)


def soles_on_level(motion: MotionInScene) -> list[SoleTrack]:
    """Return the track of each of `FEET` over a level ground, on which the lowest sole of the two end poses stands."""
    points = [sole_points(motion.body, motion.frames, foot) for foot in FEET]
    level = min(own[[0, -1], :, 2].min() for own in points)
    return [SoleTrack(motion, foot, own, own[..., 2] - level) for foot, own in zip(FEET, points, strict=True)]


def soles_of(motion: MotionInScene) -> list[SoleTrack]:
    """Return the track of each of `FEET`."""
    return [SoleTrack.of(motion, foot) for foot in FEET]


def slide_faults(motion: MotionInScene, soles: list[SoleTrack] | None = None) -> Iterator[Fault]:
    """Yield a fault for each footfall that slides visibly. `soles` saves computing the tracks again."""
    for sole in (soles or soles_of(motion)) if motion.last else ():
        # The foot of someone who sits or lies on the same surface bears no weight, and may be drawn over it.
        is_loaded = motion.frames[:, 0, 2, 3] - sole.points[..., 2].min(axis=1) > RECLINING_HEIGHT * motion.size
        for first, last in runs(sole.is_down & is_loaded & (sole.level < FLOATING_HEIGHT * motion.size)):
            if (amount := sole.slide(first, last)) > VISIBLE_SLIDE * motion.size:
                key = (first + last) // 2
                where = sole.points[key, sole.heights[key].argmin()]
                yield Fault(FOOT_SLIDE, first, last, key, sole.foot, amount, where)


def _underside(points: Floats, size: float) -> Floats:
    """Return a sole's sample points: the lowest vertex in each cell of a grid, and those on which it can roll.

    `points` are a foot's (n, 4) vertices: a position in the foot's frame, and the weight of the toe.
    """
    pitches, rolls = np.meshgrid(np.radians([-45, -25, -10, 10, 25, 50, 80]), [-0.25, 0.25])
    downs = np.column_stack([rolls.ravel(), np.sin(-pitches.ravel()), -np.cos(pitches.ravel())])
    order = np.argsort(points[:, 2], kind="stable")
    order = order[points[order, 2] < points[order[0], 2] + 0.015 * size]
    lowest = order[np.unique(np.floor(points[order, :2] / (SOLE_SPACING * size)), axis=0, return_index=True)[1]]
    return points[np.union1d(lowest, (downs @ points[:, :3].T).argmax(axis=1))]
