"""The configuration space of a character who keeps both feet planted, or who follows a given motion."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Floats
from ..compiled import unchecked
from ..geometry import queries, rotations
from ..geometry.tree import TriangleTree
from . import sampling
from .balance import Balance, build_balance
from .body import Body
from .collision import AllowedContacts, Proximities, find_contacts
from .coordinates import Coordinates, build_coordinates, couplings
from .kinematics import ANGLES, KNEE, THIGHS, UPPER_BODY, pose
from .limits import JointLimits
from .load import straying
from .roles import ARM, SIDES
from .stance import FEET, SOLES, Stance, plant
from .validity import ValidityLimits, free_steps

# Metres in an adult.
RESOLUTION = 0.016  # the furthest that the skin moves between two checks of an edge; less than a finger is thick
SLACK = 0.0015  # by which a sphere may lack its clearance
RESTING = 0.08  # gaps at the start are measured up to this
SUNK = 0.1  # a sphere's centre may start this far past a surface
SOLE_GIVE = 0.012  # a foot may sink this much further as it rolls off the ground, as shoes and flesh give
FINGERTIP = 0.004  # by which a sphere at a target may overlap the scenery, as it is wider than the skin

LONGEST_SWEEP = 7  # steps of an edge; longer ones fail too often to gain anything
HIP_FLEXION, KNEE_FLEXION, ANKLE_FLEXION = np.radians([128, 148, 40])


@dataclass(frozen=True, eq=False)
class BodySpace:
    """A `Space` whose coordinates are `coordinates.NAMES`. Valid poses are within limits, balanced and untouched."""

    body: Body
    stance: Stance
    coordinates: Coordinates
    balance: Balance
    allowed_contacts: AllowedContacts
    tree: TriangleTree
    resting: Floats
    """(poses, joints, 3, 4): the start, and any other pose whose contacts count as resting ones."""
    treads: bool = False
    """The feet land anywhere, so it is their skin that must stay out of the ground, and not their spheres."""

    @property
    def start(self) -> Floats:
        return self.coordinates.start

    @property
    def bounds(self) -> Floats:
        return self.coordinates.bounds

    @property
    def size(self) -> float:
        return self.body.skeleton.size

    @cached_property
    def start_frames(self) -> Floats:
        return self.frames(self.start)

    def frames(self, q: Floats) -> Floats:
        """(..., joints, 3, 4) joint frames in the world."""
        return pose(self.stance.linkage, self.coordinates.channels(q))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return sampling.postures(self, rng, count)

    def embed(self, configurations: Floats) -> Floats:
        """Kallmann's metric, the travel of some points on the body, and a little for turns that move none of them."""
        points = self.frames(configurations)[..., 3][:, self._landmarks].reshape(len(configurations), -1)
        return np.hstack([0.5 * points, 0.3 * configurations * self.coordinates.levers]) / self.size

    def embed_travel(self, configurations: Floats) -> Floats:
        """A cruder metric that needs no posing: about how far the skin moves, in an adult's metres."""
        return configurations * self._travel_scales

    def is_valid(self, q: Floats) -> bool:
        q = self._checked(q)
        return self._free_steps(q, q, 1, 1) == 1

    def free_share(self, start: Floats, end: Floats) -> float:
        start, end = self._checked(start), self._checked(end)
        travel = (end - start) * self.coordinates.levers
        steps = 1 + int(min(1e4, math.sqrt(travel.dot(travel)) / (RESOLUTION * self.size)))
        return self._free_steps(start, end, steps, LONGEST_SWEEP) / steps

    def contacts(self, frames: Floats, margin: float, self_margin: float) -> Proximities:
        """What is within a margin, in an adult's metres, of (poses, moments, joints, 3, 4) frames."""
        return find_contacts(
            self.body.spheres, self.allowed_contacts, self.tree, frames, margin * self.size, self_margin * self.size
        )

    def touching(self, points: Floats) -> "BodySpace":
        """This space, with leave for a hand to touch the scenery at some points."""
        touches = np.column_stack([points, np.full(len(points), FINGERTIP * self.size)])
        return replace(self, allowed_contacts=self.allowed_contacts._replace(touches=touches))

    def among(self, tree: TriangleTree) -> "BodySpace":
        """This space in other scenery."""
        rests = _rests(self.body, self.resting, tree)
        return replace(self, tree=tree, allowed_contacts=self.allowed_contacts._replace(rests=rests))

    def unladen(self) -> "BodySpace":
        """This space for the bare body."""
        if self.body.origin is None:
            return self
        body, frames, seated = self.body.bare, self.start_frames, bool(self.allowed_contacts.planted[0])
        matrix, offset = self.coordinates.matrix.copy(), self.coordinates.offset.copy()
        digits = slice(ANGLES + 3 * (body.skeleton.without_digits.max() + 1), None)
        matrix[:, digits], offset[digits] = (part[..., digits] for part in couplings(body.skeleton))
        allowed_contacts = AllowedContacts(
            _rests(body, frames[None], self.tree),
            _eased_pairs(body, self.stance, self.coordinates, frames),
            np.empty((0, 4)),
            self.allowed_contacts.planted,
        )
        balance = build_balance(body.skeleton, body.shapes, frames, seated)
        coordinates = replace(self.coordinates, matrix=matrix, offset=offset)
        return BodySpace(body, self.stance, coordinates, balance, allowed_contacts, self.tree, frames[None])

    def nestling(self, frames: Floats) -> "BodySpace":
        """This space, in which spheres may be as near to the scenery as they are at some joint frames."""
        rests = np.concatenate([self.allowed_contacts.rests, _rests(self.body, frames[None], self.tree)])
        return replace(self, allowed_contacts=self.allowed_contacts._replace(rests=rests))

    def ending_in(self, frames: Floats) -> "BodySpace":
        """This space, in which what another pose touches counts as resting contact too."""
        gaps = np.minimum(self.allowed_contacts.pair_gaps, _pair_gaps(self.body, frames))
        allowed_contacts = self.nestling(frames).allowed_contacts._replace(pair_gaps=gaps)
        return replace(self, allowed_contacts=allowed_contacts, resting=np.concatenate([self.resting, frames[None]]))

    def leg_slack(self, frames: Floats) -> Floats:
        """(..., limits) amounts that are positive while the hips, knees and ankles are within their ranges."""
        axes = frames[..., 2][..., self.rules.strained, :]
        products = np.einsum("...k,...k->...", axes[..., 0, :], axes[..., 1, :])
        return np.minimum(products - self.rules.strain[:, 0], self.rules.strain[:, 1] - products)

    @cached_property
    def rules(self) -> ValidityLimits:
        joints = np.array([p for t in THIGHS for p in ((0, t), (t, t + 1), (t + 1, t + 2))], np.int64)
        # A leg's z axes point down, and the pelvis' and the foot's up.
        strain = np.array([(-2, -np.cos(HIP_FLEXION)), (np.cos(KNEE_FLEXION), 2), (-2, -np.cos(ANKLE_FLEXION))] * 2)
        c, b = self.coordinates, self.balance
        given = self.frames(c.given)[..., 2][:, joints].prod(axis=2).sum(axis=2)
        least, most = given.min(axis=0) - 0.02, given.max(axis=0) + 0.02
        strain = np.column_stack([np.minimum(strain[:, 0], least), np.maximum(strain[:, 1], most)])
        support = np.ascontiguousarray(b.support)
        entries = np.ascontiguousarray(np.argwhere(c.matrix), np.int64)
        ties = self.body.ties.copy()
        ties[:, 9] *= np.maximum(1.1 * rotations.length(straying(ties, self.frames(c.given))).max(axis=0), 1)
        return ValidityLimits(
            entries,
            c.matrix[c.matrix != 0],
            c.offset,
            c.base_motion,
            c.bounds,
            c.ellipse_axes,
            c.ellipses,
            b.masses,
            support,
            joints,
            strain,
            ties,
        )

    @cached_property
    def _travel_scales(self) -> Floats:
        return self.coordinates.levers / self.size

    @cached_property
    def _landmarks(self) -> list[int]:
        skeleton = self.body.skeleton
        arms = [skeleton.index[f"{part}.{side}"] for side in SIDES for part in ARM]
        return [0, skeleton.index["head"], *arms, *map(skeleton.fingertip, SIDES)]

    @cached_property
    def _free_steps(self) -> Callable[[Floats, Floats, int, int], int]:
        scratch = np.empty_like(self.coordinates.offset), np.empty((2, *self.start_frames.shape)), np.empty((0, 8))
        fixed = (
            self.stance.linkage,
            self.rules,
            self.body.spheres,
            self.allowed_contacts,
            self.tree,
            SLACK * self.size,
            scratch,
        )
        return partial(unchecked(free_steps, *fixed, self.start, self.start, 1, 1), *fixed)

    def _checked(self, q: Floats) -> Floats:
        """The kernel checks no bounds, and must not be compiled anew for another type."""
        q = np.ascontiguousarray(q, float)
        if q.shape != self.coordinates.start.shape:
            raise ValueError(f"A configuration has the shape {self.coordinates.start.shape}, not {q.shape}.")
        return q


