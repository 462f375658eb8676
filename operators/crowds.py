"""Operators that make a crowd or a flock, and that edit the agents of one."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper

from .. import api
from ..addon import jobs, loader, notes
from ..addon.sidebar import choice
from ..addon.stored import crowd_properties, lookup, roster, settings
from ..planners.crowd.choices import MOST_FLOWS
from ..shots.crowds import CrowdPlan
from ..shots.options import SEED
from .base import HIDDEN, TRANSIENT, Lengthy, OnScene
from .bindings import bind


def _stored() -> Any:
    return settings.of(bpy.context.scene).crowd


class Populating(Lengthy, OnScene):
    """It ends in a `Crowd`."""

    __annotations__ = bind(SEED).properties(TRANSIENT)

    def conclude(self, context: Context, result: api.Crowd) -> None:
        notes.current.messages, notes.current.troubles = result.messages, result.unresolved
        walkers = f" and {result.walkers:,} instanced walkers" * bool(result.walkers)
        text = f"'{result.collection.name}' has {len(result.agents):,} agents{walkers}."
        left = f" Left unresolved: {len(result.unresolved):,}. See the Crowd panel." * bool(result.unresolved)
        self.report({"WARNING" if left else "INFO"}, text + left)

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "seed")


class WAYPOSE_OT_crowd(Populating, bpy.types.Operator):
    """Key copies of the Crowd panel's characters who walk along its flows"""

    bl_idname = "waypose.crowd"
    bl_label = "Add Crowd"
    __annotations__ = {
        "start": StringProperty(
            name="From", description="The start area of one flow, in place of the panel's", **HIDDEN
        ),
        "goal": StringProperty(name="To", description="The goal area of that flow", **HIDDEN),
        "count": IntProperty(name="People", description="How many are in that flow", default=20, **HIDDEN),
        "seconds": FloatProperty(name="Seconds", description="How long it lasts, in place of the panel's", **HIDDEN),
    }

    def prepare(self, context: Context) -> None:
        if not self.properties.is_property_set("seed"):
            self.seed = _stored().seed

    def request(self) -> jobs.Request[api.Crowd]:
        stored = _stored()
        self.prepare(bpy.context)
        listed = [entry.object for entry in stored.characters if entry.object]
        characters = (
            [self.character] if self.character else listed or list(filter(None, [choice.character(bpy.context)]))
        )
        if not characters:
            raise lookup.bad("Select the characters that people are to be copies of, and click Add Characters.")
        if self.start or self.goal:
            flows = [api.Flow(self.start, self.goal, self.count)]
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

    def tell(self, messages: list[str]) -> None:
        """Show what has been kept of the user's work."""
        notes.current.messages = tuple(messages)
        for message in messages:
            self.report({"INFO"}, message)


class WAYPOSE_OT_update_crowd(OnCrowd, Populating, bpy.types.Operator):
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
        self.tell(loader.requests.clear_crowd(self.crowd))
        notes.current.troubles = ()


class WAYPOSE_OT_export_tracks(OnCrowd, bpy.types.Operator, ExportHelper):  # type: ignore[misc]
    """Write where everyone in the crowd is over time, as a CSV file for PedPy or a spreadsheet"""

    bl_idname = "waypose.export_tracks"
    bl_label = "Export Tracks"
    bl_options: Any = set()
    filename_ext, check_extension = ".csv", None
    __annotations__ = {"filter_glob": StringProperty(description="The files shown", default="*.csv;*.txt", **HIDDEN)}

    def act(self, context: Context) -> None:
        api.export_tracks(
            self.filepath if self.filepath.lower().endswith((".csv", ".txt")) else f"{self.filepath}.csv", self.crowd
        )


class OnAgent(OnCrowd):
    """`character` names the agent. By default it is the active object's."""

    def choose_character(self, context: Context) -> None:
        if not self.properties.character:
            if (agent := roster.agent_of(context.view_layer.objects.active)) is None:
                raise lookup.bad("Select an agent of a crowd first.")
            self.character = agent.name


