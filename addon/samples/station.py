"""A sample scene for crowds: a station hall with a stair up to a gallery, two flows, and someone to give way to."""

from typing import Any

import bpy
import numpy as np

from ..stored import settings
from . import mannequin
from .sets import COLOURS, add_area, add_target, boxes, light, new_scene
from .shells import material

LEFT, RIGHT, FRONT, BACK, TALL = -12.0, 12.0, -8.0, 6.0, 9.0
RISERS, RISE, RUN, FOOT, STAIR = 14, 0.17, 0.29, 1.0, (1.6, 4.8)  # it climbs toward +X from its foot, between two Ys
GALLERY, HEAD = RISERS * RISE, FOOT + RUN * (RISERS - 1)
COATS = {"Grey": (0.55, 0.55, 0.52), "Teal": COLOURS[1], "Ochre": COLOURS[2], "Hero": (0.85, 0.06, 0.04)}


def build() -> None:
    scene = new_scene("Waypose Station", 601)
    collection, people, stored = scene.collection, {}, settings.of(scene)
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        for number, (name, colour) in enumerate(COATS.items()):
            armature = people[name] = mannequin.add((-9 + number, BACK + 1.5, 0), collection)
            armature.name, skin = name, armature.children[0]
            skin.name, skin.data.materials[0] = f"{name} Skin", material(name, colour, 0.5)
        hero = people.pop("Hero")
        hero.location, hero.rotation_euler.z = (3.5, -4.5, 0), -2.0
        goal = add_target(collection, (-7.5, 4.6, 0))
        goal.name, goal.empty_display_size, goal.rotation_euler.z = "Meeting Point", 0.12, 0.3
        _build(collection)
        street = add_area(collection, "Street", (-9.0, -0.5, 0), (2.6, 4.2))
        platform = add_area(collection, "Platform", (9.2, 2.6, GALLERY), (2.4, 3.0))
        light(scene, (-4.5, -13.5, 6.4), (0.2, 1.0, 1.2), (-4, -7, 10), 34)
        scene.view_layers[0].update()
    stored.character, stored.target = hero, goal
    for armature in people.values():
        stored.crowd.characters.add().object = armature
    for start, end, count, group in ((street, platform, 14, 2), (platform, street, 12, 1)):
        flow = stored.crowd.flows.add()
        flow.start, flow.goal, flow.count, flow.group = start, end, count, group
        flow.entry = "walking"
    stored.crowd.detail = "footprints"


def _build(collection: Any) -> None:
    stone, iron = material("Stone", (0.72, 0.68, 0.6), 0.9), material("Iron", (0.03, 0.04, 0.05), 0.4)
    boxes(
        collection, "Floor", [((LEFT, FRONT, -0.2), (RIGHT, BACK + 3, 0))], [material("Tiles", (0.42, 0.41, 0.4), 0.5)]
    )
    walls = [((LEFT, BACK, 0), (RIGHT, BACK + 0.3, TALL)), ((RIGHT, FRONT, -0.2), (RIGHT + 0.3, BACK + 0.3, TALL))]
    boxes(collection, "Walls", walls, [material("Brick", (0.5, 0.3, 0.22), 0.9)])
    treads = [
        ((FOOT + RUN * n, STAIR[0], 0), (FOOT + RUN * (n + 1), STAIR[1], RISE * (n + 1))) for n in range(RISERS - 1)
    ]
    boxes(collection, "Stairs", treads, [stone])
    posts = [((x, -0.9, 0), (x + 0.4, -0.5, GALLERY - 0.25)) for x in (HEAD, 8.2, RIGHT - 0.4)]
    boxes(collection, "Gallery", [((HEAD, -0.9, GALLERY - 0.25), (RIGHT, BACK, GALLERY)), *posts], [stone])
    lines = [
        ((HEAD, -0.9), (RIGHT, -0.86)),
        ((HEAD, -0.9), (HEAD + 0.04, STAIR[0])),
        ((HEAD, STAIR[1]), (HEAD + 0.04, BACK)),
    ]
    rails = [((*low, GALLERY + z), (*high, GALLERY + z + 0.04)) for low, high in lines for z in (0.5, 1.0)]
    corners = [point for low, high in lines for point in np.linspace(low, np.subtract(high, 0.04), 5).tolist()]
    bars = [((x, y, GALLERY), (x + 0.04, y + 0.04, GALLERY + 1)) for x, y in corners]
    boxes(collection, "Railing", [*rails, *bars], [iron])
    boxes(collection, "Kiosk", [((-3.6, 3.9, 0), (-1.4, BACK, 2.5))], [material("Kiosk", COLOURS[4], 0.6)])
    boxes(
        collection, "Clock", [((-3.2, 0.6, 0), (-2.7, 1.1, 3.2)), ((-3.35, 0.45, 3.2), (-2.55, 1.25, 4))], [iron, stone]
    )
    boxes(collection, "Bench", [((6, -4.6, 0), (8.4, -4.1, 0.45))], [material("Oak", (0.42, 0.23, 0.1))])
