"""The shot list: planning it, keeping it up to date, and storing it."""

import math

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes

from waypose import api
from waypose.addon import jobs, requests
from waypose.addon.animation import curves
from waypose.addon.stored import records
from waypose.api import Step


def states():
    return [step.state for step in api.shot().steps]


def keys_until(armature, frame):
    return judge.matrices(armature, range(1, frame + 1, 4))


def everything():
    """As `judge.state`, but for which copy of a take it is that plays."""
    frame, actions, objects = judge.state()
    return frame, actions, {name: (a, b and (b[0] and b[0].name, b[1]), c) for name, (a, b, c) in objects.items()}


def nearest(a, b, span):
    return np.linalg.norm(judge.joints(a, span)["hips"] - judge.joints(b, span)["hips"], axis=1).min()


def second(location, angle=0.0):
    other = api.add_mannequin(location)
    other.name, other.rotation_euler.z = "Other", angle
    scenes.update()
    return other


def fetching(figure):
    scenes.table()
    can, spot = handling.can((-0.2, -0.55, 0.78)), scenes.add("Spot", None, (0.15, -0.55, 0.78))
    api.add_step(figure, "pick_up", can), api.add_step(figure, "put_down", spot)
    return can, spot


@pytest.mark.parametrize("target", [(1.5, -1, 0.3), (-0.5, 3, 1.8)], ids=["beside", "behind"])
def test_the_head_turns_to_what_it_looks_at(figure, target):
    name = api.bone_map(figure)["head"]
    before = judge.matrices(figure, [1], [name])[0, 0]
    take = api.look_at(figure, target, seconds=0.5)
    after = judge.matrices(figure, [take.frame_end], [name])[0, 0]
    ahead, sight = after[:3, :3] @ before[:3, :3].T @ (0, -1, 0), target - after[:3, 3]
    assert np.degrees(np.arccos(ahead @ sight / np.linalg.norm(sight))) < 30
    assert bool(take.steps) == (target[1] > 0)


def test_steps_flow_and_only_what_has_changed_is_planned_again(figure):
    goal, post = scenes.add("Goal", None, (1.5, -6, 0)), scenes.box("Post", (5, 5, 0), (5.2, 5.2, 2))
    (
        api.add_step(figure, "walk", (0, -3, 0)),
        api.add_step(figure, "walk", goal),
        api.add_step(figure, "wait", seconds=0.5),
    )
    first = api.plan_shot().steps[0]
    hips = judge.joints(figure, range(first.frame_end - 10, first.frame_end + 45))["hips"]
    assert np.linalg.norm(np.diff(hips[:, :2], axis=0), axis=1).min() * bpy.context.scene.render.fps > 0.6
    assert np.linalg.norm(hips[:, :2] - (0, -3), axis=1).min() < 0.35
    assert judge.jolt(figure, range(first.frame_end - 10, first.frame_end + 10))[0] < 60
    kept = keys_until(figure, first.frame_end)

    post.location.x += 1
    goal.name = "Renamed"
    scenes.update()
    assert states() == ["planned"] * 3 and api.plan_shot().planned == ()
    goal.location.x = -1.5
    scenes.update()
    assert states() == ["planned", "out_of_date", "out_of_date"] and "'Renamed'" in api.shot().steps[1].reason
    assert [number for _, number in api.plan_shot().planned] == [2, 3]
    assert np.allclose(keys_until(figure, first.frame_end), kept, atol=1e-5)

    end = api.shot().frame_end
    piecemeal = keys_until(figure, end)
    assert api.plan_shot(everything=True).frame_end == end and np.allclose(
        keys_until(figure, end), piecemeal, atol=2e-3
    )

    post.location = (0, -1, 1)
    scenes.update()
    assert states()[0] == "out_of_date" and "'Post' has come near" in api.shot().steps[0].reason
    post.location.y = 5
    api.remove_step(figure, 3), api.remove_step(figure, 2)
    assert states() == ["out_of_date"]
    assert np.allclose(judge.stance(figure, api.plan_shot().frame_end)[0][:2], (0, -3), atol=0.06)


