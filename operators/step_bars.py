"""Operators that move the edges of a step's bar: to a given frame, or with the mouse in the Timeline."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty
from bpy.types import Context, Event

from .. import api
from ..addon import notes
from ..addon.shot import bars
from ..addon.sidebar import lanes
from .base import TRANSIENT, redraw
from .shots import OnShot, OnStep

_EDGES = (
    (bars.START, "Start", "Set its Start, or the length of the step that it follows"),
    (bars.END, "End", "Set its length"),
)
_keymap_items: list[tuple[Any, Any]] = []  # each with its keymap


class WAYPOSE_OT_drag_step(OnStep, bpy.types.Operator):
    """Have the chosen step start or end on the current frame, when the shot is next planned"""

    bl_idname = "waypose.drag_step"
    bl_label = "Step to Current Frame"
    __annotations__ = {
        "edge": EnumProperty(name="Edge", description="Which end of the step", items=_EDGES, **TRANSIENT),
        "frame": IntProperty(name="Frame", description="Where to. By default, the current frame", **TRANSIENT),
    }

    def act(self, context: Context) -> None:
        if not self.properties.is_property_set("frame"):
            self.frame = context.scene.frame_current
        api.drag_step(self.character, self.step_number(), **{self.edge.lower(): self.frame})


class WAYPOSE_OT_grab_step(OnShot, bpy.types.Operator):
    """Drag the end of a step's bar that is under the mouse"""

    bl_idname = "waypose.grab_step"
    bl_label = "Drag Step"
    bl_options: Any = {"UNDO", "INTERNAL", "BLOCKING"}

    def act(self, context: Context) -> None:
        for number, options in getattr(self, "_changes", {}).items():
            api.change_step(self.character, number, **options)

    def invoke(self, context: Context, event: Event) -> Any:
        x, y, scale = event.mouse_region_x, event.mouse_region_y, context.preferences.system.ui_scale
        if (found := lanes.edge_at(lanes.placed_in(context), x, y, scale)) is None:
            return {"PASS_THROUGH"}
        bar, edge = found
        self.character, self._number, self._edge = bar.character, bar.number, edge
        self._frame = bar.frame_start if edge == bars.START else bar.frame_end
        self._offset = self._frame - _frame_under(context, event)
        self._states, self._changes = dict(notes.current.steps), bars.Changes()
        context.window.cursor_modal_set("MOVE_X")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Any:
        if event.type in ("MOUSEMOVE", "LEFTMOUSE"):
            self._preview(context, round(self._offset + _frame_under(context, event)))
        if event.type == "LEFTMOUSE" and self._changes:
            self._let_go(context)
            return self.execute(context)
        if event.type in ("LEFTMOUSE", "RIGHTMOUSE", "ESC", "WINDOW_DEACTIVATE"):
            self.cancel(context)
            return {"CANCELLED"}
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        """Show the steps as they were. Blender calls this too, when the window closes or another file opens."""
        notes.current.steps = self._states
        self._let_go(context)

    def _preview(self, context: Context, frame: int) -> None:
        """Show the steps as they would be with the edge on a frame, or as near to that as it may go."""
        own = [state for state in self._states.values() if state.character == self.character]
        self._frame = bars.nearest_allowed(own, self._number, self._edge, self._frame, frame)
        self._changes = bars.changes_of(own, self._number, self._edge, self._frame)
        shown = {(state.character, state.number): state for state in bars.previewed(own, self._changes)}
        notes.current.steps = self._states | shown
        number, options = next(iter(self._changes.items()), (self._number, {}))
        length = f", and step {number} has {options['seconds']:.2f} s" if "seconds" in options else ""
        context.workspace.status_text_set(f"Frame {self._frame}{length}. Esc to cancel")
        context.area.tag_redraw()

    def _let_go(self, context: Context) -> None:
        if context.window:
            context.window.cursor_modal_restore()
            context.workspace.status_text_set(None)
        redraw(context)


def _frame_under(context: Context, event: Event) -> float:
    region: Any = context.region
    return float(region.view2d.region_to_view(event.mouse_region_x, 0)[0])


def register_keymap() -> None:
    """Offer the left button's presses in a Timeline or a Dope Sheet to the bars, which pass on all but their own."""
    if config := bpy.context.window_manager.keyconfigs.addon:
        keymap = config.keymaps.new(name="Dopesheet", space_type="DOPESHEET_EDITOR")
        _keymap_items.append((keymap, keymap.keymap_items.new(WAYPOSE_OT_grab_step.bl_idname, "LEFTMOUSE", "PRESS")))


def unregister_keymap() -> None:
    """Undo `register_keymap`."""
    while _keymap_items:
        keymap, item = _keymap_items.pop()
        with suppress(ReferenceError, RuntimeError):  # loading the factory settings has removed it already
            keymap.keymap_items.remove(item)


CLASSES = (WAYPOSE_OT_drag_step, WAYPOSE_OT_grab_step)
