"""Turn grasp candidates into grips: seat the hand, close the fingers, and keep the grips that would hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats
from ..body.prop import Prop
from ..body.sampling import HandGoal
from ..geometry import rotations
from ..geometry.rotations import unit
from ..geometry.tree import TriangleTree
from .grasp_candidates import (
    BOTH,
    EDGE,
    HANDLE,
    KINDS,
    PALM,
    PINCH,
    POWER,
    STANDOFF,
    THIN_HEIGHT,
    TIP_CLEARANCE,
    TIPS,
    GraspCandidates,
)
from .hand import CUPPED, FIST, FLAT, LOW_FIST, LOW_PINCHED, LOW_WIDE, PINCHED, WIDE, FingerContacts, HandModel

CONTACT_GAP = 0.0025  # metres in an adult; a link this near to the prop presses on it (tuned)
DEEPEST_SKIN = 0.0045  # metres in an adult that skin may sink into the prop, as flesh gives (tuned)
HAND_CLEARANCE = 0.002  # metres in an adult between a hand and the scenery (tuned)
RETREAT_DISTANCE = 0.06  # metres in an adult that an open hand backs off before it may go any way (tuned)
HANDLE_TOLERANCE = 0.012  # metres in an adult by which a curved handle may leave its line (tuned)
MOST_RISE = 0.03  # metres in an adult by which a hand is raised to clear the base, at most (tuned)
LEAST_OPPOSED = 0.25  # cosine by which the thumb must press against a finger (tuned)
OPENING_SHARES = (0.3, 1.0)  # shares of the way from shut to wide by which the hand opens, tried in turn (tuned)
SWERVES = (1.2, 0.5, 0.0)  # how far a retreat turns toward the wrist, against its own length; tried in turn (tuned)
# By kind: the open and the shut shape. A second pair has the thumb lower.
SHAPES = {
    POWER: [(WIDE, FIST), (LOW_WIDE, LOW_FIST)],
    PINCH: [(WIDE, PINCHED), (LOW_WIDE, LOW_PINCHED)],
    PALM: [(FLAT, CUPPED)],
    BOTH: [(FLAT, CUPPED)],
}


@dataclass(frozen=True, eq=False)
class HandGrip:
    """One hand's part in a grip: where it is on the prop, how its fingers lie, and how it lets go."""

    frame: Floats  # (3, 4): the hand's frame in the prop's frame
    closed: Floats  # (digits' joints, 3) angles on the prop
    opened: Floats  # the same, opened just enough to clear the prop
    retreat: Floats  # in the hand's frame: the move that frees the open hand


@dataclass(frozen=True, eq=False)
class Grip:
    """A way to hold a prop with one hand or two."""

    kind: int  # an index into `KINDS`
    hand_grips: dict[str, HandGrip]  # by side
    cost: float

    def hands(self, frames: Floats) -> dict[str, Floats]:
        """Return by side the hands' frames in the world when the prop is at (..., 3, 4) frames."""
        return {side: rotations.compose(frames, hand_grip.frame) for side, hand_grip in self.hand_grips.items()}

    def palms(self, size: float) -> Floats:
        """Return the (hands, 3) middles of the palms in the prop's frame, for a body of some size."""
        return np.array([HandGoal.at(hand_grip.frame, size).point for hand_grip in self.hand_grips.values()])

    def in_words(self, prop: Prop) -> str:
        """Return the grip's name for a message, such as "pinch from above"."""
        side, hand_grip = next(iter(self.hand_grips.items()))
        palm = prop.rest @ hand_grip.frame[:, 0] * (1 if side == "L" else -1)
        return f"{KINDS[self.kind]} from {'above' if palm[2] < -0.75 else 'the side'}"

    def is_like(self, other: "Grip", size: float) -> bool:
        """Tell whether another grip has the same hands in nearly the same frames."""
        return self.hand_grips.keys() == other.hand_grips.keys() and all(
            np.abs((hand_grip.frame - other.hand_grips[side].frame) * (1, 1, 1, 10 / size)).max() < 0.25
            for side, hand_grip in self.hand_grips.items()
        )

    def clearance(self, hands: dict[str, HandModel], tree: TriangleTree, frames: Floats) -> Floats:
        """Return the metres that the hands have to spare from the scenery at (n, 3, 4) prop frames.

        They are tried shut, open and on the way, since a fingertip moves on an arc.
        """
        gaps = []
        for side, placed in self.hands(frames).items():
            hand, hand_grip = hands[side], self.hand_grips[side]
            for angles in np.linspace(hand_grip.closed, hand_grip.opened, 4):
                gaps.append(hand.gaps(tree, hand.spheres(angles, placed)).min(axis=1) - HAND_CLEARANCE * hand.size)
        return np.min(gaps, axis=0)


