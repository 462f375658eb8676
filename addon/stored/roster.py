"""What a crowd's collection remembers, so that it can be edited. Imports no numpy."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import bpy

from ...shots.crowds import CrowdPlan, Flow
from . import lookup

FORMAT = 1
ROSTER, OBJECTS, MADE = "waypose_crowd", "waypose_crowd_objects", "waypose_crowd_made"  # properties of the collection
NUMBER, OURS = "waypose_agent", "waypose_crowd_part"  # of an agent or a flock's member, and of all that we made
WEARER = "waypose_crowd_wearer"  # of an agent's part: that agent's number
BEAT = "waypose_flock_action"  # of a flock's collection: the action that was made for it, if any
FLOCK = "waypose_flock"  # of a flock's collection: the format's version
TRACKS = "waypose_tracks"  # of the object that holds them


@dataclass
class Roster:
    """Stored as JSON. Its fields are the file format. People are numbered from 0, through each flow in turn."""

    plan: dict[str, Any]  # as in a shot file. Objects are also pointed at by those names, and so may be renamed
    frames: tuple[int, int]
    locked: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    goals: dict[str, Any] = field(default_factory=dict)  # by number, for those who have been sent elsewhere
    details: dict[str, str] = field(default_factory=dict)  # likewise, for those whose detail was chosen by hand
    seed: int | None = None  # of the last update
    version: int = FORMAT


def roster_of(crowd: Any) -> Roster:
    try:
        stored = json.loads(crowd[ROSTER])
        if stored["version"] <= FORMAT:
            return Roster(**stored)
    except (TypeError, ValueError, KeyError):
        raise lookup.bad(f"The record of the crowd '{crowd.name}' is damaged. Clear it, and add it again.") from None
    raise lookup.bad(f"The crowd '{crowd.name}' was made by a newer Waypose. Update the extension.")


def save(crowd: Any, roster: Roster) -> None:
    crowd[ROSTER] = json.dumps(vars(roster), separators=(",", ":"))


def named(crowd: Any, value: Any) -> Any:
    """An object's name, under which the crowd now points at it. Anything else stays as it is."""
    if not isinstance(value, bpy.types.ID):
        return value
    pointers = crowd[OBJECTS].to_dict() if OBJECTS in crowd else {}
    entries = [*pointers.values(), {"name": value.name, "id": value}]
    crowd[OBJECTS] = {str(number): entry for number, entry in enumerate(entries)}
    return value.name


def found(crowd: Any, value: Any, kind: Any = bpy.types.Object) -> Any:
    """What `named` was given, by its present name."""
    for entry in reversed(crowd[OBJECTS].values()) if isinstance(value, str) and OBJECTS in crowd else ():
        if entry["name"] == value and isinstance(entry.get("id"), kind):
            return entry["id"].name
    return value


def table_of(crowd: Any, plan: CrowdPlan) -> dict[str, Any]:
    """With names for its objects, at which the crowd now points."""
    plan = plan.mapped(lambda value, _: named(crowd, value)).with_clips(lambda clip: named(crowd, clip))
    return replace(plan, obstacles=named(crowd, plan.obstacles)).to_table()


def plan_of(crowd: Any) -> CrowdPlan:
    table = roster_of(crowd).plan
    table["flows"] = [Flow(**flow) for flow in table["flows"]]
    plan = CrowdPlan(**table)
    plan = replace(plan, obstacles=found(crowd, plan.obstacles, bpy.types.Collection))
    plan = plan.with_clips(lambda name: found(crowd, name, (bpy.types.Object, bpy.types.Action)))
    return plan.mapped(lambda name, _: found(crowd, name))


def areas_of(crowd: Any) -> list[Any]:
    """Those that are objects, and still there."""
    names = (place for flow in plan_of(crowd).flows for place in (flow.start, flow.goal) if isinstance(place, str))
    return list(filter(None, map(bpy.data.objects.get, names)))


def in_scene(with_flocks: bool = False) -> list[Any]:
    every: dict[Any, None] = dict.fromkeys(bpy.context.scene.collection.children_recursive)
    return [collection for collection in every if ROSTER in collection or (with_flocks and FLOCK in collection)]


def current(active: Any, with_flocks: bool = False) -> Any:
    """The active object's, or else the last. There must be one."""
    crowds = in_scene(with_flocks)
    return own if (own := holding(active)) in crowds else crowds[-1]


def agent_of(obj: Any) -> Any:
    armature = lookup.armature_of(obj)
    return armature if armature and NUMBER in armature and holding(armature) else None


def enlist(crowd: Any, objects: Iterable[Any], released: Collection[Any] = ()) -> None:
    """The crowd points at what it has made. So a duplicate is the user's, and one that is moved away stays its own."""
    every = [obj for obj in (*made_by(crowd), *objects) if obj not in released]
    crowd[MADE] = {str(index): obj for index, obj in enumerate(every)}


def made_by(crowd: Any) -> list[Any]:
    """What is still in a scene."""
    every, linked = crowd[MADE].values() if MADE in crowd else (), linked_objects()
    return [obj for obj in every if obj in linked]


def linked_objects() -> set[Any]:
    """Those that have `users_collection`, which would search every collection for each of them."""
    collections = (*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes))
    return {obj for collection in collections for obj in collection.objects}


def holding(obj: Any) -> Any:
    """The crowd that an object is part of, or None."""
    owner = lookup.armature_of(obj) or obj
    is_ours = owner is not None and OURS in owner
    return next((crowd for crowd in in_scene(True) if owner in crowd.get(MADE, {}).values()), None) if is_ours else None


def chosen(value: Any, with_flocks: bool = False) -> Any:
    """A crowd's collection, given as that, its name, a `Crowd`, or one of its objects. None is the only one."""
    crowds, value = in_scene(with_flocks), getattr(value, "collection", None) or value
    if value is None and len(crowds) == 1:
        return crowds[0]
    for crowd in crowds:
        if value in (crowd, crowd.name) or (isinstance(value, bpy.types.Object) and holding(value) == crowd):
            return crowd
    if not crowds:
        raise lookup.bad("The scene has no crowd.")
    raise lookup.bad(f"Say which crowd is meant. The scene has {', '.join(repr(crowd.name) for crowd in crowds)}.")


def agents_of(crowd: Any) -> dict[int, Any]:
    """By number."""
    return dict(sorted({int(obj[NUMBER]): obj for obj in made_by(crowd) if NUMBER in obj}.items()))


def member(agent: Any, crowd: Any = None) -> tuple[Any, int]:
    """The crowd and the number of an agent, or of a walker that is given by its number."""
    if isinstance(agent, Integral) and not isinstance(agent, bool):
        crowd = chosen(crowd)
        number = lookup.whole(agent, "agent", 0, plan_of(crowd).count - 1)
        if number in roster_of(crowd).removed:
            raise lookup.bad(f"Number {number} has been deleted from '{crowd.name}'.")
        return crowd, number
    armature = lookup.character(agent)
    if NUMBER not in armature or (crowd := holding(armature)) is None:
        raise lookup.bad(f"'{armature.name}' is not an agent of a crowd.")
    return crowd, int(armature[NUMBER])
