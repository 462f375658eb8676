"""A sample scene for shots: a room with a loft, open at the front like a doll's house, with two mannequins in it."""

from typing import Any

import bpy
import numpy as np

from ...shots.steps import Step
from ..shot import editing
from ..stored import settings
from . import mannequin
from .sets import COLOURS, add_target, boxes, light, new_scene
from .shells import Shells, material

LEFT, RIGHT, BACK, FRONT, TALL = -3.8, 4.0, 2.3, -2.6, 4.4
RISERS, RISE, RUN, LANDING = 12, 0.18, 0.27, -1.2  # the stairs climb toward -X, and end there
LOFT, EDGE = RISERS * RISE, 0.7  # its height, and the Y of its front
MUG = (-3.27, 1.45, LOFT + 0.86)
PEOPLE = {"Ada": ((0.1, -0.2, 0), np.pi / 2, (0.85, 0.33, 0.1)), "Ben": ((3.5, 0.75, 0), -np.pi / 2, (0.1, 0.42, 0.55))}
MARKS = {"Window": ((-3.1, -0.9, 0), -np.pi / 2), "Corner": ((0.3, -1.8, 0), 0.0), "Upstairs": ((-2.2, 1.6, LOFT), 0.0)}


def build() -> None:
    scene = new_scene("Waypose House", 850)
    collection, people = scene.collection, {}
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        for name, (location, angle, colour) in PEOPLE.items():
            armature = people[name] = mannequin.add(location, collection)
            armature.name, armature.rotation_euler.z, skin = name, angle, armature.children[0]
            skin.name, skin.data.materials[0] = f"{name} Skin", material(name, colour, 0.4)
        marks = {name: add_target(collection, location) for name, (location, _) in MARKS.items()}
        for name, mark in marks.items():
            mark.name, mark.rotation_euler.z, mark.empty_display_size = name, MARKS[name][1], 0.12
        _build(collection)
        table, mug = _furnish(collection), _mug(collection)
        light(scene, (2.6, -11.5, 4.3), (0.1, 0, 1.72), (2.5, -5, 8), 49)
        scene.view_layers[0].update()
        ada, ben = people.values()
        fetching = [Step("pick_up", prop=mug), Step("put_down", table)]
        crossing = [
            Step("wait_for", character=ada, step=1),
            Step("look_at", ada, seconds=3.0),
            Step("walk", marks["Window"]),
        ]
        editing.set_cast({ada: fetching, ben: crossing})
    settings.of(scene).character = ada


def _build(collection: Any) -> None:
    oak, plaster = material("Oak", (0.42, 0.23, 0.1)), material("Plaster", (0.8, 0.78, 0.72), 0.9)
    boxes(collection, "Floor", [((LEFT, FRONT, -0.2), (RIGHT, BACK, 0))], [material("Floor", (0.5, 0.46, 0.4), 0.8)])
    side = [(FRONT, -1.6, 0, TALL), (-0.2, BACK, 0, TALL), (-1.6, -0.2, 0, 0.9), (-1.6, -0.2, 2.1, TALL)]
    walls = [((LEFT - 0.12, near, low or -0.2), (LEFT, far, high)) for near, far, low, high in side]
    boxes(collection, "Walls", [*walls, ((LEFT - 0.12, BACK, -0.2), (RIGHT, BACK + 0.12, TALL))], [plaster])
    steps = [(LANDING + RUN * (RISERS - number), RISE * number) for number in range(1, RISERS)]
    boxes(collection, "Stairs", [((x - RUN - 0.02, 1.2, z - 0.05), (x, BACK, z)) for x, z in steps], [oak])
    deck, post = (
        ((LEFT, EDGE, LOFT - 0.12), (LANDING, BACK, LOFT)),
        ((LANDING - 0.1, EDGE, 0), (LANDING, EDGE + 0.1, LOFT - 0.12)),
    )
    boxes(collection, "Loft", [deck, post], [oak])
    bars = [((x, EDGE, LOFT), (x + 0.025, EDGE + 0.025, LOFT + 0.9)) for x in np.linspace(LEFT, LANDING - 0.025, 5)]
    rail = (LEFT, EDGE, LOFT + 0.9), (LANDING, EDGE + 0.025, LOFT + 0.925)
    boxes(collection, "Railing", [*bars, rail], [material("Iron", (0.03, 0.04, 0.05), 0.4)])


def _table(collection: Any, name: str, low: tuple[float, ...], high: tuple[float, ...]) -> Any:
    corners = [(x, y) for x in (low[0] + 0.04, high[0] - 0.09) for y in (low[1] + 0.04, high[1] - 0.09)]
    legs = [((x, y, low[2]), (x + 0.05, y + 0.05, high[2] - 0.04)) for x, y in corners]
    return boxes(collection, name, [*legs, ((*low[:2], high[2] - 0.04), high)], [material(name, (0.3, 0.15, 0.06))])


def _furnish(collection: Any) -> Any:
    """Gives the table."""
    _table(collection, "Desk", (LEFT + 0.03, 0.95, LOFT), (LEFT + 0.65, 2.1, MUG[2]))
    seat, back = ((-3.5, 1.45, 0), (-1.6, 2.05, 0.44)), ((-3.5, 2.05, 0), (-1.6, 2.27, 0.85))
    arms = [((x, 1.45, 0), (x + 0.16, 2.27, 0.62)) for x in (-3.66, -1.6)]
    boxes(collection, "Sofa", [seat, back, *arms], [material("Cloth", COLOURS[4], 0.9)])
    chest = boxes(collection, "Chest", [((-0.55, -0.19, 0), (0.55, 0.19, 0.42))], [material("Chest", COLOURS[1], 0.6)])
    chest.location, settings.of(chest).mass = (-1.75, -1.85, 0), 20
    return _table(collection, "Table", (1.7, -1.9, 0), (3.1, -1.1, 0.86))


def _mug(collection: Any) -> Any:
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
    turn, shells = np.linspace(0, 2 * np.pi, 20, endpoint=False), Shells()
    shells.add(np.array([np.column_stack([r * np.cos(turn), r * np.sin(turn), z + 0 * turn]) for r, z in outline]), 0)
    bend, girths = np.linspace(-np.pi / 2, np.pi / 2, 11)[:, None], np.array([0, *[0.006] * 9, 0])[:, None]
    radii = 0.03 + girths * np.cos(turn[::2])
    shells.add(
        np.stack([-0.037 - radii * np.cos(bend), girths * np.sin(turn[::2]), 0.057 + radii * np.sin(bend)], -1), 0
    )
    mug = bpy.data.objects.new("Mug", shells.mesh("Mug", [material("Mug", (0.8, 0.04, 0.05), 0.25)], 1))
    mug.location = MUG
    collection.objects.link(mug)
    return mug
