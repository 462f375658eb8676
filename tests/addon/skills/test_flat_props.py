"""Plates, trays, bowls, books and other flat things are taken by their edges, and put down again."""

import handling
import judge
import numpy as np
import pytest
import rigs
import scenes
import studio
from handling import assert_moved, bowl, plate, slab

from waypose import api

HERE, THERE = (0, -0.6, 0.78), (0.25, -0.62, 0.78)
FLAT = {
    "plate": plate,
    "bowl": bowl,
    "tray": lambda on: slab("Tray", on, (0.45, 0.3, 0.02)),
    "book": lambda on: slab("Book", on, (0.17, 0.24, 0.03)),
    "paper": lambda on: slab("Paper", on, (0.21, 0.3, 0.0005)),
    "card": lambda on: slab("Card", on, (0.085, 0.054, 0.001)),
}


@pytest.mark.parametrize(
    ("name", "hand", "count"),
    [*((name, "auto", 2) for name in list(FLAT)[:5]), ("card", "auto", 1), ("plate", "R", 1), ("book", "L", 1)],
)
def test_something_flat_is_lifted_level_and_set_down(figure, name, hand, count):
    table, prop = scenes.table(), FLAT[name](HERE)
    pick = api.pick_up(figure, prop, hand=hand)
    sides, grasp = "".join(api.holding(figure)), pick.events["grasp"]
    assert len(sides) == count and handling.base(prop, pick.frame_end)[2] > 0.81
    for side in sides:
        tips = [f"{finger}_3.{side}" for finger in ("index", "middle", "ring")]
        assert handling.gap(figure, tips, prop, grasp) < 0.007
    if name in ("plate", "tray", "book"):
        assert handling.gap(figure, [f"thumb_3.{sides[0]}"], prop, grasp) < 0.005
    for convex in (table[0], *[prop] * (name not in ("plate", "bowl"))):
        assert handling.sunk_in(figure, convex, range(grasp - 6, grasp + 1, 2)) < 0.004
    put = api.put_down(figure, THERE)
    assert_moved(figure, sides, prop, pick, put, THERE, most_slip=0.005)
    assert handling.tilt(prop, judge.frames(pick, put)[::3]) < 14.5


def test_hands_without_fingers_press_a_plate_between_them(figure):
    rigs.remove(figure, "thumb", "index", "middle", "ring", "little")
    scenes.table()
    pick = api.pick_up(figure, prop := plate(HERE))
    assert max(handling.gap(figure, [f"hand.{side}"], prop, pick.frame_end) for side in "LR") < 0.005


def test_a_laden_tray_is_held_by_its_own_edges(figure):
    scenes.table()
    tray, cups = FLAT["tray"](HERE), [handling.can(np.add(HERE, (x, 0, 0.02)), "Cup") for x in (-0.12, 0.1)]
    pick = api.pick_up(figure, tray)
    assert all(handling.base(cup, pick.frame_end)[2] > 0.83 for cup in cups)
    assert max(handling.gap(figure, [f"middle_3.{side}"], tray, pick.frame_end) for side in "LR") < 0.005
    assert handling.sunk_in(figure, cups[0], [pick.frame_end]) == 0


def test_a_book_from_the_floor_is_carried_with_bent_elbows(figure):
    book = FLAT["book"]((0, -0.6, 0))
    pick = api.pick_up(figure, book)
    walk = api.walk(figure, (1.5, 0.5, 0))
    assert handling.slip(figure, "L", book, pick.events["grasp"], walk.frame_end) < 0.005
    at = judge.joints(figure, [walk.frame_end])
    assert studio.bend(at, "upper_arm.R", "forearm.R", "hand.R")[0] > 25
