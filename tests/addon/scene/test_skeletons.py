"""Skeletons whose own parents or bones are not a body's, judged by where their skin goes."""

import bpy
import control_rigs
import judge
import numpy as np
import pytest
import rigs
import scenes
from judge import assert_sound, refusal
from scenes import OPEN

from waypose import api
from waypose.addon.scene.rig import read_rig
from waypose.addon.stored import settings
from waypose.planners.body.roles import ROLES

LOW = (-0.35, -0.6, 0.6)  # the knees must bend to get there
HAND = ("hand", "index", "middle", "ring", "little", "thumb")


def hang(armature, parent, *prefixes):
    """Hang the bones with some prefixes on a parent, which is made on the floor if it is new. "" is no parent."""
    with rigs.editing(armature) as bones:
        if parent and parent not in bones:
            rigs.insert(bones, parent, "", (0, 0, 0), ["hips"])
        for bone in bones:
            if bone.name.startswith(prefixes) and bone.name != parent:
                bone.use_connect, bone.parent = False, bones.get(parent)


def second_chain(armature):
    """Move the skin of the legs to copies of their bones, which nothing ties to the originals."""
    names = [f"{part}.{side}" for side in "LR" for part in ("thigh", "shin", "foot", "toe")]
    with rigs.editing(armature) as bones:
        for name in names:
            above = bones[name].parent.name
            rigs.insert(bones, f"{name} skin", f"{above} skin" if above in names else above, bones[name].head)
    for name in names:
        judge.skins(armature)[0].vertex_groups[name].name = f"{name} skin"


BROKEN = {
    "feet on the root": lambda rig: hang(rig, "root", "foot"),
    "hands on the chest": lambda rig: hang(rig, "chest", "hand"),
    "feet on the hips": lambda rig: hang(rig, "hips", "foot"),
    "no parents": lambda rig: hang(rig, "", ""),
    "all on the hips": lambda rig: hang(rig, "hips", ""),
    "arms on the hips": lambda rig: hang(rig, "hips", "shoulder"),
    "second chain": second_chain,
}


def joints_of_skin(armature, names=()):
    """Return the joint that each bone with skin moves with, by the bone's name in the mannequin."""
    rig, old = read_rig(armature), {new: name for name, new in dict(names).items()}
    joints = rig.humanoid.skeleton.names
    named = {old.get(rig.names[bone], rig.names[bone]): joints[rig.joint_of_bone[bone]] for bone in rig.skin_bones}
    return {name.removesuffix(" skin"): joint for name, joint in named.items()}


def skin_on(armature, frame):
    judge.go(frame)
    return judge.vertices_of(judge.skins(armature))


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("kind", BROKEN)
def test_each_bone_gets_the_joint_that_it_has_in_a_sound_rig(figure, kind, named):
    sound = joints_of_skin(figure)
    BROKEN[kind](figure)
    assert joints_of_skin(figure, {} if named else rigs.convert(figure, "bvh", named=False)) == sound


def test_the_skin_of_a_flat_rig_stays_in_one_piece(figure):
    skinned = joints_of_skin(figure)
    pairs = np.array([(b.name, b.parent.name) for b in figure.data.bones if b.parent and b.name in skinned])
    pairs = pairs[np.isin(pairs[:, 1], list(skinned))]
    hang(figure, "", "")
    take = api.reach(figure, LOW, hand="R")
    judge.assert_sound(figure, [take], target=LOW)
    children, parents = (judge.matrices(figure, judge.frames(take)[::4], names.tolist()) for names in pairs.T)
    assert np.ptp((np.linalg.inv(parents) @ children)[..., :3, 3], axis=0).max() < 0.001


def test_rigid_parts_on_bones_without_parents_are_a_body(figure):
    bpy.data.objects.remove(judge.skins(figure)[0])
    for bone in figure.data.bones:
        if not bone.name.startswith(HAND[1:]):
            ends = np.array([bone.head_local, bone.tail_local])
            part = scenes.box("Part", ends.min(axis=0) - 0.02, ends.max(axis=0) + 0.02)
            place = part.matrix_world.copy()
            part.parent, part.parent_type, part.parent_bone, part.matrix_world = figure, "BONE", bone.name, place
    hang(figure, "", "")
    assert api.bone_map(figure) == {role: role for role in ROLES}


