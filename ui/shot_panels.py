"""The shot list in the sidebar."""

from typing import Any

import bpy

from ..addon import notes
from ..addon.shot import storage
from ..addon.sidebar import choice
from ..addon.stored import move_properties, records, settings
from ..operators.clips import draw_clip_options
from ..operators.motions import draw_switched
from ..planners.locomotion.style import SLIDERS
from ..shots.steps import KINDS, OF_OBJECTS
from .parts import InSidebar, paragraph

ICONS = {"planned": "CHECKMARK", "new": "RADIOBUT_OFF", "out_of_date": "FILE_REFRESH", "failed": "ERROR"}
LABELS = {
    "target": "Target",
    "destination": "Destination",
    "via": "Via",
    "partners": "Partners",
    "exclude": "Ignore",
    "wheels": "Wheels",
}
ALSO = {"drone": ("steering",), "car": ("steering", "wheels")}
FREQUENT = ("target", "prop", "character", "step", "partners", "hand", "style", "seconds", "clip", "mirror", "motion")


def _role(context: Any) -> Any:
    performer = choice.performer(context)
    return next(
        (role for role in settings.of(context.scene).shot.cast if performer and role.character == performer), None
    )


def _chosen(context: Any) -> tuple[Any, Any]:
    """The stored step that is chosen in the list, and its state. Either may be None."""
    role = _role(context)
    if role is None or role.active >= len(role.steps):
        return None, None
    return role.steps[role.active], notes.current.steps.get((role.character.name, role.active + 1))


class WAYPOSE_UL_steps(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, role: Any, item: Any, _: Any, __: Any, ___: Any, index: int) -> None:  # type: ignore[override]
        state = notes.current.steps.get((role.character.name, index + 1))
        icon = "INFO" if state and state.is_frozen and state.reason else ICONS[state.state if state else "new"]
        icon = "KEYFRAME_HLT" if item.kind == records.OWN_KEYS and icon == ICONS["planned"] else icon
        row = layout.row(align=True)
        text = row.row()
        text.alert = icon == "ERROR"
        text.label(
            text=f"{index + 1}  {state.step.title if state else KINDS[item.kind].title}", icon=icon, translate=False
        )
        lock = row.row()
        lock.active = item.locked
        lock.prop(item, "locked", text="", emboss=False, icon="LOCKED" if item.locked else "UNLOCKED")

    def draw_filter(self, context: Any, layout: Any) -> None:
        """The order is the meaning, so it cannot be sorted."""


class WAYPOSE_PT_shot(InSidebar, bpy.types.Panel):
    bl_label = "Shot"
    bl_parent_id = "WAYPOSE_PT_main"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(settings.of(context.scene).shot.cast) or any(
            obj.type == "ARMATURE" for obj in context.scene.objects
        )

    def draw(self, context: Any) -> None:
        layout, role = self.layout, _role(context)
        self.draw_cast(context, role)
        if role and role.steps:
            row = layout.row()
            row.template_list("WAYPOSE_UL_steps", "", role, "steps", role, "active", rows=4)
            column = row.column(align=True)
            column.menu("WAYPOSE_MT_add_step", text="", icon="ADD")
            column.operator("waypose.remove_step", text="", icon="REMOVE")
            column.separator()
            for way in ("UP", "DOWN"):
                column.operator("waypose.move_step", text="", icon=f"TRIA_{way}").direction = way
            if span := notes.current.new_keys.get(role.character.name):
                paragraph(layout, context, f"Your keys up to frame {span[1] - 1} become a step when you next plan.")
        else:
            layout.menu("WAYPOSE_MT_add_step", icon="ADD")
        row = layout.row(align=True)
        row.scale_y = 1.5
        row.operator("waypose.plan_shot", icon="PLAY")
        row.menu("WAYPOSE_MT_shot", text="", icon="DOWNARROW_HLT")
        item, state = _chosen(context)
        if state and state.reason:
            paragraph(layout.box(), context, state.reason)
        elif state and state.frame_start is not None:
            layout.label(text=f"Frames {state.frame_start} to {state.frame_end}", icon="KEYFRAME")
        if item:
            _draw_options(layout, item, state, [name for name in KINDS[item.kind].options if name in FREQUENT])

    def draw_cast(self, context: Any, own: Any) -> None:
        """In the order of priority. A click chooses whose list is shown."""
        cast = [role for role in settings.of(context.scene).shot.cast if role.character]
        column = self.layout.column(align=True)
        for place, role in enumerate(
            cast if len(cast) > (own is not None and own.character.type == "ARMATURE") else ()
        ):
            name, row = role.character.name, column.row(align=True)
            states = {step.state for (who, _), step in notes.current.steps.items() if who == name}
            icon = next((ICONS[state] for state in reversed(ICONS) if state in states), "BLANK1")
            row.operator(
                "waypose.choose_character", text=name, icon=icon, depress=role == own, translate=False
            ).character = name
            up = row.row(align=True)
            up.enabled = place > 0
            up.operator("waypose.prioritize", text="", icon="SORT_DESC").character = name


