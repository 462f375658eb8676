"""Take the collisions out of a clip, each by changing as few limbs over as short a time as will do."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..body import load
from ..body.kinematics import TOES
from ..body.roles import LIMBS, SIDES
from ..body.stance import FEET
from ..geometry.rotations import length
from ..motion import timing
from ..progress import Progress
from .bending import Bending, Goal
from .clip import Clip, Fault, Pin, Touch, runs
from .footfalls import TOUCHING, Sole
from .layer import Layer, held_to, keeps_feet
from .lookout import Lookout
from .penetration import STILL, penetrations
from .room import Room
from .timed_search import search
from .ways_out import ways_out


class Attempt(NamedTuple):
    width: int  # 0 frees the limb, 1 the spine too, and 2 the pelvis if it is the trunk that is hit
    lead: float  # seconds in an adult before and after, in which it may go round
    draws: int  # for the search. With none, the limb is only eased out
    reach: float  # metres in an adult


ATTEMPTS = (
    Attempt(0, 0.6, 0, 0.25),
    Attempt(0, 0.6, 60, 0.3),
    Attempt(0, 0.6, 160, 0.7),
    Attempt(1, 0.6, 0, 0.25),
    Attempt(1, 0.6, 160, 0.7),
    Attempt(2, 1.3, 240, 0.9),
)
# Seconds in an adult: faults that are this near are mended together, up to this long, and for this much longer.
TOGETHER, LONGEST, SPARE = 0.5, 4.0, 0.12
BRUSH = 0.025  # metres in an adult; what is deeper in the scenery does not show the way out
AROUND = 0.35  # seconds in an adult for each metre that a search may reach
PINNED = 80.0  # the weight of a pin
OWN_PACE = 1.2  # times the clip's own, where that is more than a hurried person's
PASSES = 3
ORDER = ("leg", "spine", "head", "arm")  # each must avoid those before it


@dataclass(eq=False)
class Mender:
    """Its clip is its own copy, which it changes."""

    clip: Clip
    seed: int
    progress: Progress
    limbs: Collection[str] = LIMBS  # that it may move
    free_ends: tuple[bool, bool] = (False, False)  # whether the first and the last pose may change, if they must
    is_wanted: Callable[[Fault], bool] = lambda _: True
    gives_up: bool = False  # at the first fault that it cannot mend, as nothing less than all of them will do
    attempts: Sequence[Attempt] = ATTEMPTS
    _faults: list[Fault] = field(default_factory=list)
    _failed: set[tuple[str, int, int, bytes]] = field(default_factory=set)

    def run(self) -> tuple[Floats, list[Fault]]:
        """The frames, and the wanted collisions that they still have."""
        self.clip = clip = replace(self.clip, frames=self.clip.frames.copy())
        everything = np.ones(len(clip.limbs), bool)
        self._faults = penetrations(clip, 0, clip.last, everything, self.progress)
        for _ in range(PASSES if clip.last > 3 else 0):
            has_changed = False
            for limb in sorted(self.limbs, key=lambda limb: (ORDER.index(limb.split(".")[0]), limb)):
                done = -1
                while span := self._next(limb, done):
                    self.progress.enter("Repairing", 0.3 + 0.6 * span[0] / clip.last)
                    is_mended = self._mend(limb, *span)
                    if self.gives_up and not is_mended:
                        return clip.frames, self._own(limb, *span)
                    has_changed, done = is_mended or has_changed, span[1]
            if not has_changed:
                break
        return clip.frames, sorted(filter(self.is_wanted, self._faults), key=lambda fault: fault.first)

    def _own(self, limb: str, first: float, last: float) -> list[Fault]:
        """The faults that a limb may be able to avoid. It is for an arm to avoid the trunk, and not the other way."""
        limbs, found = self.clip.limbs, []
        for fault in self._faults:
            if fault.first <= last and fault.last >= first and self.is_wanted(fault):
                other = limbs[fault.other] if fault.other >= 0 else ""
                if limb == limbs[fault.joint] or (limb == other and other[:3] == limbs[fault.joint][:3]):
                    found.append(fault)
        return found

    def _next(self, limb: str, done: int) -> tuple[int, int] | None:
        clip, faults = self.clip, sorted(self._own(limb, done + 1, np.inf), key=lambda fault: fault.first)
        if not faults:
            return None
        first, last = max(faults[0].first, done + 1), faults[0].last
        for fault in faults:
            if fault.first <= last + clip.keys_in(TOGETHER) and fault.last <= first + clip.keys_in(LONGEST):
                last = max(last, fault.last)
        return first, min(last, first + clip.keys_in(LONGEST))

    def _mend(self, limb: str, first: int, last: int) -> bool:
        """Those of a limb over some keys: all at once, or else what can be by itself."""
        faults = [
            replace(fault, first=max(fault.first, first), last=min(fault.last, last))
            for fault in self._own(limb, first, last)
            if not (self._is_hopeless(fault) or self._is_pinned(fault))
        ]
        if self.gives_up and len(faults) < len(self._own(limb, first, last)):
            return False
        if faults and self._mend_together(limb, faults):
            return True
        return len(faults) > 1 and not self.gives_up and sum(self._mend_together(limb, [one]) for one in faults) > 0

    def _is_pinned(self, fault: Fault) -> bool:
        """Whether it is a hand or a foot that goes into something just where it must stay."""
        clip = self.clip
        joint = FEET[TOES.index(fault.joint)] if fault.joint in TOES else clip.body.skeleton.without_digits[fault.joint]
        pins = self._pins(clip.limbs[joint], max(fault.key - 1, 0), min(fault.key + 1, clip.last), False)
        return fault.obstacle is not None and any(
            pin.joint == joint and pin.first <= fault.key <= pin.last for pin in pins
        )

    def _is_hopeless(self, fault: Fault) -> bool:
        """Where the pelvis goes through something, no limb can go round it."""
        return fault.obstacle is not None and any(
            other.joint == 0 and other.obstacle == fault.obstacle and other.amount > 2 * BRUSH * self.clip.size
            for other in self._faults
            if other.first - self.clip.keys_in(TOGETHER) <= fault.key <= other.last + self.clip.keys_in(TOGETHER)
        )

    def _mend_together(self, limb: str, faults: list[Fault]) -> bool:
        clip, first, last = self.clip, min(fault.first for fault in faults), max(fault.last for fault in faults)
        if (mark := (limb, first, last, clip.frames[[first, last]].tobytes())) in self._failed:
            return False
        is_brush = all(fault.obstacle is None or fault.amount < BRUSH * clip.size for fault in faults)
        best: tuple[float, int, Floats] | None = None
        for number, attempt in enumerate(self.attempts):
            groups = self._groups(limb, attempt.width)
            if attempt.width == 1 and len(groups) == 1:
                continue
            if attempt.draws or is_brush or attempt.width or self._pins(limb, first, last, False):
                rng = np.random.default_rng([self.seed, first, number])
                for start, frames in self._tried(limb, faults, groups, attempt, rng):
                    haste = _haste(clip.frames[start : start + len(frames)], frames, clip.interval)
                    best = (haste, start, frames) if best is None or haste < best[0] else best
                if best and best[0] <= 1:
                    break
        if best is None:
            self._failed.add(mark)
            return False
        self._adopt(*best[1:])
        return True

    def _groups(self, limb: str, width: int) -> list[str]:
        kind, _, side = limb.partition(".")
        held = self.clip.body.load_in(side) if kind == "arm" else None
        groups = [f"arm.{side}" for side in held.sides] if held else [limb]
        groups += [f"clavicle.{side}"] * (kind == "arm" and width > 0)
        groups += ["spine"] * (kind in ("arm", "head") and width > 0 and "spine" in self.limbs)
        may_duck = kind in ("head", "spine") and {"spine", "leg.L", "leg.R"} <= set(self.limbs)
        return groups + ["pelvis"] * (may_duck and width > 1)

    def _tried(
        self, limb: str, faults: list[Fault], groups: list[str], attempt: Attempt, rng: np.random.Generator
    ) -> Iterator[tuple[int, Floats]]:
        """The first key and the verified frames of a stretch, if this attempt finds any."""
        clip, lead, spare = self.clip, self.clip.keys_in(attempt.lead), self.clip.keys_in(SPARE)
        low, high = min(fault.first for fault in faults), max(fault.last for fault in faults)
        first, last = max(low - lead, 0), min(high + lead, clip.last)
        ends = self.free_ends[0] and low < lead / 2, self.free_ends[1] and clip.last - high < lead / 2
        moved = Layer.of(clip, np.arange(first, first + 2.0), groups).moved
        lookout = Lookout(clip, first, last, moved, attempt.reach * clip.size)
        layer, touches = Layer.of(clip, lookout.moments, groups), [fault.touch(clip.limbs, spare) for fault in faults]
        ignored = [touch for touch in clip.meant if touch.first <= last and touch.last >= first]
        ignored += self._left(touches, first, last)
        room, pins = Room.of(layer, lookout, touches, ignored), self._pins(limb, first, last, attempt.width < 2, faults)
        given, pins = clip.at(layer.keys), [pin for pin in pins if moved[pin.joint]]
        goals = [Goal(pin.joint, given[:, pin.joint], PINNED * _during(layer.keys, pin)) for pin in pins]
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
        laid = layer.laid(Bending(layer, ends, goals, room).solve(guess, self.progress))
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

    def _left(self, mended: list[Touch], first: int, last: int) -> Iterator[Touch]:
        """The faults in a stretch that are not its business, and so must not count against it."""
        for fault in self._faults:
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

    def _pins(self, limb: str, first: int, last: int, keeps_rests: bool, faults: Collection[Fault] = ()) -> list[Pin]:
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
            stands = is_still[:, foot] | (Sole.of(clip, foot, frames).height < 0.5 * TOUCHING * clip.size)
            pins += [Pin(foot, first + a, first + b) for a, b in runs(stands, 2)]
        for hand in skeleton.named("hand") if keeps_rests else ():
            if all(skeleton.without_digits[fault.joint] != hand for fault in faults):
                lookout = Lookout(clip, first, last, skeleton.without_digits == hand)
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

    def _adopt(self, first: int, frames: Floats) -> None:
        """And find again the faults of the stretch, with any that reach into it."""
        clip, last = self.clip, first + len(frames) - 1
        clip.frames[first : last + 1], kept = frames, []
        for fault in self._faults:
            if fault.first < first:
                kept.append(replace(fault, last=min(fault.last, first - 1), key=min(fault.key, first - 1)))
            if fault.last > last:
                kept.append(replace(fault, first=max(fault.first, last + 1), key=max(fault.key, last + 1)))
        self._faults = kept + penetrations(clip, first, last, np.ones(len(clip.limbs), bool), self.progress)


def _during(keys: Floats, span: Pin | Touch) -> Bools:
    return (span.first <= keys) & (keys <= span.last)


def _is_alike(a: Touch, b: Touch) -> bool:
    return np.array_equal(a.joints, b.joints) and np.array_equal(a.other, b.other)


def _haste(given: Floats, frames: Floats, interval: float) -> float:
    """At most 1 if the changed joints move no more abruptly than a hurried person's, or than they did."""
    joints, duration = (given != frames).any(axis=(0, 2, 3)), (len(frames) - 1) * interval
    if not joints.any():
        return 0.0
    ours, theirs = (timing.least_duration(some[:, joints], timing.HURRIED) for some in (frames, given))
    return ours / max(duration, OWN_PACE**0.5 * theirs)
