"""What changes whenever a clip's motion does, so that a graph or a step that was made from it is made again."""

import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...planners.clips.choices import MOST_CLIPS
from ...planners.clips.source_clip import UnusableClip
from ...planners.errors import PlanError
from ...shots import paths
from ..animation import curves, fk, timeline
from ..scene.fingerprint import SceneFingerprint, checksum
from ..stored import settings
from . import reading
from .choice import Clip

SPARSE = 200  # keys, up to which what lies between a curve's keys counts too


def stamp(clip: Clip, character: Any, may_play: bool = True) -> tuple[Any, ...]:
    """Return what stands for a clip's options, keys and skeleton. `controls` stands for the rest.

    Stored steps hold a checksum of this, so a change to its form would put them out of date.
    """
    options = clip.name, clip.tags, clip.mirror, clip.rate
    if isinstance(clip.source, Path):
        return *options, clip.action, _file(clip.source)
    try:
        armature, action = reading.player(clip, character)
        plays_plainly = action is None and fk.is_plain(armature)
        if may_play and action is None and not plays_plainly:  # anything in the scene may move it
            (recording,) = reading.recordings(clip, character).values()
            return *options, zlib.crc32(recording.poses.round(4).tobytes()), recording.interval
    except PlanError as refusal:
        return *options, str(refusal)
    own = reading.curves_for(action, armature) if action else curves.active_curves(armature)
    keyed, bones = {curve.data_path.rpartition(".")[0] for curve in own}, armature.pose.bones
    held = [bone for bone in bones if plays_plainly and bone.path_from_id() not in keyed]
    pose = [bone.rotation_mode for bone in bones], [[row[:] for row in bone.matrix_basis] for bone in held]
    playing = action or (armature.animation_data and armature.animation_data.action)
    timing = tuple(playing.frame_range) if playing else (), timeline.interval()
    roles, rest = settings.named_bones(settings.of(armature).bones), fk.rest_of(armature).tobytes()
    return *options, _keys(own), zlib.crc32(rest), checksum(pose, _leaders(armature)), timing, roles


def _keys(own: Any) -> int:
    total = 0
    for curve in own:
        points = curve.keyframe_points
        total = zlib.crc32(f"{curve.data_path} {curves.is_live(curve)} {len(curve.modifiers)}".encode(), total)
        keys = curves.read_keys(curve) if len(points) < SPARSE else timeline.read(points, "co", 2)
        total = zlib.crc32(keys.tobytes(), total)
    return total


def _leaders(armature: Any) -> list[Any]:
    """Its constraints, and the other objects that move it or its bones."""
    active = [one for owner in (armature, *armature.pose.bones) for one in owner.constraints if one.enabled]
    others = [armature.parent, *(getattr(one, name, None) for one in active for name in ("target", "pole_target"))]
    survey = SceneFingerprint()
    return [[one.type for one in active], [survey.stamp(obj) for obj in others if obj not in (None, armature)]]


def _file(path: Path, with_buffers: bool = True) -> list[tuple[int, int]]:
    """By its contents, so that a project may be copied elsewhere and its steps still hold."""
    try:
        status = path.stat()
        total, buffers = _contents(path, status.st_size, status.st_mtime_ns)
    except (OSError, ValueError, UnusableClip):  # reading it says why
        return []
    return [(status.st_size, total), *(part for other in buffers * with_buffers for part in _file(other, False))]


@lru_cache(2 * MOST_CLIPS)
def _contents(path: Path, _size: int, _date: int) -> tuple[int, list[Path]]:
    """Its checksum, and the files in which a .gltf keeps its keys."""
    return zlib.crc32(reading.bytes_of(path)), paths.parts_of(path, ["buffers"])
