"""A body's spheres in a hierarchy of bounding spheres, with the pairs of parts that can meet."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import length
from .load import Load
from .roles import SIDES
from .shapes import CollisionSpheres
from .skeleton import Skeleton

BRANCHING = 4  # the most leaves directly under one node (tuned)
# Metres in an adult, added to a load's radii against the body, whose own radii allow for soft flesh (tuned).
LOAD_PADDING = 0.005
HAND_CENTRE = 0.085  # metres in an adult from the wrist to the centre of the hand's bounding sphere (tuned)
FINGER_PADDING = 1.05  # the factor on a finger's length in that sphere's radius (tuned)
ELBOW_START = 0.65  # of the upper arm's length; only spheres beyond it are tested against the body (tuned)
ELBOW_SHRINK = 0.7  # the factor on those spheres' radii against the body, as flesh gives way (tuned)


class SphereTree(NamedTuple):
    """A forest of bounding spheres over a body's collision spheres, stored in depth-first order.

    A node's descendants follow it directly, up to but not including its `end`.
    """

    spheres: Floats  # (nodes, 5): as in `CollisionSpheres`, each in its joint's frame
    links: Ints  # (nodes, 2): the joint, the end
    pairs: Ints  # (pairs, 2): the root nodes that are tested against each other, sorted

    @property
    def is_leaf(self) -> Bools:
        return self.links[:, 1] == np.arange(len(self.links)) + 1

    def pair_gaps(self, frames: Floats) -> Floats:
        """Return for each of the `pairs` the least gap between their leaves in one pose."""
        spheres, links, pairs = self
        leaves = np.flatnonzero(self.is_leaf)
        centres = rotations.transform(frames[links[leaves, 0]], spheres[leaves, :3])
        radii = spheres[leaves, 4]
        tops = np.unique(pairs)
        spans = dict(zip(tops.tolist(), map(slice, *np.searchsorted(leaves, [tops, links[tops, 1]])), strict=True))
        gaps = cdist(centres, centres) - radii - radii[:, None]
        return np.array([gaps[spans[a], spans[b]].min() for a, b in pairs.tolist()])


class _SphereTreeBuilder:
    """The nodes of a `SphereTree` that is being built."""

    def __init__(self, skeleton: Skeleton, shapes: CollisionSpheres) -> None:
        self.skeleton, self.shapes = skeleton, shapes
        self.spheres: list[Floats] = []
        self.links: list[list[int]] = []

    def append(self, joint: int, sphere: Floats) -> int:
        """Append a node with no descendants yet, and return its index."""
        self.spheres.append(sphere)
        self.links.append([joint, len(self.links) + 1])
        return len(self.links) - 1

    def add(self, joint: int, spheres: Floats) -> list[int]:
        """Add a subtree over some spheres of one joint. Return its root in a list, which is empty without spheres."""
        if len(spheres) < 2:
            return [self.append(joint, sphere) for sphere in spheres]
        centres, radii = spheres[:, :3], spheres[:, 3:4]
        centre = ((centres - radii).min(axis=0) + (centres + radii).max(axis=0)) / 2
        node = self.append(joint, np.append(centre, (length(centres - centre)[:, None] + spheres[:, 3:]).max(axis=0)))
        order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
        for part in np.array_split(order, 2 if len(order) > BRANCHING else len(order)):
            self.add(joint, spheres[part])
        self.links[node][1] = len(self.links)
        return [node]

    def spheres_of(self, joint: int) -> Floats:
        return self.shapes.spheres[self.shapes.joints == joint]

    def add_hand(self, side: str) -> list[int]:
        """Add a hand under one sphere that bounds it however the fingers bend. Return its root as `add` does."""
        skeleton = self.skeleton
        joints = self.skeleton.hand_joints(side)
        hand, origins = joints[0], skeleton.rest[:, :, 3]
        if not any(len(self.spheres_of(joint)) for joint in joints):
            return []
        centre = np.array([0, 0, HAND_CENTRE * skeleton.size])
        radius = (length(self.spheres_of(hand)[:, :3] - centre) + self.spheres_of(hand)[:, 3]).max(initial=0)
        furthest: dict[int, float] = {}
        for joint in joints[1:]:
            parent = skeleton.parents[joint]
            since = rotations.transform(skeleton.rest[hand], centre) if parent == hand else origins[parent]
            furthest[joint] = furthest.get(parent, 0.0) + FINGER_PADDING * float(length(origins[joint] - since))
            radius = max(
                radius,
                furthest[joint] + (length(self.spheres_of(joint)[:, :3]) + self.spheres_of(joint)[:, 3]).max(initial=0),
            )
        node = self.append(hand, np.append(centre, [radius, radius]))
        for joint in joints:
            self.add(joint, self.spheres_of(joint))
        self.links[node][1] = len(self.links)
        return [node]


def load_spheres(skeleton: Skeleton, load: Load) -> Floats:
    """Return a load's (n, 5) collision spheres, in the frame of the first hand that holds it."""
    spheres = load.solid.shapes[0]
    centres = rotations.transform(load.offsets[load.sides[0]], spheres[:, :3])
    return np.column_stack([centres, spheres[:, 3], spheres[:, 3] + LOAD_PADDING * skeleton.size])


