"""What a take holds of each step. It is read from the take's record, so it can never disagree with the keys.

Each motion of a step has the step's uid, and the first has its `Basis`. Imports no numpy.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..results import Footprint
from . import footprints, records, settings
from .motion_records import Basis, MotionRecord

CLOSING = -1  # in place of a step's uid, for the wait until the shot ends


@dataclass(frozen=True, eq=False)
class KeyedStep:
    uid: int
    motions: list[MotionRecord]
    is_pushed: bool = False  # into the NLA

    @property
    def basis(self) -> Basis:
        basis = self.motions[0].basis
        assert basis is not None, "The step has been claimed, and not yet given its basis."
        return basis

    @property
    def start(self) -> int:
        return int(self.motions[0].start)

    @property
    def end(self) -> int:
        return int(self.motions[-1].end)

    @property
    def done(self) -> int:
        """Where it would have ended, had the next step not taken over."""
        return int(self.basis.exits.end)

    @property
    def events(self) -> dict[str, int]:
        return {name: frame for motion in self.motions for name, frame in motion.events.items()}

    @property
    def footfalls(self) -> tuple[Footprint, ...]:
        return tuple(step for motion in self.motions for step in footprints.steps_of(motion))

    @cached_property
    def course(self) -> list[list[float]]:
        """Rows of a frame and the hips' place, as it was planned."""
        return [row for motion in self.motions for row in motion.course or () if row[0] <= motion.end]

    @property
    def girth(self) -> float:
        return float(max(motion.girth or 0 for motion in self.motions))

    @property
    def size(self) -> float:
        """Blender units in what is a metre to an adult."""
        return float(self.motions[0].size or 0)


def of(performer: Any) -> dict[int, KeyedStep]:
    """By uid, in the order of time."""
    take, grouped = records.active(performer), dict[int, list[MotionRecord]]()
    in_take = {motion.step for motion in records.record_of(take).motions} if take else set()
    for motion in records.motions(performer):
        if motion.step is not None and motion.basis is not None:
            grouped[motion.step] = [motion]
        elif motion.step in grouped:
            grouped[motion.step].append(motion)
    return {uid: KeyedStep(uid, motions, uid not in in_take) for uid, motions in grouped.items()}


def rig_checksum(performer: Any) -> int:
    """Return a checksum of a character's joint limits, bone map and controls."""
    stored = settings.of(performer)
    limits = [round(value, 5) for values in vars(settings.joint_limits(performer)).values() for value in values]
    return zlib.crc32(repr((limits, *map(settings.named_bones, (stored.bones, stored.controls)))).encode())


def note_rig(performer: Any) -> None:
    """Take the steps of a record of version 1 to have been planned with the present settings of the rig."""
    if (take := records.active(performer)) and take.is_editable:
        record = records.record_of(take)
        lacking = [(m, m.basis) for m in record.motions if m.basis and not m.basis.rig and m.step != CLOSING]
        for motion, basis in lacking:
            motion.basis = replace(basis, rig=rig_checksum(performer))
        if lacking:
            records.save(take, record)


def loose(performer: Any) -> list[MotionRecord]:
    """The motions that belong to no step, as those of a script's single calls do."""
    return [m for m in records.motions(performer) if m.step is None and m.kind not in records.PATCHES]


def claim(performer: Any, uid: int, first: int, last: float = float("inf")) -> KeyedStep:
    """Give a step the motions that start in a range. It has no basis yet."""
    take = records.active(performer)
    record = records.record_of(take)
    own = [m for m in record.motions if first <= m.start < last and m.kind not in records.PATCHES]
    for motion in own:
        motion.step = uid
        motion.basis = None
    records.save(take, record)
    return KeyedStep(uid, own)


def found_on(performer: Any, claimed: KeyedStep, basis: Basis) -> None:
    take = records.active(performer)
    record = records.record_of(take)
    record.motions[record.motions.index(claimed.motions[0])].basis = basis
    records.save(take, record)
