"""The one key writer. It either leaves a take that plays the plan, or leaves everything as it was."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ..planners.arrays import Floats
from ..planners.geometry import rotations
from . import curves, forward, holds, keys, lookup, object_takes, playback, prop_keys, records, takes, timeline, travel
from .keys import Handles, Poses, Track
from .rig import Rig, read_leeway
from .splice import Splice
from .timeline import TRANSFORM
from .transaction import Transaction, transaction

MOST_PASSES = 8
SAMPLING, FLESH = 0.25, 0.25  # seconds between the points of a course, and metres in an adult round the joints
GOOD_ENOUGH = 0.6  # of the accepted error: a control rig gets another pass until it is this near
BAKED = (
    "Cycles, noise or extrapolation on the moved bones have become keys, which end with the scene's frame range. "
    "To lengthen the scene, clear the take and plan again."
)
OVERWRITTEN = "You had keyed in the take, and part of it has been keyed anew. It is kept as it was in the action '{}'."
DEFAULTS = {"rotation_quaternion": (1, 0, 0, 0), "rotation_axis_angle": (0, 0, 1, 0), "scale": (1, 1, 1)}


def last_user_frame(armature: Any, handles: Handles) -> float:
    """The last frame on which the user's own animation moves what we key. Cycles never end."""
    take, paths = records.active(armature), handles.paths(armature)
    record = records.record_of(take) if take else None
    ours = record.until if record and record.until is not None else -math.inf
    playing = [curve for curve in curves.active_curves(armature) if curve.data_path in paths and curves.is_live(curve)]
    ends = [math.inf if curves.is_endless(curve) else curve.range()[1] for curve in playing]
    if record is None or (record.ranged and not record.has_walked):
        hidden = {curve.data_path for curve in playing} if record is None else set()
        for strip in curves.playing_strips(armature):
            if any(curve.data_path in paths - hidden for curve in curves.strip_curves([strip])):
                ends.append(strip.frame_end)
    return max((end for end in ends if end > ours), default=-math.inf)


def write(
    armature: Any,
    poses: Poses,
    start: int,
    motions: list[dict[str, Any]],
    verify: Callable[[Floats], None],
    within: Transaction | None = None,
) -> list[str]:
    """Key poses from a frame on, and note their motions in the record. Gives what the user should be told.

    The scene must be on that frame. `verify` raises if joint frames that differ a little from the plan collide.
    """
    piece = _Piece.of(armature, start, poses)
    with transaction(within) as changes:
        before, (take, record) = holds.of(armature), _opened(armature, poses.handles, changes)
        kept = takes.keep_edits(armature, take) if (record.until or start) > start else None
        if kept:
            changes.rollback.callback(bpy.data.actions.remove, kept)
        carriage = _carriage(armature, poses, record, piece.frames)
        splice = _spliced(armature, record, piece, carriage, changes)
        if (played := _converge(armature, piece, splice)) is not None:
            verify(played)
        for motion in motions:
            until = splice.end if motion is motions[-1] else motion["end"]
            note = {**motion, "until": until, **_course(poses, start, motion["start"], until)}
            record.add(note, poses.keeps_later, splice.resumes)
        takes.seal(take, record)
        messages = _carry_props(armature, poses, start, played, before, motions[-1], changes)
    return [BAKED] * splice.has_baked_a_cycle + ([OVERWRITTEN.format(kept.name)] if kept else []) + messages


def patch(
    armature: Any,
    patches: list[tuple[int, Poses]],
    note: dict[str, Any],
    changes: Transaction,
    verify: Callable[[Floats], None] = lambda _: None,
) -> list[str]:
    """As `write`, for stretches that each start on a frame and only key what differs from their own animation."""
    pieces = []
    for start, poses in patches:
        timeline.go_to(start)
        pieces.append(_Piece.of(armature, start, poses))
    take, record = _opened(armature, pieces[0].poses.handles, changes)
    if len(pieces) > 1 and forward.is_plain(armature):
        splices = _all_at_once(armature, pieces, changes)
    else:
        splices = []
        for piece in pieces:
            splices.append(splice := _spliced(armature, record, piece, [], changes))
            if (played := _converge(armature, piece, splice)) is not None:
                verify(played)
            if len(splices) > 1:
                splices[0].absorb(splices.pop())
    record.add({**note, "until": note["end"]})
    takes.seal(take, record)
    return [BAKED] * any(splice.has_baked_a_cycle for splice in splices)