def build_sphere_tree(skeleton: Skeleton, shapes: CollisionSpheres, loads: Sequence[Load] = ()) -> SphereTree:
    """Build the tree for a body's own spheres and those of its loads.

    Parts that share a joint always touch, so they are not paired: only the joint limits keep them apart.
    """
    nodes = _SphereTreeBuilder(skeleton, shapes)
    index = skeleton.index

    def add(*prefixes: str) -> list[int]:
        return [
            n
            for prefix in prefixes
            for joint in skeleton.named(prefix)
            for n in nodes.add(joint, nodes.spheres_of(joint))
        ]

    forearms, elbows = {}, {}
    for side in SIDES:  # hands first, as they are the likeliest to hit something
        forearms[side] = nodes.add_hand(side) + add(f"forearm.{side}")
        joint = index[f"upper_arm.{side}"]
        spheres = nodes.spheres_of(joint)
        far = spheres[:, 2] > ELBOW_START * skeleton.span(f"upper_arm.{side}", f"forearm.{side}")
        elbows[side] = nodes.add(joint, spheres[far] * (1, 1, 1, 1, ELBOW_SHRINK))
        nodes.add(joint, spheres[~far])
    head, trunk = add("head"), add("hips", "spine", "neck")
    clavicles = {side: add(f"clavicle.{side}") for side in SIDES}
    thighs = add("thigh")
    shins = {side: add(f"shin.{side}", f"foot.{side}", f"toe.{side}") for side in SIDES}
    legs = thighs + shins["L"] + shins["R"]
    pairs = [
        *product(forearms["L"] + elbows["L"], forearms["R"] + elbows["R"]),
        *product(shins["L"], shins["R"]),
    ]
    pairs += product(head, legs)
    for side, other in zip(SIDES, reversed(SIDES), strict=True):
        pairs += product(forearms[side] + elbows[side], head + trunk + legs + clavicles[other])
        pairs += product(forearms[side], clavicles[side])
    others = head + trunk + legs + [node for side in SIDES for node in forearms[side] + elbows[side] + clavicles[side]]
    for load in loads:
        hands = [index[f"hand.{side}"] for side in load.sides]
        spheres = load_spheres(skeleton, load)
        held = nodes.add(hands[0], spheres)
        pairs += product(held, (node for node in others if nodes.links[node][0] not in hands))
        others = others + held
    return SphereTree(
        np.array(nodes.spheres),
        np.array(nodes.links, np.int64),
        np.array(sorted(pairs), np.int64).reshape(-1, 2),
    )
