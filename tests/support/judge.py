"""Measure keyed motion as Blender evaluates it, on the real skin and without any of Waypose's own geometry."""

from contextlib import contextmanager

import bpy
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree
from patches import patches_of
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from waypose import api
from waypose.addon.scene.rig import read_rig
from waypose.planners.body.kinematics import TOES

LARGE_MESH = 10_000  # face corners, from which it pays to keep a mesh's triangles; tuned
FEW_FRAMES = 5  # for no more than these, switching skinning off costs more than it saves; tuned
NEIGHBOURHOOD = 0.015  # metres of skin round a crossing, over which its depth is measured; tuned
_triangles = {}
_bone_maps = {}


def go(frame):
    """Show a frame, which may be fractional."""
    bpy.context.scene.frame_set(int(np.floor(frame)), subframe=float(frame % 1))


def frames(*takes):
    """Return the frames from the start of the first take to the end of the last."""
    return range(takes[0].frame_start, takes[-1].frame_end + 1)


def triangles_of(data):
    """Return a mesh's (n, 3) vertex indices. Blender is slow to give them, so a large mesh's are kept."""
    key = None
    if len(data.loops) > LARGE_MESH:
        corners = np.empty(len(data.loops), "i")
        data.attributes[".corner_vert"].data.foreach_get("value", corners)
        key = len(data.polygons), corners.tobytes()
    if key is None or key not in _triangles:
        found = np.empty(3 * len(data.loop_triangles), "i")
        data.loop_triangles.foreach_get("vertices", found)
        _triangles[key] = found.reshape(-1, 3)
    return _triangles[key]


def world_vertices(instance):
    """Return the (n, 3) world vertices of a mesh among the dependency graph's `object_instances`."""
    data, matrix = instance.object.data, np.array(instance.matrix_world)
    points = np.empty(3 * len(data.vertices), "f")
    if len(points):
        data.attributes["position"].data.foreach_get("vector", points)
    return (matrix[:3, :3] @ points.reshape(-1, 3).T.astype(float) + matrix[:3, 3:]).T


def _shown_meshes(objects):
    """Yield each evaluated mesh that some objects show or instance, with its vertices in the world."""
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH" and (item.parent or item.object).original in objects:
            yield item.object.data, world_vertices(item)


def vertices_of(objects):
    """Return the (n, 3) world vertices of what some objects show on this frame."""
    return np.vstack([points for _, points in _shown_meshes(objects)] or [np.empty((0, 3))])


def geometry(objects):
    """Return the (n, 3) world vertices and the (m, 3) triangles of what some objects show on this frame."""
    vertices, faces, count = [], [], 0
    for data, points in _shown_meshes(objects):
        vertices.append(points)
        faces.append(triangles_of(data) + count)
        count += len(points)
    return np.vstack(vertices or [np.empty((0, 3))]), np.vstack(faces or [np.empty((0, 3), int)])


def tree_of(vertices, faces):
    """Build Blender's bounding volume hierarchy of some triangles."""
    return BVHTree.FromPolygons(vertices.tolist(), faces.tolist())


def surface(objects):
    """Build the tree of what some objects show on this frame."""
    return tree_of(*geometry(objects))


@contextmanager
def without_skinning(frame_count, but=()):
    """Switch off the modifiers of skinned meshes, which are most of what a frame costs, while transforms are read.

    A mesh is left alone if it is in `but`, or if an object or a bone may follow its vertices.
    """
    objects = bpy.context.scene.objects if frame_count > FEW_FRAMES else ()
    followed = {obj.parent for obj in objects if obj.parent_type.startswith("VERTEX")}
    for owner in (*objects, *(bone for obj in objects if obj.pose for bone in obj.pose.bones)):
        followed.update(getattr(constraint, "target", None) for constraint in owner.constraints)
    modifiers = [
        modifier
        for obj in objects
        if obj.type == "MESH" and obj.find_armature() and not obj.library and obj not in {*but, *followed}
        for modifier in obj.modifiers
        if modifier.show_viewport
    ]
    for modifier in modifiers:
        modifier.show_viewport = False
    try:
        yield
    finally:
        for modifier in modifiers:
            modifier.show_viewport = True
        bpy.context.view_layer.update()


def skins(armature):
    """Return the meshes that an armature deforms."""
    return [obj for obj in bpy.context.scene.objects if obj.type == "MESH" and obj.find_armature() == armature]


def gap(armature, point):
    """Return the distance from a point to the skin, on this frame."""
    vertices, faces = geometry(skins(armature))
    patches = patches_of(vertices, faces)
    centres, radii = patches.spheres(vertices)
    distances = np.linalg.norm(centres - np.array(point), axis=1)
    may_be_nearest = distances - radii <= (distances + radii).min()
    return tree_of(*patches.part(vertices, may_be_nearest)).find_nearest(tuple(point))[3]


