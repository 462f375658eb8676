"""The kernel that checks a whole edge of the body's space: limits, leg strain, balance, holds and collisions."""

from typing import NamedTuple

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.tree import TriangleTree
from .collision import AllowedContacts, PoseSweep, hits_itself, hits_scenery
from .coordinates import START_BLEND
from .kinematics import Linkage, pose_one
from .sphere_tree import SphereTree

ROUNDING = 1e-7
WARY = 3  # strides that are taken after a sweep has failed, before a longer one is tried


class ValidityLimits(NamedTuple):
    """The arrays of `Coordinates` and `Balance`, and the limits of the legs, whose angles are not coordinates."""

    entries: Ints  # (n, 2): the coordinate and the channel of each entry of the matrix that is not zero
    values: Floats
    offset: Floats
    base_motion: Floats
    bounds: Floats
    ellipse_axes: Ints
    ellipses: Floats
    masses: Floats
    support: Floats
    strained: Ints  # (n, 2): pairs of joints
    strain: Floats  # (n, 2): the least and the greatest product of their z axes
    ties: Floats  # as `load.ties` gives them


@inner
def _within_limits(rules: ValidityLimits, q: Floats) -> bool:
    bounds, axes, ellipses = rules.bounds, rules.ellipse_axes, rules.ellipses
    for i in range(len(q)):
        if not bounds[0, i] - ROUNDING <= q[i] <= bounds[1, i] + ROUNDING:
            return False
    for i in range(len(axes)):
        x, y = (
            (q[axes[i, 0]] - ellipses[i, 0]) / ellipses[i, 2],
            (q[axes[i, 1]] - ellipses[i, 1]) / ellipses[i, 3],
        )
        if x * x + y * y > 1 + ROUNDING:
            return False
    return True


@inner
def _can_stand(rules: ValidityLimits, frames: Floats) -> bool:
    masses, support, strained, strain = rules.masses, rules.support, rules.strained, rules.strain
    x, y = 0.0, 0.0
    for joint in range(len(masses)):
        x, y = x + masses[joint] * frames[joint, 0, 3], y + masses[joint] * frames[joint, 1, 3]
    for i in range(len(support)):
        if x * support[i, 0] + y * support[i, 1] + support[i, 2] > 0.0:
            return False
    for i in range(len(strained)):
        a, b = strained[i, 0], strained[i, 1]
        product = (
            frames[a, 0, 2] * frames[b, 0, 2] + frames[a, 1, 2] * frames[b, 1, 2] + frames[a, 2, 2] * frames[b, 2, 2]
        )
        if not strain[i, 0] <= product <= strain[i, 1]:
            return False
    return True


@inner
def _holds(ties: Floats, frames: Floats) -> bool:
    for i in range(len(ties)):
        a, b, total = int(ties[i, 0]), int(ties[i, 4]), 0.0
        for k in range(3):
            apart = ties[i, 8] * frames[a, k, 3] - (ties[i, 5 + k] if b < 0 else ties[i, 8] * frames[b, k, 3])
            for j in range(3):
                apart += frames[a, k, j] * ties[i, 1 + j] - (0.0 if b < 0 else frames[b, k, j] * ties[i, 5 + j])
            total += apart * apart
        if total > ties[i, 9] * ties[i, 9]:
            return False
    return True


@inner
def _set_channels(rules: ValidityLimits, start: Floats, end: Floats, share: float, channels: Floats) -> None:
    """As `Coordinates.channels` does, some way along a line."""
    base_motion = rules.base_motion
    for i in range(len(channels)):
        channels[i] = rules.offset[i]
    for entry in range(len(rules.values)):
        i = rules.entries[entry, 0]
        channels[rules.entries[entry, 1]] += rules.values[entry] * (start[i] + (end[i] - start[i]) * share)
    if len(base_motion):
        place = (1 - start[START_BLEND] - (end[START_BLEND] - start[START_BLEND]) * share) * (len(base_motion) - 1)
        first = max(0, min(int(place), len(base_motion) - 2))
        for i in range(len(channels)):
            channels[i] += base_motion[first, i] + (place - first) * (base_motion[first + 1, i] - base_motion[first, i])


@kernel
def free_steps(
    linkage: Linkage,
    rules: ValidityLimits,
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
    """How many of the equal steps from `start` to `end` are valid: all, or those up to near the first that is not.

    Where the body has room, one swept test clears up to `longest` steps, and balance is checked at their end.
    `scratch` is room for the channels and two sets of frames, and an empty table of contacts.
    """
    channels, frames, no_slots = scratch
    if not _within_limits(rules, end):  # the limits are convex, so the steps between need no such check
        return 0
    done, stride, newer, wary, is_probe = 0, 1, 0, 0, False
    while done < steps:
        stride = min(stride, steps - done)
        sweep = PoseSweep(frames[newer], frames[1 - newer], stride > 1 and not is_probe)
        if not is_probe:
            _set_channels(rules, start, end, (done + stride) / steps, channels)
            pose_one(linkage, channels, sweep.frames)
        is_clear = (
            _can_stand(rules, sweep.frames)
            and _holds(rules.ties, sweep.frames)
            and not hits_scenery(body, allowed_contacts, tree, sweep, 0.0, slack, no_slots)
            and not hits_itself(body, allowed_contacts, sweep, 0.0, slack, no_slots)
        )
        if is_clear and not is_probe:
            done, newer, wary = done + stride, 1 - newer, wary - 1
            stride = stride if wary > 0 else min(2 * stride + 1, longest)
        elif sweep.is_move:
            is_probe = True  # if the pose at its end is blocked too, there is no need to creep up to that
        elif is_clear:
            stride, wary, is_probe = stride // 2, WARY, False
        else:
            break
    return done
