"""Say how much clearance a layer's limbs must keep at each moment.

They must keep a small margin, but no more than they had wherever that was no fault. So an armpit or a resting hand
needs no special case, and zero offsets are a solution everywhere but at the faults.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .motion_in_scene import IntendedContact
from .offset_layer import OffsetLayer
from .proximity_query import NearContacts, ProximityQuery

SCENERY_CLEARANCE = 0.008  # metres in an adult to keep from the scenery (tuned)
SELF_CLEARANCE = 0.002  # metres in an adult to keep from the body (tuned)
SLACK = 0.001  # metres in an adult by which a contact that was no fault may come closer (tuned)
SELF_WEIGHT = 0.4  # weight of self-contacts in a search, as solid spheres always show the way out (tuned)
BATCH = 300  # poses that are checked at once (tuned)


@dataclass(frozen=True, eq=False)
class ClearanceTest(ABC):
    """The test of a layer's poses against the gaps that they must keep."""

    layer: OffsetLayer

    @abstractmethod
    def margins(self, moments: Ints, frames: Floats, ahead: float = 0.0) -> tuple[NearContacts, Floats]:
        """Return the near contacts of some poses, and the metres by which each exceeds its required clearance.

        A contact is near if it has under about `ahead` metres to spare.
        """

    def shortfalls(self, moments: Ints, offsets: Floats) -> tuple[Floats, Floats]:
        """Return for each pose the most metres of clearance that any contact lacks, and the sum over its contacts."""
        most, total = np.zeros((2, len(moments)))
        for some in (slice(first, first + BATCH) for first in range(0, len(moments), BATCH)):
            near, margins = self.margins(moments[some], self.layer.posed(moments[some], offsets[some]))
            shortfalls = np.maximum(-margins, 0) * np.where(near.other >= 0, SELF_WEIGHT, 1)
            np.maximum.at(most[some], near.pose, shortfalls)
            np.add.at(total[some], near.pose, shortfalls)
        return most, total


@dataclass(frozen=True, eq=False)
class RequiredClearance(ClearanceTest):
    """The gaps that each joint of a layer must keep at each moment of the user's own animation."""

    proximity: ProximityQuery
    wanted: Floats  # (moments, joints, 2): metres to keep from the scenery and from the body
    ignored: Sequence[IntendedContact]

    @classmethod
    def of(
        cls,
        layer: OffsetLayer,
        proximity: ProximityQuery,
        faults: Sequence[IntendedContact],
        ignored: Sequence[IntendedContact],
    ) -> "RequiredClearance":
        """Return the requirement for a layer.

        `faults` are the contacts that must go, and `ignored` those that may stay.
        """
        size = layer.motion.size
        moments = np.arange(len(layer.keys))
        near = proximity.contacts(
            layer.keys, layer.posed(moments, 0 * layer.angles), SCENERY_CLEARANCE * size, SELF_CLEARANCE * size
        )
        near = near.only(~near.are_among([*faults, *ignored], layer.keys))
        wanted = np.tile(size * np.array([SCENERY_CLEARANCE, SELF_CLEARANCE]), (len(moments), len(layer.moved), 1))
        np.minimum.at(wanted, (near.pose, near.joint, (near.other >= 0).astype(int)), near.gap - SLACK * size)
        return cls(layer, proximity, wanted, ignored)

    def margins(self, moments: Ints, frames: Floats, ahead: float = 0.0) -> tuple[NearContacts, Floats]:
        keys, size = self.layer.keys[moments], self.layer.motion.size
        near = self.proximity.contacts(
            keys, frames, SCENERY_CLEARANCE * size + ahead, SELF_CLEARANCE * size + ahead / 2
        )
        near = near.only(~near.are_among(self.ignored, keys))
        return near, near.gap - self.wanted[moments[near.pose], near.joint, (near.other >= 0).astype(int)]
