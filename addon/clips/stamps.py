"""A clip's *stamp* is a value that changes whenever the clip's options, keys or skeleton do.

It tells when a cached motion database or a planned step is out of date. `controls` covers all else that shapes a clip.
"""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from bpy.types import FCurve, Object

from ...planners.clips.choices import MOST_CLIPS
from ...planners.clips.source_clip import UnusableClip
from ...planners.errors import PlanError
from ...shots import paths
from ..animation import curves, fk, timeline
from ..scene.fingerprint import SceneFingerprint, checksum
from ..stored import settings
from . import reading
from .clip_list import Clip

DENSE_KEY_COUNT = 200  # keys from which a stamp reads only their frames and values, and not their handles; tuned


def stamp(clip: Clip, character: Object | None, may_play: bool = True) -> tuple[object, ...]:
    """Return the stamp of a clip that has been looked up, for some character.

    If it `may_play`, an armature that only Blender can evaluate is stamped by its poses, which takes time. Stored steps
    hold a checksum of the result, so a change to its form would put them out of date.
    """
    options = clip.name, clip.tags, clip.mirror, clip.rate
    if isinstance(clip.source, Path):
        return *options, clip.action, _file_stamp(clip.source)
    try:
        armature, action = reading.armature_and_action(clip, character)
        plays_plainly = action is None and fk.is_plain(armature)
        if may_play and action is None and not plays_plainly:  # anything in the scene may move it
            (source,) = reading.source_clips(clip, character).values()
            return *options, zlib.crc32(source.poses.round(4).tobytes()), source.interval
    except PlanError as refusal:
        return *options, str(refusal)
    fcurves = reading.curves_for(action, armature)
    keyed_paths = {curve.data_path.rpartition(".")[0] for curve in fcurves}
    bones = armature.pose.bones
    unkeyed: list[Any] = [bone for bone in bones if plays_plainly and bone.path_from_id() not in keyed_paths]
    pose = [bone.rotation_mode for bone in bones], [[row[:] for row in bone.matrix_basis] for bone in unkeyed]
    playing = action or (armature.animation_data.action if armature.animation_data else None)
    timing = playing.frame_range[:] if playing else (), timeline.interval()
    roles = settings.named_bones(settings.of(armature).bones)
    rest = zlib.crc32(fk.rest_of(armature).tobytes())
    return *options, _keys_checksum(fcurves), rest, checksum(pose, _leaders_stamp(armature)), timing, roles


def _keys_checksum(fcurves: Iterable[FCurve]) -> int:
    """Return a checksum of some curves' paths and keys, of whether they play, and of how many modifiers they have."""
    total = 0
    for curve in fcurves:
        points = curve.keyframe_points
        total = zlib.crc32(f"{curve.data_path} {curves.is_live(curve)} {len(curve.modifiers)}".encode(), total)
        keys = curves.read_keys(curve) if len(points) < DENSE_KEY_COUNT else timeline.read(points, "co", 2)
        total = zlib.crc32(keys.tobytes(), total)
    return total


def _leaders_stamp(armature: Object) -> list[object]:
    """Return the types of an armature's enabled constraints, and stamps of the objects that it or its bones follow."""
    owners: list[Any] = [armature, *armature.pose.bones]
    constraints = [constraint for owner in owners for constraint in owner.constraints if constraint.enabled]
    targets = (getattr(constraint, name, None) for constraint in constraints for name in ("target", "pole_target"))
    leaders = [obj for obj in (armature.parent, *targets) if obj is not None and obj != armature]
    fingerprint = SceneFingerprint()
    return [[constraint.type for constraint in constraints], [fingerprint.checksum_of(obj) for obj in leaders]]


def _file_stamp(path: Path, with_buffers: bool = True) -> list[tuple[int, int]]:
    """Return the size and the checksum of a file, and of each of its glTF buffers.

    Paths and dates do not count, so that a project may be copied elsewhere and its steps still hold.
    """
    try:
        status = path.stat()
        total, buffers = _contents(path, status.st_size, status.st_mtime_ns)
    except (OSError, ValueError, UnusableClip):  # reading the clip will say why
        return []
    stamps = [(status.st_size, total)]
    for buffer in buffers if with_buffers else ():
        stamps += _file_stamp(buffer, with_buffers=False)
    return stamps


@lru_cache(2 * MOST_CLIPS)
def _contents(path: Path, _size: int, _date: int) -> tuple[int, list[Path]]:
    """Return a file's checksum, and the files in which a .gltf keeps its keys. Size and date only key the cache."""
    return zlib.crc32(reading.bytes_of(path)), paths.parts_of(path, ["buffers"])
