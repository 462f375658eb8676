"""Tell how the user has moved or scaled a take's keys in time, and move what its record says along with them."""

from dataclasses import dataclass, replace

import numpy as np

from ...planners.arrays import Floats
from ..animation import curves
from ..animation.curves import FRAME, VALUE
from ..stored.motion_records import MotionRecord
from ..stored.records import OWN_KEYS, Record
from ..stored.tables import Tables

MIN_KEYS = 3  # different values that a curve needs to show where its keys have gone
MIN_SHARE = 0.5  # of such curves whose keys must have moved; if fewer have, that is polish and not timing (tuned)
MAX_REVERSAL = 1.0  # frames by which keys may change their order, as snapping makes them (tuned)
LEAST_MOVE = 0.01  # frames


@dataclass(frozen=True, eq=False)
class TimeMap:
    """A map from old frames to new ones, which is linear between its knots and only shifts outside them."""

    old: Floats  # rising
    new: Floats  # never falling

    def __call__(self, frames: Floats | float) -> Floats:
        return np.asarray(frames + np.interp(frames, self.old, self.new - self.old))

    @property
    def inverse(self) -> "TimeMap":
        new, firsts = np.unique(self.new, return_index=True)
        return TimeMap(new, self.old[firsts])

    def whole(self, frame: float) -> int:
        """Return the whole frame that is nearest to where a frame goes."""
        return round(float(self(frame)))

    def optional(self, frame: int | None) -> int | None:
        return None if frame is None else self.whole(frame)

    def keys(self, keys: Floats) -> Floats:
        """Return a key table whose keys and handles have been moved. Of keys that meet, the first is kept."""
        keys = keys.copy()
        keys[:, curves.TIMES] = self(keys[:, curves.TIMES])
        return keys[np.diff(keys[:, FRAME], prepend=-np.inf) > LEAST_MOVE]


def find(then: Tables, now: Tables) -> tuple[TimeMap, Tables] | None:
    """Return how most curves have been retimed, and the tables of `then` as that alone has changed them.

    Keys are recognised by their values, so it does no harm that snapping has merged some. The result is None if the
    keys have not been retimed as a whole.
    """
    pairs = {name: _matched(keys, now[name]) for name, keys in then.items() if name in now and len(keys)}
    moved = {name: own for name, own in pairs.items() if np.abs(np.diff(own)).max(initial=0) > LEAST_MOVE}
    telling = [name for name, own in pairs.items() if len(np.unique(then[name][:, VALUE])) >= MIN_KEYS and len(own)]
    if not telling or sum(name in moved for name in telling) <= MIN_SHARE * len(telling):
        return None
    rows = np.vstack([moved[name] for name in telling if name in moved])
    rows = rows[np.lexsort(rows.T[::-1])]
    old, firsts, counts = np.unique(rows[:, 0], return_index=True, return_counts=True)
    new = rows[firsts + counts // 2, 1]  # the median
    if (np.maximum.accumulate(new) - new).max() > MAX_REVERSAL:
        return None
    found = TimeMap(old, np.maximum.accumulate(new))
    return found, then | {name: _only_retimed(then[name], now[name], found) for name in moved}


def has_moved(then: Floats, now: Floats) -> bool:
    """Tell whether any key that can be recognised in two key tables is on another frame in the second."""
    return bool(np.abs(np.diff(_matched(then, now))).max(initial=0) > LEAST_MOVE)


def _matched(then: Floats, now: Floats) -> Floats:
    """Return the (n, 2) old and new frames of the keys that can be recognised in two key tables."""
    if np.array_equal(then[:, VALUE], now[:, VALUE]):
        return np.column_stack([then[:, FRAME], now[:, FRAME]])
    sole = []
    for keys in (then, now):
        _, firsts, counts = np.unique(keys[:, VALUE], return_index=True, return_counts=True)
        sole.append(keys[firsts[counts == 1]])
    _, old, new = np.intersect1d(sole[0][:, VALUE], sole[1][:, VALUE], assume_unique=True, return_indices=True)
    return np.column_stack([sole[0][old, FRAME], sole[1][new, FRAME]])


def _only_retimed(then: Floats, now: Floats, time_map: TimeMap) -> Floats:
    """Return a retimed key table in which each key that has a new value has been given its old one back."""
    keys, is_new = now.copy(), ~np.isin(now[:, VALUE], then[:, VALUE])
    changes = curves.values_of(then, time_map.inverse(now[is_new, FRAME])) - now[is_new, VALUE]
    keys[np.flatnonzero(is_new)[:, None], curves.HEIGHTS] += changes[:, None]
    return keys


def retimed(record: Record, time_map: TimeMap) -> Record:
    """Return a record with all its frames moved. The user's keys count as edited, so that they are stored anew."""
    edits = [[time_map.whole(frame) for frame in run] for run in record.edits]
    passages = {passage.number: passage for passage in record.passages}
    for motion in record.motions:
        first, last = time_map.whole(motion.start), time_map.whole(motion.end)
        if motion.kind == OWN_KEYS and motion.passage and (first, last) != (motion.start, motion.end):
            own, shifted = passages[motion.passage], TimeMap(time_map.old - motion.shift, time_map.new - motion.shift)
            own = replace(own, start=shifted.optional(own.start), stop=shifted.optional(own.stop))
            own = passages[own.number] = replace(
                own, first=shifted.optional(own.first), last=shifted.optional(own.last)
            )
            edits.append([(own.first or first) + motion.shift, last - 1])
    return replace(
        record,
        motions=[_retimed_motion(motion, time_map) for motion in record.motions],
        edits=edits,
        passages=list(passages.values()),
        resumed=time_map.optional(record.resumed),
        horizon=time_map.optional(record.horizon),
        fresh_start=time_map.optional(record.fresh_start),
    )


def _retimed_motion(motion: MotionRecord, time_map: TimeMap) -> MotionRecord:
    whole, basis = time_map.whole, motion.basis
    found = replace(motion, start=whole(motion.start), end=whole(motion.end), until=whole(motion.until))
    found.course = motion.course and [[whole(frame), *place] for frame, *place in motion.course]
    found.clips = motion.clips and [[name, whole(a), whole(b), *rest] for name, a, b, *rest in motion.clips]
    found.steps = motion.steps and [
        [*place, time_map.optional(frame), stay and max(whole(frame + stay) - whole(frame), 1)]
        for *place, frame, stay in motion.steps
    ]
    found.grasp = motion.grasp and replace(motion.grasp, frame=whole(motion.grasp.frame))
    if found.grasp and (request := found.grasp.request):
        request = replace(request, frame=whole(request.frame), arrive=time_map.optional(request.arrive))
        found.grasp = replace(found.grasp, request=request)
    found.release = motion.release and replace(motion.release, frame=whole(motion.release.frame))
    if basis:
        exits = basis.exits
        strides = exits.strides and [whole(frame) for frame in exits.strides]
        exits = replace(exits, end=whole(exits.end), early=time_map.optional(exits.early), strides=strides)
        found.basis = replace(basis, exits=exits)
    return found
