"""Begin and drop a take, which is our copy of the user's action."""

from typing import Any

import bpy

from ..planners.errors import PlanError
from . import curves
from .records import ORIGINAL, RECORD, Record, active, record_of, save
from .timeline import TRANSFORM

PLAYBACK = {"action_blend_type": "REPLACE", "action_influence": 1.0, "action_extrapolation": "HOLD"}


def require_replaceable(armature: Any) -> None:
    """Refuse an action that is mixed into the NLA stack, because keys in a copy of it would be mixed too."""
    animation = armature.animation_data
    if (
        animation
        and animation.action
        and (animation.action_blend_type != "REPLACE" or animation.action_influence < 1)
    ):
        raise PlanError(
            "bad_input",
            f"The action '{animation.action.name}' is blended with less than full influence, or does not replace "
            "what is under it. Push it down in the NLA editor first.",
        )


def begin(armature: Any) -> Any:
    """Give an armature a new take that plays just what it played before."""
    had_animation = armature.animation_data is not None
    animation = armature.animation_data or armature.animation_data_create()
    original, slot = animation.action, animation.action_slot
    playback = {name: getattr(animation, name) for name in PLAYBACK}
    record = Record(slot.identifier if slot else "", playback, had_animation)
    take = original.copy() if original else bpy.data.actions.new("")
    if original and RECORD in original:  # another character's take, after duplicating
        record = record_of(original)
    elif original:
        take[ORIGINAL] = original
    take.name, take.use_fake_user, take.use_frame_range = f"{armature.name} Take", True, False
    take.asset_clear()
    for other in list(take.slots):
        if not slot or other.identifier != slot.identifier:
            take.slots.remove(other)
    own = take.slots[0] if take.slots else take.slots.new("OBJECT", armature.name)
    layer = take.layers[0] if take.layers else take.layers.new("Layer")
    (layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")).channelbag(own, ensure=True)
    save(take, record)
    assign(animation, take, own.identifier, {} if original else PLAYBACK)
    return take


def assign(animation: Any, action: Any, slot: str, playback: dict[str, Any]) -> None:
    animation.action = action
    if action:
        animation.action_slot = action.slots.get(slot)
    for name, value in playback.items():
        setattr(animation, name, value)


def is_shared(take: Any) -> bool:
    return bool(take.library or take.users - take.use_fake_user > 1)


def remember_pose(record: Record, bone: Any) -> None:
    record.pose.setdefault(bone.name, {name: list(getattr(bone, name)) for name in TRANSFORM})


def clear(armature: Any) -> None:
    """Drop the take, and give back the action, the playback settings and the pose."""
    take = active(armature)
    if take is None:
        return
    record, animation, shared = record_of(take), armature.animation_data, is_shared(take)
    assign(animation, take.get(ORIGINAL), record.slot, record.playback)
    if not shared:
        bpy.data.actions.remove(take)
    if not (record.had_animation or animation.drivers or animation.nla_tracks):
        armature.animation_data_clear()
    for name, channels in record.pose.items():
        for channel, values in channels.items() if name in armature.pose.bones else ():
            setattr(armature.pose.bones[name], channel, values)
    armature.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    bpy.context.view_layer.update()


def moves_bones(armature: Any) -> bool:
    playing = [*curves.active_curves(armature), *curves.strip_curves(curves.playing_strips(armature))]
    return any(curve.data_path.startswith("pose.bones") for curve in playing)
