"""One body's step out of the way: the least smooth change of its offsets that parts it from what it touches.

Each contact is a spring on the offsets of one key. So are the scenery, the body itself and the reach of its legs.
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
from ..geometry.yaws import turned
from .body_contacts import boxes_round
from .least_change import Inequalities, least_change
from .yield_model import CHANNELS, FOOT_SHIFTS, YieldModel, foot_shifts

# Metres in an adult.
WATCHED = 0.03  # what is nearer than this to the body bounds a step
STRIDE = 0.05  # the most that one step parts a contact by, since its rates hold only so far
SOFT = 0.003  # by which a contact with another person gives, against the cost of a usual offset on one key
FIRM = 0.0007  # likewise for the scenery, the body itself and the reach of a leg, which come first
ROOM = 0.004  # that is kept from the scenery and from the body itself, if the walk had as much
BUILT_IN = 0.015  # from this depth, what is in the body itself in the walk is its own gear or girth
TREAD = 0.24  # round an ankle; a foot is shifted only where the ground is a plane that far
EVEN = 0.004  # by which that ground may stray from its plane

SHARPEST = 5.0  # the most that an offset accelerates by, in usual amounts over its seconds squared
STANDING = 0.1  # the weight of a shift on a key on which the foot is down, since a footprint is chosen only once
RIGID = 1e9  # the weight of what must not change at all
UPWARD = 0.7  # the cosine from which a sole's contact is with the ground that it treads


@dataclass(frozen=True, eq=False)
class Separations:
    """Parallel arrays: on a key, one of the body's spheres must go along a way by at least some metres."""

    keys: Ints
    nodes: Ints
    directions: Floats  # (n, 3)
    amounts: Floats


Table = TypeVar("Table", Separations, Inequalities)


def grazes(space: BodySpace, frames: Floats, depth: float) -> Proximities:
    """Return where some poses' trunk, head or arms are in the scenery by more than an adult's metres."""
    tree = space.body.spheres
    boxes = boxes_round(tree, frames, UPPER_BODY)
    near = np.flatnonzero(queries.level_in(space.tree, boxes[:, 0], boxes[:, 1]) != -np.inf)
    contacts = _contacts(space, frames, near, 0.0, -1.0)
    kept = (tree.links[contacts.node, 0] >= UPPER_BODY) & (contacts.gap < -depth * space.size)
    return Proximities(*(column[kept] for column in contacts))


def _contacts(space: BodySpace, frames: Floats, keys: Ints, margin: float, self_margin: float) -> Proximities:
    """Return the contacts of some poses on some keys, and halfway to the next. Each one's pose is its key.

    A sphere above the legs whose centre has passed a surface is to come back through it.
    """
    moments = frames[np.minimum(keys[:, None] + (0, 1), len(frames) - 1)]
    moments[:, 1] = moments.mean(axis=1)
    contacts = space.contacts(moments, margin, self_margin)
    contacts = contacts._replace(pose=keys[contacts.pose])
    spheres, links, _ = space.body.spheres
    # Feet that are in each other part sideways, so that the legs never cross. Each pair has the left one first.
    is_leg = np.isin(links[contacts.node, 0], whole_leg(FEET[0])[1:])
    own = np.flatnonzero(contacts.is_self & is_leg & (contacts.gap < 0))
    contacts.normal[own] = unit(frames[contacts.pose[own], 0, :, 0] * (1, 1, 0))
    own = np.flatnonzero(~contacts.is_self & (links[contacts.node, 0] >= UPPER_BODY))
    poses, nodes = contacts.pose[own], contacts.node[own]
    centres = rotations.place(frames[poses, links[nodes, 0]], spheres[nodes, :3])
    inward = (frames[poses, 0, :, 3] - centres) * (1, 1, 0)
    is_past = queries.first_crossing(space.tree, centres, centres + inward).found
    own = own[is_past & ((contacts.normal[own] * inward).sum(axis=1) < 0)]
    contacts.normal[own], contacts.gap[own] = (
        -contacts.normal[own],
        -contacts.gap[own] - 2 * spheres[contacts.node[own], 3],
    )
    return contacts


