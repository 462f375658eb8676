"""The space round a given motion, in which some limbs are free and the rest of the body plays on.

Its first coordinate is the share of the time that is left (Shapiro, Kallmann and Faloutsos, 2007).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.bones import with_descendants
from ..body.coordinates import INDEX, START_BLEND, TRUNK, Coordinates, between_rows, indices, table
from ..body.kinematics import ANGLES, LIFT, UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import loosen
from ..geometry.rotations import length
from ..manipulation.focused_space import FocusedSpace
from ..manipulation.path_query import PathQuery
from ..repeatable import power
from ..search.space import Space

# A leg's coordinates are changes to the given motion. Each has its joint from the thigh on, its axis, its range in
# radians, its lever in an adult's metres, and its value in a leg that is drawn up.
LEG = np.array(
    [
        (0, 0, -1.5, 0.5, 0.85, -0.9),  # the hip's flexion is negative
        (0, 1, -0.6, 0.6, 0.85, 0.0),
        (0, 2, -0.4, 0.4, 0.3, 0.0),
        (1, 0, 0.0, 1.9, 0.5, 1.5),
        (2, 0, -0.5, 0.5, 0.2, -0.1),
    ]
)
SINKING = 0.2  # metres in an adult for a radian of the knee
DUCKING = table({"hip_lean": 0.25, "spine_lean": 0.3, "head_nod": 0.1})  # what else that radian does
PLACE_RANGES = np.array([(-0.16, -0.16, 0.0), (0.16, 0.16, 1.8)])  # of the pelvis' two shifts, and of the knee
_PLACE = indices(TRUNK[:3])
ROOM = 0.02  # radians between a given motion and limits that have been widened to hold it
LEAST_SPREAD, MOST_SPREAD = 0.04, 0.35  # metres in an adult by which a sample strays from the given motion


def upper_space(whole: BodySpace, frames: Floats, free: Ints) -> BodySpace:
    """With the usual coordinates, of which only some are free.

    The pelvis' shifts are from where the given motion has it, and the knee ducks. The legs go along rigidly.
    """
    (stance, channels), usual = loosen(whole.body.skeleton, frames), whole.coordinates
    matrix, given = np.zeros_like(usual.matrix), np.tile(usual.start, (len(frames), 1))
    matrix[free] = usual.matrix[free]
    given[:, free] = (channels - usual.offset) @ np.linalg.pinv(matrix[free])
    given[:, _PLACE] = 0
    if INDEX["knee"] in free:
        matrix[INDEX["knee"]] = DUCKING @ usual.matrix
        matrix[INDEX["knee"], LIFT] = -SINKING * whole.size
    bounds = np.array([given.min(axis=0), given.max(axis=0)])
    bounds[0, free] = np.minimum(usual.bounds[0], bounds[0] - ROOM)[free]
    bounds[1, free] = np.maximum(usual.bounds[1], bounds[1] + ROOM)[free]
    if INDEX["knee"] in free:  # or it would lean back as it ducks
        bounds[0, DUCKING > 0] = np.maximum(bounds[0], given.min(axis=0) - ROOM)[DUCKING > 0]
    bounds[:, _PLACE] = PLACE_RANGES * (whole.size, whole.size, 1) * np.isin(_PLACE, free)
    kept = np.isin(usual.ellipse_axes, free).all(axis=1)
    ellipses = usual.ellipses[kept]
    ellipses[:, 2:] *= np.maximum(usual.ellipse_radii(given)[:, kept].max(axis=0) + ROOM, 1)[:, None]
    coordinates = Coordinates(matrix, 0 * usual.offset, given, bounds, usual.ellipse_axes[kept], ellipses, usual.levers)
    return _along(replace(whole, stance=stance, coordinates=coordinates), frames, channels)


def leg_space(whole: BodySpace, frames: Floats, foot: int) -> BodySpace:
    (stance, channels), count = loosen(whole.body.skeleton, frames), 1 + len(LEG)
    matrix = np.zeros((count, channels.shape[1]))
    matrix[np.arange(1, count), (ANGLES + 3 * (foot - 2 + LEG[:, 0]) + LEG[:, 1]).astype(int)] = 1
    bounds, levers = np.vstack([(0, 1), LEG[:, 2:4]]).T.copy(), np.append(0, LEG[:, 4] * whole.size)
    ellipses = np.empty((0, 2), np.int64), np.empty((0, 4))
    coordinates = Coordinates(matrix, 0 * channels[0], np.zeros((len(frames), count)), bounds, *ellipses, levers)
    return _along(replace(whole, stance=stance, coordinates=coordinates), frames, channels)


def _along(space: BodySpace, frames: Floats, channels: Floats) -> BodySpace:
    """Make time a coordinate, and check only what the free coordinates move. Balance is the animator's affair."""
    old = space.coordinates
    given, bounds, levers = old.given.copy(), old.bounds.copy(), old.levers.copy()
    given[:, START_BLEND], bounds[:, START_BLEND] = np.linspace(1, 0, len(frames)), (0, 1)
    coordinates = replace(old, given=given, bounds=bounds, levers=levers, base_motion=channels - given @ old.matrix)
    space = replace(space, coordinates=coordinates, balance=replace(space.balance, support=np.empty((0, 3))))
    held = np.tile(given[0], (len(frames), 1))
    held[:, START_BLEND] = given[:, START_BLEND]
    # How fast the rest of the body moves, which sets how closely an edge is checked.
    levers[START_BLEND] = 0.1 * space.size + length(np.diff(space.frames(held)[..., 3], axis=0)).max() * (
        len(frames) - 1
    )
    watched = moved_joints(space)
    watched[1:UPPER_BODY] &= not watched[0]
    first, last = space.frames(given[[0, -1]])  # not quite the given frames, if their bones stretch
    return watching(space.ending_in(first).ending_in(last), watched)


