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

# Metres in an adult.
CLEARANCE, SCUFF = 0.02, 0.003  # that a free foot keeps from the ground, and how much less is let pass
STAYS = 0.015  # a sole with a point that ends this near to where it began only pivots
DRIFT = 0.0005  # a planted foot that strays less is left alone
LEAST_LIFT, MOST_LIFT, LIFT_PER_METRE = 0.035, 0.09, 0.14
DEEPEST_DIP = 0.16  # of the pelvis, to keep both feet within reach
FOOT_LENGTH, FOOT_ROOM = 0.2, 0.1

CLIMB = 0.8  # how steeply a free foot leaves the ground
MOST_TWIST = np.radians(65)  # between a foot and where the animator's interpolation has it
SHORTEST_STEP = 0.55  # seconds that a step is given, if there are that many
RISE = 0.1  # the share of a step, at each end, in which the foot only rises or sinks


@dataclass(frozen=True, eq=False)
class Footwork:
    motion: Motion
    planted: list[int]  # feet that never leave the ground
    stepping: list[int]
    swings: dict[int, tuple[int, int]]  # for each foot that is not planted, the keys between which it may move


def plan_footwork(soles: SoleContacts, motion: Motion, keys: Mapping[int, list[int]]) -> Footwork:
    """`keys` are those of the animator between the poses, by foot. One that lifts the foot leaves that leg to them."""
    frames, size, last = motion.frames, soles.body.skeleton.size, len(motion.frames) - 1
    progress, wanted, stepping = _progress(frames), {}, []
    planted: list[int] = []
    for foot in FEET:
        ends, sole = frames[[0, -1], foot], soles.points(foot)
        if not soles.stands(foot, [0, *keys[foot], -1]).all():
            wanted[foot] = _unscuffed(soles, foot)
        elif (moves := length(np.diff(soles.placed(foot, [0, -1]), axis=0))[0]).min() < _pivoting(ends) * size:
            wanted[foot] = _carried(ends, sole[moves.argmin()], progress)
            planted.append(foot)
        else:
            stepping.append(foot)
    swings = {foot: (0, last) for foot in FEET if foot not in planted}
    swings |= _swings(motion, _in_order(soles, stepping), progress)
    for foot in stepping:
        (first, end), sunk = swings[foot], -min(soles.heights(foot, [0, -1]).min(), 0)
        shares = np.clip((np.arange(last + 1) - first) / (end - first), 0, 1)
        wanted[foot] = _step(frames[[0, -1], foot], shares, sunk, size)
    return Footwork(replace(motion, frames=on_their_feet(frames, wanted, size)), planted, stepping, swings)


def _pivoting(ends: Floats) -> float:
    """How far a point of a sole may move though the foot only turns. There are few points, so none is on the axis."""
    return STAYS + 0.02 * float(length(_turn(ends)))


def _unscuffed(soles: SoleContacts, foot: int) -> Floats:
    """The frames of a foot that is in the air for some of the time, raised where it would scrape along the ground."""
    frames, size = soles.frames[:, foot].copy(), soles.body.skeleton.size
    keys = list(range(len(frames)))
    heights, points = soles.heights(foot, keys), soles.placed(foot, keys)
    # The way travelled along the ground by the point of the sole that moves least.
    travel = np.append(0, length(np.diff(points[..., :2], axis=0)).min(axis=1).cumsum())
    wanted = np.minimum(heights[0] + CLIMB * travel, heights[-1] + CLIMB * (travel[-1] - travel))
    lack = np.maximum(np.minimum(wanted, CLEARANCE * size) - heights, 0)
    if lack.max() > SCUFF * size:
        frames[:, 2, 3] += _eased(lack)
    return frames


def _progress(frames: Floats) -> Floats:
    """How far the animator's interpolation has taken the lower body, from 0 to 1."""
    moves = length(np.diff(frames[:, : FEET[-1] + 1], axis=0).reshape(len(frames) - 1, -1)) + 1e-9
    return np.append(0, moves.cumsum() / moves.sum())


def _turn(ends: Floats) -> Floats:
    return rotations.to_vector(ends[1, :, :3] @ transposed(ends[0, :, :3]))


def _carried(ends: Floats, pivot: Floats, shares: Floats) -> Floats:
    """Frames that turn evenly from one to another, while a point of them goes straight."""
    turns, (first, last) = (
        rotations.from_vector(shares[:, None] * _turn(ends)) @ ends[0, :, :3],
        rotations.place(ends, pivot),
    )
    return rotations.frame(turns, first + shares[:, None] * (last - first) - turns @ pivot)


