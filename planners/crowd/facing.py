"""Where a walker squeezes past a wall or past someone, it sways less and turns its shoulders."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import left_of
from ..locomotion.heuristic import brushing
from ..locomotion.step_clearance import ARMS, trunk_room
from ..navigation.bounding_volume import BoundingVolume
from .steering import STOREY
from .tracks import TICK, Tracks

TURNS = np.radians([0, 15, -15, 30, -30, 50, -50, 70, -70])
EVERY, EASING = 2, 0.25  # ticks between choices, and seconds
# Energy, as in `locomotion.guide`.
ASKEW, SIDEWAYS, TURNING, JOSTLING, STUCK = 2.0, 70.0, 9.0, 14.0, 250.0
SLACK = 0.02, 0.12  # metres in an adult, at least and at most
ELBOWS = 0.14  # metres in an adult that it likes between its shoulder and another's disc


def slack_of(tree: TriangleTree, volume: BoundingVolume, tracks: Tracks, index: int, times: Floats) -> Floats:
    """How far one's body may sway from its track at some times. It takes half of the gap to anyone else."""
    there = np.flatnonzero(tracks.is_present[:, index])
    places = tracks.places[there, index]
    offsets, is_company = _company(tracks, index, there, volume.size)
    gaps = np.where(is_company, length(offsets[..., :2]) - tracks.radii - tracks.radii[index], np.inf)
    clearance = np.minimum(
        gaps.min(axis=1) / 2, volume.clearance(tree, places, volume.size) - volume.half_width - 0.03 * volume.size
    )
    slack = minimum_filter1d((clearance + SLACK[0] * volume.size).clip(*np.multiply(SLACK, volume.size)), 7)
    return np.interp(times, tracks.times[there], gaussian_filter1d(slack, 1.5, mode="nearest"))


def shoulder_turns(tree: TriangleTree, volume: BoundingVolume, tracks: Tracks, index: int, times: Floats) -> Floats:
    """What is added to one track's yaws at some times, by dynamic programming."""
    there = np.flatnonzero(tracks.is_present[:, index])[::EVERY]
    places, yaws = tracks.places[there, index], tracks.yaws[there, index, None] + TURNS
    if len(there) < 3:
        return np.zeros(len(times))
    clearance = (
        trunk_room(tree, volume, np.repeat(places, len(TURNS), axis=0), yaws.ravel()).reshape(yaws.shape) / volume.size
    )
    wedged = (-ARMS - minimum_filter1d(clearance, 3, axis=0)).clip(min=0)  # a moment early, since a turn takes a step
    energy, lefts = 0.4 * brushing(clearance) + STUCK * ((-clearance).clip(min=0) + 10 * wedged), left_of(yaws)
    offsets, is_company = _company(tracks, index, there, volume.size)
    moments, others = np.nonzero(is_company & (length(offsets[..., :2]) < 0.8 * volume.size))
    directions, half = offsets[moments, others, None] * (1, 1, 0), volume.half_width - volume.trunk
    nearest = (directions * lefts[moments]).sum(axis=2).clip(-half, half)[..., None] * lefts[moments]
    gaps = length(directions - nearest) - volume.trunk - tracks.radii[others, None]
    np.add.at(energy, moments, JOSTLING * (1 - gaps / (ELBOWS * volume.size)).clip(0, 1.5) ** 2)
    if (energy[:, 0] <= energy.min(axis=1)).all():
        return np.zeros(len(times))

    velocities = np.gradient(places * (1, 1, 0), EVERY * TICK, axis=0) / np.sqrt(volume.size)
    energy += ASKEW * TURNS**2 + SIDEWAYS * (velocities[:, None] * lefts).sum(axis=2) ** 2 * np.abs(np.sin(TURNS))
    turning, totals, choices = TURNING * np.abs(TURNS[:, None] - TURNS), np.where(TURNS == 0, 0, np.inf), []
    for row, speed in zip(energy, length(velocities).tolist(), strict=True):
        options = totals + turning * (1 if speed > 0.08 else 1e3) + 1e3 * (turning > TURNING * 0.4)  # only as it steps
        totals = options.min(axis=1) + row
        choices.append(options.argmin(axis=1))
    chosen = [int(totals.argmin())]
    for choice in choices[:0:-1]:
        chosen.append(choice[chosen[-1]])
    turns = gaussian_filter1d(TURNS[chosen[::-1]], EASING / (EVERY * TICK), mode="nearest")
    return np.interp(times, tracks.times[there], turns)


def _company(tracks: Tracks, index: int, ticks: Ints, size: float) -> tuple[Floats, Bools]:
    """(ticks, tracks, 3) offsets from one track to all, and which of them are others on its storey."""
    offsets = tracks.places[ticks] - tracks.places[ticks, index, None]
    return offsets, (np.abs(offsets[..., 2]) < STOREY * size) & (np.arange(len(tracks.radii)) != index)
