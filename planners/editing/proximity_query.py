"""Find what some of a body's joints are near, with each obstacle where it is at that moment."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import AllowedContacts, find_proximities
from ..geometry.rotations import length, transform
from ..geometry.world import Mover, Obstacle, Scenery, overlap
from ..motion.verify import LEG_SPACING_FACTOR
from .motion_in_scene import TELEPORT_DISTANCE, IntendedContact, MotionInScene

LONGEST_MOVE = 0.04  # metres in an adult that anything may move between two moments (tuned)
MOST_SUBDIVISIONS = 8  # moments to a key (tuned)
REGION_MARGIN = 0.12  # metres in an adult by which a bent body may stand out beyond its spheres (tuned)


class NearContacts(NamedTuple):
    """The places at which the body's spheres come near something. Each array has one row for each contact."""

    pose: Ints  # the index of the pose, among those that were queried
    node: Ints  # the sphere
    joint: Ints  # the sphere's joint
    other_node: Ints  # the other sphere, or -1 against the scenery
    other: Ints  # the other sphere's joint, or -1 against the scenery
    name: np.ndarray  # the obstacle's name, or ""
    gap: Floats  # metres; negative for an overlap
    normal: Floats

    def only(self, kept: Bools) -> "NearContacts":
        """Return the contacts that a mask selects."""
        return NearContacts(*(part[kept] for part in self))

    def are_among(self, intended: Iterable[IntendedContact], keys: Floats) -> Bools:
        """Tell for each contact whether it is a part of an intended one. `keys` has the key of each pose."""
        found = np.zeros(len(self.pose), bool)
        for contact in intended:
            found |= contact.covers(keys[self.pose], self.joint, self.name, self.other)
        return found