def grips_from(
    hands: dict[str, HandModel],
    prop: Prop,
    candidates: GraspCandidates,
    keeps_base_free: bool = True,
    may_rise: bool = True,
) -> Iterator[tuple[int, Grip]]:
    """Yield the grips that some candidates lead to, each after its candidate's index.

    A grip's cost only says how well it holds. With `keeps_base_free`, no hand may be under the prop's base. With
    `may_rise`, a hand that has ended up a little too low for that is tried once more from higher up.
    """
    given = candidates
    # Where the thumb does the work, each candidate is tried a second time with the thumb lower.
    indices = np.concatenate([np.arange(len(candidates.kinds)), np.flatnonzero(candidates.kinds <= PINCH)])
    is_low = np.arange(len(indices)) >= len(candidates.kinds)
    candidates = candidates.only(indices)
    tree = prop.solid.tree
    inward = rotations.inverse(prop.frame)
    kinds = candidates.kinds
    costs, tried = 0.04 * is_low, {}
    too_low = np.zeros(len(kinds))
    for side in candidates.hands:
        hand = hands[side]
        frames = rotations.compose(inward, candidates.hands[side])
        directions = rotations.rotate(inward, candidates.directions[side])
        standoff = 2 * STANDOFF * hand.size
        shapes = [
            candidates.shapes[side] if candidates.shapes else [hand.angles(shape) for shape in SHAPES[kind][low]]
            for kind, low in zip(kinds.tolist(), is_low.tolist(), strict=True)
        ]
        wide, shut = np.array(shapes).swapaxes(0, 1)
        frames[..., 3] -= standoff * directions
        frames = hand.seat(tree, frames, wide, directions, standoff + candidates.overshoot, candidates.side_play)
        shares = hand.close(tree, frames, wide, shut)
        contacts = hand.contacts(prop.alone.solid.tree, frames, wide + shares[..., None] * (shut - wide))
        is_thin_pinch = np.isin(kinds, (TIPS, EDGE)) & (prop.alone.height < THIN_HEIGHT * hand.size)
        touches = contacts.gaps < hand.size * np.where(is_thin_pinch, CONTACT_GAP + TIP_CLEARANCE, CONTACT_GAP)[:, None]
        shares = _with_idle_fingers_alongside(hand, shares, touches)
        if candidates.handle:
            fingers = np.concatenate([np.zeros(0, int), *hand.fingers])
            points = rotations.transform(prop.frame, contacts.points[:, fingers])
            touches[:, fingers] &= candidates.handle.distances(points) < HANDLE_TOLERANCE * hand.size
        costs += _holding_costs(
            hand, contacts, touches, kinds, is_thin_pinch | np.isin(kinds, (EDGE, HANDLE)), len(candidates.hands) > 1
        )
        if keeps_base_free:
            centres = hand.spheres(wide + shares[..., None] * (shut - wide), rotations.compose(prop.frame, frames))
            lowest = (centres[..., 2] - hand.radii).min(axis=1)
            too_low = np.maximum(too_low, (prop.base[2] - lowest) / hand.size + HAND_CLEARANCE)
        tried[side] = frames, directions, wide, shut, shares
    rises = np.full(len(given.kinds), np.inf)
    np.minimum.at(rises, indices, np.where(np.isfinite(costs) & (too_low > 0), too_low, np.inf))
    costs[too_low > 0] = np.inf
    taken = set()
    for index in np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()].tolist():
        if indices[index] in taken:
            continue
        found = {side: _hand_grip(hands[side], tree, *(part[index] for part in parts)) for side, parts in tried.items()}
        if len(hand_grips := {side: hand_grip for side, hand_grip in found.items() if hand_grip}) == len(found):
            taken.add(indices[index])
            yield int(indices[index]), Grip(int(kinds[index]), hand_grips, float(costs[index]))
    again = np.array([index for index in np.flatnonzero(rises < MOST_RISE) if index not in taken], int)
    if may_rise and len(again) and not np.isin(kinds, (TIPS, EDGE)).any():
        raised = given.only(again).raised(hand.size * (rises[again] + HAND_CLEARANCE))
        yield from ((int(again[index]), grip) for index, grip in grips_from(hands, prop, raised, may_rise=False))


