"""Operators that edit the shot list, plan it, and exchange it with shot files."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper, ImportHelper

from .. import api
from ..addon import jobs, loader, notes
from ..addon.shot import editing, storage
from ..addon.sidebar import chosen_objects, defaults, findings
from ..addon.stored import lookup, settings
from ..addon.stored.shot_properties import kind_property
from ..planners.errors import PlanError
from ..shots.options import SEED
from ..shots.skills import SKILLS
from ..shots.steps import MOST_STEPS
from ..shots.traits import Performer
from .base import HIDDEN, TRANSIENT, LongRunning, OnCharacter, OnScene
from .bindings import bind
from .objects import chosen_object
from .skills import BEYOND

_UP_OR_DOWN = (("UP", "Up", "One place earlier"), ("DOWN", "Down", "One place later"))


def _has_steps(operator: type[OnCharacter], context: Context) -> bool:
    operator.poll_message_set("The shot has no steps. Add one, or use a button such as Walk To")
    return any(role.steps for role in settings.of(context.scene).shot.cast)


class OnStepList(OnCharacter):
    """A mix-in for an operator on one performer's list of steps. That may be a character or an object."""

    needs_character = False

    def choose_character(self, context: Context) -> None:
        if not self.properties.character and (chosen := chosen_objects.performer(context)):
            self.properties.character = chosen.name
        super().choose_character(context)


class OnShot(OnScene):
    """A mix-in for an operator on the whole shot, which may have no character."""

    needs_character = False


