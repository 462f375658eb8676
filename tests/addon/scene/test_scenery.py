"""Obstacles are what the audience will see, where it is at each moment."""

from itertools import pairwise

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from judge import assert_sound, refusal
from mathutils import Matrix
from probes import SPOT, cube, distance, instance_of
from scenes import OPEN, SHELF

from waypose import api
from waypose.addon.scene import solids


def nodes(obj):
    """A Geometry Nodes modifier that shows an instance of a 20 cm cube, and the node that places it."""
    tree = obj.modifiers.new("Nodes", "NODES").node_group = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    kinds = (
        "GeometryNodeMeshCube",
        "GeometryNodeGeometryToInstance",
        "GeometryNodeTransform",
        "NodeGroupOutput",
    )
    chain = [tree.nodes.new(kind) for kind in kinds]
    chain[0].inputs["Size"].default_value = (0.2, 0.2, 0.2)
    for first, second in pairwise(chain):
        tree.links.new(first.outputs[0], second.inputs[0])
    return tree, chain[2]


def nested_instance():
    instance_of(instance_of(cube(), (0.9, 0, 0)), (0, -0.8, 1))


def geometry_nodes():
    nodes(cube((9, 9, 9)))[1].inputs["Translation"].default_value = np.subtract(SPOT, 9)


def arrayed():
    array = cube(np.add(SPOT, (-20, 0, 0))).modifiers.new("Array", "ARRAY")
    array.relative_offset_displace = (100, 0, 0)


def mirrored():
    cube(SPOT).scale = (-1, 1, 1)


def pipe():
    curve = bpy.data.curves.new("Pipe", "CURVE")
    curve.dimensions, curve.bevel_depth, points = "3D", 0.1, curve.splines.new("POLY").points
    points.add(1)
    points[0].co, points[1].co = (0, 0, -0.5, 1), (0, 0, 0.5, 1)
    scenes.add("Pipe", curve, SPOT)


def text():
    letters = bpy.data.curves.new("Sign", "FONT")
    letters.body, letters.align_x, letters.align_y = "I", "CENTER", "CENTER"
    scenes.add("Sign", letters, np.add(SPOT, (0, 0, 0.1)))


@pytest.mark.parametrize("build", [nested_instance, geometry_nodes, arrayed, mirrored, pipe, text])
def test_evaluated_geometry_counts(figure, build):
    build()
    assert distance(figure) == pytest.approx(0.1, abs=0.006)


@pytest.mark.blender_data
def test_what_is_unrendered_or_excluded_does_not(figure):
    block, only = cube(SPOT), bpy.data.collections.new("Only")
    only.objects.link(bpy.data.objects["Floor"])
    assert distance(figure, exclude=["Cube"]) == distance(figure, obstacles="Only") == 0.9
    for owner, name, on, off in (
        (block, "hide_render", True, False),
        (block.waypose, "soft", True, False),
        (block.waypose, "ignore", True, False),
        (bpy.context.scene.waypose, "obstacles", only, None),
    ):
        setattr(owner, name, on)
        assert distance(figure) == 0.9
        setattr(owner, name, off)
        assert distance(figure) < 0.11


def test_a_capture_is_reused_until_anything_changes(figure):
    block = cube(SPOT)
    assert api.capture(figure).space.tree is api.capture(figure).space.tree
    bpy.ops.ed.undo_push()
    block.data.transform(Matrix.Scale(2, 4))
    block.data.update()
    assert distance(figure) == pytest.approx(0.2, abs=1e-5)
    bpy.ops.ed.undo_push()
    block.location.x += 0.05
    assert distance(figure) == pytest.approx(0.15, abs=1e-5)
    bpy.ops.ed.undo_push()
    for step, expected in ((bpy.ops.ed.undo, 0.2), (bpy.ops.ed.undo, 0.1), (bpy.ops.ed.redo, 0.2)):
        step()
        assert distance("Mannequin") == pytest.approx(expected, abs=1e-5)
    scenes.new_file()
    assert distance(scenes.character()) == 0.9


@pytest.mark.blender_data
def test_a_mesh_in_edit_mode_counts(figure):
    bpy.context.view_layer.objects.active = cube(SPOT)
    bpy.ops.object.mode_set(mode="EDIT")
    assert distance(figure) == pytest.approx(0.1, abs=1e-5)


def test_a_room_made_of_one_cube_is_ordinary_scenery(blender):
    figure, room = scenes.character(), scenes.box("Room", (-2, -0.6, 0), (2, 2, 2.5))
    assert_sound(figure, [api.reach(figure, (-0.2, -0.6, 1.3))], [room], (-0.2, -0.6, 1.3))


@pytest.mark.parametrize(("unit", "offset"), [(0.01, 0), (0.3048, 0), (1, 3000)])
def test_any_unit_and_any_place(blender, unit, offset):
    bpy.context.scene.unit_settings.scale_length = unit
    move = Matrix.Translation((offset, -offset, 0))
    furniture, figure = scenes.bookcase(), api.add_mannequin(move.translation)
    for obj in furniture:
        obj.matrix_world = move @ Matrix.Scale(1 / unit, 4) @ obj.matrix_world
    target = move @ (Matrix.Translation(SHELF).translation / unit)
    take = api.reach(figure, target)
    judge.go(take.frame_end)
    assert 28 < take.frame_end < 42 and judge.gap(figure, target) * unit < 0.005
    inside = refusal(api.reach, figure, move @ (Matrix.Translation((0, -0.6, 1.25)).translation / unit))
    np.testing.assert_allclose((np.array(inside.where) - move.translation) * unit, (0, -0.6, 1.25), atol=0.002)


