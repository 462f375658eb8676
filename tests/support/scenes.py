"""Scenery and characters for tests and benchmarks. Characters face -Y."""

import bpy
import numpy as np
from mathutils import Matrix

from waypose import api

SHELF = (-0.2, -0.55, 1.42)
LOWER_SHELF = (-0.22, -0.55, 1.05)
OPEN = (-0.3, -0.55, 1.25)
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def new_file():
    """Open an empty file at 30 frames per second."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30


def update():
    """Have Blender evaluate what has changed."""
    bpy.context.view_layer.update()


def add(name, data=None, location=(0, 0, 0)):
    """Add an object to the scene. Without data, it is an empty."""
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    bpy.context.scene.collection.objects.link(obj)
    update()
    return obj


def in_collection(obj, name="Set"):
    """Move an object into a new collection of the scene, and return the collection."""
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    collection.objects.link(obj)
    for other in set(obj.users_collection) - {collection}:
        other.objects.unlink(obj)
    update()
    return collection


def mesh(name, vertices, faces, location=(0, 0, 0)):
    data = bpy.data.meshes.new(name)
    data.from_pydata(np.asarray(vertices, float).tolist(), [], np.asarray(faces).tolist())
    return add(name, data, location)


def box(name, low, high):
    """Add a box between two corners, with its origin at its middle."""
    middle = np.add(low, high) / 2
    return mesh(name, [np.where(pick, high, low) - middle for pick in np.ndindex(2, 2, 2)], QUADS, middle)


def floor():
    """Add a floor 18 m square at z = 0."""
    return mesh("Floor", [(-9, -9, 0), (9, -9, 0), (9, 9, 0), (-9, 9, 0)], [range(4)])


def bookcase():
    """Add a bookcase that is closed at the sides and the back, with its front 0.4 m from the character."""
    boards = [box("Board", (-0.5, -0.75, top - 0.02), (0.5, -0.4, top)) for top in (0.54, 0.9, 1.26, 1.62, 1.98)]
    sides = [box("Side", (x, -0.75, 0), (x + 0.02, -0.4, 1.98)) for x in (-0.52, 0.5)]
    return [*boards, *sides, box("Back", (-0.52, -0.77, 0), (0.52, -0.75, 1.98))]


def hatch(x=-0.2, z=1.25, half=0.13):
    """Add a thin wall 0.36 m from the character, with one square hole."""
    spans = [
        (-2, x - half, 0, 2.4),
        (x + half, 2, 0, 2.4),
        (x - half, x + half, 0, z - half),
        (x - half, x + half, z + half, 2.4),
    ]
    return [box("Wall", (left, -0.38, low), (right, -0.36, high)) for left, right, low, high in spans]


def table():
    """Add a table 0.78 m high with its edge 0.42 m from the character. The top comes first, and then the legs."""
    legs = [box("Leg", (x, y, 0), (x + 0.05, y + 0.05, 0.74)) for x in (-0.7, 0.65) for y in (-1.1, -0.47)]
    return [box("Table", (-0.7, -1.1, 0.74), (0.7, -0.42, 0.78)), *legs]


def clutter(seed=0):
    """Add a bookcase with things on its shelves, a table on the right and a post on the left."""
    rng, things = np.random.default_rng(seed), []
    for top in (0.54, 0.9, 1.26, 1.62):
        for x in rng.uniform(-0.45, 0.38, 2):
            y = rng.uniform(-0.7, -0.52)
            things.append(
                box("Thing", (x, y, top), (x + rng.uniform(0.04, 0.1), y + 0.09, top + rng.uniform(0.1, 0.25)))
            )
    table = [
        box("Table", (-1.1, -0.3, 0.74), (-0.46, 0.5, 0.78)),
        box("Leg", (-0.53, -0.28, 0), (-0.48, -0.23, 0.74)),
    ]
    return [*bookcase(), *things, *table, box("Post", (0.45, -0.2, 0), (0.52, -0.13, 2.3))]


def bumpy_sheet(name, triangles, size=1.0, location=(0, 0, 0)):
    """Add a rippled square in the XZ plane, with about that many triangles."""
    side = round((triangles / 2) ** 0.5) + 1
    x, z = np.meshgrid(*[np.linspace(-size / 2, size / 2, side, dtype=np.float32)] * 2)
    points = np.stack([x, 0.02 * size * np.sin(20 * x / size) * np.cos(17 * z / size), z], axis=-1)
    grid = np.arange(side * side, dtype=np.int32).reshape(side, side)
    corners = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1).ravel()
    data = bpy.data.meshes.new(name)
    data.vertices.add(side * side), data.loops.add(len(corners)), data.polygons.add(len(corners) // 4)
    data.attributes["position"].data.foreach_set("vector", points.ravel())
    data.attributes[".corner_vert"].data.foreach_set("value", corners)
    data.polygons.foreach_set("loop_start", np.arange(0, len(corners), 4, dtype=np.int32))
    data.update(calc_edges=True)
    return add(name, data, location)


def key_path(obj, places):
    """Key an object's location with Bézier keys. `places` gives the location by frame."""
    for frame, place in places.items():
        obj.location = place
        obj.keyframe_insert("location", frame=frame)
    bpy.context.scene.frame_set(bpy.context.scene.frame_current)


