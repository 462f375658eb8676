"""The scene's Clips list, and the look-up of the clips that a caller names. Imports no numpy."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Object

from ...planners.clips.choices import ENDINGS, FASTEST_RATE, MOST_CLIPS, SLOWEST_RATE, is_file, unused_name
from ...planners.errors import PlanError
from ...shots import paths, values
from ..stored import lookup, settings
from ..stored.properties import Group


@dataclass(frozen=True)
class Clip:
    """A clip with options. Wherever one is taken, its source alone will do."""

    source: Any
    """An animated armature, an action, the name of either or of an entry in the Clips list, or the path of a BVH, FBX
    or glTF file."""
    tags: tuple[str, ...] = ()
    """Any words. "walk", "jog", "duck", "jump" and "wait" are recognised without them.
    A clip in which one is not seen counts as showing it throughout, if it has that tag."""
    action: Any = None
    """An action or its name, to play on that armature, or to take from that file. By default a file gives them all."""
    mirror: bool = True
    """Whether a walk may use its mirror image too."""
    rate: float | None = None
    """Its frames a second. By default a file's own, or the scene's unless it then plays in slow motion."""
    name: str = ""
    """What to call it. By default, as its source is called."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", _checked_tags(self.tags))
        values.switch(self.mirror, "mirror")
        if self.rate is not None:
            values.amount(self.rate, "rate", SLOWEST_RATE, FASTEST_RATE, "frames a second")


def _checked_tags(value: object) -> tuple[str, ...]:
    """Return distinct tags in lower case, from words or from one text with commas or semicolons between them."""
    words = re.split("[,;]", value) if isinstance(value, str) else [*value] if isinstance(value, Iterable) else [value]
    if not all(isinstance(word, str) for word in words):
        raise lookup.bad(f"`tags` must be words, not {values.quoted(value)}.")
    return tuple(dict.fromkeys(word.strip().casefold() for word in words if word.strip()))


def _entries() -> Any:
    """Return the collection property that stores the scene's Clips list."""
    return settings.of(bpy.context.scene).clips


def listed() -> list[Clip]:
    """Return the clips of the scene's list that are switched on."""
    return [_clip_of(entry) for entry in _entries() if entry.use]


def fingerprint() -> str:
    """Return a text that changes with the options of the listed clips, though not with their keys."""
    return repr(
        [(clip.name, clip.tags, clip.mirror, clip.rate, str(clip.source), str(clip.action)) for clip in listed()]
    )


def _clip_of(entry: Group) -> Clip:
    """Return the clip that an entry of the list describes. A file counts before an armature or an action."""
    source = entry.file or entry.object or entry.action
    action = (entry.take or None) if entry.file else entry.action if entry.object else None
    return Clip(source, entry.tags, action, entry.mirror, entry.rate or None, entry.name)


def add(value: object) -> str:
    """Add a clip to the scene's list, make it the active one, and return the name that it has there.

    A clip that is there already only takes those of the options that are set.
    """
    clip = find_clip(value, may_be_listed=False)
    source = clip.source
    if isinstance(source, Object) and not (source.animation_data or _has_bone_constraints(source)):
        raise lookup.bad(f"'{source.name}' has no animation, so it is no clip.")
    if len(_entries()) >= MOST_CLIPS:
        raise lookup.bad(f"The Clips list holds at most {MOST_CLIPS:,} clips.")
    entry = next((entry for entry in _entries() if _is_same(entry, clip)), None)
    if entry is None:
        entry = _entries().add()
        entry.name = clip.name  # the property adds a number if that name is taken
    entry.tags = ", ".join(clip.tags) or entry.tags
    entry.rate = clip.rate or entry.rate
    entry.mirror &= clip.mirror
    if isinstance(source, Path):
        entry.file, entry.take = _path_to_store(source), clip.action or ""
    else:
        entry.object, entry.action = (source, clip.action) if isinstance(source, Object) else (None, source)
    settings.of(bpy.context.scene).active_clip = _entries().find(entry.name)
    return str(entry.name)


def _has_bone_constraints(armature: Object) -> bool:
    return any(bone.constraints for bone in armature.pose.bones)


def remove(name: object) -> None:
    """Remove the clip of some name from the scene's list."""
    if not isinstance(name, str) or (index := _entries().find(name)) < 0:
        raise lookup.bad(
            f"The Clips list has no clip {values.quoted(name)}.{values.hint(str(name), _entries().keys())}"
        )
    _entries().remove(index)
    settings.of(bpy.context.scene).active_clip = max(min(index, len(_entries()) - 1), 0)


def _is_same(entry: Group, clip: Clip) -> bool:
    """Tell whether an entry of the list has the source and the action of a clip that has been looked up."""
    stored = _clip_of(entry)
    source = Path(bpy.path.abspath(entry.file)).resolve() if entry.file else stored.source
    return bool((source, stored.action) == (clip.source, clip.action))


