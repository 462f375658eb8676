"""The places to sit are listed, drawn and stepped through."""

import math

import bpy
import furniture
import judge
import numpy as np
import pytest
import scenes

from waypose import api
from waypose.addon import notes
from waypose.ui import seats

pytestmark = pytest.mark.blender_data


def bag_on(seat):
    return scenes.box("Bag", np.add(seat.location, (-0.1, -0.12, 0)), np.add(seat.location, (0.1, 0.12, 0.25)))


def highlighted():
    return [figure.seat.number for figure in seats.figures(bpy.context) if figure.is_chosen]


def test_the_listed_places_are_those_that_sit_takes(figure):
    bench = furniture.placed(furniture.park_bench())
    before, found = judge.state(), api.seats(figure, bench)
    assert judge.state() == before
    assert [(seat.number, seat.has_back, seat.taken_by) for seat in found] == [(n, True, None) for n in (1, 2, 3)]
    for seat in found:
        assert seat.height == pytest.approx(0.45, abs=0.01) and math.cos(seat.angle) < -0.99
        assert np.allclose(np.array(seat.outline)[:2, 1:], (-1.25, 0.45), atol=0.02)
    take = api.sit(figure, bench, slot=3, posture="upright")
    assert np.linalg.norm(judge.joints(figure, [take.frame_end])["hips"][0] - found[2].location) < 0.25
    other = api.add_mannequin((2, 0, 0))
    taken = [seat.taken_by for seat in api.seats(other, bench, frame=take.frame_end)]
    assert taken == [None, None, figure.name]


def test_what_has_no_places_is_refused(figure):
    assert "nothing to sit on" in str(judge.refusal(api.seats, figure, scenes.box("Post", (1, 1, 0), (1.05, 1.05, 1))))
    assert judge.refusal(api.seats, figure, "Nothing").status == "bad_input"


def test_stepping_passes_over_a_taken_place_and_the_drawing_follows_the_furniture(figure):
    stored = bpy.context.scene.waypose
    stored.target = bench = furniture.placed(furniture.park_bench())
    bag_on(api.seats(figure, bench)[1])
    visited = []
    for operator in [bpy.ops.waypose.next_place] * 3 + [bpy.ops.waypose.previous_place] * 2:
        operator()
        visited.append(stored.slot)
    assert visited == [1, 3, 0, 3, 1] and highlighted() == [1]
    assert notes.current.seats.summary == "'Bench' has 3 places. Place 2 is taken by 'Bag'."
    before = np.array(seats.figures(bpy.context)[0].ends)
    bench.location.x += 1
    scenes.update()
    assert np.allclose(np.array(seats.figures(bpy.context)[0].ends) - before, (1, 0, 0), atol=1e-5)
    bpy.data.objects.remove(bench)
    assert not seats.figures(bpy.context)


def test_stepping_changes_the_place_of_a_step(figure):
    api.add_step(figure, "wait")
    api.add_step(figure, "sit", target=furniture.placed(furniture.park_bench()), posture="upright")
    api.plan_shot()
    bpy.ops.waypose.next_place(number=2)
    bpy.ops.waypose.next_place()
    assert (api.steps(figure)[1].slot, bpy.context.scene.waypose.slot, highlighted()) == (2, 0, [2])
    assert [step.state for step in api.shot().steps] == ["planned", "out_of_date"]
    with pytest.raises(RuntimeError, match="has no places"):
        bpy.ops.waypose.show_places(number=1)


def test_stand_up_is_greyed_until_someone_may_sit(figure):
    assert not bpy.ops.waypose.stand_up.poll()
    api.walk(figure, (0.8, 0, 0))
    assert not bpy.ops.waypose.stand_up.poll()
    bpy.ops.waypose.sit(target=furniture.placed(furniture.chair()).name, posture="upright")
    assert bpy.ops.waypose.stand_up() == {"FINISHED"}
    assert [(step.step.kind, step.state) for step in api.shot().steps] == [("sit", "planned"), ("stand_up", "planned")]
    api.clear(figure)
    scenes.update()
    assert not bpy.ops.waypose.stand_up.poll()
    figure.pose.bones[api.bone_map(figure)["hips"]].location.y = -0.4
    scenes.update()
    assert bpy.ops.waypose.stand_up.poll()
