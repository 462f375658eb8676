"""What the audience will see as solid is an obstacle, and nothing else is."""

import bpy
import judge
import numpy as np
import pytest
import scenes
from judge import refusal
from mathutils import Euler
from probes import SPOT, cube, distance, instance_of
from scenes import in_collection

from waypose import api
from waypose.addon.scene import obstacles
from waypose.addon.scene.fingerprint import SceneFingerprint
from waypose.addon.shot.status import ShotStatus

REGION = np.array([[-20.0] * 3, [20.0] * 3])
BLADE = [(-0.004, 0, 0), (0.004, 0, 0), (0, 0.02, 0.08)], [(0, 1, 2)]


def solid_triangles(steps=0):
    """Count the triangles of the captured world by object."""
    world, counts = obstacles.capture_world(obstacles.ObstacleSelection(None, ()), np.eye(4), REGION, steps), {}
    assert not world.movers
    for piece in world.static.obstacles:
        counts[piece.name] = counts.get(piece.name, 0) + len(piece.mesh.faces)
    return counts


def flags():
    layers = bpy.context.view_layer.layer_collection.children
    return (
        [(obj.hide_viewport, obj.hide_get(), obj.select_get(), obj.visible_get()) for obj in bpy.context.scene.objects],
        [(obj.hide_viewport, [m.show_viewport for m in obj.modifiers]) for obj in bpy.data.objects],
        [(layer.hide_viewport, layer.collection.hide_viewport) for layer in layers],
    )


def with_h(block):
    block.hide_set(True)


def disabled(block):
    block.hide_viewport = True


def by_its_collection(block):
    in_collection(block).hide_viewport = True


def by_its_layer(block):
    bpy.context.view_layer.layer_collection.children[in_collection(block).name].hide_viewport = True


def as_an_instance(block):
    instance_of(block, (0, 0, 0)).hide_set(True)
    block.hide_viewport = True


def by_a_modifier(block):
    block.location.x -= 20
    array = block.modifiers.new("Array", "ARRAY")
    array.relative_offset_displace, array.show_viewport = (100, 0, 0), False


@pytest.mark.blender_data
@pytest.mark.parametrize("hide", [with_h, disabled, by_its_collection, by_its_layer, as_an_instance, by_a_modifier])
def test_what_only_the_viewport_hides_is_solid_and_stays_hidden(figure, hide):
    hide(cube(SPOT))
    scenes.update()
    before = flags()
    assert distance(figure) == pytest.approx(0.1, abs=1e-4)
    assert flags() == before


def test_a_hidden_mover_is_followed(figure):
    shutter = scenes.box("Shutter", (-2, -0.31, 0), (2, -0.29, 2.5))
    shutter.driver_add("location", 2).driver.expression = "max(1.25, 5 - frame)"
    shutter.hide_viewport = True
    judge.go(1)
    assert "'Shutter'" in str(refusal(api.reach, figure, scenes.OPEN)) and shutter.hide_viewport


@pytest.mark.blender_data
def test_a_stand_in_counts_only_in_the_obstacle_collection(figure):
    block = cube(SPOT)
    proxies = in_collection(block)
    proxies.hide_render = True
    assert distance(figure) == 0.9
    block.hide_set(True)
    assert distance(figure, obstacles=proxies) < 0.11
    bpy.context.view_layer.layer_collection.children[0].exclude = True
    assert "view layer" in str(refusal(api.capture, figure, obstacles=proxies))


def material(**shaders):
    made = bpy.data.materials.new("Material")
    made.use_nodes = True
    tree = made.node_tree
    tree.links.clear()
    for socket, kind in shaders.items():
        tree.links.new(tree.nodes.new(kind).outputs[0], tree.get_output_node("ALL").inputs[socket])
    return made


@pytest.mark.blender_data
def test_a_volume_is_solid_only_under_a_surface(blender):
    mist = material(Volume="ShaderNodeVolumeScatter")
    for name, own in {
        "Mist": mist,
        "Haze": material(Volume="ShaderNodeVolumeScatter", Surface="ShaderNodeBsdfTransparent"),
        "Jade": material(Volume="ShaderNodeVolumeAbsorption", Surface="ShaderNodeBsdfGlass"),
        "Lamp": mist,
    }.items():
        scenes.box(name, (0, 0, 0), (1, 1, 1)).data.materials.append(own)
    lamp = bpy.data.objects["Lamp"].data
    lamp.materials.append(None)
    lamp.polygons[0].material_index = 1
    assert solid_triangles() == {"Jade": 12, "Lamp": 2}


