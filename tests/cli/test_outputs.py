"""An exported file, once imported again, shows what the scene rendered, or else its message says what is missing."""

import json
import struct

import bpy
import judge
import numpy as np
import pytest
import rigs
import scenes
from scipy.spatial import cKDTree

from waypose import api
from waypose.cli import exports, running
from waypose.shots.files import ShotFile

pytestmark = pytest.mark.blender_data
each_format = pytest.mark.parametrize("ending", ["glb", "fbx"])
FRAMES = (1, 7, 12)


@pytest.fixture
def scene(blender):
    bpy.context.scene.frame_end = FRAMES[-1]
    return bpy.context.scene


def cube(name, x):
    return scenes.box(name, (x, 2, 0), (x + 0.4, 2.6, 0.8))


def is_left_out(item):
    """Whether the viewport has it and a render does not."""
    obj = item.object.original
    return obj.hide_render or bool(obj.parent and obj.parent.instance_type == "VERTS" and not item.is_instance)


def points(frame):
    """The vertices of all that is shown, in the world. What has shrunk to a speck is not."""
    judge.go(frame)
    found = [np.empty((0, 3))]
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH" and item.object.data.polygons and not is_left_out(item):
            own = judge.world_vertices(item)
            if np.ptp(own, axis=0).max() > 0.01:
                found.append(own)
    return np.vstack(found)


def import_again(path):
    scenes.new_file()
    if path.suffix == ".glb":
        bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    else:
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)


def settings():
    objects = sorted(bpy.data.objects, key=lambda obj: obj.name)
    return [
        [len(getattr(bpy.data, kind)) for kind in ("collections", "meshes", "shape_keys")],
        [(obj.data, obj.hide_viewport, obj.users_collection, obj.show_only_shape_key) for obj in objects],
        [(len(obj.constraints), obj.animation_data and len(obj.animation_data.drivers)) for obj in objects],
        [(one.show_viewport, one.show_render) for obj in objects for one in obj.modifiers],
    ]


def assert_comes_back(path, expected=None):
    """Export the scene, which must stay as it is, and compare the imported file with it on each of `FRAMES`."""
    expected, before = expected or [points(frame) for frame in FRAMES], settings()
    assert exports.write(path, None) == [] and settings() == before
    import_again(path)
    for frame, wanted in zip(FRAMES, expected, strict=True):
        found = points(frame)
        assert max(cKDTree(a).query(b)[0].max() for a, b in ((wanted, found), (found, wanted))) < 0.003, frame


def pushed_down(obj):
    animation = obj.animation_data
    strip = animation.nla_tracks.new().strips.new("Strip", 1, animation.action)
    strip.action_slot, animation.action = animation.action_slot, None


def nodes(obj, build):
    """Give an object geometry nodes: `build(new, link, source)` returns the socket of their result."""
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    result = build(tree.nodes.new, tree.links.new, tree.nodes.new("NodeGroupInput").outputs[0])
    tree.links.new(result, tree.nodes.new("NodeGroupOutput").inputs[0])
    obj.modifiers.new("Nodes", "NODES").node_group = tree


def scattered(new, link, source):
    scatter = new("GeometryNodeInstanceOnPoints")
    link(source, scatter.inputs["Points"])
    link(new("GeometryNodeMeshCube").outputs[0], scatter.inputs["Instance"])
    return scatter.outputs[0]


@each_format
def test_modifiers_and_instances_are_applied(scene, tmp_path, ending):
    cube("Fence", 0).modifiers.new("Posts", "ARRAY").count = 3
    wall, cutter = cube("Wall", 2), scenes.box("Cutter", (2.1, 1, 0.2), (2.3, 3, 0.6))
    wall.modifiers.new("Hole", "BOOLEAN").object, cutter.hide_render = cutter, True
    nodes(cube("Rocks", 5), scattered)
    lawn, blade = cube("Lawn", -3), cube("Blade", -5)
    blade.parent, lawn.instance_type = lawn, "VERTS"
    scenes.key_line(lawn, {1: (-3, 0, 0), 12: (-3, 3, 0)})
    meadow, flower = cube("Meadow", 8), cube("Flower", 0)
    seeds = meadow.modifiers.new("Flowers", "PARTICLE_SYSTEM").particle_system.settings
    seeds.type, seeds.count, seeds.render_type, seeds.instance_object = "HAIR", 4, "OBJECT", flower
    layer_of(flower).exclude = True
    parts, holder = bpy.data.collections.new("Parts"), scenes.add("Holder", location=(0, -4, 0))
    for part in (wall, cutter):
        parts.objects.link(part)
    holder.instance_type, holder.instance_collection = "COLLECTION", parts
    assert_comes_back(tmp_path / f"a.{ending}")


