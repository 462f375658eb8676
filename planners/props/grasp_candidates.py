"""Make grasp candidates from a prop's shape, for one hand or two. They are rough and many, and cheap to rank.

A hand comes at the prop from some direction. The part that it meets first, within the hand's own breadth, must fit
between thumb and fingers, and the hand is centred on that part. So a handle or a rim is found like any other place.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..arrays import Floats, Ints
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..geometry import queries, rotations
from ..geometry.rotations import Z, cross, length, unit
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from .hand import FLAT, WIDE, HandModel
from .handles import Handle

# The kinds of grip. Their numbers are stored in takes, and index `KINDS`.
POWER = 0
PINCH = 1
PALM = 2
BOTH = 3
TIPS = 4
EDGE = 5
HANDLE = 6
KINDS = ("power grip", "pinch", "palm grip", "two-handed grip", "fingertip grip", "edge grip", "handle grip")

# By kind: radians from the fingers toward the palm's side, in which the hand advances (tuned).
APPROACH_ANGLES = np.radians([58, 40, 90, 90])
BEARINGS = 16  # directions round the prop from which a hand comes (tuned)
# The attitudes of a hand that comes from the side, in degrees: how steeply it comes down, and how far it is rolled with
# the fingers lower than the thumb. Both let the forearm slope, so that the body need not go down to the prop (tuned).
ATTITUDES = np.radians([(0, 0), (18, 0), (34, 0), (48, 0), (26, 12), (30, -12), (44, -12)])
OBLIQUE_COST = 0.25  # cost of a square radian of either angle, since a square grip is the firmest (tuned)
BREADTH = 0.022  # metres in an adult to each side of the middle finger, within which the prop is measured (tuned)
# By kind: the metres in an adult of the prop that go in between the fingertips (tuned).
GRIP_DEPTHS = {POWER: (0.06,), PINCH: (0.02, 0.065), PALM: (0.06,)}
NARROWEST_POWER = 0.02  # metres in an adult that a power grip closes on (tuned)
WIDEST_PINCH = 0.075  # metres in an adult that a pinch spans (tuned)
NARROWEST_PAIR = 0.05  # metres in an adult between two palms (tuned)
WIDEST_PAIR = 0.85  # metres in an adult between two palms (tuned)
FRICTION_COSINE = 0.85  # cosine of the steepest slope against which a palm can press, about 32 degrees (tuned)
OVERHANG_SINE = 0.75  # sine of the flattest underside that a palm can get at, about 50 degrees (tuned)
BASE_CLEARANCE = 0.006  # metres in an adult by which an open hand stays above the prop's base (tuned)
TIP_CLEARANCE = 0.0045  # metres in an adult by which fingertips stay above what a low prop lies on (tuned)
# Metres in an adult; round fingertips only meet the top corners of a thinner prop, where a person would use the nails
# (tuned).
THIN_HEIGHT = 0.012
HIGHEST_OVER_TOP = 0.03  # metres in an adult over a prop's top, from which thumb and fingers cannot close on it (tuned)
VESSEL_DEPTH = 0.5  # of its height: a prop with a hollow this deep from above is a vessel (tuned)
PALM_ON_TOP_COST = 4.0  # cost of a hand without a thumb that comes straight down on a high prop (tuned)
RIM_COST = 1.6  # cost of a hand straight over a vessel's mouth, or of a pinch on its wall (tuned)
STANDOFF = 0.05  # metres in an adult; a hand is seated from twice this far back (tuned)
SIDE_PLAY = 0.03  # metres in an adult that one hand may slide to either side as it is seated (tuned)
FURTHEST_ALONG = 0.17  # metres in an adult that two hands go along a prop from its near end (tuned)


@dataclass(frozen=True, eq=False)
class GraspCandidates:
    """A set of rough grasps for the same hands. Each array has one row for each candidate.

    In a candidate, each hand is open and clear of the prop, and takes the prop by moving along one direction.
    """

    kinds: Ints
    hands: dict[str, Floats]  # by side: (n, 3, 4) frames in the world, about where the hand ends up
    directions: dict[str, Floats]  # by side: (n, 3) unit vectors in the world, along which the hand comes in
    overshoot: Floats  # metres that the hands may go past those frames if they touch nothing
    costs: Floats
    narrowest: float  # metres across the narrowest place that was measured, whether it fits or not
    side_play: float = 0.0  # metres that the hands may slide to either side
    shapes: dict[str, tuple[Floats, Floats]] | None = None  # by side: open and shut angles, if not those of the kind
    handle: Handle | None = None  # what the fingers must close on, if not just any part of the prop

    def only(self, chosen: Ints) -> "GraspCandidates":
        """Return the candidates at some indices."""
        hands, directions = (
            {side: rows[chosen] for side, rows in table.items()} for table in (self.hands, self.directions)
        )
        kinds = self.kinds[chosen]
        overshoot = self.overshoot[chosen]
        costs = self.costs[chosen]
        return replace(self, kinds=kinds, hands=hands, directions=directions, overshoot=overshoot, costs=costs)

    def raised(self, rises: Floats) -> "GraspCandidates":
        """Return the candidates with the hands of each moved up by some metres."""
        up = np.outer(rises, Z)
        return replace(self, hands={s: rotations.frame(f[..., :3], f[..., 3] + up) for s, f in self.hands.items()})


def bearings(prop: Prop) -> tuple[Floats, Floats]:
    """Return the yaws from which to come at a prop, and the width in metres that it shows to each.

    The first yaw faces the prop's narrowest side squarely.
    """
    corners = prop.solid.corners @ prop.frame[:, :3].T
    fine = np.radians(np.arange(0, 180, 1.5))
    square = fine[np.ptp(corners @ left_of(fine).T, axis=0).argmin()]
    yaws = square + np.arange(BEARINGS) * 2 * np.pi / BEARINGS
    return yaws, np.ptp(corners @ left_of(yaws).T, axis=0)


def one_hand_candidates(hand: HandModel, prop: Prop) -> GraspCandidates:
    """Return the power, pinch or palm candidates for one hand, from all round a prop and from above."""
    points = rotations.transform(prop.frame, prop.solid.points)
    size = hand.size
    low = points[:, 2].min()
    high = points[:, 2].max()
    levels = np.unique(np.round(np.clip([prop.centre[2], high - 0.02 * size, 0.3 * low + 0.7 * high], low, high), 3))
    # Each has a direction, the line of the knuckles toward the little finger, a point to go through, and a cost.
    rows = []
    for yaw in bearings(prop)[0]:
        ahead, left = ahead_of(yaw), left_of(yaw)
        for level, (pitch, roll) in product(levels, ATTITUDES):
            direction = np.cos(pitch) * ahead - np.sin(pitch) * Z
            row = -np.cos(roll) * (np.cos(pitch) * Z + np.sin(pitch) * ahead) - np.sin(roll) * MIRRORS[hand.side] * left
            rows.append((direction, row, np.append(prop.centre[:2], level), OBLIQUE_COST * (pitch**2 + roll**2)))
        rows.append((-Z, left, prop.centre, 0.3 + 2.5 * max(high - low - 0.1 * size, 0)))  # from above
        rows.append((ahead, MIRRORS[hand.side] * left, prop.centre, 0.3))  # by an edge, with the fingers on top
    directions, knuckles, through, costs = map(np.array, zip(*rows, strict=True))
    across = cross(knuckles, directions)
    depth, row, aside = (
        axis @ points.T - (axis * through).sum(axis=1)[:, None] for axis in (directions, knuckles, across)
    )
    depth = np.where(np.abs(row) < np.abs(row).min(axis=1, keepdims=True) + BREADTH * size, depth, np.inf)
    entry = depth.min(axis=1)
    top = np.append(prop.centre[:2], high)
    ends = rotations.transform(
        rotations.inverse(prop.frame), np.array([top + Z, top - VESSEL_DEPTH * (high - low) * Z])
    )
    is_vessel = not queries.first_crossing(prop.solid.tree, *ends).found[0]
    costs += is_vessel * RIM_COST * directions[:, 2] ** 6
    if not hand.has_opposing_thumb:  # a bare palm is laid against the side, if the prop is high enough to have one
        costs += PALM_ON_TOP_COST * min((high - low) / (0.1 * size), 1) * directions[:, 2] ** 2
    mouth_point, aperture = hand.aperture
    found = []
    for kind in (POWER, PINCH) if hand.has_opposing_thumb else (PALM,):
        for grip_depth in np.multiply(GRIP_DEPTHS[kind], size):
            is_enclosed = depth < entry[:, None] + grip_depth
            first = np.where(is_enclosed, aside, np.inf).min(axis=1)
            last = np.where(is_enclosed, aside, -np.inf).max(axis=1)
            widths = last - first
            extent = np.where(is_enclosed, depth, -np.inf).max(axis=1) - entry
            fits = (widths < (WIDEST_PINCH * size if kind == PINCH else 0.92 * aperture)) & np.isfinite(entry)
            fits &= (widths > NARROWEST_POWER * size) | (kind != POWER)
            own = np.cos(APPROACH_ANGLES[kind]) * Z + np.sin(APPROACH_ANGLES[kind]) * hand.palm
            turns = rotations.from_axes(directions, knuckles) @ rotations.from_axes(own, rotations.Y).T
            within = entry + (
                0 if kind == PALM else np.minimum(grip_depth, 0.7 * extent) if kind == PINCH else 0.03 * size
            )
            spots = through + within[:, None] * directions + (first + last)[:, None] / 2 * across
            frames = rotations.frame(turns, spots - turns @ mouth_point)
            # What is small is pinched and what is stout is grasped, and either near its centre of mass.
            suits = np.interp(widths / size, (0.02, 0.05), (0, 0.3) if kind == PINCH else (0.3, 0))
            lever = length((spots - prop.centre)[:, :2]) * min(0.6 + prop.mass, 4) / (0.3 * size)
            lever += np.abs(spots - prop.centre)[:, 2] * np.abs(knuckles[:, 2]) / (0.07 * size)
            pinch_cost = (kind == PINCH) * (0.15 + min(prop.mass / size**3, 0.5) * (1.3 - grip_depth / (0.065 * size)))
            cost = costs + suits + pinch_cost + lever**2 + 0.5 * (widths / aperture) ** 2
            cost += is_vessel * RIM_COST * (widths < NARROWEST_POWER * size)
            overshoot = np.full(len(directions), 0.0 if kind == PINCH else 0.07 * size)
            found.append(
                [part[fits] for part in (np.full(len(directions), kind), frames, directions, overshoot, cost)]
                + [widths]
            )
    kinds, frames, directions, overshoot, costs, widths = map(np.concatenate, zip(*found, strict=True))
    candidates = GraspCandidates(
        kinds, {hand.side: frames}, {hand.side: directions}, overshoot, costs, float(widths.min()), SIDE_PLAY * size
    )
    raised = _raised_over_base(candidates, {hand.side: hand}, low)
    if hand.has_opposing_thumb:  # where the hand has been raised over the prop's top, the thumb has nothing to close on
        return raised.only(
            np.flatnonzero(
                rotations.transform(raised.hands[hand.side], mouth_point)[:, 2] < high + HIGHEST_OVER_TOP * size
            )
        )
    return raised


def two_hand_candidates(
    hands: dict[str, HandModel], prop: Prop, yaws: Floats, keeps_base_free: bool = True
) -> GraspCandidates:
    """Return the candidates with a palm on each side of a prop, for a character who faces along each of `yaws`.

    With `keeps_base_free`, no hand is under the prop's base.
    """
    corners = rotations.transform(prop.frame, prop.solid.corners)
    size = hands["R"].size
    low = corners[:, 2].min()
    high = corners[:, 2].max()
    levels = np.unique(np.round([max(prop.centre[2], high - 0.3 * size), max(prop.centre[2], high - 0.09 * size)], 3))
    shifts = (0.0, 0.06 * size) if keeps_base_free else (0.13 * size, 0.07 * size, 0.02 * size)
    yaw, level, shift, pitch = np.array(list(product(yaws, levels, shifts, np.radians([12, 38, 62])))).T
    ahead, left = ahead_of(yaw), left_of(yaw)
    near = ((corners - prop.centre) @ ahead.T).min(axis=0)
    along = np.maximum(np.minimum(near + FURTHEST_ALONG * size, 0) - shift, near + 0.02 * size)
    middles = prop.centre + along[:, None] * ahead + np.outer(level - prop.centre[2], Z)
    inward = rotations.inverse(prop.frame)
    frames = {}
    directions = {}
    fits = np.ones(len(yaw), bool)
    spots = []
    costs = (
        0.3 * (pitch - 0.5) ** 2 + keeps_base_free * (along / (0.25 * size)) ** 2 + 0.5 * shift * (not keeps_base_free)
    )
    for side, hand in hands.items():
        outside = middles + MIRRORS[side] * 2 * prop.solid.radius * left
        hits = queries.first_crossing(
            prop.solid.tree, *(rotations.transform(inward, end) for end in (outside, middles))
        )
        normals = queries.normals(prop.solid.tree.triangles[hits.triangle]) @ prop.frame[:, :3].T
        normals *= -MIRRORS[side] * np.sign((normals * left).sum(axis=1, keepdims=True))
        # A side that overhangs, as a bowl's does, rests on the palm, and so needs no friction.
        is_overhang = (normals[:, 2] > 0) & (normals[:, 2] < OVERHANG_SINE)
        squareness = np.abs((np.where(is_overhang[:, None], unit(normals * (1, 1, 0)), normals) * left).sum(axis=1))
        directions[side] = np.where(squareness[:, None] > 0.97, normals, -MIRRORS[side] * left)
        fingers = rotations.reject(np.cos(pitch)[:, None] * ahead - np.outer(np.sin(pitch), Z), directions[side])
        turns = rotations.from_axes(fingers, cross(fingers, MIRRORS[side] * directions[side]))
        spots.append(rotations.transform(prop.frame, hits.point))
        frames[side] = rotations.frame(turns, spots[-1] - turns @ hand.palm_centre)
        fits = fits & hits.found & (squareness > FRICTION_COSINE)
        costs = costs + 4 * (1 - squareness)
    widths = length(spots[0] - spots[1])
    narrowest = float(widths[fits].min(initial=np.inf))
    fits &= (widths > NARROWEST_PAIR * size) & (widths < WIDEST_PAIR * size)
    # Round what is wider than the shoulders, the forearms would cut the near corners.
    costs += 40 * np.maximum(widths / size - 0.42, 0) * np.maximum((along - near) / size - 0.04, 0)
    costs += ((widths - 0.36 * size) / (0.45 * size)) ** 2
    candidates = GraspCandidates(
        np.full(len(yaw), BOTH), frames, directions, np.full(len(yaw), 0.04 * size), costs, narrowest
    )
    candidates = candidates.only(np.flatnonzero(fits))
    return _raised_over_base(candidates, hands, low) if keeps_base_free else candidates


def marker_candidates(hand: HandModel, marker: Floats) -> GraspCandidates:
    """Return the candidates with the palm at a marker's frame: the fingers along its -Y, the palm facing its -Z."""
    fingers, palm = -marker[:, 1], -marker[:, 2]
    turn = rotations.from_axes(fingers, cross(fingers, MIRRORS[hand.side] * palm))
    kinds = np.array([POWER, PINCH] if hand.has_opposing_thumb else [PALM])
    frames = np.tile(rotations.frame(turn, marker[:, 3] - turn @ hand.palm_centre), (len(kinds), 1, 1))
    directions = np.tile(unit(palm + 0.3 * hand.has_opposing_thumb * fingers), (len(kinds), 1))
    return GraspCandidates(
        kinds, {hand.side: frames}, {hand.side: directions}, np.full(len(kinds), 0.08 * hand.size), 0.3 * kinds, 0
    )


def facings(candidates: GraspCandidates) -> Floats:
    """Return the yaws in which a person would face the cheapest of some two-handed candidates."""
    yaws = wrapped(yaw_of(candidates.hands["L"][..., 3] - candidates.hands["R"][..., 3]) - np.pi / 2)
    return np.unique(yaws[candidates.costs < candidates.costs.min(initial=np.inf) + 0.25].round(2))


def _raised_over_base(candidates: GraspCandidates, hands: dict[str, HandModel], base: float) -> GraspCandidates:
    """Return the candidates with no hand under the height `base`, so that the prop can be put down on anything."""
    rise = np.zeros(len(candidates.kinds))
    for side, hand in hands.items():
        centres = hand.spheres(hand.angles(WIDE if len(hands) == 1 else FLAT), candidates.hands[side])
        rise = np.maximum(rise, base + BASE_CLEARANCE * hand.size - (centres[..., 2] - hand.radii).min(axis=1))
    return replace(candidates.raised(rise), costs=candidates.costs + 5 * rise)
