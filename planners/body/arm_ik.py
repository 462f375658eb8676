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

# Radians outward from an elbow that hangs, in order of comfort.
SWIVELS = np.radians([15, 40, -10, 65, 95])


@dataclass(frozen=True, eq=False)
class Arm:
    """One arm, on each of a stack of trunk postures."""

    shoulder: Floats  # (..., 3, 4): the shoulder's zero in the world
    hang: Floats  # (..., 3): toward where the elbow is at a swivel of zero
    upper: float
    lower: float
    mirror: float

    @classmethod
    def on(cls, skeleton: Skeleton, linkage: Linkage, frames: Floats, side: str) -> "Arm":
        upper, lower, _ = (skeleton.index[f"{part}.{side}"] for part in ARM)
        shoulder = rotations.chain(frames[..., skeleton.parents[upper], :, :], linkage.mounts[upper])
        # Not straight down, or it would be undefined for a hand straight above or below the shoulder.
        hang = 0.45 * frames[..., 0, :, 1] + 0.2 * MIRRORS[side] * frames[..., 0, :, 0] - rotations.Z
        lengths = length(linkage.mounts[[lower, lower + 1], :, 3])
        return cls(shoulder, hang, lengths[0], lengths[1], MIRRORS[side])

    def solve(self, hand: Floats, swivel: Floats) -> Floats:
        """The (..., 7) coordinates `ARM_IK` that put the hand at a frame, or stretch toward it if it is too far."""
        upper, lower, flexion = self._triangle(hand[..., 3], swivel, self.lower)
        signs = np.array([1, self.mirror, self.mirror])
        shoulder = swing_twist.from_matrix(transposed(self.shoulder[..., :3]) @ upper) * signs
        twist, wrist = swing_twist.twist_then_swing(transposed(lower) @ hand[..., :3])
        return np.concatenate([shoulder, flexion[..., None], (twist * signs)[..., 2:], (wrist * signs)[..., :2]], -1)

    def pointing(self, target: Floats, hand_length: float, swivel: Floats, wrist: Floats) -> Floats:
        """A hand's rotation with which to touch a point, near the given forearm twist and two wrist angles."""
        _, lower, _ = self._triangle(target, swivel, self.lower + hand_length)
        angles = wrist[..., [1, 2, 0]] * (1, self.mirror, self.mirror)
        return lower @ swing_twist.to_matrix(angles * (0, 0, 1)) @ swing_twist.to_matrix(angles * (1, 1, 0))

    def elbow(self, wrist: Floats, swivel: Floats) -> Floats:
        return self.shoulder[..., 3] + self.upper * self._triangle(wrist, swivel, self.lower)[0][..., 2]

    def swivel_of(self, elbow: Floats, wrist: Floats) -> Floats:
        _, down, out = self._circle(wrist - self.shoulder[..., 3])
        offset = elbow - self.shoulder[..., 3]
        return arctan2((offset * out).sum(axis=-1), (offset * down).sum(axis=-1))

    def _circle(self, line: Floats) -> tuple[Floats, Floats, Floats]:
        axis = unit(line)
        down = unit(reject(self.hang, axis))
        return axis, down, self.mirror * cross(axis, down)

    def _triangle(self, end: Floats, swivel: Floats, lower: float) -> tuple[Floats, Floats, Floats]:
        """The rotations of the upper arm and the untwisted forearm, and the elbow's flexion."""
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
    """(keys, joints, 3, 4) poses with a hand at (keys, 3, 4) frames, by the least change of its arm.

    An arm that is there already stays as it is. If the frame is too far, the arm points at it. `flares` are radians
    by which the elbow then swings out and up.
    """
    upper, lower, end = (skeleton.index[f"{part}.{side}"] for part in ARM)
    shoulder, elbow, wrist = (frames[:, joint, :, 3] for joint in (upper, lower, end))
    first, second, wanted = elbow - shoulder, wrist - elbow, hand[..., 3] - shoulder
    hinge = unit(unit(cross(first, second)) + 1e-6 * frames[:, upper, :, 0])
    cosine = (length(wanted) ** 2 - length(first) ** 2 - length(second) ** 2) / (2 * length(first) * length(second))
    flexion = arccos(np.clip(cosine, -1, 1)) - rotations.angle_between(first, second)
    bend = rotations.from_vector(hinge * flexion[:, None])
    line = first + rotations.rotate(bend, second)
    turn = rotations.arc(line, wanted)
    if flares is not None:
        turn = rotations.from_vector(MIRRORS[side] * flares[:, None] * unit(wanted)) @ turn
    forearm = turn @ bend @ frames[:, lower, :, :3]
    before, after = (
        swing_twist.twist_then_swing(transposed(own) @ theirs[..., :3])[0]
        for own, theirs in ((frames[:, lower, :, :3], frames[:, end]), (forearm, hand))
    )
    placed, moved = rotations.frame(hand[..., :3], shoulder + rotations.rotate(turn, line)), frames.copy()
    moved[:, upper, :, :3] = turn @ frames[:, upper, :, :3]
    moved[:, lower] = rotations.frame(
        forearm @ swing_twist.to_matrix((after - before) / 2), shoulder + rotations.rotate(turn, first)
    )
    moved[:, end - 1] = rotations.frame(forearm @ swing_twist.to_matrix(after), placed[..., 3])
    joints, move = skeleton.hand_joints(side), rotations.chain(placed, rotations.inverse(frames[:, end]))
    moved[:, joints] = rotations.chain(move[:, None], frames[:, joints])
    return moved
