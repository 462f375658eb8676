"""A rigged figure 1.76 m tall, in an A-pose: pale shells over dark joints, like a drawing mannequin.

Measures are metres, for the left side, with the figure facing -Y, and were chosen for its look. The arm is described
held out along +X with its palm down, and then lowered. Lists of four numbers are the `CrossSections` of a shell.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Collection, Object
from numpy.typing import ArrayLike

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import timeline
from .shells import Shells, ball, loft, material

SHELL_MATERIAL = 0  # the index of the pale material
JOINT_MATERIAL = 1  # the index of the dark material
UP = (0, 0, 1)
# The head of each bone from the hips up.
SPINE = {
    "hips": (0, 0.005, 0.95),
    "spine": (0, 0.005, 1.04),
    "ribs": (0, 0.008, 1.15),
    "chest": (0, 0.012, 1.28),
    "neck": (0, 0.022, 1.485),
    "head": (0, 0.008, 1.59),
}
FULL_WEIGHT_HEIGHTS = (0.99, 1.09, 1.21, 1.33)  # at which each of the first four of those moves the trunk alone
SHOULDER = np.array([0.185, 0.015, 1.425])  # the head of the upper arm
ARM_DROP = np.radians(52)  # radians by which the arm hangs below the horizontal
# For each digit: its root from the wrist, its direction, its three lengths, and its radius.
DIGITS = {
    "index": ((0.094, -0.029, 0.001), (1, -0.08, -0.04), (0.041, 0.025, 0.022), 0.0092),
    "middle": ((0.097, -0.009, 0.003), (1, -0.01, -0.04), (0.045, 0.028, 0.023), 0.0094),
    "ring": ((0.093, 0.011, 0.001), (1, 0.06, -0.04), (0.042, 0.026, 0.022), 0.0088),
    "little": ((0.085, 0.029, -0.002), (1, 0.14, -0.04), (0.033, 0.02, 0.019), 0.008),
    "thumb": ((0.02, -0.02, -0.008), (0.74, -0.58, -0.34), (0.044, 0.032, 0.027), 0.0112),
}
# For each toe from the big one: its X from the middle of the foot, its length, and its radius.
TOES = (
    (-0.026, 0.052, 0.0145),
    (-0.003, 0.05, 0.0098),
    (0.013, 0.046, 0.0092),
    (0.027, 0.04, 0.0086),
    (0.039, 0.032, 0.008),
)


class BoneLayout(NamedTuple):
    """The name, the parent's name and the rest position of one of the mannequin's bones."""

    name: str
    parent: str
    head: ArrayLike
    tail: ArrayLike


class BodyPart(NamedTuple):
    """One shell of the mannequin's skin."""

    bone: str  # the name of the bone that moves it, or "" for the trunk, which bends with the whole spine
    material: int  # `SHELL_MATERIAL` or `JOINT_MATERIAL`
    grid: Floats  # (rings, points round each, 3), as `loft` gives it


def _trunk() -> Iterator[BoneLayout | BodyPart]:
    """Yield the bones and the shells from the hips to the head."""
    names = list(SPINE)
    heads = [*SPINE.values(), (0, 0.008, 1.76)]
    for i, name in enumerate(names):
        yield BoneLayout(name, names[i - 1] if i else "", heads[i], heads[i + 1])
    pelvis = [
        (0, 0.045, 0.06, 0.005),
        (0.28, 0.118, 0.092, 0.012),
        (0.62, 0.155, 0.103, 0.012),
        (1, 0.128, 0.07, 0.002),
    ]
    yield BodyPart("hips", SHELL_MATERIAL, loft((0, 0, 0.835), (0, 0, 1.095), pelvis, squareness=0.25))
    waist = [(0, 0.118, 0.082, 0), (0.45, 0.112, 0.08, -0.004), (1, 0.12, 0.085, 0)]
    yield BodyPart("", JOINT_MATERIAL, loft((0, 0, 0.98), (0, 0, 1.27), waist))
    chest = [(0, 0.118, 0.07, -0.004), (0.25, 0.136, 0.099, -0.004), (0.56, 0.159, 0.114, -0.006)]
    chest += [(0.78, 0.168, 0.096, 0.008), (0.9, 0.135, 0.07, 0.018), (1, 0.07, 0.045, 0.022)]
    yield BodyPart("", SHELL_MATERIAL, loft((0, 0, 1.085), (0, 0, 1.52), chest, squareness=0.3))
    neck = [(0, 0.052, 0.05, 0), (0.45, 0.042, 0.044, 0), (1, 0.044, 0.046, 0)]
    yield BodyPart("neck", JOINT_MATERIAL, loft((0, 0.026, 1.44), (0, 0.002, 1.64), neck))
    head = [
        (0, 0.032, 0.034, -0.05),
        (0.2, 0.056, 0.068, -0.028),
        (0.46, 0.072, 0.091, -0.011),
        (0.7, 0.077, 0.097, -0.004),
        (1, 0.076, 0.096, 0),
    ]
    yield BodyPart("head", SHELL_MATERIAL, loft((0, 0, 1.532), (0, 0, 1.76), head))
    nose = [(0, 0.013, 0.012, -0.004), (0.3, 0.012, 0.014, -0.004), (1, 0.007, 0.006, 0.002)]
    yield BodyPart("head", SHELL_MATERIAL, loft((0, -0.096, 1.603), (0, -0.097, 1.672), nose))


