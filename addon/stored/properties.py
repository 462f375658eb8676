"""Helpers and types that the definitions of Waypose's property groups share. This module imports no numpy."""

from typing import Any, TypeAlias

import bpy
from bpy.props import IntProperty

Properties: TypeAlias = dict[str, Any]
"""Blender's property definitions by name, as a class has them in its annotations."""
Flags: TypeAlias = dict[str, Any]
"""Keyword arguments that all the properties of one owner are defined with."""
Group: TypeAlias = Any
"""An instance of a property group, or an operator's properties. Its attributes are made at run time."""

FIXED: Flags = {"options": set()}  # the property cannot be animated
OVERRIDABLE: Flags = {"options": set(), "override": {"LIBRARY_OVERRIDABLE"}}  # but a library override can change it


def has_custom(data: Any, name: str) -> bool:
    """Tell whether a data-block has a custom property. Blender's stubs lack the `in` operator for this."""
    return name in data


def group(name: str, properties: Properties) -> type[bpy.types.PropertyGroup]:
    """Return a new class of property group, which is yet to be registered."""
    return type(name, (bpy.types.PropertyGroup,), {"__annotations__": properties})


def merged(*parts: Properties) -> Properties:
    """Return several sets of properties as one. Two of one name would hide each other, so that is an error."""
    found: Properties = {}
    for part in parts:
        if twice := found.keys() & part.keys():
            raise TypeError(
                f"Two properties are named {', '.join(sorted(twice))}. Rename the new option or its setting."
            )
        found |= part
    return found


def is_armature(_: Group, obj: bpy.types.Object) -> bool:
    """Tell whether an object may go into a field for a character."""
    return obj.type == "ARMATURE"


def version_property() -> object:
    """Return the definition of the property that holds a stored group's format version."""
    # Files that never set it read 1 for ever. A later format must write its number.
    tip = "The version of Waypose's stored settings"
    return IntProperty(name="Format", description=tip, default=1, options={"HIDDEN"})
