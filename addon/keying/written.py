"""Keep a copy of a take's keys as Waypose left them, so that the user's changes can be measured against it.

The copy is an archive in a custom property, since an action would be exported as another animation.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from bpy.types import Action, FCurve

from ...planners.arrays import Floats, Ints
from ..animation import curves
from ..animation.timeline import read
from ..stored import tables
from ..stored.records import WRITTEN
from ..stored.tables import Tables


def name_of(curve: FCurve) -> str:
    """Return the name of a curve's table."""
    return f"{curve.data_path}[{curve.array_index}]"


def address_of(name: str) -> tuple[str, int]:
    """Return the data path and the index of the curve whose table has a name."""
    path, _, index = name[:-1].rpartition("[")
    return path, int(index)


def keys_of(some: Iterable[FCurve]) -> Tables:
    """Return the key table of each of some curves."""
    return {name_of(curve): curves.read_keys(curve) for curve in some}


class Reading(NamedTuple):
    """The part of a curve's keys that is quick to read."""

    curve: FCurve
    places: Floats  # (keys, 2): the frame and the value of each
    kinds: Ints  # the interpolation of each

    @classmethod
    def of(cls, curve: FCurve) -> "Reading":
        points = curve.keyframe_points
        return cls(curve, read(points, "co", 2), read(points, "interpolation", 1, np.int32)[:, 0])


def remember(take: Action, readings: Iterable[Reading]) -> None:
    """Store a copy of a take's keys, given a reading of each curve. Linear keys need only their frames and values."""
    take[WRITTEN] = tables.pack(
        {
            name_of(curve): places if (kinds == curves.LINEAR).all() else curves.read_keys(curve)
            for curve, places, kinds in readings
        }
    )


def recall(take: Action) -> Tables:
    """Return the key tables that were stored last. There are none in a take of an earlier release."""
    stored = tables.unpack(take.get(WRITTEN, ""))
    return {name: curves.linear_keys(*keys.T) if keys.shape[1] == 2 else keys for name, keys in stored.items()}


def changed_frames(then: Floats, now: Floats) -> Floats:
    """Return the frames of the keys that only one of two key tables has, or that play differently in them."""
    if then.shape == now.shape and np.array_equal(_playing(then), _playing(now)):
        return np.empty(0)
    rows, counts = np.unique(np.vstack([_playing(then), _playing(now)]), axis=0, return_counts=True)
    return np.unique(rows[counts == 1, curves.FRAME])


def _playing(keys: Floats) -> Floats:
    """Return the columns of a key table that affect playback, with zeros for the handles of other than Bézier keys."""
    is_curved = keys[:, curves.INTERPOLATION, None] == curves.BEZIER
    handles = keys[:, curves.LEFT] * np.roll(is_curved, 1), keys[:, curves.RIGHT] * is_curved
    return np.column_stack([keys[:, :2], *handles, keys[:, curves.INTERPOLATION]]).astype(np.float32)
