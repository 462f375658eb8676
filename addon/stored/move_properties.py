"""Define the settings of Move Object, as the object and the scene store them. This module imports no numpy."""

from bpy.props import BoolProperty, PointerProperty
from bpy.types import Object

from ...shots.declaration import Source
from ...shots.skills import MoveObject
from .bindings import bind, properties_of
from .properties import OVERRIDABLE, group

BINDINGS = [bind(option) for option in MoveObject.declared() if option.source is Source.OBJECT]
"""The bindings of the options that each object keeps for itself."""

OfObject = group(
    "WayposeMoving",
    {
        **properties_of(BINDINGS, OVERRIDABLE),
        "goal": PointerProperty(
            name="Goal",
            description="Its place and rotation at the end. By default, the other selected object or the 3D cursor",
            type=Object,
            **OVERRIDABLE,
        ),
        "is_wheel": BoolProperty(name="Wheel", description="It steers and rolls when its parent drives", **OVERRIDABLE),
    },
)
OfScene = group(
    "WayposeMove",
    {"object": PointerProperty(name="Object", description="What to move. By default, the active object", type=Object)},
)