def test_a_locked_step_keeps_its_keys_whatever_changes(figure):
    goal = scenes.add("Goal", None, (0, -3, 0))
    api.add_step(figure, "walk", goal), api.add_step(figure, "walk", (0, -6, 0))
    cut = api.plan_shot().steps[0].frame_end
    kept = keys_until(figure, cut)
    api.change_step(figure, 1, locked=True)
    goal.location.x = 2
    api.remove_step(figure, 2), api.add_step(figure, "wait", seconds=0.3)
    shot = api.plan_shot(everything=True)
    assert [number for _, number in shot.planned] == [2] and "'Goal'" in shot.steps[0].reason
    assert np.allclose(keys_until(figure, cut), kept, atol=1e-5)
    assert np.allclose(judge.stance(figure, shot.frame_end)[0][:2], (0, -3), atol=0.1)
    assert "locked" in str(judge.refusal(api.change_step, figure, 1, seed=1))
    assert "locked" in str(judge.refusal(api.move_step, figure, 2, 1))
    with pytest.raises(RuntimeError, match="locked"):
        bpy.ops.waypose.wait(frame=5)


def test_a_failure_gives_its_reason_and_the_last_good_animation_stays(figure):
    can, spot = fetching(figure)
    pick, put = api.plan_shot().steps
    assert np.allclose(handling.base(can, put.frame_end), spot.location, atol=0.003)
    assert np.allclose(handling.base(can, pick.events["grasp"]), (-0.2, -0.55, 0.78), atol=0.002)
    spot.location.z = 4
    scenes.update()
    before = everything()
    with pytest.raises(api.PlanError, match=r"step 2 \(Put Down Spot\)") as caught:
        api.plan_shot()
    failed = api.shot().steps[1]
    assert everything() == before and (failed.state, failed.status) == ("failed", caught.value.status)
    assert failed.reason in str(caught.value)
    spot.location.z = 0.78
    scenes.update()
    assert states() == ["planned"] * 2


def test_a_prop_that_is_moved_is_fetched_from_its_new_place(figure):
    can, spot = fetching(figure)
    api.plan_shot()
    judge.go(1)
    can.location.x = -0.3
    scenes.update()
    assert states() == ["out_of_date"] * 2
    pick, put = api.plan_shot().steps
    assert np.allclose(handling.base(can, pick.events["grasp"]), (-0.3, -0.55, 0.78), atol=0.002)
    assert np.allclose(handling.base(can, put.frame_end), spot.location, atol=0.003) and states() == ["planned"] * 2


@pytest.mark.parametrize("was_planned", [False, True])
def test_a_cancelled_shot_changes_nothing(figure, was_planned):
    fetching(figure)
    if was_planned:
        api.plan_shot()
    before, job = everything(), jobs.Job(requests.plan_shot(True))
    while "step 2" not in job.progress.stage:
        assert not job.step(0.01)
    job.cancel()
    assert everything() == before


def test_the_lower_character_gives_way(figure):
    other = second((2, -2, 0), -math.pi / 2)
    api.add_step(figure, "walk", (0, -4, 0)), api.add_step(other, "walk", (-2, -2, 0))
    shot = api.plan_shot()
    assert np.abs(np.array(shot.steps[0].path)[:, 0]).max() < 0.1
    assert nearest(figure, other, range(1, shot.frame_end, 2)) > 0.5
    assert records.motions(figure)[-1].end == records.motions(other)[-1].end == shot.frame_end
    api.change_step(figure, 1, speed=0.9)
    assert ("Other", 1) in api.plan_shot().planned or nearest(figure, other, range(1, api.shot().frame_end, 2)) > 1
    assert nearest(figure, other, range(1, api.shot().frame_end, 2)) > 0.5 and states() == ["planned"] * 2


def test_one_who_must_stand_is_walked_round_and_goes_on_cue(figure):
    other = second((0, -1.5, 0), math.pi / 2)
    api.add_step(figure, "walk", (0, -3, 0), name="Arrive")
    api.add_step(other, "wait_for", figure, step="arrive"), api.add_step(other, "look_at", figure, seconds=0.2)
    walk, wait, look = api.plan_shot().steps
    assert wait.frame_end == walk.frame_end == look.frame_start
    assert nearest(figure, other, range(1, walk.frame_end, 2)) > 0.5 and states() == ["planned"] * 3


