"""A character's first motion begins from whatever its own animation has it doing."""

import bpy
import judge
import numpy as np
import own_keys
import pytest
import scenes
from judge import refusal
from mathutils import Matrix, Vector
from physiques import skinned
from posing import Poser
from rigs import editing, insert, into_nla

from waypose import api
from waypose.addon import notes

GOAL = (0, -1.5, 0)


def hang(poser, height):
    poser.stand(hips=(0, 0, height), left=(0, 0.1, height + 0.1), right=(0, 0, height))
    for side, x in (("L", 0.25), ("R", -0.25)):
        poser.hand(side, (x, -0.2, 1.9 + height))


def lunge(poser):
    poser.stand(hips=(0, 0, -0.2), left=(0.05, -0.4, 0), right=(-0.05, 0.35, 0))
    poser.hand("R", (-0.2, -0.6, 1.2))


def lie(poser):
    poser.stand(hips=(0, 0, -0.8), left=(0, 0, -0.8), right=(0, 0, -0.8))
    poser.turn("hips", "X", -90)


def sit(poser, height):
    poser.stand(hips=(0, 0, height - 0.82), left=(0, -0.4, height - 0.42), right=(0, -0.4, height - 0.42))


def playing(figure, pose, *arguments):
    """Give a character an action that holds a pose from frame 1 to 200 while its head turns, and return that."""
    poser = Poser(figure)
    pose(poser, *arguments)
    poser.key(1)
    poser.turn("head", "Z", 30)
    poser.key(200)
    judge.go(1)
    figure.animation_data.action.name = "Stunt"
    return figure.animation_data.action


def assert_cleared(figure, before):
    api.clear(figure)
    judge.go(before[0])
    assert judge.state() == before


def test_it_drops_from_a_ledge_by_gravity_and_lands_softly(figure):
    playing(figure, hang, 0.6)
    before, first = judge.state(), judge.matrices(figure, [1])
    take = api.walk(figure, GOAL)
    assert take.frame_start == 1 and "comes to stand" in take.messages[0]
    np.testing.assert_allclose(judge.matrices(figure, [1]), first, atol=1e-4)
    hips = judge.joints(figure, range(1, 40))["hips"][:, 2]
    assert np.diff(hips[:8], 2) * bpy.context.scene.render.fps**2 == pytest.approx(-9.81, abs=0.1)
    assert 0.15 < hips[-1] - hips.min() < 0.45
    assert judge.sunk(figure, range(1, 40), [bpy.data.objects["Floor"]]) < 0.005
    own_keys.assert_stands(figure, take.frame_end, GOAL[:2])
    assert_cleared(figure, before)


@pytest.mark.parametrize("lifted", [0, 0.3])
def test_it_comes_out_of_an_attack_with_a_foot_always_planted(figure, lifted):
    poser = Poser(figure)
    poser.key(1)
    lunge(poser)
    poser.stand(hips=(0, 0, -0.2), left=(0.05, -0.4, lifted), right=(-0.05, 0.35, 0))
    for frame in (10, 11):
        poser.key(frame)
        poser.stand(hips=(0, -0.01, -0.2), left=(0.05, -0.43, lifted), right=(-0.05, 0.35, 0))
    earlier = judge.matrices(figure, range(1, 12))
    take = api.reach(figure, (-0.2, -0.3, 1.3), frame=11)
    assert "comes to stand" in take.messages[0]
    np.testing.assert_allclose(judge.matrices(figure, range(1, 12)), earlier, atol=1e-4)
    slide, flight = judge.footing(figure, judge.frames(take)[1:], [bpy.data.objects["Floor"]])
    assert slide < 0.006 and flight == 0
    ends = judge.joints(figure, [take.frame_end])
    assert np.linalg.norm(ends["foot.L"] - ends["foot.R"]) < 0.3 and ends["hips"][0, 2] > 0.85


@pytest.mark.parametrize("pose", [(sit, 0), (hang, 2.0)], ids=["seated", "high up"])
def test_an_action_with_no_way_up_is_set_aside_until_clear(figure, pose):
    action = playing(figure, *pose)
    before, keys = judge.state(), judge.keys(action)
    take = api.walk(figure, GOAL)
    assert take.frame_start == 1 and "'Stunt' is set aside" in take.messages[0]
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)
    assert judge.joints(figure, [1])["hand.L"][0, 2] < 1  # relaxed, and not in its T-pose
    np.testing.assert_allclose(*judge.matrices(figure, [take.frame_end, 200]), atol=1e-5)
    assert judge.keys(action) == keys and action.users
    assert_cleared(figure, before)


