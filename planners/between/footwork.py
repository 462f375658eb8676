"""Keep planted feet still, and turn the slide of a foot that moves into a step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats
from ..body.contacts import PELVIS, Contact, footfalls
from ..body.stance import FEET, whole_foot
from ..editing.foot_solver import FootSolver, FootTargets
from ..editing.footfalls import CONTACT_HEIGHT, ON_GROUND_HEIGHT, SoleTrack
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..repeatable import power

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
FOOT_CLEARANCE = 0.05  # metres in an adult that a landing sole should keep from the other (tuned)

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

    def stated(self, motion: Motion, step: int = 1) -> Motion:
        """Return a finished motion with the contacts of these feet. Each of its keys stands for `step` keys here."""
        stands = self.stands[::step][: len(motion.frames)] & np.isin(FEET, self.planted + self.stepping)
        return replace(motion, contacts=footfalls(motion.frames, stands))

    @property
    def stands(self) -> Bools:
        """Tell for (keys, feet) whether the foot is not in a planned step."""
        stands = np.ones((len(self.motion.frames), len(FEET)), bool)
        for foot in self.stepping:
            stands[self.swings[foot][0] + 1 : self.swings[foot][1], FEET.index(foot)] = False
        return stands


def plan_footwork(soles: list[SoleTrack], motion: Motion, keys: Mapping[int, list[int]]) -> Footwork:
    """Return the motion with each foot planted, stepping, or left to the animator.

    `keys` gives for each foot the animator's keys between the two poses. A foot that is off the ground on one of those,
    or in either pose, keeps the animator's motion and is only raised where it would scuff.
    """
    footwork, targets = foot_targets(soles, motion, keys, completion_of(motion.frames))
    frames = with_feet_at(motion.frames, targets, soles[0].motion.size, motion.interval)
    return replace(footwork, motion=replace(motion, frames=frames))


def foot_targets(
    soles: list[SoleTrack],
    motion: Motion,
    keys: Mapping[int, list[int]],
    completion: Floats,
    window: tuple[int, int] | None = None,
) -> tuple[Footwork, dict[int, Floats]]:
    """Return what each foot does, with the motion as yet unchanged, and the frames that each should have.

    `completion` is how far the body has gone on each key. The steps are taken between the keys of `window`, or by
    default while the body moves.
    """
    frames, size, last = motion.frames, soles[0].motion.size, len(motion.frames) - 1
    wanted, stepping, planted = {}, [], []
    for sole in soles:
        foot, ends = sole.foot, frames[[0, -1], sole.foot]
        # The foot may turn about a point of its sole, or about its toes' joint.
        pivots = np.vstack([sole.points[0], frames[0, whole_foot(foot)[1], :, 3]])
        own = rotations.transform(rotations.inverse(ends[0]), pivots)
        moves = length((rotations.transform(ends[1], own) - pivots)[:, :2])
        if not sole.is_on_ground[[0, *keys[foot], -1]].all():
            wanted[foot] = _unscuffed(sole)
        elif moves.min() < _pivot_tolerance(ends) * size:
            wanted[foot] = interpolated(ends, own[moves.argmin()], completion)
            planted.append(foot)
        else:
            stepping.append(sole)
    order = [sole.foot for sole in sorted(stepping, key=lambda sole: _merit(soles, sole), reverse=True)]
    swings = {foot: (0, last) for foot in FEET if foot not in planted} | _swings(motion, order, completion, window)
    if len(order) == 1 and (landing := _early_landing(soles[1 - FEET.index(order[0])])):
        swings[order[0]] = landing, last
    for sole in stepping:
        first, end = swings[sole.foot]
        shares = np.clip((np.arange(last + 1) - first) / (end - first), 0, 1)
        sunk = max(CONTACT_HEIGHT * size - sole.height[[0, -1]].min(), 0)
        wanted[sole.foot] = _step(frames[[0, -1], sole.foot], shares, sunk, size)
    return Footwork(motion, planted, sorted(order), swings), wanted


def _early_landing(sole: SoleTrack) -> int:
    """Return the key on which a foot that starts in the air lands, if that leaves time for a step, or else 0."""
    ankles = sole.motion.frames[:, sole.foot, :, 3]
    moving = np.flatnonzero(length(ankles - ankles[-1]) > PIVOT_TOLERANCE * sole.motion.size)
    if not len(moving) or sole.is_on_ground[[0, -1]].tolist() != [False, True]:
        return 0
    return int(moving[-1]) + 1 if moving[-1] < LATEST_LANDING * len(ankles) else 0


def _pivot_tolerance(ends: Floats) -> float:
    """Return the metres in an adult that a sole's point may move while the foot counts as only pivoting.

    The tolerance grows with the turn, since the sole has few points and none lies exactly on the axis.
    """
    return PIVOT_TOLERANCE + 0.02 * float(length(_turn(ends)))


def _unscuffed(sole: SoleTrack) -> Floats:
    """Return the frames of a foot that is in the air for some of the time, raised where it would scrape the ground."""
    motion, size, points = sole.motion, sole.motion.size, sole.points
    frames, heights = motion.frames[:, sole.foot].copy(), np.minimum(sole.height, ON_GROUND_HEIGHT * size)
    # This is the distance along the ground that the sole's slowest point has covered.
    travel = np.append(0, length(np.diff(points[..., :2], axis=0)).min(axis=1).cumsum())
    wanted = np.minimum(heights[0] + LIFT_OFF_SLOPE * travel, heights[-1] + LIFT_OFF_SLOPE * (travel[-1] - travel))
    shortfall = np.minimum(wanted, GROUND_CLEARANCE * size) - heights
    if shortfall.max() > SCUFF_TOLERANCE * size:
        solver = solver_between(len(frames), size, motion.interval)
        frames[:, 2, 3] += solver.carried(np.zeros(0, int), 0, 0, least=shortfall)
    return frames


def completion_of(frames: Floats) -> Floats:
    """Return for each key how far the animator's interpolation has taken the lower body, from 0 to 1."""
    moves = length(np.diff(frames[:, : FEET[-1] + 1], axis=0).reshape(len(frames) - 1, -1)) + 1e-9
    return np.append(0, moves.cumsum() / moves.sum())


