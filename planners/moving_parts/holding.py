"""Put a hand on a handhold on every key of a hold.

On a handle it has one grip, which suits the forearm's mean direction, and the wrist and the elbow take up the door's
turn. On a face or an edge it keeps its shape, but turns and slides as the forearm does.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.skeleton import MIRRORS
from ..geometry import rotations
from ..geometry.rotations import Z, cross, length, reject, unit
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import overlap
from ..motion.timing import minimum_jerk
from ..props.hand import FIST, PINCHED, HandModel, HandShape
from ..repeatable import arctan2, tan
from .handholds import Handhold

# The shapes of a hand that comes to a handle, from the widest to the one that needs least room in front (tuned).
OPEN_SHAPES = (
    HandShape((18, 22, 10), (0, 2), (0.78, -0.25, 0.5)),
    HandShape((38, 32, 12), (0, 4), (0.76, -0.3, 0.42)),
    HandShape((60, 32, 10), (0, 4), (0.66, -0.45, 0.36)),
)
ON_A_FACE = HandShape((2, 8, 5), (2, 4), (0.0, -0.62, 0.78))
ON_AN_EDGE = HandShape((24, 30, 14), (4, 8), (0.74, -0.2, 0.6))
# Degrees by which the fingers would point away from the surface's inward normal, toward the back of the hand (tuned).
TILTS = {"bar": -5, "knob": 22, "edge": 15}
SQUARENESSES = 0.45, 0.75, 1.0  # the shares by which a hand on a handle may turn to that, from its forearm (tuned)
EDGE_SQUARENESS = 0.25
WRIST_LIMITS = np.radians((52, 34))  # of the fingers from the forearm: to the palm or the back, and aside (tuned)
MOST_EXTENSION = np.radians(58)  # of the wrist, on a face; beyond it the heel of the hand lifts (tuned)
MITTEN_SHARE = 0.8  # of the way from the palm to the end of a hand without fingers, where it holds an edge (tuned)
KNOB_ROLL = 0.7  # by how much the palm faces inward on a knob, for each unit that it faces down (tuned)
STEEPNESSES = 0.05, 0.5, 1.5  # how far a hand may come in along the normal, for each unit along its palm's (tuned)
STANDOFF = 0.08  # metres in an adult from which a hand is seated (tuned)
SQUARENESS_COST = 0.012  # metres in an adult of missing the handle, that full squareness is as bad as (tuned)
IDLE_COST = 0.03  # the same for all the digits touching nothing (tuned)
IDLE_SHARE = 0.6  # of the way to shut, at which such a digit stays (tuned)
CHANGING_LIFT = 0.05  # metres in an adult by which a hand comes out of one hold to take another (tuned)
NEAR = 0.3  # metres in an adult round the handhold, within which anything can touch the hand (tuned)
SMOOTHING = 1.5  # keys over which a sliding hand's depth is smoothed (tuned)


class HandPath(NamedTuple):
    """A hand on the keys of a hold, in the world."""

    frames: Floats  # (keys, 3, 4)
    closed: Floats  # (keys, digits' joints, 3) angles
    opened: Floats  # the same, with which it comes and goes
    retreats: Floats  # (keys, 3) unit vectors along which it can come away


@dataclass(frozen=True, eq=False)
class Holding:
    """One hand on one handhold, with the part's move on each key of the hold."""

    hand: HandModel
    handhold: Handhold
    triangles: Floats  # of the part
    scenery: TriangleTree  # without the part
    moves: Floats  # (keys, 3, 4)
    freedom: Floats  # (keys,) from 0 while the frame hides the part's edge, to 1 once it is out
    span: slice  # the keys on which this handhold is used; the hand stays as it is on the part on the others

    @property
    def is_grip(self) -> bool:
        """Whether the hand closes on a handle, and so keeps one place on the part."""
        return self.handhold.kind in ("bar", "knob")

    @cached_property
    def _own_points(self) -> Floats:
        """The (keys, 3) points at which the hand is aimed, on the part as it stands."""
        point, free = self.handhold.point, self.handhold.free_point
        return np.asarray(point + np.outer(self.freedom, 0 * point if free is None else free - point))

    @property
    def points(self) -> Floats:
        """The same points in the world."""
        return rotations.transform(self.moves, self._own_points)

    def roughly(self, forearms: Floats) -> Floats:
        """Return about the (keys, 3, 4) frames that the hand will have, for forearms along some unit vectors."""
        seen = rotations.rotate(rotations.inverse(self.moves), forearms)
        frames = self._aimed(seen, self._own_points, SQUARENESSES[0], self.hand.angles(OPEN_SHAPES[1]))
        return rotations.compose(self.moves, frames)

    def path(self, forearms: Floats, gap: float, rank: int) -> HandPath:
        """Return the hand on its handhold, with a `gap` in metres to spare. `rank` counts from the best grip."""
        seen = rotations.rotate(rotations.inverse(self.moves), forearms)
        seen = seen[np.arange(len(seen)).clip(self.span.start, self.span.stop - 1)]
        frames, closed, opened, retreats = (
            self._gripping(seen, gap, rank) if self.is_grip else self._touching(seen, gap)
        )
        return HandPath(
            rotations.compose(self.moves, frames),
            np.repeat(closed[None], len(seen), axis=0),
            np.repeat(opened[None], len(seen), axis=0),
            rotations.rotate(self.moves, retreats),
        )

    def _aimed(self, forearms: Floats, points: Floats, squareness: Floats | float, angles: Floats) -> Floats:
        """Return frames of a hand with some angles at some points, for forearms along some unit vectors."""
        handhold, mirror = self.handhold, MIRRORS[self.hand.side]
        out = handhold.out + 0 * forearms
        if handhold.kind == "face":
            flat = unit(reject(forearms + 0.75 * Z * np.where(forearms[:, 2].mean() > -0.6, 1, -1), out))
            angle = np.minimum(rotations.angle_between(forearms, flat), MOST_EXTENSION)[:, None]
            fingers, palms = np.cos(angle) * forearms + np.sin(angle) * unit(reject(flat, forearms)), -out
        else:
            inward = mirror * unit(cross(forearms - 0.2 * out, Z))  # toward the other hand
            if handhold.kind == "edge" and handhold.bar is not None and abs(handhold.bar[2]) < 0.5:
                inward = inward[:1]  # a lid tips until the forearm is along its Z, where that would flip
            palms = mirror * cross(forearms, inward) + KNOB_ROLL * inward
            if handhold.bar is not None:
                across = unit(cross(handhold.bar + 0 * out, out))
                across *= np.sign((across * palms).sum())
                palms = across if handhold.kind == "bar" else across + 0.5 * palms
            tilt, sides = np.radians(TILTS[handhold.kind]), unit(reject(palms, forearms))
            square = -np.cos(tilt) * out - np.sin(tilt) * unit(reject(palms, out))
            fingers = forearms.copy()
            for axis, limit in zip((sides, cross(forearms, sides)), WRIST_LIMITS, strict=True):
                wanted = squareness * arctan2(
                    (square * axis).sum(axis=1), (square * forearms).sum(axis=1).clip(min=0.1)
                )
                fingers += tan(limit * np.tanh(wanted / limit))[:, None] * axis
        fingers = unit(fingers)
        sides = mirror * unit(reject(palms, fingers))
        turns = np.stack([sides, cross(fingers, sides), fingers], axis=-1)
        return rotations.frame(turns, points - rotations.rotate(turns, self._aim(angles)))

    def _aim(self, angles: Floats) -> Floats:
        """Return the point in the frame of a hand with some angles that goes onto the handhold."""
        hand, kind = self.hand, self.handhold.kind
        centres, palm = hand.spheres(angles), hand.palm_centre
        if kind == "face":
            return palm + 0 * centres[..., 0, :]
        if kind == "edge" and not hand.fingers:  # a mitten touches with its end, which it cannot curl round the edge
            return np.asarray(palm + MITTEN_SHARE * Z * (centres[..., 2].max(axis=-1, keepdims=True) - palm[2]))
        if kind == "bar" or not hand.fingers:
            return np.asarray(palm + hand.size * (0.012 * hand.palm + 0.012 * Z) + 0 * centres[..., 0, :])
        tips = centres[..., hand.ends[-len(hand.fingers) :][:2], :].mean(axis=-2)
        mouth = 0.7 * tips + 0.3 * centres[..., hand.ends[0], :]
        return np.asarray(
            mouth + np.interp(self.handhold.height / hand.size, (0.015, 0.045), (0.15, 0.55)) * (palm - mouth)
        )

    def _heights(self, frames: Floats, angles: Floats) -> Floats:
        """Return the metres by which hands are in front of the surface that the handhold is on."""
        surface = self.handhold.point - self.handhold.height * self.handhold.out
        return np.asarray(
            ((self.hand.spheres(angles, frames) - surface) @ self.handhold.out - self.hand.radii).min(axis=1)
        )

    def _gripping(self, forearms: Floats, gap: float, rank: int) -> HandPath:
        """Return one grip on a handle. Open hands come in from many ways, and the nearest closes on it."""
        hand, size, out = self.hand, self.hand.size, self.handhold.out
        squareness, shapes, steepness = map(
            np.array, zip(*product(SQUARENESSES, range(len(OPEN_SHAPES)), STEEPNESSES), strict=True)
        )
        opened = np.array([hand.angles(shape) for shape in OPEN_SHAPES])[shapes]
        mean = np.tile(
            unit(forearms[[self.span.start, (self.span.start + self.span.stop) // 2, self.span.stop - 1]].sum(axis=0)),
            (len(shapes), 1),
        )
        frames = self._aimed(mean, self.handhold.point, squareness, opened)
        frames[..., 3] += np.outer(np.maximum(2 * gap - self._heights(frames, opened), 0), out)
        ways = unit(unit(reject(frames[..., :3] @ hand.palm, out + 0 * mean)) - np.outer(steepness, out))
        frames[..., 3] -= STANDOFF * size * ways
        tree = build_tree(
            np.concatenate(
                [
                    self._near(self.triangles),
                    *map(self._scenery_seen, self.moves[[self.span.start, self.span.stop - 1]]),
                ]
            )
        )
        is_clear = hand.gaps(tree, hand.spheres(opened, frames)).min(axis=1) > 0
        frames = hand.seat(tree, frames, opened, ways, np.full(len(ways), 1.15 * STANDOFF * size), 0.0)
        frames[..., 3] -= gap * ways
        shut = hand.angles(FIST if self.handhold.kind == "bar" else PINCHED) + 0 * opened
        shares = hand.close(tree, frames, opened, shut)
        contacts = hand.contacts(tree, frames, opened + shares[..., None] * (shut - opened))
        on_handle = (contacts.points - self.handhold.point) @ out > -0.8 * self.handhold.height
        touches = (contacts.gaps < 0.003 * size) & on_handle
        costs = length(rotations.transform(frames, self._aim(opened)) - self.handhold.point) / size
        for digit in hand.digits:
            is_idle = ~touches[:, digit].any(axis=1)
            shares[:, digit - 1] = np.minimum(shares[:, digit - 1], np.where(is_idle, IDLE_SHARE, 1)[:, None])
            costs += IDLE_COST * is_idle / len(hand.digits)
        costs += SQUARENESS_COST * squareness + ~is_clear + ~touches.any(axis=1)
        best = np.argsort(costs, kind="stable")[rank % max((costs < 1).sum(), 1)]
        closed = opened[best] + np.maximum(shares[best] - 10 * gap / size, 0)[:, None] * (shut - opened)[best]
        return HandPath(frames[best], closed, opened[best], -ways[best])

    def _touching(self, forearms: Floats, gap: float) -> HandPath:
        """Return a hand that lies on a face or an edge on each key, as deep as it can go."""
        hand, out, is_face = self.hand, self.handhold.out, self.handhold.kind == "face"
        angles = hand.angles(ON_A_FACE if is_face else ON_AN_EDGE)
        frames = self._aimed(forearms, self._own_points, EDGE_SQUARENESS, angles)
        ways = unit(out + (0 if is_face else 1.5) * self.freedom[:, None] * -forearms)
        frames[..., 3] += STANDOFF * hand.size * ways
        frames[..., 3] += np.outer(
            np.maximum(-self._heights(frames, angles), 0) * (1 - self.freedom * (not is_face)), out
        )
        seated = hand.seat(
            build_tree(self._near(self.triangles)),
            frames,
            angles,
            -ways,
            np.full(len(ways), 2 * STANDOFF * hand.size),
            0.0,
        )
        short = -length((seated - frames)[..., 3])
        short = gaussian_filter1d(maximum_filter1d(short, 3), SMOOTHING, mode="nearest") + gap
        frames[..., 3] += short[:, None] * ways
        for _ in range(3):  # the frame may stand out of the face
            centres = hand.spheres(angles, rotations.compose(self.moves, frames))
            lacks = np.maximum(gap - hand.gaps(self.scenery, centres).min(axis=1), 0)
            inward = unit(self.handhold.point - self._own_points[-1] + 1e-3 * out) if not is_face else out
            frames[..., 3] += np.outer(gaussian_filter1d(maximum_filter1d(lacks, 5), SMOOTHING), 1.5 * inward)
        return HandPath(frames, angles, angles, ways)

    def _near(self, triangles: Floats, point: Floats | None = None) -> Floats:
        """Return those of some triangles that are near the handhold, or near a point."""
        box = (self.handhold.point if point is None else point) + NEAR * self.hand.size * np.array([[-1], [1]])
        return np.asarray(triangles[overlap(np.stack([triangles.min(axis=1), triangles.max(axis=1)], axis=1), box)])

    def _scenery_seen(self, move: Floats) -> Floats:
        """Return the scenery near the handhold as the part sees it after a move."""
        near = self._near(self.scenery.triangles.reshape(-1, 3, 3), rotations.transform(move, self.handhold.point))
        return rotations.transform(rotations.inverse(move), near)


def changing(first: HandPath, second: HandPath, outs: Floats, shares: Floats, size: float) -> HandPath:
    """Return a hand that lets go of one hold and takes another, as some shares go from 0 to 1.

    It comes straight out of the first, passes a little in front of the part, and comes straight in to the second.
    """
    away, over, near = (
        minimum_jerk((shares - start) / span)[:, None] for start, span in ((0, 0.5), (0.22, 0.62), (0.55, 0.45))
    )
    starts = first.frames[..., 3] + CHANGING_LIFT * size * away * first.retreats
    ends = second.frames[..., 3] + CHANGING_LIFT * size * (1 - near) * second.retreats / 2
    places = starts + over * (ends - starts) + CHANGING_LIFT * size * 2 * over * (1 - over) * outs
    turns = rotations.to_vector(rotations.transposed(first.frames[..., :3]) @ second.frames[..., :3])
    frames = rotations.frame(first.frames[..., :3] @ rotations.from_vector(over * turns), places)
    opened = first.opened + over[..., None] * (second.opened - first.opened)
    letting_go, taking = (minimum_jerk(side / 0.3)[:, None, None] for side in (0.2 - shares, shares - 0.85))
    closed = opened + letting_go * (first.closed - first.opened) + taking * (second.closed - second.opened)
    return HandPath(frames, closed, opened, np.where(over < 0.5, first.retreats, second.retreats))