def test_naming_every_bone_is_a_way_out(figure):
    bpy.data.objects.remove(judge.skins(figure)[0])
    hang(figure, "", *HAND[:1], "foot", "head", "thigh", "shoulder")
    assert "bone map" in str(refusal(api.bone_map, figure))
    for role in ROLES:
        setattr(figure.waypose.bones, settings.field(role), role)
    take = api.reach(figure, OPEN, hand="R")
    judge.assert_sound(figure, [take])
    places = judge.joints(figure, [take.frame_end])
    assert np.linalg.norm(places["hand.R"] - OPEN) < 0.22
    figure.waypose.bones.hand_l = "toe.L"
    assert "do not form a limb" in str(refusal(api.bone_map, figure))


def test_naming_bones_without_skin_means_their_twins(figure):
    second_chain(figure)
    for role in ROLES:
        setattr(figure.waypose.bones, settings.field(role), role)
    assert api.bone_map(figure)["shin.L"] == "shin.L skin"


def test_a_rig_without_hands_or_feet_walks_on_the_ground_and_touches_its_target(figure):
    rigs.remove(figure, "foot", "toe", *HAND)
    found = api.bone_map(figure)
    assert (found["hand.L"], found["foot.R"]) == ("forearm.L", "shin.R")
    for role, name in found.items():  # as Find Bones leaves it
        setattr(figure.waypose.bones, settings.field(role), name)
    skins = np.array([skin_on(figure, frame) for frame in judge.frames(api.walk(figure, (0, -1.5, 0)))])
    lowest = skins[..., 2].min(axis=1)
    assert lowest.min() > -0.002 and np.median(lowest) < 0.001
    assert lowest.max() < 0.015  # the toes leave the ground a moment before the other heel is down
    slips = np.where(skins[1:, :, 2] < 0.02, np.linalg.norm(np.diff(skins, axis=0), axis=2), np.inf).min(axis=1)
    assert np.quantile(slips, 0.9) < 0.004 and skins[-1, :, 1].mean() < -1.3
    target = np.add(OPEN, (0, -1.5, 0))
    judge.go(api.reach(figure, tuple(target), hand="R").frame_end)
    assert judge.gap(figure, target) < 0.005


def test_connected_knees_that_are_drawn_backwards_bend_forwards(figure):
    with rigs.editing(figure) as bones:
        for side in "LR":
            thigh, shin, foot = (bones[f"{part}.{side}"] for part in ("thigh", "shin", "foot"))
            thigh.tail = shin.head = (thigh.head + foot.head) / 2
            thigh.tail.y = shin.head.y = shin.head.y + 0.04
            shin.use_connect = foot.use_connect = True
    take = api.reach(figure, LOW, hand="R")
    judge.assert_sound(figure, [take], target=LOW)
    at = judge.joints(figure, [take.frame_end])
    assert at["shin.L"][0, 1] < (at["thigh.L"] + at["foot.L"])[0, 1] / 2 - 0.03


@pytest.mark.parametrize(("pairs", "sprawl"), [(2, 0.0), (3, 0.25)])
def test_an_animal_is_refused_as_one(blender, pairs, sprawl):
    animal = scenes.add("Animal", bpy.data.armatures.new("Animal"))
    with rigs.editing(animal) as bones:
        for pair in range(pairs + 1):
            rigs.insert(bones, f"back {pair}", f"back {pair - 1}", (0, -0.4 * pair, 0.5))
        for pair, side, part in np.ndindex(pairs, 2, 3):
            place = ((0.1 + sprawl * part) * (-1) ** side, -0.4 * pair, 0.5 - 0.24 * part)
            parent = f"leg {pair} {side} {part - 1}" if part else f"back {pair}"
            rigs.insert(bones, f"leg {pair} {side} {part}", parent, place)
    assert "four or more legs" in str(refusal(api.bone_map, animal))


def test_a_rig_keeps_its_own_trunk_if_only_its_hands_and_feet_hang_elsewhere(figure):
    skin = judge.skins(figure)[0]
    skin.vertex_groups.remove(skin.vertex_groups["neck"])
    sound = read_rig(figure).humanoid.skeleton.names
    hang(figure, "root", "foot", "hand")
    assert read_rig(figure).humanoid.skeleton.names == sound and "neck.0" in sound


def test_fingers_that_fan_out_from_one_point_have_proper_frames(figure):
    with rigs.editing(figure) as bones:
        for side in "LR":
            for first in bones[f"hand.{side}"].children:
                first.use_connect = True
    skeleton = read_rig(figure).humanoid.skeleton
    np.testing.assert_allclose(np.linalg.det(skeleton.rest[:, :, :3]), 1, atol=1e-6)
    assert_sound(figure, [api.reach(figure, OPEN, hand="R")], target=OPEN)