def build_space(body: Body, limits: JointLimits, frames: Floats, tree: TriangleTree) -> BodySpace:
    """The space round a start pose, which is always valid in it: what it touches counts as resting contact."""
    skeleton, stance = body.skeleton, plant(body.skeleton, frames)
    channels = stance.channels_of(frames)
    seated = _is_seated(frames, channels[KNEE], tree, skeleton.size)
    planted = np.zeros(len(frames), bool)
    planted[slice(UPPER_BODY) if seated else SOLES] = True
    coordinates = build_coordinates(skeleton, channels, limits, seated)
    gaps = _eased_pairs(body, stance, coordinates, frames)
    allowed_contacts = AllowedContacts(_rests(body, frames[None], tree), gaps, np.empty((0, 4)), planted)
    balance = build_balance(skeleton, body.shapes, frames, seated, body.loads)
    return BodySpace(body, stance, coordinates, balance, allowed_contacts, tree, frames[None])


def _eased_pairs(body: Body, stance: Stance, coordinates: Coordinates, frames: Floats) -> Floats:
    """A stout body's upper arms sink into its sides as they hang. The forearms still keep them from going further."""
    hanging = _pair_gaps(body, pose(stance.linkage, coordinates.channels(sampling.AT_EASE)))
    upper_arms = np.isin(body.spheres.links[body.spheres.pairs[:, 0], 0], body.skeleton.named("upper_arm"))
    return np.minimum(_pair_gaps(body, frames), np.where(upper_arms, hanging, np.inf))


