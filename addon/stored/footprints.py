"""Check the footprints that a script gives, and show a walk's footprints as objects that the user can edit.

The user moves, turns and retimes those objects, and the walk is then planned again through them. This module imports no
numpy.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object

from ...planners.body.roles import SIDES
from ..results import Footprint
from . import lookup, records, settings
from .motion_records import MotionRecord

MOST_FOOTPRINTS = 5000  # that a script may give for one walk
MOST_ANGLE = 1e3  # radians: a footprint's angle beyond this is taken for a mistake
SAME_PLACE = 1e-6  # Blender units, and as much again for each unit from the origin: the error of single precision
SAME_ANGLE = 1e-5  # radians: the error of single precision
COLOURS = {"L": (0.25, 0.6, 1.0, 1.0), "R": (1.0, 0.62, 0.15, 1.0)}
# The outline of a left sole. Each point runs from the heel (0) to the tip (1), and across in widths toward the outside.
SHAPE = [(0, 0), (0.04, -0.26), (0.16, -0.36), (0.42, -0.24), (0.7, -0.5), (0.9, -0.45), (1, -0.2), (0.95, 0.2)]
SHAPE += [(0.72, 0.5), (0.42, 0.42), (0.16, 0.36), (0.04, 0.26)]


def outline(side: str, sole: list[float]) -> list[tuple[float, float, float]]:
    """Return the points round a footprint that lies at the origin and faces -Y.

    `sole` has the distances from the ankle to the heel and to the tip, and the width.
    """
    heel, tip, width = sole
    return [(across * width * (1 if side == "L" else -1), heel - along * (heel + tip), 0.0) for along, across in SHAPE]


def steps_of(motion: MotionRecord) -> list[Footprint]:
    """Return the footprints of a motion, without any that land after the frame on which it was cut short."""
    steps = (Footprint(side, tuple(location), *rest) for side, location, *rest in motion.steps or ())
    return [step for step in steps if step.frame is not None and step.frame <= motion.end]


def checked(steps: object, start: int) -> list[Footprint]:
    """Return a script's footprints in their standard form, or refuse them. They must land after the frame `start`."""
    listed = list(steps) if isinstance(steps, Iterable) else []
    if not 0 < len(listed) <= MOST_FOOTPRINTS or not all(isinstance(step, Footprint) for step in listed):
        raise lookup.bad(
            f"`footprints` must be a list of 1 to {MOST_FOOTPRINTS} `Footprint`, such as a take's `steps`."
        )
    found = []
    for number, step in enumerate(listed, 1):
        name = f"footprints[{number - 1}]"
        frame = None if step.frame is None else lookup.whole(step.frame, f"{name}.frame")
        if frame is not None and frame <= start:
            raise lookup.bad(
                f"Footprint {number} lands on frame {frame}, before the start on frame {start}. Pass `frame=`."
            )
        found.append(
            Footprint(
                lookup.choice(step.side, f"{name}.side", SIDES),
                lookup.point(step.location, f"location of footprint {number}"),
                lookup.amount(step.angle, f"{name}.angle", -MOST_ANGLE, MOST_ANGLE, "radians"),
                frame,
                None if step.duration is None else lookup.whole(step.duration, f"{name}.duration", 1),
            )
        )
    return found


def walker_of(obj: Any) -> Object | None:
    """Return the character whose footprint an object stands for, or None. No settings are made on the object."""
    may_be_footprint = obj.type == "MESH" and not obj.data.polygons and obj.is_property_set("waypose")
    return obj.waypose.footprint.walker if may_be_footprint else None


def shown(armature: Object) -> list[Object]:
    """Return the objects that stand for a character's footprints, in the order of their frames."""
    settings.register()
    own = [obj for obj in bpy.context.scene.objects if walker_of(obj) == armature]
    return sorted(own, key=lambda obj: (settings.of(obj).footprint.frame, obj.name))


