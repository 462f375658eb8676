"""Analytic IK for a seven-coordinate arm (Kallmann, "Analytical Inverse Kinematics with Body Posture Control", 2008).

The hand's frame fixes everything but the elbow's place on a circle, the *swivel*. Callers search it by solving for
several swivels at once and keeping those that pass the limits and collide with nothing.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import cross, length, reject, transposed, unit
from ..repeatable import arccos, arctan2
from . import swing_twist
from .kinematics import Linkage
from .roles import ARM
from .skeleton import MIRRORS, Skeleton
from .two_bone import put_end

# The swivels to try, most comfortable first, outward from an elbow that hangs (tuned).
SWIVELS = np.radians([15, 40, -10, 65, 95])
HANG_BACK = 0.45  # how far back a hanging elbow points, for each unit downward (tuned)
HANG_OUT = 0.2  # how far outward it points (tuned)


@dataclass(frozen=True, eq=False)
class Arm:
    """The geometry that IK needs of one arm, for each of a stack of trunk postures."""

    shoulder: Floats  # (..., 3, 4): the shoulder's frame in the world when its angles are zero
    hang: Floats  # (..., 3): the direction toward which the elbow points at a swivel of zero
    upper: float  # the upper arm's length in metres
    lower: float  # the forearm's length
    mirror: float  # 1 for the left arm, and -1 for the right

    @classmethod
    def on(cls, skeleton: Skeleton, linkage: Linkage, frames: Floats, side: str) -> "Arm":
        """Return the arm of one side, attached to the trunks of (..., joints, 3, 4) poses."""
        upper, lower, _ = (skeleton.index[f"{part}.{side}"] for part in ARM)
        shoulder = rotations.compose(frames[..., skeleton.parents[upper], :, :], linkage.mounts[upper])
        # Not straight down, or it would be undefined for a hand straight above or below the shoulder.
        hang = HANG_BACK * frames[..., 0, :, 1] + HANG_OUT * MIRRORS[side] * frames[..., 0, :, 0] - rotations.Z
        lengths = length(linkage.mounts[[lower, lower + 1], :, 3])
        return cls(shoulder, hang, lengths[0], lengths[1], MIRRORS[side])

    def solve(self, hand: Floats, swivel: Floats) -> Floats:
        """Return the (..., 7) values of `ARM_IK` that put the hand at a frame, with the elbow at a swivel.

        If the frame is too far, the arm stretches toward it. Joint limits are not applied.
        """
        upper, lower, flexion = self._triangle(hand[..., 3], swivel, self.lower)
        signs = np.array([1, self.mirror, self.mirror])
        shoulder = swing_twist.from_matrix(transposed(self.shoulder[..., :3]) @ upper) * signs
        twist, wrist = swing_twist.twist_then_swing(transposed(lower) @ hand[..., :3])
        return np.concatenate([shoulder, flexion[..., None], (twist * signs)[..., 2:], (wrist * signs)[..., :2]], -1)

    def pointing(self, target: Floats, hand_length: float, swivel: Floats, wrist: Floats) -> Floats:
        """Return a rotation of the hand with which its tip can touch a target.

        `wrist` holds the forearm twist and the two wrist angles that the arm should then roughly have.
        """
        _, lower, _ = self._triangle(target, swivel, self.lower + hand_length)
        angles = wrist[..., [1, 2, 0]] * (1, self.mirror, self.mirror)
        return lower @ swing_twist.to_matrix(angles * (0, 0, 1)) @ swing_twist.to_matrix(angles * (1, 1, 0))

    def elbow(self, wrist: Floats, swivel: Floats) -> Floats:
        """Return the elbow's position for a position of the wrist and a swivel."""
        return self.shoulder[..., 3] + self.upper * self._triangle(wrist, swivel, self.lower)[0][..., 2]

    def swivel_of(self, elbow: Floats, wrist: Floats) -> Floats:
        """Return the swivel of an arm whose elbow and wrist are at some positions."""
        _, down, out = self._circle(wrist - self.shoulder[..., 3])
        offset = elbow - self.shoulder[..., 3]
        return arctan2((offset * out).sum(axis=-1), (offset * down).sum(axis=-1))

    def _circle(self, line: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the axis of the elbow's circle, and the directions of the swivels 0 and 90 degrees."""
        axis = unit(line)
        down = unit(reject(self.hang, axis))
        return axis, down, self.mirror * cross(axis, down)

    def _triangle(self, end: Floats, swivel: Floats, lower: float) -> tuple[Floats, Floats, Floats]:
        """Return the rotations of the upper arm and the untwisted forearm that reach `end`, and the elbow's flexion."""
        line, upper = end - self.shoulder[..., 3], self.upper
        span = np.clip(length(line), abs(upper - lower) + 1e-9, upper + lower)
        axis, down, out = self._circle(line)
        bulge = np.cos(swivel)[..., None] * down + np.sin(swivel)[..., None] * out
        lift = arccos(np.clip((upper**2 + span**2 - lower**2) / (2 * upper * span), -1, 1))
        flexion = arccos(np.clip((span**2 - upper**2 - lower**2) / (2 * upper * lower), -1, 1))

        def tilted(angle: Floats) -> Floats:
            c, s = np.cos(angle)[..., None], np.sin(angle)[..., None]
            return np.stack([cross(bulge, axis), c * bulge - s * axis, c * axis + s * bulge], axis=-1)

        return tilted(lift), tilted(lift - flexion), np.broadcast_to(flexion, bulge.shape[:-1])


def put_hand(skeleton: Skeleton, frames: Floats, side: str, hand: Floats, flares: Floats | None = None) -> Floats:
    """Return (keys, joints, 3, 4) poses with one hand moved to (keys, 3, 4) frames, by the least change of its arm.

    An arm that is there already stays as it is. If the frame is too far, the arm points at it. `flares` are further
    swivels in radians, one for each key, that swing the elbow out and up.
    """
    upper, lower, end = (skeleton.index[f"{part}.{side}"] for part in ARM)
    arm = frames[:, [upper, lower, end]]
    hinge = unit(unit(cross(*np.diff(arm[..., 3], axis=1).swapaxes(0, 1))) + 1e-6 * frames[:, upper, :, 0])
    swivels = np.zeros(len(frames)) if flares is None else MIRRORS[side] * flares
    arm = put_end(arm, hinge, hand, lambda _turn, _axis: swivels)
    forearm, placed = arm[:, 1, :, :3], arm[:, 2]
    before, after = (
        swing_twist.twist_then_swing(transposed(forearm_turn) @ hand_frame[..., :3])[0]
        for forearm_turn, hand_frame in ((frames[:, lower, :, :3], frames[:, end]), (forearm, hand))
    )
    moved = frames.copy()
    moved[:, [upper, lower]] = arm[:, :2]
    moved[:, lower, :, :3] = forearm @ swing_twist.to_matrix((after - before) / 2)  # half of the hand's new twist
    moved[:, end - 1] = rotations.frame(forearm @ swing_twist.to_matrix(after), placed[..., 3])
    joints = skeleton.hand_joints(side)
    move = rotations.compose(placed, rotations.inverse(frames[:, end]))
    moved[:, joints] = rotations.compose(move[:, None], frames[:, joints])
    return moved
