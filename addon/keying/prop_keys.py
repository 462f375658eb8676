"""Key a prop so that it moves with the hand that holds it."""

from functools import partial

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.motion.motion import Motion
from ..scene.rig import Rig
from ..stored import lookup
from ..stored.holds import Hold
from . import object_keys, object_takes
from .object_keys import MAX_SLIP, SUBFRAMES
from .transaction import Transaction


def follow(hold: Hold, rig: Rig, start: int, frames: Floats, resumes: bool, changes: Transaction) -> None:
    """Key a hold's prop and its riders, for the holder's (keys, joints, 3, 4) frames from the frame `start` on.

    The frames are in the planners' space. If it `resumes`, the prop's later keys are kept. The scene is left on
    another frame.
    """
    if hold.is_rider:  # a rider is keyed together with the prop that it lies on
        return
    skeleton, riders = rig.humanoid.skeleton, hold.riders
    if riders is None:
        riders = tuple(lookup.scene_object(name, "rider") for name in hold.record.riders or ())
    first, last = max(hold.grasp, start), int(min(hold.release, start + len(frames) - 1))
    # Between frames the hand moves as the joints above it interpolate, which is not in a straight line.
    chain = [skeleton.index[f"hand.{hold.sides[0]}"]]
    while chain[0]:
        chain.insert(0, skeleton.parents[chain[0]])
    arm = Motion(frames[first - start : last - start + 1, chain], np.arange(len(chain)) - 1, 1.0)
    hand = arm.subdivided(SUBFRAMES).frames[:, -1]
    moves = rotations.to_4x4(rotations.compose(hand, rotations.inverse(hand[0])))
    moves = rotations.affine_inverse(rig.to_plan) @ moves @ rig.to_plan
    for obj in (hold.prop, *riders):
        motion = object_takes.held(hold.token, hold.grasp, None if obj == hold.prop else obj.name)
        open_take = partial(object_takes.opened, motion=motion, changes=changes)
        object_keys.ObjectKeying(first, MAX_SLIP * skeleton.size, open_take, changes, resumes, start).write(obj, moves)
