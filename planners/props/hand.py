"""One hand by itself, in its own frame: how it opens, and how each finger closes until it touches.

Closing is Miller and Allen's, from GraspIt! (2004). A digit's joints bend together, and a link that touches stops
itself and the links before it, so the rest wrap on round.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..body import swing_twist
from ..body.body import Body
from ..body.kinematics import ANGLES, Linkage, pose
from ..body.skeleton import MIRRORS
from ..geometry import queries, rotations
from ..geometry.rotations import cross, length, unit
from ..geometry.tree import TriangleTree
from ..repeatable import arctan2, power

# Metres in an adult.
TOUCHING, FEELER = 0.0005, 0.02  # a gap that counts as none, and how far a gap is measured
OVERSHOT = 0.004  # metres in an adult
MOST_ROUNDS = 26
SLIDES = np.radians([0, *(sign * angle for angle in (15, 30, 45, 58, 70) for sign in (1, -1))])
MOST_THUMB_TWIST = np.radians(50)


class HandShape(NamedTuple):
    """Degrees of a finger's three joints and of a thumb's last two, and where the thumb points.

    That direction is toward the palm's side, toward the little finger, and along the fingers.
    """

    finger: tuple[float, float, float]
    thumb: tuple[float, float]
    pointing: tuple[float, float, float]


WIDE = HandShape((-2, 10, 6), (-4, 0), (0.86, -0.3, 0.36))
FIST = HandShape((78, 88, 52), (32, 52), (0.42, -0.08, 0.9))
PINCHED = HandShape((82, 36, 16), (22, 30), (0.3, -0.1, 0.95))
FLAT = HandShape((-6, 4, 3), (2, 4), (-0.04, -0.62, 0.78))
CUPPED = HandShape((60, 62, 30), (22, 30), (0.6, -0.45, 0.66))
# The same with the thumb across from the middle finger, for what is too low to reach the level of the first.
LOW_WIDE = WIDE._replace(pointing=(0.92, 0.08, 0.36))
LOW_FIST = FIST._replace(pointing=(0.45, 0.36, 0.82))
LOW_PINCHED = PINCHED._replace(pointing=(0.35, 0.3, 0.9))
THUMB_CURLS_TOWARD = (-0.55, 0.5, 0.65)


class FingerContacts(NamedTuple):
    """For each of some hands, and each joint from the palm's on."""

    gaps: Floats
    normals: Floats  # from the surface to the link
    points: Floats


