"""Put new keys into a take's curves, so that what plays before and after them stays as it was."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ..animation import curves, cycles, transforms
from ..animation.curves import FRAME, Channel
from .keys import KeyTrack

SAME = 4e-6  # what single precision leaves of a value that went through a chain of matrices


@dataclass(frozen=True, eq=False)
class _Before:
    """A curve as it was before we touched it."""

    keys: Floats
    extrapolation: str
    muted: list[Any]  # what was muted or unmuted to make it play our keys
    earlier: Floats  # keys that play the same up to the start
    later: Floats  # and from the end on, if the user's keys go on
    last: float  # its value there
    was_endless: bool


class Splice:
    """Replaces the frames from `start` on, or up to `end` if `resumes`. Can be applied again, or undone."""

    def __init__(self, bag: Any, start: int, end: int, resumes: bool) -> None:
        self.bag, self.start, self.end, self.resumes = bag, start, end, resumes
        self._curves = {(curve.data_path, curve.array_index): curve for curve in bag.fcurves}
        self._before: dict[Channel, _Before | None] = {}
        self._adopted: dict[Channel, _Before] = {}

    def has(self, channel: Channel) -> bool:
        return (channel.path, channel.index) in self._curves

    def adopt(self, channel: Channel, frames: Floats, values: Floats) -> None:
        """Give a channel without a curve one that plays what the NLA stack played."""
        curves.write_keys(self._open(channel), curves.linear_keys(frames, values))
        self._adopted[channel] = self._read(self._curves[channel.path, channel.index])

    def apply(self, tracks: Sequence[KeyTrack]) -> None:
        for track in tracks:
            changes = np.abs(np.diff(track.values, axis=0)).max(axis=1) > SAME
            if not changes.any() and all(map(self._holds, track.channels, track.values[0].tolist())):
                continue
            opened = [self._open(channel) for channel in track.channels]
            befores = [self._adopted.get(channel) or self._before[channel] for channel in track.channels]
            scale, shift = np.ones(len(opened)), np.zeros(len(opened))
            if self.resumes and track.name.startswith("rotation"):
                theirs = [
                    before.last if before else ours for before, ours in zip(befores, track.values[-1], strict=True)
                ]
                scale, shift = transforms.respelling(track.bone.rotation_mode, track.values[-1], np.array(theirs))
            needed = np.append(changes, True) | np.append(True, changes)
            for i, (curve, before) in enumerate(zip(opened, befores, strict=True)):
                parts = [curves.linear_keys(track.frames[needed], track.values[needed, i])]
                if before:
                    parts = _joined(before, parts[0], scale[i], shift[i])
                curves.write_keys(curve, np.concatenate(parts))

    def append(self, channel: Channel, keys: Floats) -> Any:
        """Put some keys in place of a channel's own from the start on, and return its curve."""
        curve, before = self._open(channel), self._before[channel]
        parts = _joined(before, keys.copy(), 1.0, 0.0) if before else [keys]
        curves.write_keys(curve, np.concatenate(parts))
        return curve

    def apply_apart(self, tracks: Sequence[KeyTrack]) -> None:
        """Tracks of one property that lie apart, from the start to the end. What plays between them stays as it was."""
        channels, mode = tracks[0].channels, tracks[0].bone.rotation_mode
        theirs = [self._curves.get((channel.path, channel.index)) for channel in channels]
        theirs = [curve if curve and curves.is_live(curve) else None for curve in theirs]
        keys = {i: curves.frozen(curves.read_keys(curve)) for i, curve in enumerate(theirs) if curve}
        parts: list[list[Floats]] = [[] for _ in channels]
        scale, shift = np.ones(len(channels)), np.zeros(len(channels))
        for track, following in zip(tracks, [*tracks[1:], None], strict=True):
            values, end = scale * track.values + shift, int(track.frames[-1])
            if track.name.startswith("rotation") and (following or self.resumes):
                then = [
                    curve.evaluate(end) if curve else own for curve, own in zip(theirs, track.values[-1], strict=True)
                ]
                scale, shift = transforms.respelling(mode, values[-1], np.array(then))
            for i, curve in enumerate(theirs):
                parts[i].append(curves.linear_keys(track.frames, values[:, i]))
                if curve and following:
                    parts[i].append(between := _between(curve, keys[i], end, int(following.frames[0])))
                    between[:, curves.HEIGHTS] = scale[i] * between[:, curves.HEIGHTS] + shift[i]
        for i, channel in enumerate(channels):
            curve, ours, before = self._open(channel), np.concatenate(parts[i]), self._before[channel]
            curves.write_keys(curve, np.concatenate(_joined(before, ours, scale[i], shift[i])) if before else ours)

    def absorb(self, later: "Splice") -> None:
        """Take over undoing another that was applied after this one, so that its copies of the curves can go."""
        self._curves |= later._curves
        self._before, later._before, later._adopted = later._before | self._before, {}, {}

    @property
    def horizon(self) -> int | None:
        """The frame on which curves that went on for ever now end, if they have been written out."""
        was_endless = any(before and before.was_endless for before in self._before.values())
        return self._horizon if was_endless and self.resumes else None

    @cached_property
    def _horizon(self) -> int:
        return cycles.horizon(self.bag.fcurves, self.end)

    def undo(self) -> None:
        for channel, before in self._before.items():
            curve = self._curves[channel.path, channel.index]
            if before is None:
                self.bag.fcurves.remove(curve)
            else:
                curves.write_keys(curve, before.keys)
                curve.extrapolation = before.extrapolation
                for item in before.muted:
                    item.mute = not item.mute

    def _holds(self, channel: Channel, value: float) -> bool:
        """Whether a curve has already ended on a value, and so needs no more keys."""
        curve = self._curves.get((channel.path, channel.index))
        if curve is None or not curves.is_live(curve) or curves.is_endless(curve):
            return False
        return bool(curve.range()[1] <= self.start and abs(curve.evaluate(self.start) - value) <= SAME)

    def _open(self, channel: Channel) -> Any:
        key = channel.path, channel.index
        if channel not in self._before:
            if key in self._curves:
                curve = self._curves[key]
                before = self._before[channel] = self._read(curve)
                curve.extrapolation = "CONSTANT"
                for item in before.muted:
                    item.mute = not item.mute
            else:
                self._before[channel], self._curves[key] = None, curves.new_curve(self.bag, channel)
        return self._curves[key]

    def _read(self, curve: Any) -> _Before:
        keys = curves.read_keys(curve)
        muted = [m for m in curve.modifiers if not m.mute] + [
            item for item in (curve, curve.group) if item and item.mute
        ]
        earlier = later = keys[:0]
        if curves.is_live(curve):
            earlier = self._earlier(curve, keys)
            later = self._later(curve) if self.resumes else later
        return _Before(
            keys,
            curve.extrapolation,
            muted,
            earlier,
            later,
            curve.evaluate(self.end),
            curves.is_live(curve) and curves.is_endless(curve),
        )

    def _earlier(self, curve: Any, keys: Floats) -> Floats:
        """Whole segments stay as they are. The one that the start cuts becomes a key per frame."""
        times = keys[:, FRAME]
        if curves.is_endless(curve):
            return curves.baked(curve, min(bpy.context.scene.frame_start, self.start - 1), self.start)
        kept = curves.frozen(keys[times <= self.start])
        if not len(kept) or kept[-1, FRAME] == self.start:
            return kept
        kept[-1, curves.INTERPOLATION] = curves.LINEAR
        first = math.floor(kept[-1, FRAME]) + 1
        if len(kept) == len(keys):  # it has ended, and holds its value
            first = max(first, self.start - 1)
        return np.concatenate([kept, curves.baked(curve, first, self.start)])

    def _later(self, curve: Any) -> Floats:
        is_endless = curves.is_endless(curve)
        keys = cycles.keys_after(curve, self.end, self._horizon if is_endless else self.end)
        return keys if is_endless or curve.range()[1] >= self.end else keys[:0]


