"""Read clips from armatures, actions and files into source clips, and leave nothing behind in the user's file.

Whatever cannot be read raises `UnusableClip`, whose text completes the sentence "The clip ...".
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, ActionSlot, FCurve, Object

from ...planners.clips.bvh import read_bvh
from ...planners.clips.source_clip import MOST_FRAMES, SourceClip, UnusableClip
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...shots.values import hint
from ..animation import curves, fk, timeline
from ..scene import playback, skins
from ..scene.rig import body_bones_of, read_rig
from ..stored import settings
from . import importing
from .clip_list import Clip

LEAST_INTERVAL = 1 / 60  # seconds between the poses that are read, to which a faster clip is thinned; tuned
STEP_TOLERANCE = 0.01  # frames, so that rounding does not lose a step at a rate such as 119.88; tuned
FRAME_TOLERANCE = 1e-3  # frames, so that rounding does not lose a clip's last frame
MOST_BYTES = 500_000_000  # of a clip's file; tuned
KEY_GAP_QUANTILE = 0.1  # of the gaps between a curve's keys, which is taken for their regular spacing; tuned


def source_clips(clip: Clip, character: Object | None) -> dict[str, SourceClip]:
    """Return the source clips in a clip that has been looked up, by name. Only an FBX or glTF file may give several.

    A bare action may be played on the `character`, if that suits it best.
    """
    if not isinstance(clip.source, Path):
        return {clip.name: _sample(*armature_and_action(clip, character), clip.rate, is_rate_known=False)}
    if clip.source.suffix.lower() == ".bvh":
        return {clip.name: read_bvh(bytes_of(clip.source), LEAST_INTERVAL, clip.rate)}
    with importing.imported(clip.source) as (armatures, all_actions):
        actions = {
            action.name: action
            for action in all_actions
            if any(_count_moved_bones(action, armature) for armature in armatures)
        }
        if not actions:
            raise UnusableClip("has no animated armature in it")
        if clip.action:
            name = _imported_name(clip.action, list(actions))
            actions = {name: actions[name]}
        sources = {}
        for name, action in actions.items():
            armature = _best_armature(action, armatures)
            rate = clip.rate
            if rate and clip.source.suffix.lower() != ".fbx":  # glTF has no frames, so its rate is that of its keys
                rate *= _key_spacing(curves_for(action, armature))
            label = f"{clip.name}: {name}" if len(actions) > 1 else clip.name
            sources[label] = _sample(armature, action, rate, is_rate_known=True)
        return sources


def _imported_name(wanted: str, names: list[str]) -> str:
    """Return the name that an action of a file has been imported under.

    Importers add the armature's name to it, and a number if a linked action has the same name.
    """
    matches = (
        [name for name in names if name == wanted]
        or [name for name in names if wanted in name.rsplit(".", 1)[0].split("|")]
        or [name for name in names if name.startswith(wanted + "_")]
    )
    if not matches:
        raise UnusableClip(f"has no action '{wanted}', only {', '.join(names)}.{hint(wanted, names)}".rstrip("."))
    return matches[0]


def _key_spacing(fcurves: Iterable[FCurve]) -> float:
    """Return the frames from key to key where they are dense, on the curve that has the most keys."""
    gaps = np.diff(timeline.read(max((curve.keyframe_points for curve in fcurves), key=len), "co", 2)[:, 0])
    return float(np.quantile(gaps, KEY_GAP_QUANTILE)) if len(gaps) else 1.0


def bytes_of(path: Path) -> bytes:
    """Return the contents of a clip's file, unless it is too large."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UnusableClip(f"has more than {MOST_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnusableClip(f"cannot be read: {error.strerror}") from None


def armature_and_action(clip: Clip, character: Object | None) -> tuple[Object, Action | None]:
    """Return the armature that plays a clip which is no file, and its action, or None if it plays as it does now.

    A bare action goes to the armature of which it moves the most bones. Its present users win a tie, and then the
    `character`.
    """
    if isinstance(clip.source, Object):
        if clip.action and not _count_moved_bones(clip.action, clip.source):
            raise UnusableClip(f"moves no bone of '{clip.source.name}'")
        _require_pose_position(clip.source)
        return clip.source, clip.action
    armatures = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.pose]
    users = [obj for obj in armatures if obj.animation_data and obj.animation_data.action == clip.source]
    best = _best_armature(clip.source, [*users, *filter(None, [character]), *armatures])
    if not _count_moved_bones(clip.source, best):
        raise UnusableClip("moves the bones of no armature in this file")
    _require_pose_position(best)
    return best, clip.source


def _require_pose_position(armature: Object) -> None:
    if armature.data.pose_position == "REST":
        raise UnusableClip(f"cannot play while '{armature.name}' is in Rest Position. Switch that to Pose Position")


