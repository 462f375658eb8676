"""The user's keys between and after planned motions go on playing, wherever and whenever those end."""

import json
from dataclasses import replace

import bpy
import handling
import judge
import numpy as np
import pytest
import rigs
import scenes
from mathutils import Quaternion

from waypose import api
from waypose.addon import notes, records
from waypose.addon.shot import watching
from waypose.shots import files

ARM = "upper_arm.R"


def wave(armature, first, name=ARM):
    """Key a bone by hand to turn and come back over 40 frames, on top of what plays."""
    bone, keys = armature.pose.bones[name], {}
    for offset, angle in ((0, 0), (20, 0.9), (40, 0)):
        judge.go(first + offset)
        keys[first + offset] = bone.rotation_quaternion @ Quaternion((1, 0, 0), angle)
    for frame, bone.rotation_quaternion in keys.items():
        bone.keyframe_insert("rotation_quaternion", frame=frame)
    judge.go(1)


def turns(armature, span, name=ARM):
    """A bone's own rotation on some frames."""
    found = []
    for frame in span:
        judge.go(frame)
        found.append(np.array(armature.pose.bones[name].matrix_basis.to_3x3()))
    return np.array(found)


def assert_plays(armature, span, before, name=ARM):
    np.testing.assert_allclose(turns(armature, span, name), before, atol=2e-3)


def kinds(performer):
    return [step.kind for step in api.steps(performer)]


def states():
    return {step.state for step in api.shot().steps}


def assert_stands(armature, frame, place, angle=None):
    stance, facing = judge.stance(armature, frame)
    assert np.allclose(stance[:2], place, atol=0.06)
    assert angle is None or abs((facing - angle + 180) % 360 - 180) < 8


def walk_and_wave(figure):
    mark = scenes.add("Mark", None, (0, -2, 0))
    bpy.ops.waypose.walk(character=figure.name, target="Mark")
    first = api.shot().frame_end + 12
    wave(figure, first)
    span = range(first, first + 41, 4)
    return mark, span, turns(figure, span)


@pytest.mark.blender_data
def test_keys_between_two_buttons_become_a_step_that_outlives_planning_again(figure):
    mark, span, waved = walk_and_wave(figure)
    bpy.ops.waypose.walk(character=figure.name, location=(2, -4, 0))
    assert kinds(figure) == ["walk", "own_keys", "walk"] and states() == {"planned"}
    assert api.shot().steps[2].frame_start == span[-1] + 1 and api.plan_shot().planned == ()
    assert_plays(figure, span, waved)

    mark.location, mark.rotation_euler.z = (0.5, -1.2, 0), 1.0  # sooner, so the keys stay on their frames
    scenes.update()
    shot = api.plan_shot()
    assert_plays(figure, span, waved)
    assert_stands(figure, span[5], (0.5, -1.2), np.degrees(1.0))
    assert_stands(figure, shot.frame_end, (2, -4))

    mark.location.y = -5  # later, so they are put off
    scenes.update()
    shot = api.plan_shot()
    late = shot.steps[1].frame_end - span[-1] - 1
    assert late > 30 and f"{late} frames later" in " ".join(shot.messages) and states() == {"planned"}
    assert_plays(figure, np.add(span, late), waved)
    assert judge.footing(figure, range(1, shot.frame_end), [bpy.data.objects["Floor"]])[0] < 0.004

    mark.location.y = -1.2
    scenes.update()
    api.plan_shot()
    assert_plays(figure, span, waved)
    assert not [action for action in bpy.data.actions if "Edited" in action.name]


def test_a_step_with_a_later_start_waits_after_the_keys_and_gives_way_to_them(figure):
    mark, span, waved = walk_and_wave(figure)
    api.add_step(figure, "walk", (2, -4, 0), frame=span[-1] + 20)
    assert api.plan_shot().steps[2].footfalls[0].frame > span[-1] + 20
    assert_plays(figure, span, waved)
    mark.location.y = -6
    scenes.update()
    _, own, last = api.plan_shot().steps
    assert last.frame_start == own.frame_end
    assert_plays(figure, np.add(span, own.frame_end - span[-1] - 1), waved)