def depth(armature, span, obstacles, step=0.5):
    """Return how far the skin goes into some obstacles at worst, on and between the frames of a span.

    Where skin crosses a surface, that is the smaller of how far the skin within 1.5 cm stands out on each side.
    It is exact for a touch, and about a centimetre for anything deeper.
    """
    worst, built, own_skins = 0.0, None, skins(armature)
    are_people = all(obj.find_armature() for obj in obstacles)
    for frame in np.arange(span[0], span[-1] + step / 2, step):
        go(frame)
        vertices, faces = geometry(own_skins)
        patches = patches_of(vertices, faces)
        centres, radii = patches.spheres(vertices)
        scenery = geometry(obstacles)
        if are_people and len(scenery[1]):  # large meshes whose trees would have to be built on every frame
            scenery = _part_near(*scenery, centres, radii)
        if built is None or not all(map(np.array_equal, scenery, built)):
            built, tree = scenery, tree_of(*scenery)
        near = [
            tree.find_nearest(*sphere)[0] is not None for sphere in zip(centres.tolist(), radii.tolist(), strict=True)
        ]
        if any(near):
            points, corners = patches.part(vertices, near)
            if crossings := tree_of(points, corners).overlap(tree):
                own, other = np.array(crossings).T
                worst = max(worst, _deepest(vertices, points[corners[own]], scenery[0][scenery[1][other]]))
    return worst


def _part_near(vertices, faces, centres, radii):
    """Return a part of a skin that has all the triangles which touch any of some spheres."""
    patches = patches_of(vertices, faces)
    own_centres, own_radii = patches.spheres(vertices)
    return patches.part(vertices, (cdist(own_centres, centres) <= own_radii[:, None] + radii).any(axis=1))


