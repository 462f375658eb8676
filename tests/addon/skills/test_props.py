"""Picking up, carrying and putting down: the motion."""

import bpy
import handling
import judge
import numpy as np
import pytest
import rigs
import scenes
from handling import SHELF, UPPER_SHELF, assert_moved, can

from waypose import api
from waypose.addon.stored import holds

FINGERS = ("index", "middle", "ring", "little")


def crate(name="Crate", z=0.0):
    return scenes.box(name, (-0.17, -0.68, z), (0.17, -0.42, z + 0.28))


@pytest.mark.parametrize("side", "LR")
def test_a_can_goes_from_shelf_to_shelf_in_a_real_grip(figure, shelves, side):
    prop = can()
    pick, put = api.pick_up(figure, prop, hand=side), api.put_down(figure, UPPER_SHELF)
    assert_moved(figure, side, prop, pick, put, UPPER_SHELF, shelves)
    span, held = judge.frames(pick, put), pick.frame_end
    assert handling.tilt(prop, span) < 15
    assert judge.depth(figure, span, shelves, step=6.5) < 0.004 and handling.sunk_in(figure, prop, span[::4]) < 0.005
    for digit in ("thumb", *FINGERS[:3]):
        assert handling.gap(figure, [f"{digit}_2.{side}", f"{digit}_3.{side}"], prop, held) < 0.004
    tips = judge.matrices(figure, span, [f"thumb_3.{side}", f"middle_3.{side}"])[..., :3, 3]
    aperture = np.linalg.norm(tips[:, 0] - tips[:, 1], axis=1)
    assert aperture[: pick.events["grasp"]].max() > aperture[held] + 0.01, "the hand opens on its way in"
    assert api.holding(figure, frame=held) == {side: prop} and api.holding(figure) == {}


def test_it_walks_there_and_the_arm_starts_before_the_last_step_ends(figure):
    table, prop = scenes.table(), can((0, -0.55, 0.78))
    figure.location = (0.5, 2, 0)
    pick = api.pick_up(figure, prop, hand="R")
    assert len(pick.steps) > 2
    last = pick.steps[-1].frame
    reach = judge.matrices(figure, [last + 3], ["hand.R", "hips"])[0, :, :3, 3]
    assert reach[1, 1] - reach[0, 1] > 0.1
    put = api.put_down(figure, (2, 1, 0))
    assert_moved(figure, "R", prop, pick, put, (2, 1, 0), table)
    assert judge.joints(figure, [put.events["release"]])["hips"][0, 2] < 0.65, "it crouches for the floor"


@pytest.mark.parametrize("missing", [("index", "ring", "little"), ("thumb", *FINGERS)], ids=["mitten", "no fingers"])
def test_simple_hands_hold_things_too(figure, shelves, missing):
    rigs.remove(figure, *missing)
    prop = can()
    pick, put = api.pick_up(figure, prop, hand="R"), api.put_down(figure, UPPER_SHELF)
    assert_moved(figure, "R", prop, pick, put, UPPER_SHELF, shelves)
    bones = [bone.name for bone in figure.data.bones["hand.R"].children_recursive]
    assert handling.gap(figure, ["hand.R", *bones], prop, pick.frame_end) < 0.005


def test_rigify_holds_a_prop(blender):
    scenes.floor()
    shelves, rig, prop = scenes.bookcase(), scenes.rigify(full=True), can()
    pick, put = api.pick_up(rig, prop, hand="R"), api.put_down(rig, UPPER_SHELF)
    span = np.linspace(pick.events["grasp"], put.events["release"], 17)
    inside = np.linalg.inv(judge.matrices(rig, span, ["DEF-hand.R"])[:, 0]) @ handling.path(prop, span)
    assert np.ptp(inside, axis=0).max() < 0.002
    assert np.linalg.norm(handling.base(prop, put.frame_end) - UPPER_SHELF) < 0.003
    assert not handling.crossings(prop, span, shelves)


