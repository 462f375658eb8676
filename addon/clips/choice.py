"""Which clips are meant: by the caller's arguments, or by the scene's list. Imports no numpy."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy

from ...planners.clips.choices import ENDINGS, FASTEST_RATE, MOST_CLIPS, SLOWEST_RATE, is_file, unused_name
from ...planners.errors import PlanError
from ...shots import paths, values
from ..stored import lookup, settings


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
        object.__setattr__(self, "tags", tags_of(self.tags))
        values.switch(self.mirror, "mirror")
        if self.rate is not None:
            values.amount(self.rate, "rate", SLOWEST_RATE, FASTEST_RATE, "frames a second")


def tags_of(value: Any) -> tuple[str, ...]:
    words = re.split("[,;]", value) if isinstance(value, str) else [*value] if isinstance(value, Iterable) else [value]
    if not all(isinstance(word, str) for word in words):
        raise lookup.bad(f"`tags` must be words, not {values.quoted(value)}.")
    return tuple(dict.fromkeys(word.strip().casefold() for word in words if word.strip()))


def entries() -> Any:
    return settings.of(bpy.context.scene).clips


def listed() -> list[Clip]:
    """Those of the scene's list that are switched on."""
    return [_stored(entry) for entry in entries() if entry.use]


def fingerprint() -> str:
    """Of the list's own options."""
    return repr(
        [(clip.name, clip.tags, clip.mirror, clip.rate, str(clip.source), str(clip.action)) for clip in listed()]
    )


def _stored(entry: Any) -> Clip:
    source = entry.file or entry.object or entry.action
    action = (entry.take or None) if entry.file else entry.action if entry.object else None
    return Clip(source, entry.tags, action, entry.mirror, entry.rate or None, entry.name)


def add(value: Any) -> str:
    """Gives the name that it has in the list. One that is there already only takes the options that are set."""
    clip = one(value, False)
    if isinstance(clip.source, bpy.types.Object) and not (clip.source.animation_data or _follows(clip.source)):
        raise lookup.bad(f"'{clip.source.name}' has no animation, so it is no clip.")
    if len(entries()) >= MOST_CLIPS:
        raise lookup.bad(f"The Clips list holds at most {MOST_CLIPS:,} clips.")
    source, entry = clip.source, next((entry for entry in entries() if _is_same(entry, clip)), None)
    if entry is None:
        entry = entries().add()
        entry.name = clip.name  # which numbers it if that is taken
    entry.tags, entry.rate = ", ".join(clip.tags) or entry.tags, clip.rate or entry.rate
    entry.mirror &= clip.mirror
    if isinstance(source, Path):
        entry.file, entry.take = _as_stored(source), clip.action or ""
    else:
        entry.object, entry.action = (source, clip.action) if isinstance(source, bpy.types.Object) else (None, source)
    settings.of(bpy.context.scene).active_clip = entries().find(entry.name)
    return str(entry.name)


def _follows(armature: Any) -> bool:
    return any(bone.constraints for bone in armature.pose.bones)


def remove(name: Any) -> None:
    if not isinstance(name, str) or (index := entries().find(name)) < 0:
        raise lookup.bad(f"The Clips list has no clip {values.quoted(name)}.{values.hint(str(name), entries().keys())}")
    entries().remove(index)
    settings.of(bpy.context.scene).active_clip = max(min(index, len(entries()) - 1), 0)


def _is_same(entry: Any, clip: Clip) -> bool:
    own = _stored(entry)
    source = Path(bpy.path.abspath(entry.file)).resolve() if entry.file else own.source
    return bool((source, own.action) == (clip.source, clip.action))


def _as_stored(path: Path) -> str:
    try:
        is_relative = bpy.data.filepath and bpy.context.preferences.filepaths.use_relative_paths
        return str(bpy.path.relpath(str(path)) if is_relative else path)
    except ValueError:  # on another drive
        return str(path)


