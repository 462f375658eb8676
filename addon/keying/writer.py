"""The one key writer. It either leaves a take that plays the plan, or leaves everything as it was."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import curves, fk, timeline
from ..animation.timeline import TRANSFORM
from ..scene import playback
from ..scene.rig import Rig, read_leeway
from ..stored import holds, lookup, records
from ..stored.motion_records import MotionRecord
from . import courses, keys, object_takes, playback_check, prop_keys, takes, travel
from .keys import BonePoses, KeyedBones, KeyTrack
from .splice import Splice
from .transaction import Transaction, transaction

MOST_PASSES = 8
GOOD_ENOUGH = 0.6  # of the accepted error: a control rig gets another pass until it is this near
OVERWRITTEN = "You had keyed in the take, and part of it has been keyed anew. It is kept as it was in the action '{}'."


class PlaybackCollision(PlanError):
    """A control rig plays the keys a little off their plan, and collides there. Another plan may not."""


def write(
    armature: Any,
    poses: BonePoses,
    start: int,
    motions: list[MotionRecord],
    verify: Callable[[Floats], None],
    within: Transaction | None = None,
) -> list[str]:
    """Key poses from a frame on, and note their motions in the record. Gives what the user should be told.

    With no motions, they are the blend after the last one. The scene must be on that frame. `verify` raises if
    joint frames that differ a little from the plan collide.
    """
    piece = _KeyedStretch.of(armature, start, poses)
    with transaction(within) as changes:
        before, (take, record) = holds.of(armature), _opened(armature, poses.handles, changes)
        if kept := takes.keep_edits(armature, take, record, start):
            changes.rollback.callback(bpy.data.actions.remove, kept)
        carriage = _carriage(armature, poses, record, piece.frames)
        splice = _spliced(armature, record, piece, carriage, changes)
        played = _converge(armature, piece, splice, verify)
        for motion in motions:
            until = splice.end if motion is motions[-1] else motion.end
            record.add(_with_course(replace(motion, until=until), poses, start), poses.keeps_later)
        record.horizon = splice.horizon or record.horizon
        takes.seal(take, record)
        messages = _carry_props(armature, poses, start, played, before, motions[-1] if motions else None, changes)
    return ([OVERWRITTEN.format(kept.name)] if kept else []) + messages


def patch(
    armature: Any,
    patches: list[tuple[int, BonePoses]],
    note: MotionRecord,
    changes: Transaction,
    verify: Callable[[Floats], None] = lambda _: None,
) -> None:
    """As `write`, for stretches that each start on a frame and only key what differs from their own animation."""
    pieces, noticed = [], (active := records.active(armature)) and takes.noticed(active)
    for start, poses in patches:
        timeline.go_to(start)
        pieces.append(_KeyedStretch.of(armature, start, poses))
    take, record = _opened(armature, pieces[0].poses.handles, changes)
    record.edits = noticed.edits if noticed else []
    if len(pieces) > 1 and fk.is_plain(armature):
        splices = _all_at_once(armature, pieces, changes)
    else:
        splices = []
        for piece in pieces:
            splices.append(splice := _spliced(armature, record, piece, [], changes))
            _converge(armature, piece, splice, verify)
            if len(splices) > 1:
                splices[0].absorb(splices.pop())
    record.add(replace(note, until=note.end))
    record.horizon = min(filter(None, [record.horizon, *(splice.horizon for splice in splices)]), default=None)
    takes.seal(take, record)


def carry(armature: Any, rig: Rig, start: int, frames: Floats, motion: MotionRecord, changes: Transaction) -> None:
    """Key the prop that a patch has grasped, for joint frames from a frame on."""
    _follow(_grasped(armature, motion), rig, start, frames, False, changes)


@dataclass(frozen=True, eq=False)
class _KeyedStretch:
    """Poses from a frame on, with the keys that should play them."""

    poses: BonePoses
    frames: Floats
    firsts: dict[str, Floats]  # the values of the bones' channels on that frame, by property
    tracks: list[KeyTrack]

    @classmethod
    def of(cls, armature: Any, start: int, poses: BonePoses) -> "_KeyedStretch":
        frames, bones = start + np.arange(len(poses.frames), dtype=float), armature.pose.bones
        firsts = {name: timeline.read(bones, name, width).astype(float) for name, width in TRANSFORM.items()}
        poses = replace(poses, start_leeway=read_leeway(armature, poses.handles.bones))
        seen = poses.own.poses if poses.own else _first_guess(armature, poses)
        return cls(poses, frames, firsts, keys.tracks(armature, poses, frames, seen, firsts))


def _opened(armature: Any, handles: KeyedBones, changes: Transaction) -> tuple[Any, records.Record]:
    take, record = takes.opened(armature, changes.rollback)
    for bone in handles.joints:
        takes.remember_pose(record, armature.pose.bones[bone], handles.rig.names[bone])
    return take, record


def _spliced(
    armature: Any, record: records.Record, piece: _KeyedStretch, carriage: list[KeyTrack], changes: Transaction
) -> Splice:
    """With room for the piece's keys, and with the object's in it."""
    animation, poses = armature.animation_data, piece.poses
    bag = curves.bag_of(animation.action, animation.action_slot)
    resumes = poses.keeps_later or (poses.own is not None and poses.end is not None)
    splice = Splice(bag, int(piece.frames[0]), int(piece.frames[-1]), resumes)
    changes.rollback.callback(splice.undo)
    _make_room_in_nla(armature, record, splice, piece.tracks + carriage, not poses.own)
    splice.apply(carriage)
    return splice


def _all_at_once(armature: Any, pieces: list[_KeyedStretch], changes: Transaction) -> list[Splice]:
    """Write each curve only once, so that the time does not grow with the square of a take's length."""
    animation, splices = armature.animation_data, []
    bag = curves.bag_of(animation.action, animation.action_slot)
    by_property = defaultdict[str, list[KeyTrack]](list)
    for track in (track for piece in pieces for track in piece.tracks):
        by_property[track.channels[0].path].append(track)
    for tracks in by_property.values():
        first, last = int(tracks[0].frames[0]), int(tracks[-1].frames[-1])
        splices.append(Splice(bag, first, last, last < pieces[-1].frames[-1] or pieces[-1].poses.end is not None))
        changes.rollback.callback(splices[-1].undo)
        splices[-1].apply_apart(tracks)
    animation.action.update_tag()
    return splices