def test_waiting_for_each_other_is_refused(figure):
    other = second((3, 0, 0))
    api.add_step(figure, "wait_for", other), api.add_step(other, "wait_for", figure)
    assert "cannot be planned before it" in str(judge.refusal(api.plan_shot))


def test_a_prop_is_handed_on_by_way_of_the_table(figure):
    can, spot = fetching(figure)
    other = second((1.2, 0.3, 0))
    api.add_step(figure, "walk", (-1.5, 0.6, 0)), api.add_step(other, "pick_up", can)
    for x in (0.15, 0.25):
        spot.location.x = x
        _, put, _, taken = api.plan_shot().steps
        assert taken.events["grasp"] > put.events["release"] and states() == ["planned"] * 4
        assert np.allclose(handling.base(can, taken.events["grasp"]), spot.location, atol=0.003)


def test_the_buttons_add_steps_and_plan_shot_joins_them(figure):
    bpy.ops.waypose.walk(location=(0, -3, 0)), bpy.ops.waypose.walk(location=(0, -6, 0), seed=2)
    bpy.ops.waypose.wait(seconds=0.5)
    assert api.steps(figure) == [Step("walk", (0, -3, 0)), Step("walk", (0, -6, 0), seed=2), Step("wait", seconds=0.5)]
    by_hand = api.shot()
    assert states() == ["planned"] * 3
    bpy.ops.waypose.look_at(location=(2, -8, 1), frame=by_hand.steps[2].frame_start)
    assert [step.kind for step in api.steps(figure)] == ["walk", "walk", "look_at"]
    bpy.ops.waypose.plan_shot()
    assert api.shot().steps[1].frame_end < by_hand.steps[1].frame_end - 20
    bpy.ops.waypose.relax(), bpy.ops.waypose.clear()
    assert states() == ["new"] * len(states()) and "relax" not in [step.kind for step in api.steps(figure)]


def test_another_grip_and_edited_footprints_stay_steps_of_the_list(figure):
    scenes.table(), handling.can((-0.2, -0.55, 0.78))
    bpy.ops.waypose.pick_up(prop="Can"), bpy.ops.waypose.next_grip(), bpy.ops.waypose.walk(location=(2, 1, 0))
    api.edit_footprints(figure)[-1].location.x += 0.03
    scenes.update()
    assert states() == ["planned"] * 2
    api.update_walk(figure)
    pick, walk = api.shot().steps
    assert pick.step.grip == 1 and walk.step.locked and not walk.reason and api.plan_shot().planned == ()


@pytest.mark.blender_data
def test_the_list_is_edited_and_cues_follow_their_steps(figure):
    other = second((3, 0, 0))
    for kind in ("wait", "relax"):
        bpy.ops.waypose.add_step(character=figure.name, kind=kind)
    api.add_step(other, "wait_for", figure, step=2)
    bpy.ops.waypose.move_step(character=figure.name, direction="UP")
    assert [step.kind for step in api.steps(figure)] == ["relax", "wait"] and api.steps(other)[0].step == 1
    bpy.ops.waypose.prioritize(character="Other")
    assert api.shot().steps[0].character == "Other"
    for arguments, options, words in (
        (["wlak"], {}, "Did you mean 'walk'"),
        (["walk", "Flor"], {}, "Did you mean 'Floor'"),
        (["walk"], {"sped": 1}, "Did you mean 'speed'"),
        (["wait"], {"seconds": -1}, "seconds"),
    ):
        assert words in str(judge.refusal(api.add_step, figure, *arguments, **options))
    api.add_step(figure, "walk", number=1)
    assert "needs a `target`" in api.shot().steps[1].reason and len(api.steps(figure)) == 3


@pytest.mark.blender_data
def test_markers_follow_the_steps_and_spare_the_users(figure):
    markers = bpy.context.scene.timeline_markers
    markers.new("Mine", frame=3)
    api.add_step(figure, "wait", seconds=0.5), api.add_step(figure, "wait", seconds=0.5, name="Think")
    api.mark_steps()
    shot = api.plan_shot()
    assert {m.name: m.frame for m in markers} == {"Mine": 3, "1 Wait": 1, "2 Think": shot.steps[1].frame_start}
    bpy.ops.waypose.mark_steps()
    assert [marker.name for marker in markers] == ["Mine"]


