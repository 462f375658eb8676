"""Key a rig's switches over our frames, and give them back to the user's animation after those."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ..animation import curves, cycles, switches, timeline
from ..animation.curves import FRAME, INTERPOLATION, Channel
from ..animation.timeline import TRANSFORM
from ..scene.dependencies import split_path
from .keyed_bones import KeyedBones
from .keys import KeyTrack
from .sources import KeySource
from .splice import Splice

INSTANT = 1 / 16  # frames in which a switch is thrown; Blender merges keys that are within 0.01 frames


@dataclass(frozen=True, eq=False)
class SwitchTrack(KeyTrack):
    """Linear keys for one switch. Its `bone` is the armature's object, and its `name` is the switch's data path."""

    @cached_property
    def channels(self) -> list[Channel]:
        return [_channel(self.name)]

    def present(self) -> list[float]:
        return [switches.value_of(self.bone, self.name) or 0.0]


@dataclass(frozen=True, eq=False)
class Boundary:
    """What plays on the first or the last frame of a stretch before we key it."""

    switches: dict[str, float]  # by data path
    transforms: dict[str, Floats]  # by property, the (bones, width) values

    @classmethod
    def read(cls, armature: Object, paths: Collection[str]) -> "Boundary":
        """Read the bones and some switches on the current frame."""
        values = {name: timeline.read(armature.pose.bones, name, n).astype(float) for name, n in TRANSFORM.items()}
        return cls({path: switches.value_of(armature, path) or 0.0 for path in paths}, values)


def switched(
    armature: Object,
    keyed_bones: KeyedBones,
    ours: dict[str, float],
    tracks: list[KeyTrack],
    frames: Floats,
    boundaries: dict[int, Boundary],
) -> list[KeyTrack]:
    """Return some bones' tracks together with tracks that give some switches the values in `ours`.

    `boundaries` has what must go on playing on the first (0) and on the last (-1) key, if anything. Constraints go off
    an instant inside those keys, and the released bones take their place in that instant.
    """
    found = [*tracks, *(SwitchTrack(armature, p, frames[[0, -1]], np.full((2, 1), value)) for p, value in ours.items())]
    for key, boundary in boundaries.items():
        if all(boundary.switches[path] == value for path, value in ours.items()):
            continue
        for number, track in enumerate(found):
            if isinstance(track, SwitchTrack):
                found[number] = _stepped(track, key, np.array([boundary.switches[track.name]]))
            elif (bone := keyed_bones.rig.index[track.bone.name]) in keyed_bones.released:
                found[number] = _stepped(track, key, boundary.transforms[track.name][bone])
    return found


def _stepped(track: KeyTrack, key: int, value: Floats) -> KeyTrack:
    """Return a track that has a given value on its first (0) or last (-1) key, and its own an instant from there."""
    end = track.frames[key]
    inner = np.abs(track.frames - end) > INSTANT
    near = end + (INSTANT if key == 0 else -INSTANT)
    frames = np.concatenate([[end, near], track.frames[inner]])
    order = np.argsort(frames)
    return replace(
        track, frames=frames[order], values=np.vstack([value, track.values[key], track.values[inner]])[order]
    )


def give_back(source: KeySource, splice: Splice, shift: int, horizon: int, kept: Collection[str]) -> None:
    """Have the switches that we have keyed play as in a source after a splice's start, `shift` frames late.

    The switches of the bones in `kept` stay as they are. A bone whose constraints come back gets back its own values.
    """
    record, obj, frame = source.record, source.obj, splice.start
    bag = source.action and curves.bag_of(source.action, source.action.slots.get(source.slot))
    theirs = {(curve.data_path, curve.array_index): curve for curve in (bag.fcurves if bag else ())}
    ours = {(curve.data_path, curve.array_index): curve for curve in curves.active_curves(obj)}
    values = {_channel(path): value for path, value in record.switches.items() if split_path(path)[0] not in kept}
    for name in {channel.group for channel in values if ".constraints[" in channel.path} & record.pose.keys():
        for prop, own in record.pose[name].items() if name in obj.pose.bones else ():
            path = obj.pose.bones[name].path_from_id(prop)
            values |= {Channel(path, index, name): value for index, value in enumerate(own)}
    for channel, value in values.items():
        if (key := (channel.path, channel.index)) in ours:
            later = curves.linear_keys(np.array([frame + 1.0]), value)
            if key in theirs and curves.is_live(theirs[key]):
                later = cycles.keys_after(theirs[key], frame + 1 - shift, horizon - shift)
                later[:, curves.TIMES] += shift
            held = curves.linear_keys(np.array([float(frame)]), ours[key].evaluate(frame))
            held[:, INTERPOLATION] = curves.CONSTANT
            splice.append(channel, np.vstack([held, later[later[:, FRAME] > frame]]))


def _channel(path: str) -> Channel:
    """Return a switch's channel, in the group of its bone."""
    return Channel(path, 0, split_path(path)[0] or "Switches")