def _deepest(vertices, triangles, crossed):
    """Return the greatest depth among the crossings of (n, 3, 3) skin triangles with as many of an obstacle's."""
    normals = np.cross(crossed[:, 1] - crossed[:, 0], crossed[:, 2] - crossed[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals /= np.where(lengths > 0, lengths, 1)
    heights = np.einsum("nck,nk->nc", triangles - crossed[:, :1], normals)
    above, below = heights.max(axis=1), -heights.min(axis=1)
    middles = triangles.mean(axis=1)
    low, high = middles.min(axis=0) - NEIGHBOURHOOD, middles.max(axis=0) + NEIGHBOURHOOD
    around = vertices[((vertices >= low) & (vertices <= high)).all(axis=1)]
    close = cKDTree(middles).sparse_distance_matrix(cKDTree(around), NEIGHBOURHOOD, output_type="ndarray")
    heights = np.einsum("nk,nk->n", around[close["j"]] - crossed[close["i"], 0], normals[close["i"]])
    np.maximum.at(above, close["i"], heights)
    np.maximum.at(below, close["i"], -heights)
    return np.minimum(above, below).max()


def bone_map(armature):
    """Return an armature's bone names by role. They are kept until it has other bones, or the user names others."""
    given = armature.waypose.bones
    named = tuple(getattr(given, name) for name in given.bl_rna.properties.keys() if name != "rna_type")  # noqa: SIM118
    key = armature.session_uid, tuple(armature.pose.bones.keys()), named
    if key not in _bone_maps:
        _bone_maps[key] = api.bone_map(armature)
    return _bone_maps[key]


def matrices(armature, span, names=None):
    """Return the (frames, bones, 4, 4) world matrices of the bones that are named, or else of the bone map's."""
    bones = armature.pose.bones
    chosen = [bones.keys().index(name) for name in names or bone_map(armature).values()]
    poses, worlds = np.empty((len(span), len(bones), 4, 4), "f"), np.empty((len(span), 1, 4, 4))
    with without_skinning(len(span)):
        for frame, pose, world in zip(span, poses, worlds, strict=True):
            go(frame)
            bones.foreach_get("matrix", pose.ravel())  # column by column
            world[0] = armature.matrix_world
    return worlds @ poses[:, chosen].swapaxes(2, 3)


def joints(armature, span):
    """Return the (frames, 3) world positions of each joint, by its role in the bone map."""
    return dict(zip(bone_map(armature), matrices(armature, span)[..., :3, 3].swapaxes(0, 1), strict=True))


def joints_on(armature, frame):
    """Return the place of each main joint on one frame, by its role."""
    return {role: places[0] for role, places in joints(armature, [frame]).items()}


def jolt(armature, span):
    """Return the peak acceleration of any joint in m/s², and its peak spin over half frames in degrees per second."""
    return _jolt_of(_on_half_frames(armature, span))


def _on_half_frames(armature, span):
    return matrices(armature, np.arange(span[0], span[-1] + 0.1, 0.5))


def _jolt_of(poses):
    rate = bpy.context.scene.render.fps
    axes = poses[..., :3, :3] / np.linalg.norm(poses[..., :3, :3], axis=-2, keepdims=True)
    turn = np.linalg.norm(np.diff(axes, axis=0), axis=(-1, -2)).max() / 2**0.5
    acceleration = np.linalg.norm(np.diff(poses[::2, :, :3, 3], 2, axis=0), axis=-1).max() * rate**2
    return acceleration, np.degrees(turn) * 2 * rate


def curves(action):
    """Return all the F-curves of an action."""
    return [curve for layer in action.layers for bag in layer.strips[0].channelbags for curve in bag.fcurves]


def keys(action):
    """Return the frame, value and interpolation of each key of an action, by data path and index."""
    return {
        (curve.data_path, curve.array_index): [(*key.co, key.interpolation) for key in curve.keyframe_points]
        for curve in curves(action)
    }


def state():
    """Return all of the file that a request might change, in a form that can be compared."""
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
    """Return the `PlanError` that a call raises, and assert that the call has changed nothing."""
    before = state()
    try:
        call(*arguments, **options)
    except api.PlanError as error:
        assert state() == before
        return error
    raise AssertionError("It was not refused.")


def assert_sound(armature, takes, obstacles=(), target=None):
    """Assert that a motion is smooth, keeps its feet still, stays out of the obstacles and ends on the target."""
    span = frames(*takes)
    poses = _on_half_frames(armature, span)
    acceleration, spin = _jolt_of(poses)
    assert acceleration < 26 and spin < 560
    feet = [list(bone_map(armature)).index(foot) for foot in ("foot.L", "foot.R")]
    moves = np.ptp(poses[..., :3, 3][:, feet], axis=0).max()
    if moves >= 0.003:  # a heel may lift, while the toes stay
        rig = read_rig(armature)
        toes = [rig.names[bone] for bone in rig.source_bones[TOES]]
        assert np.ptp(matrices(armature, span, toes)[..., :3, :], axis=0).max() < 0.003
    if obstacles:
        assert depth(armature, span, obstacles, step=1.5) < 0.004
    if target is not None:
        go(span[-1])
        assert gap(armature, target) < 0.005


def vertex_weights(skin):
    """Return the (vertices, vertex groups) weights of a mesh object."""
    weights = np.zeros((len(skin.data.vertices), len(skin.vertex_groups)))
    for row, vertex in zip(weights, skin.data.vertices, strict=True):
        for share in vertex.groups:
            row[share.group] = share.weight
    return weights


def footing(armature, span, ground):
    """Return the worst slide of a foot in metres per frame, and the share of the frames on which neither touches.

    A foot's slide is the least distance that any of its points moves while that point touches the ground.
    """
    tree, (skin,), names = surface(ground), skins(armature), bone_map(armature)
    weights = vertex_weights(skin)
    owners = np.where(weights.any(axis=1), weights.argmax(axis=1), -1)
    feet = []
    for side in "LR":
        foot = armature.pose.bones[names[f"foot.{side}"]]
        groups = [skin.vertex_groups[b.name].index for b in (foot, *foot.children) if b.name in skin.vertex_groups]
        feet.append(np.flatnonzero(np.isin(owners, groups))[::9])
    points, touching, down = [], [], Vector((0, 0, -1))
    for frame in span:
        go(frame)
        points.append(vertices_of([skin])[np.concatenate(feet)])
        starts = (points[-1] + (0, 0, 0.02)).tolist()
        touching.append([tree.ray_cast(start, down, 0.025)[0] is not None for start in starts])
    touching, moves = np.array(touching), np.linalg.norm(np.diff(np.array(points)[..., :2], axis=0), axis=-1)
    moves = np.where(touching[1:] & touching[:-1], moves, np.inf)
    stillest = np.array([part.min(axis=1) for part in np.split(moves, [len(feet[0])], axis=1)])
    return stillest[np.isfinite(stillest)].max(), 1 - touching.any(axis=1).mean()


def sunk(armature, span, obstacles, step=2.5):
    """Return how far the skin lies behind the nearest face of some still obstacles, at worst.

    Unlike `depth`, this needs their normals to point outward, but it suits a sole that stands on an edge.
    """
    tree, points, own_skins, worst = surface(obstacles), vertices_of(obstacles), skins(armature), 0.0
    low, high = points.min(axis=0) - 0.05, points.max(axis=0)
    for frame in np.arange(span[0], span[-1], step):
        go(frame)
        skin = vertices_of(own_skins)[::11]
        for point in skin[((skin > low) & (skin < high)).all(axis=1)].tolist():
            nearest, normal, _, distance = tree.find_nearest(point, 0.05)
            if nearest and distance > worst and np.dot(np.subtract(point, nearest), normal) < -0.9 * distance:
                worst = distance
    return worst


def stance(armature, frame):
    """Return the point between the ankles, and the heading of the hips in degrees."""
    at = joints_on(armature, frame)
    left = at["thigh.L"] - at["thigh.R"]
    return (at["foot.L"] + at["foot.R"]) / 2, np.degrees(np.arctan2(left[1], left[0]))


def assert_walks(armature, take, ground, obstacles=(), goal=None):
    """Assert that a walk is smooth, always has a foot planted, stays out of the obstacles and stops on the goal."""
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