def _between(curve: Any, keys: Floats, first: int, last: int) -> Floats:
    """Keys that play as a curve does strictly between two frames. Whole segments stay as they are."""
    times = keys[:, FRAME]
    kept = keys[np.searchsorted(times, first, side="right") : np.searchsorted(times, last)].copy()
    if curves.is_endless(curve) or not len(kept):
        return curves.baked(curve, first + 1, last)
    kept[-1, curves.INTERPOLATION] = curves.LINEAR
    before, after = math.ceil(kept[0, FRAME]), math.floor(kept[-1, FRAME]) + 1
    return np.concatenate([curves.baked(curve, first + 1, before), kept, curves.baked(curve, after, last)])


def _joined(before: _Before, ours: Floats, scale: float, shift: float) -> list[Floats]:
    earlier, later = before.earlier, before.later.copy()
    if len(earlier) and earlier[-1, FRAME] == ours[0, FRAME]:  # our first key takes over its handle
        is_curved = ours[0, curves.INTERPOLATION] == curves.BEZIER  # then its own handles must stay free
        for columns in (curves.LEFT, *[curves.HANDLE_TYPES] * (not is_curved)):
            ours[0, columns] = earlier[-1, columns]
        earlier = earlier[:-1]
    later[:, curves.HEIGHTS] = scale * later[:, curves.HEIGHTS] + shift
    if len(later) and later[0, FRAME] == ours[-1, FRAME]:  # and there the user's own key stands for our last
        ours = ours[:-1]
    return [earlier, ours, later]