@pytest.mark.blender_data
def test_the_list_survives_a_shot_file_and_the_blend(figure, tmp_path):
    other, name = second((3, 0, 0)), figure.name
    can, spot = handling.can((3, 3, 0)), scenes.add("Spot", None, (0.15, -0.55, 0.78))
    api.add_step(figure, "wait", seconds=0.3, name="Wärme", seed=5)
    api.plan_shot(seed=3)
    steps = [
        Step("walk", (0.1, -2.7, 0), via=[spot, (1, 1.1, 0)], speed=1.1, facing=math.radians(33.3), arrive=200),
        Step("walk", spot, facing=can, style=api.Style(bounce=0.3), travel="hips", frame=-4, locked=True),
        Step("reach", can, hand="both", align=True, approach=False, planner="sbl", exclude=[spot]),
        Step("pick_up", prop=can, grip=spot, destination=(1, 2, 0.3)),
        Step("pick_up", prop=can, grip=3),
        Step("carry_together", spot, prop=can, partners=[other]),
        Step("wait_for", character=other, step=1),
    ]
    for step in steps:
        api.add_step(figure, step)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    bpy.ops.waypose.export_shot(filepath=str(tmp_path / "a.toml"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "set.blend"))
    assert api.steps(name)[1:] == steps and states()[:2] == ["planned", "new"]
    api.remove_step(name, 8)
    bpy.ops.waypose.import_shot(filepath=str(tmp_path / "a.toml"))
    api.export_shot(tmp_path / "b.toml")
    assert api.steps(name)[1:] == steps and states()[0] == "planned"
    text = (tmp_path / "a.toml").read_text()
    assert (tmp_path / "b.toml").read_text() == text and 'scene = "set.blend"' in text and "seed = 3" in text
    (tmp_path / "c.toml").write_text(text.replace('"Spot"', '"Spit"'))
    assert "Did you mean 'Spot'" in str(judge.refusal(api.import_shot, tmp_path / "c.toml"))
    assert api.steps(name)[1:] == steps


def test_clearance_is_the_gap_to_the_skin(figure):
    take = api.wait(figure, 0.2)
    judge.go(1)
    back = judge.vertices_of(judge.skins(figure))
    back = back[back[:, 2] > 0.6][:, 1].max()
    scenes.box("Wall", (-1, back + 0.1, 0.6), (1, back + 0.2, 2))
    found = api.clearance(figure, 1, take.frame_end)
    assert found.obstacle == "Wall" and found.metres == pytest.approx(0.1, abs=0.01) and found.bone in figure.pose.bones


def test_a_goal_on_which_somebody_stands_is_taken_once_they_have_left(figure):
    other = api.add_mannequin((0, -2, 0))
    api.add_step(figure, "walk", (0, -2, 0))
    api.add_step(other, "look_at", figure, seconds=0.5)
    api.add_step(other, "walk", (1.8, -2.5, 0))
    walk, _, leaving = api.plan_shot().steps
    assert {step.state for step in api.shot().steps} == {"planned"} and walk.frame_end > leaving.frame_start
    assert api.check(figure, 1, walk.frame_end) == []


@pytest.mark.parametrize("keyed", ["Cart", "Its Parent"])
def test_a_step_is_out_of_date_once_a_moving_obstacle_eases_differently(figure, keyed):
    cart = scenes.box("Cart", (0.8, -1.2, 0), (1.2, -0.8, 0.8))
    cart.parent = scenes.add("Its Parent")
    scenes.key_line(
        mover := bpy.data.objects[keyed], {1: mover.location[:], 40: (mover.location.x + 0.5, *mover.location[1:])}
    )
    api.add_step(figure, "walk", (0, -2, 0))
    api.plan_shot()
    cart.name = "Trolley"
    assert states() == ["planned"]
    curves.active_curves(mover)[0].keyframe_points[0].interpolation = "CONSTANT"
    assert states() == ["out_of_date"] and "'Trolley' moves differently" in api.shot().steps[0].reason
