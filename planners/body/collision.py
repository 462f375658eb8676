"""Test a posed body's collision spheres against the scenery and against each other.

A sphere should keep a margin of clearance, but a body that rests on something, or touches its target, has none there.
So a sphere's *required gap* is the margin, capped by the gap that the sphere has in a resting pose or at a target,
plus a share of its distance from that place. A hand may thus lie on a table, but must rise as it leaves.

Between two near poses a sphere's centre stays in the ball that has its two positions as a diameter, as any arc of
less than a half turn does. So one test of the sphere, grown by that ball, clears all the poses between.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel, new_stack
from ..geometry.queries import nearest_triangle
from ..geometry.scalar import Vector, add_scaled, dot, row, subtract, transform, unit
from ..geometry.tree import TriangleTree
from .sphere_tree import SphereTree

GAP_SLOPE = 0.3  # metres of gap that are required for each metre from a resting contact or a target (tuned)
SLOTS = 8  # proximities kept for each joint: the worst with scenery from each of six directions, and two with the body
RANKING_SHARE = 0.1  # of the margin; proximities are ranked by how far they fall short of this much (tuned)
SCENERY_SLOTS = 6  # the first slots of a joint, which are those for the scenery


class AllowedContacts(NamedTuple):
    """The places at which a body may touch the scenery or itself without that counting as a collision."""

    resting_gaps: (
        Floats  # (poses, nodes, 4): each sphere's centre in each resting pose, and its gap to the scenery there
    )
    pair_gaps: Floats  # (pairs,): the gap of each pair of `SphereTree.pairs` in a resting pose
    targets: Floats  # (n, 4): each target, and how far a sphere at it may overlap the scenery
    unchecked: Bools  # (joints,): the joints that are not tested against the scenery, such as those that never move


class PoseSweep(NamedTuple):
    """A single pose to test, or the motion to that pose from an earlier one."""

    frames: Floats  # (joints, 3, 4)
    earlier: Floats  # (joints, 3, 4), read only for a motion
    is_move: bool


class Proximities(NamedTuple):
    """The spheres of a body that are near something, as arrays with one entry for each, ordered by pose."""

    pose: Ints  # the index of the pose
    node: Ints  # the sphere, as a node of the `SphereTree`
    other: Ints  # what it is near: a triangle of the scenery, or another node
    is_self: Bools  # whether `other` is a node
    gap: Floats  # metres between the two, negative where they overlap
    required_gap: Floats  # metres of gap that are required here: the margin, or less near an allowed contact
    normal: Floats  # (n, 3) unit vectors from the other toward the sphere


def find_proximities(
    spheres: SphereTree,
    allowed_contacts: AllowedContacts,
    tree: TriangleTree,
    frames: Floats,
    margin: float,
    self_margin: float,
) -> Proximities:
    """Find each joint's worst proximities in (poses, moments, joints, 3, 4) frames.

    Scenery is reported within `margin` metres, and the body itself within `self_margin`. The moments of one pose are
    pooled, so that a caller can cover a short stretch of time with one result.
    """
    slots = np.full((len(frames), frames.shape[2] * SLOTS, 8), np.inf)
    _scan_each(spheres, allowed_contacts, tree, np.ascontiguousarray(frames), float(margin), float(self_margin), slots)
    poses, used = np.nonzero(slots[:, :, 0] < np.inf)
    found = slots[poses, used]
    node, other = found[:, 1:3].astype(np.int64).T
    return Proximities(poses, node, other, used % SLOTS >= SCENERY_SLOTS, found[:, 3], found[:, 4], found[:, 5:])


@inner
def _record(
    slots: Floats, slot: int, rank: float, node: int, other: int, gap: float, required: float, separation: Vector
) -> None:
    """Store a proximity in a slot, unless the slot already holds one of a lower rank, which is a worse one."""
    if rank < slots[slot, 0]:
        slots[slot, 0], slots[slot, 1], slots[slot, 2] = rank, node, other
        slots[slot, 3], slots[slot, 4] = gap, required
        slots[slot, 5], slots[slot, 6], slots[slot, 7] = unit(separation)


@inner
def _distance(a: Vector, b: Vector) -> float:
    return math.sqrt(dot(subtract(a, b), subtract(a, b)))


@inner
def _swept(sweep: PoseSweep, body: SphereTree, node: int) -> tuple[Vector, Vector]:
    """Return a sphere's centre halfway through a sweep, and the vector from there to where it ends."""
    joint, point = body.links[node, 0], row(body.spheres, node)
    centre = transform(sweep.frames, joint, point)
    half = (0.0, 0.0, 0.0)
    if sweep.is_move:
        half = add_scaled(half, subtract(centre, transform(sweep.earlier, joint, point)), 0.5)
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
    """Tell whether any sphere falls short of its required gap to the scenery by more than `slack` metres.

    If `slots` has rows, record the proximities within `margin` there instead, and return False.
    """
    spheres, links, _ = body
    resting_gaps, _, targets, unchecked = allowed_contacts
    is_recording, node = len(slots) > 0, 0
    while node < len(links):
        joint, end = links[node, 0], links[node, 1]
        if unchecked[joint]:
            node = end
            continue
        centre, half = _swept(sweep, body, node)
        radius = spheres[node, 3]
        is_leaf = end == node + 1
        required = margin
        if is_leaf:
            for i in range(len(resting_gaps)):
                from_rest = _distance(centre, row(resting_gaps[i], node))
                required = min(required, resting_gaps[i, node, 3] + GAP_SLOPE * from_rest)
            for i in range(len(targets)):
                from_target = max(_distance(centre, row(targets, i)) - radius, 0.0)
                required = min(required, GAP_SLOPE * from_target - targets[i, 3])
        within = max(radius + (margin if is_recording else required) - slack, 0.0) + math.sqrt(dot(half, half))
        triangle, separation = nearest_triangle(tree, centre, within, not (is_recording and is_leaf))
        if triangle >= 0 and is_leaf:
            if not is_recording:
                return True
            x, y, z = abs(separation[0]), abs(separation[1]), abs(separation[2])
            if x > max(y, z):
                side = int(separation[0] > 0)
            elif y > z:
                side = 2 + int(separation[1] > 0)
            else:
                side = 4 + int(separation[2] > 0)
            gap = math.sqrt(dot(separation, separation)) - radius
            rank = gap - min(required, RANKING_SHARE * margin)
            _record(slots, SLOTS * joint + side, rank, node, triangle, gap, required, separation)
        node = end if triangle < 0 else node + 1
    return False


