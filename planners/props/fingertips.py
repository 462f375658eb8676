"""Make fingertip grasp candidates for something low, such as a pen or a phone, which is taken from above.

A hand that closes by one fixed pattern would sweep its longest finger through the table. So its open and shut shapes
are solved for the prop's width, with the tips of the thumb and the first fingers in one plane.
"""

from collections.abc import Sequence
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
from .grasp_candidates import BREADTH, THIN_HEIGHT, TIP_CLEARANCE, TIPS, GraspCandidates, bearings
from .hand import HandModel, HandShape

START_SHAPE = HandShape((34, 24, 12), (4, 10), (0.76, -0.12, 0.64))  # the shape from which the solver starts (tuned)
SLANTS = (0.96, 1.12)  # radians from the line of the hand toward the palm's side, in which the tips point (tuned)
FINGER_STIFFNESS = 0.004  # metres of a tip's miss that are worth a radian from the start shape (tuned)
HIGHEST_PROP = 0.06  # metres in an adult; a higher prop gets no fingertip candidates (tuned)
GRIP_DEPTH = 0.02  # metres in an adult; the tips go no further under the prop's top (tuned)
OPENING_STEP = 0.015  # metres in an adult between the openings for which a shape is solved (tuned)
OPENING_MARGIN = 0.016  # metres in an adult by which the opening exceeds the prop's width at least (tuned)
SQUEEZE = 0.045  # metres in an adult by which the shut shape is narrower than the open one (tuned)


class FingertipPinch(NamedTuple):
    """The digits' angles of a fingertip grip when open and when shut."""

    opened: Floats
    shut: Floats
    point: Floats  # in the hand's frame, between the ends of the tips


def fingertip_candidates(hand: HandModel, prop: Prop) -> list[GraspCandidates]:
    """Return candidates from above: one set for each slant, and each of the two least openings that span the prop."""
    points = rotations.transform(prop.frame, prop.solid.points) - prop.centre
    low = points[:, 2].min()
    if points[:, 2].max() - low > HIGHEST_PROP * hand.size:
        return []
    return fingertips_round(hand, prop.centre, points, low, left_of(bearings(prop)[0]), SLANTS)


def fingertips_round(
    hand: HandModel, centre: Floats, points: Floats, low: float, knuckles: Floats, slants: Sequence[float]
) -> list[GraspCandidates]:
    """Return the same for some points, with the knuckles along each of some level directions.

    The points, and the height `low` of what they lie on, are measured from `centre`.
    """
    size, high = hand.size, points[:, 2].max()
    if not hand.has_opposing_thumb:
        return []
    across = rotations.cross(knuckles, -Z)
    row = np.abs(knuckles @ points.T)
    aside = across @ points.T
    is_near = row < row.min(axis=1, keepdims=True) + BREADTH * size
    first = np.where(is_near, aside, np.inf).min(axis=1)
    last = np.where(is_near, aside, -np.inf).max(axis=1)
    widths = last - first
    level = max(low + TIP_CLEARANCE * size, high - GRIP_DEPTH * size)
    spots = centre + (first + last)[:, None] / 2 * across + level * Z
    steps = np.ceil((widths / size + OPENING_MARGIN) / OPENING_STEP).astype(int)
    # A thin prop would not stop the tips, so they shut only a little past its width.
    squeeze = SQUEEZE if high - low > THIN_HEIGHT * size else OPENING_MARGIN + OPENING_STEP
    found = []
    for step, slant in product(np.unique(steps[widths < 0.8 * hand.aperture[1]])[:2].tolist(), slants):
        turns = (
            rotations.from_axes(np.tile(-Z, (len(spots), 1)), knuckles)
            @ rotations.from_axes(_slanted(hand, slant), Y).T
        )
        pinch = _pinch(hand, step, slant, squeeze)
        count = int((steps == step).sum())
        frames = {hand.side: rotations.frame(turns, spots - turns @ pinch.point)[steps == step]}
        directions = {hand.side: np.tile(-Z, (count, 1))}
        costs = 8 * (widths - widths.min())[steps == step] / size
        shapes = {hand.side: (pinch.opened, pinch.shut)}
        found.append(
            GraspCandidates(
                np.full(count, TIPS), frames, directions, np.zeros(count), costs, widths.min(), shapes=shapes
            )
        )
    return found