def _turn(ends: Floats) -> Floats:
    """Return the world rotation vector from the first of two frames to the second."""
    return rotations.to_vector(ends[1, :, :3] @ transposed(ends[0, :, :3]))


def interpolated(ends: Floats, pivot: Floats, shares: Floats) -> Floats:
    """Return frames that turn evenly between two `ends`, while their local point `pivot` goes in a straight line."""
    turns = rotations.from_vector(shares[:, None] * _turn(ends)) @ ends[0, :, :3]
    first, last = rotations.transform(ends, pivot)
    return rotations.frame(turns, first + shares[:, None] * (last - first) - turns @ pivot)


def _merit(soles: list[SoleTrack], sole: SoleTrack) -> tuple[float, float]:
    """Return a foot's claim to step first. The one that is ahead does, unless it would land on the other."""
    before, after = sole.motion.frames[[0, -1]]
    clearance = cdist(sole.points[-1], soles[1 - FEET.index(sole.foot)].points[0]).min()
    ahead = before[sole.foot, :, 3] @ (after - before)[FEET, :, 3].mean(axis=0)
    return min(clearance, FOOT_CLEARANCE * sole.motion.size), ahead


def _swings(
    motion: Motion, feet: list[int], completion: Floats, window: tuple[int, int] | None
) -> dict[int, tuple[int, int]]:
    """Return the first and last key of each foot's step. The steps share a window, or the time that the body moves."""
    last = len(completion) - 1
    least = len(feet) * STEP_TIME / motion.interval
    early, middle, late = np.interp([0.02, 0.5, 0.98], completion, np.arange(last + 1))
    spare = max(least - (late - early), 0) / 2
    first, end = window or (max(int(early - spare), 0), min(int(np.ceil(late + spare)), last))
    if len(feet) < 2:
        return dict.fromkeys(feet, (first, end))
    change = round(float(np.clip(middle, 0.6 * first + 0.4 * end, 0.4 * first + 0.6 * end)))
    return dict(zip(feet, ((first, change), (change, end)), strict=True))


def _step(ends: Floats, shares: Floats, sunk: float, size: float) -> Floats:
    """Return the frames of a stepping foot at some shares of its step.

    The foot rises before it travels, with the toes trailing as it leaves and leading as it lands. `sunk` is the metres
    by which it must rise from its start or its end to be off the ground.
    """
    travel = ends[1, :, 3] - ends[0, :, 3]
    frames = interpolated(ends, np.zeros(3), minimum_jerk((shares - VERTICAL_SHARE) / (1 - 2 * VERTICAL_SHARE)))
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


def solver_between(keys: int, size: float, interval: float) -> FootSolver:
    """Return the solver for a motion whose two end poses are fixed, and whose pelvis keeps to its path if it can."""
    return FootSolver(size, interval, np.arange(keys) % (keys - 1) == 0, (Contact(PELVIS),))


def with_feet_at(frames: Floats, wanted: FootTargets, size: float, interval: float) -> Floats:
    """Return poses with the legs solved for the `wanted` frames of some feet, and the body lowered where it must be.

    Refuse if that needs too deep a crouch, or twists a leg too far.
    """
    scale = (*[FOOT_LENGTH] * 3, 1 / size)
    wanted = {
        joint: place if np.abs((place - frames[:, joint]) * scale).max() > DRIFT_TOLERANCE else frames[:, joint]
        for joint, place in wanted.items()
    }
    solver = solver_between(len(frames), size, interval)
    shifts = solver.pelvis_shifts(frames, wanted)
    feet = [foot for foot in FEET if foot in wanted]
    places = np.stack([wanted[foot] for foot in feet], axis=1)
    twist = np.abs(rotations.to_vector(places[..., :3] @ transposed(frames[:, feet, :, :3]))[..., 2]).max()
    if (drop := -shifts[:, 2].min()) > MAX_PELVIS_DROP * size or twist > MAX_TWIST:
        raise PlanError(
            "out_of_reach",
            "The two poses stand too far apart, or are turned too far, for one step of each foot. "
            "Key another pose between them, and in-between each half.",
            places[-1, :, :, 3].mean(axis=0),
        )
    return solver.solved(frames, wanted, shifts * (drop > DRIFT_TOLERANCE * size))