def _with_idle_fingers_alongside(hand: HandModel, shares: Floats, touches: Bools) -> Floats:
    """Return the closing shares with each finger that touches nothing curled a little more than its neighbour.

    Otherwise such a finger would make a fist. A thumb that touches nothing is drawn back too.
    """
    shares = shares.copy()
    for fingers in (hand.fingers, hand.fingers[::-1]):
        for neighbour, finger in pairwise(fingers):
            has_missed = touches[:, finger].sum(axis=1) == 0
            own = finger - 1
            like = np.minimum(shares[:, neighbour - 1].mean(axis=1, keepdims=True) + 0.1, shares[:, own])
            shares[:, own] = np.where(has_missed[:, None], like, shares[:, own])
    for thumb in hand.digits[: hand.has_opposing_thumb]:
        shares[np.ix_(~touches[:, thumb].any(axis=1), thumb - 1)] *= 0.4
    return shares


def _holding_costs(
    hand: HandModel, contacts: FingerContacts, touches: Bools, kinds: Floats, is_levered: Bools, is_paired: bool
) -> Floats:
    """Return the cost of how each grip holds, which is infinite where it would not.

    One hand needs its thumb's tip to press against a finger's. Where the grip `is_levered`, as on an edge, a handle
    or something thin, it is enough that both touch.
    """
    costs = np.where(touches.any(axis=1), 0.7 * (1 - touches.mean(axis=1)), np.inf)
    if hand.has_opposing_thumb:
        thumb, *tips = (int(digit[-1]) for digit in hand.digits)
        opposed = -(contacts.normals[:, tips] * contacts.normals[:, thumb, None]).sum(axis=2)
        opposed = np.where(touches[:, tips] & touches[:, thumb, None], opposed, -1).max(axis=1)
        squeeze = np.where(opposed > LEAST_OPPOSED, 0.6 * (1 - opposed), np.inf)
        is_pinched = touches[:, thumb] & touches[:, tips].any(axis=1)
        squeeze = np.where(is_levered & is_pinched, np.minimum(squeeze, 0.6), squeeze)
        if is_paired:  # each hand presses against the other
            squeeze = np.where(kinds == EDGE, 0.3 * ~touches[:, thumb], 0)
            costs[(kinds == EDGE) & ~touches[:, np.concatenate(hand.fingers)].any(axis=1)] = np.inf
        hollow = np.minimum(contacts.gaps[:, 0] / (0.02 * hand.size), 1)  # a power grip lies in the palm
        costs += squeeze + 0.3 * hollow * np.isin(kinds, (POWER, BOTH))
        costs += 0.6 * (1 - touches[:, tips].mean(axis=1)) * (kinds != TIPS)
        costs += 1.5 * ~touches[:, np.concatenate(hand.fingers[:2])].any(axis=1)  # nobody pinches with the last two
    return costs


def _hand_grip(
    hand: HandModel, tree: TriangleTree, frame: Floats, direction: Floats, wide: Floats, shut: Floats, shares: Floats
) -> HandGrip | None:
    """Return a closed hand with the least opening and the first retreat that clear the prop.

    The result is None if the hand's skin is too deep in the prop.
    """
    closed = wide + shares[:, None] * (shut - wide)
    if (depth := hand.skin_depth(tree, frame, closed)) > DEEPEST_SKIN * hand.size:
        return None
    distances = np.linspace(0, RETREAT_DISTANCE * hand.size, 7)[1:, None, None]
    for opening in OPENING_SHARES:
        opened = wide + np.maximum(shares - opening, 0)[:, None] * (shut - wide)
        if hand.has_opposing_thumb and hand.skin_depth(tree, frame, opened) > depth + DEEPEST_SKIN * hand.size:
            # Spreading the thumb presses its ball into what lies between thumb and fingers.
            ball = hand.digits[0][0] - 1
            opened[ball] = closed[ball]
        centres = hand.spheres(opened, frame)
        for swerve in SWERVES:
            back = -unit(direction + swerve * frame[:, 2])
            gaps = hand.gaps(tree, centres + distances * back).min(axis=1)
            if (gaps > 0.12 * distances.ravel() - 0.001 * hand.size).all():
                return HandGrip(frame, closed, opened, RETREAT_DISTANCE * hand.size * back @ frame[:, :3])
    return HandGrip(frame, closed, wide, -RETREAT_DISTANCE * hand.size * direction @ frame[:, :3])