def test_a_strip_or_a_bare_pose_is_set_aside_too(figure):
    action = playing(figure, hang, 2.0)
    track = figure.animation_data.nla_tracks.new()
    track.strips.new("Strip", 1, action)
    figure.animation_data.action = None
    for words in ("'Stunt' is set aside", "Its pose is set aside"):
        judge.go(1)
        before, take = judge.state(), api.walk(figure, GOAL)
        assert words in take.messages[0]
        own_keys.assert_stands(figure, 200, GOAL[:2])
        assert_cleared(figure, before)
        figure.animation_data_clear()


def test_an_action_that_tips_the_object_over_in_the_air_is_set_aside(figure):
    figure.rotation_euler.x, figure.location = -np.pi / 2, (0, 0, 0.6)
    figure.keyframe_insert("location", frame=1), figure.keyframe_insert("rotation_euler", frame=1)
    judge.go(1)
    before, take = judge.state(), api.walk(figure, GOAL)
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]], goal=GOAL)
    assert_cleared(figure, before)


def test_frames_before_the_start_play_on_when_an_action_is_set_aside(figure):
    playing(figure, hang, 2.0)
    earlier = judge.matrices(figure, range(1, 20))
    assert "set aside" in api.walk(figure, GOAL, frame=20).messages[0]
    np.testing.assert_allclose(judge.matrices(figure, range(1, 20)), earlier, atol=1e-4)


def test_a_strip_that_has_travelled_is_set_aside_where_it_has_got_to(figure):
    poser = Poser(figure)
    poser.key(1)
    poser.stand(hips=(2, 0, -0.8), left=(2, 0, -0.8), right=(2, 0, -0.8))
    poser.turn("hips", "X", -90)
    poser.key(10)
    into_nla(figure)
    before, earlier = judge.state(), judge.matrices(figure, range(1, 10))
    assert "set aside" in api.walk(figure, (2, -1, 0), frame=10).messages[0]
    np.testing.assert_allclose(judge.matrices(figure, range(1, 10)), earlier, atol=1e-4)
    assert np.linalg.norm(judge.stance(figure, 10)[0][:2] - (2, 0)) < 0.1
    assert_cleared(figure, before)


def test_a_foot_that_the_action_buries_is_out_of_the_ground_on_the_first_frame(figure):
    playing(figure, lambda poser: poser.stand(hips=(0, 0, -0.08), left=(0, -0.1, -0.05), right=(0, 0.1, -0.05)))
    take = api.walk(figure, GOAL)
    assert judge.sunk(figure, range(1, 8), [bpy.data.objects["Floor"]]) < 0.005
    assert not any("set aside" in message for message in take.messages)


def with_sword(figure, parent, place):
    """Give a character a sword on a bone of its own, which lies beside it at rest and is posed at some place."""
    with editing(figure) as bones:
        insert(bones, "Socket", parent, (1, 0, 1.2))
    sword = skinned(scenes.box("Sword", (0.98, -0.9, 1.18), (1.02, 0, 1.22)), figure, Socket=1)
    socket = figure.pose.bones["Socket"]
    socket.matrix = Matrix.Translation(Vector(place) - socket.head) @ socket.matrix
    socket.keyframe_insert("location", frame=1)
    judge.go(1)
    return sword


def test_gear_is_checked_where_its_bone_is_posed(figure):
    with_sword(figure, "hand.R", figure.pose.bones["middle_1.R"].head)
    x, _, z = figure.pose.bones["middle_1.R"].head
    scenes.box("Crate", (x - 0.2, -1.2, z - 0.3), (x + 0.2, -0.6, z + 0.3))
    assert any(finding.obstacle == "Crate" for finding in api.check(figure, 1, 2))


def test_gear_that_the_action_has_put_in_a_hand_stays_there_when_it_is_set_aside(figure):
    sword = with_sword(figure, "hand.R", figure.pose.bones["middle_1.R"].head)
    playing(figure, hang, 2.0)
    take = api.walk(figure, GOAL)
    hand = judge.joints(figure, [take.frame_end])["hand.R"][0]
    judge.go(take.frame_end)
    assert "set aside" in take.messages[0] and judge.surface([sword]).find_nearest(hand)[3] < 0.15


def test_an_action_with_arms_folded_into_the_belly_plays_on_after_a_walk(figure):
    def fold(poser):
        poser.hand("L", (-0.05, -0.03, 1.0))
        poser.hand("R", (0.05, 0.05, 1.0))

    playing(figure, fold)
    api.walk(figure, GOAL)
    joints = judge.joints(figure, [200])
    assert (joints["hand.L"] - joints["hips"])[0, 0] < 0


def test_a_refusal_leaves_the_action_playing_and_names_the_true_cause(figure):
    playing(figure, lie)
    scenes.box("Block", (-2, -7, 0), (2, -3, 3))
    assert "'Block'" in str(refusal(api.walk, figure, (0, -5, 0)))


