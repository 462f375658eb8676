"""Turn stored steps into `Step`, and back. Imports no numpy."""

import json
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy

from ...planners.locomotion.style import SLIDERS, Style
from ...planners.rigid.choices import LIMITS
from ...shots.steps import DEFAULTS, KINDS, Step
from ..stored import lookup, move_properties, properties, settings
from ..stored.shot_properties import FORMAT

_PLACES, _LISTS, _OBJECTS = ("target", "destination"), ("via", "partners", "exclude", "wheels"), ("prop", "character")
_SWITCHED = ("speed", "frame", "arrive")


@dataclass(frozen=True, eq=False)
class ListedStep:
    """A step in a list."""

    performer: Any  # an armature, or an object that is moved: see `is_object`
    number: int  # from 1
    uid: int
    step: Step

    @property
    def label(self) -> str:
        return f"{self.performer.name}, step {self.number} ({self.step.title})"

    @property
    def item(self) -> Any:
        """As it is stored. Blender moves these when a list grows, so they are never kept."""
        return role_of(self.performer).steps[self.number - 1]


def shot() -> Any:
    stored = settings.of(bpy.context.scene).shot
    if stored.version > FORMAT:
        raise lookup.bad("The shot list was made by a newer Waypose. Update the extension.")
    return stored


def next_number() -> int:
    shot().count += 1
    return int(shot().count)


def role_of(performer: Any) -> Any:
    """None if it is not in the cast."""
    return next((role for role in shot().cast if performer and role.character == performer), None)


def cast() -> dict[Any, list[ListedStep]]:
    """By priority. Characters that have left the scene are left out."""
    scene = bpy.context.scene
    performers = [role.character for role in shot().cast if role.character and scene in role.character.users_scene]
    return {performer: entries(performer) for performer in performers}


def is_object(performer: Any) -> bool:
    """Whether its list is that of a thing that is moved, and not of a character."""
    return bool(performer.type != "ARMATURE" or "move" in kinds(performer))


def items(performer: Any) -> Any:
    """Return the stored steps of a list."""
    return role.steps if (role := role_of(performer)) else ()


def column(performer: Any, name: str) -> list[int]:
    """Return a switch or a choice of all the steps of a list, as numbers. One call reads them all."""
    stored = items(performer)
    values = [0] * len(stored)
    if stored:
        stored.foreach_get(name, values)
    return values


def kinds(performer: Any) -> set[str]:
    names = list(KINDS)
    return {names[index] for index in set(column(performer, "kind"))}


def entry(performer: Any, number: int) -> ListedStep:
    item = items(performer)[number - 1]
    return ListedStep(performer, number, item.uid, read(item))


def entries(performer: Any) -> list[ListedStep]:
    return [ListedStep(performer, number, item.uid, read(item)) for number, item in enumerate(items(performer), 1)]


def read(item: Any) -> Step:
    """Options that its kind does not take are left in storage, for when the kind is changed back."""
    return Step(item.kind, **{name: _read(item, name) for name in KINDS[item.kind].options})


def write(item: Any, step: Step) -> None:
    """Its objects must be in the scene: see `resolved`."""
    item.kind = step.kind
    for name in DEFAULTS:
        _write(item, name, getattr(step, name))


def resolved(step: Step) -> Step:
    """With the names that its objects have in the scene. Refuses one that is not there."""
    step = step.renamed(lambda name: lookup.loosely_named(name, "step").name)
    people = {name: lookup.character(name).name for name in step.objects(("partners",))}
    if step.character:
        people[step.character] = lookup.performer(step.character, step.kind == "wait_for").name
    return step.renamed(lambda name: people.get(name, name))


def _as_typed(value: float, stored_as: Callable[[float], float] = float) -> float:
    """The shortest number that is stored just as this one is, in single precision."""
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    wanted = struct.pack("f", stored_as(value))
    return next((short for short in shortened if struct.pack("f", stored_as(short)) == wanted), value)


def _place(stored: Any) -> Any:
    return tuple(map(_as_typed, stored.point)) if stored.is_point else stored.object


def _read(item: Any, name: str) -> Any:
    if name in _PLACES:
        return _place(getattr(item, name))
    if name in _LISTS:
        return tuple(filter(None, map(_place, getattr(item, name))))
    if name in (*_SWITCHED, "facing") and not getattr(item, f"use_{name}"):
        return None
    match name:
        case "facing":
            return _place(item.faced) or math.radians(_as_typed(math.degrees(item.facing), math.radians))
        case "grip":
            return item.grip_empty or item.grip
        case "step":
            return item.step_name or item.step_number or None
        case "style":
            return properties.style_of(item)
        case "clip":
            return item.clip.strip() or None
        case "clips":
            return item.use_clips and (json.loads(item.clip_names or "[]") or True)
        case "tagged":
            first = [(tag, low, max(high, low + 1)) for tag, low, high in properties.tagged_of(item)]
            return [*first, *_beside(json.loads(item.more_tags or "[]"), *first[0])] if first else ()
    value = getattr(item, name)
    if name in LIMITS:
        return move_properties.limit(_as_typed(value), name)
    return _as_typed(value) if isinstance(value, float) else value


def _beside(spans: list[Any], tag: str, first: int, last: int) -> list[Any]:
    """The tag that the panel shows may have been dragged over those that a script gave."""
    return [span for span in spans if span[0] != tag.strip().casefold() and (span[2] <= first or last <= span[1])]


def _object(name: Any) -> Any:
    return lookup.scene_object(name, "step") if isinstance(name, str) else None


def _set_place(stored: Any, value: Any) -> None:
    stored.object, stored.is_point = _object(value), isinstance(value, tuple)
    stored.point = value if stored.is_point else (0, 0, 0)


def _write(item: Any, name: str, value: Any) -> None:
    if name in (*_SWITCHED, "facing"):
        setattr(item, f"use_{name}", value is not None)
    if name in _PLACES:
        _set_place(getattr(item, name), value)
    elif name in _LISTS:
        getattr(item, name).clear()
        for place in value:
            _set_place(getattr(item, name).add(), place)
    elif name in _OBJECTS:
        setattr(item, name, _object(value))
    elif name == "facing":
        _set_place(item.faced, value)
        item.facing = value if isinstance(value, float) else 0
    elif name == "grip":
        item.grip_empty, item.grip = _object(value), 0 if isinstance(value, str) else value
    elif name == "step":
        item.step_name, item.step_number = (value, 0) if isinstance(value, str) else ("", value or 0)
    elif name == "clip":
        item.clip = value or ""
    elif name == "clips":
        item.use_clips, item.clip_names = bool(value), json.dumps(value) if isinstance(value, tuple) else ""
    elif name == "tagged":
        item.tag, item.tag_start, item.tag_end = value[0] if value else ("", item.tag_start, item.tag_end)
        item.more_tags = json.dumps(value[1:])
    elif isinstance(value, Style):
        item.style = "custom"
        for slider in SLIDERS:
            setattr(item, slider, getattr(value, slider))
    elif name in LIMITS:
        setattr(item, name, value or 0)
    elif value is not None:
        setattr(item, name, value)
