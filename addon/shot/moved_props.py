"""Remember where the user has moved a prop that is picked up, before a change of frame puts it back on its keys.

The move is only recorded at the last moment, because until then the user may cancel it or key it. Playback needs none
of this, so the handler for a change of frame is there only while a prop has been moved.
"""

from contextlib import suppress

import bpy
from bpy.types import Depsgraph, Object, Scene

from ...planners.errors import PlanError
from ..stored import holds, records

_moved: dict[str, float] = {}  # by a prop's name: the frame on which it is off its keys


@bpy.app.handlers.persistent
def notice(scene: Scene, graph: Depsgraph) -> None:
    """Note which of the objects that Blender has just evaluated are off their keys."""
    for update in graph.updates:
        obj = update.id.original
        if update.is_updated_transform and isinstance(obj, Object) and obj.pose is None and records.active(obj):
            from ..scene.authored import displacement

            _moved.pop(obj.name, None)
            with suppress(PlanError):  # the main panel says that a record is damaged
                if (
                    records.take_of(obj).is_editable
                    and holds.tokens(obj)
                    and displacement(obj, scene.frame_current_final)
                ):
                    _moved[obj.name] = scene.frame_current_final
    _listen(bool(_moved))


def remember(*_: object) -> None:
    """Record where the props that are off their keys are now to start."""
    while _moved:
        from ..keying.rewinding import adopt_displacements

        name, frame = _moved.popitem()
        if obj := bpy.data.objects.get(name):
            with suppress(PlanError):
                adopt_displacements([obj], frame)


@bpy.app.handlers.persistent
def forget(*_: object) -> None:
    """Drop what has been noted, because the file is replaced by another or by an earlier state."""
    _moved.clear()
    _listen(False)


def _listen(is_on: bool) -> None:
    for handlers in (bpy.app.handlers.frame_change_pre, bpy.app.handlers.save_pre):
        if is_on and remember not in handlers:
            handlers.append(remember)
        elif not is_on and remember in handlers:
            handlers.remove(remember)


def register() -> None:
    """Have moves of props be noticed."""
    bpy.app.handlers.depsgraph_update_post.append(notice)
    for handlers in (bpy.app.handlers.load_pre, bpy.app.handlers.undo_pre, bpy.app.handlers.redo_pre):
        handlers.append(forget)


def unregister() -> None:
    forget()
    bpy.app.handlers.depsgraph_update_post.remove(notice)
    for handlers in (bpy.app.handlers.load_pre, bpy.app.handlers.undo_pre, bpy.app.handlers.redo_pre):
        handlers.remove(forget)
