"""Find where two bodies touch, by their sphere trees.

Between two keys each sphere moves in a straight line, and two spheres are compared at their closest approach. So two
hands that pass each other between two keys are found, and the normal that parts them lies across their motion.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..body.sphere_tree import SphereTree
from ..compiled import inner, kernel
from ..geometry.scalar import Vector, add_scaled, dot, row, subtract, transform, unit


@dataclass(frozen=True, eq=False)
class BodyContacts:
    """The contacts of one body with another, as arrays with one entry for each contact."""

    row: Ints  # the index of the pair of poses
    share: Floats  # when the contact is closest, from 0 on its key to 1 on the next
    node: Ints  # the sphere in the first body's tree
    gap: Floats  # metres, negative in an overlap
    normal: Floats  # (n, 3) unit vectors that point away from the second body


def find_contacts(
    trees: tuple[SphereTree, SphereTree],
    frames: tuple[Floats, Floats],
    keys: Ints,
    groups: Ints,
    margin: float,
    moves: Floats | None = None,
) -> BodyContacts:
    """Return the closest contact under a margin, for each pair of poses and each group of the first body's joints.

    Both bodies have (poses, joints, 3, 4) frames, and `keys` are (n, 2) indices into those. `groups` has a number for
    each joint, or -1 to leave the joint out. `margin` is in metres, and a negative one asks for an overlap.

    Each pair of poses is followed to the next key. With (n, 3, 4) `moves` the poses stand still instead, and each move
    puts the second body into the space of the first.
    """
    slots = np.full((len(keys), int(groups.max()) + 1, 6), float(margin))
    ours, theirs = (np.ascontiguousarray(own, float) for own in frames)
    step = int(moves is None)
    moves = np.eye(4)[None, :3] if moves is None else moves
    indices = np.ascontiguousarray(keys, np.int64), np.ascontiguousarray(groups, np.int64)
    scratch = np.full((len(trees[1].links), 7), -1.0)
    _fill_contacts(
        *trees, ours, theirs, np.array(moves, float, order="C"), *indices, step, float(margin), scratch, slots
    )
    rows, used = np.nonzero(slots[..., 0] < margin)
    found = slots[rows, used]
    return BodyContacts(rows, found[:, 1], found[:, 2].astype(np.int64), found[:, 0], found[:, 3:])


def boxes_round(tree: SphereTree, frames: Floats, first_joint: int = 0) -> Floats:
    """Return (poses, 2, 3) boxes, each round one pose and the next. Joints before `first_joint` are left out."""
    spheres, links, _ = tree
    is_top = np.append(0, np.maximum.accumulate(links[:-1, 1])) <= np.arange(len(links))
    joints, tops = (table[is_top & (links[:, 0] >= first_joint)] for table in (links[:, 0], spheres))
    centres = np.einsum("pnij,nj->pni", frames[:, joints], np.column_stack([tops[:, :3], np.ones(len(tops))]))
    lows, highs = (centres - tops[:, 3:4]).min(axis=1), (centres + tops[:, 3:4]).max(axis=1)
    following = np.minimum(np.arange(len(frames)) + 1, len(frames) - 1)
    return np.stack([np.minimum(lows, lows[following]), np.maximum(highs, highs[following])], axis=1)


@inner
def _nearest(start: Vector, end: Vector) -> tuple[Vector, float]:
    """Return the point of a segment that is nearest to the origin, and how far along it lies, from 0 to 1."""
    offset = subtract(end, start)
    share = min(max(-dot(start, offset) / (dot(offset, offset) + 1e-18), 0.0), 1.0)
    return add_scaled(start, offset, share), share


@kernel
def _fill_contacts(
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
    """Write the closest contact of each pair of poses and each group into `slots`, as gap, share, node and normal.

    `placed` is a cache with a row for each of the second body's spheres: its centre at both ends of the step, and the
    pair of poses for which those were computed.
    """
    for i in range(len(keys)):
        key, other_key = keys[i, 0], keys[i, 1]
        move = min(i, len(moves) - 1)
        a = 0
        # Both trees are stored depth first, and `links[:, 1]` is the node that follows a node's whole subtree.
        while a < len(ours.links):
            joint = ours.links[a, 0]
            centre = row(ours.spheres, a)
            is_leaf = ours.links[a, 1] == a + 1
            start = transform(frames[key], joint, centre)
            end = transform(frames[key + step], joint, centre)
            slot = slots[i, groups[joint]]
            b = len(theirs.links) if groups[joint] < 0 else 0
            is_near = False
            while b < len(theirs.links) and not is_near:
                if placed[b, 6] != i:
                    link = theirs.links[b, 0]
                    centre = row(theirs.spheres, b)
                    placed[b, 6] = i
                    placed[b, 0], placed[b, 1], placed[b, 2] = transform(
                        moves, move, transform(others[other_key], link, centre)
                    )
                    centre = transform(moves, move, transform(others[other_key + step], link, centre))
                    placed[b, 3], placed[b, 4], placed[b, 5] = centre
                later = placed[b, 3], placed[b, 4], placed[b, 5]
                offset, share = _nearest(subtract(start, row(placed, b)), subtract(end, later))
                gap = math.sqrt(dot(offset, offset)) - ours.spheres[a, 3] - theirs.spheres[b, 3]
                if not gap < min(slot[0], margin):
                    b = theirs.links[b, 1]
                    continue
                if theirs.links[b, 1] == b + 1:
                    if is_leaf:
                        slot[0], slot[1], slot[2] = gap, share, a
                        slot[3], slot[4], slot[5] = unit(offset)
                    else:
                        is_near = True
                b += 1
            a = a + 1 if is_near else ours.links[a, 1]
