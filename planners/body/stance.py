"""Build the linkage with which a skeleton moves on from a given pose: on planted feet, or with a floating base."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z, length, reject, transposed, unit
from ..repeatable import arccos
from . import swing_twist
from .kinematics import ANGLES, KNEE, LIFT, THIGHS, TOES, UPPER_BODY, Linkage, pose
from .skeleton import Skeleton

FEET = [thigh + 2 for thigh in THIGHS]  # the left and the right foot's joint
SOLES = [*FEET, *TOES]  # the joints that stand on the ground: both feet, and then both toes
FEET_AGREEMENT = 0.7  # the cosine between the feet's and the pelvis' headings, above which the feet's counts (tuned)


def whole_foot(foot: int) -> list[int]:
    """Return a foot's joint and that of its toes."""
    return [foot, TOES[FEET.index(foot)]]


def whole_leg(foot: int) -> list[int]:
    """Return the joints of the thigh, the shin, the foot and the toes, given the foot's."""
    return [foot - 2, foot - 1, *whole_foot(foot)]


@dataclass(frozen=True, eq=False)
class Stance:
    """A linkage that has been fitted to one pose, so that some channels reproduce that pose exactly."""

    linkage: Linkage

    @property
    def heading(self) -> Floats:
        """Return the (3, 3) rotation whose columns are the character's left, back and up in the world."""
        return self.linkage.mounts[0, :, :3]

    def channels_of(self, frames: Floats) -> Floats:
        """Return the channels of a (joints, 3, 4) pose whose feet are planted as in this stance."""
        linkage, angles = self.linkage, _angles(self.linkage, frames)
        angles[1:UPPER_BODY] = 0
        channels = np.concatenate([np.zeros(ANGLES), angles.ravel()])
        channels[:2] = ((frames[0, :, 3] - linkage.mounts[0, :, 3]) @ self.heading)[:2]
        a, b = linkage.legs[:, 3], linkage.legs[:, 4]
        spans = length(frames[list(THIGHS), :, 3] - linkage.mounts[FEET, :, 3])
        channels[KNEE] = arccos(np.clip((spans**2 - a * a - b * b) / (2 * a * b), -1, 1)).min()
        channels[LIFT] = frames[0, 2, 3] - pose(linkage, channels)[0, 2, 3]
        return channels


def _angles(linkage: Linkage, frames: Floats) -> Floats:
    """Return the (..., joints, 3) swing-twist angles of some poses, relative to the linkage's mounts."""
    parents = frames[..., linkage.parents, :, :3]
    parents[..., 0, :, :] = np.eye(3)
    return swing_twist.from_matrix(transposed(parents @ linkage.mounts[:, :, :3]) @ frames[..., :3])


def _mounts(skeleton: Skeleton, frames: Floats) -> Floats:
    """Return each joint's mount: its basis, at the offset from its parent that it has in a pose."""
    offsets = rotations.compose(rotations.inverse(frames[skeleton.parents]), frames)[:, :, 3]
    return rotations.frame(skeleton.bases, offsets)


def floating_stance(skeleton: Skeleton, frames: Floats) -> tuple[Stance, Floats]:
    """Return a stance with a floating base for (keys, joints, 3, 4) poses, and the poses' channels in it."""
    mounts = _mounts(skeleton, frames[0])
    mounts[0] = rotations.frame(_heading(frames[len(frames) // 2]), frames[0, 0, :, 3])
    stance = Stance(Linkage(skeleton.parents, mounts, np.empty((0, 7))))
    angles = _angles(stance.linkage, frames)
    root = np.zeros((len(frames), ANGLES))
    angles[..., 2] = np.unwrap(angles[..., 2], axis=0)
    root[:, : LIFT + 1] = (frames[:, 0, :, 3] - mounts[0, :, 3]) @ stance.heading
    return stance, np.hstack([root, angles.reshape(len(frames), -1)])


def planted_stance(skeleton: Skeleton, frames: Floats) -> Stance:
    """Return the stance whose feet are planted where a (joints, 3, 4) pose has them.

    Bone lengths come from that pose and not from the rest pose, so that it is reproduced exactly.
    """
    mounts, heading = _mounts(skeleton, frames), _heading(frames)
    over_feet = (skeleton.rest[0, :, 3] - skeleton.rest[FEET, :, 3].mean(axis=0)) @ skeleton.rest[0, :, :3]
    mounts[0] = rotations.frame(heading, frames[FEET, :, 3].mean(axis=0) + heading @ over_feet)
    mounts[SOLES] = frames[SOLES]
    legs = [joint for thigh in THIGHS for joint in (thigh, thigh + 1)]
    mounts[legs, :, :3] = np.eye(3)
    stance = Stance(Linkage(skeleton.parents, mounts, np.array([_leg(frames[thigh : thigh + 3]) for thigh in THIGHS])))
    solved = pose(stance.linkage, stance.channels_of(frames))
    mounts[legs, :, :3] = transposed(solved[legs, :, :3]) @ frames[legs, :, :3]
    return stance


def _heading(frames: Floats) -> Floats:
    """Return the upright rotation that faces as the feet do, or as the pelvis does if the two disagree.

    Going by the feet keeps a series of reaches from drifting round.
    """
    of_pelvis = unit(reject(frames[0, :, 0], Z))
    of_feet = unit(reject(frames[FEET, :, 0].sum(axis=0), Z))
    left = of_feet if of_feet @ of_pelvis > FEET_AGREEMENT else of_pelvis
    return rotations.from_axes(Z, rotations.cross(Z, left) if left.any() else rotations.Y)


def _leg(frames: Floats) -> list[float]:
    """Return a row of `Linkage.legs` from the frames of a thigh, a shin and a foot."""
    hip, knee, ankle = frames[:, :, 3]
    down = unit(ankle - hip)
    hinge = unit(reject(frames[1, :, 0], down))
    aside = (knee - hip) @ hinge
    ahead = min((knee - hip) @ rotations.cross(down, hinge), 0.0)
    lengths = np.sqrt(length([knee - hip, ankle - knee]) ** 2 - aside**2 - ahead**2)
    return [*hinge, *lengths, aside, ahead]
