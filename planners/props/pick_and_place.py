"""Pick up or put down, after walking to a good stance if that is needed and allowed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.crouch import preferred_crouches
from ..body.load import BODY_MASS, HAND_CAPACITY
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..body.stance import FEET
from ..errors import FINAL, Infeasible, PlanError, unless_refused
from ..geometry.rotations import Z, length, transform
from ..geometry.yaws import wrapped, yaw_of
from ..locomotion.approach import Approach, walk_and_act
from ..locomotion.out_of_range import FLOOR_SEARCH_RADIUS, out_of_range
from ..locomotion.walk_query import WalkQuery
from ..locomotion.walker import measure_body
from ..locomotion.within_reach import WithinReach
from ..manipulation.goals import NeedsApproach
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.targets import Target
from ..progress import Progress
from ..repeatable import arctan2
from . import diagnosis
from .attempt_budget import MOST_TICKS, STANCE_TICKS, AttemptBudget
from .grasp_candidates import facings
from .grips import Grip
from .handles import HandleKind, handle_of
from .pick import PickQuery
from .placements import find_placements
from .put import PlaceQuery
from .regrasp import NeedsRegrasp, regrasp_spot
from .task_costs import DestinationPoses
from .transfer import TRIES, TRIES_PER_STANCE, PropTransfer

PALM_SETBACK = 0.1  # metres in an adult by which a grip needs the body nearer than a touch does (tuned)
HILT_BEARINGS = np.radians([20, 45, 70, 95])  # by which a tool may point across the body as it is taken (tuned)
GRIP_DEPENDENT = ("goal_blocked", "out_of_reach")  # statuses of the refusals that another grip may avoid
SETTING_OUT = 1.5  # metres in an adult from a walk's start, within which its fault is none of the goal's (tuned)
SURFACE_CLEARANCE = 0.14  # metres in an adult at which a raised load is brought over a surface (tuned)
HIGHEST_CARRY = 0.7  # metres in an adult over the pelvis at which a load can be carried (tuned)
DESTINATION_RADIUS = 2.2  # metres in an adult round a destination, within which its scenery matters (tuned)


@dataclass(frozen=True, eq=False)
class PickPlaceTask:
    """A planned pick-up or put-down, with the walk that leads to it if there is one."""

    transfer: PropTransfer
    approach: Approach[PropTransfer] | None = None

    @property
    def event(self) -> int:
        """Return the key of the grasp or the release, counted from the start of any walk."""
        return self.approach.arrival if self.approach else self.transfer.arrival

    @property
    def keys(self) -> int:
        """Return the number of keys of the whole task."""
        return self.event + len(self.transfer.frames) - self.transfer.arrival


def plan_pick_up(
    planning_scene: PlanningScene,
    pick: PickQuery,
    destination: Target | None,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan a pick-up, with a grip that also suits `destination` if one is given. Raises `PlanError`.

    `walk_query` says how to walk, and after how many keys the hand closes. Its goal is not used.
    """
    prop = pick.prop
    candidates = pick.candidates(planning_scene.body)
    pick = replace(
        with_destination(planning_scene, pick, destination), budget=AttemptBudget(MOST_TICKS * (1 + pick.skipped))
    )
    sides = tuple(candidates[0].hands)
    goal = stance_for(planning_scene, prop, sides, facings(candidates[0]) if len(sides) > 1 else None)
    return _plan_task(planning_scene, goal, pick, walk_query, may_walk, progress)


def with_destination(planning_scene: PlanningScene, pick: PickQuery, destination: Target | None) -> PickQuery:
    """Return the query with the placements at a destination, so that the grip must suit them too."""
    if destination is None:
        return pick
    prop = pick.prop
    size = planning_scene.body.skeleton.size
    world = planning_scene.world.without([pick.prop.name])
    first = next(find_placements(world.static, prop, destination, _standing_point(planning_scene), size))
    around = world.around(first.spot, DESTINATION_RADIUS * size + 2 * prop.solid.radius)
    return replace(pick, destination=DestinationPoses(around.static, first))


