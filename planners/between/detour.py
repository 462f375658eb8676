"""Build the space round a given motion, in which some limbs are free and the rest of the body plays on.

This is a configuration-time space (Shapiro, Kallmann and Faloutsos, 2007). Its first coordinate, `START_BLEND`, is the
share of the time that is left.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.bones import with_descendants
from ..body.coordinates import INDEX, START_BLEND, TRUNK, Coordinates, indices, interpolate_rows, table
from ..body.kinematics import ANGLES, LIFT, UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import floating_stance
from ..geometry.rotations import length
from ..manipulation.focused_space import FocusedSpace
from ..manipulation.path_query import PathQuery
from ..repeatable import power
from ..search.space import Space

# The coordinates of a free leg, which are changes to the given motion. Each row has the joint counted from the thigh,
# the axis, the two limits in radians, the lever in metres in an adult, and the value in a leg that is drawn up (tuned).
LEG_COORDINATES = np.array(
    [
        (0, 0, -1.5, 0.5, 0.85, -0.9),  # the hip's flexion is negative
        (0, 1, -0.6, 0.6, 0.85, 0.0),
        (0, 2, -0.4, 0.4, 0.3, 0.0),
        (1, 0, 0.0, 1.9, 0.5, 1.5),
        (2, 0, -0.5, 0.5, 0.2, -0.1),
    ]
)
DUCK_SINK = 0.2  # metres in an adult by which the pelvis sinks for each radian of the knee coordinate (tuned)
# Radians by which the trunk and the head lean for each radian of the knee coordinate (tuned).
DUCK_LEAN = table({"hip_lean": 0.25, "spine_lean": 0.3, "head_nod": 0.1})
# The lower and upper limits of the pelvis' two shifts in metres in an adult, and of the knee in radians (tuned).
PELVIS_LIMITS = np.array([(-0.16, -0.16, 0.0), (0.16, 0.16, 1.8)])
_PELVIS = indices(TRUNK[:3])  # the indices of those three coordinates
LIMIT_MARGIN = 0.02  # radians between a given motion and joint limits that have been widened to hold it (tuned)
MIN_SPREAD = 0.04  # metres in an adult of the smallest standard deviation round the given motion (tuned)
MAX_SPREAD = 0.35  # metres in an adult of the largest standard deviation round the given motion (tuned)


def upper_space(whole: BodySpace, frames: Floats, free: Ints) -> BodySpace:
    """Return the space round the motion `frames` in which the coordinates with the indices `free` may change.

    The pelvis' shifts count from where the given motion has it, and the knee coordinate ducks. The legs go along
    rigidly with the pelvis.
    """
    stance, channels = floating_stance(whole.body.skeleton, frames)
    usual = whole.coordinates
    matrix = np.zeros_like(usual.matrix)
    given = np.tile(usual.start, (len(frames), 1))
    matrix[free] = usual.matrix[free]
    given[:, free] = (channels - usual.offset) @ np.linalg.pinv(matrix[free])
    given[:, _PELVIS] = 0
    if INDEX["knee"] in free:
        matrix[INDEX["knee"]] = DUCK_LEAN @ usual.matrix
        matrix[INDEX["knee"], LIFT] = -DUCK_SINK * whole.size
    bounds = np.array([given.min(axis=0), given.max(axis=0)])
    bounds[0, free] = np.minimum(usual.bounds[0], bounds[0] - LIMIT_MARGIN)[free]
    bounds[1, free] = np.maximum(usual.bounds[1], bounds[1] + LIMIT_MARGIN)[free]
    # Without this limit, the body could lean back as it ducks.
    if INDEX["knee"] in free:
        bounds[0, DUCK_LEAN > 0] = np.maximum(bounds[0], given.min(axis=0) - LIMIT_MARGIN)[DUCK_LEAN > 0]
    bounds[:, _PELVIS] = PELVIS_LIMITS * (whole.size, whole.size, 1) * np.isin(_PELVIS, free)
    kept = np.isin(usual.ellipse_axes, free).all(axis=1)
    ellipses = usual.ellipses[kept]
    ellipses[:, 2:] *= np.maximum(usual.ellipse_radii(given)[:, kept].max(axis=0) + LIMIT_MARGIN, 1)[:, None]
    coordinates = Coordinates(
        matrix, 0 * usual.offset, given, bounds, usual.ellipse_axes[kept], ellipses, usual.lever_arms
    )
    return _with_time_coordinate(replace(whole, stance=stance, coordinates=coordinates), frames, channels)


def leg_space(whole: BodySpace, frames: Floats, foot: int) -> BodySpace:
    """Return the space round the motion `frames` in which only the leg of the joint `foot` may change."""
    stance, channels = floating_stance(whole.body.skeleton, frames)
    count = 1 + len(LEG_COORDINATES)
    matrix = np.zeros((count, channels.shape[1]))
    matrix[
        np.arange(1, count), (ANGLES + 3 * (foot - 2 + LEG_COORDINATES[:, 0]) + LEG_COORDINATES[:, 1]).astype(int)
    ] = 1
    bounds = np.vstack([(0, 1), LEG_COORDINATES[:, 2:4]]).T.copy()
    lever_arms = np.append(0, LEG_COORDINATES[:, 4] * whole.size)
    ellipses = np.empty((0, 2), np.int64), np.empty((0, 4))
    coordinates = Coordinates(matrix, 0 * channels[0], np.zeros((len(frames), count)), bounds, *ellipses, lever_arms)
    return _with_time_coordinate(replace(whole, stance=stance, coordinates=coordinates), frames, channels)


def _with_time_coordinate(space: BodySpace, frames: Floats, channels: Floats) -> BodySpace:
    """Return a space with time as a coordinate, which checks only the joints that its coordinates move.

    Balance is not checked, since it is up to the animator.
    """
    old = space.coordinates
    given = old.given.copy()
    bounds = old.bounds.copy()
    lever_arms = old.lever_arms.copy()
    given[:, START_BLEND] = np.linspace(1, 0, len(frames))
    bounds[:, START_BLEND] = (0, 1)
    coordinates = replace(
        old, given=given, bounds=bounds, lever_arms=lever_arms, base_motion=channels - given @ old.matrix
    )
    space = replace(space, coordinates=coordinates, balance=replace(space.balance, support=np.empty((0, 3))))
    held = np.tile(given[0], (len(frames), 1))
    held[:, START_BLEND] = given[:, START_BLEND]
    # The lever of time is how fast the rest of the body moves, which sets how closely an edge is checked.
    fastest = length(np.diff(space.frames(held)[..., 3], axis=0)).max()
    lever_arms[START_BLEND] = 0.1 * space.size + fastest * (len(frames) - 1)
    watched = moved_joints(space)
    watched[1:UPPER_BODY] &= not watched[0]
    # The space's end poses differ a little from the given frames if those stretch their bones.
    first, last = space.frames(given[[0, -1]])
    return checking_only(space.ending_in(first).ending_in(last), watched)


def moved_joints(space: BodySpace, free: Ints | slice = slice(None)) -> Bools:
    """Return a mask of the joints that the coordinates `free` move. By default all coordinates count."""
    moved = np.abs(space.coordinates.matrix[free, ANGLES:]).sum(axis=0).reshape(-1, 3).sum(axis=1) > 0
    return with_descendants(moved, space.body.skeleton.parents)


def checking_only(space: BodySpace, joints: Bools) -> BodySpace:
    """Return a space in which only the joints of a mask can collide.

    If the mask has only legs, they are not checked against the upper body: an arm must avoid a leg, and not the other
    way round.
    """
    _, links, pairs = space.body.spheres
    ends = links[pairs, 0]
    kept = joints[ends].any(axis=1) & (joints[UPPER_BODY:].any() | (ends < UPPER_BODY).all(axis=1))
    allowed_contacts = space.allowed_contacts._replace(
        unchecked=space.allowed_contacts.unchecked | ~joints,
        pair_gaps=np.where(kept, space.allowed_contacts.pair_gaps, -1e3),
    )
    return replace(space, allowed_contacts=allowed_contacts)


@dataclass(frozen=True, eq=False)
class DetourQuery(PathQuery):
    """A request for a path from the start of a given motion to its end. `busy` has the sides whose arms are free."""

    free_groups: Sequence[Ints]  # the groups of coordinate indices that may change
    tips: list[int]  # the end joints of the free limbs

    uses_memory: ClassVar[bool] = False

    @property
    def groups(self) -> Sequence[Ints]:
        return self.free_groups

    @property
    def end_effectors(self) -> list[int]:
        return self.tips

    def focused(self) -> Space:
        return _DetourSpace(self.space, self.goals, self.busy)


class _DetourSpace:
    """The `Space` in which a detour is searched."""

    def __init__(self, space: BodySpace, goals: Floats, busy: Collection[str]) -> None:
        self.embed = space.embed_travel
        self.is_valid = space.is_valid
        self.free_share = space.free_share
        self._space = space
        self._tucked = FocusedSpace(space, goals, busy) if busy else None

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Return `count` postures round the given motion at random times, with legs drawn up or arms tucked in."""
        space = self._space
        coordinates = self._space.coordinates
        times = rng.uniform(0.05, 0.95, count)
        q = interpolate_rows(coordinates.given, times)
        spreads = MIN_SPREAD * space.size * power(MAX_SPREAD / MIN_SPREAD, rng.random((count, 1)))
        q += rng.normal(size=q.shape) * spreads / np.maximum(coordinates.lever_arms, 0.4 * space.size)
        if q.shape[1] == 1 + len(LEG_COORDINATES):
            q[:, 1:] += rng.random((count, 1)) * LEG_COORDINATES[:, 5]
        elif ducks := coordinates.bounds[1, INDEX["knee"]]:
            q[:, INDEX["knee"]] = ducks * rng.random(count)
        if self._tucked:
            tucked = self._tucked.sample(rng, count)
            chosen = rng.random(count) < (0.3 if ducks else 0.7)
            q[chosen] = tucked[chosen]
            times[chosen] = (0.5 * (1 - tucked[:, START_BLEND]) + 0.5 * times)[chosen]
        q[:, START_BLEND] = 1 - times
        return coordinates.clamp(q)
