"""Where two bodies touch, by their trees of spheres.

Between two keys each sphere goes in a straight line, and a pair is judged where it is nearest. So two hands that pass
each other in less than a key are found, and the way that parts them is across their motion.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..body.sphere_tree import SphereTree
from ..compiled import inner, kernel
from ..geometry.scalar import Vector, along, dot, place, row, subtract, unit


@dataclass(frozen=True, eq=False)
class BodyContacts:
    """Parallel arrays over the places where one body is near another."""

    row: Ints  # of the pairs of poses
    share: Floats  # of the way to the next key
    node: Ints  # of the first body's tree
    gap: Floats  # metres, negative in an overlap
    normal: Floats  # (n, 3), away from the second body


def find_touches(
    trees: tuple[SphereTree, SphereTree],
    frames: tuple[Floats, Floats],
    keys: Ints,
    groups: Ints,
    margin: float,
    moves: Floats | None = None,
) -> BodyContacts:
    """Find the least gap under a margin, for each group of the first body's joints and each pair of poses.

    Both bodies have (poses, joints, 3, 4) frames, and `keys` are (n, 2) indices of those. `groups` has a number for
    each joint, or -1 to leave it out. Each pair of poses is followed to the next key. If there are (n, 3, 4) `moves`,
    the poses are still, and the second body's is put in the first one's space by those.
    """
    slots = np.full((len(keys), int(groups.max()) + 1, 6), float(margin))
    ours, theirs = (np.ascontiguousarray(own, float) for own in frames)
    step, moves = int(moves is None), np.eye(4)[None, :3] if moves is None else moves
    indices = np.ascontiguousarray(keys, np.int64), np.ascontiguousarray(groups, np.int64)
    scratch = np.full((len(trees[1].links), 7), -1.0)
    _touch_each(*trees, ours, theirs, np.array(moves, float, order="C"), *indices, step, float(margin), scratch, slots)
    rows, used = np.nonzero(slots[..., 0] < margin)
    found = slots[rows, used]
    return BodyContacts(rows, found[:, 1], found[:, 2].astype(np.int64), found[:, 0], found[:, 3:])


def boxes_round(tree: SphereTree, frames: Floats, first_joint: int = 0) -> Floats:
    """Return (poses, 2, 3) boxes round the joints from one on, each of which holds a pose and the next."""
    spheres, links, _ = tree
    is_top = np.append(0, np.maximum.accumulate(links[:-1, 1])) <= np.arange(len(links))
    joints, tops = (table[is_top & (links[:, 0] >= first_joint)] for table in (links[:, 0], spheres))
    centres = np.einsum("pnij,nj->pni", frames[:, joints], np.column_stack([tops[:, :3], np.ones(len(tops))]))
    lows, highs = (centres - tops[:, 3:4]).min(axis=1), (centres + tops[:, 3:4]).max(axis=1)
    following = np.minimum(np.arange(len(frames)) + 1, len(frames) - 1)
    return np.stack([np.minimum(lows, lows[following]), np.maximum(highs, highs[following])], axis=1)


@inner
def _nearest(start: Vector, end: Vector) -> tuple[Vector, float]:
    """Return the point of a segment that is nearest to the origin, and its share of the way."""
    way = subtract(end, start)
    share = min(max(-dot(start, way) / (dot(way, way) + 1e-18), 0.0), 1.0)
    return along(start, way, share), share


@kernel
def _touch_each(
    ours: SphereTree,
    theirs: SphereTree,
    frames: Floats,
    others: Floats,
    moves: Floats,
    keys: Ints,
    groups: Ints,
    step: int,
    margin: float,
    placed: Floats,
    slots: Floats,
) -> None:
    """Fill the slots. `placed` has where the second body's spheres start and end, and the row for which that holds."""
    for i in range(len(keys)):
        key, other_key, move, a = keys[i, 0], keys[i, 1], min(i, len(moves) - 1), 0
        while a < len(ours.links):
            joint, centre, is_leaf = ours.links[a, 0], row(ours.spheres, a), ours.links[a, 1] == a + 1
            start, end = place(frames[key], joint, centre), place(frames[key + step], joint, centre)
            slot, b, is_near = slots[i, groups[joint]], len(theirs.links) * (groups[joint] < 0), False
            while b < len(theirs.links) and not is_near:
                if placed[b, 6] != i:
                    link, centre, placed[b, 6] = theirs.links[b, 0], row(theirs.spheres, b), i
                    placed[b, 0], placed[b, 1], placed[b, 2] = place(
                        moves, move, place(others[other_key], link, centre)
                    )
                    centre = place(moves, move, place(others[other_key + step], link, centre))
                    placed[b, 3], placed[b, 4], placed[b, 5] = centre
                later = placed[b, 3], placed[b, 4], placed[b, 5]
                way, share = _nearest(subtract(start, row(placed, b)), subtract(end, later))
                gap = math.sqrt(dot(way, way)) - ours.spheres[a, 3] - theirs.spheres[b, 3]
                if not gap < min(slot[0], margin):
                    b = theirs.links[b, 1]
                    continue
                if theirs.links[b, 1] == b + 1:
                    if is_leaf:
                        slot[0], slot[1], slot[2] = gap, share, a
                        slot[3], slot[4], slot[5] = unit(way)
                    else:
                        is_near = True
                b += 1
            a = a + 1 if is_near else ours.links[a, 1]
