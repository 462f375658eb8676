"""Store the findings of a check that the user has marked as intended, as JSON on the character.

This module imports no numpy.
"""

import json

from bpy.types import Object

from ..results import Finding
from . import lookup, settings

FORMAT = 1
KINDS = ("penetration", "self_penetration", "foot_slide", "joint_limit", "pop", "lost_grip")
CONTACTS = ("penetration", "self_penetration")


def of(armature: Object) -> list[Finding]:
    """Return the findings that are marked as intended on a character."""
    try:
        stored = json.loads(settings.of(armature).intended or '{"version": 1, "findings": []}')
        if stored["version"] <= FORMAT:
            rows = stored["findings"]
            return [Finding(kind, range(first, last + 1), bone, other) for kind, first, last, bone, other in rows]
    except (TypeError, ValueError, KeyError):
        raise lookup.bad(f"The intended contacts of '{armature.name}' are damaged. Use Forget Intended.") from None
    raise lookup.bad(f"The intended contacts of '{armature.name}' were stored by a newer Waypose. Update it.")


def mark(armature: Object, finding: Finding, is_intended: bool) -> None:
    """Mark a finding as intended, or remove its mark. Overlapping marks of the same fault are merged or removed too."""
    _require_valid(armature, finding)
    kept = [other for other in of(armature) if not _is_about(other, finding)]
    frames = [finding.frames, *(other.frames for other in of(armature) if _is_about(other, finding))]
    whole = range(min(some[0] for some in frames), max(some[-1] for some in frames) + 1)
    if is_intended:
        kept.append(Finding(finding.kind, whole, finding.bone, finding.obstacle))
    rows = [[one.kind, int(one.frames[0]), int(one.frames[-1]), one.bone, one.obstacle] for one in kept]
    settings.of(armature).intended = json.dumps({"version": FORMAT, "findings": rows}) if rows else ""


def forget(armature: Object) -> None:
    """Remove all of a character's marks."""
    settings.of(armature).intended = ""


def cover(marks: list[Finding], finding: Finding) -> bool:
    """Tell whether some marks excuse a finding that is no contact.

    Intended contacts are not judged here, because the check already allows them for the whole limb.
    """
    return finding.kind not in CONTACTS and any(_is_about(one, finding) for one in marks)


def _is_about(a: Finding, b: Finding) -> bool:
    """Tell whether two findings have the same kind, bone and obstacle, and share a frame."""
    overlaps = a.frames[0] <= b.frames[-1] and b.frames[0] <= a.frames[-1]
    return overlaps and (a.kind, a.bone, a.obstacle) == (b.kind, b.bone, b.obstacle)


def _require_valid(armature: Object, finding: object) -> None:
    if not isinstance(finding, Finding):
        raise lookup.bad(f"Give a `Finding`, such as one that `check` has listed, not {finding!r}.")
    lookup.choice(finding.kind, "kind", KINDS)
    if not isinstance(finding.frames, range | tuple | list) or not len(finding.frames):
        raise lookup.bad(f"A finding's `frames` must be a range that has some, not {finding.frames!r}.")
    lookup.whole(finding.frames[-1], "frames", lookup.whole(finding.frames[0], "frames"))
    names = armature.pose.bones.keys()
    for bone in (finding.bone, finding.obstacle) if finding.kind == "self_penetration" else (finding.bone,):
        if bone not in names:
            raise lookup.bad(f"'{armature.name}' has no bone named {bone!r}.{lookup.hint(str(bone), names)}")
    if finding.kind == "penetration" and not isinstance(finding.obstacle, str):
        raise lookup.bad(f"A penetration's `obstacle` must be an object's name, not {finding.obstacle!r}.")
