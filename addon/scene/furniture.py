"""Turn the place that a character is to sit or lie on into furniture in the planners' space."""

import bpy
import numpy as np
from bpy.types import Object

from ...planners.errors import PlanError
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
    if lookup.armature_of(place):
        raise lookup.bad(f"'{place.name}' is a character, or a part of one. Choose furniture or the floor.")
    chair = whole_chair(place, rig)
    names, may_move = names_of(chair), is_movable(chair, character, frame)
    return Furniture(f"'{place.name}'", target.point, target.surface, np.nan, names, may_move)


def names_of(chair: Object) -> frozenset[str]:
    """Return the names of the obstacles that move with a chair."""
    return frozenset(part.name for part in holds.parts(chair))


def whole_chair(part: Object, rig: Rig) -> Object:
    """Return the highest ancestor of an object that is still no larger than a chair, or else the object itself."""
    while (parent := part.parent) and parent.type != "ARMATURE":
        pieces = obstacles.pieces_of(holds.parts(parent), rig.to_plan)
        corners = np.reshape([piece.bounds for piece in pieces], (-1, 3))
        if len(corners) and np.ptp(corners, axis=0).max() > LARGEST_CHAIR * max(rig.humanoid.skeleton.size, 1):
            break
        part = parent
    return part


def chair_named(name: str, rig: Rig, character: Object, frame: int) -> Object | None:
    """Return the chair that an obstacle is a part of, if the character may move that from a frame on."""
    part = bpy.context.scene.objects.get(name)
    chair = part and whole_chair(part, rig)
    return chair if chair and is_movable(chair, character, frame) else None


def is_movable(obj: Object, character: Object, frame: int) -> bool:
    """Tell whether an object could be keyed as a prop from a frame on, and no animation of the user's moves it."""
    try:
        props.checked(obj, [character], frame)
    except PlanError:
        return False
    return bool(holds.keyed(obj)) or not AnimationDetector().may_be_moved(obj)
