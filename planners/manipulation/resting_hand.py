"""Let a free hand come to rest on a knee or a table well before a movement ends, and stay there as the next begins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..arrays import Floats
from ..body.contacts import Contact
from ..body.skeleton import Skeleton
from ..body.space import BodySpace
from ..motion.contact_ik import with_contacts_met
from ..motion.motion import Motion
from .dwell import Dwell

RESTING_SHARE = 0.25  # of a movement's keys for which such a hand rests (tuned)
EASING_SHARE = 0.45  # of them in which it gets there, or leaves (tuned)


@dataclass(frozen=True, eq=False)
class RestingHands:
    """The contacts of the hands that rest as a movement begins, and of those that rest as it ends."""

    at_start: Sequence[Contact] = ()
    at_end: Sequence[Contact] = ()

    def __bool__(self) -> bool:
        return bool(self.at_start or self.at_end)

    def allowed_in(self, space: BodySpace) -> BodySpace:
        """Return a space in which those hands may touch what they rest on. A forearm may lie along the thigh too."""
        contacts, parents = [*self.at_start, *self.at_end], space.body.skeleton.parents
        forearms = [replace(one, joint=parents[parents[one.joint]]) for one in contacts if one.anchor.kind == "body"]
        return space.allowing(contacts + forearms) if contacts else space

    def laid_on(self, skeleton: Skeleton, frames: Floats) -> tuple[Floats, tuple[Contact, ...]]:
        """Return a movement's frames with those hands kept in place for a while, and their timed contacts."""
        last = len(frames) - 1
        timed = []
        for contact in (*self.at_start, *self.at_end):
            is_at_start, keys = contact in self.at_start, round(RESTING_SHARE * last)
            if contact.anchor.kind == "scenery":
                # The hand keeps to its planned path, since a short cut would go through the table's edge.
                side = skeleton.names[contact.joint][-1]
                dwell = Dwell((side,), keys, is_at_start).within_reach(skeleton, frames)
                frames, keys = dwell.of_hands(skeleton, frames), dwell.keys
            first = 0 if is_at_start else last - keys
            timed.append(replace(contact, first=first, last=first + keys))
        return with_contacts_met(skeleton, frames, timed, easing=EASING_SHARE * last), tuple(timed)


def still_resting(motion: Motion) -> list[Contact]:
    """Return the contacts of the hands that have come to rest during a motion, and are there at its end."""
    last = len(motion.frames) - 1
    return [contact for contact in motion.contacts if 0 < contact.first < contact.last == last]
