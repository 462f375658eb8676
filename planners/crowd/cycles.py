"""The cheaper levels of detail: one stride at each of a few speeds, played as fast as the ground goes by."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats, Ints
from ..body.kinematics import TOES, UPPER_BODY
from ..body.leg_ik import put_foot
from ..body.stance import FEET, whole_leg
from ..clips.walk import ClipSelection, walk_on_clips
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, turned, yaw_of
from ..locomotion.destinations import OnPoint
from ..locomotion.footprints import Footprints
from ..locomotion.start import WalkStart
from ..locomotion.style import Style
from ..locomotion.walk import WalkQuery
from ..motion.motion import Motion
from ..progress import Progress
from .characters import CrowdCharacter, stroll

SPEEDS = np.array([0.0, 0.45, 0.95, 1.4])  # an adult's m/s, of which the first is for standing
PHASES, SHOWN_PHASES = 32, 16  # in a table, and among the poses of an instanced walker
POSES = 1 + SHOWN_PHASES * (len(SPEEDS) - 1)
SECONDS, MOST_STRETCH = 6.0, 1.15  # of the walk that a stride is cut from; by which a clip's stride may grow
RESTING = 0.5  # the share of the speed of the hips under which a foot is down; a swinging one has twice that speed
CREEPING = 0.05  # an adult's m/s that are added to that


@dataclass(frozen=True, eq=False)
class WalkCycles:
    """For a character at its own size, in a frame that goes evenly along the ground. The left foot lands on phase 0."""

    speeds: Floats
    strides: Floats  # metres
    table: Floats  # (speeds, PHASES, joints, 7): each joint's quaternion and place in its parent
    parents: Ints

    @classmethod
    def of(
        cls, character: CrowdCharacter, style: Style, selection: ClipSelection | None, progress: Progress
    ) -> "WalkCycles":
        start = character.start(Scenery([]), 1.0, np.eye(4)[:3], style, 0, progress)
        speeds, parents = SPEEDS * start.walker.tempo, start.planning_scene.body.skeleton.parents
        standing = np.repeat(_rows(Motion(start.initial_stance.frames[None], parents, 1.0)), PHASES, axis=0)
        if selection:
            stride, seconds, own = _of_clips(start, selection, progress)
            shares = np.minimum(np.sqrt(speeds * seconds / stride), MOST_STRETCH)
            table = standing + shares[:, None, None, None] * (_alike(own, standing) - standing)
            return cls(speeds, shares * stride, table, parents)
        strides, _, rows = zip(*(_of_the_gait(start, speed, progress) for speed in speeds[1:]), strict=True)
        return cls(speeds, np.append(0, strides), np.array([standing, *(_alike(r, standing) for r in rows)]), parents)

    def timing(self, places: Floats, yaws: Floats, scales: Floats, interval: float) -> tuple[Floats, Floats]:
        """For (keys, n, 3) places: the strides taken so far, and the row of the table, which need not be whole."""
        velocities = np.gradient(places[..., :2], interval, axis=0)
        speeds = length(velocities) / scales
        speed_levels = np.interp(
            gaussian_filter1d(speeds, 0.15 / interval, axis=0) * np.sqrt(scales), self.speeds, np.arange(len(SPEEDS))
        )
        strides = np.interp(speed_levels, np.arange(len(SPEEDS)), self.strides).clip(min=0.15 * self.strides[1])
        backs = (velocities * ahead_of(yaws)[..., :2]).sum(axis=-1) < -0.3 * length(velocities)
        return (np.where(backs, -speeds, speeds) / strides).cumsum(axis=0) * interval, speed_levels

    def poses(self, phases: Floats, speed_levels: Floats) -> Floats:
        """(n, joints, 3, 4)."""
        place, low = phases % 1 * PHASES, np.minimum(speed_levels.astype(int), len(SPEEDS) - 2)
        rows = np.zeros((len(phases), *self.table.shape[2:]))
        for level, weight in ((low, 1 - (speed_levels - low)), (low + 1, speed_levels - low)):
            for phase, share in ((place.astype(int), 1 - place % 1), (place.astype(int) + 1, place % 1)):
                rows += (weight * share)[:, None, None] * self.table[level, phase % PHASES]
        local = rotations.frame(rotations.from_quaternion(rows[..., :4]), rows[..., 4:])
        return Motion.from_local(local, self.parents, 1.0).frames

    def shown(self) -> Floats:
        """The `POSES` of an instanced walker: standing, and then each speed's phases."""
        speed_levels, phases = np.divmod(np.arange(POSES - 1), SHOWN_PHASES)
        return self.poses(np.append(0, (phases + 0.5) / SHOWN_PHASES), np.append(0.0, speed_levels + 1))

    def above_the_legs(self, motion: Motion, prints: Footprints, scale: float, weights: Floats) -> Motion:
        """A walk whose trunk and arms are these cycles' by some weight on each key, in time with its own steps."""
        halves = np.append(0, np.where(np.diff(prints.sides) == 0, 2, 1).cumsum()) + prints.sides[0]
        phases, hips = np.interp(np.arange(len(weights)), prints.lands, halves / 2), motion.frames[:, :1, :, 3]
        speed_levels = self.timing(hips, np.zeros(hips.shape[:2]), np.array([scale]), motion.interval)[1][:, 0]
        rows, theirs = _rows(motion), _rows(replace(motion, frames=self.poses(phases, speed_levels)))
        changes = (_alike(theirs, rows) - rows) * (weights * np.minimum(speed_levels, 1))[:, None, None]
        rows[:, UPPER_BODY:, :4] += changes[:, UPPER_BODY:, :4]
        local = rotations.frame(rotations.from_quaternion(rows[..., :4]), rows[..., 4:])
        return Motion.from_local(local, self.parents, motion.interval)

    def played(
        self, tree: TriangleTree, places: Floats, yaws: Floats, scale: float, phase: float, interval: float
    ) -> tuple[Floats, Floats]:
        """The poses along a track, and the (keys, 3, 4) frames under them. Each foot follows the ground's height."""
        phases, speed_levels = self.timing(places[:, None], yaws[:, None], np.array([scale]), interval)
        travel = rotations.frame(turned(yaws), places)
        frames = rotations.chain(
            travel[:, None], self.poses(phases[:, 0] + phase, speed_levels[:, 0]) * (1, 1, 1, scale)
        )
        leg = float(length(frames[0, 0, :, 3] - places[0]))
        soles = (frames[..., 3][:, FEET] + 0.08 * leg * ahead_of(yaws)[:, None]) * (1, 1, 0) + places[:, None] * Z
        hits = queries.first_crossing(tree, soles + 0.5 * leg * Z, soles - 0.5 * leg * Z)
        lifts = np.where(hits.found.reshape(-1, 2), (hits.point.reshape(soles.shape) - soles)[..., 2], 0)
        if np.abs(lifts).max() > 0.005 * leg:
            heights = maximum_filter1d(lifts + places[:, 2:], 1 + 2 * round(0.07 / interval), axis=0)
            lifts = gaussian_filter1d(heights, 0.05 / interval, axis=0, mode="nearest") - places[:, 2:]
            sinking = gaussian_filter1d(
                -maximum_filter1d(-lifts.min(axis=1), round(0.3 / interval) + 1), 0.15 / interval
            )
            level, frames = frames, frames.copy()
            frames[..., 2, 3] += 0.8 * sinking.clip(max=0)[:, None]
            for foot, toe, lift in zip(FEET, TOES, lifts.T, strict=True):
                wanted = level[:, foot].copy()
                wanted[:, 2, 3] += lift
                frames[:, whole_leg(foot)] = put_foot(frames[:, whole_leg(foot)], wanted)
                frames[:, toe] = rotations.chain(
                    frames[:, foot], rotations.chain(rotations.inverse(level[:, foot]), level[:, toe])
                )
        return frames, travel


