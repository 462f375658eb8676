"""Hide objects for a while in a glTF or FBX file by shrinking them, as the exporters key no visibility."""

from contextlib import ExitStack

import bpy
from bpy.types import Object

from .export_objects import armatures_of, curves_of, drive, leaders_of

HIDDEN_SCALE = 1e-4  # of a hidden object. At zero, the exporters could not tell where its children are


def shrink_while_hidden(shown: list[Object], undo: ExitStack) -> list[Object]:
    """Scale objects to nothing on the frames on which they are not rendered, and return those that cannot be.

    A skin goes with its armature, and a child with its parent. So that is shrunk only if all on it are hidden alike.
    """
    scene = bpy.context.scene
    solid = [obj for obj in shown if obj.type not in ("ARMATURE", "CAMERA") and (obj.data or obj.is_instancer)]
    hidden = {obj: list[bool]() for obj in solid if curves_of(obj, "hide_render")}
    for frame in range(scene.frame_start, scene.frame_end + 1) if hidden else ():
        scene.frame_set(frame)
        for obj, frames in hidden.items():
            frames.append(obj.hide_render)
    riders = dict[Object, list[Object]]()
    for obj in solid:
        for leader in (obj, *leaders_of(obj)):
            riders.setdefault(leader, []).append(obj)
    shrunk, left = dict[Object, Object](), []
    for obj in (obj for obj, frames in hidden.items() if any(frames)):
        carrier = next(iter(armatures_of(obj)), obj)
        if all(hidden.get(rider) == hidden[obj] for rider in riders[carrier]):
            shrunk[carrier] = obj
        else:
            left.append(obj)
    for carrier, obj in shrunk.items():
        if leaders_of(carrier).isdisjoint(shrunk):
            if not carrier.animation_data:
                undo.callback(carrier.animation_data_clear)
            limit = carrier.constraints.new("LIMIT_SCALE")
            undo.callback(carrier.constraints.remove, limit)
            for axis in "xyz":
                setattr(limit, f"use_max_{axis}", True)
                setattr(limit, f"max_{axis}", HIDDEN_SCALE * max(carrier.matrix_world.to_scale().to_tuple()))
            drive(limit, "influence", f"source * (frame >= {scene.frame_start})", obj, "hide_render")
            undo.callback(limit.driver_remove, "influence")
    return left