@each_format
def test_whatever_moves_an_object_is_in_the_animation(scene, tmp_path, ending):
    figure, cart, trailer, door = scenes.character(), cube("Cart", 1), cube("Trailer", 2), cube("Door", 4)
    rigs.sway(figure, FRAMES[-1], 0.5)
    scenes.key_line(cart, {1: (1, 2, 0), 12: (1, 5, 1)})
    pushed_down(figure), pushed_down(cart)
    follow = trailer.constraints.new("COPY_LOCATION")
    follow.target, follow.use_offset = cart, True
    figure.pose.bones["head"].constraints.new("DAMPED_TRACK").target = cart
    door.driver_add("rotation_euler", 2).driver.expression = "frame / 10"
    assert_comes_back(tmp_path / f"a.{ending}")


def layer_of(obj):
    """Move an object into a new collection, and return the view layer's settings for that."""
    return bpy.context.view_layer.layer_collection.children[scenes.in_collection(obj).name]


HIDING = {
    "with H": lambda rig: rig.hide_set(True),
    "in viewports and renders": lambda rig: [setattr(rig, name, True) for name in ("hide_viewport", "hide_render")],
    "in an excluded collection": lambda rig: setattr(layer_of(rig), "exclude", True),
}


@each_format
@pytest.mark.parametrize("how", HIDING)
def test_a_hidden_armature_still_moves_its_skin(scene, tmp_path, ending, how):
    figure, pillar = scenes.character(), cube("Pillar", 1)
    rigs.sway(figure, FRAMES[-1], 0.5)
    expected = [points(frame) for frame in FRAMES]
    HIDING[how](figure)
    pillar.hide_viewport = True  # it is rendered
    assert_comes_back(tmp_path / f"a.{ending}", expected)


@each_format
def test_people_who_share_a_mesh_each_move_in_their_own_way(scene, tmp_path, ending):
    figure = scenes.character()
    (skin,) = judge.skins(figure)
    scene.collection.objects.link(twin := figure.copy())
    scene.collection.objects.link(twins_skin := skin.copy())
    twin.location.x, twins_skin.parent, twins_skin.modifiers[0].object = 2, twin, twin
    rigs.sway(figure, FRAMES[-1], 0.5)
    assert_comes_back(tmp_path / f"a.{ending}")


@each_format
def test_shape_keys_play_under_a_modifier(scene, tmp_path, ending):
    for name, x in (("Face", 0), ("Plain", 2)):
        face = cube(name, x)
        face.shape_key_add(name="Basis")
        smile = face.shape_key_add(name="Smile")
        smile.data[0].co.z -= 0.5
        for frame, smile.value in ((1, 0), (12, 1)):
            smile.keyframe_insert("value", frame=frame)
    bpy.data.objects["Face"].modifiers.new("Smooth", "SUBSURF")
    assert_comes_back(tmp_path / f"a.{ending}")


@each_format
def test_what_is_hidden_for_a_while_comes_and_goes(scene, tmp_path, ending):
    figure, ghost, _ = scenes.character(), cube("Ghost", 1), cube("Stays", 3)
    rigs.sway(figure, FRAMES[-1], 0.5)
    for obj in (ghost, *judge.skins(figure)):
        for frame, hides in ((1, True), (5, False), (10, True)):
            for name in ("hide_viewport", "hide_render"):
                setattr(obj, name, hides)
                obj.keyframe_insert(name, frame=frame)
    assert_comes_back(tmp_path / f"a.{ending}")


