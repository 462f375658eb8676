"""Operators that make, update, export and clear a crowd or a flock."""

from collections.abc import Sequence
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper

from .. import api
from ..addon import jobs, loader, notes
from ..addon.sidebar import chosen_objects
from ..addon.stored import crowd_properties, lookup, roster, settings
from ..addon.stored.properties import Group
from ..planners.crowd.choices import SEATED, STANDING
from ..shots.crowds import CrowdPlan
from ..shots.options import SEED
from .base import HIDDEN, TRANSIENT, LongRunning, OnScene
from .bindings import bind


def crowd_settings() -> Group:
    """Return the Crowd panel's settings."""
    return settings.of(bpy.context.scene).crowd


def _report_result(operator: OnScene, text: str, unresolved: Sequence[api.Finding]) -> None:
    """Report what was made, as a warning if anything is left unresolved."""
    if unresolved:
        operator.report({"WARNING"}, f"{text} Left unresolved: {len(unresolved):,}. See the Crowd panel.")
    else:
        operator.report({"INFO"}, text)


class PlansCrowd(LongRunning, OnScene):
    """A mix-in for an operator that plans a crowd or a part of one, with a seed, and reports on that crowd."""

    __annotations__ = bind(SEED).properties(TRANSIENT)

    def conclude(self, context: Context, result: api.Crowd) -> None:
        notes.current.messages, notes.current.troubles = result.messages, result.unresolved
        walkers = f" and {result.walkers:,} instanced walkers" if result.walkers else ""
        text = f"'{result.collection.name}' has {len(result.agents):,} agents{walkers}."
        _report_result(self, text, result.unresolved)

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "seed")


class WAYPOSE_OT_crowd(PlansCrowd, bpy.types.Operator):
    """Key copies of the Crowd panel's characters who walk along its flows"""

    bl_idname = "waypose.crowd"
    bl_label = "Add Crowd"
    __annotations__ = {
        "start": StringProperty(
            name="From", description="The start area of one flow, in place of the panel's", **HIDDEN
        ),
        "goal": StringProperty(name="To", description="The goal area of that flow", **HIDDEN),
        "count": IntProperty(name="People", description="How many are in that flow", default=20, **HIDDEN),
        "seated": BoolProperty(name="Seated", description="They start on the furniture that is From", **HIDDEN),
        "sit": BoolProperty(name="Sit at Goal", description="They sit down on the furniture that is To", **HIDDEN),
        "seconds": FloatProperty(name="Seconds", description="How long it lasts, in place of the panel's", **HIDDEN),
    }

    def prepare(self, context: Context) -> None:
        if not self.properties.is_property_set("seed"):
            self.seed = crowd_settings().seed

    def request(self) -> jobs.Request[api.Crowd]:
        stored = crowd_settings()
        self.prepare(bpy.context)
        listed = [entry.object for entry in stored.characters if entry.object]
        characters = (
            [self.character]
            if self.character
            else listed or list(filter(None, [chosen_objects.character(bpy.context)]))
        )
        if not characters:
            raise lookup.bad("Select the characters that people are to be copies of, and click Add Characters.")
        if self.start or self.goal:
            flows = [api.Flow(self.start, self.goal, self.count, SEATED if self.seated else STANDING, sit=self.sit)]
        elif not stored.flows or not all(entry.start and entry.goal for entry in stored.flows):
            raise lookup.bad("Each flow needs a From and a To area. Click Add Flow, or fill those in.")
        else:
            flows = [crowd_properties.flow_of(entry) for entry in stored.flows]
        seconds = self.seconds if self.properties.is_property_set("seconds") else stored.seconds
        frame = stored.frame if stored.use_frame else bpy.context.scene.frame_start
        same = {name: getattr(stored, name) for name in crowd_properties.SAME}
        plan = CrowdPlan(
            tuple(characters), tuple(flows), round(seconds, 4), frame, self.seed, clips=stored.use_clips or None, **same
        )
        return (yield from loader.requests.populate(plan))


