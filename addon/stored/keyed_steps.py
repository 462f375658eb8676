"""Find the motions that a take has for each step of the shot.

They are read from the take's record, so they can never disagree with the keys. Each motion of a step has the step's
uid, and the first one also has the step's `Basis`. This module imports no numpy.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

from bpy.types import Object

from ...planners.body.limits import JointLimits
from ..results import Footprint
from . import body_marks, footprints, records, settings
from .motion_records import Basis, MotionRecord

CLOSING = -1  # stands in place of a step's uid for the wait until the shot ends


@dataclass(frozen=True, eq=False)
class KeyedStep:
    """The motions that were planned and keyed for one step of the shot, in the order of time."""

    uid: int
    motions: list[MotionRecord]
    is_fixed: bool = False  # it is in an NLA strip that cannot be planned in: see `records.liftable`

    @property
    def basis(self) -> Basis:
        """The state of the shot and the scene in which the step was planned."""
        basis = self.motions[0].basis
        assert basis is not None, "The step has been given its motions, but not yet its basis."
        return basis

    @property
    def start(self) -> int:
        return int(self.motions[0].start)

    @property
    def onset(self) -> int:
        """The frame from which its length counts, which is after any wait for its Start or for another character."""
        return int(next((motion.start for motion in self.motions if motion.kind != records.LINGERING), self.start))

    @property
    def end(self) -> int:
        return int(self.motions[-1].end)

    @property
    def done(self) -> int:
        """The frame on which the step would have ended, had the next step not taken over."""
        return int(self.basis.exits.end)

    @property
    def events(self) -> dict[str, int]:
        """The frames of the step's events by their names, such as "grasp" and "seated"."""
        return {name: frame for motion in self.motions for name, frame in motion.events.items()}

    def lets_go(self, token: str) -> bool:
        """Tell whether the hold that has a token ends in this step. A chair's does so with no event."""
        releasing = (m for m in self.motions if m.release and m.release.token == token)
        return any("release" in m.events or (m.grasp and m.grasp.slides) for m in releasing)

    @property
    def footfalls(self) -> tuple[Footprint, ...]:
        """The footprints on which the step's walks land."""
        return tuple(step for motion in self.motions for step in footprints.steps_of(motion))

    @cached_property
    def course(self) -> list[list[float]]:
        """The performer's rough path as it was planned: rows of a frame and the x, y and z of the hips in the world."""
        return [row for motion in self.motions for row in motion.course or () if row[0] <= motion.end]

    @property
    def girth(self) -> float:
        """The distance from the course within which all of the performer lies, in Blender units."""
        return float(max(motion.girth or 0 for motion in self.motions))

    @property
    def size(self) -> float:
        """The length, in Blender units, that is to this performer what a metre is to an adult."""
        return float(self.motions[0].size or 0)


def of(performer: Object) -> dict[int, KeyedStep]:
    """Return a performer's keyed steps by their uids, in the order of time."""
    take = records.plannable(performer)
    grouped: dict[int, list[MotionRecord]] = {}
    in_take = {motion.step for motion in records.record_of(take).motions} if take else set()
    for motion in records.motions(performer):
        if motion.step is not None and motion.basis is not None:
            grouped[motion.step] = [motion]
        elif motion.step in grouped:
            grouped[motion.step].append(motion)
    return {uid: KeyedStep(uid, motions, uid not in in_take) for uid, motions in grouped.items()}


def rig_checksum(performer: Object) -> int:
    """Return a checksum of a character's joint limits, bone map, controls and marked body parts.

    Limits that have their defaults are left out, so that a release with other defaults outdates no step.
    """
    stored = settings.of(performer)
    limits = sorted(_rounded(settings.joint_limits(performer)) - _rounded(JointLimits()))
    tables = map(settings.named_bones, (stored.bones, stored.controls))
    return zlib.crc32(repr((limits, *tables, *body_marks.summary(performer))).encode())


def _rounded(limits: JointLimits) -> set[tuple[str, float, float]]:
    """Return each limit's name and ends, rounded so that it does not matter whether Blender has stored them."""
    return {(name, round(low, 4), round(high, 4)) for name, (low, high) in vars(limits).items()}


def add_missing_rig_checksums(performer: Object) -> None:
    """Give the rig's present checksum to each step that has none, as those of a record before version 4 do not."""
    if (take := records.plannable(performer)) and take.is_editable:
        record = records.record_of(take)
        lacking = [(m, m.basis) for m in record.motions if m.basis and not m.basis.rig and m.step != CLOSING]
        for motion, basis in lacking:
            motion.basis = replace(basis, rig=rig_checksum(performer))
        if lacking:
            records.save(take, record)


def motions_outside_steps(performer: Object) -> list[MotionRecord]:
    """Return the motions that belong to no step, such as those of a script's single calls. Patches are left out."""
    return [m for m in records.motions(performer) if m.step is None and m.kind not in records.PATCHES]


def assign_motions(performer: Object, uid: int, first: int, last: float = float("inf")) -> KeyedStep:
    """Assign to a step the motions that start from frame `first` and before `last`. The step has no basis yet."""
    take = records.take_of(performer)
    record = records.record_of(take)
    own = [m for m in record.motions if first <= m.start < last and m.kind not in records.PATCHES]
    for motion in own:
        motion.step = uid
        motion.basis = None
    records.save(take, record)
    return KeyedStep(uid, own)


def store_basis(performer: Object, step: KeyedStep, basis: Basis) -> None:
    """Store the basis of a step to which `assign_motions` has assigned its motions."""
    take = records.take_of(performer)
    record = records.record_of(take)
    record.motions[record.motions.index(step.motions[0])].basis = basis
    records.save(take, record)
