"""Read the marks of moving parts, in the world and in Blender units. This module imports no numpy."""

import math
from typing import NamedTuple

import bpy
from bpy.types import Object
from mathutils import Matrix, Vector

from ...planners.moving_parts.choices import HINGE, SLIDE
from . import lookup, settings
from .part_properties import FIXED_PART
from .properties import Group

FORMAT = 1
MOST_PLAY = 0.03  # share of a part's size by which it may be off its hinge or its rail, and still be mounted (tuned)


class Mounting(NamedTuple):
    """How a marked part is mounted, as it stands now."""

    is_hinge: bool
    pivot: Vector
    axis: Vector
    travel: float
    opening: float

    def move(self, change: float) -> Matrix:
        """Return the move in the world by which the part opens further."""
        if not self.is_hinge:
            return Matrix.Translation((self.axis * change)[:])
        to_pivot = Matrix.Translation(self.pivot[:])
        return to_pivot @ Matrix.Rotation(change, 4, self.axis[:]) @ to_pivot.inverted()


def of(obj: Object) -> Group:
    """Return an object's settings as a moving part."""
    return settings.of(obj).part


def has_marks(obj: Object) -> bool:
    """Tell whether an object has such settings at all, without adding any."""
    settings.register()
    return bool(obj.is_property_set("waypose") and settings.of(obj).is_property_set("part"))


def is_marked(obj: Object) -> bool:
    """Tell whether an object is a moving part."""
    return has_marks(obj) and of(obj).kind != FIXED_PART


def marked() -> list[Object]:
    """Return the scene's moving parts, in the order of their names."""
    return sorted(filter(is_marked, bpy.context.scene.objects), key=lambda obj: obj.name)


def companions(part: Object) -> list[Object]:
    """Return the objects that are fixed to a part without being under it, such as its handles."""
    found = [obj for obj in bpy.context.scene.objects if has_marks(obj) and of(obj).goes_with == part and obj != part]
    below = {child for obj in (part, *found) for child in obj.children_recursive}
    return sorted((obj for obj in found if obj not in below), key=lambda obj: obj.name)


def meant_by(obj: Object) -> list[Object]:
    """Return the parts that a user means by an object: the one that it is or is fixed to, or else those under it."""
    own: Object | None = obj
    while own:
        if is_marked(own):
            return [own]
        if has_marks(own) and (leader := of(own).goes_with) and leader.users_scene and is_marked(leader):
            return [leader]
        own = own.parent
    return sorted(filter(is_marked, obj.children_recursive), key=lambda child: child.name)


def mounting(obj: Object) -> Mounting:
    """Return how a part is mounted.

    Its opening is read from where it stands relative to its frame. If the user has moved it away from that, it is
    taken to be as far open as when it was marked.
    """
    stored, world = of(obj), obj.matrix_world
    if stored.version > FORMAT:
        raise lookup.bad(f"'{obj.name}' was marked as a moving part by a newer Waypose. Update it.")
    is_hinge, pivot, tip = stored.kind == HINGE, world @ Vector(stored.pivot), world @ Vector(stored.tip)
    axis = (world.to_3x3() @ Vector(stored.axis)).normalized() * (-1 if is_hinge and world.is_negative else 1)
    found = Mounting(is_hinge, pivot, axis, stored.swing if is_hinge else stored.slide, stored.opening)
    shut = Matrix([stored.shut[row : row + 4] for row in range(0, 16, 4)])
    shut = stored.frame.matrix_world @ shut if stored.frame else shut
    before, now = shut @ Vector(stored.tip) - pivot, tip - pivot
    opening = (now - before).dot(axis)
    if is_hinge:
        opening = math.atan2(before.cross(now).dot(axis), before.dot(now) - before.dot(axis) * now.dot(axis))
    placed, size = found.move(opening) @ shut, max(found.travel * (now.length if is_hinge else 1), 1e-6)
    misses = ((placed @ Vector(point) - world @ Vector(point)).length for point in (stored.pivot, stored.tip))
    return found._replace(opening=opening) if max(misses) < MOST_PLAY * size else found


def store(obj: Object, mounted: Mounting, normal: Vector, tip: Vector, frame: Object | None) -> None:
    """Mark an object as a part that is mounted in some way on a frame. Its front faces along `normal`."""
    stored, world = of(obj), obj.matrix_world
    inverse, was_corrected = world.inverted_safe(), stored.is_corrected
    stored.kind, stored.opening, stored.frame = HINGE if mounted.is_hinge else SLIDE, mounted.opening, frame
    stored.pivot, stored.tip = inverse @ mounted.pivot, inverse @ tip
    stored.axis = inverse.to_3x3() @ mounted.axis * (-1 if mounted.is_hinge and world.is_negative else 1)
    stored.normal = world.to_3x3().transposed() @ normal
    setattr(stored, "swing" if mounted.is_hinge else "slide", mounted.travel)
    shut = mounted.move(-mounted.opening) @ world
    stored.shut = [
        value for row in (frame.matrix_world.inverted_safe() @ shut if frame else shut)[:] for value in row[:]
    ]
    stored.is_corrected = was_corrected


def normal_of(obj: Object) -> Vector:
    """Return the direction in which a part's front now faces."""
    return (obj.matrix_world.inverted_safe().to_3x3().transposed() @ Vector(of(obj).normal)).normalized()


def summary(obj: Object) -> list[object]:
    """Return all of a part's marks on which a motion depends, rounded."""
    stored = of(obj)
    numbers = (*stored.pivot, *stored.axis, stored.swing if stored.kind == HINGE else stored.slide)
    return [stored.kind, stored.is_locked, stored.is_passage, *(round(value, 4) + 0.0 for value in numbers)]