@pytest.mark.parametrize("is_on_a_stool", [False, True], ids=["lying", "seated"])
def test_a_character_on_the_floor_or_a_seat_gets_up_from_there(figure, is_on_a_stool):
    playing(figure, *((sit, 0.42) if is_on_a_stool else (lie,)))
    if is_on_a_stool:
        scenes.box("Stool", (-0.2, -0.15, 0), (0.2, 0.2, 0.42))
    before, first = judge.state(), judge.matrices(figure, [1])
    take = api.walk(figure, GOAL)
    np.testing.assert_allclose(judge.matrices(figure, [1]), first, atol=1e-4)
    own_keys.assert_stands(figure, take.frame_end, GOAL[:2])
    assert_cleared(figure, before)


def test_later_keys_are_never_dropped_for_want_of_a_blend(figure):
    poser = Poser(figure)
    poser.key(1), poser.key(5)
    lie(poser)
    poser.key(15)
    poser.turn("head", "Z", 30)
    poser.key(200)
    judge.go(1)
    scenes.box("Bunk", (-2, 0.25, 0.4), (2, 2, 0.5))  # the second pose lies under it
    assert "own later keys" in str(refusal(api.reach, figure, (-0.2, -0.3, 1.3), frame=1))


def test_scenery_is_no_reason_to_set_an_action_aside(figure):
    playing(figure, lunge)
    scenes.box("Crate", (-0.5, -0.9, 0.9), (0, -0.5, 1.5))
    assert "'Crate'" in str(refusal(api.walk, figure, (0, 3, 0)))


@pytest.mark.parametrize("pose", [(hang, 2.0), (hang, 0.5)], ids=["set aside", "recovered"])
def test_a_shot_starts_from_any_pose_and_stays_up_to_date(figure, pose):
    playing(figure, *pose)
    api.add_step(figure, "walk", GOAL)
    api.plan_shot()
    keys, states = judge.keys(figure.animation_data.action), own_keys.states()
    assert states == {"planned"}
    api.plan_shot(everything=True)
    assert judge.keys(figure.animation_data.action) == keys and own_keys.kinds(figure) == ["walk"]


def test_no_stretch_of_the_action_is_left_in_later_motions(figure):
    shin, poser = figure.pose.bones["shin.L"], Poser(figure)
    hang(poser, 0.3)
    shin.scale.y = 1.15
    poser.key(1)
    shin.keyframe_insert("scale", frame=1)
    judge.go(api.walk(figure, GOAL).frame_end)
    assert shin.scale[:] == pytest.approx((1, 1, 1), abs=2e-3)


def test_the_button_says_which_action_it_set_aside(figure):
    playing(figure, hang, 2.0)
    assert bpy.ops.waypose.walk(character=figure.name, target=scenes.add("Goal", location=GOAL).name) == {"FINISHED"}
    assert own_keys.kinds(figure) == ["walk"] and own_keys.states() == {"planned"}
    assert "'Stunt' is set aside" in notes.current.messages[0]


@pytest.mark.parametrize("is_in_a_strip", [False, True])
def test_an_object_that_is_keyed_along_with_a_cycle_walks_and_reaches(figure, is_in_a_strip):
    action = api.walk(figure, (0, -6, 0), travel="object").action.copy()
    for name in list(action.keys()):
        del action[name]
    api.clear(figure)
    animation = figure.animation_data_create()
    if is_in_a_strip:
        animation.nla_tracks.new().strips.new("Cycle", 1, action)
    else:
        animation.action, animation.action_slot = action, action.slots[0]
    judge.go(45)
    before, (_, y, _), floor = judge.state(), judge.stance(figure, 45)[0], [bpy.data.objects["Floor"]]
    judge.assert_walks(figure, api.walk(figure, (1, y - 2, 0)), floor)
    assert_cleared(figure, before)
    take = api.reach(figure, (-0.2, y - 0.8, 1.3))
    assert judge.footing(figure, judge.frames(take), floor)[0] < 0.006
    assert (
        np.linalg.norm(np.diff(judge.joints(figure, range(40, take.frame_end + 50))["hips"], axis=0), axis=1).max()
        < 0.08
    )
    assert_cleared(figure, before)


def test_rigify_comes_to_stand_on_its_controls(blender):
    scenes.floor()
    rig = scenes.rigify()
    for name in ("torso", "foot_ik.L", "foot_ik.R"):
        bone = rig.pose.bones[name]
        bone.matrix = Matrix.Translation((0.2, 0, 0.4)) @ bone.matrix
        bone.keyframe_insert("location", frame=1)
    judge.go(1)
    (message,) = api.walk(rig, (0.2, -0.8, 0)).messages
    assert "comes to stand" in message
