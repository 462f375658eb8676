"""The operators, called as a script calls them."""

import bpy
import judge
import pytest
import scenes
from scenes import OPEN, SHELF

from waypose import api
from waypose.addon import notes

pytestmark = pytest.mark.blender_data


def test_the_operators_do_what_the_api_does(figure):
    scenes.add("Target", location=OPEN)
    keys = judge.keys(api.reach(figure, "Target", hand="L", arrive=50, seed=2, frame=5).action)
    assert bpy.ops.waypose.clear() == {"FINISHED"} and not bpy.data.actions
    assert bpy.ops.waypose.reach(character="Mannequin Skin", target="Target", hand="L", arrive=50, seed=2, frame=5) == {
        "FINISHED"
    }
    assert judge.keys(figure.animation_data.action) == keys
    bpy.ops.waypose.reach(location=SHELF)
    assert figure.animation_data.action.frame_range[1] > 65
    for operator in (
        bpy.ops.waypose.relax,
        bpy.ops.waypose.simplify,
        bpy.ops.waypose.push_to_nla,
        bpy.ops.waypose.bone_map,
    ):
        assert operator() == {"FINISHED"}
    assert figure.waypose.bones.forearm_r == "forearm.R" and len(figure.animation_data.nla_tracks) == 1
    figure.waypose.limits.knee = (0, 1)
    bpy.ops.waypose.reset_limits()
    assert figure.waypose.limits.knee[1] > 2


def test_a_request_is_one_undo_step(figure):
    bpy.ops.ed.undo_push()
    for target in (OPEN, SHELF):
        bpy.ops.waypose.reach("EXEC_DEFAULT", True, location=target)
    both = bpy.data.actions[0].frame_range[1]
    bpy.ops.ed.undo()
    assert bpy.data.actions[0].frame_range[1] < both
    bpy.ops.ed.undo()
    assert not bpy.data.actions


def test_a_refusal_is_reported_and_marked(figure):
    with pytest.raises(RuntimeError, match="out of reach"):
        bpy.ops.waypose.reach(location=(0, -9, 1))
    assert notes.current.refusal.where == (0, -9, 1)
    with pytest.raises(RuntimeError, match="`target`"):
        bpy.ops.waypose.reach()
    bpy.ops.waypose.relax()
    assert notes.current.refusal is None


def test_greyed_buttons_say_why(blender):
    with pytest.raises(RuntimeError, match="no character"):
        bpy.ops.waypose.reach(location=OPEN)
    bpy.ops.waypose.add_mannequin()
    with pytest.raises(RuntimeError, match="Nothing has been planned"):
        bpy.ops.waypose.clear()


def test_the_demo_scene_leaves_the_users_alone(figure):
    scene, objects = bpy.context.scene, bpy.context.scene.objects.keys()
    bpy.ops.waypose.demo_scene()
    assert bpy.context.scene != scene and scene.objects.keys() == objects
    assert bpy.ops.waypose.reach(target="Target") == {"FINISHED"}
