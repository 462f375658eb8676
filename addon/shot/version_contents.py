"""Store the planned animation of the whole scene in a version, and have the scene play a stored one."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
from bpy.types import Object

from ...planners.errors import PlanError
from ..animation import curves, timeline
from ..keying import backup, comparing, rewinding, saved_strips, shelving, takes
from ..keying.backup import SavedAnimation
from ..stored import footprints, holds, lookup, records
from ..stored.properties import Group, has_custom
from ..stored.roster import MADE_BY_CROWD
from ..stored.version_properties import read_contents, write_contents
from . import storage, version_layers
from .catching_up import catch_up

ANIMATION = "animation"  # the key of a version's contents under which each object has an entry


class KeptAnimation(NamedTuple):
    """What a version has of one object."""

    saved: SavedAnimation
    pose: dict[str, list[float]]  # by data path: the transforms of the object and its bones that were not at rest
    tracks: version_layers.TrackStates


def animated() -> list[Object]:
    """Return the objects that takes move, other than the members of crowds and the empties that carry props."""
    objects = [obj for obj in bpy.context.scene.objects if holds.keyed(obj) or records.pushed(obj)]
    carriers = set(map(holds.carrier_of, objects))
    is_linked = (obj.library or (obj.override_library and obj.override_library.is_system_override) for obj in objects)
    editable = [obj for obj, linked in zip(objects, is_linked, strict=True) if not linked]
    return [obj for obj in editable if obj not in carriers and not has_custom(obj, MADE_BY_CROWD)]


def prepare(also: Iterable[Object] = ()) -> list[Object]:
    """Make the takes hold all of the present state, and return the objects that they move, with some others.

    Refuses if one of those cannot be given other keys now, or has a damaged take.
    """
    for obj in dict.fromkeys([*animated(), *also]):
        lookup.require_keyable(obj)
        records.motions(obj)
    for armature in [obj for obj in bpy.context.scene.objects if obj.pose]:
        comparing.show(armature, False)
    catch_up(animated())
    rewinding.adopt_displacements(animated())
    return list(dict.fromkeys([*animated(), *also]))


def shelved(objects: list[Object]) -> list[dict[str, Any]]:
    """Return the entries that a version has for some objects as they are now. They must be stored or discarded."""
    return [
        {
            "object": obj,
            "shelf": shelving.shelve(obj),
            "pose": _pose(obj),
            "bones": _bones(obj),
            "tracks": version_layers.track_states(obj),
        }
        for obj in objects
    ]


def discard(entries: list[dict[str, Any]]) -> None:
    """Remove the shelved actions of some entries that no version uses.

    An action of the user's that only they had kept in the file gets a fake user.
    """
    copies = {copy for entry in entries for copy in shelving.shelved_copies(entry["shelf"]) if copy}
    users = [*(entry["shelf"]["action"] for entry in entries), *(copy.get(records.ORIGINAL) for copy in copies)]
    for copy in [copy for copy in copies if not copy.users]:
        takes.remove_copy(copy)
    for action in (action for action in users if action and not action.users):
        action.use_fake_user = True


def store(stored: Group, contents: dict[str, Any]) -> None:
    """Replace the contents of a stored version, and remove the actions that only its earlier contents used."""
    try:
        old = read(stored)[ANIMATION] if stored.contents else []
    except PlanError:  # a damaged version can still be removed, and Blender drops its actions on saving
        old = []
    write_contents(stored, contents)
    storage.next_number()  # so that undo sees a change, even if the new actions lie where the old ones lay in memory
    discard(old)


def read(stored: Group) -> dict[str, Any]:
    """Return the contents of a stored version, or refuse if they are damaged."""
    with suppress(TypeError, ValueError, LookupError):
        if ANIMATION in (contents := read_contents(stored)):
            return contents
    raise lookup.bad(f"The version '{stored.name}' is damaged. Remove it.")


@contextmanager
def opened(stored: Group) -> Iterator[dict[Object, KeptAnimation]]:
    """Give a block the animation that a stored version has for each object that is still in the scene."""
    objects = set(bpy.context.scene.objects)
    entries = [entry for entry in read(stored)[ANIMATION] if entry["object"] in objects]
    for entry in (entry for entry in entries if None in shelving.shelved_copies(entry["shelf"])):
        raise lookup.bad(
            f"The action with the keys of '{entry['object'].name}' in the version '{stored.name}' has been deleted. "
            "Undo that, or remove the version."
        )
    found = {
        entry["object"]: KeptAnimation(shelving.unshelve(entry["shelf"]), entry["pose"], entry["tracks"])
        for entry in entries
    }
    try:
        for entry in entries:
            _follow_renamed_bones(entry["object"], entry["bones"], found)
        yield found
    finally:
        for copy in {copy for one in found.values() for copy in one.saved.copies}:
            takes.remove_copy(copy)


def play(objects: list[Object], kept: Mapping[Object, KeptAnimation]) -> None:
    """Give some objects their kept animation. One that has none gets back the animation that its takes replaced."""
    snapshot, mutes = timeline.Snapshot(), {}
    for obj in objects:
        saved = version_layers.under_active_layer(obj, kept[obj].saved) if obj in kept else None
        mutes[obj] = version_layers.mutes(obj, saved, kept[obj].tracks if obj in kept else [])
        keyed = {curve.data_path for curve in curves.all_curves(obj)}
        backup.put_back(obj, saved)
        for owner, channel, path in _transforms(obj) if obj in kept else ():
            if path in keyed:  # it would stay as it last played, unless the kept animation keys it too
                setattr(owner, channel, kept[obj].pose.get(path, timeline.REST[channel]))
    for obj in objects:  # last, since a refusal would not undo it
        for track in saved_strips.users_tracks(obj):
            track.mute = mutes[obj].get(track.name, track.mute)
    snapshot.release(*objects, *filter(None, map(holds.carrier_of, objects)))
    snapshot.restore()


def require_applied_footprints(objects: list[Object]) -> None:
    """Refuse to replace a walk whose footprints the user has edited, and not yet had planned."""
    for armature in (obj for obj in objects if obj.pose and footprints.shown(obj)):
        try:
            walk, edited = footprints.edited(armature)
        except PlanError:  # their walk has gone already
            continue
        planned = footprints.steps_of(walk)
        if [replace(step, duration=None) for step in edited] != [replace(step, duration=None) for step in planned]:
            raise lookup.bad(f"The footprints of '{armature.name}' have been edited. Update the walk, or finish first.")


def _bones(obj: Object) -> list[str]:
    return list(obj.pose.bones.keys()) if obj.pose else []


def _follow_renamed_bones(armature: Object, then: list[str], kept: Mapping[Object, KeptAnimation]) -> None:
    """Give kept curves and constraints the names that an armature's bones have now.

    Blender does that only in the actions that play. A bone is known by its place among the bones.
    """
    now, own = _bones(armature), kept[armature]
    changed = [(old, new) for old, new in zip(then, now, strict=False) if old != new]
    if len(then) != len(now) or any(old in now or new in then for old, new in changed):
        return
    paths = {f'pose.bones["{bpy.utils.escape_identifier(old)}"]': armature.pose.bones[new] for old, new in changed}
    for curve in (curve for copy in own.saved.copies for curve in curves.curves_of(copy)) if paths else ():
        head, end, rest = curve.data_path.partition('"]')
        if bone := paths.get(head + end):
            curve.data_path = bone.path_from_id() + rest
    animations = [saved for one in kept.values() for saved in (one.saved, one.saved.carrier) if saved]
    for settings in (constraint.settings for saved in animations for constraint in saved.constraints):
        if settings.get("target") == armature and "subtarget" in settings:
            settings["subtarget"] = dict(changed).get(settings["subtarget"], settings["subtarget"])


def _transforms(obj: Object) -> Iterator[tuple[Any, str, str]]:
    """Yield the owner, the name and the data path of each transform property of an object and its bones."""
    for owner in (obj, *(obj.pose.bones if obj.pose else ())):
        above = "" if owner == obj else f"{owner.path_from_id()}."
        yield from ((owner, channel, above + channel) for channel in timeline.TRANSFORM)


def _pose(obj: Object) -> dict[str, list[float]]:
    values = ((path, channel, tuple(getattr(owner, channel))) for owner, channel, path in _transforms(obj))
    return {path: list(value) for path, channel, value in values if value != timeline.REST[channel]}
