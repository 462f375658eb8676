"""Keep a rolling foot from sagging into the ground between two linear keys, by raising it on both of them.

A *moment* counts half keys: the even moments are the keys, and the odd ones lie half way between them.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..body.kinematics import UPPER_BODY
from ..motion.motion import Motion
from .walker import BodyMeasures

MAX_SAG = 0.001  # metres in an adult by which a sole may sink between two keys (tuned)


def on_moments(measures: BodyMeasures, frames: Floats, interval: float) -> Floats:
    """Return the joint frames on every moment, with the legs interpolated and the upper body as on the key before."""
    legs = Motion(frames[:, :UPPER_BODY], measures.body.skeleton.parents[:UPPER_BODY], interval)
    played = np.repeat(frames, 2, axis=0)[:-1]
    played[:, :UPPER_BODY] = legs.subdivided(2).frames
    return played


def sole_heights(measures: BodyMeasures, side: int, frames: Floats, points: Floats, normals: Floats) -> Floats:
    """Return for each pose the height in metres of a foot's lowest skin above that pose's plane."""
    skin = measures.body.skin(frames, measures.sole_samples[side]) - points[:, None]
    heights: Floats = np.einsum("mpd,md->mp", skin, normals).min(axis=1)
    return heights


def lifts_for(measures: BodyMeasures, keys: int, moments: Ints, depths: Floats) -> Floats:
    """Return for each key the metres by which to raise a foot that is `depths` deep in the ground at some moments."""
    lifts = np.zeros(keys)
    for beside in (moments // 2, (moments + 1) // 2):
        np.maximum.at(lifts, beside, depths - MAX_SAG * measures.size)
    return lifts
