"""The list of findings in the sidebar. It is not saved. Imports no numpy."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty
from bpy.types import Context, Object

from .. import notes
from ..results import Finding
from ..stored import intended_contacts, lookup
from ..stored.properties import Group, group


def _go_to_chosen(_: Group, context: Context) -> None:
    """Go to the frame on which the chosen finding is worst, or to the first frame of an intended contact."""
    if finding := chosen():
        context.scene.frame_set(finding.frames[0] if finding.frame is None else finding.frame)


_FindingRow = group(
    "WayposeFinding", {"is_intended": BoolProperty(name="Intended", description="It has been marked so")}
)
_FindingList = group(
    "WayposeFindings",
    {
        "rows": CollectionProperty(type=_FindingRow),
        "chosen": IntProperty(name="Finding", description="Click to go to its frame", default=-1, update=_go_to_chosen),
    },
)
_WindowManager: Any = bpy.types.WindowManager  # the stubs do not know of properties that are added to it


def register() -> None:
    """Add the list to the window manager, whose properties Blender does not save."""
    for cls in (_FindingRow, _FindingList):
        bpy.utils.register_class(cls)
    _WindowManager.waypose_findings = PointerProperty(type=_FindingList)


def unregister() -> None:
    del _WindowManager.waypose_findings
    for cls in (_FindingList, _FindingRow):
        bpy.utils.unregister_class(cls)


def listed() -> Group:
    """Return the list's properties: a row for each of `notes.current.findings`, and the index of the chosen row."""
    return getattr(bpy.context.window_manager, "waypose_findings")  # noqa: B009


def show(armature: Object, found: Iterable[Finding]) -> None:
    """Fill the list with a character's findings, and then its intended contacts, so that those can be unmarked."""
    forget()
    marks = intended_contacts.of(armature)
    notes.current.findings, notes.current.checked = (*found, *marks), armature.name
    for finding in notes.current.findings:
        row = listed().rows.add()
        row.name, row.is_intended = str(finding), finding.frame is None


def forget() -> None:
    """Empty the list."""
    notes.current.findings, notes.current.checked = (), ""
    listed().rows.clear()
    listed().chosen = -1


def chosen() -> Finding | None:
    """Return the finding whose row the user has clicked, or None."""
    found = notes.current.findings
    return found[listed().chosen] if 0 <= listed().chosen < len(found) else None


def checked_index(index: int) -> int:
    """Return a valid index into the list, which for a negative one is that of the chosen row. Refuse any other."""
    if index < 0 and not chosen():
        raise lookup.bad("Click a finding in the list first.")
    return lookup.whole(listed().chosen if index < 0 else index, "index", 0, len(notes.current.findings) - 1)
