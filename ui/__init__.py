"""Panels, menus and viewport overlays. They only draw."""

from typing import Any

import bpy

from ..addon import notes
from ..addon.shot import moved_props, watching
from . import menus, overlay, panels, timeline_overlay

CLASSES = (*panels.CLASSES, menus.VIEW3D_MT_waypose)
_FORGETTING = ("load_post", "undo_post", "redo_post")  # after these, what operators left to show is stale
_OVERLAYS: Any = (
    (bpy.types.SpaceView3D, overlay.draw, "POST_VIEW"),
    (bpy.types.SpaceView3D, overlay.draw_numbers, "POST_PIXEL"),
    (bpy.types.SpaceDopeSheetEditor, timeline_overlay.draw, "POST_PIXEL"),
)
_handlers: list[tuple[Any, object]] = []  # of the overlays, each with its editor


def register() -> None:
    """Register the panels, the menu entries, the overlays and the handlers that keep them current."""
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    for name, entry in menus.ENTRIES:
        getattr(bpy.types, name).append(entry)
    for event in _FORGETTING:
        getattr(bpy.app.handlers, event).append(notes.forget)
    for editor, draw, stage in _OVERLAYS:
        _handlers.append((editor, editor.draw_handler_add(draw, (), "WINDOW", stage)))
    watching.register()
    moved_props.register()


def unregister() -> None:
    """Undo `register`."""
    moved_props.unregister()
    watching.unregister()
    while _handlers:
        editor, handler = _handlers.pop()
        editor.draw_handler_remove(handler, "WINDOW")
    for event in _FORGETTING:
        getattr(bpy.app.handlers, event).remove(notes.forget)
    for name, draw in menus.ENTRIES:
        getattr(bpy.types, name).remove(draw)
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
    notes.forget()