def carry(
    armature: Any, rig: Rig, start: int, frames: Floats, motion: dict[str, Any], changes: Transaction
) -> list[str]:
    """Key the prop that a patch has grasped, for joint frames from a frame on."""
    return _follow(_grasped(armature, motion), rig, start, frames, False, changes)


@dataclass(frozen=True, eq=False)
class _Piece:
    """Poses from a frame on, with the keys that should play them."""

    poses: Poses
    frames: Floats
    firsts: dict[str, Floats]  # the values of the bones' channels on that frame, by property
    tracks: list[Track]

    @classmethod
    def of(cls, armature: Any, start: int, poses: Poses) -> "_Piece":
        frames, bones = start + np.arange(len(poses.frames), dtype=float), armature.pose.bones
        firsts = {name: timeline.read(bones, name, width).astype(float) for name, width in TRANSFORM.items()}
        poses = replace(poses, start_leeway=read_leeway(armature, poses.handles.bones))
        seen = poses.own.poses if poses.own else _first_guess(armature, poses)
        return cls(poses, frames, firsts, keys.tracks(armature, poses, frames, seen, firsts))


def _opened(armature: Any, handles: Handles, changes: Transaction) -> tuple[Any, records.Record]:
    take, record = takes.opened(armature, changes.rollback)
    for bone in handles.joints:
        takes.remember_pose(record, armature.pose.bones[bone], handles.rig.names[bone])
    return take, record


def _spliced(
    armature: Any, record: records.Record, piece: _Piece, carriage: list[Track], changes: Transaction
) -> Splice:
    """With room for the piece's keys, and with the object's in it."""
    animation, scene, poses = armature.animation_data, bpy.context.scene, piece.poses
    bag, span = curves.bag_of(animation.action, animation.action_slot), (scene.frame_start, scene.frame_end)
    splice = Splice(bag, int(piece.frames[0]), int(piece.frames[-1]), poses.end is not None, span)
    changes.rollback.callback(splice.undo)
    _make_room_in_nla(armature, record, splice, piece.tracks + carriage, not poses.own)
    splice.apply(carriage)
    return splice


def _all_at_once(armature: Any, pieces: list[_Piece], changes: Transaction) -> list[Splice]:
    """Write each curve only once, so that the time does not grow with the square of a take's length."""
    animation, scene, splices = armature.animation_data, bpy.context.scene, []
    bag, span = curves.bag_of(animation.action, animation.action_slot), (scene.frame_start, scene.frame_end)
    by_property = defaultdict[str, list[Track]](list)
    for track in (track for piece in pieces for track in piece.tracks):
        by_property[track.channels[0].path].append(track)
    for tracks in by_property.values():
        first, last = int(tracks[0].frames[0]), int(tracks[-1].frames[-1])
        splices.append(Splice(bag, first, last, last < pieces[-1].frames[-1] or pieces[-1].poses.end is not None, span))
        changes.rollback.callback(splices[-1].undo)
        splices[-1].apply_apart(tracks)
    animation.action.update_tag()
    return splices


def _course(poses: Poses, start: int, first: int, last: int) -> dict[str, Any]:
    """Roughly where the body is over some frames, in the world."""
    rig, frames = poses.handles.rig, [*range(first, last, max(round(SAMPLING / timeline.interval()), 1)), last]
    keys = np.subtract(frames, start)
    own = (
        poses.frames[keys] if poses.carried is None else rotations.chain(poses.carried[keys, None], poses.frames[keys])
    )
    joints = rig.to_world(own[..., 3])
    girth = (
        rotations.length((joints - joints[:, :1])[..., :2]).max() + FLESH * rig.figure.skeleton.size / timeline.unit()
    )
    rows = [[frame, *hips] for frame, hips in zip(frames, joints[:, 0].round(3).tolist(), strict=True)]
    return {
        "course": rows,
        "girth": round(float(girth), 3),
        "size": round(rig.figure.skeleton.size / timeline.unit(), 3),
    }


