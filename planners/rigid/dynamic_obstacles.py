"""Keep a moved object clear of dynamic obstacles, by stopping short of them and waiting.

The path is fixed, and only its timing changes: this is the path-velocity decomposition of Kant and Zucker (1986).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery, World, overlap, transformed_bounds
from ..progress import Progress
from .drape import UNDRAPED
from .space import RigidSpace
from .sweep import MARGIN_SLOPE
from .time_scaling import PathSegment

WAIT_STEP = 0.25  # seconds between the lengths of wait that are tried; tuned
MOST_STOPS = 4  # that one segment may have; tuned
STOP_DISTANCES = (1.0, 2.5, 6.0)  # padded bounding radii before a hit at which a stop is tried; tuned
STOP_PADDING = 0.3  # metres that are added to the bounding radius for that; tuned
SEPARATE_HITS = 3  # bounding radii between two hits from which each gets a stop of its own; tuned
MOVING_MARGIN = 0.12  # bounding radii that the object keeps from movers while it moves itself; tuned


class MoverHit(NamedTuple):
    """A collision of a moved object with something else."""

    key: int  # counted from the start of the move
    name: str  # of what hits the object
    where: Floats  # (3,): the object's position at that time


@dataclass(frozen=True, eq=False)
class DynamicObstacles:
    """The movers of a world, against which one shape's motion is checked and timed.

    Time is counted in keys from the start of the move, and checks are made on every half key.
    """

    world: World
    space: RigidSpace
    progress: Progress
    _trees: dict[tuple[int, int], TriangleTree] = field(default_factory=dict)  # by mover and half key
    _release_times: dict[int, int] = field(default_factory=dict)  # by mover

    def first_hit(self, frames: Floats, first: int = 0, margin_share: float = 0.0) -> MoverHit | None:
        """Return the first hit by a mover, for (keys, 3, 4) frames of the pivot that begin on the key `first`.

        On each half key the shape must be further from a mover than the two can close in before the next. While it
        moves it also keeps `margin_share` of its bounding radius clear.
        """
        if not self.world.movers or len(frames) < 2:
            return None
        halves = rotations.subdivided(frames, 2)
        turns = length(np.diff(halves[..., :3], axis=0).reshape(-1, 9)) / 2**0.5
        steps = length(np.diff(halves[..., 3], axis=0)) + self.space.bounding_radius * turns
        margins = np.maximum(np.append(steps, 0), np.append(0, steps)) / 2
        from_ends = length(halves[:, None, :, 3] - self.space.tolerances.rest_points[:, :3]).min(axis=1)
        margin = max(
            margin_share * self.space.bounding_radius, self.space.tolerances.margin - self.space.tolerances.min_step
        )
        margins += np.minimum(margin, MARGIN_SLOPE * from_ends) * (margins > 1e-6)
        is_unmoved = (
            np.maximum.accumulate(margins) + length(halves[:, :, 3] - self.space.tolerances.rest_points[0, :3]) < 1e-7
        )
        keys = np.minimum(first + np.arange(len(halves)) // 2, self._boxes.shape[1] - 1)
        boxes = transformed_bounds(np.broadcast_to(self.space.body.boxes[0].reshape(2, 3), (len(halves), 2, 3)), halves)
        boxes = (boxes + np.array([[-1], [1]]) * margins[:, None, None]).swapaxes(0, 1)
        for half, number in np.argwhere(overlap(self._boxes[:, keys], boxes).T).tolist():
            self.progress.tick()
            mover = self.world.movers[number]
            key = int(keys[half])
            if is_unmoved[half] and 2 * first + half < self._release_time(number, halves[half]):
                continue
            mover_step = max(mover.travel(key), mover.travel(max(key - 1, 0))) / 4 if key <= mover.last_change else 0.0
            if not self._is_clear(
                number, 2 * first + half, halves[half], 0 if is_unmoved[half] else margins[half] + mover_step
            ):
                return MoverHit(first + half // 2, mover.name, halves[half, :, 3])
        return None

    def schedule(
        self, segment: PathSegment, key: int, longest_wait: float, first: float = 0.0, stops: int = MOST_STOPS
    ) -> Floats | MoverHit:
        """Return the arc length on each key of a collision-free timing of a segment, or else the first hit on it.

        The motion starts on `key`, at the arc length `first`. It may make up to `stops` stops on the way, and each wait
        lasts up to `longest_wait` seconds.
        """
        arc_lengths = segment.timed(first, segment.arc_lengths[-1])
        if (hit := self._hit_along(segment, arc_lengths, key)) is None:
            return arc_lengths
        # The object goes as near as it can before it waits, so that little path is left on which to meet the next
        # mover.
        for back in STOP_DISTANCES if stops else ():
            stop = arc_lengths[min(hit.key - key, len(arc_lengths) - 1)] - back * (
                self.space.bounding_radius + STOP_PADDING
            )
            if (
                stop > first + self.space.bounding_radius
                and self._hit_along(segment, near := segment.timed(first, stop), key) is None
            ):
                rest = self._after_waiting(segment, key + len(near) - 1, longest_wait, stop, stops - 1, hit)
                if rest is not None:
                    return np.append(near, rest[1:])
        waited = self._after_waiting(segment, key, longest_wait, first, stops, hit)
        return hit if waited is None else waited

    def _after_waiting(
        self, segment: PathSegment, key: int, longest_wait: float, first: float, stops: int, hit: MoverHit
    ) -> Floats | None:
        """Return the arc lengths of a timing that waits at `first` and then goes on, or None if no wait helps."""
        arc_lengths = segment.timed(first, segment.arc_lengths[-1])
        pause = max(round(WAIT_STEP / segment.interval), 1)
        longest = min(longest_wait, self.world.horizon - key * segment.interval + WAIT_STEP)
        for wait in range(0, max(round(longest / segment.interval), 0) + 1, pause):
            trial = np.pad(arc_lengths, (wait, 0), "edge")
            if (other := self._hit_along(segment, trial, key)) is None:
                return trial
            # A longer wait cannot help if the object is hit where it stands.
            if other.key <= key + wait:
                break
            if (
                stops
                and other.name != hit.name
                and length(other.where - hit.where) > SEPARATE_HITS * self.space.bounding_radius
            ):
                rest = self.schedule(segment, key + wait, longest_wait, first, stops - 1)
                return None if isinstance(rest, MoverHit) else np.pad(rest, (wait, 0), "edge")
        return None

    def _hit_along(self, segment: PathSegment, arc_lengths: Floats, key: int) -> MoverHit | None:
        """Return the first hit on a segment that is at some arc lengths on the keys from `key` on."""
        return (
            self.first_hit(self.space.frames(segment.at(arc_lengths)), key, MOVING_MARGIN)
            if self.world.movers
            else None
        )

    def _release_time(self, number: int, frame: Floats) -> int:
        """Return the half key by which a mover is clear of the object's start, such as a hand that has let go."""
        if number not in self._release_times:
            halves = range(2 * self.world.movers[number].last_change + 1)
            clear = (half for half in halves if self._is_clear(number, half, frame, 4 * self.space.tolerances.min_step))
            self._release_times[number] = next(clear, 2**62)
        return self._release_times[number]

    def _is_clear(self, number: int, half: int, frame: Floats, margin: float) -> bool:
        """Tell whether the shape in a (3, 4) frame keeps a margin from one mover on a half key."""
        mover = self.world.movers[number]
        half = min(half, 2 * mover.last_change)
        none = np.empty((0, 4))
        if (number, half) not in self._trees:
            state = mover.between(half // 2, half % 2 / 2)
            self._trees[number, half] = Scenery([state] if state else []).tree
        base = np.ascontiguousarray(frame[None, :, :3])
        tolerances = self.space.tolerances._replace(
            base=base, margin=float(margin), rest_points=none, support_points=none
        )
        space = replace(self.space, scenery=self._trees[number, half], tolerances=tolerances, drape=UNDRAPED)
        return space.is_valid(np.append(frame[:, 3], [0] * 3))

    @cached_property
    def _boxes(self) -> Floats:
        """Return the (movers, keys, 2, 3) boxes that each mover sweeps from each key to the next."""
        keys = range(max(mover.last_change for mover in self.world.movers) + 1)
        return np.array([[mover.swept_bounds(key) for key in keys] for mover in self.world.movers])
