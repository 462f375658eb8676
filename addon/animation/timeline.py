"""Go to other frames and come back without leaving a trace, and read the scene's units and Blender's arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object, Scene
from numpy.typing import DTypeLike

from ...planners.arrays import Floats
from ..stored import records, settings

# The transform properties of an object or a pose bone, with the number of values in each.
TRANSFORM = {"location": 3, "rotation_quaternion": 4, "rotation_euler": 3, "rotation_axis_angle": 4, "scale": 3}
REST = {  # the value of each transform property on something that has not been posed
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "rotation_axis_angle": (0, 0, 1, 0),
    "scale": (1, 1, 1),
}


def interval() -> float:
    """Return the scene's seconds per frame."""
    render = bpy.context.scene.render
    return float(render.fps_base / render.fps)


def grow_end(frame: int | None) -> None:
    """Move the scene's End to a frame that lies past it, unless the user has turned that off."""
    scene = bpy.context.scene
    if frame is not None and frame > scene.frame_end and settings.of(scene).grow_end:
        scene.frame_end = frame


def unit() -> float:
    """Return the scene's metres per Blender unit."""
    units = bpy.context.scene.unit_settings
    return 1.0 if units.system == "NONE" else float(units.scale_length)


def to_metres() -> Floats:
    """Return the (4, 4) matrix from Blender's world into the planners' space, for a request that has no rig."""
    return np.diag([unit()] * 3 + [1.0])


def read(items: Any, name: str, width: int, dtype: DTypeLike = np.float32) -> Floats:
    """Return one property of every item in a Blender collection, as an (items, width) array."""
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)


def matrices(items: Any, name: str) -> Floats:
    """Return a matrix property of every item in a Blender collection, as (items, 4, 4) in row-major order."""
    return read(items, name, 16).reshape(-1, 4, 4).swapaxes(1, 2).astype(float)


def go_to(frame: int) -> None:
    """Go to a frame, unless the scene is on it already."""
    scene = bpy.context.scene
    if (scene.frame_current, scene.frame_subframe) != (frame, 0):
        scene.frame_set(frame)


def refresh(frame: float, scene: Scene | None = None) -> None:
    """Go to a frame of the current or another scene, and evaluate its animation anew even if it is there already."""
    (scene or bpy.context.scene).frame_set(int(frame // 1), subframe=frame % 1)


def has_frame_handlers() -> bool:
    """Tell whether a script or another add-on runs on each change of frame, and so may move anything."""
    package = __name__.removesuffix("animation.timeline")
    handlers = (*bpy.app.handlers.frame_change_pre, *bpy.app.handlers.frame_change_post)
    return any(not str(getattr(handler, "__module__", "")).startswith(package) for handler in handlers)


def _record_text(obj: Object) -> str | None:
    """Return the stored record of an object's take, by which a change of that take shows. It is None without one."""
    try:
        return str(take[records.RECORD]) if (take := records.active(obj)) else None
    except ReferenceError:  # a prop's carrier, which has gone with its take
        return None


class _TransformValues(NamedTuple):
    """The values of one transform property on an object, and on all its pose bones."""

    of_object: tuple[float, ...]
    of_bones: bytes  # as float32


def _transforms_of(obj: Object) -> dict[str, _TransformValues]:
    bones = obj.pose.bones if obj.pose else None
    return {
        name: _TransformValues(tuple(getattr(obj, name)), read(bones, name, width).tobytes() if bones else b"")
        for name, width in TRANSFORM.items()
    }


class Snapshot:
    """A copy of the current frame number and of the transforms of all animated objects, and of `also`.

    A change of frame undoes whatever the user has posed by hand and not keyed. Restoring the snapshot brings it back.
    """

    def __init__(self, *also: Object) -> None:
        scene = bpy.context.scene
        self.frame = scene.frame_current, scene.frame_subframe
        self.objects = {obj: _transforms_of(obj) for obj in scene.objects if obj.animation_data or obj in also}
        self.props = {obj: _record_text(obj) for obj in self.objects if obj.pose is None}

    def release(self, *armatures: Object) -> None:
        """Exempt some newly keyed objects from being restored, and likewise any prop whose take has changed.

        They keep what their animation gives them on the snapshot's frame, to which the scene goes.
        """
        rekeyed = [prop for prop, text in self.props.items() if _record_text(prop) != text]
        for obj in (*armatures, *rekeyed):
            self.objects.pop(obj, None)
        refresh(self.frame[0])

    def restore(self) -> None:
        """Go back to the snapshot's frame, and put back each transform that differs from the snapshot's."""
        scene = bpy.context.scene
        if (scene.frame_current, scene.frame_subframe) != self.frame:
            scene.frame_set(self.frame[0], subframe=self.frame[1])
        bpy.context.view_layer.update()
        present = set(scene.objects)  # a prop's carrier may have gone
        for obj, state in ((obj, state) for obj, state in self.objects.items() if obj in present):
            for name, now in _transforms_of(obj).items():
                if now != state[name]:
                    setattr(obj, name, state[name].of_object)
                    if obj.pose:
                        obj.pose.bones.foreach_set(name, np.frombuffer(state[name].of_bones, np.float32))
        bpy.context.view_layer.update()


@contextmanager
def visiting(frame: int, *armatures: Object, anew: bool = False) -> Iterator[Snapshot]:
    """Go to a frame for the length of a block, and then restore the frame and the poses that the user had.

    `armatures` are restored even if they have no animation yet. With `anew`, the frame is evaluated again even if it is
    the current one.
    """
    snapshot = Snapshot(*armatures)
    try:
        if anew:
            refresh(frame)
        else:
            go_to(frame)
        yield snapshot
    finally:
        snapshot.restore()