@dataclass(frozen=True, eq=False)
class ProximityQuery:
    """The collision queries for some joints between two keys of a motion, with the moving obstacles near them."""

    motion: MotionInScene
    first: int
    last: int
    joints: Bools  # a mask of the joints to watch
    deviation: float = 0.0  # metres by which the poses that will be queried may differ from the motion
    _seen: dict[float, Scenery] = field(default_factory=dict)  # the moving obstacles at each moment so far

    @cached_property
    def subdivisions(self) -> int:
        """Return into how many moments each key must be divided, so that nothing passes through anything unseen."""
        is_leg = np.isin(self.motion.limbs[self.joints], ("leg.L", "leg.R"))
        steps = length(np.diff(self._origins, axis=0)) / np.where(is_leg, LEG_SPACING_FACTOR, 1)
        own = steps[steps < TELEPORT_DISTANCE * self.motion.size].max(initial=0)
        for load in self.motion.body.loads:  # the end of a pole outruns the hand
            frames = load.frame(self.motion.body.skeleton, self.motion.frames[self.first : self.last + 1])
            steps = length(np.diff(transform(frames[:, None], load.solid.mesh.bounds), axis=0))
            own = max(own, steps[steps < TELEPORT_DISTANCE * self.motion.size].max(initial=0))
        mover_steps = (mover.travel(key) for key, movers in list(self._movers[0].items())[::3] for mover in movers)
        wanted = max([own, *mover_steps]) / (LONGEST_MOVE * self.motion.size)
        return min(2 * max(math.ceil(wanted / 2), 1), MOST_SUBDIVISIONS)

    @cached_property
    def moments(self) -> Floats:
        """Return the fractional keys to check, from the first key to the last."""
        return self.first + np.arange((self.last - self.first) * self.subdivisions + 1) / self.subdivisions

    def sceneries(self, keys: Floats) -> Iterator[tuple[Ints, Scenery]]:
        """Yield each scenery that poses on some keys may meet, after the indices of those poses.

        First comes the static scenery, for all poses. Then comes each mover where it rests, and then what moves at each
        moment.
        """
        world, (moving, resting) = self.motion.world, self._movers
        yield np.arange(len(keys)), world.static
        for scenery, during in resting.items():
            if len(poses := np.flatnonzero(np.isin(keys.astype(int), during))):
                yield poses, scenery
        for key in np.unique(keys).tolist() if moving else ():
            if int(key) in moving:
                if key not in self._seen:
                    near = replace(world, movers=tuple(moving[int(key)]))
                    self._seen[key] = near.moving_at(key * self.motion.interval, self._region(int(key)))
                yield np.flatnonzero(keys == key), self._seen[key]

    def scenery_contacts(self, scenery: Scenery, frames: Floats, margin: float) -> NearContacts:
        """Return the contacts of (poses, joints, 3, 4) frames that are within `margin` metres of a scenery."""
        spheres = self.motion.body.spheres._replace(pairs=self._pairs[:0])
        found = find_proximities(spheres, self._no_allowances(~self.joints), scenery.tree, frames[:, None], margin, 0)
        owners, order = np.unique(scenery.tree.owners[found.other], return_inverse=True)
        names = np.array([scenery.obstacles[owner].name for owner in owners], object)
        nobody = 0 * found.node - 1
        joints = spheres.links[found.node, 0]
        return NearContacts(found.pose, found.node, joints, nobody, nobody, names[order], found.gap, found.normal)

    def self_contacts(self, frames: Floats, margin: float) -> NearContacts:
        """Return the contacts of (poses, joints, 3, 4) frames with themselves that are within `margin` metres."""
        spheres = self.motion.body.spheres._replace(pairs=self._pairs)
        allowed_contacts = self._no_allowances(self.joints | True)
        found = find_proximities(spheres, allowed_contacts, self.motion.world.static.tree, frames[:, None], 0, margin)
        joints, others = spheres.links[[found.node, found.other], 0]
        names = np.full(len(found.gap), "", object)
        return NearContacts(found.pose, found.node, joints, found.other, others, names, found.gap, found.normal)

    def contacts(self, keys: Floats, frames: Floats, margin: float, self_margin: float) -> NearContacts:
        """Return all the contacts of poses on some keys: with the body, the static scenery and the movers."""
        found = [self.self_contacts(frames, self_margin)]
        for poses, scenery in self.sceneries(keys):
            if scenery.obstacles:
                some = self.scenery_contacts(scenery, frames[poses], margin)
                found.append(some._replace(pose=poses[some.pose]))
        return NearContacts(*map(np.concatenate, zip(*found, strict=True)))

    def _no_allowances(self, unwatched: Bools) -> AllowedContacts:
        """Return allowed contacts that allow nothing, but leave the `unwatched` joints untested against scenery."""
        return AllowedContacts(np.empty((0, 0, 4)), np.full(len(self._pairs), np.inf), np.empty((0, 4)), unwatched)

    @cached_property
    def _pairs(self) -> Ints:
        """Return the pairs of spheres that may collide and of which at least one is on a watched joint."""
        _, links, pairs = self.motion.body.spheres
        return np.ascontiguousarray(pairs[self.joints[links[pairs, 0]].any(axis=1)])

    @cached_property
    def _origins(self) -> Floats:
        """Return the (keys, watched joints, 3) positions."""
        return self.motion.frames[self.first : self.last + 1, :, :, 3][:, self.joints]

    @cached_property
    def _boxes(self) -> Floats:
        """Return the (keys, 2, 3) bounding boxes of the watched joints' skin."""
        spheres, links, _ = self.motion.body.spheres
        extents = np.zeros(len(self.joints))
        np.maximum.at(extents, links[:, 0], length(spheres[:, :3]) + spheres[:, 3])
        extents = extents[self.joints, None] + self.deviation + REGION_MARGIN * self.motion.size
        return np.stack([(self._origins - extents).min(axis=1), (self._origins + extents).max(axis=1)], axis=1)

    def _region(self, key: int) -> Floats:
        """Return the (2, 3) bounding box of the watched joints from a key to the next."""
        boxes = self._boxes[key - self.first :][:2]
        return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])

    @cached_property
    def _movers(self) -> tuple[dict[int, list[Mover]], dict[Scenery, list[int]]]:
        """Return the movers that come near: those that move, by key, and the keys of each one that rests.

        So a mover's tree is built once for each place where it rests, and not once for each moment.
        """
        motion, world = self.motion, self.motion.world
        moving: dict[int, list[Mover]] = {}
        resting: dict[Scenery, list[int]] = {}
        for key in range(self.first, self.last + 1) if world.movers else ():
            index = world.index_of((key + 0.5) * motion.interval)[0]
            region = self._region(key)
            for mover in (mover for mover in world.movers if overlap(mover.swept_bounds(index), region)):
                states = [state for state in mover.states[index : index + 2] if state is not None]
                if len(set(map(_placement_key, states))) == 1:
                    alone = motion.resting_sceneries.setdefault(_placement_key(states[0]), Scenery(states[:1]))
                    resting.setdefault(alone, []).append(key)
                else:
                    moving.setdefault(key, []).append(mover)
        return moving, resting


def _placement_key(obstacle: Obstacle) -> object:
    """Return a value that is the same for two states of a mover if it has not moved."""
    return obstacle.name, obstacle.mesh, obstacle.matrix.tobytes()
