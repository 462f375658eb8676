"""Take the jumps out of an interpolation, such as those of stepped keys, or of a pose that was edited afterwards."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..body.bones import with_descendants
from ..geometry import rotations
from ..geometry.rotations import length, transposed
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk

LEVER = 0.3  # metres in an adult by which a rotation in radians is compared with a translation (tuned)
MIN_JUMP = 0.006  # metres in an adult between two keys (tuned)
JUMP_RATIO = 5.0  # a jump is this many times as far as the joint moves just before and just after (tuned)


def without_jumps(motion: Motion, size: float) -> tuple[Motion, Bools]:
    """Return the motion with each jump spread over the time since the last one, and a mask of the changed joints."""
    local = motion.local()
    turns = rotations.to_vector(local[1:, ..., :3] @ transposed(local[:-1, ..., :3]))
    shifts = np.diff(local[..., 3], axis=0)
    moves = np.pad(LEVER * length(turns) + length(shifts) / size, ((1, 1), (0, 0)))
    jumps = moves[1:-1] > MIN_JUMP + JUMP_RATIO * np.maximum(moves[:-2], moves[2:])
    if not jumps.any():
        return motion, jumps[0]
    for joint in np.flatnonzero(jumps.any(axis=0)):
        first = 0
        for last in np.flatnonzero(jumps[:, joint]).tolist():
            _spread(local[first : last + 1, joint], turns[last, joint], shifts[last, joint])
            first = last + 1
    moved = with_descendants(np.asarray(jumps.any(axis=0)), motion.parents)
    eased = Motion.from_local(local, motion.parents, motion.interval).frames
    return replace(motion, frames=np.where(moved[:, None, None], eased, motion.frames)), moved


def _spread(frames: Floats, turn: Floats, shift: Floats) -> None:
    """Ease a rotation vector and a translation into one joint's local frames, in place."""
    shares = minimum_jerk(np.arange(len(frames)) / len(frames))[:, None]
    frames[..., :3] = rotations.from_vector(shares * turn) @ frames[..., :3]
    frames[..., 3] += shares * shift
