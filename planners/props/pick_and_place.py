"""Pick up or put down, after walking to a good stance if that is needed and allowed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..body.stance import FEET
from ..errors import FINAL, Infeasible, PlanError, unless_refused
from ..geometry.rotations import Z, length, place
from ..geometry.yaws import wrapped, yaw_of
from ..locomotion.approach import Approach, go_and
from ..locomotion.destinations import WithinReach
from ..locomotion.out_of_range import SOUGHT, out_of_range
from ..locomotion.walk import WalkQuery
from ..locomotion.walker import build_of
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.targets import Target
from ..progress import Progress
from ..repeatable import arctan2
from . import diagnosis
from .attempt_budget import MOST_TICKS, STANCE, AttemptBudget
from .grasp_candidates import facings
from .grasp_selection import DestinationPoses
from .grips import Grip
from .pick import PickQuery
from .placements import placings
from .put import PlaceQuery
from .transfer import TRIES, TRIES_ON_FOOT, PropTransfer

PALM = 0.1  # metres in an adult by which a grip needs the body nearer than a touch does
GRIP_MATTERS = ("goal_blocked", "out_of_reach")  # refusals that another grip may not meet
OVER, HIGHEST_CARRY = 0.14, 0.7  # metres in an adult at which a load is brought over a surface, and over the pelvis
AROUND = 2.2  # metres in an adult round a destination, within which its scenery matters


@dataclass(frozen=True, eq=False)
class PickPlaceTask:
    handling: PropTransfer
    approach: Approach[PropTransfer] | None = None

    @property
    def event(self) -> int:
        """The key of the grasp or the release."""
        return self.approach.arrival if self.approach else self.handling.arrival

    @property
    def keys(self) -> int:
        return self.event + len(self.handling.frames) - self.handling.arrival


def plan_pick_up(
    planning_scene: PlanningScene,
    pick: PickQuery,
    destination: Target | None,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """`walk_query` says how to walk, and after how many keys the hand closes. Its goal is not used."""
    prop, offers = pick.prop, pick.offers(planning_scene.body)
    pick = replace(bound_for(planning_scene, pick, destination), effort=AttemptBudget(MOST_TICKS * (1 + pick.skipped)))
    sides = tuple(offers[0].hands)
    goal = stance_for(planning_scene, prop, sides, facings(offers[0]) if len(sides) > 1 else None)
    return _run(planning_scene, goal, pick, walk_query, may_walk, progress)


def bound_for(planning_scene: PlanningScene, pick: PickQuery, destination: Target | None) -> PickQuery:
    """The pick, with a grip that must suit the place where the prop will go."""
    if destination is None:
        return pick
    prop, size, world = pick.prop, planning_scene.body.skeleton.size, planning_scene.world.without([pick.prop.name])
    first = next(placings(world.static, prop, destination, _feet(planning_scene), size))
    around = world.around(first.spot, AROUND * size + 2 * prop.solid.radius)
    return replace(pick, destination=DestinationPoses(around.static, first))


def plan_put_down(
    planning_scene: PlanningScene,
    prop: Prop,
    grip: Grip,
    target: Target,
    was_foreseen: bool,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan as `plan_pick_up` does. The situation's body holds the prop, and `was_foreseen` is as in `PlaceQuery`."""
    refusals, effort = [], AttemptBudget()
    for placing in placings(
        planning_scene.world.static, prop, target, _feet(planning_scene), planning_scene.body.skeleton.size
    ):
        put, good = PlaceQuery(prop, grip, placing, walk_query.seed, effort=effort, was_foreseen=was_foreseen), None
        if len(grip.clasps) > 1:
            hands = grip.hands(placing.frames)
            good = yaw_of(hands["L"][..., 3] - hands["R"][..., 3]) - np.pi / 2
            square = np.abs(wrapped(4 * placing.turns)) < 0.1
            good = good[square] if square.any() else good
        try:
            put.require_free(planning_scene, progress)
            goal = stance_for(planning_scene, prop.at(placing.frames[0]), tuple(grip.clasps), good)
            try:
                return _run_put(planning_scene, goal, put, walk_query, may_walk, progress)
            except PlanError as refusal:
                if refusal.status not in GRIP_MATTERS or isinstance(refusal, Infeasible):
                    raise
                raise put.advised(planning_scene, refusal, progress) from None
        except PlanError as refusal:
            if refusal.status == "bad_input":
                raise
            refusals.append(refusal)
            if effort.is_spent:
                break
    raise refusals[0]


