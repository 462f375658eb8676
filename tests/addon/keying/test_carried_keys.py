"""Animation that the user had before is carried along to where a character, a prop or an object arrives."""

import bpy
import handling
import judge
import numpy as np
import pytest
import rigs
import scenes
from mathutils import Quaternion
from own_keys import assert_plays, assert_stands, kinds, states, turns, wave

from waypose import api
from waypose.addon.shot import watching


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
        rigs.into_nla(figure)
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
