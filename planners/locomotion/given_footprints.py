"""Set footprints that the user has placed down on the ground, and explain which of them nobody could take."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..errors import PlanError
from ..geometry.rotations import length
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, wrapped
from .destinations import ground_under
from .footholds import FAULT_MESSAGES, FIRM, try_footholds
from .footprints import INITIAL_FOOTPRINTS, LEAD_TIME, Footprints
from .initial_stance import InitialStance
from .step_candidates import MAX_BACK_STEP, MAX_STEP_LENGTH, MAX_STEP_WIDTH, MAX_SWING_TURN, feet_apart
from .step_clearance import hurdle_heights
from .walker import SIDE_SIGNS, Walker

LIMIT_FACTOR = 1.12  # times the limits that the footprint search keeps to (tuned)
MAX_RUNNING_STEP = 2.6  # leg lengths (tuned)
MIN_STEP_TIME = 0.24  # seconds in an adult between two landings (tuned)
MIN_SWING_TIME = 0.16  # seconds in an adult that a foot is in the air (tuned)
MAX_FOOT_SPEED = 14.0  # m/s in an adult, on average over a swing (tuned)
MAX_TOE_OUT = np.radians(110)  # radians by which the feet may point apart (tuned)
MAX_TOE_IN = np.radians(50)  # radians by which the feet may point toward each other (tuned)


class ImpossibleSteps(PlanError):
    """A refusal of given footprints. `reasons` maps the index of each impossible one, as given, to the reason."""

    def __init__(self, footprints: Footprints, reasons: dict[int, str]) -> None:
        first = min(reasons)
        more = f" {len(reasons) - 1} more cannot be taken either." if len(reasons) > 1 else ""
        self.cause = f"cannot be taken: {reasons[first]}.{more}"
        super().__init__(
            "out_of_reach", f"{footprints.in_words(first).capitalize()} {self.cause}", footprints.points[first]
        )
        self.reasons = {index - INITIAL_FOOTPRINTS: reason for index, reason in reasons.items()}


@dataclass(frozen=True, eq=False)
class GivenFootprints:
    """Footprints that the user or another planner has placed, as parallel arrays in the order of landing."""

    sides: Ints
    points: Floats  # (n, 3) on or near the ground
    yaws: Floats  # radians
    lands: Floats  # keys from the start to each landing, or NaN for the natural time
    stays: Floats  # keys for which the foot stays down, or NaN for the natural time


def set_down(
    scenery: Scenery,
    walker: Walker,
    initial_stance: InitialStance,
    given: GivenFootprints,
    speed: float,
    interval: float,
) -> tuple[Footprints, float]:
    """Return the given footprints on the ground with their landing keys, and a speed that says whether they are a run.

    Raise `ImpossibleSteps` if any of them cannot be taken.
    """
    measures = walker.measures
    points, found = ground_under(scenery.tree, given.points, measures.size)
    footholds = try_footholds(
        scenery.tree, measures, given.sides, np.where(found[:, None], points, given.points), given.yaws
    )
    # A foot that overhangs a tread has its ankle over the next one, so its own height is the better guess.
    own = try_footholds(scenery.tree, measures, given.sides, given.points, given.yaws)
    footholds = type(footholds)(
        *(np.where(own.faults == FIRM, a.T, b.T).T for a, b in zip(own, footholds, strict=True))
    )
    step = float(walker.step_time(np.array(speed), walker.runs_at(speed))) / interval
    lands = [LEAD_TIME * walker.time_scale / interval]
    for land in given.lands.tolist():
        lands.append(lands[-1] + step if np.isnan(land) else land)
    footprints = initial_stance.followed_by(
        given.sides, footholds.points, given.yaws, footholds.normals, np.rint(lands[1:]), -np.ones(len(given.sides))
    )
    lifts = footprints.lifts.copy()
    for index, stay in enumerate(given.stays.tolist(), INITIAL_FOOTPRINTS):
        if not np.isnan(stay) and (following := footprints.after(index)) is not None:
            lifts[following] = footprints.lands[index] + round(stay)
    footprints = replace(footprints, lifts=lifts)
    speeds = np.convolve(footprints.speeds(interval), np.ones(3) / 3, "same")
    speed = float(speeds.max()) if walker.runs_at(float(speeds.max()) / 1.08) and not walker.runs_at(speed) else speed
    runs = walker.runs_at(speed)

    reasons = {}
    for index in range(INITIAL_FOOTPRINTS, len(footprints)):
        fault = footholds.faults[index - INITIAL_FOOTPRINTS]
        culprit = footholds.culprits[index - INITIAL_FOOTPRINTS]
        name = f"'{scenery.name_of(culprit)}'" if culprit >= 0 else "something"
        reason = (
            FAULT_MESSAGES[fault].format(name)
            if fault != FIRM
            else _placement_fault(scenery, walker, footprints, index, runs)
        )
        if reason := reason or _timing_fault(walker, footprints, index, interval, initial_stance.swinging):
            reasons[index] = reason
    if reasons:
        raise ImpossibleSteps(footprints, reasons)
    return footprints, speed


def _placement_fault(scenery: Scenery, walker: Walker, footprints: Footprints, index: int, runs: bool) -> str:
    """Return why the legs cannot reach a footprint from the ones before it, or "" if they can."""
    measures = walker.measures
    side = footprints.sides[index]
    own = footprints.before(index, side)
    other = footprints.before(index, 1 - side)
    sign = SIDE_SIGNS[side]
    offset = footprints.points[index] - footprints.points[other]
    opening = sign * wrapped(footprints.yaws[index] - footprints.yaws[other])
    yaw = footprints.yaws[other] + sign * opening / 2
    span = float(length(offset[:2]))
    longest = measures.leg * (MAX_RUNNING_STEP if runs else LIMIT_FACTOR * MAX_STEP_LENGTH)
    if offset @ ahead_of(yaw) < 0.5 * span:
        longest = LIMIT_FACTOR * measures.leg * float(np.hypot(MAX_STEP_WIDTH, MAX_BACK_STEP))
    if span > longest:
        return f"it is {span:.2f} m from the other foot, and this character steps {longest:.2f} m that way at most"
    if abs(offset[2]) > LIMIT_FACTOR * measures.volume.max_step_height:
        level = f"{abs(offset[2]):.2f} m {'above' if offset[2] > 0 else 'below'}"
        return f"it is {level} the other foot, and this character manages {measures.volume.max_step_height:.2f} m"
    pair = np.array([[index, other]])
    if feet_apart(walker, footprints.points[pair], footprints.yaws[pair])[0] < 0.75 * measures.foot_spacing:
        return "it lands on the other foot"
    if sign * offset @ left_of(yaw) < -0.25 * abs(offset @ ahead_of(yaw)):
        return "it crosses the legs"
    if not -MAX_TOE_IN < opening < MAX_TOE_OUT:
        turn = f"{abs(np.degrees(opening)):.0f}° {'out from' if opening > 0 else 'in toward'}"
        return f"it is turned {turn} the other foot, which twists the hips too far"
    if (twist := abs(wrapped(footprints.yaws[index] - footprints.yaws[own]))) > LIMIT_FACTOR * MAX_SWING_TURN:
        return f"the foot would have to turn {np.degrees(twist):.0f}° in one step"
    is_barred = np.isinf(
        hurdle_heights(scenery.tree, measures, *footprints.sole_centres(measures, [own, index])[:, None])[0]
    )
    return "something on the way to it is too high to step over" if is_barred else ""


def _timing_fault(walker: Walker, footprints: Footprints, index: int, interval: float, swinging: int | None) -> str:
    """Return why there is too little time to reach a footprint, or "" if there is enough."""
    if swinging is not None and index == INITIAL_FOOTPRINTS:
        return "" if footprints.sides[index] == swinging else "the other foot is in the air, and must land first"
    distance = float(
        length(footprints.points[index] - footprints.points[footprints.before(index, footprints.sides[index])])
    )
    swing = max(MIN_SWING_TIME * walker.time_scale, distance / (MAX_FOOT_SPEED * walker.time_scale))
    least = int(max(MIN_STEP_TIME * walker.time_scale, 0.6 * swing) / interval)
    keys = footprints.lands[index] - footprints.lands[index - 1]
    if keys < max(least, 2):
        return f"it lands {keys} frames after the one before, and needs {max(least, 2)}"
    swing_keys = footprints.lands[index] - footprints.lifts[index]
    if footprints.lifts[index] >= 0 and swing_keys < max(int(swing / interval), 2):
        return f"the foot stays on its last footprint so long that it has {max(swing_keys, 0)} frames to get here"
    if (
        footprints.lifts[index] >= 0
        and (footprints.lands[index - 1] - footprints.lifts[index]) * interval
        > MIN_SWING_TIME * 1.3 * walker.time_scale
    ):
        return "both feet would be in the air for too long before it. Let the foot stay longer on its last footprint"
    return ""
