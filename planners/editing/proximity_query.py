"""What some of a body's joints are near, with each obstacle where it is at that moment."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import AllowedContacts, find_contacts
from ..geometry.rotations import length, place
from ..geometry.world import Mover, Obstacle, Scenery, overlap
from ..motion.verify import LEG_STRIDES
from .motion_in_scene import CUT, IntendedContact, MotionInScene

STRIDE, MOST_PARTS = 0.04, 8  # metres in an adult that anything moves between two moments, and moments to a key
FLESH = 0.12  # metres in an adult by which a bent body may stand out further from its joints than its spheres do


class NearContacts(NamedTuple):
    """Parallel arrays over contacts."""

    pose: Ints
    node: Ints
    joint: Ints
    other_node: Ints  # -1 against the scenery, as is the next
    other: Ints
    name: np.ndarray  # of the obstacle, or ""
    gap: Floats
    normal: Floats

    def only(self, kept: Bools) -> "NearContacts":
        return NearContacts(*(part[kept] for part in self))

    def within(self, touches: Iterable[IntendedContact], keys: Floats) -> Bools:
        """Whether each is a part of any of some touches. `keys` are those of the poses."""
        found = np.zeros(len(self.pose), bool)
        for touch in touches:
            found |= touch.covers(keys[self.pose], self.joint, self.name, self.other)
        return found


@dataclass(frozen=True, eq=False)
class ProximityQuery:
    """For some joints over some keys of a clip."""

    clip: MotionInScene
    first: int
    last: int
    joints: Bools
    straying: float = 0.0  # metres from the clip, within which poses will be asked about
    _seen: dict[float, Scenery] = field(default_factory=dict)

    @cached_property
    def parts(self) -> int:
        """Into how many each key must be cut, if nothing is to pass through anything unseen."""
        is_leg = np.isin(self.clip.limbs[self.joints], ("leg.L", "leg.R"))
        steps = length(np.diff(self._origins, axis=0)) / np.where(is_leg, LEG_STRIDES, 1)
        own = steps[steps < CUT * self.clip.size].max(initial=0)
        for load in self.clip.body.loads:  # the end of a pole outruns the hand
            frames = load.frame(self.clip.body.skeleton, self.clip.frames[self.first : self.last + 1])
            steps = length(np.diff(place(frames[:, None], load.solid.mesh.bounds), axis=0))
            own = max(own, steps[steps < CUT * self.clip.size].max(initial=0))
        theirs = (mover.travel(key) for key, movers in list(self._movers[0].items())[::3] for mover in movers)
        wanted = max([own, *theirs]) / (STRIDE * self.clip.size)
        return min(2 * max(math.ceil(wanted / 2), 1), MOST_PARTS)

    @cached_property
    def moments(self) -> Floats:
        return self.first + np.arange((self.last - self.first) * self.parts + 1) / self.parts

    def sceneries(self, keys: Floats) -> Iterator[tuple[Ints, Scenery]]:
        """Yield poses on some keys, by their numbers, with scenery that they may meet.

        All come with what stands still, then some with each mover where it rests, then each moment's with what moves.
        """
        world, (moving, resting) = self.clip.world, self._movers
        yield np.arange(len(keys)), world.static
        for scenery, during in resting.items():
            if len(poses := np.flatnonzero(np.isin(keys.astype(int), during))):
                yield poses, scenery
        for key in np.unique(keys).tolist() if moving else ():
            if int(key) in moving:
                if key not in self._seen:
                    near = replace(world, movers=tuple(moving[int(key)]))
                    self._seen[key] = near.moving_at(key * self.clip.interval, self._region(int(key)))
                yield np.flatnonzero(keys == key), self._seen[key]

    def against(self, scenery: Scenery, frames: Floats, margin: float) -> NearContacts:
        """Within a margin in metres."""
        spheres = self.clip.body.spheres._replace(pairs=self._pairs[:0])
        found = find_contacts(spheres, self._eases(~self.joints), scenery.tree, frames[:, None], margin, 0)
        owners, order = np.unique(scenery.tree.owners[found.other], return_inverse=True)
        names, nobody = np.array([scenery.obstacles[owner].name for owner in owners], object), 0 * found.node - 1
        joints = spheres.links[found.node, 0]
        return NearContacts(found.pose, found.node, joints, nobody, nobody, names[order], found.gap, found.normal)

    def itself(self, frames: Floats, margin: float) -> NearContacts:
        spheres, allowed_contacts = self.clip.body.spheres._replace(pairs=self._pairs), self._eases(self.joints | True)
        found = find_contacts(spheres, allowed_contacts, self.clip.world.static.tree, frames[:, None], 0, margin)
        (joints, others), names = spheres.links[[found.node, found.other], 0], np.full(len(found.gap), "", object)
        return NearContacts(found.pose, found.node, joints, found.other, others, names, found.gap, found.normal)

    def near(self, keys: Floats, frames: Floats, margin: float, self_margin: float) -> NearContacts:
        """Everything, for poses on some keys."""
        found = [self.itself(frames, self_margin)]
        for poses, scenery in self.sceneries(keys):
            if scenery.obstacles:
                some = self.against(scenery, frames[poses], margin)
                found.append(some._replace(pose=poses[some.pose]))
        return NearContacts(*map(np.concatenate, zip(*found, strict=True)))

    def _eases(self, unwatched: Bools) -> AllowedContacts:
        return AllowedContacts(np.empty((0, 0, 4)), np.full(len(self._pairs), np.inf), np.empty((0, 4)), unwatched)

    @cached_property
    def _pairs(self) -> Ints:
        _, links, pairs = self.clip.body.spheres
        return np.ascontiguousarray(pairs[self.joints[links[pairs, 0]].any(axis=1)])

    @cached_property
    def _origins(self) -> Floats:
        return self.clip.frames[self.first : self.last + 1, :, :, 3][:, self.joints]

    @cached_property
    def _boxes(self) -> Floats:
        """Round the joints' skin on each key."""
        spheres, links, _ = self.clip.body.spheres
        extents = np.zeros(len(self.joints))
        np.maximum.at(extents, links[:, 0], length(spheres[:, :3]) + spheres[:, 3])
        extents = extents[self.joints, None] + self.straying + FLESH * self.clip.size
        return np.stack([(self._origins - extents).min(axis=1), (self._origins + extents).max(axis=1)], axis=1)

    def _region(self, key: int) -> Floats:
        boxes = self._boxes[key - self.first :][:2]
        return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])

    @cached_property
    def _movers(self) -> tuple[dict[int, list[Mover]], dict[Scenery, list[int]]]:
        """Return the movers that are near until the next key: those that move by key, and the keys of those at rest.

        A mover's tree is thus built once for each place where it rests, and not for each moment.
        """
        clip, world = self.clip, self.clip.world
        moving: dict[int, list[Mover]] = {}
        resting: dict[Scenery, list[int]] = {}
        for key in range(self.first, self.last + 1) if world.movers else ():
            index, region = world.index_of((key + 0.5) * clip.interval)[0], self._region(key)
            for mover in (mover for mover in world.movers if overlap(mover.swept_bounds(index), region)):
                states = [state for state in mover.states[index : index + 2] if state is not None]
                if len(set(map(_place_of, states))) == 1:
                    alone = clip.resting_sceneries.setdefault(_place_of(states[0]), Scenery(states[:1]))
                    resting.setdefault(alone, []).append(key)
                else:
                    moving.setdefault(key, []).append(mover)
        return moving, resting


def _place_of(obstacle: Obstacle) -> object:
    """Return a value that is the same for two states of a mover if it has not moved."""
    return obstacle.name, obstacle.mesh, obstacle.matrix.tobytes()
