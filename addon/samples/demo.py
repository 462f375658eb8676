"""The demo scene: a mannequin at a full bookcase, with a loft to walk up to behind it, lit and framed.

All measures are in metres, and were chosen for the look of the scene.
"""

import bpy
import numpy as np
from bpy.types import Collection, Object

from ..stored import settings
from . import mannequin
from .sets import CREAM, GREEN, OAK, OCHRE, PLASTER, RUST, TEAL, add_boxes, add_camera_and_light, add_target, new_scene
from .shells import Shells, loft, material

BOOKCASE_FRONT = -0.4  # its Y
BOOKCASE_BACK = -0.76
BOOKCASE_HALF_WIDTH = 0.55
SHELF_HEIGHTS = (0.08, 0.5, 0.88, 1.24, 1.6, 1.94)  # of the boards' tops
# For each compartment from the bottom, the ranges of X that hold books. The near side is open, for the camera.
BOOK_RANGES = (((-0.1, 0.5),), ((0.0, 0.5),), ((-0.02, 0.5),), ((-0.08, 0.3),), ((-0.4, -0.1), (0.2, 0.5)))
BOOK_COLOURS = (RUST, TEAL, OCHRE, CREAM, GREEN)

RISERS = 11  # of the stairs
RISE = 0.18  # the height of each step
RUN = 0.28  # the depth of each step

TARGET_LOCATION = (-0.26, -0.62, 1.39)
BOTTLE_LOCATION = (-0.14, -0.47, 0.88)
UPSTAIRS_LOCATION = (-1.2, 9.3, 1.98)
CAMERA_LOCATION = (-4.55, 1.05, 1.7)
CAMERA_TARGET = (0, -0.26, 0.93)


def build() -> tuple[Object, Object]:
    """Add the demo as a new scene and switch to it. Return its mannequin, and the target in the bookcase."""
    scene = new_scene("Waypose Demo", 540)
    collection = scene.collection
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        armature = mannequin.add((0, 0, 0), collection)
        target = add_target(collection, TARGET_LOCATION)
        upstairs = add_target(collection, UPSTAIRS_LOCATION)
    upstairs.name, upstairs.rotation_euler.z, upstairs.empty_display_size = "Upstairs", -np.pi / 2, 0.15
    _add_floor_and_bookcase(collection)
    _add_props(collection)
    _add_loft(collection)
    add_camera_and_light(scene, CAMERA_LOCATION, CAMERA_TARGET, (-4, -1.2, 4.5))
    stored = settings.of(scene)
    stored.character, stored.target = armature, target
    return armature, target


def _add_floor_and_bookcase(collection: Collection) -> None:
    """Add the floor, and the bookcase with its books, a vase and a jar."""
    rng = np.random.default_rng(3)
    edge = BOOKCASE_HALF_WIDTH
    add_boxes(collection, "Floor", [((-60, -60, -0.1), (60, 60, 0))], [material("Floor", (0.5, 0.53, 0.56), 0.9)])
    boards = [((-edge, BOOKCASE_BACK, top - 0.025), (edge, BOOKCASE_FRONT, top)) for top in SHELF_HEIGHTS]
    posts = [
        ((x, y, 0), (x + 0.03, y + 0.03, SHELF_HEIGHTS[-1] + 0.02))
        for x in (-edge - 0.03, edge)
        for y in (BOOKCASE_BACK, BOOKCASE_FRONT - 0.03)
    ]
    add_boxes(collection, "Bookcase", [*boards, *posts], [material("Oak", OAK)])
    books = []
    for top, ranges in zip(SHELF_HEIGHTS, BOOK_RANGES, strict=False):
        for x, stop in ranges:
            while x < stop:
                thickness, height, depth = rng.uniform((0.022, 0.19, 0.2), (0.05, 0.28, 0.28))
                books.append(
                    ((x, BOOKCASE_BACK + 0.03, top), (x + thickness, BOOKCASE_BACK + 0.03 + depth, top + height))
                )
                x += thickness + 0.002
    add_boxes(collection, "Books", books, [material("Book", colour, 0.7) for colour in BOOK_COLOURS])
    for name, (x, y, z), height, colour in (
        ("Vase", (-0.26, -0.675, 1.24), 0.24, OCHRE),
        ("Jar", (-0.3, -0.64, 0.5), 0.2, TEAL),
    ):
        shells = Shells()
        outline = [(0, 0.03, 0.03, 0), (0.45, 0.058, 0.058, 0), (0.85, 0.022, 0.022, 0), (1, 0.026, 0.026, 0)]
        shells.add(loft((x, y, z - 0.008), (x, y, z + height), outline), 0)
        collection.objects.link(bpy.data.objects.new(name, shells.mesh(name, [material(name, colour, 0.2)], 1)))


def _add_props(collection: Collection) -> None:
    """Add a bottle on a shelf, and a table to put it on."""
    shells = Shells()
    glass = material("Glass", GREEN, 0.15)
    outline = [(share, radius, radius, 0) for share, radius in ((0, 0.03), (0.58, 0.03), (0.76, 0.012), (1, 0.012))]
    shells.add(loft((0, 0, -0.025), (0, 0, 0.22), outline), 0)
    bottle = bpy.data.objects.new("Bottle", shells.mesh("Bottle", [glass], 1))
    for vertex in bottle.data.vertices:  # its base is flat
        vertex.co.z = max(vertex.co.z, 0)
    bottle.location = BOTTLE_LOCATION
    collection.objects.link(bottle)
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.72)) for x in (1.7, 2.45) for y in (-0.9, -0.35)]
    add_boxes(collection, "Table", [*legs, ((1.65, -0.95, 0.72), (2.55, -0.25, 0.76))], [material("Oak", OAK)])


def _add_loft(collection: Collection) -> None:
    """Add a sofa, a doorway and open stairs to a loft, all on the way to the empty named Upstairs."""
    seat, back = ((-0.9, 1.7, 0), (1.0, 2.5, 0.44)), ((-0.9, 2.3, 0.44), (1.0, 2.5, 0.85))
    add_boxes(collection, "Sofa", [seat, back], [material("Cloth", TEAL, 0.9)])
    wall = [((-2.6, 3.9, 0), (0.1, 4, 2.3)), ((1.0, 3.9, 0), (4.2, 4, 2.3)), ((0.1, 3.9, 2.05), (1.0, 4, 2.3))]
    add_boxes(collection, "Wall", wall, [material("Plaster", PLASTER, 0.9)])
    fronts, tops = 5.4 + RUN * np.arange(RISERS), RISE * np.arange(1, RISERS + 1)
    treads = [((0, y, z - 0.04), (1.1, y + RUN + 0.02, z)) for y, z in zip(fronts[:-1], tops[:-1], strict=True)]
    posts = [((x, y, 0), (x + 0.08, y + 0.08, tops[-1] - 0.1)) for x in (-2.2, 1.02) for y in (fronts[-1], 10.2)]
    deck = (-2.2, fronts[-1], tops[-1] - 0.1), (1.1, 10.3, tops[-1])
    add_boxes(collection, "Loft", [*treads, *posts, deck], [material("Oak", OAK)])
