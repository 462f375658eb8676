"""Recognise an armature that only carries the skin for another one, as game rigs often have beside their control rig.

Such a *follower* is part of the character, and its *leader* is the armature that gets the keys.
"""

from typing import Any

from bpy.types import Object, PoseBone

from . import records

COPIED = {"COPY_TRANSFORMS": {"location", "rotation"}, "COPY_LOCATION": {"location"}, "COPY_ROTATION": {"rotation"}}
HARMLESS = ("COPY_SCALE",)  # the constraints that may stand beside those


def leader_of(armature: Object) -> Object | None:
    """Return the armature whose bones most of an armature's bones copy in full, or None.

    An armature that has a take of its own is no follower, and neither is one in which any bone copies something else.
    """
    bones, leaders, free = armature.pose.bones if armature.pose else (), set(), 0
    for bone in bones:
        if not bone.constraints:
            free += 1
        elif (link := _link(bone)) and link.target != armature:
            leaders.add(link.target)
        else:
            return None
        if 2 * free > len(bones):
            return None
    return leaders.pop() if len(leaders) == 1 and not records.motions(armature) else None


def leading_bones(follower: Object) -> dict[str, str]:
    """Return the name of the leader's bone with which each of a follower's bones moves, if there is one."""
    found: dict[str, str] = {}
    for bone in follower.pose.bones:  # parents come first
        if name := link.subtarget if (link := _link(bone)) else bone.parent and found.get(bone.parent.name):
            found[bone.name] = name
    return found


def _link(bone: PoseBone) -> Any:
    """Return one of the constraints by which a bone copies the place and the rotation of another, or None."""
    acting: list[Any] = [c for c in bone.constraints if c.enabled and c.influence and c.type not in HARMLESS]
    if not all(map(_is_full_copy, acting)) or len({(c.target, c.subtarget) for c in acting}) != 1:
        return None
    return acting[0] if len(set().union(*(COPIED[constraint.type] for constraint in acting))) == 2 else None


def _is_full_copy(constraint: Any) -> bool:
    """Tell whether a constraint copies a bone's place or rotation in the world, with nothing mixed in or left out."""
    if constraint.type not in COPIED or constraint.influence < 1:
        return False
    target, spaces = constraint.target, {constraint.owner_space, constraint.target_space}
    if not (target and target.pose and constraint.subtarget in target.pose.bones) or spaces != {"WORLD"}:
        return False
    is_mixed = getattr(constraint, "mix_mode", "REPLACE") != "REPLACE" or getattr(constraint, "use_offset", False)
    return not is_mixed and all(
        getattr(constraint, f"use_{axis}", True) and not getattr(constraint, f"invert_{axis}", False) for axis in "xyz"
    )
