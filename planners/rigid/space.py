"""The configuration space of a rigid shape among static obstacles."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from ..arrays import Floats
from ..compiled import unchecked
from ..geometry import rotations
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.yaws import wrapped, yaw_matrix
from ..repeatable import arctan2
from .drape import UNDRAPED, Drape, drape_each
from .sweep import SweepTolerances, free_length

POSITION = np.arange(3)  # the coordinates of a pose that are the pivot's position
ROTATION = np.arange(3, 6)  # the coordinates that are its rotation vector
# The share of the way to a collision that counts as free, as a node that touches is hard to leave; tuned.
BACKING_OFF = 0.85
RADIAN_WEIGHT = 0.7  # bounding radii that a radian counts for in the metric; tuned
EMPTY_TREE = build_tree(np.empty((0, 3, 3)))


@dataclass(frozen=True, eq=False)
class RigidSpace:
    """A `Space` of poses as `sweep` defines them. Lines are checked exactly, but for half of the shortest step.

    A draped space is searched by position and heading alone. `lying` fills in the rest of such a pose: a height, and a
    level rotation vector that tilts the shape after it has turned about Z.
    """

    body: TriangleTree  # the shape, with its pivot at the origin
    scenery: TriangleTree  # the obstacles
    tolerances: SweepTolerances
    bounds: Floats  # (2, 6) of the samples. A coordinate that cannot change has the same in both rows
    ground: TriangleTree = EMPTY_TREE  # what supports a car or a sliding object
    drape: Drape = UNDRAPED
    # Gives (count, 6) poses; with None they are uniform.
    sampler: Callable[[np.random.Generator, int], Floats] | None = None
    _ends: Floats = field(default_factory=lambda: np.empty((2, 6)))  # scratch space for two poses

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

    def fall(self, frame: Floats, displacement: Floats) -> float:
        """Return the share of a displacement that the shape can go from a (3, 4) frame until it touches.

        The result is -1 if the shape is not free to begin with. This overwrites the base rotation, so the space must
        come from `undraped`.
        """
        self.tolerances.base[0] = frame[:, :3]
        self._ends[:] = 0
        share = 0.0
        # A long step that lands just on a surface is taken back whole, so short steps finish the fall.
        for space in self, self._with_short_steps:
            self._ends[:, :3] = frame[:, 3] + np.outer((share, 1), displacement)
            if not 0 <= (gain := space.follow(self._ends, 2)) < 1:
                return gain
            share += gain * (1 - share)
        return share

    def is_clear(self, line: Floats) -> bool:
        """Tell whether a polyline of (n, 6) poses is free from end to end."""
        return self.follow(np.ascontiguousarray(line), len(line)) == len(line) - 1

    def blocked(self, line: Floats) -> list[int]:
        """Return the indices of the poses of a polyline from which the next pose cannot be reached."""
        line = np.ascontiguousarray(line)
        found = [-1]
        while (first := found[-1] + 1) < len(line) - 1:
            found.append(first + int(max(self.follow(line[first:], len(line) - first), 0)))
        return [index for index in found[1:] if index < len(line) - 1]

    def frames(self, poses: Floats) -> Floats:
        """Return the (n, 3, 4) frames of the pivot in some poses."""
        if self.is_draped:
            turns = rotations.from_vector(poses[:, 3:6] * (1, 1, 0)) @ yaw_matrix(poses[:, 5])
        else:
            turns = rotations.from_vector(poses[:, 3:6])
        return rotations.frame(turns @ self.tolerances.base[0], poses[:, :3])

    @property
    def bounding_radius(self) -> float:
        """Return the metres from the shape's pivot to its furthest vertex."""
        return self.tolerances.bounding_radius

    @property
    def is_draped(self) -> bool:
        """Tell whether the shape is draped over uneven ground."""
        return len(self.drape.heights) > 0

    def lying(self, poses: Floats) -> Floats:
        """Return (n, 6) poses as they lie on the ground, or unchanged if the space is not draped."""
        if not self.is_draped:
            return poses[:, :6]
        frames = np.ascontiguousarray(self.frames(poses[:, :6] * (1, 1, 1, 0, 0, 1)))
        drape_each(self.drape, frames)
        return self.poses_of(frames, poses[:, 5])

    def poses_of(self, frames: Floats, headings: Floats) -> Floats:
        """Return the (n, 6) poses of a draped shape in (n, 3, 4) frames, each within half a turn of a given heading."""
        turns = frames[..., :3] @ self.tolerances.base[0].T
        tilts = rotations.shortest_arc(np.broadcast_to(rotations.Z, (len(turns), 3)), turns[..., 2])
        level = rotations.transposed(tilts) @ turns
        headings = headings + wrapped(arctan2(level[:, 1, 0], level[:, 0, 0]) - headings)
        return np.column_stack([frames[..., 3], rotations.to_vector(tilts)[:, :2], headings])

    def undraped(self) -> "RigidSpace":
        """Return the space for poses whose height and tilt are given. It has its own copy of the base rotation."""
        return replace(self, drape=UNDRAPED, tolerances=self.tolerances._replace(base=self.tolerances.base.copy()))

    def against_ground(self, min_step: float) -> "RigidSpace":
        """Return an undraped space whose only obstacle is the ground, with no margin and some shortest step."""
        space = self.undraped()
        return replace(
            space, scenery=self.ground, tolerances=space.tolerances._replace(margin=0.0, min_step=float(min_step))
        )

    def with_margin(self, margin: float) -> "RigidSpace":
        """Return the same space with another margin, in metres."""
        return replace(self, tolerances=self.tolerances._replace(margin=float(margin)))

    def loosened(self, share: float) -> "RigidSpace":
        """Return the space with a share of every margin, and with its support points drawn together to that share."""
        rest_points = self.tolerances.rest_points * (1, 1, 1, share)
        support_points = self.tolerances.support_points
        support_points = share * support_points + (1 - share) * support_points.sum(axis=0) / max(len(support_points), 1)
        tolerances = self.tolerances._replace(
            margin=share * self.tolerances.margin, rest_points=rest_points, support_points=support_points
        )
        return replace(self, tolerances=tolerances)

    @cached_property
    def _with_short_steps(self) -> "RigidSpace":
        """Return the same space with very short steps."""
        return replace(self, tolerances=self.tolerances._replace(max_step=5 * self.tolerances.min_step))

    @cached_property
    def scales(self) -> Floats:
        """Return the weight of each of the six coordinates in the metric."""
        return np.repeat([1.0, RADIAN_WEIGHT * self.tolerances.bounding_radius], 3)

    @cached_property
    def follow(self) -> Callable[[Floats, int], float]:
        """Return `sweep.free_length` for this space, as a function of contiguous poses and their count."""
        fixed = self.body, self.scenery, self.ground, self.drape, self.tolerances
        return partial(_unchecked(), *fixed)


def plain_tolerances(base: Floats, bounding_radius: float, min_step: float, max_step: float) -> SweepTolerances:
    """Return the tolerances for a sweep with no margin, no rest points and no need of ground."""
    none = np.empty((0, 4))
    base = np.array(base, float, order="C")[None]
    return SweepTolerances(
        base, none, none, np.zeros(1, np.int64), float(bounding_radius), 0.0, float(min_step), float(max_step)
    )


@cache
def _unchecked() -> Callable[..., float]:
    """Return the sweep's kernel, without numba's check of the types on each call."""
    tolerances = plain_tolerances(np.eye(3), 1, 1, 1)
    return unchecked(free_length, EMPTY_TREE, EMPTY_TREE, EMPTY_TREE, UNDRAPED, tolerances, np.empty((2, 6)), 1)
