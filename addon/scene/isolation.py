"""Evaluate one object apart from its scene, so that neither its skin nor the scenery costs any time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.types import Object, Scene

from ..animation.movers import AnimationDetector


@contextmanager
def alone(obj: Object) -> Iterator[Scene]:
    """Provide a temporary scene with only one object, on the current frame. Blender adds what the object depends on."""
    current, scene = bpy.context.scene, bpy.data.scenes.new("Waypose Evaluation")
    try:
        scene.render.fps, scene.render.fps_base = current.render.fps, current.render.fps_base
        scene.frame_current = current.frame_current
        scene.collection.objects.link(obj)
        yield scene
    finally:
        bpy.data.scenes.remove(scene)


def is_self_contained(armature: Object) -> bool:
    """Tell whether an armature plays the same alone: nothing else in its scene has a say in its pose."""
    render, handlers, animation = bpy.context.scene.render, bpy.app.handlers, armature.animation_data
    if render.frame_map_old != render.frame_map_new or handlers.frame_change_pre or handlers.frame_change_post:
        return False
    constraints: list[Any] = [constraint for bone in armature.pose.bones for constraint in bone.constraints]
    links = [link for constraint in constraints for link in getattr(constraint, "targets", [constraint])]
    read = {getattr(link, name, None) for link in links for name in ("target", "pole_target")}
    variables = [variable for curve in (animation.drivers if animation else ()) for variable in curve.driver.variables]
    read |= {target.id for variable in variables for target in variable.targets}
    is_own = read <= {None, armature, armature.data} and all(variable.type != "CONTEXT_PROP" for variable in variables)
    return is_own and AnimationDetector().is_simply_placed(armature)


def evaluated_in(scene: Scene, obj: Object) -> Object:
    """Return an object's up-to-date evaluated copy in a scene that `alone` has made."""
    layer = scene.view_layers[0]
    layer.update()
    assert layer.depsgraph is not None
    return obj.evaluated_get(layer.depsgraph)
