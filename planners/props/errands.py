"""Pick up or put down, after walking to a good stance if that is needed and allowed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.skeleton import MIRRORS
from ..body.stance import FEET
from ..errors import FINAL, PlanError, unless_refused
from ..geometry.rotations import Z, length, place
from ..geometry.yaws import wrapped, yaw_of
from ..locomotion.approach import Approach, go_and
from ..locomotion.destinations import WithinReach
from ..locomotion.walk import Wish
from ..locomotion.walker import build_of
from ..manipulation.situation import Situation
from ..manipulation.targets import Target
from ..progress import Progress
from ..repeatable import arctan2
from . import causes
from .causes import Hopeless
from .choosing import Destination
from .effort import MOST_TICKS, STANCE, Effort
from .grips import Grip
from .handling import TRIES, TRIES_ON_FOOT, Handling
from .offers import facings
from .pick import Pick
from .places import placings
from .prop import Prop
from .put import Put

PALM = 0.1  # metres in an adult by which a grip needs the body nearer than a touch does
GRIP_MATTERS = ("goal_blocked", "out_of_reach")  # refusals that another grip may not meet
OVER, HIGHEST_CARRY = 0.14, 0.7  # metres in an adult at which a load is brought over a surface, and over the pelvis
AROUND = 2.2  # metres in an adult round a destination, within which its scenery matters


@dataclass(frozen=True, eq=False)
class Errand:
    handling: Handling
    approach: Approach[Handling] | None = None

    @property
    def event(self) -> int:
        """The key of the grasp or the release."""
        return self.approach.arrival if self.approach else self.handling.arrival

    @property
    def keys(self) -> int:
        return self.event + len(self.handling.frames) - self.handling.arrival


def plan_pick_up(
    situation: Situation, pick: Pick, destination: Target | None, wish: Wish, may_walk: bool, progress: Progress
) -> Errand:
    """`wish` says how to walk, and after how many keys the hand closes. Its goal is not used."""
    prop, offers = pick.prop, pick.offers(situation.body)
    pick = replace(bound_for(situation, pick, destination), effort=Effort(MOST_TICKS * (1 + pick.skipped)))
    sides = tuple(offers[0].hands)
    goal = stance_for(situation, prop, sides, facings(offers[0]) if len(sides) > 1 else None)
    return _run(situation, goal, pick, wish, may_walk, progress)


def bound_for(situation: Situation, pick: Pick, destination: Target | None) -> Pick:
    """The pick, with a grip that must suit the place where the prop will go."""
    if destination is None:
        return pick
    prop, size, world = pick.prop, situation.body.skeleton.size, situation.world.without([pick.prop.name])
    first = next(placings(world.static, prop, destination, _feet(situation), size))
    around = world.around(first.spot, AROUND * size + 2 * prop.solid.radius)
    return replace(pick, destination=Destination(around.static, first))


def plan_put_down(
    situation: Situation,
    prop: Prop,
    grip: Grip,
    target: Target,
    was_foreseen: bool,
    wish: Wish,
    may_walk: bool,
    progress: Progress,
) -> Errand:
    """Plan as `plan_pick_up` does. The situation's body holds the prop, and `was_foreseen` is as in `Put`."""
    refusals, effort = [], Effort()
    for placing in placings(situation.world.static, prop, target, _feet(situation), situation.body.skeleton.size):
        put, good = Put(prop, grip, placing, wish.seed, effort=effort, was_foreseen=was_foreseen), None
        if len(grip.clasps) > 1:
            hands = grip.hands(placing.frames)
            good = yaw_of(hands["L"][..., 3] - hands["R"][..., 3]) - np.pi / 2
            square = np.abs(wrapped(4 * placing.turns)) < 0.1
            good = good[square] if square.any() else good
        try:
            put.require_free(situation, progress)
            goal = stance_for(situation, prop.at(placing.frames[0]), tuple(grip.clasps), good)
            try:
                return _run_put(situation, goal, put, wish, may_walk, progress)
            except PlanError as refusal:
                if refusal.status not in GRIP_MATTERS or isinstance(refusal, Hopeless):
                    raise
                raise put.advised(situation, refusal, progress) from None
        except PlanError as refusal:
            if refusal.status in ("cancelled", "bad_input"):
                raise
            refusals.append(refusal)
            if effort.is_spent:
                break
    raise refusals[0]


