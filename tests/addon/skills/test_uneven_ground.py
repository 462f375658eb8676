"""Cars and slides on ramps, hills and thresholds, judged by what Blender plays."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from handling import crossings, path
from mathutils import Matrix
from movables import block, goal, played
from scenes import hills

from waypose import api


def ramp_and_deck(height=1.5):
    """The deck begins at y = -14, and the ramp to it lies to one side."""
    corners = [(x, y, z) for y, z in ((-6, 0), (-14, 0), (-14, height)) for x in (4, 9)]
    ramp = scenes.mesh("Ramp", corners, [(0, 1, 5), (0, 5, 4), (0, 2, 4), (1, 3, 5), (2, 3, 5), (2, 5, 4)])
    return [
        scenes.box("Ground", (-20, -30, -1), (20, 10, 0)),
        scenes.box("Deck", (-9, -28, 0), (12, -14, height)),
        ramp,
    ]


def car_on_tyres():
    car, wheels = block("Car", (1.8, 4.2, 1.1), (0, 0, 0.25)), []
    for hub in [(x, y, 0.07) for y in (1.3, -1.3) for x in (-0.85, 0.85)]:
        bpy.ops.mesh.primitive_cylinder_add(vertices=32, radius=0.32, depth=0.22, location=hub)
        wheels.append(bpy.context.object)
        wheels[-1].data.transform(Matrix.Rotation(np.pi / 2, 4, "Y"))
        wheels[-1].parent = car
    scenes.update()
    return car, wheels


def gaps(parts, span, ground):
    """(frames, parts) heights of their lowest vertices over the ground."""
    surface, found = judge.surface(ground), []
    for frame in span:
        judge.go(frame)
        for part in parts:
            starts = judge.vertices_of([part]) + (0, 0, 0.1)
            found.append(min(surface.ray_cast(start, (0, 0, -1))[3] for start in starts.tolist()) - 0.1)
    return np.reshape(found, (-1, len(parts)))


@pytest.mark.blender_data
def test_a_car_finds_the_ramp_to_a_deck_and_keeps_its_wheels_on_it(blender):
    ground, (car, wheels), there = ramp_and_deck(), car_on_tyres(), goal((-3, -22, 1.75), -90)
    take = api.move(car, there, motion="car", wheels=wheels)
    matrices, _ = played(car, take, there, ground, 8, 3)
    heights = gaps(wheels, np.arange(take.frame_start, take.frame_end, 4.5), ground)
    assert heights.min() > -0.005 and heights.max() < 0.03
    np.testing.assert_allclose(-matrices[:, 2, 1].min(), np.sin(np.arctan(1.5 / 8)), atol=0.01)


def test_a_car_crosses_hills_without_skidding_and_goes_on_from_where_it_leans(blender):
    ground, (car, wheels) = hills(lambda x, y: np.sin(x / 7) * (1 - np.cos(y / 8))), car_on_tyres()
    car.location.z += 0.03
    first = api.move(car, (10, -14, 1.3), motion="car", wheels=wheels)
    span = judge.frames(first, api.move(car, (-9, -18, -1.4), motion="car", wheels=wheels))
    matrices, heights = path(car, span), gaps(wheels, span[30::5], [ground])
    np.testing.assert_allclose(matrices[[first.frame_end - 1, -1], :2, 3], [(10, -14), (-9, -18)], atol=1e-3)
    assert matrices[first.frame_end - 1, 2, 2] < 0.995 and heights.min() > -0.005 and heights.max() < 0.05
    moves, sides = np.diff(matrices @ (0, 1.3, 0.07, 1), axis=0), (matrices[1:, :, 0] + matrices[:-1, :, 0]) / 2
    assert np.abs((moves * sides).sum(axis=1)).max() * 30 < 0.03
    assert np.linalg.norm(np.diff(matrices[:, :3, 3], 2, axis=0), axis=1).max() * 900 < 3.05


def test_a_goal_may_lie_on_its_slope_but_not_be_tipped_from_it(blender):
    hills(lambda x, y: 0.2 * x)
    crate, there = block("Crate", (1, 0.6, 0.5), (0, 0, 0.1)), goal((-3, 0, -0.6))
    there.rotation_euler.x = np.radians(20)
    scenes.update()
    error = judge.refusal(api.move, crate, there, motion="slide")
    assert error.status == "out_of_reach" and "tipped by 23°" in str(error)
    there.rotation_euler = (0, -np.arctan(0.2), 0)
    judge.go(api.move(crate, there, motion="slide").frame_end)
    np.testing.assert_allclose(crate.matrix_world, there.matrix_world, atol=3e-3)


def test_a_sofa_slides_over_a_threshold_and_onto_a_rug(blender):
    ground = [scenes.box("Ground", (-9, -9, -1), (9, 9, 0)), scenes.box("Sill", (-0.5, -2.15, 0), (0.5, -1.9, 0.015))]
    ground += [scenes.box("Rug", (-2.5, -6, 0), (2.5, -3.5, 0.01)), *scenes.wall(-2, 0.88)]
    sofa, there = block("Sofa", (2, 0.7, 0.7), (1, 0, 0)), goal((1, -4.7, 0.01))
    assert played(sofa, api.move(sofa, there, motion="slide"), there, ground, 1, 1.4)[0][:, 2, 3].max() < 0.025


@pytest.mark.parametrize("y", [-2.0, -2.03])
def test_a_sill_is_crossed_however_narrow(blender, y):
    ground = [scenes.box("Ground", (-9, -9, -1), (9, 9, 0)), scenes.box("Sill", (-9, y - 0.02, 0), (9, y, 0.015))]
    sofa, there = block("Sofa", (2, 0.8, 0.8)), goal((0, -4, 0))
    played(sofa, api.move(sofa, there, motion="slide"), there, ground, 1, 1.4)


def test_a_crate_that_overhangs_a_stage_slides_onto_it(blender):
    ground = [scenes.box("Ground", (-9, -9, -1), (9, 9, 0)), scenes.box("Stage", (-5, -3, 0), (0.2, 3, 0.3))]
    crate, there = block("Crate", (1, 1, 1), (0, 0, 0.3)), goal((-3, 0, 0.3))
    played(crate, api.move(crate, there, motion="slide"), there, ground, 1, 1.4)


def test_a_car_takes_the_steepest_ramp_though_it_grazes_the_crest(blender):
    height = 8 * np.tan(np.radians(21))
    ground, (car, wheels), there = ramp_and_deck(height), car_on_tyres(), goal((6.5, -22, height + 0.25))
    car.location.x = 6.5
    played(car, api.move(car, there, motion="car", wheels=wheels), there, ground, 8, 3)


def test_something_imported_with_its_y_up_slides_down_a_slope_and_lies_on_it(blender):
    ground, crate = hills(lambda x, y: 0.2 * x), block("Crate", (1, 0.6, 0.5), (0, 0, 0.1))
    crate.data.transform(Matrix.Rotation(-np.pi / 2, 4, "X"))
    crate.rotation_euler.x = np.pi / 2
    span = judge.frames(api.move(crate, goal((-4, 2, -0.8), 70), motion="slide"))
    end = path(crate, span[-1:])[0]
    np.testing.assert_allclose(end[:3, [1, 3]].T, [np.array([-0.2, 0, 1]) / 1.04**0.5, (-4, 2, -0.8)], atol=2e-3)
    assert not crossings(crate, span[::3], [ground])


@pytest.mark.parametrize(
    ("to", "height", "status", "cause"),
    [
        ((-3, -22, 5), 5, "out_of_reach", "slopes of up to 22°"),
        ((-3, -22, 7), 1.5, "out_of_reach", "no ground leads there"),
        ((-8.7, -22, 1.5), 1.5, "goal_blocked", "no ground that it can get to"),
        ((3, -22, 1.5), 1.5, "goal_blocked", "inside 'Kiosk'"),
    ],
)
def test_a_refusal_names_what_is_wrong_with_the_ground(blender, to, height, status, cause):
    ramp_and_deck(height), block("Kiosk", (1, 1, 2), (3, -22, height))
    error = judge.refusal(api.move, block("Car", (1.8, 4, 1.4)), goal(to), motion="car")
    assert error.status == status and cause in str(error)


def test_a_parked_car_has_every_wheel_down_and_gets_them_back_on_level_ground(blender):
    ground = hills(lambda x, y: 0.02 * np.clip(x, -4, 4) * np.clip(y + 12, -4, 4) * np.clip((-y - 4) / 4, 0, 1))
    car, wheels = car_on_tyres()
    built = [wheel.location.copy() for wheel in wheels]
    for there in ((0, -12, 0.25), (0.5, -13.5, 0.25), (0, 1, 0.25)):
        take = api.move(car, goal(there), motion="car", wheels=wheels)
        assert np.abs(gaps(wheels, [take.frame_end], [ground])).max() < 0.006
        assert gaps(wheels, judge.frames(take)[::7], [ground]).min() > -0.005
    judge.go(take.frame_end)
    np.testing.assert_allclose([wheel.location for wheel in wheels], built, atol=0.006)
