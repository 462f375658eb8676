"""Sample postures in which a standing body holds its loads, as seeds for the whole-body IK."""

from collections.abc import Collection

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import Z
from ..geometry.yaws import wrapped, yaw_matrix, yaw_of
from . import sampling
from .coordinates import INDEX, indices
from .load import Load
from .space import BodySpace

LOAD_DISTANCE = 0.15  # metres in an adult from the pelvis to a load that is held in front, at least (tuned)
ELBOW_RANGE = 0.3, 1.9  # radians, for a load in one hand (tuned)
TWIST_RANGE = -0.5, 1.4  # radians of the forearm's twist, for the same (tuned)
DISTANCE_SPREAD = 1.6  # the greatest distance of a load in front, over the least (tuned)
MAX_HEIGHT = 0.35  # metres in an adult above the pelvis, for the wrists round that load (tuned)
TWO_HANDED_ELBOW = 1.2  # radians of flexion from which the arms are solved for that load (tuned)


def carrying_postures(space: BodySpace, q: Floats, busy: Collection[str], rng: np.random.Generator) -> Floats:
    """Return (n, dimensions) postures with their arms changed to hold each load upright, at random heights.

    A load that is in one of the `busy` hands, which are given by side, is left as it is.
    """
    for load in space.body.loads:
        if not set(load.sides) & set(busy):
            q = (_in_one_hand if len(load.sides) == 1 else _in_front)(space, q, load, rng)
    return q


def _in_one_hand(space: BodySpace, q: Floats, load: Load, rng: np.random.Generator) -> Floats:
    """Return the postures with the elbow and the forearm of a load's hand drawn at random, and the load upright."""
    q, (side,) = q.copy(), load.sides
    q[:, INDEX[f"elbow.{side}"]] = rng.uniform(*ELBOW_RANGE, len(q))
    q[:, indices(("forearm_twist",), side)] = rng.uniform(*TWIST_RANGE, (len(q), 1))
    return sampling.with_hands_at(space, q, load.hands(load.between_hands(space.body.skeleton, space.frames(q))))


def _in_front(space: BodySpace, q: Floats, load: Load, rng: np.random.Generator) -> Floats:
    """Return the postures with a two-handed load held square in front of the body, at a random distance and height."""
    skeleton = space.body.skeleton
    heading = space.stance.heading
    frames = space.frames(q)
    frame = load.between_hands(skeleton, space.start_frames)
    hands = load.hands(frame)
    squaring = yaw_matrix(wrapped(yaw_of(heading[:, 0]) - yaw_of(hands["L"][:, 3] - hands["R"][:, 3])))
    turn = squaring @ frame[:, :3]
    depth = ((load.solid.corners - load.grip()) @ turn.T @ heading[:, 1]).max()
    ahead = depth + space.size * rng.uniform(LOAD_DISTANCE, DISTANCE_SPREAD * LOAD_DISTANCE, len(q))
    above = rng.uniform(0, MAX_HEIGHT, len(q))
    wrists = frames[:, 0, :, 3] - np.outer(np.maximum(ahead, LOAD_DISTANCE * space.size), heading[:, 1])
    origins = wrists + np.outer(above * space.size, Z) - turn @ load.grip()
    q = q.copy()
    q[:, [INDEX[f"elbow.{side}"] for side in load.sides]] = TWO_HANDED_ELBOW
    return sampling.with_hands_at(space, q, load.hands(rotations.frame(np.tile(turn, (len(q), 1, 1)), origins)))
