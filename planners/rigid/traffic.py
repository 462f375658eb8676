"""Keep a moving object clear of what else moves, by stopping short of it and waiting."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery, World, overlap, placed_bounds
from ..progress import Progress
from .drape import UNDRAPED
from .space import RigidSpace
from .sweep import FLARE
from .time_scaling import PathSegment

PAUSE = 0.25  # seconds by which waits differ
STOPS = 4  # that one leg may have
BERTH = 0.12  # of its reach, which it keeps from what moves while it moves itself


class MoverHit(NamedTuple):
    key: int
    name: str
    where: Floats


@dataclass(frozen=True, eq=False)
class DynamicObstacles:
    world: World
    space: RigidSpace
    progress: Progress
    _trees: dict[tuple[int, int], TriangleTree] = field(default_factory=dict)  # by mover and half key
    _partings: dict[int, int] = field(default_factory=dict)

    def meeting(self, frames: Floats, first: int = 0, berth: float = 0.0) -> MoverHit | None:
        """The first, for (keys, 3, 4) frames of the pivot from a key on.

        On each half key it must be further from a mover than the two can close in before the next.
        """
        if not self.world.movers or len(frames) < 2:
            return None
        halves = rotations.between(frames, 2)
        turns = length(np.diff(halves[..., :3], axis=0).reshape(-1, 9)) / 2**0.5
        steps = length(np.diff(halves[..., 3], axis=0)) + self.space.fit.reach * turns
        margins = np.maximum(np.append(steps, 0), np.append(0, steps)) / 2
        from_ends = length(halves[:, None, :, 3] - self.space.fit.rests[:, :3]).min(axis=1)
        room = max(berth * self.space.fit.reach, self.space.fit.margin - self.space.fit.finest)
        margins += np.minimum(room, FLARE * from_ends) * (margins > 1e-6)
        is_unmoved = np.maximum.accumulate(margins) + length(halves[:, :, 3] - self.space.fit.rests[0, :3]) < 1e-7
        keys = np.minimum(first + np.arange(len(halves)) // 2, self._boxes.shape[1] - 1)
        boxes = placed_bounds(np.broadcast_to(self.space.body.boxes[0].reshape(2, 3), (len(halves), 2, 3)), halves)
        boxes = (boxes + np.array([[-1], [1]]) * margins[:, None, None]).swapaxes(0, 1)
        for half, number in np.argwhere(overlap(self._boxes[:, keys], boxes).T).tolist():
            self.progress.tick()
            mover, key = self.world.movers[number], int(keys[half])
            if is_unmoved[half] and 2 * first + half < self._parting(number, halves[half]):
                continue
            theirs = max(mover.travel(key), mover.travel(max(key - 1, 0))) / 4 if key <= mover.last_change else 0.0
            if not self._is_clear(
                number, 2 * first + half, halves[half], 0 if is_unmoved[half] else margins[half] + theirs
            ):
                return MoverHit(first + half // 2, mover.name, halves[half, :, 3])
        return None

    def passage(
        self, leg: PathSegment, key: int, patience: float, first: float = 0.0, stops: int = STOPS
    ) -> Floats | MoverHit:
        """The marks on each key by which a leg can be driven from a mark on, or else the first meeting on it."""
        marks = leg.paced(first, leg.marks[-1])
        if (met := self._along(leg, marks, key)) is None:
            return marks
        # It goes as near as it can before it waits, so that there is little way left in which to meet the next.
        for back in (1.0, 2.5, 6.0) if stops else ():
            stop = marks[min(met.key - key, len(marks) - 1)] - back * (self.space.fit.reach + 0.3)
            if stop > first + self.space.fit.reach and self._along(leg, near := leg.paced(first, stop), key) is None:
                rest = self._after_waiting(leg, key + len(near) - 1, patience, stop, stops - 1, met)
                if rest is not None:
                    return np.append(near, rest[1:])
        waited = self._after_waiting(leg, key, patience, first, stops, met)
        return met if waited is None else waited

    def _after_waiting(
        self, leg: PathSegment, key: int, patience: float, first: float, stops: int, met: MoverHit
    ) -> Floats | None:
        marks, pause = leg.paced(first, leg.marks[-1]), max(round(PAUSE / leg.interval), 1)
        longest = min(patience, self.world.horizon - key * leg.interval + PAUSE)
        for wait in range(0, max(round(longest / leg.interval), 0) + 1, pause):
            trial = np.pad(marks, (wait, 0), "edge")
            if (other := self._along(leg, trial, key)) is None:
                return trial
            if other.key <= key + wait:  # it would be hit where it stands
                break
            if stops and other.name != met.name and length(other.where - met.where) > 3 * self.space.fit.reach:
                rest = self.passage(leg, key + wait, patience, first, stops - 1)
                return None if isinstance(rest, MoverHit) else np.pad(rest, (wait, 0), "edge")
        return None

    def _along(self, leg: PathSegment, marks: Floats, key: int) -> MoverHit | None:
        return self.meeting(self.space.frames(leg.at(marks)), key, BERTH) if self.world.movers else None

    def _parting(self, number: int, frame: Floats) -> int:
        """The half key by which a mover has left it at its start, as does a hand that has just let go of it."""
        if number not in self._partings:
            halves = range(2 * self.world.movers[number].last_change + 1)
            clear = (half for half in halves if self._is_clear(number, half, frame, 4 * self.space.fit.finest))
            self._partings[number] = next(clear, 2**62)
        return self._partings[number]

    def _is_clear(self, number: int, half: int, frame: Floats, margin: float) -> bool:
        """Of one mover, on a half key."""
        mover = self.world.movers[number]
        half, none = min(half, 2 * mover.last_change), np.empty((0, 4))
        if (number, half) not in self._trees:
            state = mover.between(half // 2, half % 2 / 2)
            self._trees[number, half] = Scenery([state] if state else []).tree
        base = np.ascontiguousarray(frame[None, :, :3])
        fit = self.space.fit._replace(base=base, margin=float(margin), rests=none, feet=none)
        space = replace(self.space, scenery=self._trees[number, half], fit=fit, drape=UNDRAPED)
        return space.is_valid(np.append(frame[:, 3], [0] * 3))

    @cached_property
    def _boxes(self) -> Floats:
        """(movers, keys, 2, 3)."""
        keys = range(max(mover.last_change for mover in self.world.movers) + 1)
        return np.array([[mover.swept_bounds(key) for key in keys] for mover in self.world.movers])