@inner
def hits_itself(
    body: SphereTree, allowed_contacts: AllowedContacts, sweep: PoseSweep, margin: float, slack: float, slots: Floats
) -> bool:
    """Tell whether two parts of the body fall short of their required gap by more than `slack` metres.

    If `slots` has rows, record the proximities within `margin` there instead, and return False.
    """
    spheres, links, pairs = body
    stack, is_recording = new_stack(), len(slots) > 0
    placed, centre, half = -1, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if a != placed:  # pairs are sorted, and nearly all are far apart
            placed, (centre, half) = a, _swept(sweep, body, a)
        other, other_half = _swept(sweep, body, b)
        separation = subtract(centre, other)
        relative_travel = _distance(half, other_half) if sweep.is_move else 0.0
        if dot(separation, separation) > (spheres[a, 4] + spheres[b, 4] + margin + relative_travel) ** 2:
            continue
        required = min(margin, allowed_contacts.pair_gaps[pair])
        stack[0], stack[1], top = a, b, 2
        while top:
            top -= 2
            a, b = stack[top], stack[top + 1]
            (own, own_half), (other, other_half) = _swept(sweep, body, a), _swept(sweep, body, b)
            separation = subtract(own, other)
            relative_travel = _distance(own_half, other_half) if sweep.is_move else 0.0
            gap = math.sqrt(dot(separation, separation)) - spheres[a, 4] - spheres[b, 4] - relative_travel
            if gap >= (margin if is_recording else required) - slack:
                continue
            a_is_leaf, b_is_leaf = links[a, 1] == a + 1, links[b, 1] == b + 1
            if a_is_leaf and b_is_leaf:
                if not is_recording:
                    return True
                slot = SLOTS * links[a, 0] + SCENERY_SLOTS + links[b, 0] % 2
                _record(slots, slot, gap - min(required, RANKING_SHARE * margin), a, b, gap, required, separation)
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
    """Record the proximities of each pose in its rows of `slots`."""
    for i in range(frames.shape[0]):
        for moment in range(frames.shape[1]):
            sweep = PoseSweep(frames[i, moment], frames[i, moment], i < 0)  # False, but not as a literal type
            hits_scenery(body, allowed_contacts, tree, sweep, margin, 0.0, slots[i])
            hits_itself(body, allowed_contacts, sweep, self_margin, 0.0, slots[i])
