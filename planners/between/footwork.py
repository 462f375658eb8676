"""Keep planted feet still, and turn the slide of a foot that moves into a step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from ..arrays import Floats
from ..body.leg_ik import full_length, put_foot
from ..body.stance import FEET, whole_leg
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..repeatable import power
from .soles import SoleContacts

GROUND_CLEARANCE = 0.02  # metres in an adult that a free foot keeps from the ground (tuned)
SCUFF_TOLERANCE = 0.003  # metres in an adult of that clearance that may be missing before the foot is raised (tuned)
# Metres in an adult; if a point of a sole ends this near to where it began, the foot only pivots (tuned).
PIVOT_TOLERANCE = 0.015
DRIFT_TOLERANCE = 0.0005  # metres in an adult; a planted foot that strays less is left alone (tuned)
MIN_LIFT = 0.035  # metres in an adult by which a stepping foot rises (tuned)
MAX_LIFT = 0.09  # metres in an adult by which a stepping foot rises (tuned)
LIFT_PER_METRE = 0.14  # metres of lift for each metre of a step (tuned)
MAX_PELVIS_DROP = 0.16  # metres in an adult by which the pelvis may sink to keep both feet within reach (tuned)
FOOT_LENGTH = 0.2  # metres in an adult (tuned)
FOOT_CLEARANCE = 0.1  # metres in an adult that a landing foot should keep from the other (tuned)

LIFT_OFF_SLOPE = 0.8  # metres that a free foot rises for each metre that it travels (tuned)
MAX_TWIST = np.radians(65)  # radians between a foot and where the animator's interpolation has it (tuned)
STEP_TIME = 0.55  # seconds that a step is given at least, if the motion is long enough (tuned)
LATEST_LANDING = 0.55  # share of a motion by which a foot must be down, for the other to wait for it (tuned)
VERTICAL_SHARE = 0.1  # share of a step, at each end, in which the foot only rises or sinks (tuned)


@dataclass(frozen=True, eq=False)
class Footwork:
    """A motion whose feet have been corrected, with what each foot does. Feet are given by their joint indices."""

    motion: Motion
    planted: list[int]  # feet that never leave the ground
    stepping: list[int]  # feet that take a planned step
    swings: dict[int, tuple[int, int]]  # for each foot that is not planted, the keys between which it may move


def plan_footwork(soles: SoleContacts, motion: Motion, keys: Mapping[int, list[int]]) -> Footwork:
    """Return the motion with each foot planted, stepping, or left to the animator.

    `keys` gives for each foot the animator's keys between the two poses. A foot that is off the ground on one of those,
    or in either pose, keeps the animator's motion and is only raised where it would scuff.
    """
    frames = motion.frames
    size = soles.body.skeleton.size
    last = len(motion.frames) - 1
    completion = _completion(frames)
    wanted = {}
    stepping = []
    planted: list[int] = []
    for foot in FEET:
        ends = frames[[0, -1], foot]
        sole = soles.points(foot)
        if not soles.stands(foot, [0, *keys[foot], -1]).all():
            wanted[foot] = _unscuffed(soles, foot)
        elif (moves := length(np.diff(soles.placed(foot, [0, -1])[..., :2], axis=0))[0]).min() < _pivot_tolerance(
            ends
        ) * size:
            wanted[foot] = _interpolated(ends, sole[moves.argmin()], completion)
            planted.append(foot)
        else:
            stepping.append(foot)
    swings = {foot: (0, last) for foot in FEET if foot not in planted}
    swings |= _swings(motion, _stepping_order(soles, stepping), completion)
    if len(stepping) == 1 and (landing := _early_landing(soles, sum(FEET) - stepping[0])):
        swings[stepping[0]] = landing, last
    for foot in stepping:
        first, end = swings[foot]
        sunk = -min(soles.heights(foot, [0, -1]).min(), 0)
        shares = np.clip((np.arange(last + 1) - first) / (end - first), 0, 1)
        wanted[foot] = _step(frames[[0, -1], foot], shares, sunk, size)
    return Footwork(replace(motion, frames=with_feet_at(frames, wanted, size)), planted, stepping, swings)


def _early_landing(soles: SoleContacts, foot: int) -> int:
    """Return the key on which a foot that starts in the air lands, if that leaves time for a step, or else 0."""
    ankles = soles.frames[:, foot, :, 3]
    moving = np.flatnonzero(length(ankles - ankles[-1]) > PIVOT_TOLERANCE * soles.body.skeleton.size)
    if not len(moving) or soles.stands(foot, [0, -1]).tolist() != [False, True]:
        return 0
    return int(moving[-1]) + 1 if moving[-1] < LATEST_LANDING * len(ankles) else 0


def _pivot_tolerance(ends: Floats) -> float:
    """Return the metres in an adult that a sole's point may move while the foot counts as only pivoting.

    The tolerance grows with the turn, since the sole has few points and none lies exactly on the axis.
    """
    return PIVOT_TOLERANCE + 0.02 * float(length(_turn(ends)))


def _unscuffed(soles: SoleContacts, foot: int) -> Floats:
    """Return the frames of a foot that is in the air for some of the time, raised where it would scrape the ground."""
    frames = soles.frames[:, foot].copy()
    size = soles.body.skeleton.size
    keys = list(range(len(frames)))
    heights = soles.heights(foot, keys)
    points = soles.placed(foot, keys)
    # This is the distance along the ground that the sole's slowest point has covered.
    travel = np.append(0, length(np.diff(points[..., :2], axis=0)).min(axis=1).cumsum())
    wanted = np.minimum(heights[0] + LIFT_OFF_SLOPE * travel, heights[-1] + LIFT_OFF_SLOPE * (travel[-1] - travel))
    shortfall = np.maximum(np.minimum(wanted, GROUND_CLEARANCE * size) - heights, 0)
    if shortfall.max() > SCUFF_TOLERANCE * size:
        frames[:, 2, 3] += _smooth_envelope(shortfall)
    return frames


def _completion(frames: Floats) -> Floats:
    """Return for each key how far the animator's interpolation has taken the lower body, from 0 to 1."""
    moves = length(np.diff(frames[:, : FEET[-1] + 1], axis=0).reshape(len(frames) - 1, -1)) + 1e-9
    return np.append(0, moves.cumsum() / moves.sum())