def moved_joints(space: BodySpace, free: Ints | slice = slice(None)) -> Bools:
    """Those that some coordinates move, or that any does."""
    moved = np.abs(space.coordinates.matrix[free, ANGLES:]).sum(axis=0).reshape(-1, 3).sum(axis=1) > 0
    return with_descendants(moved, space.body.skeleton.parents)


def watching(space: BodySpace, joints: Bools) -> BodySpace:
    """The space in which only some joints can collide. It is for an arm to avoid a leg, and not the other way round."""
    _, links, pairs = space.body.spheres
    ends = links[pairs, 0]
    kept = joints[ends].any(axis=1) & (joints[UPPER_BODY:].any() | (ends < UPPER_BODY).all(axis=1))
    allowed_contacts = space.allowed_contacts._replace(
        planted=space.allowed_contacts.planted | ~joints,
        pair_gaps=np.where(kept, space.allowed_contacts.pair_gaps, -1e3),
    )
    return replace(space, allowed_contacts=allowed_contacts)


@dataclass(frozen=True, eq=False)
class DetourQuery(PathQuery):
    """From the start of a given motion to its end. `busy` are the sides whose arms are free."""

    free_groups: Sequence[Ints]
    tips: list[int]

    is_planted: ClassVar[bool] = False

    @property
    def groups(self) -> Sequence[Ints]:
        return self.free_groups

    @property
    def leaders(self) -> list[int]:
        return self.tips

    def focused(self) -> Space:
        return _DetourSpace(self.space, self.goals, self.busy)


class _DetourSpace:
    """Sampled round the given motion, with legs drawn up and arms tucked in."""

    def __init__(self, space: BodySpace, goals: Floats, busy: Collection[str]) -> None:
        self.embed, self.is_valid, self.free_share = space.embed_travel, space.is_valid, space.free_share
        self._space, self._tucked = space, FocusedSpace(space, goals, busy) if busy else None

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        space, coordinates = self._space, self._space.coordinates
        times = rng.uniform(0.05, 0.95, count)
        q = between_rows(coordinates.given, times)
        spreads = LEAST_SPREAD * space.size * power(MOST_SPREAD / LEAST_SPREAD, rng.random((count, 1)))
        q += rng.normal(size=q.shape) * spreads / np.maximum(coordinates.levers, 0.4 * space.size)
        if q.shape[1] == 1 + len(LEG):
            q[:, 1:] += rng.random((count, 1)) * LEG[:, 5]
        elif ducks := coordinates.bounds[1, INDEX["knee"]]:
            q[:, INDEX["knee"]] = ducks * rng.random(count)
        if self._tucked:
            tucked = self._tucked.sample(rng, count)
            chosen = rng.random(count) < (0.3 if ducks else 0.7)
            q[chosen], times[chosen] = tucked[chosen], (0.5 * (1 - tucked[:, START_BLEND]) + 0.5 * times)[chosen]
        q[:, START_BLEND] = 1 - times
        return coordinates.clamp(q)
