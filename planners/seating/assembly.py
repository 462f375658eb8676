"""Gather the separate objects that make up one piece of furniture, such as a seat with its legs, back and cushions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Obstacle, Scenery, World, overlap
from .furniture import Furniture

# All in metres in an adult, and tuned.
LARGEST = np.array([3.4, 3.4, 1.6])  # that a piece of furniture is; a larger thing is a floor or a wall
JOINT_GAP = 0.012  # within which two parts touch
SLIMMEST = 0.14  # across, under which a part that stands on the floor is a leg or a side, and no furniture of its own
ON_THE_FLOOR = 0.03  # within which a part's lowest point is to the floor, if it stands there
LUGGAGE_WIDTHS = 0.06, 0.5  # the least and the greatest of something that is only put down on furniture
FLATTEST = 0.4  # the share of its width that such a thing is high, at least
LOWEST_SHELF = 0.25  # above the floor, on which it is put down
EDGE_SPACING = 0.02  # between the points of a mesh's edges that are tested
MOST_POINTS = 6000  # of those, for one mesh
MOST_PARTS = 60


def edge_points(tree: TriangleTree, box: Floats, size: float) -> Floats:
    """Return points along the edges of a tree's triangles, of those that are in a (2, 3) box."""
    corners = tree.triangles.reshape(-1, 3, 3)
    starts, lines = corners.reshape(-1, 3), (np.roll(corners, 1, axis=1) - corners).reshape(-1, 3)
    counts = np.ceil(length(lines) / (EDGE_SPACING * size)).clip(1, 200).astype(np.int64)
    edges = np.repeat(np.arange(len(starts)), counts)
    shares = (np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges]) / counts[edges]
    points = starts[edges] + shares[:, None] * lines[edges]
    points = points[((points > box[0]) & (points < box[1])).all(axis=1)]
    return np.asarray(points[:: 1 + len(points) // MOST_POINTS])


def assembled(furniture: Furniture, world: World, may_join: Callable[[str], bool], size: float) -> Furniture:
    """Return furniture together with the objects that are fixed to it or lie on it, and that `may_join` by their names.

    Whatever stands on the floor by itself, as a table beside a chair does, joins only if the furniture rests on it.
    """
    scale = max(size, 1.0)
    parts = [one for one in world.static.obstacles if one.name in furniture.names]
    if not parts or (np.ptp(box := _bounds(parts), axis=0) > LARGEST * scale).any():
        return furniture
    around = world.around(box.mean(axis=0), LARGEST[0] * scale).static
    others = [one for one in around.obstacles if one.name not in furniture.names]
    loose = [one for one in others if (np.ptp(one.bounds, axis=0) < LARGEST * scale).all() and may_join(one.name)]
    floor = _floor_under(box, [one for one in others if one not in loose], size)
    count, gap = len(parts), JOINT_GAP * size * np.array([[-1], [1]])
    for part in parts:  # the list grows as it is gone through
        for other in [one for one in loose if overlap(one.bounds, part.bounds + gap)][: MOST_PARTS - len(parts)]:
            stands = other.bounds[0, 2] < floor + ON_THE_FLOOR * size
            is_wide = np.ptp(other.bounds, axis=0)[:2].min() > SLIMMEST * size
            is_needed = _bounds(parts)[0, 2] > floor + ON_THE_FLOOR * size
            is_rug = other.bounds[1, 2] < floor + 2 * ON_THE_FLOOR * size and is_wide
            if not is_rug and (is_needed or not (stands and is_wide)) and _touch(part, other, size):
                loose.remove(other)
                parts.append(other)
    if len(parts) == count:
        return furniture
    fixed = [*parts[:count], *(one for one in parts[count:] if not _is_luggage(one, floor, size))]
    return replace(furniture, whole=Scenery(fixed).tree, attached=frozenset(one.name for one in parts[count:]))


def _is_luggage(part: Obstacle, floor: float, size: float) -> bool:
    """Tell whether a part is a lump up on the furniture, such as a bag, and neither a slat nor a cushion."""
    *across, height = np.ptp(part.bounds, axis=0) / size
    is_lump = LUGGAGE_WIDTHS[0] < min(across) <= max(across) < LUGGAGE_WIDTHS[1] and height > FLATTEST * min(across)
    return bool(is_lump and part.bounds[0, 2] > floor + LOWEST_SHELF * size)


def _bounds(parts: list[Obstacle]) -> Floats:
    corners = np.vstack([part.bounds for part in parts])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _floor_under(box: Floats, fixed: list[Obstacle], size: float) -> float:
    """Return the height of the fixed floor under a box, or else of the box's own bottom."""
    top = np.append(box.mean(axis=0)[:2], box[0, 2] + ON_THE_FLOOR * size)
    region = top + np.array([-0.1 * size - 1.5 * size * Z, np.full(3, 0.1 * size)])
    hit = ground_hits(Scenery(fixed, region).tree, top, top - 1.5 * size * Z, size)
    return float(hit.point[0, 2] if hit.found[0] else box[0, 2])


def _touch(first: Obstacle, second: Obstacle, size: float) -> bool:
    gap = JOINT_GAP * size
    box = np.array([np.maximum(first.bounds[0], second.bounds[0]), np.minimum(first.bounds[1], second.bounds[1])])
    box += np.array([[-2 * gap], [2 * gap]])
    trees = [Scenery([one], box).tree for one in (first, second)]
    return any(queries.nearest(a, edge_points(b, box, size), gap).found.any() for a, b in (trees, trees[::-1]))
