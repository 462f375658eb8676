"""Take something flat by its edge, such as a plate, a tray or a large book, with one hand or with two.

The fingertips go against the edge, and under its lip if it has one, and the thumb closes on top. There is no room for
more while the prop lies on a table. So the hand's place and shape are solved together, for the thickness of the edge.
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
from .fingertips import freedoms
from .grasp_candidates import (
    ARMFUL,
    CLEAR,
    EDGE,
    FRICTION,
    NARROWEST_PAIR,
    THIN,
    WIDEST_PAIR,
    GraspCandidates,
    bearings,
)
from .hand import FLAT, HandModel, HandShape

# The rest were tuned by eye on the sample rigs.
POISED = HandShape((32, 34, 16), (4, 10), (0.62, -0.3, 0.72))
# Radians by which the hand points down, and in toward the prop. The last is only for one hand.
ATTITUDES = (*np.radians([(22, 12), (38, 12), (56, 12), (32, 50)]).tolist(),)
STIFFNESS, STEADINESS = 0.005, 0.03  # metres of a miss that are worth a radian of a finger, and of the whole hand
# Metres in an adult.
THICKEST, STEP = 0.032, 0.008  # the fingertips go no further under the top of the edge; the shapes are this far apart
RIM = 0.035  # from the edge, within which its height is measured
SEATING = 0.03  # how much further in a hand may go to meet an edge that is thick enough to stop it
THUMB_IN = 0.026  # from the edge to the thumb's pad
OPEN, SQUEEZE = 0.018, 0.016  # by which the digits stand off before they close, and by which they would close further


class EdgeHook(NamedTuple):
    """A hand on an edge that runs along the Y axis, with the prop on the palm's side and its underside at Z = 0."""

    frame: Floats
    opened: Floats
    shut: Floats


class _EdgePoints(NamedTuple):
    """Parallel arrays over the places at which a hand may take a prop."""

    points: Floats  # on its outline, at the height of its top there
    outward: Floats
    squareness: Floats  # the cosine between that and the line to the other hand


def by_the_edge(hands: dict[str, HandModel], prop: Prop) -> list[GraspCandidates]:
    """Return offers for one hand on an edge, or for two on opposite edges: one set for each attitude of the hands."""
    points, size = rotations.place(prop.frame, prop.solid.points), next(iter(hands.values())).size
    base, yaws, is_pair = points[:, 2].min(), bearings(prop)[0], len(hands) > 1
    if not (is_pair or all(hand.opposes for hand in hands.values())):
        return []
    near = ((points - prop.centre) @ ahead_of(yaws).T).min(axis=0)
    along = np.minimum(near + ARMFUL * size, 0)
    middles = prop.centre + along[:, None] * ahead_of(yaws)
    edges = {side: _edge(points, middles, MIRRORS[side] * left_of(yaws), size) for side in hands}
    squareness = np.min([edge.squareness for edge in edges.values()], axis=0)
    spans = np.sum([length((edge.points - middles)[:, :2]) for edge in edges.values()], axis=0) / size
    fits = (squareness > FRICTION) & np.all([edge.points[:, 2] > -np.inf for edge in edges.values()], axis=0)
    costs = 4 * (1 - squareness) + (along / (0.25 * size)) ** 2 + 0.6 * (near / (0.25 * size)) ** 2
    if is_pair:
        fits &= (spans > NARROWEST_PAIR) & (spans < WIDEST_PAIR)
        costs += ((spans - 0.36) / 0.45) ** 2
    else:  # the weight hangs on one wrist
        costs += 0.5 + (spans * min(0.6 + prop.mass / size**3, 4) / 0.3) ** 2
    if not fits.any():
        return []
    edges = {side: _EdgePoints(*(part[fits] for part in edge)) for side, edge in edges.items()}
    thickness = min(np.median([edge.points[:, 2] for edge in edges.values()]) - base, THICKEST * size)
    count, found = int(fits.sum()), []
    for attitude in range(len(ATTITUDES) - is_pair):
        hooks = {
            side: _hook(hand, max(int(thickness / (STEP * size) + 0.01), 1), attitude) for side, hand in hands.items()
        }
        frames = {}
        for side, (spots, outward, _) in edges.items():
            across = MIRRORS[side] * outward
            origins = spots * (1, 1, 0) + np.outer(np.maximum(spots[:, 2] - thickness, base), Z)
            axes = np.stack([across, cross(Z, across), np.tile(Z, (count, 1))], axis=-1)
            frames[side] = rotations.chain(rotations.frame(axes, origins), hooks[side].frame)
        ways = {side: -edge.outward for side, edge in edges.items()}
        shapes = {side: (hook.opened, hook.shut) for side, hook in hooks.items()}
        beyond, narrowest = np.full(count, SEATING * size * (thickness > THIN * size)), float(spans[fits].min() * size)
        found.append(GraspCandidates(np.full(count, EDGE), frames, ways, beyond, costs[fits], narrowest, shapes=shapes))
    return found


