"""Read and write what a crowd's collection stores, so that the crowd can be edited later.

A crowd is a Blender collection with custom properties: its `Roster`, pointers to the objects that its plan names, and
pointers to the objects that it has made. This module imports no numpy.
"""

import json
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import bpy
from bpy.types import ID, Action, Collection, Object

from ...shots.crowds import CrowdPlan, Flow
from . import lookup
from .properties import has_custom

FORMAT = 1
SEATS_FORMAT = 2  # of a roster with a flow on seats. Any other stays readable by releases that know only `FORMAT`

# The custom properties of a crowd's collection.
ROSTER = "waypose_crowd"  # its `Roster`, as JSON
OBJECTS = "waypose_crowd_objects"  # a pointer to each thing that its plan names, with the name that the plan uses
MADE = "waypose_crowd_made"  # a pointer to each object that it has made

# The custom properties of a flock's collection, which has `MADE` too.
FLOCK = "waypose_flock"  # the version of the format
FLOCK_ACTION = "waypose_flock_action"  # the action that was made for the flock, if any

# The custom properties of objects.
MADE_BY_CROWD = "waypose_crowd_part"  # marks every object that a crowd or a flock has made
NUMBER = "waypose_agent"  # the number of an agent, or of a flock's member
WEARER = "waypose_crowd_wearer"  # on a part of an agent, such as its mesh: that agent's number
TRACKS = "waypose_tracks"  # marks the object that holds the agents' tracks. On its mesh, it describes them


@dataclass
class Roster:
    """A crowd's plan and the user's edits to it. It is stored as JSON, so its fields are the file format.

    Agents are numbered from 0, through each flow in turn.
    """

    plan: dict[str, Any]  # as in a shot file. `OBJECTS` maps its names to the objects, so those may be renamed
    frames: tuple[int, int]  # the first and the last
    locked: list[int] = field(default_factory=list)  # the agents that keep their motion when the crowd is updated
    removed: list[int] = field(default_factory=list)  # the agents that the user has deleted
    goals: dict[str, Any] = field(default_factory=dict)  # by number: the place to which the user has sent an agent
    details: dict[str, str] = field(default_factory=dict)  # by number: the level of detail that the user has chosen
    seed: int | None = None  # the seed of the last update
    version: int = FORMAT


def roster_of(crowd: Collection) -> Roster:
    """Return a new copy of a crowd's roster, or refuse one that is damaged or too new."""
    try:
        stored = json.loads(crowd[ROSTER])
        if stored["version"] <= SEATS_FORMAT:
            return Roster(**stored)
    except (TypeError, ValueError, KeyError):
        raise lookup.bad(f"The record of the crowd '{crowd.name}' is damaged. Clear it, and add it again.") from None
    raise lookup.bad(f"The crowd '{crowd.name}' was made by a newer Waypose. Update the extension.")


def save(crowd: Collection, roster: Roster) -> None:
    """Store a roster in its crowd's collection."""
    crowd[ROSTER] = json.dumps(vars(roster), separators=(",", ":"))


def remember(crowd: Collection, value: Any) -> Any:
    """Return a data-block's name, and store a pointer to it under that name. Any other value is returned as it is."""
    if not isinstance(value, ID):
        return value
    pointers = crowd[OBJECTS].to_dict() if has_custom(crowd, OBJECTS) else {}
    entries = [*pointers.values(), {"name": value.name, "id": value}]
    crowd[OBJECTS] = {str(number): entry for number, entry in enumerate(entries)}
    return value.name


def present_name(crowd: Collection, value: Any, kind: type[ID] | tuple[type[ID], ...] = Object) -> Any:
    """Return the present name of the data-block that `remember` stored under a name, if it is of some `kind`.

    Any other value is returned as it is.
    """
    if isinstance(value, str) and has_custom(crowd, OBJECTS):
        for entry in reversed(crowd[OBJECTS].values()):
            if entry["name"] == value and isinstance(entry.get("id"), kind):
                return entry["id"].name
    return value


def table_of(crowd: Collection, plan: CrowdPlan) -> dict[str, Any]:
    """Return a plan as the roster stores it, with names in place of objects, and store pointers to those objects."""
    plan = plan.mapped(lambda value, _: remember(crowd, value)).with_clips(lambda clip: remember(crowd, clip))
    return replace(plan, obstacles=remember(crowd, plan.obstacles)).to_table()


def plan_of(crowd: Collection) -> CrowdPlan:
    """Return a crowd's stored plan, with the names that its objects have now."""
    table = roster_of(crowd).plan
    table["flows"] = [Flow(**flow) for flow in table["flows"]]
    plan = CrowdPlan(**table)
    plan = replace(plan, obstacles=present_name(crowd, plan.obstacles, Collection))
    plan = plan.with_clips(lambda name: present_name(crowd, name, (Object, Action)))
    return plan.mapped(lambda name, _: present_name(crowd, name))


