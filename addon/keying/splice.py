"""Put new keys into a take's curves, so that what plays before and after them stays as it was."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import bpy
import numpy as np
from bpy.types import ActionChannelbag, ActionGroup, FCurve, FModifier

from ...planners.arrays import Floats
from ..animation import curves, cycles, transforms
from ..animation.curves import FRAME, Channel
from .keys import KeyTrack

ROUNDING_ERROR = 4e-6  # in a channel's units: the rounding error of single precision after a chain of matrices (tuned)


@dataclass(frozen=True, eq=False)
class _SavedCurve:
    """The state of one curve before a splice changed it."""

    keys: Floats
    extrapolation: Literal["CONSTANT", "LINEAR"]
    toggled: list[FModifier | FCurve | ActionGroup]  # what had to be muted or unmuted for our keys to play
    earlier: Floats  # keys that play as the curve did up to the splice's start
    later: Floats  # keys that play as it did from the splice's end on, if the splice resumes
    last: float  # its value at the splice's end
    was_endless: bool


class Splice:
    """A replacement of a take's keys from the frame `start` on, which can be applied again or undone.

    If it `resumes`, the old keys play again after the frame `end`. Otherwise they are removed.
    """

    def __init__(self, bag: ActionChannelbag, start: int, end: int, resumes: bool) -> None:
        self.bag, self.start, self.end, self.resumes = bag, start, end, resumes
        self._curves = {(curve.data_path, curve.array_index): curve for curve in bag.fcurves}
        self._before: dict[Channel, _SavedCurve | None] = {}
        self._adopted: dict[Channel, _SavedCurve] = {}

    def has(self, channel: Channel) -> bool:
        """Tell whether the take has a curve for a channel."""
        return (channel.path, channel.index) in self._curves

    def adopt(self, channel: Channel, frames: Floats, values: Floats) -> None:
        """Give a channel that has no curve some linear keys, which count as what played before the splice.

        This keeps what the NLA stack or a simulation played outside the splice's frames.
        """
        curves.write_keys(self._open(channel), curves.linear_keys(frames, values))
        self._adopted[channel] = self._read(self._curves[channel.path, channel.index])

    def apply(self, tracks: Sequence[KeyTrack]) -> None:
        """Write some tracks between the start and the end, in place of any that were applied before.

        A value that is held gets no keys in between. Later rotation keys are rewritten in numbers near ours, so
        nothing flips.
        """
        for track in tracks:
            changes = np.abs(np.diff(track.values, axis=0)).max(axis=1) > ROUNDING_ERROR
            if not changes.any() and all(map(self._has_ended_on, track.channels, track.values[0].tolist())):
                continue
            opened = [self._open(channel) for channel in track.channels]
            befores = [self._adopted.get(channel) or self._before[channel] for channel in track.channels]
            scale, shift = np.ones(len(opened)), np.zeros(len(opened))
            if self.resumes and track.name.startswith("rotation"):
                theirs = [
                    before.last if before else ours for before, ours in zip(befores, track.values[-1], strict=True)
                ]
                scale, shift = transforms.nearest_equivalent(
                    track.bone.rotation_mode, track.values[-1], np.array(theirs)
                )
            needed = np.append(changes, True) | np.append(True, changes)
            for i, (curve, before) in enumerate(zip(opened, befores, strict=True)):
                parts = [curves.linear_keys(track.frames[needed], track.values[needed, i])]
                if before:
                    parts = _joined(before, parts[0], scale[i], shift[i])
                curves.write_keys(curve, np.concatenate(parts))

    def append(self, channel: Channel, keys: Floats) -> FCurve:
        """Put a table of keys in place of a channel's own from the start on, and return its curve."""
        curve, before = self._open(channel), self._before[channel]
        parts = _joined(before, keys.copy(), 1.0, 0.0) if before else [keys]
        curves.write_keys(curve, np.concatenate(parts))
        return curve

    def apply_apart(self, tracks: Sequence[KeyTrack]) -> None:
        """Write several tracks of one property, which follow each other with gaps from the start to the end.

        What plays in the gaps stays as it was.
        """
        channels, mode = tracks[0].channels, tracks[0].bone.rotation_mode
        theirs = [self._curves.get((channel.path, channel.index)) for channel in channels]
        theirs = [curve if curve and curves.is_live(curve) else None for curve in theirs]
        keys = {i: curves.with_free_handles(curves.read_keys(curve)) for i, curve in enumerate(theirs) if curve}
        parts: list[list[Floats]] = [[] for _ in channels]
        scale, shift = np.ones(len(channels)), np.zeros(len(channels))
        for track, following in zip(tracks, [*tracks[1:], None], strict=True):
            values, end = scale * track.values + shift, int(track.frames[-1])
            if track.name.startswith("rotation") and (following or self.resumes):
                then = [
                    curve.evaluate(end) if curve else own for curve, own in zip(theirs, track.values[-1], strict=True)
                ]
                scale, shift = transforms.nearest_equivalent(mode, values[-1], np.array(then))
            for i, curve in enumerate(theirs):
                parts[i].append(curves.linear_keys(track.frames, values[:, i]))
                if curve and following:
                    parts[i].append(between := _between(curve, keys[i], end, int(following.frames[0])))
                    between[:, curves.HEIGHTS] = scale[i] * between[:, curves.HEIGHTS] + shift[i]
        for i, channel in enumerate(channels):
            curve, ours, before = self._open(channel), np.concatenate(parts[i]), self._before[channel]
            curves.write_keys(curve, np.concatenate(_joined(before, ours, scale[i], shift[i])) if before else ours)

    def absorb(self, later: "Splice") -> None:
        """Take over the undoing of a splice that was applied after this one, which frees its copies of the curves."""
        self._curves |= later._curves
        self._before, later._before, later._adopted = later._before | self._before, {}, {}

    @property
    def horizon(self) -> int | None:
        """The frame up to which endless curves have been written out as keys, or None if none has."""
        was_endless = any(before and before.was_endless for before in self._before.values())
        return self._horizon if was_endless and self.resumes else None

    @cached_property
    def _horizon(self) -> int:
        return cycles.horizon(self.bag.fcurves, self.end)

    def undo(self) -> None:
        """Put every curve back as it was, and remove those that the splice made."""
        for channel, before in self._before.items():
            curve = self._curves[channel.path, channel.index]
            if before is None:
                self.bag.fcurves.remove(curve)
            else:
                curves.write_keys(curve, before.keys)
                curve.extrapolation = before.extrapolation
                for item in before.toggled:
                    item.mute = not item.mute

    def _has_ended_on(self, channel: Channel, value: float) -> bool:
        """Tell whether a channel's curve has already ended on a value, and so needs no more keys."""
        curve = self._curves.get((channel.path, channel.index))
        if curve is None or not curves.is_live(curve) or curves.is_endless(curve):
            return False
        return bool(curve.range()[1] <= self.start and abs(curve.evaluate(self.start) - value) <= ROUNDING_ERROR)

    def _open(self, channel: Channel) -> FCurve:
        """Return a channel's curve, ready to play plain keys. The first call saves its state, or makes the curve."""
        key = channel.path, channel.index
        if channel not in self._before:
            if key in self._curves:
                curve = self._curves[key]
                before = self._before[channel] = self._read(curve)
                curve.extrapolation = "CONSTANT"
                for item in before.toggled:
                    item.mute = not item.mute
            else:
                self._before[channel], self._curves[key] = None, curves.new_curve(self.bag, channel)
        return self._curves[key]

    def _read(self, curve: FCurve) -> _SavedCurve:
        """Return a curve's present state, with the keys that it needs before and after the splice."""
        keys = curves.read_keys(curve)
        toggled: list[FModifier | FCurve | ActionGroup] = [
            modifier for modifier in curve.modifiers if not modifier.mute
        ]
        toggled += [item for item in (curve, curve.group) if item and item.mute]
        earlier = later = keys[:0]
        if curves.is_live(curve):
            earlier = self._earlier(curve, keys)
            later = self._later(curve) if self.resumes else later
        return _SavedCurve(
            keys,
            curve.extrapolation,
            toggled,
            earlier,
            later,
            curve.evaluate(self.end),
            curves.is_live(curve) and curves.is_endless(curve),
        )

    def _earlier(self, curve: FCurve, keys: Floats) -> Floats:
        """Return keys that play as a curve does up to the start.

        Whole segments stay as they are, and the segment that the start cuts is baked.
        """
        times = keys[:, FRAME]
        if curves.is_endless(curve):
            return curves.baked(curve, min(bpy.context.scene.frame_start, self.start - 1), self.start)
        kept = curves.with_free_handles(keys[times <= self.start])
        if not len(kept) or kept[-1, FRAME] == self.start:
            return kept
        kept[-1, curves.INTERPOLATION] = curves.LINEAR
        first = math.floor(kept[-1, FRAME]) + 1
        if len(kept) == len(keys):  # it has ended, and holds its value
            first = max(first, self.start - 1)
        return np.concatenate([kept, curves.baked(curve, first, self.start)])

    def _later(self, curve: FCurve) -> Floats:
        """Return keys that play as a curve does from the end on. There are none if it has ended by then."""
        is_endless = curves.is_endless(curve)
        keys = cycles.keys_after(curve, self.end, self._horizon if is_endless else self.end)
        return keys if is_endless or curve.range()[1] >= self.end else keys[:0]


