"""Reaching, judged on the skin."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from judge import assert_sound, refusal
from mathutils import Euler, Quaternion
from scenes import LOWER_SHELF, OPEN, SHELF

from waypose import api


def bend(places, *roles):
    a, b, c = (places[role] for role in roles)
    cosine = ((b - a) * (c - b)).sum(axis=1) / np.linalg.norm(b - a, axis=1) / np.linalg.norm(c - b, axis=1)
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def test_the_judge_sees_an_arm_pass_through_a_sheet(figure):
    take = api.reach(figure, OPEN, hand="R")
    sheet = scenes.mesh("Sheet", [(-1, -0.4, 0), (1, -0.4, 0), (1, -0.4, 2), (-1, -0.4, 2)], [range(4)])
    assert judge.depth(figure, judge.frames(take), [sheet], step=4) > 0.008


def test_an_open_reach_looks_like_a_persons(figure):
    take = api.reach(figure, OPEN, hand="R")
    assert_sound(figure, [take], target=OPEN)
    span = judge.frames(take)
    places = judge.joints(figure, span)
    speed = np.linalg.norm(np.diff(places["hand.R"], axis=0), axis=1)
    assert 24 <= len(speed) <= 40 and 0.38 < speed.argmax() / len(speed) < 0.52
    assert max(speed[0], speed[-1]) < 0.03 * speed.max()
    assert speed.sum() < 1.12 * np.linalg.norm(places["hand.R"][-1] - places["hand.R"][0])
    assert (places["hand.L"][:, 2] < places["hips"][:, 2]).all()
    turned = np.linalg.norm(np.diff(judge.matrices(figure, span, ["head"])[:, 0, :3, :3], axis=0), axis=(1, 2))
    assert turned.argmax() < speed.argmax() - 2  # the head leads


def test_the_weight_shifts_toward_a_target_at_the_side(figure):
    hips = judge.joints(figure, judge.frames(api.reach(figure, (-0.7, -0.2, 1.3), hand="R")))["hips"]
    assert hips[-1, 0] < hips[0, 0] - 0.015


def test_knees_bend_for_a_low_target_and_nobody_leans_back_for_a_high_one(figure):
    low = api.reach(figure, (-0.3, -0.4, 0.2))
    high = api.reach(figure, (-0.2, -0.25, 1.95))
    assert_sound(figure, [low, high], target=(-0.2, -0.25, 1.95))
    places = judge.joints(figure, [low.frame_end, high.frame_end])
    crouched, upright = bend(places, "thigh.R", "shin.R", "foot.R")
    assert crouched > 70 and upright < 20 and places["head"][1, 1] < places["hips"][1, 1] + 0.08


@pytest.mark.parametrize("seed", range(3))
def test_from_shelf_to_shelf_and_back_to_rest(figure, seed):
    furniture = scenes.bookcase()
    takes = [api.reach(figure, LOWER_SHELF, seed=seed), api.reach(figure, SHELF, seed=seed)]
    assert takes[1].frame_start == takes[0].frame_end and takes[0].action == takes[1].action
    assert_sound(figure, takes, furniture, SHELF)
    assert_sound(figure, [rest := api.relax(figure, seed=seed)], furniture)
    places = judge.joints(figure, [1, rest.frame_end])
    assert max(np.abs(np.diff(path, axis=0)).max() for path in places.values()) < 0.02


def test_the_hand_keeps_clear_where_there_is_room(figure):
    boards = scenes.bookcase()[:5]
    takes = [api.reach(figure, LOWER_SHELF), api.reach(figure, SHELF)]
    surface, nearest = judge.surface(boards), []
    for frame in judge.frames(*takes)[::2]:
        judge.go(frame)
        skin = judge.vertices_of(judge.skins(figure))
        nearest.append(
            min(surface.find_nearest(point)[3] for point in skin[skin[:, 1] < -0.33][::3].tolist() or [(0, 0, 0)])
        )
    assert min(nearest) > 0.015


def test_a_hand_passes_through_a_small_hole_in_a_sheet(figure):
    x, z, half = -0.2, 1.3, 0.075
    inner = [(x + a * half, -0.42, z + b * half) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    outer = [(-2, -0.42, 0), (2, -0.42, 0), (2, -0.42, 2.5), (-2, -0.42, 2.5)]
    wall = scenes.mesh("Wall", inner + outer, [(i, (i + 1) % 4, 4 + (i + 1) % 4, 4 + i) for i in range(4)])
    assert_sound(figure, [api.reach(figure, (x, -0.62, z), hand="R")], [wall], (x, -0.62, z))


def test_one_hand_leaves_as_the_other_goes_in(figure):
    furniture, left = scenes.bookcase(), (0.2, -0.56, 1.08)
    takes = [api.reach(figure, SHELF), api.reach(figure, left, hand="L")]
    assert_sound(figure, takes, furniture, left)
    assert judge.joints(figure, [takes[1].frame_end])["hand.R"][0, 2] < 1.0


def test_both_hands_meet_at_the_target(figure):
    take = api.reach(figure, (0, -0.55, 1.2), hand="both")
    assert_sound(figure, [take])
    tips = judge.matrices(figure, [take.frame_end], ["index_3.L", "index_3.R"])[0, :, :3, 3]
    assert np.linalg.norm(tips - (0, -0.55, 1.2), axis=1).max() < 0.045


def test_auto_takes_the_far_hand_when_the_near_one_is_shut_off(figure):
    walls = [
        scenes.box("Screen", (-1.5, -0.3, 0), (-0.04, -0.28, 2.4)),
        scenes.box("Side", (-0.06, -0.42, 0), (-0.04, -0.3, 2.4)),
    ]
    assert_sound(figure, [api.reach(figure, (-0.07, -0.6, 1.3))], walls, (-0.07, -0.6, 1.3))


@pytest.mark.parametrize(("hand", "turn"), [("R", (0, 0, 0)), ("R", (-0.4, 1.2, 0.2)), ("L", (0.5, 0, -0.3))])
def test_align_turns_the_hand_to_the_target(figure, hand, turn):
    target = scenes.add("Target", location=(0.2 if hand == "L" else -0.2, -0.55, 1.25))
    target.rotation_euler = turn
    take = api.reach(figure, target, hand=hand, align=True)
    assert_sound(figure, [take], target=target.location)
    wrist, index, little = judge.matrices(
        figure, [take.frame_end], [f"{n}.{hand}" for n in ("hand", "index_1", "little_1")]
    )[0, :, :3, 3]
    axes, along = np.array(Euler(turn).to_matrix()), (index + little) / 2 - wrist
    palm = np.cross(along, little - index) * (1 if hand == "R" else -1)
    assert along @ -axes[:, 1] > 0.98 * np.linalg.norm(along) and palm @ -axes[:, 2] > 0.98 * np.linalg.norm(palm)


@pytest.mark.parametrize("arrive", [22, 40, 130])
def test_arrival_is_on_the_given_frame(figure, arrive):
    take = api.reach(figure, OPEN, arrive=arrive)
    assert (take.frame_start, take.frame_end) == (1, arrive)
    assert_sound(figure, [take], target=OPEN)
    judge.go(arrive - 6)
    assert judge.gap(figure, OPEN) > 0.005
    judge.go(arrive + 50)
    assert judge.gap(figure, OPEN) < 0.005


def test_a_point_on_a_table_is_touched_and_left_again(figure):
    table, spot = [scenes.box("Table", (-0.7, -1.1, 0.74), (0.7, -0.35, 0.78))], (-0.2, -0.55, 0.78)
    assert_sound(figure, [api.reach(figure, spot)], table, spot)
    assert_sound(figure, [api.reach(figure, (0.1, -0.6, 0.78), hand="R"), api.relax(figure)], table)


def test_the_underside_of_a_table_can_be_touched(figure):
    table, spot = [scenes.box("Table", (-0.7, -1.1, 0.74), (0.7, -0.3, 0.78))], (-0.2, -0.45, 0.74)
    assert_sound(figure, [api.reach(figure, spot, hand="R")], table, spot)


def test_both_hands_can_align(figure):
    take = api.reach(figure, scenes.add("Target", location=(0, -0.5, 1.2)), hand="both", align=True)
    left, right = judge.matrices(figure, [take.frame_end], ["index_3.L", "index_3.R"])[0, :, :3, 3]
    np.testing.assert_allclose(left * (-1, 1, 1), right, atol=0.01)
    assert np.linalg.norm(left - (0, -0.5, 1.2)) < 0.08


@pytest.mark.parametrize("arrive", [None, 40])
def test_a_moving_target_is_met_where_it_is_on_arrival(figure, arrive):
    target = scenes.add("Target")
    scenes.key_path(target, {1: (-0.5, -0.3, 1.0), 60: (0.1, -0.55, 1.5)})
    judge.go(api.reach(figure, target, hand="R", arrive=arrive).frame_end)
    assert judge.gap(figure, target.matrix_world.translation) < 0.005


def test_a_mesh_is_touched_where_it_can_be(figure):
    panel = scenes.box("Panel", (-0.7, -0.62, 0.9), (0.3, -0.6, 1.6))
    cover = scenes.box("Cover", (-0.45, -0.59, 1.25), (0.1, -0.55, 1.65))
    take = api.reach(figure, "Panel", hand="R")
    assert_sound(figure, [take], [panel, cover])
    judge.go(take.frame_end)
    surface = judge.surface([panel])
    assert min(surface.find_nearest(point)[3] for point in judge.vertices_of(judge.skins(figure)).tolist()) < 0.005


def test_a_seated_character_stays_on_its_seat(figure):
    for side in "LR":
        for name, angle in ((f"thigh.{side}", -1.5), (f"shin.{side}", 1.5)):
            bone = figure.pose.bones[name]
            bone.rotation_quaternion = Quaternion(bone.bone.matrix_local.to_3x3().row[0], angle)
    figure.location.z = -0.39
    scenes.box("Seat", (-0.3, -0.2, 0), (0.3, 0.25, 0.445))
    take = api.reach(figure, (-0.25, -0.75, 0.9))
    assert_sound(figure, [take], target=(-0.25, -0.75, 0.9))
    assert np.ptp(judge.joints(figure, judge.frames(take))["hips"], axis=0).max() < 1e-4


def test_edited_limits_are_kept(figure):
    figure.waypose.limits.elbow = np.radians([3, 30])
    figure.waypose.limits.knee = (0, 0.2)
    places = judge.joints(figure, judge.frames(api.reach(figure, (-0.3, -0.6, 0.9), hand="R")))
    assert bend(places, "upper_arm.R", "forearm.R", "hand.R").max() < 30.5
    figure.waypose.limits.hip_lean = (0, 0.2)
    assert refusal(api.reach, figure, (-0.3, -0.6, 0.05), frame=1).status == "out_of_reach"
    figure.waypose.limits.elbow = (1, 0)
    assert "Elbow" in str(refusal(api.relax, figure))


def test_the_seed_decides_the_keys(figure):
    def keys(seed):
        api.clear(figure)
        api.reach(figure, LOWER_SHELF, seed=seed)
        return judge.keys(api.reach(figure, SHELF, seed=seed).action)

    scenes.bookcase()
    assert keys(1) == keys(1) != keys(2)


@pytest.mark.parametrize(
    ("target", "options", "status", "words"),
    [
        ("Flor", {}, "bad_input", "Did you mean 'Floor'"),
        ((0, float("nan"), 1), {}, "bad_input", "finite"),
        ((1, 2), {}, "bad_input", "three"),
        (None, {}, "bad_input", "None"),
        ("Mannequin Skin", {}, "bad_input", "part of the character"),
        (OPEN, {"hand": "third"}, "bad_input", "L, R"),
        (OPEN, {"planner": "magic"}, "bad_input", "auto, rrt"),
        (OPEN, {"seed": -1}, "bad_input", "seed"),
        (OPEN, {"frame": 1.5}, "bad_input", "frame"),
        (OPEN, {"align": True}, "bad_input", "orientation"),
        (OPEN, {"obstacles": "Set"}, "bad_input", "Set"),
        (OPEN, {"exclude": ["Ghost"]}, "bad_input", "Ghost"),
        (OPEN, {"arrive": 1}, "bad_input", "starts on frame 1"),
        (OPEN, {"arrive": 4}, "out_of_reach", "at least"),
        ((0, -9, 1), {}, "out_of_reach", " m out of reach"),
        ((0, -0.1, 2.35), {}, "out_of_reach", "out of reach"),
        ((0.2, -0.55, 1.3), {}, "goal_blocked", "'Safe' encloses"),
        ((-0.3, -0.3, -0.05), {}, "goal_blocked", "Floor"),
    ],
)
def test_refusals_name_their_cause(figure, target, options, status, words):
    scenes.box("Safe", (0.1, -0.7, 1.2), (0.4, -0.45, 1.5))
    error = refusal(api.reach, figure, target, **options)
    assert error.status == status and words in str(error)


def test_a_blocked_start_is_refused_and_located(figure):
    scenes.box("Crate", (-0.4, -0.4, 0.8), (0.4, -0.03, 1.1))
    error = refusal(api.reach, figure, (-0.5, -0.2, 1.5))
    assert error.status == "start_blocked" and "Crate" in str(error) and 0.79 < error.where[2] < 1.11


def test_what_cannot_be_posed_is_refused(figure):
    assert "no armature" in str(refusal(api.reach, "Floor", OPEN))
    figure.data.pose_position = "REST"
    assert "Rest Position" in str(refusal(api.reach, figure, OPEN))
    figure.data.pose_position, figure.scale = "POSE", (0, 1, 1)
    scenes.update()
    assert "scale of zero" in str(refusal(api.reach, figure, OPEN))
    bpy.data.objects.remove(figure)
    assert "deleted" in str(refusal(api.reach, figure, OPEN))
