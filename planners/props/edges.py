"""Make grasp candidates on the edge of something flat, such as a plate, a tray or a book, for one hand or two.

The fingertips go against the edge, and under its lip if it has one, and the thumb closes on top. There is no room for
more while the prop lies on a table. So the hand's frame and shape are solved together, for the thickness of the edge.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, cross, length
from ..geometry.yaws import ahead_of, left_of
from .fingertips import digit_freedoms
from .grasp_candidates import (
    EDGE,
    FRICTION_COSINE,
    FURTHEST_ALONG,
    NARROWEST_PAIR,
    THIN_HEIGHT,
    TIP_CLEARANCE,
    WIDEST_PAIR,
    GraspCandidates,
    bearings,
)
from .hand import FLAT, HandModel, HandShape

# These constants were tuned by eye on the sample rigs.
START_SHAPE = HandShape((32, 34, 16), (4, 10), (0.62, -0.3, 0.72))  # the shape from which the solver starts
# Radians by which the hand points down, and in toward the prop. The last pair is only for one hand.
ATTITUDES = (*np.radians([(22, 12), (38, 12), (56, 12), (32, 50)]).tolist(),)
FINGER_STIFFNESS = 0.005  # metres of a miss that are worth a radian of a finger
HAND_STIFFNESS = 0.03  # metres of a miss that are worth a radian of the whole hand
THICKEST_EDGE = 0.032  # metres in an adult; the fingertips go no further under the top of the edge
THICKNESS_STEP = 0.008  # metres in an adult between the thicknesses for which a shape is solved
RIM_WIDTH = 0.035  # metres in an adult from the edge, within which its height is measured
SEATING_OVERSHOOT = 0.03  # metres in an adult that a hand may go further in, to meet an edge thick enough to stop it
THUMB_INSET = 0.026  # metres in an adult from the edge to the thumb's pad
OPEN_GAP = 0.018  # metres in an adult by which the digits stand off the edge before they close
SQUEEZE = 0.016  # metres in an adult by which the digits would close further if the edge did not stop them


class EdgeHook(NamedTuple):
    """The frame of a hand on an edge, with its digits' angles when open and when shut.

    The edge runs along the Y axis, with the prop on the palm's side and its underside at Z = 0.
    """

    frame: Floats
    opened: Floats
    shut: Floats


class _EdgePoints(NamedTuple):
    """The points at which a hand may take a prop's edge. Each array has one row for each point."""

    points: Floats  # (n, 3) on the prop's outline, at the height of its top there
    outward: Floats  # (n, 3) unit normals of the outline
    squareness: Floats  # the cosine between the normal and the line to the other hand


def edge_candidates(hands: dict[str, HandModel], prop: Prop) -> list[GraspCandidates]:
    """Return candidates for one hand on an edge, or for two on opposite edges: one set for each of `ATTITUDES`."""
    points = rotations.transform(prop.frame, prop.solid.points)
    size = next(iter(hands.values())).size
    base = points[:, 2].min()
    yaws = bearings(prop)[0]
    is_pair = len(hands) > 1
    if not (is_pair or all(hand.has_opposing_thumb for hand in hands.values())):
        return []
    near = ((points - prop.centre) @ ahead_of(yaws).T).min(axis=0)
    along = np.minimum(near + FURTHEST_ALONG * size, 0)
    middles = prop.centre + along[:, None] * ahead_of(yaws)
    edges = {side: _edge_points(points, middles, MIRRORS[side] * left_of(yaws), size) for side in hands}
    squareness = np.min([edge.squareness for edge in edges.values()], axis=0)
    spans = np.sum([length((edge.points - middles)[:, :2]) for edge in edges.values()], axis=0) / size
    fits = (squareness > FRICTION_COSINE) & np.all([edge.points[:, 2] > -np.inf for edge in edges.values()], axis=0)
    costs = 4 * (1 - squareness) + (along / (0.25 * size)) ** 2 + 0.6 * (near / (0.25 * size)) ** 2
    if is_pair:
        fits &= (spans > NARROWEST_PAIR) & (spans < WIDEST_PAIR)
        costs += ((spans - 0.36) / 0.45) ** 2
    else:  # the weight hangs on one wrist
        costs += 0.5 + (spans * min(0.6 + prop.mass / size**3, 4) / 0.3) ** 2
    if not fits.any():
        return []
    edges = {side: _EdgePoints(*(part[fits] for part in edge)) for side, edge in edges.items()}
    thickness = min(np.median([edge.points[:, 2] for edge in edges.values()]) - base, THICKEST_EDGE * size)
    count, found = int(fits.sum()), []
    for attitude in range(len(ATTITUDES) - is_pair):
        hooks = {
            side: _hook(hand, max(int(thickness / (THICKNESS_STEP * size) + 0.01), 1), attitude)
            for side, hand in hands.items()
        }
        frames = {}
        for side, (spots, outward, _) in edges.items():
            across = MIRRORS[side] * outward
            origins = spots * (1, 1, 0) + np.outer(np.maximum(spots[:, 2] - thickness, base), Z)
            axes = np.stack([across, cross(Z, across), np.tile(Z, (count, 1))], axis=-1)
            frames[side] = rotations.compose(rotations.frame(axes, origins), hooks[side].frame)
        directions = {side: -edge.outward for side, edge in edges.items()}
        shapes = {side: (hook.opened, hook.shut) for side, hook in hooks.items()}
        overshoot = np.full(count, SEATING_OVERSHOOT * size * (thickness > THIN_HEIGHT * size))
        narrowest = float(spans[fits].min() * size)
        found.append(
            GraspCandidates(np.full(count, EDGE), frames, directions, overshoot, costs[fits], narrowest, shapes=shapes)
        )
    return found


