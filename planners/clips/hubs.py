"""Snap-Together Motion (Gleicher, Shin, Kovar and Jepsen, 2003): poses that many clips pass through exactly.

The frame with the most matches becomes a hub. Their poses and velocities are averaged, and each clip is displaced
smoothly so that it has just those. Any piece that ends on a hub can then be followed by any that begins there.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..progress import Progress
from ..repeatable import exp, power
from .graph import MotionGraph, limits_of
from .library import EDGE, ClipLibrary
from .retargeted_clip import RetargetedClip, faded_in

MOST_HUBS, CANDIDATES, MOST_CUTS = 8, 300, 40  # the last is for each frame of a hub
APART = 2 * EDGE  # frames between two that lie on hubs, and over which a displacement fades


class HubClip(NamedTuple):
    """Frames from one hub to the next."""

    first: int
    last: int
    leaves: int
    arrives: int


@dataclass(frozen=True, eq=False)
class HubGraph:
    graph: MotionGraph  # on the displaced clips
    members: tuple[Ints, ...]  # the frames that lie on each hub

    @property
    def pieces(self) -> list[HubClip]:
        owners = self.graph.library.owners
        stops = sorted((int(frame), hub) for hub, frames in enumerate(self.members) for frame in frames)
        return [
            HubClip(a, b, leaves, arrives) for (a, leaves), (b, arrives) in pairwise(stops) if owners[a] == owners[b]
        ]


def snap_together(library: ClipLibrary, progress: Progress) -> HubGraph:
    progress.enter("Finding the hubs", 0.45)
    hubs = _match_sets(library, progress)
    reels = [replace(item.reel, turns=item.reel.turns.copy(), places=item.reel.places.copy()) for item in library.items]
    cuts = [np.zeros((3, 0))]
    for frames, misfits in hubs:
        progress.tick()
        _displace(library, reels, frames)
        count = min(len(frames) - 1, MOST_CUTS)
        own, others = np.repeat(np.arange(len(frames)), count), 1 + np.arange(count) * (len(frames) - 1) // count
        others = (own + np.tile(others, len(frames))) % len(frames)
        cuts.append(np.array([frames[own], frames[others], (misfits[own] + misfits[others]) / 4]))
    snapped = ClipLibrary(
        library.skeleton, tuple(replace(i, reel=r) for i, r in zip(library.items, reels, strict=True))
    )
    vars(snapped)["trail"] = library.trail  # the hubs were aligned on it
    sources, targets, misfits = np.hstack(cuts)[:, np.hstack(cuts)[0].argsort(kind="stable")]
    graph = MotionGraph(snapped, sources.astype(int), targets.astype(int), misfits, True).pruned()
    return HubGraph(graph, tuple(frames for frames, _ in hubs))


def _match_sets(library: ClipLibrary, progress: Progress) -> list[tuple[Ints, Floats]]:
    """The frames of each hub, and their distances from its base."""
    limits, is_free, found = limits_of(library), library.is_inner.copy(), []
    bases = np.flatnonzero(is_free)[:: max(int(is_free.sum()) // CANDIDATES, 1)]
    matches = []
    for some in np.array_split(bases, 1 + len(bases) // 20):
        progress.tick()
        for row in library.windows[some].squared(library.windows) / limits[some, None]:
            row[~library.is_inner] = np.inf
            frames = 1 + np.flatnonzero((row[1:-1] < 1) & (row[1:-1] <= row[:-2]) & (row[1:-1] < row[2:]))
            matches.append((frames, np.sqrt(row[frames].clip(0))))
    for _ in range(MOST_HUBS):
        frames, misfits = max(matches, key=lambda match: float(((2 - match[1]) * is_free[match[0]]).sum()))
        kept = []
        for index in np.argsort(misfits, kind="stable"):
            if is_free[frames[index]]:
                kept.append(index)
                is_free[max(frames[index] - APART, 0) : frames[index] + APART + 1] = False
        if len(kept) > 1:
            found.append((frames[sorted(kept)], misfits[sorted(kept)]))
    return found


def _displace(library: ClipLibrary, reels: list[RetargetedClip], frames: Ints) -> None:
    """In place: give each of some frames, and its two neighbours, the mean of all."""
    turns, points = exp(1j * library.trail.bearings[frames]), library.trail.points[frames]
    placed = [library.reel_from(f - 1, 3).moved(1 / t, -p / t) for f, t, p in zip(frames, turns, points, strict=True)]
    poses = np.array([reel.turns for reel in placed])
    poses *= np.sign((poses[:, 1] * poses[0, 1]).sum(axis=-1))[:, None, :, None]
    mean = replace(placed[0], turns=rotations.unit(poses.mean(axis=0)), places=np.mean([r.places for r in placed], 0))
    for frame, turn, point in zip(frames, turns, points, strict=True):
        reel, key = reels[library.owners[frame]], frame - library.starts[library.owners[frame]]
        wanted, keys = mean.moved(turn, point), np.arange(max(key - APART, 0), min(key + APART + 1, len(reel)))
        signs = np.sign((wanted.turns[1] * reel.turns[key]).sum(axis=-1))[:, None]
        for values, goal in ((reel.turns, signs * wanted.turns), (reel.places, wanted.places)):
            values[keys] += _spread(goal - values[key - 1 : key + 2], keys - key)
        reel.turns[keys] = rotations.unit(reel.turns[keys])


def _spread(changes: Floats, keys: Ints) -> Floats:
    """Changes on three keys, carried on at their rate to both sides as they fade."""
    beyond = np.maximum(np.abs(keys) - 1, 0).reshape(-1, *[1] * (changes.ndim - 1))
    own = changes[np.sign(keys) + 1]
    fade = 1 - faded_in(beyond - (APART - 1) / 2, (APART - 1) / 2)
    return own * fade + (own - changes[1]) * beyond * power(fade, 3)