class OnCrowd(OnScene):
    """A mix-in for an operator on a crowd that is in the scene."""

    __annotations__ = {
        "crowd": StringProperty(
            name="Crowd", description="Its collection. If empty, the selected agent's, or the last", **HIDDEN
        )
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("The scene has no crowd")
        return bool(roster.in_scene())

    def choose_character(self, context: Context) -> None:
        self.properties.crowd = self.properties.crowd or roster.current(context.view_layer.objects.active).name

    def report_messages(self, messages: list[str]) -> None:
        """Report some messages about what has been kept of the user's work, and leave them for the sidebar."""
        notes.current.messages = tuple(messages)
        for message in messages:
            self.report({"INFO"}, message)


class WAYPOSE_OT_update_crowd(OnCrowd, PlansCrowd, bpy.types.Operator):
    """Plan everyone anew whom you have not locked, moved or keyed, in the scene as it is now"""

    bl_idname = "waypose.update_crowd"
    bl_label = "Update Crowd"

    def prepare(self, context: Context) -> None:
        if not self.properties.is_property_set("seed"):
            listed = roster.roster_of(roster.chosen(self.crowd))
            self.seed = listed.plan.get("seed", 0) if listed.seed is None else listed.seed

    def request(self) -> jobs.Request[api.Crowd]:
        self.prepare(bpy.context)
        return (yield from loader.requests.update_crowd(self.crowd, self.seed))


class WAYPOSE_OT_clear_crowd(OnCrowd, bpy.types.Operator):
    """Delete the selected agent's whole crowd or flock, or else the last that was added"""

    bl_idname = "waypose.clear_crowd"
    bl_label = "Clear Crowd"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("The scene has no crowd or flock, or Waypose is planning")
        return bool(roster.in_scene(with_flocks=True)) and not notes.current.progress

    def choose_character(self, context: Context) -> None:
        self.crowd = self.properties.crowd or roster.current(context.view_layer.objects.active, with_flocks=True).name

    def act(self, context: Context) -> None:
        self.report_messages(loader.requests.clear_crowd(self.crowd))
        notes.current.troubles = ()


class WAYPOSE_OT_export_tracks(OnCrowd, bpy.types.Operator, ExportHelper):  # type: ignore[misc]
    """Write where everyone in the crowd is over time, as a CSV file for PedPy or a spreadsheet"""

    bl_idname = "waypose.export_tracks"
    bl_label = "Export Tracks"
    bl_options: Any = set()
    filename_ext = ".csv"
    check_extension = None
    __annotations__ = {"filter_glob": StringProperty(description="The files shown", default="*.csv;*.txt", **HIDDEN)}

    def act(self, context: Context) -> None:
        api.export_tracks(
            self.filepath if self.filepath.lower().endswith((".csv", ".txt")) else f"{self.filepath}.csv", self.crowd
        )


class WAYPOSE_OT_flock(LongRunning, OnScene, bpy.types.Operator):
    """Key copies of the Flock panel's object that fly after its leader, from the current frame"""

    bl_idname = "waypose.flock"
    bl_label = "Add Flock"
    __annotations__ = bind(SEED).properties(TRANSIENT)

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Choose the object to copy in the Flock panel, or select it")
        return bool(crowd_settings().flock_object or context.view_layer.objects.active) and not notes.current.progress

    def request(self) -> jobs.Request[api.Flock]:
        stored, context = crowd_settings(), bpy.context
        obj = stored.flock_object or context.view_layer.objects.active
        leader = stored.flock_leader or context.scene.cursor.location[:]
        speed = round(stored.flock_speed, 4)
        weights = {name: getattr(stored, name) for name in crowd_properties.WEIGHTS}
        return (
            yield from loader.requests.flock(
                obj,
                stored.flock_count,
                leader,
                seconds=stored.flock_seconds,
                speed=speed,
                weights=weights,
                frame=None,
                seed=self.seed,
                only=None,
                exclude=(),
            )
        )

    def conclude(self, context: Context, result: api.Flock) -> None:
        notes.current.troubles = result.unresolved
        text = f"'{result.collection.name}' flies from frame {result.frame_start} to {result.frame_end}."
        _report_result(self, text, result.unresolved)


CLASSES = (
    WAYPOSE_OT_crowd,
    WAYPOSE_OT_update_crowd,
    WAYPOSE_OT_clear_crowd,
    WAYPOSE_OT_export_tracks,
    WAYPOSE_OT_flock,
)
