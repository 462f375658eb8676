"""Lead a foot from however it lies at the start of a walk onto its track."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.kinematics import TOES
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import transposed
from ..motion.timing import minimum_jerk
from .feet import FootTrack, foot_frames
from .footprints import STARTING, Footprints
from .initial_stance import InitialStance
from .walker import Walker

GROUNDING = 0.2  # seconds in an adult in which a foot that hovers or is sunk comes to the ground
LEVEL = 0.004  # metres in an adult within which it is there already


class GroundedFoot(NamedTuple):
    """One foot on every key."""

    frames: Floats
    bends: Floats  # the toes' rotations in those
    emerged: Floats  # from 0 to 1 as it comes out of the ground, if it does


def led_in(
    walker: Walker, initial_stance: InitialStance, prints: Footprints, side: int, track: FootTrack, interval: float
) -> GroundedFoot:
    """It stays as it lies until it is lifted. But one that hovers comes down, and one that is sunk comes up."""
    frames, bends = foot_frames(track, walker.build.feet[side].splay)
    foot, toe = initial_stance.frames[[FEET[side], TOES[side]]]
    turns, places, bent = frames[..., :3], frames[..., 3], foot[:, :3].T @ toe[:, :3]
    keys, level, grounding = np.arange(len(frames)), LEVEL * walker.build.size, GROUNDING * walker.tempo
    left, stays = np.ones(len(keys)), keys[-1] * interval
    if (step := prints.after(prints.before(STARTING, side))) is not None:
        left = 1 - minimum_jerk((keys - prints.lifts[step]) / (0.7 * (prints.lands[step] - prints.lifts[step])))
        stays = prints.lifts[step] * interval

    if initial_stance.depths[side] > level and stays > grounding / 2:
        # A blend of the whole foot, and not a fading offset, so that no part of the sole dips as another rises.
        emerged = minimum_jerk(keys * interval / min(grounding, stays))
        sole = rotations.place(rotations.chain(foot, rotations.inverse(frames[0])), track.soles[0])
        places = places + np.outer(left, (sole - track.soles[0]) * (1, 1, 0))  # it tilts about its sole
        places += (1 - emerged)[:, None] * (foot[:, 3] - places)
        turns = _turned(turns, transposed(turns) @ foot[:, :3], 1 - emerged)
        return GroundedFoot(
            rotations.frame(turns, places), _turned(bends, transposed(bends) @ bent, 1 - emerged), emerged
        )

    shift = np.outer(left, foot[:, 3] - places[0])
    if shift[0, 2] > level:
        shift[:, 2] *= 1 - minimum_jerk(keys * interval / grounding)
    turns, bends = _turned(turns, turns[0].T @ foot[:, :3], left), _turned(bends, bends[0].T @ bent, left)
    return GroundedFoot(rotations.frame(turns, places + shift), bends, np.zeros(len(keys)))


def _turned(turns: Floats, by: Floats, shares: Floats) -> Floats:
    return turns @ rotations.from_vector(shares[:, None] * rotations.to_vector(by))
