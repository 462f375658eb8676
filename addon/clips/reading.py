"""Read clips into recordings, and leave nothing behind in the file."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...planners.clips.bvh import read_bvh
from ...planners.clips.source_clip import MOST_FRAMES, SourceClip, UnusableClip
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...shots.values import hint
from ..animation import curves, fk, timeline
from ..scene import playback, skins
from ..scene.rig import members_of, read_rig
from ..stored import settings
from . import importing
from .choice import Clip

FINEST = 1 / 60  # seconds between the poses that are read
MOST_BYTES = 500_000_000


def recordings(clip: Clip, character: Any) -> dict[str, SourceClip]:
    """By name. Only a file may give several. Raises `UnusableClip`."""
    if not isinstance(clip.source, Path):
        return {clip.name: _played(*player(clip, character), clip.rate, False)}
    if clip.source.suffix.lower() == ".bvh":
        return {clip.name: read_bvh(bytes_of(clip.source), FINEST, clip.rate)}
    with importing.imported(clip.source) as (armatures, actions):
        takes = {action.name: action for action in actions if any(_suits(action, one) for one in armatures)}
        if not takes:
            raise UnusableClip("has no animated armature in it")
        if clip.action:  # importers add the armature's name, and a number if a linked action has the same
            chosen = [name for name in takes if clip.action == name]
            chosen = chosen or [name for name in takes if clip.action in name.rsplit(".", 1)[0].split("|")]
            chosen = chosen or [name for name in takes if name.startswith(clip.action + "_")]
            if not chosen:
                raise UnusableClip(
                    f"has no action '{clip.action}', only {', '.join(takes)}.{hint(clip.action, takes)}".rstrip(".")
                )
            takes = {chosen[0]: takes[chosen[0]]}
        found = {}
        for name, action in takes.items():
            armature, rate = _best(action, armatures), clip.rate
            if rate and clip.source.suffix.lower() != ".fbx":  # glTF has no frames, so its rate is that of its keys
                rate *= _spacing(curves_for(action, armature))
            found[clip.name + f": {name}" * (len(takes) > 1)] = _played(armature, action, rate, True)
        return found


def _spacing(own: Any) -> float:
    """Frames between the closest keys."""
    gaps = np.diff(timeline.read(max((curve.keyframe_points for curve in own), key=len), "co", 2)[:, 0])
    return float(np.quantile(gaps, 0.1)) if len(gaps) else 1.0


def bytes_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UnusableClip(f"has more than {MOST_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnusableClip(f"cannot be read: {error.strerror}") from None


def player(clip: Clip, character: Any) -> tuple[Any, Any]:
    """The armature, and the action for it unless it is to play as it does."""
    if isinstance(clip.source, bpy.types.Object):
        if clip.action and not _suits(clip.action, clip.source):
            raise UnusableClip(f"moves no bone of '{clip.source.name}'")
        return _posed(clip.source), clip.action
    armatures = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.pose]
    users = [obj for obj in armatures if obj.animation_data and obj.animation_data.action == clip.source]
    if not _suits(clip.source, best := _best(clip.source, [*users, character, *armatures])):
        raise UnusableClip("moves the bones of no armature in this file")
    return _posed(best), clip.source


def _posed(armature: Any) -> Any:
    if armature.data.pose_position == "REST":
        raise UnusableClip(f"cannot play while '{armature.name}' is in Rest Position. Switch that to Pose Position")
    return armature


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


def curves_for(action: Any, armature: Any) -> Any:
    return curves.bag_of(action, _slots(action, armature)[0][1]).fcurves


def _played(armature: Any, action: Any, rate: float | None, is_rate_known: bool) -> SourceClip:
    given = settings.named_bones(settings.of(armature).bones)
    if len(skins.attachments(armature)) > 1 and not given:  # a skin tells bones apart where their names do not
        try:
            given = read_rig(armature).figure.roles
        except PlanError:
            given = {}
    with _playing(armature, action) as shown:
        first, last = _span(shown)
        interval = 1 / rate if rate else timeline.interval()
        frames = np.arange(first, last + 1e-3, step := max(int(FINEST / interval + 0.01), 1))
        if len(frames) > MOST_FRAMES:
            raise UnusableClip(f"has more than {MOST_FRAMES:,} frames")
        # Blender itself plays so few. For more, a snapshot would only cost time.
        with timeline.visiting(bpy.context.scene.frame_current) if len(frames) <= playback.FEW else nullcontext():
            worlds, poses = playback.world_poses(shown, frames)
        names = tuple(shown.pose.bones.keys())
        (members, _, parents), rest = members_of(shown), fk.rest_of(shown)
    if np.linalg.det(worlds[0]) < 0:
        worlds = np.diag([-1, 1, 1, 1]) @ worlds
    poses, rest = rotations.compose(worlds[:, None], poses[:, members]), rotations.compose(worlds[0], rest[members])
    own = tuple(names[bone] for bone in members)
    return SourceClip(own, np.array(parents), rest, poses, step * interval, given, is_rate_known or rate is not None)


def _span(armature: Any) -> tuple[float, float]:
    animation = armature.animation_data
    spans = [tuple(animation.action.frame_range)] if len(curves.active_curves(armature)) else []
    spans += [(strip.frame_start, strip.frame_end) for strip in curves.playing_strips(armature)]
    if not spans and any(bone.constraints for bone in armature.pose.bones):
        spans = [(bpy.context.scene.frame_start, bpy.context.scene.frame_end)]
    if not spans:
        raise UnusableClip("has no animation")
    return min(span[0] for span in spans), max(span[1] for span in spans)


@contextmanager
def _playing(armature: Any, action: Any) -> Iterator[Any]:
    """The armature itself, or a copy that plays nothing but the action."""
    if action is None and fk.is_plain(armature):
        yield armature
        return
    with timeline.visiting(bpy.context.scene.frame_current):
        copy = armature.copy()
        try:
            bpy.context.scene.collection.objects.link(copy)
            copy.hide_viewport = False
            if action:
                animation = copy.animation_data or copy.animation_data_create()
                animation.use_tweak_mode = False
                animation.use_nla, animation.action_blend_type, animation.action_influence = False, "REPLACE", 1
                animation.action_extrapolation, animation.action = "HOLD", action
                animation.action_slot = _slots(action, copy)[0][1]
                for bone in copy.pose.bones:
                    bone.matrix_basis.identity()
            yield copy
        finally:
            bpy.data.objects.remove(copy)
