"""Find a hand's fingers, and shape them."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length, unit
from ..repeatable import arcsin, arctan2
from . import swing_twist
from .bones import Bones
from .names import hint

# Flexion of the three knuckles in degrees, from the index to the little finger. A resting hand curls more toward
# the little finger. A reaching one leads with the index, and the longer middle finger keeps out of its way.
RELAXED = np.radians([(16, 24, 12), (22, 30, 14), (27, 34, 16), (31, 36, 18)])
REACHING = np.radians([(12, 10, 6), (25, 32, 14), (32, 38, 18), (35, 40, 20)])
THUMB_CURL = np.radians([0, 8, 12])
THUMB_DIRECTION = unit([0.3, -0.38, 0.87])  # in a left hand: beside the index and a little in front of the palm
SPREAD_KEPT = 0.45  # rigs are modelled with their fingers splayed


class HandBones(NamedTuple):
    """Chains of up to three bones, from the knuckle outward."""

    thumb: list[int]
    fingers: list[list[int]]  # the index first


def find_hand(bones: Bones, hand: int, direction: Floats, forward: Floats) -> HandBones:
    """The digits that move skin. `direction` is the forearm's, and `forward` is where a thumb is expected."""
    skinned = bones.areas.any()

    def live(bone: int) -> list[int]:
        children = bones.children[bone]
        return [c for c in children if (bones.carried[c] > 0 if skinned else not hint(bones.names[c]).is_helper)]

    def chains_from(bone: int) -> list[list[int]]:
        chain = [bone]
        while len(live(chain[-1])) == 1:
            chain += live(chain[-1])
        return [branch for child in live(chain[-1]) for branch in chains_from(child)] or [chain]

    chains = [chain for child in live(hand) for chain in chains_from(child)]
    chains = [c for c in chains if len(c) > 1 and length(np.diff(bones.heads[c], axis=0)).min() > 0]
    if not 2 <= len(chains) <= 6:
        return HandBones([], [])
    chains = [_phalanges(bones, hand, chain) for chain in chains]
    roots = bones.heads[[chain[0] for chain in chains]] - bones.heads[hand]
    named = [i for i, chain in enumerate(chains) if hint(bones.names[chain[0]]).is_thumb]
    along = roots @ direction
    if not named and along.min() > 0.75 * np.median(along):
        return HandBones([], [chains[i] for i in np.argsort(-roots @ forward)])
    thumb = named[0] if named else int(along.argmin())
    others = [i for i in range(len(chains)) if i != thumb]
    toward_thumb = rotations.reject(
        bones.heads[chains[thumb][-1]] - bones.heads[hand] - roots[others].mean(axis=0), direction
    )
    return HandBones(chains[thumb], [chains[i] for i in sorted(others, key=lambda i: -roots[i] @ toward_thumb)])


def _phalanges(bones: Bones, hand: int, chain: list[int]) -> list[int]:
    """Leave out a palm bone, which starts near the wrist and is much the longest, and any marker at the tip."""
    steps = length(np.diff(bones.heads[[hand, *chain]], axis=0))
    has_palm_bone = len(chain) > 3 and steps[1] > steps[0] and steps[1] > 1.25 * steps[2]
    return chain[1:4] if has_palm_bone else chain[:3]


def digit_frames(bones: Bones, chain: list[int], curls_toward: Floats) -> Floats:
    """Rest rotations of a digit's joints: z along each bone, and x the hinge about which it curls."""
    directions = np.diff(bones.heads[chain], axis=0)
    last = bones.centres[chain[-1]] - bones.heads[chain[-1]]
    plausible = length(last) > 0 and rotations.angle_between(last, directions[-1]) < 0.8
    directions = unit(np.vstack([directions, last if plausible else directions[-1]]))
    hinge = rotations.cross(directions[0], curls_toward)
    return rotations.aimed(directions, rotations.cross(directions, hinge))


def finger_angles(frames: Floats, hand: Floats, palm: Floats, place: float) -> tuple[Floats, Floats]:
    """The relaxed and the reaching angles of a finger, from rest. `place` is 0 for the index and 1 for the last."""
    directions = np.vstack([hand[:, 2], frames[:, :, 2]])
    curl = arctan2(directions @ palm, directions @ unit(rotations.reject(directions[1], palm)))
    spread = arcsin(np.clip(hand[:, 2] @ frames[0, :, 0], -1, 1))
    shapes = np.zeros((2, len(frames), 3))
    shapes[:, :, 0] = np.array([RELAXED, REACHING])[:, round(3 * place), : len(frames)] - np.diff(curl)
    shapes[:, 0, 1] = (1 - SPREAD_KEPT) * spread
    return shapes[0], shapes[1]


def thumb_angles(frames: Floats, hand: Floats, mirror: float) -> Floats:
    """The angles that bring a thumb most of the way to where it rests. `mirror` is -1 on the right."""
    wanted = hand @ (THUMB_DIRECTION * (mirror, 1, 1))
    turn = rotations.arc(unit(frames[:, :, 2].sum(axis=0)), wanted)
    angles = np.outer(THUMB_CURL[: len(frames)], (1, 0, 0))
    angles[0] = 0.85 * swing_twist.from_matrix(frames[0].T @ turn @ frames[0])
    return angles
