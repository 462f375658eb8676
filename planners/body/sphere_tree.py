"""A body's spheres in a hierarchy of bounding spheres, with the pairs of parts that can meet."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import length
from .load import Load
from .roles import SIDES
from .shapes import CollisionSpheres
from .skeleton import Skeleton

BRANCHING = 4
HARD = 0.005  # metres in an adult that are added to a load's radii against the body, whose own allow for soft flesh


class SphereTree(NamedTuple):
    """Nodes in depth-first order: a node's descendants follow it, up to its `end`."""

    spheres: Floats  # (nodes, 5), as in `CollisionSpheres`
    links: Ints  # (nodes, 2): the joint, the end
    pairs: Ints  # (pairs, 2): top nodes that must stay apart

    @property
    def is_leaf(self) -> Bools:
        return self.links[:, 1] == np.arange(len(self.links)) + 1


class _Nodes:
    def __init__(self, skeleton: Skeleton, shapes: CollisionSpheres) -> None:
        self.skeleton, self.shapes = skeleton, shapes
        self.spheres: list[Floats] = []
        self.links: list[list[int]] = []

    def open(self, joint: int, sphere: Floats) -> int:
        self.spheres.append(sphere)
        self.links.append([joint, len(self.links) + 1])
        return len(self.links) - 1

    def add(self, joint: int, spheres: Floats) -> list[int]:
        """Add one joint's spheres. Gives the top node, if there are any."""
        if len(spheres) < 2:
            return [self.open(joint, sphere) for sphere in spheres]
        centres, radii = spheres[:, :3], spheres[:, 3:4]
        centre = ((centres - radii).min(axis=0) + (centres + radii).max(axis=0)) / 2
        node = self.open(joint, np.append(centre, (length(centres - centre)[:, None] + spheres[:, 3:]).max(axis=0)))
        order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
        for part in np.array_split(order, 2 if len(order) > BRANCHING else len(order)):
            self.add(joint, spheres[part])
        self.links[node][1] = len(self.links)
        return [node]

    def of(self, joint: int) -> Floats:
        return self.shapes.spheres[self.shapes.joints == joint]

    def add_hand(self, side: str) -> list[int]:
        """One bound holds the palm, and the fingers however they bend."""
        skeleton, joints = self.skeleton, self.skeleton.hand_joints(side)
        hand, origins = joints[0], skeleton.rest[:, :, 3]
        if not any(len(self.of(joint)) for joint in joints):
            return []
        centre = np.array([0, 0, 0.085 * skeleton.size])
        radius = (length(self.of(hand)[:, :3] - centre) + self.of(hand)[:, 3]).max(initial=0)
        furthest: dict[int, float] = {}
        for joint in joints[1:]:
            parent = skeleton.parents[joint]
            since = rotations.place(skeleton.rest[hand], centre) if parent == hand else origins[parent]
            furthest[joint] = furthest.get(parent, 0.0) + 1.05 * float(length(origins[joint] - since))
            radius = max(
                radius, furthest[joint] + (length(self.of(joint)[:, :3]) + self.of(joint)[:, 3]).max(initial=0)
            )
        node = self.open(hand, np.append(centre, [radius, radius]))
        for joint in joints:
            self.add(joint, self.of(joint))
        self.links[node][1] = len(self.links)
        return [node]


def load_spheres(skeleton: Skeleton, load: Load) -> Floats:
    """(n, 5), in the frame of the hand that it rides."""
    spheres = load.solid.shapes[0]
    centres = rotations.place(load.offsets[load.sides[0]], spheres[:, :3])
    return np.column_stack([centres, spheres[:, 3], spheres[:, 3] + HARD * skeleton.size])


def build_sphere_tree(skeleton: Skeleton, shapes: CollisionSpheres, loads: Sequence[Load] = ()) -> SphereTree:
    """Parts that share a joint always touch, so only the limits keep those apart."""
    nodes, index = _Nodes(skeleton, shapes), skeleton.index

    def add(*prefixes: str) -> list[int]:
        return [n for prefix in prefixes for joint in skeleton.named(prefix) for n in nodes.add(joint, nodes.of(joint))]

    forearms, elbows = {}, {}
    for side in SIDES:  # hands first, as they are the likeliest to hit something
        forearms[side] = nodes.add_hand(side) + add(f"forearm.{side}")
        joint = index[f"upper_arm.{side}"]
        spheres = nodes.of(joint)
        far = spheres[:, 2] > 0.65 * skeleton.span(f"upper_arm.{side}", f"forearm.{side}")
        elbows[side] = nodes.add(joint, spheres[far] * (1, 1, 1, 1, 0.7))  # the armpit's flesh gives way
        nodes.add(joint, spheres[~far])
    head, trunk = add("head"), add("hips", "spine", "neck")
    clavicles = {side: add(f"clavicle.{side}") for side in SIDES}
    thighs, shins = add("thigh"), {side: add(f"shin.{side}", f"foot.{side}", f"toe.{side}") for side in SIDES}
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
        hands, spheres = [index[f"hand.{side}"] for side in load.sides], load_spheres(skeleton, load)
        held = nodes.add(hands[0], spheres)
        pairs += product(held, (node for node in others if nodes.links[node][0] not in hands))
        others = others + held
    return SphereTree(
        np.array(nodes.spheres),
        np.array(nodes.links, np.int64),
        np.array(sorted(pairs), np.int64).reshape(-1, 2),
    )
