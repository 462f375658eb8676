"""Evaluate one object apart from its scene, so that neither its skin nor the scenery costs any time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import bpy
from bpy.types import Depsgraph, Object, Scene

from ..animation import timeline
from ..animation.movers import SIMULATED

# The work of evaluating something on one frame, in units of one deformed vertex (measured).
OBJECT_WORK = 250
BONE_WORK = 40
IN_SCENE_WORK = 30  # for each of the armature's own bones, what it costs more in the scene that is shown than alone
MODIFIER_WORK = 20  # for each vertex under another modifier, such as Subdivision Surface
SET_UP_WORK = 1000  # for each bone and each object, the work of making a temporary scene and removing it (measured)
FEW_FRAMES = 4  # frames for which a temporary scene is never worth looking into (tuned)

Player: TypeAlias = Callable[[float], Object]
"""Evaluates an object on a frame, and returns its evaluated copy."""


@contextmanager
def alone(obj: Object) -> Iterator[Scene]:
    """Provide a temporary scene with only one object, on the current frame. Blender adds what the object depends on."""
    current, scene = bpy.context.scene, bpy.data.scenes.new("Waypose Evaluation")
    try:
        for name in ("fps", "fps_base", "frame_map_old", "frame_map_new"):
            setattr(scene.render, name, getattr(current.render, name))
        scene.frame_current = current.frame_current
        scene.collection.objects.link(obj)
        yield scene
    finally:
        bpy.data.scenes.remove(scene)


def evaluated_in(scene: Scene, obj: Object) -> Object:
    """Return an object's up-to-date evaluated copy in a scene that `alone` has made."""
    layer = scene.view_layers[0]
    layer.update()
    assert layer.depsgraph is not None
    return obj.evaluated_get(layer.depsgraph)


@contextmanager
def player(armature: Object, frame_count: int) -> Iterator[Player]:
    """Provide the quickest way to evaluate an armature on a number of frames. The scene may be left on any of them.

    The armature is played alone if the rest of the scene would take longer than setting that up, and if it plays the
    same there. A frame handler may pose it from anything in its own scene, and a rig that is disabled in
    viewports is evaluated only for its skin's sake.
    """
    if frame_count > FEW_FRAMES and not timeline.has_frame_handlers() and _is_scene_heavy(armature, frame_count):
        with alone(armature) as scene:
            scene.frame_set(scene.frame_current)
            graph = scene.view_layers[0].depsgraph
            assert graph is not None
            if armature.evaluated_get(graph).is_evaluated and not _needs_own_scene(scene, graph):
                yield partial(_on_frame, armature, scene, graph)
                return
    yield partial(_on_frame, armature, None, bpy.context.evaluated_depsgraph_get())


def _on_frame(armature: Object, scene: Scene | None, graph: Depsgraph, frame: float) -> Object:
    timeline.refresh(frame, scene)
    return armature.evaluated_get(graph)


def _is_scene_heavy(armature: Object, frame_count: int) -> bool:
    """Tell whether isolating an armature saves more work on a number of frames than it takes."""
    objects, bones = bpy.context.scene.objects, len(armature.pose.bones)
    allowed = SET_UP_WORK * (bones + len(objects)) / frame_count - IN_SCENE_WORK * bones
    for obj in objects:
        if obj != armature and (obj.animation_data or obj.modifiers or obj.constraints or obj.rigid_body):
            kinds = [modifier.type for modifier in obj.modifiers]
            if any(kind in SIMULATED or kind == "NODES" for kind in kinds):  # their mesh says nothing of their work
                return True
            per_vertex = sum(1 if kind == "ARMATURE" else MODIFIER_WORK for kind in kinds)
            allowed -= OBJECT_WORK + per_vertex * len(getattr(obj.data, "vertices", ()))
            allowed -= BONE_WORK * len(obj.pose.bones if obj.pose else ())
        if allowed < 0:
            return True
    return False


def _needs_own_scene(temporary: Scene, graph: Depsgraph) -> bool:
    """Tell whether anything in a temporary scene is simulated, or has a driver that reads a scene."""
    used: list[Any] = [data.original for data in graph.ids]
    for data in used:
        if isinstance(data, Scene) and data != temporary:
            return True
        if isinstance(data, Object) and (data.rigid_body or any(m.type in SIMULATED for m in data.modifiers)):
            return True
        drivers = animation.drivers if (animation := getattr(data, "animation_data", None)) else ()
        if any(variable.type == "CONTEXT_PROP" for curve in drivers for variable in curve.driver.variables):
            return True
    return False