class OnStep(OnStepList):
    """A mix-in for an operator on one step of a performer's list."""

    __annotations__ = {
        "number": IntProperty(name="Step", description="Its number. At 0 it is the one chosen in the list", **HIDDEN)
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _has_steps(cls, context)

    def step_number(self) -> int:
        """Return the number of the step, from 1: the one that was given, or else the one chosen in the list."""
        role = storage.role_of(lookup.performer(self.character))
        return int(self.number or (role.active + 1 if role else 1))


class WAYPOSE_OT_add_step(OnStepList, bpy.types.Operator):
    """Add a step to the character's list, after the chosen one, without planning it yet"""

    bl_idname = "waypose.add_step"
    bl_label = "Add Step"
    bl_property = "kind"
    __annotations__ = {
        "kind": kind_property(TRANSIENT),
        "target": StringProperty(
            name="Target", description="Its target, prop or other character. By default, as in the sidebar", **HIDDEN
        ),
    }

    def choose_character(self, context: Context) -> None:
        if SKILLS[self.kind].performer is Performer.OBJECT and not self.properties.character:
            self.properties.character = chosen_object(context).name
        super().choose_character(context)

    def act(self, context: Context) -> None:
        skill, performer = SKILLS[self.kind], editing.performer_of(self.character, api.Step(self.kind))
        given: dict[str, Any] = {option.name: option.default for option in skill.step_options()}
        for option in skill.step_options():
            if self.target and option in skill.needs()[:1]:
                given[option.name] = self.target
            elif (option.presets_steps or option in skill.needs()) and option.applies(given):
                given[option.name] = defaults.value_of(option, context, performer, given)
        role = storage.role_of(performer)
        number = min(role.active + 2, len(role.steps) + 1) if role else None
        api.add_step(performer, self.kind, number=number, **given)


class WAYPOSE_OT_remove_step(OnStep, bpy.types.Operator):
    """Take the chosen step off the list. Its keys go when the shot is next planned"""

    bl_idname = "waypose.remove_step"
    bl_label = "Remove Step"

    def act(self, context: Context) -> None:
        api.remove_step(self.character, self.step_number())


class OnPolishedStep(OnStep):
    """An operator on the polish of one step."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("No step is polished. Change some keys inside a planned step first")
        return any(item.polish for role in settings.of(context.scene).shot.cast for item in role.steps)


class WAYPOSE_OT_mute_polish(OnPolishedStep, bpy.types.Operator):
    """Switch between the step as it was planned, and the step with the changes that you have made to its keys"""

    bl_idname = "waypose.mute_polish"
    bl_label = "Mute Polish"

    def act(self, context: Context) -> None:
        step = editing.numbered_step(lookup.performer(self.character), self.step_number())
        api.mute_polish(self.character, step.number, step.item.use_polish)


class WAYPOSE_OT_drop_polish(OnPolishedStep, bpy.types.Operator):
    """Remove the changes that you have made to the step's keys, so that it plays as it was planned"""

    bl_idname = "waypose.drop_polish"
    bl_label = "Drop Polish"

    def act(self, context: Context) -> None:
        api.drop_polish(self.character, self.step_number())


class WAYPOSE_OT_move_step(OnStep, bpy.types.Operator):
    """Move the chosen step up or down the list"""

    bl_idname = "waypose.move_step"
    bl_label = "Move Step"
    __annotations__ = {
        "direction": EnumProperty(name="Direction", description="Which way", items=_UP_OR_DOWN, **TRANSIENT)
    }

    def act(self, context: Context) -> None:
        to = self.step_number() + (1 if self.direction == "DOWN" else -1)
        api.move_step(self.character, self.step_number(), min(max(to, 1), len(api.steps(self.character))))


class WAYPOSE_OT_list_place(OnStep, bpy.types.Operator):
    """Add a row to this list of the step, or remove one"""

    bl_idname = "waypose.list_place"
    bl_label = "Add or Remove"
    bl_options: Any = {"UNDO", "INTERNAL"}
    __annotations__ = {
        "option": StringProperty(name="Option", description="Which of the step's lists", **HIDDEN),
        "row": IntProperty(name="Row", description="The one to remove, or -1 to add one", default=-1, **HIDDEN),
    }

    def act(self, context: Context) -> None:
        rows = getattr(storage.role_of(lookup.performer(self.character)).steps[self.step_number() - 1], self.option)
        if self.row >= 0:
            rows.remove(self.row)
        elif len(rows) < MOST_STEPS:
            rows.add()


class WAYPOSE_OT_prioritize(OnStepList, bpy.types.Operator):
    """Move the character one place up in priority. Each keeps out of the way of those above it"""

    bl_idname = "waypose.prioritize"
    bl_label = "Raise Priority"

    def act(self, context: Context) -> None:
        performer, order = lookup.performer(self.character), list(storage.cast())
        place = order.index(performer) if performer in order else len(order)
        api.prioritize([*order[: max(place - 1, 0)], performer])


class WAYPOSE_OT_choose_character(OnStepList, bpy.types.Operator):
    """Show this character's steps, and direct it with the buttons"""

    bl_idname = "waypose.choose_character"
    bl_label = "Choose Character"
    bl_options: Any = {"UNDO", "INTERNAL"}

    def act(self, context: Context) -> None:
        chosen, stored = lookup.performer(self.character), settings.of(context.scene)
        for role in (role for role in stored.shot.cast if role.character in context.selected_objects):
            role.character.select_set(role.character == chosen)
        if chosen.type == "ARMATURE":
            stored.character = chosen
        elif chosen.visible_get():
            chosen.select_set(True)
            context.view_layer.objects.active = chosen


class WAYPOSE_OT_plan_shot(OnShot, LongRunning, bpy.types.Operator):
    """Plan every character's steps that are new or out of date, so that they flow into each other, and key them"""

    bl_idname = "waypose.plan_shot"
    bl_label = "Plan Shot"
    __annotations__ = {
        "everything": BoolProperty(
            name="Everything", description="Plan all the steps that are not locked", **TRANSIENT
        ),
        **bind(SEED).properties(TRANSIENT),
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("The shot has no steps. Add one, or use a button such as Walk To")
        return bool(settings.of(context.scene).shot.cast)

    def prepare(self, context: Context) -> None:
        if not self.properties.is_property_set("seed"):
            self.seed = storage.shot().seed

    def request(self) -> jobs.Request[api.Shot]:
        return loader.requests.plan_shot(
            self.everything, self.seed if self.properties.is_property_set("seed") else None
        )

    def conclude(self, context: Context, result: api.Shot) -> None:
        notes.current.seats = None
        is_beyond = result.frame_end is not None and result.frame_end > context.scene.frame_end
        messages = (*result.messages, BEYOND.format(result.frame_end)) if is_beyond else tuple(result.messages)
        notes.current.messages = messages
        troubled = (context.scene.objects.get(finding.character or "") for finding in result.unresolved)
        if armature := next(filter(None, troubled), None):  # the Repair panel lists what is wrong with its polish
            findings.show(armature, (finding for finding in result.unresolved if finding.character == armature.name))
        count = (
            f"Planned {len(result.planned)} of {len(result.steps)} steps" if result.planned else "All was up to date"
        )
        self.report({"WARNING" if messages else "INFO"}, " ".join(messages) or count)

    def refuse(self, context: Context, refusal: PlanError) -> Any:
        """Report a refusal, but finish unless the user cancelled.

        The reason is stored on the step, and earlier steps may have been keyed, so there is a change to undo.
        """
        answer = super().refuse(context, refusal)
        return answer if refusal.status == "cancelled" else {"FINISHED"}


class WAYPOSE_OT_mark_steps(OnShot, bpy.types.Operator):
    """Show a timeline marker at the start of each planned step, or remove those markers"""

    bl_idname = "waypose.mark_steps"
    bl_label = "Toggle Step Markers"

    def act(self, context: Context) -> None:
        api.mark_steps(not storage.shot().markers)


class WithShotFile(OnShot):
    """A mix-in for an operator that opens the file browser for a shot file."""

    filename_ext = ".toml"
    __annotations__ = {"filter_glob": StringProperty(description="Which files are shown", default="*.toml", **HIDDEN)}


class WAYPOSE_OT_export_shot(WithShotFile, ExportHelper, bpy.types.Operator):  # type: ignore[misc]
    """Write the shot list as a shot file, for the command line or for another scene"""

    bl_idname = "waypose.export_shot"
    bl_label = "Export Shot"
    bl_options: Any = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and (_has_steps(cls, context) or bool(api.crowds()))

    def act(self, context: Context) -> None:
        api.export_shot(self.filepath)
        if bpy.data.is_dirty or not bpy.data.filepath:
            self.report({"WARNING"}, "Exported. Save the .blend too, since the command line opens it from disk")


class WAYPOSE_OT_import_shot(WithShotFile, ImportHelper, bpy.types.Operator):  # type: ignore[misc]
    """Replace the shot list by that of a shot file, whose objects must be in this scene"""

    bl_idname = "waypose.import_shot"
    bl_label = "Import Shot"
    bl_options: Any = {"UNDO"}

    def act(self, context: Context) -> None:
        api.import_shot(self.filepath)


CLASSES = (
    WAYPOSE_OT_add_step,
    WAYPOSE_OT_remove_step,
    WAYPOSE_OT_move_step,
    WAYPOSE_OT_mute_polish,
    WAYPOSE_OT_drop_polish,
    WAYPOSE_OT_list_place,
    WAYPOSE_OT_prioritize,
    WAYPOSE_OT_choose_character,
    WAYPOSE_OT_plan_shot,
    WAYPOSE_OT_mark_steps,
    WAYPOSE_OT_export_shot,
    WAYPOSE_OT_import_shot,
)
