"""Read what a file says about which vertices of a character give way, besides their geometry."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from bpy.types import Object

from ...planners.arrays import Ints
from ...planners.body.skin import SkinMark
from ..stored import body_marks

SIMULATIONS = ("CLOTH", "SOFT_BODY")  # the modifiers that make a mesh give way
SOFT_WORDS = {"beard", "braid", "cape", "cloak", "hair", "ponytail", "scarf", "tail", "veil"}  # in a mesh's name
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
MARKED_WEIGHT = 0.5  # the weight in marked vertex groups from which a vertex has their mark
MARKS = {body_marks.RIGID: SkinMark.RIGID, body_marks.SOFT: SkinMark.SOFT}


def read_marks(armature: Object, shown: Any, bone: str) -> Ints:
    """Return the `SkinMark` of each vertex of an evaluated mesh object, which is attached to `bone` if that is named.

    The mark of a vertex group or of a bone overrules that of the whole mesh.
    """
    named, obj = body_marks.of(armature), shown.original
    words = {word.lower() for word in WORD.findall(obj.name)}
    is_hinted = words & SOFT_WORDS or any(modifier.type in SIMULATIONS for modifier in obj.modifiers)
    whole = MARKS.get(body_marks.of_mesh(obj)) or _mark_of(armature, named, bone)
    marks = np.full(len(shown.data.vertices), whole or (SkinMark.HINTED if is_hinted else SkinMark.NONE), np.int64)
    of_groups = [_mark_of(armature, named, group.name) for group in shown.vertex_groups] if named else []
    for mark in (SkinMark.SOFT, SkinMark.RIGID):
        if groups := {index for index, its_mark in enumerate(of_groups) if its_mark == mark}:
            weights = [sum(g.weight for g in vertex.groups if g.group in groups) for vertex in shown.data.vertices]
            marks[np.array(weights) >= MARKED_WEIGHT] = mark
    return marks


def _mark_of(armature: Any, named: Mapping[str, str], name: str) -> SkinMark:
    """Return the mark of a vertex group or a bone. A bone that has none takes that of its nearest marked ancestor."""
    bone = armature.data.bones.get(name) if named else None
    lineage = [name, *(parent.name for parent in (bone.parent_recursive if bone else ()))]
    return next((MARKS[named[part]] for part in lineage if part in named), SkinMark.NONE)