def _edge_points(points: Floats, starts: Floats, directions: Floats, size: float) -> _EdgePoints:
    """Return where level rays from inside leave the outline of some points. The height is -inf where there is a gap."""
    lines = ConvexHull(points[:, :2], qhull_options="QJ").equations
    facing = directions[:, :2] @ lines[:, :2].T
    distances = -(starts[:, :2] @ lines[:, :2].T + lines[:, 2]) / np.maximum(facing, 1e-9)
    rays = np.arange(len(directions))
    first = np.where(facing > 1e-6, distances, np.inf).argmin(axis=1)
    spots = starts + distances[rays, first, None] * directions
    is_near = length((points - spots[:, None])[..., :2]) < RIM_WIDTH * size
    spots[:, 2] = np.where(is_near, points[:, 2], -np.inf).max(axis=1)
    return _EdgePoints(spots, np.column_stack([lines[first, :2], np.zeros(len(directions))]), facing[rays, first])


@lru_cache(64)
def _hook(hand: HandModel, steps: int, attitude: int) -> EdgeHook:
    """Return the hand on an edge whose thickness is `steps` times `THICKNESS_STEP`."""
    pitch, toe_in = ATTITUDES[attitude]
    outward = MIRRORS[hand.side] * X
    size = hand.size
    fingers = np.cos(pitch) * (-np.cos(toe_in) * Y - np.sin(toe_in) * outward) - np.sin(pitch) * Z
    turn = rotations.from_axes(fingers, cross(fingers, -X))
    top = steps * THICKNESS_STEP * size
    if not hand.has_opposing_thumb:
        angles = hand.angles(FLAT)
        centres = hand.spheres(angles) @ turn.T
        lowest = (centres[:, 2] - hand.radii).argmin()
        origin = (hand.radii[lowest] + TIP_CLEARANCE * size) * Z + hand.radii[lowest] * outward - centres[lowest]
        return EdgeHook(rotations.frame(turn, origin), angles, hand.angles(START_SHAPE))
    angles = hand.angles(START_SHAPE)
    frame = rotations.frame(turn, np.zeros(3))
    frame[:, 3] = -_pads(hand, hand.spheres(angles, frame))[1:].mean(axis=0)
    angles, frame = _solve_shape(hand, angles, frame, top, 0.0, True)
    frame[1, 3] -= _pads(hand, hand.spheres(angles, frame))[:3, 1].mean()
    opened, shut = (_solve_shape(hand, angles, frame, top, gap * size, False)[0] for gap in (OPEN_GAP, -SQUEEZE))
    return EdgeHook(frame, opened, shut)


def _pads(hand: HandModel, centres: Floats) -> Floats:
    """Return the (..., digits, 3) middles of the ends of the digits, from (..., spheres, 3) centres."""
    return centres[..., hand.ends, :]


def _solve_shape(
    hand: HandModel, start: Floats, frame: Floats, top: float, gap: float, moves_hand: bool
) -> tuple[Floats, Floats]:
    """Return the angles and the frame of a hand whose digits are `gap` metres off an edge of the height `top`.

    The frame is only changed if `moves_hand` is true.
    """
    moves = digit_freedoms(hand)
    size = hand.size
    mirror = MIRRORS[hand.side]
    radii, own = hand.radii[hand.ends], 6 * moves_hand
    weights = np.array([0.7, 1, 0.7, 0.25, 0.25])[: len(hand.fingers)]

    def posed(unknowns: Floats) -> tuple[Floats, Floats]:
        turn, shift = (unknowns[..., :3], unknowns[..., 3:6]) if moves_hand else np.zeros((2, *unknowns.shape[:-1], 3))
        frames = rotations.frame(rotations.from_vector(turn) @ frame[:, :3], frame[:, 3] + 0.1 * size * shift)
        return start + np.tensordot(unknowns[..., own:], moves, 1), frames

    def residuals(unknowns: Floats) -> Floats:
        centres = hand.spheres(*posed(unknowns)) * (mirror, 1, 1)
        thumb = _pads(hand, centres)[..., 0, :]
        tips = _pads(hand, centres)[..., 1:, :]
        sunk = np.minimum(hand.radii - centres[..., 0], hand.radii + top - centres[..., 2]) + min(gap, 0)
        parts = [
            weights * (tips[..., 0] - 0.5 * radii[1:] - 0.6 * gap),
            weights * (tips[..., 2] - radii[1:] - TIP_CLEARANCE * size),
            2.5 * (thumb[..., 2:] - radii[0] - max(top + gap, TIP_CLEARANCE * size)),
            (0.7 if moves_hand else 0.3) * (thumb[..., :1] + THUMB_INSET * size),
            0.08 * (thumb[..., 1:2] - tips[..., :1, 1]),
            3 * np.maximum(TIP_CLEARANCE * size + hand.radii - centres[..., 2], 0),
            np.maximum(sunk - 0.5 * hand.radii, 0),
            size * HAND_STIFFNESS * unknowns[..., : 3 * moves_hand],
            size * 1e-4 * unknowns[..., 3:own],
            size * FINGER_STIFFNESS * unknowns[..., own:],
        ]
        return np.concatenate(parts, axis=-1) / size

    def jacobian(unknowns: Floats) -> Floats:
        values = residuals(unknowns + 1e-5 * np.eye(len(unknowns) + 1, len(unknowns), -1))
        return (values[1:] - values[0]).T / 1e-5

    least = np.append(np.full(own, -0.9), np.full(len(moves), -0.55))  # no finger bends backward
    return posed(least_squares(residuals, 0 * least, jacobian, (least, 0.9), max_nfev=25, ftol=1e-3).x)
