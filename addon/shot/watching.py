"""Keep the steps' states fresh for the sidebar. They are worked out once the user pauses, never while drawing."""

from typing import Any

import bpy

from ...planners.errors import PlanError
from .. import notes, settings

PAUSE = 0.25  # seconds
EVENTS = ("depsgraph_update_post", "load_post", "undo_post", "redo_post")


def refresh() -> float | None:
    context: Any = bpy.context
    if notes.current.progress or any(window.screen.is_animation_playing for window in context.window_manager.windows):
        return PAUSE
    notes.current.steps = {}
    if any(role.steps for role in settings.of(context.scene).shot.cast):
        from .status import Board

        try:
            notes.current.steps = {(step.character, step.number): step for step in Board().summary().steps}
        except PlanError:  # the main panel says that a record is damaged
            return None
    for area in (area for window in context.window_manager.windows for area in window.screen.areas):
        if area.type == "VIEW_3D":
            area.tag_redraw()
    return None


@bpy.app.handlers.persistent
def refresh_soon(*_: Any) -> None:
    _cancel()
    if not bpy.app.background:
        bpy.app.timers.register(refresh, first_interval=PAUSE)


def _cancel() -> None:
    if bpy.app.timers.is_registered(refresh):
        bpy.app.timers.unregister(refresh)


def register() -> None:
    for event in EVENTS:
        getattr(bpy.app.handlers, event).append(refresh_soon)
    refresh_soon()


def unregister() -> None:
    _cancel()
    for event in EVENTS:
        getattr(bpy.app.handlers, event).remove(refresh_soon)
