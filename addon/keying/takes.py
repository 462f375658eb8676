"""Begin, save and drop takes.

A *take* is the action that we key. It starts as a copy of the user's action, which is never changed, and carries a
record of what was planned. The record has checksums of the keys as we wrote them, which show later whether the user
has edited any.
"""

import math
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Action, ActionChannelbag, ActionSlot, AnimData, NlaStrip, Object, PoseBone

from ...planners.errors import PlanError
from ..animation import curves, switches, timeline
from ..animation.timeline import TRANSFORM, read
from ..stored import footprints
from ..stored.properties import has_custom
from ..stored.records import (
    BEFORE,
    DIGEST,
    OBJECT,
    ORIGINAL,
    PASSAGE,
    PATCHES,
    RECORD,
    WRITTEN,
    Passage,
    Record,
    active,
    is_mixed,
    is_take,
    motions,
    pushed,
    record_of,
    save,
    take_of,
)
from . import edits, written

PlaybackSettings = Mapping[str, object]
"""How an object plays its action: the values of some properties of its animation data, by their names."""

PLAYBACK: PlaybackSettings = {"action_blend_type": "REPLACE", "action_influence": 1.0, "action_extrapolation": "HOLD"}
REST_TOLERANCE = 1e-4  # in a property's units, by which a bone may be off its rest pose and count as in it (tuned)


def copy_of(action: Action) -> Action:
    """Return a copy of an action, with its custom properties."""
    copy = action.copy()
    assert copy is not None
    return copy


def channelbag(take: Action, slot: ActionSlot | None) -> ActionChannelbag:
    """Return the curves of a take's slot, which `begin` has given a channel bag."""
    bag: ActionChannelbag | None = curves.bag_of(take, slot)
    assert bag is not None
    return bag


def require_replaceable(obj: Object) -> None:
    """Refuse an action that is mixed into the NLA stack, because keys in a copy of it would be mixed too."""
    animation = obj.animation_data
    if is_mixed(animation):
        raise PlanError(
            "bad_input",
            f"The action '{animation.action.name}' is blended with less than full influence, or does not replace "
            "what is under it. Push it down in the NLA editor first.",
        )


def begin(obj: Object) -> Action:
    """Give an object a new take that plays just what the object played before, and return it."""
    had_animation = obj.animation_data is not None
    animation = obj.animation_data or obj.animation_data_create()
    original, slot = animation.action, animation.action_slot
    playback = {name: getattr(animation, name) for name in PLAYBACK}
    record = Record(slot.identifier if slot else "", playback, had_animation)
    take = copy_of(original) if original else bpy.data.actions.new("")
    if original and is_take(original):  # another character's take, after duplicating
        record = record_of(original)
    elif original:
        take[ORIGINAL] = original
    take.name, take.use_fake_user, take.use_frame_range = f"{obj.name} Take", True, False
    take.asset_clear()
    for other in list(take.slots):
        if not slot or other.identifier != slot.identifier:
            take.slots.remove(other)
    own = take.slots[0] if take.slots else take.slots.new("OBJECT", obj.name)
    layer = take.layers[0] if take.layers else take.layers.new("Layer")
    strip: Any = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    strip.channelbag(own, ensure=True)
    save(take, record)
    assign(animation, take, own.identifier, {} if original else PLAYBACK)
    return take


def opened(obj: Object, rollback: ExitStack) -> tuple[Action, Record]:
    """Return the take to write in and its record, and add to `rollback` what undoes this.

    A new take is begun if the object has none, or shares its take with another.
    """
    animation, take = obj.animation_data, active(obj)
    if animation:
        slot = animation.action_slot.identifier if animation.action_slot else ""
        before = animation.action, slot, {name: getattr(animation, name) for name in PLAYBACK}
    if obj.pose is None:
        rollback.callback(_restore, obj, {channel: list(getattr(obj, channel)) for channel in TRANSFORM})
    if take is None or is_shared(take):
        take = begin(obj)
        rollback.callback(bpy.data.actions.remove, take)
    if animation:
        rollback.callback(assign, animation, *before)
    else:
        rollback.callback(obj.animation_data_clear)
    for name in (name for name in (RECORD, BEFORE, DIGEST, WRITTEN) if has_custom(take, name)):
        rollback.callback(take.__setitem__, name, take[name])
    return take, checked_record(take)


def assign(animation: AnimData | None, action: Action | None, slot: str, playback: PlaybackSettings) -> None:
    """Have an object's animation data play one slot of an action, or no action, with some playback settings."""
    animation.action = action
    if action:
        animation.action_slot = action.slots.get(slot)
    for name, value in playback.items():
        setattr(animation, name, value)


def is_shared(take: Action) -> bool:
    """Tell whether a take is linked from a library or has several users, so that we must not write in it."""
    return bool(take.library or take.users - take.use_fake_user > 1)


def _checksum(take: Action) -> int:
    """Return a checksum of the frames and values of all of a take's keys."""
    total = 0
    for curve in curves.curves_of(take):
        total = zlib.crc32(read(curve.keyframe_points, "co", 2).tobytes(), total)
    return total


