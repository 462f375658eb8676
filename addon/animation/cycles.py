"""Write out curves that never end, such as cycles, as plain keys.

A Cycles modifier repeats all the keys of its curve, so it cannot stay on one that also holds a planned motion.
"""

import math
from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve

from ...planners.arrays import Floats
from . import curves, timeline
from .curves import FRAME, VALUE

FURTHEST = 600.0  # seconds past the scene's end for which endless curves are written out (tuned)
NEAREST = 20.0  # seconds for which they are written out at least, however many keys that takes (tuned)
MOST_KEYS = 400_000  # keys that may be spent on going beyond `NEAREST`; they take about 30 MB
SEAM_TOLERANCE = 1e-6  # in the curve's unit: the most by which a cycle's last value may differ from its first


def horizon(playing: Iterable[FCurve], frame: int, seconds: float = FURTHEST) -> int:
    """Return the frame up to which the endless ones among some curves are to be written out.

    That is `seconds` after `frame` or the scene's end, whichever is later, or sooner if it would take too many keys.
    """
    endless = [c for c in playing if curves.is_live(c) and curves.is_endless(c) and not _is_constant(c)]
    keys_per_frame = sum(len(curve.keyframe_points) / _period(curve) if _repeats(curve) else 1.0 for curve in endless)
    affordable = MOST_KEYS / max(keys_per_frame, 1e-9)
    ahead = max(min(affordable, seconds / timeline.interval()), NEAREST / timeline.interval())
    return max(bpy.context.scene.frame_end, frame) + math.ceil(ahead)


def keys_after(curve: FCurve, frame: int, last: int) -> Floats:
    """Return a key table that plays as a live curve does from a frame on, and up to `last` if the curve is endless.

    Whole segments keep their keys and handles. The segment that the frame cuts becomes a key per frame.
    """
    if not curves.is_endless(curve) or _is_constant(curve):
        keys = curves.with_free_handles(curves.read_keys(curve))
    elif _repeats(curve) and frame >= curve.range()[0]:
        keys = _repeated(curve, frame, last)
    else:
        return curves.baked(curve, frame, last + 2)
    kept = keys[keys[:, FRAME] >= frame]
    return np.concatenate([curves.baked(curve, frame, math.ceil(kept[0, FRAME]) if len(kept) else frame + 1), kept])


def _is_constant(curve: FCurve) -> bool:
    """Tell whether a curve only repeats keys that are all alike, as most curves of an imported cycle do."""
    is_plain = all(modifier.mute or modifier.type == "CYCLES" for modifier in curve.modifiers)
    return is_plain and not curves.moving_spans(curves.read_keys(curve)).size


def _period(curve: FCurve) -> float:
    first, last = curve.range()[:]
    return float(last - first)


def _repeats(curve: FCurve) -> bool:
    """Tell whether a curve's only modifier repeats its keys for ever and without a jump."""
    active: list[Any] = [modifier for modifier in curve.modifiers if not modifier.mute]
    if [modifier.type for modifier in active] != ["CYCLES"] or len(curve.keyframe_points) < 2 or _period(curve) < 1:
        return False
    (cycles,) = active
    points = curve.keyframe_points
    if cycles.use_restricted_range or cycles.use_influence or cycles.cycles_after:
        return False
    is_closed = abs(points[-1].co.y - points[0].co.y) < SEAM_TOLERANCE
    return bool(cycles.mode_after == "REPEAT_OFFSET" or (cycles.mode_after == "REPEAT" and is_closed))


def _repeated(curve: FCurve, first: int, last: int) -> Floats:
    """Return a key table with the repetitions of a cycle that play between two frames."""
    keys = curves.with_free_handles(curves.read_keys(curve))
    period = _period(curve)
    rise = keys[-1, VALUE] - keys[0, VALUE]  # the offset that each repetition adds
    keys[0, curves.LEFT] = keys[-1, curves.LEFT] - (period, rise)  # the first key stands for the last one too
    keys[0, curves.HANDLE_TYPES] = curves.FREE
    rounds = np.arange((first - keys[0, FRAME]) // period, (last - keys[0, FRAME]) // period + 2)
    repeated = np.tile(keys[:-1], (len(rounds), 1))
    counts = np.repeat(rounds, len(keys) - 1)[:, None]
    repeated[:, curves.TIMES] += counts * period
    repeated[:, curves.HEIGHTS] += counts * rise
    return repeated
