"""Make grasp candidates for one hand round a prop's handle.

The knuckles lie along the handle, or a little aslant, and the hand comes from any side of it. A hilt that lies on a
table has no room under it, so it is also offered to the fingertips.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..body.skeleton import MIRRORS
from ..geometry import rotations
from ..geometry.rotations import Z, cross, length, unit
from .fingertips import fingertips_round
from .grasp_candidates import HANDLE, TIP_CLEARANCE, GraspCandidates
from .hand import CUPPED, FLAT, HandModel, HandShape
from .handles import HAND_BREADTH, Handle, HandleKind


class Wrap(NamedTuple):
    """One way in which a hand goes round a handle."""

    opened: HandShape
    shut: HandShape
    approach: float  # degrees from the fingers toward the palm's side, in which the hand advances
    seats: tuple[float, ...]  # metres in an adult from the palm's centre toward the fingers, where the handle may lie
    cost: float


# These were tuned by eye on the sample rigs. The first is a fist. In the second the fingers come already hooked, so
# that they fit into a loop. In the third they close without going lower, for a hilt that lies on a table.
WRAPS = (
    Wrap(
        HandShape((14, 24, 12), (-4, 0), (0.86, -0.3, 0.36)),
        HandShape((86, 104, 66), (40, 62), (0.22, -0.08, 0.95)),
        62,
        (0.012, 0.03),
        0.0,
    ),
    Wrap(
        HandShape((18, 62, 26), (-4, 0), (0.8, -0.4, 0.42)),
        HandShape((74, 106, 68), (32, 56), (0.12, -0.2, 0.95)),
        88,
        (0.022, 0.036),
        0.0,
    ),
    Wrap(
        HandShape((4, 56, 28), (-4, 0), (0.42, -0.76, 0.46)),
        HandShape((32, 112, 72), (26, 44), (0.36, 0.02, 0.92)),
        80,
        (0.016, 0.032),
        0.3,
    ),
)
PALM_WRAP = Wrap(FLAT, CUPPED, 80, (0.0,), 0.0)  # for a hand without a thumb
SIDES_TRIED = 18  # directions round the handle from which a hand comes (tuned)
# Degrees by which the handle crosses the palm. A positive one leads from the heel of the hand to the index finger,
# as a tool does, and a negative one lets the hand point down beside an upright handle. The first is the best (tuned).
SLANTS = (0, -20, 20)
TOOL_SLANTS = (42, 12, 28)
SLANT_COST = 1.0  # cost of a square radian from the best (tuned)
OVERSHOOT = 0.012  # metres in an adult that the hand may go further, until it touches (tuned)
REVERSED_COST = 2.5  # cost of having a tool's head on the side of the little finger (tuned)
FINGERTIPS_COST = 1.5  # cost of holding a hilt in the fingertips (tuned)
FINGERTIP_SLANTS = (0.55, 0.75, 0.96)  # as `fingertips.SLANTS`, but steeper, so that the tool suits a hanging arm
HANGING_COST = 8.0  # cost of a square radian between the fingers and straight down, on a top handle (tuned)
HANGING_ROLL = 0.25  # the slope by which that hand points outward, as its arm clears the leg (tuned)
CRAMPED_COST = 1.2  # cost of a handle that has room for no finger, and less in proportion (tuned)
MOST_RISE = 0.02  # metres in an adult by which a hand may be held off a handle, to stay over the prop's base (tuned)
RISE_COST = 30.0  # cost of each metre of that (tuned)
MOST_OVERLAP = 0.008  # metres in an adult by which an open hand may be in the prop before it is seated (tuned)


def handle_candidates(hand: HandModel, prop: Prop, handle: Handle) -> list[GraspCandidates]:
    """Return the sets of candidates on a handle: one for each shape of the hand."""
    wraps = WRAPS if hand.has_opposing_thumb else (PALM_WRAP,)
    found = [some for wrap in wraps if len((some := _wrapping(hand, prop, handle, wrap)).kinds)]
    if handle.kind is HandleKind.HILT and not handle.is_upright:
        points = rotations.transform(prop.frame, prop.solid.sampled(4000)) - handle.centre
        near = points[length(points) < handle.radius + 0.03 * hand.size]
        low = prop.base[2] - handle.centre[2]
        knuckles = np.outer((-1, 1), unit(handle.axis * (1, 1, 0)))
        for some in fingertips_round(hand, handle.centre, near, low, knuckles, FINGERTIP_SLANTS) if len(near) else ():
            found.append(
                replace(some, costs=some.costs + FINGERTIPS_COST + _costs(handle, hand.side, some.hands[hand.side]))
            )
    return found


def _wrapping(hand: HandModel, prop: Prop, handle: Handle, wrap: Wrap) -> GraspCandidates:
    """Return the candidates whose fingers go round a handle in one way, and have room to."""
    size = hand.size
    first = unit(cross(handle.axis, rotations.X if handle.is_upright else Z))
    signs = (-1,) if handle.is_upright else (-1, 1)
    angles = np.arange(SIDES_TRIED) * 2 * np.pi / SIDES_TRIED
    slants = np.radians(TOOL_SLANTS if handle.kind is HandleKind.HILT and not handle.is_upright else SLANTS)
    sign, angle, slant, seat = np.array(list(product(signs, angles, slants, wrap.seats))).T
    directions = np.outer(np.cos(angle), first) + np.outer(np.sin(angle), cross(handle.axis, first))
    own = np.cos(np.radians(wrap.approach)) * Z + np.sin(np.radians(wrap.approach)) * hand.palm
    turns = rotations.from_axes(directions, np.outer(sign, handle.axis)) @ rotations.from_axes(own, rotations.Y).T
    turns = turns @ rotations.from_vector(np.outer(slant, rotations.X))
    seats = hand.palm_centre + handle.radius * hand.palm + np.outer(seat * size, Z)
    frames = rotations.frame(turns, handle.centre - rotations.rotate(turns, seats))
    costs = _costs(handle, hand.side, frames) + SLANT_COST * (slant - slants[0]) ** 2 + wrap.cost
    costs += CRAMPED_COST * max(1 - handle.span / (1.5 * HAND_BREADTH * size), 0) * (handle.kind is HandleKind.EAR)
    opened = hand.angles(wrap.opened)
    centres = hand.spheres(opened, frames)
    rises = np.maximum(prop.base[2] + TIP_CLEARANCE * size - (centres[..., 2] - hand.radii).min(axis=1), 0)
    low = np.flatnonzero(rises < MOST_RISE * size)
    inside = rotations.transform(rotations.inverse(prop.frame), centres[low] + rises[low, None, None] * Z)
    kept = low[hand.gaps(prop.solid.tree, inside, 0).min(axis=1) > -MOST_OVERLAP * size] if len(low) else low
    candidates = GraspCandidates(
        np.full(len(costs), HANDLE),
        {hand.side: frames},
        {hand.side: directions},
        np.where(rises > 0, 0, OVERSHOOT * size),
        costs + RISE_COST * rises / size,
        2 * handle.radius,
        handle=handle,
        shapes={hand.side: (opened, hand.angles(wrap.shut))},
    )
    return candidates.raised(rises).only(kept)


def _costs(handle: Handle, side: str, frames: Floats) -> Floats:
    """Return how badly hands at (n, 3, 4) frames suit the way in which a handle is carried."""
    if handle.kind is HandleKind.TOP:
        return HANGING_COST * rotations.angle_between(frames[..., :3] @ (MIRRORS[side] * HANGING_ROLL, 0, 1), -Z) ** 2
    return REVERSED_COST * (frames[..., 1] @ handle.axis > 0)