def _turn(ends: Floats) -> Floats:
    """Return the world rotation vector from the first of two frames to the second."""
    return rotations.to_vector(ends[1, :, :3] @ transposed(ends[0, :, :3]))


def _interpolated(ends: Floats, pivot: Floats, shares: Floats) -> Floats:
    """Return frames that turn evenly between two `ends`, while their local point `pivot` goes in a straight line."""
    turns = rotations.from_vector(shares[:, None] * _turn(ends)) @ ends[0, :, :3]
    first, last = rotations.transform(ends, pivot)
    return rotations.frame(turns, first + shares[:, None] * (last - first) - turns @ pivot)


def _stepping_order(soles: SoleContacts, feet: list[int]) -> list[int]:
    """Return the feet in stepping order. The one that is ahead goes first, unless it would land on the other."""
    before, after = soles.frames[[0, -1]]
    direction = (after[FEET, :, 3] - before[FEET, :, 3]).mean(axis=0)

    def merit(foot: int) -> tuple[float, float]:
        clearance = cdist(soles.placed(foot, [-1])[0], soles.placed(sum(FEET) - foot, [0])[0]).min()
        return min(clearance, FOOT_CLEARANCE * soles.body.skeleton.size), before[foot, :, 3] @ direction

    return sorted(feet, key=merit, reverse=True)


def _swings(motion: Motion, feet: list[int], completion: Floats) -> dict[int, tuple[int, int]]:
    """Return the first and last key of each foot's step. The steps share the time in which the body moves."""
    last = len(completion) - 1
    least = len(feet) * STEP_TIME / motion.interval
    early, middle, late = np.interp([0.02, 0.5, 0.98], completion, np.arange(last + 1))
    spare = max(least - (late - early), 0) / 2
    first = max(int(early - spare), 0)
    end = min(int(np.ceil(late + spare)), last)
    if len(feet) < 2:
        return dict.fromkeys(feet, (first, end))
    change = round(float(np.clip(middle, 0.6 * first + 0.4 * end, 0.4 * first + 0.6 * end)))
    return dict(zip(feet, ((first, change), (change, end)), strict=True))


