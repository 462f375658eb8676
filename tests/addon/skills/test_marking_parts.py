"""Find Moving Parts on tidy and untidy files, and marking, correcting and unmarking a part."""

import math

import bpy
import furniture
import joinery
import judge
import numpy as np
import pytest
import scenes
from mathutils import Matrix, Vector

from waypose import api
from waypose.addon import notes
from waypose.planners.moving_parts.choices import FIND
from waypose.ui import moving_parts as overlay

pytestmark = pytest.mark.blender_data


@pytest.fixture
def door(blender):
    scenes.floor()
    return joinery.doorway()


def moved(part, point, change):
    """Return where a point of a part is once that has opened further."""
    if part.kind == "slide":
        return np.add(point, np.multiply(change, part.axis))
    return np.array(Matrix.Rotation(change, 3, part.axis) @ (Vector(point) - Vector(part.pivot))) + part.pivot


def assert_hinged(part, pivot, toward):
    """Assert that the door of `joinery.doorway` turns about an upright line, and opens toward a side of Y."""
    assert part.kind == "hinge" and abs(part.axis[2]) > 0.999 and math.dist(part.pivot[:2], pivot) < 0.05
    assert toward * (moved(part, (0, -2, 1), 0.5)[1] + 2) > 0.1


def with_origin_at(obj, point):
    obj.data.transform(Matrix.Translation(obj.location - Vector(point)))
    obj.location = point
    scenes.update()


def joined(objects):
    vertices, faces = judge.geometry(objects)
    for obj in objects:
        bpy.data.objects.remove(obj)
    return scenes.mesh("Joined", vertices.tolist(), faces.tolist())


@pytest.mark.parametrize(("hinge", "handle"), [(-1, "lever"), (1, "knob"), (1, "bar")])
def test_a_door_is_hinged_opposite_its_handles(blender, hinge, handle):
    scenes.floor()
    door = joinery.doorway(hinge=hinge, kind=handle)
    (part,) = api.find_moving_parts()
    assert_hinged(part, door.pivot, -1)
    assert part.is_passage and len(part.handles) == 2 and {part.object, *part.goes_with} == set(door.moving)
    assert api.find_moving_parts() == [part] == api.moving_parts()


def test_a_cupboard_a_drawer_and_a_lid_open_outward(blender):
    for build, kind, way in ((joinery.cupboard, "hinge", 1), (joinery.drawer, "slide", 1), (joinery.chest, "hinge", 2)):
        scenes.new_file()
        scenes.floor()
        leaf = build().leaf
        (part,), middle = api.find_moving_parts(), judge.vertices_of([leaf]).mean(axis=0)
        assert (part.object, part.kind, part.is_passage) == (leaf, kind, False)
        assert (moved(part, middle, part.range / 2) - middle)[way] > 0.1


def test_ordinary_furniture_has_no_moving_parts(blender):
    scenes.floor(), scenes.bookcase(), scenes.wall(-3, 0.9), scenes.stairs(front=-4)
    furniture.placed(furniture.park_bench())
    before = judge.state()
    assert api.find_moving_parts() == [] and judge.state() == before


def test_a_mirrored_door_is_hinged_on_its_other_edge(door):
    for obj in door.moving:
        obj.matrix_world = Matrix.Scale(-1, 4, (1, 0, 0)) @ obj.matrix_world
    assert_hinged(*api.find_moving_parts(), door.pivot * (-1, 1), -1)


def test_a_door_that_stands_open_is_found_with_its_opening(door):
    hinge = Matrix.Translation((*door.pivot, 0))
    for obj in door.moving:
        obj.matrix_world = hinge @ Matrix.Rotation(-0.9, 4, "Z") @ hinge.inverted() @ obj.matrix_world
    (part,) = api.find_moving_parts()
    assert_hinged(part, door.pivot, -1)
    assert part.opening == pytest.approx(0.9, abs=0.03) and part.is_passage


def test_a_double_door_has_two_leaves_that_are_hinged_at_the_walls(blender):
    scenes.floor()
    bpy.data.objects.remove(joinery.doorway(1.6, kind=None).leaf)
    for side in (-1, 1):
        joinery.box("Panel", (0.002 * side, -2, 0.008), (0.8 * side, -1.96, 2.047))
        joinery.handle("bar", 0.08 * side, -2, -1)
    for part, side in zip(api.find_moving_parts(), (-1, 1), strict=True):
        assert_hinged(part, (0.8 * side, -2), -1)


def test_a_leaf_in_front_of_its_wall_slides_along_it(blender):
    scenes.floor()
    bpy.data.objects.remove(joinery.doorway(kind=None).leaf)
    joinery.box("Panel", (-0.48, -2.055, 0.012), (0.48, -2.015, 2.1))
    joinery.handle("bar", -0.38, -2.055, -1)
    (part,) = api.find_moving_parts()
    assert part.kind == "slide" and part.is_passage and part.axis[0] > 0.999 and 0.7 < part.range < 1


