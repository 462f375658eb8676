"""Build the linkage with which a skeleton moves on from a given pose: on planted feet, or with a floating base."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z, length, reject, transposed, unit
from ..repeatable import arccos, arctan2
from . import swing_twist
from .kinematics import ANGLES, KNEE, LEG_COLUMNS, LIFT, THIGHS, TOES, UPPER_BODY, Linkage, pose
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
        hinges, heel_axes, shins = linkage.legs[:, :3], linkage.legs[:, 7:], np.add(THIGHS, 1)
        lines = frames[FEET, :, 3] - frames[list(THIGHS), :, 3]
        angles[FEET, 0] = _angles_about(heel_axes, linkage.mounts[FEET, :, 2], frames[FEET, :, 2])
        angles[list(THIGHS), 2] = _angles_about(unit(lines), hinges, frames[shins, :, 0])
        channels = np.concatenate([np.zeros(ANGLES), angles.ravel()])
        channels[:2] = ((frames[0, :, 3] - linkage.mounts[0, :, 3]) @ self.heading)[:2]
        a, b = linkage.legs[:, 3], linkage.legs[:, 4]
        spans = length(lines)
        channels[KNEE] = arccos(np.clip((spans**2 - a * a - b * b) / (2 * a * b), -1, 1)).min()
        channels[LIFT] = frames[0, 2, 3] - pose(linkage, channels)[0, 2, 3]
        return channels


def _angles_about(axes: Floats, first: Floats, second: Floats) -> Floats:
    """Return the signed angles about (n, 3) unit axes from some vectors to others."""
    first, second = reject(first, axes), reject(second, axes)
    return arctan2((rotations.cross(first, second) * axes).sum(axis=1), (first * second).sum(axis=1))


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
    middle = frames[len(frames) // 2]
    mounts[0] = rotations.frame(_heading(middle[0], middle[FEET]), frames[0, 0, :, 3])
    stance = Stance(Linkage(skeleton.parents, mounts, np.empty((0, LEG_COLUMNS))))
    angles = _angles(stance.linkage, frames)
    root = np.zeros((len(frames), ANGLES))
    angles[..., 2] = np.unwrap(angles[..., 2], axis=0)
    root[:, : LIFT + 1] = (frames[:, 0, :, 3] - mounts[0, :, 3]) @ stance.heading
    return stance, np.hstack([root, angles.reshape(len(frames), -1)])


def planted_stance(skeleton: Skeleton, frames: Floats) -> Stance:
    """Return the stance whose feet are planted where a (joints, 3, 4) pose has them.

    Bone lengths come from that pose and not from the rest pose, so that it is reproduced exactly.
    """
    mounts = _mounts(skeleton, frames)
    over_feet = (skeleton.rest[0, :, 3] - skeleton.rest[FEET, :, 3].mean(axis=0)) @ skeleton.rest[0, :, :3]
    heel_axes = unit(rotations.cross(frames[FEET, :, 2], frames[TOES, :, 3] - frames[FEET, :, 3]))
    mounts[FEET], mounts[TOES] = _with_heels_down(frames, heel_axes), frames[TOES]
    heading = _heading(frames[0], mounts[FEET])
    mounts[0] = rotations.frame(heading, mounts[FEET, :, 3].mean(axis=0) + heading @ over_feet)
    legs = [joint for thigh in THIGHS for joint in (thigh, thigh + 1)]
    mounts[legs, :, :3] = np.eye(3)
    # A knee that is not swivelled points as it does over its foot in the rest pose.
    hinges = rotations.rotate(
        mounts[FEET, :, :3] @ transposed(skeleton.rest[FEET, :, :3]), skeleton.rest[np.add(THIGHS, 1), :, 0]
    )
    lengths = [_leg_lengths(frames[thigh : thigh + 3]) for thigh in THIGHS]
    stance = Stance(Linkage(skeleton.parents, mounts, np.hstack([hinges, lengths, heel_axes])))
    solved = pose(stance.linkage, stance.channels_of(frames))
    mounts[legs, :, :3] = transposed(solved[legs, :, :3]) @ frames[legs, :, :3]
    return stance


def _with_heels_down(frames: Floats, axes: Floats) -> Floats:
    """Return the frames that a pose's feet have once they are turned about their toes' joints until they lie flat.

    A heel counts as lifted only as far as the toes are bent and the foot slopes. Either alone has another cause: curled
    toes, or sloping ground.
    """
    ups, balls = frames[FEET, :, 2], frames[TOES, :, 3]
    lifts = np.minimum(_angles_about(axes, frames[TOES, :, 2], ups), _angles_about(axes, np.tile(Z, (2, 1)), ups))
    turns = rotations.from_vector(-np.maximum(lifts, 0)[:, None] * axes)
    return rotations.frame(turns @ frames[FEET, :, :3], balls + rotations.rotate(turns, frames[FEET, :, 3] - balls))


def _heading(pelvis: Floats, feet: Floats) -> Floats:
    """Return the upright rotation that faces as the feet do, or as the pelvis does if the two disagree.

    Going by the feet keeps a series of reaches from drifting round.
    """
    of_pelvis = unit(reject(pelvis[:, 0], Z))
    of_feet = unit(reject(feet[:, :, 0].sum(axis=0), Z))
    left = of_feet if of_feet @ of_pelvis > FEET_AGREEMENT else of_pelvis
    return rotations.from_axes(Z, rotations.cross(Z, left) if left.any() else rotations.Y)


def _leg_lengths(frames: Floats) -> list[float]:
    """Return the four lengths in a row of `Linkage.legs`, from the frames of a thigh, a shin and a foot."""
    hip, knee, ankle = frames[:, :, 3]
    down = unit(ankle - hip)
    hinge = unit(reject(frames[1, :, 0], down))
    aside = (knee - hip) @ hinge
    ahead = min((knee - hip) @ rotations.cross(down, hinge), 0.0)
    lengths = np.sqrt(length([knee - hip, ankle - knee]) ** 2 - aside**2 - ahead**2)
    return [*lengths, aside, ahead]