def resting_feet(frames: Floats, size: float, interval: float) -> Bools:
    """Return (keys, 2): whether each foot of some cycled poses is down, and so is much slower than the hips."""
    speeds = length(np.gradient(frames[..., :2, 3][:, [0, *FEET]], interval, axis=0))
    return speeds[:, 1:] < RESTING * speeds[:, :1] + CREEPING * np.sqrt(size)


def _rows(motion: Motion) -> Floats:
    local = motion.local()
    return np.concatenate([rotations.continuous(rotations.to_quaternion(local)), local[..., 3]], axis=-1)


def _alike(rows: Floats, other: Floats) -> Floats:
    """With quaternions of the same sign as another's, so that the two can be mixed."""
    signs = np.where((rows[:1, :, :4] * other[:1, :, :4]).sum(axis=-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([signs * rows[..., :4], rows[..., 4:]], axis=-1)


def _stride(motion: Motion, first: int, last: int) -> tuple[float, float, Floats]:
    """The length and the time between two keys, and their poses as a loop."""
    frames, shares = motion.frames[first : last + 1], np.linspace(0, 1, last - first + 1)
    direction = (frames[-1, 0, :, 3] - frames[0, 0, :, 3]) * (1, 1, 0)
    path = shares[:, None] * direction + ((frames[:, 0, :, 3] - shares[:, None] * direction).mean(axis=0)) * (1, 1, 0)
    back = rotations.inverse(rotations.frame(turned(np.full(len(path), yaw_of(direction))), path))
    rows = _rows(replace(motion, frames=rotations.chain(back[:, None], frames)))
    rows -= (shares - 0.5)[:, None, None] * (rows[-1] - rows[0])
    keys, rest = np.divmod(np.arange(PHASES) * (last - first) / PHASES, 1)
    table = rows[keys.astype(int)] + rest[:, None, None] * np.diff(rows, axis=0)[keys.astype(int)]
    return float(length(direction)), (last - first) * motion.interval, table


def _of_the_gait(start: WalkStart, speed: float, progress: Progress) -> tuple[float, float, Floats]:
    (prints, frames, _), interval = stroll(start, speed, SECONDS, progress), start.planning_scene.interval
    lands = prints.lands[(prints.sides == 0) & (prints.lands * interval > 2.4 * start.walker.tempo)]
    return _stride(Motion(frames, start.planning_scene.body.skeleton.parents, interval), *lands[:2].tolist())


def _of_clips(start: WalkStart, selection: ClipSelection, progress: Progress) -> tuple[float, float, Floats]:
    """The stride of a straight walk on them that loops best."""
    goal = OnPoint(10 * start.walker.build.scale * ahead_of(0), np.nan, "the end of a straight walk")
    walk = walk_on_clips(
        start.planning_scene,
        WalkQuery(goal, bends_toes=start.walker.build.feet[0].ball is not None),
        selection,
        progress,
    )
    lands, rows = walk.prints.lands[walk.prints.sides == 0][2:-1].tolist(), _rows(walk.motion)[:, 1:]
    strides = [
        (float(np.abs(rows[last] - rows[first]).sum()), first, last)
        for first, last in pairwise(lands)
        if any(task.clip and task.first <= (first + last) / 2 <= task.last for task in walk.parts)
    ]
    if not strides:
        raise PlanError("bad_input", "None of the clips walks straight on. Add one that does, or leave the clips out.")
    return _stride(walk.motion, *min(strides)[1:])
