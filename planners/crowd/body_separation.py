"""Keep the bodies of a crowd out of each other, and list where that has failed.

The discs keep the agents' hips apart, but shoulders, arms and strides reach further. So once each agent has its walk,
the bodies that touch take turns to yield, a little at a time. The turns go in the order of the bodies' indices, so the
result does not depend on the number of cores.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints, index_runs
from ..body.space import BodySpace
from ..body.sphere_tree import SphereTree
from ..body.stance import FEET, whole_leg
from ..geometry import rotations
from ..geometry.rotations import length, unit
from ..geometry.yaws import yaw_matrix
from ..progress import Progress
from .body_contacts import BodyContacts, boxes_round, find_contacts
from .faults import CrowdFault
from .yield_model import FOOT_SHIFTS
from .yielding import CONTACT_MARGIN, MOST_STEP, Separations, YieldingBody, upper_body_overlaps

ROUNDS = 16  # in which each body may yield; in a door, few contacts are left after six; tuned
BLOCK_KEYS = 16  # keys that share one box in the broad phase; tuned
YIELD_WINDOW = 0.9  # seconds in an adult, before and after a contact, in which a body yields for it; tuned
FOOT_DIRECTIONS = 8  # in which a shift of a foot is tried; tuned
OVERLAP_COST = 10.0  # metres of such a shift that cost as much as a metre of overlap that it leaves; tuned
OUTWARD_BIAS = 1.5  # the weight of the direction from hips to hips against a contact's normal, in a deep overlap; tuned

# Lengths are for an adult, and are multiplied by the character's size. The spheres stand about a centimetre out of the
# skin, so a slight overlap of spheres is no contact of skins.
TARGET_GAP = 0.004  # metres that a body tries to open at each contact; tuned
IGNORED_DEPTH = 0.004  # metres of overlap that are left alone; tuned
IGNORED_SHORTFALL = 0.003  # metres of clearance from the scenery or from itself that a body may lack; tuned
REPORTED_DEPTH = 0.012  # metres of overlap from which a fault is listed; tuned
DEEP_OVERLAP = 0.03  # metres from which a part moves toward its own body's side, and not only along the normal; tuned
DEEP_FOOT_OVERLAP = 0.015  # metres from which a lower leg gets out by the best of some trial shifts; tuned
# Metres that are tried in each direction, for both bodies' feet together; tuned.
TRIAL_SHIFTS = np.array([0.03, 0.06, 0.1, 0.15, 0.21, 0.28])
BOX_GROWTH = 0.2  # metres by which a body's box is widened, since yielding takes it off its walk; tuned


@dataclass(eq=False)
class CrowdBody:
    """One body in a crowd, over a run of keys. A body without a `space` never yields."""

    spheres: SphereTree
    size: float  # over an adult's
    first: int  # its first key, counted from the crowd's first frame
    frames: Floats  # (keys, joints, 3, 4) in world space; NaN while the body is absent
    space: BodySpace | None = None  # its configuration space in the crowd's scenery
    is_planted: Bools | None = None  # (keys, 2): whether each foot is down; needed if the body yields
    is_at_seat: Bools | None = None  # (keys,): whether it is at a seat, where only its trunk and arms yield
    yielding_body: YieldingBody | None = field(default=None, init=False)  # is set when the body first yields

    @cached_property
    def boxes(self) -> Floats:
        """Return (keys - 1, 2, 3) boxes round the body from each key to the next, as it was before it yielded."""
        return boxes_round(self.spheres, self.frames)[:-1]


class BodySeparation:
    """The task of separating some bodies. Those that may yield must come first in the list."""

    def __init__(self, bodies: list[CrowdBody], interval: float, progress: Progress) -> None:
        self.bodies, self.interval, self.progress = bodies, interval, progress
        self.spaces = [body.space for body in bodies if body.space]
        self.candidates = _broad_phase(bodies, len(self.spaces), progress)
        # For each body that yields: whether it must be checked from each of its keys to the next.
        self.to_check = [np.ones(len(body.frames), bool) for body in bodies[: len(self.spaces)]]

    def settle(self) -> list[CrowdFault]:
        """Have the bodies yield, which changes their frames. Return the overlaps that are left."""
        for turn in range(ROUNDS):
            for index in range(len(self.spaces)):
                self.progress.enter("Making room in the press", 0.7 + 0.1 * turn / ROUNDS)
                self._take_turn(index, turn == 0)
        # An overlap is listed by the first of its two bodies, so both must have its keys marked.
        for index, to_check in enumerate(self.to_check):
            self._overlapping_keys(index, to_check, REPORTED_DEPTH)
        return [fault for index in range(len(self.spaces)) for fault in self._remaining_faults(index)]

    def _contacts(self, index: int, wanted: Bools, margin: float) -> list[tuple[int, Ints, BodyContacts]]:
        """Return the contacts of one body within a margin in an adult's metres, on the keys that `wanted` marks.

        Each entry has another body's index, this body's key of each contact, and the contacts.
        """
        body = self.bodies[index]
        found = []
        groups = self.spaces[index].body.skeleton.without_digits
        for other_index, keys in self.candidates[index].items():
            other = self.bodies[other_index]
            keys = keys[wanted[keys - body.first]]
            if len(keys):
                pairs = keys[:, None] - (body.first, other.first)
                frames = body.frames, other.frames
                contacts = find_contacts((body.spheres, other.spheres), frames, pairs, groups, margin * body.size)
                if len(contacts.row):
                    found.append((other_index, pairs[contacts.row, 0], contacts))
        return found

    def _overlapping_keys(self, index: int, wanted: Bools, depth: float) -> Bools:
        """Tell on which of the `wanted` keys a body is deeper than `depth` in another.

        The other body's keys are marked for checking too.
        """
        is_hit = np.zeros(len(wanted), bool)
        first = self.bodies[index].first
        for other_index, keys, _ in self._contacts(index, wanted, -depth):
            is_hit[keys] = True
            if other_index < len(self.to_check):
                self.to_check[other_index][keys + first - self.bodies[other_index].first] = True
        return is_hit

    def _take_turn(self, index: int, is_first: bool) -> None:
        """Have one body yield by one step, round each of its keys that overlaps something."""
        body, to_check = self.bodies[index], self.to_check[index]
        if not to_check.any():
            return
        is_hit = self._overlapping_keys(index, to_check, IGNORED_DEPTH)
        is_at_seat = np.zeros(len(body.frames), bool) if body.is_at_seat is None else body.is_at_seat
        if is_first:
            keys = upper_body_overlaps(self.spaces[index], body.frames, IGNORED_DEPTH).pose
            is_hit[keys[~is_at_seat[keys]]] = True  # a back may press into a back rest
        elif body.yielding_body:
            keys = np.flatnonzero(to_check & body.yielding_body.is_changed)
            is_hit[keys] |= body.yielding_body.shortfall(keys) > IGNORED_SHORTFALL * body.size
        to_check[:] = maximum_filter1d(is_hit, 1 + 2 * round(YIELD_WINDOW * np.sqrt(body.size) / self.interval))
        if to_check.sum() < 3:
            return
        if body.yielding_body is None:
            assert body.is_planted is not None
            body.yielding_body = YieldingBody(
                self.spaces[index], body.frames, body.frames.copy(), body.is_planted, self.interval, is_at_seat
            )
            body.frames = body.yielding_body.frames
        for run in index_runs(np.flatnonzero(to_check)):
            self.progress.tick()
            is_within = np.zeros(len(to_check), bool)
            is_within[run[:-1]] = True
            body.yielding_body.step(
                run, [self._separations(index, *near) for near in self._contacts(index, is_within, CONTACT_MARGIN)]
            )

    def _separations(self, index: int, other_index: int, keys: Ints, contacts: BodyContacts) -> Separations:
        """Return how a body must move to resolve its contacts with another.

        It does only half, if the other body's turn in this round is yet to come.
        """
        body, other = self.bodies[index], self.bodies[other_index]
        away = unit((body.frames[keys, 0, :, 3] - other.frames[keys + body.first - other.first, 0, :, 3]) * (1, 1, 0))
        deepness = (-contacts.gap / (DEEP_OVERLAP * body.size)).clip(0, 1)
        directions = unit(contacts.normal + OUTWARD_BIAS * deepness[:, None] * away)
        lacks = TARGET_GAP * body.size - contacts.gap
        for side, foot in enumerate(FEET):
            is_own = np.isin(body.spheres.links[contacts.node, 0], whole_leg(foot)[1:]) & (contacts.gap < 0)
            own = np.flatnonzero(is_own)
            for run in np.split(own, np.flatnonzero(np.diff(keys[own]) > 2) + 1):
                if contacts.gap[run].min(initial=0) < -DEEP_FOOT_OVERLAP * body.size:
                    run_keys = np.arange(keys[run[0]], keys[run[-1]] + 2)
                    directions[run], distance = _best_foot_shift(body, other, side, run_keys)
                    lacks[run] *= distance / lacks[run].max()
        lacks = np.minimum(lacks, MOST_STEP * body.size)
        lacks = np.where((lacks > 0) & (index < other_index < len(self.spaces)), lacks / 2, lacks)
        return Separations(keys + (contacts.share > 0.5), contacts.node, directions, lacks)

    def _remaining_faults(self, index: int) -> list[CrowdFault]:
        """Return the worst overlap in each run of keys, between a body and each body that comes after it."""
        body = self.bodies[index]
        found = []
        for other_index, keys, contacts in self._contacts(index, self.to_check[index], -REPORTED_DEPTH):
            if other_index <= index:
                continue
            for run in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(keys) * self.interval > YIELD_WINDOW) + 1):
                worst = run[contacts.gap[run].argmin()]
                joint = body.spheres.links[contacts.node[worst], 0]
                sphere = body.spheres.spheres[contacts.node[worst]]
                where = (
                    rotations.transform(body.frames[keys[worst], joint], sphere[:3])
                    - sphere[3] * contacts.normal[worst]
                )
                moments = body.first + np.array([keys[run[0]], keys[run[-1]] + 1, keys[worst] + contacts.share[worst]])
                first, last, peak = (moments * self.interval).tolist()
                found.append(
                    CrowdFault(index, other_index, first, last, peak, float(-contacts.gap[worst]), where, int(joint))
                )
        return found


def _best_foot_shift(body: CrowdBody, other: CrowdBody, side: int, keys: Ints) -> tuple[Floats, float]:
    """Return the level direction and the metres by which a lower leg best gets out of another body on some keys.

    The contact normal is no guide where feet overlap, since it points up or along them as often as not. So shifts are
    tried, and the one is taken that clears the other body and leaves the foot nearest to where it would have been.
    """
    assert body.yielding_body
    groups = np.where(np.isin(np.arange(body.frames.shape[1]), whole_leg(FEET[side])[1:]), 0, -1)
    directions = yaw_matrix(np.arange(FOOT_DIRECTIONS) * 2 * np.pi / FOOT_DIRECTIONS)[..., 0]
    shifts = (body.size * TRIAL_SHIFTS[:, None, None] * directions).reshape(-1, 3)
    moves = rotations.frame(np.broadcast_to(np.eye(3), (len(shifts), 3, 3)), -shifts).repeat(len(keys), axis=0)
    pairs = np.tile(keys[:, None] + (0, body.first - other.first), (len(shifts), 1))
    contacts = find_contacts((body.spheres, other.spheres), (body.frames, other.frames), pairs, groups, 0.0, moves)
    depths = np.zeros(len(shifts))
    np.maximum.at(depths, contacts.row // len(keys), -contacts.gap)
    already = body.yielding_body.offsets[keys, FOOT_SHIFTS[side]].mean(axis=0)
    best = shifts[(length(shifts) + length(2 * already + shifts[:, :2]) + OVERLAP_COST * depths).argmin()]
    return unit(best), float(length(best))


def _broad_phase(bodies: list[CrowdBody], count: int, progress: Progress) -> list[dict[int, Ints]]:
    """Return, for each of the first `count` bodies, the other bodies whose boxes it meets, and on which keys."""
    blocks = max((body.first + len(body.frames) for body in bodies), default=0) // BLOCK_KEYS + 1

    def boxes_by_key(body: CrowdBody) -> Floats:
        boxes = np.full((blocks * BLOCK_KEYS, 2, 3), np.nan)
        growth = BOX_GROWTH / 2 * body.size * np.array([[-1], [1]])
        boxes[body.first : body.first + len(body.boxes)] = body.boxes + growth
        return boxes

    def overlap(ours: Floats, theirs: Floats) -> Bools:
        return np.asarray(((ours[..., 0, :] < theirs[..., 1, :]) & (theirs[..., 0, :] < ours[..., 1, :])).all(axis=-1))

    coarse = np.empty((len(bodies), blocks, 2, 3))
    for own, body in zip(coarse, bodies, strict=True):
        progress.tick()
        boxes = boxes_by_key(body).reshape(blocks, BLOCK_KEYS, 2, 3)
        own[:, 0], own[:, 1] = np.fmin.reduce(boxes[:, :, 0], axis=1), np.fmax.reduce(boxes[:, :, 1], axis=1)
    found: list[dict[int, Ints]] = [{} for _ in bodies]
    for index in range(count):
        progress.tick()
        ours = boxes_by_key(bodies[index])
        near = index + 1 + np.flatnonzero(overlap(coarse[index], coarse[index + 1 :]).any(axis=1))
        for other_index in near.tolist():
            keys = np.flatnonzero(overlap(ours, boxes_by_key(bodies[other_index])))
            found[index][other_index] = found[other_index][index] = keys
    return found