def plan_put_down(
    planning_scene: PlanningScene,
    prop: Prop,
    grip: Grip,
    target: Target,
    was_destination: bool,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan a put-down on the first spot of the target that works. Raises `PlanError`.

    The scene's body must hold the prop. `was_destination` tells whether the grip was chosen for this target.
    `walk_query` is as for `plan_pick_up`. The refusal is a `NeedsRegrasp` if another grip may do.
    """
    refusals, budget, first = [], AttemptBudget(), None
    for placements in find_placements(
        planning_scene.world.static, prop, target, _standing_point(planning_scene), planning_scene.body.skeleton.size
    ):
        first = first or placements
        put = PlaceQuery(prop, grip, placements, walk_query.seed, budget=budget, was_destination=was_destination)
        good_facings = None
        if len(grip.hand_grips) > 1:
            hands = grip.hands(placements.frames)
            good_facings = yaw_of(hands["L"][..., 3] - hands["R"][..., 3]) - np.pi / 2
            square = np.abs(wrapped(4 * placements.turns)) < 0.1
            good_facings = good_facings[square] if square.any() else good_facings
        try:
            put.require_free(planning_scene, progress)
            # The stance is for the turn of the prop that brings the hand nearest.
            palms = transform(placements.frames, grip.palms(planning_scene.body.skeleton.size).mean(axis=0))
            placed = prop.at(placements.frames[length(palms - planning_scene.frames[0, :, 3]).argmin()])
            goal = stance_for(planning_scene, placed, tuple(grip.hand_grips), good_facings, grip)
            try:
                return _plan_put(planning_scene, goal, put, walk_query, may_walk, progress)
            except PlanError as refusal:
                if refusal.status not in GRIP_DEPENDENT or isinstance(refusal, Infeasible):
                    raise
                raise put.with_grip_advice(planning_scene, refusal, progress) from None
        except PlanError as refusal:
            if refusal.status == "bad_input":
                raise
            refusals.append(refusal)
            if budget.is_spent or _is_stuck_at_start(planning_scene, refusal, placements.spot):
                break
    reason = refusals[0]
    # A walk that finds no way, a fixed time and a second hand are not helped by taking the prop anew.
    has_tried = bool(budget.refusals) or reason.status == "goal_blocked"
    may_help = has_tried and not isinstance(reason, Infeasible) and len(grip.hand_grips) == 1
    if first and may_help and may_walk and not was_destination and walk_query.keys is None:
        spot = regrasp_spot(planning_scene, prop, grip, first, _standing_point(planning_scene), progress)
        if spot is not None:
            raise NeedsRegrasp(reason, spot)
    raise reason


def _is_stuck_at_start(planning_scene: PlanningScene, refusal: PlanError, spot: Floats) -> bool:
    """Tell whether the walk to a distant spot failed as it set out, so that the walk to its neighbours would too."""
    if refusal.status != "no_route" or refusal.where is None:
        return False
    fault, way = length((np.array([refusal.where, spot]) - _standing_point(planning_scene))[:, :2])
    return bool(fault < SETTING_OUT * planning_scene.body.skeleton.size < way / 2)


def _plan_put(
    planning_scene: PlanningScene,
    goal: WithinReach,
    put: PlaceQuery,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan a put-down on one spot.

    A load in two hands that keeps the character from a high surface is carried higher.
    """
    try:
        return _plan_task(planning_scene, goal, put, walk_query, may_walk, progress)
    except PlanError as refusal:
        body = planning_scene.body
        build = measure_body(planning_scene.body.bare, True)
        raised = (
            goal.target.point[2]
            - _standing_point(planning_scene)[2]
            - build.leg
            - build.feet[0].ankle[2]
            + SURFACE_CLEARANCE * build.size
        )
        is_in_the_way = may_walk and len(put.grip.hand_grips) > 1 and 0 < raised < HIGHEST_CARRY * build.size
        if refusal.status not in ("no_route", *GRIP_DEPENDENT) or not is_in_the_way:
            raise
        put = replace(put, budget=AttemptBudget())
        body = body.holding([replace(body.loads[0], raised=float(raised))], planning_scene.frames)
        with unless_refused():
            return _plan_task(replace(planning_scene, body=body), goal, put, walk_query, may_walk, progress)
        raise


def _standing_point(planning_scene: PlanningScene) -> Floats:
    """Return the point of the ground between the feet."""
    return (
        planning_scene.frames[FEET, :, 3].mean(axis=0) - measure_body(planning_scene.body.bare, True).feet[0].ankle * Z
    )


def stance_for(
    planning_scene: PlanningScene,
    prop: Prop,
    sides: tuple[str, ...],
    good_facings: Floats | None,
    grip: Grip | None = None,
) -> WithinReach:
    """Return the walk's goal from which some hands can handle a prop.

    `good_facings` are the yaws that suit, or None. `grip` is the grip in which the prop is held, if it is.
    """
    sign = sum(MIRRORS[side] for side in sides)
    size = planning_scene.body.skeleton.size
    # One hand takes a prop by its near end, and two by its sides.
    held = prop.solid.corners if grip is None else grip.palms(size)
    point = prop.centre
    handle = handle_of(prop, size) if len(sides) == 1 else None
    if handle and handle.is_the_only_hold:
        point = handle.centre if grip is None else transform(prop.frame, held[0])
        if handle.kind is HandleKind.HILT:
            held = prop.solid.centre[None]
            good_facings = None if handle.is_upright else yaw_of(handle.axis) + sign * HILT_BEARINGS
    girth = float(length((transform(prop.frame, held) - prop.centre)[:, :2]).max()) if len(sides) == 1 else 0
    short = PALM_SETBACK * size - min(girth, 0.2 * size)
    depth = np.ptp(prop.solid.corners @ prop.rest[:2].T, axis=0).min() / 2 if len(sides) > 1 else 0
    target = Target(point, name=prop.name)
    depth, start = min(float(depth), 0.2 * size), _standing_point(planning_scene)
    burden = min(prop.mass / (HAND_CAPACITY * len(sides) * BODY_MASS * size**3), 1)
    crouch = preferred_crouches(planning_scene.manner, burden, len(sides))[0]
    crouch = replace(crouch, distance=crouch.distance + min(girth / size, 0.2))
    return WithinReach(target, sign, start, (), short, good_facings, True, depth, crouch)


class _GivenUp(Exception):
    """An exception that ends the search for a stance, which would go on after a `PlanError`."""

    def __init__(self, refusal: PlanError) -> None:
        self.refusal = refusal


def _plan_task(
    planning_scene: PlanningScene,
    goal: WithinReach,
    query: PickQuery | PlaceQuery,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan a pick-up or a put-down, walking if that is allowed. If it is refused, give the most telling cause."""
    size = planning_scene.body.skeleton.size
    spot = goal.target.point
    what = f"'{query.prop.name}'" if isinstance(query, PickQuery) else f"The place for '{query.prop.name}'"
    surroundings = planning_scene.world.without([query.prop.name]).around(spot, FLOOR_SEARCH_RADIUS * size)

    def act(arrived: PlanningScene, steps: int | None, tries: int = TRIES_PER_STANCE) -> PropTransfer:
        """Plan the action from one stance, and end the search if no other stance would help."""
        try:
            return replace(query, tries=tries).plan(arrived, steps, progress)
        except Infeasible as refusal:
            raise _GivenUp(refusal) from None
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            if cause := diagnosis.shut_in_refusal(surroundings.static, spot, _standing_point(arrived), size, what):
                raise _GivenUp(cause) from None
            query.budget.ticks += STANCE_TICKS
            if query.budget.is_spent:
                raise _GivenUp(_most_telling(query.budget.refusals or [refusal])) from None
            raise

    try:
        return (
            _plan_with_walk(planning_scene, goal, act, walk_query, progress)
            if may_walk
            else PickPlaceTask(act(planning_scene, walk_query.keys, TRIES))
        )
    except _GivenUp as given_up:
        refusal = given_up.refusal
    except PlanError as error:
        refusal = error
    if may_walk and isinstance(refusal, NeedsApproach):  # its advice is for a character who may not walk
        text = f"{what} is out of reach from wherever the character can stand. Move it nearer, or to a handier height."
        refusal = PlanError("out_of_reach", text, spot)
    may_be_late = (
        refusal.status == "out_of_reach" and walk_query.keys is not None and not isinstance(refusal, Infeasible)
    )
    if may_walk and refusal.status in ("no_route", "out_of_reach") and not may_be_late:
        refusal = out_of_range(surroundings.static, spot, _standing_point(planning_scene), size, what) or refusal
    raise refusal


def _plan_with_walk(
    planning_scene: PlanningScene,
    goal: WithinReach,
    act: Callable[..., PropTransfer],
    walk_query: WalkQuery,
    progress: Progress,
) -> PickPlaceTask:
    """Plan the action from where the character stands if the prop is at hand, and else after a walk."""
    pelvis = planning_scene.frames[0]
    build = measure_body(planning_scene.body.bare, True)
    is_at_hand = goal.is_at_hand(build, float(arctan2(pelvis[1, 0], pelvis[0, 0])))
    if is_at_hand:
        with unless_refused():
            return PickPlaceTask(act(planning_scene, walk_query.keys))
    try:
        approach = walk_and_act(planning_scene, goal, act, walk_query, progress)
    except PlanError as refusal:
        if refusal.status in FINAL:
            raise
        if is_at_hand and walk_query.keys is not None:  # if time is short, the reach and not the walk says by how much
            return PickPlaceTask(act(planning_scene, walk_query.keys, TRIES))
        with unless_refused():  # with no better stance, try harder from the present one
            return PickPlaceTask(act(planning_scene, walk_query.keys, TRIES))
        raise
    return PickPlaceTask(approach.action, approach)


def _most_telling(refusals: list[PlanError]) -> PlanError:
    """Return the first refusal of the commonest kind, since one poor stance may fail for a reason of its own."""
    commonest = Counter(refusal.status for refusal in refusals).most_common(1)[0][0]
    return next(refusal for refusal in refusals if refusal.status == commonest)
