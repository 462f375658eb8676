"""Store which parts of a character the user has marked as rigid, or as giving way.

A mesh keeps its own mark. Those of bones and vertex groups are kept by name on the armature, as JSON. This module
imports no numpy.
"""

import json

import bpy
from bpy.types import Object

from . import lookup, settings

FORMAT = 1
KINDS = tuple(kind for kind, _, _ in settings.BODY_PART_KINDS)
AUTO, RIGID, SOFT = KINDS


def of(armature: Object) -> dict[str, str]:
    """Return the kind of each marked bone and vertex group of a character, by its name."""
    text = settings.of(armature).body_parts
    try:
        stored = json.loads(text or '{"version": 1, "parts": {}}')
        if stored["version"] <= FORMAT:
            return {name: KINDS[KINDS.index(kind)] for name, kind in stored["parts"].items()}
    except (TypeError, ValueError, KeyError, AttributeError):
        raise lookup.bad(f"The body parts of '{armature.name}' are damaged. Use Reset Body Parts.") from None
    raise lookup.bad(f"The body parts of '{armature.name}' were marked by a newer Waypose. Update it.")


def of_mesh(obj: Object) -> str:
    """Return the kind of a mesh object, without adding settings to one that has none."""
    settings.register()
    return str(settings.of(obj).body_part) if obj.is_property_set("waypose") else AUTO


def summary(armature: Object) -> list[object]:
    """Return values that change with any mark of a character. There are none if nothing is marked."""
    marked = (obj for obj in bpy.context.scene.objects if obj.type == "MESH" and of_mesh(obj) != AUTO)
    meshes = sorted((of_mesh(obj), len(obj.data.vertices)) for obj in marked if lookup.armature_of(obj) == armature)
    return [*meshes, *filter(None, [settings.of(armature).body_parts])]


def mark(armature: Object, name: str, kind: str) -> None:
    """Give a bone or a vertex group one of the `KINDS`. `AUTO` removes its mark."""
    marks = {part: its_kind for part, its_kind in (of(armature) | {name: kind}).items() if its_kind != AUTO}
    settings.of(armature).body_parts = json.dumps({"version": FORMAT, "parts": marks}) if marks else ""
