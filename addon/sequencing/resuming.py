"""Let the user's own keys play on after the last planned motion of a character or an object."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy.types import Object

from ...planners.body.style import Style
from ...planners.geometry import rotations
from ...shots.option_types import Thing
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
from . import blending, dispatch, ground_support, threats
from .blending import ResumePoint
from .threats import Threat

DELAYED = (
    "Your keys that move '{}' from frame {} on now play {} frames later, to leave time for the motion before them."
)
OWN_KEYS_COLLIDE = "Where your own keys play, {}."
LAST_POSE_IS_HIT = "{} if it stays in its last pose. Move it on before then."
SPEED_UP_TIME = 0.8  # seconds in which an object gets up to the speed of the user's keys (tuned)
MAX_FROZEN_TIME = 3.0  # seconds for which a character may be frozen until the user's keys begin (tuned)
MAX_CHECKED_TIME = 60.0  # seconds of the user's realigned keys that are checked, unless the scene lasts longer (tuned)


@dataclass
class ResumeReport:
    """The messages and the unresolved faults that have been collected while the user's keys were resumed."""

    messages: list[str] = field(default_factory=list)
    unresolved: list[Finding] = field(default_factory=list)

    def add_threat(self, threat: Threat) -> None:
        """Report that something will run into a last pose."""
        self.messages.append(LAST_POSE_IS_HIT.format(threat))
        self.unresolved.append(threat.finding)


@dataclass(frozen=True)
class Resumer:
    """The requests that store, resume and check the user's keys of one character or object."""

    obj: Object
    seed: int = 0
    obstacles: Thing | None = None
    exclude: Sequence[Thing] = ()
    report: ResumeReport = field(default_factory=ResumeReport)
    style: str | Style = "neutral"  # of a wait before the keys

    def everything(self) -> jobs.Request[None]:
        """Play each passage that a motion has displaced, and then whatever else the user has keyed after those."""
        for passage in passages.pending(self.obj):
            if not passage.is_edited:  # it only kept the place of the user's action between two motions
                passages.discard(self.obj, passage.number)
            elif math.isfinite(end := passages.end_of(self.obj)):
                yield from self.passage(passage, int(end))
        yield from self.remainder()

    def passage(self, passage: Passage, end: int, start: int | None = None) -> jobs.Request[None]:
        """Play a protected passage after the frame `end`.

        It begins on the frame `start` if one is given, and otherwise where it was keyed. It is delayed if the blend
        into it needs more time. A long pause before it is filled with a wait.
        """
        obj, source = self.obj, sources.of_passage(self.obj, passage)
        assert passage.first is not None and passage.start is not None
        shift, begin = 0 if start is None else start - passage.start, end
        if records.is_character(obj) and (passage.start + shift - end) * timeline.interval() > MAX_FROZEN_TIME:
            begin = passage.start + shift - round(blending.BLEND_TIMES[0] / timeline.interval())
            yield from dispatch.key_wait(self.obj, False, records.LINGERING, range(end, begin), self._options)
        resume_point = yield from self._join(source, begin, shift, passage.first)
        take = records.take_of(obj)
        record = records.record_of(take)
        record.add(passages.motion_of(obj, record, passage, begin, resume_point.shift))
        record.resumed = resume_point.frame if passage.stop is None else None
        takes.save_written(take, record)
        if resume_point.shift > shift and passage.is_edited:
            self.report.messages.append(DELAYED.format(obj.name, passage.first, resume_point.shift))

    def remainder(self) -> jobs.Request[None]:
        """Play what the user has keyed after the last motion, unless that plays already."""
        obj, end = self.obj, passages.end_of(self.obj)
        if not math.isfinite(end) or records.record_of(records.take_of(obj)).resumed is not None:
            return
        while math.isfinite(end) and (found := sources.after(obj, int(end))):
            resume_point = yield from self._join(found.source, int(end), found.shift, None)
            take = records.take_of(obj)
            record = records.record_of(take)
            if record.resumed is None:
                record.resumed = resume_point.frame
                for motion in [m for m in record.motions if m.kind not in records.PATCHES][-1:] if obj.pose else ():
                    motion.until = max(motion.until, resume_point.frame)
                records.save(take, record)
            end = max(found.source.span[1] + resume_point.shift, resume_point.frame)

    @property
    def _options(self) -> Wait:
        """The style, the seed and the obstacles, for the waits and the blends that it plans."""
        return Wait(style=self.style, seed=self.seed, obstacles=self.obstacles, exclude=self.exclude)

    def _has_movers(self) -> bool:
        """Tell whether any of the obstacles may move."""
        return bool(obstacles.animated(selection_for(self.obj, self.obstacles, self.exclude)))

    def gather(self) -> jobs.Request[None]:
        """Store the keys that the user has set since our last write, and report what moves into them."""
        for first, last in gather(self.obj):
            if self._has_movers():
                yield from self._check(first, last, first)

    def look_ahead(self, giving_way: Iterable[Object] = ()) -> jobs.Request[None]:
        """Report what runs into the very last pose, which is the user's last key if their keys have been resumed.

        The objects in `giving_way` are left out, since they are planned round that pose.
        """
        if math.isfinite(end := passages.end_of(self.obj)):
            take = records.take_of(self.obj)
            ends = (curve.range()[1] for curve in edits.ours(take, records.record_of(take)))
            first, exclude = math.ceil(max([end, *ends])), [*self.exclude, *giving_way]
            if threat := (yield from threats.to(self.obj, first, math.inf, self.obstacles, exclude)):
                self.report.add_threat(threat)

    def meet_walkers(self, first: int) -> None:
        """Report the crowds whose instanced walkers the character or the object meets from a frame on."""
        for finding, advice in encounters.walker_collisions(self.obj, first, self.obstacles, self.exclude):
            self.report.unresolved.append(finding)
            self.report.messages.append(advice)

    def _join(self, source: KeySource, start: int, shift: int, first: int | None) -> jobs.Request[ResumePoint]:
        """Join some of the user's keys to the pose on the frame `start`, and check them if they may now collide."""
        if records.is_character(self.obj):
            context = RequestContext.of(self.obj, self._options, frame=start)
            resume_point = yield from blending.blend_into(context, source, shift, first)
        else:
            resume_point = _resume_object(source, start, shift, first is not None)
        if resume_point.is_realigned or not resume_point.is_verified or self._has_movers():
            yield from self._check(
                start,
                max(resume_point.last, resume_point.frame),
                start if resume_point.is_verified else resume_point.frame,
            )
        return resume_point

    def _check(self, first: int, last: int, blended: int) -> jobs.Request[None]:
        """Report what the user's keys run into between two frames.

        Collisions of the body with itself count only before the frame `blended`, since later ones are the user's
        own.
        """
        last = min(last, max(bpy.context.scene.frame_end, first + round(MAX_CHECKED_TIME / timeline.interval())))
        if records.is_character(self.obj):
            found = yield from check.check(self.obj, first, last, self.obstacles, self.exclude)
            hits = [
                f for f in found if f.kind == "penetration" or (f.kind == "self_penetration" and f.frames[0] < blended)
            ]
            selection = selection_for(self.obj, self.obstacles, self.exclude)
            hits += yield from ground_support.first_walk_on_air(self.obj, selection, first, last)
        else:  # a character that has just put the prop down still touches it, so leave its holders out
            holders = [part for hold in holds.by_others(None, self.obj) for part in skins.attachments(hold.character)]
            hits = yield from threats.along_keys(self.obj, first, last, self.obstacles, [*self.exclude, *holders])
        if hits:
            self.report.unresolved += hits
            self.report.messages.append(OWN_KEYS_COLLIDE.format(max(hits, key=lambda finding: finding.amount)))


