"""Build a graph of hubs, which are poses that many clips pass through exactly.

This is Snap-Together Motion (Gleicher, Shin, Kovar and Jepsen, 2003). The frame with the most matches becomes a hub.
The matches' poses and velocities are averaged, and each clip is displaced smoothly so that it has just those. Any piece
that ends on a hub can then be followed by any piece that begins there.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..progress import Progress
from ..repeatable import exp, power
from .graph import MotionGraph, squared_thresholds
from .library import BLEND_FRAMES, ClipLibrary
from .retargeted_clip import RetargetedClip, blend_weights

MOST_HUBS = 8  # hubs in one graph (tuned)
CANDIDATES = 300  # about how many frames are tried as the base of a hub (tuned)
MOST_CUTS = 40  # cuts out of each frame on a hub (tuned)
HUB_SPACING = 2 * BLEND_FRAMES  # least frames between two that lie on hubs; a displacement fades over as many


class HubClip(NamedTuple):
    """A piece of a clip from one hub to the next: its first and last library frame, and the numbers of those hubs."""

    first: int
    last: int
    leaves: int
    arrives: int


@dataclass(frozen=True, eq=False)
class HubGraph:
    """A motion graph whose cuts all lie on hubs."""

    graph: MotionGraph  # on the displaced clips
    members: tuple[Ints, ...]  # the frames that lie on each hub

    @property
    def pieces(self) -> list[HubClip]:
        """Return the pieces into which the hubs divide the clips."""
        owners = self.graph.library.owners
        stops = sorted((int(frame), hub) for hub, frames in enumerate(self.members) for frame in frames)
        return [
            HubClip(a, b, leaves, arrives) for (a, leaves), (b, arrives) in pairwise(stops) if owners[a] == owners[b]
        ]


def snap_together(library: ClipLibrary, progress: Progress) -> HubGraph:
    """Return the hub graph of a library. It has its own displaced copies of the clips."""
    progress.enter("Finding the hubs", 0.45)
    hubs = _match_sets(library, progress)
    clips = [replace(item.clip, turns=item.clip.turns.copy(), places=item.clip.places.copy()) for item in library.items]
    cuts = [np.zeros((3, 0))]
    for frames, misfits in hubs:
        progress.tick()
        _displace(library, clips, frames)
        count = min(len(frames) - 1, MOST_CUTS)
        own = np.repeat(np.arange(len(frames)), count)
        others = 1 + np.arange(count) * (len(frames) - 1) // count
        others = (own + np.tile(others, len(frames))) % len(frames)
        cuts.append(np.array([frames[own], frames[others], (misfits[own] + misfits[others]) / 4]))
    snapped = ClipLibrary(
        library.skeleton, tuple(replace(i, clip=r) for i, r in zip(library.items, clips, strict=True))
    )
    # Fills the cached property, since the hubs were aligned on this path.
    vars(snapped)["ground_path"] = library.ground_path
    sources, targets, misfits = np.hstack(cuts)[:, np.hstack(cuts)[0].argsort(kind="stable")]
    graph = MotionGraph(snapped, sources.astype(int), targets.astype(int), misfits, True).pruned()
    return HubGraph(graph, tuple(frames for frames, _ in hubs))


def _match_sets(library: ClipLibrary, progress: Progress) -> list[tuple[Ints, Floats]]:
    """Choose the hubs greedily, and return for each its frames and their misfits from its base frame."""
    limits = squared_thresholds(library)
    is_free = library.is_inner.copy()
    found = []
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
                is_free[max(frames[index] - HUB_SPACING, 0) : frames[index] + HUB_SPACING + 1] = False
        if len(kept) > 1:
            found.append((frames[sorted(kept)], misfits[sorted(kept)]))
    return found


def _displace(library: ClipLibrary, clips: list[RetargetedClip], frames: Ints) -> None:
    """Displace the clips in place, so that each frame of a hub, with its two neighbours, has the mean pose."""
    turns = exp(1j * library.ground_path.bearings[frames])
    points = library.ground_path.points[frames]
    placed = [library.clip_from(f - 1, 3).moved(1 / t, -p / t) for f, t, p in zip(frames, turns, points, strict=True)]
    poses = np.array([clip.turns for clip in placed])
    poses *= np.sign((poses[:, 1] * poses[0, 1]).sum(axis=-1))[:, None, :, None]
    mean = replace(placed[0], turns=rotations.unit(poses.mean(axis=0)), places=np.mean([r.places for r in placed], 0))
    for frame, turn, point in zip(frames, turns, points, strict=True):
        clip = clips[library.owners[frame]]
        key = frame - library.starts[library.owners[frame]]
        wanted = mean.moved(turn, point)
        keys = np.arange(max(key - HUB_SPACING, 0), min(key + HUB_SPACING + 1, len(clip)))
        signs = np.sign((wanted.turns[1] * clip.turns[key]).sum(axis=-1))[:, None]
        for values, goal in ((clip.turns, signs * wanted.turns), (clip.places, wanted.places)):
            values[keys] += _displacement_map(goal - values[key - 1 : key + 2], keys - key)
        clip.turns[keys] = rotations.unit(clip.turns[keys])


def _displacement_map(changes: Floats, keys: Ints) -> Floats:
    """Return changes on the keys -1, 0 and 1, carried on at their own rate to some keys round them as they fade."""
    beyond = np.maximum(np.abs(keys) - 1, 0).reshape(-1, *[1] * (changes.ndim - 1))
    own = changes[np.sign(keys) + 1]
    fade = 1 - blend_weights(beyond - (HUB_SPACING - 1) / 2, (HUB_SPACING - 1) / 2)
    return own * fade + (own - changes[1]) * beyond * power(fade, 3)
