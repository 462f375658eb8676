"""A foot's dimensions, and how it rolls on the ground.

The *sole's frame* lies on the ground under the ankle of a flat foot, which points along that frame's -Y. A positive
pitch raises the heel. Pitches and the toes' bends are in radians.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import X, Z
from ..geometry.yaws import yaw_matrix
from ..repeatable import arctan2
from .body import Body

PITCHES = np.radians(np.arange(-50, 91))  # the pitches at which the roll is tabulated
OUTLINE_SPACING = 0.025  # metres in an adult between the points of the outline (tuned)
MOST_SPLAY = np.radians(25)  # the greatest toe-out with which a foot is taken to be modelled (tuned)
MOST_BEND = np.radians(62)  # the toes' greatest bend (tuned)
SLICE_SHARE = 0.15  # of the foot's length: skin this near a point of the outline gives the width there (tuned)
BALL_SINK = 0.001  # metres in an adult by which skin may sink into the ground as the foot turns about its ball (tuned)
PLANTED_SINK = 0.004  # the same for a planted foot, whose toes are not raised to make up for it (tuned)
OUTLINE_LANES = (0.05, 0.5, 0.95)  # shares of the foot's width at which the side profile is repeated (tuned)


def pitched(pitches: Floats) -> Floats:
    """Return the (..., 3, 3) rotations about X that raise the heel by some pitches."""
    return rotations.from_vector(np.multiply.outer(pitches, X))


def greatest_heel_lift(body: Body, side: str) -> float:
    """Return the radians by which a planted foot can turn about its toes' joint before its skin is in the ground."""
    skeleton, points = body.skeleton, body.shapes.feet[side]
    foot, toe = (skeleton.rest[skeleton.index[f"{part}.{side}"]] for part in ("foot", "toe"))
    ball = rotations.transform(rotations.inverse(foot), toe[:, 3])
    behind, above = (points[:, :2] - ball[:2]) @ -rotations.unit(ball[:2]), points[:, 2] - ball[2]
    pitches = PITCHES[PITCHES >= 0][::4]
    rises = (np.outer(np.sin(pitches), behind) + np.outer(np.cos(pitches) - 1, above)) * (1 - points[:, 3])
    is_clear = (above + rises).min(axis=1) > above.min() - PLANTED_SINK * skeleton.size
    return float(pitches[np.logical_and.accumulate(is_clear)][-1])


