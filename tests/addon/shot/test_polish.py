"""What the user changes inside a step, how they retime it and what they layer over it all outlive planning again."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from mathutils import Quaternion
from own_keys import assert_stands, states, turns

from waypose import api
from waypose.addon.keying import landmarks
from waypose.planners.geometry import rotations


def two_walks(figure):
    marks = scenes.add("Mark", None, (0, -1.2, 0)), scenes.add("End", None, (0, -3, 0))
    api.add_step(figure, "walk", marks[0], facing=0), api.add_step(figure, "walk", marks[1])
    return marks, api.plan_shot().steps


def glance(figure, frames, angle=0.7, name="head", shares=None):
    """Key a bone to turn further and come back over some frames, on top of what plays."""
    bone, keys = figure.pose.bones[name], {}
    for frame, share in zip(frames, shares or np.sin(np.linspace(0, np.pi, len(frames))) ** 2, strict=True):
        judge.go(frame)
        keys[frame] = bone.rotation_quaternion @ Quaternion((0, 1, 0), angle * share)
    for frame, bone.rotation_quaternion in keys.items():
        bone.keyframe_insert("rotation_quaternion", frame=frame)


def span(step):
    return range(step.frame_start, step.frame_end + 1)


def angles(first, second):
    return rotations.length(rotations.to_vector(first.swapaxes(1, 2) @ second))


def polish_of(figure, number, name="head"):
    """Return the angle by which a step's polish turns a bone on each of its frames."""
    frames = span(api.shot().steps[number - 1])
    polished = turns(figure, frames, name)
    api.mute_polish(figure, number)
    found = angles(turns(figure, frames, name), polished)
    api.mute_polish(figure, number, False)
    np.testing.assert_allclose(turns(figure, frames, name), polished, atol=1e-4)
    return found


def move(mark, y):
    mark.location.y += y
    scenes.update()


def scale_keys(obj, factor, snap=False):
    for curve in judge.curves(obj.animation_data.action):
        for key in curve.keyframe_points:
            key.co_ui.x = round(1 + factor * (key.co.x - 1), 0 if snap else 6)
        curve.update()
        curve.keyframe_points.deduplicate()


