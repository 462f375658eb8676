"""A new motion keeps out of the way of all that is keyed, also with the poses that are held before and after it."""

import math

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes

from waypose import api

SPOT = (0, -6, 0)


@pytest.fixture
def ada(figure):
    """She walks through `SPOT` at about frame 170."""
    figure.name = "Ada"
    api.walk(figure, (0, -8.5, 0))
    return figure


def cart(places):
    made = scenes.box("Cart", (-0.2, -0.3, 0), (0.2, 0.3, 1.4))
    scenes.key_line(made, {frame: (*place, 0.7) for frame, place in places.items()})
    return made


def nearest(armature, places, span):
    return np.linalg.norm((judge.joints(armature, span)["hips"] - places)[:, :2], axis=1).min()


@pytest.mark.parametrize("how", ["request", "shot"])
def test_a_walker_waits_until_another_has_passed_its_goal(ada, how):
    ben, span = api.add_mannequin((2, -6, 0)), range(1, 330, 3)
    if how == "shot":
        api.add_step(ben, "walk", SPOT)
        result = api.plan_shot()
    else:
        result = api.walk(ben, SPOT, frame=1)
    assert result.frame_start == 1 and not result.unresolved and "'Ada'" in result.messages[0]
    assert nearest(ada, judge.joints(ben, span)["hips"], span) > 0.55
    assert np.allclose(judge.stance(ben, result.frame_end)[0][:2], SPOT[:2], atol=0.06)


def test_a_walker_that_must_arrive_before_then_is_refused_by_name(ada):
    refusal = judge.refusal(api.walk, api.add_mannequin((2, -6, 0)), SPOT, frame=1, arrive=115)
    assert refusal.status == "goal_blocked" and "'Ada'" in str(refusal)


def test_an_object_is_parked_once_a_walker_has_passed_or_not_at_all(ada):
    crate, span = scenes.box("Crate", (1.7, -6.3, 0), (2.3, -5.7, 1.2)), range(1, 330, 3)
    assert "'Ada'" in str(judge.refusal(api.move, crate, (0, -8.5, 0.6), frame=1))
    api.move(crate, (0, -6, 0.6), frame=1)
    assert nearest(ada, handling.path(crate, span)[:, :3, 3], span) > 0.55


def test_a_prop_is_put_down_once_what_sweeps_its_place_has_passed(figure):
    scenes.table()
    can, brush = handling.can((-0.2, -0.55, 0.78)), scenes.box("Brush", (0.1, -1.1, 0.79), (0.2, -1.0, 0.85))
    scenes.key_line(brush, {230: (0.15, -1.05, 0.82), 240: (0.15, -0.6, 0.82), 250: (0.15, -1.05, 0.82)})
    api.pick_up(figure, can, hand="R")
    assert api.put_down(figure, (0.15, -0.6, 0.78)).events["release"] > 242


def test_the_pose_between_two_motions_is_checked_and_a_last_pose_is_listed(figure):
    cart({80: (3, 0), 180: (-3, 0)})
    take = api.reach(figure, scenes.OPEN, frame=1)
    (finding,) = take.unresolved
    assert take.frame_end < 60 and finding.obstacle == "Cart" and 110 < finding.frames[0] < 130 < finding.frames[-1]
    assert "'Cart'" in str(judge.refusal(api.relax, figure, frame=200))
    assert not api.walk(figure, (0, -2, 0)).unresolved  # which is what the refusal advises
    assert not api.relax(figure, frame=200).unresolved


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_users_keys_hide_nothing_that_hits_the_pose_held_before_or_after_them(figure, when):
    def nod(first):
        for frame, figure.pose.bones["head"].rotation_quaternion.x in ((first, 0), (first + 10, 0.2), (first + 20, 0)):
            figure.pose.bones["head"].keyframe_insert("rotation_quaternion", frame=frame)

    cart({120: (3, 0), 160: (-3, 0)})
    if when == "before":
        api.wait(figure, 0.5, frame=1), nod(200)
    else:
        nod(70)
    take = api.wait(figure, 0.5, frame=None if when == "before" else 1)
    assert {finding.obstacle for finding in take.unresolved} == {"Cart"}


