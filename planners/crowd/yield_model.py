"""The ways in which a body yields in a dense crowd, as offsets on its poses.

A body shifts its hips, turns and leans its trunk, takes an arm in, or sets a foot down elsewhere. Each of those is a
channel, which has an offset on every key.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.bones import with_descendants
from ..body.kinematics import THIGHS
from ..body.leg_ik import put_foot
from ..body.roles import SIDES
from ..body.skeleton import MIRRORS, Skeleton
from ..body.stance import FEET, whole_leg
from ..geometry import rotations
from ..geometry.rotations import cross, length


@dataclass(frozen=True)
class YieldChannel:
    """One way in which a body can yield. Amounts are degrees for a turn, and an adult's metres for a shift."""

    name: str
    usual: float  # the amount that costs the same in every channel
    least: float
    most: float
    seconds: float  # in an adult, over which a change spreads to earlier and to later keys
    joints: str = ""  # how the names of the joints that share a turn begin; empty for a shift
    axis: int = 0  # of the turn: 0, 1 or 2 for X, Y or Z
    sign: float = 1.0
    frame: Literal["chest", "own"] = "own"  # whether that axis is the chest's or the joint's own


def _arm(side: str) -> list[YieldChannel]:
    """Return the channels of the arm on one side."""
    mirror = MIRRORS[side]
    upper = f"upper_arm.{side}"
    return [
        YieldChannel(f"shoulder_forward.{side}", 6, -12, 22, 0.2, f"clavicle.{side}", 2, -mirror, "chest"),
        YieldChannel(f"arm_forward.{side}", 16, -35, 45, 0.17, upper, 0, -1, "chest"),
        YieldChannel(f"arm_outward.{side}", 9, -25, 14, 0.2, upper, 1, -mirror, "chest"),
        YieldChannel(f"arm_inward.{side}", 20, -15, 50, 0.22, upper, 2, mirror),
        YieldChannel(f"elbow.{side}", 28, -6, 95, 0.2, f"forearm.{side}", 0),
    ]


# The amounts were tuned on renders of two flows in a door, so that arms and shoulders yield before hips and feet.
CHANNELS = (
    *(YieldChannel(f"hips_{axis}", 0.022, -0.09, 0.09, 0.22) for axis in "xy"),
    YieldChannel("hips_z", 0.008, -0.05, 0.005, 0.18),
    *(YieldChannel(f"foot_{axis}.{side}", 0.035, -0.2, 0.2, 0.1) for side in SIDES for axis in "xy"),
    YieldChannel("hips_turn", 5, -18, 18, 0.25, "hips", 2),
    YieldChannel("trunk_turn", 18, -35, 35, 0.25, "spine", 2),
    YieldChannel("trunk_aside", 3.5, -9, 9, 0.25, "spine", 1),
    YieldChannel("trunk_forward", 3.5, -8, 10, 0.25, "spine", 0),
    *(channel for side in SIDES for channel in _arm(side)),
)
INDEX = {channel.name: index for index, channel in enumerate(CHANNELS)}
HIPS = slice(0, 3)  # the channels that shift the hips
FOOT_SHIFTS = (slice(3, 5), slice(5, 7))  # the channels that shift each foot
LOWER_BODY = slice(0, INDEX["hips_turn"] + 1)  # the channels that move the hips or the feet
TRUNK_TURNS = [INDEX["hips_turn"], INDEX["trunk_turn"]]
STEADY_GAZE = 0.7  # the share of the trunk's turn that the head takes back, so that it still looks ahead; tuned
MOST_FLEXION = np.radians(135)  # radians by which an elbow may bend; tuned


