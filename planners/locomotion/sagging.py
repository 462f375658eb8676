"""A rolling foot sags into the ground between two linear keys, and is raised on both of them.

A *moment* counts half keys: the even ones are the keys, and the odd ones lie between them.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..body.kinematics import UPPER_BODY
from ..motion.motion import Motion
from .walker import BodyMeasures

SAG = 0.001  # metres in an adult by which a sole may sink between two keys


def on_moments(build: BodyMeasures, frames: Floats, interval: float) -> Floats:
    """The frames as the legs play them. The upper body stays as it is on the key before."""
    legs = Motion(frames[:, :UPPER_BODY], build.body.skeleton.parents[:UPPER_BODY], interval)
    played = np.repeat(frames, 2, axis=0)[:-1]
    played[:, :UPPER_BODY] = legs.subdivided(2).frames
    return played


def sole_heights(build: BodyMeasures, side: int, frames: Floats, points: Floats, normals: Floats) -> Floats:
    """In each pose, that of the lowest skin of a foot over a plane."""
    skin = build.body.skin(frames, build.soles[side]) - points[:, None]
    heights: Floats = np.einsum("mpd,md->mp", skin, normals).min(axis=1)
    return heights


def lifts_for(build: BodyMeasures, keys: int, moments: Ints, depths: Floats) -> Floats:
    """On each key, how far to raise a foot that is so deep in the ground at some moments."""
    lifts = np.zeros(keys)
    for beside in (moments // 2, (moments + 1) // 2):
        np.maximum.at(lifts, beside, depths - SAG * build.size)
    return lifts
