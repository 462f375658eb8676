"""Props to handle, and measures of how they were handled that owe nothing to the planner."""

import bpy
import judge
import numpy as np
import scenes
from scipy.spatial import ConvexHull

SHELF, UPPER_SHELF = (-0.18, -0.5, 0.9), (-0.1, -0.5, 1.26)


def can(on=SHELF, name="Can", radius=0.03, height=0.14):
    """Add a cylinder that stands on a point, with its origin at its middle."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    vertices = [(*point, z) for z in (-height / 2, height / 2) for point in ring] + [
        (0, 0, -height / 2),
        (0, 0, height / 2),
    ]
    pairs = [(i, (i + 1) % 16) for i in range(16)]
    faces = [f for a, b in pairs for f in ((a, b, b + 16), (a, b + 16, a + 16), (b, a, 32), (a + 16, b + 16, 33))]
    return scenes.mesh(name, vertices, faces, np.add(on, (0, 0, height / 2)))


def base(prop, frame):
    """Return the middle of the underside of a prop's bounding box in the world, on a frame."""
    judge.go(frame)
    points = judge.vertices_of([prop])
    return np.append((points.min(axis=0) + points.max(axis=0))[:2] / 2, points[:, 2].min())


def path(obj, span):
    """Return an object's (frames, 4, 4) world matrices."""
    found = []
    with judge.without_skinning(len(span)):
        for frame in span:
            judge.go(frame)
            found.append(np.array(obj.matrix_world))
    return np.array(found)


def slip(armature, side, prop, first, last):
    """Return how far a prop's corners move in the hand, on frames and between them."""
    span = np.linspace(first, last, 23)
    hands = judge.matrices(armature, span, [f"hand.{side}"])[:, 0]
    corners = np.column_stack([np.array(prop.bound_box), np.ones(8)]).T
    return np.ptp(np.linalg.inv(hands) @ path(prop, span) @ corners, axis=0).max()


def tilt(prop, span):
    """Return the most that a prop tilts from how it stood on the first frame, in degrees."""
    matrices = path(prop, span)[:, :3, :3]
    ups = matrices @ np.linalg.inv(matrices[0])[:, 2]
    return np.degrees(np.arccos(np.clip(ups[:, 2] / np.linalg.norm(ups, axis=1), -1, 1))).max()


def gap(armature, bones, prop, frame):
    """Return the distance from the skin of some bones to a prop, on a frame."""
    judge.go(frame)
    (skin,), surface = judge.skins(armature), judge.surface([prop])
    groups = [skin.vertex_groups[name].index for name in bones]
    own = (judge.vertex_weights(skin)[:, groups] > 0.5).any(axis=1)
    return min(surface.find_nearest(point)[3] for point in judge.vertices_of([skin])[own].tolist())


def sunk_in(armature, prop, span):
    """Return how deep the skin gets into a convex prop, at worst."""
    worst = 0.0
    for frame in span:
        judge.go(frame)
        corners, skin = judge.vertices_of([prop]), judge.vertices_of(judge.skins(armature))
        planes = ConvexHull(corners).equations
        skin = skin[((skin >= corners.min(axis=0)) & (skin <= corners.max(axis=0))).all(axis=1)]
        worst = -(skin @ planes[:, :3].T + planes[:, 3]).max(axis=1).min(initial=-worst)
    return worst


def crossings(prop, span, obstacles):
    """Return the frames on which a prop goes more than 3 mm into some still obstacles."""
    surface, found = judge.surface(obstacles), []
    with judge.without_skinning(len(span), but=[prop]):
        for frame in span:
            judge.go(frame)
            vertices, faces = judge.geometry([prop])
            inner = vertices - 0.003 * np.sign(vertices - vertices.mean(axis=0))
            if surface.overlap(judge.tree_of(inner, faces)):
                found.append(frame)
    return found


def assert_moved(armature, sides, prop, pick, put, place=None, obstacles=(), most_slip=0.002):
    """Assert that a prop moves only from the grasp to the release, smoothly, with the hand and hitting nothing."""
    grasp, release, span = pick.events["grasp"], put.events["release"], judge.frames(pick, put)
    for still in ((span[0], grasp - 0.5, grasp), (release, release + 0.5, span[-1], span[-1] + 20)):
        assert np.ptp(path(prop, still), axis=0).max() < 2e-4
    assert max(slip(armature, side, prop, grasp, release) for side in sides) < most_slip
    corner = path(prop, span) @ (*prop.bound_box[0], 1)
    assert np.linalg.norm(np.diff(corner, 2, axis=0), axis=1).max() * bpy.context.scene.render.fps**2 < 40
    if place is not None:
        assert np.linalg.norm(base(prop, span[-1]) - place) < 0.003
    if obstacles:
        assert not crossings(prop, span[::2], obstacles)


def turned(name, profile, on, count=24):
    """Add a solid of revolution that stands on a point. Its profile has (radius, height) pairs, bottom first."""
    angles = np.arange(count) * 2 * np.pi / count
    vertices = [(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles]
    pairs, last = [(i, (i + 1) % count) for i in range(count)], len(vertices) - count
    faces = [
        face
        for ring in range(0, last, count)
        for a, b in np.add(pairs, ring).tolist()
        for face in ((a, b, b + count), (a, b + count, a + count))
    ]
    faces += [face for a, b in pairs for face in ((b, a, last + count), (last + a, last + b, last + count + 1))]
    return scenes.mesh(name, [*vertices, (0, 0, profile[0][1]), (0, 0, profile[-1][1])], faces, on)


def plate(on, name="Plate"):
    return turned(name, [(0.07, 0), (0.12, 0.016), (0.12, 0.02), (0.07, 0.005)], on)


def bowl(on, name="Bowl"):
    return turned(name, [(0.05, 0), (0.09, 0.03), (0.115, 0.08), (0.11, 0.08), (0.085, 0.032), (0.045, 0.006)], on)


def slab(name, on, sides):
    """Add a box that stands on a point."""
    return scenes.box(name, np.subtract(on, np.multiply(sides, (0.5, 0.5, 0))), on + np.multiply(sides, (0.5, 0.5, 1)))