def _slanted(hand: HandModel, slant: float) -> Floats:
    """Return the unit vector in the hand's frame that is `slant` radians from the fingers toward the palm's side."""
    return np.cos(slant) * Z + np.sin(slant) * hand.palm


@lru_cache(64)
def _pinch(hand: HandModel, step: int, slant: float, squeeze: float) -> FingertipPinch:
    """Return the pinch whose opening is `step` times `OPENING_STEP`, and which shuts by `squeeze`."""
    opened, point = _solve_shape(hand, slant, hand.angles(START_SHAPE), step * OPENING_STEP * hand.size, None)
    return FingertipPinch(
        opened,
        _solve_shape(hand, slant, opened, max(step * OPENING_STEP - squeeze, -0.004) * hand.size, point)[0],
        point,
    )


def digit_freedoms(hand: HandModel) -> Floats:
    """Return the (n, digits' joints, 3) ways in which a solver may change a hand's angles.

    There are three for the thumb, and two for each finger.
    """
    thumb, *fingers = hand.digits
    groups = [(thumb[:1], 0), (thumb[:1], 1), (thumb[1:], 0), *((part, 0) for f in fingers for part in (f[:1], f[1:]))]
    moves = np.zeros((len(groups), *hand.relaxed.shape))
    for move, (joints, axis) in zip(moves, groups, strict=True):
        move[joints - 1, axis] = (1.0, 0.6, 0.4)[: len(joints)]
    return moves


def _solve_shape(
    hand: HandModel, slant: float, start: Floats, opening: float, point: Floats | None
) -> tuple[Floats, Floats]:
    """Return the angles that leave `opening` metres between thumb and fingers, and the point between the tips.

    That point is `point` if one is given, and else wherever is easiest.
    """
    direction = _slanted(hand, slant)
    fingers = hand.fingers
    moves = digit_freedoms(hand)
    across = _slanted(hand, slant + np.pi / 2)  # from the fingers toward the thumb
    owns = [np.flatnonzero(np.isin(hand.links, digit)) for digit in hand.digits]
    weights = np.where(np.arange(len(owns)) < 3, 1, 0.25)  # the last fingers may be too short

    def tips(unknowns: Floats) -> Floats:
        """Return for each digit how far its end goes, where it is along the knuckles, and where its pad is across."""
        centres = hand.spheres(start + np.tensordot(unknowns, moves, 1))
        ends = centres @ direction + hand.radii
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
        return (
            found[0, 0] * direction
            + (found[1, 1] + found[1:3, 1].mean()) / 2 * Y
            + (found[0, 2] - opening / 2) * across
        )

    def residuals(unknowns: Floats) -> Floats:
        found = tips(unknowns)
        at = middle(found)
        deep = found[:, 0] - at @ direction
        sides = np.append(opening, np.full(len(fingers), -opening)) / 2
        parts = [np.where(deep > 0, 3, weights) * deep, weights * (found[:, 2] - at @ across - sides)]
        return (
            np.concatenate([*parts, 0.4 * (found[:1, 1] - at[1]), FINGER_STIFFNESS * hand.size * unknowns]) / hand.size
        )

    least = np.where(np.arange(len(moves)) % 2 == 0, -0.35, -0.9)  # no finger bends backward
    unknowns = least_squares(residuals, np.zeros(len(moves)), bounds=(least, 0.9), max_nfev=15, ftol=1e-3).x
    return start + np.tensordot(unknowns, moves, 1), middle(tips(unknowns))
