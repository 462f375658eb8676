"""The user's animation is safe, and ours joins it."""

import json

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from judge import assert_sound, refusal
from rigs import into_nla
from scenes import LOWER_SHELF, OPEN, SHELF

from waypose import api

MODES = ("XYZ", "ZXY", "AXIS_ANGLE", "QUATERNION", "YZX")
AFTER = np.arange(121, 190, 1.5)


def under_a_face_action(armature):
    into_nla(armature)
    for frame, amount in ((1, 0.0), (200, 0.02)):
        armature.pose.bones["eyeL"].location.x = amount
        armature.pose.bones["eyeL"].keyframe_insert("location", frame=frame)
    judge.go(1)


def cyclic(armature):
    for curve in judge.curves(armature.animation_data.action):
        for key in list(curve.keyframe_points)[:2:-1]:
            curve.keyframe_points.remove(key)
        curve.modifiers.new("CYCLES")
    judge.go(1)


def posed_under_nla(armature):
    into_nla(armature)
    armature.pose.bones["forearm.L"].rotation_quaternion = (0.98, 0.2, 0, 0)


@pytest.mark.parametrize("form", [None, into_nla, under_a_face_action, cyclic, posed_under_nla])
@pytest.mark.blender_data
def test_the_users_keys_play_before_and_after(figure, form):
    rigs.extras(figure)
    action = rigs.sway(figure, last=200)
    if form:
        form(figure)
    names, whole = figure.pose.bones.keys(), np.concatenate([np.arange(1, 31), np.arange(145, 200, 2)])
    scenes.update()
    state, keys, before = judge.state(), judge.keys(action), judge.matrices(figure, whole, names)
    judge.go(1)
    takes = [api.reach(figure, OPEN, hand="R", frame=30), api.reach(figure, (0.3, -0.5, 1.5), hand="L")]
    assert takes[1].frame_start == takes[0].frame_end and bpy.context.scene.frame_current == 1
    np.testing.assert_allclose(judge.matrices(figure, whole, names), before, atol=2e-5)
    assert_sound(figure, takes, target=(0.3, -0.5, 1.5))
    acceleration, spin = judge.jolt(figure, range(20, 160))
    assert acceleration < 15 and spin < 400 and judge.keys(action) == keys
    judge.go(1)
    api.clear(figure)
    assert judge.state() == state


@pytest.mark.parametrize("shift", range(len(MODES)))
def test_every_rotation_mode_joins_without_a_flip(figure, shift):
    for number, bone in enumerate(figure.pose.bones):
        bone.rotation_mode = MODES[(number + shift) % len(MODES)]
    for curve in judge.curves(rigs.sway(figure, last=200)):  # the same rotations, spelt awkwardly
        for key in curve.keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.y = point.y + 2 * np.pi if "euler" in curve.data_path else -point.y
    modes, before = [bone.rotation_mode for bone in figure.pose.bones], judge.matrices(figure, AFTER)
    take = api.reach(figure, (-0.4, -0.2, 1.9), hand="R", frame=25)
    assert_sound(figure, [take], target=(-0.4, -0.2, 1.9))
    assert judge.jolt(figure, range(20, 130))[1] < 500 and modes == [bone.rotation_mode for bone in figure.pose.bones]
    np.testing.assert_allclose(judge.matrices(figure, AFTER), before, atol=2e-5)


def test_the_velocity_goes_on_where_we_join(figure):
    rigs.sway(figure, last=40, amount=0.3)
    api.reach(figure, OPEN, hand="R", frame=31)
    before, after = np.diff(judge.joints(figure, [30, 31, 32])["hand.L"], axis=0)
    assert np.linalg.norm(before) > 0.01 and np.linalg.norm(after - before) < 0.15 * np.linalg.norm(before)


def test_the_face_keeps_its_animation(figure):
    rigs.extras(figure)
    for frame in (1, 15, 60):
        figure.pose.bones["eyeL"].scale.z = 1 / frame
        figure.pose.bones["eyeL"].keyframe_insert("scale", frame=frame)
    judge.go(1)
    keys = judge.keys(figure.animation_data.action)
    take = api.reach(figure, OPEN)
    assert keys.items() <= judge.keys(take.action).items()
    judge.go(100)
    assert judge.gap(figure, OPEN) < 0.005


def test_keys_that_the_user_adds_to_a_take_are_blended_back_into(figure):
    api.reach(figure, OPEN, hand="R")
    head = figure.pose.bones["head"]
    head.rotation_quaternion = (0.95, 0, 0.31, 0)
    head.keyframe_insert("rotation_quaternion", frame=200)
    before = judge.matrices(figure, [150, 200])
    api.reach(figure, (-0.5, -0.3, 1.6), hand="R")
    np.testing.assert_allclose(judge.matrices(figure, [150, 200]), before, atol=2e-5)


