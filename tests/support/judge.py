"""Measure keyed motion as Blender evaluates it, on the real skin and without any of Waypose's own geometry."""

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from waypose import api

CELL = 0.03
TRIANGLES = {}


def go(frame):
    bpy.context.scene.frame_set(int(np.floor(frame)), subframe=float(frame % 1))


def frames(*takes):
    return range(takes[0].frame_start, takes[-1].frame_end + 1)


def triangles_of(data):
    """Reading them is slow, so those of a large mesh are kept for as long as it has the same corners."""
    key = None
    if len(data.loops) > 10_000:
        corners = np.empty(len(data.loops), "i")
        data.attributes[".corner_vert"].data.foreach_get("value", corners)
        key = len(data.polygons), corners.tobytes()
    if key is None or key not in TRIANGLES:
        found = np.empty(3 * len(data.loop_triangles), "i")
        data.loop_triangles.foreach_get("vertices", found)
        TRIANGLES[key] = found.reshape(-1, 3)
    return TRIANGLES[key]


def geometry(wanted):
    """The world vertices and the triangles of what some objects show."""
    vertices, faces = [np.empty((0, 3))], [np.empty((0, 3), int)]
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH" and (item.parent or item.object).original in wanted:
            data, matrix = item.object.data, np.array(item.matrix_world)
            points = np.empty(3 * len(data.vertices), "f")
            data.vertices.foreach_get("co", points)
            faces.append(triangles_of(data) + sum(map(len, vertices)))
            vertices.append(points.reshape(-1, 3) @ matrix[:3, :3].T + matrix[:3, 3])
    return np.vstack(vertices), np.vstack(faces)


def surface(objects):
    vertices, faces = geometry(objects)
    return BVHTree.FromPolygons(vertices.tolist(), faces.tolist())


def skins(armature):
    return [obj for obj in bpy.context.scene.objects if obj.type == "MESH" and obj.find_armature() == armature]


def gap(armature, point):
    """From a point to the skin, on this frame."""
    return surface(skins(armature)).find_nearest(tuple(point))[3]


def depth(armature, span, obstacles, step=0.5):
    """How far the skin goes into obstacles, on and between frames.

    Where skin crosses a surface, that is the smaller of how far the skin within 1.5 cm stands out on each side.
    It is exact for a touch, and about a centimetre for anything deeper.
    """
    worst = 0.0
    for frame in np.arange(span[0], span[-1] + step / 2, step):
        go(frame)
        (vertices, faces), (points, corners) = geometry(skins(armature)), geometry(obstacles)
        around, surface = points[corners], BVHTree.FromPolygons(points.tolist(), corners.tolist())
        # Only skin in cells of a grid that are near a surface can cross one.
        cells, cell_of = np.unique(
            np.floor(vertices / CELL).astype(int) @ [1, 1 << 20, 1 << 40],
            return_index=True,
            return_inverse=True,
        )[1:]
        near = np.array([surface.find_nearest(point, 2.5 * CELL)[0] is not None for point in vertices[cells].tolist()])
        triangles = vertices[faces[near[cell_of][faces].any(axis=1)]]
        skin = BVHTree.FromPolygons(
            triangles.reshape(-1, 3).tolist(), np.arange(3 * len(triangles)).reshape(-1, 3).tolist()
        )
        for own, other in skin.overlap(surface)[:60]:
            a, b, c = around[other]
            normal = np.cross(b - a, c - a)
            close = vertices[np.linalg.norm(vertices - triangles[own].mean(axis=0), axis=1) < 0.015]
            heights = (np.vstack([close, triangles[own]]) - a) @ normal / np.linalg.norm(normal)
            worst = max(worst, min(heights.max(), -heights.min()))
    return worst


def matrices(armature, span, names=None):
    """(frames, bones, 4, 4) in the world, of the bone map's bones or of those named."""
    names, rows = names or list(api.bone_map(armature).values()), []
    # Skinning is most of what a frame costs.
    skinning = [m for skin in skins(armature) for m in skin.modifiers if m.show_viewport and not skin.library]
    for modifier in (skinning := skinning * (len(span) > 15)):
        modifier.show_viewport = False
    for frame in span:
        go(frame)
        rows.append([armature.matrix_world @ armature.pose.bones[name].matrix for name in names])
    for modifier in skinning:
        modifier.show_viewport = True
    bpy.context.view_layer.update()
    return np.array(rows)


def joints(armature, span):
    """(frames, 3) places by role."""
    return dict(zip(api.bone_map(armature), matrices(armature, span)[..., :3, 3].swapaxes(0, 1), strict=True))


def jolt(armature, span):
    """The peak acceleration of any joint in m/s², and the peak spin in degrees per second, over half frames too."""
    rate = bpy.context.scene.render.fps
    poses = matrices(armature, np.arange(span[0], span[-1] + 0.1, 0.5))
    axes = poses[..., :3, :3] / np.linalg.norm(poses[..., :3, :3], axis=-2, keepdims=True)
    turn = np.linalg.norm(np.diff(axes, axis=0), axis=(-1, -2)).max() / 2**0.5
    return np.linalg.norm(np.diff(poses[::2, :, :3, 3], 2, axis=0), axis=-1).max() * rate**2, np.degrees(
        turn
    ) * 2 * rate


