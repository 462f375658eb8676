"""Reaching and picking up among things that move, and on top of animation that goes on."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
from judge import refusal

from waypose import api

TOP = 0.88


def conveyor(prop, start, end, last=300):
    """A belt along the character's front, on which a prop goes at an even pace."""
    belt = scenes.box("Belt", (-6, -0.75, TOP - 0.1), (6, -0.3, TOP))
    scenes.key_line(prop, {1: (start, *prop.location[1:]), last: (end, *prop.location[1:])})
    return belt


def assert_taken(figure, prop, take, obstacles, sides, last=None):
    """The prop goes its own way until the grasp, and then smoothly and upright with the hands."""
    grasp, last = take.events["grasp"], last or take.frame_end
    assert "".join(sorted(api.holding(figure, frame=grasp))) == sides
    assert max(handling.slip(figure, side, prop, grasp, last) for side in sides) < 0.002
    around = range(grasp - 20, min(grasp + 28, last))
    assert np.linalg.norm(np.diff(handling.path(prop, around)[:, :3, 3], 2, axis=0), axis=1).max() * 900 < 20
    assert handling.tilt(prop, range(grasp, last, 3)) < 10
    assert handling.base(prop, grasp + 6)[2] > handling.base(prop, grasp)[2] + 0.01
    assert handling.gap(figure, [f"thumb_3.{sides[0]}", f"hand.{sides[0]}"], prop, grasp) < 0.008
    assert handling.sunk_in(figure, prop, around[::2]) < 0.008
    assert judge.depth(figure, around, obstacles, step=2.5) < 0.005
    assert not handling.crossings(prop, around[::2], obstacles)


@pytest.mark.parametrize(("kind", "sides"), [("can", "R"), ("box", "LR")])
def test_a_prop_is_taken_off_a_conveyor(figure, kind, sides):
    prop = (
        handling.can((0, -0.42, TOP)) if kind == "can" else scenes.box("Box", (-0.15, -0.55, TOP), (0.15, -0.35, 1.1))
    )
    belt = conveyor(prop, -1.3, 2.7)
    before = handling.path(prop, range(1, 200))
    judge.go(1)
    take = api.pick_up(figure, prop, hand="R" if kind == "can" else "both", approach=False)
    np.testing.assert_allclose(
        handling.path(prop, range(1, take.events["grasp"] + 1)), before[: take.events["grasp"]], atol=1e-5
    )
    assert_taken(figure, prop, take, [belt], sides)
    judge.assert_sound(figure, [take])


def test_it_walks_to_where_the_prop_will_pass(figure):
    figure.location.y = 1.5
    can = handling.can((0, -0.42, TOP))
    belt = conveyor(can, -1.0, 4.0, 500)
    assert "m from the hips" in str(refusal(api.pick_up, figure, can, approach=False))
    take = api.pick_up(figure, can, hand="R")
    assert take.steps
    assert_taken(figure, can, take, [belt], "R")


def test_a_target_that_comes_by_later_is_met(figure):
    target = scenes.add("Target")
    scenes.key_line(target, {1: (-3, -0.5, 1.2), 200: (3, -0.5, 1.2)})
    take = api.reach(figure, target, hand="R")
    judge.go(take.frame_end)
    assert take.frame_end > 60 and judge.gap(figure, target.matrix_world.translation) < 0.005


def test_it_waits_for_what_covers_the_target(figure):
    alone = api.reach(figure, scenes.OPEN, hand="R").frame_end
    api.clear(figure)
    shutter = scenes.box("Shutter", (-1, -0.42, 0.6), (1, -0.4, 2))
    scenes.key_path(shutter, {1: shutter.location.copy(), 70: shutter.location.copy(), 90: (0, -0.41, 3)})
    take = api.reach(figure, scenes.OPEN, hand="R")
    assert alone + 40 < take.frame_end < 130
    judge.assert_sound(figure, [take], [shutter], scenes.OPEN)


def test_with_no_time_to_wait_it_dodges(figure):
    take = api.reach(figure, scenes.OPEN, hand="R", arrive=50)
    wrist, span = judge.joints(figure, [28])["hand.R"][0], judge.frames(take)
    ball = scenes.box("Ball", (0, 0, 0), (0.08, 0.08, 0.08))
    scenes.key_line(ball, {18: wrist + (0, -0.05, -0.7), 38: wrist + (0, -0.05, 0.7), 48: wrist + (0, -1, 1.4)})
    assert judge.depth(figure, range(22, 35), [ball]) > 0.005
    take = api.reach(figure, scenes.OPEN, hand="R", arrive=50, frame=1)
    assert judge.frames(take) == span
    judge.assert_sound(figure, [take], [ball], scenes.OPEN)


@pytest.fixture
def passer(figure):
    """It has a walk of the user's own, along a table on its right."""
    walk = api.walk(figure, (0, -5, 0))
    figure.animation_data.action.pop("waypose")
    return figure, walk.frame_end, scenes.box("Table", (-1.0, -3.0, TOP - 0.05), (-0.37, -2.0, TOP))


def test_a_mug_is_taken_in_passing(passer):
    (figure, last, table), mug = passer, handling.can((-0.44, -2.5, TOP), "Mug", 0.035, 0.11)
    own, keys = figure.animation_data.action, judge.keys(figure.animation_data.action)
    before, (had, _) = judge.joints(figure, range(1, last)), judge.jolt(figure, range(40, 110))
    take = api.pick_up(figure, mug, layer=True)
    assert_taken(figure, mug, take, [table], "R", last)
    after, early = judge.joints(figure, range(1, last)), take.frame_start - 1
    assert max(np.abs(after[role] - before[role]).max() for role in ("foot.L", "foot.R")) < 0.001
    assert max(np.abs(after[role][:early] - before[role][:early]).max() for role in after) < 1e-5
    assert judge.jolt(figure, range(40, 110))[0] < 1.1 * had and judge.keys(own) == keys
    assert api.check(figure, 1, last) == []
    shelf = scenes.box("Shelf", (-0.5, -5.9, 0.9), (0.5, -5.4, 0.95))
    assert api.put_down(figure, shelf).events["release"] > last
    api.clear(figure)
    assert figure.animation_data.action == own and handling.base(mug, 200)[2] == pytest.approx(TOP)


def test_a_plain_reach_in_the_middle_of_the_users_walk_comes_to_stand_first(passer):
    figure, _, _ = passer
    switch, earlier = (0.5, -2.4, 1.25), judge.matrices(figure, range(1, 51))
    take = api.reach(figure, switch, frame=50)
    assert "comes to stand" in take.messages[0]
    assert np.abs(judge.matrices(figure, range(1, 51)) - earlier).max() < 1e-4
    judge.go(take.frame_end)
    assert judge.gap(figure, switch) < 0.005


def test_a_switch_is_touched_in_passing_through_the_operator(passer):
    figure, last, _ = passer
    switch, before = scenes.add("Switch", None, (0.5, -2.4, 1.25)), judge.joints(figure, range(1, last))
    assert "m from the hips" in str(refusal(api.reach, figure, (2, -2.4, 1.25), layer=True))
    bpy.ops.waypose.reach(target="Switch", layer=True, show_result=True)
    assert judge.gap(figure, switch.location) < 0.005 and not api.steps(figure)
    touch, after = bpy.context.scene.frame_current, judge.joints(figure, range(1, last))
    for frames in (slice(touch - 42), slice(touch + 40, None)):
        assert max(np.abs(after[role][frames] - before[role][frames]).max() for role in after) < 1e-5
    assert api.check(figure, 1, last) == []