def gather(obj: Object) -> list[tuple[int, int]]:
    """Store what the user has keyed in an object's take, and return the first and last frames of those passages.

    What a character holds there is keyed to follow its hand.
    """
    extend_cycles(obj)
    for first, last in (edited := passages.gather(obj)):
        if records.is_character(obj) and holds.at(obj, first):
            is_last = passages.end_of(obj) == last
            last = max(last, math.ceil(records.take_of(obj).frame_range[1])) if is_last else last
            with timeline.visiting(first, obj) as snapshot:
                with transaction() as changes:
                    blending.follow_hands(obj, read_rig(obj), first, last, not is_last, changes)
                snapshot.release()
    return edited


def extend_cycles(obj: Object) -> None:
    """Write a take's cycles out further if the scene has grown past them, and have exporters sample all of it."""
    take = records.active(obj)
    if not (take and take.is_editable and take.use_frame_range and take.frame_end < bpy.context.scene.frame_end):
        return
    if (record := takes.record_with_edits(take)).horizon is None or takes.is_shared(take):
        return
    takes.save_written(take, record)
    frame, source = record.horizon, KeySource(obj, record, take.get(records.ORIGINAL), record.slot)
    if frame < bpy.context.scene.frame_end and source.is_endless():
        cyclic = [c for c in curves.active_curves(obj) if c.range()[1] >= frame]
        kept = [name for name in record.pose if not edits.paths_of([name]) & {c.data_path for c in cyclic}]
        seconds = cycles.NEAREST if holds.at(obj, frame) else cycles.FURTHEST
        with timeline.visiting(frame, obj), transaction() as changes:
            shift = sources.at(obj, frame).shift
            last = realigning.write(source, frame, shift, changes, kept=kept, seconds=seconds)
            if holds.at(obj, frame):
                blending.follow_hands(obj, read_rig(obj), frame, last, False, changes)


def _resume_object(source: KeySource, start: int, shift: int, is_protected: bool) -> ResumePoint:
    """Key an object's own animation so that it goes on from where the object stands on the frame `start`.

    If that animation is already under way, the object first gets up to speed.
    """
    obj, own = source.obj, source.curves_of([records.OBJECT])
    if is_protected and (whole := curves.moving_range(own, *source.span)):
        shift = max(shift, start - whole[0])
    frame = int(max(start, source.span[0] + shift))
    around = frame - shift - 1, frame - shift + 1
    is_under_way = not is_protected and curves.moving_range(own, *around) == around
    with timeline.visiting(frame, obj) as snapshot:
        with transaction() as changes:
            if is_under_way:
                frame = _speed_up(source, frame, shift, changes)
            last = realigning.write(source, frame, shift, changes)
        snapshot.release(obj)
    return ResumePoint(frame, shift, is_realigned=True, last=last)


def _speed_up(source: KeySource, start: int, shift: int, changes: Transaction) -> int:
    """Key an object along its own path, with time easing from a standstill to its usual pace. Return the last frame."""
    obj, keys = source.obj, max(round(SPEED_UP_TIME / timeline.interval()), 2)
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
    splice = Splice(takes.channelbag(take, obj.animation_data.action_slot), start, start + keys, False)
    changes.rollback.callback(splice.undo)
    turning = KeyTrack(obj, name, *transforms.rotation_keys(obj.rotation_mode, frames, quaternions, first))
    splice.apply([KeyTrack(obj, "location", frames, places), turning])
    takes.save_written(take, records.record_of(take))
    return start + keys