@dataclass(frozen=True, eq=False)
class Foot:
    """The shape of one foot, with positions in the sole's frame."""

    splay: Floats  # (3, 3): the rotation from the foot joint's frame to the sole's axes, which takes out the toe-out
    ankle: Floats
    ball: Floats | None  # the point about which the toes bend, or None if they do not
    points: Floats  # (n, 4): the skin's vertices, each with the toes' weight
    size: float  # the body's `Skeleton.size`

    @classmethod
    def of(cls, body: Body, side: str, bends: bool) -> "Foot":
        """Measure one of a body's feet. Its toes bend only if `bends` is set and the rig has a bone for them."""
        skeleton = body.skeleton
        points = body.shapes.feet[side].copy()
        low = points[points[:, 2] < 0.5 * points[:, 2].min(initial=0) + 1e-9, :2]
        low = low if len(low) > 3 else points[:, :2]
        middle = (low[:, 1].min() + low[:, 1].max()) / 2
        front, back = (
            (half.min(axis=0) + half.max(axis=0)) / 2 for half in (low[low[:, 1] <= middle], low[low[:, 1] >= middle])
        )
        splay = yaw_matrix(-np.clip(arctan2(front[0] - back[0], back[1] - front[1]), -MOST_SPLAY, MOST_SPLAY))
        ankle = -points[:, 2].min() * Z
        points[:, :3] = points[:, :3] @ splay.T + ankle
        foot, toe = (skeleton.rest[skeleton.index[f"{part}.{side}"]] for part in ("foot", "toe"))
        ball = splay @ rotations.transform(rotations.inverse(foot), toe[:, 3]) + ankle
        return cls(splay, ankle, ball if bends and skeleton.has_toes(side) else None, points, skeleton.size)

    @cached_property
    def bounds(self) -> Floats:
        """Return the foot's (2, 2) bounding box, seen from above."""
        return np.array([self.points[:, :2].min(axis=0), self.points[:, :2].max(axis=0)])

    @property
    def heel(self) -> float:
        """Return how far the foot reaches behind the ankle, in metres."""
        return float(self.bounds[1, 1])

    @property
    def tip(self) -> float:
        """Return how far the foot reaches in front of the ankle, in metres."""
        return float(-self.bounds[0, 1])

    @property
    def width(self) -> float:
        return float(np.ptp(self.bounds[:, 0]))

    @cached_property
    def outline(self) -> Floats:
        """Return a few (n, 4) points that stand for `points`: the side profile, along the middle and both edges."""
        hull = self.points[ConvexHull(self.points[:, 1:3], qhull_options="QJ").vertices]
        hull = np.vstack([hull, hull[:1]])
        arc_lengths = rotations.distances_along(hull[:, 1:3])
        even = np.linspace(0, arc_lengths[-1], 4 + int(arc_lengths[-1] / (OUTLINE_SPACING * self.size)))
        side = np.column_stack([np.interp(even, arc_lengths, column) for column in hull.T])
        corners = hull[
            np.unique((np.column_stack([np.sin(PITCHES[::10]), np.cos(PITCHES[::10])]) @ hull[:, 1:3].T).argmin(axis=1))
        ]
        side = np.vstack([side, corners])
        near = np.abs(self.points[:, 1] - side[:, 1:2]) < SLICE_SHARE * (self.tip + self.heel)
        lows, highs = (
            pick(np.where(near, self.points[:, 0], fill), axis=1)
            for pick, fill in ((np.min, np.inf), (np.max, -np.inf))
        )
        lows, highs = np.where(near.any(axis=1), [lows, highs], self.bounds[:, :1])
        return np.vstack([np.column_stack([lows + share * (highs - lows), side[:, 1:]]) for share in OUTLINE_LANES])

    def bends(self, pitches: Floats) -> Floats:
        """Return the bend that keeps the toes flat on the ground at each pitch, within their range."""
        return np.clip(pitches, 0, MOST_BEND * (self.ball is not None))

    def posed(self, points: Floats, pitches: Floats, bends: Floats) -> Floats:
        """Return (n, 4) points as (poses, n, 3) offsets from the ankle, skinned for each pitch and bend of the toes."""
        bent = np.broadcast_to(points[:, :3], (len(pitches), len(points), 3))
        if self.ball is not None:
            lifted = (points[:, :3] - self.ball) @ rotations.transposed(pitched(-bends)) + self.ball
            bent = bent + points[:, 3:] * (lifted - bent)
        return (bent - self.ankle) @ rotations.transposed(pitched(pitches))

    def lowest(self, ups: Floats, bends: Floats) -> Floats:
        """Return the signed height of the outline's lowest point above the ankle, for each pose.

        `ups` are the (poses, 3) upward directions in the foot's own axes.
        """
        heights = ups @ (self.outline[:, :3] - self.ankle).T
        if self.ball is not None:
            changes = rotations.rotate(pitched(bends), ups) - ups
            heights += changes @ ((self.outline[:, :3] - self.ball) * self.outline[:, 3:]).T
        return heights.min(axis=1)

    def ankle_at(self, pitches: Floats) -> Floats:
        """Return the ankle's (..., 3) positions when the foot has rolled to some pitches without slipping."""
        return np.stack([np.interp(pitches, PITCHES, column) for column in self._rolled.T], axis=-1)

    @cached_property
    def _rolled(self) -> Floats:
        """Return the ankle's position at each of `PITCHES`.

        The foot rolls on the lowest point of its skin, or turns about its ball with the toes flat.
        """
        skin = self.posed(self.points, PITCHES, self.bends(PITCHES))
        lowest = skin[np.arange(len(PITCHES)), skin[..., 2].argmin(axis=1)]
        travel = np.append(0, ((lowest[1:, 2] + lowest[:-1, 2]) / 2 * np.diff(PITCHES)).cumsum())
        ankles = np.column_stack([0 * travel, travel - np.interp(0, PITCHES, travel), -lowest[:, 2]])
        if self.ball is not None:
            up = PITCHES > 0
            hinged = self.ball + pitched(PITCHES[up]) @ (self.ankle - self.ball)
            ankles[up] = np.column_stack(
                [hinged[:, :2], np.maximum(hinged[:, 2], ankles[up, 2] - BALL_SINK * self.size)]
            )
        return ankles
