"""The bars of the steps in the Timeline: where they lie, and what a drag changes."""

import bpy
import judge
import pytest

from waypose import api
from waypose.addon.shot import bars
from waypose.addon.sidebar import lanes

pytestmark = pytest.mark.blender_data


def spans():
    return [(bar.frame_start, bar.frame_end) for bar in api.step_bars()]


@pytest.fixture
def listed(figure):
    """Return a character with three steps of a second each, which are yet to be planned."""
    for kind in ("relax", "wait", "wait"):
        api.add_step(figure, kind, seconds=1)
    return figure


def test_the_shot_is_planned_as_its_bars_were_dragged(figure):
    api.add_step(figure, "look_at", (2, -1, 1.5), seconds=0.3)
    api.add_step(figure, "reach", (-0.3, -0.5, 1.2))
    first, second = api.plan_shot().steps
    assert spans() == [(1, first.frame_end), (first.frame_end, second.frame_end)] and first.turning > 0
    api.drag_step(figure, 2, end=second.frame_end + 4)
    api.drag_step(figure, 2, start=first.frame_end + 3)
    api.drag_step(figure, 1, start=5)
    expected = [(5, first.frame_end + 7), (first.frame_end + 7, second.frame_end + 11)]
    assert spans() == expected and {bar.state for bar in api.step_bars()} == {"out_of_date"}
    api.plan_shot()
    assert spans() == expected
    api.change_step(figure, 2, locked=True)
    assert not api.step_bars()[0].edges and "locked" in str(judge.refusal(api.drag_step, figure, 1, end=30))


def test_a_start_is_set_where_the_step_has_one_and_follows_the_end_before_it(listed):
    api.change_step(listed, 2, frame=41)
    api.drag_step(listed, 2, start=46)
    assert spans() == [(1, 31), (46, 76), (76, 106)]
    assert bpy.ops.waypose.drag_step(character=listed.name, number=1, edge="END", frame=61) == {"FINISHED"}
    assert [(step.frame, step.seconds) for step in api.steps(listed)] == [(None, 2), (61, 1), (None, 1)]


def test_a_drag_out_of_range_is_refused_and_the_mouse_stops_short_of_it(listed):
    before = api.steps(listed)
    for options, words in (({"end": 20}, "0.1 to 600"), ({"start": 0}, "0.1 to 900"), ({}, "either")):
        assert words in str(judge.refusal(api.drag_step, listed, 2, **options))
    assert api.steps(listed) == before
    assert bars.nearest_allowed(api.shot().steps, 2, bars.END, 61, -5000) == 34


def test_only_the_edges_of_bars_take_the_mouse(listed):
    def place(height, has_markers=False):
        return lanes.place(api.step_bars(), listed.name, lambda frame: 2.0 * frame, height, 1.0, has_markers)

    def grabbed(x, y):
        found = lanes.edge_at(place(200), x, y, 1.0)
        return found and (found[0].number, found[1])

    assert [grabbed(x, 20) for x in (0, 30, 59, 64, 186)] == [(1, "START"), None, (1, "END"), (2, "START"), (3, "END")]
    assert not any(grabbed(62, y) for y in (5, 40, 190))
    assert place(200, True)[0].bottom >= lanes.MARKERS_HEIGHT
    assert place(70)[0].top <= 70 - lanes.HEAD_ROOM
    assert place(50) and not any(lanes.edge_at(place(50), 62, y, 1.0) for y in range(50))
