"""Turn offers into grips: seat the hand, close the fingers, and keep what would hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats
from ..body.prop import Prop
from ..geometry import rotations
from ..geometry.rotations import unit
from ..geometry.tree import TriangleTree
from .grasp_candidates import BOTH, CLEAR, EDGE, KINDS, PALM, PINCH, POWER, STANDOFF, THIN, TIPS, GraspCandidates
from .hand import CUPPED, FIST, FLAT, LOW_FIST, LOW_PINCHED, LOW_WIDE, PINCHED, WIDE, FingerContacts, HandModel

# Metres in an adult.
CONTACT = 0.0025  # a link this near to the prop presses on it
DEEPEST = 0.0045  # that skin may sink into it, as flesh gives
ROOM = 0.002  # between a hand and the scenery
RETREAT = 0.06  # how far an open hand backs off before it is free to go any way
LEAST_OPPOSED = 0.25  # the cosine by which the thumb must press against a finger
OPENING = (0.3, 1.0)  # shares of the way from shut to wide by which the hand opens, tried in turn
SWERVES = (1.2, 0.5, 0.0)  # how far a retreat turns toward the wrist, tried in turn
# By kind: the shapes from which and toward which a hand closes.
SHAPES = {
    POWER: [(WIDE, FIST), (LOW_WIDE, LOW_FIST)],
    PINCH: [(WIDE, PINCHED), (LOW_WIDE, LOW_PINCHED)],
    PALM: [(FLAT, CUPPED)],
    BOTH: [(FLAT, CUPPED)],
}


@dataclass(frozen=True, eq=False)
class HandGrip:
    """One hand on a prop."""

    frame: Floats  # in the prop's
    closed: Floats  # (digits' joints, 3) angles, as is the next
    opened: Floats
    retreat: Floats  # in the hand's own frame: the move that frees it when it is open


@dataclass(frozen=True, eq=False)
class Grip:
    kind: int
    clasps: dict[str, HandGrip]
    cost: float

    def hands(self, frames: Floats) -> dict[str, Floats]:
        """When the prop is at (..., 3, 4) frames."""
        return {side: rotations.chain(frames, clasp.frame) for side, clasp in self.clasps.items()}

    def in_words(self, prop: Prop) -> str:
        side, clasp = next(iter(self.clasps.items()))
        palm = prop.rest @ clasp.frame[:, 0] * (1 if side == "L" else -1)
        return f"{KINDS[self.kind]} from {'above' if palm[2] < -0.55 else 'the side'}"

    def is_like(self, other: "Grip", size: float) -> bool:
        return self.clasps.keys() == other.clasps.keys() and all(
            np.abs((clasp.frame - other.clasps[side].frame) * (1, 1, 1, 10 / size)).max() < 0.25
            for side, clasp in self.clasps.items()
        )

    def room(self, hands: dict[str, HandModel], tree: TriangleTree, frames: Floats) -> Floats:
        """For each of the prop's (n, 3, 4) frames: by how much the hands clear the scenery, shut or open."""
        gaps = []
        for side, placed in self.hands(frames).items():
            hand, clasp = hands[side], self.clasps[side]
            for angles in (clasp.closed, clasp.opened):
                gaps.append(hand.gaps(tree, hand.spheres(angles, placed)).min(axis=1) - ROOM * hand.size)
        return np.min(gaps, axis=0)


def take_up(
    hands: dict[str, HandModel], prop: Prop, offers: GraspCandidates, frees_base: bool = True
) -> Iterator[tuple[int, Grip]]:
    """The grips that some offers lead to, each with its offer's place. Their costs are for how well they hold."""
    # Where the thumb does the work, each offer is tried a second time with the thumb lower.
    places = np.concatenate([np.arange(len(offers.kinds)), np.flatnonzero(offers.kinds <= PINCH)])
    is_low, offers = np.arange(len(places)) >= len(offers.kinds), offers.only(places)
    tree, inward, kinds = prop.solid.tree, rotations.inverse(prop.frame), offers.kinds
    costs, tried = 0.04 * is_low, {}
    for side in offers.hands:
        hand, frames = hands[side], rotations.chain(inward, offers.hands[side])
        ways, standoff = rotations.rotate(inward, offers.ways[side]), 2 * STANDOFF * hand.size
        shapes = [
            offers.shapes[side] if offers.shapes else [hand.angles(shape) for shape in SHAPES[kind][low]]
            for kind, low in zip(kinds.tolist(), is_low.tolist(), strict=True)
        ]
        wide, shut = np.array(shapes).swapaxes(0, 1)
        frames[..., 3] -= standoff * ways
        frames = hand.seated(tree, frames, wide, ways, standoff + offers.beyond, offers.play)
        shares = hand.closed(tree, frames, wide, shut)
        touch = hand.touch(prop.alone.solid.tree, frames, wide + shares[..., None] * (shut - wide))
        is_nipped = np.isin(kinds, (TIPS, EDGE)) & (prop.alone.height < THIN * hand.size)
        touches = touch.gaps < hand.size * np.where(is_nipped, CONTACT + CLEAR, CONTACT)[:, None]
        shares = _with_idle_fingers_alongside(hand, shares, touches)
        costs += _weakness(hand, touch, touches, kinds, is_nipped | (kinds == EDGE), len(offers.hands) > 1)
        if frees_base:
            centres = hand.spheres(wide + shares[..., None] * (shut - wide), rotations.chain(prop.frame, frames))
            costs[(centres[..., 2] - hand.radii).min(axis=1) < prop.base[2] + ROOM * hand.size] = np.inf
        tried[side] = frames, ways, wide, shut, shares
    taken = set()
    for index in np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()].tolist():
        if places[index] in taken:
            continue
        found = {side: _clasp(hands[side], tree, *(part[index] for part in parts)) for side, parts in tried.items()}
        if len(clasps := {side: clasp for side, clasp in found.items() if clasp}) == len(found):
            taken.add(places[index])
            yield int(places[index]), Grip(int(kinds[index]), clasps, float(costs[index]))


