"""Controls are found unaided, constraints are keyed off only as a last resort, and all the skin is verified."""

import bpy
import control_rigs
import judge
import numpy as np
import pytest
import rigs
import scenes
from control_rigs import constrain
from judge import assert_sound
from scenes import OPEN

from waypose import api
from waypose.addon.scene.rig import read_rig
from waypose.addon.stored import lookup

GOAL = (0.5, -1.2, 0)


def keyed(take):
    return {curve.group.name for curve in judge.curves(take.action)}


def constraints(armature):
    return [(each.influence, each.mute) for bone in armature.pose.bones for each in bone.constraints]


def is_last_resort(take):
    has_keys = any("constraints" in curve.data_path for curve in judge.curves(take.action))
    assert has_keys == any("keyed off" in message for message in take.messages)
    return has_keys


def key_turns(armature, name, angles):
    """Key a bone's turn about its X axis, from a table of frames and radians."""
    bone = armature.pose.bones[name]
    for frame, angle in angles.items():
        bone.rotation_quaternion = np.cos(angle / 2), np.sin(angle / 2), 0, 0
        bone.keyframe_insert("rotation_quaternion", frame=frame)
    judge.go(1)


def splint(armature):
    """Add a constraint that keeps the right elbow straight, and return it."""
    stiff = armature.pose.bones["forearm.R"].constraints.new("LIMIT_ROTATION")
    stiff.owner_space, stiff.use_limit_x, stiff.use_limit_z = "LOCAL", True, True
    return stiff


@pytest.mark.blender_data
@pytest.mark.parametrize("child_of", [False, True])
def test_ik_is_keyed_on_its_handles_and_poles(figure, child_of):
    control_rigs.with_ik(figure, child_of)
    take = api.walk(figure, GOAL)
    assert {"foot.L handle", "foot.L pole", "hand.R handle", "hand.R pole"} <= keyed(take)
    assert not is_last_resort(take) and not {"foot.L roll", "foot.L goal", "foot.L"} & keyed(take)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)


def test_a_keyed_switch_plays_on_and_a_keyed_foot_roll_is_held(figure):
    control_rigs.with_ik(figure, switch="ik")
    for frame, value in ((1, 0.0), (15, 1.0)):
        figure["ik"] = value
        figure.keyframe_insert('["ik"]', frame=frame)
    key_turns(figure, "foot.L roll", {1: 0, 15: 0.4})
    switch = judge.keys(figure.animation_data.action)['["ik"]', 0]
    take = api.reach(figure, OPEN, hand="R", frame=1)
    assert not is_last_resort(take) and judge.keys(take.action)['["ik"]', 0] == switch
    assert_sound(figure, [take], target=OPEN)


def test_a_keyed_property_that_rolls_a_foot_is_held(figure):
    control_rigs.with_ik(figure)
    for frame, value in ((1, 0.0), (15, 0.2)):
        figure["roll"] = value
        figure.keyframe_insert('["roll"]', frame=frame)
    driver = figure.pose.bones["foot.L roll"].driver_add("rotation_quaternion", 1).driver
    driver.type, source = "SUM", driver.variables.new().targets[0]
    source.id, source.data_path = figure, '["roll"]'
    judge.go(1)
    take = api.reach(figure, OPEN, hand="R", frame=1)
    assert not is_last_resort(take)
    assert_sound(figure, [take], target=OPEN)
    api.clear(figure)
    judge.go(15)
    assert figure["roll"] == pytest.approx(0.2)


@pytest.mark.parametrize("path", ['pose.bones["head"].length', "scale[0]"])
def test_a_driver_may_read_what_cannot_be_set(figure, path):
    control_rigs.with_ik(figure)
    driver = figure.pose.bones["foot.L"].constraints[0].driver_add("influence").driver
    driver.expression, source = "1 + 0 * var", driver.variables.new().targets[0]
    source.id, source.data_path = figure, path
    assert not is_last_resort(api.relax(figure))


def test_a_hidden_control_is_used_for_hips_that_only_a_root_would_move(figure):
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "root", "", (0, 0, 0), ["hips"])
    control_rigs.with_a_twin_for_each_bone(figure)
    figure.pose.bones["hips handle"].custom_shape = scenes.add("Shape")
    figure.data.collections.new("Hidden").assign(figure.data.bones["hips handle"])
    figure.data.collections["Hidden"].is_visible = False
    take = api.walk(figure, GOAL)
    assert not is_last_resort(take) and "hips handle" in keyed(take)


def test_a_control_is_found_for_every_joint(figure):
    control_rigs.with_a_twin_for_each_bone(figure)
    take = api.reach(figure, OPEN, hand="R")
    assert all(name.endswith("handle") for name in keyed(take)) and "head handle" in keyed(take)
    assert_sound(figure, [take], target=OPEN)


