"""Keep the fingers of a hand that has gear in it, such as a sword, as the user has posed them.

*Gear* is a part of the character, unlike a prop that is picked up. A *fist* is the (digit joints, 3) angles of the
fingers round it.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.body import Body
from ..stored.holds import Hold
from . import skins
from .rig import Rig

DECIMALS = 4  # decimal places of a radian to which a fist is rounded, so that the next request recognises it (tuned)


def fitted(body: Body, fists: Mapping[str, Floats]) -> Body:
    """Return a body whose hands keep some fists, which are given by side.

    The same body and fists give the same object, so its caches are kept from one request to the next.
    """
    # Adding zero turns -0.0 into 0.0, whose bytes differ.
    rounded = tuple((side, (angles.round(DECIMALS) + 0.0).tobytes()) for side, angles in fists.items())
    return _fitted(body, rounded) if fists else body


@lru_cache(skins.REMEMBERED)
def _fitted(body: Body, fists: tuple[tuple[str, bytes], ...]) -> Body:
    return body.with_gear({side: np.frombuffer(angles).reshape(-1, 3) for side, angles in fists})


def fists_before(holding: Iterable[Hold], rig: Rig) -> dict[str, Floats]:
    """Return the fist to which each hand goes back, if it has had to take a prop as well as its gear."""
    stored = {side: hand.fist for hold in holding for side, hand in hold.record.hands.items() if hand.fist is not None}
    counts = {side: len(rig.humanoid.skeleton.hand_joints(side)) - 1 for side in stored}
    return {side: np.reshape(fist, (-1, 3)).astype(float) for side, fist in stored.items() if len(fist) == counts[side]}


def copy_fists(source: Object, copy: Object, rig: Rig) -> None:
    """Pose the hands that have gear in a copy of an armature as they are in the source."""
    hands = {rig.source_bones[rig.humanoid.skeleton.index[f"hand.{side}"]] for side in rig.geared}
    for name, lineage in zip(rig.names, rig.lineages, strict=True):
        if hands.intersection(lineage[:-1]):
            copy.pose.bones[name].matrix_basis = source.pose.bones[name].matrix_basis
