"""Build the motion graph (Kovar, Gleicher and Pighin, 2002), with cuts at local minima of the frames' distance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ..arrays import Bools, Floats, Ints
from ..progress import Progress
from ..repeatable import exp, multiply, power
from .distance import PointCloudWindows
from .library import BLEND_FRAMES, INTERVAL, JOG, WAIT, WALK, ClipLibrary
from .ranks import least_in_each_group

BLEND_DISTANCE = 0.04  # metres in an adult within which two frames of a walk can be blended (tuned)
ORDINARY_SPEED = 1.4  # m/s in an adult above which that distance grows with the speed (tuned)
STEADY_ACCELERATION = 0.4  # m/s² under which a clip is neither starting nor stopping (tuned)
DIMENSIONS = 24  # principal components on which the distances are computed (tuned)
GROUP_FRAMES = 5  # frames in a group, which keeps a limited number of minima so that cuts grow linearly (tuned)
KEPT_PER_GROUP = 8  # minima that one group keeps (tuned)
END_TIME = 0.4  # seconds from its ends within which a clip gets looser cuts, or it could not be used (tuned)
LOOSELY_KEPT = 3  # looser cuts that one group keeps (tuned)
LOOSE_FACTOR = 2.2  # times the usual distance that a looser cut may have (tuned)
TABLE_CELLS = 2_000_000  # distances that are held in memory at once
SHORTEST_LOOP = 0.5  # seconds of frames that a strongly connected part must exceed to count (tuned)


@dataclass(frozen=True, eq=False)
class MotionGraph:
    """A clip library and its cuts. A cut is a transition that plays its target frame in place of its source frame.

    Each array has one row for each cut, in the order of the sources.
    """

    library: ClipLibrary
    sources: Ints
    targets: Ints
    misfits: Floats  # each cut's distance, as a share of the most that is usually accepted there
    is_snapped: bool = False  # the clips have been changed to meet exactly at hubs, and need no blend

    @cached_property
    def moves(self) -> tuple[np.ndarray, np.ndarray]:
        """Return for each cut the turn, and the shift after it, that lay its target on its source."""
        if self.is_snapped:
            points = self.library.ground_path.points
            bearings = self.library.ground_path.bearings
            turns = exp(1j * (bearings[self.sources] - bearings[self.targets]))
            return turns, points[self.sources] - multiply(turns, points[self.targets])
        windows = self.library.windows
        count = len(self.sources)
        parts = np.array_split(np.arange(count), 1 + count // 20_000)
        found = [windows[self.sources[part]].aligning(windows[self.targets[part]]) for part in parts]
        return np.concatenate([turns for turns, _ in found]), np.concatenate([shifts for _, shifts in found])

    @cached_property
    def _edges(self) -> coo_matrix:
        """Return the adjacency matrix of the frames.

        A cut leads from the frame before its source, so no two coincide.
        """
        onward = np.flatnonzero(self.library.is_inner & (self.library.frames_left > 0))
        ends = np.append(onward, self.sources - 1), np.append(onward + 1, self.targets)
        return coo_matrix((np.ones(len(ends[0]), bool), ends), (len(self.library),) * 2)

    @cached_property
    def is_core(self) -> Bools:
        """Tell for each frame whether it is in a strongly connected part, in which a walk can go on for ever.

        There may be several such parts, such as one for walking and one for jogging.
        """
        labels = connected_components(self._edges, connection="strong")[1]
        return np.asarray(np.bincount(labels)[labels] > SHORTEST_LOOP / INTERVAL)

    @cached_property
    def is_alive(self) -> Bools:
        """Tell for each frame whether it leads into a strongly connected part, or to standing still."""
        count, edges = len(self.library), self._edges
        goals = np.flatnonzero(self.is_core | (self.library.is_inner & (self.library.behaviours == WAIT)))
        ends = np.append(edges.col, np.full(len(goals), count)), np.append(edges.row, goals)
        backward = coo_matrix((np.ones(len(ends[0]), bool), ends), (count + 1,) * 2).tocsr()
        return np.isin(np.arange(count), breadth_first_order(backward, count, return_predecessors=False))

    @cached_property
    def speed(self) -> float | None:
        """Return the usual m/s at which the clips walk straight on, or else jog. It is None if they do too little."""
        ground_path = self.library.ground_path
        behaviours = self.library.behaviours
        is_usable = self.is_core if self.is_core.any() else self.library.is_inner
        is_usable = is_usable & (np.abs(np.gradient(ground_path.speeds)) < STEADY_ACCELERATION * INTERVAL)
        enough = max(1 / INTERVAL, 0.15 * (is_usable & (behaviours != WAIT)).sum())
        for wanted in (behaviours == WALK, behaviours == JOG, behaviours != WAIT):
            if (own := wanted & is_usable & (np.abs(ground_path.bearings - ground_path.facings) < 0.5)).sum() > enough:
                return float(np.quantile(ground_path.speeds[own], 0.6))
        return None

    def pruned(self) -> "MotionGraph":
        """Return the graph without the cuts into dead ends."""
        kept = self.is_alive[self.targets]
        return MotionGraph(self.library, self.sources[kept], self.targets[kept], self.misfits[kept], self.is_snapped)


def build_graph(library: ClipLibrary, progress: Progress) -> MotionGraph:
    """Return the pruned motion graph of a library.

    The table of distances is symmetric, and the same for mirror images, so only a part of it is computed.
    """
    sources, targets, misfits = (np.concatenate(part) for part in zip(*_minima(library, progress), strict=True))
    mirror_frames = library.mirror_frames
    has_image = (mirror_frames[sources] >= 0) & (mirror_frames[targets] >= 0)
    sources, targets = (np.append(ends, mirror_frames[ends[has_image]]).astype(np.int64) for ends in (sources, targets))
    misfits = np.tile(np.append(misfits, misfits[has_image]), 2)
    count = len(library)
    pairs, first = np.unique(np.append(sources * count + targets, targets * count + sources), return_index=True)
    return MotionGraph(library, pairs // count, pairs % count, misfits[first].astype(float)).pruned()


def squared_thresholds(library: ClipLibrary) -> Floats:
    """Return for each frame the squared distance up to which another frame can be blended with it."""
    return (
        BLEND_DISTANCE
        * power(np.maximum(library.ground_path.speeds / (ORDINARY_SPEED * library.skeleton.size**0.5), 1), 0.7)
    ) ** 2


def _minima(library: ClipLibrary, progress: Progress) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield the sources, targets and misfits of the cuts out of each clip that is no mirror image, in batches."""
    windows = library.windows.reduced(DIMENSIONS)
    limits = squared_thresholds(library).astype(np.float32)
    rows = GROUP_FRAMES * max(TABLE_CELLS // len(library) // GROUP_FRAMES, 6)
    yield np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    for item, start, end in zip(library.items, library.starts, library.starts[1:], strict=False):
        for first in () if item.is_mirrored else range(start + BLEND_FRAMES, end - BLEND_FRAMES, rows):
            progress.enter("Finding where the clips meet", 0.3 + 0.2 * first / len(library))
            yield _best_minima(library, windows, limits, np.arange(first, min(first + rows, end - BLEND_FRAMES)))


def _best_minima(
    library: ClipLibrary, windows: PointCloudWindows, limits: Floats, frames: Ints
) -> tuple[Ints, Ints, Floats]:
    """Return the sources, targets and misfits of the best local minima in the rows of some frames of one clip.

    A minimum at the edge of a clip counts, as it may be the only way on.
    """
    around = np.arange(frames[0] - 1, frames[-1] + 2)
    table = windows[around].squared(windows)
    table[:, ~library.is_inner] = table[~library.is_inner[around]] = np.inf
    middle = table[1:-1, 1:-1]
    owner = library.owners[frames[0]]
    is_end = (
        np.minimum(frames - library.starts[owner] - BLEND_FRAMES, library.frames_left[frames]) * INTERVAL < END_TIME
    )
    is_low = (
        (middle < (limits[frames] * np.where(is_end, LOOSE_FACTOR**2, 1))[:, None])
        & (middle <= table[1:-1, :-2])
        & (middle < table[1:-1, 2:])
    )
    rows, columns = np.divmod(np.flatnonzero(is_low), is_low.shape[1])
    values = middle[rows, columns]
    is_least = np.abs(frames[rows] - columns - 1) > 2 * BLEND_FRAMES
    for row, column in ((0, 0), (0, 1), (0, 2), (2, 0), (2, 1), (2, 2)):
        is_least &= values <= table[rows + row, columns + column]
    rows = rows[is_least]
    columns = columns[is_least] + 1
    values = values[is_least]
    order = least_in_each_group(
        rows // GROUP_FRAMES, values, np.where(values < limits[frames[rows]], KEPT_PER_GROUP, LOOSELY_KEPT)
    )
    return frames[rows[order]], columns[order], np.sqrt(values[order].clip(0) / limits[frames[rows[order]]])
