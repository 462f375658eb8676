"""Model one hand by itself, in its own frame: how it opens, and how each finger closes until it touches.

Closing follows Miller and Allen's GraspIt! (2004). A digit's joints bend together. A link that touches stops itself and
the links before it, so the rest wrap on round the prop.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..body import swing_twist
from ..body.body import Body
from ..body.kinematics import ANGLES, LEG_COLUMNS, Linkage, pose
from ..body.skeleton import MIRRORS
from ..geometry import queries, rotations
from ..geometry.rotations import cross, length, unit
from ..geometry.tree import TriangleTree
from ..repeatable import arctan2, power

TOUCHING_GAP = 0.0005  # metres in an adult; a smaller gap counts as none (tuned)
SENSING_RANGE = 0.02  # metres in an adult up to which a gap is measured (tuned)
ALLOWED_OVERSHOOT = 0.004  # metres in an adult that a closing digit may end up in a surface (tuned)
MOST_ROUNDS = 26  # steps of seating a hand, or of closing its digits (tuned)
# Radians to either side of its direction in which a hand may slide as it is seated (tuned).
SLIDE_ANGLES = np.radians([0, *(sign * angle for angle in (15, 30, 45, 58, 70) for sign in (1, -1))])
MOST_THUMB_TWIST = np.radians(50)  # radians (tuned)


class HandShape(NamedTuple):
    """A shape of the hand that suits any rig."""

    finger: tuple[float, float, float]  # degrees of bend in each finger's three joints
    thumb: tuple[float, float]  # degrees of bend in the thumb's last two joints
    # The thumb's direction: toward the palm's side, toward the little finger, and along the fingers.
    pointing: tuple[float, float, float]


# The open and shut shapes between which a hand closes (tuned).
WIDE = HandShape((-2, 10, 6), (-4, 0), (0.86, -0.3, 0.36))
FIST = HandShape((78, 88, 52), (32, 52), (0.42, -0.08, 0.9))
PINCHED = HandShape((82, 36, 16), (22, 30), (0.3, -0.1, 0.95))
FLAT = HandShape((-6, 4, 3), (2, 4), (-0.04, -0.62, 0.78))
CUPPED = HandShape((60, 62, 30), (22, 30), (0.6, -0.45, 0.66))
# The same with the thumb across from the middle finger, for a prop too low to reach the level of the index finger.
LOW_WIDE = WIDE._replace(pointing=(0.92, 0.08, 0.36))
LOW_FIST = FIST._replace(pointing=(0.45, 0.36, 0.82))
LOW_PINCHED = PINCHED._replace(pointing=(0.35, 0.3, 0.9))
THUMB_CURLS_TOWARD = (-0.55, 0.5, 0.65)  # a direction, in the axes of `HandShape.pointing` (tuned)


class FingerContacts(NamedTuple):
    """The nearest point of a surface to each link of some hands, as (hands, joints) arrays. Joint 0 is the palm."""

    gaps: Floats  # metres; infinite beyond `SENSING_RANGE`
    normals: Floats  # unit vectors from the surface to the link
    points: Floats


@dataclass(frozen=True, eq=False)
class HandModel:
    """One hand of a body as a linkage of spheres, which can be posed and closed apart from the arm.

    Its Z axis runs along the fingers, and its Y axis along the knuckles toward the little finger.
    """

    body: Body
    side: str
    _shapes: dict[HandShape, Floats] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> float:
        """Return the body's size, which is 1 for an adult."""
        return self.body.skeleton.size

    @property
    def palm(self) -> Floats:
        """Return the direction in which the palm faces, in the hand's frame."""
        return MIRRORS[self.side] * rotations.X

    @cached_property
    def joints(self) -> list[int]:
        """Return the skeleton's numbers of the hand's joint and then of its digits' joints."""
        return self.body.skeleton.hand_joints(self.side)

    @cached_property
    def digits(self) -> list[Ints]:
        """Return each digit's indices into `joints`, from the knuckle outward. A thumb comes first."""
        stems = [self.body.skeleton.names[joint].rpartition(".")[0] for joint in self.joints]
        return [np.flatnonzero(np.array(stems) == stem) for stem in dict.fromkeys(stems[1:])]

    @cached_property
    def has_opposing_thumb(self) -> bool:
        """Tell whether the hand has a thumb, and a finger for the thumb to work against."""
        return len(self.digits) > 1 and bool(self.body.skeleton.named(f"thumb.{self.side}"))

    @property
    def fingers(self) -> list[Ints]:
        """Return the digits without the thumb."""
        return self.digits[bool(self.body.skeleton.named(f"thumb.{self.side}")) :]

    @cached_property
    def relaxed(self) -> Floats:
        """Return the (digits' joints, 3) angles of the hand at ease."""
        return self.body.skeleton.finger_shapes[0, self.joints[1:]]

    @cached_property
    def radii(self) -> Floats:
        """Return each sphere's radius to the skin, which is a little less than its radius for collisions."""
        return self.body.shapes.spheres[self._sphere_indices, 4]

    @cached_property
    def links(self) -> Ints:
        """Return for each sphere the index of its joint in `joints`."""
        return (self.body.shapes.joints[self._sphere_indices, None] == self.joints).argmax(axis=1)

    @cached_property
    def ends(self) -> Ints:
        """Return for each digit its sphere that is furthest from the wrist when the hand lies flat."""
        reach = length(self.spheres(self.angles(FLAT))) + self.radii
        return np.array([np.where(np.isin(self.links, digit), reach, -reach).argmax() for digit in self.digits])

    @cached_property
    def palm_centre(self) -> Floats:
        """Return the point of the palm's skin that lies against what is held, in the hand's frame."""
        centres = self.spheres(self.relaxed)
        knuckles = [digit[0] for digit in self.fingers]
        palm = np.flatnonzero(self.links == 0) if (self.links == 0).any() else np.arange(len(centres))
        point = self._frames(self.relaxed)[knuckles, :, 3].mean(axis=0) * (0, 1, 0.8) if knuckles else None
        if point is None:
            point = np.average(centres[palm], axis=0, weights=power(self.radii[palm], 3) + 1e-12) * (0, 1, 1)
        near = palm[np.argsort(length((centres[palm] - point)[:, 1:]) - self.radii[palm])[:3]]
        return point + self.palm * (centres[near] @ self.palm + self.radii[near]).max()

    @cached_property
    def aperture(self) -> tuple[Floats, float]:
        """Return the point between the tips of the thumb and the first fingers of the wide open hand, and their gap."""
        centres = self.spheres(self.angles(WIDE))
        if not self.has_opposing_thumb:
            return self.palm_centre, 0.75 * float(np.ptp(centres[:, 2]) + 2 * self.radii.max())
        thumb, *fingers = (self._tip(digit, centres) for digit in self.digits[:3])
        finger = np.mean(fingers, axis=0)
        return np.array([*(thumb + finger)[:1] / 2, finger[1], (thumb + finger)[2] / 2]), float(length(thumb - finger))

    def angles(self, shape: HandShape) -> Floats:
        """Return the (digits' joints, 3) angles of a shape on this rig. The array is cached, so do not change it."""
        if shape not in self._shapes:
            self._shapes[shape] = self._angles(shape)
        return self._shapes[shape]

    def _angles(self, shape: HandShape) -> Floats:
        """Compute a shape's angles, allowing for the bend with which the rig's digits were modelled."""
        skeleton = self.body.skeleton
        angles = self.relaxed.copy()
        signs = (MIRRORS[self.side], 1, 1)
        for digit in self.digits:
            bases = skeleton.bases[np.array(self.joints)[digit]]
            modelled = arctan2(-bases[:, 1, 2], bases[:, 2, 2])
            if skeleton.names[self.joints[digit[0]]].startswith("finger"):
                modelled[0] = arctan2(bases[0, :, 2] @ self.palm, bases[0, 2, 2])
                angles[digit - 1, 0] = np.radians(shape.finger)[: len(digit)] - modelled
            else:
                turn = rotations.from_axes(np.multiply(shape.pointing, signs), -np.multiply(THUMB_CURLS_TOWARD, signs))
                angles[digit[0] - 1] = swing_twist.from_matrix(bases[0].T @ turn)
                angles[digit[0] - 1, 2] = np.clip(angles[digit[0] - 1, 2], -MOST_THUMB_TWIST, MOST_THUMB_TWIST)
                angles[digit[1:] - 1, 0] = np.radians(shape.thumb)[: len(digit) - 1] - modelled[1:]
        return angles

    def spheres(self, angles: Floats, frames: Floats | None = None) -> Floats:
        """Return the (..., spheres, 3) centres for some angles: in the hand's frame, or with the hand at `frames`."""
        local = self.body.shapes.spheres[self._sphere_indices, :3]
        centres = rotations.transform(self._frames(angles)[..., self.links, :, :], local)
        return centres if frames is None else rotations.transform(frames[..., None, :, :], centres)

    def gaps(self, tree: TriangleTree, centres: Floats, within: float = SENSING_RANGE) -> Floats:
        """Return the metres from each sphere to a surface, up to `within` metres in an adult."""
        found = queries.nearest(tree, centres, float(self.radii.max()) + within * self.size).distance
        return np.minimum(found.reshape(centres.shape[:-1]) - self.radii, within * self.size)

    def seat(
        self, tree: TriangleTree, frames: Floats, angles: Floats, directions: Floats, furthest: Floats, side_play: float
    ) -> Floats:
        """Return (n, 3, 4) frames, moved along unit directions until the hand is stopped or has gone `furthest`.

        Within `side_play` metres to either side, a hand slides along what it touches. That brings a prop into the fork
        of the thumb, where the first touch would have left it at the fingertips.
        """
        centres = self.spheres(angles, frames)
        stride = SENSING_RANGE * self.size
        axes = np.stack([directions, unit(cross(frames[..., 1], directions))], axis=1)
        fan = np.stack([np.cos(SLIDE_ANGLES), np.sin(SLIDE_ANGLES)], axis=1)
        gone = np.zeros((len(frames), 2))
        busy = np.arange(len(frames))
        for _ in range(MOST_ROUNDS):
            now = centres[busy] + gone[busy, None] @ axes[busy]
            hits = queries.nearest(tree, now, float(self.radii.max()) + stride)
            gaps = np.where(hits.found, hits.distance, np.inf).reshape(now.shape[:2]) - self.radii
            nearing = unit(hits.point.reshape(now.shape) - now) @ (fan @ axes[busy]).swapaxes(1, 2)
            steps = (np.maximum(gaps, 0)[..., None] / np.maximum(nearing, 1e-9)).min(axis=1).clip(max=stride)
            steps = np.minimum(steps, (furthest[busy] - gone[busy, 0])[:, None] / fan[:, 0])
            steps[np.abs(gone[busy, 1:] + steps * fan[:, 1]) > side_play + 1e-9] = 0
            best = (steps * fan[:, 0]).argmax(axis=1)
            moves = steps[np.arange(len(busy)), best, None] * fan[best]
            gone[busy] += moves
            busy = busy[moves[:, 0] > TOUCHING_GAP * self.size / 2]
            if not len(busy):
                break
        return rotations.frame(frames[..., :3], frames[..., 3] + (gone[:, None] @ axes)[:, 0])

    def close(self, tree: TriangleTree, frames: Floats, wide: Floats, shut: Floats) -> Floats:
        """Return the (n, digits' joints) shares of the way from `wide` to `shut` at which each joint is stopped.

        `wide` and `shut` are (n, digits' joints, 3) angles, for hands at (n, 3, 4) frames.
        """
        shares = np.zeros(wide.shape[:2])
        is_free = np.ones(wide.shape[:2], bool)
        digit_of = np.concatenate([np.zeros(0, int), *(np.full(len(d), n) for n, d in enumerate(self.digits))])
        is_link = self.links[:, None] == np.arange(1, len(self.joints))
        stops = (digit_of[:, None] == digit_of) & np.tri(len(digit_of), dtype=bool)  # a link, and those before it
        for _ in range(MOST_ROUNDS):
            if not is_free.any():
                break
            now, soon = (
                self.spheres(wide + (shares + step * is_free)[..., None] * (shut - wide), frames) for step in (0, 0.01)
            )
            gaps = self.gaps(tree, now)
            later = self.gaps(tree, soon)
            is_closing = (later < gaps - 1e-6) | (gaps >= SENSING_RANGE * self.size)
            touches = (is_closing & (gaps < TOUCHING_GAP * self.size)) @ is_link
            # A sphere may come as far as its gap, or further if it only grazes.
            rates = np.maximum((gaps - later), 0.45 * length(soon - now)) / 0.01 + 1e-9
            free_shares = np.where(is_closing, np.maximum(gaps, 0), SENSING_RANGE * self.size) / rates
            steps = np.where(is_link, free_shares[..., None], 1).min(axis=1)
            steps = np.where(digit_of[:, None] == digit_of, steps[:, None], 1).min(axis=2).clip(max=0.2)
            shares = np.minimum(shares + steps * is_free * ~(touches @ stops), 1)
            is_free &= ~(touches @ stops) & (shares < 1)
        # A sphere that was out of sensing range, and came straight at a surface, may have gone into it.
        least = np.minimum(self.gaps(tree, self.spheres(wide, frames)), 0) - ALLOWED_OVERSHOOT * self.size
        for _ in range(MOST_ROUNDS):
            is_in = self.gaps(tree, self.spheres(wide + shares[..., None] * (shut - wide), frames)) < least
            if not is_in.any():
                break
            shares = np.maximum(shares - 0.02 * (is_in @ is_link @ stops), 0)
        return shares

    def contacts(self, tree: TriangleTree, frames: Floats, angles: Floats) -> FingerContacts:
        """Return the nearest point of a surface to each link, for hands at (n, 3, 4) frames with some angles."""
        centres = self.spheres(angles, frames)
        hits = queries.nearest(tree, centres, float(self.radii.max()) + SENSING_RANGE * self.size)
        gaps = np.where(hits.found, hits.distance, np.inf).reshape(centres.shape[:2]) - self.radii
        by_link = np.where(self.links[:, None] == np.arange(len(self.joints)), gaps[..., None], np.inf)
        nearest = (np.arange(len(frames))[:, None], by_link.argmin(axis=1))
        points = hits.point.reshape(centres.shape)
        return FingerContacts(by_link.min(axis=1), unit(centres - points)[nearest], points[nearest])

    def skin_depth(self, tree: TriangleTree, frame: Floats, angles: Floats) -> float:
        """Return the most metres by which the hand's skin is inside a surface."""
        skeleton = self.body.skeleton
        frames = rotations.compose(
            rotations.compose(frame, rotations.inverse(skeleton.rest[self.joints[0]])), skeleton.rest
        )
        probes = np.flatnonzero(np.isin(self.body.probe_joints, self.joints))
        frames = skeleton.with_digits(frames[None], self.side, angles[None])
        return float(self.body.skin_depths(tree, frames, probes, 0.002 * self.size)[0].max(initial=0))

    def _tip(self, digit: Ints, centres: Floats) -> Floats:
        """Return the centre of a digit's sphere that is furthest from the wrist."""
        own = centres[np.isin(self.links, digit)]
        return own[length(own).argmax()] if len(own) else self._frames(self.relaxed)[digit[-1], :, 3]

    def _frames(self, angles: Floats) -> Floats:
        """Return the (..., joints, 3, 4) frames of the hand's joints, in the hand's frame."""
        root = np.zeros((*angles.shape[:-2], ANGLES + 3))
        return pose(self._linkage, np.concatenate([root, angles.reshape(*root.shape[:-1], 3 * angles.shape[-2])], -1))

    @cached_property
    def _sphere_indices(self) -> Ints:
        return np.flatnonzero(np.isin(self.body.shapes.joints, self.joints))

    @cached_property
    def _linkage(self) -> Linkage:
        """Return the linkage of the hand's joints alone, with the hand's joint at the origin."""
        skeleton, joints = self.body.skeleton, self.joints
        parents = skeleton.parents[joints]
        offsets = rotations.transform(rotations.inverse(skeleton.rest[parents]), skeleton.rest[joints, :, 3])
        mounts = rotations.frame(skeleton.bases[joints], offsets)
        mounts[0] = np.eye(4)[:3]
        return Linkage(
            np.array([-1, *map(joints.index, parents[1:].tolist())], np.int64), mounts, np.empty((0, LEG_COLUMNS))
        )


@lru_cache(16)
def hand_of(body: Body, side: str) -> HandModel:
    """Return the cached model of one hand of a body that holds nothing."""
    return HandModel(body, side)
