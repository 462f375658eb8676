"""The take: our copy of the user's action, and the record that it carries of how to give theirs back.

The record lives on the action, so undo, saving and appending all keep the two together.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import bpy

from ..planners.errors import PlanError
from . import curves
from .timeline import TRANSFORM

FORMAT = 1
RECORD, ORIGINAL = "waypose", "waypose_original"
PLAYBACK = {"action_blend_type": "REPLACE", "action_influence": 1.0, "action_extrapolation": "HOLD"}


@dataclass
class Record:
    """Stored as JSON. Its fields are the file format."""

    slot: str  # of the user's action
    playback: dict[str, Any]  # their values of `PLAYBACK`
    had_animation: bool
    pose: dict[str, dict[str, list[float]]] = field(
        default_factory=dict
    )  # by bone: what our keys first replaced
    motions: list[dict[str, Any]] = field(default_factory=list)  # kind, start, end, and paths of world points
    until: int | None = None  # the last frame that we wrote; keys after it are the user's
    ranged: bool = False  # it plays only over its own frames, and the NLA stack plays outside them
    version: int = FORMAT


def active(armature: Any) -> Any:
    """The take that an armature plays, or None."""
    action = armature.animation_data.action if armature.animation_data else None
    return action if action and RECORD in action else None


def record_of(take: Any) -> Record:
    try:
        stored = json.loads(take[RECORD])
        if stored["version"] <= FORMAT:
            return Record(**stored)
    except (TypeError, ValueError, KeyError):
        raise PlanError(
            "bad_input", f"The record in the take '{take.name}' is damaged. Unlink that action."
        ) from None
    raise PlanError("bad_input", f"The take '{take.name}' was made by a newer Waypose. Update the extension.")


def save(take: Any, record: Record) -> None:
    take[RECORD] = json.dumps(asdict(record), separators=(",", ":"))


def last_frame(armature: Any) -> int | None:
    """Where the last planned motion ends."""
    motions = record_of(take).motions if (take := active(armature)) else []
    return motions[-1]["end"] if motions else None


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
