"""Picking up and putting down: what is left in the file."""

import bpy
import handling
import judge
import numpy as np
import pytest
import scenes
from handling import SHELF, UPPER_SHELF, assert_moved, can
from mathutils import Matrix

import waypose
from waypose import api


@pytest.fixture
def prop(figure):
    scenes.bookcase()
    return can()


def moved(figure, prop, place=UPPER_SHELF, hand="R"):
    takes = api.pick_up(figure, prop, hand=hand), api.put_down(figure, place)
    assert_moved(figure, hand, prop, *takes, place)
    return takes


def parented(prop, matrix):
    parent, world = scenes.add("Parent"), prop.matrix_world.copy()
    parent.matrix_world, prop.parent = matrix, parent
    prop.matrix_parent_inverse = matrix.inverted()
    prop.matrix_basis = world
    scenes.update()
    return parent


def stretched_parent(prop):
    parented(prop, Matrix.Translation((1, 2, 3)) @ Matrix.Rotation(0.7, 4, (1, 2, 0)) @ Matrix.Diagonal((2, 0.5, 1, 1)))


def far_origin_and_mirrored(prop):
    world = Matrix.Translation((3, -2, 1)) @ Matrix.Rotation(1.0, 4, "X") @ Matrix.Diagonal((-0.01, 0.02, 0.01, 1))
    prop.data.transform(world.inverted() @ prop.matrix_world)
    prop.rotation_mode, prop.matrix_world = "QUATERNION", world


def deltas(prop):
    prop.delta_location, prop.delta_rotation_euler = (0.1, 0, 0), (0, 0, 1)
    prop.location.x -= 0.1


def constrained(prop):
    prop.constraints.new("COPY_LOCATION").target = scenes.add("Pin", location=prop.location)


def rigid_body(prop):
    with bpy.context.temp_override(object=prop, active_object=prop):
        bpy.ops.rigidbody.object_add(type="PASSIVE")


@pytest.mark.parametrize("change", [stretched_parent, far_origin_and_mirrored, deltas, constrained, rigid_body])
def test_the_prop_is_continuous_whatever_its_transform(figure, prop, change):
    change(prop)
    scenes.update()
    lid = scenes.box("Lid", (-0.19, -0.51, 1.04), (-0.17, -0.49, 1.05))
    lid.parent, lid.matrix_parent_inverse = prop, prop.matrix_world.inverted()
    scenes.update()
    before, constraints = judge.state(), len(prop.constraints)
    stood = handling.path(prop, [1])
    _, put = moved(figure, prop)
    np.testing.assert_allclose(handling.path(prop, [1]), stood, atol=1e-5)
    assert handling.base(lid, put.frame_end) == pytest.approx(np.add(UPPER_SHELF, (0, 0, 0.14)), abs=0.003)
    judge.go(1)
    api.clear(figure)
    assert judge.state() == before and len(prop.constraints) == constraints


def test_earlier_animation_plays_on_until_the_grasp_and_stays_in_the_file(figure, prop):
    scenes.key_path(prop, {1: prop.location + Matrix.Translation((0.4, 0, 0)).translation, 20: prop.location.copy()})
    own, earlier = prop.animation_data.action, handling.path(prop, range(1, 26))
    keys = judge.keys(own)
    pick = api.pick_up(figure, prop, hand="R", frame=25)
    assert_moved(figure, "R", prop, pick, api.put_down(figure, UPPER_SHELF), UPPER_SHELF)
    np.testing.assert_allclose(handling.path(prop, range(1, 26)), earlier, atol=1e-6)
    assert judge.keys(own) == keys and prop.name in pick.actions
    api.clear(figure)
    assert prop.animation_data.action == own


def test_handling_it_again_rewrites_nothing_and_planning_from_inside_drops_the_rest(figure, prop):
    pick = api.pick_up(figure, prop, hand="R")
    picking = judge.matrices(figure, judge.frames(pick))
    put = api.put_down(figure, UPPER_SHELF)
    np.testing.assert_allclose(judge.matrices(figure, judge.frames(pick)), picking, atol=1e-5)
    first = handling.path(prop, judge.frames(pick, put))
    _, last = moved(figure, prop, (0.15, -0.5, 0.9), "L")
    np.testing.assert_allclose(handling.path(prop, judge.frames(pick, put)), first, atol=1e-5)
    walk = api.walk(figure, (0, 1, 0), frame=pick.frame_end)
    assert api.holding(figure) == {"R": prop}
    assert handling.slip(figure, "R", prop, pick.events["grasp"], max(walk.frame_end, last.frame_end)) < 0.002
    api.relax(figure, frame=2)
    assert api.holding(figure) == {}
    assert handling.base(prop, last.frame_end) == pytest.approx(SHELF, abs=1e-4)


