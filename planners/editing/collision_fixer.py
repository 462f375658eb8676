"""Remove the collisions from a motion, each by changing as few limbs over as short a time as possible."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from ..arrays import Floats
from ..body.kinematics import TOES
from ..body.roles import LIMBS, SIDES
from ..body.stance import FEET
from ..motion import timing
from ..progress import Progress
from .motion_in_scene import Fault, MotionInScene
from .penetration import penetrations
from .repair_attempt import AttemptSettings, RepairAttempt

# These are tried in turn, from the cheapest and least visible change to the largest (tuned).
ATTEMPTS = (
    AttemptSettings(scope=0, lead=0.6, samples=0, radius=0.25),
    AttemptSettings(scope=0, lead=0.6, samples=60, radius=0.3),
    AttemptSettings(scope=0, lead=0.6, samples=160, radius=0.7),
    AttemptSettings(scope=1, lead=0.6, samples=0, radius=0.25),
    AttemptSettings(scope=1, lead=0.6, samples=160, radius=0.7),
    AttemptSettings(scope=2, lead=1.3, samples=240, radius=0.9),
)
DUCKING = AttemptSettings(scope=-1, lead=1.0, samples=40, radius=1.1)  # tried first for a head that hits hard (tuned)
MERGE_TIME = 0.5  # seconds in an adult; faults that are this close in time are fixed together (tuned)
LONGEST_SPAN = 4.0  # seconds in an adult that are fixed in one piece (tuned)
SHALLOW_DEPTH = 0.025  # metres in an adult; a deeper contact's normal does not show the way out (tuned)
ALLOWED_SPEEDUP = 1.2  # allowance on the motion's own abruptness, if that exceeds a hurried person's (tuned)
PASSES = 3  # most passes over all the limbs (tuned)
LIMB_ORDER = ("leg", "spine", "head", "arm")  # each kind of limb must avoid the kinds before it


@dataclass(eq=False)
class CollisionFixer:
    """A repair of all the collisions in one motion, limb by limb (after Shapiro, Kallmann and Faloutsos, 2007).

    `run` works on a copy of the frames, so the caller's motion is not changed.
    """

    motion: MotionInScene
    seed: int
    progress: Progress
    limbs: Collection[str] = LIMBS  # the limbs that may be moved
    free_ends: tuple[bool, bool] = (False, False)  # whether the first and the last pose may change, if they must
    is_wanted: Callable[[Fault], bool] = lambda _: True  # selects the faults to fix
    must_fix_all: bool = False  # stop at the first fault that cannot be fixed
    attempts: Sequence[AttemptSettings] = ATTEMPTS
    _faults: list[Fault] = field(default_factory=list)
    _failed: set[tuple[str, int, int, bytes]] = field(default_factory=set)

    accepted_abruptness: ClassVar[float] = 1.0  # later attempts are tried if a result is more abrupt than this

    def run(self) -> tuple[Floats, list[Fault]]:
        """Return the corrected (keys, joints, 3, 4) frames, and the wanted collisions that remain in them."""
        self.motion = motion = replace(self.motion, frames=self.motion.frames.copy())
        everything = np.ones(len(motion.limbs), bool)
        self._faults = penetrations(motion, 0, motion.last, everything, self.progress)
        for _ in range(PASSES if motion.last > 3 else 0):
            has_changed = False
            for limb in sorted(self.limbs, key=lambda limb: (LIMB_ORDER.index(limb.split(".")[0]), limb)):
                done = -1
                while span := self._next_span(limb, done):
                    self.progress.enter("Repairing", 0.3 + 0.6 * span[0] / motion.last)
                    is_fixed = self._fix_span(limb, *span)
                    if self.must_fix_all and not is_fixed:
                        return motion.frames, self._faults_of(limb, *span)
                    has_changed, done = is_fixed or has_changed, span[1]
            if not has_changed:
                break
        return motion.frames, sorted(filter(self.is_wanted, self._faults), key=lambda fault: fault.first)

    @property
    def _attempt(self) -> RepairAttempt:
        return RepairAttempt(self.motion, self._faults, self.free_ends, self.progress)

    def _faults_of(self, limb: str, first: float, last: float) -> list[Fault]:
        """Return the wanted faults between two keys that a limb may be able to avoid.

        An arm must avoid the trunk, and not the reverse. Of two arms or two legs, either may give way.
        """
        limbs, found = self.motion.limbs, []
        for fault in self._faults:
            if fault.first <= last and fault.last >= first and self.is_wanted(fault):
                other = limbs[fault.other] if fault.other >= 0 else ""
                if limb == limbs[fault.joint] or (limb == other and other[:3] == limbs[fault.joint][:3]):
                    found.append(fault)
        return found

    def _next_span(self, limb: str, done: int) -> tuple[int, int] | None:
        """Return the first and last key of a limb's next group of faults after the key `done`, or None."""
        motion = self.motion
        faults = sorted(self._faults_of(limb, done + 1, np.inf), key=lambda fault: fault.first)
        if not faults:
            return None
        first = max(faults[0].first, done + 1)
        last = faults[0].last
        for fault in faults:
            if fault.first <= last + motion.keys_in(MERGE_TIME) and fault.last <= first + motion.keys_in(LONGEST_SPAN):
                last = max(last, fault.last)
        return first, min(last, first + motion.keys_in(LONGEST_SPAN))

    def _fix_span(self, limb: str, first: int, last: int) -> bool:
        """Fix a limb's faults between two keys, all at once or else one by one. Tell whether any was fixed."""
        faults = [
            replace(fault, first=max(fault.first, first), last=min(fault.last, last))
            for fault in self._faults_of(limb, first, last)
            if not (self._is_hopeless(fault) or self._is_pinned(fault))
        ]
        if self.must_fix_all and len(faults) < len(self._faults_of(limb, first, last)):
            return False
        if faults and self.fix(limb, faults):
            return True
        return len(faults) > 1 and not self.must_fix_all and sum(self.fix(limb, [one]) for one in faults) > 0

    def _is_pinned(self, fault: Fault) -> bool:
        """Tell whether a fault is of a hand or a foot that enters an obstacle on a key on which it is pinned."""
        motion = self.motion
        joint = (
            FEET[TOES.index(fault.joint)] if fault.joint in TOES else motion.body.skeleton.without_digits[fault.joint]
        )
        pins = self._attempt.pins(motion.limbs[joint], max(fault.key - 1, 0), min(fault.key + 1, motion.last), False)
        return fault.obstacle is not None and any(
            pin.joint == joint and pin.first <= fault.key <= pin.last for pin in pins
        )

    def _is_hopeless(self, fault: Fault) -> bool:
        """Tell whether the pelvis goes through the fault's obstacle at about that time, which no limb can help."""
        return fault.obstacle is not None and any(
            other.joint == 0
            and other.obstacle == fault.obstacle
            and other.amount > 2 * SHALLOW_DEPTH * self.motion.size
            for other in self._faults
            if other.first - self.motion.keys_in(MERGE_TIME)
            <= fault.key
            <= other.last + self.motion.keys_in(MERGE_TIME)
        )

    def fix(self, limb: str, faults: list[Fault]) -> bool:
        """Try the attempts in turn on some faults, keep the least abrupt result, and tell whether there was one."""
        motion = self.motion
        first = min(fault.first for fault in faults)
        last = max(fault.last for fault in faults)
        if (signature := (limb, first, last, motion.frames[[first, last]].tobytes())) in self._failed:
            return False
        is_shallow = all(map(self._is_shallow, faults))
        best: tuple[float, int, Floats] | None = None
        ducking = self._ducked_under(limb, faults)
        attempts = list(enumerate(self.attempts))
        if ducking and not is_shallow:
            attempts.insert(0, (len(attempts), DUCKING))
        for number, attempt in attempts:
            groups = self._free_groups(limb, attempt.scope)
            if attempt.scope == 1 and len(groups) == 1:
                continue
            if attempt.samples or is_shallow or attempt.scope or self._attempt.pins(limb, first, last, False):
                own = ducking if ducking and "duck" in groups else faults
                rng = np.random.default_rng([self.seed, first, number])
                for start, frames in self._attempt.solutions(limb, own, groups, attempt, rng):
                    abruptness = _abruptness(motion.frames[start : start + len(frames)], frames, motion.interval)
                    best = (abruptness, start, frames) if best is None or abruptness < best[0] else best
                if best and best[0] <= self.accepted_abruptness:
                    break
        if best is None:
            self._failed.add(signature)
            return False
        self._adopt(*best[1:])
        return True

    def _is_shallow(self, fault: Fault) -> bool:
        """Tell whether a fault's contacts show the way out, so that the limb may only need to be pushed."""
        return fault.obstacle is None or fault.amount < SHALLOW_DEPTH * self.motion.size

    @property
    def _may_duck(self) -> bool:
        return {"spine", "leg.L", "leg.R"} <= set(self.limbs)

    def _ducked_under(self, limb: str, faults: list[Fault]) -> list[Fault]:
        """Return the faults of the head and the trunk that one duck should remove, or none if the head is not hit."""
        first, last = min(fault.first for fault in faults), max(fault.last for fault in faults)
        obstacles = {fault.obstacle for fault in faults} - {None}
        if not (self._may_duck and limb in ("head", "spine") and obstacles):
            return []
        other = self._faults_of("head" if limb == "spine" else "spine", first, last)
        other = [fault for fault in other if fault.obstacle in obstacles]
        return faults + other if limb == "head" or other else []

    def _free_groups(self, limb: str, scope: int) -> list[str]:
        """Return the groups of coordinates that an attempt frees for a limb, as `OffsetLayer.of` names them.

        Scope 0 frees the limb, 1 also the spine and the clavicle, and 2 also a duck if the trunk is hit. Scope 3 frees
        all but the legs, and -1 only a duck.
        """
        kind, _, side = limb.partition(".")
        duck = ["duck", *(f"steady.{one}" for one in ("head", "arm.L", "arm.R") if one in self.limbs)]
        if scope < 0:
            return duck
        if kind != "leg" and scope > 2:
            return [
                *(f"{part}.{side}" for side in SIDES for part in ("arm", "clavicle")),
                "head",
                "spine",
                "sway",
                *duck,
            ]
        held = self.motion.body.load_in(side) if kind == "arm" else None
        groups = [f"arm.{side}" for side in held.sides] if held else ["sway" if kind == "hips" else limb]
        if kind == "arm" and scope > 0:
            groups.append(f"clavicle.{side}")
        if kind in ("arm", "head", "hips") and scope > 0 and "spine" in self.limbs:
            groups.append("spine")
        return groups + duck if kind in ("head", "spine", "hips") and self._may_duck and scope > 1 else groups

    def _adopt(self, first: int, frames: Floats) -> None:
        """Put corrected frames into the motion from the key `first` on, and find the faults of that stretch again."""
        motion = self.motion
        last = first + len(frames) - 1
        motion.frames[first : last + 1], kept = frames, []
        for fault in self._faults:
            if fault.first < first:
                kept.append(replace(fault, last=min(fault.last, first - 1), key=min(fault.key, first - 1)))
            if fault.last > last:
                kept.append(replace(fault, first=max(fault.first, last + 1), key=max(fault.key, last + 1)))
        self._faults = kept + penetrations(motion, first, last, np.ones(len(motion.limbs), bool), self.progress)


