"""Read clips into recordings, and leave nothing behind in the file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...planners.clips.bvh import read_bvh
from ...planners.clips.recording import Recording, Unfit
from ...planners.clips.words import MOST_CLIPS
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...shots.values import hint
from .. import curves, forward, playback, settings, skins, timeline
from ..rig import members_of, read_rig
from . import importing
from .choice import Clip

FINEST, MOST_FRAMES = 1 / 60, 400_000  # seconds between the poses that are read
MOST_BYTES = 500_000_000
SPARSE = 200  # keys, up to which a curve's handles count toward its checksum


def recordings(clip: Clip, character: Any) -> dict[str, Recording]:
    """By name. Only a file may give several. Raises `Unfit`."""
    if not isinstance(clip.source, Path):
        return {clip.name: _played(*_player(clip, character), clip.rate, False)}
    if clip.source.suffix.lower() == ".bvh":
        return {clip.name: read_bvh(_bytes(clip.source), FINEST, clip.rate)}
    with importing.imported(clip.source) as (armatures, actions):
        takes = {action.name: action for action in actions if any(_suits(action, one) for one in armatures)}
        if not takes:
            raise Unfit("has no animated armature in it")
        if clip.action:  # importers add the armature's name, and a number if the scene has the same
            chosen = [name for name in takes if clip.action in (name, *name.rsplit(".", 1)[0].split("|"))]
            chosen = chosen or [name for name in takes if name.startswith(clip.action + "_")]
            if not chosen:
                raise Unfit(
                    f"has no action '{clip.action}', only {', '.join(takes)}.{hint(clip.action, takes)}".rstrip(".")
                )
            takes = {chosen[0]: takes[chosen[0]]}
        return {
            clip.name + f": {name}" * (len(takes) > 1): _played(_best(action, armatures), action, clip.rate, True)
            for name, action in takes.items()
        }


def stamp(clip: Clip, character: Any, may_play: bool = True) -> tuple[Any, ...]:
    """What changes whenever its motion does. Unless it may be played, only its own keys are seen."""
    options = clip.name, clip.tags, clip.mirror, clip.rate
    if isinstance(clip.source, Path):
        status = clip.source.stat()
        return *options, clip.action, _contents(clip.source, status.st_size, status.st_mtime_ns)
    try:
        armature, action = _player(clip, character)
        if may_play and action is None and not forward.is_plain(armature):  # anything in the scene may move it
            return *options, zlib.crc32(_played(armature, None, clip.rate, False).poses.round(4).tobytes())
    except PlanError as refusal:
        return *options, str(refusal)
    total = zlib.crc32(forward.rest_of(armature).tobytes())
    for curve in _curves(action, armature) if action else curves.active_curves(armature):
        total = zlib.crc32(f"{curve.data_path} {curves.is_live(curve)} {len(curve.modifiers)}".encode(), total)
        for name in ("co", *["handle_left", "handle_right"] * (len(curve.keyframe_points) < SPARSE)):
            total = zlib.crc32(timeline.read(curve.keyframe_points, name, 2).tobytes(), total)
    playing = action or (armature.animation_data and armature.animation_data.action)
    span = tuple(playing.frame_range) if playing else ()
    return *options, total, span, timeline.interval(), settings.named_bones(settings.of(armature).bones)


@lru_cache(MOST_CLIPS)
def _contents(path: Path, size: int, _date: int) -> tuple[int, int]:
    """So that a project may be copied elsewhere, and its steps still hold."""
    try:
        return size, zlib.crc32(_bytes(path))
    except Unfit:  # reading it says why
        return size, 0


def _bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise Unfit(f"has more than {MOST_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise Unfit(f"cannot be read: {error.strerror}") from None


def _player(clip: Clip, character: Any) -> tuple[Any, Any]:
    """The armature, and the action for it unless it is to play as it does."""
    if isinstance(clip.source, bpy.types.Object):
        if clip.action and not _suits(clip.action, clip.source):
            raise Unfit(f"moves no bone of '{clip.source.name}'")
        return clip.source, clip.action
    armatures = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.pose]
    users = [obj for obj in armatures if obj.animation_data and obj.animation_data.action == clip.source]
    if not _suits(clip.source, best := _best(clip.source, [*users, character, *armatures])):
        raise Unfit("moves the bones of no armature in this file")
    return best, clip.source


def _slots(action: Any, armature: Any) -> list[tuple[int, Any]]:
    """Each with the number of the armature's bones that it moves."""
    bones, found = {bone.path_from_id() for bone in armature.pose.bones}, []
    for slot in action.slots:
        bag = curves.bag_of(action, slot)
        found.append((len(bones & {c.data_path.rpartition(".")[0] for c in (bag.fcurves if bag else ())}), slot))
    return sorted(found, key=lambda pair: -pair[0])


