"""Key each prop to go with the hand that holds it."""

from functools import partial

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.motion.motion import Motion
from ..scene.rig import Rig
from ..stored import lookup
from ..stored.holds import Hold
from . import object_keys, object_takes
from .object_keys import PARTS, SLIP
from .transaction import Transaction


def follow(hold: Hold, rig: Rig, start: int, frames: Floats, resumes: bool, changes: Transaction) -> None:
    """Key a prop and its riders for (keys, joints, 3, 4) frames from a frame on. Leaves the scene on another frame."""
    if hold.is_rider:  # it is keyed with its prop
        return
    skeleton, riders = rig.figure.skeleton, hold.riders
    if riders is None:
        riders = tuple(lookup.scene_object(name, "rider") for name in hold.record.riders or ())
    first, last = max(hold.grasp, start), int(min(hold.release, start + len(frames) - 1))
    chain = [skeleton.index[f"hand.{hold.sides[0]}"]]
    while chain[0]:
        chain.insert(0, skeleton.parents[chain[0]])
    arm = Motion(frames[first - start : last - start + 1, chain], np.arange(len(chain)) - 1, 1.0)
    hand = arm.subdivided(PARTS).frames[:, -1]
    moves = rotations.to_4x4(rotations.compose(hand, rotations.inverse(hand[0])))
    moves = rotations.affine_inverse(rig.to_plan) @ moves @ rig.to_plan
    for obj in (hold.prop, *riders):
        note = object_takes.held(hold.token, hold.grasp, None if obj == hold.prop else obj.name)
        opener = partial(object_takes.opened, note=note, changes=changes)
        object_keys.ObjectKeying(first, SLIP * skeleton.size, opener, changes, resumes, start).write(obj, moves)
