"""The user's keys that are set between and after steps go on playing, wherever and whenever those end."""

import json
from dataclasses import replace

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from mathutils import Quaternion
from own_keys import ARM, assert_plays, assert_stands, kinds, states, turns, wave

from waypose import api
from waypose.addon import notes
from waypose.addon.shot import watching
from waypose.addon.stored import records
from waypose.shots import files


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
    looked = turns(figure, [20, 40, 60], "eyeL")
    mark.location.x = 1
    scenes.update()
    assert_stands(figure, api.plan_shot().frame_end, (1, -2))
    eye = next(curve for curve in judge.curves(figure.animation_data.action) if "eyeL" in curve.data_path)
    assert_plays(figure, span := [key.co.x for key in eye.keyframe_points], looked, "eyeL")
    assert np.diff(span) == pytest.approx([20, 20], abs=5)
    assert kinds(figure) == ["walk"] and states() == {"planned"}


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
