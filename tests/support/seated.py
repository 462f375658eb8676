"""Scenes for testing the rest of the product on a character that sits or lies. Seats face -Y unless they are turned."""

import bpy
import numpy as np
import scenes


def joined(name, boxes, location):
    """Add one mesh of some boxes, each given by two corners, with its origin at a location."""
    corners = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
    sides = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    vertices = np.concatenate([np.where(corners, high, low) for low, high in boxes])
    return scenes.mesh(name, vertices, np.concatenate([sides + 8 * n for n in range(len(boxes))]), location)


def chair(location=(0, -1.5, 0), turn=np.pi):
    """Add a chair whose seat is 0.45 m high. By default it faces the character."""
    legs = [((x, y, 0), (x + 0.04, y + 0.04, 0.41)) for x in (-0.22, 0.18) for y in (-0.22, 0.18)]
    obj = joined(
        "Chair", [*legs, ((-0.22, -0.22, 0.41), (0.22, 0.22, 0.45)), ((-0.22, 0.18, 0.45), (0.22, 0.22, 0.9))], location
    )
    obj.rotation_euler.z = turn
    scenes.update()
    return obj


def chair_at_table():
    """Add a chair that is pushed under a table, with its back to the character."""
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.72)) for x in (-0.8, 0.75) for y in (-0.45, 0.4)]
    joined("Table", [*legs, ((-0.8, -0.45, 0.72), (0.8, 0.45, 0.75))], (0, -2.3, 0))
    return chair((0, -1.8, 0), 0)


def bench(location=(0, -1.5, 0)):
    """Add a bench with a back rest and three places, which faces the character."""
    return joined("Bench", [((-0.9, -0.25, 0), (0.9, 0.25, 0.45)), ((-0.9, -0.33, 0), (0.9, -0.25, 0.9))], location)


def bed():
    """Add a bed whose long side is toward the character."""
    return joined("Bed", [((-1, -0.6, 0), (1, 0.6, 0.5)), ((1, -0.6, 0), (1.06, 0.6, 1))], (0, -1.8, 0))


def places(obj, frames):
    """Return the (frames, 4, 4) world matrices of an object."""
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        found.append(np.array(obj.matrix_world))
    return np.array(found)
