"""Turn what the animator points at into goals for the fingertips."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.roles import SIDES
from ..body.sampling import HandGoal
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import queries, rotations
from ..geometry.rotations import length, unit
from ..geometry.tree import TriangleTree

STANDOFF = 0.0025  # metres in an adult between a fingertip and the surface that it touches (tuned)
TWO_HAND_OFFSET = 0.012  # metres in an adult from the target to each fingertip when both hands reach (tuned)
ALIGNED_TWO_HAND_OFFSET = 0.06  # the same distance when both hands align with the target (tuned)
INSET = 0.035  # metres in an adult from an edge, since people touch a face and not its very edge (tuned)
MAX_SURFACE_POINTS = 6  # points of a surface that are tried (tuned)


@dataclass(frozen=True, eq=False)
class Target:
    """Something to reach for: a point, or a surface that may be touched anywhere."""

    point: Floats  # in the world; for a surface, its middle
    surface: TriangleTree | None = None
    rotation: Floats | None = None  # (3, 3) axes to align with: the fingers go along -Y, and the palm faces -Z
    name: str = ""

    def is_same(self, other: "Target") -> bool:
        """Tell whether another target has exactly the same point, rotation and surface."""

        def numbers(target: Target) -> Floats:
            parts = target.point, target.rotation, target.surface and target.surface.triangles
            return np.concatenate([part.ravel() for part in parts if part is not None])

        return np.array_equal(numbers(self), numbers(other))

    @property
    def in_words(self) -> str:
        """The target's name for messages."""
        return f"'{self.name}'" if self.name else "the target"


def touch_points(space: BodySpace, target: Target, sides: tuple[str, ...]) -> Iterator[Floats]:
    """Yield the points at which to try touching a target, the best first."""
    if target.surface is None:
        yield target.point
        return
    shoulder = shoulders(space, sides)
    inset = INSET * space.size
    nearest = queries.nearest(target.surface, shoulder, 1e15).point[0]
    inward = nearest + unit(target.point - nearest) * min(2 * inset, float(length(target.point - nearest)))
    seen = queries.first_crossing(target.surface, shoulder, inward)
    first = seen.point[0] if seen.found[0] else nearest
    yield first
    # Then try points from all round the surface: near ones first, and none beside one that was already tried.
    around = unit(np.random.default_rng(0).normal(size=(96, 3))) * np.repeat([0.15, 0.35, 0.7], 32)[:, None]
    points = queries.nearest(target.surface, nearest + around * space.size, 1e15).point
    hidden = queries.first_crossing(space.tree, shoulder, points).distance < length(points - shoulder) - inset
    tried = [first]
    for point in points[np.argsort(length(points - shoulder) + 0.3 * space.size * hidden)]:
        if len(tried) < MAX_SURFACE_POINTS and length(np.array(tried) - point).min() > 3 * inset:
            tried.append(point)
            yield point


def hand_goals(space: BodySpace, target: Target, touch_point: Floats, sides: tuple[str, ...]) -> dict[str, HandGoal]:
    """Return the goal of each of the hands that touch a target at one point."""
    goals = {}
    apart = TWO_HAND_OFFSET if target.rotation is None else ALIGNED_TWO_HAND_OFFSET
    for side in sides:
        left = space.stance.heading[:, 0] if target.rotation is None else target.rotation[:, 0]
        point = touch_point + left * MIRRORS[side] * apart * space.size * (len(sides) - 1)
        if target.surface is not None:
            point = queries.nearest(target.surface, point, 1e15).point[0]
        rotation = None
        if target.rotation is not None:
            fingers = -target.rotation[:, 1]
            palm = -target.rotation[:, 2]
            rotation = rotations.from_axes(fingers, rotations.cross(fingers, MIRRORS[side] * palm))
        goals[side] = HandGoal(_off_the_surface(space, point, shoulders(space, (side,))), rotation)
    return goals


def sides_by_nearness(space: BodySpace, target: Target) -> list[str]:
    """Return both sides, the one to try first in front. A tie goes to a hand that is already out, or to the right."""

    def distance(side: str) -> float:
        touch_point = next(touch_points(space, target, (side,)))
        tip = space.body.fingertip(space.start_frames, side)
        return float(
            length(touch_point - shoulders(space, (side,)))
            + 0.15 * length(touch_point - tip)
            + 0.02 * space.size * MIRRORS[side]
        )

    return sorted(SIDES, key=distance)


def shoulders(space: BodySpace, sides: tuple[str, ...]) -> Floats:
    """Return the mean position of the given sides' shoulders in the start pose."""
    joints = [space.body.skeleton.index[f"upper_arm.{side}"] for side in sides]
    return space.start_frames[joints, :, 3].mean(axis=0)


def _off_the_surface(space: BodySpace, point: Floats, shoulder: Floats) -> Floats:
    """Return a point that is on a surface moved just off it, and any other point as it is.

    The side with more clearance and in view of the shoulder is chosen, since a mesh's normals cannot be trusted.
    """
    standoff, far = STANDOFF * space.size, 0.4 * space.size
    hit = queries.nearest(space.tree, point, standoff)
    if not hit.found[0]:
        return point
    closest = hit.point[0]
    normal = queries.normals(space.tree.triangles[hit.triangle])[0]
    if hit.distance[0] > 0.2 * standoff:
        return closest + unit(point - closest) * standoff
    directions = np.array([normal, -normal])
    starts = closest + directions * 0.2 * standoff
    clearance = queries.first_crossing(space.tree, starts, starts + directions * far).distance
    in_view = ~queries.first_crossing(space.tree, starts, shoulder).found
    return (
        closest
        + directions[(clearance + far * (in_view + 0.1 * (directions @ unit(shoulder - closest)))).argmax()] * standoff
    )