def character(path=None):
    """Add the mannequin or a glTF file's rig, at the origin and without animation, and return its armature."""
    if path is None:
        return api.add_mannequin()
    rate = bpy.context.scene.render.fps
    bpy.ops.import_scene.gltf(filepath=str(path))
    bpy.context.scene.render.fps = rate
    armature = next(obj for obj in bpy.context.selected_objects if obj.type == "ARMATURE")
    armature.animation_data_clear()
    for bone in armature.pose.bones:
        bone.matrix_basis = Matrix()
    update()
    return armature


def rigify(full=False):
    """Generate Rigify's human rig, which has no skin, and return it. The full one has fingers and a face."""
    bpy.ops.preferences.addon_enable(module="rigify")
    (bpy.ops.object.armature_human_metarig_add if full else bpy.ops.object.armature_basic_human_metarig_add)()
    metarig = bpy.context.object
    bpy.ops.pose.rigify_generate()
    rig = bpy.context.object
    bpy.data.objects.remove(metarig)
    update()
    return rig


def wall(y, gap, height=2.6):
    """Add a wall across the whole floor, with an opening `gap` metres wide at x = 0."""
    return [box("Wall", (left, y - 0.1, 0), (right, y, height)) for left, right in ((-9, -gap / 2), (gap / 2, 9))]


def stairs(steps=5, rise=0.18, run=0.27, front=-1.0, risers=False):
    """Add stairs that climb toward -Y. The last tread is a landing 1.5 m deep."""
    return [
        box(
            "Tread",
            (-0.5, front - i * run - (1.5 if i == steps - 1 else run + 0.02), 0 if risers else (i + 1) * rise - 0.04),
            (0.5, front - i * run, (i + 1) * rise),
        )
        for i in range(steps)
    ]


def key_line(obj, places):
    """Key an object's location with linear keys. `places` gives the location by frame."""
    key_path(obj, places)
    for curve in obj.animation_data.action.layers[0].strips[0].channelbags[0].fcurves:
        for key in curve.keyframe_points:
            key.interpolation = "LINEAR"
    bpy.context.scene.frame_set(bpy.context.scene.frame_current)


def hills(height):
    """Add a terrain 60 m square, with a vertex on every metre at `height(x, y)`."""
    x, y = np.meshgrid(*[np.linspace(-30, 30, 61)] * 2, indexing="ij")
    firsts = np.arange(61 * 61).reshape(61, 61)[:-1, :-1].reshape(-1, 1)
    return mesh("Hills", np.dstack([x, y, height(x, y)]).reshape(-1, 3), firsts + (0, 61, 62, 1))