def _ranked_slots(action: Action, armature: Object) -> list[tuple[int, ActionSlot]]:
    """Return the number of an armature's bones that each slot of an action moves, with that slot, the most first."""
    bone_paths = {bone.path_from_id() for bone in armature.pose.bones}
    ranked = []
    for slot in action.slots:
        bag = curves.bag_of(action, slot)
        keyed_paths = {curve.data_path.rpartition(".")[0] for curve in (bag.fcurves if bag else ())}
        ranked.append((len(bone_paths & keyed_paths), slot))
    return sorted(ranked, key=lambda pair: -pair[0])


def _count_moved_bones(action: Action, armature: Object) -> int:
    """Return how many of an armature's bones the best slot of an action moves."""
    return next((count for count, _ in _ranked_slots(action, armature)), 0)


def _best_armature(action: Action, armatures: list[Object]) -> Object:
    """Return the first of the armatures of which an action moves the most bones."""
    return max(armatures, key=lambda armature: _count_moved_bones(action, armature))


def curves_for(action: Action | None, armature: Object) -> Iterable[FCurve]:
    """Return the curves of an action's best slot for an armature, or with no action those that it plays now."""
    if action is None:
        return curves.active_curves(armature)
    return curves.bag_of(action, _ranked_slots(action, armature)[0][1]).fcurves


def _sample(armature: Object, action: Action | None, rate: float | None, *, is_rate_known: bool) -> SourceClip:
    """Return the world poses of an armature's bones as it plays an action, or with none its own animation.

    `rate` is in frames a second, and is the scene's if None. Unless it is given or `is_rate_known`, the planners may
    correct it for slow motion.
    """
    roles = settings.named_bones(settings.of(armature).bones)
    members, _, parents = body_bones_of(armature)
    if roles or skins.attachments(armature):  # a skin tells bones apart where their names and parents do not
        with suppress(PlanError):
            humanoid = read_rig(armature).humanoid
            roles, parents = humanoid.roles, humanoid.parents
    with _playing(armature, action) as player:
        first, last = _frame_range(player)
        interval = 1 / rate if rate else timeline.interval()
        step = max(int(LEAST_INTERVAL / interval + STEP_TOLERANCE), 1)
        frames = np.arange(first, last + FRAME_TOLERANCE, step)
        if len(frames) > MOST_FRAMES:
            raise UnusableClip(f"has more than {MOST_FRAMES:,} frames")
        # A few frames are played by stepping the scene, which must then be restored. For more, that only costs time.
        with timeline.visiting(bpy.context.scene.frame_current) if len(frames) <= playback.FEW else nullcontext():
            world_matrices, poses = playback.world_poses(player, frames)
        all_names = tuple(player.pose.bones.keys())
        rest = fk.rest_of(player)
    if np.linalg.det(world_matrices[0]) < 0:  # a mirrored object is mirrored back
        world_matrices = np.diag([-1, 1, 1, 1]) @ world_matrices
    poses = rotations.compose(world_matrices[:, None], poses[:, members])
    rest = rotations.compose(world_matrices[0], rest[members])
    names = tuple(all_names[bone] for bone in members)
    return SourceClip(names, np.array(parents), rest, poses, step * interval, roles, is_rate_known or rate is not None)


def _frame_range(armature: Object) -> tuple[float, float]:
    """Return the first and last frame of an armature's action and strips, or the scene's if it is only constrained."""
    spans = [armature.animation_data.action.frame_range[:]] if len(curves.active_curves(armature)) else []
    spans += [(strip.frame_start, strip.frame_end) for strip in curves.playing_strips(armature)]
    if not spans and any(bone.constraints for bone in armature.pose.bones):
        spans = [(bpy.context.scene.frame_start, bpy.context.scene.frame_end)]
    if not spans:
        raise UnusableClip("has no animation")
    return min(span[0] for span in spans), max(span[1] for span in spans)


@contextmanager
def _playing(armature: Object, action: Action | None) -> Iterator[Object]:
    """Yield an armature that can be sampled: the given one if that is enough, or else a temporary copy in the scene.

    If an action is given, the copy plays nothing but that.
    """
    if action is None and fk.is_plain(armature):
        yield armature
        return
    with timeline.visiting(bpy.context.scene.frame_current):
        copy: Any = armature.copy()
        try:
            bpy.context.scene.collection.objects.link(copy)
            copy.hide_viewport = False
            if action:
                animation = copy.animation_data or copy.animation_data_create()
                animation.use_tweak_mode = False
                animation.use_nla = False
                animation.action_blend_type = "REPLACE"
                animation.action_influence = 1
                animation.action_extrapolation = "HOLD"
                animation.action = action
                animation.action_slot = _ranked_slots(action, copy)[0][1]
                for bone in copy.pose.bones:
                    bone.matrix_basis.identity()
            yield copy
        finally:
            bpy.data.objects.remove(copy)
