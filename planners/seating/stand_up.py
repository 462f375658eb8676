"""Plan to get up from any seated or lying pose, whether it was planned or posed by hand."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ..arrays import Floats
from ..body.kinematics import THIGHS
from ..body.roles import SIDES
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..locomotion.adaptations import LAST_BRUSH
from ..locomotion.start import with_floor
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..progress import Progress
from . import chairs
from .arm_rests import as_given, hanging
from .chairs import LEAST_DRAW, TABLE_GAPS
from .furniture import facing_of, table_distance
from .lowering import GETTING_UP, LOW_SEAT, Lowering
from .performing import SeatAction, SeatMotion, performed
from .postures import Sitter
from .score import STEP_LIFT, Score
from .seats import LOWEST, Seat, on_ground, seat_at
from .sit_up import is_lying, ways_to_sit_up
from .task_space import BALLS, LEGS, PLACE, TaskSpace

SEAT_RANGE = 0.35  # metres in an adult below the hips, within which their seat is sought (tuned)
EASY_REACH = 0.43  # metres in an adult from the hips to the ankles, up to which the feet need not be drawn in (tuned)
MAX_STANCES = 3  # that are tried (tuned)
STANCE_SPACING = 3  # of the `Sitter.stances`, between those


def seat_under(scene: PlanningScene) -> tuple[Seat, str]:
    """Return the place on which a seated pose is, and the name of the obstacle that bears it. Refuse if none does."""
    size, pelvis, yaw = scene.body.skeleton.size, scene.frames[0, :, 3], facing_of(scene.frames)
    scenery = scene.world.around(pelvis, 3 * size).at(0)
    tops = rotations.transform(scene.frames[0], size * np.outer((0, 0.04, 0.08), (0, 1, 0)))
    hits = ground_hits(scenery.tree, tops, tops - SEAT_RANGE * size * Z, 2 * size)
    if not hits.found.any():
        raise PlanError(
            "start_blocked", "The character sits or lies in the air. Put it on a seat or the floor.", pelvis
        )
    spot, name = hits.point[hits.found][0], scenery.name_of(hits.triangle[hits.found][0])
    seat = seat_at(scenery.tree, scenery.tree, spot, yaw, size)
    if seat is None or seat.height < LOWEST * size or length(seat.edge - spot) > 0.8 * size:
        seat = on_ground(spot, yaw, size)
    return seat, name


def name_of_seat(scene: PlanningScene) -> str:
    """Return the name of the obstacle that a pose sits on, or an empty one."""
    with unless_refused():
        return seat_under(scene)[1]
    return ""


def plan_stand_up(scene: PlanningScene, chair: frozenset[str], keys: int | None, progress: Progress) -> SeatAction:
    """Plan the way to a relaxed stance, with the event "upright" on the key `keys` if that is given.

    `chair` has the names of the obstacles that may be pushed back, if the character sits at a table.
    """
    progress.enter("Finding the start", 0.1)
    scene = replace(scene, world=with_floor(scene), at_rest=False)
    if not starting_space(scene, progress).is_seated:
        raise PlanError("bad_input", "The character is on its feet already. Use Relax to straighten it up.")
    progress.enter("Standing up", 0.3)
    try:
        return getting_up(scene, chair, keys, progress)
    except PlanError as refusal:
        if refusal.status == "no_route":  # brushing itself is better than being unable to get up
            with unless_refused():
                return getting_up(replace(scene, brush=LAST_BRUSH), chair, keys, progress)
        raise


def getting_up(scene: PlanningScene, chair: frozenset[str], keys: int | None, progress: Progress) -> SeatAction:
    """Return the first rise that works, after sitting up or pushing a chair back if that is needed."""
    refusals, rise = [], partial(_rising, scene, progress)
    for before in ways_to_sit_up(scene, progress) if is_lying(scene) else _ways_out(scene, chair, progress):
        try:
            return (
                before.followed_by(rise, keys, "standing up", progress) if before else SeatAction((rise(None, keys),))
            )
        except PlanError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def sitter_of(scene: PlanningScene) -> Sitter:
    """Return a seated character at the place that it sits on."""
    seat, name = seat_under(scene)
    task = TaskSpace.at(scene, seat.frame, seat.height < LOW_SEAT * scene.body.skeleton.size)
    return Sitter(task, seat, f"'{name}'")


def _ways_out(scene: PlanningScene, chair: frozenset[str], progress: Progress) -> Iterator[SeatAction | None]:
    """Yield the ways to push a chair back from its table, and None for leaving it where it is."""
    sitter = sitter_of(scene)
    task, table = sitter.task, table_distance(sitter.seat, sitter.task.scenery, sitter.task.size)
    gaps = [gap * task.size for gap in TABLE_GAPS if chair and table < (gap - LEAST_DRAW) * task.size]
    if len(gaps) < len(TABLE_GAPS):
        yield None
    refusals, doing = [], f"pushing {sitter.name} back"
    for way in dict.fromkeys(chairs.free_travel(task, chair, gap - table) for gap in gaps):
        if way > LEAST_DRAW * task.size and chairs.is_chair(sitter, chair):
            try:
                pushed = performed(task, chairs.scooting(sitter, way, None), doing, progress, chair=chair)
            except PlanError as refusal:
                refusals.append(refusal)
            else:
                yield SeatAction((pushed,))
    if len(gaps) == len(TABLE_GAPS):
        yield None
        if refusals:  # the rise has failed too, and only because the chair is still at its table
            raise refusals[0]


def _rising(scene: PlanningScene, progress: Progress, before: SeatAction | None, keys: int | None) -> SeatMotion:
    """Return the rise from a seated pose, after whatever has led to that."""
    sitter = sitter_of(before.afterwards.scene if before else scene)
    task = sitter.task

    def scores() -> Iterator[Score]:
        arms, depths = dict.fromkeys(SIDES, as_given), np.linspace(task.given[PLACE, 1], -0.04 * task.size, 9)
        for own, standing in product((depths, depths[-3:]), _stances(sitter)):  # it may have to slide to the very edge
            landing = sitter.landing(standing, own, rising=True)
            for score in Lowering(sitter, standing, landing, task.given, hanging, arms, GETTING_UP).scores():
                backwards = score.reversed()
                backwards.events = {"upright": backwards.duration - GETTING_UP.upright - 0.1}
                yield backwards

    return performed(task, scores(), f"standing up from {sitter.name}", progress, keys)


def _stances(sitter: Sitter) -> list[Floats]:
    """Return the poses to stand up into: on the feet as they are if those are near, and else close to the seat."""
    task, given = sitter.task, sitter.task.given
    flat, ankles = sitter.flat_feet(given), task.ankles(given)
    is_near = (given[PLACE, 1] - ankles[:, 1] < EASY_REACH * task.size).all()
    is_near &= np.allclose(flat[LEGS[:, :2]], given[LEGS[:, :2]])
    stances = sitter.stances()
    if len(stances):  # the feet are set before the hips move, so the calves must clear the edge until then
        drawn_in = np.tile(given, (len(stances), 1, 1))
        drawn_in[:, LEGS] = stances[:, LEGS]
        drawn_in[:, BALLS, 1:] += np.multiply((0.01, STEP_LIFT / 2), task.size)
        shins = np.isin(np.arange(len(task.skeleton.names)), np.add(THIGHS, 1))
        stances = stances[int((task.overlaps(task.frames(drawn_in), shins).depths <= 0).argmax()) :]
    poses = [*sitter.standing_on(flat[None, LEGS][: int(is_near)]), *stances[::STANCE_SPACING]]
    if not poses:
        raise sitter.no_legroom()
    return poses[:MAX_STANCES]
