"""Recognise ground cover, such as grass, by its shape.

A *blade* is a connected piece of a mesh that is low, stands up and is thin. Blades are cover only where many of them
grow side by side in one layer. So a pebble is too thick, a tile lies flat, a rail is too long, the wires of a fence
stand in a row, the leaves of a hedge lie above each other, and a lone card has no company. Lengths are in metres.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from .rotations import cross, length, place
from .world import Mesh, placed_bounds

# These were chosen from the sizes of lawn and meadow grass, and of the thinnest furniture.
TALLEST = 0.6  # metres, about an adult's knee. A blade is no wider either
LOWEST = 0.008  # metres: what is lower lies on the ground
GIRTH = 0.02  # metres round a stalk, which is then 6 mm thick
SHORT = 0.25  # metres up to which a stalk is too short to be the leg of anything
SHORT_GIRTH = 0.035  # metres round such a stalk
SLENDER = 0.45  # the most that a stalk's girth is of its length. A pebble's is about 1
RIBBON = 0.03  # metres across the strips of a tuft, on average
FLAT = 0.7  # the share of a card's area that faces one way
LYING = 0.85  # the share of a piece's area that shows from above, from which it lies flat
BLOSSOM = 0.07  # metres across the other pieces of a plant
MANY = 30  # blades that make a patch
NEIGHBOURS = 12  # blades round one, by which its surroundings are judged
NEAR = 1.0  # metres within which those stand
ROW = 0.25  # their least spread over their greatest, under which they stand in a row
COLUMN = 0.3  # metres across a column of a patch, and the most by which the heights of its roots differ
STOREY = 0.6  # metres of free height that part two layers in one column
VOTERS = 200  # blades whose surroundings are judged
WELD = 2.0**-20  # of a mesh's extent: importers split vertices at sharp edges, so corners this near count as one


class Blades(NamedTuple):
    """What could be cover in one mesh."""

    roots: Floats  # (blades, 3) in the mesh's own space
    faces: Bools  # the triangles that go if it is cover


class Scatter(NamedTuple):
    """A mesh with all the places at which it is shown."""

    mesh: Mesh
    matrices: Floats  # (n, 4, 4)
    owner: str  # the name of the object that shows the first of those


_blades: WeakKeyDictionary[Mesh, tuple[bytes, Blades]] = WeakKeyDictionary()
_stripped: WeakKeyDictionary[Mesh, tuple[Bools, Mesh | None]] = WeakKeyDictionary()


def find_cover(scatters: Sequence[Scatter]) -> list[Bools | None]:
    """Return for each scatter a mask of the triangles that are cover, or None if it has none."""
    found: list[Bools | None] = [None] * len(scatters)
    mixtures: dict[str, list[tuple[int, Floats, Bools]]] = {}
    for number, (mesh, matrices, owner) in enumerate(scatters):
        heights = np.ptp(placed_bounds(mesh.bounds, matrices)[..., 2], axis=-1)
        typical = matrices[np.argsort(heights, kind="stable")[len(heights) // 2]]
        roots, faces = _blades_of(mesh, typical[:3, :3])
        if len(roots) >= MANY and _is_patch(place(typical, roots)):
            found[number] = faces
        elif len(roots) and faces.all():
            roots = place(matrices[:, None], roots[:MANY]).reshape(-1, 3)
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
    """Return a mesh without some triangles, or None if none is left. The same question gives the same object."""
    if mesh not in _stripped or not np.array_equal(_stripped[mesh][0], dropped):
        used, faces = np.unique(mesh.faces[~dropped], return_inverse=True)
        rest = Mesh(mesh.vertices[used], faces.reshape(-1, 3).astype(mesh.faces.dtype)) if len(used) else None
        _stripped[mesh] = dropped, rest
    return _stripped[mesh][1]


def _blades_of(mesh: Mesh, linear: Floats) -> Blades:
    """Find the blades of a mesh that a matrix has turned and scaled. The last answer for each mesh is kept."""
    if mesh not in _blades or _blades[mesh][0] != linear.tobytes():
        _blades[mesh] = linear.tobytes(), _measured(mesh, linear)
    return _blades[mesh][1]


def _measured(mesh: Mesh, linear: Floats) -> Blades:
    nothing = Blades(np.empty((0, 3)), np.zeros(0, bool))
    points = mesh.vertices @ linear.T
    if not np.isfinite(points).all():
        return nothing
    is_small = np.ptp(points, axis=0).max() < 2 * TALLEST
    if not is_small and (len(mesh.faces) < MANY or _count_pieces(mesh) < MANY):
        return nothing
    pieces, is_rim = _pieces(mesh)
    corners, order = points[mesh.faces], np.argsort(pieces, kind="stable")
    firsts = np.searchsorted(pieces[order], np.arange(pieces.max() + 1))
    sides = np.maximum.reduceat(corners.max(axis=1)[order], firsts)
    sides -= np.minimum.reduceat(corners.min(axis=1)[order], firsts)
    edges = np.roll(corners, -1, axis=1) - corners
    normals = cross(edges[:, 0], edges[:, 1]) / 2
    area, from_above = np.bincount(pieces, length(normals)), np.bincount(pieces, np.abs(normals[:, 2]))
    one_way = length(np.add.reduceat(normals[order], firsts))
    rim, span = np.bincount(pieces, (length(edges) * is_rim).sum(axis=1)), length(sides)

    is_stalk = area <= span * np.minimum(np.where(span < SHORT, SHORT_GIRTH, GIRTH), SLENDER * span)
    is_stalk &= sides[:, 2] > 0.4 * span
    is_sheet = (2 * area <= rim * np.minimum(RIBBON, 0.25 * span)) | (one_way > FLAT * area)
    is_low = sides.max(axis=1) < TALLEST
    is_blade = (is_stalk | is_sheet) & is_low & (sides[:, 2] > LOWEST) & (from_above < LYING * area)
    is_plant = is_small and (is_blade | (sides.max(axis=1) < BLOSSOM) | (is_sheet & is_low)).all()
    lowest = np.lexsort((corners[..., 2].min(axis=1), pieces))[firsts[is_blade]]
    roots = mesh.vertices[mesh.faces[lowest, corners[lowest, :, 2].argmin(axis=1)]]
    return Blades(roots.astype(float), is_blade[pieces] | is_plant)


def _components(count: int, firsts: Ints, seconds: Ints) -> Ints:
    links = coo_matrix((np.ones(len(firsts), bool), (firsts, seconds)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def _count_pieces(mesh: Mesh) -> int:
    """Count the pieces without welding, which is quick and gives no fewer."""
    return int(_components(len(mesh.vertices), mesh.faces[:, :2].ravel(), mesh.faces[:, 1:].ravel()).max()) + 1


def _pieces(mesh: Mesh) -> tuple[Ints, Bools]:
    """Return each triangle's piece, joined by shared edges, and (triangles, 3) flags for its unshared edges."""
    low, high = mesh.bounds
    cells = np.rint((mesh.vertices - low) / (WELD * (high - low).max() + 1e-30)).astype(np.int64)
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
    if len(roots) < MANY or not np.isfinite(roots).all():
        return False
    voters = roots[:: 1 + len(roots) // VOTERS]
    places = np.unique(roots.round(3), axis=0)  # the blades of a tuft may share their root
    distances, nearest = cKDTree(places).query(voters, list(range(1, min(NEIGHBOURS, len(places)) + 1)))
    offsets = places[nearest, :2] - places[nearest, :2].mean(axis=1, keepdims=True)
    least, greatest = np.linalg.eigvalsh(offsets.swapaxes(1, 2) @ offsets).T
    is_spread = (distances[:, -1] < NEAR) & (least >= ROW**2 * greatest)

    columns = np.floor(roots[:, :2] / COLUMN)
    order = np.lexsort((roots[:, 2], *columns.T))
    heights = roots[order, 2]
    is_first = np.diff(columns[order], axis=0).any(axis=1) | (np.diff(heights) > STOREY)
    firsts = np.flatnonzero(np.append(True, is_first))
    counts = np.diff(firsts, append=len(roots))
    in_one_layer = counts[heights[firsts + counts - 1] - heights[firsts] < COLUMN].sum()
    return bool(is_spread.mean() > 0.5 and in_one_layer > 0.7 * len(roots))
