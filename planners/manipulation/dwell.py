"""Keep hands still for a moment at one end of a movement, while their fingers close or open.

A person's trunk does not stop for that. It turns round while the arms take up the difference.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import put_hand
from ..body.skeleton import Skeleton
from ..geometry import rotations
from ..motion.timing import minimum_jerk

LEAST_FLEXION = np.radians(18)  # of an elbow whose hand is ahead of the body (tuned)


@dataclass(frozen=True)
class Dwell:
    """The keys for which some hands stay at the end of a movement, or at its start."""

    sides: tuple[str, ...]
    keys: int
    is_at_start: bool = False

    def of_hands(self, skeleton: Skeleton, frames: Floats) -> Floats:
        """Return a movement in which only the hands dwell, on the same paths as before."""
        order = slice(None, None, -1 if self.is_at_start else 1)
        return _with_hands_ahead(skeleton, frames[order], self.sides, self.keys)[order]

    def within_reach(self, skeleton: Skeleton, frames: Floats) -> "Dwell":
        """Return this dwell, shortened until it straightens no elbow, which would then snap."""
        if not self.keys:
            return self
        moved = self.of_hands(skeleton, frames)
        for side in self.sides:
            bones = [skeleton.index[f"{part}.{side}"] for part in ("upper_arm", "forearm")]
            planned, bent = (rotations.angle_between(*own[..., 2][:, bones].swapaxes(0, 1)) for own in (frames, moved))
            if (bent < np.minimum(LEAST_FLEXION, 0.7 * planned)).any():
                return replace(self, keys=self.keys * 3 // 4).within_reach(skeleton, frames)
        return self

    def of_body(self, shares: Floats) -> Floats:
        """Return the shares of a movement's time for its keys, squeezed so that the whole body dwells."""
        spare = min(self.keys / max(int(np.count_nonzero(shares)), 1), 0.5)
        return np.clip((shares - spare * self.is_at_start) / (1 - spare), 0, 1)


def _with_hands_ahead(skeleton: Skeleton, frames: Floats, sides: Iterable[str], keys: int) -> Floats:
    """Return a motion in which some hands end their paths `keys` keys early, and stay while the body comes to its end.

    The hands gain that time over the motion's second half.
    """
    last = len(frames) - 1
    own = np.arange(last + 1)
    places = np.minimum(own + keys * minimum_jerk(2 * own / max(last - keys, 1) - 1), last)
    before = places.astype(int).clip(0, last - 1)
    shares = (places - before)[:, None]
    for side in sides:
        path = frames[:, skeleton.index[f"hand.{side}"]]
        change = rotations.compose(rotations.inverse(path[before]), path[before + 1])
        part = rotations.frame(
            rotations.from_vector(shares * rotations.to_vector(change[..., :3])), shares * change[..., 3]
        )
        frames = put_hand(skeleton, frames, side, rotations.compose(path[before], part))
    return frames
