"""The demo scene: a mannequin at a full bookcase, with a loft to walk up to behind it, lit and framed."""

from typing import Any

import bpy
import numpy as np

from ..stored import settings
from . import mannequin
from .sets import COLOURS, add_target, boxes, light, new_scene
from .shells import Shells, loft, material

FRONT, BACK, HALF_WIDTH = -0.4, -0.76, 0.55
SHELVES = (0.08, 0.5, 0.88, 1.24, 1.6, 1.94)  # the heights of the boards' tops
TARGET, BOTTLE = (-0.26, -0.62, 1.39), (-0.14, -0.47, 0.88)
# For each compartment from the bottom, the stretches that hold books. The near side is open, for the camera.
BOOKS = (((-0.1, 0.5),), ((0.0, 0.5),), ((-0.02, 0.5),), ((-0.08, 0.3),), ((-0.4, -0.1), (0.2, 0.5)))
RISERS, RISE, RUN, UPSTAIRS = 11, 0.18, 0.28, (-1.2, 9.3, 1.98)
CAMERA, LOOKS_AT = (-4.55, 1.05, 1.7), (0, -0.26, 0.93)


def build() -> tuple[Any, Any]:
    scene = new_scene("Waypose Demo", 540)
    collection = scene.collection
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        armature, target = mannequin.add((0, 0, 0), collection), add_target(collection, TARGET)
        upstairs = add_target(collection, UPSTAIRS)
    upstairs.name, upstairs.rotation_euler.z, upstairs.empty_display_size = "Upstairs", -np.pi / 2, 0.15
    _furnish(collection)
    _add_props(collection)
    _build_loft(collection)
    light(scene, CAMERA, LOOKS_AT, (-4, -1.2, 4.5))
    stored = settings.of(scene)
    stored.character, stored.target = armature, target
    return armature, target


def _furnish(collection: Any) -> None:
    rng, edge = np.random.default_rng(3), HALF_WIDTH
    boxes(collection, "Floor", [((-60, -60, -0.1), (60, 60, 0))], [material("Floor", (0.5, 0.53, 0.56), 0.9)])
    boards = [((-edge, BACK, top - 0.025), (edge, FRONT, top)) for top in SHELVES]
    posts = [
        ((x, y, 0), (x + 0.03, y + 0.03, SHELVES[-1] + 0.02))
        for x in (-edge - 0.03, edge)
        for y in (BACK, FRONT - 0.03)
    ]
    boxes(collection, "Bookcase", [*boards, *posts], [material("Oak", (0.42, 0.23, 0.1))])
    books = []
    for top, stretches in zip(SHELVES, BOOKS, strict=False):
        for x, stop in stretches:
            while x < stop:
                thick, tall, deep = rng.uniform((0.022, 0.19, 0.2), (0.05, 0.28, 0.28))
                books.append(((x, BACK + 0.03, top), (x + thick, BACK + 0.03 + deep, top + tall)))
                x += thick + 0.002
    boxes(collection, "Books", books, [material("Book", colour, 0.7) for colour in COLOURS])
    for name, (x, y, z), tall, colour in (
        ("Vase", (-0.26, -0.675, 1.24), 0.24, 2),
        ("Jar", (-0.3, -0.64, 0.5), 0.2, 1),
    ):
        shells = Shells()
        outline = [(0, 0.03, 0.03, 0), (0.45, 0.058, 0.058, 0), (0.85, 0.022, 0.022, 0), (1, 0.026, 0.026, 0)]
        shells.add(loft((x, y, z - 0.008), (x, y, z + tall), outline), 0)
        collection.objects.link(
            bpy.data.objects.new(name, shells.mesh(name, [material(name, COLOURS[colour], 0.2)], 1))
        )


def _add_props(collection: Any) -> None:
    """A bottle on a shelf, and a table to put it on."""
    shells, glass = Shells(), material("Glass", COLOURS[4], 0.15)
    outline = [(share, radius, radius, 0) for share, radius in ((0, 0.03), (0.58, 0.03), (0.76, 0.012), (1, 0.012))]
    shells.add(loft((0, 0, -0.025), (0, 0, 0.22), outline), 0)
    bottle = bpy.data.objects.new("Bottle", shells.mesh("Bottle", [glass], 1))
    for vertex in bottle.data.vertices:  # its base is flat
        vertex.co.z = max(vertex.co.z, 0)
    bottle.location = BOTTLE
    collection.objects.link(bottle)
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.72)) for x in (1.7, 2.45) for y in (-0.9, -0.35)]
    boxes(
        collection, "Table", [*legs, ((1.65, -0.95, 0.72), (2.55, -0.25, 0.76))], [material("Oak", (0.42, 0.23, 0.1))]
    )


def _build_loft(collection: Any) -> None:
    """A sofa, a doorway and open stairs, on the way to the empty named Upstairs."""
    seat, back = ((-0.9, 1.7, 0), (1.0, 2.5, 0.44)), ((-0.9, 2.3, 0.44), (1.0, 2.5, 0.85))
    boxes(collection, "Sofa", [seat, back], [material("Cloth", COLOURS[1], 0.9)])
    wall = [((-2.6, 3.9, 0), (0.1, 4, 2.3)), ((1.0, 3.9, 0), (4.2, 4, 2.3)), ((0.1, 3.9, 2.05), (1.0, 4, 2.3))]
    boxes(collection, "Wall", wall, [material("Plaster", (0.8, 0.78, 0.72), 0.9)])
    fronts, tops = 5.4 + RUN * np.arange(RISERS), RISE * np.arange(1, RISERS + 1)
    treads = [((0, y, z - 0.04), (1.1, y + RUN + 0.02, z)) for y, z in zip(fronts[:-1], tops[:-1], strict=True)]
    posts = [((x, y, 0), (x + 0.08, y + 0.08, tops[-1] - 0.1)) for x in (-2.2, 1.02) for y in (fronts[-1], 10.2)]
    deck = (-2.2, fronts[-1], tops[-1] - 0.1), (1.1, 10.3, tops[-1])
    boxes(collection, "Loft", [*treads, *posts, deck], [material("Oak", (0.42, 0.23, 0.1))])
