"""Set a way down on uneven ground: exactly on its triangles, and without a jolt at each of their edges."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d, maximum_filter1d

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, length
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .attitude import fading
from .choices import CAR
from .grounding import hovers
from .problem import RigidProblem
from .space import PLACE, TURN, RigidSpace

HEIGHT, TILT, HEADING, ROLLED = 2, (3, 4), 5, 7  # columns of a leg
SPACING = 0.02  # of the reach, between the poses that are set down
DROP = 0.25  # of the reach, from which they are
RAISES = 12  # rounds in which the smooth way is pushed up out of the ground
FADE = 1.0  # reaches in which it comes down from the pose that the user gave it


def settled(
    problem: RigidProblem, path: list[Floats], blur: int, lift: float, progress: Progress
) -> list[Floats] | None:
    """The legs with heights and tilts, smoothed over `blur` poses each way. None if it somewhere has no ground.

    Between its ends it is lifted by a share of its reach.
    """
    space = problem.space
    segments = [_evenly(space, rows, blur) for rows in path]
    rows, smoother = np.vstack(segments), _Smoother(np.cumsum([0, *map(len, segments)]), blur)
    arc_lengths = _marks(space, rows)
    settling = 1 - minimum_jerk(arc_lengths / min(FADE * space.fit.reach, arc_lengths[-1]))

    rows[:, :6] = space.lying(rows)
    given = space.poses_of(problem.move.frame[None], rows[:1, HEADING])[0]
    rows[:, TURN] += np.outer(settling, given[TURN] - rows[0, TURN])
    for column in TILT:
        rows[:, column] = smoother.smooth(rows[:, column])

    if (floor := _dropped(space, rows, progress)) is None:
        return None
    floor += problem.depth
    gap = problem.start[HEIGHT] - floor[0]
    rows[:, HEIGHT] = smoother.above(floor + gap * (1 if hovers(problem.move, gap) else settling))
    rows[:, HEIGHT] += lift * space.fit.reach * fading(arc_lengths, 0.25 * space.fit.reach)
    if problem.move.motion == CAR:  # its wheels roll further on a slope
        rows[1:, ROLLED] = (np.sign(np.diff(rows[:, ROLLED])) * length(np.diff(rows[:, PLACE], axis=0))).cumsum()
    return np.split(rows, smoother.cuts[1:-1])


@dataclass(frozen=True, eq=False)
class _Smoother:
    """For one value on each pose of some legs. The last pose of a leg is the first of the next."""

    cuts: Ints  # where each leg begins, and where the last ends
    blur: int

    @property
    def window(self) -> Floats:
        return np.hanning(2 * self.blur + 3)[1:-1] / (self.blur + 1)

    def smooth(self, values: Floats) -> Floats:
        """Each leg's ends stay as they are."""
        segments = (np.pad(values[a:b], self.blur, "reflect", reflect_type="odd") for a, b in pairwise(self.cuts))
        return np.concatenate([np.convolve(segment, self.window, "valid") for segment in segments])

    def above(self, floor: Floats) -> Floats:
        """Smooth values that start on a floor, and stay just over it."""
        # The edge of a step may lie anywhere between two poses, so the lower must be as high as the other.
        stops, jumps = self.cuts[1:-1], np.pad(np.diff(floor, 2), 1).clip(0)
        jumps[stops] = jumps[stops - 1] = 0
        floor = floor + jumps
        raised = floor.copy()
        for _ in range(RAISES):
            raised += (floor - self.smooth(raised)).clip(0)
        heights = self.smooth(raised)
        lift = maximum_filter1d((floor - heights).clip(0), len(self.window))
        lift = convolve1d(lift, self.window, mode="nearest")
        heights += lift - lift[0] * (1 - minimum_jerk(np.arange(len(floor)) / self.blur))
        heights[stops] = heights[stops - 1]
        return heights


def _marks(space: RigidSpace, rows: Floats) -> Floats:
    return np.append(0, length(np.diff(space.embed(rows[:, :6]), axis=0)).clip(1e-12).cumsum())


def _evenly(space: RigidSpace, rows: Floats, blur: int) -> Floats:
    arc_lengths = _marks(space, rows)
    count = max(int(arc_lengths[-1] / (SPACING * space.fit.reach)), blur) + 2
    return np.asarray(CubicSpline(arc_lengths, rows)(np.linspace(0, arc_lengths[-1], count)))


def _dropped(space: RigidSpace, rows: Floats, progress: Progress) -> Floats | None:
    """For each pose, the height of the pivot at which it comes to rest on the ground."""
    ground = space.against_ground(0.05 * space.fit.min_step)
    ground = ground.keeping(4 * ground.fit.min_step)  # or a flat shape would step through it
    frames, depth = space.frames(rows), 2 * DROP * space.fit.reach + space.drape.height
    frames[:, 2, 3] += DROP * space.fit.reach
    shares = np.empty(len(rows))
    for index, frame in enumerate(frames):
        if index % 32 == 0:
            progress.tick()
        shares[index] = ground.fall(frame, -depth * Z)
    return frames[:, 2, 3] - depth * shares if shares.min() > 0 and shares.max() < 1 else None
