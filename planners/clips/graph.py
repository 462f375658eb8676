"""The motion graph (Kovar, Gleicher and Pighin, 2002): cuts at the local minima of the distance between frames."""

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
from .library import EDGE, INTERVAL, JOG, WAIT, WALK, ClipLibrary
from .ranks import least_of

NEAR = 0.04  # metres in an adult within which a walk's frames can be blended. It grows with the speed
ORDINARY = 1.4  # m/s in an adult up to which it does not
STEADY = 0.4  # m/s² under which a clip is neither starting nor stopping
DIMENSIONS = 24
GROUP, KEPT = 5, 8  # of the minima in each so many frames, only so many are kept, so that their number stays linear
# Within some seconds of its ends a clip has a few cuts even if they are some times too far, or it could not be used.
END, LOOSELY_KEPT, LOOSE = 0.4, 3, 2.2
CELLS = 2_000_000  # of the table of distances that are held at once
SHORTEST_LOOP = 0.5  # seconds


@dataclass(frozen=True, eq=False)
class MotionGraph:
    """Parallel arrays over the cuts, ordered by source. A cut plays its target in place of its source."""

    library: ClipLibrary
    sources: Ints
    targets: Ints
    misfits: Floats  # each one's distance, against the most that is accepted there
    is_snapped: bool = False  # its clips have been changed to meet exactly, and need no blend

    @cached_property
    def moves(self) -> tuple[np.ndarray, np.ndarray]:
        """The turn, and the shift after it, that lay each target on its source."""
        if self.is_snapped:
            points, bearings = self.library.trail.points, self.library.trail.bearings
            turns = exp(1j * (bearings[self.sources] - bearings[self.targets]))
            return turns, points[self.sources] - multiply(turns, points[self.targets])
        windows, count = self.library.windows, len(self.sources)
        parts = np.array_split(np.arange(count), 1 + count // 20_000)
        found = [windows[self.sources[part]].aligning(windows[self.targets[part]]) for part in parts]
        return np.concatenate([turns for turns, _ in found]), np.concatenate([shifts for _, shifts in found])

    @cached_property
    def _edges(self) -> coo_matrix:
        """From frame to frame. A cut leads from the frame before its source, so no two are made at once."""
        onward = np.flatnonzero(self.library.is_inner & (self.library.left > 0))
        ends = np.append(onward, self.sources - 1), np.append(onward + 1, self.targets)
        return coo_matrix((np.ones(len(ends[0]), bool), ends), (len(self.library),) * 2)

    @cached_property
    def is_core(self) -> Bools:
        """The strongly connected parts, in which one can go on for ever. Each manner of moving may have its own."""
        labels = connected_components(self._edges, connection="strong")[1]
        return np.asarray(np.bincount(labels)[labels] > SHORTEST_LOOP / INTERVAL)

    @cached_property
    def is_alive(self) -> Bools:
        """The frames that lead into those parts, or to a stand."""
        count, edges = len(self.library), self._edges
        goals = np.flatnonzero(self.is_core | (self.library.is_inner & (self.library.behaviours == WAIT)))
        ends = np.append(edges.col, np.full(len(goals), count)), np.append(edges.row, goals)
        backward = coo_matrix((np.ones(len(ends[0]), bool), ends), (count + 1,) * 2).tocsr()
        return np.isin(np.arange(count), breadth_first_order(backward, count, return_predecessors=False))

    @cached_property
    def speed(self) -> float | None:
        """At which its clips usually walk straight on, or else jog."""
        trail, behaviours = self.library.trail, self.library.behaviours
        is_usable = self.is_core if self.is_core.any() else self.library.is_inner
        is_usable = is_usable & (np.abs(np.gradient(trail.speeds)) < STEADY * INTERVAL)
        enough = max(1 / INTERVAL, 0.15 * (is_usable & (behaviours != WAIT)).sum())
        for wanted in (behaviours == WALK, behaviours == JOG, behaviours != WAIT):
            if (own := wanted & is_usable & (np.abs(trail.bearings - trail.facings) < 0.5)).sum() > enough:
                return float(np.quantile(trail.speeds[own], 0.6))
        return None

    def pruned(self) -> "MotionGraph":
        """Without the cuts into dead ends."""
        kept = self.is_alive[self.targets]
        return MotionGraph(self.library, self.sources[kept], self.targets[kept], self.misfits[kept], self.is_snapped)


def build_graph(library: ClipLibrary, progress: Progress) -> MotionGraph:
    """The table of distances is symmetric, and the same for mirror images, so only a part of it is worked out."""
    sources, targets, misfits = (np.concatenate(part) for part in zip(*_minima(library, progress), strict=True))
    images = library.images
    has_image = (images[sources] >= 0) & (images[targets] >= 0)
    sources, targets = (np.append(ends, images[ends[has_image]]).astype(np.int64) for ends in (sources, targets))
    misfits, count = np.tile(np.append(misfits, misfits[has_image]), 2), len(library)
    pairs, first = np.unique(np.append(sources * count + targets, targets * count + sources), return_index=True)
    return MotionGraph(library, pairs // count, pairs % count, misfits[first].astype(float)).pruned()


def limits_of(library: ClipLibrary) -> Floats:
    """For each frame, the squared distance up to which another is like it."""
    return (NEAR * power(np.maximum(library.trail.speeds / (ORDINARY * library.skeleton.size**0.5), 1), 0.7)) ** 2


def _minima(library: ClipLibrary, progress: Progress) -> Iterator[tuple[Ints, Ints, Floats]]:
    windows, limits = library.windows.reduced(DIMENSIONS), limits_of(library).astype(np.float32)
    rows = GROUP * max(CELLS // len(library) // GROUP, 6)
    yield np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    for item, start, end in zip(library.items, library.starts, library.starts[1:], strict=False):
        for first in () if item.is_mirrored else range(start + EDGE, end - EDGE, rows):
            progress.enter("Finding where the clips meet", 0.3 + 0.2 * first / len(library))
            yield _best(library, windows, limits, np.arange(first, min(first + rows, end - EDGE)))


def _best(library: ClipLibrary, windows: PointCloudWindows, limits: Floats, frames: Ints) -> tuple[Ints, Ints, Floats]:
    """Among the minima in some rows. One at the edge of a clip counts, as it may be the only way on."""
    around = np.arange(frames[0] - 1, frames[-1] + 2)
    table = windows[around].squared(windows)
    table[:, ~library.is_inner] = table[~library.is_inner[around]] = np.inf
    middle = table[1:-1, 1:-1]
    owner = library.owners[frames[0]]
    is_end = np.minimum(frames - library.starts[owner] - EDGE, library.left[frames]) * INTERVAL < END
    is_low = (
        (middle < (limits[frames] * np.where(is_end, LOOSE**2, 1))[:, None])
        & (middle <= table[1:-1, :-2])
        & (middle < table[1:-1, 2:])
    )
    rows, columns = np.divmod(np.flatnonzero(is_low), is_low.shape[1])
    values, is_least = middle[rows, columns], np.abs(frames[rows] - columns - 1) > 2 * EDGE
    for row, column in ((0, 0), (0, 1), (0, 2), (2, 0), (2, 1), (2, 2)):
        is_least &= values <= table[rows + row, columns + column]
    rows, columns, values = rows[is_least], columns[is_least] + 1, values[is_least]
    order = least_of(rows // GROUP, values, np.where(values < limits[frames[rows]], KEPT, LOOSELY_KEPT))
    return frames[rows[order]], columns[order], np.sqrt(values[order].clip(0) / limits[frames[rows[order]]])
