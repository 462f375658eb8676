"""Estimate what a grip will cost after the pick-up: while the prop is carried, and where it is put down.

A prop stays the same way up, so the grip fixes how the hand is tilted for the whole task. Only its yaw is free.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, yaw_matrix, yaw_of
from ..locomotion.destinations import ground_under
from .handles import HandleKind, handle_of
from .placements import TURNS, Placements
from .strain import awkwardness, hindrance

# Where a prop may go if no destination is known: metres in an adult over the floor, and the weight of that case.
# The first is an ordinary table. The second keeps a high shelf possible (tuned).
ASSUMED_PLACES = ((0.75, 1.5), (1.55, 0.55))
PLACES_FOR_BAG = ((0.75, 0.25),)  # the same for what hangs from its handle, which seldom goes high (tuned)
PLACES_FOR_BOTH_HANDS = ((0.75, 1.0),)  # and for what takes both hands (tuned)
HIGHEST_WRIST = 0.17  # metres in an adult over a prop's base, up to which the hand fits between two shelves (tuned)
HEADROOM_COST = 35.0  # cost of each metre by which the wrist is higher than both that and the prop (tuned)
# Metres in an adult by which one wrist is ahead of the pelvis at a put-down, and two. A prop between the hands keeps
# the body further from a table (tuned).
ASSUMED_DISTANCES = 0.36, 0.58
ASSUMED_ASIDE = 0.16  # metres in an adult by which a single wrist is to its own side (tuned)
HAND_YAWS = np.radians([-25, 10, 45])  # the turns toward the other side in which a single hand is imagined (tuned)
HEIGHT_STEP = 0.04  # metres in an adult within which hands that are tilted alike share one estimate (tuned)
TILT_STEP = 0.1  # radians within which they count as tilted alike (tuned)


@dataclass(frozen=True, eq=False)
class DestinationPoses:
    """The frames in which a prop may be put down at its destination, and the scenery round them."""

    scenery: Scenery
    placements: Placements


def later_costs(space: BodySpace, prop: Prop, hands: dict[str, Floats], destination: DestinationPoses | None) -> Floats:
    """Return the cost of the rest of the task for each of n grasps, given (n, 3, 4) hand frames by side."""
    if destination is None:
        handle = handle_of(prop, space.size) if len(hands) == 1 else None
        hangs = handle is not None and handle.kind is HandleKind.TOP
        places = PLACES_FOR_BOTH_HANDS if len(hands) > 1 else PLACES_FOR_BAG if hangs else ASSUMED_PLACES
        costs = np.sum([weight * _at_height(space, prop, hands, at * space.size) for at, weight in places], axis=0)
        tops = np.max([frames[:, 2, 3] for frames in hands.values()], axis=0) - prop.base[2]
        over = tops - max(prop.height, HIGHEST_WRIST * space.size)
        return np.asarray(
            costs + (handle is None and len(hands) == 1) * HEADROOM_COST * np.maximum(over, 0) / space.size
        )
    size, placements = space.size, destination.placements
    around = placements.spot + 0.7 * size * ahead_of(TURNS[::2]) + 0.1 * size * Z
    floors, found = ground_under(destination.scenery.tree, around, size)
    height = placements.spot[2] - (floors[found, 2].min() if found.any() else placements.spot[2] - size)
    moves = rotations.compose(placements.frames[:: 1 + len(placements.frames) // 10], rotations.inverse(prop.frame))
    there = {side: rotations.compose(moves[:, None], frames).reshape(-1, 3, 4) for side, frames in hands.items()}
    hindered = hindrance(destination.scenery.tree, there, size).reshape(len(moves), -1).min(axis=0)
    return ASSUMED_PLACES[0][1] * _at_height(space, prop, hands, float(height)) + hindered


def _at_height(space: BodySpace, prop: Prop, hands: dict[str, Floats], height: float) -> Floats:
    """Return how awkward each grasp is with the prop's base some metres over the floor, in front and in open space."""
    size, yaw = space.size, float(yaw_of(-space.stance.heading[:, 1]))
    mirror = float(np.mean([MIRRORS[side] for side in hands]))
    wrists = np.mean([frames[..., 3] for frames in hands.values()], axis=0)
    spot = space.start_frames[0, :, 3] + size * (
        ASSUMED_DISTANCES[len(hands) - 1] * ahead_of(yaw) + mirror * ASSUMED_ASIDE * left_of(yaw)
    )
    floor = space.start_frames[:, 2, 3].min()
    places = spot * (1, 1, 0) + np.outer(floor + height + wrists[:, 2] - prop.base[2], Z)
    first = next(iter(hands.values()))
    likeness = np.column_stack([first[:, 2, :3] / TILT_STEP, places[:, 2] / (HEIGHT_STEP * size)]).round()
    if mirror:
        _, kept, alike = np.unique(likeness + 0.0, axis=0, return_index=True, return_inverse=True)
        # The hand's heading is a mean of its fingers, its palm and its thumb, so that it has one however it is tilted.
        turns = yaw - mirror * HAND_YAWS[:, None] - yaw_of(first[kept, :, :3] @ (0.5 * mirror, -0.4, 1))
    else:
        kept = alike = np.arange(len(first))
        turns = yaw + np.pi / 2 - yaw_of(hands["L"][..., 3] - hands["R"][..., 3])[None]
    turned = yaw_matrix(turns)
    moves = rotations.frame(turned, places[kept] - rotations.rotate(turned, wrists[kept]))
    there = {side: rotations.compose(moves, frames[kept]).reshape(-1, 3, 4) for side, frames in hands.items()}
    costs = awkwardness(replace(space, tree=Scenery([]).tree), there).reshape(turns.shape)
    return np.asarray(costs.min(axis=0)[alike.ravel()])