@each_format
def test_cameras_lights_and_packed_images_come_along(scene, tmp_path, ending):
    camera = scene.camera = scenes.add("Camera", bpy.data.cameras.new("Camera"), (3, -4, 2))
    scenes.add("Lamp", bpy.data.lights.new("Lamp", "SPOT"), (0, 0, 3))
    scenes.key_line(cart := cube("Cart", 0), {1: (0, 0, 0), 12: (3, 0, 0)})
    camera.constraints.new("TRACK_TO").target, camera.data.lens = cart, 35
    cart.data.materials.append(paint := bpy.data.materials.new("Paint"))
    cart.data.uv_layers.new()
    paint.use_nodes = True
    texture = paint.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.new("Stripes", 4, 2)
    texture.image.pixels[0] = 1
    texture.image.pack()
    paint.node_tree.links.new(texture.outputs[0], paint.node_tree.nodes["Principled BSDF"].inputs[0])
    judge.go(12)
    view = np.array(camera.matrix_world)
    assert_comes_back(tmp_path / f"a.{ending}")
    assert np.allclose(bpy.data.objects["Camera"].matrix_world, view, atol=1e-3)
    assert bpy.data.objects["Lamp"].data.type == "SPOT" and [one.size[:] for one in bpy.data.images] == [(4, 2)]


def test_what_a_file_cannot_hold_is_named(scene, tmp_path):
    figure, flag = scenes.character(), scenes.bumpy_sheet("Flag", 50)
    flag.modifiers.new("Wind", "WAVE")
    hat = cube("Hat", 0)
    hat.modifiers.new("Skin", "ARMATURE").object, hat.hide_render = figure, True
    hat.keyframe_insert("hide_render", frame=1)
    scenes.floor()
    api.crowd([figure], api.Flow((-4, -3, 0), (4, -3, 0), 2), seconds=3, detail="instances")
    scene.frame_end = 60
    walkers, flag, hat = exports.write(tmp_path / "a.glb", None)
    assert "leaves out" in walkers and "'Flag' in one shape" in flag and "'Hat' throughout" in hat


def test_a_glb_is_in_metres_and_seconds_and_so_is_read_as_a_scene(scene, tmp_path):
    scene.unit_settings.scale_length, scene.render.fps, scene.render.fps_base = 0.01, 25, 2
    scenes.key_line(scenes.box("Cart", (-50, -50, -50), (50, 50, 50)), {1: (0, 0, 0), 12: (300, 0, 0)})
    expected = [points(frame) / 100 for frame in FRAMES]
    exports.write(path := tmp_path / "a.glb", None)
    data = path.read_bytes()
    document = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    (animation,) = document["animations"]
    assert document["accessors"][animation["samplers"][0]["input"]]["max"] == pytest.approx([12 / 12.5])
    running.open_scene(ShotFile({}, fps=12.5), path, False)
    for frame, wanted in zip(FRAMES, expected, strict=True):
        assert cKDTree(points(frame)).query(wanted)[0].max() < 1e-3


@pytest.mark.parametrize("how", HIDING)
def test_a_bvh_has_the_motion_of_strips_and_constraints(scene, tmp_path, how):
    figure, cart = scenes.character(), cube("Cart", 1)
    rigs.sway(figure, FRAMES[-1], 0.5)
    pushed_down(figure)
    scenes.key_line(cart, {1: (1, 2, 0), 12: (1, 5, 1)})
    figure.constraints.new("COPY_LOCATION").target = cart
    figure.pose.bones["forearm.L"].constraints.new("DAMPED_TRACK").target = scenes.add("Fly", location=(3, 3, 3))
    names = figure.pose.bones.keys()
    expected = judge.matrices(figure, FRAMES, names)[..., :3, 3]
    HIDING[how](figure)
    exports.write(tmp_path / "a.bvh", figure.name)
    scenes.new_file()
    bpy.ops.import_anim.bvh(filepath=str(tmp_path / "a.bvh"))
    assert np.allclose(judge.matrices(bpy.context.object, FRAMES, names)[..., :3, 3], expected, atol=1e-3)
