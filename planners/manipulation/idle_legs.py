"""How someone who waits stands: on one leg and then on the other, with the free knee eased and a step now and then."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..body.coordinates import INDEX, indices, table
from ..geometry.rotations import length
from ..geometry.yaws import wrapped
from ..repeatable import arctan2
from .idle_signals import IdleClock
from .idle_steps import ADULT_LEG, NARROW, IdleStep, StandingFeet

SHIFT_TIMES = 1.1, 1.9  # seconds in an adult that a shift of the weight takes; the takes have 0.7 to 2.2
HOLD_TIME = 1.5  # mean seconds in an adult from one shift to the next; up to 1 in the takes that act out shifting
CROSSING_CHANCE = 0.75  # that a shift goes to the other leg, and does not only settle on the same one (tuned)
OFF_CENTRE = 0.14, 0.32  # of the way between the ankles: the pelvis from their middle; the takes average 0.10 to 0.34
OFF_CENTRE_IN_A_STEP = 0.38  # the same while the other foot is in the air (tuned)
MAX_OFF_CENTRE_AT_END = 0.2  # the same in the last pose, from which the next motion starts (tuned)
# The free hip drops until its leg reaches the ground, and then further to ease its knee. In the takes it drops
# by 1 to 7.5 degrees in all.
MAX_REACHING_TILT = np.radians(4.5)
EASING_TILTS = np.radians(0.6), np.radians(3.2)
DROPPED_HIP = table({"hip_tilt": -1, "spine_bend": 1})  # the right hip a radian down, under shoulders that stay level
SHOULDER_TILTS = (
    np.radians(0.5),
    np.radians(3.5),
)  # by which the shoulders tilt the other way; the takes have 1 to 4 degrees
SPINE_LAG = 0.15  # seconds in an adult by which the spine follows the pelvis (tuned)
WEARY_LEAN = np.radians(table({"spine_bend": 5, "head_tilt": 6, "hip_tilt": -1.5}))  # added on the left leg (tuned)
STAGGER_TURN = 0.3  # the share of the angle of the line between the ankles by which the pelvis turns (tuned)
FREE_HEEL_CHANCE = 0.3  # that the free heel comes off the ground (tuned)
FREE_HEELS = np.radians([3, 9])  # by how much it does; the free ankle rises by up to 1.5 cm in 113_21
FREE_KNEE_OUT = np.radians(-5), np.radians(12)  # the swivel of the free knee (tuned)
STEP_INTERVAL = 9.0  # mean seconds in an adult between pairs of steps; 137_28 has 3.5, and the other takes no step
NARROW_PATIENCE = 0.5  # the factor on the time until the first pair, if the feet are close together (tuned)
STEP_TIME = 0.52  # seconds in an adult for a short step; the median in 137_28 is 0.43, without the slow ends
STEP_TIME_PER_METRE = 0.5  # more seconds for each metre in an adult (tuned)
STEP_HEEL = np.radians(8)  # by which the heel peels off before a step (tuned)
SHIFT_BEFORE_STEP = 0.9  # seconds in an adult that the shift before a step takes (tuned)
STEP_ONSET = 0.7  # the share of that shift after which the foot lifts (tuned)
CLOSING_ONSET = 0.55  # the same in a wide stance, which is pushed off from (tuned)
PAIR_TIME = 3.3  # seconds in an adult that must be left for a pair of steps
CLOSING_TIME = 1.7  # seconds in an adult that must be left for the step that closes a wide stance
STANCE_DRAWS = 4  # stances that are tried before a pair of steps is given up (tuned)
BOUNCE = np.radians(table({"knee": 13, "head_nod": 3, "clavicle_down": -2.5}))  # at the bottom of a bounce (tuned)
BOUNCE_RATES = 1.5, 1.9  # bounces a second in an adult (tuned)
TAP_RATES = 2.3, 2.9  # taps of a restless heel a second (tuned)
TAP = np.radians(7)  # by which that heel lifts (tuned)


@dataclass(frozen=True)
class Stand:
    """A shift of the weight, after which it stays where it is until the next."""

    start: float  # seconds in an adult
    seconds: float
    weight: float  # of the way between the ankles: the pelvis from their middle, toward the left one


@dataclass(frozen=True, eq=False)
class Legwork:
    """What the legs do on each key."""

    offsets: Floats  # (keys, dimensions): added to a posture that is centred over the feet of the start
    paths: Floats  # (keys, 2, 4): the places of the feet
    steps: tuple[IdleStep, ...]

    @property
    def stands(self) -> Bools:
        """Return (keys, 2): whether each foot is on the ground, which it is where it rests before or after a key."""
        rests = (self.paths[1:] == self.paths[:-1]).all(axis=2)
        return np.vstack([rests, rests[-1:]]) | np.vstack([rests[:1], rests])


def draw_legwork(clock: IdleClock, feet: StandingFeet, may_step: bool) -> Legwork:
    """Draw the shifts of the weight, and the steps if there may be any. Both heels are down at the end."""
    stands, steps = _schedule(clock, feet, may_step and feet.can_step)
    rng, mood, count = clock.rng, clock.mood, len(stands)
    starts, seconds, weights = np.array([(one.start, one.seconds, one.weight) for one in stands]).T
    loads = np.clip(weights / OFF_CENTRE[1], -1, 1)
    tilts = loads * rng.uniform(*EASING_TILTS, size=count) * (1 - 0.6 * mood.wary)
    trunks = np.outer(tilts, DROPPED_HIP) + np.outer(loads * mood.weary, WEARY_LEAN)
    shoulders = np.outer(loads * rng.uniform(*SHOULDER_TILTS, size=count), table({"spine_bend": 1, "head_tilt": -0.8}))
    free = np.maximum(np.column_stack([-loads, loads]), 0)
    trunks[:, [INDEX["knee_out.L"], INDEX["knee_out.R"]]] = free * rng.uniform(*FREE_KNEE_OUT, size=(count, 1))
    offsets = clock.levels(starts, seconds, trunks) + clock.levels(starts + SPINE_LAG, seconds, shoulders)

    paths = feet.paths(clock, steps)
    heading = feet.space.stance.heading
    across = paths[:, 0, :3] - paths[:, 1, :3]
    weight, width = clock.levels(starts, seconds, weights), np.abs(across @ heading[:, 0])
    reaching = weight * width * (width - feet.hip_width) / (ADULT_LEG * feet.scale * feet.hip_width)
    offsets += np.outer(
        MAX_REACHING_TILT * np.sin(np.clip(reaching / MAX_REACHING_TILT, -np.pi / 2, np.pi / 2)), DROPPED_HIP
    )
    pelvis = (paths - feet.places)[..., :3].mean(axis=1) + weight[:, None] * across
    offsets[:, indices(("shift_left", "shift_back"))] += pelvis @ heading[:, :2]
    turns = wrapped(paths[..., 3] - feet.places[:, 3]).mean(axis=1)
    line = arctan2(across @ heading[:, 1], width)
    offsets[:, INDEX["hip_turn"]] += (1 - STAGGER_TURN) * turns + STAGGER_TURN * line
    offsets[:, [INDEX["heel.L"], INDEX["heel.R"]]] = _heels(clock, stands, steps)
    return Legwork(offsets + np.outer(_bounces(clock), BOUNCE), paths, tuple(steps))


def _schedule(clock: IdleClock, feet: StandingFeet, may_step: bool) -> tuple[list[Stand], list[IdleStep]]:
    """Draw the stands, of which the first is that of the start pose, and the steps that the free foot takes."""
    rng, mood, end = clock.rng, clock.mood, clock.duration
    across = feet.places[0, :2] - feet.places[1, :2]
    leaning = (feet.space.start_frames[0, :2, 3] - feet.places[:, :2].mean(axis=0)) @ across / (across @ across + 1e-9)
    stands, steps = [Stand(0.0, 1.0, float(np.clip(leaning, -OFF_CENTRE[1], OFF_CENTRE[1])))], list[IdleStep]()
    sign = float(np.sign(leaning)) if abs(leaning) > OFF_CENTRE[0] / 2 else float(rng.choice([-1, 1]))
    time, places = 0.0, feet.places.copy()

    def step_to(side: int, place: Floats, onset: float) -> float:
        """Add a step and the shift that frees its foot, and return when the foot is down."""
        weight = OFF_CENTRE_IN_A_STEP * (2 * side - 1)
        seconds = SHIFT_BEFORE_STEP * (0.5 + abs(weight - stands[-1].weight))
        stands.append(Stand(time, seconds, weight))
        way = float(length(place[:3] - places[side, :3])) / feet.scale
        steps.append(IdleStep(side, time + onset * seconds, STEP_TIME + STEP_TIME_PER_METRE * way, place))
        places[side] = place
        return steps[-1].start + steps[-1].seconds

    if may_step and feet.is_wide:
        may_step = False  # the home is elsewhere afterwards
        for side in np.argsort(feet.spread[1] * np.array([-1, 1])).tolist() if end >= CLOSING_TIME else ():
            if (place := feet.on_ground(side, places[side], feet.beside_the_other(rng, side))) is not None:
                time, sign = step_to(side, place, CLOSING_ONSET) - STEP_TIME / 2, 2.0 * side - 1
                stands.append(Stand(time, min(SHIFT_TIMES[0], end - time), sign * OFF_CENTRE[0]))
                time += SHIFT_TIMES[0]
                break
    pairs = _stances(clock, feet) if may_step else []
    while (left := end - time) > SHIFT_TIMES[0] / 2 or len(stands) == 1:
        if pairs and (time >= pairs[0][0] or left < len(pairs) * PAIR_TIME + SHIFT_TIMES[1]):
            side, stance = int(sign > 0), pairs.pop(0)[1]
            time = step_to(side, stance[side], STEP_ONSET) - STEP_TIME / 5
            time += min(rng.exponential(HOLD_TIME / 3), max(left - (len(pairs) + 1) * PAIR_TIME, 0))
            time, sign = step_to(1 - side, stance[1 - side], STEP_ONSET) - STEP_TIME / 5, -sign
        seconds = min(rng.uniform(*SHIFT_TIMES) * mood.patience**0.4, max(end - time, SHIFT_TIMES[0] / 2))
        hold = rng.gamma(2, HOLD_TIME * mood.patience / 2)
        sign *= -1 if len(stands) > 1 and rng.random() < CROSSING_CHANCE else 1
        weight = rng.uniform(*OFF_CENTRE) * (1 + 0.2 * mood.weary - 0.35 * mood.wary)
        is_last = not pairs and time + seconds + hold > end - SHIFT_TIMES[0] / 2
        stands.append(Stand(time, seconds, sign * min(weight, MAX_OFF_CENTRE_AT_END if is_last else 1)))
        time = max(min(time + seconds + hold, pairs[0][0]), time + seconds / 2) if pairs else time + seconds + hold
        time = min(time, max(end - len(pairs) * PAIR_TIME, stands[-1].start))
    return stands, steps


def _stances(clock: IdleClock, feet: StandingFeet) -> list[tuple[float, Floats]]:
    """Draw the times of the pairs of steps, each with the (2, 4) places on tested ground to which it leads."""
    rng, times = clock.rng, list[float]()
    interval = STEP_INTERVAL * clock.mood.patience
    time = rng.uniform(0.1, 1.2) * interval * (NARROW_PATIENCE if feet.spread[0] < NARROW else 1)
    while time + PAIR_TIME < clock.duration:
        times.append(time)
        time += PAIR_TIME + rng.gamma(2, interval / 2)
    found, now = list[tuple[float, Floats]](), feet.places
    for time in times:
        for _ in range(STANCE_DRAWS):
            drawn = feet.drawn_stance(rng, now, time == times[-1])
            left, right = (feet.on_ground(side, now[side], drawn[side]) for side in range(2))
            if left is not None and right is not None:
                found.append((time, now := np.array([left, right])))
                break
    return found if found and found[-1][0] == times[-1] else []


def _heels(clock: IdleClock, stands: list[Stand], steps: list[IdleStep]) -> Floats:
    """Return the (keys, 2) lifts of the heels: a free one rises or taps, and one that steps peels off first."""
    rng, mood, heels = clock.rng, clock.mood, np.zeros((len(clock.times), 2))
    for stand, end in zip(stands[1:], [*(one.start + one.seconds / 2 for one in stands[2:]), np.inf], strict=True):
        end, side = min(end, clock.duration), int(stand.weight > 0)
        if OFF_CENTRE[0] < abs(stand.weight) != OFF_CENTRE_IN_A_STEP and end - stand.start > 1.5 * stand.seconds:
            is_free = clock.spell(stand.start + stand.seconds / 2, end, stand.seconds / 2, stand.seconds / 2)
            if rng.random() < 0.8 * mood.restless:
                heels[:, side] += is_free * TAP * np.sin(np.pi * rng.uniform(*TAP_RATES) * clock.times) ** 2
            elif rng.random() < FREE_HEEL_CHANCE * (1 + mood.weary - mood.wary):
                heels[:, side] += is_free * rng.uniform(*FREE_HEELS)
    for step in steps:
        first, last = step.start - 0.4 * step.seconds, step.start + 1.25 * step.seconds
        heels[:, step.side] += STEP_HEEL * clock.spell(first, last, 0.7 * step.seconds, 0.95 * step.seconds)
    return heels * (1 - clock.rise(clock.duration - STEP_TIME / 2, STEP_TIME / 2))[:, None]


def _bounces(clock: IdleClock) -> Floats:
    """Return how far down a lively character is in a bounce of its knees. The bounces come in bouts."""
    rng, found = clock.rng, np.zeros(len(clock.times))
    time = rng.uniform(0.1, 0.8)
    while clock.mood.lively and time < clock.duration - 1:
        end = min(time + rng.uniform(1.8, 3.6), clock.duration)
        dips = np.sin(np.pi * rng.uniform(*BOUNCE_RATES) * (clock.times - time)) ** 2
        found += clock.mood.lively * rng.uniform(0.7, 1.1) * clock.spell(time, end, 0.4, 0.6) * dips
        time = end + rng.uniform(0.6, 2.5)
    return found
