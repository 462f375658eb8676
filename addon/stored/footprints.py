"""Footprints as scripts give them, and as objects that the user moves, turns and retimes. Imports no numpy."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import bpy

from ...planners.body.roles import SIDES
from ..results import Footprint
from . import lookup, records, settings
from .motion_records import MotionRecord

MOST = 5000
COLOURS = {"L": (0.25, 0.6, 1.0, 1.0), "R": (1.0, 0.62, 0.15, 1.0)}
# A left sole, from the heel (0) to the tip (1), and across it in widths toward the outside.
SHAPE = [(0, 0), (0.04, -0.26), (0.16, -0.36), (0.42, -0.24), (0.7, -0.5), (0.9, -0.45), (1, -0.2), (0.95, 0.2)]
SHAPE += [(0.72, 0.5), (0.42, 0.42), (0.16, 0.36), (0.04, 0.26)]


def outline(side: str, sole: list[float]) -> list[tuple[float, float, float]]:
    """Points round a footprint at the origin that faces -Y. `sole` is its heel, its tip and its width."""
    heel, tip, width = sole
    return [(across * width * (1 if side == "L" else -1), heel - along * (heel + tip), 0.0) for along, across in SHAPE]


def steps_of(motion: MotionRecord) -> list[Footprint]:
    """Those of a motion in a take's record that it has not been cut short of."""
    steps = (Footprint(side, tuple(location), *rest) for side, location, *rest in motion.steps or ())
    return [step for step in steps if step.frame is not None and step.frame <= motion.end]


def checked(steps: Any, start: int) -> list[Footprint]:
    listed = list(steps) if isinstance(steps, Iterable) else []
    if not 0 < len(listed) <= MOST or not all(isinstance(step, Footprint) for step in listed):
        raise lookup.bad(f"`footprints` must be a list of 1 to {MOST} `Footprint`, such as a take's `steps`.")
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
                lookup.amount(step.angle, f"{name}.angle", -1e3, 1e3, "radians"),
                frame,
                None if step.duration is None else lookup.whole(step.duration, f"{name}.duration", 1),
            )
        )
    return found


def walker_of(obj: Any) -> Any:
    """The character whose footprint an object stands for, or None. It reads without making any settings."""
    return (
        obj.waypose.footprint.walker
        if obj.type == "MESH" and not obj.data.polygons and obj.is_property_set("waypose")
        else None
    )


def shown(armature: Any) -> list[Any]:
    """The objects that stand for a character's footprints, in the order of their frames."""
    settings.register()
    own = [obj for obj in bpy.context.scene.objects if walker_of(obj) == armature]
    return sorted(own, key=lambda obj: (settings.of(obj).footprint.frame, obj.name))


def show(armature: Any, frame: int | None) -> list[Any]:
    """Make an object for each footprint of the walk that plays on a frame, or else of the last one."""
    walks = _walks(armature)
    frame = bpy.context.scene.frame_current if frame is None else frame
    motion = next((walk for walk in walks if walk.start <= frame < walk.end), walks[-1])
    hide(armature)
    collection = bpy.data.collections.new(f"{armature.name} Footprints")
    bpy.context.scene.collection.children.link(collection)
    meshes = {side: bpy.data.meshes.new(f"Footprint.{side}") for side in SIDES}
    for side, mesh in meshes.items():  # with no face, it is no obstacle and does not render
        mesh.from_pydata(
            outline(side, motion.sole or []), [(i - 1 if i else len(SHAPE) - 1, i) for i in range(len(SHAPE))], []
        )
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


def hide(armature: Any) -> None:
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
    bpy.data.batch_remove(
        [mesh for mesh in meshes if not mesh.users] + [c for c in collections if not c.all_objects and not c.children]
    )


def hide_if_replaced(armature: Any, frame: int) -> None:
    """If a new motion from some frame on has taken the place of any of them, an update would undo that."""
    if any(settings.of(obj).footprint.frame > frame for obj in shown(armature)):
        hide(armature)


def edited(armature: Any) -> tuple[MotionRecord, list[Footprint]]:
    """The walk whose footprints are shown, and those as they now are."""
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
    steps, known = [], steps_of(motion)
    for obj in objects:
        stored, matrix = settings.of(obj).footprint, obj.matrix_world
        step = Footprint(
            stored.side,
            tuple(matrix.translation),
            math.atan2(-matrix[0][1], matrix[1][1]),
            stored.frame,
            stored.duration or None,
        )
        # Objects hold single precision. One that was not touched gives just what it was made from.
        same = (old for old in known if old.side == step.side and _is_same_place(old, step))
        steps.append(next((replace(step, location=old.location, angle=old.angle) for old in same), step))
    return motion, steps


def mark(armature: Any, reasons: dict[int, str]) -> list[str]:
    """Gives the names of all the objects."""
    for index, obj in enumerate(objects := shown(armature)):
        settings.of(obj).footprint.fault = reasons.get(index, "")
    return [obj.name for obj in objects]


def refresh(armature: Any, start: int) -> None:
    """Put the objects where the feet now land, which may be a little higher or lower than the user left them."""
    motion = next(walk for walk in _walks(armature) if walk.start == start)
    for obj, step in zip(shown(armature), steps_of(motion), strict=True):
        obj.matrix_world.translation, settings.of(obj).footprint.fault = step.location, ""


def _walks(armature: Any) -> list[MotionRecord]:
    take = records.active(armature)
    walks = [motion for motion in (records.record_of(take).motions if take else ()) if steps_of(motion)]
    if not walks:
        raise lookup.bad(f"'{armature.name}' has no walk in its active action. Use Walk To first.")
    return walks


def _is_same_place(a: Footprint, b: Footprint) -> bool:
    tolerance = 1e-6 * (1 + max(map(abs, a.location)))
    return math.dist(a.location, b.location) < tolerance and abs(math.remainder(a.angle - b.angle, math.tau)) < 1e-5
