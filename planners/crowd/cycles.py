"""Walk cycles for the cheaper levels of detail: one stride at each of a few speeds, played in step with the ground.

A phase counts strides, and the left foot lands on each whole one. A speed level is an index into `SPEEDS`, and one with
a fraction blends two cycles.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats, Ints
from ..body.kinematics import TOES, UPPER_BODY
from ..body.leg_ik import put_foot
from ..body.stance import FEET, whole_leg
from ..body.style import Style
from ..clips.walk import ClipSelection, walk_on_clips
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, yaw_matrix, yaw_of
from ..locomotion.destinations import OnPoint
from ..locomotion.footprints import Footprints
from ..locomotion.start import WalkStart
from ..locomotion.walk_query import WalkQuery
from ..motion.motion import Motion
from ..progress import Progress
from .characters import CrowdCharacter, walk_straight

SPEEDS = np.array([0.0, 0.45, 0.95, 1.4])  # m/s in an adult, of which the first is for standing; tuned
PHASES = 32  # poses in the table of one cycle; tuned
BAKED_PHASES = 16  # poses of one cycle that are baked for an instanced agent; tuned
POSES = 1 + BAKED_PHASES * (len(SPEEDS) - 1)  # baked poses in all: one that stands, and those of each walking speed
SOURCE_SECONDS = 6.0  # in an adult, of the walk from which a stride is cut; tuned
STEADY_AFTER = 2.4  # seconds in an adult after which that walk has reached its speed; tuned
CLIP_WALK_LENGTH = 10  # metres in an adult, of the walk on clips from which a stride is cut; tuned
MOST_STRETCH = 1.15  # the factor by which a clip's stride may grow; tuned
SPEED_SMOOTHING = 0.15  # seconds over which the speed is smoothed before it picks a level; tuned
LEAST_STRIDE = 0.15  # of the slowest stride, so that the phase stays finite at rest; tuned
BACKWARD = -0.3  # the cosine between velocity and facing under which a cycle plays backward; tuned
LEVEL_TOLERANCE = 0.005  # of the hips' height: ground that varies less needs no leg IK; tuned
HIP_DROP = 0.8  # the share of the lower foot's drop that the hips follow; tuned
PLANTED_SHARE = 0.5  # of the hips' speed, under which a foot is down; a swinging foot has twice that speed; tuned
PLANTED_SPEED = 0.05  # m/s in an adult that are added to that; tuned
SOLE_OFFSET = 0.08  # of the hips' height: how far ahead of the ankle the ground is probed; tuned
LIFT_HOLD = 0.07  # seconds before and after a step for which a foot keeps the greater height; tuned
LIFT_SMOOTHING = 0.05  # seconds over which a foot's height is smoothed; tuned
DROP_HOLD = 0.3  # seconds for which the hips keep their greatest drop; tuned
DROP_SMOOTHING = 0.15  # seconds over which that drop is smoothed; tuned


@dataclass(frozen=True, eq=False)
class WalkCycles:
    """The walk cycles of one character at its own size, in a frame that moves evenly along the ground."""

    speeds: Floats  # in m/s, for each level
    strides: Floats  # the stride's length in metres, for each level
    table: Floats  # (levels, PHASES, joints, 7): each joint's quaternion and position in its parent
    parents: Ints  # of each joint

    @classmethod
    def of(
        cls, character: CrowdCharacter, style: Style, selection: ClipSelection | None, progress: Progress
    ) -> "WalkCycles":
        """Make a character's cycles from a selection of the user's clips, or else from the gait in some style."""
        start = character.start(Scenery([]), 1.0, np.eye(4)[:3], style, 0, progress)
        speeds = SPEEDS * start.walker.time_scale
        parents = start.planning_scene.body.skeleton.parents
        standing = np.repeat(_local_rows(Motion(start.initial_stance.frames[None], parents, 1.0)), PHASES, axis=0)
        if selection:
            stride, seconds, own = _stride_from_clips(start, selection, progress)
            shares = np.minimum(np.sqrt(speeds * seconds / stride), MOST_STRETCH)
            table = standing + shares[:, None, None, None] * (_aligned(own, standing) - standing)
            return cls(speeds, shares * stride, table, parents)
        strides, _, rows = zip(*(_stride_from_gait(start, speed, progress) for speed in speeds[1:]), strict=True)
        return cls(speeds, np.append(0, strides), np.array([standing, *(_aligned(r, standing) for r in rows)]), parents)

    def timing(self, places: Floats, yaws: Floats, scales: Floats, interval: float) -> tuple[Floats, Floats]:
        """Return the (keys, n) phases and speed levels of agents that follow (keys, n, 3) places."""
        velocities = np.gradient(places[..., :2], interval, axis=0)
        speeds = length(velocities) / scales
        smooth_speeds = gaussian_filter1d(speeds, SPEED_SMOOTHING / interval, axis=0) * np.sqrt(scales)
        speed_levels = np.interp(smooth_speeds, self.speeds, np.arange(len(SPEEDS)))
        strides = np.interp(speed_levels, np.arange(len(SPEEDS)), self.strides).clip(min=LEAST_STRIDE * self.strides[1])
        is_backward = (velocities * ahead_of(yaws)[..., :2]).sum(axis=-1) < BACKWARD * length(velocities)
        return (np.where(is_backward, -speeds, speeds) / strides).cumsum(axis=0) * interval, speed_levels

    def poses(self, phases: Floats, speed_levels: Floats) -> Floats:
        """Return the (n, joints, 3, 4) poses at some phases and speed levels."""
        place = phases % 1 * PHASES
        low = np.minimum(speed_levels.astype(int), len(SPEEDS) - 2)
        rows = np.zeros((len(phases), *self.table.shape[2:]))
        for level, weight in ((low, 1 - (speed_levels - low)), (low + 1, speed_levels - low)):
            for phase, share in ((place.astype(int), 1 - place % 1), (place.astype(int) + 1, place % 1)):
                rows += (weight * share)[:, None, None] * self.table[level, phase % PHASES]
        local = rotations.frame(rotations.from_quaternion(rows[..., :4]), rows[..., 4:])
        return Motion.from_local(local, self.parents, 1.0).frames

    def shown(self) -> Floats:
        """Return the `POSES` poses that are baked for an instanced agent: standing, and then each speed's phases."""
        speed_levels, phases = np.divmod(np.arange(POSES - 1), BAKED_PHASES)
        return self.poses(np.append(0, (phases + 0.5) / BAKED_PHASES), np.append(0.0, speed_levels + 1))

    def blend_upper_body(self, motion: Motion, prints: Footprints, scale: float, weights: Floats) -> Motion:
        """Return a walk whose upper body is blended toward these cycles, in time with the walk's own steps.

        `weights` has a value from 0 to 1 for each key.
        """
        halves = np.append(0, np.where(np.diff(prints.sides) == 0, 2, 1).cumsum()) + prints.sides[0]
        phases = np.interp(np.arange(len(weights)), prints.lands, halves / 2)
        hips = motion.frames[:, :1, :, 3]
        speed_levels = self.timing(hips, np.zeros(hips.shape[:2]), np.array([scale]), motion.interval)[1][:, 0]
        rows = _local_rows(motion)
        theirs = _local_rows(replace(motion, frames=self.poses(phases, speed_levels)))
        changes = (_aligned(theirs, rows) - rows) * (weights * np.minimum(speed_levels, 1))[:, None, None]
        rows[:, UPPER_BODY:, :4] += changes[:, UPPER_BODY:, :4]
        local = rotations.frame(rotations.from_quaternion(rows[..., :4]), rows[..., 4:])
        return Motion.from_local(local, self.parents, motion.interval)

    def play_along(
        self, tree: TriangleTree, places: Floats, yaws: Floats, scale: float, phase: float, interval: float
    ) -> tuple[Floats, Floats]:
        """Return the (keys, joints, 3, 4) poses along a track, and the (keys, 3, 4) ground frames under them.

        The cycle begins at `phase`. Where the ground is uneven, each foot follows its height by leg IK.
        """
        phases, speed_levels = self.timing(places[:, None], yaws[:, None], np.array([scale]), interval)
        travel = rotations.frame(yaw_matrix(yaws), places)
        frames = rotations.compose(
            travel[:, None], self.poses(phases[:, 0] + phase, speed_levels[:, 0]) * (1, 1, 1, scale)
        )
        hip_height = float(length(frames[0, 0, :, 3] - places[0]))
        balls = frames[..., 3][:, FEET] + SOLE_OFFSET * hip_height * ahead_of(yaws)[:, None]
        soles = balls * (1, 1, 0) + places[:, None] * Z
        hits = queries.first_crossing(tree, soles + 0.5 * hip_height * Z, soles - 0.5 * hip_height * Z)
        lifts = np.where(hits.found.reshape(-1, 2), (hits.point.reshape(soles.shape) - soles)[..., 2], 0)
        if np.abs(lifts).max() > LEVEL_TOLERANCE * hip_height:
            heights = maximum_filter1d(lifts + places[:, 2:], 1 + 2 * round(LIFT_HOLD / interval), axis=0)
            lifts = gaussian_filter1d(heights, LIFT_SMOOTHING / interval, axis=0, mode="nearest") - places[:, 2:]
            sinking = gaussian_filter1d(
                -maximum_filter1d(-lifts.min(axis=1), round(DROP_HOLD / interval) + 1), DROP_SMOOTHING / interval
            )
            on_level = frames
            frames = frames.copy()
            frames[..., 2, 3] += HIP_DROP * sinking.clip(max=0)[:, None]
            for foot, toe, lift in zip(FEET, TOES, lifts.T, strict=True):
                wanted = on_level[:, foot].copy()
                wanted[:, 2, 3] += lift
                frames[:, whole_leg(foot)] = put_foot(frames[:, whole_leg(foot)], wanted)
                frames[:, toe] = rotations.compose(
                    frames[:, foot], rotations.compose(rotations.inverse(on_level[:, foot]), on_level[:, toe])
                )
        return frames, travel


