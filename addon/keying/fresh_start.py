"""Set a character's own animation aside from a frame on, so that it starts there as a rig that was never posed.

Only the take is changed. It keeps the user's action and pose, as it does under any motion, and Clear gives them back.
"""

import math

import bpy
import numpy as np
from bpy.types import Object, PoseBone

from ...planners.arrays import Floats
from ..animation import curves, timeline
from ..scene import posed_gear
from ..scene.rig import read_pose, read_rig
from ..stored import records
from . import takes, travel, writer
from .keys import KeyTrack
from .splice import Splice
from .transaction import transaction


def in_words(armature: Object) -> str:
    """Return a sentence which says that a character's actions are set aside, and names them."""
    active = armature.animation_data.action if armature.animation_data else None
    actions = [active, *(strip.action for strip in curves.playing_strips(armature))]
    own = (action.get(records.ORIGINAL) if action and records.is_take(action) else action for action in actions)
    names = list(dict.fromkeys(f"'{action.name}'" for action in own if action))
    if len(names) > 1:
        return f"The actions {', '.join(names)} are set aside, and Clear brings them back."
    return f"{f'The action {names[0]}' if names else 'Its pose'} is set aside, and Clear brings it back."


def write(armature: Object, frame: int, move: Floats, is_shifted: bool) -> None:
    """Have the take hold the rest pose from a frame on, with the object standing still.

    An object that the animation places, as one that doubles as the pelvis, is given a (3, 4) `move` in the planners'
    space, and so is any if it `is_shifted`. The scene's frames before that one play as they did.
    """
    with timeline.visiting(frame, armature) as snapshot:
        with transaction() as changes:
            tracks = _held_tracks(armature, frame)
            if is_shifted or any(track.bone == armature for track in tracks):
                tracks += travel.object_tracks(armature, read_rig(armature), move[None], np.array([float(frame)]))
            take, record = takes.opened(armature, changes.rollback)
            bag = takes.channelbag(take, armature.animation_data.action_slot)
            splice = Splice(bag, frame, frame, False)
            changes.rollback.callback(splice.undo)
            for track in tracks:
                takes.remember_pose(record, track.bone, records.OBJECT if track.bone == armature else track.bone.name)
            if frame > bpy.context.scene.frame_start:
                _keep_earlier_frames(armature, record, splice, tracks)
                splice.apply(tracks)
            else:
                _replace_all_keys(splice, tracks)
            record.fresh_start = frame
            takes.save_written(take, record)
            take.update_tag()
        snapshot.release(armature)


def _replace_all_keys(splice: Splice, tracks: list[KeyTrack]) -> None:
    """Leave only the tracks' keys in their curves, since an exporter would show what lies before the scene."""
    for track in tracks:
        for channel, value in zip(track.channels, track.values[0].tolist(), strict=True):
            key = curves.linear_keys(track.frames, value)
            curves.write_keys(splice.append(channel, key), key)


def _keep_earlier_frames(armature: Object, record: records.Record, splice: Splice, tracks: list[KeyTrack]) -> None:
    """Give the channels that the take lacks keys which play as the NLA strips or their unkeyed values did."""
    writer.make_room_in_nla(armature, record, splice, tracks, False)
    timeline.refresh(splice.start)
    for track in tracks:
        for channel, value in zip(track.channels, track.present(), strict=True):
            if not splice.has(channel):
                splice.adopt(channel, splice.start + np.array([-1.0, 0.0]), np.full(2, value))


def _held_tracks(armature: Object, frame: int) -> list[KeyTrack]:
    """Return one key for each transform property that is animated, or that is posed away from its rest value.

    A scale that never changes is a part of how the character is built, and is left alone. Gear that the
    pose has put in a hand stays there.
    """
    playing = curves.all_curves(armature)
    animated = {curve.data_path for curve in playing}
    scales = (curve for curve in playing if curve.data_path.endswith("scale"))
    rescaled = {curve.data_path for curve in scales if curves.moving_range([curve], -math.inf, math.inf)}
    owners: list[Object | PoseBone] = [armature, *armature.pose.bones]
    rig = read_rig(armature)
    held = posed_gear.bones_of(rig, [gear for gear in posed_gear.find(rig, read_pose(armature)) if gear.is_held])
    kept = [armature, *(armature.pose.bones[bone] for bone in held)]
    tracks = []
    for owner in owners:
        for name, rest in timeline.REST.items():
            path, now = owner.path_from_id(name), tuple(getattr(owner, name))
            value = now if owner in kept else rest
            if path in rescaled if name == "scale" else path in animated or value != now:
                tracks.append(KeyTrack(owner, name, np.array([float(frame)]), np.array([value], float)))
    return tracks