def test_keys_set_in_the_wait_before_a_step_are_kept_too(figure):
    mark = scenes.add("Mark", None, (0, -2, 0))
    api.add_step(figure, "walk", mark), api.add_step(figure, "walk", (2, -3, 0), frame=200)
    api.plan_shot()
    for curve in judge.curves(figure.animation_data.action):
        for key in [key for key in curve.keyframe_points if ARM in curve.data_path and 130 < key.co.x < 170][::-1]:
            curve.keyframe_points.remove(key)
    wave(figure, 130)
    waved = turns(figure, span := range(130, 171, 4))
    assert api.plan_shot().planned == () and kinds(figure) == ["walk", "own_keys", "walk"]
    mark.location.x = 0.6
    scenes.update()
    api.plan_shot()
    assert_plays(figure, span, waved)
    assert_stands(figure, 150, (0.6, -2))


def test_editing_the_keys_again_and_removing_their_step(figure):
    mark, span, _ = walk_and_wave(figure)
    api.add_step(figure, "wait", seconds=0.3)
    api.plan_shot()
    wave(figure, span[0], "head")
    waved, nodded = turns(figure, span), turns(figure, span, "head")
    mark.location.x = 0.3
    scenes.update()
    assert [step.step.kind for step in api.plan_shot().steps] == ["walk", "own_keys", "wait"]
    assert_plays(figure, span, waved), assert_plays(figure, span, nodded, "head")
    assert_stands(figure, 1, (0, 0))
    api.remove_step(figure, 3), api.remove_step(figure, 2)
    shot = api.plan_shot()
    assert shot.frame_end < span[5] and "Edited Take" in shot.messages[0]
    assert np.ptp(turns(figure, span), axis=0).max() < 1e-5
    kept = judge.keys(next(action for action in bpy.data.actions if "Edited" in action.name))
    assert span[5] in [key[0] for key in kept[f'pose.bones["{ARM}"].rotation_quaternion', 1]]


def test_a_script_goes_on_after_the_keys_and_a_start_before_them_takes_them_along(figure):
    end = api.walk(figure, (0, -2, 0)).frame_end
    wave(figure, end + 60)
    waved = turns(figure, span := range(end + 60, end + 101, 4))
    assert api.walk(figure, (2, -2, 0)).frame_start == end + 101
    assert_plays(figure, span, waved)
    api.walk(figure, (-1.5, -1, 0), frame=1)
    assert_plays(figure, span, waved)
    assert_stands(figure, span[-1], (-1.5, -1))
    assert "Edited Take" in api.relax(figure, frame=end + 80).messages[0]


@pytest.mark.parametrize("is_keyed_first", [False, True])
def test_a_motion_starts_after_keys_in_a_pushed_take_or_over_it(figure, is_keyed_first):
    end = api.walk(figure, (0, -2, 0)).frame_end
    for act in (lambda: api.push_to_nla(figure), lambda: wave(figure, end + 10))[:: -1 if is_keyed_first else 1]:
        act()
    waved = turns(figure, span := range(end + 10, end + 51, 4))
    assert api.walk(figure, (2, -2, 0)).frame_start == end + 51
    assert_plays(figure, span, waved)


def test_a_whole_pose_that_is_keyed_once_is_reached_from_wherever_the_walk_ends(figure):
    mark = scenes.add("Mark", None, (0, -2, 0))
    bpy.ops.waypose.walk(character=figure.name, target="Mark")
    judge.go(frame := api.shot().frame_end + 30)
    for name in (ARM, "spine", "thigh.L"):
        figure.pose.bones[name].rotation_quaternion @= Quaternion((1, 0, 0), -0.3)
    for bone in figure.pose.bones:
        for name in ("location", "rotation_quaternion", "scale"):
            bone.keyframe_insert(name, frame=frame)
    watching.refresh()
    assert notes.current.new_keys[figure.name][1] == frame + 1
    posed = {name: turns(figure, [frame], name) for name in (ARM, "spine", "thigh.L")}
    bpy.ops.waypose.wait(character=figure.name, seconds=0.3)
    mark.location.x, mark.rotation_euler.z = 0.4, -0.7
    scenes.update()
    own = api.plan_shot().steps[1]
    for name, before in posed.items():
        assert_plays(figure, [own.frame_end - 1], before, name)
    assert_stands(figure, own.frame_start + 5, (0.4, -2), np.degrees(-0.7))
    assert judge.jolt(figure, range(own.frame_start - 5, own.frame_end - 2))[0] < 30


