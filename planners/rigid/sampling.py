"""Where to try a rigid shape.

A ball that is as thin as the shape is sent ahead. Where that is hemmed in, the shape is *threaded*: laid square to
the walls in such a way that it can slide through. Most samples then lie on those threads, or near the ball's way.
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

UNGUIDED = 0.15  # the share of samples that may lie anywhere, in case the ball has gone where the shape cannot
LENGTHWISE = 0.7  # of those, which point the way to the goal
THREADED = 0.6  # of the rest
SPOTS, CENTRING = 64, 10  # along the ball's way, and the rounds in which they leave the walls
CORNERS, NEIGHBOURS = 3000, 16  # of the scenery, between which gaps are sought
NECKS, TRIES = 5, 240  # the narrowest places, and the poses that are tried in each
SQUARE = Rotation.create_group("O").as_matrix()  # the 24 ways to lay one set of axes on another
SPECK = build_tree(1e-6 * np.eye(3)[None])


def places_near(space: RigidSpace, ends: Floats, rng: np.random.Generator, count: int) -> Floats:
    """(count, 3) in boxes from just round the ends to all of the bounds."""
    shares, (least, most) = rng.random((count, 1)) ** 2, space.bounds[:, :3]
    low, high = ends[:, :3].min(axis=0) - space.fit.reach, ends[:, :3].max(axis=0) + space.fit.reach
    low, high = np.maximum(low + shares * (least - low), least), np.minimum(high + shares * (most - high), most)
    return low + rng.random((count, 3)) * (high - low)


def _gaps(space: RigidSpace, ends: Floats, radius: float, rng: np.random.Generator) -> Floats:
    """(n, 3) places that have just room for a ball. The middle of a door or a hatch lies between two of its corners."""
    corners = space.scenery.triangles.reshape(-1, 3)
    corners = corners[rng.integers(len(corners), size=CORNERS)] if len(corners) > CORNERS else corners
    corners = corners[np.unique((corners / (0.5 * radius)).round() @ (1, 2**17, 2**34), return_index=True)[1]]
    if len(corners) < 2:
        return np.empty((0, 3))
    others = cKDTree(corners).query(corners, min(NEIGHBOURS, len(corners)))[1]
    pairs = rng.integers(others.size, size=min(others.size, 2 * CORNERS))
    middles = np.clip((corners[pairs // others.shape[1]] + corners[others.flat[pairs]]) / 2, *space.bounds[:, :3])
    room = queries.nearest(space.scenery, middles, 4 * radius).distance
    middles = middles[(radius < room) & (room < 4 * radius)]
    detours = length(middles - ends[0, :3]) + length(middles - ends[1, :3])
    return middles[np.argsort(detours * rng.uniform(1, 2, len(detours)))[: max(len(middles) // 3, 8)]]


def scouted(
    space: RigidSpace, ends: Floats, radius: float, samples: int, rng: np.random.Generator, progress: Progress
) -> Floats:
    """(SPOTS, 3) places on the way of a ball from the first pose to the second, drawn toward the middle of gaps."""
    rest_points = space.fit.rest_points * (1, 1, 1, 0)
    rest_points[:, 3] = 0.5 * queries.nearest(space.scenery, rest_points[:, :3], 2 * radius).distance
    tolerances, flat = space.fit._replace(rest_points=rest_points, margin=radius, reach=1e-6), ends * (1, 1, 1, 0, 0, 0)

    gaps = _gaps(space, ends, radius, rng)

    def sampler(rng: np.random.Generator, count: int) -> Floats:
        poses = np.zeros((count, 6))
        poses[:, :3] = places_near(space, ends, rng, count)
        if len(gaps):
            kinds = rng.random((count, 1))
            near = gaps[rng.integers(len(gaps), size=count)] + (kinds < 0.25) * rng.normal(0, 2 * radius, (count, 3))
            poses[:, :3] = np.where(kinds < 0.65, near, poses[:, :3])
        return poses

    ball = replace(space.undraped(), body=SPECK, fit=tolerances._replace(feet=tolerances.feet[:0]), sampler=sampler)
    settings = SearchSettings(max(0.25 * float(length(flat[1] - flat[0])), 4 * radius), samples)
    path = rrt_connect(ball, flat[0], flat[1], seed=rng, settings=settings, progress=progress).waypoints[:, :3]
    arc_lengths = rotations.distances_along(path)
    spots = np.column_stack(
        [np.interp(np.linspace(0, arc_lengths[-1], SPOTS), arc_lengths, column) for column in path.T]
    )
    onward, room = rotations.unit(np.gradient(spots, axis=0)), max(space.fit.reach, 1.5 * radius)
    for pace in radius * 0.5 * power(0.04, np.linspace(0, 1, CENTRING)):
        near = queries.nearest(space.scenery, spots, room)
        away = rotations.reject(rotations.unit(spots - near.point), onward) * near.found[:, None]
        spots = np.clip(spots + pace * away, *space.bounds[:, :3])
    return spots


@dataclass(frozen=True, eq=False)
class PoseSampler:
    space: RigidSpace
    ends: Floats  # the start, and the goals
    spots: Floats | None = None  # of a ball's way

    def __call__(self, rng: np.random.Generator, count: int) -> Floats:
        first, last = self.ends[0, 3:], self.ends[rng.integers(1, len(self.ends), size=count), 3:]
        turns = first + rng.random((count, 1)).round() * (last - first)
        turns += rng.normal(size=(count, 3)) * rng.random((count, 1)) ** 2 * (1.0, 1.0, 1.8)
        turns[rng.random(count) < LENGTHWISE] = self._lengthwise
        poses, kinds = np.hstack([places_near(self.space, self.ends, rng, count), turns]), rng.random(count)
        if self.spots is not None:
            guided = np.flatnonzero(kinds > UNGUIDED)
            poses[guided] = self._guided(rng, len(guided))
        if self.spots is not None and len(threads := self._threads):
            on = np.flatnonzero(kinds > 1 - THREADED * (1 - UNGUIDED))
            a, b = threads[rng.integers(len(threads), size=len(on))].swapaxes(0, 1)
            poses[on] = a + rng.uniform(-0.6, 1.6, (len(on), 1)) * (b - a)
        return poses

    @cached_property
    def sides(self) -> Floats:
        return self.space.body.boxes[0, 3:] - self.space.body.boxes[0, :3]

    @cached_property
    def _lengthwise(self) -> Floats:
        """The least turn about Z that lays its longest side along the straight way."""
        turn = yaw_of(self.ends[1] - self.ends[0]) - yaw_of(self.space.fit.base[0][:, self.sides.argmax()])
        return wrapped(2 * turn) / 2 * Z

    @cached_property
    def _threads(self) -> Floats:
        """(n, 2, 6): the ends of each."""
        assert self.spots is not None
        rng = np.random.default_rng(0)
        room, (odds, turns, spines) = self._near.distance, self._choices
        necks = np.flatnonzero((room == minimum_filter1d(room, 9)) & (room < self.space.fit.reach))
        found: list[Floats] = []
        for spot in sorted(set(necks.tolist()) - {0, SPOTS - 1}, key=room.__getitem__)[:NECKS]:
            weights = np.sqrt(odds[spot]).cumsum()
            paths = np.append(odds[spot].argsort()[::-1], np.searchsorted(weights, rng.random(TRIES) * weights[-1]))
            noise = rng.normal(size=(len(paths), 6)) * (np.arange(len(paths)) >= len(weights))[:, None]
            noise *= np.repeat([0.2 * room[spot], 0.0], 3) * rng.random((len(paths), 1))
            middles = np.hstack([np.tile(self.spots[spot], (len(paths), 1)), turns[spot, paths]]) + noise
            halves = np.pad(0.55 * spines[spot, paths], ((0, 0), (0, 3)))
            lines = np.clip(np.stack([middles - halves, middles + halves], axis=1), *self.space.bounds)
            valid = (line for middle, line in zip(middles, lines, strict=True) if self.space.is_valid(middle))
            found += islice(filter(self.space.is_clear, valid), 1)
        return np.reshape(found, (-1, 2, 6))

    def _guided(self, rng: np.random.Generator, count: int) -> Floats:
        """Some point of its spine lies on the ball's way."""
        assert self.spots is not None
        (_, turns, spines), odds = self._choices, self._summed_odds
        spot, path = np.divmod(np.searchsorted(odds, rng.random(count) * odds[-1]), turns.shape[1])
        noise = rng.normal(size=(count, 6)) * rng.random((count, 1)) ** 2
        places = self.spots[spot] + spines[spot, path] * rng.uniform(-0.9, 0.9, (count, 1))
        return np.hstack([places + 0.3 * np.median(self.sides) * noise[:, :3], turns[spot, path] + 0.4 * noise[:, 3:]])

    @cached_property
    def _near(self) -> queries.Hits:
        assert self.spots is not None
        return queries.nearest(self.space.scenery, self.spots, 3 * self.space.fit.reach)

    @cached_property
    def _summed_odds(self) -> Floats:
        return self._choices[0].cumsum()

    @cached_property
    def _choices(self) -> tuple[Floats, Floats, Floats]:
        """For each spot and each way to lie square to the wall there: its odds, its rotation vector, and its spine.

        The spine is the side of its bounds that lies most nearly along the ball's way.
        """
        assert self.spots is not None
        space, near, base = self.space, self._near, self.space.fit.base[0]
        walls, onward = np.zeros_like(self.spots), rotations.unit(np.gradient(self.spots, axis=0))
        walls[near.found] = queries.normals(space.scenery.triangles[near.triangle[near.found]])
        # A lintel or a floor says nothing of how the walls run, so the nearest wall on the way stands in for it.
        upright = np.flatnonzero(length(walls[:, :2]) > 0.5)
        if len(upright):
            walls = walls[upright[np.abs(upright - np.arange(SPOTS)[:, None]).argmin(axis=1)]]
        else:
            walls = onward + np.array([1e-6, 0, 0])
        is_level = space.bounds[1, 3] <= 0
        paths = SQUARE[SQUARE[:, 2] @ base[2] > (SQUARE[:, 2] @ base[2]).max() - 1e-6] if is_level else SQUARE
        frames = rotations.aimed(Z, walls)[:, None] @ paths
        turns, alike = rotations.to_vector(frames @ base.T), np.abs(np.einsum("swkj,sk->swj", frames, onward))
        axes = alike.argmax(axis=-1)
        spines = np.take_along_axis(frames * self.sides, axes[..., None, None], axis=-1)[..., 0]
        hemmed = power(space.fit.reach / np.maximum(near.distance, 0.1 * self.sides.min() + 1e-6), 3)
        lengthwise = 0.02 + power(self.sides[axes] / self.sides.max(), 5)
        return hemmed[:, None] * lengthwise * exp(-length(turns) - length(turns[..., :2])), turns, spines
