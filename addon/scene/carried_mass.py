"""What a character carries over some frames, as mass on its joints."""

from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.inertia import Inertia, load_inertia
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import timeline
from ..stored import holds, settings
from . import props, skins
from .rig import Rig, evaluated


def burden_of(armature: Any, rig: Rig, first: int, frames: Floats) -> Inertia | None:
    """The props that it has picked up, and whatever hangs on a bone and has been given a mass. May change the frame."""
    skeleton, keys, parts = rig.figure.skeleton, first + np.arange(len(frames)), []
    for hold in holds.of(armature):
        if not hold.is_rider and (is_held := (hold.grasp <= keys) & (keys < hold.release)).any():
            timeline.go_to(first + (key := int(is_held.argmax())))
            try:
                prop = props.read_prop(hold.prop, rig, hold)
            except PlanError:  # it has been hidden since, or scaled away
                continue
            hands = [skeleton.index[f"hand.{side}"] for side in hold.sides]
            offsets = {hand: rotations.compose(rotations.inverse(frames[key, hand]), prop.frame) for hand in hands}
            if hold.is_shared:  # each bears its share where it holds it
                middle = frames[key, hands, :, 3].mean(axis=0) - prop.centre
                offsets = {
                    j: rotations.frame(o[:, :3], o[:, 3] + middle @ frames[key, j, :, :3]) for j, o in offsets.items()
                }
            share = prop.mass / hold.record.carriers
            parts.append(load_inertia(skeleton, prop.solid, share, offsets).during(is_held))
    for obj, bone in skins.attachments(armature).items():
        if bone in rig.index and (mass := settings.mass_of(obj)):
            timeline.go_to(first)
            joint = int(skeleton.without_digits[max(rig.riders[rig.index[bone]], 0)])
            frame = rotations.frame(
                np.eye(3), rotations.transform(rig.to_plan, np.array(evaluated(obj).matrix_world.translation))
            )
            solid = props.read_solid(holds.parts(obj), frame, rig.to_plan)
            centre = rotations.transform(frame, solid.centre if solid else np.zeros(3))
            centre = rotations.transform(rotations.inverse(frames[0, joint]), centre)
            parts.append(Inertia.of_cloud(len(skeleton.names), joint, mass, centre, np.zeros((3, 3))))
    return sum(parts[1:], parts[0]) if parts else None
