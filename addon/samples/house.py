"""A sample scene for shots: a room with a loft, open at the front like a doll's house, with two mannequins in it.

All measures are in metres, and were chosen for the look of the scene.
"""

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...shots.steps import Step
from ..shot import editing
from ..stored import settings
from . import mannequin
from .sets import GREEN, IRON, OAK, PLASTER, TEAL, add_boxes, add_camera_and_light, add_target, new_scene
from .shells import Shells, material

LEFT = -3.8  # the room's least X
RIGHT = 4.0
FRONT = -2.6  # the room's least Y
BACK = 2.3
WALL_HEIGHT = 4.4

RISERS = 12  # of the stairs, which climb toward -X
RISE = 0.18  # the height of each step
RUN = 0.27  # the depth of each step
LANDING = -1.2  # the X at which the stairs reach the loft
LOFT_HEIGHT = RISERS * RISE
LOFT_FRONT = 0.7  # its Y
MUG_LOCATION = (-3.27, 1.45, LOFT_HEIGHT + 0.86)

# By name: the location, the rotation about Z in radians, and for a character its colour.
CHARACTERS = {
    "Ada": ((0.1, -0.2, 0), np.pi / 2, (0.85, 0.33, 0.1)),
    "Ben": ((3.5, 0.75, 0), -np.pi / 2, (0.1, 0.42, 0.55)),
}
MARKS = {
    "Window": ((-3.1, -0.9, 0), -np.pi / 2),
    "Corner": ((0.3, -1.8, 0), 0.0),
    "Upstairs": ((-2.2, 1.6, LOFT_HEIGHT), 0.0),
}


def build() -> None:
    """Add the house as a new scene and switch to it. Each character has a list of steps that is yet to be planned."""
    scene = new_scene("Waypose House", 850)
    collection = scene.collection
    armatures = {}
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        for name, (location, angle, colour) in CHARACTERS.items():
            armatures[name] = mannequin.add_coloured(name, location, collection, colour, roughness=0.4)
            armatures[name].rotation_euler.z = angle
        marks = {name: add_target(collection, location) for name, (location, _) in MARKS.items()}
        for name, mark in marks.items():
            mark.name, mark.rotation_euler.z, mark.empty_display_size = name, MARKS[name][1], 0.12
        _add_building(collection)
        table = _add_furniture(collection)
        mug = _add_mug(collection)
        add_camera_and_light(scene, (2.6, -11.5, 4.3), (0.1, 0, 1.72), (2.5, -5, 8), 49)
        scene.view_layers[0].update()
        ada, ben = armatures.values()
        ada_steps = [Step("pick_up", prop=mug.name), Step("put_down", table.name)]
        ben_steps = [
            Step("wait_for", character=ada.name, step=1),
            Step("look_at", ada.name, seconds=3.0),
            Step("walk", marks["Window"].name),
        ]
        editing.set_cast({ada: ada_steps, ben: ben_steps})
    settings.of(scene).character = ada


def _add_building(collection: Collection) -> None:
    """Add the floor, two walls with a window, the stairs, and the loft with its railing."""
    oak, plaster = material("Oak", OAK), material("Plaster", PLASTER, 0.9)
    add_boxes(
        collection, "Floor", [((LEFT, FRONT, -0.2), (RIGHT, BACK, 0))], [material("Floor", (0.5, 0.46, 0.4), 0.8)]
    )
    side = [
        (FRONT, -1.6, 0, WALL_HEIGHT),
        (-0.2, BACK, 0, WALL_HEIGHT),
        (-1.6, -0.2, 0, 0.9),
        (-1.6, -0.2, 2.1, WALL_HEIGHT),
    ]
    walls = [((LEFT - 0.12, near, low or -0.2), (LEFT, far, high)) for near, far, low, high in side]
    add_boxes(collection, "Walls", [*walls, ((LEFT - 0.12, BACK, -0.2), (RIGHT, BACK + 0.12, WALL_HEIGHT))], [plaster])
    steps = [(LANDING + RUN * (RISERS - number), RISE * number) for number in range(1, RISERS)]
    add_boxes(collection, "Stairs", [((x - RUN - 0.02, 1.2, z - 0.05), (x, BACK, z)) for x, z in steps], [oak])
    deck = (LEFT, LOFT_FRONT, LOFT_HEIGHT - 0.12), (LANDING, BACK, LOFT_HEIGHT)
    post = (LANDING - 0.1, LOFT_FRONT, 0), (LANDING, LOFT_FRONT + 0.1, LOFT_HEIGHT - 0.12)
    add_boxes(collection, "Loft", [deck, post], [oak])
    bars = [
        ((x, LOFT_FRONT, LOFT_HEIGHT), (x + 0.025, LOFT_FRONT + 0.025, LOFT_HEIGHT + 0.9))
        for x in np.linspace(LEFT, LANDING - 0.025, 5)
    ]
    rail = (LEFT, LOFT_FRONT, LOFT_HEIGHT + 0.9), (LANDING, LOFT_FRONT + 0.025, LOFT_HEIGHT + 0.925)
    add_boxes(collection, "Railing", [*bars, rail], [material("Iron", IRON, 0.4)])


