"""The shot list as Blender stores it in the scene. Objects are held as pointers, so they may be renamed."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...shots.steps import MOST_STEPS
from . import move_properties, properties
from .properties import group

FORMAT = 1
_FIXED: Any = {"options": set()}  # not to be animated
on_markers_switched: list[Callable[[], None]] = []  # filled when the extension is enabled


def _object(name: str, tip: str, **more: Any) -> Any:
    return PointerProperty(name=name, description=tip, type=bpy.types.Object, **more)


def _refresh_markers(_: Any, __: Any) -> None:
    for refresh in on_markers_switched:
        refresh()


_Place = group(
    "WayposePlace",
    {
        "object": _object("Object", "The object that marks the place"),
        "is_point": BoolProperty(name="Point", description="Give a point in the world instead of an object", **_FIXED),
        "point": FloatVectorProperty(name="Point", description="In the world", subtype="TRANSLATION", **_FIXED),
    },
)
_Step = group(
    "WayposeStep",
    {
        "uid": IntProperty(description="By which a take knows the step", options={"HIDDEN"}),
        "name": StringProperty(name="Name", description="What to call the step in the list and in markers", **_FIXED),
        "kind": properties.kind_property(**_FIXED),
        "locked": BoolProperty(
            name="Locked", description="Keep the keys of this step, and of those before it, as they are", **_FIXED
        ),
        **{name: PointerProperty(type=_Place) for name in ("target", "destination", "faced")},
        **{name: CollectionProperty(type=_Place) for name in ("via", "partners", "exclude", "wheels")},
        "prop": _object("Prop", "What to take"),
        "grip_empty": _object("Grip Empty", properties.GRIP_EMPTY),
        "character": _object("Character", "Who is waited for, or helped"),
        "step_number": IntProperty(
            name="Step",
            description="The number of the step to wait for. 0 is the last",
            min=0,
            max=MOST_STEPS,
            **_FIXED,
        ),
        "step_name": StringProperty(name="Or Named", description="The name of the step to wait for", **_FIXED),
        **properties.request_properties(**_FIXED),
        **properties.arrival_properties(**_FIXED),
        **properties.gait_properties(**_FIXED),
        **properties.walk_properties(**_FIXED),
        **properties.clip_properties(**_FIXED),
        **move_properties.properties(**_FIXED),
        "clip_names": StringProperty(description="Its clips, unless they are the list's, as JSON", options={"HIDDEN"}),
        "more_tags": StringProperty(description="The tags after the first, as JSON", options={"HIDDEN"}),
        "clip": properties.clip_property(**_FIXED),
        "mirror": properties.mirror_property(**_FIXED),
        "approach": properties.walk_up_property(**_FIXED),
        "grip": properties.grip_property(**_FIXED),
        "seconds": properties.seconds_property(**_FIXED),
        "use_frame": BoolProperty(
            name="Set Start", description="Choose the first frame, instead of flowing out of the step before", **_FIXED
        ),
        "frame": IntProperty(name="Start", description="The frame to start on", default=1, **_FIXED),
        "planner": properties.planner_property(**_FIXED),
        "seed": properties.seed_property(**_FIXED),
        "refusal": StringProperty(description="Why it failed when it was last planned, as JSON", options={"HIDDEN"}),
    },
)
_Role = group(
    "WayposeRole",
    {
        "character": _object("Character", "Whose steps these are: an armature, or an object that is moved"),
        "steps": CollectionProperty(type=_Step),
        "active": IntProperty(name="Step", description="The step whose options are shown", min=0, **_FIXED),
    },
)
Shot = group(
    "WayposeShot",
    {
        "version": properties.version_property(),
        "cast": CollectionProperty(type=_Role, description="The characters, in the order of their priority"),
        "count": IntProperty(description="The last number given to a step or to a planning of one", options={"HIDDEN"}),
        "seed": IntProperty(name="Shot Seed", description="Another number varies every step", min=0, **_FIXED),
        "markers": BoolProperty(
            name="Markers", description="Show a timeline marker for each step", update=_refresh_markers, **_FIXED
        ),
        "marked": StringProperty(description="The names of those markers, as JSON", options={"HIDDEN"}),
        "file": StringProperty(description="The rest of the imported shot file, as JSON", options={"HIDDEN"}),
    },
)
CLASSES = (_Place, _Step, _Role, Shot)
