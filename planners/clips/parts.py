"""Report which clip plays when in a walk, and why the gait plays elsewhere."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from .library import ClipLibrary

FADE_TIME = 0.4  # seconds; a shorter part for the gait at either end of a walk is only a clip's fade (tuned)
# Why the gait plays, in the words that the user reads, where no other reason is known.
UNSUITED = "nothing in the clips fits"
STARTING = "the start"
STOPPING = "the stop"


class PlayedPart(NamedTuple):
    """A range of a walk's keys, and the clip that plays on it."""

    first: int
    last: int
    clip: str | None  # None for the gait
    is_mirrored: bool
    reason: str  # why no clip plays, if none does


def parts_of(library: ClipLibrary, played: Ints, reasons: np.ndarray, interval: float) -> tuple[PlayedPart, ...]:
    """Return the parts of a walk, in order.

    `played` has a library frame for each key, or -1 minus the reference walk's key where the gait plays. `reasons` has,
    for each key of the reference walk, why it was left to the gait.
    """
    parts, first, end = [], 0, len(played) - 1
    for owner, group in groupby(played.tolist(), lambda frame: library.owners[frame] if frame >= 0 else -1):
        own = np.array(list(group))
        last = min(first + len(own), end)
        if owner >= 0:
            parts.append(PlayedPart(first, last, library.items[owner].name, library.items[owner].is_mirrored, ""))
        elif len(own) * interval > FADE_TIME or (first == 0) == (last == end):
            edge = UNSUITED if (first == 0) == (last == end) else STARTING if first == 0 else STOPPING
            parts.append(PlayedPart(first, last, None, False, _chief_reasons(reasons[-1 - own], edge)))
        first = last
    parts[0] = parts[0]._replace(first=0)
    parts[-1] = parts[-1]._replace(last=end)
    return tuple(parts)


def _chief_reasons(reasons: np.ndarray, otherwise: str) -> str:
    """Return the one or two reasons that hold on the most keys, or `otherwise` if there are none."""
    counts = Counter(filter(None, reasons)).most_common(2)
    return " and ".join(reason for reason, count in counts if 2 * count > counts[0][1]) or otherwise
