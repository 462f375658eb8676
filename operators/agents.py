"""Operators that edit one agent of a crowd."""

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context

from .. import api
from ..addon import jobs, loader
from ..addon.stored import crowd_properties, lookup, roster
from .base import HIDDEN, TRANSIENT
from .crowds import OnCrowd, PlansCrowd, crowd_settings


class OnAgent(OnCrowd):
    """A mix-in for an operator on the agent that `character` names, which by default is the active object's."""

    def choose_character(self, context: Context) -> None:
        if not self.properties.character:
            if (agent := roster.agent_of(context.view_layer.objects.active)) is None:
                raise lookup.bad("Select an agent of a crowd first.")
            self.character = agent.name


class WAYPOSE_OT_reroute_agent(OnAgent, PlansCrowd, bpy.types.Operator):
    """Plan the active agent anew, to another selected object if there is one. Nobody else changes"""

    bl_idname = "waypose.reroute_agent"
    bl_label = "Re-route Agent"
    __annotations__ = {
        "goal": StringProperty(name="Goal", description="An area or an empty. If empty, its own", **TRANSIENT)
    }

    def prepare(self, context: Context) -> None:
        others = [obj for obj in context.selected_objects if not lookup.armature_of(obj) and not roster.crowd_of(obj)]
        self.goal = self.properties.goal or (others[0].name if others else "")
        if not (self.goal or self.properties.is_property_set("seed")):  # the same seed would give the same route
            self.seed = crowd_settings().reroutes = crowd_settings().reroutes + 1

    def request(self) -> jobs.Request[api.Crowd]:
        return (yield from loader.requests.reroute_agent(self.character, self.goal or None, self.seed, None))

    def draw(self, context: Context) -> None:
        super().draw(context)
        self.layout.prop_search(self, "goal", context.scene, "objects")


class WAYPOSE_OT_change_detail(OnAgent, PlansCrowd, bpy.types.Operator):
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
        crowd, number = roster.crowd_and_number(self.character)
        is_given = self.properties.is_property_set("locked")
        api.lock_agent(self.character, self.locked if is_given else number not in roster.roster_of(crowd).locked)


class WAYPOSE_OT_remove_agent(OnAgent, bpy.types.Operator):
    """Delete the active agent. The others stay as they are"""

    bl_idname = "waypose.remove_agent"
    bl_label = "Delete Agent"

    def act(self, context: Context) -> None:
        self.report_messages(loader.requests.remove_agent(self.character, None))


CLASSES = (WAYPOSE_OT_reroute_agent, WAYPOSE_OT_change_detail, WAYPOSE_OT_lock_agent, WAYPOSE_OT_remove_agent)
