"""The gait's own walk as a guide for clips: its line, its footfalls, and where no ordinary clip can stand in for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints
from ..editing.motion_in_scene import runs
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.world import overlap
from ..locomotion.footprints import STARTING, Footprints
from ..locomotion.start import WalkStart
from ..locomotion.step_clearance import hurdles
from ..locomotion.synthesis import Walk
from ..motion.motion import Motion
from ..repeatable import angle, exp, multiply
from .distance import PointCloudWindows, cloud_of
from .ground_path import GroundPath, steadied
from .library import DUCK, JUMP, WAIT, WALK
from .planting import PITCH, YAW, channels_of, footprint_of
from .retargeted_clip import RetargetedClip

STAIRS, HURDLE, DUCKING, WAITING = "stairs or a slope", "a step over something", "ducking", "waiting"
TIGHT, SPOT = "side-steps", "a turn on the spot"
NEEDS = {HURDLE: JUMP, DUCKING: DUCK, WAITING: WAIT}
# In an adult's metres and seconds.
STEEPEST, BUMP, STOOPED = 0.09, 0.035, 0.07  # a slope; by which a footprint may be off it; by which the head is lower
SIDEWAYS, SHARPEST, SPINNING = np.radians(30), 2.6, 0.6  # from the way that it goes; radians a metre, and a second
SWAYING = 0.3  # over which a slow waddle is told from a side-step
SLOW, SPARE, NEARBY, STRIDE, HEADROOM = 0.2, 0.15, 1.5, 0.6, 0.9


@dataclass(frozen=True, eq=False)
class ReferenceWalk:
    """Its keys are those after any prelude."""

    walk: Walk

    @cached_property
    def frames(self) -> Floats:
        return self.walk.motion.frames[self.walk.start.prelude :]

    @cached_property
    def travel(self) -> Floats:
        return self.walk.travel[self.walk.start.prelude :]

    @cached_property
    def reel(self) -> RetargetedClip:
        prints, stands = self.walk.prints, np.zeros((len(self.frames), 2))
        for index in range(len(prints)):
            following = prints.after(index)
            if index >= STARTING or prints.sides[index] != self.walk.start.initial_stance.swinging:
                lifts = None if following is None else prints.lifts[following] + 1
                stands[prints.lands[index] : lifts, prints.sides[index]] = 1
        return RetargetedClip.of(Motion(self.frames, self.walk.motion.parents, self.walk.motion.interval), stands)

    @cached_property
    def trail(self) -> GroundPath:
        return GroundPath.of(self.frames[:, 0], self.walk.start.space.size, self.reel.interval)

    @cached_property
    def grounds(self) -> Floats:
        return self.travel[:, 2, 3]

    @cached_property
    def windows(self) -> PointCloudWindows:
        skeleton = self.walk.start.space.body.skeleton
        cloud = cloud_of(skeleton, self.frames) - self.grounds[:, None, None] * Z
        return PointCloudWindows.of(cloud, self.reel.stands, skeleton.size, self.reel.interval)

    @cached_property
    def meets_traffic(self) -> bool:
        """Whether anything moves near its way, so that it matters when it is where."""
        start = self.walk.start
        boxes = self.frames[::8, 0, None, :, 3] + NEARBY * start.space.size * np.array([[-1], [1]])
        movers = start.planning_scene.world.movers
        return any(overlap(boxes, state.bounds).any() for mover in movers for state in mover.states[::3] if state)

    @cached_property
    def reasons(self) -> np.ndarray:
        """For each key: what the gait does there that a plain walk's clips do not, or nothing."""
        walker, trail, interval = self.walk.start.walker, self.trail, self.reel.interval
        size, found = walker.build.size, np.full(len(self.frames), "", object)
        moves, spin = trail.speeds > SLOW * walker.tempo, np.abs(np.gradient(trail.facings)) / interval
        head = self.frames[:, walker.build.body.skeleton.index["head"], 2, 3] - self.grounds
        is_between = np.maximum.accumulate(moves) & np.maximum.accumulate(moves[::-1])[::-1]
        stairs, steps_over = self._hard_steps()
        is_level = ~maximum_filter1d(stairs, 1 + 2 * round(STRIDE / interval))
        is_level &= moves
        upright = np.quantile(head[is_level], 0.75) if is_level.any() else -np.inf
        is_low = is_level & (head < upright - (1 + walker.runs_at(self.walk.speed)) * STOOPED * size)
        heads = self.frames[is_low, walker.build.body.skeleton.index["head"], :, 3]
        tree = self.walk.start.planning_scene.world.static.tree
        is_low[is_low] = queries.nearest(tree, heads, HEADROOM * size).found  # a long stride lowers it too
        for reason, keys in {
            WAITING: ~moves & is_between,
            SPOT: spin > np.maximum(SHARPEST * trail.speeds / size, SPINNING / walker.tempo),
            TIGHT: moves & (np.abs(steadied(trail.bearings - trail.facings, SWAYING / interval, "even")) > SIDEWAYS),
            DUCKING: is_low,
            HURDLE: steps_over,
            STAIRS: stairs,
        }.items():
            found[maximum_filter1d(keys, 1 + 2 * round(SPARE / interval))] = reason
        return found

    @cached_property
    def needs(self) -> Ints:
        """For each key, the behaviour that a clip would need there."""
        return np.array([NEEDS.get(reason, WALK) for reason in self.reasons])

    def _hard_steps(self) -> Bools:
        """(2, keys): where a foot is on its way to another level, and where over something."""
        prints, start, found = self.walk.prints, self.walk.start, np.zeros((2, len(self.frames)), bool)
        steps = np.arange(STARTING, len(prints))
        before, after = prints.points[[prints.before(i, prints.sides[i]) for i in steps.tolist()]], prints.points[steps]
        climbs = np.abs(after - before)[:, 2] > STEEPEST * length(after - before).clip(max=0.7 * start.space.size)
        climbs &= np.abs(after - before)[:, 2] > BUMP * start.space.size
        heights = hurdles(start.planning_scene.world.static.tree, start.walker.build, before, after)
        for step, climb, height in zip(steps, climbs, heights, strict=True):
            found[:, prints.lifts[step] : prints.lands[step] + 1] |= np.array([[climb], [0 < height < np.inf]])
        return found

    def travel_of(self, frames: Floats, first: int, last: int) -> Floats:
        """For other frames that take the place of those from one key to another."""
        ours = GroundPath.of(frames[:, 0], self.walk.start.space.size, self.reel.interval)
        theirs, shares = self.travel[[first, last]], np.linspace(0, 1, len(frames))
        yaws = angle(multiply(theirs[:, 0, 0] + 1j * theirs[:, 1, 0], exp(-1j * ours.facings[[0, -1]])))
        offsets = theirs[:, 0, 3] + 1j * theirs[:, 1, 3] - ours.points[[0, -1]]
        points, turns = ours.points + np.interp(shares, (0, 1), offsets), ours.facings + np.interp(shares, (0, 1), yaws)
        marks = np.interp(ours.marks, (0, ours.length), self.trail.marks[[first, last]])
        heights = np.interp(marks, self.trail.marks, self.grounds)
        return replace(ours, points=points, facings=turns).frames(heights)


def footprints_of(start: WalkStart, frames: Floats, stands: Bools) -> Footprints:
    """Those that a planted motion makes, after the two on which it starts."""
    build, rows = start.walker.build, []
    for side in range(2):
        channels, lifts = channels_of(build, frames, side), 0
        points = footprint_of(build.feet[side], channels)
        for first, last in runs(stands[:, side]):
            flat = first + int(np.abs(channels[first : last + 1, PITCH]).argmin())
            rows += [(side, points[flat], channels[flat, YAW], Z, first, lifts)] * (first > 0)
            lifts = last
    rows.sort(key=lambda row: row[4])
    sides, places, yaws, normals, lands, lifted = (np.array([row[part] for row in rows]) for part in range(6))
    return start.initial_stance.before(sides, places.reshape(-1, 3), yaws, normals.reshape(-1, 3), lands, lifted)
