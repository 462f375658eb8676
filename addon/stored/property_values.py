"""Copy all the properties of a step, a constraint or an NLA strip, without knowing them. This imports no numpy."""

from collections.abc import Collection
from typing import Any, TypeAlias

from bpy.types import ID, PropertyGroup
from mathutils import Matrix

PropertyValues: TypeAlias = dict[str, Any]
"""Values by the names of their properties: numbers, texts, bytes, data-blocks, and lists and tables of those."""


def read_all(owner: Any, but: Collection[str] = ()) -> PropertyValues:
    """Return the properties that can be set on something. A property group gives only those that it stores."""
    found: PropertyValues = {}
    for definition in _definitions(owner, but):
        name = definition.identifier
        if isinstance(owner, PropertyGroup) and not owner.is_property_set(name):
            continue
        value = getattr(owner, name)
        if definition.type == "COLLECTION":
            if len(value):
                found[name] = [read_all(item) for item in value]
        elif isinstance(value, PropertyGroup):
            if inner := read_all(value):
                found[name] = inner
        elif not definition.is_readonly and (value is not None or not isinstance(owner, PropertyGroup)):
            found[name] = _plain(value)
    return found


def write_all(owner: Any, values: PropertyValues, but: Collection[str] = ()) -> None:
    """Set the properties that `read_all` gave. The others of a property group go back to their defaults."""
    # Pointers come first, because a constraint's choices depend on its target.
    for definition in sorted(_definitions(owner, but), key=lambda definition: definition.type != "POINTER"):
        name = definition.identifier
        if name not in values:
            if isinstance(owner, PropertyGroup):
                owner.property_unset(name)
            continue
        present, value = getattr(owner, name), values[name]
        if definition.type == "COLLECTION":
            present.clear()
            for item in value:
                write_all(present.add() if isinstance(owner, PropertyGroup) else present.new(), item)
        elif isinstance(present, PropertyGroup):
            write_all(present, value)
        elif isinstance(owner, PropertyGroup) or _plain(present) != value:  # setting one of Blender's may move others
            kind = type(present)
            setattr(owner, name, kind(value) if kind in (Matrix, set) else value)


def _definitions(owner: Any, but: Collection[str]) -> list[Any]:
    return [one for one in owner.bl_rna.properties if one.identifier != "rna_type" and one.identifier not in but]


def _plain(value: Any) -> Any:
    """Return a property's value, with lists in place of Blender's arrays, which would change with the property."""
    if value is None or isinstance(value, int | float | str | bytes | ID):
        return value
    return sorted(value) if isinstance(value, set) else [_plain(item) for item in value]
