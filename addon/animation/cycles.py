"""Write out curves that never end, such as cycles, as plain keys.

A Cycles modifier repeats all the keys of its curve, so it cannot stay on one that also holds a planned motion.
"""

import math
from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from . import curves, timeline
from .curves import FRAME, VALUE

FURTHEST = 600.0  # seconds past the scene's end for which endless curves are written out
NEAREST = 20.0  # seconds, which is the least even for a cycle that has a key on every frame
MOST_KEYS = 400_000  # that are spent on the time between those two; they take about 30 MB
SEAM = 1e-6  # by which the last value of a cycle may differ from its first


def horizon(playing: Iterable[Any], frame: int, seconds: float = FURTHEST) -> int:
    """Return the frame up to which the endless ones among some curves are written out after a frame."""
    endless = [c for c in playing if curves.is_live(c) and curves.is_endless(c) and not _is_constant(c)]
    density = sum(len(curve.keyframe_points) / _period(curve) if _repeats(curve) else 1.0 for curve in endless)
    ahead = max(min(MOST_KEYS / max(density, 1e-9), seconds / timeline.interval()), NEAREST / timeline.interval())
    return max(bpy.context.scene.frame_end, frame) + math.ceil(ahead)


def keys_after(curve: Any, frame: int, last: int) -> Floats:
    """Return keys from a frame on that play as a live curve does. If it is endless, they go on to the frame `last`.

    Whole segments keep their keys and handles. The one that the frame cuts becomes a key per frame.
    """
    if not curves.is_endless(curve) or _is_constant(curve):
        keys = curves.frozen(curves.read_keys(curve))
    elif _repeats(curve) and frame >= curve.range()[0]:
        keys = _repeated(curve, frame, last)
    else:
        return curves.baked(curve, frame, last + 2)
    kept = keys[keys[:, FRAME] >= frame]
    return np.concatenate([curves.baked(curve, frame, math.ceil(kept[0, FRAME]) if len(kept) else frame + 1), kept])


def _is_constant(curve: Any) -> bool:
    """Say whether a curve only repeats keys that are all alike, as most of those in an imported cycle are."""
    is_plain = all(modifier.mute or modifier.type == "CYCLES" for modifier in curve.modifiers)
    return is_plain and not curves.moving_spans(curves.read_keys(curve)).size


def _period(curve: Any) -> float:
    first, last = curve.range()
    return float(last - first)


def _repeats(curve: Any) -> bool:
    """Say whether all that modifies a curve is a repetition of its keys, for ever and without a jump."""
    active = [modifier for modifier in curve.modifiers if not modifier.mute]
    if [modifier.type for modifier in active] != ["CYCLES"] or len(curve.keyframe_points) < 2 or _period(curve) < 1:
        return False
    (cycles,), points = active, curve.keyframe_points
    if cycles.use_restricted_range or cycles.use_influence or cycles.cycles_after:
        return False
    is_closed = abs(points[-1].co.y - points[0].co.y) < SEAM
    return bool(cycles.mode_after == "REPEAT_OFFSET" or (cycles.mode_after == "REPEAT" and is_closed))


def _repeated(curve: Any, first: int, last: int) -> Floats:
    """Return the keys of the rounds of a cycle that play between two frames."""
    keys, period = curves.frozen(curves.read_keys(curve)), _period(curve)
    rise = keys[-1, VALUE] - keys[0, VALUE]
    keys[0, curves.LEFT] = keys[-1, curves.LEFT] - (period, rise)  # the first key stands for the last one too
    keys[0, curves.HANDLE_TYPES] = curves.FREE
    rounds = np.arange((first - keys[0, FRAME]) // period, (last - keys[0, FRAME]) // period + 2)
    repeated, counts = np.tile(keys[:-1], (len(rounds), 1)), np.repeat(rounds, len(keys) - 1)[:, None]
    repeated[:, curves.TIMES] += counts * period
    repeated[:, curves.HEIGHTS] += counts * rise
    return repeated
