"""First guesses at how a body that stands holds its loads."""

from collections.abc import Collection

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.yaws import turned, wrapped, yaw_of
from . import sampling
from .coordinates import ARM_IK, INDEX, indices
from .load import Load
from .space import BodySpace

BELLY = 0.15  # metres in an adult from the spine to a load that is held in front


def carrying(space: BodySpace, q: Floats, busy: Collection[str], rng: np.random.Generator) -> Floats:
    """The postures with each load that no busy hand has held upright, at a variety of heights."""
    for load in space.body.loads:
        if not set(load.sides) & set(busy):
            q = (_in_one_hand if len(load.sides) == 1 else _in_front)(space, q, load, rng)
    return q


def _in_one_hand(space: BodySpace, q: Floats, load: Load, rng: np.random.Generator) -> Floats:
    q, (side,) = q.copy(), load.sides
    q[:, INDEX[f"elbow.{side}"]] = rng.uniform(0.3, 1.9, len(q))
    q[:, indices(ARM_IK[4:5], side)] = rng.uniform(-0.5, 1.4, (len(q), 1))
    return sampling.with_hands_at(space, q, load.hands(load.between_hands(space.body.skeleton, space.frames(q))))


def _in_front(space: BodySpace, q: Floats, load: Load, rng: np.random.Generator) -> Floats:
    skeleton, heading, frames = space.body.skeleton, space.stance.heading, space.frames(q)
    frame = load.between_hands(skeleton, space.start_frames)
    hands = load.hands(frame)
    squaring = turned(wrapped(yaw_of(heading[:, 0]) - yaw_of(hands["L"][:, 3] - hands["R"][:, 3])))
    turn = squaring @ frame[:, :3]
    depth = ((load.solid.corners - load.grip()) @ turn.T @ heading[:, 1]).max()
    ahead, above = depth + space.size * rng.uniform(BELLY, 1.6 * BELLY, len(q)), rng.uniform(0, 0.35, len(q))
    wrists = frames[:, 0, :, 3] - np.outer(np.maximum(ahead, BELLY * space.size), heading[:, 1])
    origins = wrists + np.outer(above * space.size, Z) - turn @ load.grip()
    q = q.copy()
    q[:, [INDEX[f"elbow.{side}"] for side in load.sides]] = 1.2
    return sampling.with_hands_at(space, q, load.hands(rotations.frame(np.tile(turn, (len(q), 1, 1)), origins)))
