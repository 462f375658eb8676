"""Find where a motion meets instanced walkers. They are too many to plan round, so it is they who must give way."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import timeline
from ..results import Finding
from ..scene import playback
from ..scene.capture import selection_for
from ..scene.rig import read_rig
from ..scene.visibility import Visibility
from ..skills import move_setup
from ..stored import records, roster
from . import stored_tracks

ADVICE = "'{}' meets walkers of '{}', first on frame {}. Update that crowd to have them give way."
TRUNK = np.array([[-0.08, -0.08, -0.4], [0.08, 0.08, 0.6]])  # metres from an adult's hips: a box that is inside it
HEIGHTS = np.array([0.3, 0.7, 1.1, 1.5])  # metres up an adult walker, at which its disc is compared


def with_walkers(obj: Any, first: int, only: Any, exclude: Any) -> Iterator[tuple[Finding, str]]:
    """Yield the first collision of a character or an object with each crowd from a frame on, and advice on it."""
    for crowd in roster.in_scene():
        holder = stored_tracks.holder_of(crowd)
        if holder is None or not holder.modifiers:
            continue
        if not (selection_for(obj, only, exclude).chooses(holder) and Visibility().is_seen(holder)):
            continue
        stored = stored_tracks.read(holder)
        frames = stored.frames
        ticks, is_instanced = np.flatnonzero(frames >= first), stored.looks >= 0
        if not (len(ticks) and is_instanced.any()):
            continue
        part, box, path = _box_over_time(obj, first, frames[ticks])
        walkers, heights = stored.tracks.only(is_instanced), np.outer(stored.scales[is_instanced], HEIGHTS)
        for tick, frame in zip(ticks, path, strict=True):
            points = walkers.places[tick, :, None] + heights[..., None] * rotations.Z
            inside = rotations.transform(rotations.affine_inverse(frame), points)
            depths = walkers.radii[:, None] - rotations.length(inside - inside.clip(*box))
            if (depths > 0).any():
                worst, when = np.nanargmax(depths), round(frames[tick])
                where = tuple((points.reshape(-1, 3)[worst] / timeline.unit()).round(5).tolist())
                finding = Finding("penetration", range(when, when + 1), part, holder.name, 0.0, when, where)
                yield finding, ADVICE.format(obj.name, crowd.name, when)
                break


def _box_over_time(obj: Any, first: int, frames: Floats) -> tuple[str, Floats, Floats]:
    """Return the name of a character's hips or of an object, its box, and that box's (frames, 3, 4) path in metres."""
    with timeline.visiting(first, obj, anew=True):
        if records.is_character(obj):
            rig = read_rig(obj)
            hips = rig.to_world(playback.joint_frames(obj, rig, frames)[:, 0, :, 3]) * timeline.unit()
            upright = np.broadcast_to(np.eye(3), (len(hips), 3, 3))
            return rig.names[rig.source_bones[0]], TRUNK * rig.figure.skeleton.size, rotations.frame(upright, hips)
        query, path = (
            move_setup.at_rest(obj, first),
            timeline.to_metres() @ playback.path_of(obj, np.append(first, frames)),
        )
    moves = rotations.nearest_rigid(path[1:] @ rotations.affine_inverse(path[0]), query.frame[:, 3])
    return obj.name, query.solid.mesh.bounds, rotations.compose(moves, query.frame)
