"""Low things are reached as people reach them, in a way that the seed and the style choose."""

import judge
import numpy as np
import pytest
import scenes

from waypose import api
from waypose.planners.body.crouch import CROUCHES, KNEEL, LUNGE_STAGGER, STOOP, preferred_crouches
from waypose.planners.body.manner import Manner
from waypose.planners.body.style import PRESETS
from waypose.planners.geometry.rotations import angle_between
from waypose.planners.motion.timing import GOING, REST_TO_REST, RETURNING, minimum_jerk


def angles(figure, frame):
    """Return the lean and the two knees' flexions on a frame, in degrees."""
    at = {role: places[0] for role, places in judge.joints(figure, [frame]).items()}
    trunk = at["upper_arm.L"] + at["upper_arm.R"] - at["thigh.L"] - at["thigh.R"]
    knees = [angle_between(at[f"shin.{s}"] - at[f"thigh.{s}"], at[f"foot.{s}"] - at[f"shin.{s}"]) for s in "LR"]
    return np.degrees([angle_between(trunk, np.array([0, 0, 1.0])), *knees])


def first_choices(style, burden=0.0, hands=1):
    return [preferred_crouches(Manner(PRESETS[style], seed), burden, hands)[0] for seed in range(200)]


def test_the_style_the_weight_and_the_hands_change_the_odds_of_each_crouch():
    light = first_choices("neutral")
    assert set(light) >= set(CROUCHES) - {KNEEL} and light.count(KNEEL) < 3
    assert first_choices("tired").count(KNEEL) > 60
    assert first_choices("neutral", burden=1.0).count(STOOP) < light.count(STOOP) / 4
    assert max(crouch.stagger for crouch in first_choices("tired", hands=2)) < LUNGE_STAGGER


@pytest.mark.parametrize("profile", [REST_TO_REST, GOING, RETURNING])
def test_a_warped_minimum_jerk_movement_has_the_profile(profile):
    times = np.linspace(0, 1, 41)
    np.testing.assert_allclose(minimum_jerk(profile.warp(times)), profile.covered(times), atol=1e-9)


def test_seeds_stoop_and_squat(figure):
    found = []
    for seed in (3, 4):
        take = api.reach(figure, (-0.12, -0.36, 0.04), hand="R", approach=False, frame=1, seed=seed)
        judge.assert_sound(figure, [take], target=(-0.12, -0.36, 0.04))
        found.append(angles(figure, take.frame_end))
    (stooped, *straighter), (squatted, *folded) = found
    assert 40 < squatted < stooped - 10 < 80 and max(straighter) < min(folded) - 20


def test_a_far_thing_on_a_table_is_leant_for_with_a_hand_on_the_table(figure):
    table = scenes.table()
    figure.location.y = -0.1
    take = api.reach(figure, (-0.15, -0.95, 0.78), hand="R", approach=False, style="tired")
    judge.assert_sound(figure, [take], table, (-0.15, -0.95, 0.78))
    lean, *knees = angles(figure, take.frame_end)
    wrist = judge.joints(figure, range(take.frame_end - 6, take.frame_end + 1))["hand.L"]
    assert lean > 30 and max(knees) < 35
    assert np.ptp(wrist, axis=0).max() < 0.003 and 0.78 < wrist[0, 2] < 0.88 and wrist[0, 1] < -0.4


def test_a_tired_character_puts_a_knee_on_the_floor(figure):
    seed = first_choices("tired").index(KNEEL)
    can = scenes.box("Can", (-0.03, -2.03, 0), (0.03, -1.97, 0.12))
    take = api.pick_up(figure, can, hand="R", style="tired", seed=seed)
    at = judge.joints(figure, [take.events["grasp"]])
    assert at["shin.R"][0, 2] < 0.12 and at["shin.L"][0, 2] > 0.35 and at["foot.R"][0, 2] > at["foot.L"][0, 2] + 0.05