def test_a_palm_bone_is_no_knuckle_even_in_a_short_finger(figure):
    rigs.rename(figure, {"index_1.L": "palm.01.L"})
    rig = read_rig(figure)
    assert rig.humanoid.skeleton.names[rig.joint_of_bone[rig.index["palm.01.L"]]] == "hand.L"


def test_thighs_may_start_from_one_point(figure):
    with rigs.editing(figure) as bones:
        bones["thigh.L"].head.x = bones["thigh.R"].head.x = 0
    assert [api.bone_map(figure)[role] for role in ("thigh.L", "foot.R")] == ["thigh.L", "foot.R"]
    judge.assert_walks(figure, api.walk(figure, (0, -1, 0)), [bpy.data.objects["Floor"]], goal=(0, -1, 0))


def test_a_knee_may_be_drawn_high(figure):
    with rigs.editing(figure) as bones:
        for side in "LR":
            bones[f"shin.{side}"].head = bones[f"thigh.{side}"].head.lerp(bones[f"foot.{side}"].head, 0.26)
    assert [api.bone_map(figure)[role] for role in ("thigh.L", "shin.R")] == ["thigh.L", "shin.R"]


@pytest.mark.parametrize("by_constraint", [False, True])
def test_gear_goes_with_the_bone_that_carries_it_wherever_it_lies_at_rest(figure, by_constraint):
    hip, knee = (np.array(figure.data.bones[name].head_local) for name in ("thigh.L", "shin.L"))
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "sword", "" if by_constraint else "hand.R", hip)
    if by_constraint:
        control_rigs.constrain(figure, "sword", "CHILD_OF", "hand.R")
    sword = scenes.box("Sword", np.minimum(hip, knee) - 0.01, np.maximum(hip, knee) + 0.01)
    sword.vertex_groups.new(name="sword").add(range(8), 1, "REPLACE")
    sword.modifiers.new("Armature", "ARMATURE").object = figure
    scenes.update()
    assert joints_of_skin(figure)["sword"] == "hand.R"


@pytest.mark.parametrize("weight", [0, 1e-5])
def test_vertices_without_weights_are_not_left_behind(figure, weight):
    skin = judge.skins(figure)[0]
    crown = [vertex.index for vertex in skin.data.vertices if vertex.co.z > 1.7]
    for group in skin.vertex_groups:
        group.remove(crown)
    skin.vertex_groups["head"].add(crown, weight, "REPLACE")
    assert skin_on(figure, api.walk(figure, (0, -1.5, 0)).frame_end)[:, 1].max() < -1


def test_a_skin_that_envelopes_deform_goes_with_the_nearest_bones(figure):
    sound, skin = read_rig(figure).humanoid, judge.skins(figure)[0]
    skin.vertex_groups.clear()
    skin.modifiers[0].use_bone_envelopes = True
    scenes.update()
    found = read_rig(figure).humanoid
    is_same = found.skin.weights.toarray().argmax(axis=1) == sound.skin.weights.toarray().argmax(axis=1)
    assert found.roles == sound.roles and is_same.mean() > 0.7 and not found.skin.has_loose_faces


def test_a_thumb_that_hangs_on_the_forearm_belongs_to_the_hand(figure):
    with rigs.editing(figure) as bones:
        bones["thumb_1.L"].parent, bones["thumb_1.L"].head = bones["forearm.L"], bones["hand.L"].head
    assert joints_of_skin(figure)["thumb_1.L"] == "thumb.L.0"


def test_a_forearm_without_a_hand_may_hold_gear_on_a_bone(figure):
    wrist = np.array(figure.data.bones["hand.R"].head_local)
    rigs.remove(figure, *HAND)
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "gun", "forearm.R", (0, -0.5, 1.3))
    gun = scenes.box("Gun", wrist - 0.03, wrist + 0.03)
    gun.vertex_groups.new(name="gun").add(range(8), 1, "REPLACE")
    gun.modifiers.new("Armature", "ARMATURE").object = figure
    scenes.update()
    assert [api.bone_map(figure)[role] for role in ("hand.L", "hand.R")] == ["forearm.L", "forearm.R"]


def test_legs_may_be_roots_while_the_arms_hang_on_bones_without_skin(figure):
    hang(figure, "", "thigh")
    with rigs.editing(figure) as bones:
        for side in "LR":
            rigs.insert(bones, f"rib.{side}", "ribs", bones["chest"].head, [f"shoulder.{side}"])
            bones[f"rib.{side}"].tail, bones[f"shoulder.{side}"].use_connect = bones[f"shoulder.{side}"].head, True
    assert_sound(figure, [api.reach(figure, LOW, hand="R")], target=LOW)