def _with_course(motion: MotionRecord, poses: BonePoses, start: int) -> MotionRecord:
    """Return a motion with the course that it has in some poses, which begin on the frame `start`."""
    frames = courses.frames_of(motion.start, motion.until)
    keys = np.subtract(frames, start)
    own = poses.frames[keys]
    own = own if poses.carried is None else rotations.compose(poses.carried[keys, None], own)
    return courses.of_body(motion, poses.handles.rig, frames, own)


def _first_guess(armature: Any, poses: BonePoses) -> Floats:
    """Of how the bones will play. What constraints hold in a control rig usually goes along with its root."""
    if poses.travel is None or not playback.is_constrained(armature):
        return poses.start[None]
    placement = poses.handles.rig.placement
    return (rotations.affine_inverse(placement) @ rotations.to_4x4(poses.travel) @ placement)[:, None] @ poses.start


def _carriage(armature: Any, poses: BonePoses, record: records.Record, frames: Floats) -> list[KeyTrack]:
    """The object's own keys. Once we have moved it, it is held still under any motion that does not."""
    rig = poses.handles.rig
    if poses.carried is None and records.OBJECT not in record.pose:
        playback_check.require_still(armature, rig, frames)
        return []
    takes.remember_pose(record, armature, records.OBJECT)
    moves = np.tile(np.eye(4)[:3], (len(frames), 1, 1)) if poses.carried is None else poses.carried
    return travel.object_tracks(armature, rig, moves, frames)


def _carry_props(
    armature: Any,
    poses: BonePoses,
    start: int,
    played: Floats | None,
    before: list[holds.Hold],
    motion: MotionRecord | None,
    changes: Transaction,
) -> list[str]:
    """Key what it holds on the frames just written, and take back the keys of what it no longer picks up."""
    end, now = start + len(poses.frames) - 1, holds.of(armature)
    grasp = motion.grasp if motion else None
    now = [hold for hold in now if not grasp or hold.token != grasp.token]
    messages = object_takes.forget([hold for hold in before if hold.token not in {h.token for h in now}], changes)
    # A control rig plays a hand a little off its plan. A small prop goes with it, but a long one would swing.
    for hold in (*now, *([_grasped(armature, motion)] if motion and grasp else ())):
        if hold.grasp <= end and hold.release > start:
            frames = poses.frames if played is None or len(hold.sides) > 1 else played
            frames = frames if poses.carried is None else rotations.compose(poses.carried[:, None], frames)
            _follow(hold, poses.handles.rig, start, frames, poses.keeps_later, changes)
    return messages