@dataclass(frozen=True, eq=False)
class YieldingBody:
    """A body that gives way. Its `frames` and `offsets` are changed in place."""

    space: BodySpace  # in the crowd's scenery
    walked: Floats  # (keys, joints, 3, 4), as it would go alone
    frames: Floats  # with the offsets
    is_planted: Bools  # (keys, 2), for each foot
    interval: float

    @cached_property
    def model(self) -> YieldModel:
        return YieldModel(self.space.body.skeleton)

    @cached_property
    def offsets(self) -> Floats:
        return np.zeros((len(self.walked), len(CHANNELS)))

    @cached_property
    def slopes(self) -> Floats:
        """(keys, 2, 2), as in `YieldModel`. They are zero until `_survey` has seen the key."""
        return np.zeros((len(self.walked), 2, 2))

    @property
    def is_changed(self) -> Bools:
        """Whether each key has any offset."""
        return np.asarray(self.offsets.any(axis=1))

    def step(self, keys: Ints, pushes: list[Separations]) -> None:
        """Yield to other people's pushes within a run of keys, as far as the scenery and the body itself allow."""
        if len(new := keys[~self._is_surveyed[keys]]):
            self._survey(new)
        every = [self._of_contacts(keys, pushes), *(self._of_leg(keys, side) for side in range(2))]
        self.offsets[keys] += self._least_change(keys, _joined(every))
        self.frames[keys] = self.model.bent(self.walked[keys], self.offsets[keys], self.slopes[keys])

    def intrusion(self, keys: Ints) -> Floats:
        """Return how many metres of room it lacks from the scenery or from itself, on each of some keys."""
        (contacts, where, lacks), found = self._lacks(self.frames, keys), np.zeros(len(self.walked))
        np.maximum.at(found, contacts.pose, lacks - self._excused[where])
        return found[keys]

    @cached_property
    def _is_surveyed(self) -> Bools:
        return np.zeros(len(self.walked), bool)

    @cached_property
    def _is_uneven(self) -> Bools:
        return np.zeros((len(self.walked), 2), bool)

    @cached_property
    def _excused(self) -> Floats:
        """(keys, joints, 2): the room that each joint lacked in the walk, from the scenery and from the body."""
        return np.zeros((*self.walked.shape[:2], 2), np.float32)

    def _survey(self, keys: Ints) -> None:
        """Note the walk's own contacts and the ground under its feet, on keys that are about to change."""
        size, ankles = self.space.size, self.walked[..., 3][keys[:, None], FEET]
        contacts, where, lacks = self._lacks(self.walked, keys)
        # What is above the legs must come out of the scenery, and out of the body unless its build puts it there.
        may_stay = (where[1] < UPPER_BODY) | (contacts.is_self & (lacks > BUILT_IN * size))
        np.maximum.at(self._excused, where, np.where(may_stay, lacks, lacks.clip(max=ROOM * size)))
        ring = size * np.multiply.outer((TREAD, TREAD / 2), turned(np.arange(6) * np.pi / 3)[..., 0]).reshape(-1, 3)
        tops = ankles[:, :, None] + ring + 0.2 * size * Z
        hits = queries.first_crossing(self.space.tree, tops, tops - 0.8 * size * Z)
        heights = hits.point[:, 2].reshape(tops.shape[:3])
        heights = heights - heights.mean(axis=2, keepdims=True)
        slopes = (heights[..., None] * ring[:, :2]).sum(axis=2) / (ring[:, :2] ** 2).sum(axis=0)
        strays = np.abs(heights - (slopes[:, :, None] * ring[:, :2]).sum(axis=3)).max(axis=2)
        self._is_uneven[keys], self._is_surveyed[keys] = strays > EVEN * size, True
        self.slopes[keys] = slopes * ~self._is_uneven[keys, :, None]

    def _lacks(self, frames: Floats, keys: Ints) -> tuple[Proximities, tuple[Ints, Ints, Ints], Floats]:
        """Return the contacts on some keys, the index of each in `_excused`, and the metres of room that each lacks."""
        contacts = _contacts(self.space, frames, keys, WATCHED, WATCHED)
        joints = self.space.body.spheres.links[contacts.node, 0]
        lacks = np.minimum(np.where(contacts.is_self, contacts.ease, np.inf), ROOM * self.space.size) - contacts.gap
        treads = ~contacts.is_self & np.isin(joints, SOLES) & (np.abs(contacts.normal[:, 2]) > UPWARD)
        return contacts, (contacts.pose, joints, contacts.is_self.astype(np.int64)), np.where(treads, -np.inf, lacks)

    def _of_contacts(self, keys: Ints, pushes: list[Separations]) -> Inequalities:
        """Return the springs of some pushes, and of the scenery and the body itself, which push back."""
        (contacts, where, lacks), size = self._lacks(self.frames, keys), self.space.size
        kept, amounts = np.isfinite(lacks), np.minimum(lacks - self._excused[where], STRIDE * size)
        firm, other = (
            Separations(contacts.pose[own], nodes[own], contacts.normal[own], amounts[own])
            for nodes, own in ((contacts.node, kept), (contacts.other, contacts.is_self))
        )
        every, (spheres, links, _) = _joined([firm, *pushes, other]), self.space.body.spheres
        joints, count = links[every.nodes, 0], len(every.keys) - len(other.keys)
        points = rotations.place(self.frames[every.keys, joints], spheres[every.nodes, :3])
        rates = self.model.rates(self.frames[keys], every.keys - keys[0], joints, points, every.directions)
        rates[np.flatnonzero(contacts.is_self[kept])] -= rates[count:]  # both parts of the body move
        gives = size * np.where(np.arange(count) < len(firm.keys), FIRM, SOFT)
        return Inequalities(every.keys[:count], rates[:count], every.amounts[:count], gives)

    def _of_leg(self, keys: Ints, side: int) -> Inequalities:
        """Return the springs that keep a leg from stretching further than it did, so that its foot stays down."""
        ends = keys[:, None], [THIGHS[side], FEET[side]]
        (hips, ankles), walked = self.frames[..., 3][ends].swapaxes(0, 1), self.walked[..., 3][ends]
        directions = unit(ankles - hips)
        rates = self.model.rates(self.frames[keys], keys - keys[0], np.zeros_like(keys), hips, directions)
        rates[:, FOOT_SHIFTS[side]] = -directions[:, :2] - directions[:, 2:] * self.slopes[keys, side]
        wanted = walked[:, 1] + foot_shifts(self.offsets[keys], self.slopes[keys], side)
        amounts = length(wanted - hips) - length(walked[:, 1] - walked[:, 0])
        return Inequalities(keys, rates, amounts, np.full(len(keys), FIRM * self.space.size))

    def _least_change(self, keys: Ints, inequalities: Inequalities) -> Floats:
        """Solve for the change in each channel's usual amounts, and return it as offsets."""
        usual = self.model.units * [channel.usual for channel in CHANNELS]
        spans = np.array([channel.seconds for channel in CHANNELS]) ** 2 * self.space.size / self.interval**2
        weights = [np.tile(own, (len(keys) - n, 1)) for n, own in enumerate((np.ones(len(spans)), 2 * spans, spans**2))]
        for side, shift in enumerate(FOOT_SHIFTS):
            stays = self.is_planted[keys, side]
            weights[0][stays, shift] = np.where(self._is_uneven[keys[stays], side], RIGID, STANDING)[:, None]
            weights[1][stays[1:] & stays[:-1], shift] = RIGID
        weights[0][:2] += RIGID * (keys[0] > 0)  # it joins the keys on each side, if there are any
        weights[0][-2:] += RIGID * (keys[-1] < len(self.walked) - 1)
        inequalities = replace(inequalities, keys=inequalities.keys - keys[0], rates=inequalities.rates * usual)
        bounds = np.array(self.model.bounds(self.walked[keys])) / usual
        return usual * least_change(self.offsets[keys] / usual, weights, bounds, SHARPEST / spans, inequalities)


def _joined(tables: list[Table]) -> Table:
    """Return the rows of several tables of parallel arrays as one."""
    return type(tables[0])(*(np.concatenate([vars(table)[name] for table in tables]) for name in vars(tables[0])))
