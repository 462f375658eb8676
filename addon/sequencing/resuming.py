"""Let the user's own keys play on after the last planned motion of a character or an object."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ...planners.geometry import rotations
from ...shots.skills import Wait
from .. import jobs
from ..animation import curves, cycles, timeline, transforms
from ..crowd import encounters
from ..keying import edits, passages, realigning, sources, takes
from ..keying.keys import KeyTrack
from ..keying.sources import KeySource
from ..keying.splice import Splice
from ..keying.transaction import Transaction, transaction
from ..results import Finding
from ..scene import obstacles, skins
from ..scene.capture import selection_for
from ..scene.rig import read_rig
from ..skills import check
from ..skills.context import RequestContext
from ..stored import holds, records
from ..stored.records import Passage
from . import blending, dispatch, footing, threats
from .blending import Takeover
from .threats import Threat

PUT_OFF = (
    "Your keys that move '{}' from frame {} on now play {} frames later, to leave time for the motion before them."
)
HITS = "Where your own keys play, {}."
LEFT = "{} if it stays in its last pose. Move it on before then."
SETTING_OFF = 0.8  # seconds in which an object gets up to the speed of the user's keys
LONGEST_HOLD = 3.0  # seconds for which a character may stand stock-still until the user's keys begin
CHECKED = 60.0  # seconds of the user's carried keys that are checked, if the scene does not last longer


@dataclass
class ResumeReport:
    """What there is to tell of the user's keys that have been resumed."""

    messages: list[str] = field(default_factory=list)
    unresolved: list[Finding] = field(default_factory=list)

    def add_threat(self, threat: Threat) -> None:
        self.messages.append(LEFT.format(threat))
        self.unresolved.append(threat.finding)