def several(value: Any) -> tuple[list[Clip], dict[str, str]]:
    """Those that can be found, each under its own name, and by name why the others cannot. True is the scene's list."""
    if isinstance(value, bpy.types.Collection):
        value = sorted((obj for obj in value.all_objects if obj.type == "ARMATURE"), key=lambda obj: obj.name)
    given = listed() if value is True else lookup.one_or_several(value)
    if not 0 < len(given) <= MOST_CLIPS:
        raise lookup.bad(
            f"Give from 1 to {MOST_CLIPS:,} clips, not {len(given):,}. The Clips list's Add buttons add some."
        )
    found, missing = dict[str, Clip](), dict[str, str]()
    for number, item in enumerate(given, 1):
        try:
            clip = one(item, value is not True)
        except PlanError as refusal:
            missing[_label(item) or f"number {number}"] = f"was left out. {refusal}".rstrip(".")
        else:
            if clip not in found.values():
                name = unused_name(clip.name, found)
                found[name] = replace(clip, name=name)
    return list(found.values()), missing


def _label(value: Any) -> str:
    name = value.name or value.source if isinstance(value, Clip) else value
    return Path(name).name if isinstance(name, str | os.PathLike) else ""


def one(value: Any, may_be_listed: bool = True) -> Clip:
    """With a name, and with an armature, an action or a path for its source."""
    clip = value if isinstance(value, Clip) else Clip(value)
    source = clip.source
    if isinstance(source, str) and may_be_listed and (entry := entries().get(source)):
        return one(_overruled(_stored(entry), clip), False)
    if isinstance(source, str) and (named := bpy.context.scene.objects.get(source) or bpy.data.actions.get(source)):
        source = named
    if isinstance(source, str | os.PathLike):
        path = _path(os.fspath(source))
        return replace(
            clip, source=path, action=clip.action and values.text(clip.action, "action"), name=clip.name or path.stem
        )
    if isinstance(source, bpy.types.Action):
        return replace(clip, source=_action(source), action=None, name=clip.name or source.name)
    if not isinstance(source, bpy.types.Object):
        raise lookup.bad(f"A clip is an animated armature, an action or a file, not {values.quoted(source)}.")
    owner = lookup.scene_object(source, "clip")
    inside = [child for child in owner.children_recursive if child.type == "ARMATURE"]
    if (armature := lookup.armature_of(owner) or next(iter(inside), None)) is None:
        raise lookup.bad(f"'{owner.name}' is no armature, and so has no motion of a body.")
    action = None if clip.action is None else _action(clip.action)
    return replace(clip, source=armature, action=action, name=clip.name or (action or armature).name)


def _overruled(stored: Clip, given: Clip) -> Clip:
    """An entry of the list, with the options that a caller has set."""
    plain = vars(Clip(given.source))
    return replace(stored, **{name: value for name, value in vars(given).items() if value != plain[name]})


def _action(value: Any) -> Any:
    action = bpy.data.actions.get(value) if isinstance(value, str) else value
    if not isinstance(action, bpy.types.Action):
        raise lookup.bad(
            f"There is no action {values.quoted(value)}.{values.hint(str(value), bpy.data.actions.keys())}"
        )
    try:
        return action.original
    except ReferenceError:
        raise lookup.bad("The clip's action has been deleted.") from None


def _path(name: str) -> Path:
    if not is_file(name):
        known = [*entries().keys(), *bpy.context.scene.objects.keys(), *bpy.data.actions.keys()]
        raise lookup.bad(
            f"No clip, object or action is named {values.quoted(name)}, and a clip's file ends with "
            f"{', '.join(ENDINGS)}.{values.hint(name, known)}"
        )
    return paths.find(bpy.path.abspath(name), Path.cwd(), "clip")


def bodies(clips: Iterable[Clip]) -> list[Any]:
    """The armatures in the scene that only show clips."""
    return [clip.source for clip in clips if isinstance(clip.source, bpy.types.Object)]
