"""Doors, cupboards, drawers and chests made of boxes. Their names say nothing about what moves."""

from types import SimpleNamespace

import furniture
import numpy as np
import scenes

HANDLES = ("lever", "knob", "bar", None)


def _sorted_box(a, b):
    return np.minimum(a, b), np.maximum(a, b)


def box(name, a, b):
    """Add a box between two opposite corners, in any order."""
    return scenes.box(name, *_sorted_box(a, b))


def handle(kind, x, y, out, z=1.0, inward=1):
    """Add a handle on a face at some Y that looks along `out`. A lever points `inward` along X."""

    def at(across, proud, up):
        return x + inward * across, y + out * proud, z + up

    shapes = {
        "lever": [((-0.01, 0, -0.01), (0.01, 0.045, 0.01)), ((-0.01, 0.045, -0.009), (0.12, 0.063, 0.009))],
        "knob": [((-0.009, 0, -0.009), (0.009, 0.025, 0.009)), ((-0.022, 0.025, -0.022), (0.022, 0.055, 0.022))],
        "bar": [((-0.01, 0.045, -0.16), (0.01, 0.065, 0.16))]
        + [((-0.008, 0, up), (0.008, 0.045, up + 0.016)) for up in (-0.14, 0.124)],
    }
    return furniture.of_boxes("Fitting", *(_sorted_box(at(*a), at(*b)) for a, b in shapes[kind]))


def doorway(width=0.85, hinge=-1, kind="lever", y=-2.0, x=0.0, thickness=0.12, half=9.0):
    """Add a wall across the floor with a shut door in it, which opens toward -Y and is hinged on a side of X."""
    edge = width / 2 + 0.003
    walls = [box("Block", (x + side * edge, y, 0), (side * half, y + thickness, 2.6)) for side in (-1, 1)]
    walls.append(box("Block", (x - edge, y, 2.05), (x + edge, y + thickness, 2.6)))
    leaf = box("Panel", (x - width / 2, y, 0.008), (x + width / 2, y + 0.04, 2.047))
    latch = x - hinge * (width / 2 - 0.075)
    handles = [handle(kind, latch, face, out, inward=hinge) for face, out in ((y, -1), (y + 0.04, 1)) if kind]
    scenes.update()
    return SimpleNamespace(leaf=leaf, moving=[leaf, *handles], walls=walls, pivot=np.array([x + hinge * width / 2, y]))


def carcass(low, high, shelves=(), is_open_on_top=False):
    """Add a case between two corners that is open toward +Y, or else on top."""
    (left, back, bottom), (right, front, top), board = low, high, 0.018
    boards = [((left, back, 0), (left + board, front, top)), ((right - board, back, 0), high)]
    boards.append(((left + board, back, 0), (right - board, back + board, top)))
    levels = (bottom + board, *shelves, *([] if is_open_on_top else [top]))
    boards += [((left + board, back + board, z - board), (right - board, front, z)) for z in levels]
    if is_open_on_top:
        boards.append(((left + board, front - board, bottom + board), (right - board, front, top)))
    return furniture.of_boxes("Case", *boards)


def cupboard(front=-1.2, bottom=0.9, top=1.65, width=0.55):
    """Add a cupboard with a shelf, and one door that faces +Y with its hinge at -X."""
    case = carcass((-width / 2, front - 0.36, bottom), (width / 2, front, top), [bottom + 0.3])
    leaf = box("Panel", (-width / 2, front + 0.002, bottom), (width / 2, front + 0.02, top))
    knob = handle("knob", width / 2 - 0.05, front + 0.02, 1, np.clip(1.2, bottom + 0.1, top - 0.1))
    scenes.update()
    return SimpleNamespace(leaf=leaf, moving=[leaf, knob], walls=[case], shelf=bottom + 0.3)


def drawer(front=-1.2, bottom=0.62, height=0.18):
    """Add a case with one drawer that comes out toward +Y, and has a bar across its front."""
    case = carcass((-0.32, front - 0.48, bottom - 0.02), (0.32, front, bottom + height + 0.022))
    back, top = front - 0.45, bottom + height
    sides = [((x, back, bottom), (x + 0.012, front - 0.018, top - 0.03)) for x in (-0.298, 0.286)]
    ends = [
        ((-0.298, front - 0.018, bottom), (0.298, front, top)),
        ((-0.286, back, bottom), (0.286, back + 0.012, top - 0.03)),
    ]
    tray = furniture.of_boxes(
        "Box", ((-0.286, back + 0.012, bottom), (0.286, front - 0.018, bottom + 0.01)), *sides, *ends
    )
    pull = handle("lever", -0.055, front, 1, bottom + height / 2)
    scenes.update()
    return SimpleNamespace(leaf=tray, moving=[tray, pull], walls=[case], floor=bottom + 0.01)


def chest(front=-1.2, top=0.55):
    """Add a chest with a plain lid, whose back is at -Y against a wall."""
    case = carcass((-0.45, front - 0.45, 0), (0.45, front, top), is_open_on_top=True)
    wall = box("Block", (-3, front - 0.7, 0), (3, front - 0.6, 2.6))
    leaf = box("Panel", (-0.46, front - 0.45, top + 0.001), (0.46, front + 0.015, top + 0.026))
    return SimpleNamespace(leaf=leaf, moving=[leaf], walls=[case, wall])
