"""Take something low from above, such as a pen or a phone, with all the fingertips just clear of what it lies on.

A hand that closes by one fixed pattern would sweep its longest finger through the table. So its open and shut shapes
are solved for the prop's width, with the tips of the thumb and the first fingers in one plane.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ..arrays import Floats
from ..body.prop import Prop
from ..geometry import rotations
from ..geometry.rotations import Y, Z
from ..geometry.yaws import left_of
from ..repeatable import exp
from .grasp_candidates import BREADTH, CLEAR, THIN, TIPS, GraspCandidates, bearings
from .hand import HandModel, HandShape

POISED = HandShape((34, 24, 12), (4, 10), (0.76, -0.12, 0.64))
SLANTS = (0.96, 1.12)  # radians from the line of the hand toward the palm's side, in which the tips point
STIFFNESS = 0.004  # metres of a tip's miss that are worth a radian from the poised shape
# Metres in an adult.
LOW = 0.06  # what is no higher than this is offered
BITE = 0.02  # the tips go no further under its top
STEP, SPARE, SQUEEZE = 0.015, 0.016, 0.045  # between openings, by which one exceeds the prop, and by which it shuts


class FingertipPinch(NamedTuple):
    opened: Floats
    shut: Floats
    point: Floats  # in the hand's frame, between the ends of the tips


def from_above(hand: HandModel, prop: Prop) -> list[GraspCandidates]:
    """One set for each opening that fits across the prop's middle."""
    points, size = rotations.place(prop.frame, prop.solid.points) - prop.centre, hand.size
    low, high = points[:, 2].min(), points[:, 2].max()
    if not hand.opposes or high - low > LOW * size:
        return []
    knuckles = left_of(bearings(prop)[0])
    across = rotations.cross(knuckles, -Z)
    row, aside = np.abs(knuckles @ points.T), across @ points.T
    is_near = row < row.min(axis=1, keepdims=True) + BREADTH * size
    first, last = np.where(is_near, aside, np.inf).min(axis=1), np.where(is_near, aside, -np.inf).max(axis=1)
    widths, level = last - first, max(low + CLEAR * size, high - BITE * size)
    spots = prop.centre + (first + last)[:, None] / 2 * across + level * Z
    steps = np.ceil((widths / size + SPARE) / STEP).astype(int)
    squeeze, found = SQUEEZE if high - low > THIN * size else SPARE + STEP, []  # what is thin would not stop the tips
    for step, slant in product(np.unique(steps[widths < 0.8 * hand.mouth[1]])[:2].tolist(), SLANTS):
        turns = rotations.aimed(np.tile(-Z, (len(spots), 1)), knuckles) @ rotations.aimed(_way(hand, slant), Y).T
        nip, count = _nip(hand, step, slant, squeeze), int((steps == step).sum())
        frames = {hand.side: rotations.frame(turns, spots - turns @ nip.point)[steps == step]}
        ways, costs = {hand.side: np.tile(-Z, (count, 1))}, 8 * (widths - widths.min())[steps == step] / size
        shapes = {hand.side: (nip.opened, nip.shut)}
        found.append(
            GraspCandidates(np.full(count, TIPS), frames, ways, np.zeros(count), costs, widths.min(), shapes=shapes)
        )
    return found


def _way(hand: HandModel, slant: float) -> Floats:
    return np.cos(slant) * Z + np.sin(slant) * hand.palm


@lru_cache(64)
def _nip(hand: HandModel, step: int, slant: float, squeeze: float) -> FingertipPinch:
    opened, point = _solved(hand, slant, hand.angles(POISED), step * STEP * hand.size, None)
    return FingertipPinch(
        opened, _solved(hand, slant, opened, max(step * STEP - squeeze, -0.004) * hand.size, point)[0], point
    )


def freedoms(hand: HandModel) -> Floats:
    """Return (n, digits' joints, 3) changes of a hand's angles: three for the thumb, and two for each finger."""
    thumb, *fingers = hand.digits
    groups = [(thumb[:1], 0), (thumb[:1], 1), (thumb[1:], 0), *((part, 0) for f in fingers for part in (f[:1], f[1:]))]
    moves = np.zeros((len(groups), *hand.relaxed.shape))
    for move, (joints, axis) in zip(moves, groups, strict=True):
        move[joints - 1, axis] = (1.0, 0.6, 0.4)[: len(joints)]
    return moves


def _solved(
    hand: HandModel, slant: float, start: Floats, opening: float, point: Floats | None
) -> tuple[Floats, Floats]:
    """Angles with some gap between thumb and fingers, round a point or wherever is easiest, and that point."""
    way, fingers, moves = _way(hand, slant), hand.fingers, freedoms(hand)
    across = _way(hand, slant + np.pi / 2)  # from the fingers toward the thumb
    owns = [np.flatnonzero(np.isin(hand.links, digit)) for digit in hand.digits]
    weights = np.where(np.arange(len(owns)) < 3, 1, 0.25)  # the last fingers may be too short

    def tips(unknowns: Floats) -> Floats:
        """For each digit: how far its end goes, where it is along the knuckles, and where its pad is across."""
        centres = hand.spheres(start + np.tensordot(unknowns, moves, 1))
        ends = centres @ way + hand.radii
        found = []
        for own, sign in zip(owns, [-1] + [1] * len(fingers), strict=True):
            shares = exp((ends[own] - ends[own].max()) / (0.004 * hand.size))
            shares /= shares.sum()
            pads = centres[own] @ across + sign * hand.radii[own]
            found.append((ends[own].max(), shares @ centres[own, 1], shares @ pads))
        return np.array(found)

    def middle(found: Floats) -> Floats:
        if point is not None:
            return point
        return found[0, 0] * way + (found[1, 1] + found[1:3, 1].mean()) / 2 * Y + (found[0, 2] - opening / 2) * across

    def residuals(unknowns: Floats) -> Floats:
        found = tips(unknowns)
        at = middle(found)
        deep, sides = found[:, 0] - at @ way, np.append(opening, np.full(len(fingers), -opening)) / 2
        parts = [np.where(deep > 0, 3, weights) * deep, weights * (found[:, 2] - at @ across - sides)]
        return np.concatenate([*parts, 0.4 * (found[:1, 1] - at[1]), STIFFNESS * hand.size * unknowns]) / hand.size

    least = np.where(np.arange(len(moves)) % 2 == 0, -0.35, -0.9)  # no finger bends backward
    unknowns = least_squares(residuals, np.zeros(len(moves)), bounds=(least, 0.9), max_nfev=15, ftol=1e-3).x
    return start + np.tensordot(unknowns, moves, 1), middle(tips(unknowns))
