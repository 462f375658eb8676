"""A refusal names the true cause, and the request succeeds once its advice has been followed."""

import re
from functools import partial
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes
from judge import refusal
from movables import block, goal

import waypose
from waypose import api


def named(error):
    return re.findall(r"'(.+?)'", str(error))


def wall_with_a_door(y, x, name="Door"):
    """Build a wall across the floor, with a shut door at some x and a window straight ahead."""
    for left, right, low, high in (
        (-9, -0.5, 0, 2.6),
        (-0.5, 0.5, 0, 0.9),
        (0.5, x - 0.5, 0, 2.6),
        (x + 0.5, 9, 0, 2.6),
    ):
        scenes.box("Wall", (left, y - 0.1, low), (right, y, high))
    scenes.box("Window", (-0.5, y - 0.06, 0.9), (0.5, y - 0.04, 2.6))
    scenes.box(name, (x - 0.5, y - 0.07, 0), (x + 0.5, y - 0.03, 2.1))


def test_the_doors_are_blamed_and_not_the_walls_or_windows_that_are_nearer(figure):
    wall_with_a_door(-2, 4), wall_with_a_door(-5, 3, "Gate")
    assert named(error := refusal(api.walk, figure, (0, -7, 0))) == ["Door", "Gate"]
    assert np.linalg.norm(np.subtract(error.where[:2], (4, -2))) < 0.6
    assert api.walk(figure, (0, -7, 0), exclude=["Door", "Gate"]).steps


def test_a_slide_blames_the_door(blender):
    scenes.floor(), wall_with_a_door(-2, 4)
    move = partial(api.move, block("Crate", (0.6, 0.6, 0.6)), goal((0, -4, 0)), motion="slide")
    assert named(refusal(move)) == ["Crate", "Door"]
    assert move(exclude=["Door"]).frame_end > 100


def ditch():
    bpy.data.objects.remove(bpy.data.objects["Floor"])
    scenes.box("Bank", (-2, -1.5, -1), (2, 2, 0)), scenes.box("Bank", (-2, -6, -1), (2, -2.5, 0))
    return "Bridge", lambda: scenes.box("Plank", (-0.4, -2.6, -0.05), (0.4, -1.4, 0))


def ledge():
    scenes.box("Stage", (-9, -9, 0), (9, -2.2, 0.5))
    return "Add steps", lambda: scenes.box("Step", (-1, -2.2, 0), (1, -1.8, 0.25))


def beam():
    low = scenes.box("Beam", (-9, -2.4, 1.1), (9, -2, 2.6))
    return "Move that object", lambda: setattr(low.location, "z", 3)


def slit():
    left, _ = scenes.wall(-2, 0.2)
    return "Widen", lambda: setattr(left.location, "x", left.location.x - 0.5)


@pytest.mark.parametrize("build", [ditch, ledge, beam, slit])
def test_the_advice_to_a_walk_works(figure, build):
    advice, follow = build()
    assert advice in str(refusal(api.walk, figure, (0, -4, 0.5)))
    follow()
    assert api.walk(figure, (0, -4, 0.5)).steps


def test_stairs_that_are_too_steep_for_the_feet_are_called_so(figure):
    scenes.stairs(5, 0.29, 0.16)
    assert "Make the treads deeper" in str(refusal(api.walk, figure, (0, -2.6, 1.45)))


@pytest.mark.parametrize("approach", [False, True])
def test_a_reach_blames_the_glass(figure, approach):
    scenes.bookcase(), scenes.box("Glass", (-0.52, -0.4, 0), (0.52, -0.39, 1.98))
    reach = partial(api.reach, figure, scenes.box("Vase", (-0.25, -0.6, 1.26), (-0.17, -0.52, 1.44)), approach=approach)
    assert named(refusal(reach)) == ["Vase", "Glass"]
    assert reach(exclude=["Glass"]).frame_end > 10


def test_what_hangs_too_high_is_not_blamed_on_a_table(figure):
    scenes.table()
    error = refusal(api.reach, figure, (0.9, -1, 2.9), approach=True)
    assert error.status == "out_of_reach" and "above the floor" in str(error)


def test_no_planner_leaves_another_seed_to_the_user():
    sources = (Path(waypose.__file__).parent / "planners").rglob("*.py")
    assert not [path.name for path in sources if re.search(r"try another seed", path.read_text("utf-8"), re.I)]