@pytest.mark.blender_data
def test_polish_outlives_planning_saving_and_muting_until_it_is_dropped(figure, tmp_path):
    (mark, _), (_, step) = two_walks(figure)
    glance(figure, range(step.frame_start + 20, step.frame_start + 51))
    glance(figure, [20], 0.0)  # a key that changes nothing
    figure.pose.bones["head"]["blink"] = 1.0
    figure.pose.bones["head"].keyframe_insert('["blink"]', frame=step.frame_start + 35)
    assert [one.is_polished for one in api.shot().steps] == [False, True] and states() == {"planned"}
    name, path = figure.name, str(tmp_path / "shot.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path), bpy.ops.wm.open_mainfile(filepath=path)
    figure, mark = bpy.data.objects[name], bpy.data.objects["Mark"]
    for y in (0.5, -0.5):
        move(mark, y)
        shot = api.plan_shot()
        found, new = polish_of(figure, 2), shot.steps[1]
        (blink,) = (curve for curve in judge.curves(figure.animation_data.action) if "blink" in curve.data_path)
        assert found.max() == pytest.approx(0.7, abs=0.02) and not shot.messages and len(bpy.data.actions) == 1
        assert [key.co.x for key in blink.keyframe_points] == pytest.approx([new.frame_start + found.argmax()], abs=1.5)
    assert found.argmax() == 35  # the same plan as at first has the same polish
    polished = turns(figure, span(new), "head")
    bpy.ops.waypose.drop_polish(character=name, number=2)
    assert angles(turns(figure, span(new), "head"), polished).max() == pytest.approx(0.7, abs=1e-3)
    assert "no polish" in str(judge.refusal(api.drop_polish, figure, 2)) and not api.shot().steps[1].is_polished


def test_polish_across_two_steps_stays_whole_when_only_the_second_is_planned(figure):
    (_, end), (first, _) = two_walks(figure)
    glance(figure, range(first.frame_end - 20, first.frame_end + 21))
    move(end, -0.6)
    assert api.plan_shot().planned == ((figure.name, 2),)
    around = turns(figure, range(first.frame_end - 25, first.frame_end + 26), "head")
    assert angles(around[1:], around[:-1]).max() < 0.09
    assert angles(around, around[:1]).argmax() == pytest.approx(25, abs=3) and angles(around, around[:1]).max() > 0.6


def test_a_channel_that_the_plan_does_not_key_is_polish_too(figure):
    (mark, _), _ = two_walks(figure)
    head = figure.pose.bones["head"]
    for frame, head.scale.x in ((20, 1), (30, 1.2), (40, 1)):
        head.keyframe_insert("scale", index=0, frame=frame)
    move(mark, -0.05)
    api.plan_shot()
    widths = [(judge.go(frame), head.scale.x)[1] for frame in range(1, 90)]
    assert max(widths) == pytest.approx(1.2, abs=0.01) and widths[0] == widths[-1] == 1


def test_polish_that_collides_is_kept_and_reported(figure):
    (mark, _), (step, _) = two_walks(figure)
    glance(figure, range(step.frame_start + 10, step.frame_start + 41), 1.2, "thigh.L")
    move(mark, -0.1)
    shot = api.plan_shot()
    assert "Repair" in shot.messages[0] and {finding.character for finding in shot.unresolved} == {figure.name}
    assert polish_of(figure, 1, "thigh.L").max() > 1.1


def test_a_refusal_keeps_the_polish(figure):
    (mark, _), (step, _) = two_walks(figure)
    glance(figure, range(step.frame_start + 10, step.frame_start + 41))
    before = turns(figure, span(step), "head")
    mark.location.z = 9
    scenes.update()
    with pytest.raises(api.PlanError):
        api.plan_shot()
    np.testing.assert_allclose(turns(figure, span(step), "head"), before, atol=1e-5)
    assert polish_of(figure, 1).max() == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("factor, snap", [(1.25, False), (0.85, True)])
def test_scaled_keys_take_their_steps_events_and_prop_along(figure, factor, snap):
    scenes.table()
    can = scenes.box("Can", (-0.23, -0.63, 0.78), (-0.17, -0.57, 0.9))
    api.add_step(figure, "pick_up", can), api.add_step(figure, "wait", seconds=0.5)
    old = api.plan_shot().steps
    judge.go(old[0].frame_end)
    held = can.matrix_world.translation.copy()
    for obj in (figure, can)[: 1 + snap]:  # the user may have selected the prop too
        scale_keys(obj, factor, snap)
    new = api.shot().steps
    frames = [(one[0].events["grasp"], one[0].frame_end, one[1].frame_end) for one in (old, new)]
    np.testing.assert_allclose(frames[1], 1 + factor * (np.array(frames[0]) - 1), atol=1)
    assert states() == {"planned"} and not any(one.is_polished for one in new)
    judge.go(new[0].frame_end)
    assert (can.matrix_world.translation - held).length < 0.005
    api.change_step(figure, 1, seed=1)  # the new timing is part of the steps
    assert [one.frame_end for one in api.plan_shot().steps] == pytest.approx(frames[1][1:], abs=1)


@pytest.mark.parametrize("is_strip", [False, True])
@pytest.mark.blender_data
def test_steps_in_the_nla_are_planned_again_beneath_a_layer(figure, is_strip):
    (mark, end), _ = two_walks(figure)
    strip, animation = api.push_to_nla(figure), figure.animation_data
    animation.action_blend_type = "COMBINE"
    glance(figure, (15, 25, 35), shares=(0, 1, 0))
    layer, keys = animation.action, judge.keys(animation.action)
    if is_strip:
        own = animation.nla_tracks.new().strips.new("Layer", 15, layer)
        own.blend_type, animation.action = "COMBINE", None
    move(mark, 0.2), move(end, -0.6)
    shot = api.plan_shot()
    assert len(shot.planned) == 2 and strip.frame_end == shot.frame_end and judge.keys(layer) == keys
    bpy.ops.waypose.walk(character=figure.name, location=(0, -4.5, 0))
    assert_stands(figure, shot.frame_end, (0, -3.6)), assert_stands(figure, api.shot().frame_end, (0, -4.5))
    assert angles(*turns(figure, (15, 25), "head")[:, None]) > 0.6 and len(animation.nla_tracks) == 1 + is_strip
    assert animation.action == (None if is_strip else layer) and not any(track.mute for track in animation.nla_tracks)


def test_a_strip_that_was_moved_says_why_it_is_not_planned(figure):
    (mark, _), _ = two_walks(figure)
    api.push_to_nla(figure).frame_start_ui = 20
    move(mark, 0.3)
    assert "has been moved" in api.plan_shot().messages[0]


@pytest.mark.parametrize("seed", range(20))
def test_an_alignment_keeps_the_events_each_foot_and_the_pace_of_a_glance(seed):
    rng, plans = np.random.default_rng(seed), []
    for _ in range(2):
        frames = rng.integers(15, 18, rng.integers(10, 18)).cumsum()
        feet = landmarks.LEFT_FOOTFALL + (np.arange(len(frames) - 3) + rng.integers(2)) % 2
        plans.append(np.column_stack([frames, [landmarks.START, *feet, landmarks.GRASP, landmarks.END]]).astype(float))
    changed = plans[0][len(plans[0]) // 2 - 1, 0] + np.arange(-15, 16)
    found, kinds = landmarks.alignment(*plans, changed), [dict(plan.tolist()) for plan in plans]
    assert (np.diff(found.new) > 0).all() and (found(plans[0][[0, -2, -1], 0]) == plans[1][[0, -2, -1], 0]).all()
    assert [kinds[0][frame] for frame in found.old] == [kinds[1][frame] for frame in found.new]
    assert np.ptp(found(changed)) == pytest.approx(30, abs=5)