def _leg() -> Iterator[BoneLayout | BodyPart]:
    """Yield the bones and the shells of the left leg, with no side in their names."""
    hip, knee, ankle, toes = np.array(
        [(0.088, 0.005, 0.925), (0.1, -0.008, 0.505), (0.11, 0.02, 0.082), (0.122, -0.118, 0.022)]
    )
    yield BoneLayout("thigh", "hips", hip, knee)
    yield BoneLayout("shin", "thigh", knee, ankle)
    yield BoneLayout("foot", "shin", ankle, toes)
    yield BoneLayout("toe", "foot", toes, toes - (0, 0.06, 0))
    for bone, centre, radius in (("thigh", hip, 0.066), ("shin", knee, 0.045), ("foot", ankle, 0.031)):
        yield BodyPart(bone, JOINT_MATERIAL, ball(centre, radius))
    thigh = [
        (0, 0.066, 0.07, 0),
        (0.24, 0.077, 0.083, -0.005),
        (0.65, 0.064, 0.069, -0.006),
        (1, 0.046, 0.048, 0),
    ]
    yield BodyPart("thigh", SHELL_MATERIAL, loft(hip + (0.004, 0, 0.005), knee + (0, 0, 0.004), thigh))
    shin = [(0, 0.044, 0.046, 0), (0.28, 0.053, 0.058, 0.011), (0.72, 0.035, 0.038, 0.003), (1, 0.028, 0.03, 0)]
    yield BodyPart("shin", SHELL_MATERIAL, loft(knee - (0, 0, 0.004), ankle + (0, 0, 0.006), shin))
    foot = [
        (0, 0.03, 0.033, 0.033),
        (0.3, 0.035, 0.04, 0.04),
        (0.7, 0.045, 0.026, 0.026),
        (1, 0.047, 0.016, 0.016),
    ]
    yield BodyPart("foot", SHELL_MATERIAL, loft((0.107, 0.078, 0), (0.124, -0.135, 0), foot, UP, squareness=0.6))
    for aside, size, radius in TOES:
        root = np.array([0.122 + aside, -0.113, radius])
        yield BodyPart(
            "toe",
            SHELL_MATERIAL,
            loft(root, root - (0, size + 0.016, 0), [(0, radius, radius, 0), (1, radius, radius, 0)], UP),
        )


def _arm() -> Iterator[BoneLayout | BodyPart]:
    """Yield the bones and the shells of the left arm, from the shoulder along +X, with no side in their names."""
    shoulder, elbow, wrist = np.array([(0, 0, 0), (0.295, 0.012, 0), (0.555, 0, 0)])
    yield BoneLayout("upper_arm", "shoulder", shoulder, elbow)
    yield BoneLayout("forearm", "upper_arm", elbow, wrist)
    yield BoneLayout("hand", "forearm", wrist, wrist + (0.09, 0, 0))
    for bone, centre, radius in (
        ("upper_arm", shoulder - (0.008, 0, 0.004), 0.049),
        ("forearm", elbow, 0.033),
        ("hand", wrist, 0.021),
    ):
        yield BodyPart(bone, JOINT_MATERIAL, ball(centre, radius))
    upper = [(0, 0.046, 0.048, 0), (0.2, 0.05, 0.052, 0), (0.6, 0.042, 0.046, -0.003), (1, 0.033, 0.034, 0)]
    yield BodyPart("upper_arm", SHELL_MATERIAL, loft(shoulder + (-0.022, 0, 0.008), elbow - (0.003, 0, 0), upper))
    lower = [(0, 0.034, 0.034, 0), (0.27, 0.038, 0.042, 0), (0.78, 0.023, 0.029, 0), (1, 0.019, 0.025, 0)]
    yield BodyPart("forearm", SHELL_MATERIAL, loft(elbow + (0.003, 0, 0), wrist - (0.003, 0, 0), lower))
    palm = [(0, 0.018, 0.026, 0), (0.45, 0.017, 0.039, 0), (1, 0.012, 0.04, 0)]
    yield BodyPart("hand", SHELL_MATERIAL, loft(wrist + (0.004, 0, 0), wrist + (0.099, 0, 0), palm, squareness=0.6))
    for name, (root, direction, lengths, radius) in DIGITS.items():
        axis = rotations.unit(direction)
        joints = wrist + root + np.outer(np.cumsum([0, *lengths]), axis)
        for i in range(3):
            bone = f"{name}_{i + 1}"
            thickness = radius * (1 - 0.08 * i)
            base = 1.45 * thickness if bone == "thumb_1" else thickness
            yield BoneLayout(bone, f"{name}_{i}" if i else "hand", joints[i], joints[i + 1])
            yield BodyPart(bone, JOINT_MATERIAL, ball(joints[i], 0.88 * thickness))
            sections = [(0, base, base, 0), (1, 0.92 * thickness, 0.92 * thickness, 0)]
            yield BodyPart(
                bone, SHELL_MATERIAL, loft(joints[i] - 0.002 * axis, joints[i + 1] + 0.002 * axis, sections, UP)
            )


