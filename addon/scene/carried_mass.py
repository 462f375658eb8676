"""Work out the mass that a character's props and gear add to its joints, for judging its balance."""

from collections.abc import Iterator

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.inertia import Inertia, load_inertia
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import timeline
from ..stored import holds, settings
from . import props, skins
from .rig import Rig, evaluated


def carried_inertia(armature: Object, rig: Rig, first: int, frames: Floats) -> Inertia | None:
    """Return the inertia of all that a character carries, or None if it carries nothing.

    That is the props which it has picked up, and whatever is attached to a bone and has been given a mass. `frames`
    is its (keys, joints, 3, 4) motion from the frame `first` on. The scene may be left on another frame.
    """
    parts = [*_of_props(armature, rig, first, frames), *_of_attachments(armature, rig, first, frames)]
    return sum(parts[1:], parts[0]) if parts else None


def _of_props(armature: Object, rig: Rig, first: int, frames: Floats) -> Iterator[Inertia]:
    """Yield the inertia of each prop, which acts on the hands for as long as they hold it."""
    skeleton = rig.humanoid.skeleton
    keys = first + np.arange(len(frames))
    for hold in holds.of(armature):
        is_held = (hold.grasp <= keys) & (keys < hold.release)
        if not hold.is_load or not is_held.any():
            continue
        key = int(is_held.argmax())
        timeline.go_to(first + key)
        try:
            prop = props.read_prop(hold.prop, rig, hold)
        except PlanError:  # it has been hidden since, or scaled away
            continue
        hands = [skeleton.index[f"hand.{side}"] for side in hold.sides]
        offsets = {hand: rotations.compose(rotations.inverse(frames[key, hand]), prop.frame) for hand in hands}
        if hold.is_shared:  # each carrier bears its share at the place where it holds the prop
            shift = frames[key, hands, :, 3].mean(axis=0) - prop.centre
            offsets = {
                hand: rotations.frame(offset[:, :3], offset[:, 3] + shift @ frames[key, hand, :, :3])
                for hand, offset in offsets.items()
            }
        share = prop.mass / hold.record.carriers
        yield load_inertia(skeleton, prop.solid, share, offsets).during(is_held)


def _of_attachments(armature: Object, rig: Rig, first: int, frames: Floats) -> Iterator[Inertia]:
    """Yield a point mass for each object that is attached to a bone and has a mass."""
    skeleton = rig.humanoid.skeleton
    for obj, bone in skins.attachments(armature).items():
        if bone in rig.index and (mass := settings.mass_of(obj)):
            timeline.go_to(first)
            joint = int(skeleton.without_digits[max(rig.joint_of_bone[rig.index[bone]], 0)])
            origin = rotations.transform(rig.to_plan, np.array(evaluated(obj).matrix_world.translation))
            frame = rotations.frame(np.eye(3), origin)
            solid = props.read_solid(holds.parts(obj), frame, rig.to_plan)
            centre = rotations.transform(frame, solid.centre if solid else np.zeros(3))
            centre = rotations.transform(rotations.inverse(frames[0, joint]), centre)
            yield Inertia.of_cloud(len(skeleton.names), joint, mass, centre, np.zeros((3, 3)))
