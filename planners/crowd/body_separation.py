"""Keep the bodies of a crowd out of each other, and say where that has failed.

Discs keep people's hips apart, but shoulders, arms and strides reach further. So once each has its walk, those who
touch take turns to give way, a little at a time. The turns go by number, so the result does not depend on the cores.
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
from ..geometry.yaws import turned
from ..progress import Progress
from .body_contacts import BodyContacts, boxes_round, find_touches
from .faults import CrowdFault
from .yield_model import FOOT_SHIFTS
from .yielding import STRIDE, WATCHED, Separations, YieldingBody, grazes

ROUNDS = 16  # in a door, few contacts are left after six
BLOCK = 16  # keys that share a box in the search for neighbours
AHEAD = 0.9  # seconds in an adult before and after a contact in which a body gives way for it
DIRECTIONS = 8  # in which a foot is tried
STILL_IN = 10.0  # metres of a shift that cost as much as each metre of overlap that it leaves
# Metres in an adult. The spheres stand about a centimetre out of the skin, so a slight overlap is no touch.
CLEAR = 0.004  # the gap that a step aims for
BRUSHING = 0.004  # the overlap that is left alone
INTRUDING = 0.003  # the room from the scenery or from the body itself that may be lacking
REPORTED = 0.012  # the overlap that is a finding
SUNK = 0.03  # from this depth a part leaves toward its own body, and not by the nearest way
TRODDEN = 0.015  # from this depth a lower leg leaves by the best of some shifts
SHIFTS = np.array(
    [0.03, 0.06, 0.1, 0.15, 0.21, 0.28]
)  # that are tried for that in each direction, for both feet together
SWAY = 0.2  # by which giving way may take a body out of the box round its walk


@dataclass(eq=False)
class CrowdBody:
    """A body in a press. Its keys are counted from the crowd's first frame."""

    spheres: SphereTree
    size: float
    first: int
    frames: Floats  # (keys, joints, 3, 4), and not a number while it is absent
    space: BodySpace | None = None  # in the crowd's scenery, if it gives way
    is_planted: Bools | None = None  # (keys, 2) for its feet, likewise
    yielder: YieldingBody | None = field(default=None, init=False)  # once it has given way

    @cached_property
    def boxes(self) -> Floats:
        """(keys - 1, 2, 3): round it from each key to the next, as it was before it gave way."""
        return boxes_round(self.spheres, self.frames)[:-1]


class BodySeparation:
    """Some occupants, of which those who give way come first."""

    def __init__(self, bodies: list[CrowdBody], interval: float, progress: Progress) -> None:
        self.bodies, self.interval, self.progress = bodies, interval, progress
        self.spaces = [one.space for one in bodies if one.space]
        self.meetings = _meetings(bodies, len(self.spaces), progress)
        # Whether each may be touched from each of its keys to the next.
        self.doubts = [np.ones(len(one.frames), bool) for one in bodies[: len(self.spaces)]]

    def settle(self) -> list[CrowdFault]:
        """Have the occupants give way, which changes their frames. Return the overlaps that are left."""
        for turn in range(ROUNDS):
            for index in range(len(self.spaces)):
                self.progress.enter("Making room in the press", 0.7 + 0.1 * turn / ROUNDS)
                self._give_way(index, turn == 0)
        for index, doubts in enumerate(self.doubts):  # an overlap is listed from the first of the two
            self._hits(index, doubts, REPORTED)
        return [fault for index in range(len(self.spaces)) for fault in self._left(index)]

    def _touches(self, index: int, wanted: Bools, margin: float) -> list[tuple[int, Ints, BodyContacts]]:
        """Return each other that is within a margin on some of one's keys, with the own key of each touch."""
        one, found = self.bodies[index], []
        groups = self.spaces[index].body.skeleton.without_digits
        for number, keys in self.meetings[index].items():
            other, keys = self.bodies[number], keys[wanted[keys - one.first]]
            if len(keys):
                pairs, bodies = keys[:, None] - (one.first, other.first), (one.frames, other.frames)
                contacts = find_touches((one.spheres, other.spheres), bodies, pairs, groups, margin * one.size)
                found += [(number, pairs[contacts.row, 0], contacts)] * bool(len(contacts.row))
        return found

    def _hits(self, index: int, wanted: Bools, depth: float) -> Bools:
        """Return on which of some keys one is in another by a depth. The other then has its doubts there too."""
        is_hit, first = np.zeros(len(wanted), bool), self.bodies[index].first
        for number, keys, _ in self._touches(index, wanted, -depth):
            is_hit[keys] = True
            if number < len(self.doubts):
                self.doubts[number][keys + first - self.bodies[number].first] = True
        return is_hit

    def _give_way(self, index: int, is_first: bool) -> None:
        one, doubts = self.bodies[index], self.doubts[index]
        if not doubts.any():
            return
        is_hit = self._hits(index, doubts, BRUSHING)
        if is_first:
            is_hit[grazes(self.spaces[index], one.frames, BRUSHING).pose] = True
        elif one.yielder:
            keys = np.flatnonzero(doubts & one.yielder.is_changed)
            is_hit[keys] |= one.yielder.intrusion(keys) > INTRUDING * one.size
        doubts[:] = maximum_filter1d(is_hit, 1 + 2 * round(AHEAD * np.sqrt(one.size) / self.interval))
        if doubts.sum() < 3:
            return
        if one.yielder is None:
            assert one.is_planted is not None
            one.yielder = YieldingBody(self.spaces[index], one.frames, one.frames.copy(), one.is_planted, self.interval)
            one.frames = one.yielder.frames
        for run in index_runs(np.flatnonzero(doubts)):
            self.progress.tick()
            is_within = np.zeros(len(doubts), bool)
            is_within[run[:-1]] = True
            one.yielder.step(run, [self._pushes(index, *near) for near in self._touches(index, is_within, WATCHED)])

    def _pushes(self, index: int, number: int, keys: Ints, contacts: BodyContacts) -> Separations:
        """Return what one must do about its touches with another. It does half, if the other's turn is yet to come."""
        one, other = self.bodies[index], self.bodies[number]
        away = unit((one.frames[keys, 0, :, 3] - other.frames[keys + one.first - other.first, 0, :, 3]) * (1, 1, 0))
        directions = unit(contacts.normal + 1.5 * (-contacts.gap / (SUNK * one.size)).clip(0, 1)[:, None] * away)
        lacks = CLEAR * one.size - contacts.gap
        for side, foot in enumerate(FEET):
            is_own = np.isin(one.spheres.links[contacts.node, 0], whole_leg(foot)[1:]) & (contacts.gap < 0)
            own = np.flatnonzero(is_own)
            for run in np.split(own, np.flatnonzero(np.diff(keys[own]) > 2) + 1):
                if contacts.gap[run].min(initial=0) < -TRODDEN * one.size:
                    directions[run], distance = _way_out(one, other, side, np.arange(keys[run[0]], keys[run[-1]] + 2))
                    lacks[run] *= distance / lacks[run].max()
        lacks = np.minimum(lacks, STRIDE * one.size)
        lacks = np.where((lacks > 0) & (index < number < len(self.spaces)), lacks / 2, lacks)
        return Separations(keys + (contacts.share > 0.5), contacts.node, directions, lacks)

    def _left(self, index: int) -> list[CrowdFault]:
        """Return the worst overlap of each run of keys, between one and each other who comes after it."""
        one, found = self.bodies[index], []
        for number, keys, contacts in self._touches(index, self.doubts[index], -REPORTED):
            runs = np.split(np.arange(len(keys)), np.flatnonzero(np.diff(keys) * self.interval > AHEAD) + 1)
            for run in runs * (number > index):
                worst = run[contacts.gap[run].argmin()]
                joint, sphere = one.spheres.links[contacts.node[worst], 0], one.spheres.spheres[contacts.node[worst]]
                where = rotations.place(one.frames[keys[worst], joint], sphere[:3]) - sphere[3] * contacts.normal[worst]
                moments = one.first + np.array([keys[run[0]], keys[run[-1]] + 1, keys[worst] + contacts.share[worst]])
                first, last, peak = (moments * self.interval).tolist()
                found.append(
                    CrowdFault(index, number, first, last, peak, float(-contacts.gap[worst]), where, int(joint))
                )
        return found


