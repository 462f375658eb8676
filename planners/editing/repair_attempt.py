"""Make one attempt to remove some collisions from one stretch of a motion.

The attempt lays an offset layer over the stretch, searches it for a rough way round the obstacle, optimises a spline
from that, and checks the result.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, runs
from ..body import load
from ..body.contacts import Contact
from ..body.roles import SIDES
from ..body.stance import FEET
from ..geometry.rotations import length
from ..progress import Progress
from .escapes import sample_escapes
from .footfalls import CONTACT_HEIGHT, SoleTrack
from .motion_in_scene import Fault, IntendedContact, MotionInScene
from .offset_layer import OffsetLayer, keeps_feet, with_joint_at
from .offset_optimiser import JointGoal, OffsetOptimiser
from .penetration import RESTING_SPEED, penetrations
from .proximity_query import ProximityQuery
from .required_clearance import RequiredClearance
from .timed_search import search_offsets

FAULT_PADDING = 0.12  # seconds in an adult by which a fault is taken to last longer at each end (tuned)
PADDING_PER_METRE = 0.35  # seconds in an adult that are checked closely round a fault, for each metre of radius (tuned)
PIN_WEIGHT = 80.0  # weight of a metre that a pinned joint moves, against a metre of offset (tuned)
PIN_TOLERANCE = 0.005  # metres in an adult from which a pinned joint is too far off to be put back (tuned)


class AttemptSettings(NamedTuple):
    """How much one attempt may change, and how hard it searches."""

    scope: int  # 0 frees the limb, 1 also the spine and the clavicle, and 2 also the pelvis if the trunk is hit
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
        padding = motion.keys_in(FAULT_PADDING)
        low = min(fault.first for fault in faults)
        high = max(fault.last for fault in faults)
        first = max(low - lead, 0)
        last = min(high + lead, motion.last)
        ends = self.free_ends[0] and low < lead / 2, self.free_ends[1] and motion.last - high < lead / 2
        moved = OffsetLayer.of(motion, np.arange(first, first + 2.0), groups).moved
        proximity = ProximityQuery(motion, first, last, moved, attempt.radius * motion.size)
        layer = OffsetLayer.of(motion, proximity.moments, groups)
        targets = [fault.as_contact(motion.limbs, padding) for fault in faults]
        ignored = [contact for contact in motion.intended if contact.first <= last and contact.last >= first]
        ignored += self._other_faults(targets, first, last)
        clearance = RequiredClearance.of(layer, proximity, targets, ignored)
        pins = self.pins(limb, first, last, attempt.scope < 2, faults)
        given = motion.at(layer.keys)
        pins = [pin for pin in pins if moved[pin.joint]]
        goals = [JointGoal(pin.joint, given[:, pin.joint], PIN_WEIGHT * _during(layer.keys, pin)) for pin in pins]
        guess = None
        if attempt.samples:
            is_fixed = np.any([0 * layer.keys, *(goal.weights for goal in goals)], axis=0)
            is_fixed[[0, -1]] |= np.logical_not(ends)
            # An arm that is held out of the way meets the same thing a little earlier or later.
            around = motion.keys_in(PADDING_PER_METRE * attempt.radius)
            is_tight = (low - around <= layer.keys) & (layer.keys <= high + around)
            escapes = sample_escapes(
                clearance, np.flatnonzero(is_tight), attempt.samples, attempt.radius, rng, self.progress
            )
            guess = search_offsets(clearance, escapes, is_fixed, is_tight, self.progress)
            if guess is None and not (goals and attempt.scope):  # a pinned hand may leave its elbow some freedom
                return
        corrected = layer.applied(OffsetOptimiser(layer, ends, goals, clearance).solve(guess, self.progress))
        if (frames := self._with_constraints_met(corrected, first, pins)) is None:
            return
        before = motion.frames[first : last + 1].copy()
        motion.frames[first : last + 1] = frames
        try:
            watched = moved | moved[0]
            left = penetrations(replace(motion, intended=tuple(ignored)), first, last, watched, self.progress)
        finally:
            motion.frames[first : last + 1] = before
        if not left:
            yield first, frames

    def _other_faults(self, targets: list[IntendedContact], first: int, last: int) -> Iterator[IntendedContact]:
        """Yield, as contacts to ignore, the faults between two keys that this attempt is not meant to remove."""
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
        for pin in pins:
            if (own := _during(keys, pin) & is_changed).any():
                if length((frames - given)[own, pin.joint, :, 3]).max() > PIN_TOLERANCE * motion.size:
                    return None
                frames[own] = with_joint_at(motion, frames[own], pin.joint, given[own, pin.joint])
        skeleton, loads = motion.body.skeleton, motion.body.loads
        frames[is_changed] = (
            load.with_closed_chains(skeleton, loads, frames[is_changed]) if is_changed.any() else frames[:0]
        )
        return frames if load.are_held(skeleton, loads, frames) and keeps_feet(given, frames, motion.size) else None


def _during(keys: Floats, span: Contact | IntendedContact) -> Bools:
    return (span.first <= keys) & (keys <= span.last)


def _is_alike(a: IntendedContact, b: IntendedContact) -> bool:
    """Tell whether two contacts are between the same parties, at whatever time."""
    return np.array_equal(a.joints, b.joints) and np.array_equal(a.other, b.other)
