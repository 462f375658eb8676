"""Blend a foot from however it lies at the start of a walk onto its track."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.kinematics import TOES
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import transposed
from ..motion.timing import minimum_jerk
from .feet import FootTrack, foot_frames
from .footprints import INITIAL_FOOTPRINTS, Footprints
from .initial_stance import InitialStance
from .walker import Walker

GROUNDING_TIME = 0.2  # seconds in an adult in which a foot that hovers or is sunk comes to the ground (tuned)
ON_GROUND_TOLERANCE = 0.004  # metres in an adult within which a foot is on the ground already (tuned)


class GroundedFoot(NamedTuple):
    """One foot on every key, after its start pose has been blended in."""

    frames: Floats  # (keys, 3, 4) of the foot joint, in the world
    toe_rotations: Floats  # (keys, 3, 3) relative to `frames`
    emerged: Floats  # from 0 to 1 as a sunk foot comes out of the ground; 0 for any other


def blend_in_foot(
    walker: Walker, initial_stance: InitialStance, footprints: Footprints, side: int, track: FootTrack, interval: float
) -> GroundedFoot:
    """Return a foot's motion, which begins in the initial stance and joins its track.

    The foot stays as it lies until it is lifted, except that one which hovers comes down and one which is sunk comes
    up.
    """
    frames, bends = foot_frames(track, walker.measures.feet[side].splay)
    foot, toe = initial_stance.frames[[FEET[side], TOES[side]]]
    turns = frames[..., :3]
    places = frames[..., 3]
    bent = foot[:, :3].T @ toe[:, :3]
    keys = np.arange(len(frames))
    level = ON_GROUND_TOLERANCE * walker.measures.size
    grounding = GROUNDING_TIME * walker.time_scale
    start_share = np.ones(len(keys))
    stays = keys[-1] * interval
    if (step := footprints.after(footprints.before(INITIAL_FOOTPRINTS, side))) is not None:
        swing_keys = footprints.lands[step] - footprints.lifts[step]
        start_share = 1 - minimum_jerk((keys - footprints.lifts[step]) / (0.7 * swing_keys))
        stays = footprints.lifts[step] * interval

    if initial_stance.depths[side] > level and stays > grounding / 2:
        # Blend the whole foot instead of fading an offset, so that no part of the sole dips as another rises.
        emerged = minimum_jerk(keys * interval / min(grounding, stays))
        sole = rotations.transform(rotations.compose(foot, rotations.inverse(frames[0])), track.soles[0])
        places = places + np.outer(start_share, (sole - track.soles[0]) * (1, 1, 0))  # the foot tilts about its sole
        places += (1 - emerged)[:, None] * (foot[:, 3] - places)
        turns = _turned(turns, transposed(turns) @ foot[:, :3], 1 - emerged)
        return GroundedFoot(
            rotations.frame(turns, places), _turned(bends, transposed(bends) @ bent, 1 - emerged), emerged
        )

    shift = np.outer(start_share, foot[:, 3] - places[0])
    if shift[0, 2] > level:
        shift[:, 2] *= 1 - minimum_jerk(keys * interval / grounding)
    turns = _turned(turns, turns[0].T @ foot[:, :3], start_share)
    bends = _turned(bends, bends[0].T @ bent, start_share)
    return GroundedFoot(rotations.frame(turns, places + shift), bends, np.zeros(len(keys)))


def _turned(turns: Floats, by: Floats, shares: Floats) -> Floats:
    """Return each of the rotations `turns` followed by its share of the local rotation `by`."""
    return turns @ rotations.from_vector(shares[:, None] * rotations.to_vector(by))
