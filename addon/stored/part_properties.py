"""Define what an object keeps about being a moving part, or going with one. This module imports no numpy.

Points and directions are in the object's own space, where they stay the same as it swings or as its furniture is moved.
"""

import math

from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty, PointerProperty
from bpy.types import Mesh, Object

from ...planners.moving_parts.choices import HINGE, SLIDE
from .properties import OVERRIDABLE, Group, group, version_property

FIXED_PART = "none"
MOVING_KINDS = (
    (HINGE, "Hinged", "It swings about an axis, as a door or a lid does"),
    (SLIDE, "Sliding", "It slides along a line, as a drawer or a sliding door does"),
)


def _corrected(part: Group, _: object) -> None:
    part.is_corrected = True


OfObject = group(
    "WayposePart",
    {
        "version": version_property(),
        "kind": EnumProperty(
            name="Kind",
            description="How this object moves",
            items=((FIXED_PART, "Fixed", "It does not move"), *MOVING_KINDS),
            **OVERRIDABLE,
        ),
        "pivot": FloatVectorProperty(description="A point on its hinge", **OVERRIDABLE),
        "axis": FloatVectorProperty(description="The direction about which or along which it opens", **OVERRIDABLE),
        "normal": FloatVectorProperty(description="The direction in which its front faces", **OVERRIDABLE),
        "tip": FloatVectorProperty(description="The point whose path the overlay draws", **OVERRIDABLE),
        "swing": FloatProperty(
            name="Range",
            description="How far it opens",
            min=math.radians(1),
            max=math.pi,
            default=math.pi / 2,
            subtype="ANGLE",
            step=100,
            precision=0,
            update=_corrected,
            **OVERRIDABLE,
        ),
        "slide": FloatProperty(
            name="Range", description="How far it opens", min=1e-4, subtype="DISTANCE", update=_corrected, **OVERRIDABLE
        ),
        "is_passage": BoolProperty(
            name="Walk Through", description="A walk may open this and go through", update=_corrected, **OVERRIDABLE
        ),
        "is_locked": BoolProperty(name="Locked", description="Nobody opens or shuts this", **OVERRIDABLE),
        "is_corrected": BoolProperty(description="Find Moving Parts leaves this one as it is", **OVERRIDABLE),
        "frame": PointerProperty(description="The fixed object that it is mounted on", type=Object, **OVERRIDABLE),
        "shut": FloatVectorProperty(description="Its matrix when shut, in its frame's space", size=16, **OVERRIDABLE),
        "opening": FloatProperty(description="How far it stood open when it was marked", **OVERRIDABLE),
        "goes_with": PointerProperty(
            name="Goes With", description="The moving part that this is fixed to", type=Object, **OVERRIDABLE
        ),
        "whole": PointerProperty(
            description="Its own mesh, while moving parts have been taken out of a copy", type=Mesh
        ),
        "is_split_off": BoolProperty(description="It was made from faces of its parent's mesh"),
    },
)