def _run_put(
    situation: Situation, goal: WithinReach, put: Put, wish: Wish, may_walk: bool, progress: Progress
) -> Errand:
    """Plan a put-down. A load in two hands that keeps the character from a high surface is carried above that."""
    try:
        return _run(situation, goal, put, wish, may_walk, progress)
    except PlanError as refusal:
        body, build = situation.body, build_of(situation.body.bare, True)
        raised = goal.target.point[2] - _feet(situation)[2] - build.leg - build.feet[0].ankle[2] + OVER * build.size
        is_in_the_way = may_walk and len(put.grip.clasps) > 1 and 0 < raised < HIGHEST_CARRY * build.size
        if refusal.status != "no_route" or put.effort.refusals or not is_in_the_way:
            raise
        body = body.holding([replace(body.loads[0], raised=float(raised))], situation.frames)
        with unless_refused():
            return _run(replace(situation, body=body), goal, put, wish, may_walk, progress)
        raise


def _feet(situation: Situation) -> Floats:
    """The point of the ground between them."""
    return situation.frames[FEET, :, 3].mean(axis=0) - build_of(situation.body.bare, True).feet[0].ankle * Z


def stance_for(situation: Situation, prop: Prop, sides: tuple[str, ...], good: Floats | None) -> WithinReach:
    sign, size = sum(MIRRORS[side] for side in sides), situation.body.skeleton.size
    # One hand takes a prop by its near end, and two by its sides.
    girth = float(length((place(prop.frame, prop.solid.corners) - prop.centre)[:, :2]).max()) if len(sides) == 1 else 0
    short = PALM * size - min(girth, 0.2 * size)
    depth = np.ptp(prop.solid.corners @ prop.rest[:2].T, axis=0).min() / 2 if len(sides) > 1 else 0
    target = Target(prop.centre, name=prop.name)
    return WithinReach(target, sign, _feet(situation), (), short, good, True, min(float(depth), 0.2 * size))


class _GivenUp(Exception):
    """Ends the search for a stance, which a `PlanError` would not."""

    def __init__(self, refusal: PlanError) -> None:
        self.refusal = refusal


def _run(
    situation: Situation, goal: WithinReach, deed: Pick | Put, wish: Wish, may_walk: bool, progress: Progress
) -> Errand:
    """Plan a deed, and if it is refused give the cause that says most."""
    size, spot = situation.body.skeleton.size, goal.target.point
    what = f"'{deed.prop.name}'" if isinstance(deed, Pick) else f"The place for '{deed.prop.name}'"
    surroundings = situation.world.without([deed.prop.name]).around(spot, causes.SOUGHT * size)

    def act(arrived: Situation, steps: int | None, tries: int = TRIES_ON_FOOT) -> Handling:
        try:
            return replace(deed, tries=tries).plan(arrived, steps, progress)
        except Hopeless as refusal:
            raise _GivenUp(refusal) from None
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            if cause := causes.shut_in(surroundings.static, spot, _feet(arrived), size, what):
                raise _GivenUp(cause) from None
            deed.effort.ticks += STANCE
            if deed.effort.is_spent:
                raise _GivenUp(_most_telling(deed.effort.refusals or [refusal])) from None
            raise

    try:
        return _on_foot(situation, goal, act, wish, progress) if may_walk else Errand(act(situation, wish.keys, TRIES))
    except _GivenUp as given_up:
        refusal = given_up.refusal
    except PlanError as error:
        refusal = error
    if may_walk and "Approach" in str(refusal):  # it was worded for a character who may not walk
        text = f"{what} is out of reach from wherever the character can stand. Move it nearer, or to a handier height."
        refusal = PlanError("out_of_reach", text, spot)
    if may_walk and refusal.status in ("no_route", "out_of_reach") and wish.keys is None:
        refusal = causes.out_of_range(surroundings.static, spot, _feet(situation), size, what) or refusal
    raise refusal


def _on_foot(
    situation: Situation, goal: WithinReach, act: Callable[..., Handling], wish: Wish, progress: Progress
) -> Errand:
    pelvis, build = situation.frames[0], build_of(situation.body.bare, True)
    if goal.is_at_hand(build, float(arctan2(pelvis[1, 0], pelvis[0, 0]))):
        with unless_refused():
            return Errand(act(situation, wish.keys))
    try:
        approach = go_and(situation, goal, act, wish, progress)
    except PlanError as refusal:
        if refusal.status in FINAL:
            raise
        with unless_refused():  # with no better stance, it tries harder from where it is
            return Errand(act(situation, wish.keys, TRIES))
        raise
    return Errand(approach.deed, approach)


def _most_telling(refusals: list[PlanError]) -> PlanError:
    """Return the first refusal of the commonest kind, since one poor stance may fail for a reason of its own."""
    commonest = Counter(refusal.status for refusal in refusals).most_common(1)[0][0]
    return next(refusal for refusal in refusals if refusal.status == commonest)
