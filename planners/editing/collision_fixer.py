"""Take the collisions out of a clip, each by changing as few limbs over as short a time as will do."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.kinematics import TOES
from ..body.roles import LIMBS
from ..body.stance import FEET
from ..motion import timing
from ..progress import Progress
from .motion_in_scene import Fault, MotionInScene
from .penetration import penetrations
from .repair_attempt import AttemptSettings, RepairAttempt

ATTEMPTS = (
    AttemptSettings(0, 0.6, 0, 0.25),
    AttemptSettings(0, 0.6, 60, 0.3),
    AttemptSettings(0, 0.6, 160, 0.7),
    AttemptSettings(1, 0.6, 0, 0.25),
    AttemptSettings(1, 0.6, 160, 0.7),
    AttemptSettings(2, 1.3, 240, 0.9),
)
# Seconds in an adult: faults that are this near are mended together, up to this long.
TOGETHER, LONGEST = 0.5, 4.0
BRUSH = 0.025  # metres in an adult; what is deeper in the scenery does not show the way out
OWN_PACE = 1.2  # times the clip's own, where that is more than a hurried person's
PASSES = 3
ORDER = ("leg", "spine", "head", "arm")  # each must avoid those before it


@dataclass(eq=False)
class CollisionFixer:
    """Its clip is its own copy, which it changes."""

    clip: MotionInScene
    seed: int
    progress: Progress
    limbs: Collection[str] = LIMBS  # that it may move
    free_ends: tuple[bool, bool] = (False, False)  # whether the first and the last pose may change, if they must
    is_wanted: Callable[[Fault], bool] = lambda _: True
    gives_up: bool = False  # at the first fault that it cannot mend, as nothing less than all of them will do
    attempts: Sequence[AttemptSettings] = ATTEMPTS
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

    @property
    def _bench(self) -> RepairAttempt:
        return RepairAttempt(self.clip, self._faults, self.free_ends, self.progress)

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
        pins = self._bench.pins(clip.limbs[joint], max(fault.key - 1, 0), min(fault.key + 1, clip.last), False)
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
            if attempt.draws or is_brush or attempt.width or self._bench.pins(limb, first, last, False):
                rng = np.random.default_rng([self.seed, first, number])
                for start, frames in self._bench.tried(limb, faults, groups, attempt, rng):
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


def with_props_cleared(
    clip: MotionInScene, faults: Sequence[Fault], limbs: Collection[str], seed: int, progress: Progress
) -> Floats:
    """Return a clip's frames with those of its faults mended that need a hand and its prop to move together.

    Each holding is mended by itself and keeps its ends, so a prop is still taken and left where it was.
    """
    frames = clip.frames.copy()
    for holding in (one for one in clip.holdings if not one.is_shared):
        arms = [[f"arm.{side}" for side in load.sides] for load in holding.loads]
        arms = [own for own in arms if set(own) <= set(limbs)]
        free, span = [arm for own in arms for arm in own], slice(holding.first, holding.last + 1)
        if any(clip.limbs[f.joint] in free and f.first < holding.last and f.last > holding.first for f in faults):
            own = clip.laden(holding).after(holding.first)
            pins = tuple(pin for pin in own.pins if not (pin.is_for_prop and clip.limbs[pin.joint] in free))
            own = replace(own, frames=frames[span], pins=pins)
            mender = CollisionFixer(own, seed, progress, limbs, is_wanted=partial(_is_of, clip.limbs, free))
            frames[span] = mender.run()[0]
    return frames


def _is_of(limbs: np.ndarray, wanted: Collection[str], fault: Fault) -> bool:
    return limbs[fault.joint] in wanted


def _haste(given: Floats, frames: Floats, interval: float) -> float:
    """At most 1 if the changed joints move no more abruptly than a hurried person's, or than they did."""
    joints, duration = (given != frames).any(axis=(0, 2, 3)), (len(frames) - 1) * interval
    if not joints.any():
        return 0.0
    ours, theirs = (timing.least_duration(some[:, joints], timing.HURRIED) for some in (frames, given))
    return ours / max(duration, OWN_PACE**0.5 * theirs)
