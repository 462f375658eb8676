"""The mannequin, rebuilt in the ways in which rigs really arrive."""

from contextlib import contextmanager

import bpy
import judge
import numpy as np
import scenes
from mathutils import Matrix, Vector

TRUNK = ("hips", "spine", "ribs", "chest", "neck", "head")
LIMBS = ("shoulder", "upper_arm", "forearm", "hand", "thigh", "shin", "foot", "toe")
# The trunk's names, the limbs' with @ for the side, and the words for left and right.
CONVENTIONS = {
    "mixamo": (
        "mixamorig:",
        "Hips,Spine,Spine1,Spine2,Neck,Head",
        "@Shoulder,@Arm,@ForeArm,@Hand,@UpLeg,@Leg,@Foot,@ToeBase",
        "Left,Right",
    ),
    "unreal": (
        "",
        "pelvis,spine_01,spine_02,spine_03,neck_01,head",
        "clavicle@,upperarm@,lowerarm@,hand@,thigh@,calf@,foot@,ball@",
        "_l,_r",
    ),
    "metarig": (
        "",
        "spine,spine.001,spine.002,spine.003,spine.004,spine.006",
        "shoulder@,upper_arm@,forearm@,hand@,thigh@,shin@,foot@,toe@",
        ".L,.R",
    ),
    "vroid": (
        "J_Bip_",
        "C_Hips,C_Spine,C_Chest,C_UpperChest,C_Neck,C_Head",
        "@Shoulder,@UpperArm,@LowerArm,@Hand,@UpperLeg,@LowerLeg,@Foot,@ToeBase",
        "L_,R_",
    ),
    "vrm": (
        "",
        "Hips,Spine,Chest,Upper chest,Neck,Head",
        "@ shoulder,@ arm,@ elbow,@ wrist,@ leg,@ knee,@ ankle,@ toe",
        "Left,Right",
    ),
    "character_creator": (
        "CC_Base_",
        "Hip,Waist,Spine01,Spine02,NeckTwist01,Head",
        "@Clavicle,@Upperarm,@Forearm,@Hand,@Thigh,@Calf,@Foot,@ToeBase",
        "L_,R_",
    ),
    "biped": (
        "Bip001 ",
        "Pelvis,Spine,Spine1,Spine2,Neck,Head",
        "@Clavicle,@UpperArm,@Forearm,@Hand,@Thigh,@Calf,@Foot,@Toe0",
        "L ,R ",
    ),
    "makehuman": (
        "",
        "root,spine05,spine03,spine01,neck01,head",
        "clavicle@,upperarm01@,lowerarm01@,wrist@,upperleg01@,lowerleg01@,foot@,toe1-1@",
        ".L,.R",
    ),
    "daz": (
        "",
        "hip,abdomenLower,abdomenUpper,chestLower,neckLower,head",
        "@Collar,@ShldrBend,@ForearmBend,@Hand,@ThighBend,@Shin,@Foot,@Toe",
        "l,r",
    ),
    "mmd": ("", "腰,上半身,上半身2,上半身3,首,頭", "@肩,@腕,@ひじ,@手首,@足,@ひざ,@足首,@つま先", "左,右"),
    "bvh": (
        "",
        "Hips,Chest,Chest2,Chest3,Neck,Head",
        "@Collar,@Shoulder,@Elbow,@Wrist,@Hip,@Knee,@Ankle,@Toe",
        "Left,Right",
    ),
}


@contextmanager
def editing(armature):
    """Enter Edit Mode for a block, and yield the edit bones."""
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    yield armature.data.edit_bones
    bpy.ops.object.mode_set(mode="OBJECT")
    scenes.update()


def rename(armature, names):
    """Rename bones from a table of old to new names, and return the table."""
    for step in ({old: f"~{old}" for old in names}, {f"~{old}": new for old, new in names.items()}):
        for old, new in step.items():
            armature.data.bones[old].name = new
    scenes.update()
    return names


def insert(bones, name, parent, head, children=()):
    """Add a short edit bone under a parent, and hang some existing bones on it."""
    bone = bones.new(name)
    bone.head, bone.tail, bone.parent = head, Vector(head) + Vector((0, 0.03, 0.02)), bones.get(parent)
    for child in children:
        bones[child].use_connect, bones[child].parent = False, bone


def split_limbs(armature, parts=("upper_arm", "forearm", "thigh", "shin")):
    """Put a twist bone in the chain of each of some limb segments."""
    with editing(armature) as bones:
        for name in (f"{part}.{side}" for part in parts for side in "LR"):
            insert(
                bones,
                f"second {name} twist",
                name,
                bones[name].head.lerp(bones[name].tail, 0.4),
                [c.name for c in bones[name].children],
            )


def pelvis_beside_the_spine(armature):
    with editing(armature) as bones:
        insert(bones, "Pelvis", "hips", (0, 0.005, 0.94), ["thigh.L", "thigh.R"])


def thighs_under_the_spine(armature):
    with editing(armature) as bones:
        insert(bones, "Bip001 Spine0", "hips", (0, 0.005, 1.0), ["thigh.L", "thigh.R", "spine"])


