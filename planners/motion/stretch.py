"""Divide a stretch of a motion into moments, each with the body's pose and with the obstacles where they are then."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.body import Body
from ..body.kinematics import UPPER_BODY
from ..geometry.rotations import length, transform
from ..geometry.world import Mover, Obstacle, Scenery, World, overlap
from .motion import Motion
from .tolerances import ScanTolerances

KEYS_PER_STRETCH = 45  # keys that are scanned at once (tuned)
LEG_SPACING_FACTOR = 2  # times the spacing for a leg, whose spheres are far thicker than a finger's (tuned)


@dataclass(frozen=True, eq=False)
class MotionStretch:
    """Some joints of a motion from the key `first` to the key `last`, in a world whose time begins with key 0."""

    body: Body
    frames: Floats  # (keys, joints, 3, 4) of the whole motion
    interval: float  # seconds between keys
    world: World
    first: int
    last: int
    joints: Bools  # a mask of the joints to watch
    tolerances: ScanTolerances
    resting_sceneries: dict[object, Scenery]  # a cache of each mover where it rests, which many stretches may share
    deviation: float = 0.0  # metres by which the poses that will be tested may differ from the motion's
    _seen: dict[float, Scenery] = field(default_factory=dict)  # the moving obstacles at each moment so far

    @cached_property
    def subdivisions(self) -> int:
        """Return into what even number of moments each key is divided, so that nothing passes through anything."""
        skeleton, tolerances, frames = self.body.skeleton, self.tolerances, self._own_frames
        steps = length(np.diff(frames[..., 3], axis=0))
        steps[:, 1:UPPER_BODY] /= LEG_SPACING_FACTOR
        moves = [steps[:, self.joints]]
        for load in self.body.loads:  # the end of a pole outruns the hand
            corners = transform(load.frame(skeleton, frames)[:, None], load.solid.mesh.bounds)
            moves.append(length(np.diff(corners, axis=0)))
        own = max(some[some < tolerances.teleport * skeleton.size].max(initial=0) for some in moves)
        theirs = (mover.travel(self._state_on(key)) for key, movers in self._movers[0].items() for mover in movers)
        wanted = max(own / tolerances.spacing, max(theirs, default=0) / tolerances.mover_spacing) / skeleton.size
        return min(2 * max(math.ceil(wanted / 2), 1), tolerances.most_parts)

    @cached_property
    def moments(self) -> Floats:
        """Return the fractional keys to check, from the first key to the last."""
        return self.first + np.arange((self.last - self.first) * self.subdivisions + 1) / self.subdivisions

    @cached_property
    def poses(self) -> Floats:
        """Return the pose on each of the `moments`: as Blender plays the keys, or nearly so in a coarse scan."""
        skeleton = self.body.skeleton
        if self.tolerances.is_coarse:
            return roughly_at(self.frames, self.moments, self.tolerances.teleport * skeleton.size)
        return Motion(self._own_frames, skeleton.parents, self.interval).subdivided(self.subdivisions).frames

    @property
    def meets_movers(self) -> bool:
        """Tell whether any mover comes near the watched joints."""
        return any(self._movers)

    def sceneries(self, keys: Floats) -> Iterator[tuple[Ints, Scenery]]:
        """Yield each scenery that poses on some keys may meet, after the indices of those poses.

        First comes the static scenery, for all poses. Then comes each mover where it rests, and then what moves at each
        moment.
        """
        moving, resting = self._movers
        yield np.arange(len(keys)), self.world.static
        starts = np.minimum(keys.astype(int), self._starts[-1])
        for scenery, during in resting.items():
            if len(poses := np.flatnonzero(np.isin(starts, during))):
                yield poses, scenery
        for key in np.unique(keys).tolist() if moving else ():
            if (start := min(int(key), self._starts[-1])) in moving:
                if key not in self._seen:
                    near = replace(self.world, movers=tuple(moving[start]))
                    self._seen[key] = near.moving_at(key * self.interval, self._region(start))
                yield np.flatnonzero(keys == key), self._seen[key]

    @property
    def _own_frames(self) -> Floats:
        return self.frames[self.first : self.last + 1]

    @property
    def _starts(self) -> range:
        """Return the keys on which the stretch's intervals begin. A single pose counts as one interval."""
        return range(self.first, max(self.last, self.first + 1))

    def _state_on(self, key: int) -> int:
        """Return the index of the state from which the movers go on in the interval after a key."""
        return self.world.index_of((key + 0.5) * self.interval)[0]

    @cached_property
    def _boxes(self) -> Floats:
        """Return the (keys, 2, 3) bounding boxes of the watched joints' skin."""
        spheres, links, _ = self.body.spheres
        is_root = np.append(0, np.maximum.accumulate(links[:-1, 1])) == np.arange(len(links))
        roots = np.flatnonzero(is_root & self.joints[links[:, 0]])
        centres = transform(self._own_frames[:, links[roots, 0]], spheres[roots, :3])
        radii = spheres[roots, 3:4] + self.deviation + self.tolerances.bulge * self.body.skeleton.size
        lows, highs = (centres - radii).min(axis=1, initial=np.inf), (centres + radii).max(axis=1, initial=-np.inf)
        return np.stack([lows, highs], axis=1)

    def _region(self, key: int) -> Floats:
        """Return the (2, 3) bounding box of the watched joints from a key to the next."""
        boxes = self._boxes[key - self.first :][:2]
        return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])

    @cached_property
    def _movers(self) -> tuple[dict[int, list[Mover]], dict[Scenery, list[int]]]:
        """Return the movers that come near: those that move, by key, and the keys of each one that rests.

        So a mover's tree is built once for each place where it rests, and not once for each moment.
        """
        moving: dict[int, list[Mover]] = {}
        resting: dict[Scenery, list[int]] = {}
        for key in self._starts if self.world.movers else ():
            index, region = self._state_on(key), self._region(key)
            for mover in (mover for mover in self.world.movers if overlap(mover.swept_bounds(index), region)):
                state, *later = mover.states[index : index + 2]
                if state and all(other and _placement(other) == _placement(state) for other in later):
                    alone = self.resting_sceneries.setdefault(_placement(state), Scenery([state]))
                    resting.setdefault(alone, []).append(key)
                else:
                    moving.setdefault(key, []).append(mover)
        return moving, resting


def roughly_at(frames: Floats, keys: Floats, teleport: float) -> Floats:
    """Return the poses of a motion's frames at some keys, which may be fractional.

    The frames are interpolated linearly, which is off by a millimetre or two in a fast swing. Nothing is interpolated
    where the pelvis goes `teleport` metres or more in one key.
    """
    before = np.clip(np.floor(keys).astype(int), 0, len(frames) - 1)
    poses, shares = frames[before], keys - before
    change = frames[np.minimum(before + 1, len(frames) - 1)] - poses
    change *= (shares * (length(change[:, 0, :, 3]) < teleport))[:, None, None, None]
    return poses + change


def _placement(obstacle: Obstacle) -> object:
    """Return a value that is the same for two states of a mover if it has not moved."""
    return obstacle.name, obstacle.mesh, obstacle.matrix.tobytes()