class WAYPOSE_OT_reroute_agent(OnAgent, Populating, bpy.types.Operator):
    """Plan the active agent anew, to another selected object if there is one. Nobody else changes"""

    bl_idname = "waypose.reroute_agent"
    bl_label = "Re-route Agent"
    __annotations__ = {
        "goal": StringProperty(name="Goal", description="An area or an empty. If empty, its own", **TRANSIENT)
    }

    def prepare(self, context: Context) -> None:
        others = [obj for obj in context.selected_objects if not lookup.armature_of(obj) and not roster.holding(obj)]
        self.goal = self.properties.goal or (others[0].name if others else "")
        if not (self.goal or self.properties.is_property_set("seed")):  # the same seed would give the same way
            self.seed = _stored().reroutes = _stored().reroutes + 1

    def request(self) -> jobs.Request[api.Crowd]:
        return (yield from loader.requests.reroute_agent(self.character, self.goal or None, self.seed, None))

    def draw(self, context: Context) -> None:
        super().draw(context)
        self.layout.prop_search(self, "goal", context.scene, "objects")


class WAYPOSE_OT_change_detail(OnAgent, Populating, bpy.types.Operator):
    """Give the active agent another level of detail, on the same track"""

    bl_idname = "waypose.change_detail"
    bl_label = "Change Detail"
    __annotations__ = {
        "detail": EnumProperty(name="Detail", description="How it is animated", items=crowd_properties.LEVELS)
    }

    def request(self) -> jobs.Request[api.Crowd]:
        return (yield from loader.requests.change_detail(self.character, self.detail, None))

    def draw(self, context: Context) -> None:
        self.layout.prop(self, "detail")


class WAYPOSE_OT_lock_agent(OnAgent, bpy.types.Operator):
    """Keep the active agent as it is when the crowd is updated, or release it again"""

    bl_idname = "waypose.lock_agent"
    bl_label = "Lock Agent"
    __annotations__ = {"locked": BoolProperty(name="Locked", description="If not given, the opposite of now", **HIDDEN)}

    def act(self, context: Context) -> None:
        crowd, number = roster.member(self.character)
        is_given = self.properties.is_property_set("locked")
        api.lock_agent(self.character, self.locked if is_given else number not in roster.roster_of(crowd).locked)


class WAYPOSE_OT_remove_agent(OnAgent, bpy.types.Operator):
    """Delete the active agent. The others stay as they are"""

    bl_idname = "waypose.remove_agent"
    bl_label = "Delete Agent"

    def act(self, context: Context) -> None:
        self.tell(loader.requests.remove_agent(self.character, None))


class WAYPOSE_OT_flock(Lengthy, OnScene, bpy.types.Operator):
    """Key copies of the Flock panel's object that fly after its leader, from the current frame"""

    bl_idname = "waypose.flock"
    bl_label = "Add Flock"
    __annotations__ = bind(SEED).properties(TRANSIENT)

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Choose the object to copy in the Flock panel, or select it")
        return bool(_stored().flock_object or context.view_layer.objects.active) and not notes.current.progress

    def request(self) -> jobs.Request[api.Flock]:
        stored, context = _stored(), bpy.context
        obj = stored.flock_object or context.view_layer.objects.active
        leader = stored.flock_leader or context.scene.cursor.location[:]
        timing = stored.flock_seconds, round(stored.flock_speed, 4)
        weights = {name: getattr(stored, name) for name in crowd_properties.WEIGHTS}
        return (
            yield from loader.requests.flock(
                obj, stored.flock_count, leader, *timing, weights, None, self.seed, None, ()
            )
        )

    def conclude(self, context: Context, result: api.Flock) -> None:
        notes.current.troubles = result.unresolved
        text = f"'{result.collection.name}' flies from frame {result.frame_start} to {result.frame_end}."
        left = f" Left unresolved: {len(result.unresolved):,}. See the Crowd panel." * bool(result.unresolved)
        self.report({"WARNING" if left else "INFO"}, text + left)


