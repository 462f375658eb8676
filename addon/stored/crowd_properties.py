"""Define the settings of the Crowd and Flock panels, as the scene stores them. This module imports no numpy."""

from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty

from ...planners.crowd import choices
from ...shots.crowds import CrowdPlan, Flow
from ...shots.options import SEED
from .bindings import bind
from .properties import FIXED, Group, group, is_armature, version_property

LEVELS = [
    (choices.FOOTPRINTS, "Footprints", "An armature whose every step is planned and checked"),
    (choices.CYCLES, "Cycles", "An armature that plays a walk cycle at its own speed"),
    (choices.INSTANCES, "Instances", "Baked poses on geometry nodes, for the far thousands"),
]
_AUTO = (choices.AUTO, "Automatic", "By the distance from the camera. Without one, up to 100 people get footprints")
_ENTRIES = [
    (choices.STANDING, "Standing", "Everyone stands in the start area on the first frame"),
    (choices.WALKING, "Under Way", "Everyone is walking already on the first frame"),
    (choices.OVER_TIME, "Over Time", "They appear in the start area one by one"),
    (choices.SEATED, "Seated", "Everyone sits on the furniture that is given as From, and then stands up"),
]
_GLOBAL_PLANNERS = [
    (
        choices.CORRIDORS,
        "Navigation Graph",
        "A few fixed routes for each flow, in lanes. The fastest, and for any size",
    ),
    (choices.ADAPTIVE, "Adaptive Roadmap", "AERO: goes round what moves into the way, and round queues"),
    (choices.VORONOI, "Voronoi Graph", "MaNG: threads between other people, for many different goals"),
]
SAME = ("detail", "near", "far", "routes", "vision")  # settings that have the same name and value in a `CrowdPlan`
WEIGHTS = {  # the tooltip for each of a flock's steering weights
    "separation": "How strongly they keep apart",
    "alignment": "How strongly they fly the same way",
    "cohesion": "How strongly they close up",
    "following": "How closely they follow the leader",
}


def _object(name: str, tip: str, **more: Any) -> object:
    """Return the definition of a pointer to an object."""
    return PointerProperty(name=name, description=tip, type=bpy.types.Object, **more)


def _number(name: str, tip: str, default: float, least: float, most: float, **more: Any) -> object:
    """Return the definition of a number in a range, which is a whole number if its default is."""
    kind: Any = IntProperty if isinstance(default, int) else FloatProperty
    return kind(name=name, description=tip, default=default, min=least, max=most, **more, **FIXED)


def _seconds(default: float) -> object:
    return _number("Seconds", "How long it lasts", default, choices.LEAST_SECONDS, choices.MOST_SECONDS)


