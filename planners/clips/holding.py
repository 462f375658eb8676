"""Carry on holding a prop while the rest of the body plays a clip."""

import numpy as np

from ..arrays import Floats
from ..body.bones import with_descendants
from ..body.load import closed
from ..locomotion.start import Start
from ..motion.motion import Motion


def with_loads(start: Start, frames: Floats, holding: Floats, righting: Floats | float = 0.0) -> Floats:
    """(keys, joints, 3, 4) frames, whose busy arms are posed as in some others."""
    skeleton, loads = start.space.body.skeleton, start.space.body.loads
    if not loads:
        return frames
    names = [f"{part}.{side}" for load in loads for side in load.sides for part in ("clavicle", "upper_arm")]
    busy = with_descendants(np.isin(skeleton.names, names), skeleton.parents)
    ours, theirs = (Motion(some, skeleton.parents, 1).local() for some in (frames, holding))
    ours[:, busy] = theirs[:, busy]
    return closed(skeleton, loads, Motion.from_local(ours, skeleton.parents, 1).frames, righting)
