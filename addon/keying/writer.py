"""Write a character's planned poses into its take. This is the one key writer for bones.

It plays the keys back to check them. It either leaves a take that plays the plan, or leaves everything as it was.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import curves, fk, switches, timeline
from ..animation.timeline import TRANSFORM
from ..scene.dependencies import split_path
from ..scene.rig import Rig
from ..stored import holds, lookup, records
from ..stored.motion_records import MotionRecord
from . import converging, courses, object_takes, playback_check, prop_keys, stiffening, takes, travel
from .keys import BonePoses, KeyTrack
from .splice import Splice
from .stretch import KeyedStretch
from .transaction import Transaction, transaction

OVERWRITTEN = "You had keyed in the take, and part of it has been keyed anew. It is kept as it was in the action '{}'."
RELEASED = (
    "No controls of '{}' could play this motion, so constraints on {} are keyed off in the take from frame {} on, and "
    "the bones are keyed directly. Clear switches them on again."
)
NAMED_BONES = 3  # the most bones that a message names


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
    stretch = KeyedStretch.of(armature, start, stiffening.playable(armature, poses, start, motions))
    with transaction(within) as changes:
        before = holds.of(armature)
        take, record = takes.opened(armature, changes.rollback)
        _remember(stretch, record, changes)
        if kept := takes.keep_edits(armature, take, record, start):
            changes.rollback.callback(bpy.data.actions.remove, kept)
        object_tracks = _object_tracks(armature, poses, record, stretch.frames)
        splice, played, messages = _written(stretch, record, object_tracks, verify, changes)
        for motion in motions:
            until = splice.end if motion is motions[-1] else motion.end
            record.add(_with_course(replace(motion, until=until), poses, start), poses.keeps_later)
        record.horizon = splice.horizon or record.horizon
        takes.save_written(take, record)
        if played is None and poses.keyed_bones.rig.humanoid.skeleton.stiff_joints:
            played = stretch.poses.frames
        messages += _key_props(armature, poses, start, played, before, motions[-1] if motions else None, changes)
    return ([OVERWRITTEN.format(kept.name)] if kept else []) + messages


def patch(
    armature: Object,
    patches: list[tuple[int, BonePoses]],
    motion: MotionRecord,
    changes: Transaction,
    verify: Callable[[Floats], None] = lambda _: None,
) -> list[str]:
    """Key some stretches over the animation that plays, and add one motion for them all to the record.

    Each patch is a first frame and its poses, and keys only what differs from the poses' own animation. `verify` is
    given the joint frames that a control rig plays, and raises `PlanError` if they collide. Return messages
    for the user.
    """
    active = records.active(armature)
    user_edits = takes.record_with_edits(active).edits if active else []
    stretches, messages = [], list[str]()
    for start, poses in patches:
        timeline.go_to(start)
        stretches.append(KeyedStretch.of(armature, start, stiffening.playable(armature, poses, start, [motion])))
    take, record = takes.opened(armature, changes.rollback)
    _remember(stretches[0], record, changes)
    record.edits = user_edits
    if len(stretches) > 1 and fk.is_plain(armature):
        splices = _all_at_once(armature, stretches, changes)
    else:
        splices = []
        for stretch in stretches:
            splice, _, said = _written(stretch, record, [], verify, changes)
            splices.append(splice)
            messages = messages or said
            if len(splices) > 1:
                splices[0].absorb(splices.pop())
    record.add(replace(motion, until=motion.end))
    record.horizon = min(filter(None, [record.horizon, *(splice.horizon for splice in splices)]), default=None)
    takes.save_written(take, record)
    return messages


def key_grasped_prop(
    armature: Object,
    rig: Rig,
    start: int,
    frames: Floats,
    motion: MotionRecord,
    changes: Transaction,
    played: Floats | None = None,
) -> None:
    """Key the prop that a patch's motion grasps, for (keys, joints, 3, 4) frames from the frame `start` on.

    `played` is as in `prop_keys.follow`.
    """
    _require_no_later_hold(hold := _grasped(armature, motion), False)
    prop_keys.follow(hold, rig, start, frames, False, changes, played)


def _written(
    stretch: KeyedStretch,
    record: records.Record,
    object_tracks: list[KeyTrack],
    verify: Callable[[Floats], None],
    changes: Transaction,
) -> tuple[Splice, Floats | None, list[str]]:
    """Write a stretch's keys and the object's. Return their splice, what a control rig plays, and messages."""
    armature, poses, start = stretch.armature, stretch.poses, int(stretch.frames[0])
    bag = takes.channelbag(records.take_of(armature), armature.animation_data.action_slot)
    splice = Splice(bag, start, int(stretch.frames[-1]), poses.resumes)
    changes.rollback.callback(splice.undo)

    def prepare(stretch: KeyedStretch, others: Sequence[KeyTrack] = ()) -> None:
        _remember(stretch, record, changes)
        make_room_in_nla(armature, record, splice, [*stretch.tracks, *others], not poses.own)

    prepare(stretch, object_tracks)
    splice.apply(object_tracks)
    keyed_bones, played = converging.converge(stretch, splice, prepare, verify)
    names = sorted({split_path(path)[0] for path, value in keyed_bones.switches.items() if value is not None})
    listed = ", ".join(map(repr, names)) if len(names) <= NAMED_BONES else f"{len(names)} bones"
    return splice, played, [RELEASED.format(armature.name, listed, start)] if names else []


def _remember(stretch: KeyedStretch, record: records.Record, changes: Transaction) -> None:
    """Record the values of the bones and the switches that are about to be keyed, so that Clear can restore them."""
    armature, keyed_bones = stretch.armature, stretch.poses.keyed_bones
    for bone in keyed_bones.joints:
        takes.remember_pose(record, armature.pose.bones[bone], keyed_bones.rig.names[bone])
    for path, value in stretch.first.switches.items():
        record.switches.setdefault(path, value)
        changes.rollback.callback(switches.set_value, armature, path, value)


def _all_at_once(armature: Object, stretches: list[KeyedStretch], changes: Transaction) -> list[Splice]:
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
    interrupted = {hold.token for hold in before if hold.release > start}  # such a chair stops where it is
    # A control rig plays a hand a little off its plan. A small prop goes with it, but a long one would swing.
    for hold in (*now, *([_grasped(armature, motion)] if motion and grasp else ())):
        if hold.grasp <= end and (hold.release > start or hold.token in interrupted):
            is_as_planned = (
                len(hold.sides) > 1 or hold.record.slides or poses.keyed_bones.rig.humanoid.skeleton.stiff_joints
            )
            frames = poses.with_object_travel(poses.frames if played is None or is_as_planned else played)
            astray = poses.with_object_travel(played) if played is not None and is_as_planned else None
            _require_no_later_hold(hold, poses.keeps_later)
            if hold.record.grip != prop_keys.ON_A_PART:
                prop_keys.follow(hold, poses.keyed_bones.rig, start, frames, poses.keeps_later, changes, astray)
            elif not poses.keeps_later:
                is_new = grasp is not None and hold.token == grasp.token
                prop_keys.move_part(hold, start, poses.part_moves if is_new else None, changes)
    return messages


def _grasped(armature: Object, motion: MotionRecord) -> holds.Hold:
    """Return the hold that begins with a motion's grasp."""
    grasp, release = motion.grasp, motion.release.frame if motion.release else math.inf
    assert grasp is not None
    prop = lookup.scene_object(grasp.prop, "prop")
    return holds.Hold(armature, prop, grasp.token, grasp.frame, release, grasp)


def _require_no_later_hold(hold: holds.Hold, keeps_later: bool) -> None:
    """Refuse to key a hold's prop anew if another character picks it up later from where it is now put down."""
    for other in holds.by_others(hold.character, hold.prop):
        if other.grasp > hold.grasp and not keeps_later:
            name = f"'{hold.prop.name}'"
            does, left = (f"moves {name}", "left") if other.record.slides else (f"picks {name} up", "put down")
            raise lookup.bad(
                f"'{other.character.name}' {does} on frame {other.grasp}, from where it is now {left}. "
                "Clear that character's motion first."
            )


def make_room_in_nla(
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
            or (track.name in TRANSFORM and track.present()[channel.index] == timeline.REST[track.name][channel.index])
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
            values.append([track.present()[channel.index] for track, channel in new])
        for (_, channel), column in zip(new, np.array(values).T, strict=True):
            splice.adopt(channel, frames, column)