def extras(armature):
    """Add bones that could be taken for the body: a root, long hair, a skirt, eyes, twist bones and IK bones."""
    with editing(armature) as bones:
        insert(bones, "Base", "", (0, 0, 0), ["hips"])
        for x, side in ((1, "L"), (-1, "R")):
            for kind, parent, top, step in (
                ("hair", "head", (0.08, 0.08, 1.7), 0.17),
                ("skirt", "hips", (0.17, 0.08, 0.95), 0.22),
            ):
                for i in range(4):
                    insert(
                        bones,
                        f"{kind}{i}{side}",
                        f"{kind}{i - 1}{side}" if i else parent,
                        (x * top[0], top[1], top[2] - step * i),
                    )
            insert(bones, f"eye{side}", "head", (0.03 * x, -0.08, 1.67))
            insert(bones, f"forearm_twist.{side}", f"forearm.{side}", bones[f"forearm.{side}"].center)
            insert(bones, f"foot_ik.{side}", "Base", bones[f"foot.{side}"].head)
            insert(bones, f"hand_ik.{side}", "Base", bones[f"hand.{side}"].head)


def random_axes(armature):
    """Point and roll every bone at random, and keep its head where it is."""
    rng = np.random.default_rng(0)
    with editing(armature) as bones:
        for bone in bones:
            bone.use_connect = False
        for bone in bones:
            bone.tail, bone.roll = bone.head + Vector(rng.normal(0, 0.05, 3)), rng.uniform(-3, 3)


def held_in(armature, matrix):
    """Give the armature's object a matrix and its data the inverse, so that the figure looks the same."""
    for obj in (armature, *judge.skins(armature)):
        obj.data.transform(matrix.inverted())
    armature.matrix_world = matrix
    scenes.update()


CENTIMETRES_Y_UP = Matrix.Rotation(np.pi / 2, 4, "X") @ Matrix.Scale(0.01, 4)
STRUCTURES = {
    "mixamo": lambda rig: held_in(rig, CENTIMETRES_Y_UP),
    "unreal": lambda rig: (extras(rig), random_axes(rig)),
    "vroid": lambda rig: (extras(rig), held_in(rig, Matrix.Rotation(np.pi, 4, "Z"))),
    "character_creator": pelvis_beside_the_spine,
    "biped": lambda rig: (thighs_under_the_spine(rig), held_in(rig, Matrix.Rotation(np.pi / 2, 4, "Z"))),
    "makehuman": split_limbs,
    "daz": lambda rig: (pelvis_beside_the_spine(rig), split_limbs(rig, ("upper_arm", "forearm", "thigh"))),
    "mmd": lambda rig: (pelvis_beside_the_spine(rig), extras(rig), split_limbs(rig, ("upper_arm", "forearm"))),
}


def convert(armature, convention, named=True):
    """Give the mannequin a convention's structure, and its names or else meaningless ones."""
    if convention in STRUCTURES:
        STRUCTURES[convention](armature)
    if not named:
        order = np.random.default_rng(0).permutation(len(armature.data.bones))
        return rename(
            armature,
            {bone.name: f'Bone "{number}"' for bone, number in zip(armature.data.bones, order, strict=True)},
        )
    prefix, trunk, limbs, sides = CONVENTIONS[convention]
    names = dict(zip(TRUNK, trunk.split(","), strict=True))
    for side, word in zip("LR", sides.split(","), strict=True):
        names |= {f"{part}.{side}": name.replace("@", word) for part, name in zip(LIMBS, limbs.split(","), strict=True)}
    return rename(armature, {old: prefix + new for old, new in names.items()})


def remove(armature, *prefixes):
    """Take bones out, and give their skin to their parents."""
    (skin,) = judge.skins(armature)
    members = judge.vertex_weights(skin) > 0
    with editing(armature) as bones:
        for name in [bone.name for bone in bones if bone.name.startswith(prefixes)][::-1]:
            group, parent = skin.vertex_groups[name], skin.vertex_groups[bones[name].parent.name]
            parent.add(np.flatnonzero(members[:, group.index]).tolist(), 1, "ADD")
            members[:, parent.index] |= members[:, group.index]
            for child in bones[name].children:
                child.use_connect = False
            bones.remove(bones[name])


def sway(armature, last=120, amount=0.12):
    """Key the user's own animation: the trunk and arms sway, with Bézier keys every 20 frames. Return the action."""
    for number, frame in enumerate(range(1, last + 2, 20)):
        for name, axis in (
            ("spine", (0, 0, 1)),
            ("head", (0, 1, 0)),
            ("upper_arm.L", (1, 0, 0)),
            ("upper_arm.R", (1, 0, 0)),
        ):
            bone = armature.pose.bones[name]
            bone.matrix_basis = Matrix.Rotation(amount * (-1) ** number, 4, axis)
            mode = {"QUATERNION": "quaternion", "AXIS_ANGLE": "axis_angle"}.get(bone.rotation_mode, "euler")
            bone.keyframe_insert(f"rotation_{mode}", frame=frame)
    judge.go(1)
    return armature.animation_data.action


def into_nla(armature):
    """Move the active action into a strip of a new NLA track, and go to frame 1."""
    animation = armature.animation_data
    animation.nla_tracks.new().strips.new("Own", 1, animation.action)
    animation.action = None
    judge.go(1)
