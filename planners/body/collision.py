"""Test posed spheres against the scenery and each other.

A sphere must keep some clearance, but a body that rests on something, or touches its target, has none there. So
each sphere's *ease* caps what is asked of it: the gap that it had at the start, or a touch at a target, plus a
share of its distance from that place. A hand may thus lie on a table, but must rise as it leaves.

Between two near poses a sphere's centre stays in the ball that has its two places as a diameter, as any arc of less
than a half turn does. So one test of the sphere, grown by that ball, clears all the poses between.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel, new_stack
from ..geometry.queries import nearest_triangle
from ..geometry.scalar import Vector, along, dot, place, row, subtract, unit
from ..geometry.tree import TriangleTree
from .sphere_tree import SphereTree

SLOPE = 0.3
SLOTS = 8  # per joint: the worst contact with scenery from each of six directions, and two with the body
URGENT = 0.1  # of a margin: contacts are ranked by how far they lack this much


class AllowedContacts(NamedTuple):
    rests: Floats  # (poses, nodes, 4): where each sphere starts, and may end, and its gap to the scenery there
    pair_gaps: Floats  # (pairs,): their gaps at the start
    touches: Floats  # (n, 4): targets, and how far a sphere at one may overlap the scenery
    planted: Bools  # (joints,): those that never move, and are not tested against the scenery


class PoseSweep(NamedTuple):
    """One pose, or the move to it from another."""

    frames: Floats
    earlier: Floats
    is_move: bool


class Proximities(NamedTuple):
    """Parallel arrays over the places where a body is near something, ordered by pose."""

    pose: Ints
    node: Ints
    other: Ints  # a triangle, or another node
    is_self: Bools
    gap: Floats
    ease: Floats
    normal: Floats  # away from the other


def find_contacts(
    spheres: SphereTree,
    allowed_contacts: AllowedContacts,
    tree: TriangleTree,
    frames: Floats,
    margin: float,
    self_margin: float,
) -> Proximities:
    """The worst contacts of each joint, for (poses, moments, joints, 3, 4) frames. A pose's moments are pooled."""
    slots = np.full((len(frames), frames.shape[2] * SLOTS, 8), np.inf)
    _scan_each(spheres, allowed_contacts, tree, np.ascontiguousarray(frames), float(margin), float(self_margin), slots)
    poses, used = np.nonzero(slots[:, :, 0] < np.inf)
    found = slots[poses, used]
    node, other = found[:, 1:3].astype(np.int64).T
    return Proximities(poses, node, other, used % SLOTS >= 6, found[:, 3], found[:, 4], found[:, 5:])


@inner
def _note(slots: Floats, slot: int, rank: float, node: int, other: int, gap: float, ease: float, way: Vector) -> None:
    if rank < slots[slot, 0]:
        slots[slot, 0], slots[slot, 1], slots[slot, 2], slots[slot, 3], slots[slot, 4] = (
            rank,
            node,
            other,
            gap,
            ease,
        )
        slots[slot, 5], slots[slot, 6], slots[slot, 7] = unit(way)


@inner
def _distance(a: Vector, b: Vector) -> float:
    return math.sqrt(dot(subtract(a, b), subtract(a, b)))


@inner
def _swept(sweep: PoseSweep, body: SphereTree, node: int) -> tuple[Vector, Vector]:
    """A sphere's centre in the middle of a sweep, and the way from there to where it ends."""
    joint, point = body.links[node, 0], row(body.spheres, node)
    centre, half = place(sweep.frames, joint, point), (0.0, 0.0, 0.0)
    if sweep.is_move:
        half = along(half, subtract(centre, place(sweep.earlier, joint, point)), 0.5)
        centre = subtract(centre, half)
    return centre, half


