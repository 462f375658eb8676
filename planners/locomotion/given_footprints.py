"""Set down footprints that the user has placed, and say which of them no one could take."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..errors import PlanError
from ..geometry.rotations import length
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of, wrapped
from .destinations import ground_under
from .footholds import FAULTS, FIRM, try_footholds
from .footprints import LEAD, STARTING, Footprints
from .initial_stance import InitialStance
from .step_candidates import FURTHEST_BACK, LONGEST, MOST_TWIST, WIDEST, feet_apart
from .step_clearance import hurdles
from .walker import SIGNS, Walker

LEEWAY = 1.12  # on the limits that the search keeps to
LONGEST_BOUND = 2.6  # legs, in a run
QUICKEST_STEP, QUICKEST_SWING = 0.24, 0.16  # seconds in an adult
FASTEST_FOOT = 14.0  # m/s, on average over a swing
MOST_OPENING, MOST_CLOSING = np.radians([110, 50])


class ImpossibleSteps(PlanError):
    """`reasons` has one for each footprint that cannot be taken, by its place in the list that was given."""

    def __init__(self, prints: Footprints, reasons: dict[int, str]) -> None:
        first = min(reasons)
        more = f" {len(reasons) - 1} more cannot be taken either." if len(reasons) > 1 else ""
        self.cause = f"cannot be taken: {reasons[first]}.{more}"
        super().__init__("out_of_reach", f"{prints.in_words(first).capitalize()} {self.cause}", prints.points[first])
        self.reasons = {index - STARTING: reason for index, reason in reasons.items()}


@dataclass(frozen=True, eq=False)
class GivenFootprints:
    """Parallel arrays. Times are in keys from the start, and not a number where they are left to us."""

    sides: Ints
    points: Floats
    yaws: Floats
    lands: Floats
    stays: Floats


def set_down(
    scenery: Scenery,
    walker: Walker,
    initial_stance: InitialStance,
    given: GivenFootprints,
    speed: float,
    interval: float,
) -> tuple[Footprints, float]:
    """The footprints on the ground, with their times, and the speed, which says whether they are a run."""
    build = walker.build
    points, found = ground_under(scenery.tree, given.points, build.size)
    holds = try_footholds(scenery.tree, build, given.sides, np.where(found[:, None], points, given.points), given.yaws)
    # A foot that overhangs a tread has its ankle over the next one, so its own height is the better guess.
    own = try_footholds(scenery.tree, build, given.sides, given.points, given.yaws)
    holds = type(holds)(*(np.where(own.faults == FIRM, a.T, b.T).T for a, b in zip(own, holds, strict=True)))
    step, lands = (
        float(walker.step_time(np.array(speed), walker.runs_at(speed))) / interval,
        [LEAD * walker.tempo / interval],
    )
    for land in given.lands.tolist():
        lands.append(lands[-1] + step if np.isnan(land) else land)
    prints = initial_stance.before(
        given.sides, holds.points, given.yaws, holds.normals, np.rint(lands[1:]), -np.ones(len(given.sides))
    )
    lifts = prints.lifts.copy()
    for index, stay in enumerate(given.stays.tolist(), STARTING):
        if not np.isnan(stay) and (following := prints.after(index)) is not None:
            lifts[following] = prints.lands[index] + round(stay)
    prints = replace(prints, lifts=lifts)
    speeds = np.convolve(prints.speeds(interval), np.ones(3) / 3, "same")
    speed = float(speeds.max()) if walker.runs_at(float(speeds.max()) / 1.08) and not walker.runs_at(speed) else speed
    runs = walker.runs_at(speed)

    reasons = {}
    for index in range(STARTING, len(prints)):
        fault, culprit = holds.faults[index - STARTING], holds.culprits[index - STARTING]
        name = f"'{scenery.name_of(culprit)}'" if culprit >= 0 else "something"
        reason = FAULTS[fault].format(name) if fault != FIRM else _strain(scenery, walker, prints, index, runs)
        if reason := reason or _haste(walker, prints, index, interval, initial_stance.swinging):
            reasons[index] = reason
    if reasons:
        raise ImpossibleSteps(prints, reasons)
    return prints, speed


def _strain(scenery: Scenery, walker: Walker, prints: Footprints, index: int, runs: bool) -> str:
    build, side = walker.build, prints.sides[index]
    own, other, sign = prints.before(index, side), prints.before(index, 1 - side), SIGNS[side]
    way, opening = prints.points[index] - prints.points[other], sign * wrapped(prints.yaws[index] - prints.yaws[other])
    yaw, span = prints.yaws[other] + sign * opening / 2, float(length(way[:2]))
    longest = build.leg * (LONGEST_BOUND if runs else LEEWAY * LONGEST)
    if way @ ahead_of(yaw) < 0.5 * span:
        longest = LEEWAY * build.leg * float(np.hypot(WIDEST, FURTHEST_BACK))
    if span > longest:
        return f"it is {span:.2f} m from the other foot, and this character steps {longest:.2f} m that way at most"
    if abs(way[2]) > LEEWAY * build.volume.climb:
        level = f"{abs(way[2]):.2f} m {'above' if way[2] > 0 else 'below'}"
        return f"it is {level} the other foot, and this character manages {build.volume.climb:.2f} m"
    pair = np.array([[index, other]])
    if feet_apart(walker, prints.points[pair], prints.yaws[pair])[0] < 0.75 * build.passing:
        return "it lands on the other foot"
    if sign * way @ left_of(yaw) < -0.25 * abs(way @ ahead_of(yaw)):
        return "it crosses the legs"
    if not -MOST_CLOSING < opening < MOST_OPENING:
        turn = f"{abs(np.degrees(opening)):.0f}° {'out from' if opening > 0 else 'in toward'}"
        return f"it is turned {turn} the other foot, which twists the hips too far"
    if (twist := abs(wrapped(prints.yaws[index] - prints.yaws[own]))) > LEEWAY * MOST_TWIST:
        return f"the foot would have to turn {np.degrees(twist):.0f}° in one step"
    is_barred = np.isinf(hurdles(scenery.tree, build, *prints.middles(build, [own, index])[:, None])[0])
    return "something on the way to it is too high to step over" if is_barred else ""


def _haste(walker: Walker, prints: Footprints, index: int, interval: float, swinging: int | None) -> str:
    if swinging is not None and index == STARTING:
        return "" if prints.sides[index] == swinging else "the other foot is in the air, and must land first"
    way = float(length(prints.points[index] - prints.points[prints.before(index, prints.sides[index])]))
    swing = max(QUICKEST_SWING * walker.tempo, way / (FASTEST_FOOT * walker.tempo))
    least, keys = (
        int(max(QUICKEST_STEP * walker.tempo, 0.6 * swing) / interval),
        prints.lands[index] - prints.lands[index - 1],
    )
    if keys < max(least, 2):
        return f"it lands {keys} frames after the one before, and needs {max(least, 2)}"
    if prints.lifts[index] >= 0 and (aloft := prints.lands[index] - prints.lifts[index]) < max(
        int(swing / interval), 2
    ):
        return f"the foot stays on its last footprint so long that it has {max(aloft, 0)} frames to get here"
    if (
        prints.lifts[index] >= 0
        and (prints.lands[index - 1] - prints.lifts[index]) * interval > QUICKEST_SWING * 1.3 * walker.tempo
    ):
        return "both feet would be in the air for too long before it. Let the foot stay longer on its last footprint"
    return ""
