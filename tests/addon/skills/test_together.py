"""Several characters carry one prop."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes

from waypose import api


def partner(place, scale=1.0):
    armature = api.add_mannequin(place)
    armature.scale *= scale
    scenes.update()
    return armature


def trestle(x, y, half=0.2):
    return scenes.box("Trestle", (x - half, y - 0.1, 0), (x + half, y + 0.1, 0.7))


def assert_carried(carriers, prop, take, place, obstacles):
    for armature in carriers:
        handling.assert_moved(armature, "LR", prop, take, take, place, obstacles, most_slip=0.01)
        assert api.holding(armature, frame=take.events["grasp"] + 1) == {"L": prop, "R": prop}
        assert max(handling.sunk_in(armature, obj, judge.frames(take)[::23]) for obj in (prop, *obstacles[:2])) < 0.006
    assert handling.tilt(prop, judge.frames(take)[::5]) < 2


def test_two_of_different_sizes_turn_a_plank_to_pass_a_door(figure):
    figure.location, other = (1.6, 0.3, 0), partner((-1.6, 0.3, 0), 0.85)
    obstacles = [*scenes.wall(-1.9, 1.1), trestle(0, 0), trestle(0, -3.9)]
    plank = scenes.box("Plank", (-0.8, -0.14, 0.7), (0.8, 0.14, 0.76))
    take = api.carry_together([figure, other], plank, (0, -3.9, 0.7))
    assert_carried([figure, other], plank, take, (0, -3.9, 0.7), obstacles)
    assert set(take.actions) == {figure.name, other.name, plank.name}
    span = judge.frames(take)[::3]
    path = handling.path(plank, span)
    at_door = np.abs(path[:, 1, 3] + 1.9).argmin()
    assert abs(path[at_door, 1, 0]) > 0.8, "it goes through lengthwise"
    for armature in (figure, other):
        assert (
            judge.footing(armature, judge.frames(take)[at_door * 3 - 20 :][:40], [bpy.data.objects["Floor"]])[0] < 0.004
        )


def test_a_chest_on_the_floor_is_held_by_its_flat_sides_as_a_step_of_a_shot(figure):
    figure.location, other = (1.4, 0, 0), partner((-1.4, 0, 0))
    chest = scenes.box("Chest", (-0.55, -0.19, 0), (0.55, 0.19, 0.42))
    api.add_step(other, "wait", seconds=0.5)
    api.add_step(figure, "carry_together", chest, target=(0.8, 0, 0), partners=[other])
    api.prioritize([figure])
    carry, wait, helping = api.plan_shot().steps
    assert (
        helping.step.kind == "help_carry" and helping.events == carry.events and helping.frame_start == wait.frame_end
    )
    assert np.allclose(handling.base(chest, carry.frame_end), (0.8, 0, 0), atol=0.003)
    assert handling.sunk_in(figure, chest, range(carry.events["grasp"], carry.frame_end, 23)) < 0.006
    api.change_step(other, 1, seconds=1)
    assert {step.state for step in api.shot().steps} == {"out_of_date"}


def test_three_take_a_beam_to_two_trestles_through_the_operator_and_clear_restores_it(figure):
    figure.location, others = (1.9, 0, 0), [partner((-1.9, 0, 0)), partner((0, 1, 0))]
    obstacles = [trestle(x, y, 0.05) for x in (-0.75, 0.75) for y in (0, -1.5)]
    beam = scenes.box("Beam", (-1.3, -0.1, 0.7), (1.3, 0.1, 0.8))
    before, partners = judge.state(), [{"name": other.name} for other in others]
    bpy.ops.waypose.carry_together(character=figure.name, partners=partners, prop="Beam", location=(0, -1.5, 0.7))
    assert handling.base(beam, 2000) == pytest.approx((0, -1.5, 0.7), abs=0.003)
    assert not handling.crossings(beam, range(1, 500, 7), obstacles)
    judge.go(before[0])
    for armature in (figure, *others):
        api.clear(armature)
    assert judge.state() == before


def test_refusals_name_their_cause(figure):
    figure.location, other = (1.6, 0, 0), partner((-1.6, 0, 0))
    plank, _ = scenes.box("Plank", (-0.8, -0.14, 0.7), (0.8, 0.14, 0.76)), (trestle(0, 0), trestle(0, -4))

    def refusal(carriers, prop=plank, place=(0, -4, 0.7)):
        return str(judge.refusal(api.carry_together, carriers, prop, place))

    assert "from 2 to" in refusal([figure]) and "from 2 to" in refusal([figure, figure])
    assert "no support" in refusal([figure, other], place=(3, 0, 1))
    assert "Let one of them" in refusal([figure, other], handling.can((0, 2, 0)))
    scenes.wall(-2, 0.3)
    assert "'Wall" in refusal([figure, other])
