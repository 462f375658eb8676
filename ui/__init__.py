"""Panels, menus and viewport overlays. They only draw."""

from typing import Any

import bpy

from ..addon import notes
from . import menus, overlay, panels

CLASSES = (*panels.CLASSES, menus.VIEW3D_MT_waypose)
_FORGETTING = ("load_post", "undo_post", "redo_post")
_handlers: list[Any] = []


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    for name, draw in menus.ENTRIES:
        getattr(bpy.types, name).append(draw)
    for event in _FORGETTING:
        getattr(bpy.app.handlers, event).append(notes.forget)
    _handlers.append(bpy.types.SpaceView3D.draw_handler_add(overlay.draw, (), "WINDOW", "POST_VIEW"))


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")
    for event in _FORGETTING:
        getattr(bpy.app.handlers, event).remove(notes.forget)
    for name, draw in menus.ENTRIES:
        getattr(bpy.types, name).remove(draw)
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
    notes.forget()
