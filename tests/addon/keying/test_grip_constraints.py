"""A held prop stays in the grip whatever is done to the arm, and can itself be keyed and moved."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
from handling import can, slab
from mathutils import Quaternion
from posing import Poser

from waypose import api
from waypose.addon.animation.movers import AnimationDetector
from waypose.addon.keying.backup import restored_on_failure

ON_TABLE, FURTHER = (-0.2, -0.55, 0.78), (0.1, -0.55, 0.78)


@pytest.fixture
def prop(figure):
    scenes.table()
    return can(ON_TABLE)


def in_hand(armature, prop, bone="hand.R"):
    scenes.update()
    return np.array((armature.matrix_world @ armature.pose.bones[bone].matrix).inverted() @ prop.matrix_world)


def bend(armature, frame=None):
    """Bend the right elbow, and key that if a frame is given."""
    bone = armature.pose.bones["forearm.R"]
    bone.rotation_quaternion = bone.rotation_quaternion @ Quaternion((1, 0, 0), 0.5)
    if frame is not None:
        bone.keyframe_insert("rotation_quaternion", frame=frame)


def test_it_follows_an_unkeyed_pose_a_key_and_an_additive_layer(figure, prop):
    api.pick_up(figure, prop, hand="R")
    put = api.put_down(figure, FURTHER)
    judge.go(frame := put.events["release"] - 10)
    grip, places = in_hand(figure, prop), [prop.matrix_world.translation.copy()]

    def assert_followed():
        np.testing.assert_allclose(in_hand(figure, prop), grip, atol=1e-5)
        places.append(prop.matrix_world.translation.copy())
        assert (places[-1] - places[-2]).length > 0.05

    bend(figure)
    assert_followed()
    bend(figure, frame)
    judge.go(frame)
    assert_followed()
    frames = np.arange(1.0, put.frame_end, 0.5)[1::3]  # others plan round the path that is computed
    np.testing.assert_allclose(AnimationDetector().path_of(prop, frames), handling.path(prop, frames), atol=1e-4)
    api.push_to_nla(figure)
    figure.animation_data.action_blend_type = "COMBINE"
    judge.go(frame)
    bend(figure, frame)
    judge.go(frame)
    assert_followed()
    np.testing.assert_allclose(AnimationDetector().path_of(prop, frames), handling.path(prop, frames), atol=1e-4)
    assert handling.base(prop, put.frame_end) == pytest.approx(FURTHER, abs=0.003)


def test_riders_follow_too_and_the_users_keys_move_a_prop_in_the_hand(figure):
    scenes.table()
    tray, bottle = slab("Tray", (0, -0.6, 0.78), (0.4, 0.28, 0.02)), can((0.1, -0.66, 0.8), "Bottle")
    judge.go(end := api.pick_up(figure, tray).frame_end)
    before = [in_hand(figure, obj) for obj in (tray, bottle)]
    bend(figure)
    np.testing.assert_allclose([in_hand(figure, obj) for obj in (tray, bottle)], before, atol=1e-5)
    bottle.location.z += 0.1
    bottle.keyframe_insert("location", frame=end)
    judge.go(end)
    assert np.linalg.norm((in_hand(figure, bottle) - before[1])[:3, 3]) == pytest.approx(0.1, abs=1e-4)
    api.clear(figure)
    assert not tray.constraints and not bottle.constraints


def test_a_request_that_fails_gives_the_grip_back(figure, prop):
    end = api.pick_up(figure, prop, hand="R").frame_end
    before = handling.path(prop, range(1, end))
    with pytest.raises(KeyError), restored_on_failure([figure]):
        api.pick_up(figure, prop, hand="L", frame=1)
        raise KeyError
    assert [constraint.subtarget for constraint in prop.constraints] == ["hand.R"]
    np.testing.assert_allclose(handling.path(prop, range(1, end)), before, atol=1e-6)


def test_a_duplicate_of_the_character_holds_nothing_of_the_originals(figure, prop):
    api.pick_up(figure, prop, hand="R")
    bpy.context.scene.collection.objects.link(twin := figure.copy())
    assert api.holding(twin) == {}
    api.clear(twin)
    assert api.holding(figure) == {"R": prop} and len(prop.constraints) == 1


def test_a_prop_that_the_character_depends_on_is_baked_and_repair_keys_it_again(figure, prop):
    figure["near"] = 0.0
    figure.driver_add('["near"]').driver.variables.new().targets[0].id = prop
    pick = api.pick_up(figure, prop, hand="R")
    span = pick.events["grasp"], api.wait(figure, 1).frame_end
    assert not prop.constraints and handling.slip(figure, "R", prop, *span) < 0.002
    judge.go(middle := span[1] - 15)
    bend(figure, middle)
    (found,) = [one for one in api.check(figure, *span) if one.kind == "lost_grip"]
    assert (found.prop, found.bone, found.frame) == ("Can", "hand.R", middle)
    api.repair(figure, *span)
    assert not [one for one in api.check(figure, *span) if one.kind == "lost_grip"]


def test_moving_it_on_any_frame_moves_where_it_starts(figure, prop):
    api.add_step(figure, "pick_up", prop, hand="R")
    api.add_step(figure, "put_down", FURTHER)
    shot, start = api.plan_shot(), np.array(ON_TABLE)
    judge.go(shot.frame_end)
    prop.location.x -= 0.05  # and then the move is cancelled
    scenes.update()
    prop.location.x += 0.05
    scenes.update()
    judge.go(1)
    assert api.plan_shot().planned == ()
    for frame, leaves in ((shot.steps[1].frame_start, False), (shot.frame_end + 30, True)):
        judge.go(frame)
        prop.location.x -= 0.05
        scenes.update()
        if leaves:
            judge.go(frame + 5)
        assert len(api.plan_shot().planned) == 2 and api.plan_shot().planned == ()
        start[0] -= 0.05
        assert handling.base(prop, 1) == pytest.approx(start, abs=1e-4)
    scenes.update()
    assert handling.base(prop, api.shot().frame_end) == pytest.approx(FURTHER, abs=0.003)


def test_in_between_takes_a_held_prop_round_an_obstacle(figure, prop):
    start = api.pick_up(figure, prop, hand="R").frame_end
    judge.go(start)
    (poser := Poser(figure)).turn("upper_arm.R", "Z", -70)
    poser.key(end := start + 40)
    top = handling.base(prop, start + 20) + (0, 0, 0.14)
    lamp = slab("Lamp", top - (0, 0, 0.02), (0.03, 0.03, 0.05))
    assert handling.crossings(prop, range(start, end), [lamp])
    api.in_between(figure, start, end)
    assert not handling.crossings(prop, range(start, end), [lamp])
    assert handling.slip(figure, "R", prop, start, end) < 1e-4


def test_in_between_keeps_a_second_hand_on_and_the_grasp_as_it_is(figure):
    scenes.table()
    pick = api.pick_up(figure, crate := slab("Crate", (0, -0.55, 0.78), (0.34, 0.26, 0.28)))
    grasp, start = pick.events["grasp"], pick.frame_end
    judge.go(start)
    (poser := Poser(figure)).key(end := start + 20)
    poser.turn("forearm.L", "Z", 20)
    poser.key(start + 10)
    taken = judge.matrices(figure, [grasp])
    assert handling.slip(figure, "L", crate, start, end) > 0.05
    api.in_between(figure, grasp - 3, end)
    assert handling.slip(figure, "L", crate, start, end) < 0.005
    np.testing.assert_allclose(judge.matrices(figure, [grasp]), taken, atol=1e-4)


@pytest.mark.parametrize("ending", ["glb", "fbx"])
def test_the_edit_is_exported_with_the_defaults(figure, prop, tmp_path, ending):
    bend(figure, 1)
    figure.animation_data.action.name = "Idle"  # the glTF exporter plays all actions, in the order of their names
    frame = api.pick_up(figure, prop, hand="R").frame_end
    judge.go(frame)
    bend(figure, frame)
    place, file = handling.base(prop, frame), str(tmp_path / f"held.{ending}")
    enabled = bpy.context.preferences.addons.new()
    enabled.module = "waypose"
    try:
        (bpy.ops.export_scene.gltf if ending == "glb" else bpy.ops.export_scene.fbx)(filepath=file)
    finally:
        bpy.context.preferences.addons.remove(enabled)
    scenes.new_file()
    (bpy.ops.import_scene.gltf if ending == "glb" else bpy.ops.import_scene.fbx)(filepath=file)
    figure, prop = bpy.data.objects["Mannequin"], bpy.data.objects["Can"]
    assert handling.base(prop, frame + 3) == pytest.approx(place, abs=0.001)
    assert ending == "fbx" or prop.animation_data.action == figure.animation_data.action