def _suits(action: Any, armature: Any) -> int:
    return next((count for count, _ in _slots(action, armature)), 0)


def _best(action: Any, armatures: list[Any]) -> Any:
    return max(armatures, key=lambda armature: _suits(action, armature))


def _curves(action: Any, armature: Any) -> Any:
    return curves.bag_of(action, _slots(action, armature)[0][1]).fcurves


def _played(armature: Any, action: Any, rate: float | None, is_rate_known: bool) -> Recording:
    given = settings.named_bones(settings.of(armature).bones)
    if len(skins.attachments(armature)) > 1 and not given:  # a skin tells bones apart where their names do not
        try:
            given = read_rig(armature).figure.roles
        except PlanError:
            given = {}
    with _playing(armature, action) as player:
        first, last = _span(player)
        interval = 1 / rate if rate else timeline.interval()
        frames = np.arange(first, last + 1e-3, step := max(int(FINEST / interval + 0.01), 1))
        if len(frames) > MOST_FRAMES:
            raise Unfit(f"has more than {MOST_FRAMES:,} frames")
        worlds, poses = playback.world_poses(player, frames)
        names = tuple(player.pose.bones.keys())
        (members, _, parents), rest = members_of(player), forward.rest_of(player)
    if np.linalg.det(worlds[0]) < 0:
        worlds = np.diag([-1, 1, 1, 1]) @ worlds
    poses, rest = rotations.chain(worlds[:, None], poses[:, members]), rotations.chain(worlds[0], rest[members])
    own = tuple(names[bone] for bone in members)
    return Recording(own, np.array(parents), rest, poses, step * interval, given, is_rate_known or rate is not None)


def _span(armature: Any) -> tuple[float, float]:
    animation = armature.animation_data
    spans = [tuple(animation.action.frame_range)] if len(curves.active_curves(armature)) else []
    spans += [(strip.frame_start, strip.frame_end) for strip in curves.playing_strips(armature)]
    if not spans and any(bone.constraints for bone in armature.pose.bones):
        spans = [(bpy.context.scene.frame_start, bpy.context.scene.frame_end)]
    if not spans:
        raise Unfit("has no animation")
    return min(span[0] for span in spans), max(span[1] for span in spans)


@contextmanager
def _playing(armature: Any, action: Any) -> Iterator[Any]:
    """The armature itself, or a copy that plays nothing but the action."""
    if action is None and forward.is_plain(armature):
        yield armature
        return
    with timeline.visiting(bpy.context.scene.frame_current):
        copy = armature.copy()
        try:
            bpy.context.scene.collection.objects.link(copy)
            copy.hide_viewport = False
            if action:
                animation = copy.animation_data or copy.animation_data_create()
                animation.use_nla, animation.action_blend_type, animation.action_influence = False, "REPLACE", 1
                animation.action_extrapolation, animation.action = "HOLD", action
                animation.action_slot = _slots(action, copy)[0][1]
                for bone in copy.pose.bones:
                    bone.matrix_basis.identity()
            yield copy
        finally:
            bpy.data.objects.remove(copy)
