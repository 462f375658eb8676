"""What the definitions of Waypose's property groups share. Imports no numpy."""

from typing import Any, TypeAlias

import bpy
from bpy.props import IntProperty

Properties: TypeAlias = dict[str, Any]
"""Blender's property definitions by name, as a class has them in its annotations."""
Flags: TypeAlias = dict[str, Any]
"""Keyword arguments that all the properties of one owner are defined with."""
Group: TypeAlias = Any
"""An instance of a property group, or an operator's properties. Its attributes are made at run time."""

FIXED: Flags = {"options": set()}  # it cannot be animated
OVERRIDABLE: Flags = {"options": set(), "override": {"LIBRARY_OVERRIDABLE"}}


def group(name: str, properties: Properties) -> type[bpy.types.PropertyGroup]:
    """Return a new class of property group."""
    return type(name, (bpy.types.PropertyGroup,), {"__annotations__": properties})


def is_armature(_: Group, obj: bpy.types.Object) -> bool:
    """Tell whether an object may go into a field for a character."""
    return obj.type == "ARMATURE"


def version_property() -> object:
    """Return the property that has the version of a stored group."""
    # Files that never set it read 1 for ever. A later format must write its number.
    tip = "The version of Waypose's stored settings"
    return IntProperty(name="Format", description=tip, default=1, options={"HIDDEN"})
