"""Furniture made of boxes. Each piece is one mesh that stands on the floor at the origin and faces -Y."""

import bpy
import numpy as np
import scenes


def of_boxes(name, *boxes):
    """Add one mesh made of some boxes, each given by its low and its high corner."""
    corners = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
    sides = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    vertices = np.concatenate([np.where(corners, high, low) for low, high in boxes])
    return scenes.mesh(name, vertices, np.concatenate([sides + 8 * n for n in range(len(boxes))]))


def placed(piece, y=-1.5, turn=np.pi):
    """Move a piece in front of the mannequin, by default so that the two face each other, and return it."""
    piece.location.y, piece.rotation_euler.z = y, turn
    scenes.update()
    return piece


def matrices(piece, frames):
    """Return the (frames, 4, 4) world matrices of a piece."""
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        found.append(np.array(piece.matrix_world))
    return np.array(found)


def _legs(x, y, height, width=0.035):
    return [((a, b, 0), (a + width, b + width, height)) for a in (-x, x - width) for b in (-y, y - width)]


def chair_boxes(height=0.45):
    """Return the boxes of a chair's seat, back and legs."""
    seat, back = ((-0.22, -0.22, height - 0.03), (0.22, 0.22, height)), ((-0.22, 0.19, height), (0.22, 0.22, 0.9))
    return seat, back, *_legs(0.22, 0.22, height - 0.03)


def chair(height=0.45):
    return of_boxes("Chair", *chair_boxes(height))


def sofa(width=1.8, name="Sofa"):
    """Add a sofa with arms, whose seat has some width."""
    half = width / 2
    arms = [((x, -0.35, 0), (x + 0.14, 0.4, 0.62)) for x in (-half - 0.14, half)]
    return of_boxes(name, ((-half, -0.35, 0), (half, 0.2, 0.43)), ((-half, 0.2, 0), (half, 0.4, 0.88)), *arms)


def bar_stool():
    rail = (-0.19, -0.19, 0.27), (0.19, -0.165, 0.295)
    return of_boxes("Bar Stool", ((-0.19, -0.19, 0.72), (0.19, 0.19, 0.76)), rail, *_legs(0.19, 0.19, 0.72, 0.025))


def bench():
    """Add a bench of slats without a back."""
    slats = [((-0.7, y, 0.42), (0.7, y + 0.055, 0.45)) for y in (-0.2, -0.11, -0.02, 0.07, 0.16)]
    return of_boxes("Bench", *slats, *(((x, -0.18, 0), (x + 0.05, 0.2, 0.42)) for x in (-0.68, 0.63)))


def low_wall():
    return of_boxes("Low Wall", ((-1.5, -0.15, 0), (1.5, 0.15, 0.55)))


def bed():
    """Add a single bed whose pillow is at +Y. It has no headboard."""
    return of_boxes("Bed", ((-0.5, -1.05, 0), (0.5, 1.05, 0.48)), ((-0.35, 0.68, 0.48), (0.35, 1.0, 0.56)))


def desk(front=-0.05):
    """Add a table whose near edge is at some Y, and which reaches toward -Y."""
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.72)) for x in (-0.7, 0.65) for y in (front - 0.7, front - 0.05)]
    return of_boxes("Desk", ((-0.7, front - 0.7, 0.72), (0.7, front, 0.75)), *legs)


def chair_at_desk():
    """Add a chair that is pushed under a desk, with its back to the mannequin, and return the chair."""
    placed(desk(), -1.8, 0)
    return placed(chair(), -1.8, 0)


def park_bench():
    """Add a bench with a back rest and three places."""
    return of_boxes("Bench", ((-0.9, -0.25, 0), (0.9, 0.25, 0.45)), ((-0.9, 0.25, 0), (0.9, 0.33, 0.9)))
