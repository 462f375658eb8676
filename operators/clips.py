"""Operators that play a clip, and that keep the Clips list."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import CollectionProperty, EnumProperty, StringProperty
from bpy.types import Context, Event
from bpy_extras.io_utils import ImportHelper

from .. import api
from ..addon import jobs, loader, notes
from ..addon.clips import clip_list as clips
from ..addon.sidebar import chosen_objects
from ..addon.stored import lookup, settings
from ..addon.stored.properties import has_custom
from ..addon.stored.records import SHELVED
from ..planners.clips.choices import ENDINGS
from ..shots.skills import CLIP
from .base import HIDDEN, TRANSIENT, LongRunning, OnCharacter, OnScene
from .bindings import bind

_actions: list[tuple[str, str, str]] = []  # Blender keeps no reference to the items of a dynamic enum


def check_clips(character: str) -> jobs.Request[api.Coverage]:
    """Build the motion graph of the Clips list, and leave what it covers for the panel to show."""
    coverage: api.Coverage = yield from loader.requests.build_clips(character, True)
    notes.current.coverage = lookup.character(character).name, clips.fingerprint(), coverage
    return coverage


def _has_clips(operator: type[OnCharacter], context: Context) -> bool:
    operator.poll_message_set("The Clips list is empty. Add a clip first")
    return bool(settings.of(context.scene).clips)


def _chosen_clip(context: Context) -> str:
    stored = settings.of(context.scene)
    if stored.active_clip >= len(stored.clips):
        raise lookup.bad("Choose a clip in the Clips list, or add one to it.")
    return str(stored.clips[stored.active_clip].name)


class WAYPOSE_OT_build_clips(LongRunning, bpy.types.Operator):
    """Fit the list's clips to the character, and show what they cover and which cannot be used"""

    bl_idname = "waypose.build_clips"
    bl_label = "Check Clips"
    bl_options: Any = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _has_clips(cls, context)

    def request(self) -> jobs.Request[api.Coverage]:
        return check_clips(self.character)

    def conclude(self, context: Context, result: api.Coverage) -> None:
        unusable = f". These cannot be used: {', '.join(result.unusable)}" if result.unusable else ""
        text = f"{result.seconds:.0f} s of clips have {result.transitions:,} transitions{unusable}"
        self.report({"WARNING" if unusable else "INFO"}, text)


class AddsClips(OnScene):
    """A mix-in for an operator that adds clips to the list. A clip that is refused does not stop the others."""

    bl_options: Any = {"UNDO"}
    __annotations__ = {"tags": StringProperty(name="Tags", description="Words with commas between", **TRANSIENT)}

    def sources(self, context: Context) -> list[Any]:
        """Return the armatures, actions or files to add."""
        raise NotImplementedError

    def act(self, context: Context) -> None:
        stored, sources = settings.of(context.scene), self.sources(context)
        refusals = []
        was_empty = not stored.clips
        for source in sources:
            try:
                api.add_clip(api.Clip(source, self.tags))
            except api.PlanError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(sources):
            raise refusals[0]
        stored.use_clips |= was_empty
        added = f"Added {len(sources) - len(refusals)} to the Clips list."
        self.report({"WARNING" if refusals else "INFO"}, " ".join([added, *map(str, refusals)]))


class WAYPOSE_OT_add_clip(AddsClips, bpy.types.Operator):
    """Add the selected animated armatures to the Clips list"""

    bl_idname = "waypose.add_clip"
    bl_label = "Add Selected Clips"
    __annotations__ = bind(CLIP).properties(HIDDEN)

    def sources(self, context: Context) -> list[Any]:
        if not (found := [self.clip] if self.clip else chosen_objects.new_clips(context)):
            raise lookup.bad("Select the animated armatures that are to be clips.")
        return found


class WAYPOSE_OT_add_clip_files(AddsClips, ImportHelper, bpy.types.Operator):  # type: ignore[misc]
    """Add BVH, FBX or glTF files to the Clips list. They stay on the disk, and nothing is imported into the scene"""

    bl_idname = "waypose.add_clip_files"
    bl_label = "Add Clip Files"
    __annotations__ = {
        "filter_glob": StringProperty(
            description="Which files are shown", default=";".join(f"*{ending}" for ending in ENDINGS), **HIDDEN
        ),
        "directory": StringProperty(description="Their folder", subtype="DIR_PATH", **HIDDEN),
        "files": CollectionProperty(description="Their names", type=bpy.types.OperatorFileListElement, **HIDDEN),
    }

    def sources(self, context: Context) -> list[Any]:
        return [Path(self.directory, file.name) for file in self.files if file.name] or [Path(self.filepath)]


def _action_items(_: object, __: object) -> list[tuple[str, str, str]]:
    _actions[:] = [(action.name, action.name, "") for action in bpy.data.actions if not has_custom(action, SHELVED)]
    return _actions


class WAYPOSE_OT_add_clip_action(AddsClips, bpy.types.Operator):
    """Add one of this file's actions to the Clips list"""

    bl_idname = "waypose.add_clip_action"
    bl_label = "Add Clip Action"
    bl_property = "action"
    __annotations__ = {"action": EnumProperty(name="Action", description="The clip", items=_action_items, **HIDDEN)}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("This file has no actions")
        return bool(bpy.data.actions)

    def invoke(self, context: Context, event: Event) -> Any:
        context.window_manager.invoke_search_popup(self)
        return {"INTERFACE"}

    def sources(self, context: Context) -> list[Any]:
        return [bpy.data.actions.get(self.action)]


class WAYPOSE_OT_remove_clip(OnScene, bpy.types.Operator):
    """Take the chosen clip off the Clips list. Its armature, action or file stays"""

    bl_idname = "waypose.remove_clip"
    bl_label = "Remove Clip"
    bl_options: Any = {"UNDO"}
    __annotations__ = bind(CLIP).properties(HIDDEN)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _has_clips(cls, context)

    def act(self, context: Context) -> None:
        api.remove_clip(self.clip or _chosen_clip(context))


CLASSES = (
    WAYPOSE_OT_build_clips,
    WAYPOSE_OT_add_clip,
    WAYPOSE_OT_add_clip_files,
    WAYPOSE_OT_add_clip_action,
    WAYPOSE_OT_remove_clip,
)
