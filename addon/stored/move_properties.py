"""The options of a move, as properties that an object, a step and the operator share. Imports no numpy."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, PointerProperty

from ...planners.rigid.choices import AXES, CAR, DRONE, FREE, LIMITS, SLIDE
from .properties import group

MOTIONS = (
    (FREE, "Free", "Lift and turn it in any way that gets it there"),
    (SLIDE, "Slide", "Keep it on the ground, by the shortest way, and turn it only if it has to"),
    (DRONE, "Drone", "Fly it smoothly, within a speed and an acceleration. It suits cameras too"),
    (CAR, "Car", "Drive it over the ground, forward and in reverse, without skidding"),
)
STEERINGS = (
    ("auto", "Auto", "The fastest, which is Closed Form"),
    ("closed_form", "Closed Form", "Join states by formula"),
    ("controls", "Simulated Controls", "Try a few controls from each state, and correct the last gap"),
    ("primitives", "Motion Primitives", "Look short motions up in a table, and correct the last gap"),
)
_PACE = ("motion", "max_speed", "max_acceleration")
SHOWN = {
    FREE: _PACE,
    SLIDE: _PACE,
    DRONE: (*_PACE, "forward", "face_ahead", "bank"),
    CAR: (*_PACE, "turn_radius", "forward"),
}
NAMES = (*_PACE, "turn_radius", "forward", "face_ahead", "bank", "steering")


def properties(**options: Any) -> dict[str, Any]:
    axes = [(axis, axis, f"Its own {axis} axis") for axis in AXES[1:]]
    axes.insert(0, ("auto", "Auto", "Its -Y, or its Z if its Y is up. For a camera or a light, the way that it points"))
    limits = {
        "max_speed": ("Speed (m/s)", "The most metres a second"),
        "max_acceleration": ("Accel. (m/s²)", "The most metres a second squared, along the way and across it together"),
        "turn_radius": ("Radius (m)", "Metres: the tightest circle of the rear axle, or without wheels of the origin"),
    }
    return {
        "motion": EnumProperty(name="Motion", description="How it gets there", items=MOTIONS, **options),
        **{
            name: FloatProperty(
                name=label, description=f"{tip}. At 0 it is a usual one", min=0, max=LIMITS[name][1], step=10, **options
            )
            for name, (label, tip) in limits.items()
        },
        "forward": EnumProperty(name="Forward", description="The axis that points ahead", items=axes, **options),
        "face_ahead": BoolProperty(
            name="Face Ahead", description="Turn the way that it flies", default=True, **options
        ),
        "bank": BoolProperty(name="Bank", description="Tilt into turns, and to speed up and brake", **options),
        "steering": EnumProperty(
            name="Steering", description="How a drone's or a car's search is steered", items=STEERINGS, **options
        ),
    }


def limit(value: float, name: str) -> float | None:
    return max(value, LIMITS[name][0]) if value else None


def arguments(owner: Any) -> dict[str, Any]:
    return {name: limit(getattr(owner, name), name) if name in LIMITS else getattr(owner, name) for name in NAMES}


_OVERRIDABLE: Any = {"options": set(), "override": {"LIBRARY_OVERRIDABLE"}}
OfObject = group(
    "WayposeMoving",
    {
        **properties(**_OVERRIDABLE),
        "goal": PointerProperty(
            name="Goal",
            description="Its place and rotation at the end. By default, the other selected object or the 3D cursor",
            type=bpy.types.Object,
            **_OVERRIDABLE,
        ),
        "is_wheel": BoolProperty(
            name="Wheel", description="It steers and rolls when its parent drives", **_OVERRIDABLE
        ),
    },
)
OfScene = group(
    "WayposeMove",
    {
        "object": PointerProperty(
            name="Object", description="What to move. By default, the active object", type=bpy.types.Object
        ),
    },
)
