"""What a take holds of each step. It is read from the take's record, so it can never disagree with the keys.

Each motion of a step has the step's `uid` under "step", and the first has its `Basis` under "basis". Imports no numpy.
"""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..results import Footprint
from . import footprints, records, settings

CLOSING = -1  # in place of a step's uid, for the wait until the shot ends


@dataclass(frozen=True)
class Basis:
    """What a step was planned on. Its fields are the file format."""

    serial: int  # those planned later have higher ones
    options: int  # a checksum
    subjects: list[int]  # the stamps of the objects that it names, and of its own character: see `survey`
    nearby: dict[str, str]  # the names of the obstacles near its course, by their stamps
    previous: int  # the uid of the step before, or 0
    after: list[list[int]]  # the uid and the serial of each step on which it rests
    ignored: list[int]  # the uids of the first steps of the characters that were left to avoid it
    exits: dict[str, Any]  # where the next step may take over: see `flow`
    aim: int = 0  # a checksum of the destination for which a grip was chosen
    by_hand: bool = False  # it was planned by a single button
    controls: int = 0  # a checksum of its clips' modifiers, constraints, strips and drivers, or 0 if none was noted
    rig: int = 0  # as `rig_checksum` gave it, or 0 if that was not noted


@dataclass(frozen=True, eq=False)
class KeyedStep:
    uid: int
    motions: list[dict[str, Any]]
    is_pushed: bool = False  # into the NLA

    @cached_property
    def basis(self) -> Basis:
        return Basis(**self.motions[0]["basis"])

    @property
    def start(self) -> int:
        return int(self.motions[0]["start"])

    @property
    def end(self) -> int:
        return int(self.motions[-1]["end"])

    @property
    def done(self) -> int:
        """Where it would have ended, had the next step not taken over."""
        return int(self.basis.exits["end"])

    @property
    def events(self) -> dict[str, int]:
        found = ((name, motion) for motion in self.motions for name in ("grasp", "release") if name in motion)
        return {name: motion[name]["frame"] for name, motion in found if motion[name]["frame"] <= motion["end"]}

    @property
    def footfalls(self) -> tuple[Footprint, ...]:
        return tuple(step for motion in self.motions for step in footprints.steps_of(motion))

    @cached_property
    def course(self) -> list[list[float]]:
        """Rows of a frame and the hips' place, as it was planned."""
        return [row for motion in self.motions for row in motion["course"] if row[0] <= motion["end"]]

    @property
    def girth(self) -> float:
        return float(max(motion["girth"] for motion in self.motions))

    @property
    def size(self) -> float:
        """Blender units in what is a metre to an adult."""
        return float(self.motions[0]["size"])


def of(performer: Any) -> dict[int, KeyedStep]:
    """By uid, in the order of time."""
    take, grouped = records.active(performer), dict[int, list[dict[str, Any]]]()
    in_take = {motion.get("step") for motion in records.record_of(take).motions} if take else set()
    for motion in records.motions(performer):
        if "basis" in motion:
            grouped[motion["step"]] = [motion]
        elif motion.get("step") in grouped:
            grouped[motion["step"]].append(motion)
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
        if lacking := [m["basis"] for m in record.motions if "basis" in m and "rig" not in m["basis"]]:
            for basis in lacking:
                basis["rig"] = rig_checksum(performer)
            records.save(take, record)


def loose(performer: Any) -> list[dict[str, Any]]:
    """The motions that belong to no step, as those of a script's single calls do."""
    return [m for m in records.motions(performer) if "step" not in m and m["kind"] not in records.PATCHES]


def claim(performer: Any, uid: int, first: int, last: float = float("inf")) -> KeyedStep:
    """Give a step the motions that start in a range. It has no basis yet."""
    take = records.active(performer)
    record = records.record_of(take)
    own = [m for m in record.motions if first <= m["start"] < last and m["kind"] not in records.PATCHES]
    for motion in own:
        motion["step"] = uid
        motion.pop("basis", None)
    records.save(take, record)
    return KeyedStep(uid, own)


def found_on(performer: Any, claimed: KeyedStep, basis: Basis) -> None:
    take = records.active(performer)
    record = records.record_of(take)
    record.motions[record.motions.index(claimed.motions[0])]["basis"] = vars(basis)
    records.save(take, record)