def _is_seated(frames: Floats, knee: float, tree: TriangleTree, size: float) -> bool:
    """Whether something other than the feet bears the weight: the pelvis is on a seat, or as low as the feet."""
    pelvis = frames[0, :, 3]
    on_seat = queries.first_crossing(tree, pelvis, pelvis - 0.2 * size * rotations.Z).found[0]
    return bool((on_seat and knee > np.radians(45)) or pelvis[2] - frames[FEET, 2, 3].min() < 0.17 * size)


def _rests(body: Body, poses: Floats, tree: TriangleTree) -> Floats:
    spheres, links, _ = body.spheres
    centres = rotations.place(poses[:, links[:, 0]], spheres[:, :3])
    within = spheres[body.spheres.is_leaf, 3].max() + RESTING * body.skeleton.size
    distances = queries.nearest(tree, centres, within).distance.reshape(len(poses), -1)
    # A sphere that has sunk past a surface, as a sole's may, must be free to come back through it.
    near = np.nonzero((distances < SUNK * body.skeleton.size) & body.spheres.is_leaf)
    is_past = queries.first_crossing(tree, poses[near[0], links[near[1], 0], :, 3], centres[near]).found
    distances[near] *= np.where(is_past, -1, 1)
    gaps = distances - spheres[:, 3]
    gaps[:, np.isin(links[:, 0], SOLES)] -= SOLE_GIVE * body.skeleton.size
    return np.ascontiguousarray(np.dstack([centres, gaps]))


def _pair_gaps(body: Body, frames: Floats) -> Floats:
    spheres, links, pairs = body.spheres
    leaves = np.flatnonzero(body.spheres.is_leaf)
    centres, radii = rotations.place(frames[links[leaves, 0]], spheres[leaves, :3]), spheres[leaves, 4]
    tops = np.unique(pairs)
    spans = dict(zip(tops.tolist(), map(slice, *np.searchsorted(leaves, [tops, links[tops, 1]])), strict=True))
    gaps = cdist(centres, centres) - radii - radii[:, None]
    return np.array([gaps[spans[a], spans[b]].min() for a, b in pairs.tolist()])