@inner
def hits_scenery(
    body: SphereTree,
    allowed_contacts: AllowedContacts,
    tree: TriangleTree,
    sweep: PoseSweep,
    margin: float,
    slack: float,
    slots: Floats,
) -> bool:
    """Whether a sphere lacks its eased margin by more than `slack`. Given slots, fills them and says no."""
    spheres, links, _ = body
    rests, _, touches, planted = allowed_contacts
    noting, node = len(slots) > 0, 0
    while node < len(links):
        joint, end = links[node, 0], links[node, 1]
        if planted[joint]:
            node = end
            continue
        (centre, half), radius, is_leaf = _swept(sweep, body, node), spheres[node, 3], end == node + 1
        ease = margin
        if is_leaf:
            for i in range(len(rests)):
                ease = min(ease, rests[i, node, 3] + SLOPE * _distance(centre, row(rests[i], node)))
            for i in range(len(touches)):
                ease = min(ease, SLOPE * max(_distance(centre, row(touches, i)) - radius, 0.0) - touches[i, 3])
        within = max(radius + (margin if noting else ease) - slack, 0.0) + math.sqrt(dot(half, half))
        triangle, way = nearest_triangle(tree, centre, within, not (noting and is_leaf))
        if triangle >= 0 and is_leaf:
            if not noting:
                return True
            x, y, z = abs(way[0]), abs(way[1]), abs(way[2])
            side = int(way[0] > 0) if x > max(y, z) else 2 + int(way[1] > 0) if y > z else 4 + int(way[2] > 0)
            gap = math.sqrt(dot(way, way)) - radius
            _note(slots, SLOTS * joint + side, gap - min(ease, URGENT * margin), node, triangle, gap, ease, way)
        node = end if triangle < 0 else node + 1
    return False


@inner
def hits_itself(
    body: SphereTree, allowed_contacts: AllowedContacts, sweep: PoseSweep, margin: float, slack: float, slots: Floats
) -> bool:
    """As `hits_scenery`, between parts of the body."""
    spheres, links, pairs = body
    stack, noting = new_stack(), len(slots) > 0
    placed, centre, half = -1, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if a != placed:  # pairs are sorted, and nearly all are far apart
            placed, (centre, half) = a, _swept(sweep, body, a)
        other, other_half = _swept(sweep, body, b)
        way, stray = subtract(centre, other), _distance(half, other_half) if sweep.is_move else 0.0
        if dot(way, way) > (spheres[a, 4] + spheres[b, 4] + margin + stray) ** 2:
            continue
        ease = min(margin, allowed_contacts.pair_gaps[pair])
        stack[0], stack[1], top = a, b, 2
        while top:
            top -= 2
            a, b = stack[top], stack[top + 1]
            (own, own_half), (other, other_half) = _swept(sweep, body, a), _swept(sweep, body, b)
            way, stray = subtract(own, other), _distance(own_half, other_half) if sweep.is_move else 0.0
            gap = math.sqrt(dot(way, way)) - spheres[a, 4] - spheres[b, 4] - stray
            if gap >= (margin if noting else ease) - slack:
                continue
            a_is_leaf, b_is_leaf = links[a, 1] == a + 1, links[b, 1] == b + 1
            if a_is_leaf and b_is_leaf:
                if not noting:
                    return True
                _note(
                    slots,
                    SLOTS * links[a, 0] + 6 + links[b, 0] % 2,
                    gap - min(ease, URGENT * margin),
                    a,
                    b,
                    gap,
                    ease,
                    way,
                )
                continue
            split_a = b_is_leaf or (not a_is_leaf and spheres[a, 4] > spheres[b, 4])
            parent = a if split_a else b
            child = parent + 1
            while child < links[parent, 1]:
                stack[top], stack[top + 1] = child if split_a else a, b if split_a else child
                top, child = top + 2, links[child, 1]
    return False


@kernel
def _scan_each(
    body: SphereTree,
    allowed_contacts: AllowedContacts,
    tree: TriangleTree,
    frames: Floats,
    margin: float,
    self_margin: float,
    slots: Floats,
) -> None:
    for i in range(frames.shape[0]):
        for moment in range(frames.shape[1]):
            pose = PoseSweep(frames[i, moment], frames[i, moment], i < 0)
            hits_scenery(body, allowed_contacts, tree, pose, margin, 0.0, slots[i])
            hits_itself(body, allowed_contacts, pose, self_margin, 0.0, slots[i])
