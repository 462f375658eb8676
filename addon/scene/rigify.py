"""Find the skeleton and the controls of a rig that Rigify generated.

Its ORG bones are the metarig's, so those are read as the skeleton. The skin is weighted to DEF bones of the same names,
and the animator's controls are named after them too.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from bpy.types import Object

ORIGINAL = "ORG-"  # begins the name of each of the metarig's bones
DEFORMING = "DEF-"  # begins the name of each bone that deforms the skin
POLE = "_ik_target"  # the suffix of a limb's pole

ParentNames: TypeAlias = Mapping[str, str | None]
"""The name of each bone's parent, by the bone's name."""


def is_generated(armature: Any) -> bool:
    """Tell whether Rigify generated an armature object, and it still has its constraints, which an export loses."""
    bones = armature.pose.bones if armature.pose and "rig_id" in armature.data else ()
    return any(bone.name.startswith(ORIGINAL) and len(bone.constraints) for bone in bones)


def original_of(bone: str | None, parents: ParentNames) -> str | None:
    """Return the name of the ORG bone that a bone moves with, or None.

    That is found from the nearest ORG or DEF bone among itself and its ancestors. A twisting limb has several numbered
    DEF bones for one ORG bone.
    """
    while bone:
        name = ORIGINAL + bone.removeprefix(DEFORMING).removeprefix(ORIGINAL)
        if bone.startswith((DEFORMING, ORIGINAL)):
            for candidate in (name, re.sub(r"\.\d{3}$", "", name)):
                if candidate in parents:
                    return candidate
        bone = parents[bone]
    return None


def led_by(bone: str, parents: ParentNames) -> str | None:
    """Return the ORG bone that a control stands for, or else the one that any bone moves with."""
    name = ORIGINAL + re.sub(r"_(ik|fk|tweak)(?=[._-][LlRr]$)", "", bone)
    return name if name in parents else original_of(bone, parents)


def hierarchy(parents: ParentNames) -> dict[str, str | None]:
    """Return the name of each ORG bone's parent in the metarig, with parents before their children.

    The spine's ORG bones have lost their parents, which only its DEF bones still show.
    """
    tree: dict[str, str | None] = {}

    def add(name: str) -> None:
        twin = DEFORMING + name.removeprefix(ORIGINAL)
        guesses = (original_of(parents.get(bone), parents) for bone in (name, twin))
        parent = next((guess for guess in guesses if guess not in (None, name)), None)
        if parent and parent not in tree:
            add(parent)
        tree[name] = parent

    for bone in parents:
        if bone.startswith(ORIGINAL) and bone not in tree:
            add(bone)
    return tree


def parent_names(names: Sequence[str], parents: Iterable[int]) -> ParentNames:
    """Return the names of some bones' parents, which are given as indices."""
    return {name: names[parent] if parent >= 0 else None for name, parent in zip(names, parents, strict=True)}


def _suffixed(name: str, suffix: str) -> str:
    """Return a name with a suffix where Rigify puts it: "thigh.L" and "_ik" give "thigh_ik.L"."""
    return re.sub(r"^(.*?)((?:[._-][LlRr])?(?:\.\d+)?)$", rf"\g<1>{suffix}\g<2>", name, count=1)


def controls(armature: Object, joints: dict[str, str], animated: Collection[str]) -> dict[str, str]:
    """Return the joint that each control to be keyed follows, by the control's name.

    `joints` has the name of each joint's ORG bone. A limb's IK/FK slider decides whether its FK controls are keyed, its
    IK controls, or both. Both are if its data path is among the `animated`. The result is empty for a rig whose limbs
    have other controls, as those of early versions do.
    """
    bones = armature.pose.bones
    stems = {joint: name.removeprefix(ORIGINAL) for joint, name in joints.items()}
    found: dict[str, str] = {}
    for joint, stem in stems.items():
        kind, _, side = joint.partition(".")
        if kind in ("hips", "spine", "neck"):
            found |= {_suffixed(stem, "_fk"): joint, f"tweak_{stem}": joint}
        elif kind in ("clavicle", "finger", "thumb"):
            found[stem] = joint
        elif kind == "toe" and (stem in bones or stem == stems[f"foot.{side}"]):  # one control for IK and FK, or none
            if stem != stems[f"foot.{side}"]:
                found[stem] = joint
        elif kind not in ("head", "wrist"):
            root = stems[f"{'thigh' if kind in ('thigh', 'shin', 'foot', 'toe') else 'upper_arm'}.{side}"]
            switch: Any = bones.get(_suffixed(root, "_parent"), {})
            is_keyed = "IK_FK" in switch and switch.path_from_id('["IK_FK"]') in animated
            if is_keyed or switch.get("IK_FK", 1.0) > 0:
                found[_suffixed(stem, "_fk")] = joint
            if is_keyed or switch.get("IK_FK", 1.0) < 1:
                found[_suffixed(stem, POLE if stem == root and switch.get("pole_vector") else "_ik")] = joint
    spine = [joint for joint in stems if joint.startswith("spine")]
    found |= {"torso": "hips", "chest": (spine or ["hips"])[-1], "neck": "neck.0", "head": "head"}
    found = {name: joint for name, joint in found.items() if name in bones and joint in stems}
    return found if {"hips", "hand.L", "hand.R", "foot.L", "foot.R"} <= set(found.values()) else {}
