"""The list of findings in the sidebar. It is not saved. Imports no numpy."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty

from .. import notes
from ..results import Finding
from ..stored import intended_contacts, lookup
from ..stored.properties import group


def _go_to_chosen(_: Any, context: Any) -> None:
    if finding := chosen():
        context.scene.frame_set(finding.frames[0] if finding.frame is None else finding.frame)


_Row = group("WayposeFinding", {"is_intended": BoolProperty(name="Intended", description="It has been marked so")})
_List = group(
    "WayposeFindings",
    {
        "rows": CollectionProperty(type=_Row),
        "chosen": IntProperty(name="Finding", description="Click to go to its frame", default=-1, update=_go_to_chosen),
    },
)
_OWNER: Any = bpy.types.WindowManager


def register() -> None:
    for cls in (_Row, _List):
        bpy.utils.register_class(cls)
    _OWNER.waypose_findings = PointerProperty(type=_List)


def unregister() -> None:
    del _OWNER.waypose_findings
    for cls in (_List, _Row):
        bpy.utils.unregister_class(cls)


def listed() -> Any:
    """A row for each of `notes.current.findings`, and which is chosen."""
    return getattr(bpy.context.window_manager, "waypose_findings")  # noqa: B009


def show(armature: Any, found: Iterable[Finding]) -> None:
    """What has been marked as intended comes last, so that its mark can be taken away."""
    forget()
    marks = intended_contacts.of(armature)
    notes.current.findings, notes.current.checked = (*found, *marks), armature.name
    for finding in notes.current.findings:
        row = listed().rows.add()
        row.name, row.is_intended = str(finding), finding.frame is None


def forget() -> None:
    notes.current.findings, notes.current.checked = (), ""
    listed().rows.clear()
    listed().chosen = -1


def chosen() -> Finding | None:
    found = notes.current.findings
    return found[listed().chosen] if 0 <= listed().chosen < len(found) else None


def number(index: int) -> int:
    """That one, or for -1 the chosen one."""
    if index < 0 and not chosen():
        raise lookup.bad("Click a finding in the list first.")
    return lookup.whole(listed().chosen if index < 0 else index, "index", 0, len(notes.current.findings) - 1)
