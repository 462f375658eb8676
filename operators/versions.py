"""Operators that keep versions of the shot or of a step, and switch between them."""

from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Context, Event

from .. import api
from ..addon import notes
from ..addon.shot import storage
from ..addon.stored import lookup, records, settings
from ..planners.errors import PlanError
from .base import HIDDEN, TRANSIENT
from .shots import OnStepList

_SUBJECTS = (("SHOT", "Shot", "The whole shot"), ("STEP", "Step", "The step that is chosen in the list"))


class OnVersions(OnStepList):
    """A mix-in for an operator on the versions of the shot, or of one step."""

    __annotations__ = {
        "subject": EnumProperty(name="Of", description="What it is a version of", items=_SUBJECTS, **TRANSIENT),
        "number": IntProperty(
            name="Step", description="The number of the step, if it is not the one chosen in the list", **HIDDEN
        ),
    }

    def choose_character(self, context: Context) -> None:
        if self.subject == "STEP" or self.number:
            super().choose_character(context)

    def step(self) -> dict[str, Any]:
        """Return the arguments that name the step to the API. There are none for the whole shot."""
        if self.subject == "SHOT" and not self.number:
            return {}
        role = storage.role_of(lookup.performer(self.character))
        return {"character": self.character, "number": self.number or (role.active + 1 if role else 1)}


class OnKeptVersion(OnVersions):
    """A mix-in for an operator on a version that has been kept."""

    __annotations__ = {"version": StringProperty(name="Version", description="The name of the version", **HIDDEN)}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("No version has been kept yet. Use Keep Version first")
        return bool(settings.of(context.scene).versions.kept)

    def chosen(self, later: int = 0) -> str:
        """Return the name that was given, or else that of the showing version, or of one that comes `later`."""
        if self.version:
            return str(self.version)
        kept = api.versions(**self.step())
        place = next((place for place, one in enumerate(kept) if one.is_showing), None)
        if not kept or (place is None and not later):
            raise lookup.bad("No version is showing. Choose one in the Versions panel.")
        return kept[0 if place is None else (place + later) % len(kept)].name


class WAYPOSE_OT_keep_version(OnVersions, bpy.types.Operator):
    """Keep the present state as a new version, to come back to and compare with"""

    bl_idname = "waypose.keep_version"
    bl_label = "Keep Version"
    __annotations__ = {
        "version": StringProperty(name="Name", description="Its name. If empty, it is numbered", **TRANSIENT)
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("There is nothing to keep yet. Add a step, or plan a motion")
        has_steps = any(role.steps for role in settings.of(context.scene).shot.cast)
        return has_steps or any(records.active(obj) or records.pushed(obj) for obj in context.scene.objects)

    def act(self, context: Context) -> None:
        self.report({"INFO"}, f"Kept '{api.keep_version(self.version or None, **self.step()).name}'")


class WAYPOSE_OT_switch_version(OnKeptVersion, bpy.types.Operator):
    """Show this version, or from the menu the next one. The present state is kept in the version that was showing"""

    bl_idname = "waypose.switch_version"
    bl_label = "Switch Version"
    bl_options: Any = {"UNDO"}

    def act(self, context: Context) -> None:
        name = self.chosen(later=1)
        messages = api.switch_version(name, **self.step()).messages
        notes.forget()  # findings and searches describe the keys that have gone
        notes.current.messages = messages
        self.report({"WARNING" if messages else "INFO"}, " ".join(messages) or f"Showing '{name}'")


class WAYPOSE_OT_rename_version(OnKeptVersion, bpy.types.Operator):
    """Give this version another name. From the menu, it is the version that is showing"""

    bl_idname = "waypose.rename_version"
    bl_label = "Rename Version"
    bl_options: Any = {"UNDO"}
    bl_property = "new_name"
    __annotations__ = {"new_name": StringProperty(name="Name", description="The new name", **TRANSIENT)}

    def invoke(self, context: Context, event: Event) -> Any:
        try:
            self.choose_character(context)
            self.version = self.new_name = self.chosen()
        except PlanError as refusal:
            return self.refuse(context, refusal)
        return context.window_manager.invoke_props_dialog(self)

    def draw(self, context: Context) -> None:
        self.layout.prop(self, "new_name")

    def act(self, context: Context) -> None:
        api.rename_version(self.chosen(), self.new_name, **self.step())


class WAYPOSE_OT_remove_version(OnKeptVersion, bpy.types.Operator):
    """Remove this version, or from the menu the one that is showing. The shot stays as it is"""

    bl_idname = "waypose.remove_version"
    bl_label = "Remove Version"
    bl_options: Any = {"UNDO"}

    def act(self, context: Context) -> None:
        api.remove_version(self.chosen(), **self.step())


CLASSES = (WAYPOSE_OT_keep_version, WAYPOSE_OT_switch_version, WAYPOSE_OT_rename_version, WAYPOSE_OT_remove_version)
