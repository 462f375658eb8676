"""Save all that takes have done to an object, and put it back.

A request that writes several times is undone as a whole in this way, and a kept version of the shot is brought back.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, Constraint, Object

from ..animation import curves, switches, timeline
from ..stored import holds, records, settings
from ..stored.properties import has_custom
from ..stored.property_values import PropertyValues, read_all, write_all
from . import edits, object_takes, saved_strips, takes
from .saved_strips import SavedStrip
from .takes import PlaybackSettings
from .transaction import transaction

OURS = "Waypose"  # begins the name of each constraint that we add to an object


class SavedTake(NamedTuple):
    """A copy of one take."""

    uid: int  # the take's `session_uid`, or 0; a reference would become invalid if the take were dropped
    name: str
    copy: Action
    slot: str  # the identifier of the slot that was played
    strip: SavedStrip | None  # None if it was the active action


class SavedConstraint(NamedTuple):
    """One of our constraints on an object."""

    place: int  # in the object's stack
    kind: str
    settings: PropertyValues


@dataclass(frozen=True)
class SavedAnimation:
    """Copies of an object's takes, with all that it needs to play them as it did."""

    takes: list[SavedTake]  # those in the NLA from the bottom up, and then the active one
    action: Action | None  # the active action if that is the user's own, of which no copy is made
    slot: str  # the identifier of that action's slot
    playback: PlaybackSettings  # which is empty if the object had no animation data
    constraints: list[SavedConstraint]
    carrier: "SavedAnimation | None"

    @property
    def copies(self) -> list[Action]:
        """The copies of the takes, with those of the carrier."""
        return [one.copy for one in self.takes] + (self.carrier.copies if self.carrier else [])


@contextmanager
def restored_on_failure(armatures: list[Object]) -> Iterator[Callable[[], None]]:
    """Restore the takes of some performers, and of all handled props, if the block raises.

    The block is given a function with which it can also restore them itself, as often as it likes.
    """
    actions, snapshot = {action.session_uid for action in bpy.data.actions}, timeline.Snapshot(*armatures)
    saved = {obj: save(obj) for obj in dict.fromkeys([*armatures, *holds.handled()])}
    restore = partial(_restore, saved, actions, snapshot)
    try:
        yield restore
    except BaseException:  # a cancelled request is closed, and so gets GeneratorExit
        restore()
        raise
    finally:
        for copy in (copy for one in saved.values() for copy in one.copies):
            takes.remove_copy(copy)


def save(obj: Object, copy: Callable[[Action], Action] | None = None) -> SavedAnimation:
    """Return an object's animation, with the copies of its takes that `copy` makes. The caller must remove those."""
    animation, carrier, copy = obj.animation_data, holds.carrier_of(obj), copy or _spare_copy
    players: list[tuple[Any, SavedStrip | None]] = [
        (strip, saved_strips.save(obj, track, strip)) for track, strip in records.pushed(obj)
    ]
    players += [(animation, None)] if records.active(obj) else []
    action = animation.action if animation and not records.active(obj) else None
    return SavedAnimation(
        [SavedTake(one.action.session_uid, one.action.name, copy(one.action), _slot(one), at) for one, at in players],
        action,
        _slot(animation) if action else "",
        {name: getattr(animation, name) for name in takes.PLAYBACK} if animation else {},
        _saved_constraints(obj),
        save(carrier, copy) if carrier else None,
    )


def present(obj: Object) -> SavedAnimation:
    """Return an object's animation with its very takes in place of copies, to compare a saved one with."""
    return save(obj, lambda take: take)


def put_back(obj: Object, saved: SavedAnimation | None) -> None:
    """Give an object a saved animation, or with None the one that its takes replaced.

    Its present takes are removed from the file, with any keys of the user's in them. The saved copies stay as they
    are. The caller has the scene evaluated afterwards.
    """
    now = present(obj)
    saved = saved or _without_takes(now)
    keeps_strips = _marks(now, only_pushed=True) == _marks(saved, only_pushed=True)
    leaving, coming = ([one for one in side.takes if not (one.strip and keeps_strips)] for side in (now, saved))
    for one in leaving[::-1]:
        _unkey(obj, one.copy)
    animation = obj.animation_data or obj.animation_data_create()
    animation.action = None
    if not keeps_strips:
        saved_strips.remove(obj)
    for take in dict.fromkeys(one.copy for one in leaving if one.uid not in {other.uid for other in coming}):
        if not take.library and take.users <= take.use_fake_user:
            takes.remove_copy(take)
    _put_back_constraints(obj, saved)
    saved_strips.add(obj, [(one.strip, _revived(one), one.slot) for one in coming if one.strip])
    active = next((one for one in coming if not one.strip), None)
    action, slot = (_revived(active), active.slot) if active else (saved.action, saved.slot)
    takes.assign(animation, action, slot, saved.playback)
    if not (saved.playback or animation.action or animation.drivers or animation.nla_tracks):
        obj.animation_data_clear()
    # A new take may lie where a removed one lay in memory. Undo would then find the object unchanged, keep it, and
    # leave it pointing at a take that undo has freed.
    settings.of(obj).restorations += 1
    obj.update_tag(refresh={"OBJECT", "DATA", "TIME"} if obj.pose else {"OBJECT", "TIME"})


def _spare_copy(take: Action) -> Action:
    copy = takes.copy_of(take)
    copy.use_fake_user = False
    return copy


def _slot(player: Any) -> str:
    return str(player.action_slot.identifier) if player.action_slot else ""


def _our_constraints(obj: Object) -> list[Constraint]:
    return [constraint for constraint in obj.constraints if constraint.name.startswith(OURS)]


