"""Say what a planned motion may touch: whatever its resting poses touch, and the anchors of its contacts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..body.contacts import FLESH_GIVE, PELVIS, Contact, fleshy_joints, planted_joints, touched_part, touching_part
from ..body.space import SOLE_GIVE, BodySpace
from ..body.stance import SOLES
from ..geometry.rotations import length
from ..progress import Progress
from .motion import Motion
from .scan import Hit, Scan
from .stretch import MotionStretch
from .tolerances import SEAT_SINK, SOLE_DEPTH, STRICT

BEARING_DEPTH = 0.004  # metres in an adult that skin may sink where it bears weight, as a walking foot's does (tuned)
FIRST_STEP = 0.3  # metres in an adult after which a foot has left whatever it started in (tuned)
# Metres in an adult by which the spheres of flesh may overlap a seat. A bent hip's skin shrinks from them (tuned).
FOLDED_OVERLAP = 0.1
TOUCH_RANGE = 0.03  # metres in an adult from a contact's place, within which the joint is making that contact (tuned)
TOUCH_TIME = 0.5  # seconds before and after a contact in which that may be so (tuned)


@dataclass(frozen=True, eq=False)
class Allowances:
    """The rules by which a motion is verified against the scenery in which a space has measured its resting poses."""

    space: BodySpace
    motion: Motion
    is_of_movers: bool = False  # the space is among the movers as they are at the start, and only they are tested

    def scan(self, stretch: MotionStretch, progress: Progress) -> Scan:
        """Return the scan of a stretch. What it finds may still be excused."""
        space, allowed = self.space, self.space.allowed_contacts
        by_skin_alone = np.zeros(len(allowed.unchecked), bool)
        by_skin_alone[SOLES + space.body.low_joints] = space.takes_steps
        # Planted feet are not scanned, unless they have moved all the same.
        moved = [sole for sole in self._planted if self._has_moved(stretch.poses, sole).any()]
        unchecked = allowed.unchecked.copy()
        unchecked[moved], by_skin_alone[moved] = False, True
        gaps = np.full(len(allowed.pair_gaps), -np.inf) if self.is_of_movers else allowed.pair_gaps
        ground_depths = self._depths.copy()
        ground_depths[space.body.low_joints] = SOLE_GIVE * space.size
        allowed = allowed._replace(unchecked=unchecked, pair_gaps=gaps)
        return Scan(stretch, allowed, self._depths, ground_depths, by_skin_alone, progress, int(self.is_of_movers))

    def excuses(self, hit: Hit) -> bool:
        """Tell whether a hit is no more than a resting pose or a contact explains."""
        size, skeleton = self.space.size, self.space.body.skeleton
        if hit.obstacle is None:
            return hit.depth < FLESH_GIVE * size and any(
                contact.anchor.kind == "body" and other in touched_part(skeleton, contact.anchor)
                for own, other in ((hit.joint, hit.other), (hit.other, hit.joint))
                for contact in self._contacts_made(hit, own)
            )
        if self._is_borne(hit):
            return True
        made = [contact for contact in self._contacts_made(hit, hit.joint) if contact.anchor.kind == "scenery"]
        if not hit.is_skin:
            return bool(made)
        if hit.joint in self._planted and not self._has_moved(hit.pose, hit.joint):
            return True
        is_pressed = hit.depth < BEARING_DEPTH * size and any(contact.bears_weight for contact in made)
        return is_pressed or hit.excess <= self._resting_excess(hit)

    def _is_borne(self, hit: Hit) -> bool:
        """Tell whether a hit is no more than sitting or lying explains.

        Flesh sinks into the seat itself. The rest of a seated body is close to things, so its skin alone is judged.
        """
        seats = [one for one in self.motion.contacts if one.joint == PELVIS and one.overlaps(hit.key, hit.key)]
        if not seats or hit.prop:
            return False
        sinks = hit.joint in fleshy_joints(self.space.body.skeleton) and any(
            seat.anchor.name == hit.obstacle for seat in seats
        )
        spheres = FOLDED_OVERLAP if sinks else STRICT.bulge
        return hit.depth < (SEAT_SINK * sinks if hit.is_skin else spheres) * self.space.size

    @cached_property
    def _depths(self) -> Floats:
        """Return the metres that each joint's skin may sink into anything."""
        depths = np.full(len(self.space.start_frames), STRICT.skin_depth)
        depths[SOLES] = BEARING_DEPTH if self.space.takes_steps else SOLE_DEPTH
        return self.space.size * depths

    @cached_property
    def _planted(self) -> list[int]:
        """Return the joints of the feet that the space takes to stand still."""
        unchecked = self.space.allowed_contacts.unchecked
        planted = planted_joints(self.space.stance_contacts, len(unchecked)) & unchecked
        return [sole for sole in SOLES if planted[sole]]

    def _has_moved(self, frames: Floats, joint: int) -> Bools:
        """Tell for each of some poses whether a joint has left its place in the start pose."""
        return (
            length(frames[..., joint, :, 3] - self.space.start_frames[joint, :, 3]) > STRICT.spacing * self.space.size
        )

    def _contacts_made(self, hit: Hit, joint: int) -> list[Contact]:
        """Return the contacts that a joint's part of the body is making at the time of a hit, or is just about to."""
        if hit.prop:
            return []
        spare, part = TOUCH_TIME / self.motion.interval, touching_part(self.space.body.skeleton, joint)
        return [
            contact
            for contact in self.motion.contacts
            if contact.joint in part
            and contact.place is not None
            and contact.overlaps(hit.key - spare, hit.key + spare)
            and contact.misses(hit.pose[None], np.array([hit.key]))[0] < TOUCH_RANGE * self.space.size
        ]

    @cached_property
    def _resting_depths(self) -> Floats:
        """Return the metres that each joint's skin is in the scenery in the space's resting poses."""
        body, depths = self.space.body, np.zeros(len(self.space.start_frames))
        gaps = self.space.allowed_contacts.resting_gaps[..., 3].min(axis=0)
        touching = body.spheres.links[body.spheres.is_leaf & (gaps < STRICT.bulge * self.space.size), 0]
        probes = np.flatnonzero(np.isin(body.probe_joints, touching))
        found = body.skin_depths(self.space.tree, self.space.resting, probes)[0]
        np.maximum.at(depths, body.probe_joints[probes], found.max(axis=0))
        return depths

    def _resting_excess(self, hit: Hit) -> float:
        """Return the metres by which skin may be deeper than usual, because its part rests inside something.

        Such a part shifts as it leaves, so any of its skin may be as deep. A walking foot may only near its start.
        """
        space, size, depth = self.space, self.space.size, float(self._resting_depths[hit.joint])
        if self.is_of_movers or not (space.takes_steps and hit.joint in SOLES):
            return depth
        move = (hit.pose - space.start_frames)[hit.joint, :, 3]
        # A buried toe measures as shallow, and so seems to go deeper as it comes straight up.
        is_sunk = self._resting_depths[touching_part(space.body.skeleton, hit.joint)].max() > STRICT.skin_depth * size
        rises = length(move[:2]) < STRICT.spacing * size and 0 < move[2] < SOLE_DEPTH * size
        allowed = depth if length(move) < FIRST_STEP * size else 0.0
        return max(allowed, (SOLE_DEPTH - BEARING_DEPTH) * size) if is_sunk and rises else allowed