_Member = group("WayposeCrowdCharacter", {"object": _object("Character", "People are copies of it", poll=is_armature)})
_Flow = group(
    "WayposeFlow",
    {
        "start": _object("From", "A mesh over the ground where they start, an empty to gather round, or furniture"),
        "goal": _object("To", "A mesh over the ground where they stop, an empty to gather round, or furniture"),
        "count": _number("People", "How many go this way", 20, 1, choices.MOST_AGENTS, soft_max=500),
        "entry": EnumProperty(name="Entry", description="How they come in", items=_ENTRIES, **FIXED),
        "over": _number(
            "Over",
            "Seconds in which they all appear or stand up. At 0, the whole crowd's, or a few if seated",
            0.0,
            0,
            choices.MOST_SECONDS,
        ),
        "leave": BoolProperty(name="Leave at Goal", description="They vanish in the goal area", **FIXED),
        "sit": BoolProperty(
            name="Sit at Goal", description="They sit down on the furniture that is given as To", **FIXED
        ),
        "group": _number("Groups", "Up to this many walk together", 1, 1, choices.MOST_IN_GROUP),
        "speed": _number("Speed", "Their mean, in m/s. At 0 it suits each one's legs", 0.0, 0, choices.MOST_FLOW_SPEED),
        "detail": EnumProperty(
            name="Detail", description="For these people", items=[("crowd", "As the Crowd", ""), *LEVELS], **FIXED
        ),
    },
)
Settings = group(
    "WayposeCrowd",
    {
        "version": version_property(),
        "characters": CollectionProperty(type=_Member),
        "flows": CollectionProperty(type=_Flow),
        "active_flow": _number("Flow", "The flow whose options are shown", 0, 0, choices.MOST_FLOWS),
        "seconds": _seconds(20.0),
        "use_frame": BoolProperty(
            name="Set Start", description="Choose its first frame, in place of the scene's", **FIXED
        ),
        "frame": IntProperty(name="Start", description="The frame on which the crowd starts", default=1, **FIXED),
        **bind(SEED).properties(FIXED),
        "reroutes": _number("Re-routes", "So far. Each takes the next seed", 0, 0, 2**31 - 1),
        "detail": EnumProperty(name="Detail", description="How people are animated", items=[_AUTO, *LEVELS], **FIXED),
        "near": _number("Footprints Within", "Metres from the camera", CrowdPlan.near, 0, 1e4),
        "far": _number("Armatures Within", "Metres from the camera", CrowdPlan.far, 0, 1e4),
        "routes": EnumProperty(
            name="Crowd Routes", description="How people find their ways", items=_GLOBAL_PLANNERS, **FIXED
        ),
        "vision": BoolProperty(name="Synthetic Vision", description="People react only to whom they can see", **FIXED),
        "use_clips": BoolProperty(name="Walk on Clips", description="Walk as the clips in the Clips list do", **FIXED),
        "flock_object": _object("Object", "What to copy. Its -Y goes ahead"),
        "flock_leader": _object("Leader", "An animated object or a curve to follow. If empty, the 3D cursor"),
        "flock_count": _number("Count", "How many copies", 40, 1, choices.MOST_IN_FLOCK),
        "flock_seconds": _seconds(10.0),
        "flock_speed": _number("Speed", "Their cruising speed, in m/s", 4.0, 0.01, 100),
        **{name: _number(name.title(), tip, 1.0, 0, 10, soft_max=3) for name, tip in WEIGHTS.items()},
    },
)
CLASSES = (_Member, _Flow, Settings)


def show(panel: Group, plan: CrowdPlan) -> None:
    """Fill the panel in from a plan that names objects of the scene. An area that is a point is left empty."""
    panel.characters.clear()
    panel.flows.clear()
    for name in plan.characters:
        panel.characters.add().object = bpy.data.objects[name]
    for flow in plan.flows:
        entry = panel.flows.add()
        entry.start, entry.goal = (bpy.data.objects[p] if isinstance(p, str) else None for p in (flow.start, flow.goal))
        entry.count = flow.count
        entry.entry = flow.entry
        entry.leave = flow.leave
        entry.sit = flow.sit
        entry.group = flow.group
        entry.over = flow.over or 0
        entry.speed = flow.speed or 0
        entry.detail = flow.detail if flow.detail in choices.LEVELS else "crowd"
    for name in ("seconds", "seed", *SAME):
        setattr(panel, name, getattr(plan, name))
    panel.use_frame = plan.frame is not None
    panel.frame = plan.frame or 0
    panel.active_flow = 0
    panel.use_clips = bool(plan.clips)


def flow_of(entry: Group) -> Flow:
    """Return the flow that one entry of the panel's list describes."""
    over = entry.over if entry.entry in choices.GRADUAL_ENTRIES and entry.over else None
    speed = round(max(entry.speed, choices.LEAST_FLOW_SPEED), 4) if entry.speed else None
    detail = None if entry.detail == "crowd" else entry.detail
    leave = entry.leave and not entry.sit  # the panel greys it out
    return Flow(entry.start, entry.goal, entry.count, entry.entry, over, leave, entry.group, speed, detail, entry.sit)
