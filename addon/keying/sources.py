"""Find where the user's own animation of some frames is stored: in their action and NLA strips, or in a passage."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...planners.arrays import Floats
from ..animation import curves, cycles, timeline
from ..animation.curves import FRAME
from ..stored import holds, records
from ..stored.records import Passage
from . import edits, takes

KeyTables = dict[tuple[str, int], Floats]
"""A table of keys for each channel, by its data path and index. `animation.curves` names the columns."""


@dataclass(frozen=True, eq=False)
class KeySource:
    """Some of the user's animation of one object, on the frames on which they keyed it."""

    obj: Object
    record: records.Record  # of the object's take
    action: Action | None  # None if there are only NLA strips
    slot: str  # the identifier of the action's slot
    passage: Passage | None = None  # None for the user's original action

    @property
    def span(self) -> tuple[float, float]:
        """The first and the last frame that the source covers. Either may be infinite."""
        return self.passage.span if self.passage else (-math.inf, math.inf)

    @property
    def is_set_aside(self) -> bool:
        """Whether the source is the user's original animation, and that no longer plays after our motions."""
        return self.passage is None and self.record.fresh_start is not None

    def curves_of(self, names: Collection[str]) -> list[FCurve]:
        """Return the curves that play in the source's action for the transforms of some bones."""
        if self.is_set_aside:
            return []
        bag, paths = self.action and curves.bag_of(self.action, self.action.slots.get(self.slot)), edits.paths_of(names)
        return [curve for curve in (bag.fcurves if bag else ()) if curve.data_path in paths and curves.is_live(curve)]

    def stacked(self, names: Collection[str]) -> dict[tuple[str, int], float]:
        """Return the channels of some bones that only NLA strips animate, each with the frame on which those end."""
        paths, found = edits.paths_of(names), dict[tuple[str, int], float]()
        hidden = {(curve.data_path, curve.array_index) for curve in self.curves_of(names)}
        for strip in () if self.passage or self.is_set_aside else curves.playing_strips(self.obj):
            for curve in curves.strip_curves([strip]):
                if curve.data_path in paths and (key := (curve.data_path, curve.array_index)) not in hidden:
                    found[key] = max(found.get(key, -math.inf), strip.frame_end)
        return found

    def animates(self, names: Collection[str], frame: float) -> bool:
        """Tell whether the source has any animation of some bones after a frame.

        A passage has keys on all bones, since it was copied from a take. So in a passage only the bones that move
        count.
        """
        own = self.curves_of(names)
        if self.passage:
            return frame < self.span[1] and curves.moving_range(own, max(frame, self.span[0]), self.span[1]) is not None
        return any(end > frame for end in (*map(curves.last_frame, own), *self.stacked(names).values()))

    def moves(self, first: int, last: int) -> bool:
        """Tell whether anything that we key may change between two frames."""
        is_stacked = any(end > first for end in self.stacked(self.record.pose).values())
        return is_stacked or curves.moving_range(self.curves_of(self.record.pose), first, last) is not None

    def onset(self, frame: int) -> float:
        """Return the next frame on which the source's action moves anything that we key, or infinity."""
        moving = curves.moving_range(self.curves_of(self.record.pose), frame, self.span[1])
        return moving[0] if moving else math.inf

    def is_endless(self) -> bool:
        """Tell whether any curve of the bones that we key goes on for ever, as a cycle does."""
        return any(map(curves.is_endless, self.curves_of(self.record.pose)))

    @contextmanager
    def playing(self) -> Iterator[None]:
        """Have the object play this source in place of its take. The block may go to other frames."""
        obj, frame = self.obj, bpy.context.scene.frame_current
        animation = obj.animation_data
        take, slot = animation.action, animation.action_slot.identifier
        playback = {name: getattr(animation, name) for name in takes.PLAYBACK}
        with timeline.visiting(frame, obj):
            try:
                takes.assign(
                    animation, self.action, self.slot, takes.PLAYBACK if self.passage else self.record.playback
                )
                takes.restore_pose(obj, self.record)
                yield
            finally:
                takes.assign(animation, take, slot, playback)
                timeline.refresh(frame)

    def keys_after(self, names: Collection[str], frame: int, horizon: int) -> KeyTables:
        """Return the keys from a frame on for each animated channel of some bones.

        Cycles are written out up to the frame `horizon`, and NLA strips are baked.
        """
        found = {(c.data_path, c.array_index): cycles.keys_after(c, frame, horizon) for c in self.curves_of(names)}
        found = {key: keys[: np.searchsorted(keys[:, FRAME], self.span[1]) + 1] for key, keys in found.items()}
        if stacked := self.stacked(names):
            frames, rows = np.arange(frame, max(math.ceil(max(stacked.values())), frame) + 1.0), []
            with self.playing():
                values: dict[str, Any] = {path: self.obj.path_resolve(path) for path, _ in stacked}
                for moment in frames.tolist():
                    timeline.refresh(moment)
                    rows.append([values[path][index] for path, index in stacked])
            found |= {
                key: curves.thinned(frames, column) for key, column in zip(stacked, np.array(rows).T, strict=True)
            }
        return found


class DelayedSource(NamedTuple):
    """A source, with the number of frames by which it plays later than it was keyed."""

    source: KeySource
    shift: int


def of_passage(obj: Object, passage: Passage) -> KeySource:
    """Return the source for one of the passages in an object's take."""
    take = records.take_of(obj)
    action = takes.action_of(take, passage)
    return KeySource(obj, records.record_of(take), action, action.slots[0].identifier if action else "", passage)


def at(obj: Object, frame: int, may_be_later: bool = False) -> DelayedSource:
    """Return the source for the animation after a frame, and the number of frames by which it plays late.

    If it `may_be_later`, a passage that begins after the frame and has no end counts too.
    """
    take = records.take_of(obj)
    record = records.record_of(take)
    shifts = {motion.passage: motion.shift for motion in record.motions if motion.kind == records.OWN_KEYS}
    for passage in [passage for passage in record.passages[::-1] if passage not in record.pending()]:
        shift, (start, stop) = shifts.get(passage.number, 0), passage.span
        source, has_begun = of_passage(obj, passage), start + shift <= frame
        if has_begun and stop == math.inf:
            return DelayedSource(source, shift)
        if (has_begun or (may_be_later and stop == math.inf)) and source.animates(record.pose, frame - shift):
            return DelayedSource(source, shift)
    return DelayedSource(KeySource(obj, record, take.get(records.ORIGINAL), record.slot), 0)


def after(obj: Object, frame: int) -> DelayedSource | None:
    """Return the source for the animation after a frame and its delay, or None if it animates nothing that we key."""
    if records.active(obj) is None or holds.carrier_of(obj):
        return None
    source, shift = at(obj, frame, may_be_later=True)
    return DelayedSource(source, shift) if source.animates(source.record.pose, frame - shift) else None