def _between(curve: FCurve, keys: Floats, first: int, last: int) -> Floats:
    """Return keys that play as a curve does strictly between two frames. Whole segments stay as they are."""
    times = keys[:, FRAME]
    kept = keys[np.searchsorted(times, first, side="right") : np.searchsorted(times, last)].copy()
    if curves.is_endless(curve) or not len(kept):
        return curves.baked(curve, first + 1, last)
    kept[-1, curves.INTERPOLATION] = curves.LINEAR
    before, after = math.ceil(kept[0, FRAME]), math.floor(kept[-1, FRAME]) + 1
    return np.concatenate([curves.baked(curve, first + 1, before), kept, curves.baked(curve, after, last)])


def _joined(before: _SavedCurve, ours: Floats, scale: float, shift: float) -> list[Floats]:
    """Return the tables of a curve's earlier keys, our keys and its later keys, with no frame keyed twice.

    The later keys' values are multiplied by `scale` and moved by `shift`.
    """
    earlier, later = before.earlier, before.later.copy()
    if len(earlier) and earlier[-1, FRAME] == ours[0, FRAME]:  # our first key replaces that key
        ours[0, curves.LEFT] = earlier[-1, curves.LEFT]
        if ours[0, curves.INTERPOLATION] != curves.BEZIER:  # a Bézier key's own handles must stay free
            ours[0, curves.HANDLE_TYPES] = earlier[-1, curves.HANDLE_TYPES]
        earlier = earlier[:-1]
    later[:, curves.HEIGHTS] = scale * later[:, curves.HEIGHTS] + shift
    if len(later) and later[0, FRAME] == ours[-1, FRAME]:  # the user's key replaces our last
        ours = ours[:-1]
    return [earlier, ours, later]
