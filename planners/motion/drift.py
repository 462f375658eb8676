"""Say how far each joint of a motion may stray when its keys are reduced, and measure how far it does.

Motions are (moments, joints, 3, 4) frames here, with a moment on each key and one halfway between two keys.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.kinematics import TOES
from ..body.skeleton import Skeleton
from ..body.stance import FEET, SOLES
from ..geometry import rotations
from ..geometry.rotations import length

SLIDE = 0.002  # metres in an adult by which a standing ankle may move (tuned)
TOE_SLIDE = 0.003  # the same for the toes (tuned)
STANDING = 0.5  # m/s in an adult under which an ankle or a toe is taken to be on the ground (tuned)
SLIP = 0.002  # metres in an adult by which a hand may move on its prop (tuned)
CLOSING_IN = 0.03  # m/s in an adult at which a hand may stray further, before its grasp and after its release (tuned)
SECOND_HAND_SLIP = 0.001  # metres in an adult by which two hands on one prop may move against each other (tuned)
LEVER_ARM = 0.2  # metres in an adult, at which the turn of a hand counts as a movement (tuned)


@dataclass(frozen=True)
class HeldSpan:
    """The time in which a prop is held. Its keys may lie outside the motion."""

    hands: tuple[int, ...]  # their joints; the prop goes with the first
    grasp: float
    release: float
    follows: bool  # whether the prop will be keyed to follow the hand, or else the hands must stay on it


@dataclass(frozen=True, eq=False)
class DriftLimits:
    """The limits within which a reduced motion must play the planned one."""

    skeleton: Skeleton
    planned: Floats
    tolerance: float  # metres, for any joint
    close: Floats  # (keys, joints): the metres for each joint, which are fewer where it touches something
    grips: Sequence[HeldSpan]

    @classmethod
    def of(
        cls, skeleton: Skeleton, planned: Floats, interval: float, tolerance: float, grips: Sequence[HeldSpan]
    ) -> "DriftLimits":
        """Return the limits of a motion whose keys are `interval` seconds apart."""
        places, size = planned[::2, :, :, 3], skeleton.size
        close, keys = np.full(places.shape[:2], np.inf), np.arange(len(places))
        stands = length(np.gradient(places[:, SOLES], axis=0)) < STANDING * size * interval
        close[:, SOLES] = np.where(stands, size * np.repeat([SLIDE, TOE_SLIDE], [len(FEET), len(TOES)]), np.inf)
        for grip in grips:
            outside = np.maximum(grip.grasp - keys, keys - grip.release)
            away = np.abs(outside) if grip.follows else np.maximum(outside, 0)
            joints = np.isin(skeleton.without_digits, grip.hands)
            close[:, joints] = np.minimum(close[:, joints], size * (SLIP + CLOSING_IN * interval * away[:, None]))
        return cls(skeleton, planned, tolerance, np.minimum(close, tolerance), grips)

    def shares(self, played: Floats) -> Floats:
        """Return the (keys, joints) share of its limit by which each joint strays, on a key or halfway to another.

        Halfway, the plan's linear keys cut corners. A joint may be off by that much more there, within the tolerance.
        """
        places = self.planned[..., 3]
        drifts, bends = length(played[..., 3] - places), length(np.diff(places, 2, axis=0))
        cut = np.pad(bends, ((1, 1), (0, 0)))
        cut = cut[1::2] / 2 + np.maximum(cut[:-1:2], cut[2::2]) / 4
        halfway = np.minimum(np.maximum(self.close[:-1], self.close[1:]) + cut, self.tolerance)
        between = np.pad(drifts[1::2] / halfway, ((1, 1), (0, 0)))
        return np.max([drifts[::2] / self.close, between[:-1], between[1:]], axis=0)

    def slips(self, played: Floats, grip: HeldSpan) -> Floats:
        """Return for each key the share of its limit by which a grip's second hand has moved relative to the first."""
        size, keys = self.skeleton.size, np.arange(len(self.close))
        now, then = (
            rotations.compose(rotations.inverse(frames[::2, grip.hands[0]]), frames[::2, grip.hands[-1]])
            for frames in (played, self.planned)
        )
        moves = np.linalg.norm(now - then, axis=1) * [*[LEVER_ARM * size] * 3, 1]
        return moves.max(axis=1) / (SECOND_HAND_SLIP * size) * ((keys >= grip.grasp) & (keys <= grip.release))