class WAYPOSE_PT_step(InSidebar, bpy.types.Panel):
    bl_label = "More Step Options"
    bl_parent_id = "WAYPOSE_PT_shot"
    bl_options: Any = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return _chosen(context)[0] is not None

    def draw(self, context: Any) -> None:
        item, state = _chosen(context)
        names = [name for name in KINDS[item.kind].options if name not in (*FREQUENT, "locked", "name")]
        _draw_options(self.layout, item, state, ["name", *names])


class WAYPOSE_MT_add_step(bpy.types.Menu):
    bl_label = "Add Step"
    bl_description = "Add a step after the chosen one, without planning it yet"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        chosen = choice.performer(context)
        for kind in OF_OBJECTS if chosen and storage.is_object(chosen) else KINDS:
            if kind != records.OWN_KEYS:
                layout.operator("waypose.add_step", text=KINDS[kind].title).kind = kind


class WAYPOSE_MT_shot(bpy.types.Menu):
    bl_label = "Shot"
    bl_description = "More for the whole shot"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("waypose.plan_shot", text="Plan Everything Again").everything = True
        for name in ("seed", "markers"):
            layout.prop(settings.of(context.scene).shot, name)
        layout.separator()
        layout.operator("waypose.import_shot", text="Import Shot...", icon="IMPORT")
        layout.operator("waypose.export_shot", text="Export Shot...", icon="EXPORT")


def _draw_options(layout: Any, item: Any, state: Any, names: list[str]) -> None:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    column.enabled = not (state and state.is_frozen)
    unused = {*move_properties.NAMES, "wheels"} - {*move_properties.SHOWN[item.motion], *ALSO.get(item.motion, ())}
    for name in (name for name in names if name not in unused):
        if name in ("target", "destination"):
            _draw_place(column, getattr(item, name), LABELS[name], True)
        elif name in LABELS:
            _draw_places(column, item, name)
        elif name in ("speed", "facing", "arrive", "frame"):
            draw_switched(column, item, name)
        elif name == "clip":
            column.prop_search(item, name, settings.of(bpy.context.scene), "clips", results_are_suggestions=True)
        elif name == "clips":
            draw_clip_options(column, item)
        elif name != "tagged" and (name != "search" or item.use_clips):
            more: dict[str, Any] = {"step": ("step_number", "step_name"), "grip": ("grip", "grip_empty")}
            more |= {"style": ("style", *SLIDERS)} if item.style == "custom" else {}
            for own in more.get(name, (name,)):
                column.prop(item, own)
        if name == "facing" and item.use_facing:
            _draw_place(column, item.faced, "Or Face", True)


def _draw_place(layout: Any, place: Any, label: str, may_be_point: bool) -> Any:
    halves = layout.split(factor=0.4, align=True)
    left, row = halves.row(), halves.row(align=True)
    left.alignment, row.use_property_split = "RIGHT", False
    left.label(text=label)
    row.column(align=True).prop(place, "point" if place.is_point else "object", text="")
    if may_be_point:
        row.prop(place, "is_point", text="", icon="EMPTY_AXIS")
    return row


def _draw_places(layout: Any, item: Any, name: str) -> None:
    for number, place in enumerate(getattr(item, name)):
        row = _draw_place(layout, place, "" if number else LABELS[name], name == "via")
        button = row.operator("waypose.list_place", text="", icon="X")
        button.option, button.row = name, number
    halves = layout.split(factor=0.4, align=True)
    left = halves.row()
    left.alignment = "RIGHT"
    left.label(text="" if getattr(item, name) else LABELS[name])
    halves.operator("waypose.list_place", text="Add", icon="ADD").option = name


CLASSES = (WAYPOSE_UL_steps, WAYPOSE_MT_add_step, WAYPOSE_MT_shot, WAYPOSE_PT_shot, WAYPOSE_PT_step)
