"""Find what the joints of an edited motion are near, so that a search or an optimiser can keep them clear."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import AllowedContacts, find_proximities
from ..geometry.world import Scenery
from ..motion.stretch import MotionStretch
from .motion_in_scene import IntendedContact, MotionInScene

REGION_MARGIN = 0.3  # metres in an adult by which a body that is pushed out of something may leave its place (tuned)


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

    @cached_property
    def stretch(self) -> MotionStretch:
        """Return the moments of the motion and their obstacles."""
        margin = self.deviation + REGION_MARGIN * self.motion.size
        return self.motion.stretch(self.first, self.last, self.joints, margin)

    @property
    def moments(self) -> Floats:
        """Return the fractional keys to check, from the first key to the last."""
        return self.stretch.moments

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
        for poses, scenery in self.stretch.sceneries(keys):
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
