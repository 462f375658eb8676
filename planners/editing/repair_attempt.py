"""One attempt to take some collisions out of one stretch of a clip."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..body import load
from ..body.roles import SIDES
from ..body.stance import FEET
from ..geometry.rotations import length
from ..progress import Progress
from .escapes import ways_out
from .footfalls import TOUCHING, SoleTrack
from .motion_in_scene import Fault, IntendedContact, MotionInScene, Pin, runs
from .offset_layer import OffsetLayer, held_to, keeps_feet
from .offset_optimiser import JointGoal, OffsetOptimiser
from .penetration import STILL, penetrations
from .proximity_query import ProximityQuery
from .required_clearance import RequiredClearance
from .timed_search import search

SPARE = 0.12  # seconds in an adult for which a fault is taken to last longer, at each end
AROUND = 0.35  # seconds in an adult for each metre that a search may reach
PINNED = 80.0  # the weight of a pin


class AttemptSettings(NamedTuple):
    width: int  # 0 frees the limb, 1 the spine too, and 2 the pelvis if it is the trunk that is hit
    lead: float  # seconds in an adult before and after, in which it may go round
    draws: int  # for the search. With none, the limb is only eased out
    reach: float  # metres in an adult


@dataclass(frozen=True, eq=False)
class RepairAttempt:
    """A clip as it now is. What is tried on it leaves it so."""

    clip: MotionInScene
    faults: list[Fault]  # all that it has
    free_ends: tuple[bool, bool]
    progress: Progress

    def tried(
        self, limb: str, faults: list[Fault], groups: list[str], attempt: AttemptSettings, rng: np.random.Generator
    ) -> Iterator[tuple[int, Floats]]:
        """The first key and the verified frames of a stretch, if this attempt finds any."""
        clip, lead, spare = self.clip, self.clip.keys_in(attempt.lead), self.clip.keys_in(SPARE)
        low, high = min(fault.first for fault in faults), max(fault.last for fault in faults)
        first, last = max(low - lead, 0), min(high + lead, clip.last)
        ends = self.free_ends[0] and low < lead / 2, self.free_ends[1] and clip.last - high < lead / 2
        moved = OffsetLayer.of(clip, np.arange(first, first + 2.0), groups).moved
        lookout = ProximityQuery(clip, first, last, moved, attempt.reach * clip.size)
        layer, touches = (
            OffsetLayer.of(clip, lookout.moments, groups),
            [fault.touch(clip.limbs, spare) for fault in faults],
        )
        ignored = [touch for touch in clip.meant if touch.first <= last and touch.last >= first]
        ignored += self._left(touches, first, last)
        room, pins = (
            RequiredClearance.of(layer, lookout, touches, ignored),
            self.pins(limb, first, last, attempt.width < 2, faults),
        )
        given, pins = clip.at(layer.keys), [pin for pin in pins if moved[pin.joint]]
        goals = [JointGoal(pin.joint, given[:, pin.joint], PINNED * _during(layer.keys, pin)) for pin in pins]
        guess = None
        if attempt.draws:
            is_held = np.any([0 * layer.keys, *(goal.weights for goal in goals)], axis=0)
            is_held[[0, -1]] |= np.logical_not(ends)
            # An arm that is held out of the way meets the same thing a little earlier or later.
            around = clip.keys_in(AROUND * attempt.reach)
            is_tight = (low - around <= layer.keys) & (layer.keys <= high + around)
            ways = ways_out(room, np.flatnonzero(is_tight), attempt.draws, attempt.reach, rng, self.progress)
            guess = search(room, ways, is_held, is_tight, self.progress)
            if guess is None and not (goals and attempt.width):  # a pinned hand may leave its elbow some freedom
                return
        laid = layer.laid(OffsetOptimiser(layer, ends, goals, room).solve(guess, self.progress))
        if (frames := self._finished(laid, first, pins)) is None:
            return
        before, clip.frames[first : last + 1] = clip.frames[first : last + 1].copy(), frames
        try:
            watched = moved | moved[0]
            left = penetrations(replace(clip, meant=tuple(ignored)), first, last, watched, self.progress)
        finally:
            clip.frames[first : last + 1] = before
        if not left:
            yield first, frames

    def _left(self, mended: list[IntendedContact], first: int, last: int) -> Iterator[IntendedContact]:
        """The faults in a stretch that are not its business, and so must not count against it."""
        for fault in self.faults:
            if fault.first <= last and fault.last >= first:
                touch = fault.touch(self.clip.limbs, self.clip.keys_in(SPARE))
                own = [one for one in mended if _is_alike(one, touch) and one.first <= fault.last]
                own = [one for one in own if fault.first <= one.last]
                if not own:
                    yield touch
                    continue
                if (earliest := min(one.first for one in own)) > touch.first:
                    yield replace(touch, last=earliest)
                if (latest := max(one.last for one in own)) < touch.last:
                    yield replace(touch, first=latest)

    def pins(self, limb: str, first: int, last: int, keeps_rests: bool, faults: Collection[Fault] = ()) -> list[Pin]:
        """The clip's own, a foot while it stands, and a hand while it rests on something and is not itself hit."""
        clip, skeleton = self.clip, self.clip.body.skeleton
        pins, frames = (
            [pin for pin in clip.pins if pin.first <= last and pin.last >= first],
            clip.frames[first : last + 1],
        )
        if last == first:
            return pins
        is_still = length(np.gradient(frames[..., 3], axis=0)) < STILL * clip.size**0.5 * clip.interval
        if limb.startswith("leg"):
            foot = FEET[SIDES.index(limb[-1])]
            stands = is_still[:, foot] | (SoleTrack.of(clip, foot, frames).height < 0.5 * TOUCHING * clip.size)
            pins += [Pin(foot, first + a, first + b) for a, b in runs(stands, 2)]
        for hand in skeleton.named("hand") if keeps_rests else ():
            if all(skeleton.without_digits[fault.joint] != hand for fault in faults):
                lookout = ProximityQuery(clip, first, last, skeleton.without_digits == hand)
                touches = np.isin(np.arange(len(frames)), lookout.against(clip.world.static, frames, 0.0).pose)
                pins += [Pin(hand, first + a, first + b) for a, b in runs(touches & is_still[:, hand], 2)]
        return pins

    def _finished(self, frames: Floats, first: int, pins: list[Pin]) -> Floats | None:
        """With each pin and each load exactly held, unless the offsets have left them too far off for that."""
        clip, keys = self.clip, first + np.arange(len(frames))
        given, is_changed = clip.frames[keys], (frames != clip.frames[keys]).any(axis=(1, 2, 3))
        for pin in pins:
            if (own := _during(keys, pin) & is_changed).any():
                if length((frames - given)[own, pin.joint, :, 3]).max() > 0.005 * clip.size:
                    return None
                frames[own] = held_to(clip, frames[own], pin.joint, given[own, pin.joint])
        skeleton, loads = clip.body.skeleton, clip.body.loads
        frames[is_changed] = load.closed(skeleton, loads, frames[is_changed]) if is_changed.any() else frames[:0]
        return frames if load.are_held(skeleton, loads, frames) and keeps_feet(given, frames, clip.size) else None


def _during(keys: Floats, span: Pin | IntendedContact) -> Bools:
    return (span.first <= keys) & (keys <= span.last)


def _is_alike(a: IntendedContact, b: IntendedContact) -> bool:
    return np.array_equal(a.joints, b.joints) and np.array_equal(a.other, b.other)