def _add_table(collection: Collection, name: str, low: tuple[float, ...], high: tuple[float, ...]) -> Object:
    """Add a table with four legs that fills the box between two corners."""
    corners = [(x, y) for x in (low[0] + 0.04, high[0] - 0.09) for y in (low[1] + 0.04, high[1] - 0.09)]
    legs = [((x, y, low[2]), (x + 0.05, y + 0.05, high[2] - 0.04)) for x, y in corners]
    return add_boxes(collection, name, [*legs, ((*low[:2], high[2] - 0.04), high)], [material(name, (0.3, 0.15, 0.06))])


def _add_furniture(collection: Collection) -> Object:
    """Add a desk in the loft, and below it a sofa, a chest and a table. Return the table."""
    _add_table(collection, "Desk", (LEFT + 0.03, 0.95, LOFT_HEIGHT), (LEFT + 0.65, 2.1, MUG_LOCATION[2]))
    seat, back = ((-3.5, 1.45, 0), (-1.6, 2.05, 0.44)), ((-3.5, 2.05, 0), (-1.6, 2.27, 0.85))
    arms = [((x, 1.45, 0), (x + 0.16, 2.27, 0.62)) for x in (-3.66, -1.6)]
    add_boxes(collection, "Sofa", [seat, back, *arms], [material("Cloth", GREEN, 0.9)])
    chest = add_boxes(collection, "Chest", [((-0.55, -0.19, 0), (0.55, 0.19, 0.42))], [material("Chest", TEAL, 0.6)])
    chest.location = (-1.75, -1.85, 0)
    settings.of(chest).mass = 20
    return _add_table(collection, "Table", (1.7, -1.9, 0), (3.1, -1.1, 0.86))


def _add_mug(collection: Collection) -> Object:
    """Add a hollow mug with a handle. Its outline is pairs of radius and height, which are turned about Z."""
    outline = [
        (0, 0),
        (0.036, 0),
        (0.04, 0.008),
        (0.04, 0.106),
        (0.038, 0.11),
        (0.035, 0.106),
        (0.034, 0.012),
        (0, 0.01),
    ]
    shells = Shells()
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    shells.add(
        np.array([np.column_stack([r * np.cos(angles), r * np.sin(angles), z + 0 * angles]) for r, z in outline]), 0
    )
    handle_angles = np.linspace(-np.pi / 2, np.pi / 2, 11)[:, None]
    handle_radii = np.array([0, *[0.006] * 9, 0])[:, None]
    radii = 0.03 + handle_radii * np.cos(angles[::2])
    shells.add(
        np.stack(
            [
                -0.037 - radii * np.cos(handle_angles),
                handle_radii * np.sin(angles[::2]),
                0.057 + radii * np.sin(handle_angles),
            ],
            -1,
        ),
        0,
    )
    mug = bpy.data.objects.new("Mug", shells.mesh("Mug", [material("Mug", (0.8, 0.04, 0.05), 0.25)], 1))
    mug.location = MUG_LOCATION
    collection.objects.link(mug)
    return mug