def test_one_character_takes_over_from_another(figure, prop):
    other = api.add_mannequin()
    other.location = (1.5, 1, 0)
    api.pick_up(figure, prop)
    assert figure.name in str(judge.refusal(api.pick_up, other, prop))
    api.put_down(figure, UPPER_SHELF)
    away = api.walk(figure, (-2, 1, 0))
    pick = api.pick_up(other, prop, hand="R", frame=away.frame_end)
    assert_moved(other, "R", prop, pick, api.put_down(other, SHELF), SHELF)
    api.clear(other)
    assert handling.base(prop, 900) == pytest.approx(UPPER_SHELF, abs=0.003)


def test_a_hold_survives_saving_and_renaming_and_plays_without_the_extension(figure, prop, tmp_path):
    pick, name, file = api.pick_up(figure, prop, hand="R"), figure.name, str(tmp_path / "held.blend")
    carried, prop.name = handling.path(prop, judge.frames(pick)), "Renamed"
    bpy.ops.wm.save_as_mainfile(filepath=file)
    waypose.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=file)
        np.testing.assert_allclose(handling.path(bpy.data.objects["Renamed"], judge.frames(pick)), carried, atol=1e-6)
    finally:
        waypose.register()
    figure, prop = bpy.data.objects[name], bpy.data.objects["Renamed"]
    assert_moved(figure, "R", prop, pick, api.put_down(figure, UPPER_SHELF), UPPER_SHELF)


def test_the_same_seed_gives_the_same_keys(figure, prop):
    found = []
    for _ in range(2):
        api.clear(figure)
        judge.go(1)
        api.pick_up(figure, prop, seed=3)
        found.append({name: judge.keys(action) for name, action in api.put_down(figure, UPPER_SHELF).actions.items()})
    assert found[0] == found[1] and len(found[0]) == 2


@pytest.mark.blender_data
def test_the_operators_work_and_a_hold_survives_undo(figure, prop):
    name = figure.name
    assert not bpy.ops.waypose.put_down.poll() and not bpy.ops.waypose.next_grip.poll()
    with pytest.raises(RuntimeError, match="Select the prop"):
        bpy.ops.waypose.pick_up()
    assert bpy.ops.waypose.pick_up(prop="Can", hand="L") == {"FINISHED"}
    assert bpy.ops.waypose.next_grip() == {"FINISHED"}
    bpy.ops.ed.undo_push(message="Picked")
    assert bpy.ops.waypose.put_down(location=UPPER_SHELF) == {"FINISHED"}
    assert api.holding(name) == {} and handling.base(prop, 900) == pytest.approx(UPPER_SHELF, abs=0.003)
    bpy.ops.ed.undo_push(message="Put")
    bpy.ops.ed.undo()
    assert api.holding(name) == {"L": bpy.data.objects["Can"]}


def test_a_held_prop_follows_an_edited_walk_and_the_nla_and_is_exported(figure, prop, tmp_path):
    grasp = api.pick_up(figure, prop, hand="R").events["grasp"]
    api.walk(figure, (1, 2, 0))
    api.edit_footprints(figure)[3].location.x += 0.08
    scenes.update()
    end = api.update_walk(figure).frame_end
    api.finish_footprints(figure)
    bpy.context.scene.frame_end, place, file = end, handling.base(prop, end), str(tmp_path / "carried.glb")
    bpy.ops.export_scene.gltf(filepath=file, export_animation_mode="ACTIVE_ACTIONS")
    api.push_to_nla(figure)
    assert handling.slip(figure, "R", prop, grasp, end) < 0.002
    scenes.new_file()
    bpy.ops.import_scene.gltf(filepath=file)
    assert handling.base(bpy.data.objects["Can"], end + 3) == pytest.approx(place, abs=0.001)
