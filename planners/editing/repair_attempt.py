"""Make one attempt to remove some collisions from one stretch of a motion.

The attempt lays an offset layer over the stretch, searches it for a rough way round the obstacle, optimises a spline
from that, and checks the result.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, runs
from ..body.contacts import Contact
from ..body.roles import SIDES
from ..body.stance import FEET
from ..geometry.rotations import length
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from ..motion.slips import first_slip
from ..progress import Progress
from .escapes import sample_escapes
from .footfalls import CONTACT_HEIGHT, SoleTrack
from .motion_in_scene import Fault, IntendedContact, MotionInScene
from .offset_layer import OffsetLayer, keeps_feet
from .offset_optimiser import JointGoal, OffsetOptimiser, SplineSettings
from .penetration import RESTING_SPEED, penetrations
from .proximity_query import ProximityQuery
from .required_clearance import ClearanceTest, RequiredClearance
from .timed_search import search_offsets

FAULT_PADDING = 0.12  # seconds in an adult by which a fault is taken to last longer at each end (tuned)
PADDING_PER_METRE = 0.35  # seconds in an adult that are checked closely round a fault, for each metre of radius (tuned)
PIN_WEIGHT = 80.0  # weight of a metre that a pinned joint moves, against a metre of offset (tuned)
PIN_TOLERANCE = 0.005  # metres in an adult from which a pinned joint is too far off to be put back (tuned)


class AttemptSettings(NamedTuple):
    """How much one attempt may change, and how hard it searches."""

    scope: int  # how much of the body is freed, as `CollisionFixer._free_groups` says
    lead: float  # seconds in an adult before and after the fault, over which the motion may change
    samples: int  # samples in each round of the search for escapes; with none, the limb is only pushed out
    radius: float  # metres in an adult by which an escape may move the skin


@dataclass(frozen=True, eq=False)
class RepairAttempt:
    """A motion in its present state of repair, on which corrections are tried without changing it."""

    motion: MotionInScene
    faults: list[Fault]  # all the collisions that the motion has
    free_ends: tuple[bool, bool]
    progress: Progress

    def solutions(
        self, limb: str, faults: list[Fault], groups: list[str], attempt: AttemptSettings, rng: np.random.Generator
    ) -> Iterator[tuple[int, Floats]]:
        """Yield the first key and the verified frames of a corrected stretch, if the attempt finds one.

        `faults` are the collisions to remove, and `groups` the coordinates that are free.
        """
        motion = self.motion
        lead = motion.keys_in(attempt.lead)
        low, high = _extent(faults)
        moved = OffsetLayer.of(motion, np.arange(2.0), groups).moved
        first, last = self._stretch(limb, faults, moved, lead)
        ends = self.free_ends[0] and low < lead / 2, self.free_ends[1] and motion.last - high < lead / 2
        proximity = ProximityQuery(motion, first, last, moved, attempt.radius * motion.size)
        layer = OffsetLayer.of(motion, self._moments(proximity, faults), groups)
        ignored = [contact for contact in motion.intended if contact.first <= last and contact.last >= first]
        ignored += self._other_faults(faults, first, last)
        clearance = self._clearance(layer, proximity, faults, ignored)
        pins = self.pins(limb, first, last, attempt.scope < 2, faults)
        given = motion.at(layer.keys)
        pins = [pin for pin in pins if moved[pin.joint]]
        goals = [JointGoal(pin.joint, given[:, pin.joint], PIN_WEIGHT * pin.during(layer.keys)) for pin in pins]
        guess = None
        if attempt.samples:
            guess = self._search(clearance, faults, goals, ends, attempt, rng)
            if guess is None and not (goals and attempt.scope):  # a pinned hand may leave its elbow some freedom
                return
        offsets = OffsetOptimiser(layer, ends, goals, clearance, self._spline(layer)).solve(guess, self.progress)
        frames = self._with_constraints_met(layer.applied(offsets), first, pins)
        if frames is not None and self._is_clear(first, frames, moved, ignored):
            yield first, frames

    def _stretch(self, limb: str, faults: list[Fault], moved: Bools, lead: int) -> tuple[int, int]:
        """Return the first and the last key that may change, which are `lead` keys from the faults."""
        low, high = _extent(faults)
        return max(low - lead, 0), min(high + lead, self.motion.last)

    def _moments(self, proximity: ProximityQuery, faults: list[Fault]) -> Floats:
        """Return the fractional keys at which a stretch is corrected."""
        return proximity.moments

    def _clearance(
        self, layer: OffsetLayer, proximity: ProximityQuery, faults: list[Fault], ignored: Sequence[IntendedContact]
    ) -> ClearanceTest:
        """Return the gaps that a layer must keep."""
        return RequiredClearance.of(layer, proximity, self._padded(faults), ignored)

    def _spline(self, layer: OffsetLayer) -> SplineSettings:
        """Return the settings of the spline that is laid on a layer."""
        return SplineSettings()

    def _search(
        self,
        clearance: ClearanceTest,
        faults: list[Fault],
        goals: list[JointGoal],
        ends: tuple[bool, bool],
        attempt: AttemptSettings,
        rng: np.random.Generator,
    ) -> Floats | None:
        """Return rough (moments, offsets) that go round the faults, or None. `ends` tells which ends are free."""
        keys, (low, high) = clearance.layer.keys, _extent(faults)
        is_fixed = np.any([0 * keys, *(goal.weights for goal in goals)], axis=0)
        is_fixed[[0, -1]] |= np.logical_not(ends)
        # An arm that is held out of the way meets the same thing a little earlier or later.
        around = self.motion.keys_in(PADDING_PER_METRE * attempt.radius)
        is_tight = (low - around <= keys) & (keys <= high + around)
        tight = np.flatnonzero(is_tight)
        escapes = sample_escapes(clearance, tight, attempt.samples, attempt.radius, rng, self.progress)
        return search_offsets(clearance, escapes, is_fixed, is_tight, self.progress)

    def _is_clear(self, first: int, frames: Floats, moved: Bools, ignored: Sequence[IntendedContact]) -> bool:
        """Tell whether the `moved` joints hit nothing if the motion has some frames from the key `first` on."""
        motion, last = self.motion, first + len(frames) - 1
        before = motion.frames[first : last + 1].copy()
        motion.frames[first : last + 1] = frames
        try:
            watched = moved | moved[0]
            return not penetrations(replace(motion, intended=tuple(ignored)), first, last, watched, self.progress)
        finally:
            motion.frames[first : last + 1] = before

    def _padded(self, faults: list[Fault]) -> list[IntendedContact]:
        """Return some faults as contacts of their whole limbs, which last a little longer."""
        return [fault.as_contact(self.motion.limbs, self.motion.keys_in(FAULT_PADDING)) for fault in faults]

    def _other_faults(self, faults: list[Fault], first: int, last: int) -> Iterable[IntendedContact]:
        """Yield, as contacts to ignore, the faults between two keys other than those that are to be removed."""
        targets = self._padded(faults)
        for fault in self.faults:
            if fault.first <= last and fault.last >= first:
                contact = fault.as_contact(self.motion.limbs, self.motion.keys_in(FAULT_PADDING))
                own = [one for one in targets if _is_alike(one, contact) and one.first <= fault.last]
                own = [one for one in own if fault.first <= one.last]
                if not own:
                    yield contact
                    continue
                if (earliest := min(one.first for one in own)) > contact.first:
                    yield replace(contact, last=earliest)
                if (latest := max(one.last for one in own)) < contact.last:
                    yield replace(contact, first=latest)

    def pins(
        self, limb: str, first: int, last: int, pins_resting_hands: bool, faults: Collection[Fault] = ()
    ) -> list[Contact]:
        """Return the pins between two keys: the motion's own, and the limb's foot while it stands.

        With `pins_resting_hands`, a hand is pinned too while it rests on the scenery, unless it has one of the
        `faults`.
        """
        motion, skeleton = self.motion, self.motion.body.skeleton
        pins = [pin for pin in motion.contacts if pin.first <= last and pin.last >= first]
        frames = motion.frames[first : last + 1]
        if last == first:
            return pins
        is_still = length(np.gradient(frames[..., 3], axis=0)) < RESTING_SPEED * motion.size**0.5 * motion.interval
        if limb.startswith("leg"):
            foot = FEET[SIDES.index(limb[-1])]
            stands = is_still[:, foot] | (
                SoleTrack.of(motion, foot, frames).height < 0.5 * CONTACT_HEIGHT * motion.size
            )
            pins += [Contact(foot, first + a, first + b) for a, b in runs(stands, 2)]
        for hand in skeleton.named("hand") if pins_resting_hands else ():
            if all(skeleton.without_digits[fault.joint] != hand for fault in faults):
                proximity = ProximityQuery(motion, first, last, skeleton.without_digits == hand)
                touches = np.isin(
                    np.arange(len(frames)), proximity.scenery_contacts(motion.world.static, frames, 0.0).pose
                )
                pins += [Contact(hand, first + a, first + b) for a, b in runs(touches & is_still[:, hand], 2)]
        return pins

    def _with_constraints_met(self, frames: Floats, first: int, pins: list[Contact]) -> Floats | None:
        """Return the frames with each pin and each load held exactly, or None if they are too far off for that."""
        motion = self.motion
        keys = first + np.arange(len(frames))
        given = motion.frames[keys]
        is_changed = (frames != motion.frames[keys]).any(axis=(1, 2, 3))
        skeleton, holds = motion.body.skeleton, motion.body.holds
        changed, when = frames[is_changed], keys[is_changed]
        pins = [pin.placed_as_in(motion.frames) for pin in pins]
        if any((pin.misses(changed, when)[pin.during(when)] > PIN_TOLERANCE * motion.size).any() for pin in pins):
            return None
        if len(when):
            frames[is_changed] = with_contacts_met(skeleton, changed, [*pins, *holds], when)
        slips = (first_slip(skeleton, Motion(one, skeleton.parents, motion.interval, holds)) for one in (frames, given))
        is_held = next(slips) is None or next(slips) is not None  # a hold that slipped already is not this edit's fault
        return frames if is_held and keeps_feet(given, frames, motion.size) else None


def _extent(faults: list[Fault]) -> tuple[int, int]:
    """Return the first and the last key of some faults."""
    return min(fault.first for fault in faults), max(fault.last for fault in faults)


def _is_alike(a: IntendedContact, b: IntendedContact) -> bool:
    """Tell whether two contacts are between the same parties, at whatever time."""
    return np.array_equal(a.joints, b.joints) and np.array_equal(a.other, b.other)