def save_written(take: Action, record: Record) -> None:
    """Save the record of a take whose keys we have just written, with the checksums of those keys.

    This drops the copy from before a repair, which no longer compares with the take.
    """
    take.pop(BEFORE, None)
    readings = [written.Reading.of(curve) for curve in curves.curves_of(take)]
    save(take, replace(record, checksum=zlib.crc32(b"".join(one.places.tobytes() for one in readings))))
    edits.remember(take, record, readings)
    written.remember(take, readings)
    if record.horizon is not None:  # exporters would otherwise sample its cycles up to the horizon
        ends = [bpy.context.scene.frame_end, *(motion.until for motion in record.motions)]
        take.use_frame_range, take.frame_start, take.frame_end = True, take.curve_frame_range[0], max(ends)


def has_changed(take: Action) -> bool:
    """Tell whether the user has changed any of a take's keys since we saved it. It must have a digest."""
    record = record_of(take)
    return record.checksum != _checksum(take) or bool(edits.find(take, record))


def checked_record(take: Action) -> Record:
    """Return a take's record, with `edited` set if the take's keys no longer match its checksum."""
    record = record_of(take)
    return replace(record, edited=record.edited or record.checksum not in (None, _checksum(take)))


def record_with_edits(take: Action) -> Record:
    """Return a take's record, with the frames on which the user has keyed since we saved it added to its `edits`."""
    record = checked_record(take)
    if has_custom(take, DIGEST):
        found = edits.find(take, record)
    elif record.edited:  # a record of version 1 does not tell where, but whatever lies after our keys is theirs
        first, last = (math.ceil(frame) for frame in take.curve_frame_range[:])
        found = [[first, last]] if record.checksum != _checksum(take) else [[(record.until or first) + 1, last]]
    else:
        found = []
    return replace(record, edits=[*record.edits, *found], edited=record.edited or bool(found))


def has_own_work(obj: Object) -> bool:
    """Tell whether an object's take has edits, passages or patches, which dropping it would lose."""
    record = checked_record(take_of(obj))
    return record.edited or bool(record.passages) or any(motion.kind in PATCHES for motion in record.motions)


def keep_edits(obj: Object, take: Action, record: Record, frame: int) -> Action | None:
    """Copy a take to an ordinary action if it has edits of the user's after a frame that no passage or step has stored.

    Return the copy, or None if none was needed. Those edits are removed from the record.
    """
    is_edited = record.checksum not in (None, _checksum(take)) and take.curve_frame_range[1] > frame
    is_polished = any(motion.is_polished and motion.end > frame for motion in record.motions)
    if not is_edited and not is_polished and not any(last > frame for _, last in record.edits):
        return None
    record.forget_edits(frame + 1, math.inf)
    kept = plain_copy(take, f"{obj.name} Edited Take")
    kept.use_fake_user = True
    return kept


def plain_copy(take: Action, name: str) -> Action:
    """Return a copy of a take that is an ordinary action, and has no user yet."""
    action = copy_of(take)
    _make_plain(action, name)
    action.use_fake_user = False
    return action


def remove_copy(take: Action) -> None:
    """Remove a copy of a take, and the stored actions that only it still had."""
    stored = {action.session_uid for action in stored_actions(take).values()}
    bpy.data.actions.remove(take)
    while unused := [action for action in bpy.data.actions if action.session_uid in stored and not action.users]:
        remove_copy(unused[0])


def stored_actions(take: Action) -> dict[str, Action]:
    """Return the actions of ours that a take stores, such as its passages, by the names of its custom properties."""
    stored = {key: take[key] for key in take.keys() if key.startswith(RECORD) and key != ORIGINAL}  # noqa: SIM118
    return {key: value for key, value in stored.items() if isinstance(value, Action)}


def _make_plain(take: Action, name: str) -> None:
    """Turn a take into an ordinary action, by removing our custom properties."""
    take.name = name
    for key in [key for key in take.keys() if key.startswith(RECORD)]:  # noqa: SIM118
        del take[key]


def action_of(take: Action, passage: Passage) -> Action:
    """Return the action that has a passage's keys."""
    return take.get(f"{PASSAGE}{passage.number}")


def add_passage(take: Action, record: Record, passage: Passage, action: Action) -> None:
    """Add a passage to a take's record, and store the action with its keys on the take."""
    record.passages.append(passage)
    take[f"{PASSAGE}{passage.number}"] = action


def remove_passage(take: Action, record: Record, passage: Passage) -> None:
    """Remove a passage from a take and its record, and its action from the file if nothing else uses that."""
    action = action_of(take, passage)
    record.passages.remove(passage)
    take.pop(f"{PASSAGE}{passage.number}", None)
    if action and not action.users:
        bpy.data.actions.remove(action)


def keep_passage(obj: Object, take: Action, passage: Passage) -> Action:
    """Return a copy of a passage's keys that stays in the file."""
    kept = plain_copy(action_of(take, passage), f"{obj.name} Edited Take")
    kept.use_fake_user = True
    return kept