def with_props_cleared(
    motion: MotionInScene, faults: Sequence[Fault], limbs: Collection[str], seed: int, progress: Progress
) -> Floats:
    """Return a motion's frames, with those faults fixed that need a hand and its prop to move together.

    Each hold interval is fixed by itself and keeps its ends, so a prop is still taken and left where it was.
    """
    frames = motion.frames.copy()
    for hold in (one for one in motion.hold_intervals if not one.is_shared):
        arms = [[f"arm.{side}" for side in load.sides] for load in hold.loads]
        arms = [own for own in arms if set(own) <= set(limbs)]
        free = [arm for own in arms for arm in own]
        span = slice(hold.first, hold.last + 1)
        if any(motion.limbs[f.joint] in free and f.first < hold.last and f.last > hold.first for f in faults):
            own = motion.with_loads_of(hold).after(hold.first)
            pins = tuple(
                pin for pin in own.contacts if not (pin.anchor.kind == "prop" and motion.limbs[pin.joint] in free)
            )
            own = replace(own, frames=frames[span], contacts=pins)
            fixer = CollisionFixer(own, seed, progress, limbs, is_wanted=partial(_is_in_limbs, motion.limbs, free))
            frames[span] = fixer.run()[0]
    return frames


def _is_in_limbs(limbs: np.ndarray, wanted: Collection[str], fault: Fault) -> bool:
    return limbs[fault.joint] in wanted


def _abruptness(given: Floats, frames: Floats, interval: float) -> float:
    """Return how abruptly the changed joints move.

    The result is at most 1 if they are no more abrupt than a hurried person's, or than they were in `given`.
    """
    joints = (given != frames).any(axis=(0, 2, 3))
    duration = (len(frames) - 1) * interval
    if not joints.any():
        return 0.0
    new_duration, old_duration = (timing.least_duration(some[:, joints], timing.HURRIED) for some in (frames, given))
    return new_duration / max(duration, ALLOWED_SPEEDUP**0.5 * old_duration)
