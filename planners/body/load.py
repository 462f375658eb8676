"""Something in a hand, and the rules of holding it: it stays upright, and two hands on it are a closed chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z, length
from .arm_ik import put_hand
from .skeleton import Skeleton
from .solid import Solid

BODY_MASS = 72.0  # kg of an adult
# How far a search may stray from the rules, in radians and an adult's metres. Smoothing then restores them.
TILT, APART = np.radians(22), 0.13
TIPPED, SLIP = np.radians(14), 0.002  # and how far a finished motion may
# Points that stand for a hand's frame.
MARKS = 0.12 * np.array([(0, 0, 0), (1, 0, 0.6), (0, 1, 0.6), (-0.6, -0.6, 0.6)])


@dataclass(frozen=True, eq=False)
class Load:
    name: str
    solid: Solid
    offsets: Mapping[str, Floats]  # by side: the solid's frame in that hand's. It rides the first
    up: Floats | None  # in its own frame, if it must stay upright
    mass: float  # the kilograms that this body bears
    has_riders: bool = False  # loose things lie on it or in it
    raised: float | None = None  # metres over the pelvis at which two hands must carry its centre, to clear something

    @property
    def sides(self) -> tuple[str, ...]:
        return tuple(self.offsets)

    def frame(self, skeleton: Skeleton, frames: Floats, side: str = "") -> Floats:
        """Where it is in some poses, going by one hand."""
        side = side or self.sides[0]
        return rotations.chain(frames[..., skeleton.index[f"hand.{side}"], :, :], self.offsets[side])

    def tilts(self, skeleton: Skeleton, frames: Floats) -> Floats:
        """Return the radians by which it tips in each of some poses, or zeros if it need not stay upright."""
        if self.up is None:
            return np.zeros(len(frames))
        return rotations.angle_between(self.frame(skeleton, frames)[..., :3] @ self.up, Z)

    def hands(self, frame: Floats) -> dict[str, Floats]:
        """The frames of the hands that hold it at (..., 3, 4) frames."""
        return {side: rotations.chain(frame, rotations.inverse(offset)) for side, offset in self.offsets.items()}

    def grip(self) -> Floats:
        """The point between the wrists, in its own frame."""
        return np.mean([rotations.inverse(offset)[:, 3] for offset in self.offsets.values()], axis=0)

    def burden(self, size: float) -> float:
        """From 0 for nothing to 1 for as much as these hands carry."""
        return float(min(self.mass / (0.2 * len(self.sides) * BODY_MASS * size**3), 1))

    def between_hands(self, skeleton: Skeleton, frames: Floats, righting: Floats | float = 1.0) -> Floats:
        """Where it would be in some poses if the hands agreed, turned by a share of the way to upright."""
        first, last = (self.frame(skeleton, frames, side) for side in (self.sides[0], self.sides[-1]))
        wrists = np.mean([frames[..., skeleton.index[f"hand.{side}"], :, 3] for side in self.sides], axis=0)
        turn = first[..., :3]
        if len(self.sides) > 1:
            turn = turn @ rotations.from_vector(rotations.to_vector(rotations.transposed(turn) @ last[..., :3]) / 2)
        if self.up is not None:
            tilt = rotations.to_vector(rotations.arc(turn @ self.up, np.broadcast_to(Z, wrists.shape)))
            turn = rotations.from_vector(tilt * np.asarray(righting)[..., None]) @ turn
        return rotations.frame(turn, wrists - turn @ self.grip())


def ties(skeleton: Skeleton, loads: Sequence[Load]) -> Floats:
    """(n, 10) pairs that should coincide: a joint and a vector in it, another such, 1 for points, and the leeway.

    The joint -1 is the world.
    """
    rows = []
    for load in loads:
        (first, own), *others = ((skeleton.index[f"hand.{side}"], offset) for side, offset in load.offsets.items())
        if load.up is not None:
            rows.append([first, *own[:, :3] @ load.up, -1, *Z, 0, TILT])
        for joint, offset in others:
            for mark in MARKS * skeleton.size:
                theirs = rotations.place(own, rotations.place(rotations.inverse(offset), mark))
                rows.append([first, *theirs, joint, *mark, 1, APART * skeleton.size])
    return np.array(rows, float).reshape(-1, 10)


def straying(rows: Floats, frames: Floats) -> Floats:
    """(..., ties, 3): how far apart each tie is in some poses, where a length of 1 is its leeway."""
    ends = []
    for column in (0, 4):
        joints, vectors = rows[:, column].astype(int), rows[:, column + 1 : column + 4]
        placed = np.einsum("...nij,nj->...ni", frames[..., joints, :, :], np.column_stack([vectors, rows[:, 8]]))
        ends.append(np.where(joints[:, None] < 0, vectors, placed))
    return (ends[0] - ends[1]) / rows[:, 9:]


def closed(skeleton: Skeleton, loads: Sequence[Load], frames: Floats, righting: Floats | float = 0.0) -> Floats:
    """(keys, joints, 3, 4) poses whose arms have been moved so that each chain is exactly closed."""
    for load in loads:
        if len(load.sides) > 1 or np.any(righting):
            for side, hand in load.hands(load.between_hands(skeleton, frames, righting)).items():
                frames = put_hand(skeleton, frames, side, hand)
    return frames


def are_held(skeleton: Skeleton, loads: Sequence[Load], frames: Floats) -> bool:
    """Whether no hand slips on a load in some poses, and none tips much further than it began."""
    for load in loads:
        placed, last = load.frame(skeleton, frames), load.sides[-1]
        slips = length(load.hands(placed)[last][..., 3] - frames[:, skeleton.index[f"hand.{last}"], :, 3])
        tilts = load.tilts(skeleton, frames)
        if slips.max() > slips[0] + SLIP * skeleton.size or tilts.max() > max(TIPPED, tilts[0] + 0.02):
            return False
    return True