@pytest.mark.parametrize("hint", ["limit", "keys", "rigid body"])
def test_what_the_file_says_overrules_the_shape(door, hint):
    other_edge = (-door.pivot[0], -1.96, 0)
    with_origin_at(door.leaf, other_edge)
    if hint == "limit":
        limit = door.leaf.constraints.new("LIMIT_ROTATION")
        limit.use_limit_z, limit.min_z, limit.max_z, limit.owner_space = True, -1.2, 0, "LOCAL"
    elif hint == "keys":
        for frame, angle in ((40, -1.2), (20, 0)):
            door.leaf.rotation_euler.z = angle
            door.leaf.keyframe_insert("rotation_euler", frame=frame)
    else:
        bpy.ops.rigidbody.world_add()
        joint = bpy.context.view_layer.objects.active = scenes.add("Joint", location=other_edge)
        bpy.ops.rigidbody.constraint_add(type="HINGE")
        bpy.context.view_layer.objects.active = door.leaf
        bpy.ops.rigidbody.object_add()
        limit = joint.rigid_body_constraint
        limit.object2, limit.use_limit_ang_z, limit.limit_ang_z_lower, limit.limit_ang_z_upper = door.leaf, True, 0, 1.2
    (part,) = api.find_moving_parts()
    assert_hinged(part, other_edge[:2], 1)
    assert part.range == pytest.approx(1.2, abs=0.01)


def test_an_origin_on_an_edge_is_the_hinge_of_a_bare_leaf(blender):
    for side in (-1, 1):
        scenes.new_file()
        scenes.floor()
        with_origin_at(joinery.doorway(kind=None).leaf, (0.425 * side, -2, 0))
        assert_hinged(*api.find_moving_parts(), (0.425 * side, -2), -1)


def test_a_leaf_is_split_off_its_frame_and_put_back_after_the_file_was_saved(door, tmp_path):
    whole = joined([*door.moving, *door.walls])
    mesh, before = whole.data, np.sort(judge.vertices_of([whole]), axis=0)
    (part,) = api.find_moving_parts()
    assert_hinged(part, door.pivot, -1)
    assert part.object.parent == whole and len(mesh.vertices) == len(before)
    assert np.allclose(np.sort(judge.vertices_of([whole, part.object]), axis=0), before, atol=1e-6)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "door.blend"), copy=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "door.blend"))
    assert_hinged(*api.moving_parts(), door.pivot, -1)
    api.forget_moving_parts()
    whole = bpy.data.objects["Joined"]
    assert whole.data.name == "Joined" and not whole.children and len(bpy.data.meshes) == 2
    assert np.array_equal(np.sort(judge.vertices_of([whole]), axis=0), before)


def test_corrections_outlast_finding_again(door):
    assert_hinged(api.mark_moving_part(door.moving[1], other_way=True), door.pivot, 1)
    part = api.mark_moving_part(door.leaf, other_edge=True, range=1.0, locked=True)
    assert_hinged(part, door.pivot * (-1, 1), 1)
    assert api.find_moving_parts() == [part] and part.is_locked and part.range == 1.0
    api.forget_moving_parts(door.leaf)
    assert api.find_moving_parts() == []
    api.forget_moving_parts()
    assert_hinged(*api.find_moving_parts(), door.pivot, -1)


def test_any_object_can_be_marked_by_hand(blender):
    scenes.floor()
    crate = scenes.box("Crate", (0, 0, 0), (0.5, 0.5, 0.5))
    assert "looks like no door" in str(judge.refusal(api.mark_moving_part, crate))
    for bad in ({"axis": (0, 0, 0)}, {"range": -1}, {"range": 90}, {"pivot": "left"}):
        assert judge.refusal(api.mark_moving_part, crate, kind="hinge", **bad).status == "bad_input"
    assert api.moving_parts() == []
    part = api.mark_moving_part(crate, kind="slide", axis=(0, -2, 0), range=0.3)
    assert np.allclose([*part.axis, part.range], (0, -1, 0, 0.3))


def test_the_buttons_mark_correct_and_draw(door):
    figure, ops = api.add_mannequin(), bpy.ops.waypose
    with pytest.raises(RuntimeError, match="'Panel' closes the way"):
        ops.walk(character=figure.name, location=(0, -4, 0))
    assert FIND in str(notes.current.refusal)
    ops.find_moving_parts()
    assert notes.current.refusal is None
    for obj in bpy.context.scene.objects:
        obj.select_set(obj == door.moving[1])
    ops.mark_moving_part(other_edge=True)
    ((is_locked, is_selected, ends),) = overlay.figures(bpy.context)
    assert is_selected and not is_locked and min(math.dist(end[:2], (0.425, -2.85)) for end in ends) < 0.1
    bpy.context.scene.cursor.location = (0.3, -2, 0)
    ops.mark_moving_part(at_cursor=True)
    assert_hinged(*api.moving_parts(), (0.3, -2), -1)
    assert ops.mark_moving_part(kind="slide") and [part.kind for part in api.moving_parts()] == ["slide"]
    ops.unmark_moving_part()
    assert overlay.figures(bpy.context) == []
    with pytest.raises(RuntimeError, match="not marked"):
        ops.unmark_moving_part()


def test_the_handle_of_a_deleted_door_stands_for_no_part(door):
    api.find_moving_parts()
    bpy.context.scene.collection.objects.unlink(door.leaf)
    assert api.moving_parts() == [] and "looks like no door" in str(judge.refusal(api.mark_moving_part, door.moving[1]))