def test_noise_that_is_added_to_the_users_step_outlives_planning_again(figure):
    mark, span, _ = walk_and_wave(figure)
    bpy.ops.waypose.wait(character=figure.name, seconds=0.3)
    curve = next(
        c for c in judge.curves(figure.animation_data.action) if '"head"' in c.data_path and c.array_index == 1
    )
    noise = curve.modifiers.new("NOISE")
    noise.use_restricted_range, noise.frame_end, noise.frame_start, noise.strength = True, span[-2], span[2], 0.2
    figure.animation_data.action.update_tag()
    shaken = turns(figure, span[2:], "head")
    mark.location.y = -1.5
    scenes.update()
    api.plan_shot()
    assert_plays(figure, span[2:], shaken, "head")


def test_a_shot_file_finds_the_users_step_in_another_place_or_says_that_it_has_no_keys(figure, tmp_path):
    _, span, waved = walk_and_wave(figure)
    api.plan_shot(), api.export_shot(path := tmp_path / "shot.toml")
    api.import_shot(
        replace(files.read(path), characters={figure.name: (api.Step("wait", seconds=0.1), *api.steps(figure))})
    )
    late = api.plan_shot().frame_end - span[-1] - 1
    assert_plays(figure, np.add(span, late), waved)
    api.clear(figure), api.import_shot(path)
    assert "no keys for it" in api.plan_shot().messages[0] and kinds(figure) == ["walk"]


def test_a_motion_says_when_it_covers_a_movement_in_the_users_action(figure):
    wave(figure, 40)
    assert "from frame 40 on give way" in api.walk(figure, (0, -2, 0), frame=1).messages[0]


def test_a_refusal_leaves_the_keys_and_the_list_as_they_were(figure):
    _, span, waved = walk_and_wave(figure)
    judge.refusal(api.walk, figure, (0, -30, 0))
    assert kinds(figure) == ["walk"]
    assert_plays(figure, span, waved)


def test_keys_on_other_bones_outlive_planning_the_first_step_again(figure):
    rigs.extras(figure)
    mark = scenes.add("Mark", None, (0, -2, 0))
    api.add_step(figure, "walk", mark)
    api.plan_shot()
    wave(figure, 20, "eyeL")
    looked = turns(figure, span := range(20, 61, 4), "eyeL")
    mark.location.x = 1
    scenes.update()
    assert_stands(figure, api.plan_shot().frame_end, (1, -2))
    assert_plays(figure, span, looked, "eyeL")
    assert kinds(figure) == ["walk"] and states() == {"planned"}


def into_nla(armature):
    animation = armature.animation_data
    animation.nla_tracks.new().strips.new("Own", 1, animation.action)
    animation.action = None


@pytest.mark.parametrize(
    ("travel", "mode", "is_stacked"),
    [("auto", "QUATERNION", False), ("hips", "XYZ", False), ("object", "QUATERNION", False), ("auto", "XYZ", True)],
)
@pytest.mark.blender_data
def test_later_keys_are_carried_to_where_a_walk_arrives(figure, travel, mode, is_stacked):
    hips = figure.pose.bones["hips"]
    hips.rotation_mode = mode
    rigs.sway(figure, last=260, amount=0.1)
    for frame, ahead, turn in ((1, 0, 0), (200, 0, 0), (240, 0.05, 0.1)):
        hips.location.x, hips.rotation_euler.y, hips.rotation_quaternion.y = ahead, turn, turn / 2
        for name in ("location", "rotation_euler" if mode == "XYZ" else "rotation_quaternion"):
            hips.keyframe_insert(name, frame=frame)
    if is_stacked:
        into_nla(figure)
    span, names = np.arange(170, 262, 3.5 - 0.5 * is_stacked), ["hips", "head", "hand.R", "hand.L", "foot.L"]
    before = judge.matrices(figure, span, names)
    judge.go(1)
    take = api.walk(figure, (1.5, -2, 0), facing=2.0, travel=travel)
    moves = judge.matrices(figure, span, names) @ np.linalg.inv(before)
    np.testing.assert_allclose(moves, np.broadcast_to(moves[0, 0], moves.shape), atol=2e-3)
    assert_stands(figure, 180, (1.5, -2), np.degrees(2.0))
    blend = range(take.frame_end - 2, take.frame_end + 45)
    assert judge.jolt(figure, blend)[0] < 25 and judge.footing(figure, blend, [bpy.data.objects["Floor"]])[0] < 0.004
    assert not take.unresolved