@dataclass(frozen=True, eq=False)
class YieldModel:
    """The channels of one skeleton. Offsets are (keys, channels), in metres and radians.

    Where a method takes `slopes`, they are (keys, 2, 2): how the ground under each foot rises along x and y.
    """

    skeleton: Skeleton

    @cached_property
    def units(self) -> Floats:
        """Return the factor that turns each channel's amounts into metres or radians."""
        return np.array([np.pi / 180 if channel.joints else self.skeleton.size for channel in CHANNELS])

    def bounds(self, frames: Floats) -> tuple[Floats, Floats]:
        """Return the least and the greatest offsets on some poses. An elbow that is bent already has less left."""
        least, most = (
            np.tile(self.units * [getattr(channel, name) for channel in CHANNELS], (len(frames), 1))
            for name in ("least", "most")
        )
        for side in SIDES:
            upper = self.skeleton.index[f"upper_arm.{side}"]
            own = INDEX[f"elbow.{side}"]
            flexion = rotations.angle_between(frames[:, upper, :, 2], frames[:, upper + 1, :, 2])
            least[:, own] = np.minimum(np.maximum(least[:, own] - flexion / 2, -flexion), 0)
            most[:, own] = (MOST_FLEXION - flexion).clip(0, most[:, own])
        return least, most

    def apply(self, frames: Floats, offsets: Floats, slopes: Floats) -> Floats:
        """Return (keys, joints, 3, 4) poses with offsets applied. Leg IK puts each foot where its channels say."""
        vectors = {joint: np.zeros((len(frames), 3)) for joint in self._turned}
        for index, joint, share in self._turns:
            vectors[joint] += share * offsets[:, index, None] * self._axes(frames, index, joint)
        head = self.skeleton.index["head"]
        vectors[head] -= STEADY_GAZE * offsets[:, TRUNK_TURNS].sum(axis=1)[:, None] * frames[:, self._chest, :, 2]
        turns = rotations.from_vector(np.stack(list(vectors.values()), axis=1))
        pivots = frames[..., 3][:, self._turned]
        moves = rotations.about(turns, pivots)
        moves[:, 0, :, 3] += offsets[:, HIPS]
        for number, joint in enumerate(self._turned[1:], 1):
            moves[:, number] = rotations.compose(
                moves[:, self._nearest_turned[self.skeleton.parents[joint]]], moves[:, number]
            )
        found = rotations.compose(moves[:, self._nearest_turned], frames)
        for side, foot in enumerate(FEET):
            wanted = frames[:, foot].copy()
            wanted[..., 3] += foot_shifts(offsets, slopes, side)
            found[:, whole_leg(foot)] = put_foot(found[:, whole_leg(foot)], wanted)
        return found

    def rates(self, frames: Floats, keys: Ints, joints: Ints, points: Floats, directions: Floats) -> Floats:
        """Return the (n, channels) Jacobian: how fast each point moves in its direction as each offset grows.

        Each of the (n, 3) points rides one of `joints` on one of `keys`. A point of a leg goes with the hips and with
        the foot, by how near it is to each.
        """
        channels, pivots, shares = map(np.array, zip(*self._turns, strict=True))
        # A turn about an axis through a pivot has the rate axis . (point x direction) + (pivot x axis) . direction.
        axes = np.stack([self._axes(frames, index, joint) for index, joint, _ in self._turns], axis=1)
        lines = np.concatenate([axes, cross(frames[..., 3][:, pivots], axes)], axis=2)
        turning = np.einsum("ntk,nk->nt", lines[keys], np.hstack([cross(points, directions), directions]))
        turning *= shares * np.array([self._below[pivot] for pivot in pivots.tolist()]).T[joints]
        rates = np.zeros((len(keys), len(CHANNELS)))
        used, firsts = np.unique(channels, return_index=True)
        rates[:, HIPS] = directions
        rates[:, used] = np.add.reduceat(turning, firsts, axis=1)
        for thigh, foot, shift in zip(THIGHS, FEET, FOOT_SHIFTS, strict=True):
            own = np.flatnonzero(np.isin(np.arange(frames.shape[1]), whole_leg(foot))[joints])
            from_hip, from_ankle = (length(points[own] - frames[keys[own], end, :, 3]) for end in (thigh, foot))
            with_foot = np.where(joints[own] >= foot, 1, from_hip / (from_hip + from_ankle))[:, None]
            rates[own] *= 1 - with_foot
            rates[own, shift] = with_foot * directions[own, :2]
        return rates

    @cached_property
    def _chest(self) -> int:
        """Return the index of the topmost joint of the spine, or of the hips if there is no spine."""
        return [0, *self.skeleton.named("spine")][-1]

    @cached_property
    def _turns(self) -> list[tuple[int, int, float]]:
        """List each turning channel with each of its joints that the rig has, and that joint's signed share."""
        named = [(index, self.skeleton.named(own.joints)) for index, own in enumerate(CHANNELS) if own.joints]
        return [(index, joint, CHANNELS[index].sign / len(joints)) for index, joints in named for joint in joints]

    @cached_property
    def _turned(self) -> list[int]:
        """List the joints that any channel turns, and the head, with parents first."""
        return sorted({self.skeleton.index["head"], *(joint for _, joint, _ in self._turns)})

    @cached_property
    def _below(self) -> dict[int, Bools]:
        """Return, for each turned joint, the mask of that joint and its descendants."""
        joints = np.arange(len(self.skeleton.names))
        return {joint: with_descendants(joints == joint, self.skeleton.parents) for joint in self._turned}

    @cached_property
    def _nearest_turned(self) -> Ints:
        """Return, for each joint, the index in `_turned` of the nearest turned joint at or above it."""
        return np.max([number * self._below[joint] for number, joint in enumerate(self._turned)], axis=0)

    def _axes(self, frames: Floats, index: int, joint: int) -> Floats:
        """Return the (keys, 3) axis about which one channel turns one joint."""
        return frames[:, joint if CHANNELS[index].frame == "own" else self._chest, :, CHANNELS[index].axis]


def foot_shifts(offsets: Floats, slopes: Floats, side: int) -> Floats:
    """Return (keys, 3): how far some offsets move one foot along the ground."""
    shifts = offsets[:, FOOT_SHIFTS[side]]
    return np.column_stack([shifts, (shifts * slopes[:, side]).sum(axis=1)])