def _saved_constraints(obj: Object) -> list[SavedConstraint]:
    """Return our constraints on an object, without their keyed settings, or the carrier, which may be made anew."""
    found = []
    for one in _our_constraints(obj):
        paths = (curve.data_path.rpartition(".") for curve in curves.all_curves(obj))
        left_out = ["active", *(name for owner, _, name in paths if owner == one.path_from_id())]
        values = read_all(one, [*left_out, "target"] if one.name == holds.CARRIER else left_out)
        found.append(SavedConstraint(obj.constraints.find(one.name), one.type, values))
    return found


def _put_back_constraints(obj: Object, saved: SavedAnimation) -> None:
    """Give an object the saved constraints of ours and no others, and its carrier the saved animation."""
    kinds, carrier = {one.settings["name"]: one.kind for one in saved.constraints}, holds.carrier_of(obj)
    if carrier and not saved.carrier:
        put_back(carrier, None)
        bpy.data.objects.remove(carrier)
    for one in _our_constraints(obj):
        if kinds.get(one.name) != one.type or (one.name == holds.CARRIER and not holds.carrier_of(obj)):
            obj.constraints.remove(one)
    if saved.carrier:
        with transaction() as changes:
            put_back(object_takes.carrier(obj, changes), saved.carrier)
    for place, kind, values in saved.constraints:
        stack: Any = obj.constraints
        write_all(stack.get(values["name"]) or stack.new(kind), values)
        if (index := stack.find(values["name"])) != min(place, len(stack) - 1):
            stack.move(index, min(place, len(stack) - 1))


def _without_takes(now: SavedAnimation) -> SavedAnimation:
    """Return the animation that an object's takes have replaced."""
    found = replace(now, takes=[], constraints=[], carrier=None)
    for take in (one.copy for one in now.takes[::-1]):
        record, original = records.record_of(take), take.get(records.ORIGINAL)
        if found.action is None:
            playback = record.playback if record.had_animation else {}
            found = replace(found, action=original, slot=record.slot, playback=playback)
    return found


def _unkey(obj: Object, take: Action) -> None:
    """Give what a take keys the values that it replaced, or else its first ones, so that no played value is left."""
    record, keyed = records.record_of(take), {curve.data_path: curve for curve in curves.curves_of(take)}
    for path, curve in keyed.items():
        if path.rpartition(".")[2] not in takes.TRANSFORM and curve.keyframe_points:
            switches.set_value(obj, path, curve.keyframe_points[0].co.y)
    pose = {}
    for name, channels in record.pose.items():
        played = [path.rpartition(".")[2] for path in edits.paths_of([name]) if path in keyed]
        pose[name] = {channel: channels[channel] for channel in played}
    takes.restore_pose(obj, replace(record, pose=pose))


def _marks(saved: SavedAnimation | None, only_pushed: bool = False) -> list[object]:
    """Return values that change when we write in an object's takes. A record has a checksum of the take's keys."""
    chosen = [one for one in saved.takes if one.strip or not only_pushed] if saved else []
    own: list[object] = [(one.uid, one.copy[records.RECORD], one.strip) for one in chosen]
    return own if only_pushed or not saved else own + _marks(saved.carrier)


def _restore(saved: dict[Object, SavedAnimation], actions: set[int], snapshot: timeline.Snapshot) -> None:
    """Give each object its saved animation back, and remove the unused actions made since.

    `actions` has the `session_uid` of each action that existed when the takes were saved.
    """
    copies = {copy for one in saved.values() for copy in one.copies}
    for obj in dict.fromkeys([*saved, *holds.handled()]):
        now, then = present(obj), saved.get(obj)
        if _marks(now) != _marks(then) or (then and (now.action, now.constraints) != (then.action, then.constraints)):
            put_back(obj, then)
    made = [action for action in bpy.data.actions if action.session_uid not in actions and action not in copies]
    bpy.data.batch_remove([action for action in made if action.users <= action.use_fake_user])
    timeline.refresh(snapshot.frame[0])
    snapshot.restore()


def _revived(saved: SavedTake) -> Action:
    """Return the take that was saved with its keys as they were then, or a new one if that take has been dropped."""
    take = next((action for action in bpy.data.actions if action.session_uid == saved.uid), None)
    if take is None:
        take = takes.copy_of(saved.copy)
    elif take.library or take.users > take.use_fake_user:  # a shared take is never written in
        return take
    else:  # so that a script's references to the take stay valid
        _copy_back(take, saved)
    take.name, take.use_fake_user = saved.name, True
    return take


def _copy_back(take: Action, saved: SavedTake) -> None:
    """Copy a saved take's curves, record and frame range back into a take."""
    bag = takes.channelbag(take, take.slots[saved.slot])
    theirs = {(curve.data_path, curve.array_index): curve for curve in curves.curves_of(saved.copy)}
    for curve in [curve for curve in bag.fcurves if (curve.data_path, curve.array_index) not in theirs]:
        bag.fcurves.remove(curve)
    for (path, index), old in theirs.items():
        channel = curves.Channel(path, index, old.group.name if old.group else "")
        curve = bag.fcurves.find(path, index=index) or curves.new_curve(bag, channel)
        curves.write_keys(curve, curves.read_keys(old))
        curve.extrapolation = old.extrapolation
        for item, source in zip((curve, curve.group, *curve.modifiers), (old, old.group, *old.modifiers), strict=False):
            if item and source:
                item.mute = source.mute
    for key in [key for key in (*take.keys(), *saved.copy.keys()) if key.startswith(records.RECORD)]:
        take.pop(key, None)
        if has_custom(saved.copy, key):
            take[key] = saved.copy[key]
    for name in ("use_frame_range", "frame_start", "frame_end"):
        setattr(take, name, getattr(saved.copy, name))
    take.update_tag()
