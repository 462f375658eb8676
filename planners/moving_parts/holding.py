"""Put a hand on a handhold on every key of a hold.

A door turns much further than a wrist does, so the hand is not fixed to it. On each key it points roughly along its
forearm, is seated on the handhold from there, and closes its fingers. It thus pivots on a handle as a person's does.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Floats
from ..body.skeleton import MIRRORS
from ..geometry import rotations
from ..geometry.rotations import Z, cross, length, reject, unit
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import overlap
from ..props.hand import FIST, FLAT, PINCHED, HandModel, HandShape
from .handholds import Handhold


class HoldStyle(NamedTuple):
    """How a hand takes one kind of handhold. All values were tuned by eye."""

    opened: HandShape
    shut: HandShape
    approach: float  # degrees from the fingers toward the palm's side, in which it comes in
    depth: float  # where it is aimed: 0 between the tips of the thumb and the fingers, and 1 at the palm
    squareness: float  # the share by which it points into the surface, and not along the forearm


HOOKED = HandShape((18, 40, 24), (0, 5), (0.72, -0.32, 0.55))
POISED = HandShape((24, 26, 14), (2, 6), (0.8, -0.2, 0.5))
RESTING = HandShape((8, 14, 8), (4, 8), (0.12, -0.6, 0.78))
STYLES = {
    "bar": HoldStyle(HOOKED, FIST, 68, 0.5, 0.45),
    "knob": HoldStyle(POISED, PINCHED, 42, 0.1, 0.4),
    "edge": HoldStyle(POISED, PINCHED, 36, 0.1, 0.15),
    "face": HoldStyle(FLAT, RESTING, 90, 1.0, 0.0),
}
MOST_DEVIATION = np.radians(24)  # of the fingers from the forearm, on a handle (tuned)
MOST_EXTENSION = np.radians(58)  # of the wrist, on a face; beyond it the heel of the hand lifts (tuned)
KNOB_ROLL = 0.7  # by how much the palm faces inward on a knob, for each unit that it faces down (tuned)
STANDOFF = 0.09  # metres in an adult from which a hand is seated (tuned)
OVERSHOOT = 0.015  # metres in an adult that it may go past its aim (tuned)
SIDE_PLAY = 0.022  # metres in an adult that it may slide aside on a handle (tuned)
NEAR = 0.3  # metres in an adult round the handhold, within which anything can touch the hand (tuned)
APART = 1e3  # metres between the copies of the surroundings, one for each key, that share a tree
SMOOTHING = 1.2  # knots over which the seating is smoothed (tuned)


@dataclass(frozen=True, eq=False)
class HandPath:
    """A hand on the keys of a hold, in the world."""

    frames: Floats  # (keys, 3, 4)
    digits: Floats  # (keys, digits' joints, 3) angles
    opened: Floats  # (digits' joints, 3) angles with which it comes and goes
    retreats: Floats  # (keys, 3) unit vectors along which it could come away


@dataclass(frozen=True, eq=False)
class Holding:
    """One hand on one handhold, with the part's move on each key of the hold."""

    hand: HandModel
    handhold: Handhold
    moves: Floats  # (keys, 3, 4)
    freedom: Floats  # (keys,) from 0 while the frame hides the part's edge, to 1 once it is out

    @property
    def style(self) -> HoldStyle:
        return STYLES[self.handhold.kind]

    @property
    def points(self) -> Floats:
        """The (keys, 3) points at which the hand is aimed."""
        point, free = self.handhold.point, self.handhold.free_point
        return rotations.transform(self.moves, point if free is None else point + np.outer(self.freedom, free - point))

    def aimed(self, forearms: Floats) -> Floats:
        """Return (keys, 3, 4) frames of the hand at its aim, for forearms that point along some unit vectors."""
        handhold, mirror = self.handhold, MIRRORS[self.hand.side]
        outs = rotations.rotate(self.moves, handhold.out)
        inward = mirror * unit(cross(forearms + 1e-3 * -outs, Z))  # toward the other hand
        if handhold.kind == "face":
            flat = unit(reject(forearms + 0.75 * Z * np.where(forearms[:, 2:] > -0.6, 1, -1), outs))
            fingers, palms = _toward(forearms, flat, MOST_EXTENSION), -outs
        else:
            fingers = _toward(forearms, unit(forearms + self.style.squareness * (-outs - forearms)), MOST_DEVIATION)
            over = cross(fingers, inward) * -mirror  # away from the back of a hand that is held level
            palms = over + KNOB_ROLL * inward
            if handhold.bar is not None:
                bars = rotations.rotate(self.moves, handhold.bar)
                is_level = abs(handhold.bar[2]) < 0.7
                palms = reject(over + 0.25 * inward if is_level else inward + 0.2 * over, 0.85 * bars)
        sides = mirror * unit(reject(palms, fingers))
        turns = np.stack([sides, cross(fingers, sides), fingers], axis=-1)
        return rotations.frame(turns, self.points - turns @ self._aim)

    @property
    def _aim(self) -> Floats:
        """The point in the hand's frame that goes onto the handhold."""
        hand, style = self.hand, self.style
        centres = hand.spheres(hand.angles(style.opened))
        if not hand.has_opposing_thumb:
            tips = centres[length(centres).argmax()] * (1, 0, 1)
            return np.asarray(hand.palm_centre + 0.7 * (1 - style.depth) * (tips - hand.palm_centre))
        thumb, fingers = centres[hand.ends[0]], centres[hand.ends[1:3]].mean(axis=0)
        mouth = np.array([(thumb[0] + fingers[0]) / 2, fingers[1], 0.35 * thumb[2] + 0.65 * fingers[2]])
        return np.asarray(mouth + style.depth * (hand.palm_centre - mouth))

    def seated(self, aimed: Floats, part: Floats, scenery: TriangleTree, gap: float, spacing: int) -> HandPath:
        """Return the hand seated from some aimed frames, with its fingers closed and a `gap` in metres to spare.

        `part` has the part's triangles. The work is done on every `spacing`-th key, and is smoothed so as to err
        toward staying clear.
        """
        hand, style, size = self.hand, self.style, self.hand.size
        keys = np.arange(len(aimed))
        knots = np.rint(np.linspace(0, keys[-1], 2 + keys[-1] // spacing)).astype(int)
        outs = rotations.rotate(self.moves, self.handhold.out)
        angle = np.radians(style.approach)
        ways = (
            -outs if self.handhold.kind == "face" else aimed[..., :3] @ (np.cos(angle) * Z + np.sin(angle) * hand.palm)
        )
        lifts = np.outer(np.arange(len(knots)), APART * Z)
        tree = self._surroundings(knots, lifts, part, scenery)
        opened, shut = (np.repeat(hand.angles(shape)[None], len(knots), axis=0) for shape in style[:2])
        starts = rotations.frame(aimed[knots, :, :3], aimed[knots, :, 3] + lifts - STANDOFF * size * ways[knots])
        # A hand that comes in at a slant must not begin inside the face.
        heights = ((hand.spheres(opened, starts) - (self.points[knots] + lifts)[:, None]) * outs[knots, None]).sum(
            axis=2
        )
        starts[..., 3] += np.maximum((hand.radii - heights).max(axis=1), 0)[:, None] * outs[knots]
        furthest, play = np.full(len(knots), (STANDOFF + OVERSHOOT) * size), SIDE_PLAY * size * (style.depth < 1)
        shifts = hand.seat(tree, starts, opened, ways[knots], furthest, play)[..., 3] - lifts - aimed[knots, :, 3]
        shifts = gaussian_filter1d(shifts, SMOOTHING, axis=0, mode="nearest")
        frames = rotations.frame(aimed[knots, :, :3], aimed[knots, :, 3] + lifts + shifts)
        retreats = unit(outs - ways)
        for _ in range(3):
            lacks = np.maximum(gap - hand.gaps(tree, hand.spheres(opened, frames)).min(axis=1), 0)
            lacks = -_eroded(-1.2 * lacks)[:, None] * retreats[knots]
            frames[..., 3], shifts = frames[..., 3] + lacks, shifts + lacks
        shares = np.maximum(_eroded(hand.close(tree, frames, opened, shut)) - 12 * gap / size, 0)
        shares, shifts = (_between(keys, knots, values) for values in (shares, shifts))
        frames = rotations.frame(aimed[..., :3], aimed[..., 3] + shifts)
        return HandPath(frames, opened[0] + shares[..., None] * (shut[0] - opened[0]), opened[0], retreats)

    def _surroundings(self, knots: np.ndarray, lifts: Floats, part: Floats, scenery: TriangleTree) -> TriangleTree:
        """Return one tree with what is near the hand on each of some keys, moved apart by `lifts`."""
        reach, points = NEAR * self.hand.size * np.array([[-1], [1]]), self.points[knots]
        own = _cropped(part, self.handhold.point + reach)
        fixed = _cropped(scenery.triangles.reshape(-1, 3, 3), np.array([points.min(0), points.max(0)]) + reach)
        copies = [
            np.concatenate([rotations.transform(move, own), _cropped(fixed, point + reach)]) + lift
            for move, point, lift in zip(self.moves[knots], points, lifts, strict=True)
        ]
        return build_tree(np.concatenate(copies))


def _cropped(triangles: Floats, box: Floats) -> Floats:
    return np.asarray(triangles[overlap(np.stack([triangles.min(axis=1), triangles.max(axis=1)], axis=1), box)])


def _toward(starts: Floats, ends: Floats, most: float) -> Floats:
    """Return unit vectors turned toward others, by at most some radians."""
    angles = np.minimum(rotations.angle_between(starts, ends), most)[:, None]
    return np.asarray(np.cos(angles) * starts + np.sin(angles) * unit(reject(ends, starts)))


def _eroded(values: Floats) -> Floats:
    """Return a smooth signal along the first axis that stays about under another."""
    return np.asarray(gaussian_filter1d(minimum_filter1d(values, 3, axis=0), 0.6 * SMOOTHING, axis=0, mode="nearest"))


def _between(keys: np.ndarray, knots: np.ndarray, values: Floats) -> Floats:
    """Return (knots, n) values interpolated on all keys."""
    return np.array([np.interp(keys, knots, column) for column in values.T]).reshape(-1, len(keys)).T
