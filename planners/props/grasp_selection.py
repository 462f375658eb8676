"""Choose the easiest grip that holds a prop, and that is free both where the prop lies and where it will go."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..body.manner import Manner
from ..body.prop import Prop
from ..body.roles import SIDE_WORDS, SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..progress import Progress
from . import grasp_candidates
from .edges import edge_candidates
from .fingertips import fingertip_candidates
from .grasp_candidates import GraspCandidates
from .grips import Grip, grips_from
from .hand import HandModel, hand_of
from .handle_candidates import handle_candidates
from .handles import handle_of
from .strain import LIMB_PROBES, awkwardness, hindrance
from .task_costs import DestinationPoses, later_costs

BATCH = 10  # candidates whose fingers are closed at once (tuned)
MOST_BATCHES = 14  # batches after which the other candidates are dropped (tuned)
EXPECTED_GRIP_COST = 0.6  # what even a good grip adds to its candidate's cost (tuned)
COST_WINDOW = 9.0  # a candidate that costs this much more than the best is dropped (tuned)
LEFT_HAND_COST = 0.25  # cost of using the left hand, all else being equal (tuned)
ACROSS_COST = 8.0  # cost of each metre by which the left hand reaches across the body's middle (tuned)
OFF_HANDLE_COSTS = 0.2, 6.0  # of a grip beside a handle: on a mug or a bottle, and on a tool or a bag (tuned)
LOW_PALMS_COST = 1.0  # cost of flat hands on a prop so low that only their lower fingers touch it (tuned)
WHIM = 0.12  # the most by which the seed changes a grip's cost, so that near equals take turns (tuned)
ONE_HAND_MASS = 4.0  # kg in an adult; a heavier prop is taken with both hands, if there is a choice (tuned)
ONE_EDGE_MASS = 1.5  # kg in an adult; a heavier prop cannot be held level by one edge (tuned)
# Metres in an adult; a higher prop is only taken by its edges if the palms find no sides (tuned).
EDGE_GRIP_HEIGHT = 0.13
FLAT_HEIGHT = 0.06  # metres in an adult; the palms find no hold on the sides of a lower prop (tuned)


def hands_of(body: Body) -> dict[str, HandModel]:
    """Return the model of each hand, by side. Raises `PlanError` if a hand has no skin."""
    hands = {side: hand_of(body.bare, side) for side in SIDES}
    if bare := next((side for side, hand in hands.items() if not len(hand.radii)), None):
        raise PlanError("unsupported_rig", f"The {SIDE_WORDS[bare]} hand has no skin to hold anything with.")
    return hands


def require_free(body: Body, hand: str, prop: Prop) -> list[str]:
    """Return the sides that `hand` allows and that hold no prop, the right first. Raises if one asked for is full."""
    free = [side for side in SIDES[::-1] if body.load_in(side) is None]
    sides = free if hand == "auto" else list(SIDES if hand == "both" else hand)
    for side in sides or SIDES:
        if load := body.load_in(side):
            advice = "use the other hand alone" if hand == "both" else "use the other hand"
            text = f"The {SIDE_WORDS[side]} hand is full: it holds '{load.name}'. Put that down first"
            raise PlanError("bad_input", f"{text}, or {advice}." if free else f"{text}.", prop.centre)
    return sides


def candidates_for(body: Body, prop: Prop, hand: str, marker: Floats | None = None) -> list[GraspCandidates]:
    """Return a set of candidates for each allowed way of using the hands that has any, the likeliest way first."""
    hands = hands_of(body)
    sides = require_free(body, hand, prop)
    prop = prop.alone
    alone = [side for side in sides if body.is_free(side)] or sides  # a hand with gear in it is the last resort
    if marker is not None:
        return [grasp_candidates.marker_candidates(hands[side], marker) for side in alone]
    single_sides = [] if hand == "both" else alone
    single = [grasp_candidates.one_hand_candidates(hands[side], prop) for side in single_sides]
    found = [candidates for candidates in single if len(candidates.kinds)]
    found += [candidates for side in single_sides for candidates in fingertip_candidates(hands[side], prop)]
    paired = grasp_candidates.two_hand_candidates(hands, prop, grasp_candidates.bearings(prop)[0])
    size = body.skeleton.size
    width = grasp_candidates.bearings(prop)[1].min()
    pairs = [paired] if len(paired.kinds) else []
    is_broad = width > 0.8 * hands["R"].aperture[1]
    is_low = prop.height < EDGE_GRIP_HEIGHT * size
    if is_broad and is_low and prop.mass < ONE_EDGE_MASS * size**3:
        found += [candidates for side in single_sides for candidates in edge_candidates({side: hands[side]}, prop)]
    if is_broad and (is_low or not pairs):
        edges = edge_candidates(hands, prop)
        dearer = [replace(candidates, costs=candidates.costs + LOW_PALMS_COST) for candidates in pairs]
        pairs = [*edges, *dearer] if prop.height < FLAT_HEIGHT * size else [*pairs, *edges]
    if len(sides) == 2:
        is_flat = is_broad and (prop.height < FLAT_HEIGHT * size or width > max(2 * prop.height, 0.2 * size))
        needs_both = is_flat or prop.mass > ONE_HAND_MASS * size**3
        found = [*pairs, *found] if needs_both and len(alone) == 2 else [*found, *pairs]
    handle = handle_of(prop, size)
    on_handle = (
        [some for side in single_sides for some in handle_candidates(hands[side], prop, handle)] if handle else []
    )
    if handle and on_handle:
        elsewhere = OFF_HANDLE_COSTS[handle.is_the_only_hold]
        found = [*on_handle, *(replace(some, costs=some.costs + elsewhere) for some in found)]
    return found


def ranked_grips(
    space: BodySpace,
    tree: TriangleTree,
    prop: Prop,
    candidates: list[GraspCandidates],
    destination: DestinationPoses | None,
    progress: Progress,
    keeps_base_free: bool = True,
    manner: Manner | None = None,
) -> Iterator[Grip]:
    """Yield distinct grips that are clear of the scenery, the best first.

    Fingers are closed lazily, for only as many candidates as it takes to know the next grip. `tree` is of the scenery
    without the prop.
    """
    hands, rows = hands_of(space.body), []
    later = _later_costs(space, prop, candidates, destination) if keeps_base_free else [0.0] * len(candidates)
    leftward = (prop.centre - space.start_frames[0, :, 3]) @ space.stance.heading[:, 0] / space.size
    for number, some in enumerate(candidates):
        costs = some.costs + awkwardness(space, some.hands, manner)
        costs += hindrance(tree, some.hands, space.size, LIMB_PROBES[:3])
        costs += LEFT_HAND_COST * ("R" not in some.hands) + 2.0 * (len(some.hands) != len(candidates[0].hands))
        costs += ACROSS_COST * max(-leftward, 0) * ("R" not in some.hands)
        costs += later[number]
        if manner:
            costs += WHIM * np.random.default_rng([manner.seed, number]).random(len(costs))
        rows += [(cost, number, index) for index, cost in enumerate(costs.tolist())]
    rows.sort()
    rows = [row for row in rows if row[0] < rows[0][0] + COST_WINDOW][: BATCH * MOST_BATCHES]
    ready: list[tuple[float, int, Grip]] = []
    given: list[Grip] = []
    numbers = count()
    while rows or ready:
        if ready and (not rows or ready[0][0] < rows[0][0] + EXPECTED_GRIP_COST):
            grip = heapq.heappop(ready)[2]
            if not any(grip.is_like(other, space.size) for other in given):
                given.append(grip)
                yield grip
            continue
        progress.tick()
        batch = [row for row in rows if row[1] == rows[0][1]][:BATCH]
        rows = [row for row in rows if row not in batch]
        for index, grip in grips_from(
            hands, prop, candidates[batch[0][1]].only(np.array([row[2] for row in batch])), keeps_base_free
        ):
            if grip.clearance(hands, tree, prop.frame[None])[0] > 0 and is_free_at(grip, hands, destination):
                cost = grip.cost + batch[index][0]
                heapq.heappush(ready, (cost, next(numbers), replace(grip, cost=cost)))


def _later_costs(
    space: BodySpace, prop: Prop, candidates: list[GraspCandidates], destination: DestinationPoses | None
) -> list[Floats]:
    """Return for each set of candidates the costs of the rest of the task.

    A destination that is only imagined must not decide between one hand and two, so each then has its best taken off.
    """
    costs = [later_costs(space, prop, some.hands, destination) for some in candidates]
    if destination:
        return costs
    counts = [len(some.hands) for some in candidates]
    least = {n: min(own.min() for own, count in zip(costs, counts, strict=True) if count == n) for n in counts}
    return [own - least[count] for own, count in zip(costs, counts, strict=True)]


def is_free_at(grip: Grip, hands: dict[str, HandModel], destination: DestinationPoses | None) -> bool:
    """Tell whether a grip leaves room for hands and forearms in some placement at the destination, if there is one."""
    if destination is None:
        return True
    tree = destination.scenery.tree
    frames = destination.placements.frames
    hindered = hindrance(tree, grip.hands(frames), hands["R"].size, LIMB_PROBES[2:])
    return bool(((grip.clearance(hands, tree, frames) > 0) & (hindered < 1.5)).any())


def blocking_obstacle(scenery: Scenery, candidates: list[GraspCandidates], size: float) -> str | None:
    """Return the name of the obstacle that most candidates' hands would touch, or None.

    An obstacle that the hands are merely above, such as a table, counts for little.
    """
    palms = np.vstack(
        [rotations.transform(frames, 0.09 * size * Z) for some in candidates for frames in some.hands.values()]
    )
    hits = queries.nearest(scenery.tree, palms, 0.07 * size)
    owners = scenery.tree.owners[hits.triangle[hits.found]]
    is_under = rotations.unit(palms - hits.point)[hits.found, 2] > 0.9
    return scenery.obstacles[np.bincount(owners, 1 - 0.95 * is_under).argmax()].name if len(owners) else None
