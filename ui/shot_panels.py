"""The shot list in the sidebar."""

from typing import Any

import bpy
from bpy.types import Context, UILayout

from ..addon import notes
from ..addon.results import StepState
from ..addon.shot import bars, storage
from ..addon.sidebar import chosen_objects
from ..addon.stored import settings, shot_properties
from ..addon.stored.bindings import applying
from ..addon.stored.properties import Group
from ..shots.declaration import Option
from ..shots.options import LOCKED, NAME
from ..shots.skills import SKILLS, SLOT
from . import seats
from .parts import InSidebar, paragraph, refusal_text

# The icon for each state of a step, from the least pressing to the most.
ICONS = {"planned": "CHECKMARK", "new": "RADIOBUT_OFF", "out_of_date": "FILE_REFRESH", "failed": "ERROR"}


def _role(context: Context) -> Group:
    """Return the stored entry of the performer whose steps are shown, or None if it has none."""
    performer = chosen_objects.performer(context)
    return next(
        (role for role in settings.of(context.scene).shot.cast if performer and role.character == performer), None
    )


def _chosen(context: Context) -> tuple[Group, StepState | None]:
    """Return the stored step that is chosen in the list, and its state. Either may be None."""
    role = _role(context)
    if role is None or role.active >= len(role.steps):
        return None, None
    return role.steps[role.active], notes.current.steps.get((role.character.name, role.active + 1))


class WAYPOSE_UL_steps(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, role: Any, item: Any, _: Any, __: Any, ___: Any, index: int) -> None:  # type: ignore[override]
        state = notes.current.steps.get((role.character.name, index + 1))
        icon = "INFO" if state and state.is_frozen and state.reason else ICONS[state.state if state else "new"]
        icon = "KEYFRAME_HLT" if SKILLS[item.kind].plays_own_keys and icon == ICONS["planned"] else icon
        row = layout.row(align=True)
        text = row.row()
        text.alert = icon == "ERROR"
        text.label(
            text=f"{index + 1}  {state.step.title if state else SKILLS[item.kind].title}", icon=icon, translate=False
        )
        if item.polish:
            polish = row.row()
            polish.active = item.use_polish
            button = polish.operator("waypose.mute_polish", text="", emboss=False, icon="BRUSH_DATA")
            button.character, button.number = role.character.name, index + 1
        lock = row.row()
        lock.active = item.locked
        lock.prop(item, "locked", text="", emboss=False, icon="LOCKED" if item.locked else "UNLOCKED")

    def draw_filter(self, context: Context | None, layout: UILayout) -> None:
        """Draw no filter, because sorting the list would hide the order in which the steps play."""


class WAYPOSE_PT_shot(InSidebar, bpy.types.Panel):
    bl_label = "Shot"
    bl_parent_id = "WAYPOSE_PT_main"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(settings.of(context.scene).shot.cast) or any(
            obj.type == "ARMATURE" for obj in context.scene.objects
        )

    def draw(self, context: Context) -> None:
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
            refusal_text(layout.box(), context, state.reason)
        elif state and state.frame_onset is not None and state.frame_end is not None:
            seconds = (state.frame_end - state.frame_onset) / bars.frame_rate()
            layout.label(text=f"Frames {state.frame_onset} to {state.frame_end} ({seconds:.2f} s)", icon="KEYFRAME")
        if item and item.polish:
            row = layout.row(align=True)
            row.operator("waypose.mute_polish", icon="BRUSH_DATA", depress=not item.use_polish)
            row.operator("waypose.drop_polish", icon="X")
        if item:
            _draw_options(layout, item, state, [one for one in SKILLS[item.kind].step_options() if one.is_frequent])
        if item and SKILLS[item.kind].takes(SLOT):
            seats.draw_buttons(layout, context, role.active + 1, item.uid)

    def draw_cast(self, context: Context, own: Group) -> None:
        """Draw a button for each performer, in the order of priority. A click shows that performer's steps."""
        cast = [role for role in settings.of(context.scene).shot.cast if role.character]
        column = self.layout.column(align=True)
        shows_character = own is not None and own.character.type == "ARMATURE"
        is_choice = len(cast) > (1 if shows_character else 0)
        for place, role in enumerate(cast if is_choice else ()):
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
    def poll(cls, context: Context) -> bool:
        return _chosen(context)[0] is not None

    def draw(self, context: Context) -> None:
        item, state = _chosen(context)
        others = [one for one in SKILLS[item.kind].step_options() if not one.is_frequent and one not in (NAME, LOCKED)]
        _draw_options(self.layout, item, state, [NAME, *others])


class WAYPOSE_MT_add_step(bpy.types.Menu):
    bl_label = "Add Step"
    bl_description = "Add a step after the chosen one, without planning it yet"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        chosen = chosen_objects.performer(context)
        is_object = chosen and storage.is_object(chosen)
        for kind, skill in SKILLS.items():
            if not skill.plays_own_keys and (skill.suits_objects() or not is_object):
                layout.operator("waypose.add_step", text=skill.title).kind = kind


class WAYPOSE_MT_shot(bpy.types.Menu):
    bl_label = "Shot"
    bl_description = "More for the whole shot"

    def draw(self, context: Context | None) -> None:
        layout: Any = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("waypose.plan_shot", text="Plan Everything Again").everything = True
        for name in ("seed", "markers"):
            layout.prop(settings.of(context.scene).shot, name)
        layout.prop(settings.of(context.scene), "grow_end")
        layout.separator()
        layout.operator("waypose.import_shot", text="Import Shot...", icon="IMPORT")
        layout.operator("waypose.export_shot", text="Export Shot...", icon="EXPORT")


def _draw_options(layout: UILayout, item: Group, state: StepState | None, options: list[Option]) -> None:
    """Draw those of some options of a stored step that apply to it."""
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    column.enabled = not (state and state.is_frozen)
    shown = {binding.option: binding for binding in applying(shot_properties.BINDINGS[item.kind], item)}
    for option in options:
        if option in shown:
            shown[option].draw(column, item)


CLASSES = (WAYPOSE_UL_steps, WAYPOSE_MT_add_step, WAYPOSE_MT_shot, WAYPOSE_PT_shot, WAYPOSE_PT_step)
