"""Analyse the gait's walk as a reference for clips: its path, its footfalls, and where ordinary clips cannot serve."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints, runs
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.world import overlap
from ..locomotion.footprints import INITIAL_FOOTPRINTS, Footprints
from ..locomotion.start import WalkStart
from ..locomotion.step_clearance import hurdle_heights
from ..locomotion.synthesis import Walk
from ..motion.motion import Motion
from ..repeatable import angle, exp, multiply
from .distance import PointCloudWindows, cloud_of
from .foot_channels import PITCH, YAW, channels_of, footprint_of
from .ground_path import GroundPath, gaussian_smoothed
from .library import DUCK, JUMP, WAIT, WALK
from .retargeted_clip import RetargetedClip

# What the gait does that a plain walk's clips do not, in the words that the user reads.
STAIRS = "stairs or a slope"
HURDLE = "a step over something"
DUCKING = "ducking"
WAITING = "waiting"
SIDE_STEPS = "side-steps"
TURN_ON_THE_SPOT = "a turn on the spot"
BEHAVIOUR_FOR = {HURDLE: JUMP, DUCKING: DUCK, WAITING: WAIT}  # the behaviour with which a clip can do the same

STEEPEST_SLOPE = 0.09  # rise over length, up to which a step is level (tuned)
BUMP_HEIGHT = 0.035  # metres in an adult that any step may rise and still be level (tuned)
DUCKING_DROP = 0.07  # metres in an adult by which the head is lower when a walker ducks (tuned)
SIDE_STEP_ANGLE = np.radians(30)  # radians between facing and travel, from which steps are side-steps (tuned)
SHARPEST_CURVE = 2.6  # radians a metre in an adult, beyond which a turn is on the spot (tuned)
SLOWEST_SPIN = 0.6  # radians a second in an adult that a turn on the spot has at least (tuned)
SWAY_SMOOTHING = 0.3  # seconds over which a slow waddle is told from a side-step (tuned)
MOVING_SPEED = 0.2  # m/s in an adult under which the gait stands (tuned)
REASON_PADDING = 0.15  # seconds by which each reason is widened at both ends (tuned)
MOVER_RANGE = 1.5  # metres in an adult from the pelvis within which a moving obstacle matters (tuned)
STAIR_PADDING = 0.6  # seconds round a stair in which a low head is not taken for ducking (tuned)
HEADROOM = 0.9  # metres in an adult from the head within which scenery explains a low head (tuned)


@dataclass(frozen=True, eq=False)
class ReferenceWalk:
    """The procedural walk that clips follow and replace. Its keys are counted from the end of any prelude."""

    walk: Walk

    @cached_property
    def frames(self) -> Floats:
        """Return the (keys, joints, 3, 4) frames."""
        return self.walk.motion.frames[self.walk.start.prelude :]

    @cached_property
    def travel(self) -> Floats:
        """Return the (keys, 3, 4) frames that go along the ground under the walker."""
        return self.walk.travel[self.walk.start.prelude :]

    @cached_property
    def clip(self) -> RetargetedClip:
        """Return the walk as a clip, with foot contacts from its footprints, so that it can be blended."""
        prints = self.walk.footprints
        stands = np.zeros((len(self.frames), 2))
        for index in range(len(prints)):
            following = prints.after(index)
            if index >= INITIAL_FOOTPRINTS or prints.sides[index] != self.walk.start.initial_stance.swinging:
                lifts = None if following is None else prints.lifts[following] + 1
                stands[prints.lands[index] : lifts, prints.sides[index]] = 1
        return RetargetedClip.of(Motion(self.frames, self.walk.motion.parents, self.walk.motion.interval), stands)

    @cached_property
    def ground_path(self) -> GroundPath:
        """Return the walk's path over the ground."""
        return GroundPath.of(self.frames[:, 0], self.walk.start.space.size, self.clip.interval)

    @cached_property
    def grounds(self) -> Floats:
        """Return the height of the ground under each key."""
        return self.travel[:, 2, 3]

    @cached_property
    def windows(self) -> PointCloudWindows:
        """Return the window of point clouds round each key, with heights measured from the ground."""
        skeleton = self.walk.start.space.body.skeleton
        cloud = cloud_of(skeleton, self.frames) - self.grounds[:, None, None] * Z
        return PointCloudWindows.of(cloud, self.clip.stands, skeleton.size, self.clip.interval)

    @cached_property
    def is_near_movers(self) -> bool:
        """Tell whether anything moves near the path, so that the walk's timing matters."""
        start = self.walk.start
        boxes = self.frames[::8, 0, None, :, 3] + MOVER_RANGE * start.space.size * np.array([[-1], [1]])
        movers = start.planning_scene.world.movers
        return any(overlap(boxes, state.bounds).any() for mover in movers for state in mover.states[::3] if state)

    @cached_property
    def reasons(self) -> np.ndarray:
        """Return for each key what the gait does there that a plain walk's clips do not, or ""."""
        walker = self.walk.start.walker
        ground_path = self.ground_path
        interval = self.clip.interval
        size = walker.measures.size
        found = np.full(len(self.frames), "", object)
        moves = ground_path.speeds > MOVING_SPEED * walker.time_scale
        spin = np.abs(np.gradient(ground_path.facings)) / interval
        head = self.frames[:, walker.measures.body.skeleton.index["head"], 2, 3] - self.grounds
        is_between = np.maximum.accumulate(moves) & np.maximum.accumulate(moves[::-1])[::-1]
        stairs, steps_over = self._hard_steps()
        is_level = ~maximum_filter1d(stairs, 1 + 2 * round(STAIR_PADDING / interval))
        is_level &= moves
        upright = np.quantile(head[is_level], 0.75) if is_level.any() else -np.inf
        is_low = is_level & (head < upright - (1 + walker.runs_at(self.walk.speed)) * DUCKING_DROP * size)
        heads = self.frames[is_low, walker.measures.body.skeleton.index["head"], :, 3]
        tree = self.walk.start.planning_scene.world.static.tree
        is_low[is_low] = queries.nearest(tree, heads, HEADROOM * size).found  # a long stride lowers the head too
        for reason, keys in {
            WAITING: ~moves & is_between,
            TURN_ON_THE_SPOT: spin
            > np.maximum(SHARPEST_CURVE * ground_path.speeds / size, SLOWEST_SPIN / walker.time_scale),
            SIDE_STEPS: moves
            & (
                np.abs(gaussian_smoothed(ground_path.bearings - ground_path.facings, SWAY_SMOOTHING / interval, "even"))
                > SIDE_STEP_ANGLE
            ),
            DUCKING: is_low,
            HURDLE: steps_over,
            STAIRS: stairs,
        }.items():
            found[maximum_filter1d(keys, 1 + 2 * round(REASON_PADDING / interval))] = reason
        return found

    @cached_property
    def needed_behaviours(self) -> Ints:
        """Return for each key the behaviour that a clip would need there."""
        return np.array([BEHAVIOUR_FOR.get(reason, WALK) for reason in self.reasons])

    def _hard_steps(self) -> Bools:
        """Return two (keys,) masks: where a foot is on its way to another level, and where it steps over something."""
        prints = self.walk.footprints
        start = self.walk.start
        found = np.zeros((2, len(self.frames)), bool)
        steps = np.arange(INITIAL_FOOTPRINTS, len(prints))
        before = prints.points[[prints.before(i, prints.sides[i]) for i in steps.tolist()]]
        after = prints.points[steps]
        climbs = np.abs(after - before)[:, 2] > STEEPEST_SLOPE * length(after - before).clip(max=0.7 * start.space.size)
        climbs &= np.abs(after - before)[:, 2] > BUMP_HEIGHT * start.space.size
        heights = hurdle_heights(start.planning_scene.world.static.tree, start.walker.measures, before, after)
        for step, climb, height in zip(steps, climbs, heights, strict=True):
            found[:, prints.lifts[step] : prints.lands[step] + 1] |= np.array([[climb], [0 < height < np.inf]])
        return found

    def travel_of(self, frames: Floats, first: int, last: int) -> Floats:
        """Return the travel frames under some poses that replace the walk's keys from `first` to `last`."""
        own = GroundPath.of(frames[:, 0], self.walk.start.space.size, self.clip.interval)
        ends = self.travel[[first, last]]
        shares = np.linspace(0, 1, len(frames))
        yaws = angle(multiply(ends[:, 0, 0] + 1j * ends[:, 1, 0], exp(-1j * own.facings[[0, -1]])))
        offsets = ends[:, 0, 3] + 1j * ends[:, 1, 3] - own.points[[0, -1]]
        points = own.points + np.interp(shares, (0, 1), offsets)
        turns = own.facings + np.interp(shares, (0, 1), yaws)
        arc_lengths = np.interp(own.arc_lengths, (0, own.length), self.ground_path.arc_lengths[[first, last]])
        heights = np.interp(arc_lengths, self.ground_path.arc_lengths, self.grounds)
        return replace(own, points=points, facings=turns).frames(heights)


def footprints_of(start: WalkStart, frames: Floats, stands: Bools) -> Footprints:
    """Return the footprints of a planted motion: the two on which it starts, and one for each later footfall."""
    build, rows = start.walker.measures, []
    for side in range(2):
        channels = channels_of(build, frames, side)
        lifts = 0
        points = footprint_of(build.feet[side], channels)
        for first, last in runs(stands[:, side]):
            flat = first + int(np.abs(channels[first : last + 1, PITCH]).argmin())
            if first > 0:
                rows.append((side, points[flat], channels[flat, YAW], Z, first, lifts))
            lifts = last
    rows.sort(key=lambda row: row[4])
    sides, places, yaws, normals, lands, lifted = (np.array([row[part] for row in rows]) for part in range(6))
    return start.initial_stance.followed_by(sides, places.reshape(-1, 3), yaws, normals.reshape(-1, 3), lands, lifted)
