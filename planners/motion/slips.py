"""Find where a motion fails to keep one of its contacts."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.contacts import PELVIS, Contact
from ..body.load import EXTRA_TILT, MAX_TILT
from ..body.roles import in_words
from ..body.skeleton import Skeleton
from ..geometry import rotations
from .collision_report import Collision
from .motion import Motion

MAX_SLIP = 0.002  # metres in an adult by which a joint may be off its place (tuned)
MAX_TWIST = np.radians(6)  # by which it may be turned on its place (tuned)
SEAT_SLIP = 0.05  # metres in an adult by which a pelvis may shift as it rocks on its seat (tuned)


@dataclass(frozen=True, eq=False)
class Slip(Collision):
    """A fault in which a joint leaves the place of its contact by `depth` metres, or lets a load tip."""

    contact: Contact

    @property
    def in_words(self) -> str:
        return f"the {self.part} would {'lose its hold' if self.contact.anchor.kind == 'prop' else 'slip'}"


def first_slip(skeleton: Skeleton, motion: Motion) -> Slip | None:
    """Return the fault of the first key on which a motion does not meet one of its contacts, or None."""
    slips = (_slip_of(skeleton, motion, one) for one in motion.contacts if one.overlaps(0, len(motion.frames) - 1))
    return min(filter(None, slips), key=lambda slip: slip.time, default=None)


def _slip_of(skeleton: Skeleton, motion: Motion, contact: Contact) -> Slip | None:
    """Return the first fault of one contact. The start pose is given, so a joint may stay as far off as it is there."""
    keys = np.arange(max(contact.first, 0), min(contact.last + 1, len(motion.frames)))
    frames = motion.frames[keys[0] : keys[-1] + 1]
    own, wanted = frames[:, contact.joint], contact.wanted(frames, keys)
    misses = rotations.length((wanted - own)[..., 3])

    def beyond(errors: Floats, limit: float) -> Floats:
        return errors > limit + errors[0] * (keys[0] == 0)

    if contact.joint == PELVIS:
        is_off = beyond(misses, SEAT_SLIP * skeleton.size)
    else:
        twists = rotations.length(rotations.to_vector(rotations.transposed(own[..., :3]) @ wanted[..., :3]))
        is_off = beyond(misses, MAX_SLIP * skeleton.size) | beyond(twists, MAX_TWIST)
    if contact.anchor.load:
        tilts = contact.anchor.load.tilts(skeleton, frames)
        is_off |= tilts > max(MAX_TILT, tilts[0] + EXTRA_TILT)
    if not is_off.any():
        return None
    i = int(is_off.argmax())
    part = in_words(skeleton.names[contact.joint])
    return Slip(float(keys[i] * motion.interval), contact.joint, part, None, float(misses[i]), own[i, :, 3], contact)