@pytest.mark.blender_data
def test_a_rig_that_copies_another_only_locally_is_released_and_cleared(figure):
    leader = control_rigs.led_by_another_armature(figure, "LOCAL")
    before = judge.state(), constraints(figure)
    takes = [api.reach(figure, OPEN, hand="R"), api.relax(figure)]
    assert is_last_resort(takes[0]) and leader.animation_data is None
    assert_sound(figure, takes[:1], target=OPEN)
    judge.go(1)
    api.clear(figure)
    assert (judge.state(), constraints(figure)) == before


@pytest.mark.blender_data
@pytest.mark.parametrize("is_driven", [False, True])
def test_a_constraint_is_keyed_off_only_over_our_frames(figure, is_driven):
    stiff, figure["stiff"] = splint(figure), 1.0
    if is_driven:
        control_rigs.drive(figure, stiff, "stiff")
    key_turns(figure, "forearm.R", {1: 0.9, 200: 1.0})
    key_turns(figure, "upper_arm.R", {1: 0, 200: 0.2})
    outside = [1, 9.5, 10, 150, 200]
    before = judge.matrices(figure, outside)
    take = api.reach(figure, OPEN, hand="R", frame=10)
    assert is_last_resort(take)
    assert_sound(figure, [take], target=OPEN)
    np.testing.assert_allclose(judge.matrices(figure, outside), before, atol=1e-3)
    assert judge.jolt(figure, range(take.frame_end, 100))[0] < 26


def test_a_repair_gives_the_constraints_back(figure):
    leader = control_rigs.led_by_another_armature(figure, "LOCAL")
    key_turns(leader, "upper_arm.R", {1: 0, 60: 0.3})
    hand = judge.matrices(figure, [30], ["middle_2.R"])[0, 0, :3, 3]
    post = scenes.box("Post", hand - (0.3, 0.1, 0.1), hand + (0.02, 0.1, 0.1))
    near = np.array(post.location)
    scenes.key_path(post, {15: near - (0.2, 0, 0), 28: near, 32: near, 45: near - (0.2, 0, 0)})
    before = judge.matrices(figure, [1, 60])
    take = api.repair(figure, 1, 60)
    assert is_last_resort(take) and judge.depth(figure, range(28, 33), [post]) < 0.004
    np.testing.assert_allclose(judge.matrices(figure, [1, 60]), before, atol=1e-3)
    assert set(constraints(figure)) == {(1.0, False)}


def test_skin_on_a_bone_that_a_constraint_pins_is_not_left_behind(figure):
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "belly", "hips", bones["hips"].head)
    skin = judge.skins(figure)[0]
    group = skin.vertex_groups["hips"].index
    front = [v.index for v in skin.data.vertices if v.co.y < 0 and any(g.group == group for g in v.groups)]
    skin.vertex_groups.new(name="belly").add(front, 1, "REPLACE")
    pin = scenes.add("Pin", None, figure.data.bones["belly"].head_local)
    constrain(figure, "belly", "COPY_LOCATION", "", target=pin)
    take = api.walk(figure, GOAL)
    judge.go(take.frame_end)
    assert is_last_resort(take) and judge.vertices_of([skin])[:, 1].max() < -0.8


@pytest.mark.parametrize("chosen", ["Mannequin", "Leader"])
def test_a_skin_armature_is_moved_by_the_keys_of_the_one_that_it_copies(figure, chosen):
    leader, skins = control_rigs.led_by_another_armature(figure), judge.skins(figure)
    figure.location.x = 3  # its bones are where the leader's are, wherever its object is
    take = api.walk(chosen, GOAL)
    judge.go(take.frame_end)
    assert not is_last_resort(take) and figure.animation_data is None and leader.animation_data.action == take.action
    skin = judge.vertices_of(skins)
    assert np.abs(skin[:, :2] - GOAL[:2]).max() < 0.45 and abs(skin[:, 2].min()) < 0.004


def test_the_skin_of_a_follower_is_the_leaders(figure):
    sound = read_rig(figure).humanoid.skin
    skin = read_rig(control_rigs.led_by_another_armature(figure)).humanoid.skin
    np.testing.assert_allclose(skin.vertices, sound.vertices, atol=1e-5)
    assert abs(skin.weights - sound.weights).max() == 0


@pytest.mark.parametrize("scale", [1, 1.2])
def test_copying_only_rotations_makes_a_follower_of_a_rig_with_the_same_proportions(figure, scale):
    leader = control_rigs.led_by_another_armature(figure)
    for bone in figure.pose.bones:
        if bone.parent:
            bone.constraints.remove(bone.constraints[0])
            constrain(figure, bone.name, "COPY_ROTATION", bone.name, target=leader)
    leader.scale = [scale] * 3
    scenes.update()
    assert lookup.character(figure) == (leader if scale == 1 else figure)


