"""One step of a body's yielding: the smallest smooth change of its offsets that parts it from what it touches.

Each contact with another body is a linear inequality on the offsets of one key. So are the contacts with the scenery
and with the body itself, and the reach of its legs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.collision import Proximities
from ..body.kinematics import THIGHS, UPPER_BODY
from ..body.space import BodySpace
from ..body.stance import FEET, SOLES, whole_leg
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import yaw_matrix
from .body_contacts import boxes_round
from .least_change import Inequalities, least_change
from .yield_model import CHANNELS, FOOT_SHIFTS, LOWER_BODY, YieldModel, foot_shifts

# Lengths are for an adult, and are multiplied by the character's size.
CONTACT_MARGIN = 0.03  # metres within which anything near the body constrains a step; tuned
MOST_STEP = 0.05  # metres by which one step parts a contact at most, since the Jacobian holds only so far; tuned
SOFT_TOLERANCE = 0.003  # metres of shortfall at another body that cost as much as a usual offset on one key; tuned
FIRM_TOLERANCE = 0.0007  # the same for the scenery, the body itself and a leg's reach, which come first; tuned
KEPT_CLEARANCE = 0.004  # metres from the scenery and from the body itself, if the walk had as much; tuned
BUILT_IN_DEPTH = 0.015  # metres from which a self-overlap of the walk is put down to the body's build or gear; tuned
# Metres round an ankle; a planted foot is shifted only where the ground is a plane that far; tuned.
FOOTHOLD_RADIUS = 0.24
PLANE_TOLERANCE = 0.004  # metres by which that ground may stray from its plane; tuned

MOST_ACCELERATION = 5.0  # of an offset, in its channel's usual amounts over its seconds squared; tuned
PLANTED_WEIGHT = 0.1  # of a foot's shift on a key on which it is down, since a footprint is chosen only once; tuned
FIXED_WEIGHT = 1e9  # of what must not change at all
GROUND_COSINE = 0.7  # of a normal with the vertical, from which a sole's contact is with the ground; tuned


@dataclass(frozen=True, eq=False)
class Separations:
    """Moves that a body must make, as arrays: on a key, a sphere must go in a direction by at least an amount."""

    keys: Ints
    nodes: Ints  # in the body's sphere tree
    directions: Floats  # (n, 3) unit vectors
    amounts: Floats  # metres; a negative one lets the sphere come that much nearer


Table = TypeVar("Table", Separations, Inequalities)


def upper_body_overlaps(space: BodySpace, frames: Floats, depth: float) -> Proximities:
    """Return where some poses' trunk, head or arms are in the scenery by more than `depth`, in an adult's metres."""
    tree = space.body.spheres
    boxes = boxes_round(tree, frames, UPPER_BODY)
    near = np.flatnonzero(queries.level_in(space.tree, boxes[:, 0], boxes[:, 1]) != -np.inf)
    contacts = _contacts(space, frames, near, 0.0, -1.0)
    kept = (tree.links[contacts.node, 0] >= UPPER_BODY) & (contacts.gap < -depth * space.size)
    return Proximities(*(column[kept] for column in contacts))


def _contacts(space: BodySpace, frames: Floats, keys: Ints, margin: float, self_margin: float) -> Proximities:
    """Return the contacts of some poses on some keys, and halfway to the next. Each contact's `pose` is its key.

    A sphere above the legs whose centre has passed through a surface gets a normal that leads back through it.
    """
    samples = frames[np.minimum(keys[:, None] + (0, 1), len(frames) - 1)]
    samples[:, 1] = samples.mean(axis=1)
    contacts = space.proximities(samples, margin, self_margin)
    contacts = contacts._replace(pose=keys[contacts.pose])
    spheres, links, _ = space.body.spheres
    # Feet that are in each other part sideways, so that the legs never cross. Each pair has the left one first.
    is_leg = np.isin(links[contacts.node, 0], whole_leg(FEET[0])[1:])
    own = np.flatnonzero(contacts.is_self & is_leg & (contacts.gap < 0))
    contacts.normal[own] = unit(frames[contacts.pose[own], 0, :, 0] * (1, 1, 0))
    own = np.flatnonzero(~contacts.is_self & (links[contacts.node, 0] >= UPPER_BODY))
    poses, nodes = contacts.pose[own], contacts.node[own]
    centres = rotations.transform(frames[poses, links[nodes, 0]], spheres[nodes, :3])
    inward = (frames[poses, 0, :, 3] - centres) * (1, 1, 0)
    is_past = queries.first_crossing(space.tree, centres, centres + inward).found
    own = own[is_past & ((contacts.normal[own] * inward).sum(axis=1) < 0)]
    contacts.normal[own] = -contacts.normal[own]
    contacts.gap[own] = -contacts.gap[own] - 2 * spheres[contacts.node[own], 3]
    return contacts


@dataclass(frozen=True, eq=False)
class YieldingBody:
    """A body that yields to others. Its `frames` and `offsets` are changed in place."""

    space: BodySpace  # in the crowd's scenery
    walked: Floats  # (keys, joints, 3, 4): the poses as the agent would walk alone
    frames: Floats  # the same poses with the offsets applied
    is_planted: Bools  # (keys, 2): whether each foot is down
    interval: float  # seconds between keys
    is_at_seat: Bools  # (keys,): whether it is at a seat, so that its hips and feet must stay as they are

    @cached_property
    def model(self) -> YieldModel:
        """Return the channels of this body's skeleton."""
        return YieldModel(self.space.body.skeleton)

    @cached_property
    def offsets(self) -> Floats:
        """Return the (keys, channels) offsets, in metres and radians."""
        return np.zeros((len(self.walked), len(CHANNELS)))

    @cached_property
    def slopes(self) -> Floats:
        """Return the (keys, 2, 2) slopes that `YieldModel` takes. They are zero on keys that are not yet measured."""
        return np.zeros((len(self.walked), 2, 2))

    @property
    def is_changed(self) -> Bools:
        """Tell for each key whether it has any offset."""
        return np.asarray(self.offsets.any(axis=1))

    def step(self, keys: Ints, separations: list[Separations]) -> None:
        """Make some separations within a run of keys, as far as the scenery and the body itself allow."""
        if len(new := keys[~self._is_measured[keys]]):
            self._measure_walk(new)
        every = [
            self._contact_inequalities(keys, separations),
            *(self._leg_inequalities(keys, side) for side in range(2)),
        ]
        self.offsets[keys] += self._least_change(keys, _joined(every))
        self.frames[keys] = self.model.apply(self.walked[keys], self.offsets[keys], self.slopes[keys])

    def shortfall(self, keys: Ints) -> Floats:
        """Return the metres of clearance from the scenery or from itself that the body lacks, on each of some keys."""
        contacts, where, shortfalls = self._shortfalls(self.frames, keys)
        found = np.zeros(len(self.walked))
        np.maximum.at(found, contacts.pose, shortfalls - self._excused[where])
        return found[keys]

    @cached_property
    def _is_measured(self) -> Bools:
        """Tell for each key whether `_measure_walk` has seen it."""
        return np.zeros(len(self.walked), bool)

    @cached_property
    def _is_uneven(self) -> Bools:
        """Tell for each key and foot whether the ground there is too uneven to shift a footprint on."""
        return np.zeros((len(self.walked), 2), bool)

    @cached_property
    def _excused(self) -> Floats:
        """Return the (keys, joints, 2) metres that each joint may lack from the scenery and from the body itself."""
        return np.zeros((*self.walked.shape[:2], 2), np.float32)

    def _measure_walk(self, keys: Ints) -> None:
        """Note the walk's own contacts and the ground under its feet, on keys that are about to change."""
        size = self.space.size
        ankles = self.walked[..., 3][keys[:, None], FEET]
        contacts, where, shortfalls = self._shortfalls(self.walked, keys)
        # A part above the legs must come out of the scenery, and out of the body unless its build puts it there.
        may_stay = (where[1] < UPPER_BODY) | (contacts.is_self & (shortfalls > BUILT_IN_DEPTH * size))
        may_stay |= self.is_at_seat[where[0]]
        np.maximum.at(self._excused, where, np.where(may_stay, shortfalls, shortfalls.clip(max=KEPT_CLEARANCE * size)))
        spokes = yaw_matrix(np.arange(6) * np.pi / 3)[..., 0]
        ring = size * np.multiply.outer((FOOTHOLD_RADIUS, FOOTHOLD_RADIUS / 2), spokes).reshape(-1, 3)
        tops = ankles[:, :, None] + ring + 0.2 * size * Z
        hits = queries.first_crossing(self.space.tree, tops, tops - 0.8 * size * Z)
        heights = hits.point[:, 2].reshape(tops.shape[:3])
        heights = heights - heights.mean(axis=2, keepdims=True)
        slopes = (heights[..., None] * ring[:, :2]).sum(axis=2) / (ring[:, :2] ** 2).sum(axis=0)
        strays = np.abs(heights - (slopes[:, :, None] * ring[:, :2]).sum(axis=3)).max(axis=2)
        self._is_uneven[keys] = strays > PLANE_TOLERANCE * size
        self._is_measured[keys] = True
        self.slopes[keys] = slopes * ~self._is_uneven[keys, :, None]

    def _shortfalls(self, frames: Floats, keys: Ints) -> tuple[Proximities, tuple[Ints, Ints, Ints], Floats]:
        """Return the contacts on some keys, the index of each in `_excused`, and the metres that each lacks."""
        contacts = _contacts(self.space, frames, keys, CONTACT_MARGIN, CONTACT_MARGIN)
        joints = self.space.body.spheres.links[contacts.node, 0]
        required = np.minimum(
            np.where(contacts.is_self, contacts.required_gap, np.inf), KEPT_CLEARANCE * self.space.size
        )
        shortfalls = required - contacts.gap
        treads = ~contacts.is_self & np.isin(joints, SOLES) & (np.abs(contacts.normal[:, 2]) > GROUND_COSINE)
        where = (contacts.pose, joints, contacts.is_self.astype(np.int64))
        return contacts, where, np.where(treads, -np.inf, shortfalls)

    def _contact_inequalities(self, keys: Ints, separations: list[Separations]) -> Inequalities:
        """Return the inequalities for some separations, and for the contacts with the scenery and the body itself."""
        contacts, where, shortfalls = self._shortfalls(self.frames, keys)
        size = self.space.size
        kept = np.isfinite(shortfalls)
        amounts = np.minimum(shortfalls - self._excused[where], MOST_STEP * size)
        firm, other = (
            Separations(contacts.pose[own], nodes[own], contacts.normal[own], amounts[own])
            for nodes, own in ((contacts.node, kept), (contacts.other, contacts.is_self))
        )
        every = _joined([firm, *separations, other])
        spheres, links, _ = self.space.body.spheres
        joints = links[every.nodes, 0]
        count = len(every.keys) - len(other.keys)
        points = rotations.transform(self.frames[every.keys, joints], spheres[every.nodes, :3])
        rates = self.model.rates(self.frames[keys], every.keys - keys[0], joints, points, every.directions)
        # In a contact of the body with itself, both parts move.
        rates[np.flatnonzero(contacts.is_self[kept])] -= rates[count:]
        tolerances = size * np.where(np.arange(count) < len(firm.keys), FIRM_TOLERANCE, SOFT_TOLERANCE)
        return Inequalities(every.keys[:count], rates[:count], every.amounts[:count], tolerances)

    def _leg_inequalities(self, keys: Ints, side: int) -> Inequalities:
        """Return the inequalities that keep a leg from stretching further than it did, so that its foot stays down."""
        ends = keys[:, None], [THIGHS[side], FEET[side]]
        hips, ankles = self.frames[..., 3][ends].swapaxes(0, 1)
        walked = self.walked[..., 3][ends]
        directions = unit(ankles - hips)
        rates = self.model.rates(self.frames[keys], keys - keys[0], np.zeros_like(keys), hips, directions)
        rates[:, FOOT_SHIFTS[side]] = -directions[:, :2] - directions[:, 2:] * self.slopes[keys, side]
        wanted = walked[:, 1] + foot_shifts(self.offsets[keys], self.slopes[keys], side)
        amounts = length(wanted - hips) - length(walked[:, 1] - walked[:, 0])
        return Inequalities(keys, rates, amounts, np.full(len(keys), FIRM_TOLERANCE * self.space.size))

    def _least_change(self, keys: Ints, inequalities: Inequalities) -> Floats:
        """Solve for the change in each channel's usual amounts, and return it as offsets."""
        usual = self.model.units * [channel.usual for channel in CHANNELS]
        spans = np.array([channel.seconds for channel in CHANNELS]) ** 2 * self.space.size / self.interval**2
        weights = [np.tile(own, (len(keys) - n, 1)) for n, own in enumerate((np.ones(len(spans)), 2 * spans, spans**2))]
        for side, shift in enumerate(FOOT_SHIFTS):
            stays = self.is_planted[keys, side]
            planted_weights = np.where(self._is_uneven[keys[stays], side], FIXED_WEIGHT, PLANTED_WEIGHT)
            weights[0][stays, shift] = planted_weights[:, None]
            weights[1][stays[1:] & stays[:-1], shift] = FIXED_WEIGHT
        weights[0][self.is_at_seat[keys], LOWER_BODY] = FIXED_WEIGHT
        # The run must join the unchanged keys on each side, if there are any.
        weights[0][:2] += FIXED_WEIGHT * (keys[0] > 0)
        weights[0][-2:] += FIXED_WEIGHT * (keys[-1] < len(self.walked) - 1)
        inequalities = replace(inequalities, keys=inequalities.keys - keys[0], rates=inequalities.rates * usual)
        bounds = np.array(self.model.bounds(self.walked[keys])) / usual
        return usual * least_change(
            self.offsets[keys] / usual, weights, bounds, MOST_ACCELERATION / spans, inequalities
        )


def _joined(tables: list[Table]) -> Table:
    """Return the rows of several tables of parallel arrays as one."""
    return type(tables[0])(*(np.concatenate([vars(table)[name] for table in tables]) for name in vars(tables[0])))
