"""A character's surface in its rest pose, and even samples of it."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry import queries, rotations
from ..geometry.rotations import length, unit
from ..geometry.tree import TriangleTree, build_tree
from .skeleton import Skeleton

MOST_SAMPLES = 16000  # the most samples that are spread by area (tuned)
# The 14 directions in which rays look for a way out, slanted so that none runs along a modelled face.
_TO_FACES_AND_CORNERS = unit([v for v in product((-1, 0, 1), repeat=3) if np.abs(v).sum() in (1, 3)])
RAY_DIRECTIONS = _TO_FACES_AND_CORNERS @ rotations.from_vector([0.21, 0.33, 0.13])
# The radii, in metres in an adult, of the capsules that stand in for the skin of a rig that has none (tuned).
STAND_IN_RADII = {
    "hips": 0.12,
    "spine": 0.115,
    "neck": 0.05,
    "head": 0.09,
    "thigh": 0.07,
    "shin": 0.05,
    "clavicle": 0.04,
    "upper_arm": 0.04,
    "forearm": 0.035,
    "hand": 0.022,
    "finger": 0.008,
    "thumb": 0.009,
}
HEEL = (0, 0.025, -0.045)  # metres in an adult from the ankle, for the stand-in foot (tuned)
TOE_TIP = (0, -0.15, -0.045)  # metres in an adult from the ankle (tuned)
FOOT_RADIUS = 0.03  # metres in an adult (tuned)
# Where the stand-in capsule of a joint with no children ends, in metres in an adult in that joint's frame (tuned).
STAND_IN_TIPS = {"head": (0, -0.01, 0.11), "hand": (0, 0, 0.15)}
DIGIT_TIP = (0, 0, 0.018)  # the same for any other joint (tuned)
INSTEP = 0.04  # metres in an adult above the ankle up to which a shin's skin is that of a foot without a bone (tuned)
RAY_OFFSET = 0.02  # of the least spacing: how far off the surface a ray starts (tuned)
# Metres in an adult within which vertices are merged, since exporters split them along seams (tuned).
WELD_DISTANCE = 1e-4


class SkinMark(IntEnum):
    """What is known of a vertex from outside the geometry."""

    NONE = 0
    RIGID = 1  # the user says that it is rigid
    SOFT = 2  # the user says that it gives way
    HINTED = 3  # its mesh is simulated as cloth, or is named like something that gives way


@dataclass(frozen=True, eq=False)
class Skin:
    """A character's weighted triangle mesh, which need not be closed or consistently wound, and may overlap itself."""

    vertices: Floats  # (n, 3)
    faces: Ints  # (m, 3)
    weights: csr_matrix  # (n, bones or joints); rows sum to one
    marks: Ints | None = None  # (n,): the `SkinMark` of each vertex, if they are known
    has_loose_faces: bool = False  # whether some faces follow no bone, and so stay with the armature's object
    hem: float = 0.0  # how far a skirt that was left out reaches, as a share of the way from the hips to the ankles

    def face_areas(self) -> Floats:
        a, b, c = self.vertices[self.faces].swapaxes(0, 1)
        return length(rotations.cross(b - a, c - a)) / 2

    def shares(self) -> tuple[Floats, Floats]:
        """Return for each bone the area of skin that it moves, and the (bones, 3) centroids of that skin."""
        around = np.bincount(self.faces.ravel(), np.repeat(self.face_areas() / 3, 3), len(self.vertices))
        areas = self.weights.T @ around
        return areas, self.weights.T @ (self.vertices * around[:, None]) / np.maximum(areas, 1e-300)[:, None]

    def part(self, is_kept: Bools) -> "Skin":
        """Return the part of this skin whose faces have only vertices that are kept."""
        used, faces = np.unique(self.faces[is_kept[self.faces].all(axis=1)], return_inverse=True)
        return Skin(self.vertices[used], faces.reshape(-1, 3), self.weights[used])

    def by_joint(self, skeleton: Skeleton) -> "Skin":
        """Return this skin with weights on joints in place of bones. What no joint moves goes with the pelvis."""
        count = len(skeleton.joint_of_bone)
        table = csr_matrix(
            (np.ones(count), (np.arange(count), np.maximum(skeleton.joint_of_bone, 0))), (count, len(skeleton.names))
        )
        return replace(self, weights=_with_stiff_ends(skeleton, self.vertices, self.weights @ table))