def _with_idle_fingers_alongside(hand: HandModel, shares: Floats, touches: Bools) -> Floats:
    """A finger that has missed does not make a fist, but curls a little more than its neighbour."""
    shares = shares.copy()
    for fingers in (hand.fingers, hand.fingers[::-1]):
        for neighbour, finger in pairwise(fingers):
            has_missed, own = touches[:, finger].sum(axis=1) == 0, finger - 1
            like = np.minimum(shares[:, neighbour - 1].mean(axis=1, keepdims=True) + 0.1, shares[:, own])
            shares[:, own] = np.where(has_missed[:, None], like, shares[:, own])
    for thumb in hand.digits[: hand.opposes]:
        shares[np.ix_(~touches[:, thumb].any(axis=1), thumb - 1)] *= 0.4
    return shares


def _weakness(
    hand: HandModel, touch: FingerContacts, touches: Bools, kinds: Floats, is_levered: Bools, is_paired: bool
) -> Floats:
    """Return the cost of how each grip holds, which is infinite where it would not.

    One hand needs its thumb's tip to press against a finger's. Where the grip `is_levered`, as on an edge or on
    something thin, it is enough that both touch.
    """
    costs = np.where(touches.any(axis=1), 0.7 * (1 - touches.mean(axis=1)), np.inf)
    if hand.opposes:
        thumb, *tips = (int(digit[-1]) for digit in hand.digits)
        opposed = -(touch.normals[:, tips] * touch.normals[:, thumb, None]).sum(axis=2)
        opposed = np.where(touches[:, tips] & touches[:, thumb, None], opposed, -1).max(axis=1)
        squeeze = np.where(opposed > LEAST_OPPOSED, 0.6 * (1 - opposed), np.inf)
        is_nipped = touches[:, thumb] & touches[:, tips].any(axis=1)
        squeeze = np.where(is_levered & is_nipped, np.minimum(squeeze, 0.6), squeeze)
        if is_paired:  # each hand presses against the other
            squeeze = np.where(kinds == EDGE, 0.3 * ~touches[:, thumb], 0)
            costs[(kinds == EDGE) & ~touches[:, np.concatenate(hand.fingers)].any(axis=1)] = np.inf
        hollow = np.minimum(touch.gaps[:, 0] / (0.02 * hand.size), 1)  # a power grip lies in the palm
        costs += squeeze + 0.3 * hollow * np.isin(kinds, (POWER, BOTH))
        costs += 0.6 * (1 - touches[:, tips].mean(axis=1)) * (kinds != TIPS)
        costs += 1.5 * ~touches[:, np.concatenate(hand.fingers[:2])].any(axis=1)  # nobody pinches with the last two
    return costs


def _clasp(
    hand: HandModel, tree: TriangleTree, frame: Floats, way: Floats, wide: Floats, shut: Floats, shares: Floats
) -> HandGrip | None:
    """With the least opening, and the straightest retreat, that clear the prop."""
    closed = wide + shares[:, None] * (shut - wide)
    if (depth := hand.sinking(tree, frame, closed)) > DEEPEST * hand.size:
        return None
    distances = np.linspace(0, RETREAT * hand.size, 7)[1:, None, None]
    for opening in OPENING:
        opened = wide + np.maximum(shares - opening, 0)[:, None] * (shut - wide)
        if hand.opposes and hand.sinking(tree, frame, opened) > depth + DEEPEST * hand.size:
            ball = hand.digits[0][0] - 1  # spreading the thumb presses its ball into what lies in the fork
            opened[ball] = closed[ball]
        centres = hand.spheres(opened, frame)
        for swerve in SWERVES:
            back = -unit(way + swerve * frame[:, 2])
            gaps = hand.gaps(tree, centres + distances * back).min(axis=1)
            if (gaps > 0.12 * distances.ravel() - 0.001 * hand.size).all():
                return HandGrip(frame, closed, opened, RETREAT * hand.size * back @ frame[:, :3])
    return HandGrip(frame, closed, wide, -RETREAT * hand.size * way @ frame[:, :3])
