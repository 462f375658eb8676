"""Operators as a click starts them: `invoke`, and then `modal` with each event until they end.

Without a display, Blender has a window, timers and modal handlers, but it makes no events and calls `execute` in
place of `invoke`. So these tests play its event loop, on the operator that Blender has made and keeps.
"""

import threading
from typing import NamedTuple

import bpy
import handling
import judge
import pytest
import scenes
from mathutils import Vector
from scenes import SHELF

from waypose import api
from waypose.addon import notes
from waypose.operators import base

pytestmark = pytest.mark.blender_data
RUNNING = {"RUNNING_MODAL"}
MOST_SLICES = 100_000  # far more than any request here takes


class Event(NamedTuple):
    """The part of `bpy.types.Event` that says what happened."""

    type: str
    value: str = "PRESS"


TIMER, ESC = Event("TIMER", "NOTHING"), Event("ESC")


@pytest.fixture
def click(figure, monkeypatch):
    """Return a function that starts an operator by its name as a click would, and returns the running operator."""
    monkeypatch.setattr(base, "SLICE", 0)  # one step for each timer event, however fast the machine is
    started = []

    def invoke(operator, context):
        started.append(operator)
        return operator.invoke(context, Event("LEFTMOUSE"))

    def start(name, **options):
        with monkeypatch.context() as patch:
            patch.setattr(getattr(bpy.types, f"WAYPOSE_OT_{name}"), "execute", invoke)
            assert getattr(bpy.ops.waypose, name)(**options) == RUNNING
        assert f"WAYPOSE_OT_{name}" in bpy.context.window.modal_operators
        return started[-1]

    yield start
    if notes.current.progress is None:
        # Blender has not seen these operators end, and would cancel them once more as it drops their handlers.
        for kind in {*map(type, started)}:
            monkeypatch.setattr(kind, "cancel", lambda self, context: None)
    scenes.new_file()


def send(operator, event):
    return operator.modal(bpy.context, event)


def run_to_end(operator):
    """Send timer events until the operator ends, and return its last answer and the number of events."""
    for count in range(1, MOST_SLICES):
        if (answer := send(operator, TIMER)) != RUNNING:
            return answer, count
    raise AssertionError("The operator never ended.")


@pytest.mark.parametrize(
    ("name", "call", "target"), [("reach", api.reach, SHELF), ("walk", api.walk, (1.5, 1, 0))], ids=["reach", "walk"]
)
def test_timer_events_carry_a_click_to_the_keys_that_a_script_gets(figure, click, name, call, target):
    scenes.bookcase()
    target = Vector(target)  # in single precision, as the operator stores it
    expected = judge.keys(call(figure, target, seed=3, frame=1).action)
    api.clear(figure)
    judge.go(1)
    operator = click(name, location=target, seed=3, frame=1)
    assert not bpy.data.actions
    answer, count = run_to_end(operator)
    assert answer == {"FINISHED"} and count > 10
    assert judge.keys(figure.animation_data.action) == expected
    assert notes.current.progress is None and bpy.ops.waypose.reach.poll()


@pytest.mark.parametrize("slices", [0, 1, 10])
def test_esc_ends_the_operator_and_changes_nothing(click, slices):
    scenes.bookcase()
    before, operator = judge.state(), click("reach", location=SHELF)
    assert all(send(operator, TIMER) == RUNNING for _ in range(slices))
    assert send(operator, ESC) == {"CANCELLED"}
    assert judge.state() == before and notes.current.refusal is None
    assert bpy.ops.waypose.reach(location=SHELF) == {"FINISHED"}


def test_while_it_plans_the_view_moves_but_the_scene_cannot_be_edited(click):
    operator = click("reach", location=SHELF)
    assert send(operator, TIMER) == RUNNING
    for kind in ("MOUSEMOVE", "MIDDLEMOUSE", "WHEELUPMOUSE", "TRACKPADPAN"):
        assert send(operator, Event(kind)) == {"PASS_THROUGH"}
    for kind in ("G", "DEL", "LEFTMOUSE"):
        assert send(operator, Event(kind)) == RUNNING
    with pytest.raises(RuntimeError, match="is planning"):
        bpy.ops.waypose.relax()
    assert run_to_end(operator)[0] == {"FINISHED"}


def test_a_clicked_move_without_a_goal_stands_the_object_at_the_cursor(click):
    crate = scenes.box("Crate", (2, -0.5, 0), (3, 0.5, 1))
    bpy.context.scene.cursor.location = (5, 2, 0)
    assert run_to_end(click("move", object="Crate"))[0] == {"FINISHED"}
    assert crate.matrix_world.translation[:] == pytest.approx((5, 2, 0.5), abs=1e-3)


def test_a_click_takes_what_it_was_not_given_from_the_sidebar(figure, click):
    scenes.table()
    stored, can = bpy.context.scene.waypose, handling.can((-0.2, -0.55, 0.78))
    stored.hand, stored.style, stored.seed, stored.use_speed, stored.speed = "R", "tired", 4, True, 0.9
    stored.prop, stored.walk_up, stored.via = can, False, scenes.add("Via", location=(1, 1, 0))
    bpy.context.scene.cursor.location = (2, 1, 0)
    for name, given in (("pick_up", {}), ("walk", {"seed": 1})):
        assert run_to_end(click(name, **given))[0] == {"FINISHED"}
    assert api.steps(figure) == [
        api.Step("pick_up", prop="Can", hand="R", style="tired", seed=4, approach=False),
        api.Step("walk", (2, 1, 0), via=("Via",), style="tired", seed=1, speed=0.9),
    ]


def test_a_refusal_ends_the_operator_and_is_shown(click):
    before, operator = judge.state(), click("reach", location=(0, -9, 1))
    assert run_to_end(operator)[0] == {"CANCELLED"}
    assert notes.current.refusal.status == "out_of_reach" and notes.current.progress is None
    assert judge.state() == before


def test_opening_another_file_stops_the_planning(click):
    scenes.bookcase()
    threads, operator = set(threading.enumerate()), click("reach", location=SHELF)
    assert all(send(operator, TIMER) == RUNNING for _ in range(10))
    (planner,) = set(threading.enumerate()) - threads
    scenes.new_file()
    assert not planner.is_alive() and not bpy.context.window.modal_operators
    assert notes.current.progress is None and not bpy.data.actions