def test_an_armature_with_a_deforming_bone_that_copies_nothing_is_no_follower(figure):
    control_rigs.led_by_another_armature(figure)
    with rigs.editing(figure) as bones:
        rigs.insert(bones, "elbow helper", "", bones["forearm.L"].head)
    assert lookup.character(figure) == figure


def test_a_mesh_that_a_cage_deforms_takes_the_cages_weights(figure):
    cage = judge.skins(figure)[0]
    hand = np.array(figure.data.bones["hand.L"].head_local)
    cuff = scenes.box("Cuff", hand - 0.05, hand + 0.05)
    cuff.modifiers.new("Bound", "SURFACE_DEFORM").target = cage
    with bpy.context.temp_override(object=cuff):
        bpy.ops.object.surfacedeform_bind(modifier="Bound")
    scenes.update()
    rig = read_rig(figure)
    is_cuff = np.isclose(np.abs(rig.humanoid.skin.vertices - hand), 0.05, atol=1e-4).all(axis=1)
    owners = {rig.names[bone] for bone in rig.humanoid.skin.weights[is_cuff].indices}
    assert is_cuff.sum() == 8 and owners <= {"forearm.L", "hand.L", "thumb_1.L"}


def test_a_bones_shape_is_neither_skin_nor_an_obstacle(figure):
    count = len(read_rig(figure).humanoid.skin.vertices)
    figure.pose.bones["hips"].custom_shape = scenes.box("Shape", (-0.3, -0.3, 0.5), (0.3, 0.3, 0.6))
    figure.pose.bones["head"].custom_shape = worn = scenes.box("Shape", (-1, -1, 0), (1, 1, 1))
    worn.parent = figure
    assert len(read_rig(figure).humanoid.skin.vertices) == count
    assert_sound(figure, [api.reach(figure, OPEN, hand="R")], target=OPEN)


def test_ik_that_has_turned_a_limb_keeps_its_first_pose_and_its_controls(figure):
    control_rigs.with_ik(figure)
    figure.pose.bones["foot.L pole"].location.x = 0.3
    figure.pose.bones["hips"].location.y = -0.05
    key_turns(figure, "hips", {1: 0.05})
    before = judge.matrices(figure, [1])
    take = api.reach(figure, OPEN, hand="R", frame=1)
    assert not is_last_resort(take)
    np.testing.assert_allclose(judge.matrices(figure, [1]), before, atol=2e-3)


def test_a_handle_that_turns_its_foot_about_other_axes_is_corrected(figure):
    control_rigs.with_ik(figure)
    with rigs.editing(figure) as bones:
        bones["foot.L goal"].roll += 0.25
        bones["foot.L goal"].parent = None
    copying = figure.pose.bones["foot.L"].constraints[0]
    copying.owner_space = copying.target_space = "LOCAL_WITH_PARENT"
    figure.data.bones["foot.L"].use_inherit_rotation = False
    take = api.walk(figure, GOAL)
    assert not is_last_resort(take)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)


def test_a_foot_that_cannot_be_turned_is_released_without_its_legs_ik(figure):
    control_rigs.with_ik(figure)
    figure.pose.bones["foot.L"].constraints[0].invert_x = True
    takes = [api.walk(figure, GOAL), api.relax(figure)]
    switched = {curve.group.name for curve in judge.curves(takes[1].action) if "constraints" in curve.data_path}
    assert switched == {"foot.L"}
    judge.assert_walks(figure, takes[0], [bpy.data.objects["Floor"]], goal=GOAL)


def test_a_bone_between_the_pelvis_and_a_connected_thigh_is_no_control(figure):
    with rigs.editing(figure) as bones:
        for side in "LR":
            rigs.insert(bones, f"hip.{side}", "", bones["hips"].head, [f"thigh.{side}"])
            bones[f"hip.{side}"].tail, bones[f"thigh.{side}"].use_connect = bones[f"thigh.{side}"].head, True
    control_rigs.with_ik(figure)
    take = api.walk(figure, GOAL)
    assert not is_last_resort(take)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)


def test_a_limb_whose_handle_depends_on_it_is_right_after_a_jump_in_time(figure):
    control_rigs.with_ik(figure)
    constrain(figure, "foot.L handle", "LIMIT_DISTANCE", "thigh.L", distance=1.0)
    take = api.walk(figure, GOAL)
    assert is_last_resort(take)
    judge.go(take.frame_start)
    at = judge.joints(figure, [take.frame_end])
    assert np.allclose(at["foot.L"][0, :2], GOAL[:2], atol=0.25)
