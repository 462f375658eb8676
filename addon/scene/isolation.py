"""Evaluate one object apart from its scene, so that neither its skin nor the scenery costs any time."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.types import Object, Scene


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


def evaluated_in(scene: Scene, obj: Object) -> Object:
    """Return an object's up-to-date evaluated copy in a scene that `alone` has made."""
    layer = scene.view_layers[0]
    layer.update()
    assert layer.depsgraph is not None
    return obj.evaluated_get(layer.depsgraph)