class WAYPOSE_OT_add_crowd_characters(OnScene, bpy.types.Operator):
    """Have the crowd's people be copies of the selected characters too"""

    bl_idname = "waypose.add_crowd_characters"
    bl_label = "Add Characters"

    def act(self, context: Context) -> None:
        listed, chosen = _stored().characters, [lookup.armature_of(obj) for obj in context.selected_objects]
        if not (chosen := list(filter(None, chosen)) or list(filter(None, [choice.character(context)]))):
            raise lookup.bad("Select one or more characters first.")
        for armature in chosen:
            if armature not in (entry.object for entry in listed):
                listed.add().object = armature


class WAYPOSE_OT_add_flow(OnScene, bpy.types.Operator):
    """Add a flow from the selected area to the active one. With no two selected, add two new areas by the 3D cursor"""

    bl_idname = "waypose.add_flow"
    bl_label = "Add Flow"

    def act(self, context: Context) -> None:
        from ..addon.animation import timeline
        from ..addon.samples.sets import add_area

        stored, active = _stored(), context.view_layer.objects.active
        if len(stored.flows) >= MOST_FLOWS:
            raise lookup.bad(f"A crowd has at most {MOST_FLOWS} flows.")
        areas = sorted(
            (obj for obj in context.selected_objects if not lookup.armature_of(obj)), key=lambda obj: obj == active
        )
        if len(areas) != 2:
            (x, y, z), metre = context.scene.cursor.location.to_tuple(), 1 / timeline.unit()
            ends = {"Start": y - 5 * metre, "Goal": y + 5 * metre}
            areas = [
                add_area(context.collection, name, (x, at, z), (3 * metre, 2 * metre)) for name, at in ends.items()
            ]
        flow, stored.active_flow = stored.flows.add(), len(stored.flows) - 1
        flow.start, flow.goal = areas


class WAYPOSE_OT_remove_crowd_entry(OnScene, bpy.types.Operator):
    """Take this off the Crowd panel's list. Its objects stay"""

    bl_idname = "waypose.remove_crowd_entry"
    bl_label = "Remove"
    bl_options: Any = {"UNDO", "INTERNAL"}
    __annotations__ = {
        "is_flow": BoolProperty(name="Flow", description="A flow, and not a character", **HIDDEN),
        "index": IntProperty(name="Index", description="Its place in the list", min=0, **HIDDEN),
    }

    def act(self, context: Context) -> None:
        stored = _stored()
        (stored.flows if self.is_flow else stored.characters).remove(self.index)
        stored.active_flow = min(stored.active_flow, max(len(stored.flows) - 1, 0))


class WAYPOSE_OT_show_trouble(OnScene, bpy.types.Operator):
    """Go to the frame of this finding, and select its agent"""

    bl_idname = "waypose.show_trouble"
    bl_label = "Show"
    bl_options: Any = {"INTERNAL"}
    __annotations__ = {"index": IntProperty(name="Index", description="Its place in the list", min=0, **HIDDEN)}

    def act(self, context: Context) -> None:
        for finding in notes.current.troubles[self.index : self.index + 1]:
            context.scene.frame_set(finding.frame)
            if agent := context.view_layer.objects.get(finding.character or ""):
                for obj in context.selected_objects:
                    obj.select_set(False)
                agent.select_set(True)
                context.view_layer.objects.active = agent


CLASSES = (
    WAYPOSE_OT_crowd,
    WAYPOSE_OT_update_crowd,
    WAYPOSE_OT_clear_crowd,
    WAYPOSE_OT_export_tracks,
    WAYPOSE_OT_reroute_agent,
    WAYPOSE_OT_change_detail,
    WAYPOSE_OT_lock_agent,
    WAYPOSE_OT_remove_agent,
    WAYPOSE_OT_flock,
    WAYPOSE_OT_add_crowd_characters,
    WAYPOSE_OT_add_flow,
    WAYPOSE_OT_remove_crowd_entry,
    WAYPOSE_OT_show_trouble,
)
