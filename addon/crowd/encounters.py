"""Find where a motion meets instanced walkers. They are too many to plan round, so it is they who must give way."""

from collections.abc import Iterator

import numpy as np
from bpy.types import Object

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

# The corners of a box that lies inside an adult's trunk, in metres from the hips; tuned.
TRUNK_BOX = np.array([[-0.08, -0.08, -0.4], [0.08, 0.08, 0.6]])
# Metres above the ground at which a walker is tested, as a sphere with its disc's radius. They scale with it; tuned.
TEST_HEIGHTS = np.array([0.3, 0.7, 1.1, 1.5])

ADVICE = "'{}' meets walkers of '{}', first on frame {}. Update that crowd to have them give way."


def walker_collisions(obj: Object, first: int, only: object, exclude: object) -> Iterator[tuple[Finding, str]]:
    """Yield the first collision of a character or an object with each crowd from a frame on, and advice on it.

    `only` and `exclude` are a request's options that choose its obstacles. Crowds that they leave out are skipped.
    """
    for crowd in roster.in_scene():
        tracks_object = stored_tracks.tracks_object_of(crowd)
        if tracks_object is None or not tracks_object.modifiers:
            continue
        if not (selection_for(obj, only, exclude).chooses(tracks_object) and Visibility().is_seen(tracks_object)):
            continue
        stored = stored_tracks.read(tracks_object)
        frames = stored.frames
        ticks = np.flatnonzero(frames >= first)
        if not (len(ticks) and stored.is_instanced.any()):
            continue
        name, box, path = _box_over_time(obj, first, frames[ticks])
        walkers = stored.tracks.only(stored.is_instanced)
        heights = np.outer(stored.scales[stored.is_instanced], TEST_HEIGHTS)
        for tick, placement in zip(ticks, path, strict=True):
            points = walkers.places[tick, :, None] + heights[..., None] * rotations.Z
            local = rotations.transform(rotations.affine_inverse(placement), points)
            depths = walkers.radii[:, None] - rotations.length(local - local.clip(*box))
            if (depths > 0).any():
                frame = round(frames[tick])
                where = tuple((points.reshape(-1, 3)[np.nanargmax(depths)] / timeline.unit()).round(5).tolist())
                finding = Finding("penetration", range(frame, frame + 1), name, tracks_object.name, 0.0, frame, where)
                yield finding, ADVICE.format(obj.name, crowd.name, frame)
                break


def _box_over_time(obj: Object, first: int, frames: Floats) -> tuple[str, Floats, Floats]:
    """Return the name of a character's hips or of an object, its (2, 3) box, and that box's (frames, 3, 4) path.

    Both are in metres. A character's box stays upright, and does not turn.
    """
    with timeline.visiting(first, obj, anew=True):
        if records.is_character(obj):
            rig = read_rig(obj)
            hips = rig.to_world(playback.joint_frames(obj, rig, frames)[:, 0, :, 3]) * timeline.unit()
            upright = np.broadcast_to(np.eye(3), (len(hips), 3, 3))
            return (
                rig.names[rig.source_bones[0]],
                TRUNK_BOX * rig.humanoid.skeleton.size,
                rotations.frame(upright, hips),
            )
        query = move_setup.at_rest(obj, first)
        path = timeline.to_metres() @ playback.path_of(obj, np.append(first, frames))
    moves = rotations.nearest_rigid(path[1:] @ rotations.affine_inverse(path[0]), query.frame[:, 3])
    return obj.name, query.solid.mesh.bounds, rotations.compose(moves, query.frame)
