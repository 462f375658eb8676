"""Find a hand's digits among a rig's bones, and work out their relaxed and reaching angles."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length, unit
from ..repeatable import arcsin, arctan2
from . import swing_twist
from .bones import Bones
from .names import hint

# Flexion of the three knuckles, from the index to the little finger (tuned). A relaxed hand curls more toward the
# little finger. A reaching one leads with the index, and the longer middle finger keeps out of its way.
RELAXED = np.radians([(16, 24, 12), (22, 30, 14), (27, 34, 16), (31, 36, 18)])
REACHING = np.radians([(12, 10, 6), (25, 32, 14), (32, 38, 18), (35, 40, 20)])
THUMB_CURL = np.radians([0, 8, 12])  # the flexion of the thumb's three joints (tuned)
# In a left hand's frame: beside the index and a little in front of the palm (tuned).
THUMB_DIRECTION = unit([0.3, -0.38, 0.87])
SPREAD_KEPT = 0.45  # the share of the modelled spread that fingers keep, as rigs are modelled with them splayed (tuned)
MAX_THUMB_ROOT = 0.75  # of the median distance along the hand; an unnamed thumb must start nearer the wrist (tuned)
MIN_PALM_BONE_RATIO = 1.25  # a palm bone's length over that of the phalanx after it (tuned)
MAX_FAN_ROOT = 0.1  # of the spread of the second joints; first joints that spread less are one point (tuned)
MAX_TIP_BEND = 0.8  # radians; skin further off a digit's line does not give its last bone's direction (tuned)
THUMB_CORRECTION = 0.85  # the share of the turn toward `THUMB_DIRECTION` that a thumb makes (tuned)


class HandBones(NamedTuple):
    """The bones of a hand's digits, each digit a chain of up to three from the knuckle outward."""

    thumb: list[int]
    fingers: list[list[int]]  # the index first


def find_hand(bones: Bones, hand: int, direction: Floats, forward: Floats) -> HandBones:
    """Find the digits under a hand's bone. A hand that has fewer than two or more than six is given none.

    Only bones that move skin count, or on a rig without skin, bones that are not named as helpers. `direction` is
    that of the forearm, and `forward` points to the side on which the thumb is expected.
    """
    skinned = bones.areas.any()

    def deforming_children(bone: int) -> list[int]:
        children = bones.children[bone]
        return [c for c in children if (bones.subtree_areas[c] > 0 if skinned else not hint(bones.names[c]).is_helper)]

    def chains_from(bone: int) -> list[list[int]]:
        chain = [bone]
        while len(deforming_children(chain[-1])) == 1:
            chain += deforming_children(chain[-1])
        return [branch for child in deforming_children(chain[-1]) for branch in chains_from(child)] or [chain]

    chains = [chain for child in deforming_children(hand) for chain in chains_from(child)]
    chains = [c for c in chains if len(c) > 1 and length(np.diff(bones.heads[c], axis=0)).min() > 0]
    if not 2 <= len(chains) <= 6:
        return HandBones([], [])
    is_fan = _start_together(bones, chains)
    chains = [_phalanges(bones, hand, chain, is_fan) for chain in chains]
    roots = knuckles(bones, chains) - bones.heads[hand]
    named = [i for i, chain in enumerate(chains) if hint(bones.names[chain[0]]).is_thumb]
    along = roots @ direction
    if not named and along.min() > MAX_THUMB_ROOT * np.median(along):
        return HandBones([], [chains[i] for i in np.argsort(-roots @ forward)])
    thumb = named[0] if named else int(along.argmin())
    others = [i for i in range(len(chains)) if i != thumb]
    toward_thumb = rotations.reject(
        bones.heads[chains[thumb][-1]] - bones.heads[hand] - roots[others].mean(axis=0), direction
    )
    return HandBones(chains[thumb], [chains[i] for i in sorted(others, key=lambda i: -roots[i] @ toward_thumb)])


def knuckles(bones: Bones, chains: list[list[int]]) -> Floats:
    """Return the (digits, 3) first joints of some digits, or their second joints if the first are all in one place."""
    return bones.heads[[chain[_start_together(bones, chains)] for chain in chains]]


def _start_together(bones: Bones, chains: list[list[int]]) -> bool:
    """Tell whether several digits fan out from one point, as they do when they are connected to the hand's bone."""
    if len(chains) < 2:
        return False
    first, second = (length(np.ptp(bones.heads[[chain[at] for chain in chains]], axis=0)) for at in (0, 1))
    return bool(first < MAX_FAN_ROOT * second)


def _phalanges(bones: Bones, hand: int, chain: list[int], is_fan: bool) -> list[int]:
    """Return a digit's chain without its palm bone and without any marker at its tip.

    A palm bone starts near the wrist, and is much the longest of the chain, or else it is named as one. In a fan
    of digits, it is the first of four bones.
    """
    steps = length(np.diff(bones.heads[[hand, *chain]], axis=0))
    has_palm_bone = len(chain) > 3 and (is_fan or steps[1] > max(steps[0], MIN_PALM_BONE_RATIO * steps[2]))
    is_named = len(chain) > 2 and hint(bones.names[chain[0]]).is_palm
    return chain[1:4] if has_palm_bone or is_named else chain[:3]


def digit_frames(bones: Bones, chain: list[int], curls_toward: Floats) -> Floats:
    """Return the (joints, 3, 3) rest rotations of a digit, with z along each bone and x along its hinge."""
    directions = np.diff(bones.heads[chain], axis=0)
    last = bones.centres[chain[-1]] - bones.heads[chain[-1]]
    plausible = length(last) > 0 and rotations.angle_between(last, directions[-1]) < MAX_TIP_BEND
    directions = unit(np.vstack([directions, last if plausible else directions[-1]]))
    hinge = rotations.cross(directions[0], curls_toward)
    return rotations.from_axes(directions, rotations.cross(directions, hinge))


def finger_angles(frames: Floats, hand: Floats, palm: Floats, place: float) -> tuple[Floats, Floats]:
    """Return a finger's relaxed and reaching swing-twist angles, each (joints, 3), relative to its rest pose.

    `frames` are its rest rotations, `hand` is the hand's, and `palm` is the palm's normal. `place` runs from 0 for
    the index to 1 for the little finger.
    """
    directions = np.vstack([hand[:, 2], frames[:, :, 2]])
    curl = arctan2(directions @ palm, directions @ unit(rotations.reject(directions[1], palm)))
    spread = arcsin(np.clip(hand[:, 2] @ frames[0, :, 0], -1, 1))
    shapes = np.zeros((2, len(frames), 3))
    shapes[:, :, 0] = np.array([RELAXED, REACHING])[:, round(3 * place), : len(frames)] - np.diff(curl)
    shapes[:, 0, 1] = (1 - SPREAD_KEPT) * spread
    return shapes[0], shapes[1]


def thumb_angles(frames: Floats, hand: Floats, mirror: float) -> Floats:
    """Return the (joints, 3) angles that bring a thumb near its relaxed pose. `mirror` is -1 on the right."""
    wanted = hand @ (THUMB_DIRECTION * (mirror, 1, 1))
    turn = rotations.shortest_arc(unit(frames[:, :, 2].sum(axis=0)), wanted)
    angles = np.outer(THUMB_CURL[: len(frames)], (1, 0, 0))
    angles[0] = THUMB_CORRECTION * swing_twist.from_matrix(frames[0].T @ turn @ frames[0])
    return angles
