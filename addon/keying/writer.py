"""Write a character's planned poses into its take. This is the one key writer for bones.

It plays the keys back to check them. It either leaves a take that plays the plan, or leaves everything as it was.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Action, Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import curves, fk, timeline
from ..animation.timeline import TRANSFORM
from ..scene import playback
from ..scene.rig import Rig, read_constraint_offsets
from ..stored import holds, lookup, records
from ..stored.motion_records import MotionRecord
from . import bone_tracks, courses, object_takes, playback_check, prop_keys, takes, travel
from .keys import BonePoses, KeyedBones, KeyTrack
from .splice import Splice
from .transaction import Transaction, transaction

MAX_PASSES = 8  # times that a control rig's keys are written and played (tuned)
GOOD_ENOUGH = 0.6  # the share of the accepted error below which a control rig gets no further pass (tuned)
STALLED = 0.9  # a pass that leaves this share of the error of the pass before is the last (tuned)
OVERWRITTEN = "You had keyed in the take, and part of it has been keyed anew. It is kept as it was in the action '{}'."


class PlaybackCollision(PlanError):
    """The refusal for a control rig that plays its keys a little off their plan, and collides there.

    A plan from another seed may succeed.
    """


def write(
    armature: Object,
    poses: BonePoses,
    start: int,
    motions: list[MotionRecord],
    verify: Callable[[Floats], None],
    within: Transaction | None = None,
) -> list[str]:
    """Key poses from the frame `start` on, and add their motions to the record. Return messages for the user.

    The scene must be on that frame. With no `motions`, the poses are the blend after the last motion. `verify` is
    given the (keys, joints, 3, 4) frames that a control rig plays, and raises `PlanError` if they collide. The
    props that the character holds are keyed too.
    """
    stretch = _KeyedStretch.of(armature, start, poses)
    with transaction(within) as changes:
        before = holds.of(armature)
        take, record = _opened(armature, poses.keyed_bones, changes)
        if kept := takes.keep_edits(armature, take, record, start):
            changes.rollback.callback(bpy.data.actions.remove, kept)
        object_tracks = _object_tracks(armature, poses, record, stretch.frames)
        splice = _spliced(armature, record, stretch, object_tracks, changes)
        played = _converge(armature, stretch, splice, verify)
        for motion in motions:
            until = splice.end if motion is motions[-1] else motion.end
            record.add(_with_course(replace(motion, until=until), poses, start), poses.keeps_later)
        record.horizon = splice.horizon or record.horizon
        takes.save_written(take, record)
        messages = _key_props(armature, poses, start, played, before, motions[-1] if motions else None, changes)
    return ([OVERWRITTEN.format(kept.name)] if kept else []) + messages


def patch(
    armature: Object,
    patches: list[tuple[int, BonePoses]],
    motion: MotionRecord,
    changes: Transaction,
    verify: Callable[[Floats], None] = lambda _: None,
) -> None:
    """Key some stretches over the animation that plays, and add one motion for them all to the record.

    Each patch is a first frame and its poses, and keys only what differs from the poses' own animation. `verify` is
    given the joint frames that a control rig plays, and raises `PlanError` if they collide.
    """
    active = records.active(armature)
    user_edits = takes.record_with_edits(active).edits if active else []
    stretches = []
    for start, poses in patches:
        timeline.go_to(start)
        stretches.append(_KeyedStretch.of(armature, start, poses))
    take, record = _opened(armature, stretches[0].poses.keyed_bones, changes)
    record.edits = user_edits
    if len(stretches) > 1 and fk.is_plain(armature):
        splices = _all_at_once(armature, stretches, changes)
    else:
        splices = []
        for stretch in stretches:
            splices.append(splice := _spliced(armature, record, stretch, [], changes))
            _converge(armature, stretch, splice, verify)
            if len(splices) > 1:
                splices[0].absorb(splices.pop())
    record.add(replace(motion, until=motion.end))
    record.horizon = min(filter(None, [record.horizon, *(splice.horizon for splice in splices)]), default=None)
    takes.save_written(take, record)


def key_grasped_prop(
    armature: Object, rig: Rig, start: int, frames: Floats, motion: MotionRecord, changes: Transaction
) -> None:
    """Key the prop that a patch's motion grasps, for (keys, joints, 3, 4) frames from the frame `start` on."""
    _follow(_grasped(armature, motion), rig, start, frames, False, changes)


