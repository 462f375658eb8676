"""The configuration space of a character who keeps both feet planted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..arrays import Bools, Floats
from ..compiled import unchecked
from ..geometry import queries, rotations
from ..geometry.tree import TriangleTree
from . import sampling
from .balance import Balance, build_balance
from .body import Body
from .collision import AllowedContacts, Proximities, find_proximities
from .contacts import FLESH_GIVE, PELVIS, Contact, planted_joints, standing, supports, touched_part, touching_part
from .coordinates import Coordinates, build_coordinates, couplings
from .foot import greatest_heel_lift
from .kinematics import ANGLES, KNEE, THIGHS, UPPER_BODY, pose
from .limits import JointLimits
from .load import constraint_errors
from .roles import ARM, SIDES
from .stance import SOLES, Stance, planted_stance
from .validity import ValidityLimits, free_steps

# Metres in an adult that the skin moves between two checks of an edge; less than a finger is thick (tuned).
RESOLUTION = 0.016
SLACK = 0.0015  # metres in an adult by which a sphere may fall short of its required gap (tuned)
RESTING_RANGE = 0.08  # metres in an adult up to which the gaps of a resting pose are measured (tuned)
MAX_SUNK = 0.1  # metres in an adult by which a sphere's centre may start past a surface (tuned)
# Metres in an adult that a foot may sink further as it rolls off the ground, as shoes and flesh give (tuned).
SOLE_GIVE = 0.012
THICK_SHIN_GIVE = 0.07  # the same for the spheres of a shin that meets the ground; its skin is still checked (tuned)
# Metres in an adult by which a sphere at a target may overlap the scenery, as it is wider than the skin (tuned).
TARGET_OVERLAP = 0.004

LONGEST_SWEEP = 7  # steps of an edge in one swept test; longer sweeps fail too often to gain anything (tuned)
HIP_FLEXION = np.radians(135)  # the greatest angle of a hip (tuned)
KNEE_FLEXION = np.radians(148)  # the greatest angle of a knee (tuned)
ANKLE_FLEXION = np.radians(43)  # the greatest angle of an ankle (tuned)
LANDMARK_WEIGHT = 0.5  # in the metric, on the travel of each landmark joint (tuned)
COORDINATE_WEIGHT = 0.3  # in the metric, on each coordinate times its lever arm (tuned)
LEG_WIDENING = 0.02  # of a cosine, by which the legs' ranges are widened round the given postures (tuned)
HOLD_WIDENING = 1.1  # a hold's tolerance is at least this many times its error in the given postures (tuned)
SEAT_DISTANCE = 0.2  # metres in an adult below the pelvis within which a surface may be a seat (tuned)
# Metres in an adult from the pelvis, where it is sought. One ray may fall between slats, or ahead of a stool (tuned).
SEAT_RAYS = np.array([(0, 0, 0), (0.05, 0.035, 0), (-0.05, 0.07, 0)])
UNDER_THE_FLESH = 0.06  # metres in an adult below the flesh of the hips, within which it may be one too (tuned)
SEATED_KNEE = np.radians(45)  # the least flexion of the knees on a seat, unless the thighs are raised as far (tuned)
# Metres in an adult above the lowest ankle or toe, under which a pelvis is on the floor. The deepest squat has 0.23.
FLOOR_SITTING_HEIGHT = 0.19
MAX_EDGE_STEPS = 1e4  # the most checks along one edge


@dataclass(frozen=True, eq=False)
class BodySpace:
    """The `Space` of one body's postures, whose coordinates are `coordinates.NAMES`.

    A posture is valid if it is within the joint limits, is balanced, holds its loads, and collides with nothing.
    """

    body: Body
    stance: Stance
    coordinates: Coordinates
    balance: Balance
    allowed_contacts: AllowedContacts
    tree: TriangleTree  # the scenery
    resting: Floats
    """(poses, joints, 3, 4): the start, and any other pose whose contacts count as resting ones."""
    stance_contacts: tuple[Contact, ...]
    """The contacts with the scenery that hold in every posture."""

    @property
    def contacts(self) -> tuple[Contact, ...]:
        """Return the contacts that hold throughout a motion in this space: of the stance, and with the loads."""
        return self.stance_contacts + self.body.holds

    @property
    def is_seated(self) -> bool:
        """Tell whether the pelvis bears weight."""
        return PELVIS in supports(self.stance_contacts)

    @property
    def takes_steps(self) -> bool:
        """Tell whether nothing supports the body throughout, so that its feet come and go."""
        return not supports(self.stance_contacts)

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
        """Return the (joints, 3, 4) start pose."""
        return self.frames(self.start)

    def frames(self, q: Floats) -> Floats:
        """Return the (..., joints, 3, 4) poses of (..., dimensions) postures."""
        return pose(self.stance.linkage, self.coordinates.channels(q))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return sampling.postures(self, rng, count)

    def embed(self, configurations: Floats) -> Floats:
        """Return points whose distances are Kallmann's metric, which is the travel of some landmark joints.

        A small term in the coordinates themselves covers the turns that move no landmark.
        """
        points = self.frames(configurations)[..., 3][:, self._landmarks].reshape(len(configurations), -1)
        turns = COORDINATE_WEIGHT * configurations * self.coordinates.lever_arms
        return np.hstack([LANDMARK_WEIGHT * points, turns]) / self.size

    def embed_travel(self, configurations: Floats) -> Floats:
        """Return points for a cruder metric that needs no kinematics: about how far an adult's skin moves."""
        return configurations * self._travel_scales

    def is_valid(self, q: Floats) -> bool:
        q = self._checked(q)
        return self._free_steps(q, q, 1, 1) == 1

    def free_share(self, start: Floats, end: Floats) -> float:
        start, end = self._checked(start), self._checked(end)
        travel = (end - start) * self.coordinates.lever_arms
        steps = 1 + int(min(MAX_EDGE_STEPS, math.sqrt(travel.dot(travel)) / (RESOLUTION * self.size)))
        return self._free_steps(start, end, steps, LONGEST_SWEEP) / steps

    def proximities(self, frames: Floats, margin: float, self_margin: float) -> Proximities:
        """Find the proximities of (poses, moments, joints, 3, 4) frames. The margins are in metres in an adult."""
        return find_proximities(
            self.body.spheres, self.allowed_contacts, self.tree, frames, margin * self.size, self_margin * self.size
        )

    def with_touch_targets(self, points: Floats) -> "BodySpace":
        """Return this space with the body allowed to touch the scenery at (n, 3) targets."""
        targets = np.column_stack([points, np.full(len(points), TARGET_OVERLAP * self.size)])
        return replace(self, allowed_contacts=self.allowed_contacts._replace(targets=targets))

    def with_scenery(self, tree: TriangleTree) -> "BodySpace":
        """Return this space in other scenery, with the gaps of its resting poses measured again."""
        resting_gaps = _resting_gaps(self.body, self.resting, tree)
        return replace(self, tree=tree, allowed_contacts=self.allowed_contacts._replace(resting_gaps=resting_gaps))

    def with_pair_gaps(self, gaps: Floats) -> "BodySpace":
        """Return this space with other gaps allowed between the pairs of `SphereTree.pairs`."""
        return replace(self, allowed_contacts=self.allowed_contacts._replace(pair_gaps=gaps))

    def without_loads(self) -> "BodySpace":
        """Return this space for the bare body, from the same start."""
        if self.body.origin is None:
            return self
        body = self.body.bare
        frames = self.start_frames
        matrix, offset = self.coordinates.matrix.copy(), self.coordinates.offset.copy()
        digits = slice(ANGLES + 3 * (body.skeleton.without_digits.max() + 1), None)
        matrix[:, digits], offset[digits] = (part[..., digits] for part in couplings(body.skeleton))
        allowed_contacts = AllowedContacts(
            _resting_gaps(body, frames[None], self.tree),
            _allowed_pair_gaps(body, self.stance, self.coordinates, frames),
            np.empty((0, 4)),
            self.allowed_contacts.unchecked,
        )
        balance = build_balance(body.skeleton, body.shapes, frames, self.stance_contacts)
        coordinates = replace(self.coordinates, matrix=matrix, offset=offset)
        return BodySpace(
            body, self.stance, coordinates, balance, allowed_contacts, self.tree, frames[None], self.stance_contacts
        )

    def checking_only(self, joints: Bools) -> "BodySpace":
        """Return this space with only the joints of a mask able to collide.

        If the mask has only legs, they are not checked against the upper body: an arm must avoid a leg, and not the
        other way round.
        """
        _, links, pairs = self.body.spheres
        ends, allowed = links[pairs, 0], self.allowed_contacts
        kept = joints[ends].any(axis=1) & (joints[UPPER_BODY:].any() | (ends < UPPER_BODY).all(axis=1))
        gaps = np.where(kept, allowed.pair_gaps, -1e3)
        return replace(self, allowed_contacts=allowed._replace(unchecked=allowed.unchecked | ~joints, pair_gaps=gaps))

    def with_contacts(self, contacts: tuple[Contact, ...]) -> "BodySpace":
        """Return this space for verifying a motion in which other contacts last, such as none in a walk."""
        allowed_contacts = self.allowed_contacts._replace(unchecked=planted_joints(contacts, len(self.start_frames)))
        return replace(self, stance_contacts=contacts, allowed_contacts=allowed_contacts)

    def allowing(self, contacts: Sequence[Contact]) -> "BodySpace":
        """Return this space with the body allowed to touch what some contacts touch, so that a search can get there.

        The contacts' times do not count. Those with a prop or with something that moves change nothing.
        """
        _, links, pairs = self.body.spheres
        space, gaps, start = self, self.allowed_contacts.pair_gaps.copy(), self.start_frames
        for contact in contacts:
            anchor, part = contact.anchor, touching_part(self.body.skeleton, contact.joint)
            if anchor.kind == "body":
                is_touched = np.isin(links[pairs[:, ::-1], 0], touched_part(self.body.skeleton, anchor))
                is_between = (np.isin(links[pairs, 0], part) & is_touched).any(axis=1)
                gaps[is_between] = np.minimum(gaps[is_between], -FLESH_GIVE * self.size)
            elif anchor.kind == "scenery" and anchor.path is None:
                there, place = start.copy(), contact.wanted(start[None], np.zeros(1))[0]
                there[part] = rotations.compose(
                    rotations.compose(place, rotations.inverse(start[contact.joint])), start[part]
                )
                space = space.with_resting_gaps_of(there)
        return space.with_pair_gaps(gaps)

    def with_resting_gaps_of(self, frames: Floats) -> "BodySpace":
        """Return this space with spheres allowed as near to the scenery as they are in another pose."""
        resting_gaps = np.concatenate(
            [self.allowed_contacts.resting_gaps, _resting_gaps(self.body, frames[None], self.tree)]
        )
        return replace(self, allowed_contacts=self.allowed_contacts._replace(resting_gaps=resting_gaps))

    def ending_in(self, frames: Floats) -> "BodySpace":
        """Return this space with another resting pose, whose contacts with scenery and body are all allowed."""
        gaps = np.minimum(self.allowed_contacts.pair_gaps, self.body.spheres.pair_gaps(frames))
        allowed_contacts = self.with_resting_gaps_of(frames).allowed_contacts._replace(pair_gaps=gaps)
        return replace(self, allowed_contacts=allowed_contacts, resting=np.concatenate([self.resting, frames[None]]))

    def leg_margins(self, frames: Floats) -> Floats:
        """Return (..., 6) margins that are positive while the hips, knees and ankles are within range."""
        axes = frames[..., 2][..., self.validity_limits.leg_pairs, :]
        products = np.einsum("...k,...k->...", axes[..., 0, :], axes[..., 1, :])
        ranges = self.validity_limits.leg_ranges
        return np.minimum(products - ranges[:, 0], ranges[:, 1] - products)

    @cached_property
    def validity_limits(self) -> ValidityLimits:
        """Return the arrays for the validity kernel, with its limits widened to admit the given postures."""
        joints = np.array([p for t in THIGHS for p in ((0, t), (t, t + 1), (t + 1, t + 2))], np.int64)
        # A leg's z axes point down, and the pelvis' and the foot's up.
        ranges = np.array([(-2, -np.cos(HIP_FLEXION)), (np.cos(KNEE_FLEXION), 2), (-2, -np.cos(ANKLE_FLEXION))] * 2)
        coordinates, balance = self.coordinates, self.balance
        given = self.frames(coordinates.given)[..., 2][:, joints].prod(axis=2).sum(axis=2)
        least, most = given.min(axis=0) - LEG_WIDENING, given.max(axis=0) + LEG_WIDENING
        ranges = np.column_stack([np.minimum(ranges[:, 0], least), np.maximum(ranges[:, 1], most)])
        support = np.ascontiguousarray(balance.support)
        entries = np.ascontiguousarray(np.argwhere(coordinates.matrix), np.int64)
        constraints = self.body.hold_constraints.copy()
        errors = rotations.length(constraint_errors(constraints, self.frames(coordinates.given))).max(axis=0)
        constraints[:, 9] *= np.maximum(HOLD_WIDENING * errors, 1)
        return ValidityLimits(
            entries,
            coordinates.matrix[coordinates.matrix != 0],
            coordinates.offset,
            coordinates.bounds,
            coordinates.ellipse_axes,
            coordinates.ellipses,
            balance.masses,
            support,
            joints,
            ranges,
            constraints,
        )

    @cached_property
    def _travel_scales(self) -> Floats:
        return self.coordinates.lever_arms / self.size

    @cached_property
    def _landmarks(self) -> list[int]:
        """Return the joints whose travel the metric measures: the pelvis, the head, the arms and the fingertips."""
        skeleton = self.body.skeleton
        arms = [skeleton.index[f"{part}.{side}"] for side in SIDES for part in ARM]
        return [0, skeleton.index["head"], *arms, *map(skeleton.fingertip, SIDES)]

    @cached_property
    def _free_steps(self) -> Callable[[Floats, Floats, int, int], int]:
        """Return `validity.free_steps` with all arguments bound but the edge's ends, its steps and its stride."""
        scratch = np.empty_like(self.coordinates.offset), np.empty((2, *self.start_frames.shape)), np.empty((0, 8))
        fixed = (
            self.stance.linkage,
            self.validity_limits,
            self.body.spheres,
            self.allowed_contacts,
            self.tree,
            SLACK * self.size,
            scratch,
        )
        return partial(unchecked(free_steps, *fixed, self.start, self.start, 1, 1), *fixed)

    def _checked(self, q: Floats) -> Floats:
        """Return a posture as contiguous floats of the right shape, since the kernel itself checks neither."""
        q = np.ascontiguousarray(q, float)
        if q.shape != self.coordinates.start.shape:
            raise ValueError(f"A configuration has the shape {self.coordinates.start.shape}, not {q.shape}.")
        return q