def curves(action):
    return [curve for layer in action.layers for bag in layer.strips[0].channelbags for curve in bag.fcurves]


def keys(action):
    return {
        (curve.data_path, curve.array_index): [(*key.co, key.interpolation) for key in curve.keyframe_points]
        for curve in curves(action)
    }


def state():
    """All of the file that a request might change."""
    scene = bpy.context.scene
    return (
        scene.frame_current,
        {action.name: (keys(action), action.get("waypose")) for action in bpy.data.actions},
        {
            obj.name: (
                np.round(obj.matrix_world, 6).tolist(),
                obj.animation_data and (obj.animation_data.action, obj.animation_data.action_extrapolation),
                obj.pose and [np.round(bone.matrix_basis, 6).tolist() for bone in obj.pose.bones],
            )
            for obj in scene.objects
        },
    )


def refusal(call, *arguments, **options):
    """The error that a call raises, having changed nothing."""
    before = state()
    try:
        call(*arguments, **options)
    except api.PlanError as error:
        assert state() == before
        return error
    raise AssertionError("It was not refused.")


def assert_sound(armature, takes, obstacles=(), target=None):
    """The motion is smooth, keeps its feet still, stays out of the obstacles and ends on the target."""
    span = frames(*takes)
    acceleration, spin = jolt(armature, span)
    assert acceleration < 26 and spin < 560
    places = joints(armature, span[::3])
    assert max(np.ptp(places[foot], axis=0).max() for foot in ("foot.L", "foot.R")) < 0.003
    if obstacles:
        assert depth(armature, span, obstacles, step=1.5) < 0.004
    if target is not None:
        go(span[-1])
        assert gap(armature, target) < 0.005


def footing(armature, span, ground):
    """How far the stillest touching point of a foot moves in a frame, at worst, and the share of frames in flight."""
    tree, (skin,), names = surface(ground), skins(armature), api.bone_map(armature)
    owners = np.array([max(v.groups, key=lambda g: g.weight).group if v.groups else -1 for v in skin.data.vertices])
    feet = []
    for side in "LR":
        foot = armature.pose.bones[names[f"foot.{side}"]]
        groups = [skin.vertex_groups[b.name].index for b in (foot, *foot.children) if b.name in skin.vertex_groups]
        feet.append(np.flatnonzero(np.isin(owners, groups))[::9])
    points, touching = [], []
    for frame in span:
        go(frame)
        points.append(geometry([skin])[0][np.concatenate(feet)])
        starts = (points[-1] + (0, 0, 0.02)).tolist()
        touching.append([tree.ray_cast(start, (0, 0, -1), 0.025)[0] is not None for start in starts])
    touching, moves = np.array(touching), np.linalg.norm(np.diff(np.array(points)[..., :2], axis=0), axis=-1)
    moves = np.where(touching[1:] & touching[:-1], moves, np.inf)
    stillest = np.array([part.min(axis=1) for part in np.split(moves, [len(feet[0])], axis=1)])
    return stillest[np.isfinite(stillest)].max(), 1 - touching.any(axis=1).mean()


def sunk(armature, span, obstacles, step=2.5):
    """How far skin lies behind the nearest face. It needs normals, but suits a sole on an edge."""
    tree, worst, points = surface(obstacles), 0.0, geometry(obstacles)[0]
    for frame in np.arange(span[0], span[-1], step):
        go(frame)
        skin = geometry(skins(armature))[0][::11]
        for point in skin[((skin > points.min(axis=0) - 0.05) & (skin < points.max(axis=0))).all(axis=1)]:
            nearest, normal, _, distance = tree.find_nearest(point, 0.05)
            if nearest and np.dot(point - nearest, normal) < -0.9 * distance:
                worst = max(worst, distance)
    return worst


def stance(armature, frame):
    """The point between the ankles, and the way that the hips face in degrees."""
    at = {role: places[0] for role, places in joints(armature, [frame]).items()}
    left = at["thigh.L"] - at["thigh.R"]
    return (at["foot.L"] + at["foot.R"]) / 2, np.degrees(np.arctan2(left[1], left[0]))


def assert_walks(armature, take, ground, obstacles=(), goal=None):
    """It is smooth, always on a foot that does not slide, out of the obstacles, and at rest on the goal."""
    span = frames(take)
    places = matrices(armature, span)[..., :3, 3]
    assert np.linalg.norm(np.diff(places, 2, axis=0), axis=-1).max() * bpy.context.scene.render.fps**2 < 85
    assert np.abs(places[-1] - places[-2]).max() < 0.004
    slide, flight = footing(armature, span, ground)
    assert slide < 0.004 and flight < 0.02
    if obstacles:
        assert sunk(armature, span, obstacles) < 0.005
    if goal is not None:
        assert np.linalg.norm(stance(armature, span[-1])[0] - goal - (0, 0, 0.082)) < 0.06