def test_keys_that_a_longer_walk_covered_come_back(figure):
    wave(figure, 130)
    waved, mark = turns(figure, span := range(130, 171, 4)), scenes.add("Mark", None, (0, -7, 0))
    api.add_step(figure, "walk", mark)
    assert api.plan_shot().frame_end > 171
    mark.location.y = -1.5
    scenes.update()
    api.plan_shot()
    assert_plays(figure, span, waved)
    api.add_step(figure, "walk", (2, -2, 0), frame=200)
    assert [step.step.kind for step in api.plan_shot().steps] == ["walk", "own_keys", "walk"]
    assert_plays(figure, span, waved)
    assert states() == {"planned"} and api.plan_shot().planned == ()


def test_an_object_that_the_user_moves_later_goes_on_from_the_walk(figure):
    scenes.key_path(figure, {150: (0, 0, 0), 180: (0, -1, 0)})
    api.walk(figure, (2, 0, 0), facing=np.pi / 2)
    assert_stands(figure, 150, (2, 0), 90), assert_stands(figure, 180, (3, 0), 90)


def test_a_repaired_animation_is_what_plays_after_a_walk(figure):
    rigs.sway(figure, last=240, amount=0.03)
    judge.go(200)
    hand = np.array(figure.matrix_world @ figure.pose.bones["hand.R"].head)
    post = scenes.box("Post", hand - (0.03, 0.03, 0.1), hand + (0.03, 0.03, -0.02))
    scenes.key_path(post, {170: post.location + Quaternion().axis * -1, 200: post.location.copy(), 230: (-3, 0, 1)})
    plain = turns(figure, span := range(185, 215, 2))
    api.repair(figure, 150, 240)
    repaired = turns(figure, span)
    assert np.abs(repaired - plain).max() > 0.02
    api.walk(figure, (2, -1, 0), frame=1)
    assert_plays(figure, span, repaired)


@pytest.mark.parametrize("mode", ["REPEAT", "MIRROR"])
@pytest.mark.blender_data
def test_cycles_go_on_long_after_the_scene_ends(figure, mode):
    for curve in judge.curves(rigs.sway(figure, last=40)):
        curve.modifiers.new("CYCLES").mode_after = mode
    span = np.concatenate([np.arange(240, 290, 3), np.arange(9000, 9040, 3)])
    before = turns(figure, span)
    judge.go(1)
    api.walk(figure, (0, -2, 0))
    take = api.reach(figure, (-0.3, -2.5, 1.25))
    assert_plays(figure, span, before)
    assert_stands(figure, 9000, (0, -2))
    assert take.action.frame_range[1] == bpy.context.scene.frame_end  # which is what exporters sample

    bpy.context.scene.frame_end = 30_000
    watching.refresh()  # as the window does once the user pauses
    assert_plays(figure, span + 24_000, before)
    assert_stands(figure, 30_000, (0, -2))
    assert take.action.frame_range[1] == 30_000


def test_later_keys_play_with_the_prop_in_hand(figure):
    scenes.table()
    can = handling.can((-0.2, -0.55, 0.78))
    wave(figure, 200, "head"), wave(figure, 200, "spine")
    nodded = turns(figure, span := range(200, 241, 4), "head")
    take = api.pick_up(figure, can, hand="R", frame=1)
    fist = turns(figure, [take.frame_end], "index_1.R")
    assert_plays(figure, span, nodded, "head")
    assert handling.slip(figure, "R", can, take.events["grasp"], 250) < 0.002
    assert_plays(figure, [220], fist, "index_1.R")


def test_a_props_later_keys_play_where_it_is_put_down(figure):
    scenes.table()
    can = handling.can((-0.2, -0.55, 0.78))
    here = can.location.copy()
    scenes.key_path(can, {300: here, 320: (here.x, here.y, here.z + 0.2)})
    api.pick_up(figure, can, hand="R")
    api.put_down(figure, (0.15, -0.55, 0.78))
    assert np.allclose(handling.base(can, 300), (0.15, -0.55, 0.78), atol=0.003)
    assert np.allclose(handling.base(can, 320), (0.15, -0.55, 0.98), atol=0.003)


def test_keys_on_a_prop_that_has_been_put_down_outlive_planning_again(figure):
    scenes.table()
    can, spot = handling.can((-0.2, -0.55, 0.78)), scenes.add("Spot", None, (0.15, -0.55, 0.78))
    api.add_step(figure, "pick_up", can), api.add_step(figure, "put_down", spot)
    judge.go(api.plan_shot().frame_end)
    here = can.location.copy()
    scenes.key_path(can, {300: here, 320: (here.x, here.y, here.z + 0.2)})
    for everything in (False, True):
        spot.location.x += 0.05
        scenes.update()
        api.plan_shot(everything=everything)
        assert np.allclose(handling.base(can, 320), np.add(spot.location, (0, 0, 0.2)), atol=0.003)