def _path_to_store(path: Path) -> str:
    """Return a path relative to the saved .blend file if the preferences ask for that, or else as it is."""
    try:
        is_relative = bpy.data.filepath and bpy.context.preferences.filepaths.use_relative_paths
        return str(bpy.path.relpath(str(path)) if is_relative else path)
    except ValueError:  # on another drive
        return str(path)


def find_clips(value: object) -> tuple[list[Clip], dict[str, str]]:
    """Look up one clip, a sequence of them, a collection's armatures, or for True the scene's list.

    Return the distinct clips that were found, each under a name of its own, and by name why the others were not.
    """
    if isinstance(value, bpy.types.Collection):
        value = sorted((obj for obj in value.all_objects if obj.type == "ARMATURE"), key=lambda obj: obj.name)
    given = listed() if value is True else lookup.one_or_several(value)
    if not 0 < len(given) <= MOST_CLIPS:
        raise lookup.bad(
            f"Give from 1 to {MOST_CLIPS:,} clips, not {len(given):,}. The Clips list's Add buttons add some."
        )
    found: dict[str, Clip] = {}
    missing = {}
    for number, item in enumerate(given, 1):
        try:
            clip = find_clip(item, may_be_listed=value is not True)
        except PlanError as refusal:
            missing[_label(item) or f"number {number}"] = f"was left out. {refusal}".rstrip(".")
        else:
            if clip not in found.values():
                name = unused_name(clip.name, found)
                found[name] = replace(clip, name=name)
    return list(found.values()), missing


def _label(value: object) -> str:
    """Return what to call a clip that was not found, or "" if it has no name and no path."""
    name = value.name or value.source if isinstance(value, Clip) else value
    return Path(name).name if isinstance(name, str | os.PathLike) else ""


def find_clip(value: object, may_be_listed: bool = True) -> Clip:
    """Look up a clip or its source. Return a clip with a name, whose source is an armature, an action or a path.

    A text is tried as the name of an entry of the list (if it `may_be_listed`), of an object, of an action, and last
    as a path.
    """
    clip = value if isinstance(value, Clip) else Clip(value)
    source = clip.source
    if isinstance(source, str) and may_be_listed and (entry := _entries().get(source)):
        return find_clip(_overruled(_clip_of(entry), clip), may_be_listed=False)
    if isinstance(source, str) and (named := bpy.context.scene.objects.get(source) or bpy.data.actions.get(source)):
        source = named
    if isinstance(source, str | os.PathLike):
        path = _find_file(os.fspath(source))
        return replace(
            clip, source=path, action=clip.action and values.text(clip.action, "action"), name=clip.name or path.stem
        )
    if isinstance(source, Action):
        return replace(clip, source=_find_action(source), action=None, name=clip.name or source.name)
    if not isinstance(source, Object):
        raise lookup.bad(f"A clip is an animated armature, an action or a file, not {values.quoted(source)}.")
    owner = lookup.scene_object(source, "clip")
    inside = [child for child in owner.children_recursive if child.type == "ARMATURE"]
    if (armature := lookup.armature_of(owner) or next(iter(inside), None)) is None:
        raise lookup.bad(f"'{owner.name}' is no armature, and so has no motion of a body.")
    action = None if clip.action is None else _find_action(clip.action)
    return replace(clip, source=armature, action=action, name=clip.name or (action or armature).name)


def _overruled(stored: Clip, given: Clip) -> Clip:
    """Return a clip of the list with those options replaced that a caller has set to anything but their defaults."""
    defaults = vars(Clip(given.source))
    return replace(stored, **{name: value for name, value in vars(given).items() if value != defaults[name]})


def _find_action(value: object) -> Action:
    """Return the action that is given by itself or by its name, or refuse it."""
    action = bpy.data.actions.get(value) if isinstance(value, str) else value
    if not isinstance(action, Action):
        raise lookup.bad(
            f"There is no action {values.quoted(value)}.{values.hint(str(value), bpy.data.actions.keys())}"
        )
    try:
        return action.original or action
    except ReferenceError:
        raise lookup.bad("The clip's action has been deleted.") from None


def _find_file(name: str) -> Path:
    """Return the path of a clip's file, or refuse a name that is no such path."""
    if not is_file(name):
        known = [*_entries().keys(), *bpy.context.scene.objects.keys(), *bpy.data.actions.keys()]
        raise lookup.bad(
            f"No clip, object or action is named {values.quoted(name)}, and a clip's file ends with "
            f"{', '.join(ENDINGS)}.{values.hint(name, known)}"
        )
    return paths.find(bpy.path.abspath(name), Path.cwd(), "clip")


def source_armatures(clips: Iterable[Clip]) -> list[Object]:
    """Return the armatures that are the sources of some clips which have been looked up."""
    return [clip.source for clip in clips if isinstance(clip.source, Object)]