@dataclass(frozen=True, eq=False)
class _KeyedStretch:
    """Some poses from a frame on, with the keys that should play them."""

    poses: BonePoses
    frames: Floats  # (keys,): the scene's frame for each pose
    firsts: dict[str, Floats]  # by property, the (bones, width) values on the first of those frames
    tracks: list[KeyTrack]

    @classmethod
    def of(cls, armature: Object, start: int, poses: BonePoses) -> "_KeyedStretch":
        """Work out the keys for some poses. The scene must be on the frame `start`."""
        frames, bones = start + np.arange(len(poses.frames), dtype=float), armature.pose.bones
        firsts = {name: timeline.read(bones, name, width).astype(float) for name, width in TRANSFORM.items()}
        poses = replace(poses, start_offsets=read_constraint_offsets(armature, poses.keyed_bones.bones))
        seen = poses.own.poses if poses.own else _first_guess(armature, poses)
        return cls(poses, frames, firsts, bone_tracks.tracks(armature, poses, frames, seen, firsts))


def _opened(armature: Object, keyed_bones: KeyedBones, changes: Transaction) -> tuple[Action, records.Record]:
    """Return the take to write in and its record, which has the pose of the bones that are about to be keyed."""
    take, record = takes.opened(armature, changes.rollback)
    for bone in keyed_bones.joints:
        takes.remember_pose(record, armature.pose.bones[bone], keyed_bones.rig.names[bone])
    return take, record


def _spliced(
    armature: Object,
    record: records.Record,
    stretch: _KeyedStretch,
    object_tracks: list[KeyTrack],
    changes: Transaction,
) -> Splice:
    """Return the splice for a stretch's keys. The object's own tracks are already written in it."""
    animation, poses = armature.animation_data, stretch.poses
    bag = takes.channelbag(records.take_of(armature), animation.action_slot)
    resumes = poses.keeps_later or (poses.own is not None and poses.end is not None)
    splice = Splice(bag, int(stretch.frames[0]), int(stretch.frames[-1]), resumes)
    changes.rollback.callback(splice.undo)
    _make_room_in_nla(armature, record, splice, stretch.tracks + object_tracks, not poses.own)
    splice.apply(object_tracks)
    return splice


def _all_at_once(armature: Object, stretches: list[_KeyedStretch], changes: Transaction) -> list[Splice]:
    """Write the patches of a plain rig, and return their splices.

    Each curve is written only once, so that the time does not grow with the square of a take's length.
    """
    animation, splices = armature.animation_data, []
    bag = takes.channelbag(records.take_of(armature), animation.action_slot)
    by_property = defaultdict[str, list[KeyTrack]](list)
    for track in (track for stretch in stretches for track in stretch.tracks):
        by_property[track.channels[0].path].append(track)
    for tracks in by_property.values():
        first, last = int(tracks[0].frames[0]), int(tracks[-1].frames[-1])
        splices.append(Splice(bag, first, last, last < stretches[-1].frames[-1] or stretches[-1].poses.end is not None))
        changes.rollback.callback(splices[-1].undo)
        splices[-1].apply_apart(tracks)
    animation.action.update_tag()
    return splices


def _with_course(motion: MotionRecord, poses: BonePoses, start: int) -> MotionRecord:
    """Return a motion with the course that it has in some poses, which begin on the frame `start`."""
    frames = courses.frames_of(motion.start, motion.until)
    keys = np.subtract(frames, start)
    own = poses.frames[keys]
    own = own if poses.object_travel is None else rotations.compose(poses.object_travel[keys, None], own)
    return courses.of_body(motion, poses.keyed_bones.rig, frames, own)


def _first_guess(armature: Object, poses: BonePoses) -> Floats:
    """Return a guess at the (1 or keys, bones, 4, 4) poses that will play, for the first pass.

    The bones that constraints place in a control rig usually travel with its root.
    """
    if poses.root_travel is None or not playback.is_constrained(armature):
        return poses.start[None]
    placement = poses.keyed_bones.rig.placement
    return (rotations.affine_inverse(placement) @ rotations.to_4x4(poses.root_travel) @ placement)[
        :, None
    ] @ poses.start


def _object_tracks(armature: Object, poses: BonePoses, record: records.Record, frames: Floats) -> list[KeyTrack]:
    """Return the keys for the armature's object, if it travels or has ever travelled in this take.

    Once we have moved the object, it is keyed still under any other motion. Otherwise it gets no keys, and is
    refused if anything else moves it.
    """
    rig = poses.keyed_bones.rig
    if poses.object_travel is None and records.OBJECT not in record.pose:
        playback_check.require_still(armature, rig, frames)
        return []
    takes.remember_pose(record, armature, records.OBJECT)
    moves = np.tile(np.eye(4)[:3], (len(frames), 1, 1)) if poses.object_travel is None else poses.object_travel
    return travel.object_tracks(armature, rig, moves, frames)