@dataclass(frozen=True)
class Resumer:
    """The requests that resume the keys of one character or object."""

    obj: Any
    seed: int = 0
    obstacles: Any = None
    exclude: Any = ()
    outcome: ResumeReport = field(default_factory=ResumeReport)

    def everything(self) -> jobs.Request[None]:
        """Play each passage that has been displaced, and then whatever else the user has keyed after those."""
        for passage in passages.pending(self.obj):
            if not passage.is_edited:  # it only kept the place of the user's action between two motions
                passages.discard(self.obj, passage.number)
            elif math.isfinite(end := passages.end_of(self.obj)):
                yield from self.passage(passage, int(end))
        yield from self.rest()

    def passage(self, passage: Passage, end: int, start: int | None = None) -> jobs.Request[None]:
        """Play a protected passage after the frame `end`: on its own frames or later, or else from a `start`."""
        obj, source = self.obj, sources.of_passage(self.obj, passage)
        assert passage.first is not None and passage.start is not None
        shift, begin = 0 if start is None else start - passage.start, end
        if records.is_character(obj) and (passage.start + shift - end) * timeline.interval() > LONGEST_HOLD:
            begin = passage.start + shift - round(blending.BLENDS[0] / timeline.interval())
            yield from dispatch.key_wait(self.obj, False, records.LINGERING, range(end, begin), self._options)
        takeover = yield from self._join(source, begin, shift, passage.first)
        take = records.active(obj)
        record = records.record_of(take)
        record.add(passages.motion_of(obj, record, passage, begin, takeover.shift))
        record.resumed = takeover.frame if passage.stop is None else None
        takes.seal(take, record)
        if takeover.shift > shift and passage.is_edited:
            self.outcome.messages.append(PUT_OFF.format(obj.name, passage.first, takeover.shift))

    def rest(self) -> jobs.Request[None]:
        """Play what the user has keyed after the last motion, unless that plays already."""
        obj, end = self.obj, passages.end_of(self.obj)
        if not math.isfinite(end) or records.record_of(records.active(obj)).resumed is not None:
            return
        while math.isfinite(end) and (found := sources.after(obj, int(end))):
            takeover = yield from self._join(found[0], int(end), found[1], None)
            take = records.active(obj)
            record = records.record_of(take)
            if record.resumed is None:
                record.resumed = takeover.frame
                for motion in [m for m in record.motions if m.kind not in records.PATCHES][-1:] if obj.pose else ():
                    motion.until = max(motion.until, takeover.frame)
                records.save(take, record)
            end = max(found[0].span[1] + takeover.shift, takeover.frame)

    @property
    def _options(self) -> Wait:
        """The seed and the obstacles, for the waits and the blends that it plans."""
        return Wait(seed=self.seed, obstacles=self.obstacles, exclude=self.exclude)

    def _has_movers(self) -> bool:
        return bool(obstacles.restless(selection_for(self.obj, self.obstacles, self.exclude)))

    def gather(self) -> jobs.Request[None]:
        """Store the keys that the user has set since, and list what moves into the character or the object there."""
        for first, last in gather(self.obj):
            if self._has_movers():
                yield from self._check(first, last, first)

    def look_ahead(self, giving_way: Iterable[Any] = ()) -> jobs.Request[None]:
        """List what runs into the last pose of all, which is that of the user's last key if theirs play on."""
        if math.isfinite(end := passages.end_of(self.obj)):
            take = records.active(self.obj)
            ends = (curve.range()[1] for curve in edits.ours(take, records.record_of(take)))
            first, exclude = math.ceil(max([end, *ends])), [*self.exclude, *giving_way]
            if threat := (yield from threats.to(self.obj, first, math.inf, self.obstacles, exclude)):
                self.outcome.add_threat(threat)

    def meet_walkers(self, first: int) -> None:
        """List the crowds whose instanced walkers it meets from a frame on."""
        for finding, advice in encounters.with_walkers(self.obj, first, self.obstacles, self.exclude):
            self.outcome.unresolved.append(finding)
            self.outcome.messages.append(advice)

    def _join(self, source: KeySource, start: int, shift: int, first: int | None) -> jobs.Request[Takeover]:
        if records.is_character(self.obj):
            context = RequestContext.of(self.obj, self._options, frame=start)
            takeover = yield from blending.blend_into(context, source, shift, first)
        else:
            takeover = _set_off(source, start, shift, first is not None)
        if takeover.is_carried or not takeover.is_verified or self._has_movers():
            yield from self._check(
                start, max(takeover.last, takeover.frame), start if takeover.is_verified else takeover.frame
            )
        return takeover

    def _check(self, first: int, last: int, blended: int) -> jobs.Request[None]:
        """List what the user's keys run into between two frames. Before the frame `blended`, the body itself counts."""
        last = min(last, max(bpy.context.scene.frame_end, first + round(CHECKED / timeline.interval())))
        if records.is_character(self.obj):
            found = yield from check.check(self.obj, first, last, self.obstacles, self.exclude)
            hits = [
                f for f in found if f.kind == "penetration" or (f.kind == "self_penetration" and f.frames[0] < blended)
            ]
            selection = selection_for(self.obj, self.obstacles, self.exclude)
            hits += yield from footing.first_walk_on_air(self.obj, selection, first, last)
        else:  # whoever has put a prop down is still letting go of it
            holders = [part for hold in holds.by_others(None, self.obj) for part in skins.attachments(hold.character)]
            hits = yield from threats.along_keys(self.obj, first, last, self.obstacles, [*self.exclude, *holders])
        if hits:
            self.outcome.unresolved += hits
            self.outcome.messages.append(HITS.format(max(hits, key=lambda finding: finding.amount)))


def gather(obj: Any) -> list[tuple[int, int]]:
    """Store what the user has keyed in an object's take, and return the first and last frames of those passages.

    What a character holds there is keyed to follow its hand.
    """
    extend_cycles(obj)
    for first, last in (edited := passages.gather(obj)):
        if records.is_character(obj) and holds.at(obj, first):
            is_last = passages.end_of(obj) == last
            last = max(last, math.ceil(records.active(obj).frame_range[1])) if is_last else last
            with timeline.visiting(first, obj) as snapshot:
                with transaction() as changes:
                    blending.follow_hands(obj, read_rig(obj), first, last, not is_last, changes)
                snapshot.release()
    return edited


