"""Recognise ground cover, such as grass, by its shape.

A *blade* is a connected piece of a mesh that is low, upright and thin: a stalk, a ribbon or a flat card. Blades count
as cover only where many of them grow side by side in one layer, which is a *patch*. So a pebble is too thick, a tile
lies flat, a rail is too long, the wires of a fence stand in a row, the leaves of a hedge lie above each other, and a
lone card has no neighbours.

The constants were tuned to the sizes of lawn and meadow grass, and of the thinnest furniture.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from .rotations import cross, length, transform
from .world import Mesh, transformed_bounds

MAX_BLADE_SIZE = 0.6  # metres of height or width, which is about an adult's knee
MIN_BLADE_HEIGHT = 0.008  # metres; a lower piece lies on the ground
MAX_CIRCUMFERENCE = 0.02  # metres round a stalk, which is then 6 mm thick
SHORT_STALK = 0.25  # metres up to which a stalk is too short to be the leg of any furniture
MAX_SHORT_CIRCUMFERENCE = 0.035  # metres round a short stalk
MAX_STOUTNESS = 0.45  # a stalk's circumference over its length; a pebble's is about 1
MAX_RIBBON_WIDTH = 0.03  # metres across the strips of a tuft, on average
MIN_CARD_FLATNESS = 0.7  # the share of a card's area that faces one way
MAX_TOP_VIEW_SHARE = 0.85  # the share of a blade's area that shows from above; with more, it lies flat
MAX_BLOSSOM_SIZE = 0.07  # metres across a piece of a plant that is no blade
MIN_PATCH_BLADES = 30  # blades that make a patch
NEIGHBOURS = 12  # the number of nearest roots by which a blade's surroundings are judged
NEIGHBOUR_RADIUS = 1.0  # metres within which those neighbours must stand
MIN_SPREAD_RATIO = 0.25  # the neighbours' least spread over their greatest; with less, they stand in a row
COLUMN_SIZE = 0.3  # metres across a column of a patch, and the most by which the heights of its roots differ
LAYER_GAP = 0.6  # metres of free height that separate two layers in one column
SAMPLED_BLADES = 200  # the most blades whose surroundings are judged
WELD_SHARE = 2.0**-20  # of a mesh's extent. Importers split vertices at sharp edges, so vertices this near are merged
MIN_STALK_RISE = 0.4  # a stalk's height over its length
MAX_RIBBON_ASPECT = 0.25  # a ribbon's width over its length
MIN_ONE_LAYER_SHARE = 0.7  # the share of a patch's roots that lie in one layer


class Blades(NamedTuple):
    """The blades of one mesh, which are ground cover if they turn out to form a patch."""

    roots: Floats  # (blades, 3): the lowest vertex of each blade, in the mesh's own space
    faces: Bools  # (triangles,): the triangles to drop if the blades are cover


class Scatter(NamedTuple):
    """A mesh, with the matrices of all its instances."""

    mesh: Mesh
    matrices: Floats  # (n, 4, 4)
    owner: str  # the name of the object that shows the first instance


_blades: WeakKeyDictionary[Mesh, tuple[bytes, Blades]] = WeakKeyDictionary()
_stripped: WeakKeyDictionary[Mesh, tuple[Bools, Mesh | None]] = WeakKeyDictionary()


def find_cover(scatters: Sequence[Scatter]) -> list[Bools | None]:
    """Return for each scatter a mask of the triangles that are cover, or None if it has none."""
    found: list[Bools | None] = [None] * len(scatters)
    mixtures: dict[str, list[tuple[int, Floats, Bools]]] = {}
    for number, (mesh, matrices, owner) in enumerate(scatters):
        heights = np.ptp(transformed_bounds(mesh.bounds, matrices)[..., 2], axis=-1)
        typical = matrices[np.argsort(heights, kind="stable")[len(heights) // 2]]
        roots, faces = _cached_blades(mesh, typical[:3, :3])
        if len(roots) >= MIN_PATCH_BLADES and _is_patch(transform(typical, roots)):
            found[number] = faces
        elif len(roots) and faces.all():
            roots = transform(matrices[:, None], roots[:MIN_PATCH_BLADES]).reshape(-1, 3)
            if _is_patch(roots):
                found[number] = faces
            else:
                mixtures.setdefault(owner, []).append((number, roots, faces))
    for plants in mixtures.values():  # one object may scatter many kinds of plant, and few of each
        if len(plants) > 1 and _is_patch(np.vstack([roots for _, roots, _ in plants])):
            for number, _, faces in plants:
                found[number] = faces
    return found


def without_faces(mesh: Mesh, dropped: Bools) -> Mesh | None:
    """Return a mesh without some triangles, or None if none is left. A repeated call gives the same object."""
    if mesh not in _stripped or not np.array_equal(_stripped[mesh][0], dropped):
        used, faces = np.unique(mesh.faces[~dropped], return_inverse=True)
        rest = Mesh(mesh.vertices[used], faces.reshape(-1, 3).astype(mesh.faces.dtype)) if len(used) else None
        _stripped[mesh] = dropped, rest
    return _stripped[mesh][1]


def _cached_blades(mesh: Mesh, linear: Floats) -> Blades:
    """Find the blades of a mesh that a matrix has turned and scaled. The last answer for each mesh is kept."""
    if mesh not in _blades or _blades[mesh][0] != linear.tobytes():
        _blades[mesh] = linear.tobytes(), _find_blades(mesh, linear)
    return _blades[mesh][1]


def _find_blades(mesh: Mesh, linear: Floats) -> Blades:
    """Classify the connected pieces of a mesh by their shape after a (3, 3) transform, and return the blades."""
    nothing = Blades(np.empty((0, 3)), np.zeros(0, bool))
    points = mesh.vertices @ linear.T
    if not np.isfinite(points).all():
        return nothing
    is_small = np.ptp(points, axis=0).max() < 2 * MAX_BLADE_SIZE
    if not is_small and (len(mesh.faces) < MIN_PATCH_BLADES or _count_pieces(mesh) < MIN_PATCH_BLADES):
        return nothing
    pieces, is_rim = _pieces(mesh)
    corners = points[mesh.faces]
    order = np.argsort(pieces, kind="stable")
    firsts = np.searchsorted(pieces[order], np.arange(pieces.max() + 1))
    sides = np.maximum.reduceat(corners.max(axis=1)[order], firsts)
    sides -= np.minimum.reduceat(corners.min(axis=1)[order], firsts)
    edges = np.roll(corners, -1, axis=1) - corners
    normals = cross(edges[:, 0], edges[:, 1]) / 2
    area = np.bincount(pieces, length(normals))
    from_above = np.bincount(pieces, np.abs(normals[:, 2]))
    facing_area = length(np.add.reduceat(normals[order], firsts))
    perimeter = np.bincount(pieces, (length(edges) * is_rim).sum(axis=1))
    span = length(sides)

    circumference = np.where(span < SHORT_STALK, MAX_SHORT_CIRCUMFERENCE, MAX_CIRCUMFERENCE)
    is_stalk = area <= span * np.minimum(circumference, MAX_STOUTNESS * span)
    is_stalk &= sides[:, 2] > MIN_STALK_RISE * span
    is_ribbon = 2 * area <= perimeter * np.minimum(MAX_RIBBON_WIDTH, MAX_RIBBON_ASPECT * span)
    is_sheet = is_ribbon | (facing_area > MIN_CARD_FLATNESS * area)
    is_low = sides.max(axis=1) < MAX_BLADE_SIZE
    is_upright = (sides[:, 2] > MIN_BLADE_HEIGHT) & (from_above < MAX_TOP_VIEW_SHARE * area)
    is_blade = (is_stalk | is_sheet) & is_low & is_upright
    is_plant = is_small and (is_blade | (sides.max(axis=1) < MAX_BLOSSOM_SIZE) | (is_sheet & is_low)).all()
    lowest = np.lexsort((corners[..., 2].min(axis=1), pieces))[firsts[is_blade]]
    roots = mesh.vertices[mesh.faces[lowest, corners[lowest, :, 2].argmin(axis=1)]]
    return Blades(roots.astype(float), is_blade[pieces] | is_plant)


def _components(count: int, firsts: Ints, seconds: Ints) -> Ints:
    """Return the connected component of each of `count` nodes, given the two ends of each edge."""
    links = coo_matrix((np.ones(len(firsts), bool), (firsts, seconds)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def _count_pieces(mesh: Mesh) -> int:
    """Count the pieces without welding, which is quick and gives no fewer."""
    return int(_components(len(mesh.vertices), mesh.faces[:, :2].ravel(), mesh.faces[:, 1:].ravel()).max()) + 1


def _pieces(mesh: Mesh) -> tuple[Ints, Bools]:
    """Return each triangle's piece, joined by shared edges, and (triangles, 3) flags for its unshared edges."""
    low, high = mesh.bounds
    cells = np.rint((mesh.vertices - low) / (WELD_SHARE * (high - low).max() + 1e-30)).astype(np.int64)
    welded = np.unique(cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2], return_inverse=True)[1].astype(np.int64)
    starts = welded[mesh.faces]
    ends = np.roll(starts, -1, axis=1)
    codes = (np.minimum(starts, ends) * len(welded) + np.maximum(starts, ends)).ravel()
    order = np.argsort(codes)
    shared = np.flatnonzero(codes[order[1:]] == codes[order[:-1]])
    is_rim = np.ones(len(codes), bool)
    is_rim[order[shared]] = is_rim[order[shared + 1]] = False
    return _components(len(starts), order[shared] // 3, order[shared + 1] // 3), is_rim.reshape(-1, 3)


def _is_patch(roots: Floats) -> bool:
    """Tell whether most of some roots stand close together, over an area, and in one layer."""
    if len(roots) < MIN_PATCH_BLADES or not np.isfinite(roots).all():
        return False
    sampled = roots[:: 1 + len(roots) // SAMPLED_BLADES]
    distinct = np.unique(roots.round(3), axis=0)  # the blades of a tuft may share their root
    distances, nearest = cKDTree(distinct).query(sampled, list(range(1, min(NEIGHBOURS, len(distinct)) + 1)))
    offsets = distinct[nearest, :2] - distinct[nearest, :2].mean(axis=1, keepdims=True)
    least, greatest = np.linalg.eigvalsh(offsets.swapaxes(1, 2) @ offsets).T
    is_spread = (distances[:, -1] < NEIGHBOUR_RADIUS) & (least >= MIN_SPREAD_RATIO**2 * greatest)

    columns = np.floor(roots[:, :2] / COLUMN_SIZE)
    order = np.lexsort((roots[:, 2], *columns.T))
    heights = roots[order, 2]
    is_first = np.diff(columns[order], axis=0).any(axis=1) | (np.diff(heights) > LAYER_GAP)
    firsts = np.flatnonzero(np.append(True, is_first))
    counts = np.diff(firsts, append=len(roots))
    in_one_layer = counts[heights[firsts + counts - 1] - heights[firsts] < COLUMN_SIZE].sum()
    return bool(is_spread.mean() > 0.5 and in_one_layer > MIN_ONE_LAYER_SHARE * len(roots))
