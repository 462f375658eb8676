"""Turn the place that a character is to sit or lie on into furniture in the planners' space."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...planners.errors import PlanError
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.seating.assembly import assembled
from ...planners.seating.furniture import Furniture
from ..animation.movers import AnimationDetector
from ..stored import holds, lookup
from ..stored.lookup import ScenePlace
from . import obstacles, places, props
from .capture import target_of
from .rig import Rig

LARGEST_CHAIR = 1.6  # metres in an adult across a group of objects, beyond which it is a room and no chair (tuned)


def read(place: ScenePlace, rig: Rig, character: Object, frame: int) -> Furniture:
    """Return a place as furniture, on the current frame. Refuse one that is a character."""
    target = target_of(place, rig, align=False)
    if target.surface is None:
        yaw = np.nan if isinstance(place, tuple) else places.yaw_of_empty(place, rig)
        return Furniture(places.name_of(place, "that spot"), target.point, yaw=yaw)
    assert isinstance(place, Object)
    chair = whole_chair(place, rig)
    names, may_move = names_of(place) | names_of(chair), is_movable(chair, character, frame)
    return Furniture(f"'{place.name}'", target.point, target.surface, np.nan, names, may_move)


def names_of(thing: Object) -> frozenset[str]:
    """Return the names of the obstacles that make up some furniture. Refuse a character."""
    if lookup.armature_of(thing):
        raise lookup.bad(f"'{thing.name}' is a character, or a part of one. Choose furniture to sit on.")
    return frozenset(part.name for part in holds.parts(thing))


def with_attached(furniture: Furniture, scene: PlanningScene, character: Object, frame: int) -> Furniture:
    """Return furniture with the separate objects that belong to it in a captured scene."""
    objects = bpy.context.scene.objects

    def may_join(name: str) -> bool:
        return name in objects and not lookup.armature_of(objects[name])

    whole = assembled(furniture, scene.world, may_join, scene.body.skeleton.size)
    are_free = all(is_movable(objects[name], character, frame) for name in whole.attached)
    return replace(whole, is_movable=whole.is_movable and are_free)


def keyed_parts(furniture: Furniture) -> list[str]:
    """Return the names of the objects that need keys for furniture to move, since no parent takes them along."""
    objects = (bpy.context.scene.objects[name] for name in (*sorted(furniture.names), *sorted(furniture.attached)))
    return [obj.name for obj in objects if not any(one.name in furniture.parts for one in ancestors(obj))]


def ancestors(obj: Object) -> list[Object]:
    """Return an object's parent, that one's parent, and so on."""
    return [obj.parent, *ancestors(obj.parent)] if obj.parent else []


def whole_chair(part: Object, rig: Rig) -> Object:
    """Return the highest ancestor of an object that is still no larger than a chair, or else the object itself."""
    while (parent := part.parent) and parent.type != "ARMATURE":
        pieces = obstacles.pieces_of(holds.parts(parent), rig.to_plan)
        corners = np.reshape([piece.bounds for piece in pieces], (-1, 3))
        if len(corners) and np.ptp(corners, axis=0).max() > LARGEST_CHAIR * max(rig.humanoid.skeleton.size, 1):
            break
        part = parent
    return part


def is_movable(obj: Object, character: Object, frame: int) -> bool:
    """Tell whether an object could be keyed as a prop from a frame on, and no animation of the user's moves it."""
    try:
        props.checked(obj, [character], frame)
    except PlanError:
        return False
    return bool(holds.keyed(obj)) or not AnimationDetector().may_be_moved(obj)
