"""Look at other frames without leaving a trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ..stored import records

TRANSFORM = {"location": 3, "rotation_quaternion": 4, "rotation_euler": 3, "rotation_axis_angle": 4, "scale": 3}
REST = {  # the value of each transform property on something that has not been posed
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "rotation_axis_angle": (0, 0, 1, 0),
    "scale": (1, 1, 1),
}


def interval() -> float:
    """Seconds per frame."""
    render = bpy.context.scene.render
    return float(render.fps_base / render.fps)


def unit() -> float:
    """Metres per Blender unit."""
    units = bpy.context.scene.unit_settings
    return 1.0 if units.system == "NONE" else float(units.scale_length)


def to_metres() -> Floats:
    """The (4, 4) matrix from Blender's world into the planners', where no rig has a say."""
    return np.diag([unit()] * 3 + [1.0])


def read(items: Any, name: str, width: int, dtype: Any = np.float32) -> Floats:
    """A property of everything in a collection, as (n, width)."""
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)


def matrices(items: Any, name: str) -> Floats:
    return read(items, name, 16).reshape(-1, 4, 4).swapaxes(1, 2).astype(float)


def go_to(frame: int) -> None:
    scene = bpy.context.scene
    if (scene.frame_current, scene.frame_subframe) != (frame, 0):
        scene.frame_set(frame)


def refresh(frame: float) -> None:
    """Go to a frame, and evaluate its animation anew even if it is the current one."""
    bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)


def _stamp(obj: Any) -> str | None:
    try:
        return str(take[records.RECORD]) if (take := records.active(obj)) else None
    except ReferenceError:  # a prop's carrier, which has gone with its take
        return None


class Snapshot:
    """The current frame, and transforms that were changed by hand but not keyed, which a frame change would undo."""

    def __init__(self, *also: Any) -> None:
        scene = bpy.context.scene
        self.frame = scene.frame_current, scene.frame_subframe
        self.objects = {obj: self._state(obj) for obj in scene.objects if obj.animation_data or obj in also}
        self.props = {obj: _stamp(obj) for obj in self.objects if obj.pose is None}

    @staticmethod
    def _state(obj: Any) -> dict[str, tuple[Any, Any]]:
        bones = obj.pose.bones if obj.pose else None
        return {
            name: (tuple(getattr(obj, name)), read(bones, name, width).tobytes() if bones else b"")
            for name, width in TRANSFORM.items()
        }

    def release(self, *armatures: Any) -> None:
        """Let some objects keep what their animation now gives them, and any prop whose take has changed."""
        for obj in (*armatures, *(prop for prop, stamp in self.props.items() if _stamp(prop) != stamp)):
            self.objects.pop(obj, None)
        refresh(self.frame[0])

    def restore(self) -> None:
        scene = bpy.context.scene
        if (scene.frame_current, scene.frame_subframe) != self.frame:
            scene.frame_set(self.frame[0], subframe=self.frame[1])
        bpy.context.view_layer.update()
        present = set(scene.objects)  # a prop's carrier may have gone
        for obj, state in ((obj, state) for obj, state in self.objects.items() if obj in present):
            for name, now in self._state(obj).items():
                if now != state[name]:
                    setattr(obj, name, state[name][0])
                    if obj.pose:
                        obj.pose.bones.foreach_set(name, np.frombuffer(state[name][1], np.float32))
        bpy.context.view_layer.update()


@contextmanager
def visiting(frame: int, *armatures: Any, anew: bool = False) -> Iterator[Snapshot]:
    """Go to a frame, and come back from wherever the block leaves off. With `anew`, it is refreshed in any case."""
    snapshot = Snapshot(*armatures)
    try:
        (refresh if anew else go_to)(frame)
        yield snapshot
    finally:
        snapshot.restore()