def show(armature: Object, frame: int | None) -> list[Object]:
    """Make and return an object for each footprint of the walk that plays on a frame, or else of the last walk."""
    walks = _walks(armature)
    frame = bpy.context.scene.frame_current if frame is None else frame
    motion = next((walk for walk in walks if walk.start <= frame < walk.end), walks[-1])
    hide(armature)
    collection = bpy.data.collections.new(f"{armature.name} Footprints")
    bpy.context.scene.collection.children.link(collection)
    meshes = {side: bpy.data.meshes.new(f"Footprint.{side}") for side in SIDES}
    edges = [(i - 1 if i else len(SHAPE) - 1, i) for i in range(len(SHAPE))]
    for side, mesh in meshes.items():  # with no face, it is no obstacle and does not render
        mesh.from_pydata(outline(side, motion.sole or []), edges, [])
    for number, step in enumerate(steps_of(motion), 1):
        obj: Any = bpy.data.objects.new(f"Footprint {number:03d} {step.side}", meshes[step.side])
        collection.objects.link(obj)
        obj.color, obj.show_in_front = COLOURS[step.side], True
        obj.lock_rotation, obj.lock_scale = (True, True, False), (True, True, True)
        stored = settings.of(obj).footprint
        stored.walker, stored.start, stored.side, stored.frame = armature, motion.start, step.side, step.frame
        obj.location, obj.rotation_euler.z = step.location, step.angle
    bpy.context.view_layer.update()
    return shown(armature)


def hide(armature: Object) -> None:
    """Delete a character's footprint objects, and their meshes and collection if nothing else uses those.

    Whatever the user has parented to a footprint stays where it is.
    """
    objects = shown(armature)
    collections = {
        collection
        for obj in objects
        for collection in obj.users_collection
        if collection.name.startswith(f"{armature.name} Footprints")
    }
    meshes = {obj.data for obj in objects}
    children = {child: child.matrix_world.copy() for obj in objects for child in obj.children if child not in objects}
    bpy.data.batch_remove(objects)
    for child, matrix in children.items():
        child.matrix_world = matrix
    unused_meshes = [mesh for mesh in meshes if not mesh.users]
    empty_collections = [one for one in collections if not one.all_objects and not one.children]
    bpy.data.batch_remove([*unused_meshes, *empty_collections])


def hide_if_replaced(armature: Object, frame: int) -> None:
    """Delete the footprint objects if a new motion from a frame on has replaced any of their steps.

    Otherwise, updating the walk from them would undo that motion.
    """
    if any(settings.of(obj).footprint.frame > frame for obj in shown(armature)):
        hide(armature)


def edited(armature: Object) -> tuple[MotionRecord, list[Footprint]]:
    """Return the walk whose footprints are shown, and the footprints as the user has left their objects."""
    objects = shown(armature)
    if not objects:
        raise lookup.bad(f"The footprints of '{armature.name}' are not being edited. Use Edit Footprints first.")
    start = settings.of(objects[0]).footprint.start
    motion = next((walk for walk in _walks(armature) if walk.start == start), None)
    if motion is None:
        raise lookup.bad(
            f"The walk from frame {start} that these footprints belong to is gone. Use Edit Footprints again."
        )
    bpy.context.view_layer.update()
    steps = []
    known = steps_of(motion)
    for obj in objects:
        stored, matrix = settings.of(obj).footprint, obj.matrix_world
        step = Footprint(
            stored.side,
            matrix.translation[:],
            math.atan2(-matrix[0][1], matrix[1][1]),
            stored.frame,
            stored.duration or None,
        )
        # Objects hold single precision. One that was not touched gives just what it was made from.
        same = (old for old in known if old.side == step.side and _is_same_place(old, step))
        steps.append(next((replace(step, location=old.location, angle=old.angle) for old in same), step))
    return motion, steps


def mark(armature: Object, reasons: dict[int, str]) -> list[str]:
    """Store on each footprint object why it could not be taken, and return the names of all those objects.

    `reasons` goes by the footprint's index. The other objects lose any earlier reason.
    """
    for index, obj in enumerate(objects := shown(armature)):
        settings.of(obj).footprint.fault = reasons.get(index, "")
    return [obj.name for obj in objects]


def refresh(armature: Object, start: int) -> None:
    """Move the footprint objects to where the feet now land, which may be a little above or below where they were."""
    motion = next(walk for walk in _walks(armature) if walk.start == start)
    for obj, step in zip(shown(armature), steps_of(motion), strict=True):
        obj.matrix_world.translation = step.location
        settings.of(obj).footprint.fault = ""


def _walks(armature: Object) -> list[MotionRecord]:
    """Return the motions of a character's active take that have footprints, or refuse if there are none."""
    take = records.active(armature)
    walks = [motion for motion in (records.record_of(take).motions if take else ()) if steps_of(motion)]
    if not walks:
        raise lookup.bad(f"'{armature.name}' has no walk in its active action. Use Walk To first.")
    return walks


def _is_same_place(a: Footprint, b: Footprint) -> bool:
    tolerance = SAME_PLACE * (1 + max(map(abs, a.location)))
    turn = abs(math.remainder(a.angle - b.angle, math.tau))
    return math.dist(a.location, b.location) < tolerance and turn < SAME_ANGLE
