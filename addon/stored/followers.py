"""Recognise an armature that only carries the skin for another one, as game rigs often have beside their control rig.

Such a *follower* is part of the character, and its *leader* is the armature that gets the keys.
"""

from typing import Any, NamedTuple

from bpy.types import Object, PoseBone

from . import records

COPIED = {"COPY_TRANSFORMS": {"location", "rotation"}, "COPY_LOCATION": {"location"}, "COPY_ROTATION": {"rotation"}}
HARMLESS = ("COPY_SCALE",)  # the constraints that may stand beside those
LEAST_COPIES = 10  # bones that a follower must copy, which is about one for each part of a body
SAME_LENGTH = 0.02  # the share by which a bone's distance from its parent may differ from that in the leader (tuned)


class _Link(NamedTuple):
    """The bone of another armature whose rotation a bone copies."""

    leader: Object
    bone: str
    has_location: bool  # whether it copies its place too


def leader_of(armature: Object) -> Object | None:
    """Return the armature whose bones take an armature's own exactly along, or None.

    An armature that has a take of its own is no follower, and neither is one in which any bone copies something else,
    or in which deforming bones follow nothing.
    """
    links: dict[str, _Link] = {}
    for bone in (bone for bone in (armature.pose.bones if armature.pose else ()) if bone.constraints):
        if not (link := _link(bone)) or link.leader == armature:
            return None
        if not (link.has_location or _keeps_its_place(armature, bone, link, links)):
            return None
        links[bone.name] = link
    leaders = {link.leader for link in links.values()}
    if len(leaders) != 1 or len(links) < LEAST_COPIES or records.motions(armature):
        return None
    unled = (bone for bone in armature.data.bones if not (bone.parent or bone.name in links))
    branches = ([root, *root.children_recursive] for root in unled)
    is_left_behind = (
        any(b.use_deform for b in bones) and not any(b.name in links for b in bones) for bones in branches
    )
    return None if any(is_left_behind) else leaders.pop()


def leading_bones(follower: Object) -> dict[str, str]:
    """Return the name of the leader's bone with which each of a follower's bones moves, if there is one."""
    found: dict[str, str] = {}
    for bone in follower.pose.bones:  # parents come first
        if name := link.bone if (link := _link(bone)) else bone.parent and found.get(bone.parent.name):
            found[bone.name] = name
    return found


def _link(bone: PoseBone) -> _Link | None:
    """Return what a bone copies, if all its constraints copy one other bone, and its rotation is among that."""
    acting: list[Any] = [c for c in bone.constraints if c.enabled and c.influence and c.type not in HARMLESS]
    if not all(map(_is_full_copy, acting)) or len({(c.target, c.subtarget) for c in acting}) != 1:
        return None
    copied = set().union(*(COPIED[constraint.type] for constraint in acting))
    return _Link(acting[0].target, acting[0].subtarget, "location" in copied) if "rotation" in copied else None


def _keeps_its_place(armature: Object, bone: PoseBone, link: _Link, links: dict[str, _Link]) -> bool:
    """Tell whether a bone that copies only a rotation is as far from the copying bone above it as in the leader."""
    above = next((parent for parent in bone.parent_recursive if parent.name in links), None)
    if above is None or (theirs := link.leader.data.bones.get(links[above.name].bone)) is None:
        return False
    own = (armature.matrix_world.to_3x3() @ (bone.bone.head_local - above.bone.head_local)).length
    other = (
        link.leader.matrix_world.to_3x3() @ (link.leader.data.bones[link.bone].head_local - theirs.head_local)
    ).length
    return bool(abs(own - other) <= SAME_LENGTH * max(own, bone.bone.length * armature.matrix_world.median_scale))


def _is_full_copy(constraint: Any) -> bool:
    """Tell whether a constraint copies a bone's place or rotation in the world, with nothing mixed in or left out."""
    if constraint.type not in COPIED or constraint.influence < 1:
        return False
    target, spaces = constraint.target, {constraint.owner_space, constraint.target_space}
    if not (target and target.pose and constraint.subtarget in target.pose.bones) or spaces != {"WORLD"}:
        return False
    is_mixed = getattr(constraint, "mix_mode", "REPLACE") != "REPLACE" or getattr(constraint, "use_offset", False)
    return not is_mixed and has_all_axes(constraint)


def has_all_axes(constraint: Any) -> bool:
    """Tell whether a constraint leaves no axis out and inverts none. So it is with one that has no such settings."""
    return all(
        getattr(constraint, f"use_{axis}", True) and not getattr(constraint, f"invert_{axis}", False) for axis in "xyz"
    )
