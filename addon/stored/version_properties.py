"""Define the kept versions of the shot and of its steps, as the scene stores them. This module imports no numpy.

A version's contents are JSON. The objects and actions in them are pointers beside it, so they may be renamed, and the
actions are saved with the file.
"""

import json
from typing import Any

from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import ID

from .properties import Flags, Group, group, version_property

FORMAT = 1
# The one key of a table that stands in the JSON for a data-block, by its number among the pointers, or for bytes.
POINTER = "$pointer"
BYTES = "$bytes"

_HIDDEN: Flags = {"options": {"HIDDEN"}}
_Pointer = group("WayposePointer", {"data": PointerProperty(description="An object or an action", type=ID)})
_Version = group(
    "WayposeVersion",
    {
        "uid": IntProperty(description="By which a version of the shot knows it", **_HIDDEN),
        "step": IntProperty(description="The uid of its step, or 0 for a version of the shot", **_HIDDEN),
        "is_showing": BoolProperty(description="The shot or the step is this version at present", **_HIDDEN),
        "is_waiting": BoolProperty(description="Its keys did not fit when it was last switched to", **_HIDDEN),
        "contents": StringProperty(description="Its steps and its animation, as JSON", **_HIDDEN),
        "pointers": CollectionProperty(description="The data-blocks that its contents refer to", type=_Pointer),
    },
)
Versions = group(
    "WayposeVersions",
    {"version": version_property(), "kept": CollectionProperty(description="The oldest first", type=_Version)},
)
CLASSES = (_Pointer, _Version, Versions)


def write_contents(stored: Group, contents: dict[str, Any]) -> None:
    """Replace the contents of a stored version."""
    numbers: dict[ID, int] = {}

    def encode(value: ID | bytes) -> dict[str, object]:
        return {BYTES: value.hex()} if isinstance(value, bytes) else {POINTER: numbers.setdefault(value, len(numbers))}

    stored.contents = json.dumps(contents, default=encode, separators=(",", ":"))
    stored.pointers.clear()
    for data in numbers:
        stored.pointers.add().data = data


def read_contents(stored: Group) -> dict[str, Any]:
    """Return the contents of a stored version, with None for each data-block that has been deleted."""

    def decode(table: dict[str, Any]) -> object:
        if POINTER in table:
            return stored.pointers[table[POINTER]].data
        return bytes.fromhex(table[BYTES]) if BYTES in table else table

    return dict(json.loads(stored.contents, object_hook=decode))
