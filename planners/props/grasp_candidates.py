"""Where a prop's shape offers itself to a hand or to two. These are rough and many, and cheap to rank.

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

POWER, PINCH, PALM, BOTH, TIPS, EDGE = range(6)
KINDS = ("power grip", "pinch", "palm grip", "two-handed grip", "fingertip grip", "edge grip")
# By kind: radians from the fingers toward the palm's side in which the hand advances.
ADVANCE = np.radians([58, 40, 90, 90])
BEARINGS = 16
# Metres in an adult.
BREADTH = 0.022  # to each side of the middle finger, within which the prop is measured
BITES = {POWER: (0.06,), PINCH: (0.02, 0.065), PALM: (0.06,)}  # how much of it goes between the fingertips
NARROWEST_POWER, WIDEST_PINCH = 0.02, 0.075
NARROWEST_PAIR, WIDEST_PAIR = 0.05, 0.85
FRICTION = 0.85  # the cosine of the steepest slope against which a palm can press, about 32 degrees
OVERHANG = 0.75  # the sine of the flattest underside that a palm can get at, about 50 degrees
OVER_THE_BASE = 0.006
CLEAR = 0.0045  # by which fingertips stay above what a low prop lies on
THIN = 0.012  # rounded fingertips only meet the top corners of what is thinner, where a person would use the nails
MISSED = 0.03  # over a prop's top, from which a hand's mouth cannot close on it
STANDOFF, PLAY = 0.05, 0.03
ARMFUL = 0.17  # the furthest that two hands go along a prop, from its near end


@dataclass(frozen=True, eq=False)
class GraspCandidates:
    """Parallel arrays. Each hand is open and clear of the prop, and takes it by going along a way."""

    kinds: Ints
    hands: dict[str, Floats]  # (n, 3, 4) in the world: about where each ends up
    ways: dict[str, Floats]
    beyond: Floats  # how much further than that they may go, if they touch nothing
    costs: Floats
    narrowest: float  # of the places that were measured, whether they fit or not
    play: float = 0.0  # how far they may slide to either side
    shapes: dict[str, tuple[Floats, Floats]] | None = None  # by side: the open and shut angles, if not its kind's

    def only(self, chosen: Ints) -> "GraspCandidates":
        hands, ways = ({side: rows[chosen] for side, rows in table.items()} for table in (self.hands, self.ways))
        kinds, beyond, costs = self.kinds[chosen], self.beyond[chosen], self.costs[chosen]
        return replace(self, kinds=kinds, hands=hands, ways=ways, beyond=beyond, costs=costs)


def bearings(prop: Prop) -> tuple[Floats, Floats]:
    """Yaws from which to come, beginning square to its narrowest side, and the width that it shows to each."""
    corners, fine = prop.solid.corners @ prop.frame[:, :3].T, np.radians(np.arange(0, 180, 1.5))
    square = fine[np.ptp(corners @ left_of(fine).T, axis=0).argmin()]
    yaws = square + np.arange(BEARINGS) * 2 * np.pi / BEARINGS
    return yaws, np.ptp(corners @ left_of(yaws).T, axis=0)


def for_one_hand(hand: HandModel, prop: Prop) -> GraspCandidates:
    points, size = rotations.place(prop.frame, prop.solid.points), hand.size
    low, high = points[:, 2].min(), points[:, 2].max()
    levels = np.unique(np.round(np.clip([prop.centre[2], high - 0.02 * size, 0.3 * low + 0.7 * high], low, high), 3))
    rows = []  # the way, the line of the knuckles toward the little finger, a point to go through, and a cost
    for yaw in bearings(prop)[0]:
        ahead, left = ahead_of(yaw), left_of(yaw)
        for level, pitch in product(levels, np.radians([0, 14, 28])):
            way, row = np.cos(pitch) * ahead - np.sin(pitch) * Z, -np.cos(pitch) * Z - np.sin(pitch) * ahead
            rows.append((way, row, np.append(prop.centre[:2], level), 0.8 * pitch**2))
        rows.append((-Z, left, prop.centre, 0.3 + 2.5 * max(high - low - 0.1 * size, 0)))  # from above
        rows.append((ahead, MIRRORS[hand.side] * left, prop.centre, 0.3))  # by an edge, with the fingers on top
    ways, knuckles, through, costs = map(np.array, zip(*rows, strict=True))
    across = cross(knuckles, ways)
    depth, row, aside = (axis @ points.T - (axis * through).sum(axis=1)[:, None] for axis in (ways, knuckles, across))
    depth = np.where(np.abs(row) < np.abs(row).min(axis=1, keepdims=True) + BREADTH * size, depth, np.inf)
    entry, (mouth, aperture), found = depth.min(axis=1), hand.mouth, []
    for kind in (POWER, PINCH) if hand.opposes else (PALM,):
        for bite in np.multiply(BITES[kind], size):
            is_bitten = depth < entry[:, None] + bite
            first, last = (
                np.where(is_bitten, aside, np.inf).min(axis=1),
                np.where(is_bitten, aside, -np.inf).max(axis=1),
            )
            widths, extent = last - first, np.where(is_bitten, depth, -np.inf).max(axis=1) - entry
            fits = (widths < (WIDEST_PINCH * size if kind == PINCH else 0.92 * aperture)) & np.isfinite(entry)
            fits &= (widths > NARROWEST_POWER * size) | (kind != POWER)
            own = np.cos(ADVANCE[kind]) * Z + np.sin(ADVANCE[kind]) * hand.palm
            turns = rotations.aimed(ways, knuckles) @ rotations.aimed(own, rotations.Y).T
            within = entry + (0 if kind == PALM else np.minimum(bite, 0.7 * extent) if kind == PINCH else 0.03 * size)
            spots = through + within[:, None] * ways + (first + last)[:, None] / 2 * across
            frames = rotations.frame(turns, spots - turns @ mouth)
            # What is small is pinched and what is stout is grasped, and either near its centre of mass.
            suits = np.interp(widths / size, (0.02, 0.05), (0, 0.3) if kind == PINCH else (0.3, 0))
            lever = length((spots - prop.centre)[:, :2]) * min(0.6 + prop.mass, 4) / (0.3 * size)
            lever += np.abs(spots - prop.centre)[:, 2] * np.abs(knuckles[:, 2]) / (0.07 * size)
            nibble = (kind == PINCH) * (0.15 + min(prop.mass / size**3, 0.5) * (1.3 - bite / (0.065 * size)))
            cost = costs + suits + nibble + lever**2 + 0.5 * (widths / aperture) ** 2
            beyond = np.full(len(ways), 0.0 if kind == PINCH else 0.07 * size)
            found.append([part[fits] for part in (np.full(len(ways), kind), frames, ways, beyond, cost)] + [widths])
    kinds, frames, ways, beyond, costs, widths = map(np.concatenate, zip(*found, strict=True))
    offers = GraspCandidates(
        kinds, {hand.side: frames}, {hand.side: ways}, beyond, costs, float(widths.min()), PLAY * size
    )
    raised = _over_the_base(offers, {hand.side: hand}, low)
    if hand.opposes:  # where the hand has been raised over the prop's top, the thumb has nothing to close on
        return raised.only(np.flatnonzero(rotations.place(raised.hands[hand.side], mouth)[:, 2] < high + MISSED * size))
    return raised


def for_two_hands(hands: dict[str, HandModel], prop: Prop, yaws: Floats, frees_base: bool = True) -> GraspCandidates:
    """A palm on each side, as seen from some bearings."""
    corners, size = rotations.place(prop.frame, prop.solid.corners), hands["R"].size
    low, high = corners[:, 2].min(), corners[:, 2].max()
    levels = np.unique(np.round([max(prop.centre[2], high - 0.3 * size), max(prop.centre[2], high - 0.09 * size)], 3))
    shifts = (0.0, 0.06 * size) if frees_base else (0.13 * size, 0.07 * size, 0.02 * size)
    yaw, level, shift, pitch = np.array(list(product(yaws, levels, shifts, np.radians([12, 38, 62])))).T
    ahead, left = ahead_of(yaw), left_of(yaw)
    near = ((corners - prop.centre) @ ahead.T).min(axis=0)
    along = np.maximum(np.minimum(near + ARMFUL * size, 0) - shift, near + 0.02 * size)
    middles = prop.centre + along[:, None] * ahead + np.outer(level - prop.centre[2], Z)
    inward, frames, ways, fits, spots = rotations.inverse(prop.frame), {}, {}, np.ones(len(yaw), bool), []
    costs = 0.3 * (pitch - 0.5) ** 2 + frees_base * (along / (0.25 * size)) ** 2 + 0.5 * shift * (not frees_base)
    for side, hand in hands.items():
        outside = middles + MIRRORS[side] * 2 * prop.solid.radius * left
        hits = queries.first_crossing(prop.solid.tree, *(rotations.place(inward, end) for end in (outside, middles)))
        normals = queries.normals(prop.solid.tree.triangles[hits.triangle]) @ prop.frame[:, :3].T
        normals *= -MIRRORS[side] * np.sign((normals * left).sum(axis=1, keepdims=True))
        # A side that overhangs, as a bowl's does, rests on the palm, and so needs no friction.
        is_overhang = (normals[:, 2] > 0) & (normals[:, 2] < OVERHANG)
        squareness = np.abs((np.where(is_overhang[:, None], unit(normals * (1, 1, 0)), normals) * left).sum(axis=1))
        ways[side] = np.where(squareness[:, None] > 0.97, normals, -MIRRORS[side] * left)
        fingers = rotations.reject(np.cos(pitch)[:, None] * ahead - np.outer(np.sin(pitch), Z), ways[side])
        turns = rotations.aimed(fingers, cross(fingers, MIRRORS[side] * ways[side]))
        spots.append(rotations.place(prop.frame, hits.point))
        frames[side] = rotations.frame(turns, spots[-1] - turns @ hand.middle)
        fits, costs = fits & hits.found & (squareness > FRICTION), costs + 4 * (1 - squareness)
    widths = length(spots[0] - spots[1])
    narrowest = float(widths[fits].min(initial=np.inf))
    fits &= (widths > NARROWEST_PAIR * size) & (widths < WIDEST_PAIR * size)
    # Round what is wider than the shoulders, the forearms would cut the near corners.
    costs += 40 * np.maximum(widths / size - 0.42, 0) * np.maximum((along - near) / size - 0.04, 0)
    costs += ((widths - 0.36 * size) / (0.45 * size)) ** 2
    offers = GraspCandidates(np.full(len(yaw), BOTH), frames, ways, np.full(len(yaw), 0.04 * size), costs, narrowest)
    offers = offers.only(np.flatnonzero(fits))
    return _over_the_base(offers, hands, low) if frees_base else offers


def at_marker(hand: HandModel, marker: Floats) -> GraspCandidates:
    """The palm at a frame, with the fingers along its -Y and facing its -Z. It may be wrapped round or laid flat."""
    fingers, palm = -marker[:, 1], -marker[:, 2]
    turn = rotations.aimed(fingers, cross(fingers, MIRRORS[hand.side] * palm))
    kinds = np.array([POWER, PINCH] if hand.opposes else [PALM])
    frames = np.tile(rotations.frame(turn, marker[:, 3] - turn @ hand.middle), (len(kinds), 1, 1))
    ways = np.tile(unit(palm + 0.3 * hand.opposes * fingers), (len(kinds), 1))
    return GraspCandidates(
        kinds, {hand.side: frames}, {hand.side: ways}, np.full(len(kinds), 0.08 * hand.size), 0.3 * kinds, 0
    )


def facings(offers: GraspCandidates) -> Floats:
    """The yaws in which a person would face the cheapest two-handed offers."""
    yaws = wrapped(yaw_of(offers.hands["L"][..., 3] - offers.hands["R"][..., 3]) - np.pi / 2)
    return np.unique(yaws[offers.costs < offers.costs.min(initial=np.inf) + 0.25].round(2))


def _over_the_base(offers: GraspCandidates, hands: dict[str, HandModel], base: float) -> GraspCandidates:
    """Hands that would be under the prop's base are raised, so that it can be put down on anything."""
    rise = np.zeros(len(offers.kinds))
    for side, hand in hands.items():
        centres = hand.spheres(hand.angles(WIDE if len(hands) == 1 else FLAT), offers.hands[side])
        rise = np.maximum(rise, base + OVER_THE_BASE * hand.size - (centres[..., 2] - hand.radii).min(axis=1))
    raised = {side: rotations.frame(f[..., :3], f[..., 3] + np.outer(rise, Z)) for side, f in offers.hands.items()}
    return replace(offers, hands=raised, costs=offers.costs + 5 * rise)