def _run_put(
    planning_scene: PlanningScene,
    goal: WithinReach,
    put: PlaceQuery,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan a put-down. A load in two hands that keeps the character from a high surface is carried above that."""
    try:
        return _run(planning_scene, goal, put, walk_query, may_walk, progress)
    except PlanError as refusal:
        body, build = planning_scene.body, build_of(planning_scene.body.bare, True)
        raised = (
            goal.target.point[2] - _feet(planning_scene)[2] - build.leg - build.feet[0].ankle[2] + OVER * build.size
        )
        is_in_the_way = may_walk and len(put.grip.clasps) > 1 and 0 < raised < HIGHEST_CARRY * build.size
        if refusal.status != "no_route" or put.effort.refusals or not is_in_the_way:
            raise
        body = body.holding([replace(body.loads[0], raised=float(raised))], planning_scene.frames)
        with unless_refused():
            return _run(replace(planning_scene, body=body), goal, put, walk_query, may_walk, progress)
        raise


def _feet(planning_scene: PlanningScene) -> Floats:
    """The point of the ground between them."""
    return planning_scene.frames[FEET, :, 3].mean(axis=0) - build_of(planning_scene.body.bare, True).feet[0].ankle * Z


def stance_for(planning_scene: PlanningScene, prop: Prop, sides: tuple[str, ...], good: Floats | None) -> WithinReach:
    sign, size = sum(MIRRORS[side] for side in sides), planning_scene.body.skeleton.size
    # One hand takes a prop by its near end, and two by its sides.
    girth = float(length((place(prop.frame, prop.solid.corners) - prop.centre)[:, :2]).max()) if len(sides) == 1 else 0
    short = PALM * size - min(girth, 0.2 * size)
    depth = np.ptp(prop.solid.corners @ prop.rest[:2].T, axis=0).min() / 2 if len(sides) > 1 else 0
    target = Target(prop.centre, name=prop.name)
    return WithinReach(target, sign, _feet(planning_scene), (), short, good, True, min(float(depth), 0.2 * size))


class _GivenUp(Exception):
    """Ends the search for a stance, which a `PlanError` would not."""

    def __init__(self, refusal: PlanError) -> None:
        self.refusal = refusal


def _run(
    planning_scene: PlanningScene,
    goal: WithinReach,
    deed: PickQuery | PlaceQuery,
    walk_query: WalkQuery,
    may_walk: bool,
    progress: Progress,
) -> PickPlaceTask:
    """Plan a deed, and if it is refused give the cause that says most."""
    size, spot = planning_scene.body.skeleton.size, goal.target.point
    what = f"'{deed.prop.name}'" if isinstance(deed, PickQuery) else f"The place for '{deed.prop.name}'"
    surroundings = planning_scene.world.without([deed.prop.name]).around(spot, SOUGHT * size)

    def act(arrived: PlanningScene, steps: int | None, tries: int = TRIES_ON_FOOT) -> PropTransfer:
        try:
            return replace(deed, tries=tries).plan(arrived, steps, progress)
        except Infeasible as refusal:
            raise _GivenUp(refusal) from None
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            if cause := diagnosis.shut_in(surroundings.static, spot, _feet(arrived), size, what):
                raise _GivenUp(cause) from None
            deed.effort.ticks += STANCE
            if deed.effort.is_spent:
                raise _GivenUp(_most_telling(deed.effort.refusals or [refusal])) from None
            raise

    try:
        return (
            _on_foot(planning_scene, goal, act, walk_query, progress)
            if may_walk
            else PickPlaceTask(act(planning_scene, walk_query.keys, TRIES))
        )
    except _GivenUp as given_up:
        refusal = given_up.refusal
    except PlanError as error:
        refusal = error
    if may_walk and "Approach" in str(refusal):  # it was worded for a character who may not walk
        text = f"{what} is out of reach from wherever the character can stand. Move it nearer, or to a handier height."
        refusal = PlanError("out_of_reach", text, spot)
    if may_walk and refusal.status in ("no_route", "out_of_reach") and walk_query.keys is None:
        refusal = out_of_range(surroundings.static, spot, _feet(planning_scene), size, what) or refusal
    raise refusal


def _on_foot(
    planning_scene: PlanningScene,
    goal: WithinReach,
    act: Callable[..., PropTransfer],
    walk_query: WalkQuery,
    progress: Progress,
) -> PickPlaceTask:
    pelvis, build = planning_scene.frames[0], build_of(planning_scene.body.bare, True)
    if goal.is_at_hand(build, float(arctan2(pelvis[1, 0], pelvis[0, 0]))):
        with unless_refused():
            return PickPlaceTask(act(planning_scene, walk_query.keys))
    try:
        approach = go_and(planning_scene, goal, act, walk_query, progress)
    except PlanError as refusal:
        if refusal.status in FINAL:
            raise
        with unless_refused():  # with no better stance, it tries harder from where it is
            return PickPlaceTask(act(planning_scene, walk_query.keys, TRIES))
        raise
    return PickPlaceTask(approach.deed, approach)


def _most_telling(refusals: list[PlanError]) -> PlanError:
    """Return the first refusal of the commonest kind, since one poor stance may fail for a reason of its own."""
    commonest = Counter(refusal.status for refusal in refusals).most_common(1)[0][0]
    return next(refusal for refusal in refusals if refusal.status == commonest)