def areas_of(crowd: Collection) -> list[Object]:
    """Return the objects that mark the start and goal areas of a crowd's flows, and that still exist."""
    names = (place for flow in plan_of(crowd).flows for place in (flow.start, flow.goal) if isinstance(place, str))
    return list(filter(None, map(bpy.data.objects.get, names)))


def in_scene(with_flocks: bool = False) -> list[Collection]:
    """Return the collections of the current scene's crowds, and optionally those of its flocks."""
    every = dict.fromkeys(bpy.context.scene.collection.children_recursive)  # a collection may be linked twice
    return [one for one in every if has_custom(one, ROSTER) or (with_flocks and has_custom(one, FLOCK))]


def current(active: Object | None, with_flocks: bool = False) -> Collection:
    """Return the crowd that the active object belongs to, or else the scene's last crowd. The scene must have one."""
    crowds = in_scene(with_flocks)
    own = crowd_of(active)
    return own if own is not None and own in crowds else crowds[-1]


def agent_of(obj: Object | None) -> Object | None:
    """Return the armature of the crowd's agent that an object is a part of, or None."""
    armature = lookup.armature_of(obj)
    return armature if armature and has_custom(armature, NUMBER) and crowd_of(armature) else None


def add_made(crowd: Collection, objects: Iterable[Object], released: Container[Object] = ()) -> None:
    """Add some objects to those that a crowd has made, and take the `released` ones out.

    The crowd keeps pointers to them. So a duplicate belongs to the user, and an object that is moved to another
    collection still belongs to the crowd.
    """
    every = [obj for obj in (*made_by(crowd), *objects) if obj not in released]
    crowd[MADE] = {str(index): obj for index, obj in enumerate(every)}


def made_by(crowd: Collection) -> list[Object]:
    """Return the objects that a crowd has made and that are still linked to a collection."""
    every = crowd[MADE].values() if has_custom(crowd, MADE) else ()
    linked = linked_objects()
    return [obj for obj in every if obj in linked]


def linked_objects() -> set[Object]:
    """Return every object that is in a collection.

    Asking each object for its `users_collection` would search all the collections each time.
    """
    collections = (*bpy.data.collections, *(scene.collection for scene in bpy.data.scenes))
    return {obj for collection in collections for obj in collection.objects}


def crowd_of(obj: Object | None) -> Collection | None:
    """Return the crowd or the flock that an object is a part of, or None."""
    owner = lookup.armature_of(obj) or obj
    if owner is None or not has_custom(owner, MADE_BY_CROWD):
        return None
    return next((crowd for crowd in in_scene(with_flocks=True) if owner in crowd.get(MADE, {}).values()), None)


def chosen(value: object, with_flocks: bool = False) -> Collection:
    """Return the collection of the crowd that a caller means.

    The value may be that collection, its name, a `Crowd` or one of its objects. None means the scene's only crowd.
    """
    crowds = in_scene(with_flocks)
    value = getattr(value, "collection", None) or value
    if value is None and len(crowds) == 1:
        return crowds[0]
    for crowd in crowds:
        if value in (crowd, crowd.name) or (isinstance(value, Object) and crowd_of(value) == crowd):
            return crowd
    if not crowds:
        raise lookup.bad("The scene has no crowd.")
    raise lookup.bad(f"Say which crowd is meant. The scene has {', '.join(repr(crowd.name) for crowd in crowds)}.")


def agents_of(crowd: Collection) -> dict[int, Object]:
    """Return those of a crowd's agents that are objects, by their numbers in ascending order."""
    return dict(sorted({int(obj[NUMBER]): obj for obj in made_by(crowd) if has_custom(obj, NUMBER)}.items()))


def crowd_and_number(agent: object, crowd: object = None) -> tuple[Collection, int]:
    """Return the crowd and the number of an agent that is given as an object, a name, or a number in `crowd`."""
    if isinstance(agent, Integral) and not isinstance(agent, bool):
        collection = chosen(crowd)
        number = lookup.whole(agent, "agent", 0, plan_of(collection).count - 1)
        if number in roster_of(collection).removed:
            raise lookup.bad(f"Number {number} has been deleted from '{collection.name}'.")
        return collection, number
    armature = lookup.character(agent)
    if not has_custom(armature, NUMBER) or (owner := crowd_of(armature)) is None:
        raise lookup.bad(f"'{armature.name}' is not an agent of a crowd.")
    return owner, int(armature[NUMBER])
