"""Walking up, acting and walking on are one motion, and a frail walker takes the rail."""

import bpy
import judge
import numpy as np
import pytest
import scenes

from waypose import api

SIDES = "LR"


def head_pitch(figure, frame):
    """Return the degrees by which the head's top has tipped forward, for a character that faces -Y."""
    judge.go(frame)
    head = figure.pose.bones[api.bone_map(figure)["head"]]
    up = (head.matrix.to_3x3() @ head.bone.matrix_local.to_3x3().inverted()).col[2]
    return np.degrees(np.arctan2(-up.y, up.z))


def test_the_last_steps_serve_the_reach(figure):
    take = api.reach(figure, (-0.2, -2.6, 0.8), hand="R", approach=True)
    left, right = ([step for step in take.steps if step.side == side][-1] for side in SIDES)
    landed = take.steps[-1].frame
    assert 0.05 < right.location[1] - left.location[1] < 0.25
    assert 0.3 < (take.frame_end - landed) / 30 < 0.6
    assert head_pitch(figure, landed - 30) > head_pitch(figure, 12) + 10
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]])


def test_a_walk_turns_about_at_a_point_that_sends_it_back(figure):
    take = api.walk(figure, (0, 0, 0), via=[(2.5, 0, 0)])
    places = np.array([step.location for step in take.steps])
    assert places[:, 0].max() > 2.3 and np.ptp(places[:, 1]) < 0.9
    assert 3 <= (places[:, 0] > 1.9).sum() <= 5
    last = take.steps[-2:]
    across = np.array([np.cos(angle := np.angle(sum(np.exp(1j * step.angle) for step in last))), np.sin(angle)])
    assert 0.03 < abs(np.cross(across, np.subtract(*places[-2:, :2]))) < 0.15


def test_in_a_shot_the_next_walk_begins_during_the_rise(figure):
    scenes.box("Block", (-0.2, -0.45, 0), (-0.14, -0.39, 0.12))
    api.add_step(figure, "pick_up", "Block")
    api.add_step(figure, "walk", (2, 0, 0))
    shot = api.plan_shot()
    at = judge.joints(figure, judge.frames(shot))
    height = at["head"][:, 2]
    low = height.argmin()
    lifts = low + min(
        np.argmax(np.linalg.norm(at[f"foot.{s}"][low:] - at[f"foot.{s}"][low], axis=1) > 0.12) for s in SIDES
    )
    upright = low + np.argmax(height[low:] > height[-1] - 0.06)
    assert lifts - upright < 8
    assert np.diff(height[low + 6 : upright]).min() > 0.01  # it never hesitates on the way up


@pytest.mark.parametrize(("style", "holds"), [("tired", True), ("neutral", False)])
def test_a_tired_walker_takes_the_rail(figure, style, holds):
    things = scenes.stairs(steps=6)
    ends = ((-0.85, 0.92), (-2.65, 2.12))
    corners = [(x, y, z - depth) for y, z in ends for x, depth in ((0.5, 0), (0.55, 0), (0.55, 0.04), (0.5, 0.04))]
    faces = [(i, (i + 1) % 4, 4 + (i + 1) % 4, 4 + i) for i in range(4)] + [(3, 2, 1, 0), (4, 5, 6, 7)]
    rail = scenes.mesh("Rail", np.array(corners), np.array(faces))
    take = api.walk(figure, (0, -3.3, 1.08), style=style)
    gaps = []
    for step in [step for step in take.steps if 0.3 < step.location[2] < 0.8]:
        judge.go(step.frame)
        x, y, z = judge.vertices_of(judge.skins(figure)).T
        over = z - np.interp(-y, (0.85, 2.65), (0.92, 2.12))
        gaps.append(np.abs(over[(x > 0.5) & (x < 0.55)]).min(initial=1))
    assert len(gaps) == 3 and (max(gaps) < 0.015 if holds else min(gaps) > 0.1)
    if holds:
        assert judge.depth(figure, judge.frames(take), [rail], step=2) < 0.005
        judge.assert_walks(figure, take, [*things, bpy.data.objects["Floor"]], things)


def test_an_updated_walk_leads_smoothly_into_a_crouch(figure):
    take = api.reach(figure, (-0.2, -2.2, 0.05), approach=True, seed=2)
    api.edit_footprints(figure)[0].location.x += 0.05
    scenes.update()
    assert not api.update_walk(figure).messages
    places = judge.matrices(figure, judge.frames(take))[..., :3, 3]
    assert np.linalg.norm(np.diff(places, 2, axis=0), axis=-1).max() * 30**2 < 60
    assert judge.footing(figure, judge.frames(take), [bpy.data.objects["Floor"]])[0] < 0.004
    judge.go(take.frame_end)
    assert judge.gap(figure, (-0.2, -2.2, 0.05)) < 0.005


def test_a_walker_with_time_to_spare_does_not_freeze(figure):
    take = api.walk(figure, (0, -1, 0), arrive=240)
    at = judge.joints(figure, range(20, 130, 5))
    assert take.frame_end == 240 and np.ptp(at["foot.L"], axis=0).max() < 0.001
    assert np.ptp(at["head"], axis=0).max() > 0.015
    judge.assert_walks(figure, take, [bpy.data.objects["Floor"]])