def build_space(body: Body, limits: JointLimits, frames: Floats, tree: TriangleTree) -> BodySpace:
    """Build the space round a (joints, 3, 4) start pose.

    The start is always valid in it, because whatever it touches counts as resting contact.
    """
    skeleton = body.skeleton
    stance = planted_stance(body.skeleton, frames)
    channels = stance.channels_of(frames)
    contacts = standing(frames, _is_seated(body, frames, channels[KNEE], tree))
    planted = planted_joints(contacts, len(frames))
    highest_heel = min(limits.heel[1], *(greatest_heel_lift(body, side) for side in SIDES))
    coordinates = build_coordinates(skeleton, channels, replace(limits, heel=(0.0, max(highest_heel, 0.0))), contacts)
    gaps = _allowed_pair_gaps(body, stance, coordinates, frames)
    allowed_contacts = AllowedContacts(_resting_gaps(body, frames[None], tree), gaps, np.empty((0, 4)), planted)
    balance = build_balance(skeleton, body.shapes, frames, contacts, body.loads)
    return BodySpace(body, stance, coordinates, balance, allowed_contacts, tree, frames[None], contacts)


def _allowed_pair_gaps(body: Body, stance: Stance, coordinates: Coordinates, frames: Floats) -> Floats:
    """Return the gap that each pair of parts is allowed: that of the start pose, or less for an upper arm.

    A stout body's upper arms sink into its sides as they hang. The forearms still keep them from going further.
    """
    hanging = body.spheres.pair_gaps(pose(stance.linkage, coordinates.channels(sampling.RELAXED_POSTURE)))
    upper_arms = np.isin(body.spheres.links[body.spheres.pairs[:, 0], 0], body.skeleton.named("upper_arm"))
    return np.minimum(body.spheres.pair_gaps(frames), np.where(upper_arms, hanging, np.inf))


