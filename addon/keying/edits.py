"""Find the frames on which the user has changed a take's keys since we wrote them.

The take stores a digest, which is one hash of all the keys on each frame. The way in which it is computed is part
of the file format.
"""

import base64
import zlib
from collections.abc import Iterable

import bpy
import numpy as np
from bpy.types import Action, FCurve, FModifier
from numpy.typing import NDArray

from ...planners.arrays import Ints, index_runs
from ..animation import curves
from ..animation.timeline import TRANSFORM, read
from ..stored.records import DIGEST, OBJECT, Record
from .written import Reading

IK_FK_SWITCH = '["IK_FK"]'  # the end of the data path of Rigify's switch between IK and FK
HASH_MULTIPLIER = np.uint64(
    0x9E3779B97F4A7C15
)  # the odd number nearest to 2**64 over the golden ratio, which spreads bits well


def paths_of(names: Iterable[str]) -> set[str]:
    """Return the data paths of the transforms of some bones. The name `OBJECT` stands for the object."""
    owners = ("" if name == OBJECT else f'pose.bones["{bpy.utils.escape_identifier(name)}"].' for name in names)
    return {owner + channel for owner in owners for channel in TRANSFORM}


def ours(take: Action, record: Record) -> list[FCurve]:
    """Return a take's curves for the bones and the switches that we key, and for the object if we key that."""
    paths = paths_of(record.pose) | record.switches.keys()
    return [curve for curve in curves.curves_of(take) if curve.data_path in paths]


def watched(take: Action, record: Record) -> list[FCurve]:
    """Return a take's curves that move the object or a bone that we key, or switch a limb between IK and FK.

    Other curves, such as those of a face, do not disturb a motion and are never replaced.
    """
    paths = paths_of([*record.pose, OBJECT])
    return [
        curve for curve in curves.curves_of(take) if curve.data_path in paths or curve.data_path.endswith(IK_FK_SWITCH)
    ]


def remember(take: Action, record: Record, readings: Iterable[Reading]) -> None:
    """Store the digest of a take's keys as they are now, given a reading of each of its curves."""
    own = set(watched(take, record))
    digest = _digest(reading for reading in readings if reading.curve in own)
    take[DIGEST] = base64.b64encode(digest.astype("<i4").tobytes()).decode()


def find(take: Action, record: Record) -> list[list[int]]:
    """Return the first and the last frame of each run of frames whose keys differ from the stored digest."""
    then = np.frombuffer(base64.b64decode(take[DIGEST]), "<i4").reshape(-1, 2)
    now = _digest(map(Reading.of, watched(take, record)))
    rows, counts = np.unique(np.concatenate([then, now]).view(np.int64), return_counts=True)
    frames = np.unique(rows[counts == 1].view(np.int32)[::2])
    return [[int(run[0]), int(run[-1])] for run in index_runs(frames)]


def _digest(readings: Iterable[Reading]) -> Ints:
    """Return a (keyed frames, 2) table of 32-bit integers: a frame, and a hash of all the watched keys on it."""
    frames, hashes = [np.empty(0, np.float32)], [np.empty(0, np.uint64)]
    for curve, places, kinds in readings:
        points = curve.keyframe_points
        salt = zlib.crc32(f"{curve.data_path}{curve.array_index}".encode())
        own = _mixed(_mixed(places.view(np.uint64)[:, 0], kinds.astype(np.uint64)), np.uint64(salt))
        if (is_curved := kinds == curves.BEZIER).any():  # only the handles of Bézier segments affect playback
            for name, plays in (("handle_left", np.append(False, is_curved[:-1])), ("handle_right", is_curved)):
                own = np.where(plays, _mixed(own, read(points, name, 2).view(np.uint64)[:, 0]), own)
        frames.append(places[:, 0])
        hashes.append(own >> np.uint64(40))
        for modifier in (modifier for modifier in curve.modifiers if not modifier.mute):  # hashed on both its ends
            is_ranged = modifier.use_restricted_range
            frames.append(
                np.array([modifier.frame_start, modifier.frame_end] if is_ranged else curve.range(), np.float32)
            )
            hashes.append(np.full(2, _settings_hash(modifier) >> 8, np.uint64))
    keyed, rows = np.unique(np.rint(np.concatenate(frames)), return_inverse=True)
    sums = np.bincount(rows, np.concatenate(hashes).astype(float), len(keyed)) % 2**31
    return np.column_stack([keyed, sums]).astype(np.int32)


def _settings_hash(modifier: FModifier) -> int:
    """Return a checksum of an F-curve modifier's numbers and choices."""
    names = [
        p.identifier
        for p in modifier.bl_rna.properties
        if p.type in ("FLOAT", "INT", "ENUM") and not getattr(p, "is_array", False)
    ]
    return zlib.crc32(repr([getattr(modifier, name) for name in names]).encode())


def _mixed(hashes: NDArray[np.uint64], more: NDArray[np.uint64] | np.uint64) -> NDArray[np.uint64]:
    """Return some hashes with further values mixed into them."""
    return (hashes ^ (hashes >> np.uint64(29)) ^ more) * HASH_MULTIPLIER