def _whole_body() -> Iterator[BoneLayout | BodyPart]:
    """Yield all the bones and shells in their places, with the limbs on both sides."""
    yield from _trunk()
    lowered = rotations.frame(rotations.from_vector([0, ARM_DROP, 0]), SHOULDER)
    girdle: list[BoneLayout | BodyPart] = [BoneLayout("shoulder", "chest", (0.025, -0.005, 1.44), SHOULDER)]
    for side, mirror in (("L", 1), ("R", -1)):
        for items, frame in (([*girdle, *_leg()], np.eye(4)), (list(_arm()), lowered)):
            matrix = np.diag([mirror, 1, 1]) @ frame[:3]
            for item in items:
                if isinstance(item, BoneLayout):
                    parent = item.parent if item.parent in SPINE else f"{item.parent}.{side}"
                    yield BoneLayout(
                        f"{item.name}.{side}",
                        parent,
                        *rotations.transform(matrix, np.array([item.head, item.tail])),
                    )
                else:
                    yield BodyPart(
                        f"{item.bone}.{side}", item.material, rotations.transform(matrix, item.grid[:, ::mirror])
                    )


def add(location: tuple[float, ...], collection: Collection | None = None) -> Object:
    """Add the mannequin at its real size in the scene's units, by default to the active collection. Return its rig."""
    collection = collection or bpy.context.collection
    bones, shells, weights = _geometry()
    scale = 1 / timeline.unit()
    armature = bpy.data.objects.new("Mannequin", bpy.data.armatures.new("Mannequin"))
    collection.objects.link(armature)
    _add_bones(armature, bones, scale)
    materials = (
        material("Mannequin Shell", (0.86, 0.8, 0.7), 0.38),
        material("Mannequin Joints", (0.03, 0.09, 0.12), 0.35),
    )
    skin: Any = bpy.data.objects.new("Mannequin Skin", shells.mesh("Mannequin", materials, scale))
    groups = {bone.name: skin.vertex_groups.new(name=bone.name) for bone in armature.data.bones}
    for (bone, weight), vertices in weights.items():
        groups[bone].add(vertices, weight, "REPLACE")
    skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = armature
    collection.objects.link(skin)
    armature.location = location
    bpy.context.view_layer.update()
    return armature


def add_coloured(
    name: str, location: tuple[float, ...], collection: Collection, colour: tuple[float, float, float], roughness: float
) -> Object:
    """Add a mannequin with a name and a colour of its own, and return its armature."""
    armature = add(location, collection)
    armature.name = name
    skin = armature.children[0]
    skin.name = f"{name} Skin"
    skin.data.materials[SHELL_MATERIAL] = material(name, colour, roughness)
    return armature


@cache
def _geometry() -> tuple[list[BoneLayout], Shells, dict[tuple[str, float], list[int]]]:
    """Return the bones, the skin, and the indices of the skin's vertices by their bone's name and their weight."""
    items = list(_whole_body())
    shells = Shells()
    weights = defaultdict[tuple[str, float], list[int]](list)
    for part in (item for item in items if isinstance(item, BodyPart)):
        for vertex in shells.add(part.grid, part.material):
            for bone_and_weight in [(part.bone, 1.0)] if part.bone else _spine_weights(shells.vertices[vertex][2]):
                weights[bone_and_weight].append(vertex)
    return [item for item in items if isinstance(item, BoneLayout)], shells, weights


def _spine_weights(height: float) -> list[tuple[str, float]]:
    """Return the bones of the spine that move a vertex of the trunk at some height, each with its weight."""
    weights = (float(np.interp(height, FULL_WEIGHT_HEIGHTS, row)) for row in np.eye(len(FULL_WEIGHT_HEIGHTS)))
    return [(name, weight) for name, weight in zip(SPINE, weights, strict=False) if weight > 0]


def _add_bones(armature: Object, bones: list[BoneLayout], scale: float) -> None:
    """Add bones to an armature in Edit Mode, and restore the selection. `scale` is in the scene's units per metre."""
    objects = bpy.context.view_layer.objects
    active = objects.active
    selected = list(objects.selected)
    for obj in selected:  # or other armatures would enter Edit Mode with it
        obj.select_set(False)
    objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in bones:
        edit_bone = armature.data.edit_bones.new(bone.name)
        edit_bone.head, edit_bone.tail = scale * np.array(bone.head), scale * np.array(bone.tail)
        edit_bone.parent = armature.data.edit_bones.get(bone.parent)
        edit_bone.use_connect = bool(
            edit_bone.parent and (edit_bone.parent.tail - edit_bone.head).length < 1e-6 * scale
        )
    bpy.ops.object.mode_set(mode="OBJECT")
    armature.data.display_type = "STICK"
    objects.active = active
    for obj in selected:
        obj.select_set(True)