@dataclass(frozen=True, eq=False)
class HandModel:
    body: Body
    side: str
    _shapes: dict[HandShape, Floats] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> float:
        return self.body.skeleton.size

    @property
    def palm(self) -> Floats:
        """The direction in which it faces."""
        return MIRRORS[self.side] * rotations.X

    @cached_property
    def joints(self) -> list[int]:
        return self.body.skeleton.hand_joints(self.side)

    @cached_property
    def digits(self) -> list[Ints]:
        """Places in `joints`, from each knuckle outward. A thumb comes first."""
        stems = [self.body.skeleton.names[joint].rpartition(".")[0] for joint in self.joints]
        return [np.flatnonzero(np.array(stems) == stem) for stem in dict.fromkeys(stems[1:])]

    @cached_property
    def opposes(self) -> bool:
        """Whether it has a thumb, and a finger for that to work against."""
        return len(self.digits) > 1 and bool(self.body.skeleton.named(f"thumb.{self.side}"))

    @property
    def fingers(self) -> list[Ints]:
        return self.digits[bool(self.body.skeleton.named(f"thumb.{self.side}")) :]

    @cached_property
    def relaxed(self) -> Floats:
        return self.body.skeleton.finger_shapes[0, self.joints[1:]]

    @cached_property
    def radii(self) -> Floats:
        """Of its spheres: about where the skin is, which is inside of where they end."""
        return self.body.shapes.spheres[self._own, 4]

    @cached_property
    def links(self) -> Ints:
        """For each sphere, its joint's place in `joints`."""
        return (self.body.shapes.joints[self._own, None] == self.joints).argmax(axis=1)

    @cached_property
    def ends(self) -> Ints:
        """Return for each digit its sphere that is furthest from the wrist when the hand lies flat."""
        reach = length(self.spheres(self.angles(FLAT))) + self.radii
        return np.array([np.where(np.isin(self.links, digit), reach, -reach).argmax() for digit in self.digits])

    @cached_property
    def middle(self) -> Floats:
        """The point of the palm's skin that lies against what it holds."""
        centres, knuckles = self.spheres(self.relaxed), [digit[0] for digit in self.fingers]
        palm = np.flatnonzero(self.links == 0) if (self.links == 0).any() else np.arange(len(centres))
        point = self._frames(self.relaxed)[knuckles, :, 3].mean(axis=0) * (0, 1, 0.8) if knuckles else None
        if point is None:
            point = np.average(centres[palm], axis=0, weights=power(self.radii[palm], 3) + 1e-12) * (0, 1, 1)
        near = palm[np.argsort(length((centres[palm] - point)[:, 1:]) - self.radii[palm])[:3]]
        return point + self.palm * (centres[near] @ self.palm + self.radii[near]).max()

    @cached_property
    def mouth(self) -> tuple[Floats, float]:
        """When it is wide open: the point between the tips of thumb and first fingers, and their distance."""
        centres = self.spheres(self.angles(WIDE))
        if not self.opposes:
            return self.middle, 0.75 * float(np.ptp(centres[:, 2]) + 2 * self.radii.max())
        thumb, *fingers = (self._tip(digit, centres) for digit in self.digits[:3])
        finger = np.mean(fingers, axis=0)
        return np.array([*(thumb + finger)[:1] / 2, finger[1], (thumb + finger)[2] / 2]), float(length(thumb - finger))

    def angles(self, shape: HandShape) -> Floats:
        """(digits' joints, 3). It is kept, and not to be changed."""
        if shape not in self._shapes:
            self._shapes[shape] = self._angles(shape)
        return self._shapes[shape]

    def _angles(self, shape: HandShape) -> Floats:
        skeleton, angles, signs = self.body.skeleton, self.relaxed.copy(), (MIRRORS[self.side], 1, 1)
        for digit in self.digits:
            bases = skeleton.bases[np.array(self.joints)[digit]]
            modelled = arctan2(-bases[:, 1, 2], bases[:, 2, 2])
            if skeleton.names[self.joints[digit[0]]].startswith("finger"):
                modelled[0] = arctan2(bases[0, :, 2] @ self.palm, bases[0, 2, 2])
                angles[digit - 1, 0] = np.radians(shape.finger)[: len(digit)] - modelled
            else:
                turn = rotations.aimed(np.multiply(shape.pointing, signs), -np.multiply(THUMB_CURLS_TOWARD, signs))
                angles[digit[0] - 1] = swing_twist.from_matrix(bases[0].T @ turn)
                angles[digit[0] - 1, 2] = np.clip(angles[digit[0] - 1, 2], -MOST_THUMB_TWIST, MOST_THUMB_TWIST)
                angles[digit[1:] - 1, 0] = np.radians(shape.thumb)[: len(digit) - 1] - modelled[1:]
        return angles

    def spheres(self, angles: Floats, frames: Floats | None = None) -> Floats:
        """(..., spheres, 3) centres, in its own frame or with that at (..., 3, 4) frames."""
        local = self.body.shapes.spheres[self._own, :3]
        centres = rotations.place(self._frames(angles)[..., self.links, :, :], local)
        return centres if frames is None else rotations.place(frames[..., None, :, :], centres)

    def gaps(self, tree: TriangleTree, centres: Floats, within: float = FEELER) -> Floats:
        """From each sphere to a surface, up to some of an adult's metres."""
        found = queries.nearest(tree, centres, float(self.radii.max()) + within * self.size).distance
        return np.minimum(found.reshape(centres.shape[:-1]) - self.radii, within * self.size)

    def seated(
        self, tree: TriangleTree, frames: Floats, angles: Floats, ways: Floats, furthest: Floats, play: float
    ) -> Floats:
        """(n, 3, 4) frames, moved along unit ways until the hand is stopped, or else as far as they may go.

        Within its play to either side, a hand slides along what it touches. That brings a prop into the fork of the
        thumb, where the first touch would have left it at the fingertips.
        """
        centres, stride = self.spheres(angles, frames), FEELER * self.size
        axes = np.stack([ways, unit(cross(frames[..., 1], ways))], axis=1)
        fan = np.stack([np.cos(SLIDES), np.sin(SLIDES)], axis=1)
        gone, busy = np.zeros((len(frames), 2)), np.arange(len(frames))
        for _ in range(MOST_ROUNDS):
            now = centres[busy] + gone[busy, None] @ axes[busy]
            hits = queries.nearest(tree, now, float(self.radii.max()) + stride)
            gaps = np.where(hits.found, hits.distance, np.inf).reshape(now.shape[:2]) - self.radii
            nearing = unit(hits.point.reshape(now.shape) - now) @ (fan @ axes[busy]).swapaxes(1, 2)
            steps = (np.maximum(gaps, 0)[..., None] / np.maximum(nearing, 1e-9)).min(axis=1).clip(max=stride)
            steps = np.minimum(steps, (furthest[busy] - gone[busy, 0])[:, None] / fan[:, 0])
            steps[np.abs(gone[busy, 1:] + steps * fan[:, 1]) > play + 1e-9] = 0
            best = (steps * fan[:, 0]).argmax(axis=1)
            moves = steps[np.arange(len(busy)), best, None] * fan[best]
            gone[busy] += moves
            busy = busy[moves[:, 0] > TOUCHING * self.size / 2]
            if not len(busy):
                break
        return rotations.frame(frames[..., :3], frames[..., 3] + (gone[:, None] @ axes)[:, 0])

    def closed(self, tree: TriangleTree, frames: Floats, wide: Floats, shut: Floats) -> Floats:
        """(n, digits' joints): how far each joint gets from one shape to another, for (n, joints, 3) shapes."""
        shares, is_free = np.zeros(wide.shape[:2]), np.ones(wide.shape[:2], bool)
        digit_of = np.concatenate([np.zeros(0, int), *(np.full(len(d), n) for n, d in enumerate(self.digits))])
        is_link = self.links[:, None] == np.arange(1, len(self.joints))
        stops = (digit_of[:, None] == digit_of) & np.tri(len(digit_of), dtype=bool)  # a link, and those before it
        for _ in range(MOST_ROUNDS):
            if not is_free.any():
                break
            now, soon = (
                self.spheres(wide + (shares + step * is_free)[..., None] * (shut - wide), frames) for step in (0, 0.01)
            )
            gaps, later = self.gaps(tree, now), self.gaps(tree, soon)
            is_closing = (later < gaps - 1e-6) | (gaps >= FEELER * self.size)
            touches = (is_closing & (gaps < TOUCHING * self.size)) @ is_link
            # A sphere may come as far as its gap, or further if it only grazes.
            rates = np.maximum((gaps - later), 0.45 * length(soon - now)) / 0.01 + 1e-9
            room = np.where(is_closing, np.maximum(gaps, 0), FEELER * self.size) / rates
            steps = np.where(is_link, room[..., None], 1).min(axis=1)
            steps = np.where(digit_of[:, None] == digit_of, steps[:, None], 1).min(axis=2).clip(max=0.2)
            shares = np.minimum(shares + steps * is_free * ~(touches @ stops), 1)
            is_free &= ~(touches @ stops) & (shares < 1)
        # A sphere that was out of feeling, and came straight at a surface, may have gone into it.
        least = np.minimum(self.gaps(tree, self.spheres(wide, frames)), 0) - OVERSHOT * self.size
        for _ in range(MOST_ROUNDS):
            is_in = self.gaps(tree, self.spheres(wide + shares[..., None] * (shut - wide), frames)) < least
            if not is_in.any():
                break
            shares = np.maximum(shares - 0.02 * (is_in @ is_link @ stops), 0)
        return shares

    def touch(self, tree: TriangleTree, frames: Floats, angles: Floats) -> FingerContacts:
        centres = self.spheres(angles, frames)
        hits = queries.nearest(tree, centres, float(self.radii.max()) + FEELER * self.size)
        gaps = np.where(hits.found, hits.distance, np.inf).reshape(centres.shape[:2]) - self.radii
        by_link = np.where(self.links[:, None] == np.arange(len(self.joints)), gaps[..., None], np.inf)
        nearest, points = (np.arange(len(frames))[:, None], by_link.argmin(axis=1)), hits.point.reshape(centres.shape)
        return FingerContacts(by_link.min(axis=1), unit(centres - points)[nearest], points[nearest])

    def sinking(self, tree: TriangleTree, frame: Floats, angles: Floats) -> float:
        """How deep its skin is in a surface."""
        skeleton = self.body.skeleton
        frames = rotations.chain(
            rotations.chain(frame, rotations.inverse(skeleton.rest[self.joints[0]])), skeleton.rest
        )
        probes = np.flatnonzero(np.isin(self.body.probe_joints, self.joints))
        frames = skeleton.with_digits(frames[None], self.side, angles[None])
        return float(self.body.skin_depths(tree, frames, probes, 0.002 * self.size)[0].max(initial=0))

    def _tip(self, digit: Ints, centres: Floats) -> Floats:
        own = centres[np.isin(self.links, digit)]
        return own[length(own).argmax()] if len(own) else self._frames(self.relaxed)[digit[-1], :, 3]

    def _frames(self, angles: Floats) -> Floats:
        root = np.zeros((*angles.shape[:-2], ANGLES + 3))
        return pose(self._linkage, np.concatenate([root, angles.reshape(*root.shape[:-1], 3 * angles.shape[-2])], -1))

    @cached_property
    def _own(self) -> Ints:
        return np.flatnonzero(np.isin(self.body.shapes.joints, self.joints))

    @cached_property
    def _linkage(self) -> Linkage:
        skeleton, joints = self.body.skeleton, self.joints
        parents = skeleton.parents[joints]
        offsets = rotations.place(rotations.inverse(skeleton.rest[parents]), skeleton.rest[joints, :, 3])
        mounts = rotations.frame(skeleton.bases[joints], offsets)
        mounts[0] = np.eye(4)[:3]
        return Linkage(np.array([-1, *map(joints.index, parents[1:].tolist())], np.int64), mounts, np.empty((0, 7)))


@lru_cache(16)
def hand_of(body: Body, side: str) -> HandModel:
    """For a bare body."""
    return HandModel(body, side)
