"""Move Object, judged by what Blender plays."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
from handling import can, crossings, path
from mathutils import Matrix
from movables import block, car_with_wheels, goal, played

from waypose import api


@pytest.fixture
def ground(blender):
    return scenes.box("Ground", (-40, -40, -0.2), (40, 40, 0))


@pytest.mark.parametrize("planner", ["auto", "rrt", "sbl", "prm", "attractors"])
def test_a_sofa_is_lifted_off_the_floor_and_through_a_door(ground, planner):
    walls = [*scenes.wall(-2, 0.85), scenes.box("Ceiling", (-20, -20, 2.6), (20, 20, 2.7))]
    sofa, there = block("Sofa", (2, 0.7, 0.7), (1, 0, 0)), goal((-1, -4.5, 0), 170)
    matrices, _ = played(sofa, api.move(sofa, there, planner=planner), there, [ground, *walls], 1.2, 1.6)
    assert np.abs(matrices[:, 0, 3]).max() < 2


def test_a_ring_is_slid_off_a_pole_that_its_hull_would_hit(blender):
    bpy.ops.mesh.primitive_torus_add(major_radius=0.3, minor_radius=0.05, major_segments=16, minor_segments=6)
    ring, pole, there = bpy.context.object, scenes.box("Pole", (-0.1, -0.1, -9), (0.1, 0.1, 0.8)), goal((1.5, 0, 0))
    assert played(ring, api.move(ring, there), there, [pole], 1.2, 1.6)[0][:, 2, 3].max() > 0.7


@pytest.mark.parametrize(("gap", "must_turn"), [(2.4, False), (0.9, True)])
def test_a_slide_stays_on_the_floor_and_turns_only_if_it_has_to(ground, gap, must_turn):
    walls, sofa, there = scenes.wall(-2, gap), block("Sofa", (2, 0.7, 0.7), (2, 0, -0.004)), goal((2, -4.5, -0.004))
    matrices, _ = played(sofa, api.move(sofa, there, motion="slide"), there, walls, 1, 1.4)
    assert np.ptp(matrices[:, 2, 3]) < 1e-5 and (np.abs(matrices[:, 0, 1]).max() > 0.01) == must_turn


@pytest.mark.parametrize("seed", range(6))
def test_a_slide_rounds_its_corners_and_does_not_stop_in_them(ground, seed):
    rng = np.random.default_rng(seed)
    gap, start, end, post = rng.uniform((0.6, 1.5, -3, 0.3), (0.75, 3, 3, 1.2))
    obstacles = [*scenes.wall(-2, gap), scenes.box("Post", (post, -0.3, 0), (post + 0.3, 0, 2))]
    bench, there = block("Bench", (1.4, 0.5, 0.5), (start, 2, 0)), goal((end, -6, 0))
    _, velocities = played(bench, api.move(bench, there, motion="slide"), there, obstacles, 1, 1.4)
    assert np.linalg.norm(velocities[30:-30], axis=1).min() > 0.1


@pytest.mark.parametrize("motion", ["free", "slide", "drone"])
def test_a_thing_turns_on_the_spot(ground, motion):
    crate, there = block("Crate", (1, 0.5, 0.4)), goal((0, 0, 0), 90)
    assert np.abs(played(crate, api.move(crate, there, motion=motion), there, [], 1, 1)[0][:, :3, 3]).max() < 1e-3


def test_a_slide_goes_round_a_pit_by_the_bridge(blender):
    for low, high in (((-3, -1), (3, 1)), ((-3, -5), (3, -3)), ((2, -3), (3, -1))):
        scenes.box("Ground", (*low, -1), (*high, 0))
    crate, there = block("Crate", (0.5, 0.5, 0.5)), goal((0, -4, 0))
    x, y, _ = played(crate, api.move(crate, there, motion="slide"), there, [], 1, 1.4)[0][:, :3, 3].T
    assert (x[(y > -2.9) & (y < -1.1)] > 1.9).all()


@pytest.mark.parametrize("steering", ["closed_form", "controls", "primitives"])
def test_a_drone_takes_off_faces_its_way_and_banks(ground, steering):
    wall, drone, there = scenes.box("Wall", (4, -1, 0), (4.2, 1, 3)), block("Drone", (0.4, 0.4, 0.1)), goal((9, 0, 1.5))
    take = api.move(drone, there, motion="drone", steering=steering, bank=True, max_speed=2, max_acceleration=3)
    matrices, velocities = played(drone, take, there, [ground, wall], 2, 3)
    middle = len(velocities) // 2
    assert -matrices[middle, :3, 1] @ velocities[middle] > 0.9 * np.linalg.norm(velocities[middle])
    assert matrices[:middle, 0, 2].max() > 0.1 and matrices[middle:, 0, 2].min() < -0.1


def test_a_camera_looks_the_way_that_it_flies_unless_a_constraint_aims_it(ground):
    camera = scenes.add("Camera", bpy.data.cameras.new("Camera"), (0, 0, 1.5))
    camera.rotation_euler.x, there = np.pi / 2, goal((12, 0, 1.5))
    judge.go(api.move(camera, there, motion="drone").frame_end)
    assert -camera.matrix_world.col[2].x > 0.99
    judge.go(api.move(camera, goal((12, 3, 1.5), 180), motion="drone").frame_end)
    np.testing.assert_allclose(camera.matrix_world.to_3x3(), [[1, 0, 0], [0, 0, -1], [0, 1, 0]], atol=1e-3)
    api.clear(camera)
    camera.constraints.new("TRACK_TO").target = scenes.add("Subject", None, (6, 5, 1.5))
    judge.go(api.move(camera, there, motion="drone", frame=1).frame_end)
    np.testing.assert_allclose(camera.matrix_world.col[2][:3], np.array([6, -5, 0]) / 61**0.5, atol=1e-3)


@pytest.mark.blender_data
def test_a_car_parks_on_its_rear_axle_and_its_wheels_steer_and_roll(ground):
    (car, wheels), there = car_with_wheels(), goal((-2.6, -7, 0.25))
    others = [scenes.box("Parked", (-3.5, y, 0), (-1.7, y + 4, 1.4)) for y in (-3.9, -14.1)]
    others.append(scenes.box("Kerb", (-4.1, -20, 0), (-3.85, 20, 0.5)))
    before, take = judge.state(), api.move(car, there, motion="car", wheels=wheels, turn_radius=4)
    matrices, _ = played(car, take, there, others, 8, 3)
    assert set(take.actions) == {obj.name for obj in (car, *wheels)}
    moves, sides = np.diff(matrices @ (0, 1.3, 0, 1), axis=0), (matrices[1:, :, 0] + matrices[:-1, :, 0]) / 2
    assert np.abs((moves * sides).sum(axis=1)).max() * 30 < 0.01
    assert (
        np.linalg.norm(np.diff(matrices[..., 0], axis=0), axis=1) < 1.02 * np.linalg.norm(moves, axis=1) / 4 + 1e-5
    ).all()
    for wheel, steers in zip(wheels, (False, False, True, True), strict=True):
        own = path(wheel, judge.frames(take))
        lowest = np.linalg.inv(own[:-1]) @ (own[:-1] @ (0, 0, 0.3, 1) - (0, 0, 0.3, 0))[..., None]
        slips = np.linalg.norm(((own[1:] - own[:-1]) @ lowest)[:, :2, 0], axis=1)
        assert slips.sum() < 0.06 * np.linalg.norm(moves, axis=1).sum()
        assert ((own[..., 0] * matrices[..., 0]).sum(axis=1).min() < 0.9) == steers
    api.clear(car), judge.go(before[0])
    assert judge.state() == before


def test_a_car_with_another_forward_axis_drives_to_a_point_in_a_scene_of_centimetres(blender):
    bpy.context.scene.unit_settings.scale_length = 0.01
    car = block("Car", (400, 180, 140))
    take = api.move(car, (3000, 1000, 0), motion="car", forward="X", max_speed=5)
    matrices = path(car, judge.frames(take))
    velocities = np.diff(matrices[:, :3, 3], axis=0) * 30
    np.testing.assert_allclose(matrices[-1, :3, 3], (3000, 1000, 0), atol=0.1)
    assert 480 < (velocities * matrices[1:, :3, 0]).sum(axis=1).max() < 501 and velocities[:, 0].min() > -1


@pytest.mark.parametrize("places", [{1: (-14, -15, 0), 330: (26, -15, 0)}, {1: (0, -24, 0), 200: (0, -8, 0)}])
def test_a_car_waits_for_one_that_crosses_and_goes_round_one_that_comes_at_it(ground, places):
    car, van, there = block("Car", (1.8, 4, 1.4)), block("Van", (4, 2, 2)), goal((0, -32, 0))
    scenes.key_path(van, places)
    take = api.move(car, there, motion="car")
    played(car, take, there, [], 8, 3)
    for frame in judge.frames(take)[::2]:
        judge.go(frame)
        assert not crossings(car, [frame], [van])


@pytest.mark.blender_data
@pytest.mark.parametrize("dress", ["quaternion", "mirrored", "squashed parent", "constraint", "keys", "rigid body"])
def test_any_object_arrives_on_time_and_is_given_back(ground, dress):
    crate = block("Crate", (0.5, 0.4, 0.3))
    crate.rotation_mode = "QUATERNION" if dress == "quaternion" else "ZXY"
    crate.scale.x = -1 if dress == "mirrored" else 1
    if dress == "squashed parent":
        crate.parent = scenes.add("Parent")
        crate.parent.scale = (2, 1, 1)
    elif dress == "constraint":
        crate.constraints.new("COPY_LOCATION").target = scenes.add("Anchor")
    elif dress == "keys":
        scenes.key_path(crate, {1: (0, 2, 0), 10: (0, 0, 0)})
    elif dress == "rigid body":
        with bpy.context.temp_override(object=crate, active_object=crate):
            bpy.ops.rigidbody.object_add()
    there, first = goal((2, 1, 0.5), 60), 10 if dress == "keys" else 1
    judge.go(1)
    before, earlier = judge.state(), path(crate, range(1, first + 1))
    judge.go(1)
    assert api.move(crate, there, frame=first, arrive=150).frame_end == 150
    take = api.move(crate, (0, 3, 1))
    np.testing.assert_allclose(path(crate, range(1, first + 1)), earlier, atol=1e-5)
    np.testing.assert_allclose(path(crate, [150])[0], there.matrix_world @ Matrix(earlier[-1]), atol=1e-3)
    assert take.frame_start == 150 and np.allclose(path(crate, [take.frame_end])[0, :3, 3], (0, 3, 1), atol=1e-3)
    api.clear(crate), judge.go(1)
    assert judge.state() == before


def test_keys_that_the_user_set_in_the_take_are_kept_and_an_unkeyed_turn_is_not_planned_from(ground):
    crate, there = block("Crate", (0.5, 0.5, 0.5)), goal((2, 2, 0), 30)
    end = api.move(crate, (2, 0, 0)).frame_end
    crate.keyframe_insert("location", frame=end + 50)
    judge.go(end)
    crate.rotation_euler.z = 1
    take = api.move(crate, there)
    played(crate, take, there, [ground], 1.2, 1.6)
    assert take.frame_start == end + 51
    crate.keyframe_insert("location", frame=end - 5)
    assert (
        "Crate Edited Take" in api.move(crate, there, frame=1).messages[0] and "Crate Edited Take" in bpy.data.actions
    )


def test_a_gate_that_opens_late_is_waited_for(ground):
    scenes.wall(-2, 1), scenes.box("Ceiling", (-30, -30, 2.6), (30, 30, 2.7))
    for x in (-30, 9):
        scenes.box("Wall", (x, -2.1, 0), (x + 21, -2, 2.6))
    gate, crate = block("Gate", (1.4, 0.1, 2.6)), block("Crate", (0.5, 0.5, 0.5), (0, -1, 0))
    scenes.key_path(gate, {1: (0, -2.05, 0), 750: (0, -2.05, 0), 780: (0, -2.05, 3)})
    assert 750 < api.move(crate, (0, -3, 0), motion="slide").frame_end < 900


def test_an_object_does_not_wait_where_it_is_run_into(ground):
    crate = block("Crate", (0.5, 0.5, 0.5))
    scenes.key_path(block("Van", (2, 1, 1)), {1: (1.3, 0, 0), 30: (-3, 0, 0)})
    api.add_step(crate, "wait", seconds=2)
    assert "'Van' runs into 'Crate'" in str(judge.refusal(api.plan_shot))


def test_the_same_seed_gives_the_same_keys(ground):
    scenes.wall(-2, 1)
    sofa, keys = block("Sofa", (2, 0.7, 0.7)), []
    for _ in range(2):
        keys.append(judge.keys(api.move(sofa, (1, -4, 0), frame=1, seed=3).action))
        api.clear(sofa)
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("to", "options", "status", "cause"),
    [
        ((5, 0, 0), {}, "goal_blocked", "'Pillar' encloses"),
        ((4, 0, 0), {}, "goal_blocked", "inside 'Pillar'"),
        ((0, 0, 0), {}, "bad_input", "already"),
        ((0, 5, 3), {"motion": "car"}, "out_of_reach", "3.00 m above"),
        ((0, 60, 0), {"motion": "slide"}, "goal_blocked", "no ground"),
        ((0, 5, 0), {"arrive": 20}, "out_of_reach", "at least"),
        ((0, 30, 0), {"max_speed": 0.01}, "out_of_reach", "minutes"),
        ((1e9, 0, 0), {}, "out_of_reach", "minutes"),
        ((0, 5, 0), {"max_speed": 0}, "bad_input", "max_speed"),
        ((0, 5, 0), {"motion": "boat"}, "bad_input", "drone, car"),
        ((0, 5, 0), {"motion": "car", "forward": "Z"}, "bad_input", "forward axis"),
        ((0, 5, 0), {"motion": "car", "planner": "sbl"}, "bad_input", "rrt, rrt_connect."),
        ((0, 5, 0), {"motion": "car", "wheels": ["Pillar"]}, "bad_input", "no child"),
        ("Crate", {}, "bad_input", "would move with it"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(ground, to, options, status, cause):
    scenes.box("Pillar", (4, -1, -1), (6, 1, 3))
    error = judge.refusal(api.move, block("Crate", (0.5, 0.5, 0.5)), to, **options)
    assert error.status == status and cause in str(error)


def test_a_box_is_lifted_across_an_empty_floor_without_turning(ground):
    crate, there = block("Crate", (0.5, 0.5, 0.5)), goal((4, 0, 0))
    matrices, _ = played(crate, api.move(crate, there), there, [ground], 1.2, 1.6)
    assert np.abs(matrices[:, :3, :3] - np.eye(3)).max() < 1e-5 and 0.05 < matrices[:, 2, 3].max() < 0.4


def test_a_radius_that_is_too_wide_for_a_yard_is_named(ground):
    for low, high in (((-3, -3), (3, -2.9)), ((-3, 2.9), (3, 3)), ((-3, -3), (-2.9, 3)), ((2.9, -3), (3, 3))):
        scenes.box("Wall", (*low, 0), (*high, 2))
    error = judge.refusal(api.move, block("Car", (1.8, 4, 1.4)), goal((0, 0, 0), 180), motion="car", turn_radius=400)
    assert error.status == "no_route" and "turning radius of 400 m" in str(error)


def test_an_object_is_moved_before_and_after_it_is_carried(figure):
    scenes.table()
    prop = can((1.5, -0.7, 0))
    brought = api.move(prop, (-0.15, -0.6, 1.2))
    pick = api.pick_up(figure, prop, frame=brought.frame_end)
    assert "'Can'" in str(judge.refusal(api.move, prop, (2, 2, 1))) + str(judge.refusal(api.clear, prop))
    put = api.put_down(figure, (1, 1, 0))
    assert api.move(prop, (2, 2, 1)).frame_start == put.events["release"] > pick.frame_end
    api.clear(figure)
    np.testing.assert_allclose(path(prop, [900])[0, :3, 3], (-0.15, -0.6, 1.2), atol=1e-3)


@pytest.mark.blender_data
def test_a_car_has_a_list_in_the_shot_which_a_character_can_wait_for(figure, tmp_path):
    (car, wheels), there = car_with_wheels(), goal((4, -5, 0))
    car.location.xy = (4, 5)
    api.add_step(car, "wait", seconds=0.5)
    api.add_step(car, "move", there, motion="car", wheels=wheels, max_speed=4.1, forward="-y")
    api.add_step(figure, "wait_for", car), api.add_step(figure, "walk", (0, -2, 0))
    assert "Move Object" in str(judge.refusal(api.add_step, car, "walk", there))
    assert "as a character" in str(judge.refusal(api.add_step, figure, "move", there))
    _, drive, _, walk = api.plan_shot().steps
    assert drive.frame_start == 16 and walk.frame_start == drive.frame_end and not api.plan_shot().planned
    judge.go(drive.frame_end - 30)
    assert {step.state for step in api.shot().steps} == {"planned"}
    there.location.y = -4
    assert [step.state for step in api.shot().steps][:2] == ["planned", "out_of_date"]
    np.testing.assert_allclose(path(car, [api.plan_shot().frame_end])[0, :3, 3], (4, -4, 0.25), atol=1e-3)
    steps = api.steps(car)
    api.export_shot(tmp_path / "shot.toml"), api.remove_step(car, 2), api.import_shot(tmp_path / "shot.toml")
    assert api.steps(car) == steps
    api.remove_step(car, 2), api.plan_shot()
    assert not any(wheel.animation_data for wheel in wheels)


@pytest.mark.blender_data
def test_the_buttons_work_without_a_character(ground):
    crate = block("Crate", (0.5, 0.5, 0.5))
    crate.select_set(True)
    crate.waypose.move.motion, bpy.context.scene.cursor.location = "slide", (3, 1, 2)
    assert bpy.ops.waypose.add_goal() == bpy.ops.waypose.move(target="Crate Goal", motion="slide") == {"FINISHED"}
    ((step,), (state,)) = api.steps(crate), api.shot().steps
    assert (step.kind, step.motion, state.state) == ("move", "slide", "planned")
    np.testing.assert_allclose(path(crate, [state.frame_end])[0, :3, 3], (3, 1, 0), atol=1e-3)
    assert bpy.ops.waypose.clear_move() == {"FINISHED"} and not crate.animation_data and not api.steps(crate)
    assert bpy.ops.waypose.add_step(kind="move") == bpy.ops.waypose.plan_shot() == {"FINISHED"} and crate.animation_data


def test_what_lies_on_an_object_is_moved_with_it(blender):
    scenes.floor()
    crate, goal = scenes.box("Crate", (-0.3, -0.3, 0), (0.3, 0.3, 0.5)), scenes.add("Goal", None, (2, -1, 0.25))
    vase, goal.rotation_euler.z = scenes.box("Vase", (0.1, 0, 0.5), (0.2, 0.1, 0.9)), 1.0
    scenes.box("Beam", (0.9, -0.9, 0.7), (1.1, 0.1, 0.8))  # the crate alone would pass under it
    before, offset = judge.state(), np.linalg.inv(crate.matrix_world) @ vase.matrix_world
    api.add_step(crate, "move", goal, motion="slide")
    for goal.location.y in (-1, -0.8):
        scenes.update()
        span = range(1, api.plan_shot().frame_end + 1, 2)
        places = handling.path(vase, span)
        assert np.allclose(np.linalg.inv(handling.path(crate, span)) @ places, offset, atol=1e-3)
        assert not ((np.abs(places[:, 0, 3] - 1) < 0.15) & (np.abs(places[:, 1, 3] + 0.4) < 0.55)).any()
        assert api.shot().steps[0].state == "planned"
    goal.location.y = -1
    judge.go(1)
    api.clear(crate)
    assert judge.state()[1:][0] == before[1] and vase.animation_data is None


def test_a_part_that_swings_out_on_the_way_is_given_room(blender):
    van, door = (
        scenes.box("Van", (-0.2, -0.3, 1), (0.2, 0.3, 1.4)),
        scenes.box("Door", (-0.3, -0.02, -0.2), (0.3, 0.02, 0.2)),
    )
    door.parent = van
    scenes.key_line(door, {20: (0, 0, 0), 40: (0.5, 0, 0), 100: (0.5, 0, 0), 120: (0, 0, 0)})
    post = scenes.box("Post", (0.55, -1.6, -3), (0.65, -1.4, 6))
    take = api.move(van, (0, -3, 1.2))
    for frame in judge.frames(take):
        judge.go(frame)
        assert not judge.surface([door]).overlap(judge.surface([post]))
