"""Set a path down on uneven ground: exactly on its triangles, and without a jolt at each of their edges."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d, maximum_filter1d

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, length
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .attitude import fade_in_and_out
from .choices import CAR
from .grounding import hovers
from .problem import RigidProblem
from .space import POSITION, ROTATION, RigidSpace

# The columns of a segment's rows.
HEIGHT = 2
TILT = (3, 4)
HEADING = 5
ROLLED = 7  # the signed metres that a car has driven

SPACING = 0.02  # bounding radii between the poses that are set down; tuned
DROP_HEIGHT = 0.25  # bounding radii from which each pose is dropped; tuned
RAISE_ROUNDS = 12  # in which the smooth heights are pushed up out of the ground; tuned
SETTLING_LENGTH = 1.0  # bounding radii of travel in which the object leaves the pose that the user gave it; tuned
LIFT_LENGTH = 0.25  # bounding radii of travel over which a lift fades in and out; tuned


def settled(
    problem: RigidProblem, path: list[Floats], half_window: int, lift: float, progress: Progress
) -> list[Floats] | None:
    """Return a path's segments with heights and tilts, or None if some pose has no ground under it.

    Both are smoothed over `half_window` poses to each side. Between its ends the path is raised by `lift` bounding
    radii.
    """
    space = problem.space
    segments = [_resampled(space, rows, half_window) for rows in path]
    rows = np.vstack(segments)
    smoother = _Smoother(np.cumsum([0, *map(len, segments)]), half_window)
    arc_lengths = _arc_lengths(space, rows)
    settling = 1 - minimum_jerk(arc_lengths / min(SETTLING_LENGTH * space.bounding_radius, arc_lengths[-1]))

    rows[:, :6] = space.lying(rows)
    given = space.poses_of(problem.query.frame[None], rows[:1, HEADING])[0]
    rows[:, ROTATION] += np.outer(settling, given[ROTATION] - rows[0, ROTATION])
    for column in TILT:
        rows[:, column] = smoother.smooth(rows[:, column])

    if (floor := _resting_heights(space, rows, progress)) is None:
        return None
    floor += problem.depth
    gap = problem.start[HEIGHT] - floor[0]
    rows[:, HEIGHT] = smoother.above(floor + gap * (1 if hovers(problem.query, gap) else settling))
    rows[:, HEIGHT] += lift * space.bounding_radius * fade_in_and_out(arc_lengths, LIFT_LENGTH * space.bounding_radius)
    # A car's wheels roll further on a slope.
    if problem.query.motion == CAR:
        rows[1:, ROLLED] = (np.sign(np.diff(rows[:, ROLLED])) * length(np.diff(rows[:, POSITION], axis=0))).cumsum()
    return np.split(rows, smoother.starts[1:-1])


@dataclass(frozen=True, eq=False)
class _Smoother:
    """A filter for one value on each pose of some segments. The last pose of a segment is the first of the next."""

    starts: Ints  # the index at which each segment begins, and at which the last one ends
    half_window: int  # poses to each side

    @property
    def window(self) -> Floats:
        """Return the weights of a Hann window, which sum to 1."""
        return np.hanning(2 * self.half_window + 3)[1:-1] / (self.half_window + 1)

    def smooth(self, values: Floats) -> Floats:
        """Return smoothed values. Those at the ends of each segment stay as they are."""
        segments = (
            np.pad(values[a:b], self.half_window, "reflect", reflect_type="odd") for a, b in pairwise(self.starts)
        )
        return np.concatenate([np.convolve(segment, self.window, "valid") for segment in segments])

    def above(self, floor: Floats) -> Floats:
        """Return smooth heights that begin on the given least heights, and stay just over them."""
        # The edge of a step may lie anywhere between two poses, so the lower must be as high as the other.
        stops = self.starts[1:-1]
        jumps = np.pad(np.diff(floor, 2), 1).clip(0)
        jumps[stops] = jumps[stops - 1] = 0
        floor = floor + jumps
        raised = floor.copy()
        for _ in range(RAISE_ROUNDS):
            raised += (floor - self.smooth(raised)).clip(0)
        heights = self.smooth(raised)
        lift = maximum_filter1d((floor - heights).clip(0), len(self.window))
        lift = convolve1d(lift, self.window, mode="nearest")
        heights += lift - lift[0] * (1 - minimum_jerk(np.arange(len(floor)) / self.half_window))
        heights[stops] = heights[stops - 1]
        return heights


def _arc_lengths(space: RigidSpace, rows: Floats) -> Floats:
    """Return the distance along some rows to each of them, in the space's metric."""
    return np.append(0, length(np.diff(space.embed(rows[:, :6]), axis=0)).clip(1e-12).cumsum())


def _resampled(space: RigidSpace, rows: Floats, half_window: int) -> Floats:
    """Return a segment's rows at even spacing, with enough of them for the smoothing window."""
    arc_lengths = _arc_lengths(space, rows)
    count = max(int(arc_lengths[-1] / (SPACING * space.bounding_radius)), half_window) + 2
    return np.asarray(CubicSpline(arc_lengths, rows)(np.linspace(0, arc_lengths[-1], count)))


def _resting_heights(space: RigidSpace, rows: Floats, progress: Progress) -> Floats | None:
    """Return the height of the pivot at which each pose comes to rest on the ground, or None if one does not."""
    ground = space.against_ground(0.05 * space.tolerances.min_step)
    # Without a margin, a flat shape would step through the ground.
    ground = ground.with_margin(4 * ground.tolerances.min_step)
    frames = space.frames(rows)
    depth = 2 * DROP_HEIGHT * space.bounding_radius + space.drape.height
    frames[:, 2, 3] += DROP_HEIGHT * space.bounding_radius
    shares = np.empty(len(rows))
    for index, frame in enumerate(frames):
        if index % 32 == 0:
            progress.tick()
        shares[index] = ground.fall(frame, -depth * Z)
    return frames[:, 2, 3] - depth * shares if shares.min() > 0 and shares.max() < 1 else None