def seat_distance(body: Body) -> float:
    """Return the metres below the pelvis within which a surface may be a seat. They are more under stout hips."""
    spheres = body.shapes.spheres[body.shapes.joints == PELVIS]
    flesh = (spheres[:, 3] - spheres[:, 2]).max(initial=0) / body.skeleton.size
    return float(body.skeleton.size * np.clip(flesh + UNDER_THE_FLESH, SEAT_DISTANCE, 1.7 * SEAT_DISTANCE))


def _is_seated(body: Body, frames: Floats, knee: float, tree: TriangleTree) -> bool:
    """Tell whether more than the feet bear the weight: the pelvis is on a seat, or nearly as low as the feet."""
    size = body.skeleton.size
    tops = rotations.transform(frames[0], size * SEAT_RAYS)
    on_seat = queries.first_crossing(tree, tops, tops - seat_distance(body) * rotations.Z).found.any()
    on_floor = frames[0, 2, 3] - frames[SOLES, 2, 3].min() < FLOOR_SITTING_HEIGHT * size
    has_thighs_up = (frames[list(THIGHS), 2, 2] > -np.cos(SEATED_KNEE)).all()
    return bool((on_seat and (knee > SEATED_KNEE or has_thighs_up)) or on_floor)


def _resting_gaps(body: Body, poses: Floats, tree: TriangleTree) -> Floats:
    """Return each sphere's centre and its gap to the scenery in some resting poses, as (poses, nodes, 4)."""
    spheres, links, _ = body.spheres
    centres = rotations.transform(poses[:, links[:, 0]], spheres[:, :3])
    within = spheres[body.spheres.is_leaf, 3].max() + RESTING_RANGE * body.skeleton.size
    distances = queries.nearest(tree, centres, within).distance.reshape(len(poses), -1)
    # A sphere that has sunk past a surface, as a sole's may, must be free to come back through it.
    near = np.nonzero((distances < MAX_SUNK * body.skeleton.size) & body.spheres.is_leaf)
    is_past = queries.first_crossing(tree, poses[near[0], links[near[1], 0], :, 3], centres[near]).found
    distances[near] *= np.where(is_past, -1, 1)
    gaps = distances - spheres[:, 3]
    gaps[:, np.isin(links[:, 0], SOLES)] -= SOLE_GIVE * body.skeleton.size
    gaps[:, np.isin(links[:, 0], body.thick_shins)] -= THICK_SHIN_GIVE * body.skeleton.size
    return np.ascontiguousarray(np.dstack([centres, gaps]))