def _with_stiff_ends(skeleton: Skeleton, vertices: Floats, weights: csr_matrix) -> csr_matrix:
    """Return weights by joint in which a hand or a foot that has no bone has the skin beyond its joint."""
    for end in set(skeleton.stiff_joints) & {*skeleton.named("hand"), *skeleton.named("foot")}:
        middle = skeleton.joint_of_bone[skeleton.source_bones[end]]
        along = (vertices - skeleton.rest[end, :, 3]) @ skeleton.rest[end, :, 2]  # out along a hand, or up from a foot
        is_beyond = along > 0 if end in skeleton.named("hand") else along < INSTEP * skeleton.size
        weights = weights.copy()
        rows = np.repeat(np.arange(len(vertices)), np.diff(weights.indptr))
        weights.indices[(weights.indices == middle) & is_beyond[rows]] = end
        weights.has_sorted_indices = False
    return weights


@dataclass(frozen=True, eq=False)
class SkinSamples:
    """Points on the outside of a skin, in the rest pose."""

    points: Floats  # (n, 3)
    inward: Floats  # unit normals, or zero on a sheet that has no inside, such as a cape
    weights: csr_matrix  # (n, joints)
    joints: Ints  # the joint that moves each point most
    tree: TriangleTree  # the triangles of the whole skin

    @cached_property
    def finder(self) -> cKDTree:
        """Return a k-d tree of the points."""
        return cKDTree(self.points, balanced_tree=False)

    def are_outside(self, points: Floats) -> Bools:
        """Tell for each of (n, 3) points whether it is outside the skin: most rays from it miss."""
        far = float(np.ptp(self.tree.boxes[0].reshape(2, 3), axis=0).sum())
        hits = queries.first_crossing(
            self.tree, points[:, None], points[:, None] + far * RAY_DIRECTIONS, any_will_do=True
        )
        return hits.found.reshape(len(points), len(RAY_DIRECTIONS)).mean(axis=1) < 0.5