def extend_cycles(obj: Any) -> None:
    """Write a take's cycles out further if the scene has grown past them, and have exporters sample all of it."""
    take = records.active(obj)
    if not (take and take.is_editable and take.use_frame_range and take.frame_end < bpy.context.scene.frame_end):
        return
    if (record := takes.noticed(take)).horizon is None or takes.is_shared(take):
        return
    takes.seal(take, record)
    frame, source = record.horizon, KeySource(obj, record, take.get(records.ORIGINAL), record.slot)
    if frame < bpy.context.scene.frame_end and source.is_endless():
        cyclic = [c for c in curves.active_curves(obj) if c.range()[1] >= frame]
        kept = [name for name in record.pose if not edits.paths_of([name]) & {c.data_path for c in cyclic}]
        seconds = cycles.NEAREST if holds.at(obj, frame) else cycles.FURTHEST
        with timeline.visiting(frame, obj), transaction() as changes:
            last = realigning.write(source, frame, sources.at(obj, frame)[1], changes, kept=kept, seconds=seconds)
            if holds.at(obj, frame):
                blending.follow_hands(obj, read_rig(obj), frame, last, False, changes)


def _set_off(source: KeySource, start: int, shift: int, is_protected: bool) -> Takeover:
    """Key an object's own animation from where it stands on a frame. One that is under way gets up to speed first."""
    obj, own = source.obj, source.curves_of([records.OBJECT])
    if is_protected and (whole := curves.movement(own, *source.span)):
        shift = max(shift, start - whole[0])
    frame = int(max(start, source.span[0] + shift))
    is_under_way = not is_protected and curves.movement(own, frame - shift - 1, frame - shift + 1) == (
        frame - shift - 1,
        frame - shift + 1,
    )
    with timeline.visiting(frame, obj) as snapshot:
        with transaction() as changes:
            if is_under_way:
                frame = _speed_up(source, frame, shift, changes)
            last = realigning.write(source, frame, shift, changes)
        snapshot.release(obj)
    return Takeover(frame, shift, is_carried=True, last=last)


def _speed_up(source: KeySource, start: int, shift: int, changes: Transaction) -> int:
    """Key an object along its own path with time running from a standstill to its usual pace. Return the last frame."""
    obj, keys = source.obj, max(round(SETTING_OFF / timeline.interval()), 2)
    frames, shares = start + np.arange(keys + 1.0), np.linspace(0, 1, keys + 1)
    moments = start - shift + keys * (0.5 + shares * shares * shares * (1 - shares / 2))  # the integral of a smoothstep
    name, ours = transforms.rotation_property(obj.rotation_mode), transforms.live_curves(obj)
    here, first = transforms.bases(obj, ours, frames[:1])[0], transforms.channel_values(obj, name, ours, frames[:1])[0]
    with source.playing():
        theirs = transforms.bases(obj, transforms.live_curves(obj), moments)
    signs = np.where(np.array(obj.scale) < 0, -1, 1)
    own, turns = (rotations.nearest_rotation(bases[..., :3, :3] * signs) for bases in (here, theirs))
    turn = own @ turns[0].T
    places = here[:3, 3] + (theirs[:, :3, 3] - theirs[0, :3, 3]) @ turn.T
    quaternions = rotations.continuous(rotations.to_quaternion(turn @ turns))
    take = takes.opened(obj, changes.rollback)[0]
    splice = Splice(curves.bag_of(take, obj.animation_data.action_slot), start, start + keys, False)
    changes.rollback.callback(splice.undo)
    turning = KeyTrack(obj, name, *transforms.rotation_keys(obj.rotation_mode, frames, quaternions, first))
    splice.apply([KeyTrack(obj, "location", frames, places), turning])
    takes.seal(take, records.record_of(take))
    return start + keys