def _in_order(soles: SoleContacts, feet: list[int]) -> list[int]:
    """Of two feet, the one that is ahead on the way goes first, unless it would land on the other."""
    before, after = soles.frames[[0, -1]]
    way = (after[FEET, :, 3] - before[FEET, :, 3]).mean(axis=0)

    def merit(foot: int) -> tuple[float, float]:
        room = cdist(soles.placed(foot, [-1])[0], soles.placed(sum(FEET) - foot, [0])[0]).min()
        return min(room, FOOT_ROOM * soles.body.skeleton.size), before[foot, :, 3] @ way

    return sorted(feet, key=merit, reverse=True)


def _swings(motion: Motion, feet: list[int], progress: Floats) -> dict[int, tuple[int, int]]:
    """Steps take the time in which the body moves, one after the other."""
    last, least = len(progress) - 1, len(feet) * SHORTEST_STEP / motion.interval
    early, middle, late = np.interp([0.02, 0.5, 0.98], progress, np.arange(last + 1))
    spare = max(least - (late - early), 0) / 2
    first, end = max(int(early - spare), 0), min(int(np.ceil(late + spare)), last)
    if len(feet) < 2:
        return dict.fromkeys(feet, (first, end))
    change = round(float(np.clip(middle, 0.6 * first + 0.4 * end, 0.4 * first + 0.6 * end)))
    return dict(zip(feet, ((first, change), (change, end)), strict=True))


def _step(ends: Floats, shares: Floats, sunk: float, size: float) -> Floats:
    """The foot rises before it travels, with the toes trailing as it leaves and leading as it lands."""
    travel = ends[1, :, 3] - ends[0, :, 3]
    frames = _carried(ends, np.zeros(3), minimum_jerk((shares - RISE) / (1 - 2 * RISE)))
    arch = power(4 * shares * (1 - shares), 3)
    lift = np.clip(LIFT_PER_METRE * length(travel), LEAST_LIFT * size, MOST_LIFT * size) * arch
    # Going up a stair the height comes first, and going down it comes last.
    climbed = minimum_jerk(shares / 0.6 if travel[2] > 0 else (shares - 0.4) / 0.6)
    frames[:, 2, 3] = (
        ends[0, 2, 3] + climbed * travel[2] + lift + sunk * minimum_jerk(np.minimum(shares, 1 - shares) / (2.5 * RISE))
    )
    forward = np.tanh(-(frames[:, :, 1] @ travel) / (FOOT_LENGTH * size))
    pitch = lift / (FOOT_LENGTH * size) * (0.25 + 1.2 * forward * (1 - 2 * shares)).clip(max=0.6)
    frames[..., :3] = frames[..., :3] @ rotations.from_vector(np.outer(pitch, rotations.X))
    return frames


def on_their_feet(frames: Floats, wanted: dict[int, Floats], size: float) -> Floats:
    """The legs solved for some feet, with the whole body lowered where one could not be reached otherwise."""
    dip = np.zeros(len(frames))
    for foot, place in wanted.items():
        leg, offset = frames[:, whole_leg(foot)], frames[:, foot - 2, :, 3] - place[..., 3]
        longest = np.maximum(0.998 * full_length(leg), length(offset[[0, -1]]).max())
        dip = np.maximum(dip, offset[:, 2] - np.sqrt(np.maximum(longest**2 - length(offset[:, :2]) ** 2, 0)))
        twist = np.abs(rotations.to_vector(place[..., :3] @ transposed(leg[:, 2, :, :3]))[:, 2]).max()
        if dip.max() > DEEPEST_DIP * size or twist > MOST_TWIST:
            raise PlanError(
                "out_of_reach",
                "The two poses stand too far apart, or are turned too far, for one step of each foot. "
                "Key another pose between them, and in-between each half.",
                place[-1, :, 3],
            )
    frames = frames.copy()
    frames[..., 2, 3] -= _eased(dip)[:, None] if dip.max() > DRIFT * size else 0
    for foot, place in wanted.items():
        if np.abs((place - frames[:, foot]) * (*[FOOT_LENGTH] * 3, 1 / size)).max() > DRIFT:
            frames[1:-1, whole_leg(foot)] = put_foot(frames[1:-1, whole_leg(foot)], place[1:-1])
    return frames


def _eased(dip: Floats) -> Floats:
    """A smooth curve from nothing to nothing that is never less. A leg that just reached would snap straight."""
    shares = np.linspace(0, 1, len(dip))
    taper, eased = minimum_jerk(4 * shares) * minimum_jerk(4 - 4 * shares), np.zeros(len(dip))
    for _ in range(12):
        eased += taper * gaussian_filter1d(np.maximum(1.1 * dip - eased, 0), len(dip) / 14)
    return np.maximum(eased, dip * (taper > 0))
