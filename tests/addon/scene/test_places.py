"""A place is whatever the user clicked, and what is soft gives way."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from probes import instance_of

from waypose import api


def instanced(low, high, at):
    return instance_of(scenes.box("Part", low, high), at)


def grouped(low, high, at):
    part, root = scenes.box("Part", low, high), scenes.add("Root", location=at)
    part.parent = scenes.add("Node")
    part.parent.parent = root
    scenes.update()
    return root


def hidden(low, high, at):
    root = grouped(low, high, at)
    bpy.data.objects["Part"].hide_viewport = True
    return root


@pytest.mark.parametrize("make", [instanced, grouped, hidden])
def test_a_thing_is_walked_up_to_touched_and_put_on(figure, make):
    desk = make((-0.5, -0.3, 0), (0.5, 0.3, 0.8), (0, -2.3, 0))
    place, facing = judge.stance(figure, api.walk(figure, desk).frame_end)
    assert -1.75 < place[1] < -1.3 and abs(facing) < 15
    judge.go(api.reach(figure, desk).frame_end)
    skin = judge.vertices_of(judge.skins(figure))
    assert np.linalg.norm(skin - skin.clip((-0.5, -2.6, 0), (0.5, -2, 0.8)), axis=1).min() < 0.006
    if make is not hidden:
        scenes.box("Stool", (-0.7, -1.8, 0), (-0.45, -1.55, 0.9))
        can = scenes.box("Can", (-0.55, -1.7, 0.9), (-0.5, -1.65, 1.02))
        api.pick_up(figure, can)
        judge.go(api.put_down(figure, desk).frame_end)
        x, y, z = can.matrix_world.translation
        assert abs(x) < 0.5 and -2.6 < y < -2 and z == pytest.approx(0.86, abs=0.004)


def test_an_empty_with_only_a_guide_under_it_is_a_spot(figure):
    mark = grouped((-0.2, -0.2, 0), (0.2, 0.2, 1.8), (0, -1.5, 0))
    bpy.data.objects["Part"].hide_render = True
    np.testing.assert_allclose(judge.stance(figure, api.walk(figure, mark).frame_end)[0][:2], (0, -1.5), atol=0.03)


@pytest.mark.parametrize("clicked", ["armature", "skin", "parent"])
def test_another_character_is_met_face_to_face(figure, clicked):
    other = api.add_mannequin((0, -3, 0))
    other.rotation_euler.z, other.parent = np.pi / 2, scenes.add("Root")
    scenes.update()
    target = {"armature": other, "skin": judge.skins(other)[0], "parent": other.parent}[clicked]
    place, facing = judge.stance(figure, api.walk(figure, target).frame_end)
    assert 0.75 < np.linalg.norm(place[:2] - (0, -3)) < 1.15 and place[0] > 0.6 and abs(facing + 90) < 45


def test_a_character_on_its_way_is_met_where_it_stops(figure):
    other = api.add_mannequin((-2, -3, 0))
    api.walk(other, (3, -3, 0), frame=1)
    take = api.walk(figure, other, frame=1)
    assert 0.75 < np.linalg.norm(judge.stance(figure, take.frame_end)[0][:2] - (3, -3)) < 1.15 and not take.unresolved


def test_a_thing_on_the_way_is_passed_by(figure):
    pillar = instanced((-0.3, -0.3, 0), (0.3, 0.3, 2), (2.5, -2, 0))
    steps = api.walk(figure, (0, -4, 0), via=[pillar]).steps
    assert 0.4 < min(np.linalg.norm(np.subtract(step.location, (2.5, -2, 0))) for step in steps) < 1.2


def test_a_soft_curtain_is_walked_through_in_a_doorway_and_round_in_the_open(figure):
    curtain = scenes.box("Curtain", (-0.5, -2.06, 0.02), (0.5, -2.04, 2.2))
    curtain.parent = scenes.add("Rail")
    curtain.parent.waypose.soft = True
    assert judge.depth(figure, judge.frames(api.walk(figure, (0, -4, 0))), [curtain], step=3) == 0
    api.clear(figure)
    scenes.wall(-2, 1.0)
    steps = api.walk(figure, (0, -4, 0), frame=1).steps
    assert max(abs(step.location[0]) for step in steps) < 0.25