def _grasped(armature: Any, motion: MotionRecord) -> holds.Hold:
    grasp, release = motion.grasp, motion.release.frame if motion.release else math.inf
    assert grasp is not None
    prop = lookup.scene_object(grasp.prop, "prop")
    return holds.Hold(armature, prop, grasp.token, grasp.frame, release, grasp)


def _follow(hold: holds.Hold, rig: Rig, start: int, frames: Floats, keeps_later: bool, changes: Transaction) -> None:
    for other in holds.by_others(hold.character, hold.prop):
        if other.grasp > hold.grasp and not keeps_later:
            raise lookup.bad(
                f"'{other.character.name}' picks '{hold.prop.name}' up on frame {other.grasp}, from where it is "
                "now put down. Clear that character's motion first."
            )
    prop_keys.follow(hold, rig, start, frames, keeps_later, changes)


def _make_room_in_nla(
    armature: Any, record: records.Record, splice: Splice, tracks: list[KeyTrack], may_range: bool
) -> None:
    """Keep the NLA stack playing outside our frames, though the take lies on top of it.

    A take with only our keys is simply made to play over its own range. That fails if it also holds the user's
    keys, or a posed bone that no strip animates, which Blender would reset. Then the stack is copied into it,
    as it also is unless it `may_range`.
    """
    strips, animation = curves.playing_strips(armature), armature.animation_data
    stacked = {(curve.data_path, curve.array_index) for curve in curves.strip_curves(strips)}
    new = (
        [(track, channel) for track in tracks for channel in track.channels if not splice.has(channel)]
        if strips
        else []
    )
    if strips and may_range and not len(splice.bag.fcurves):
        record.ranged = all(
            (channel.path, channel.index) in stacked
            or getattr(track.bone, track.name)[channel.index] == timeline.REST[track.name][channel.index]
            for track, channel in new
        )
    if record.ranged:
        animation.action_extrapolation = animation.action_extrapolation if splice.resumes else "HOLD_FORWARD"
    elif new := [(track, channel) for track, channel in new if (channel.path, channel.index) in stacked]:
        first = min(splice.start, *(math.floor(strip.frame_start) for strip in strips))
        last = max(splice.end, *(math.ceil(strip.frame_end) for strip in strips))
        frames = np.array(
            [*range(first, splice.start + 1), *(range(splice.end, last + 1) if splice.resumes else ())], float
        )
        values = []
        for frame in frames.tolist():
            timeline.refresh(int(frame))
            values.append([getattr(track.bone, track.name)[channel.index] for track, channel in new])
        for (_, channel), column in zip(new, np.array(values).T, strict=True):
            splice.adopt(channel, frames, column)


def _converge(armature: Any, piece: _KeyedStretch, splice: Splice, verify: Callable[[Floats], None]) -> Floats | None:
    """Write the keys and play them. Gives the joint frames that a control rig plays, having verified them.

    A plain rig is right at once, and a few frames show it.
    """
    poses, frames, firsts, tracks = piece.poses, piece.frames, piece.firsts, piece.tracks
    rig, constrained = poses.handles.rig, playback.is_constrained(armature)
    checked = np.arange(len(frames)) if constrained else np.array([len(frames) // 2, len(frames) - 1])
    total = math.inf
    for _ in range(MOST_PASSES):
        splice.apply(tracks)
        armature.animation_data.action.update_tag()
        seen = playback.play(armature, frames[checked])
        errors = playback_check.errors(rig, seen, poses.frames[checked], constrained)
        if not constrained or errors.max() < GOOD_ENOUGH or not errors.sum() < 0.9 * total:
            break
        # What one pass has keyed, the next must key again, even if it finds that it need not have moved.
        animated = poses.handles.animated | {track.channels[0].path for track in tracks}
        poses = replace(poses, handles=replace(poses.handles, animated=animated))
        total, tracks = errors.sum(), keys.tracks(armature, poses, frames, seen, firsts)
    astray = ~(errors <= 1)
    if astray.any():
        joint = int(astray.any(axis=0).argmax())
        raise playback_check.defeat(armature, poses.handles, joint, frames[checked][astray[:, joint].argmax()])
    if not constrained:
        return None
    try:
        verify(played := rig.frames(seen))
    except PlanError as refusal:
        raise PlaybackCollision(refusal.status, str(refusal), refusal.where) from None
    return played
