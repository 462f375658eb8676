"""Put the feet of a motion on their targets, and move its pelvis to suit (after Kovar, Schreiner and Gleicher, 2002).

Repair, In-Between and the clips all plant feet with this. Each says when a foot stands and where it should be.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from ..arrays import Bools, Floats, Ints
from ..body.contacts import PELVIS, Contact
from ..body.leg_ik import full_length, put_foot
from ..body.stance import FEET, whole_foot, whole_leg
from ..geometry.rotations import length
from ..motion.banded import BandedLeastSquares
from ..motion.timing import minimum_jerk

FIRM_WEIGHT = 1e4  # weight of a key that must be met, against the acceleration from key to key (tuned)
DECAY_TIME = 0.1  # seconds in an adult over which a change dies away where nothing holds it (tuned)
KNEE_WEIGHT = 3.0  # weight of keeping a standing leg's knee as it was, against that decay (tuned)
PELVIS_SMOOTHING = 0.25  # seconds in an adult over which the pelvis follows the feet (tuned)
PELVIS_FADE_TIME = 0.4  # seconds in an adult over which it stops following them toward a fixed key (tuned)
MAX_DROP = 0.25  # metres in an adult by which the pelvis sinks at most (tuned)
STRAIGHT_LEG = 0.985  # share of its length to which a leg may be drawn out; beyond it the knee's angle races (tuned)
LOCKED_LEG = 0.998  # share of its length that a leg keeps if it was given so (tuned)
SOFTENING = 0.1  # metres by which a still straighter leg shortens for each metre that its foot is moved (tuned)
NEGLIGIBLE_SHIFT = 2e-4  # metres in an adult; a smaller shift is dropped, so its key stays the same (tuned)

FootTargets = Mapping[int, Floats]
"""The (keys, 3, 4) frames that some feet should have, by joint. Toes may be given too, for their rotation alone."""


@dataclass(frozen=True, eq=False)
class FootSolver:
    """The timing and the contacts of one motion, by which changes to its feet are made smooth and are carried out.

    The pelvis follows the feet, unless it has a contact itself. It always sinks as far as the legs need.
    """

    size: float  # the body's `Skeleton.size`
    interval: float  # seconds between keys
    fixed: Bools  # the keys that must stay as they are
    contacts: tuple[Contact, ...]  # a foot stands during those of its own that bear weight

    def keys_in(self, seconds: float) -> float:
        """Return the fractional number of keys that some seconds in an adult take."""
        return float(seconds * self.size**0.5 / self.interval)

    @cached_property
    def _from_fixed(self) -> Floats:
        """Return how many keys each key is from the nearest fixed one."""
        return np.asarray(distance_transform_edt(~self.fixed)) if self.fixed.any() else np.full(len(self.fixed), np.inf)

    def freedom(self, seconds: float) -> Floats:
        """Return how much each key may change: 0 if it is fixed, and 1 from some seconds in an adult away."""
        return minimum_jerk(self._from_fixed / self.keys_in(seconds))

    def carried(
        self,
        keys: Ints,
        changes: ArrayLike,
        weights: ArrayLike,
        seconds: float = DECAY_TIME,
        least: ArrayLike = -np.inf,
    ) -> Floats:
        """Return a smooth change for every key, given the weighted changes that are wanted on some.

        Elsewhere it dies away over some seconds in an adult. It is zero on fixed keys, and never below `least`.
        """
        count, decay = len(self.fixed), self.keys_in(seconds)
        system = BandedLeastSquares(count, 2)
        system.penalise_values(np.arange(count), 0, decay**-4 + FIRM_WEIGHT * self.fixed)
        system.penalise_values(keys, changes, weights)
        system.penalise_differences(1, 0, 2 * decay**-2 + (self.fixed[1:] | self.fixed[:-1]))
        system.penalise_differences(2, 0, 1)
        return system.solve_above(np.where(self.fixed, -np.inf, least))

    def without_negligible(self, shifts: Floats) -> Floats:
        """Return (keys, 3) shifts with the tiny ones set to zero."""
        return shifts * (length(shifts) > NEGLIGIBLE_SHIFT * self.size)[:, None]

    def pelvis_shifts(self, given: Floats, targets: FootTargets) -> Floats:
        """Return the (keys, 3) shifts of the pelvis that keep standing knees as they were, and stretch no leg."""
        keys = np.arange(len(given))
        moves = {foot: targets[foot][..., 3] - given[:, foot, :, 3] for foot in FEET if foot in targets}
        follows = self.freedom(PELVIS_FADE_TIME) * all(one.joint != PELVIS for one in self.contacts)
        mean = np.mean(list(moves.values()), axis=0)
        shifts = follows[:, None] * gaussian_filter1d(mean, self.keys_in(PELVIS_SMOOTHING), axis=0, mode="nearest")
        same, least, stands = np.zeros((3, len(moves), len(keys)))
        for row, (foot, move) in enumerate(moves.items()):
            leg = given[:, whole_leg(foot)]
            line = leg[:, 0, :, 3] - leg[:, 2, :, 3]
            own, line = length(line), line + shifts - move
            full = full_length(leg)
            longest = np.clip(own, STRAIGHT_LEG * full, np.maximum(LOCKED_LEG * full, own - SOFTENING * length(move)))
            same[row], least[row] = line[:, 2] - np.sqrt(np.maximum([own**2, longest**2] - length(line[:, :2]) ** 2, 0))
            for contact in self.contacts:
                stands[row, contact.during(keys)] += contact.joint == foot and contact.bears_weight
        weights = KNEE_WEIGHT * self.keys_in(DECAY_TIME) ** -4 * stands
        floor = np.minimum(least.max(axis=0), MAX_DROP * self.size) - NEGLIGIBLE_SHIFT * self.size
        shifts[:, 2] -= self.carried(np.tile(keys, len(moves)), same.ravel(), weights.ravel(), least=floor)
        return self.without_negligible(shifts) * ~self.fixed[:, None]

    def solved(self, given: Floats, targets: FootTargets, shifts: Floats | None = None) -> Floats:
        """Return (keys, joints, 3, 4) frames with the feet on their targets. What need not change keeps every bit.

        `shifts` are those of the pelvis, if they are known already.
        """
        frames = given.copy()
        frames[..., 3] += (self.pelvis_shifts(given, targets) if shifts is None else shifts)[:, None]
        for foot, toe in (whole_foot(foot) for foot in FEET if foot in targets):
            if len(keys := np.flatnonzero((targets[foot] != frames[:, foot]).any(axis=(1, 2)) & ~self.fixed)):
                rows = keys[:, None], whole_leg(foot)
                frames[rows] = put_foot(frames[rows], targets[foot][keys])
            if toe in targets:
                frames[~self.fixed, toe, :, :3] = targets[toe][~self.fixed, :, :3]
        return frames
