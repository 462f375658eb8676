"""Check, Repair and Play Clip with a prop in hand."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
import studio
from handling import slab

from waypose import api


def collisions(found):
    return [(one.prop, one.obstacle) for one in found if "penetration" in one.kind]


def carrying(figure, prop, **options):
    """Pick a prop up from the table and walk away with it. Return the walk, and the prop's box half way along it."""
    api.pick_up(figure, prop, **options)
    walk = api.walk(figure, (0, 4, 0))
    judge.go((walk.frame_start + walk.frame_end) // 2 + 15)
    points = judge.vertices_of([prop])
    return walk, points.min(axis=0), points.max(axis=0)


@pytest.fixture
def pole(figure):
    scenes.table()
    return slab("Pole", (-0.2, -0.55, 0.78), (0.03, 0.03, 1.9))


def test_check_names_a_pole_that_hits_a_beam_and_repair_takes_it_under(figure, pole):
    walk, _, high = carrying(figure, pole, hand="R")
    put = api.put_down(figure, (0, 4.6, 0))
    span, judged = (1, put.frame_end), judge.frames(walk)
    assert collisions(api.check(figure, *span)) == []
    beam = scenes.box("Beam", (-2, high[1] - 0.1, high[2] - 0.06), (2, high[1] + 0.1, high[2] + 0.3))
    (found,) = [one for one in api.check(figure, *span) if one.obstacle == "Beam"]
    assert found.prop == "Pole" and 0.03 < found.amount < 0.1 and "'Pole' in 'hand.R'" in str(found)
    before = handling.path(pole, judged)
    assert api.repair(figure, *span).unresolved == ()
    assert not handling.crossings(pole, judged, [beam]) and collisions(api.check(figure, *span)) == []
    assert handling.slip(figure, "R", pole, found.frames[0] - 20, found.frames[-1] + 20) < 0.003
    assert handling.base(pole, put.frame_end) == pytest.approx((0, 4.6, 0), abs=0.003)
    repaired = handling.path(pole, judged)
    for shown, path in ((True, before), (False, repaired), (True, before)):
        api.compare(figure, shown)
        np.testing.assert_allclose(handling.path(pole, judged), path, atol=1e-5)
    api.clear(figure)
    assert pole.animation_data is None and not bpy.data.actions


def test_what_cannot_be_got_round_is_listed_and_may_be_marked(figure, pole):
    walk, _, high = carrying(figure, pole, hand="R")
    scenes.mesh("Awning", [(x, high[1], high[2] + z) for x, z in ((-3, -0.1), (3, -0.1), (3, 1), (-3, 1))], [range(4)])
    left = api.repair(figure, walk.frame_start, walk.frame_end, limbs=["arm.L"]).unresolved
    assert collisions(left) == [("Pole", "Awning")]
    api.mark_intended(figure, left[0])
    assert collisions(api.check(figure, walk.frame_start, walk.frame_end)) == []


def test_a_rider_is_checked_and_repaired_with_its_tray(figure):
    scenes.table()
    tray = slab("Tray", (0, -0.6, 0.78), (0.4, 0.28, 0.02))
    bottle = handling.can((0.1, -0.66, 0.8), "Bottle", height=0.3)
    walk, *_ = carrying(figure, tray)
    span = walk.frame_start, walk.frame_end
    assert collisions(api.check(figure, 1, walk.frame_end)) == []
    top = handling.base(bottle, walk.frame_end - 45) + (0, 0, 0.3)
    bird = slab("Bird", top - (0, 0, 0.03), (0.04, 0.04, 0.04))
    scenes.key_line(bird, {walk.frame_end - 45 + step: top + (0.1 * step, 0, -0.005) for step in (-20, 20)})
    assert ("Tray", "Bird") in collisions(api.check(figure, *span))
    assert ("Tray", "Bird") not in collisions(api.repair(figure, *span).unresolved)
    offsets = np.linalg.inv(handling.path(tray, judge.frames(walk))) @ handling.path(bottle, judge.frames(walk))
    assert np.ptp(offsets, axis=0).max() < 0.001
    assert handling.slip(figure, "L", tray, walk.frame_end - 70, walk.frame_end - 20) < 0.005


def test_a_clip_moves_the_arm_that_holds_a_prop(takes, figure):
    actor, support = studio.performer(*takes("Ahead")), slab("Stool", (-0.45, -0.1, 0), (0.2, 0.2, 0.8))
    prop = handling.can((-0.45, -0.1, 0.8))

    def swing(take):
        places = judge.joints(figure, range(take.frame_end - 100, take.frame_end - 50))
        return places["hand.R"] - places["hips"]

    free = swing(api.play_clip(figure, actor, exclude=[support, prop]))
    api.pick_up(figure, prop, hand="R", frame=1)
    take = api.play_clip(figure, actor, exclude=[support])
    assert np.ptp(swing(take), axis=0)[1] == pytest.approx(np.ptp(free, axis=0)[1], rel=0.2)
    assert handling.slip(figure, "R", prop, take.frame_start, take.frame_end) < 0.002
    assert handling.gap(figure, ["thumb_2.R", "thumb_3.R"], prop, take.frame_end) < 0.004
    assert any("'Can' tips by" in message for message in take.messages)
    api.walk(figure, (1, -8, 0))
    put = api.put_down(figure, (1, -8.6, 0))
    assert handling.tilt(prop, [1, put.frame_end]) < 0.5


def test_a_clip_says_that_it_cannot_move_two_hands_on_one_prop(takes, figure):
    actor = studio.performer(*takes("Ahead"))
    api.pick_up(figure, crate := slab("Crate", (0, -0.5, 0), (0.34, 0.26, 0.28)))
    take = api.play_clip(figure, actor)
    assert any("both hands hold 'Crate'" in message for message in take.messages)
    assert handling.slip(figure, "L", crate, take.frame_start, take.frame_end) < 0.005
