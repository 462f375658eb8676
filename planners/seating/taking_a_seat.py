"""Plan a whole request to sit, in which a chair at a table is drawn out first and pulled in afterwards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from ..arrays import Floats
from ..errors import PlanError, unless_refused
from ..locomotion.walk_query import WalkQuery
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from . import chairs
from .chairs import LEAST_DRAW, TABLE_GAPS
from .furniture import Furniture, table_distance
from .performing import SeatAction, SeatMotion, performed
from .postures import Sitter
from .seated_postures import AT_A_TABLE, AT_TABLE, AUTO, SITTING_UP, seated_poses
from .seats import Seat
from .sit import SeatSearch, SeatTask, changing_posture, sitting_down
from .sit_up import lies_on, ways_to_sit_up
from .stand_up import getting_up, sitter_of


@dataclass(frozen=True, eq=False)
class SitQuery:
    """A request to sit."""

    furniture: Furniture
    posture: str = AUTO
    slot: int = 0  # the number of the place from 1, or 0 for the best that is free
    gap: int | None = 0  # which of `TABLE_GAPS` to draw a chair out to, or None if it has been drawn out
    was_drawn: bool = False  # the chair has been drawn out, now or earlier, and so is pulled in


def chosen(seats: list[Seat], slot: int, furniture: Furniture) -> list[Seat]:
    """Return the place that has a number, or all of them for 0. Refuse a number that no place has."""
    if slot > len(seats):
        count = f"{len(seats)} places" if len(seats) > 1 else "one place"
        raise PlanError("bad_input", f"{furniture.in_words} has {count}, so `slot` cannot be {slot}. 0 takes the best.")
    return seats[slot - 1 : slot] if slot else seats


def plan_sit(scene: PlanningScene, query: SitQuery, walk_query: WalkQuery, progress: Progress) -> SeatTask:
    """Plan to sit on some furniture, or raise a `PlanError` that names the cause.

    If a chair must be drawn out first, the task does only that, and has no event. The rest is then a new request.
    """
    search = SeatSearch.of(scene, query.furniture, walk_query, progress)
    if lies_on(search.scene, query.furniture):

        def settling(before: SeatAction, keys: int | None) -> SeatMotion:
            return changing_posture(sitter_of(before.afterwards.scene), query.posture, keys, progress).parts[0]

        action = next(ways_to_sit_up(search.scene, progress))
        return SeatTask(action.followed_by(settling, walk_query.keys, "sitting up", progress))
    seats = chosen(search.seats(), query.slot, query.furniture)
    if seat := search.present_place(seats):
        return SeatTask(changing_posture(search.sitter(seat, search.scene), query.posture, walk_query.keys, progress))
    return search.first_that_works(search.ranked(seats), partial(_attempts, search, query))


def _attempts(search: SeatSearch, query: SitQuery, sitter: Sitter) -> Iterator[Callable[[], SeatTask]]:
    """Yield the ways to walk to one place and use it. Refuse at once if the body does not fit there."""
    task, names = sitter.task, query.furniture.parts
    table = table_distance(sitter.seat, task.scenery, task.size)
    is_chair = query.furniture.is_movable and chairs.is_chair(sitter, names)
    if is_chair and query.gap is not None and table < (TABLE_GAPS[query.gap] - LEAST_DRAW) * task.size:
        way = chairs.free_travel(task, names, TABLE_GAPS[query.gap] * task.size - table)
        if way > LEAST_DRAW * task.size and table + way > 0.7 * TABLE_GAPS[0] * task.size:
            untimed = replace(search, walk_query=replace(search.walk_query, keys=None))
            for standing in chairs.drawing_stances(sitter, search.stance):
                yield partial(untimed.after_walking, sitter, standing, partial(_drawing, search, sitter.seat, way))
    pulls_in = is_chair and AT_A_TABLE * task.size < table < task.size * TABLE_GAPS[-1] + LEAST_DRAW
    pulls_in &= query.was_drawn or query.posture == AT_TABLE
    for standing in search.stances(sitter):
        next(seated_poses(sitter, standing, SITTING_UP if pulls_in or query.posture == AUTO else query.posture, table))
        yield partial(search.after_walking, sitter, standing, partial(_sitting, search, query, sitter.seat, pulls_in))


def _drawing(search: SeatSearch, seat: Seat, way: float, arrived: PlanningScene, _: int | None) -> SeatAction:
    sitter, names = search.sitter(seat, arrived), search.furniture.parts
    doing = f"drawing {sitter.name} out"
    return SeatAction((performed(sitter.task, chairs.drawing_out(sitter, way), doing, search.progress, chair=names),))


def _sitting(
    search: SeatSearch, query: SitQuery, seat: Seat, pulls_in: bool, arrived: PlanningScene, keys: int | None
) -> SeatAction:
    """Plan the descent, and then the pulling in of the chair as far as the character can get out again."""
    sitter, names, progress = search.sitter(seat, arrived), query.furniture.parts, search.progress
    table = table_distance(seat, sitter.task.scenery, search.size)
    if not pulls_in:
        return sitting_down(sitter, query.posture, table, keys, progress)
    standing: Floats = sitter.task.given
    action = sitting_down(sitter, None, table, keys, progress)
    sitter = replace(sitter, task=action.afterwards)
    room = chairs.room_to_pull_in(sitter, names, sitter.task.given, table)
    for way in (way for way in (room, room - 0.08 * search.size, room / 2) if way > LEAST_DRAW * search.size):
        with unless_refused():
            last = next(seated_poses(sitter, standing, AT_TABLE if query.posture == AUTO else query.posture, 0.0))
            scores, doing = chairs.scooting(sitter, -way, last), f"pulling {sitter.name} in"
            pulled_in = action.then(performed(sitter.task, scores, doing, progress, chair=names))
            getting_up(pulled_in.afterwards.scene, names, None, progress)
            return pulled_in
    return sitting_down(search.sitter(seat, arrived), query.posture, table, keys, progress)