@pytest.mark.parametrize("first", [200, 20], ids=["later", "under way"])
def test_an_objects_later_keys_go_on_from_its_goal(blender, first):
    crate, goal = scenes.box("Crate", (-0.2, -0.2, 0), (0.2, 0.2, 0.4)), scenes.add("Goal", None, (0, -2, 0.2))
    goal.rotation_euler.z = np.pi / 2
    scenes.key_line(crate, {first: (0, 0, 0.2), 260: (1, 0, 0.2)})
    end = api.move(crate, goal).frame_end
    places = handling.path(crate, range(end, 262))[:, :3, 3]
    travelled = 1 if first > end else (260 - end - 12) / (260 - first)
    assert np.allclose(places[[0, -1]], [(0, -2, 0.2), (0, travelled - 2, 0.2)], atol=0.005)
    assert first > end or np.abs(np.diff(places[:60], 2, axis=0)).max() < 5e-4


def test_keys_between_two_moves_become_a_step(blender):
    crate, goal = scenes.box("Crate", (-0.2, -0.2, 0), (0.2, 0.2, 0.4)), scenes.add("Goal", None, (0, -2, 0.2))
    bpy.ops.waypose.move(object="Crate", target="Goal")
    end = api.shot().frame_end
    scenes.key_path(crate, {end + 10: (0, -2, 0.2), end + 20: (0, -2, 1), end + 30: (0, -2, 0.2)})
    bpy.ops.waypose.move(object="Crate", location=(3, -2, 0.2))
    assert kinds(crate) == ["move", "own_keys", "move"]
    goal.location = (1, -1, 0.2)
    scenes.update()
    assert np.allclose(handling.path(crate, [api.plan_shot().frame_end])[0, :3, 3], (3, -2, 0.2), atol=1e-3)
    assert np.allclose(handling.path(crate, [end + 20])[0, :3, 3], (1, -1, 1), atol=1e-3)


def test_carried_keys_that_hit_something_are_listed(figure):
    wave(figure, 150)
    scenes.box("Wall", (-0.6, -3, 0), (-0.5, -1, 2))
    take = api.walk(figure, (0, -2, 0), facing=0)
    assert {finding.obstacle for finding in take.unresolved} == {"Wall"} and "'Wall'" in take.messages[-1]


def test_a_control_rigs_keys_are_carried_along(blender):
    scenes.floor()
    rig, mark = scenes.rigify(), scenes.add("Mark", None, (0, -1, 0))
    bpy.ops.waypose.walk(character=rig.name, target="Mark")
    first, control = api.shot().frame_end + 10, rig.pose.bones["hand_ik.R"]
    judge.go(first)
    for offset, move in ((0, 0), (15, -0.2), (30, 0.2)):
        matrix = control.matrix.copy()
        matrix.translation.y += move
        matrix.translation.z -= move
        control.matrix = matrix
        scenes.update()
        control.keyframe_insert("location", frame=first + offset)

    def reach(start):
        places = judge.matrices(rig, [start, start + 15], ["ORG-spine", "ORG-hand.R"])
        return np.diff((np.linalg.inv(places[:, 0]) @ places[:, 1])[:, :3, 3], axis=0)

    before = reach(first)
    mark.location.x, mark.rotation_euler.z = 0.5, 1.0
    scenes.update()
    own = api.plan_shot().steps[1]
    np.testing.assert_allclose(reach(own.frame_end - 31), before, atol=0.02)
    assert_stands(rig, own.frame_end, (0.5, -1))


@pytest.mark.blender_data
def test_keys_after_a_walk_in_a_record_of_version_1_are_found(figure):
    take = api.walk(figure, (0, -2, 0))
    stored = json.loads(take.action[records.RECORD])
    old = {name: stored[name] for name in ("slot", "playback", "had_animation", "pose", "motions", "checksum")}
    take.action[records.RECORD] = json.dumps(old | {"version": 1})
    del take.action[records.DIGEST]
    wave(figure, take.frame_end + 10)
    waved = turns(figure, span := range(take.frame_end + 10, take.frame_end + 51, 4))
    assert api.walk(figure, (2, -2, 0)).frame_start > span[-1]
    assert_plays(figure, span, waved)