def test_another_language(blender):
    view = bpy.context.preferences.view
    try:
        before, view.language = view.language, "ja_JP"
    except TypeError:
        pytest.skip("this build of Blender has no translations")
    try:
        figure, target = api.demo_scene()
        assert_sound(figure, [api.reach(figure, target)], target=target.location)
    finally:
        view.language = before


def keyed(block):
    scenes.key_path(block, {1: (0, -0.3, 4), 4: (0, -0.3, 1.25)})


def carried(block):
    block.location, block.parent = (0, 0, 0), scenes.add("Crane")
    keyed(block.parent)


def constrained(block):
    block.constraints.new("COPY_LOCATION").target = scenes.add("Hook")
    keyed(bpy.data.objects["Hook"])


def deforming(block):
    block.location = (0, -0.3, 4)
    block.shape_key_add()
    down = block.shape_key_add()
    for point in down.data:
        point.co.z -= 2.75
    for frame, down.value in ((1, 0), (4, 1)):
        down.keyframe_insert("value", frame=frame)


def appearing(block):
    block.location = (0, -0.3, 1.25)
    for frame, block.hide_render in ((4, False), (1, True)):
        block.keyframe_insert("hide_render", frame=frame)


def driven(block):
    block.driver_add("location", 2).driver.expression = "max(1.25, 5 - frame)"


def flying_through(block):
    """Past the body between two frames."""
    scenes.key_path(block, {12: (0, -3, 1.25), 13: (0, 3, 1.25)})
    block.animation_data.action.layers[0].strips[0].channelbags[0].fcurves[1].keyframe_points[
        0
    ].interpolation = "LINEAR"


@pytest.mark.parametrize("move", [keyed, carried, constrained, deforming, appearing, driven, flying_through])
def test_a_moving_obstacle_is_never_passed_through(figure, move):
    move(scenes.box("Shutter", (-2, -0.31, 0), (2, -0.29, 2.5)))
    judge.go(1)
    assert "'Shutter'" in str(refusal(api.reach, figure, OPEN))


@pytest.mark.blender_data
def test_an_obstacle_that_moves_by_geometry_nodes_is_seen(figure):
    tree, transform = nodes(scenes.box("Swarm", (-0.5, -0.75, 1.05), (-0.3, -0.55, 1.25)))
    tree.links.new(tree.nodes.new("GeometryNodeInputSceneTime").outputs["Frame"], transform.inputs["Scale"])
    assert "'Swarm'" in str(refusal(api.reach, figure, (0.4, -0.3, 1.3)))


def test_an_obstacle_that_settles_early_is_gone_round(figure):
    bar = scenes.box("Bar", (-1, -0.36, 0.98), (0, -0.3, 1.04))
    scenes.key_path(bar, {1: (-0.5, -1.5, 1.01), 3: (-0.5, -0.33, 1.01)})
    assert_sound(figure, [api.reach(figure, OPEN, hand="R")], [bar], OPEN)


@pytest.mark.blender_data
def test_another_character_is_a_moving_obstacle(figure):
    other = api.add_mannequin((0, -1.1, 0))
    rigs.sway(other)
    take = api.reach(figure, (-0.3, -0.7, 1.4))
    assert_sound(figure, [take], target=(-0.3, -0.7, 1.4))
    assert "Mannequin Skin.001" in str(refusal(api.reach, figure, (0, -1.05, 1.3)))


def test_simple_keys_are_computed_and_not_stepped_through(figure):
    scenes.key_path(cube(SPOT), {1: SPOT, 100: (3, 0, 1)})
    seen = []
    bpy.app.handlers.frame_change_post.append(lambda scene, _: seen.append(scene.frame_current))
    try:
        api.reach(figure, OPEN)
    finally:
        bpy.app.handlers.frame_change_post.pop()
    assert 0 < len(seen) < 8


def test_too_many_triangles_are_refused_by_name(figure):
    tile = scenes.bumpy_sheet("Foliage", 200_000, 1, (0, 1, 1))
    for _ in range(solids.MOST_TRIANGLES // 190_000):
        bpy.context.scene.collection.objects.link(tile.copy())
    error = refusal(api.reach, figure, OPEN)
    assert error.status == "out_of_budget" and "Foliage" in str(error)
    for obj in bpy.context.scene.objects:
        obj.location.y += 50 * obj.name.startswith("Foliage")
    assert api.capture(figure).obstacles == ("Floor",)


def test_a_refusal_says_that_the_object_in_the_way_is_hidden(figure):
    scenes.box("Spare", (-0.3, -0.3, 0.5), (0.3, 0.3, 1.5)).hide_set(True)
    assert "'Spare' is hidden in the viewport" in str(judge.refusal(api.walk, figure, (0, -2, 0)))
