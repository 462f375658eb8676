"""Move the arms through their rests, on a trunk and legs whose motion is already known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.interpolate import make_interp_spline

from ..arrays import Bools, Floats, Ints
from ..body.arm_ik import put_hand
from ..body.skeleton import MIRRORS
from ..geometry.rotations import length
from ..motion.timing import HURRIED, least_duration, minimum_jerk
from .arm_rests import BALANCING, ArmRest, arm_joints, as_given, carrying
from .score import ArmSpell, seconds_per_beat
from .task_space import TaskSpace

MAX_OPTIONS = 6  # rests that are tried for one spell (tuned)
# Metres in an adult of overlap on the way that are as bad as taking the next option, and as leaving a hand in the air.
OPTION_COST, AIR_COST = 0.0005, 0.016
RESTING_WEIGHT = 8.0  # on an overlap at rest, which the collision fixer could not remove (tuned)
BRUSH = 0.003  # metres in an adult by which an arm's spheres may overlap something on its way (tuned)
MAX_SLIDE = 0.03  # metres in an adult by which a hand may be drawn off its rest, as the body moves (tuned)
FOLLOWING_TIME = 0.1  # seconds for which a hand goes with its anchor before it arrives, and after it leaves (tuned)
HASTE_COST = 0.02  # metres in an adult of overlap that are as bad as moving twice as fast as a hurried person (tuned)
# How far a hand goes outward, ahead and up on its way between two rests, in metres in an adult, and the radians by
# which its elbow swings out. The first that is clear is taken (tuned).
ARCS = np.array(
    [
        (0.01, 0.0, 0.025, 0.0),
        (0.02, 0.03, 0.07, 0.0),
        (0.07, 0.02, 0.04, 0.0),
        (0.0, 0.1, 0.05, -0.2),
        (0.04, 0.05, 0.13, 0.2),
        (-0.06, 0.08, 0.1, 0.0),
        (0.14, 0.05, 0.1, 0.3),
        (0.0, 0.16, 0.2, 0.0),
        (0.05, 0.06, 0.26, 0.5),
        (0.07, -0.14, 0.08, 0.0),
        (0.14, -0.22, 0.16, 0.2),
    ]
)


@dataclass(frozen=True, eq=False)
class ArmMoves:
    """The motion of one arm through its spells, or of both on one prop."""

    task: TaskSpace
    sides: tuple[str, ...]
    times: Floats  # of the keys
    frames: Floats  # (keys, joints, 3, 4), in which any other arm is already placed or else hangs
    angles: Floats  # (keys, joints, 3) of those frames
    shifts: Floats  # (keys, 3) by which a chair has moved
    moved: TaskSpace  # the task space once it has

    def through(self, spells: list[ArmSpell]) -> tuple[Floats, list[ArmRest]]:
        """Return the frames with the arm placed, and the rest that it has in each spell.

        Each spell gets the first option that is clear, and that can be reached clear from the one before. If there is
        none it gets the least blocked, which verification may still accept or have fixed.
        """
        frames, rests, before, left_at = self.frames.copy(), [], self.angles, 0
        for number, spell in enumerate(spells):
            first, last, posed = (self._key(time) for time in (spell.start, spell.end, spell.posed_at))
            last = len(self.times) - 1 if number == len(spells) - 1 else last
            keys, least = np.arange(left_at, last + 1), np.inf
            task = self.moved if self.shifts[posed].any() else self.task
            weights = minimum_jerk((keys - left_at) / max(first - left_at, 1)) if number else np.ones(len(keys))
            for cost, rest in self._options(task, spell, self.frames[posed]):
                if cost >= least:
                    break
                angles = self._angles_of(rest, first, last)
                blend = before[keys] + weights[:, None, None] * (angles - before)[keys]
                tried, depth = self._by_best_arc(task, keys, blend, first)
                own = cost + depth + self._slide(rest, tried[keys >= first], keys[keys >= first]) + self._haste(tried)
                if own < least:
                    best, least = (rest, angles, tried), own
                if own <= cost:
                    break
            rest, before, posed_frames = best
            frames[keys[:, None], self._joints] = posed_frames[:, self._joints]
            rests.append(rest)
            left_at = last
        return frames, rests

    @property
    def _mask(self) -> Bools:
        return arm_joints(self.task, *self.sides)

    @property
    def _joints(self) -> Ints:
        return np.flatnonzero(self._mask)

    def _key(self, time: float) -> int:
        return int(np.abs(self.times - time).argmin())

    def _angles_of(self, rest: ArmRest, first: int, last: int) -> Floats:
        """Return a rest's angles on all keys, which soon stop following their anchor before one key and after another.

        Far from its own time the anchor may be out of reach, and the IK would lead the arm through the body.
        """
        keys, span = np.arange(len(self.times)), FOLLOWING_TIME / self.task.scene.interval
        beyond, near = keys - keys.clip(first, last), keys[(keys > first - span - 2) & (keys < last + span + 2)]
        angles = rest.solved(self.task, self.frames[near], self.shifts[near])
        return np.asarray(make_interp_spline(near, angles, k=1)(keys - beyond + span * beyond / np.hypot(span, beyond)))

    def _options(self, task: TaskSpace, spell: ArmSpell, frames: Floats) -> Iterator[tuple[float, ArmRest]]:
        """Yield the rests for a spell, each with the metres of overlap that would be as bad as having to take it."""
        side, is_free = self.sides[0], task.body.is_free(self.sides[0])
        options = spell.options if is_free or spell.options is as_given else carrying
        for number, rest in enumerate(islice(options(task, frames, side), MAX_OPTIONS)):
            yield number * OPTION_COST * task.size, rest
        for number, rest in enumerate(BALANCING(task, frames, side) if is_free and options is not as_given else ()):
            yield (AIR_COST + number * OPTION_COST) * task.size, rest

    def _slide(self, rest: ArmRest, frames: Floats, keys: Ints) -> float:
        """Return the metres by which a hand strays too far from its rest, because it cannot reach that throughout."""
        misses = rest.misses(self.task, frames, self.shifts[keys])
        return max(float(misses.max(initial=0)) - MAX_SLIDE * self.task.size / (1 + rest.holds_chair), 0.0)

    def _haste(self, frames: Floats) -> float:
        """Return a penalty in metres for an arm that would whip round, as it does where its IK flips."""
        if len(frames) < 3:
            return 0.0
        seconds = (len(frames) - 1) * self.task.scene.interval / min(seconds_per_beat(self.task), 1)
        return HASTE_COST * self.task.size * max(least_duration(frames[:, self._joints], HURRIED) / seconds - 1, 0)

    def _by_best_arc(self, task: TaskSpace, keys: Ints, angles: Floats, arrival: int) -> tuple[Floats, float]:
        """Return the frames of some keys with the arm at some angles, and the metres by which it is still blocked.

        Until the key of its `arrival` the hand takes the least arc that is clear.
        """
        mask = self._mask
        frames = task.with_angles(self.frames[keys], np.where(mask[:, None], angles, self.angles[keys]))
        frames[:, ~mask] = self.frames[keys][:, ~mask]
        moving, brush = np.flatnonzero((keys > keys[0]) & (keys < arrival)), BRUSH * task.size
        held = frames[keys >= arrival]
        held[..., 3] -= (self.shifts[keys[keys >= arrival]] - self.shifts[arrival])[:, None]  # as the chair sees it
        resting = task.overlaps(held, mask).depths.max()
        if not len(moving):
            return frames, RESTING_WEIGHT * max(float(resting) - brush, 0.0)
        wrist = frames[:, task.skeleton.index[f"hand.{self.sides[0]}"], :, 3]
        way = min(float(length(wrist[moving[-1] + 1] - wrist[0])) / (0.15 * task.size), 1.0)
        bump = np.sin(np.pi * (keys[moving] - keys[0]) / (arrival - keys[0])) ** 2
        for arcs in (way * ARCS[:1], ARCS):
            tried = self._arced(frames[moving], bump, arcs)
            depths = task.overlaps(tried, mask).depths.reshape(len(arcs), -1).max(axis=1).clip(min=brush)
            if depths.min() <= brush or resting > brush:
                break
        frames[moving] = tried.reshape(len(arcs), len(moving), *frames.shape[1:])[depths.argmin()]
        return frames, float(max(depths.min() - brush, RESTING_WEIGHT * (resting - brush)))

    def _arced(self, frames: Floats, bump: Floats, arcs: Floats) -> Floats:
        """Return some frames once for each arc, with the hands led along it by the shares in `bump`."""
        skeleton, tried = self.task.skeleton, np.tile(frames, (len(arcs), 1, 1, 1))
        amounts = (arcs[:, None] * bump[:, None]).reshape(-1, 4)
        for side in self.sides:
            hands, shoulders = (tried[:, skeleton.index[f"{part}.{side}"]] for part in ("hand", "upper_arm"))
            out = MIRRORS[side] * (len(self.sides) == 1)
            shifts = amounts[:, :1] * out * tried[:, 0, :, 0] - amounts[:, 1:2] * tried[:, 0, :, 1]
            shifts[:, 2] += amounts[:, 2]
            lines = hands[..., 3] + skeleton.size * shifts - shoulders[..., 3]
            # A nearly straight arm must not lock its elbow on the way.
            longest = np.maximum(
                length((hands - shoulders)[..., 3]), 0.8 * (self.task.measures.arm - 0.15 * skeleton.size)
            )
            wrists = shoulders[..., 3] + lines * np.minimum(longest / length(lines), 1)[:, None]
            tried = put_hand(skeleton, tried, side, np.dstack([hands[..., :3], wrists]), amounts[:, 3])
        return tried