@pytest.mark.parametrize(
    "sides", [(0.025, 0.025, 0.025), (0.15, 0.012, 0.012), (0.14, 0.065, 0.01)], ids=["die", "pen", "phone"]
)
def test_something_low_is_taken_with_the_fingertips(figure, sides):
    table, die = scenes.table(), scenes.box("Low", (-0.2, -0.56, 0.78), np.add((-0.2, -0.56, 0.78), sides))
    pick = api.pick_up(figure, die, hand="R")
    for tips in (["thumb_3.R"], ["index_3.R", "middle_3.R"]):
        assert handling.gap(figure, tips, die, pick.frame_end) < 0.004
    assert handling.gap(figure, ["hand.R"], die, pick.frame_end) > 0.01
    assert handling.sunk_in(figure, table[0], judge.frames(pick)[::2]) < 0.002
    assert_moved(figure, "R", die, pick, api.put_down(figure, (0.1, -0.55, 0.78)), (0.1, -0.55, 0.78))


def test_a_crate_takes_both_hands_and_its_weight_shows(figure):
    prop, leans, durations = crate(), [], []
    for mass in (1, 30):
        api.clear(figure)
        prop.waypose.mass = mass
        pick = api.pick_up(figure, prop)
        assert api.holding(figure) == {"L": prop, "R": prop}
        at = judge.joints(figure, [pick.frame_end])
        leans.append(at["head"][0, 1] - at["hips"][0, 1])
        durations.append(pick.frame_end - pick.events["grasp"])
    assert leans[1] > leans[0] + 0.03 and durations[1] > 1.2 * durations[0]
    put = api.put_down(figure, (1.5, -1.5, 0))
    assert_moved(figure, "LR", prop, pick, put, (1.5, -1.5, 0), most_slip=0.005)
    assert handling.sunk_in(figure, prop, judge.frames(pick, put)[::9]) < 0.006


def test_each_hand_holds_its_own_prop_while_it_reaches_and_walks(figure, shelves):
    first, second = can(), can((0.2, -0.5, 0.9), "Other")
    right = api.pick_up(figure, first, hand="R")
    api.reach(figure, (0.25, -0.45, 1.4))
    left = api.pick_up(figure, second)
    assert api.holding(figure) == {"R": first, "L": second}
    assert "full" in str(judge.refusal(api.pick_up, figure, can((0, -0.5, 1.62), "Third")))
    api.walk(figure, (0.1, 1, 0))
    assert_moved(figure, "R", first, right, api.put_down(figure, UPPER_SHELF, hand="R"), UPPER_SHELF, shelves)
    assert_moved(figure, "L", second, left, api.put_down(figure, (0.2, -0.5, 1.26)), (0.2, -0.5, 1.26), shelves)


def test_arrive_fixes_the_grasp_and_the_release(figure, shelves):
    prop = can()
    pick, put = api.pick_up(figure, prop, arrive=70), api.put_down(figure, (1.5, 1, 0), arrive=330)
    assert (pick.events["grasp"], put.events["release"]) == (70, 330)
    assert_moved(figure, "R", prop, pick, put, (1.5, 1, 0))
    assert "at least" in str(judge.refusal(api.pick_up, figure, prop, arrive=put.frame_end + 4))


@pytest.mark.parametrize("planner", ["rrt_connect", "prm", "attractors"])
def test_every_planner_moves_a_prop(figure, shelves, planner):
    prop = can()
    for place in (UPPER_SHELF, SHELF):
        pick, put = api.pick_up(figure, prop, hand="R", planner=planner), api.put_down(figure, place, planner=planner)
        assert_moved(figure, "R", prop, pick, put, place, shelves)


def test_grips_are_stepped_through_or_set_with_an_empty(figure):
    scenes.table()
    prop = can((-0.15, -0.52, 0.78))

    def palm(take):
        return judge.matrices(figure, [take.events["grasp"]], ["hand.R"])[0, 0]

    best = palm(first := api.pick_up(figure, prop, hand="R"))
    other = palm(second := api.next_grip(figure))
    assert (first.grip, second.grip, second.frame_start) == (0, 1, first.frame_start)
    assert np.abs(best - other).max() > 0.02
    marker = scenes.add("Grip", location=(-0.18, -0.52, 0.87))
    marker.rotation_euler = (0, -np.pi / 2, 0)  # the palm faces +X
    hand = palm(api.pick_up(figure, prop, hand="R", grip=marker, frame=1))
    assert hand[1, 1] < -0.95 and abs(hand[2, 3] - 0.87) < 0.02


