"""From what the animator points at to places for the fingertips."""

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

# Metres in an adult.
STANDOFF = 0.0025  # of a fingertip from a surface that it touches
SIDE_BY_SIDE, PARALLEL = (
    0.012,
    0.06,
)  # from the target to each fingertip when both hands reach, and when both align
INSET = 0.035  # people touch a face, not its very edge
SURFACE_SPOTS = 6


@dataclass(frozen=True, eq=False)
class Target:
    """A point, or a surface to be touched anywhere."""

    point: Floats  # for a surface, its middle
    surface: TriangleTree | None = None
    rotation: Floats | None = None  # to align with: the fingers go along its -Y, and the palm faces its -Z
    name: str = ""

    def is_same(self, other: "Target") -> bool:
        def numbers(target: Target) -> Floats:
            parts = target.point, target.rotation, target.surface and target.surface.triangles
            return np.concatenate([part.ravel() for part in parts if part is not None])

        return np.array_equal(numbers(self), numbers(other))

    @property
    def in_words(self) -> str:
        return f"'{self.name}'" if self.name else "the target"


def spots(space: BodySpace, target: Target, sides: tuple[str, ...]) -> Iterator[Floats]:
    """Points at which to try touching a target, the best first."""
    if target.surface is None:
        yield target.point
        return
    shoulder, inset = shoulders(space, sides), INSET * space.size
    nearest = queries.nearest(target.surface, shoulder, 1e15).point[0]
    inward = nearest + unit(target.point - nearest) * min(2 * inset, float(length(target.point - nearest)))
    seen = queries.first_crossing(target.surface, shoulder, inward)
    first = seen.point[0] if seen.found[0] else nearest
    yield first
    # Then other places, seen from all round, near ones first and none beside one already tried.
    around = unit(np.random.default_rng(0).normal(size=(96, 3))) * np.repeat([0.15, 0.35, 0.7], 32)[:, None]
    points = queries.nearest(target.surface, nearest + around * space.size, 1e15).point
    hidden = queries.first_crossing(space.tree, shoulder, points).distance < length(points - shoulder) - inset
    tried = [first]
    for point in points[np.argsort(length(points - shoulder) + 0.3 * space.size * hidden)]:
        if len(tried) < SURFACE_SPOTS and length(np.array(tried) - point).min() > 3 * inset:
            tried.append(point)
            yield point


def hand_goals(space: BodySpace, target: Target, spot: Floats, sides: tuple[str, ...]) -> dict[str, HandGoal]:
    goals, apart = {}, SIDE_BY_SIDE if target.rotation is None else PARALLEL
    for side in sides:
        left = space.stance.heading[:, 0] if target.rotation is None else target.rotation[:, 0]
        point = spot + left * MIRRORS[side] * apart * space.size * (len(sides) - 1)
        if target.surface is not None:
            point = queries.nearest(target.surface, point, 1e15).point[0]
        rotation = None
        if target.rotation is not None:
            fingers, palm = -target.rotation[:, 1], -target.rotation[:, 2]
            rotation = rotations.aimed(fingers, rotations.cross(fingers, MIRRORS[side] * palm))
        goals[side] = HandGoal(_off_the_surface(space, point, shoulders(space, (side,))), rotation)
    return goals


def sides_by_nearness(space: BodySpace, target: Target) -> list[str]:
    """Both sides, the one to try first in front. In the middle that is the right, or a hand that is already out."""

    def distance(side: str) -> float:
        spot = next(spots(space, target, (side,)))
        tip = space.body.fingertip(space.start_frames, side)
        return float(
            length(spot - shoulders(space, (side,))) + 0.15 * length(spot - tip) + 0.02 * space.size * MIRRORS[side]
        )

    return sorted(SIDES, key=distance)


def shoulders(space: BodySpace, sides: tuple[str, ...]) -> Floats:
    joints = [space.body.skeleton.index[f"upper_arm.{side}"] for side in sides]
    return space.start_frames[joints, :, 3].mean(axis=0)


def _off_the_surface(space: BodySpace, point: Floats, shoulder: Floats) -> Floats:
    """A point on a surface, moved just off it on the side with more room. Normals are not to be trusted."""
    standoff, far = STANDOFF * space.size, 0.4 * space.size
    hit = queries.nearest(space.tree, point, standoff)
    if not hit.found[0]:
        return point
    foot, normal = hit.point[0], queries.normals(space.tree.triangles[hit.triangle])[0]
    if hit.distance[0] > 0.2 * standoff:
        return foot + unit(point - foot) * standoff
    ways = np.array([normal, -normal])
    starts = foot + ways * 0.2 * standoff
    room = queries.first_crossing(space.tree, starts, starts + ways * far).distance
    in_view = ~queries.first_crossing(space.tree, starts, shoulder).found
    return foot + ways[(room + far * (in_view + 0.1 * (ways @ unit(shoulder - foot)))).argmax()] * standoff
