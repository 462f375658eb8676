"""Steps that are given their length, and the scene's End."""

import re

import bpy
import judge
import numpy as np
import pytest
import scenes
from scenes import OPEN

from waypose import api


def lengths():
    return [step.frame_end - step.frame_onset for step in api.shot().steps]


def least_in(refusal):
    assert refusal.status == "out_of_reach"
    return float(re.search(r"at least ([\d.]+) s", str(refusal))[1])


def test_a_walk_changes_its_stride_and_idles_for_the_rest(figure):
    quick, slow, idle = (api.walk(figure, (0, -3, 0), seconds=seconds, frame=1) for seconds in (2.9, 5, 9))
    assert [take.frame_end - take.frame_start for take in (quick, slow, idle)] == [87, 150, 270]
    assert len(quick.steps) < len(slow.steps) and idle.steps[0].frame > 60
    judge.assert_walks(figure, api.walk(figure, (0, -3, 0), seconds=2.9, frame=1), [bpy.data.objects["Floor"]])


def test_too_little_time_is_refused_with_the_least_that_is_granted(figure):
    before = judge.state()
    least = least_in(judge.refusal(api.reach, figure, OPEN, seconds=0.2))
    assert judge.state() == before
    take = api.reach(figure, OPEN, seconds=least)
    assert take.frame_end - take.frame_start == round(30 * least)
    judge.assert_sound(figure, [take], target=OPEN)


def test_a_step_keeps_its_length_while_the_next_takes_over_in_mid_stride(figure):
    api.add_step(figure, "walk", (0, -5, 0), seconds=4, frame=11)
    api.add_step(figure, "walk", (0, -7, 0))
    first = api.plan_shot().steps[0]
    assert (first.frame_onset, first.frame_end) == (11, 131)
    assert np.linalg.norm(np.diff(judge.joints(figure, [130, 132])["hips"], axis=0)) * 15 > 0.5
    assert not api.plan_shot().planned
    api.remove_step(figure, 2)
    assert api.plan_shot().frame_end == 131
    assert np.linalg.norm(judge.stance(figure, 131)[0][:2] - (0, -5)) < 0.06


def test_a_pick_up_keeps_its_length_with_the_next_grip(figure):
    scenes.box("Table", (-0.5, -1, 0), (0.5, -0.45, 0.75))
    can = scenes.box("Can", (-0.23, -0.58, 0.75), (-0.17, -0.52, 0.87))
    first, second = api.pick_up(figure, can, seconds=4), api.next_grip(figure)
    assert (first.frame_end, second.frame_end, second.grip) == (121, 121, 1) and "grasp" in second.events


def test_a_move_and_a_wait_for_it_have_their_lengths(figure):
    crate = scenes.box("Crate", (2, 0, 0), (2.4, 0.4, 0.4))
    api.add_step(crate, "move", (1, 1, 0.2), seconds=2)
    api.add_step(figure, "wait_for", crate, seconds=1)
    with pytest.raises(api.PlanError, match=r"at least 2 s"):
        api.plan_shot()
    api.change_step(figure, 1, seconds=2.5)
    api.plan_shot()
    assert lengths() == [60, 75] and not api.plan_shot().planned


@pytest.mark.blender_data
def test_a_step_without_a_length_has_the_options_that_it_had(figure):
    assert api.Step("walk").options() == api.Step("wait", seconds=1).options() == {}
    assert api.Step("walk", seconds=1).options() == {"seconds": 1}
    api.add_step(figure, "wait", seconds=3)
    assert bpy.context.scene.waypose.shot.cast[0].steps[0].seconds == 3, "as saved files have it"


@pytest.mark.blender_data
def test_the_scenes_end_grows_unless_that_is_turned_off_or_the_request_is_refused(figure):
    scene = bpy.context.scene
    scene.frame_end, scene.waypose.grow_end = 5, False
    assert api.wait(figure, 0.3).frame_end > scene.frame_end == 5
    scene.waypose.grow_end = True
    api.add_step(figure, "wait", seconds=0.2)
    api.add_step(figure, "reach", (0, 0, 9), approach=False)
    with pytest.raises(api.PlanError):
        api.plan_shot()
    assert scene.frame_end == 5
    api.remove_step(figure, 2)
    assert api.plan_shot().frame_end == scene.frame_end == 16
    assert api.wait(figure, 0.2).frame_end == scene.frame_end == 22
    assert api.wait(figure, 0.1, frame=16).frame_end < scene.frame_end == 22


@pytest.mark.blender_data
def test_a_button_takes_seconds_and_its_step_keeps_them(figure, tmp_path):
    assert bpy.ops.waypose.reach(character=figure.name, location=OPEN, seconds=1.2) == {"FINISHED"}
    api.export_shot(path := tmp_path / "shot.toml")
    api.import_shot(path)
    assert api.steps(figure)[0].seconds == 1.2 and lengths() == [36] and not api.plan_shot().planned