def test_a_grip_suits_its_destination_or_the_prop_is_taken_anew(figure):
    prop, place = can((-0.1, -0.45, 0), height=0.11), (0.6, -0.52, 1.0)
    cubby = [scenes.box("Cubby", (0.35, -0.8, z), (0.85, -0.42, z + 0.02)) for z in (0.98, 1.15)]
    top = scenes.add("Grip", location=(-0.1, -0.44, 0.135))
    api.pick_up(figure, prop, hand="R", grip=top)
    text = str(judge.refusal(api.put_down, figure, place, approach=False))
    assert "Cubby" in text and "from the side would fit" in text
    put = api.put_down(figure, place)
    first, second = holds.of(figure)
    assert put.frame_start < first.release < second.grasp < second.release == put.events["release"]
    assert np.ptp(handling.path(prop, [first.release, second.grasp]), axis=0).max() < 2e-4
    assert handling.slip(figure, "R", prop, second.grasp, put.events["release"]) < 0.002
    assert np.linalg.norm(handling.base(prop, put.frame_end) - place) < 0.003 and "anew" in put.messages[0]
    api.clear(figure)
    assert not holds.of(figure) and handling.base(prop, put.frame_end)[2] == pytest.approx(0, abs=1e-4)
    pick = api.pick_up(figure, prop, hand="R", destination=place, frame=1)
    assert_moved(figure, "R", prop, pick, api.put_down(figure, place), place, cubby)


def test_a_mesh_is_a_free_spot_on_top_and_align_turns_the_prop(figure):
    top, *_ = scenes.table()
    prop = scenes.box("Carton", (-0.2, -0.55, 0.78), (-0.15, -0.47, 0.93))
    mark = scenes.add("Mark", location=(0.1, -0.55, 0.78))
    mark.rotation_euler.z = 0.5
    api.pick_up(figure, prop, hand="R")
    turned = handling.path(prop, [api.put_down(figure, mark, align=True).frame_end])[0]
    assert np.arctan2(turned[1, 0], turned[0, 0]) == pytest.approx(0.5, abs=0.01)
    clutter = scenes.box("Clutter", (-0.5, -0.9, 0.78), (-0.1, -0.42, 1.0))
    pick, put = api.pick_up(figure, prop, hand="R"), api.put_down(figure, top)
    assert_moved(figure, "R", prop, pick, put, obstacles=[top, clutter])
    assert handling.base(prop, put.frame_end)[2] == pytest.approx(0.78, abs=0.002)


def test_refusals_name_their_cause(figure, shelves):
    def refusal(call, *arguments, **options):
        error = judge.refusal(call, figure, *arguments, **options)
        return f"{error.status}: {error}"

    assert "are empty" in refusal(api.put_down, UPPER_SHELF)
    big = crate(z=0.9)
    assert "too large for one hand" in refusal(api.pick_up, big, hand="R")
    bpy.data.objects.remove(big)
    assert "too large" in refusal(api.pick_up, scenes.box("Wardrobe", (2, 2, 0), (3.2, 3.2, 1.5)))
    boxed = can((0.3, -0.5, 1.26), "Boxed", height=0.08)
    for x, y in ((0.255, -0.545), (0.335, -0.545)):
        scenes.box("Sleeve", (x, y, 1.26), (x + 0.01, y + 0.09, 1.45))
        scenes.box("Sleeve", (0.255, x - 0.8, 1.26), (0.345, x - 0.79, 1.45))
    assert "shut in behind 'Sleeve" in refusal(api.pick_up, boxed)
    assert "character" in refusal(api.pick_up, figure)
    assert "no visible faces" in refusal(api.pick_up, scenes.add("Nothing"))
    assert "out_of_reach" in refusal(api.pick_up, can((4, 4, 0), "Far"), approach=False)
    prop = can()
    for bad in ({"hand": "third"}, {"grip": -1}, {"grip": 1.5}, {"destination": "Nowhere"}):
        assert refusal(api.pick_up, prop, **bad).startswith("bad_input")
    api.pick_up(figure, prop, hand="R")
    assert "right hand is full" in refusal(api.pick_up, boxed, hand="R")
    assert "left hand" in refusal(api.put_down, UPPER_SHELF, hand="L")
    assert "support" in refusal(api.put_down, (0, 0.5, 1.2))
    assert "no room" in refusal(api.put_down, (0.3, -0.5, 1.26))
