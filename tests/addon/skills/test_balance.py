"""Check finds lost balance and overloaded joints, and planned movements have neither."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from posing import Poser

from waypose import api
from waypose.addon import notes


def forceful(figure, first, last):
    return [found for found in api.check(figure, first, last) if found.kind in ("balance", "effort")]


@pytest.mark.blender_data
def test_a_lean_past_the_toes_is_found_unless_something_is_leant_on(figure):
    poser = Poser(figure)
    poser.hang("L", "R"), poser.key(1)
    assert not forceful(figure, 1, 20)
    still = api.dynamics(figure, 1, 3)
    np.testing.assert_allclose(still.zero_moment_point, still.centre_of_mass * (1, 1, 0), atol=0.005)
    assert 65 < still.mass[0] < 85 and np.linalg.norm(still.torques[api.bone_map(figure)["shin.L"]][0]) < 40
    poser.stand(hips=(0, -0.22, -0.06)), poser.turn("hips", "X", 15), poser.key(20)
    (found,) = forceful(figure, 1, 60)
    assert found.kind == "balance" and 60 in found.frames and found.amount > 0.03 and "past the feet" in str(found)
    assert bpy.ops.waypose.check(frame_start=1, frame_end=60) == {"FINISHED"}
    drawn = notes.current.dynamics
    np.testing.assert_array_equal(drawn.zero_moment_point, api.dynamics(figure, 1, 60).zero_moment_point)
    assert bpy.ops.waypose.dynamics(frame_start=1, frame_end=5) == {"FINISHED"}
    head = poser.matrix("head").translation
    scenes.box("Wall", (-1, head.y - 0.3, 0), (1, head.y - 0.12, 2))
    assert not forceful(figure, 30, 60)
    assert bpy.ops.waypose.check(frame_start=30, frame_end=60) == {"FINISHED"} and notes.current.dynamics is None


@pytest.mark.parametrize(("mass", "way", "is_too_much"), [(20, (0, -1, 0), 1), (2, (0, -1, 0), 0), (20, (0, 0, -1), 0)])
def test_a_weight_is_too_much_only_at_arms_length(figure, mass, way, is_too_much):
    poser, weight = Poser(figure), scenes.box("Weight", (-0.05, -0.05, -0.05), (0.05, 0.05, 0.05))
    poser.hang("L"), poser.hand("R", np.add(poser.matrix("upper_arm.R").translation, way)), poser.key(1)
    weight.parent, weight.parent_type, weight.parent_bone = figure, "BONE", poser.bones["hand.R"].name
    weight.waypose.mass = mass
    efforts = {found.bone for found in forceful(figure, 1, 20) if found.kind == "effort"}
    assert (poser.bones["upper_arm.R"].name in efforts) if is_too_much else not efforts


def test_our_own_walks_and_runs_are_balanced_and_easy(figure):
    api.walk(figure, (2, -2, 0))
    assert not forceful(figure, 1, api.walk(figure, (-5, 2, 0), speed=3).frame_end)


def test_a_heavy_crate_is_lifted_slowly_and_close_and_in_balance(figure):
    crate, seen = scenes.box("Crate", (-0.2, -0.65, 0), (0.2, -0.35, 0.28)), []
    shoulder = api.bone_map(figure)["upper_arm.R"]
    for crate.waypose.mass in (1, 20):
        api.clear(figure)
        take = api.pick_up(figure, crate, hand="both", frame=1)
        forces, at = api.dynamics(figure, 1, take.frame_end), judge.joints(figure, [take.frame_end])
        assert forces.mass[-1] - forces.mass[0] == pytest.approx(crate.waypose.mass)
        assert not forceful(figure, 1, take.frame_end) and overhang(forces) < 0.01
        lean, lever = (at[role][0, 1] - at["hips"][0, 1] for role in ("head", "hand.R"))
        seen.append((take.frame_end - take.events["grasp"], np.linalg.norm(forces.torques[shoulder][-1]), lean, -lever))
    (quick, slight, upright, far), (slow, great, leaning, near) = seen
    assert slow > 1.4 * quick and leaning > upright + 0.06 and near < far and great > 3 * slight


def test_a_stout_figure_leaves_its_belly_room_to_sway_behind_a_heavy_crate(figure):
    (skin,) = judge.skins(figure)
    for vertex in skin.data.vertices:
        if abs(vertex.co.x) < 0.16 and 0.9 < vertex.co.z < 1.2 and vertex.co.y < 0:
            vertex.co.y *= 1.5
    crate = scenes.box("Crate", (-0.2, -0.65, 0), (0.2, -0.35, 0.28))
    crate.waypose.mass = 20
    api.pick_up(figure, crate)
    judge.go(api.walk(figure, (1, -1.5, 0)).frame_end)
    points = judge.vertices_of([skin])
    trunk, surface = points[[abs(vertex.co.x) < 0.12 for vertex in skin.data.vertices]], judge.surface([crate])
    assert 0.07 < min(surface.find_nearest(point)[3] for point in trunk.tolist()) < 0.11


def test_a_hand_is_drawn_out_of_a_shelf_in_balance_and_without_delay(figure):
    scenes.bookcase()
    api.reach(figure, scenes.SHELF)
    take = api.reach(figure, (-0.1, -0.55, 0.7))
    assert overhang(api.dynamics(figure, 1, take.frame_end)) < 0.01 and take.frame_end - take.frame_start < 45


def test_a_reach_overhead_keeps_its_balance(figure):
    assert overhang(api.dynamics(figure, 1, api.reach(figure, (-0.2, -0.25, 1.95), frame=1).frame_end)) < 0.01


def overhang(forces):
    """The furthest that the zero-moment point goes past the support."""
    ways = np.array([np.cos(np.arange(0, 6.3, 0.1)), np.sin(np.arange(0, 6.3, 0.1)), np.zeros(63)])
    return (forces.zero_moment_point @ ways - (forces.support @ ways).max(axis=1)).max()
