"""Operators with which a character stays where it is."""

from typing import Any

import bpy

from .. import api
from ..addon import jobs
from ..addon.stored import properties
from .base import TRANSIENT
from .motions import Chained, Targeted


class Lasting(Chained):
    __annotations__ = {"seconds": properties.seconds_property(**TRANSIENT)}
    options_shown = ("seconds", "frame", "seed")

    def timing(self) -> dict[str, Any]:
        return {"seconds": round(self.seconds, 4), "seed": self.seed, "frame": self.given("frame")}


class WAYPOSE_OT_wait(Lasting, bpy.types.Operator):
    """Stand for a while, breathing and shifting the weight, and key the motion"""

    bl_idname = "waypose.wait"
    bl_label = "Wait"

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return self.as_step(skills, "wait", **self.timing())


class WAYPOSE_OT_look_at(Lasting, Targeted, bpy.types.Operator):
    """Turn the head to the target and watch it for a while, and key the motion"""

    bl_idname = "waypose.look_at"
    bl_label = "Look At"

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return (yield from self.as_step(skills, "look_at", self.place(), **self.timing()))

    def draw(self, context: Any) -> None:
        self.draw_place(context)
        super().draw(context)


CLASSES = (WAYPOSE_OT_wait, WAYPOSE_OT_look_at)