def _way_out(one: CrowdBody, other: CrowdBody, side: int, keys: Ints) -> tuple[Floats, float]:
    """Return the level direction and the metres by which one's lower leg best gets out of another on some keys.

    The nearest way between two spheres is no guide where feet overlap, as it points up or along them as often as not.
    So shifts are tried, and the one is taken that leaves the foot nearest to where it would have been.
    """
    assert one.yielder
    groups = np.where(np.isin(np.arange(one.frames.shape[1]), whole_leg(FEET[side])[1:]), 0, -1)
    directions = turned(np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS)[..., 0]
    shifts = (one.size * SHIFTS[:, None, None] * directions).reshape(-1, 3)
    moves = rotations.frame(np.broadcast_to(np.eye(3), (len(shifts), 3, 3)), -shifts).repeat(len(keys), axis=0)
    pairs = np.tile(keys[:, None] + (0, one.first - other.first), (len(shifts), 1))
    contacts = find_touches((one.spheres, other.spheres), (one.frames, other.frames), pairs, groups, 0.0, moves)
    depths = np.zeros(len(shifts))
    np.maximum.at(depths, contacts.row // len(keys), -contacts.gap)
    already = one.yielder.offsets[keys, FOOT_SHIFTS[side]].mean(axis=0)
    best = shifts[(length(shifts) + length(2 * already + shifts[:, :2]) + STILL_IN * depths).argmin()]
    return unit(best), float(length(best))


def _meetings(bodies: list[CrowdBody], count: int, progress: Progress) -> list[dict[int, Ints]]:
    """Return, for each of the first few occupants, the keys from which each other may touch it."""
    blocks = max((one.first + len(one.frames) for one in bodies), default=0) // BLOCK + 1

    def spread(one: CrowdBody) -> Floats:
        boxes = np.full((blocks * BLOCK, 2, 3), np.nan)
        boxes[one.first : one.first + len(one.boxes)] = one.boxes + SWAY / 2 * one.size * np.array([[-1], [1]])
        return boxes

    def meet(ours: Floats, theirs: Floats) -> Bools:
        return np.asarray(((ours[..., 0, :] < theirs[..., 1, :]) & (theirs[..., 0, :] < ours[..., 1, :])).all(axis=-1))

    coarse = np.empty((len(bodies), blocks, 2, 3))
    for own, one in zip(coarse, bodies, strict=True):
        progress.tick()
        boxes = spread(one).reshape(blocks, BLOCK, 2, 3)
        own[:, 0], own[:, 1] = np.fmin.reduce(boxes[:, :, 0], axis=1), np.fmax.reduce(boxes[:, :, 1], axis=1)
    found: list[dict[int, Ints]] = [{} for _ in bodies]
    for index in range(count):
        progress.tick()
        ours = spread(bodies[index])
        for number in (index + 1 + np.flatnonzero(meet(coarse[index], coarse[index + 1 :]).any(axis=1))).tolist():
            found[index][number] = found[number][index] = np.flatnonzero(meet(ours, spread(bodies[number])))
    return found