def _key_props(
    armature: Object,
    poses: BonePoses,
    start: int,
    played: Floats | None,
    before: list[holds.Hold],
    motion: MotionRecord | None,
    changes: Transaction,
) -> list[str]:
    """Key the props that a character holds on the frames just written. Return messages for the user.

    `before` has its holds from before the write. The props of those that have gone lose their keys.
    """
    end, now = start + len(poses.frames) - 1, holds.of(armature)
    grasp = motion.grasp if motion else None
    now = [hold for hold in now if not grasp or hold.token != grasp.token]
    messages = object_takes.forget([hold for hold in before if hold.token not in {h.token for h in now}], changes)
    # A control rig plays a hand a little off its plan. A small prop goes with it, but a long one would swing.
    for hold in (*now, *([_grasped(armature, motion)] if motion and grasp else ())):
        if hold.grasp <= end and hold.release > start:
            frames = poses.frames if played is None or len(hold.sides) > 1 else played
            _follow(hold, poses.keyed_bones.rig, start, poses.with_object_travel(frames), poses.keeps_later, changes)
    return messages


def _grasped(armature: Object, motion: MotionRecord) -> holds.Hold:
    """Return the hold that begins with a motion's grasp."""
    grasp, release = motion.grasp, motion.release.frame if motion.release else math.inf
    assert grasp is not None
    prop = lookup.scene_object(grasp.prop, "prop")
    return holds.Hold(armature, prop, grasp.token, grasp.frame, release, grasp)


def _follow(hold: holds.Hold, rig: Rig, start: int, frames: Floats, keeps_later: bool, changes: Transaction) -> None:
    """Key a hold's prop. Refuses to if another character picks it up later from where it is now put down."""
    for other in holds.by_others(hold.character, hold.prop):
        if other.grasp > hold.grasp and not keeps_later:
            raise lookup.bad(
                f"'{other.character.name}' picks '{hold.prop.name}' up on frame {other.grasp}, from where it is "
                "now put down. Clear that character's motion first."
            )
    prop_keys.follow(hold, rig, start, frames, keeps_later, changes)


def _make_room_in_nla(
    armature: Object, record: records.Record, splice: Splice, tracks: list[KeyTrack], may_range: bool
) -> None:
    """Keep the NLA stack playing outside our frames, although the take lies on top of it.

    If it `may_range`, a take with only our keys is simply made to play over its own range. That fails if it also
    has the user's keys, or a posed bone that no strip animates, which Blender would reset. In all other cases, what
    the stack plays is baked into the take.
    """
    strips, animation = curves.playing_strips(armature), armature.animation_data
    stacked = {(curve.data_path, curve.array_index) for curve in curves.strip_curves(strips)}
    channels = ((track, channel) for track in tracks for channel in track.channels)
    new = [(track, channel) for track, channel in channels if not splice.has(channel)] if strips else []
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


def _converge(
    armature: Object, stretch: _KeyedStretch, splice: Splice, verify: Callable[[Floats], None]
) -> Floats | None:
    """Write a stretch's keys and play them, until the rig follows the plan. Refuses a rig that does not.

    Return the joint frames that a control rig plays, once they are verified. A plain rig is right after one pass,
    which two frames confirm, and gives None.
    """
    poses, frames, firsts, tracks = stretch.poses, stretch.frames, stretch.firsts, stretch.tracks
    rig, constrained = poses.keyed_bones.rig, playback.is_constrained(armature)
    checked = np.arange(len(frames)) if constrained else np.array([len(frames) // 2, len(frames) - 1])
    total = math.inf
    for _ in range(MAX_PASSES):
        splice.apply(tracks)
        armature.animation_data.action.update_tag()
        seen = playback.play(armature, frames[checked])
        errors = playback_check.errors(rig, seen, poses.frames[checked], constrained)
        if not constrained or errors.max() < GOOD_ENOUGH or not errors.sum() < STALLED * total:
            break
        # What one pass has keyed, the next must key again, even if it finds that it need not have moved.
        animated = poses.keyed_bones.animated | {track.channels[0].path for track in tracks}
        poses = replace(poses, keyed_bones=replace(poses.keyed_bones, animated=animated))
        total, tracks = errors.sum(), bone_tracks.tracks(armature, poses, frames, seen, firsts)
    is_off = ~(errors <= 1)
    if is_off.any():
        joint = int(is_off.any(axis=0).argmax())
        raise playback_check.not_following(
            armature, poses.keyed_bones, joint, frames[checked][is_off[:, joint].argmax()]
        )
    if not constrained:
        return None
    try:
        verify(played := rig.frames(seen))
    except PlanError as refusal:
        raise PlaybackCollision(refusal.status, str(refusal), refusal.where) from None
    return played