def _step(ends: Floats, shares: Floats, sunk: float, size: float) -> Floats:
    """Return the frames of a stepping foot at some shares of its step.

    The foot rises before it travels, with the toes trailing as it leaves and leading as it lands. `sunk` is the metres
    by which it starts or ends in the ground.
    """
    travel = ends[1, :, 3] - ends[0, :, 3]
    frames = _interpolated(ends, np.zeros(3), minimum_jerk((shares - VERTICAL_SHARE) / (1 - 2 * VERTICAL_SHARE)))
    arch = power(4 * shares * (1 - shares), 3)
    lift = np.clip(LIFT_PER_METRE * length(travel), MIN_LIFT * size, MAX_LIFT * size) * arch
    # Going up a stair the height comes first, and going down it comes last.
    climbed = minimum_jerk(shares / 0.6 if travel[2] > 0 else (shares - 0.4) / 0.6)
    frames[:, 2, 3] = (
        ends[0, 2, 3]
        + climbed * travel[2]
        + lift
        + sunk * minimum_jerk(np.minimum(shares, 1 - shares) / (2.5 * VERTICAL_SHARE))
    )
    forward = np.tanh(-(frames[:, :, 1] @ travel) / (FOOT_LENGTH * size))
    pitch = lift / (FOOT_LENGTH * size) * (0.25 + 1.2 * forward * (1 - 2 * shares)).clip(max=0.6)
    frames[..., :3] = frames[..., :3] @ rotations.from_vector(np.outer(pitch, rotations.X))
    return frames


def with_feet_at(frames: Floats, wanted: dict[int, Floats], size: float) -> Floats:
    """Return poses with the legs solved for the `wanted` frames of some feet, and the body lowered where it must be.

    Refuse if that needs too deep a crouch, or twists a leg too far.
    """
    dip = np.zeros(len(frames))
    for foot, place in wanted.items():
        leg = frames[:, whole_leg(foot)]
        offset = frames[:, foot - 2, :, 3] - place[..., 3]
        longest = np.maximum(0.998 * full_length(leg), length(offset[[0, -1]]).max())
        dip = np.maximum(dip, offset[:, 2] - np.sqrt(np.maximum(longest**2 - length(offset[:, :2]) ** 2, 0)))
        twist = np.abs(rotations.to_vector(place[..., :3] @ transposed(leg[:, 2, :, :3]))[:, 2]).max()
        if dip.max() > MAX_PELVIS_DROP * size or twist > MAX_TWIST:
            raise PlanError(
                "out_of_reach",
                "The two poses stand too far apart, or are turned too far, for one step of each foot. "
                "Key another pose between them, and in-between each half.",
                place[-1, :, 3],
            )
    frames = frames.copy()
    frames[..., 2, 3] -= _smooth_envelope(dip)[:, None] if dip.max() > DRIFT_TOLERANCE * size else 0
    for foot, place in wanted.items():
        if np.abs((place - frames[:, foot]) * (*[FOOT_LENGTH] * 3, 1 / size)).max() > DRIFT_TOLERANCE:
            frames[1:-1, whole_leg(foot)] = put_foot(frames[1:-1, whole_leg(foot)], place[1:-1])
    return frames


def _smooth_envelope(dip: Floats) -> Floats:
    """Return a smooth curve from zero to zero that is never below `dip` between its ends.

    Following `dip` exactly would make a leg that only just reaches snap straight.
    """
    shares = np.linspace(0, 1, len(dip))
    taper = minimum_jerk(4 * shares) * minimum_jerk(4 - 4 * shares)
    eased = np.zeros(len(dip))
    for _ in range(12):
        eased += taper * gaussian_filter1d(np.maximum(1.1 * dip - eased, 0), len(dip) / 14)
    return np.maximum(eased, dip * (taper > 0))
