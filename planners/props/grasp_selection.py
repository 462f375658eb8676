"""Choose among the grips that a prop offers: the easiest that holds, and is free where it starts and where it goes."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.prop import Prop
from ..body.roles import SIDE_WORDS, SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, turned, yaw_of
from ..locomotion.destinations import ground_under
from ..progress import Progress
from . import grasp_candidates as offering
from .edges import by_the_edge
from .fingertips import from_above
from .grasp_candidates import GraspCandidates
from .grips import Grip, take_up
from .hand import HandModel, hand_of
from .placements import TURNS, Placements
from .strain import LIMB, awkwardness, hindrance

BATCH, MOST_BATCHES = 10, 14
HOLDING = 0.6  # what even a good grip's own cost comes to, by which an offer is expected to get dearer
HOPELESS = 9.0
OTHER_HAND = 0.25  # the cost of the left, all else being equal
PALMS_ON_FLAT = 1.0  # the cost of flat hands on what is so low that only their lower fingers touch it
STEEP = 0.7  # the cost of a hand that points straight down, when it may have to go anywhere
ONE_HAND = 4.0  # kg in an adult: what is heavier is taken with both, if there is a choice
BY_ONE_EDGE = 1.5  # kg in an adult: what is heavier cannot be held level by one edge
BY_EDGES = 0.13  # metres in an adult: what is higher is only taken by its edges if the palms find no sides
FLAT = 0.06  # metres in an adult: the palms find no hold on the sides of what is lower
WITHIN_REACH = 0.5  # metres in an adult ahead of the pelvis, at which a far destination is imagined


@dataclass(frozen=True, eq=False)
class DestinationPoses:
    scenery: Scenery  # round it
    placings: Placements


def hands_of(body: Body) -> dict[str, HandModel]:
    hands = {side: hand_of(body.bare, side) for side in SIDES}
    if bare := next((side for side, hand in hands.items() if not len(hand.radii)), None):
        raise PlanError("unsupported_rig", f"The {SIDE_WORDS[bare]} hand has no skin to hold anything with.")
    return hands


def require_free(body: Body, hand: str, prop: Prop) -> list[str]:
    """The sides that may be used, the right first."""
    free = [side for side in SIDES[::-1] if body.load_in(side) is None]
    sides = free if hand == "auto" else list(SIDES if hand == "both" else hand)
    for side in sides or SIDES:
        if load := body.load_in(side):
            advice = "use the other hand" if free and hand != "both" else "use the other hand alone" * bool(free)
            text = f"The {SIDE_WORDS[side]} hand is full: it holds '{load.name}'. Put that down first"
            raise PlanError("bad_input", f"{text}, or {advice}." if advice else f"{text}.", prop.centre)
    return sides


def offers_to(body: Body, prop: Prop, hand: str, marker: Floats | None = None) -> list[GraspCandidates]:
    """Return the offers for each way of using the hands that is allowed and has any, the likeliest way first."""
    hands, sides, prop = hands_of(body), require_free(body, hand, prop), prop.alone
    alone = [side for side in sides if body.is_free(side)] or sides  # a hand with gear in it is the last resort
    if marker is not None:
        return [offering.at_marker(hands[side], marker) for side in alone]
    single = [] if hand == "both" else [offering.for_one_hand(hands[side], prop) for side in alone]
    found = [offers for offers in single if len(offers.kinds)]
    found += [offers for side in alone * bool(single) for offers in from_above(hands[side], prop)]
    paired = offering.for_two_hands(hands, prop, offering.bearings(prop)[0])
    size, width = body.skeleton.size, offering.bearings(prop)[1].min()
    pairs, is_broad = [paired] * bool(len(paired.kinds)), width > 0.8 * hands["R"].mouth[1]
    is_low = prop.height < BY_EDGES * size
    if is_broad and is_low and prop.mass < BY_ONE_EDGE * size**3:
        found += [offers for side in alone * bool(single) for offers in by_the_edge({side: hands[side]}, prop)]
    if is_broad and (is_low or not pairs):
        edges = by_the_edge(hands, prop)
        dearer = [replace(offers, costs=offers.costs + PALMS_ON_FLAT) for offers in pairs]
        pairs = [*edges, *dearer] if prop.height < FLAT * size else [*pairs, *edges]
    if len(sides) == 2:
        is_flat = is_broad and (prop.height < FLAT * size or width > max(2 * prop.height, 0.2 * size))
        needs_both = is_flat or prop.mass > ONE_HAND * size**3
        found = [*pairs, *found] if needs_both and len(alone) == 2 else [*found, *pairs]
    return found


def ranked(
    space: BodySpace,
    tree: TriangleTree,
    prop: Prop,
    offers: list[GraspCandidates],
    destination: DestinationPoses | None,
    progress: Progress,
    frees_base: bool = True,
) -> Iterator[Grip]:
    """Distinct free grips, the best first. Fingers are closed only for as many offers as it takes to know the next.

    `tree` is of the scenery without the prop.
    """
    hands, rows = hands_of(space.body), []
    for number, some in enumerate(offers):
        costs = some.costs + awkwardness(space, some.hands) + hindrance(tree, some.hands, space.size, LIMB[:3])
        costs += OTHER_HAND * ("R" not in some.hands) + 2.0 * (len(some.hands) != len(offers[0].hands))
        costs += (
            frees_base * _anywhere(some) if destination is None else _at_destination(space, prop, some, destination)
        )
        rows += [(cost, number, index) for index, cost in enumerate(costs.tolist())]
    rows.sort()
    rows = [row for row in rows if row[0] < rows[0][0] + HOPELESS][: BATCH * MOST_BATCHES]
    ready: list[tuple[float, int, Grip]] = []
    given: list[Grip] = []
    numbers = count()
    while rows or ready:
        if ready and (not rows or ready[0][0] < rows[0][0] + HOLDING):
            grip = heapq.heappop(ready)[2]
            if not any(grip.is_like(other, space.size) for other in given):
                given.append(grip)
                yield grip
            continue
        progress.tick()
        batch = [row for row in rows if row[1] == rows[0][1]][:BATCH]
        rows = [row for row in rows if row not in batch]
        for index, grip in take_up(
            hands, prop, offers[batch[0][1]].only(np.array([row[2] for row in batch])), frees_base
        ):
            if grip.room(hands, tree, prop.frame[None])[0] > 0 and is_free_at(grip, hands, destination):
                cost = grip.cost + batch[index][0]
                heapq.heappush(ready, (cost, next(numbers), replace(grip, cost=cost)))


def is_free_at(grip: Grip, hands: dict[str, HandModel], destination: DestinationPoses | None) -> bool:
    if destination is None:
        return True
    tree, frames = destination.scenery.tree, destination.placings.frames
    hindered = hindrance(tree, grip.hands(frames), hands["R"].size, LIMB[2:])
    return bool(((grip.room(hands, tree, frames) > 0) & (hindered < 1.5)).any())


def in_the_way(scenery: Scenery, offers: list[GraspCandidates], size: float) -> str | None:
    """Return the obstacle that most of the hands would touch. What they are merely above, as a table, comes last."""
    palms = np.vstack([rotations.place(frames, 0.09 * size * Z) for some in offers for frames in some.hands.values()])
    hits = queries.nearest(scenery.tree, palms, 0.07 * size)
    owners = scenery.tree.owners[hits.triangle[hits.found]]
    is_under = rotations.unit(palms - hits.point)[hits.found, 2] > 0.9
    return scenery.obstacles[np.bincount(owners, 1 - 0.95 * is_under).argmax()].name if len(owners) else None


def _anywhere(offers: GraspCandidates) -> Floats:
    """With no destination known: a hand that points down suits low places only, and a level one suits all."""
    return np.asarray(STEEP * np.mean([frames[:, 2, 2] ** 2 for frames in offers.hands.values()], axis=0))


def _at_destination(space: BodySpace, prop: Prop, offers: GraspCandidates, destination: DestinationPoses) -> Floats:
    """How awkward each would be at the destination's height, turned as suits it, and how hindered it is there."""
    size, placings, heading = space.size, destination.placings, space.stance.heading
    yaw, pelvis = float(yaw_of(-heading[:, 1])), space.start_frames[0, :, 3]
    around = placings.spot + 0.7 * size * ahead_of(TURNS[::2]) + 0.1 * size * Z
    floors, found = ground_under(destination.scenery.tree, around, size)
    height = placings.spot[2] - (floors[found, 2].min() if found.any() else placings.spot[2] - size)
    level = space.start_frames[:, 2, 3].min() + height
    spot = np.append((pelvis + WITHIN_REACH * size * ahead_of(yaw))[:2], level)
    side = next(iter(offers.hands))
    bearing = yaw_of(prop.centre - np.mean([frames[..., 3] for frames in offers.hands.values()], axis=0))
    turns = turned(yaw - bearing + (0.35 if side == "R" else -0.35) * (len(offers.hands) == 1))
    moves = rotations.frame(turns, spot - turns @ prop.base)
    alone = replace(space, tree=Scenery([]).tree)
    costs = awkwardness(alone, {side: rotations.chain(moves, frames) for side, frames in offers.hands.items()})
    moves = rotations.chain(placings.frames[:: 1 + len(placings.frames) // 10], rotations.inverse(prop.frame))
    there = {s: rotations.chain(moves[:, None], frames).reshape(-1, 3, 4) for s, frames in offers.hands.items()}
    return costs + hindrance(destination.scenery.tree, there, size).reshape(len(moves), -1).min(axis=0)
