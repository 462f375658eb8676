"""A refusal to pick up, put down or carry names its true cause, and following its advice succeeds."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
from handling import can, slab

from waypose import api
from waypose.planners.errors import PlanError
from waypose.planners.progress import Progress
from waypose.planners.props.attempt_budget import AttemptBudget

ON = (0, -0.62, 0.78)


@pytest.fixture(autouse=True)
def table(figure):
    return scenes.table()


def refusal(call, *arguments, **options):
    text = str(judge.refusal(call, *arguments, **options))
    assert "seed" not in text
    return text


def move(obj, shift):
    obj.location = np.add(obj.location, shift)
    scenes.update()


def glass_case(x, y=-0.62, z=0.78, half=0.17):
    """Add five panes round a point of the table, and return the one that faces the character."""
    for sign in (-1, 1):
        slab("Side", (x + sign * half, y, z), (0.01, 2 * half, 0.35))
    slab("Back", (x, y - half, z), (2 * half, 0.01, 0.35))
    slab("Top", (x, y, z + 0.35), (2 * half, 2 * half, 0.01))
    return slab("Pane", (x, y + half, z), (2 * half, 0.01, 0.35))


@pytest.mark.parametrize(("top", "options"), [(2.2, {}), (2.35, {"arrive": 150})])
def test_a_prop_on_a_high_shelf_is_refused_for_its_height(figure, top, options):
    shelf, box = slab("Shelf", (3, -1.5, top - 0.04), (0.8, 0.4, 0.04)), slab("Box", (3, -1.4, top), (0.06, 0.06, 0.12))
    assert "above the floor" in refusal(api.pick_up, figure, box, **options)
    for obj in (shelf, box):
        move(obj, (0, 0, 1.3 - top))
    assert api.pick_up(figure, box, **options).events


def test_the_advice_on_hands_works(figure):
    die, crate = (
        slab("Die", (-0.3, -0.55, 0.78), (0.02, 0.02, 0.02)),
        slab("Crate", (0.2, -0.62, 0.78), (0.3, 0.25, 0.3)),
    )
    assert "Use both hands" in refusal(api.pick_up, figure, crate, hand="R")
    assert "Use one hand" in refusal(api.pick_up, figure, die, hand="both")
    api.pick_up(figure, die)
    assert "Put down 'Die', and use both hands" in refusal(api.pick_up, figure, crate)
    api.put_down(figure, (-0.3, -0.55, 0.78))
    api.pick_up(figure, crate, hand="both")


def test_a_board_goes_to_two_carriers_and_a_narrow_support(figure):
    board, team = slab("Board", (0, 2, 0), (1.5, 1, 0.03)), [figure, api.add_mannequin((-1.6, 2, 0))]
    for hand in ("R", "both"):
        assert "Have two characters carry it" in refusal(api.pick_up, figure, board, hand=hand)
    assert "narrower than itself" in refusal(api.carry_together, team, board, (0, 4, 0))
    move(board, (0, 0, 0.7))
    for y in (2, 4):
        slab("Trestle", (0, y, 0), (0.5, 0.3, 0.7))
    slab("Shelf", (0, 6, 2.2), (0.5, 0.3, 0.05))
    assert "Choose a lower target" in refusal(api.carry_together, team, board, (0, 6, 2.25))
    api.carry_together(team, board, (0, 4, 0.7))


def test_what_holds_a_prop_down_is_named(figure):
    box = slab("Box", ON, (0.3, 0.2, 0.12))
    slab("Post", (0.45, -0.62, 0.78), (0.06, 0.06, 0.12))
    plank = scenes.box("Plank", (-0.05, -0.7, 0.9), (0.47, -0.64, 0.92))
    assert "'Plank' holds it down" in refusal(api.pick_up, figure, box)
    api.pick_up(figure, box, exclude=[plank])


def test_a_prop_that_is_sunk_by_eye_is_lifted_out_and_one_sunk_deeper_is_named(figure):
    prop = can((0, -0.55, 0.72), height=0.2)
    assert "sunk 6.0 cm into 'Table'" in refusal(api.pick_up, figure, prop)
    move(prop, (0, 0, 0.04))
    assert handling.base(prop, api.pick_up(figure, prop).frame_end)[2] > 0.78


def test_a_closed_case_is_named_for_both_taking_and_putting(figure):
    pane, prop = glass_case(0), can((0, -0.54, 0.78))
    assert "shut in behind 'Pane'" in refusal(api.pick_up, figure, prop)
    api.pick_up(figure, prop, exclude=[pane])
    away = api.walk(figure, (0, 0.5, 0), exclude=[pane])
    assert "shut in behind 'Pane'" in refusal(api.put_down, figure, (0, -0.54, 0.78), frame=away.frame_end)
    bpy.data.objects.remove(pane)
    api.put_down(figure, (0, -0.54, 0.78))


def test_too_high_and_too_far_are_not_blamed_on_a_step(figure):
    shelf, high = slab("Shelf", (0, 2, 2.7), (1, 0.3, 0.02)), can((0, 1.92, 2.72))
    assert "above the floor" in refusal(api.pick_up, figure, high)
    slab("Block", (5, 0, 0), (4, 4, 0.8))
    far = can((5, 0, 0.8), "Far")
    assert "Move it nearer to the edge" in refusal(api.pick_up, figure, far)
    move(far, (-1.8, 0, 0))
    api.pick_up(figure, far)
    assert "Move it lower" in refusal(api.put_down, figure, shelf)
    for obj in (shelf, high):
        move(obj, (0, 0, -1.5))
    api.put_down(figure, shelf)


def test_only_failed_attempts_use_up_the_effort():
    effort = AttemptBudget(most=3)
    for fails in (False, True, False, True):
        assert not effort.is_spent
        with effort.attempt(Progress()) as progress:
            progress.tick(), progress.tick()
            if fails:
                raise PlanError("no_route", "Blocked.")
    assert effort.is_spent and len(effort.refusals) == 2
    with pytest.raises(PlanError), effort.attempt(Progress()):
        raise PlanError("bad_input", "Wrong.")
