"""Plan to lie down by way of sitting on the edge. Lengths are in metres in an adult."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing

from ..arrays import Floats, runs
from ..body.roles import SIDES
from ..errors import MustStandUp, PlanError, unless_refused
from ..geometry import queries, rotations
from ..geometry.rotations import X, Y, Z, length
from ..geometry.tree import TriangleTree
from ..locomotion.walk_query import WalkQuery
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .arm_rests import as_given
from .furniture import Furniture, free_seats
from .performing import SeatAction, SeatMotion, performed
from .postures import Sitter
from .reclining import ROLLS, Recliner
from .seated_postures import SeatedPose
from .seats import Seat, seat_at
from .sit import SeatSearch, SeatTask, sitting_down
from .sit_up import lies_on, turning_over

LYING_IN = 0.42  # from the edge to the hips, on a bed that is wide enough (tuned)
ARM_ROOM = 0.1  # between a shoulder and a back rest (tuned)
NARROWEST = 0.36  # that can be lain on (tuned)
BED_RANGE = 2.4  # each way along an edge, within which the ends of a bed are sought
PILLOW_RISE, BED_DROP = 0.17, 0.1  # by which a surface may rise and fall, and still be the bed (tuned)
END_RANGE = 0.35  # to both sides of an end, within which a pillow or a headboard is sought (tuned)
LOWEST_PILLOW, LONGEST_PILLOW = 0.04, 0.7  # (tuned)
SHOULDER_ROOM = 0.04, 0.11  # between a shoulder's joint and the pillow, on the back and on a side (tuned)
LEG_ROOM = 1.05, 0.92  # the share of the legs' length that they like to have below the hips, likewise (tuned)
FACING_THE_BACK_COST = 2.0  # of lying on a side that faces a sofa's back, in metres of walking (tuned)
HEAD_ROOM = 0.07  # between the crown and the end of the bed (tuned)
FURTHEST_SHUFFLE = 0.75  # along the edge, from where someone who sits there lies down without getting up (tuned)
AS_GOOD = 0.5  # the cost by which the berth may then be worse than the best (tuned)
FOLDED_LEGS = 0.82  # the share of the legs' length that a bed must have below the hips, with the knees up (tuned)


class Berth(NamedTuple):
    """A place on the edge of a bed, and how to lie from there."""

    seat: Seat
    inward: float  # metres from the edge to the hips
    yaw: float  # in the place's axes: the way from the head to the feet
    cost: float


def plan_lie_down(
    scene: PlanningScene, furniture: Furniture, posture: str, walk_query: WalkQuery, progress: Progress
) -> SeatTask:
    """Plan to lie on some furniture or on the ground, or raise a `PlanError` that names the cause."""
    search = SeatSearch.of(scene, furniture, walk_query, progress)
    if lies_on(search.scene, furniture):
        with unless_refused():  # it can still get up, and lie down anew
            return SeatTask(turning_over(search.scene, posture, walk_query.keys, progress))
    seats = search.seats()
    berths = sorted(_berths(search, seats, ROLLS[posture]), key=lambda berth: berth.cost)
    for berth in (berth for berth in berths if berth.cost < berths[0].cost + AS_GOOD * search.size):
        with suppress(MustStandUp):
            if seat := search.present_place([berth.seat], FURTHEST_SHUFFLE):
                sitter = search.sitter(seat, search.scene)
                return SeatTask(SeatAction((_reclined(sitter, berth, posture, walk_query.keys, progress),)))
    search.present_place([])
    of_seat = {berth.seat: berth for berth in berths}
    seats = free_seats(list(of_seat), furniture, search.scene.world, search.arrival(seats[0]), search.size)

    def attempts(sitter: Sitter) -> Iterator[Callable[[], SeatTask]]:
        berth = of_seat[sitter.seat]
        for standing in search.stances(sitter):
            _recliner(sitter, berth).lying(posture)
            yield partial(search.after_walking, sitter, standing, partial(_lying_down, search, berth, posture))

    return search.first_that_works(seats, attempts)


def _recliner(sitter: Sitter, berth: Berth) -> Recliner:
    return Recliner(sitter, sitter.task.local(berth.seat.edge)[:2] + np.array([0.0, berth.inward]), berth.yaw)


def _lying_down(search: SeatSearch, berth: Berth, posture: str, arrived: PlanningScene, keys: int | None) -> SeatAction:
    sitter = search.sitter(berth.seat, arrived)
    action = sitting_down(sitter, None, np.inf, None, search.progress)
    keys = action.keys_left(keys)
    return action.then(_reclined(replace(sitter, task=action.afterwards), berth, posture, keys, search.progress))


def _reclined(sitter: Sitter, berth: Berth, posture: str, keys: int | None, progress: Progress) -> SeatMotion:
    recliner, seated = _recliner(sitter, berth), SeatedPose(sitter.task.given, dict.fromkeys(SIDES, as_given))
    scores = recliner.scores(seated, recliner.lying(posture), ROLLS[posture])
    return performed(sitter.task, scores, f"lying down on {sitter.name}", progress, keys)


def _berths(search: SeatSearch, seats: list[Seat], roll: float) -> list[Berth]:
    """Return the berths along the edges of some places, each way round. Refuse if there is none."""
    size, measures = search.size, search.sitter(seats[0]).task.measures
    tree = search.scene.world.around(seats[0].edge, 5 * size).at(0).tree
    trunk = measures.volume.height - measures.leg - float(measures.feet[0].ankle[2]) + HEAD_ROOM * size
    shoulders = measures.body.skeleton.span("hips", "upper_arm.L") + SHOULDER_ROOM[bool(roll)] * size
    legs = LEG_ROOM[bool(roll)] * measures.leg
    berths, longest = list[Berth](), 0.0
    for seat in seats:
        walking = 0.1 * float(length(seat.edge - search.stance))
        if seat.is_ground:
            berths.append(Berth(seat, float(length(seat.middle(size) - seat.edge)), 0.0, walking))
            continue
        room = seat.depth - measures.volume.half_width - ARM_ROOM * size if seat.has_back else seat.depth / 2
        inward = max(min(LYING_IN * size, room), NARROWEST * size / 2)
        ends, rises, pillows = _ends(tree, seat, inward, size)
        longest = max(longest, float(np.ptp(ends)) * (seat.depth > NARROWEST * size))
        if seat.depth < NARROWEST * size or np.ptp(ends) < trunk + FOLDED_LEGS * measures.leg:
            continue
        for sign, end, rise, pillow in zip((-1, 1), ends, rises, pillows, strict=True):
            # Only the head and the neck belong on a pillow, if the legs still fit then.
            to_hips = np.clip(pillow + shoulders, trunk, max(float(np.ptp(ends)) - legs, trunk))
            spot = rotations.transform(seat.frame, (end - sign * to_hips) * X + 0.11 * size * Y)
            own = seat_at(tree, tree, spot, seat.yaw, size)
            if own and not any(length(own.edge - one.seat.edge) < 0.1 * size and one.yaw * sign < 0 for one in berths):
                cost = walking - 8 * (rise - rises.mean()) - min(float(np.ptp(ends)), 2.2 * size)
                cost += FACING_THE_BACK_COST * size * (seat.has_back and sign * roll < 0)
                berths.append(Berth(own, inward, -sign * np.pi / 2, float(cost)))
    if not berths:
        needed = trunk + FOLDED_LEGS * measures.leg
        cause = f"it is {longest:.2f} m long, and this body needs {needed:.2f}" if longest else "it is too narrow"
        text = f"There is no room to lie on {search.furniture.in_words}: {cause}. Choose a bed, a sofa or the floor."
        raise PlanError("goal_blocked", text, seats[0].edge)
    return berths


def _ends(tree: TriangleTree, seat: Seat, inward: float, size: float) -> tuple[Floats, Floats, Floats]:
    """Return a bed's ends to the right and the left of a place, the rise round each, and the length of its pillow."""
    steps = size * np.arange(-BED_RANGE, BED_RANGE, 0.02)
    lanes = steps[:, None, None] * X + np.outer(inward + size * np.array([-0.05, 0, 0.03]), Y)
    tops = rotations.transform(seat.frame, lanes + 0.7 * size * Z)
    rises = queries.first_crossing(tree, tops, tops - size * Z).point[:, 2].reshape(len(steps), -1) - seat.edge[2]
    rises = grey_closing(np.median(rises, axis=1), 5)
    middle = len(steps) // 2
    spans = runs((rises < PILLOW_RISE * size) & (rises > -BED_DROP * size))
    first, last = next((span for span in spans if span[0] <= middle <= span[1]), (middle, middle))
    ends = steps[[first, last]]
    walls = queries.first_crossing(tree, tops[middle, 1], tops[middle, 1] + np.outer(1.3 * ends, seat.frame[:, 0]))
    heights = [rises[np.abs(steps - end) < END_RANGE * size].max() for end in ends]
    is_raised = rises[first : last + 1] > rises[middle] + LOWEST_PILLOW * size
    count = round(LONGEST_PILLOW / 0.02)
    pillows = [np.flatnonzero(own[:count]).max(initial=0) for own in (is_raised, is_raised[::-1])]
    return ends, np.maximum(heights, 0) + 0.05 * size * walls.found, np.multiply(pillows, steps[1] - steps[0])
