"""Give the mannequin the kinds of controls that people build by hand."""

from itertools import product

import numpy as np
import rigs
import scenes
from mathutils import Vector

ARMS_AND_LEGS = [
    tuple(f"{part}.{side}" for part in limb)
    for limb in (("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand"))
    for side in "LR"
]
HALF_WIDTHS = {"spine.004": 0.04, "spine.005": 0.04, "spine": 0.09, "thigh": 0.05, "upper_arm": 0.035, "hand": 0.015}
HALF_WIDTHS |= {"shin": 0.04, "foot": 0.035, "toe": 0.035, "forearm": 0.03, "palm": 0.008, "f_": 0.006, "thumb": 0.007}
BOX_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))


def control_like(bones, model, name, parent=None, offset=(0, 0, 0)):
    """Add an edit bone that deforms nothing and lies as another does, or at an offset from it."""
    bone = bones.new(name)
    bone.tail, bone.use_deform, bone.parent = (0, bones[model].length, 0), False, parent and bones[parent]
    bone.matrix = bones[model].matrix
    bone.translate(Vector(offset))


def constrain(armature, bone, kind, leader, **settings):
    """Add a constraint with a bone as its target, and return it."""
    constraint = armature.pose.bones[bone].constraints.new(kind)
    for name, value in ({"target": armature, "subtarget": leader} | settings).items():
        setattr(constraint, name, value)
    return constraint


def drive(armature, constraint, switch):
    """Have a custom property of the armature's object drive a constraint's influence."""
    driver = constraint.driver_add("influence").driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id, target.data_path = armature, f'["{switch}"]'


def with_ik(armature, child_of=False, switch=None):
    """Add IK with a pole to each limb, and a reverse foot to each leg.

    With `child_of`, the handles hang on the hips by a constraint. `switch` names a property that turns the IK on.
    """
    with rigs.editing(armature) as bones:
        for _, middle, end in ARMS_AND_LEGS:
            is_leg = end.startswith("foot")
            control_like(bones, end, f"{end} handle")
            control_like(bones, end, f"{end} roll", f"{end} handle", (0, -0.12 * is_leg, -0.05 * is_leg))
            control_like(bones, end, f"{end} goal", f"{end} roll")
            control_like(bones, middle, f"{end} pole", offset=(0, -0.4 if is_leg else 0.4, 0))
    for top, middle, end in ARMS_AND_LEGS:
        ik = constrain(armature, middle, "IK", f"{end} goal", chain_count=2, pole_target=armature)
        ik.pole_subtarget, rest = f"{end} pole", armature.data.bones[top].matrix_local
        toward = rest.inverted() @ armature.data.bones[f"{end} pole"].head_local
        ik.pole_angle = np.arctan2(toward.z, toward.x)
        turning = constrain(armature, end, "COPY_ROTATION", f"{end} goal")
        if child_of:
            inverse = armature.data.bones["hips"].matrix_local.inverted()
            constrain(armature, f"{end} handle", "CHILD_OF", "hips", inverse_matrix=inverse, set_inverse_pending=False)
        if switch:
            armature[switch] = 1.0
            drive(armature, ik, switch), drive(armature, turning, switch)
    scenes.update()


def with_a_twin_for_each_bone(armature):
    """Have each bone copy a control, in a second hierarchy."""
    parents = {bone.name: bone.parent and bone.parent.name for bone in armature.data.bones}
    with rigs.editing(armature) as bones:
        for name, parent in parents.items():
            control_like(bones, name, f"{name} handle", parent and f"{parent} handle")
    for name in parents:
        constrain(armature, name, "COPY_TRANSFORMS", f"{name} handle")
    scenes.update()


def led_by_another_armature(armature, space="WORLD"):
    """Have each bone copy its namesake in a new armature, and return that."""
    leader = scenes.add("Leader", armature.data.copy())
    scenes.update()
    for name in armature.pose.bones.keys():  # noqa: SIM118
        constrain(armature, name, "COPY_TRANSFORMS", name, target=leader, owner_space=space, target_space=space)
    scenes.update()
    return leader


def skin_with_boxes(armature):
    """Give a generated Rigify human a skin with a box on each deforming bone below the face, and return the skin."""
    corners, faces, names = [], [], []
    for bone in armature.data.bones:
        if half := next((half for stem, half in HALF_WIDTHS.items() if bone.name.startswith(f"DEF-{stem}")), None):
            box = np.array([*product((-half, half), (0, bone.length), (-half, half), [1])])
            faces += (len(corners) + np.array(BOX_FACES)).tolist()
            corners += (box @ np.array(bone.matrix_local).T)[:, :3].clip((-9, -9, 0)).tolist()
            names.append(bone.name)
    skin = scenes.mesh("Skin", corners, faces)
    for number, name in enumerate(names):
        skin.vertex_groups.new(name=name).add(range(8 * number, 8 * number + 8), 1, "REPLACE")
    skin.parent, skin.modifiers.new("Armature", "ARMATURE").object = armature, armature
    scenes.update()
    return skin