def test_an_objects_later_keys_take_it_out_of_the_way_and_are_checked(ada):
    crate = scenes.box("Crate", (1.7, -8.8, 0), (2.3, -8.2, 1.2))
    scenes.key_line(crate, {160: (2, -8.5, 0.6), 175: (4, -8.5, 0.6)})
    assert not api.move(crate, (0, -8.5, 0.6), frame=1).unresolved
    (finding,) = api.move(crate, (-2, -8.5, 0.6), frame=1).unresolved
    assert finding.obstacle in [skin.name for skin in judge.skins(ada)] and finding.frame > 175


@pytest.mark.parametrize("who", ["walker", "shot", "crate"])
def test_instanced_walkers_that_are_met_are_listed_until_they_give_way(figure, who):
    figure.location = (-2, -2, 0)
    extra = api.add_mannequin((8, 8, 0))
    crowd = api.crowd(extra, api.Flow((0, 6, 0), (0, -6, 0), 1), seconds=10, frame=1, detail="instances")
    assert not api.walk(figure, (-2, -3, 0), frame=1).unresolved
    api.clear(figure)
    if who == "shot":
        api.add_step(figure, "walk", (0, -2, 0))
    crate = scenes.box("Crate", (1.6, -2.4, 0), (2.4, -1.6, 1))
    plan = {
        "walker": lambda: api.walk(figure, (0, -2, 0), frame=1),
        "shot": api.plan_shot,
        "crate": lambda: api.move(crate, (0, -2, 0.5), frame=1),
    }[who]
    result = plan()
    assert [finding.obstacle for finding in result.unresolved] == [f"{crowd.collection.name} Walkers"]
    assert "Update that crowd" in result.messages[-1]
    api.update_crowd(crowd)
    assert not plan().unresolved


@pytest.mark.parametrize(("goal", "floats"), [((0, 2, 0), False), ((0, -3, 0), True)])
def test_carried_keys_that_walk_off_the_ground_are_listed(blender, goal, floats):
    scenes.box("Deck", (-3, -4, -0.2), (3, 4, 0))
    figure = scenes.character()
    hips = figure.pose.bones["hips"]
    for frame, hips.location.z in ((1, 0), (200, 0), (300, 3)):
        hips.keyframe_insert("location", frame=frame)
    take = api.walk(figure, goal, facing=0, frame=1)
    assert [finding.kind for finding in take.unresolved] == ["floating"] * floats
    assert any("has no ground under it" in message for message in take.messages) == floats


def test_a_shot_lists_what_runs_into_a_last_pose(figure):
    cart({80: (3, 0), 180: (-3, 0)})
    api.add_step(figure, "wait", seconds=0.5)
    assert [finding.obstacle for finding in api.plan_shot().unresolved] == ["Cart"]


def test_an_object_that_rests_between_two_moves_is_checked(blender):
    crate = scenes.box("Crate", (-0.2, 1.8, 0), (0.2, 2.2, 0.4))
    api.move(crate, (0, 0, 0.2))
    cart({150: (3, 0), 200: (-3, 0)})
    assert "'Cart'" in str(judge.refusal(api.move, crate, (0, -2, 0.2), frame=230))


def test_what_passes_by_or_comes_to_stand_near_delays_nobody(figure):
    cart({100: (3, -2.7), 150: (0, -2.7)})
    take = api.walk(figure, (0, -2, 0), facing=math.pi)
    assert take.steps[0].frame < 40 and not take.messages and not take.unresolved


@pytest.mark.parametrize("change", ["limits", "bones"])
@pytest.mark.blender_data
def test_joint_limits_and_the_bone_map_outdate_steps(figure, change, tmp_path):
    api.add_step(figure, "reach", scenes.OPEN)
    api.plan_shot()
    take, name = figure.animation_data.action, figure.name
    # An earlier release had other default limits, and so another checksum.
    take["waypose"] = take["waypose"].replace('"rig":', '"rig":1').replace('"version":4', '"version":2')
    assert '"version":2' in take["waypose"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "old.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "old.blend"))
    stored = bpy.data.objects[name].waypose
    assert api.shot().steps[0].state == "planned"
    if change == "limits":
        stored.limits.elbow = (0, 2.0)
    else:
        stored.bones.head = "neck"
    assert "limits or its bone map" in api.shot().steps[0].reason
    assert api.plan_shot().planned and api.shot().steps[0].state == "planned"
