"""The configuration space of a rigid shape among scenery."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from ..arrays import Floats
from ..compiled import unchecked
from ..geometry import rotations
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.yaws import turned, wrapped
from ..repeatable import arctan2
from .drape import UNDRAPED, Drape, lay_each
from .sweep import SweepTolerances, free_length

PLACE, TURN = np.arange(3), np.arange(3, 6)
BACKING_OFF = 0.85  # of the way to a collision, since a node that touches can hardly be left again
LEVER = 0.7  # of the reach: what a radian counts for
NOTHING = build_tree(np.empty((0, 3, 3)))


@dataclass(frozen=True, eq=False)
class RigidSpace:
    """A `Space` of poses as `sweep` has them. Its lines are checked exactly, but for half of `fit.finest`.

    A draped one is searched by place and heading alone. `lying` fills in the rest of such poses: a height, and a level
    rotation vector that tilts the shape after it has turned about Z.
    """

    body: TriangleTree  # round its pivot
    scenery: TriangleTree
    fit: SweepTolerances
    bounds: Floats  # (2, 6) of the samples. A coordinate that cannot change has the same in both rows
    ground: TriangleTree = NOTHING
    drape: Drape = UNDRAPED
    sampler: Callable[[np.random.Generator, int], Floats] | None = None
    _ends: Floats = field(default_factory=lambda: np.empty((2, 6)))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        if self.sampler:
            return np.clip(self.sampler(rng, count), *self.bounds)
        return rng.uniform(self.bounds[0], self.bounds[1], (count, 6))

    def embed(self, configurations: Floats) -> Floats:
        return configurations * self.scales

    def is_valid(self, q: Floats) -> bool:
        self._ends[0] = q
        return self.follow(self._ends, 1) == 0

    def free_share(self, start: Floats, end: Floats) -> float:
        self._ends[0], self._ends[1] = start, end
        share = self.follow(self._ends, 2)
        return share if share == 1 else max(BACKING_OFF * share, 0.0)

    def fall(self, frame: Floats, path: Floats) -> float:
        """The share of a way that it can go from a (3, 4) frame until it touches, or -1. It must be `undraped`."""
        self.fit.base[0], self._ends[:] = frame[:, :3], 0
        share = 0.0
        for space in self, self._creeping:  # a long step that lands just on a surface is taken back whole
            self._ends[:, :3] = frame[:, 3] + np.outer((share, 1), path)
            if not 0 <= (gain := space.follow(self._ends, 2)) < 1:
                return gain
            share += gain * (1 - share)
        return share

    def is_clear(self, line: Floats) -> bool:
        """Whether all of (n, 6) poses can be followed."""
        return self.follow(np.ascontiguousarray(line), len(line)) == len(line) - 1

    def blocked(self, line: Floats) -> list[int]:
        """The poses from which the next cannot be reached."""
        line, found = np.ascontiguousarray(line), [-1]
        while (first := found[-1] + 1) < len(line) - 1:
            found.append(first + int(max(self.follow(line[first:], len(line) - first), 0)))
        return [index for index in found[1:] if index < len(line) - 1]

    def frames(self, poses: Floats) -> Floats:
        """(n, 3, 4) frames of the pivot."""
        if self.is_draped:
            turns = rotations.from_vector(poses[:, 3:6] * (1, 1, 0)) @ turned(poses[:, 5])
        else:
            turns = rotations.from_vector(poses[:, 3:6])
        return rotations.frame(turns @ self.fit.base[0], poses[:, :3])

    @property
    def is_draped(self) -> bool:
        return len(self.drape.heights) > 0

    def lying(self, poses: Floats) -> Floats:
        """(n, 6) poses as they lie on the ground, if it is draped."""
        if not self.is_draped:
            return poses[:, :6]
        frames = np.ascontiguousarray(self.frames(poses[:, :6] * (1, 1, 1, 0, 0, 1)))
        lay_each(self.drape, frames)
        return self.poses_of(frames, poses[:, 5])

    def poses_of(self, frames: Floats, headings: Floats) -> Floats:
        """Of a draped shape in (n, 3, 4) frames, each within half a turn of a heading."""
        turns = frames[..., :3] @ self.fit.base[0].T
        tilts = rotations.arc(np.broadcast_to(rotations.Z, (len(turns), 3)), turns[..., 2])
        level = rotations.transposed(tilts) @ turns
        headings = headings + wrapped(arctan2(level[:, 1, 0], level[:, 0, 0]) - headings)
        return np.column_stack([frames[..., 3], rotations.to_vector(tilts)[:, :2], headings])

    def undraped(self) -> "RigidSpace":
        """For poses that are given whole. Its `fit.base` is its own, to be set."""
        return replace(self, drape=UNDRAPED, fit=self.fit._replace(base=self.fit.base.copy()))

    def against_ground(self, min_step: float) -> "RigidSpace":
        """Undraped, with the ground as its scenery and no margin."""
        space = self.undraped()
        return replace(space, scenery=self.ground, fit=space.fit._replace(margin=0.0, min_step=float(min_step)))

    def keeping(self, margin: float) -> "RigidSpace":
        return replace(self, fit=self.fit._replace(margin=float(margin)))

    def loosened(self, share: float) -> "RigidSpace":
        """With a share of every margin, and of the ground that it needs."""
        rest_points, feet = self.fit.rest_points * (1, 1, 1, share), self.fit.feet
        feet = share * feet + (1 - share) * feet.sum(axis=0) / max(len(feet), 1)
        return replace(self, fit=self.fit._replace(margin=share * self.fit.margin, rest_points=rest_points, feet=feet))

    @cached_property
    def _creeping(self) -> "RigidSpace":
        return replace(self, fit=self.fit._replace(max_step=5 * self.fit.min_step))

    @cached_property
    def scales(self) -> Floats:
        return np.repeat([1.0, LEVER * self.fit.reach], 3)

    @cached_property
    def follow(self) -> Callable[[Floats, int], float]:
        """`sweep.free_length`, for contiguous poses and their count."""
        fixed = self.body, self.scenery, self.ground, self.drape, self.fit
        return partial(_unchecked(), *fixed)


def fit_of(base: Floats, bounding_radius: float, min_step: float, longest: float) -> SweepTolerances:
    """With no margin, no places of rest and no need of ground."""
    none, base = np.empty((0, 4)), np.array(base, float, order="C")[None]
    return SweepTolerances(
        base, none, none, np.zeros(1, np.int64), float(bounding_radius), 0.0, float(min_step), float(longest)
    )


@cache
def _unchecked() -> Callable[..., float]:
    tolerances = fit_of(np.eye(3), 1, 1, 1)
    return unchecked(free_length, NOTHING, NOTHING, NOTHING, UNDRAPED, tolerances, np.empty((2, 6)), 1)
