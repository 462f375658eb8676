"""A sample scene for crowds: a station hall with stairs up to a gallery, two flows, and someone to give way to.

All measures are in metres, and were chosen for the look of the scene.
"""

import bpy
import numpy as np
from bpy.types import Collection

from ..stored import settings
from . import mannequin
from .sets import GREEN, IRON, OAK, OCHRE, TEAL, add_area, add_boxes, add_camera_and_light, add_target, new_scene
from .shells import material

LEFT = -12.0  # the hall's least X
RIGHT = 12.0
FRONT = -8.0  # the hall's least Y
BACK = 6.0
WALL_HEIGHT = 9.0

RISERS = 14  # of the stairs, which climb toward +X
RISE = 0.17  # the height of each step
RUN = 0.29  # the depth of each step
STAIR_FOOT = 1.0  # the X at which the stairs begin
STAIR_HEAD = STAIR_FOOT + RUN * (RISERS - 1)
STAIR_SIDES = (1.6, 4.8)  # their least and greatest Y
GALLERY_HEIGHT = RISERS * RISE

# The mannequins by name. The crowd is made of copies of all but the hero, whom the user is to direct.
COLOURS = {"Grey": (0.55, 0.55, 0.52), "Teal": TEAL, "Ochre": OCHRE, "Hero": (0.85, 0.06, 0.04)}


def build() -> None:
    """Add the station as a new scene and switch to it. The Crowd panel is filled in, and nothing is planned yet."""
    scene = new_scene("Waypose Station", 601)
    collection = scene.collection
    stored = settings.of(scene)
    armatures = {}
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        for number, (name, colour) in enumerate(COLOURS.items()):
            behind_the_wall = (-9 + number, BACK + 1.5, 0)
            armatures[name] = mannequin.add_coloured(name, behind_the_wall, collection, colour, roughness=0.5)
        hero = armatures.pop("Hero")
        hero.location, hero.rotation_euler.z = (3.5, -4.5, 0), -2.0
        goal = add_target(collection, (-7.5, 4.6, 0))
        goal.name, goal.empty_display_size, goal.rotation_euler.z = "Meeting Point", 0.12, 0.3
        _add_building(collection)
        street = add_area(collection, "Street", (-9.0, -0.5, 0), (2.6, 4.2))
        platform = add_area(collection, "Platform", (9.2, 2.6, GALLERY_HEIGHT), (2.4, 3.0))
        add_camera_and_light(scene, (-4.5, -13.5, 6.4), (0.2, 1.0, 1.2), (-4, -7, 10), 34)
        scene.view_layers[0].update()
    stored.character, stored.target = hero, goal
    for armature in armatures.values():
        stored.crowd.characters.add().object = armature
    for start, end, count, group in ((street, platform, 14, 2), (platform, street, 12, 1)):
        flow = stored.crowd.flows.add()
        flow.start, flow.goal, flow.count, flow.group = start, end, count, group
        flow.entry = "walking"
    stored.crowd.detail = "footprints"


def _add_building(collection: Collection) -> None:
    """Add the hall with its stairs and its gallery, and a kiosk, a clock and a bench to walk round."""
    stone, iron = material("Stone", (0.72, 0.68, 0.6), 0.9), material("Iron", IRON, 0.4)
    add_boxes(
        collection, "Floor", [((LEFT, FRONT, -0.2), (RIGHT, BACK + 3, 0))], [material("Tiles", (0.42, 0.41, 0.4), 0.5)]
    )
    walls = [
        ((LEFT, BACK, 0), (RIGHT, BACK + 0.3, WALL_HEIGHT)),
        ((RIGHT, FRONT, -0.2), (RIGHT + 0.3, BACK + 0.3, WALL_HEIGHT)),
    ]
    add_boxes(collection, "Walls", walls, [material("Brick", (0.5, 0.3, 0.22), 0.9)])
    treads = [
        ((STAIR_FOOT + RUN * n, STAIR_SIDES[0], 0), (STAIR_FOOT + RUN * (n + 1), STAIR_SIDES[1], RISE * (n + 1)))
        for n in range(RISERS - 1)
    ]
    add_boxes(collection, "Stairs", treads, [stone])
    posts = [((x, -0.9, 0), (x + 0.4, -0.5, GALLERY_HEIGHT - 0.25)) for x in (STAIR_HEAD, 8.2, RIGHT - 0.4)]
    add_boxes(
        collection,
        "Gallery",
        [((STAIR_HEAD, -0.9, GALLERY_HEIGHT - 0.25), (RIGHT, BACK, GALLERY_HEIGHT)), *posts],
        [stone],
    )
    lines = [
        ((STAIR_HEAD, -0.9), (RIGHT, -0.86)),
        ((STAIR_HEAD, -0.9), (STAIR_HEAD + 0.04, STAIR_SIDES[0])),
        ((STAIR_HEAD, STAIR_SIDES[1]), (STAIR_HEAD + 0.04, BACK)),
    ]
    rails = [
        ((*low, GALLERY_HEIGHT + z), (*high, GALLERY_HEIGHT + z + 0.04)) for low, high in lines for z in (0.5, 1.0)
    ]
    corners = [point for low, high in lines for point in np.linspace(low, np.subtract(high, 0.04), 5).tolist()]
    bars = [((x, y, GALLERY_HEIGHT), (x + 0.04, y + 0.04, GALLERY_HEIGHT + 1)) for x, y in corners]
    add_boxes(collection, "Railing", [*rails, *bars], [iron])
    add_boxes(collection, "Kiosk", [((-3.6, 3.9, 0), (-1.4, BACK, 2.5))], [material("Kiosk", GREEN, 0.6)])
    add_boxes(
        collection, "Clock", [((-3.2, 0.6, 0), (-2.7, 1.1, 3.2)), ((-3.35, 0.45, 3.2), (-2.55, 1.25, 4))], [iron, stone]
    )
    add_boxes(collection, "Bench", [((6, -4.6, 0), (8.4, -4.1, 0.45))], [material("Oak", OAK)])