def resting_feet(frames: Floats, size: float, interval: float) -> Bools:
    """Return (keys, 2): whether each foot of some cycled poses is down, and so is much slower than the hips."""
    speeds = length(np.gradient(frames[..., :2, 3][:, [0, *FEET]], interval, axis=0))
    return speeds[:, 1:] < PLANTED_SHARE * speeds[:, :1] + PLANTED_SPEED * np.sqrt(size)


def _local_rows(motion: Motion) -> Floats:
    """Return the (keys, joints, 7) quaternions and positions of a motion's joints in their parents."""
    local = motion.local()
    return np.concatenate([rotations.continuous(rotations.to_quaternion(local)), local[..., 3]], axis=-1)


def _aligned(rows: Floats, other: Floats) -> Floats:
    """Return local rows whose quaternions have the same signs as those of others, so that the two can be blended."""
    signs = np.where((rows[:1, :, :4] * other[:1, :, :4]).sum(axis=-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([signs * rows[..., :4], rows[..., 4:]], axis=-1)


def _looped_stride(motion: Motion, first: int, last: int) -> tuple[float, float, Floats]:
    """Cut the stride between two keys into a loop. Return its metres, its seconds and its `PHASES` local rows."""
    frames = motion.frames[first : last + 1]
    shares = np.linspace(0, 1, last - first + 1)
    displacement = (frames[-1, 0, :, 3] - frames[0, 0, :, 3]) * (1, 1, 0)
    centre = (frames[:, 0, :, 3] - shares[:, None] * displacement).mean(axis=0)
    path = shares[:, None] * displacement + centre * (1, 1, 0)
    back = rotations.inverse(rotations.frame(yaw_matrix(np.full(len(path), yaw_of(displacement))), path))
    rows = _local_rows(replace(motion, frames=rotations.compose(back[:, None], frames)))
    rows -= (shares - 0.5)[:, None, None] * (rows[-1] - rows[0])
    keys, rest = np.divmod(np.arange(PHASES) * (last - first) / PHASES, 1)
    table = rows[keys.astype(int)] + rest[:, None, None] * np.diff(rows, axis=0)[keys.astype(int)]
    return float(length(displacement)), (last - first) * motion.interval, table


def _stride_from_gait(start: WalkStart, speed: float, progress: Progress) -> tuple[float, float, Floats]:
    """Return a looped stride of the gait at some speed."""
    prints, frames, _ = walk_straight(start, speed, SOURCE_SECONDS, progress)
    interval = start.planning_scene.interval
    lands = prints.lands[(prints.sides == 0) & (prints.lands * interval > STEADY_AFTER * start.walker.time_scale)]
    return _looped_stride(Motion(frames, start.planning_scene.body.skeleton.parents, interval), *lands[:2].tolist())


def _stride_from_clips(start: WalkStart, selection: ClipSelection, progress: Progress) -> tuple[float, float, Floats]:
    """Return the stride that loops best in a straight walk on some clips."""
    goal = OnPoint(
        CLIP_WALK_LENGTH * start.walker.measures.step_scale * ahead_of(0), np.nan, "the end of a straight walk"
    )
    query = WalkQuery(goal, bends_toes=start.walker.measures.feet[0].ball is not None)
    walk = walk_on_clips(start.planning_scene, query, selection, progress)
    lands = walk.footprints.lands[walk.footprints.sides == 0][2:-1].tolist()
    rows = _local_rows(walk.motion)[:, 1:]
    strides = [
        (float(np.abs(rows[last] - rows[first]).sum()), first, last)
        for first, last in pairwise(lands)
        if any(part.clip and part.first <= (first + last) / 2 <= part.last for part in walk.parts)
    ]
    if not strides:
        raise PlanError("bad_input", "None of the clips walks straight on. Add one that does, or leave the clips out.")
    return _looped_stride(walk.motion, *min(strides)[1:])
