"""What lies on or in a prop goes with it."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
from handling import can, slab

from waypose import api
from waypose.addon.scene import riders

HERE, THERE = (-0.1, -0.6, 0.78), (0.25, -0.6, 0.78)


@pytest.fixture
def table(figure):
    return scenes.table()[0]


@pytest.fixture
def laden(table):
    """Return a box on the table, and the phone that lies on it."""
    return slab("Box", HERE, (0.28, 0.2, 0.12)), slab("Phone", np.add(HERE, (0, 0, 0.12)), (0.07, 0.14, 0.01))


def names_on(prop):
    scenes.update()
    return {obj.name for obj in riders.lying_on(prop, np.eye(4))}


def assert_rides(rider, prop, frames):
    offsets = np.linalg.inv(handling.path(prop, frames)) @ handling.path(rider, frames)
    assert np.ptp(offsets, axis=0).max() < 0.001


def test_riders_are_what_it_bears_and_nothing_else(table):
    tray = slab("Tray", HERE, (0.4, 0.3, 0.004))
    can((-0.2, -0.6, 0.79), "Floating")
    can((0, -0.6, 0.781), "Sunk")
    slab("Lid", (0, -0.6, 0.921), (0.07, 0.07, 0.005))
    can((0.135, -0.6, 0.78), "Beside")
    can((-0.1, -0.7, 0.9), "Lamp")
    slab("Support", (-0.4, -0.5, 0.78), (0.05, 0.05, 0.004))
    slab("Ruler", (-0.33, -0.5, 0.784), (0.2, 0.03, 0.002))
    assert names_on(tray) == {"Floating", "Sunk", "Lid"}
    assert names_on(bpy.data.objects["Sunk"]) == {"Lid"}
    slab("Shelf", (0, -0.6, 0.93), (1.5, 0.3, 0.02))
    assert names_on(bpy.data.objects["Sunk"]) == {"Lid"}


def test_stacks_contents_and_models_of_several_parts_ride(table):
    plates = [handling.plate(np.add(HERE, (0, 0, 0.006 * number)), f"Plate {number}") for number in range(4)]
    assert names_on(plates[1]) == {"Plate 2", "Plate 3"}
    bowl = handling.bowl(THERE)
    can(np.add(THERE, (0, 0, 0.03)), "Apple", 0.02, 0.04)
    assert names_on(bowl) == {"Apple"}
    box = slab("Box", (2, 0, 0), (0.3, 0.3, 0.1))
    model, crockery = scenes.add("Mug"), scenes.add("Crockery")
    can((2, 0, 0.1)).parent = slab("Handle", (2.05, 0, 0.15), (0.04, 0.01, 0.05)).parent = model
    model.parent = can((2.22, 0, 0), "Other").parent = crockery
    assert names_on(box) == {"Mug"}


def test_a_rider_goes_along_exports_and_is_then_picked_up_by_itself(figure, laden, tmp_path):
    (box, phone), before = laden, judge.state()
    pick = api.pick_up(figure, box)
    assert api.holding(figure) == {"L": box, "R": box} and "Phone" in pick.actions
    assert "lies on 'Box'" in str(judge.refusal(api.pick_up, figure, phone))
    assert "goes with it" in str(judge.refusal(api.put_down, figure, phone))
    phone.name = "Renamed"
    api.walk(figure, (0.3, 0.6, 0))
    put = api.put_down(figure, THERE)
    assert_rides(phone, box, np.linspace(1, put.frame_end, 40))
    assert handling.base(box, put.frame_end) == pytest.approx(THERE, abs=0.003)
    api.pick_up(figure, phone)
    api.put_down(figure, (-0.1, -0.55, 0.78))
    again = api.pick_up(figure, box)
    assert "Renamed" not in again.actions
    assert handling.base(phone, again.frame_end) == pytest.approx((-0.1, -0.55, 0.78), abs=0.003)
    place, file = handling.base(phone, pick.frame_end + 30), str(tmp_path / "riding.glb")
    bpy.ops.export_scene.gltf(filepath=file, export_animation_mode="ACTIVE_ACTIONS")
    judge.go(1)
    phone.name = "Phone"
    api.clear(figure)
    assert judge.state() == before
    scenes.new_file()
    bpy.ops.import_scene.gltf(filepath=file)
    assert handling.base(bpy.data.objects["Renamed"], pick.frame_end + 30) == pytest.approx(place, abs=0.001)


def test_a_shot_takes_riders_along_until_they_are_moved_off(figure, laden):
    box, phone = laden
    api.add_step(figure, "pick_up", prop=box)
    api.add_step(figure, "put_down", THERE)
    assert_rides(phone, box, np.linspace(1, api.plan_shot().frame_end, 20))
    judge.go(1)
    phone.location = (-0.45, -0.8, 0.785)
    scenes.update()
    assert handling.base(phone, api.plan_shot().frame_end) == pytest.approx((-0.45, -0.8, 0.78), abs=1e-4)
    assert phone.animation_data is None


def test_a_failed_write_takes_the_keys_of_riders_back(figure, laden):
    other = api.add_mannequin((1.2, 0.5, 0))
    api.pick_up(figure, laden[0])
    put = api.put_down(figure, THERE)
    api.pick_up(other, laden[1], frame=api.walk(figure, (-2, 1, 0)).frame_end)
    refusal = judge.refusal(api.put_down, figure, HERE, frame=put.frame_start)
    assert other.name in str(refusal) and "Phone" in str(refusal)


def test_a_team_carries_what_lies_on_its_load(figure):
    figure.location, other = (1.4, 0, 0), api.add_mannequin((-1.4, 0, 0))
    chest, cup = slab("Chest", (0, 0, 0), (1, 0.4, 0.5)), can((0.1, 0, 0.5))
    take = api.carry_together([figure, other], chest, (0, -1, 0))
    assert_rides(cup, chest, judge.frames(take)[::9])
    api.clear(figure)
    api.clear(other)
    assert cup.animation_data is None and handling.base(cup, take.frame_end) == pytest.approx((0.1, 0, 0.5), abs=1e-4)


def test_nothing_is_left_on_a_tray_that_someone_else_holds(figure, table):
    other, tray = api.add_mannequin((1.2, 0.3, 0)), slab("Tray", (1.2, -0.2, 0), (0.4, 0.3, 0.02))
    cup, held = can(HERE), api.pick_up(other, tray).frame_end
    api.pick_up(figure, cup, frame=held)
    assert "would not go with it" in str(judge.refusal(api.put_down, figure, tray))


def test_a_rider_is_a_later_step_of_a_shot_that_is_planned_again(figure, laden):
    (box, phone), mark = laden, scenes.add("Mark", location=THERE)
    for kind, target in (("pick_up", box), ("put_down", mark), ("pick_up", phone), ("put_down", (-0.15, -0.55, 0.78))):
        api.add_step(figure, kind, target)
    api.plan_shot()
    mark.location.x += 0.05
    scenes.update()
    shot = api.plan_shot()
    assert {step.state for step in shot.steps} == {"planned"} and len(bpy.data.actions) == 3
    assert_rides(phone, box, np.linspace(1, shot.steps[1].frame_end, 20))
    assert handling.base(phone, shot.frame_end) == pytest.approx((-0.15, -0.55, 0.78), abs=0.003)