def test_the_way_back_to_later_keys_avoids_the_scene(figure):
    furniture = scenes.bookcase()
    rigs.sway(figure, last=200, amount=0.05)
    take = api.reach(figure, SHELF, hand="R", frame=10)
    assert judge.depth(figure, range(take.frame_end, take.frame_end + 45), furniture) < 0.004


def test_keys_that_walk_off_go_on_from_a_reach_and_a_moving_object_is_refused(figure):
    hips = figure.pose.bones["hips"]
    for frame, ahead in ((1, 0), (20, 0), (80, 3)):
        hips.location.z = ahead
        hips.keyframe_insert("location", frame=frame)
    judge.go(1)
    span = np.arange(75, 85)
    before, take = judge.joints(figure, span)["hips"], api.reach(figure, OPEN, frame=1)
    after = judge.joints(figure, span)["hips"]
    np.testing.assert_allclose(np.diff(after, axis=0), np.diff(before, axis=0), atol=1e-4)
    assert np.linalg.norm(after[0, :2]) < 0.3 < 2 < np.linalg.norm(before[0, :2])
    assert judge.jolt(figure, range(1, take.frame_end + 45))[0] < 36  # the least peak of a captured walk
    api.clear(figure)
    figure.animation_data_clear()
    hips.location.z = 0
    judge.go(1)
    scenes.key_path(figure, {10: (0, 0, 0), 60: (2, 0, 0)})
    assert_sound(figure, [api.reach(figure, OPEN)], target=OPEN)  # the object is held still meanwhile
    api.clear(figure)
    limit = figure.constraints.new("LIMIT_LOCATION")
    assert "cannot stay planted" in str(refusal(api.reach, figure, OPEN))
    figure.constraints.remove(limit)
    assert_sound(figure, [api.reach(figure, np.add(OPEN, (2, 0, 0)), frame=60)], target=np.add(OPEN, (2, 0, 0)))


def test_a_start_in_a_planned_stride_is_refused(figure):
    api.walk(figure, (0, -3, 0))
    assert "foot is moving" in str(refusal(api.reach, figure, (-0.2, -1.3, 1.3), frame=40))


def test_planning_from_inside_replaces_the_rest(figure):
    api.reach(figure, OPEN, hand="R"), api.relax(figure)
    before = judge.matrices(figure, range(1, 16))
    take = api.reach(figure, (-0.5, -0.3, 1.6), hand="R", frame=15)
    np.testing.assert_allclose(judge.matrices(figure, range(1, 16)), before, atol=2e-5)
    assert take.action.frame_range[1] == take.frame_end == api.relax(figure).frame_start
    assert judge.jolt(figure, range(1, take.frame_end))[0] < 20


def test_a_pose_that_is_not_keyed_is_kept_and_given_back(figure):
    figure.pose.bones["forearm.L"].rotation_quaternion = (0.9, 0.43, 0, 0)
    other = scenes.box("Other", (2, 2, 0), (3, 3, 1))
    scenes.key_path(other, {1: (2, 2, 0), 50: (2, 3, 0)})
    other.location.z = 5
    scenes.update()
    state = judge.state()
    start = np.array(figure.pose.bones["hand.L"].matrix)
    api.reach(figure, OPEN, hand="R")
    np.testing.assert_allclose(figure.pose.bones["hand.L"].matrix, start, atol=1e-5)
    assert other.location.z == 5
    api.clear(figure)
    assert judge.state() == state


def test_a_refusal_leaves_an_existing_take_as_it_was(figure):
    take = api.reach(figure, OPEN, hand="R")
    for curve in figure.pose.bones["head"].driver_add("rotation_quaternion"):
        curve.driver.expression = "1" if curve.array_index == 0 else "0"
    scenes.update()
    assert refusal(api.reach, figure, (0.6, -0.2, 0.7)).status == "unsupported_rig"
    assert figure.animation_data.action == take.action


@pytest.mark.blender_data
def test_a_shared_action_and_a_duplicated_take_stay_apart(figure):
    action, twin = rigs.sway(figure, last=20), scenes.add("Twin", figure.data, (3, 0, 0))
    twin.animation_data_create().action = action
    twin.animation_data.action_slot = action.slots.new("OBJECT", "Twin")
    twin.pose.bones["head"].keyframe_insert("location", frame=1)
    take = api.reach(figure, OPEN)
    assert twin.animation_data.action == action and len(action.slots) == 2 and len(take.action.slots) == 1
    keys, twin.animation_data.action = judge.keys(take.action), take.action
    twin.animation_data.action_slot = take.action.slots[0]
    assert api.relax(twin).action != take.action and judge.keys(take.action) == keys