@pytest.mark.blender_data
@pytest.mark.parametrize("is_collection", [False, True])
def test_a_cutter_is_solid_only_if_it_is_shown_as_one(blender, is_collection):
    wall, cutter = scenes.box("Wall", (-2, 0, 0), (2, 0.1, 3)), scenes.box("Cutter", (-0.5, -1, -1), (0.5, 1, 2))
    boolean = wall.modifiers.new("Door", "BOOLEAN")
    if is_collection:
        boolean.operand_type, boolean.collection = "COLLECTION", in_collection(cutter)
    else:
        boolean.object = cutter
    assert solid_triangles().keys() == {"Wall", "Cutter"}
    cutter.display_type = "WIRE"
    assert solid_triangles() == {"Wall": 28}
    cutter.display_type = "SOLID"
    cutter.hide_set(True)
    assert solid_triangles() == {"Wall": 28}


def test_a_cutter_inside_an_instance_is_not_solid(blender):
    wall, cutter = scenes.box("Wall", (-2, 0, 0), (2, 0.1, 3)), scenes.box("Cutter", (-0.5, -1, -1), (0.5, 1, 2))
    wall.modifiers.new("Door", "BOOLEAN").object, cutter.display_type = cutter, "WIRE"
    instance_of(wall, (3, 0, 0)).instance_collection.objects.link(cutter)
    bpy.context.scene.collection.objects.unlink(cutter)
    assert solid_triangles() == {"Instance": 28}


def strewn(name, shape, places, seed=0, tilt=0.2):
    """Make one mesh of copies of some vertices and faces, each turned at random."""
    rng, (vertices, faces) = np.random.default_rng(seed), map(np.array, shape)
    turns = [Euler((*rng.uniform(-tilt, tilt, 2), rng.uniform(0, 6.3))).to_matrix() for _ in places]
    points = [vertices @ np.array(turn).T + place for turn, place in zip(turns, places, strict=True)]
    return scenes.mesh(name, np.vstack(points), np.vstack([faces + n * len(vertices) for n in range(len(places))]))


def field(count=400, seed=0, slope=0.0):
    places = np.random.default_rng(seed).uniform(-2, 2, (count, 2))
    return np.column_stack([places, slope * places[:, 0]])


def block(x, y, z):
    return [np.array(pick) * (x, y, z) for pick in np.ndindex(2, 2, 2)], scenes.QUADS


def unwelded(shape):
    vertices, faces = map(np.array, shape)
    return vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(faces.shape)


CARD = [(-0.15, 0, 0), (0.15, 0, 0), (0.15, 0, 0.25), (-0.15, 0, 0.25)], [range(4)]
TILE = [(0, 0, 0), (0.1, 0, 0), (0.1, 0.1, 0), (0, 0.1, 0)], [range(4)]
SPIKE = [(0.004, 0, 0), (-0.002, 0.003, 0), (-0.002, -0.003, 0), (0, 0, 0.04)], [(0, 1, 3), (1, 2, 3), (2, 0, 3)]
ROW = np.outer(np.arange(100), (0.04, 0.01, 0))
BUSH = np.random.default_rng(0).uniform(0, (2, 1, 1.2), (2000, 3))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", [BLADE, CARD, SPIKE, unwelded(SPIKE), block(0.004, 0.002, 0.4)])
def test_grass_of_any_make_is_cover(blender, shape, seed):
    strewn("Grass", shape, field(seed=seed, slope=0.5 * seed), seed)
    assert solid_triangles() == {}


@pytest.mark.parametrize(
    ("shape", "places"),
    [
        pytest.param(block(0.03, 0.02, 0.015), field(), id="pebbles"),
        pytest.param(unwelded(block(0.04, 0.03, 0.03)), field(), id="imported pebbles"),
        pytest.param(block(0.012, 0.012, 0.45), field(), id="legs of chairs"),
        pytest.param(block(0.004, 0.004, 1.0), field(), id="tall wires"),
        pytest.param(block(0.5, 0.004, 0.004), field() + 0.2, id="level wires"),
        pytest.param(block(0.004, 0.004, 0.4), ROW, id="low fence"),
        pytest.param(TILE, field(), id="tiles"),
        pytest.param(BLADE, BUSH, id="hedge"),
        pytest.param(CARD, field(3), id="a few cards"),
    ],
)
def test_real_solids_stay_also_in_a_lawn(blender, shape, places):
    solid = strewn("Solid", shape, places, tilt=0.05)
    strewn("Grass", BLADE, field())
    assert solid_triangles() == {"Solid": len(solid.data.loop_triangles)}


