"""Say which clip plays when in a walk, and why the gait does elsewhere."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from .library import ClipLibrary

BRIEF = 0.4  # seconds at either end of a walk, in which a clip is only fading in or out
UNSUITED, STARTING, STOPPING = "nothing in the clips fits", "the start", "the stop"


class PlayedPart(NamedTuple):
    """What plays from one key to another."""

    first: int
    last: int
    clip: str | None  # None for the gait
    is_mirrored: bool
    reason: str  # why no clip does


def parts_of(library: ClipLibrary, played: Ints, reasons: np.ndarray, interval: float) -> tuple[PlayedPart, ...]:
    """`played` has a frame of the library for each key, or below zero the guide's own key counted from -1."""
    parts, first, end = [], 0, len(played) - 1
    for owner, group in groupby(played.tolist(), lambda frame: library.owners[frame] if frame >= 0 else -1):
        own = np.array(list(group))
        last = min(first + len(own), end)
        if owner >= 0:
            parts.append(PlayedPart(first, last, library.items[owner].name, library.items[owner].is_mirrored, ""))
        elif len(own) * interval > BRIEF or (first == 0) == (last == end):
            edge = UNSUITED if (first == 0) == (last == end) else STARTING if first == 0 else STOPPING
            parts.append(PlayedPart(first, last, None, False, _chief(reasons[-1 - own], edge)))
        first = last
    parts[0] = parts[0]._replace(first=0)
    parts[-1] = parts[-1]._replace(last=end)
    return tuple(parts)


def _chief(reasons: np.ndarray, otherwise: str) -> str:
    """The one or two that hold for longest."""
    counts = Counter(filter(None, reasons)).most_common(2)
    return " and ".join(reason for reason, count in counts if 2 * count > counts[0][1]) or otherwise
