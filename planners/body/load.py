"""A prop in a hand, and the constraints of holding it: it stays upright, and two hands on it form a closed chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z, length
from .arm_ik import put_hand
from .skeleton import Skeleton
from .solid import Solid

BODY_MASS = 72.0  # kg, assumed for an adult
SEARCH_TILT = np.radians(22)  # by which a load may tilt during a search; smoothing then takes the tilt out (tuned)
SEARCH_SLIP = 0.13  # metres in an adult by which a second hand may be off its load during a search (tuned)
MAX_TILT = np.radians(14)  # by which a load may tilt in a finished motion (tuned)
MAX_SLIP = 0.002  # metres in an adult by which a second hand may slip in a finished motion (tuned)
# Points, in metres in an adult, that stand for a hand's frame in a constraint (tuned).
HAND_MARKERS = 0.12 * np.array([(0, 0, 0), (1, 0, 0.6), (0, 1, 0.6), (-0.6, -0.6, 0.6)])
HAND_CAPACITY = 0.2  # of the body's mass: the most that one hand carries (tuned)
EXTRA_TILT = 0.02  # radians that a load which starts tilted may tilt further (tuned)


@dataclass(frozen=True, eq=False)
class Load:
    """A prop as one body holds it, in one hand or in both."""

    name: str
    solid: Solid
    offsets: Mapping[str, Floats]  # by side: the solid's frame in that hand's frame. The load moves with the first hand
    up: Floats | None  # the direction in its own frame that must stay up, or None if it may tilt
    mass: float  # the kilograms that this body bears
    has_riders: bool = False  # loose things lie on it or in it
    raised: float | None = None  # metres above the pelvis at which two hands must carry its centre, to clear something

    @property
    def sides(self) -> tuple[str, ...]:
        return tuple(self.offsets)

    def frame(self, skeleton: Skeleton, frames: Floats, side: str = "") -> Floats:
        """Return the load's (..., 3, 4) frames in some poses, as one hand places it. The default is the first hand."""
        side = side or self.sides[0]
        return rotations.compose(frames[..., skeleton.index[f"hand.{side}"], :, :], self.offsets[side])

    def tilts(self, skeleton: Skeleton, frames: Floats) -> Floats:
        """Return the radians by which it tips in each of some poses, or zeros if it need not stay upright."""
        if self.up is None:
            return np.zeros(len(frames))
        return rotations.angle_between(self.frame(skeleton, frames)[..., :3] @ self.up, Z)

    def least_righting(self, skeleton: Skeleton, frames: Floats, start: Floats) -> Floats:
        """Return for each pose the share of the way to upright that keeps the load's tilt within what is allowed."""
        allowed = max(MAX_TILT - EXTRA_TILT, float(self.tilts(skeleton, start[None])[0]))
        return 1 - allowed / np.maximum(self.tilts(skeleton, frames), allowed)

    def hands(self, frame: Floats) -> dict[str, Floats]:
        """Return by side the frames that the hands have when the load is at (..., 3, 4) frames."""
        return {side: rotations.compose(frame, rotations.inverse(offset)) for side, offset in self.offsets.items()}

    def grip(self) -> Floats:
        """Return the point midway between the wrists that hold the load, in the load's own frame."""
        return np.mean([rotations.inverse(offset)[:, 3] for offset in self.offsets.values()], axis=0)

    def burden(self, size: float) -> float:
        """Return the load's weight as a share, up to 1, of the most that its hands carry in a body of some size."""
        return float(min(self.mass / (HAND_CAPACITY * len(self.sides) * BODY_MASS * size**3), 1))

    def between_hands(self, skeleton: Skeleton, frames: Floats, righting: Floats | float = 1.0) -> Floats:
        """Return the load's frames in some poses, averaged over the hands that hold it.

        A load that must stay upright is then turned by the share `righting` of the way to upright.
        """
        first, last = (self.frame(skeleton, frames, side) for side in (self.sides[0], self.sides[-1]))
        wrists = np.mean([frames[..., skeleton.index[f"hand.{side}"], :, 3] for side in self.sides], axis=0)
        turn = first[..., :3]
        if len(self.sides) > 1:
            turn = turn @ rotations.from_vector(rotations.to_vector(rotations.transposed(turn) @ last[..., :3]) / 2)
        if self.up is not None:
            tilt = rotations.to_vector(rotations.shortest_arc(turn @ self.up, np.broadcast_to(Z, wrists.shape)))
            turn = rotations.from_vector(tilt * np.asarray(righting)[..., None]) @ turn
        return rotations.frame(turn, wrists - turn @ self.grip())


def hold_constraints(skeleton: Skeleton, loads: Sequence[Load]) -> Floats:
    """Return the constraints of holding some loads as (n, 10) rows, each a pair of vectors that should coincide.

    The columns are:

    - 0 to 3: a joint, and a vector in its frame;
    - 4 to 7: another joint, or -1 for the world, and a vector in its frame;
    - 8: 1 if the vectors are points, and 0 if they are directions;
    - 9: the tolerance.
    """
    rows = []
    for load in loads:
        (first, first_offset), *others = (
            (skeleton.index[f"hand.{side}"], offset) for side, offset in load.offsets.items()
        )
        if load.up is not None:
            rows.append([first, *first_offset[:, :3] @ load.up, -1, *Z, 0, SEARCH_TILT])
        for joint, offset in others:
            for marker in HAND_MARKERS * skeleton.size:
                in_first_hand = rotations.transform(
                    first_offset, rotations.transform(rotations.inverse(offset), marker)
                )
                rows.append([first, *in_first_hand, joint, *marker, 1, SEARCH_SLIP * skeleton.size])
    return np.array(rows, float).reshape(-1, 10)


def constraint_errors(rows: Floats, frames: Floats) -> Floats:
    """Return the (..., constraints, 3) errors of `hold_constraints` in some poses, in units of their tolerances."""
    ends = []
    for column in (0, 4):
        joints = rows[:, column].astype(int)
        vectors = rows[:, column + 1 : column + 4]
        placed = np.einsum("...nij,nj->...ni", frames[..., joints, :, :], np.column_stack([vectors, rows[:, 8]]))
        ends.append(np.where(joints[:, None] < 0, vectors, placed))
    return (ends[0] - ends[1]) / rows[:, 9:]


def with_closed_chains(
    skeleton: Skeleton, loads: Sequence[Load], frames: Floats, righting: Floats | float = 0.0
) -> Floats:
    """Return (keys, joints, 3, 4) poses with their arms moved so that both hands are exactly on each shared load.

    Each load that must stay upright is also turned by the share `righting` of the way to upright.
    """
    for load in loads:
        if len(load.sides) > 1 or np.any(righting):
            for side, hand in load.hands(load.between_hands(skeleton, frames, righting)).items():
                frames = put_hand(skeleton, frames, side, hand)
    return frames


def are_held(skeleton: Skeleton, loads: Sequence[Load], frames: Floats) -> bool:
    """Tell whether, over some poses, no hand slips on its load and no load tilts too far."""
    for load in loads:
        placed, last = load.frame(skeleton, frames), load.sides[-1]
        slips = length(load.hands(placed)[last][..., 3] - frames[:, skeleton.index[f"hand.{last}"], :, 3])
        tilts = load.tilts(skeleton, frames)
        if slips.max() > slips[0] + MAX_SLIP * skeleton.size or tilts.max() > max(MAX_TILT, tilts[0] + EXTRA_TILT):
            return False
    return True