def sown(ground, plants, is_realised):
    """Scatter some objects over the ground with Geometry Nodes."""
    tree = ground.modifiers.new("Grass", "NODES").node_group = bpy.data.node_groups.new("Grass", "GeometryNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    given, joined, last = map(tree.nodes.new, ("NodeGroupInput", "GeometryNodeJoinGeometry", "NodeGroupOutput"))
    tree.links.new(given.outputs[0], joined.inputs[0])
    for plant, density in plants.items():
        kinds = ("DistributePointsOnFaces", "InstanceOnPoints", "ObjectInfo")
        points, copies, source = (tree.nodes.new(f"GeometryNode{kind}") for kind in kinds)
        points.inputs["Density"].default_value, source.inputs[0].default_value = density, plant
        tree.links.new(given.outputs[0], points.inputs[0])
        tree.links.new(points.outputs[0], copies.inputs[0])
        tree.links.new(source.outputs["Geometry"], copies.inputs["Instance"])
        tree.links.new(copies.outputs[0], joined.inputs[0])
        plant.hide_render = True
    if is_realised:
        tree.links.new(joined.outputs[0], (joined := tree.nodes.new("GeometryNodeRealizeInstances")).inputs[0])
    tree.links.new(joined.outputs[0], last.inputs[0])


@pytest.mark.blender_data
@pytest.mark.parametrize("is_realised", [False, True])
def test_ground_keeps_itself_and_its_pebbles_and_loses_its_grass(blender, is_realised):
    ground, pebble = scenes.floor(), scenes.mesh("Pebble", *block(0.04, 0.03, 0.02))
    sown(ground, {pebble: 0.3}, is_realised)
    stony = solid_triangles()
    ground.modifiers.clear()
    sown(ground, {pebble: 0.3, scenes.mesh("Blade", *BLADE): 20}, is_realised)
    assert solid_triangles() == stony and stony["Floor"] > 500


@pytest.mark.blender_data
def test_hair_particles_are_cover_on_ground_that_stays(blender):
    ground, blade = scenes.floor(), scenes.mesh("Blade", np.array(BLADE[0])[:, [0, 2, 1]], BLADE[1], (0, 0, -30))
    hair = ground.modifiers.new("Grass", "PARTICLE_SYSTEM").particle_system.settings
    hair.type, hair.count, hair.hair_length, hair.particle_size = "HAIR", 6000, 1, 1
    hair.render_type, hair.instance_object = "OBJECT", blade
    assert solid_triangles(steps=20) == {"Floor": 2}


def test_tufts_that_were_placed_one_by_one_are_cover(blender):
    for place in field(60):
        strewn("Tuft", BLADE, 0.01 * field(4)).location = 0.5 * place
    assert solid_triangles() == {}


def states():
    return [step.state for step in api.shot().steps]


def test_only_solids_outdate_a_step(figure):
    post = scenes.box("Post", (0.5, -1.1, 0), (0.6, -1, 2))
    api.add_step(figure, "walk", (0, -2, 0))
    api.plan_shot()
    strewn("Grass", BLADE, field())
    sown(bpy.data.objects["Floor"], {scenes.mesh("Blade", *BLADE): 10}, True)
    scenes.box("Mist", (-2, -2, 0), (2, 2, 1)).data.materials.append(material(Volume="ShaderNodeVolumeScatter"))
    scenes.box("Guide", (-2, -2, 0), (2, 2, 1)).hide_render = True
    post.hide_viewport = True
    assert states() == ["planned"]
    for owner, name, on, off in ((post, "hide_render", True, False), (post.waypose, "soft", True, False)):
        setattr(owner, name, on)
        assert states() == ["out_of_date"]
        setattr(owner, name, off)
        assert states() == ["planned"]
    scenes.box("Pillar", (-0.1, -1.1, 0), (0.1, -1, 2)).hide_set(True)
    assert states() == ["out_of_date"]

    updates = []
    bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(1))
    try:
        assert ShotStatus(SceneFingerprint(is_quick=True)).summary().steps[0].state == "out_of_date" and not updates
    finally:
        bpy.app.handlers.depsgraph_update_post.pop()