def remember_pose(record: Record, owner: PoseBone | Object, name: str) -> None:
    """Record the transform of a bone or of the object before we first key it. Later calls change nothing."""
    record.pose.setdefault(name, {channel: list(getattr(owner, channel)) for channel in TRANSFORM})


def restore_pose(obj: Object, record: Record) -> None:
    """Give the bones, the switches and the object the values that our keys first replaced."""
    for name, channels in record.pose.items():
        if owner := obj if name == OBJECT else obj.pose.bones.get(name):
            _restore(owner, channels)
    for path, value in record.switches.items():
        switches.set_value(obj, path, value)


def is_rest(name: str, pose: dict[str, dict[str, list[float]]]) -> bool:
    """Tell whether a bone was in its rest pose before we keyed it. The object always counts as being so."""
    channels = {} if name == OBJECT else pose.get(name, {})
    return all(math.dist(values, timeline.REST[channel]) < REST_TOLERANCE for channel, values in channels.items())


def require_own(obj: Object) -> Action:
    """Return an object's take. Refuses an object that has none, or that shares it."""
    take = active(obj)
    if take is None:
        raise PlanError("bad_input", f"'{obj.name}' has no planned motion in its active action. Plan some first.")
    if is_shared(take):
        raise PlanError("bad_input", f"The take '{take.name}' has other users too. Make it single-user first.")
    return take


def require_stack(obj: Object) -> None:
    """Refuse an object whose NLA stack would not play a new track."""
    animation = obj.animation_data
    if not animation.use_nla or any(track.is_solo for track in animation.nla_tracks):
        raise PlanError("bad_input", f"The NLA stack of '{obj.name}' is muted or has a solo track. Switch that off.")


def push_to_nla(obj: Object) -> NlaStrip:
    """Move an object's take into a strip on a new top track, and return the strip. It plays as the take did."""
    take, animation = take_of(obj), obj.animation_data
    first, track = take.frame_range[0], animation.nla_tracks.new()
    track.name, strip = take.name, track.strips.new(take.name, int(first), take)
    strip.action_slot, strip.extrapolation = animation.action_slot, animation.action_extrapolation
    fit_strip(strip)
    assign(animation, None, "", record_of(take).playback)
    bpy.context.view_layer.update()
    return strip


def fit_strip(strip: NlaStrip) -> None:
    """Have a strip play all of its take, on the frames on which that is keyed."""
    take = strip.action
    assert take is not None
    first, last = take.frame_range[:]
    if record_of(take).horizon is not None:
        strip.use_sync_length, last = False, take.curve_frame_range[1]
    strip.action_frame_start = min(first, strip.action_frame_start)
    strip.action_frame_end = last
    strip.action_frame_start = first
    strip.frame_start_ui = first


def clear(obj: Object) -> list[str]:
    """Drop all of an object's takes, in the NLA too, and restore its action, its playback settings and its pose.

    A take in which the user has keyed stays in the file as an ordinary action. Return a message for each such take.
    """
    motions(obj)  # a damaged record refuses here, before anything has changed
    animation, messages = obj.animation_data, []
    if active(obj):
        messages += drop(obj)
    for track, strip in pushed(obj)[::-1]:
        take = strip.action
        assert take is not None
        track.strips.remove(strip)
        if not track.strips:
            animation.nla_tracks.remove(track)
        messages += _give_back(obj, take)
    footprints.hide(obj)
    obj.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    bpy.context.view_layer.update()
    return messages


def drop(obj: Object) -> list[str]:
    """Drop the take that an object plays as its action. Return messages for the user."""
    take = take_of(obj)
    obj.animation_data.action = None
    return _give_back(obj, take)


def _restore(owner: PoseBone | Object, channels: dict[str, list[float]]) -> None:
    for channel, values in channels.items():
        setattr(owner, channel, values)


def _give_back(obj: Object, take: Action) -> list[str]:
    """Restore the action and the pose that a take replaced, and remove the take unless it is still needed."""
    record, animation, original, messages = checked_record(take), obj.animation_data, take.get(ORIGINAL), []
    if animation.action is None:
        assign(animation, original, record.slot, record.playback)
    elif original:  # the user has chosen another action since, and this one must not be lost with the take
        original.use_fake_user = True
    if not take.library and take.users <= take.use_fake_user:
        if (before := take.get(BEFORE)) and before.users == 1:
            bpy.data.actions.remove(before)
        unplayed = [keep_passage(obj, take, passage) for passage in record.pending() if passage.is_edited]
        messages += [f"Keys of yours that did not play have been kept as the action '{a.name}'." for a in unplayed]
        for passage in list(record.passages):
            remove_passage(take, record, passage)
        if record.edited:
            _make_plain(take, f"{obj.name} Edited Take")
            messages.append(f"You had keyed in the take, so it has been kept as the action '{take.name}'.")
        else:
            bpy.data.actions.remove(take)
    if not (record.had_animation or animation.action or animation.drivers or animation.nla_tracks):
        obj.animation_data_clear()
    restore_pose(obj, record)
    return messages