def sample_outside(skin: Skin, spacings: Floats) -> SkinSamples:
    """Sample a skin with a given spacing for each joint, and keep what can be seen from outside.

    Rays tell outside from inside, so eyeballs and the body under a coat drop out, and winding plays no part.
    """
    rng = np.random.default_rng(0)
    owners = heaviest(skin.weights)
    per_face = skin.face_areas() / spacings[owners[skin.faces]].min(axis=1) ** 2
    count = int(np.clip(per_face.sum(), 100, MOST_SAMPLES))
    cumulative = np.cumsum(per_face)
    faces = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
    blend = rng.dirichlet([1, 1, 1], count)
    # Corners stick out furthest, and samples by area never land on one: add one for each cell of a grid.
    corners = skin.faces[per_face > 0].ravel()
    cells = np.floor(skin.vertices[corners] / spacings[owners[corners], None]).astype(np.int64)
    picked = np.unique(cells @ [1, 1 << 20, 1 << 40], return_index=True)[1]
    faces = np.concatenate([faces, np.flatnonzero(per_face > 0)[picked // 3]])
    blend = np.vstack([blend, 0.97 * np.eye(3)[picked % 3] + 0.01])  # just inside each corner
    rows = np.repeat(np.arange(len(faces)), 3)
    mixing = csr_matrix((blend.ravel(), (rows, skin.faces[faces].ravel())), (len(faces), len(skin.vertices)))

    points = mixing @ skin.vertices
    normals = queries.normals(skin.vertices[skin.faces[faces]])
    tree = build_tree(skin.vertices[skin.faces])
    far = 2 * float(np.ptp(skin.vertices, axis=0).max())
    facing = normals @ RAY_DIRECTIONS.T
    starts = points[:, None] + np.sign(facing)[..., None] * normals[:, None] * RAY_OFFSET * spacings.min()
    free = ~queries.first_crossing(tree, starts, starts + far * RAY_DIRECTIONS, any_will_do=True).found.reshape(
        facing.shape
    )
    front, back = (free & (facing > 0)).sum(axis=1), (free & (facing < 0)).sum(axis=1)
    inward = normals * (np.sign(back - front) * (np.minimum(front, back) < 2))[:, None]
    seen = free.any(axis=1)
    weights = mixing[seen] @ skin.weights
    return SkinSamples(points[seen], inward[seen], weights, heaviest(weights), tree)


def heaviest(weights: csr_matrix) -> Ints:
    """Return the column of each row's largest entry. No row may be empty."""
    rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    return weights.indices[np.lexsort((-weights.data, rows))[weights.indptr[:-1]]]


def connected_pieces(points: Floats, faces: Ints) -> Ints:
    """Return for each point the number of the connected piece that it belongs to. Points are in metres in an adult."""
    welded = np.unique(np.round(points / WELD_DISTANCE) + 0.0, axis=0, return_inverse=True)[1].ravel()
    edges = welded[faces].ravel(), welded[np.roll(faces, 1, axis=1)].ravel()
    graph = coo_matrix((np.ones(faces.size), edges), (len(points), len(points)))
    return np.asarray(connected_components(graph, directed=False)[1][welded])


def stand_in_skin(skeleton: Skeleton) -> Skin:
    """Return a skin of ordinary build, weighted by joint: one capsule from each joint to each of its children."""
    origins, size = skeleton.rest[:, :, 3], skeleton.size

    capsules = []
    for joint, name in enumerate(skeleton.names):
        kind = name.split(".")[0]
        if kind in STAND_IN_RADII:
            ends = [origins[child] for child in np.flatnonzero(skeleton.parents == joint)]
            tip = size * np.array(STAND_IN_TIPS.get(kind, DIGIT_TIP))
            ends = ends or [rotations.transform(skeleton.rest[joint], tip)]
            capsules += [(joint, _capsule(origins[joint], end, size * STAND_IN_RADII[kind])) for end in ends]
    for foot, toe in zip(skeleton.named("foot"), skeleton.named("toe"), strict=True):
        heel, tip = rotations.transform(skeleton.rest[foot], size * np.array([HEEL, TOE_TIP]))
        if skeleton.source_bones[foot] == skeleton.source_bones[toe]:
            capsules.append((foot, _capsule(heel, tip, size * FOOT_RADIUS)))
        else:
            ahead, radius = unit(tip - heel), size * FOOT_RADIUS
            ball = heel + ahead * (ahead @ (origins[toe] - heel))
            capsules.append((foot, _capsule(heel, ball - 0.5 * radius * ahead, radius)))
            capsules.append((toe, _capsule(ball, ball + radius * ahead, radius)))
    rings, around = capsules[0][1].shape[:2]
    grid = np.arange(rings * around).reshape(rings, around)
    a, b, c, d = grid[:-1], np.roll(grid, 1, 1)[:-1], np.roll(grid, 1, 1)[1:], grid[1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    owners = np.repeat([joint for joint, _ in capsules], grid.size)
    return Skin(
        np.concatenate([capsule.reshape(-1, 3) for _, capsule in capsules]),
        np.concatenate([faces + i * grid.size for i in range(len(capsules))]),
        csr_matrix((np.ones(len(owners)), (np.arange(len(owners)), owners)), (len(owners), len(skeleton.names))),
    )


def _capsule(start: Floats, end: Floats, radius: float) -> Floats:
    """Return the (rings, around, 3) vertices of a capsule."""
    axes = rotations.shortest_arc(rotations.Z, unit(end - start) if length(end - start) > 0 else rotations.Z)
    rise = np.radians([-90, -45, 0, 0, 45, 90])[:, None]
    turn = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    ball = np.stack(np.broadcast_arrays(np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)), -1)
    return radius * ball @ axes.T + np.repeat([start, end], 3, axis=0)[:, None]