def _edge(points: Floats, starts: Floats, ways: Floats, size: float) -> _EdgePoints:
    """Return where level rays from inside leave the outline of some points. The height is -inf where there is a gap."""
    lines = ConvexHull(points[:, :2], qhull_options="QJ").equations
    facing = ways[:, :2] @ lines[:, :2].T
    distances = -(starts[:, :2] @ lines[:, :2].T + lines[:, 2]) / np.maximum(facing, 1e-9)
    rays, first = np.arange(len(ways)), np.where(facing > 1e-6, distances, np.inf).argmin(axis=1)
    spots = starts + distances[rays, first, None] * ways
    is_near = length((points - spots[:, None])[..., :2]) < RIM * size
    spots[:, 2] = np.where(is_near, points[:, 2], -np.inf).max(axis=1)
    return _EdgePoints(spots, np.column_stack([lines[first, :2], np.zeros(len(ways))]), facing[rays, first])


@lru_cache(64)
def _hook(hand: HandModel, steps: int, attitude: int) -> EdgeHook:
    """Return the hand on an edge that is some `STEP`s thick."""
    (pitch, toe_in), outward, size = ATTITUDES[attitude], MIRRORS[hand.side] * X, hand.size
    fingers = np.cos(pitch) * (-np.cos(toe_in) * Y - np.sin(toe_in) * outward) - np.sin(pitch) * Z
    turn, top = rotations.aimed(fingers, cross(fingers, -X)), steps * STEP * size
    if not hand.opposes:
        angles = hand.angles(FLAT)
        centres = hand.spheres(angles) @ turn.T
        lowest = (centres[:, 2] - hand.radii).argmin()
        origin = (hand.radii[lowest] + CLEAR * size) * Z + hand.radii[lowest] * outward - centres[lowest]
        return EdgeHook(rotations.frame(turn, origin), angles, hand.angles(POISED))
    angles, frame = hand.angles(POISED), rotations.frame(turn, np.zeros(3))
    frame[:, 3] = -_pads(hand, hand.spheres(angles, frame))[1:].mean(axis=0)
    angles, frame = _solved(hand, angles, frame, top, 0.0, True)
    frame[1, 3] -= _pads(hand, hand.spheres(angles, frame))[:3, 1].mean()
    opened, shut = (_solved(hand, angles, frame, top, gap * size, False)[0] for gap in (OPEN, -SQUEEZE))
    return EdgeHook(frame, opened, shut)


def _pads(hand: HandModel, centres: Floats) -> Floats:
    """Return the (..., digits, 3) middles of the ends of the digits, from (..., spheres, 3) centres."""
    return centres[..., hand.ends, :]


def _solved(
    hand: HandModel, start: Floats, frame: Floats, top: float, gap: float, is_free: bool
) -> tuple[Floats, Floats]:
    """Return the angles and the frame of a hand whose digits are some gap off an edge. The frame stays unless free."""
    moves, size, mirror = freedoms(hand), hand.size, MIRRORS[hand.side]
    radii, own = hand.radii[hand.ends], 6 * is_free
    weights = np.array([0.7, 1, 0.7, 0.25, 0.25])[: len(hand.fingers)]

    def posed(unknowns: Floats) -> tuple[Floats, Floats]:
        turn, shift = (unknowns[..., :3], unknowns[..., 3:6]) if is_free else np.zeros((2, *unknowns.shape[:-1], 3))
        frames = rotations.frame(rotations.from_vector(turn) @ frame[:, :3], frame[:, 3] + 0.1 * size * shift)
        return start + np.tensordot(unknowns[..., own:], moves, 1), frames

    def residuals(unknowns: Floats) -> Floats:
        centres = hand.spheres(*posed(unknowns)) * (mirror, 1, 1)
        thumb, tips = _pads(hand, centres)[..., 0, :], _pads(hand, centres)[..., 1:, :]
        sunk = np.minimum(hand.radii - centres[..., 0], hand.radii + top - centres[..., 2]) + min(gap, 0)
        parts = [
            weights * (tips[..., 0] - 0.5 * radii[1:] - 0.6 * gap),
            weights * (tips[..., 2] - radii[1:] - CLEAR * size),
            2.5 * (thumb[..., 2:] - radii[0] - max(top + gap, CLEAR * size)),
            (0.7 if is_free else 0.3) * (thumb[..., :1] + THUMB_IN * size),
            0.08 * (thumb[..., 1:2] - tips[..., :1, 1]),
            3 * np.maximum(CLEAR * size + hand.radii - centres[..., 2], 0),
            np.maximum(sunk - 0.5 * hand.radii, 0),
            size * STEADINESS * unknowns[..., : 3 * is_free],
            size * 1e-4 * unknowns[..., 3:own],
            size * STIFFNESS * unknowns[..., own:],
        ]
        return np.concatenate(parts, axis=-1) / size

    def jacobian(unknowns: Floats) -> Floats:
        values = residuals(unknowns + 1e-5 * np.eye(len(unknowns) + 1, len(unknowns), -1))
        return (values[1:] - values[0]).T / 1e-5

    least = np.append(np.full(own, -0.9), np.full(len(moves), -0.55))  # no finger bends backward
    return posed(least_squares(residuals, 0 * least, jacobian, (least, 0.9), max_nfev=25, ftol=1e-3).x)
