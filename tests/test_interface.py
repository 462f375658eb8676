"""Operators, jobs, overlays and the command line."""

import inspect

import bpy
import judge
import numpy as np
import pytest
import scenes
from scenes import OPEN, SHELF

from waypose import api, operators, ui
from waypose.addon import jobs, notes
from waypose.addon.sidebar import choice
from waypose.ui import figures, menus

pytestmark = pytest.mark.blender_data


def request(figure, target=SHELF):
    return jobs.skills().reach(figure, target, hand="auto", align=False, arrive=None, seed=3, frame=None)


def test_a_job_in_slices_gives_the_same_keys(figure):
    scenes.bookcase()
    keys = judge.keys(api.reach(figure, SHELF, seed=3).action)
    api.clear(figure)
    job, stages = jobs.Job(request(figure)), []
    while not job.step(0):
        stages.append((job.progress.share, job.progress.stage))
    assert judge.keys(job.result.action) == keys
    assert len(stages) > 20 and len(set(stages)) > 4 and stages == sorted(stages, key=lambda stage: stage[0])


@pytest.mark.parametrize("slices", [0, 1, 5, 20])
def test_a_cancelled_job_changes_nothing(figure, slices):
    scenes.bookcase()
    state, job = judge.state(), jobs.Job(request(figure))
    assert not any(job.step(0) for _ in range(slices))
    job.cancel()
    assert judge.state() == state and job.result is None


def test_a_job_raises_its_refusal(figure):
    job = jobs.Job(request(figure, (0, -9, 1)))
    with pytest.raises(api.PlanError, match="out of reach"):
        while not job.step(0.01):
            pass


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


def test_the_sidebar_takes_the_selection_unless_told_otherwise(figure):
    context, other, thing = bpy.context, api.add_mannequin((3, 0, 0)), scenes.add("Thing")
    assert choice.character(context) is None
    judge.skins(other)[0].select_set(True)
    assert (choice.character(context), choice.target(context, other)) == (other, None)
    thing.select_set(True)
    assert choice.target(context, other) == thing
    bpy.ops.waypose.add_target()
    context.scene.waypose.character = figure
    assert (choice.character(context), choice.target(context, figure).name) == (figure, "Target")


def test_the_demo_scene_leaves_the_users_alone(figure):
    scene, objects = bpy.context.scene, bpy.context.scene.objects.keys()
    bpy.ops.waypose.demo_scene()
    assert bpy.context.scene != scene and scene.objects.keys() == objects
    assert bpy.ops.waypose.reach(target="Target") == {"FINISHED"}


def test_everything_has_a_tooltip_and_a_menu_entry():
    listed = {f"waypose.{name}" for section in menus.SECTIONS for name in section} | {"waypose.add_mannequin"}
    assert listed == {cls.bl_idname for cls in operators.CLASSES if "INTERNAL" not in cls.bl_options}
    for cls in operators.CLASSES:
        kind = getattr(bpy.ops.waypose, cls.bl_idname.partition(".")[2]).get_rna_type()
        assert kind.description and all(item.description for item in kind.properties)
    assert all(cls.is_registered for cls in ui.CLASSES)
    assert all(inspect.getdoc(getattr(api, name)) for name in api.__all__)


def test_the_overlay_follows_the_pose_and_shows_a_stuck_character(figure):
    take = api.reach(figure, OPEN)
    scenes.box("Crate", (-0.4, -0.4, 0.8), (0.4, 0, 1.1))
    bpy.ops.waypose.capture()
    view = notes.current.view
    assert len(figures.obstacle_edges(view)) == 6 * 14 and len(figures.limit_cones(view, figure))
    for frame, near in ((1, False), (take.frame_end, True)):
        judge.go(frame)
        assert (np.linalg.norm(figures.sphere_rings(view, figure) - OPEN, axis=1).min() < 0.01) == near
    scenes.new_file()
    assert notes.current.view is None
