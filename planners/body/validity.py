"""The kernel that checks a whole edge of the body's space: joint limits, balance, held loads and collisions."""

from typing import NamedTuple

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.tree import TriangleTree
from .collision import AllowedContacts, PoseSweep, hits_itself, hits_scenery
from .kinematics import Linkage, pose_one
from .sphere_tree import SphereTree

ROUNDING = 1e-7  # the rounding error by which a coordinate may pass its limit
STRIDES_BEFORE_GROWING = 3  # strides that are taken after a sweep has failed, before a longer one is tried (tuned)


class ValidityLimits(NamedTuple):
    """All that a valid posture must satisfy besides being free of collisions, as arrays for the kernel.

    The first six fields come from `Coordinates`, and the next two from `Balance`. The legs' angles are not
    coordinates, so they are limited through the directions of their bones.
    """

    entries: Ints  # (n, 2): the coordinate and the channel of each entry of the matrix that is not zero
    values: Floats  # (n,): the value of each of those entries
    offset: Floats
    bounds: Floats
    ellipse_axes: Ints
    ellipses: Floats
    masses: Floats
    support: Floats
    leg_pairs: Ints  # (n, 2): the pairs of neighbouring joints in the legs
    leg_ranges: Floats  # (n, 2): the least and the greatest dot product of each pair's z axes
    hold_constraints: Floats  # (n, 10), as `load.hold_constraints` gives them


@inner
def _within_limits(limits: ValidityLimits, q: Floats) -> bool:
    """Tell whether a posture lies within the bounds and the elliptical limits."""
    bounds, axes, ellipses = limits.bounds, limits.ellipse_axes, limits.ellipses
    for i in range(len(q)):
        if not bounds[0, i] - ROUNDING <= q[i] <= bounds[1, i] + ROUNDING:
            return False
    for i in range(len(axes)):
        x = (q[axes[i, 0]] - ellipses[i, 0]) / ellipses[i, 2]
        y = (q[axes[i, 1]] - ellipses[i, 1]) / ellipses[i, 3]
        if x * x + y * y > 1 + ROUNDING:
            return False
    return True


@inner
def _can_stand(limits: ValidityLimits, frames: Floats) -> bool:
    """Tell whether the centre of mass is over the support polygon, and the legs' joints are within range."""
    masses = limits.masses
    support = limits.support
    pairs = limits.leg_pairs
    ranges = limits.leg_ranges
    x, y = 0.0, 0.0
    for joint in range(len(masses)):
        x, y = x + masses[joint] * frames[joint, 0, 3], y + masses[joint] * frames[joint, 1, 3]
    for i in range(len(support)):
        if x * support[i, 0] + y * support[i, 1] + support[i, 2] > 0.0:
            return False
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        product = (
            frames[a, 0, 2] * frames[b, 0, 2] + frames[a, 1, 2] * frames[b, 1, 2] + frames[a, 2, 2] * frames[b, 2, 2]
        )
        if not ranges[i, 0] <= product <= ranges[i, 1]:
            return False
    return True


@inner
def _meets_constraints(rows: Floats, frames: Floats) -> bool:
    """Tell whether every constraint of the held loads, one for each row, is met within its tolerance."""
    for i in range(len(rows)):
        a = int(rows[i, 0])
        b = int(rows[i, 4])
        total = 0.0
        for k in range(3):
            apart = rows[i, 8] * frames[a, k, 3] - (rows[i, 5 + k] if b < 0 else rows[i, 8] * frames[b, k, 3])
            for j in range(3):
                apart += frames[a, k, j] * rows[i, 1 + j] - (0.0 if b < 0 else frames[b, k, j] * rows[i, 5 + j])
            total += apart * apart
        if total > rows[i, 9] * rows[i, 9]:
            return False
    return True


@inner
def _set_channels(limits: ValidityLimits, start: Floats, end: Floats, share: float, channels: Floats) -> None:
    """Write the channels of the posture at a share of the line from `start` to `end`.

    This is the compiled counterpart of `Coordinates.channels`.
    """
    for i in range(len(channels)):
        channels[i] = limits.offset[i]
    for entry in range(len(limits.values)):
        i = limits.entries[entry, 0]
        channels[limits.entries[entry, 1]] += limits.values[entry] * (start[i] + (end[i] - start[i]) * share)


@kernel
def free_steps(
    linkage: Linkage,
    limits: ValidityLimits,
    body: SphereTree,
    allowed_contacts: AllowedContacts,
    tree: TriangleTree,
    slack: float,
    scratch: tuple[Floats, Floats, Floats],
    start: Floats,
    end: Floats,
    steps: int,
    longest: int,
) -> int:
    """Return how many of `steps` equal steps from `start` to `end` are valid.

    The count is all of them, or some number that ends before the first invalid step. Where the body has room, one
    swept test clears a stride of up to `longest` steps, and balance is checked only at the stride's end.

    `scratch` is working memory: a vector of channels, two sets of frames, and an empty table of proximities.
    """
    channels, frames, no_slots = scratch
    if not _within_limits(limits, end):  # the limits are convex, so the steps between need no such check
        return 0
    done, stride, newer, hold_back, is_end_test = 0, 1, 0, 0, False
    while done < steps:
        stride = min(stride, steps - done)
        sweep = PoseSweep(frames[newer], frames[1 - newer], stride > 1 and not is_end_test)
        if not is_end_test:
            _set_channels(limits, start, end, (done + stride) / steps, channels)
            pose_one(linkage, channels, sweep.frames)
        is_clear = (
            _can_stand(limits, sweep.frames)
            and _meets_constraints(limits.hold_constraints, sweep.frames)
            and not hits_scenery(body, allowed_contacts, tree, sweep, 0.0, slack, no_slots)
            and not hits_itself(body, allowed_contacts, sweep, 0.0, slack, no_slots)
        )
        if is_clear and not is_end_test:
            done, newer, hold_back = done + stride, 1 - newer, hold_back - 1
            stride = stride if hold_back > 0 else min(2 * stride + 1, longest)
        elif sweep.is_move:
            is_end_test = True  # if the end pose is blocked too, there is no need to creep up to it
        elif is_clear:
            stride = stride // 2
            hold_back = STRIDES_BEFORE_GROWING
            is_end_test = False
        else:
            break
    return done
