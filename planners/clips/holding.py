"""Keep props and gear in the hands while the body plays a clip."""

from collections.abc import Collection

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.bones import with_descendants
from ..body.contacts import holding
from ..body.load import Load
from ..body.roles import SIDES
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion


def with_loads(
    body: Body, frames: Floats, poses: Floats, steadied: Collection[Load], righting: Floats | float = 0.0
) -> Floats:
    """Return (keys, joints, 3, 4) frames in which full hands keep their fingers as some `poses` have them.

    The whole arms that hold the `steadied` loads are posed as in those too, and are then closed on their loads.
    """
    skeleton = body.skeleton
    arms = [f"{part}.{side}" for load in steadied for side in load.sides for part in ("clavicle", "upper_arm")]
    kept = with_descendants(np.isin(skeleton.names, arms), skeleton.parents)
    for side in SIDES:
        kept[skeleton.hand_joints(side)[1:]] |= not body.is_free(side)
    if not kept.any():
        return frames
    local, holding_local = (Motion(some, skeleton.parents, 1).local() for some in (frames, poses))
    local[:, kept] = holding_local[:, kept]
    frames = Motion.from_local(local, skeleton.parents, 1).frames
    return with_contacts_met(skeleton, frames, holding(skeleton, steadied), righting=righting)
