"""How much room a layer's limbs must keep at each moment: a little, or as little as they had if that was no fault."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .motion_in_scene import IntendedContact
from .offset_layer import OffsetLayer
from .proximity_query import NearContacts, ProximityQuery

# Metres in an adult, from the scenery and from the body.
ROOM, SELF_ROOM = 0.008, 0.002
SLACK = 0.001

SOFT = 0.4  # what the body counts for in a search, as its spheres are solid and always show the way out
BATCH = 300  # poses that are checked at once


@dataclass(frozen=True, eq=False)
class RequiredClearance:
    layer: OffsetLayer
    lookout: ProximityQuery
    wanted: Floats  # (moments, joints, 2): gaps to the scenery and to the body
    ignored: Sequence[IntendedContact]

    @classmethod
    def of(
        cls,
        layer: OffsetLayer,
        lookout: ProximityQuery,
        faults: Sequence[IntendedContact],
        ignored: Sequence[IntendedContact],
    ) -> "RequiredClearance":
        """`faults` are the touches that must go."""
        size, moments = layer.clip.size, np.arange(len(layer.keys))
        near = lookout.near(layer.keys, layer.posed(moments, 0 * layer.angles), ROOM * size, SELF_ROOM * size)
        near = near.only(~near.within([*faults, *ignored], layer.keys))
        wanted = np.tile(size * np.array([ROOM, SELF_ROOM]), (len(moments), len(layer.moved), 1))
        np.minimum.at(wanted, (near.pose, near.joint, (near.other >= 0).astype(int)), near.gap - SLACK * size)
        return cls(layer, lookout, wanted, ignored)

    def spare(self, moments: Ints, frames: Floats, ahead: float = 0.0) -> tuple[NearContacts, Floats]:
        """The contacts of poses that have under `ahead` metres to spare, and by how much each has more than it must."""
        keys, size = self.layer.keys[moments], self.layer.clip.size
        near = self.lookout.near(keys, frames, ROOM * size + ahead, SELF_ROOM * size + ahead / 2)
        near = near.only(~near.within(self.ignored, keys))
        return near, near.gap - self.wanted[moments[near.pose], near.joint, (near.other >= 0).astype(int)]

    def lacks(self, moments: Ints, offsets: Floats) -> tuple[Floats, Floats]:
        """The most metres that each pose lacks anywhere, and their sum over its contacts."""
        most, total = np.zeros((2, len(moments)))
        for some in (slice(first, first + BATCH) for first in range(0, len(moments), BATCH)):
            near, spare = self.spare(moments[some], self.layer.posed(moments[some], offsets[some]))
            lacks = np.maximum(-spare, 0) * np.where(near.other >= 0, SOFT, 1)
            np.maximum.at(most[some], near.pose, lacks)
            np.add.at(total[some], near.pose, lacks)
        return most, total
