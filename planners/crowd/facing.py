"""Where an agent squeezes past a wall or another agent, it sways less and turns its shoulders."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import left_of
from ..locomotion.heuristic import clearance_cost
from ..locomotion.step_clearance import ARM_MARGIN, trunk_clearance
from ..navigation.bounding_volume import BoundingVolume
from .steering import FLOOR_SEPARATION
from .tracks import TICK, Tracks

# Radians by which the shoulders may be turned from the track's yaw; tuned.
TURNS = np.radians([0, 15, -15, 30, -30, 50, -50, 70, -70])
CHOICE_TICKS = 2  # ticks between two choices of a turn; tuned
TURN_SMOOTHING = 0.25  # seconds over which the chosen turns are smoothed; tuned
STEPPING_SPEED = 0.08  # m/s in an adult under which an agent stands, and so cannot turn; tuned
MOST_TURN_STEP = 0.4  # radians by which the turn may change between two choices; tuned

# Weights of the cost, in the units of energy of `locomotion.heuristic`.
TURNED_COST = 2.0  # for each squared radian that the shoulders are turned; tuned
SIDEWAYS_COST = 70.0  # for each squared m/s of walking sideways; tuned
TURNING_COST = 9.0  # for each radian by which the turn changes; tuned
JOSTLING_COST = 14.0  # for a shoulder that touches another agent's disc; tuned
BRUSHING_WEIGHT = 0.4  # on the cost of passing close to the scenery; tuned
WALL_COST = 250.0  # for each metre that the trunk is in the scenery; tuned
WEDGED_FACTOR = 10  # on that cost, for the part of that depth which is beyond `ARM_MARGIN`; tuned

# Lengths are for an adult, and are multiplied by the character's size.
SWAY_RANGE = 0.02, 0.12  # metres that the pelvis may sway from the track, in a squeeze and in the open; tuned
WALL_MARGIN = 0.03  # metres that the sway leaves between a shoulder and a wall; tuned
NEAR = 0.8  # metres within which another agent counts; tuned
SHOULDER_GAP = 0.14  # metres that an agent likes between its shoulder and another agent's disc; tuned


def allowed_sway(tree: TriangleTree, volume: BoundingVolume, tracks: Tracks, index: int, times: Floats) -> Floats:
    """Return the metres by which one agent's pelvis may sway from its track at some times.

    The agent takes the clearance to the scenery, and half of the gap to any other agent.
    """
    ticks = np.flatnonzero(tracks.is_present[:, index])
    places = tracks.places[ticks, index]
    offsets, is_other = _offsets_to_others(tracks, index, ticks, volume.size)
    gaps = np.where(is_other, length(offsets[..., :2]) - tracks.radii - tracks.radii[index], np.inf)
    clearance = np.minimum(
        gaps.min(axis=1) / 2,
        volume.clearance(tree, places, volume.size) - volume.half_width - WALL_MARGIN * volume.size,
    )
    sway = minimum_filter1d((clearance + SWAY_RANGE[0] * volume.size).clip(*np.multiply(SWAY_RANGE, volume.size)), 7)
    return np.interp(times, tracks.times[ticks], gaussian_filter1d(sway, 1.5, mode="nearest"))


def shoulder_turns(tree: TriangleTree, volume: BoundingVolume, tracks: Tracks, index: int, times: Floats) -> Floats:
    """Return the radians to add to one track's yaws at some times, so that the shoulders clear what is near.

    The sequence of turns with the least cost is found by dynamic programming.
    """
    ticks = np.flatnonzero(tracks.is_present[:, index])[::CHOICE_TICKS]
    places = tracks.places[ticks, index]
    yaws = tracks.yaws[ticks, index, None] + TURNS
    if len(ticks) < 3:
        return np.zeros(len(times))
    clearance = (
        trunk_clearance(tree, volume, np.repeat(places, len(TURNS), axis=0), yaws.ravel()).reshape(yaws.shape)
        / volume.size
    )
    # The clearance is taken a moment early, since a turn takes a step.
    wedged = (-ARM_MARGIN - minimum_filter1d(clearance, 3, axis=0)).clip(min=0)
    energy = BRUSHING_WEIGHT * clearance_cost(clearance) + WALL_COST * (
        (-clearance).clip(min=0) + WEDGED_FACTOR * wedged
    )
    lefts = left_of(yaws)
    offsets, is_other = _offsets_to_others(tracks, index, ticks, volume.size)
    rows, others = np.nonzero(is_other & (length(offsets[..., :2]) < NEAR * volume.size))
    level_offsets = offsets[rows, others, None] * (1, 1, 0)
    half = volume.half_width - volume.trunk_half_depth
    nearest = (level_offsets * lefts[rows]).sum(axis=2).clip(-half, half)[..., None] * lefts[rows]
    gaps = length(level_offsets - nearest) - volume.trunk_half_depth - tracks.radii[others, None]
    np.add.at(energy, rows, JOSTLING_COST * (1 - gaps / (SHOULDER_GAP * volume.size)).clip(0, 1.5) ** 2)
    if (energy[:, 0] <= energy.min(axis=1)).all():
        return np.zeros(len(times))

    velocities = np.gradient(places * (1, 1, 0), CHOICE_TICKS * TICK, axis=0) / np.sqrt(volume.size)
    sideways_speeds = (velocities[:, None] * lefts).sum(axis=2)
    energy += TURNED_COST * TURNS**2 + SIDEWAYS_COST * sideways_speeds**2 * np.abs(np.sin(TURNS))
    turning = TURNING_COST * np.abs(TURNS[:, None] - TURNS)
    totals = np.where(TURNS == 0, 0, np.inf)
    choices = []
    for row, speed in zip(energy, length(velocities).tolist(), strict=True):
        # The shoulders turn only while the agent steps, and only a little at a time.
        options = (
            totals + turning * (1 if speed > STEPPING_SPEED else 1e3) + 1e3 * (turning > TURNING_COST * MOST_TURN_STEP)
        )
        totals = options.min(axis=1) + row
        choices.append(options.argmin(axis=1))
    chosen = [int(totals.argmin())]
    for choice in choices[:0:-1]:
        chosen.append(choice[chosen[-1]])
    turns = gaussian_filter1d(TURNS[chosen[::-1]], TURN_SMOOTHING / (CHOICE_TICKS * TICK), mode="nearest")
    return np.interp(times, tracks.times[ticks], turns)


def _offsets_to_others(tracks: Tracks, index: int, ticks: Ints, size: float) -> tuple[Floats, Bools]:
    """Return the (ticks, tracks, 3) offsets from one track to all, and which of those are others on its floor."""
    offsets = tracks.places[ticks] - tracks.places[ticks, index, None]
    return offsets, (np.abs(offsets[..., 2]) < FLOOR_SEPARATION * size) & (np.arange(len(tracks.radii)) != index)
