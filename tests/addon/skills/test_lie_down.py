"""Lie Down, and what a character does from there."""

import bpy
import furniture
import judge
import numpy as np
import pytest

from waypose import api


@pytest.mark.parametrize(("posture", "left_is_up"), [("back", 0), ("left", -1), ("right", 1)])
def test_the_head_is_at_the_pillow_and_the_body_is_on_the_side_that_was_named(figure, posture, left_is_up):
    bed = furniture.placed(furniture.bed(), -1.8, -np.pi / 2)  # the pillow is at +X
    down = api.lie_down(figure, bed, posture=posture)
    pose = judge.joints_on(figure, down.frame_end)
    across = pose["thigh.L"] - pose["thigh.R"]
    assert pose["head"][0] > 0.6 and all(0.48 < pose[role][2] < 0.84 for role in ("head", "hips", "foot.L", "foot.R"))
    assert across[2] / np.linalg.norm(across) == pytest.approx(left_is_up, abs=0.25)
    end = api.stand_up(figure).frame_end
    assert judge.joints_on(figure, end)["head"][2] > 1.4 and not api.check(figure, 1, end)
    assert judge.depth(figure, range(1, end), [bed], 13) < 0.03


def test_from_the_floor_a_character_turns_over_sits_up_and_stands_on_time(figure):
    api.lie_down(figure, bpy.data.objects["Floor"])
    rate = bpy.context.scene.render.fps
    turn = api.lie_down(figure, bpy.data.objects["Floor"], posture="left", seconds=3)
    assert turn.frame_end == turn.frame_start + 3 * rate and judge.joints_on(figure, turn.frame_end)["head"][2] < 0.3
    up = api.stand_up(figure, seconds=7)
    assert up.frame_end == up.frame_start + 7 * rate and not api.check(figure, 1, up.frame_end)


def test_a_chair_is_too_short_to_lie_on(figure):
    assert "no room to lie" in str(judge.refusal(api.lie_down, figure, furniture.placed(furniture.chair())))