@pytest.mark.parametrize(("fps", "base", "first"), [(24, 1.001, 1001), (8, 1, -20), (120, 1, 0)])
def test_any_frame_rate_and_start(figure, fps, base, first):
    render = bpy.context.scene.render
    render.fps, render.fps_base = fps, base
    furniture, take = scenes.bookcase(), api.reach(figure, SHELF, frame=first)
    assert take.frame_start == first and 0.9 < (take.frame_end - first) * base / fps < 1.5
    assert judge.depth(figure, judge.frames(take), furniture, step=fps / 40) < 0.004
    judge.go(take.frame_end)
    assert judge.gap(figure, SHELF) < 0.005


@pytest.mark.blender_data
def test_simplified_keys_are_few_and_play_the_same(figure):
    furniture = scenes.bookcase()
    rigs.sway(figure, last=20, amount=0.05)
    takes = [api.reach(figure, LOWER_SHELF, frame=15), api.reach(figure, SHELF)]
    span = np.arange(1, takes[1].frame_end + 10)
    count, before = sum(map(len, judge.keys(takes[0].action).values())), judge.matrices(figure, span)[..., 3]
    action = api.simplify(figure, tolerance=0.01).action
    assert sum(map(len, judge.keys(action).values())) < 0.3 * count
    drift = np.linalg.norm(judge.matrices(figure, span)[..., 3] - before, axis=-1)
    assert drift.max() <= 0.01 and drift[:15].max() < 1e-5
    assert_sound(figure, takes, furniture, SHELF)
    assert_sound(figure, [api.reach(figure, LOWER_SHELF, frame=takes[1].frame_end - 12)], furniture, LOWER_SHELF)


def test_simplifying_refuses_what_now_collides(figure):
    assert "no planned motion" in str(refusal(api.simplify, figure))
    api.reach(figure, OPEN, hand="R")
    assert "tolerance" in str(refusal(api.simplify, figure, tolerance=0))
    scenes.box("Newcomer", (-0.6, -0.45, 1.0), (-0.1, -0.3, 1.1))
    assert "Newcomer" in str(refusal(api.simplify, figure))


@pytest.mark.parametrize("form", [None, into_nla])
@pytest.mark.blender_data
def test_a_pushed_take_plays_the_same_and_can_be_built_on_and_cleared(figure, form):
    rigs.sway(figure, last=200)
    if form:
        form(figure)
    state, first = judge.state(), api.reach(figure, OPEN, hand="R", frame=30)
    before = judge.matrices(figure, range(1, 200, 3))
    assert api.push_to_nla(figure).action == first.action and figure.animation_data.action is None
    np.testing.assert_allclose(judge.matrices(figure, range(1, 200, 3)), before, atol=2e-5)
    second = api.reach(figure, (-0.5, -0.3, 1.6), hand="R")
    assert_sound(figure, [first, second], target=(-0.5, -0.3, 1.6))
    judge.go(1)
    api.clear(figure)
    assert judge.state() == state and len(figure.animation_data.nla_tracks) == bool(form)


@pytest.mark.blender_data
def test_the_original_survives_saving_and_comes_back(figure, tmp_path):
    action = rigs.sway(figure, last=20)
    name, keys = action.name, judge.keys(action)
    end = api.reach(figure, OPEN).frame_end
    for _ in range(2):
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    assert api.relax("Mannequin").frame_start == end
    api.clear("Mannequin")
    assert bpy.data.actions.keys() == [name] and judge.keys(bpy.data.objects["Mannequin"].animation_data.action) == keys


def test_format_1_of_the_record_opens_and_others_are_refused(figure):
    take = api.reach(figure, OPEN).action
    stored = {"version": 1, "slot": "", "playback": {}, "had_animation": False, "pose": {}, "ranged": False}
    take["waypose"] = json.dumps(
        stored | {"motions": [{"kind": "reach", "start": 1, "end": 50, "until": 50, "paths": []}]}
    )
    assert api.relax(figure).frame_start == 50
    for record, words in (('{"version": 5}', "newer"), ("{", "damaged")):
        take["waypose"] = record
        assert words in str(refusal(api.relax, figure)) and words in str(refusal(api.clear, figure))


@pytest.mark.parametrize("kind", ["gltf", "fbx"])
@pytest.mark.blender_data
def test_the_motion_survives_export_and_import(figure, kind, tmp_path):
    take, path = (
        api.reach(figure, (-0.3, -0.6, 0.7), hand="R"),
        str(tmp_path / f"motion.{kind.replace('gltf', 'glb')}"),
    )
    span, names = judge.frames(take)[::4], ["hand.R", "head", "foot.L"]
    before = judge.matrices(figure, span, names)[..., 3]
    getattr(bpy.ops.export_scene, kind)(filepath=path)
    scenes.new_file()
    getattr(bpy.ops.import_scene, kind)(filepath=path)
    np.testing.assert_allclose(judge.matrices(bpy.data.objects["Mannequin"], span, names)[..., 3], before, atol=0.003)