def _first_guess(armature: Any, poses: Poses) -> Floats:
    """Of how the bones will play. What constraints hold in a control rig usually goes along with its root."""
    if poses.travel is None or not playback.is_constrained(armature):
        return poses.start[None]
    placement = poses.handles.rig.placement
    return (rotations.undo(placement) @ rotations.square(poses.travel) @ placement)[:, None] @ poses.start


def _carriage(armature: Any, poses: Poses, record: records.Record, frames: Floats) -> list[Track]:
    """The object's own keys. Once we have moved it, it is held still under any motion that does not."""
    rig = poses.handles.rig
    if poses.carried is None and records.OBJECT not in record.pose:
        playback.require_still(armature, rig, frames)
        return []
    takes.remember_pose(record, armature, records.OBJECT)
    moves = np.tile(np.eye(4)[:3], (len(frames), 1, 1)) if poses.carried is None else poses.carried
    return travel.object_tracks(armature, rig, moves, frames)


def _carry_props(
    armature: Any,
    poses: Poses,
    start: int,
    played: Floats | None,
    before: list[holds.Hold],
    motion: dict[str, Any],
    changes: Transaction,
) -> list[str]:
    """Key what it holds on the frames just written, and take back the keys of what it no longer picks up."""
    end, now = start + len(poses.frames) - 1, holds.of(armature)
    grasp = motion.get("grasp")
    now = [hold for hold in now if not grasp or hold.token != grasp["token"]]
    messages = object_takes.forget([hold for hold in before if hold.token not in {h.token for h in now}], changes)
    # A control rig plays a hand a little off its plan. A small prop goes with it, but a long one would swing.
    for hold in (*now, *([_grasped(armature, motion)] if grasp else ())):
        if hold.grasp <= end and hold.release > start:
            frames = poses.frames if played is None or len(hold.sides) > 1 else played
            frames = frames if poses.carried is None else rotations.chain(poses.carried[:, None], frames)
            messages += _follow(hold, poses.handles.rig, start, frames, poses.keeps_later, changes)
    return messages


def _grasped(armature: Any, motion: dict[str, Any]) -> holds.Hold:
    grasp, release = motion["grasp"], motion.get("release", {"frame": math.inf})
    prop = lookup.scene_object(grasp["prop"], "prop")
    return holds.Hold(armature, prop, grasp["token"], grasp["frame"], release["frame"], grasp)


def _follow(
    hold: holds.Hold, rig: Rig, start: int, frames: Floats, keeps_later: bool, changes: Transaction
) -> list[str]:
    for other in holds.by_others(hold.character, hold.prop):
        if other.grasp > hold.grasp and not keeps_later:
            raise lookup.bad(
                f"'{other.character.name}' picks '{hold.prop.name}' up on frame {other.grasp}, from where it is "
                "now put down. Clear that character's motion first."
            )
    return prop_keys.follow(hold, rig, start, frames, keeps_later, changes)


def _make_room_in_nla(
    armature: Any, record: records.Record, splice: Splice, tracks: list[Track], may_range: bool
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
            or getattr(track.bone, track.name)[channel.index] == DEFAULTS.get(track.name, (0, 0, 0))[channel.index]
            for track, channel in new
        )
    if record.ranged:
        animation.action_extrapolation = "NOTHING" if splice.resumes and not record.has_walked else "HOLD_FORWARD"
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


def _converge(armature: Any, piece: _Piece, splice: Splice) -> Floats | None:
    """Write the keys and play them. Gives the joint frames that a control rig plays, which must be verified again.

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
        errors = playback.errors(rig, seen, poses.frames[checked], constrained)
        if not constrained or errors.max() < GOOD_ENOUGH or not errors.sum() < 0.9 * total:
            break
        # What one pass has keyed, the next must key again, even if it finds that it need not have moved.
        animated = poses.handles.animated | {track.channels[0].path for track in tracks}
        poses = replace(poses, handles=replace(poses.handles, animated=animated))
        total, tracks = errors.sum(), keys.tracks(armature, poses, frames, seen, firsts)
    astray = ~(errors <= 1)
    if astray.any():
        joint = int(astray.any(axis=0).argmax())
        raise playback.defeat(armature, poses.handles, joint, frames[checked][astray[:, joint].argmax()])
    return rig.frames(seen) if constrained else None
