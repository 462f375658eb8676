"""Sample poses of a rigid shape where they are likely to help, above all in narrow passages.

First a ball that is about as thin as the shape finds a guide path. At each bottleneck of that path the shape is
threaded: a short, free line of poses is sought, square to the walls, along which it slides through. Most samples then
lie on those threads, or near the guide path.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from ..arrays import Floats
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.tree import build_tree
from ..geometry.yaws import wrapped, yaw_of
from ..progress import Progress
from ..repeatable import exp, power
from ..search.connect import rrt_connect
from ..search.query import SearchSettings
from .space import RigidSpace

UNGUIDED_SHARE = 0.15  # of the samples, that may lie anywhere, in case the ball went where the shape cannot; tuned
LENGTHWISE_SHARE = 0.7  # of those, whose longest side points toward the goal; tuned
THREADED_SHARE = 0.6  # of the other samples, that lie on a thread; tuned
GUIDE_POINTS = 64  # along the guide path; tuned
CENTRING_ROUNDS = 10  # in which those points move away from the walls; tuned
MOST_CORNERS = 3000  # of the scenery, between which gaps are sought; tuned
CORNER_NEIGHBOURS = 16  # nearest corners with which each is paired; tuned
GAP_SHARE = 0.65  # of the ball's samples, that lie in or near a gap; tuned
NEAR_GAP_SHARE = 0.25  # of the ball's samples, that are scattered round a gap; tuned
MOST_BOTTLENECKS = 5  # that are threaded, the narrowest first; tuned
THREAD_TRIES = 240  # random poses that are tried in each; tuned
THREAD_LENGTH = 0.55  # the share of the shape's spine by which a thread reaches to each side; tuned
CUBE_ROTATIONS = Rotation.create_group("O").as_matrix()  # the 24 ways to lay one set of axes on another
POINT_SHAPE = build_tree(1e-6 * np.eye(3)[None])  # with a margin round it, this is the ball


def places_near(space: RigidSpace, ends: Floats, rng: np.random.Generator, count: int) -> Floats:
    """Return (count, 3) random points, in boxes that range from just round the ends to all of the bounds."""
    shares = rng.random((count, 1)) ** 2
    least, most = space.bounds[:, :3]
    low, high = ends[:, :3].min(axis=0) - space.bounding_radius, ends[:, :3].max(axis=0) + space.bounding_radius
    low = np.maximum(low + shares * (least - low), least)
    high = np.minimum(high + shares * (most - high), most)
    return low + rng.random((count, 3)) * (high - low)


def _gaps(space: RigidSpace, ends: Floats, radius: float, rng: np.random.Generator) -> Floats:
    """Return (n, 3) points that have just room for a ball of some radius, the least detours preferred.

    They are sought halfway between corners of the scenery, since the middle of a door or a hatch lies there.
    """
    corners = space.scenery.triangles.reshape(-1, 3)
    corners = corners[rng.integers(len(corners), size=MOST_CORNERS)] if len(corners) > MOST_CORNERS else corners
    corners = corners[np.unique((corners / (0.5 * radius)).round() @ (1, 2**17, 2**34), return_index=True)[1]]
    if len(corners) < 2:
        return np.empty((0, 3))
    others = cKDTree(corners).query(corners, min(CORNER_NEIGHBOURS, len(corners)))[1]
    pairs = rng.integers(others.size, size=min(others.size, 2 * MOST_CORNERS))
    middles = np.clip((corners[pairs // others.shape[1]] + corners[others.flat[pairs]]) / 2, *space.bounds[:, :3])
    clearance = queries.nearest(space.scenery, middles, 4 * radius).distance
    middles = middles[(radius < clearance) & (clearance < 4 * radius)]
    detours = length(middles - ends[0, :3]) + length(middles - ends[1, :3])
    return middles[np.argsort(detours * rng.uniform(1, 2, len(detours)))[: max(len(middles) // 3, 8)]]


def guide_path(
    space: RigidSpace, ends: Floats, radius: float, samples: int, rng: np.random.Generator, progress: Progress
) -> Floats:
    """Return (GUIDE_POINTS, 3) points on a ball's path from the first pose to the second, centred in the gaps.

    Raise `PlanError` if the ball finds no path within `samples`.
    """
    rest_points = space.tolerances.rest_points * (1, 1, 1, 0)
    rest_points[:, 3] = 0.5 * queries.nearest(space.scenery, rest_points[:, :3], 2 * radius).distance
    tolerances = space.tolerances._replace(rest_points=rest_points, margin=radius, bounding_radius=1e-6)
    flat = ends * (1, 1, 1, 0, 0, 0)

    gaps = _gaps(space, ends, radius, rng)

    def sampler(rng: np.random.Generator, count: int) -> Floats:
        poses = np.zeros((count, 6))
        poses[:, :3] = places_near(space, ends, rng, count)
        if len(gaps):
            draws = rng.random((count, 1))
            near = gaps[rng.integers(len(gaps), size=count)]
            near = near + (draws < NEAR_GAP_SHARE) * rng.normal(0, 2 * radius, (count, 3))
            poses[:, :3] = np.where(draws < GAP_SHARE, near, poses[:, :3])
        return poses

    ball = replace(
        space.undraped(),
        body=POINT_SHAPE,
        tolerances=tolerances._replace(support_points=tolerances.support_points[:0]),
        sampler=sampler,
    )
    settings = SearchSettings(max(0.25 * float(length(flat[1] - flat[0])), 4 * radius), samples)
    path = rrt_connect(ball, flat[0], flat[1], seed=rng, settings=settings, progress=progress).waypoints[:, :3]
    arc_lengths = rotations.distances_along(path)
    guide_points = np.column_stack(
        [np.interp(np.linspace(0, arc_lengths[-1], GUIDE_POINTS), arc_lengths, column) for column in path.T]
    )
    tangents = rotations.unit(np.gradient(guide_points, axis=0))
    clearance = max(space.bounding_radius, 1.5 * radius)
    for step in radius * 0.5 * power(0.04, np.linspace(0, 1, CENTRING_ROUNDS)):
        near = queries.nearest(space.scenery, guide_points, clearance)
        away = rotations.reject(rotations.unit(guide_points - near.point), tangents) * near.found[:, None]
        guide_points = np.clip(guide_points + step * away, *space.bounds[:, :3])
    return guide_points


@dataclass(frozen=True, eq=False)
class PoseSampler:
    """A sampler for `RigidSpace` that favours the orientations of the ends, and a guide path if it has one."""

    space: RigidSpace
    ends: Floats  # (n, 6): the start, and then the goals
    guide_points: Floats | None = None  # as `guide_path` gives them

    def __call__(self, rng: np.random.Generator, count: int) -> Floats:
        """Return (count, 6) poses, which need not be free."""
        first = self.ends[0, 3:]
        last = self.ends[rng.integers(1, len(self.ends), size=count), 3:]
        turns = first + rng.random((count, 1)).round() * (last - first)
        turns += rng.normal(size=(count, 3)) * rng.random((count, 1)) ** 2 * (1.0, 1.0, 1.8)
        turns[rng.random(count) < LENGTHWISE_SHARE] = self._lengthwise
        poses = np.hstack([places_near(self.space, self.ends, rng, count), turns])
        draws = rng.random(count)
        if self.guide_points is not None:
            guided = np.flatnonzero(draws > UNGUIDED_SHARE)
            poses[guided] = self._guided(rng, len(guided))
        if self.guide_points is not None and len(threads := self._threads):
            on = np.flatnonzero(draws > 1 - THREADED_SHARE * (1 - UNGUIDED_SHARE))
            a, b = threads[rng.integers(len(threads), size=len(on))].swapaxes(0, 1)
            poses[on] = a + rng.uniform(-0.6, 1.6, (len(on), 1)) * (b - a)
        return poses

    @cached_property
    def sides(self) -> Floats:
        """Return the three side lengths of the shape's bounds."""
        return self.space.body.boxes[0, 3:] - self.space.body.boxes[0, :3]

    @cached_property
    def _lengthwise(self) -> Floats:
        """Return the least turn about Z that lays the shape's longest side along the straight line to the goal."""
        turn = yaw_of(self.ends[1] - self.ends[0]) - yaw_of(self.space.tolerances.base[0][:, self.sides.argmax()])
        return wrapped(2 * turn) / 2 * Z

    @cached_property
    def _threads(self) -> Floats:
        """Return the (n, 2, 6) ends of the threads: a free line through each bottleneck for which one was found."""
        assert self.guide_points is not None
        rng = np.random.default_rng(0)
        clearance = self._near.distance
        odds, turns, spines = self._orientations
        bottlenecks = np.flatnonzero(
            (clearance == minimum_filter1d(clearance, 9)) & (clearance < self.space.bounding_radius)
        )
        found: list[Floats] = []
        narrowest = sorted(set(bottlenecks.tolist()) - {0, GUIDE_POINTS - 1}, key=clearance.__getitem__)
        for point in narrowest[:MOST_BOTTLENECKS]:
            weights = np.sqrt(odds[point]).cumsum()
            orientations = np.append(
                odds[point].argsort()[::-1], np.searchsorted(weights, rng.random(THREAD_TRIES) * weights[-1])
            )
            noise = rng.normal(size=(len(orientations), 6)) * (np.arange(len(orientations)) >= len(weights))[:, None]
            noise *= np.repeat([0.2 * clearance[point], 0.0], 3) * rng.random((len(orientations), 1))
            middles = (
                np.hstack([np.tile(self.guide_points[point], (len(orientations), 1)), turns[point, orientations]])
                + noise
            )
            halves = np.pad(THREAD_LENGTH * spines[point, orientations], ((0, 0), (0, 3)))
            lines = np.clip(np.stack([middles - halves, middles + halves], axis=1), *self.space.bounds)
            valid = (line for middle, line in zip(middles, lines, strict=True) if self.space.is_valid(middle))
            found += islice(filter(self.space.is_clear, valid), 1)
        return np.reshape(found, (-1, 2, 6))

    def _guided(self, rng: np.random.Generator, count: int) -> Floats:
        """Return (count, 6) poses in which some point of the shape's spine lies near the guide path."""
        assert self.guide_points is not None
        _, turns, spines = self._orientations
        odds = self._summed_odds
        point, orientation = np.divmod(np.searchsorted(odds, rng.random(count) * odds[-1]), turns.shape[1])
        noise = rng.normal(size=(count, 6)) * rng.random((count, 1)) ** 2
        places = self.guide_points[point] + spines[point, orientation] * rng.uniform(-0.9, 0.9, (count, 1))
        return np.hstack(
            [places + 0.3 * np.median(self.sides) * noise[:, :3], turns[point, orientation] + 0.4 * noise[:, 3:]]
        )

    @cached_property
    def _near(self) -> queries.Hits:
        """Return the nearest point of the scenery to each guide point."""
        assert self.guide_points is not None
        return queries.nearest(self.space.scenery, self.guide_points, 3 * self.space.bounding_radius)

    @cached_property
    def _summed_odds(self) -> Floats:
        """Return the running sum of the odds of all guide points and orientations."""
        return self._orientations[0].cumsum()

    @cached_property
    def _orientations(self) -> tuple[Floats, Floats, Floats]:
        """Return the odds, rotation vector and spine of each orientation square to the wall at each guide point.

        The spine is the side of the shape's bounds that lies most nearly along the guide path, as a vector.
        """
        assert self.guide_points is not None
        space, near = self.space, self._near
        base = self.space.tolerances.base[0]
        walls = np.zeros_like(self.guide_points)
        tangents = rotations.unit(np.gradient(self.guide_points, axis=0))
        walls[near.found] = queries.normals(space.scenery.triangles[near.triangle[near.found]])
        # A lintel or a floor says nothing of how the walls run, so the nearest wall along the path stands in for it.
        upright = np.flatnonzero(length(walls[:, :2]) > 0.5)
        if len(upright):
            walls = walls[upright[np.abs(upright - np.arange(GUIDE_POINTS)[:, None]).argmin(axis=1)]]
        else:
            walls = tangents + np.array([1e-6, 0, 0])
        is_level = space.bounds[1, 3] <= 0
        orientations = (
            CUBE_ROTATIONS[CUBE_ROTATIONS[:, 2] @ base[2] > (CUBE_ROTATIONS[:, 2] @ base[2]).max() - 1e-6]
            if is_level
            else CUBE_ROTATIONS
        )
        frames = rotations.from_axes(Z, walls)[:, None] @ orientations
        turns = rotations.to_vector(frames @ base.T)
        alike = np.abs(np.einsum("swkj,sk->swj", frames, tangents))
        axes = alike.argmax(axis=-1)
        spines = np.take_along_axis(frames * self.sides, axes[..., None, None], axis=-1)[..., 0]
        narrowness = power(space.bounding_radius / np.maximum(near.distance, 0.1 * self.sides.min() + 1e-6), 3)
        lengthwise = 0.02 + power(self.sides[axes] / self.sides.max(), 5)
        return narrowness[:, None] * lengthwise * exp(-length(turns) - length(turns[..., :2])), turns, spines
