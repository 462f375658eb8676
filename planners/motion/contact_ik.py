"""Move the limbs of a motion so that it meets its contacts, each by the least change of its arm or its leg."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..body.arm_ik import put_hand
from ..body.contacts import Contact, touching_part
from ..body.leg_ik import put_foot
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET, whole_leg
from ..geometry import rotations
from .timing import minimum_jerk

ROUNDING = 1e-9  # the greatest difference between two frames that count as the same


def with_contacts_met(
    skeleton: Skeleton,
    frames: Floats,
    contacts: Sequence[Contact],
    keys: Ints | None = None,
    easing: float = 0.0,
    righting: Floats | float = 0.0,
    flares: Floats | None = None,
) -> Floats:
    """Return (n, joints, 3, 4) poses with each hand and foot exactly on its contacts, as far as its limb reaches.

    The poses are those of some rising `keys`, or else of the keys from 0 on. The correction fades in over `easing` keys
    before a contact, and out after it. A load that the body alone carries is first placed between its hands, and is
    turned by the share `righting` of the way to upright if it must stay so. `flares` are as for `put_hand`.
    """
    keys = np.arange(len(frames)) if keys is None else keys
    placed = [one for one in contacts if one.place is not None and not one.anchor.load]
    for joint in sorted({one.joint for one in placed}):  # legs come first, since a hand may rest on one
        wanted = _eased_frames(frames, keys, [one for one in placed if one.joint == joint], easing)
        frames = _with_joint_at(skeleton, frames, joint, wanted, flares)
    for contact in contacts:
        load = contact.anchor.load
        if load and contact.joint == contact.anchor.joint and (len(load.sides) > 1 or np.any(righting)):
            is_held = contact.during(keys)[:, None, None]
            for side, hand in load.hands(load.between_hands(skeleton, frames, righting)).items():
                joint = skeleton.index[f"hand.{side}"]
                frames = _with_joint_at(skeleton, frames, joint, np.where(is_held, hand, frames[:, joint]), flares)
    return frames


def _eased_frames(frames: Floats, keys: Ints, contacts: Sequence[Contact], easing: float) -> Floats:
    """Return the (n, 3, 4) frames for the one joint of some contacts: on them, or eased toward them in between."""
    own = frames[:, contacts[0].joint]
    wanted, is_held = own.copy(), np.zeros(len(keys), bool)
    for contact in contacts:
        during = contact.during(keys)
        wanted[during] = contact.wanted(frames[during], keys[during])
        is_held |= during
    held, free = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    if not (easing and len(held) and len(free)):
        return wanted
    misses = rotations.compose(rotations.inverse(own[held]), wanted[held])
    misses = np.pad(np.hstack([rotations.to_vector(misses[..., :3]), misses[..., 3]]), ((1, 1), (0, 0)))
    times = np.concatenate([[-np.inf], keys[held], [np.inf]])
    before = np.searchsorted(held, free)  # the row of `misses` and `times` that comes before each free key
    # In a short gap one correction gives way to the next, so that neither is left over where the other holds.
    spans = np.minimum(easing, times[before + 1] - times[before])
    change = np.zeros((len(free), 6))
    for row in (before, before + 1):
        change += minimum_jerk(1 - np.abs(keys[free] - times[row]) / spans)[:, None] * misses[row]
    wanted[free] = rotations.compose(own[free], rotations.frame(rotations.from_vector(change[:, :3]), change[:, 3:]))
    return wanted


def _with_joint_at(skeleton: Skeleton, frames: Floats, joint: int, wanted: Floats, flares: Floats | None) -> Floats:
    """Return poses with a joint of a hand or a foot at (n, 3, 4) frames. No limb can move any other joint."""
    end = touching_part(skeleton, joint)[0]
    is_off = np.abs(wanted - frames[:, joint]).max(axis=(1, 2)) > ROUNDING
    if not len(off := np.flatnonzero(is_off if flares is None else is_off | (flares != 0))):
        return frames
    moved, some, wanted = frames.copy(), frames[off], wanted[off]
    if end != joint:
        wanted = rotations.compose(wanted, rotations.compose(rotations.inverse(some[:, joint]), some[:, end]))
    if end in FEET:
        moved[off[:, None], whole_leg(end)] = put_foot(some[:, whole_leg(end)], wanted)
    for side in SIDES:
        if end == skeleton.index[f"hand.{side}"]:
            moved[off] = put_hand(skeleton, some, side, wanted, None if flares is None else flares[off])
    return moved
