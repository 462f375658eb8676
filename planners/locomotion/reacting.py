"""The second stage: the spine and the arms get out of the way of what the bounding volume let pass.

After Pettré, Laumond and Siméon (2003), each run of keys on which a chain touches something is given the slightest
change that frees it, which is eased in before and out after. The changes are ones that people make.
"""

from collections.abc import Iterator

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..between.course import watching
from ..body.bones import with_descendants
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .gait import Gait
from .upper_body import Reactions

DUCKS = np.linspace(0, 1, 13)[1:]
ARM_CHANGES = np.array(
    [  # degrees forward, outward, inward and of the elbow, and the share of the swing that is given up
        (0, 3, 0, 0, 0),
        (0, 0, 0, 0, 0.4),
        (0, 6, 0, 0, 0),
        (2, -2, 0, 0, 0.8),
        (0, 10, -4, 4, 0),
        (4, 1, 0, 0, 1),
        (2, 5, 0, 0, 1),
        (0, 16, -6, 6, 0.2),
        (12, -5, 22, 22, 0.9),  # in front of the thigh
        (-14, -4, 0, 25, 0.9),  # behind the hip
        (-6, -2, 8, 70, 0.9),  # the forearm raised
        (14, -6, 35, 60, 1),  # across the belly
        (0, 26, -10, 12, 0.4),
        (8, -4, 18, 108, 1),  # up against the chest
        (0, 40, -10, 20, 0.6),
    ]
)
HEADROOM, ARM_ROOM, SELF_ROOM = 0.035, 0.02, 0.008  # metres in an adult
DUCKING, TUCKING = 0.65, 0.45  # seconds in an adult that each takes


def react(gait: Gait, space: BodySpace, progress: Progress) -> Floats:
    """The gait's poses, with as few collisions above the legs as these changes can leave."""
    skeleton, reactions = space.body.skeleton, Reactions.none(gait.keys)
    frames, joints = gait.poses(reactions), np.arange(len(skeleton.names))
    trunk = np.isin(joints, [j for part in ("spine", "neck", "head", "clavicle") for j in skeleton.named(part)])
    chains = [(trunk, reactions.duck, DUCKS, HEADROOM, DUCKING)]
    for index, side in enumerate(SIDES):
        arm = with_descendants(joints == skeleton.index[f"upper_arm.{side}"], skeleton.parents)
        chains.append((arm, reactions.arms[:, index], ARM_CHANGES, ARM_ROOM, TUCKING))
    for chain, signal, changes, room, seconds in chains:
        watched, easing = watching(space, chain), max(round(seconds * gait.walker.tempo / gait.interval), 1)
        is_arm = chain is not trunk
        for first, last in _runs(_lack(watched, frames, room, is_arm) > 0.3 * room * space.size, 2 * easing):
            progress.tick()
            keys, best = (
                np.arange(max(first - 2 * easing, 0), min(last + 2 * easing + 1, gait.keys)),
                (np.inf, signal[:0]),
            )
            before = signal[keys].copy()
            for rank, change in enumerate([0 * changes[0], *changes]):
                low, high = first, last
                for _ in range(
                    3 if rank else 1
                ):  # it may run into the thing as it eases in, and must then do so earlier
                    weights = minimum_jerk(1 + np.minimum(keys - low, high - keys) / easing) * minimum_jerk(
                        keys / easing
                    )
                    signal[keys] = before + np.multiply.outer(weights, change)
                    lack = _lack(watched, gait.poses(reactions, keys), room, is_arm)
                    hit = keys[lack > 0.3 * room * space.size]
                    best = min(
                        best,
                        (_badness(lack, room * space.size) + 1e-4 * rank, signal[keys].copy()),
                        key=lambda option: option[0],
                    )
                    if not len(hit) or ((hit >= low) & (hit <= high)).any():
                        break
                    low, high = max(min(low, hit[0] - 1), first - easing), min(max(high, hit[-1] + 1), last + easing)
                if not len(hit):
                    break
            signal[keys] = best[1]
            frames[keys] = gait.poses(reactions, keys)
    return frames


def _lack(space: BodySpace, frames: Floats, room: float, of_itself: bool) -> Floats:
    """On each key, by how much the watched chain lacks its room. Touching the body counts as touching anything."""
    contacts, lack = space.contacts(frames[:, None], room, SELF_ROOM * of_itself), np.zeros(len(frames))
    short = contacts.ease - contacts.gap
    np.maximum.at(lack, contacts.pose, np.where(contacts.is_self, short * of_itself * room / SELF_ROOM, short))
    return lack


def _badness(lack: Floats, room: float) -> float:
    return float(20 * np.maximum(lack - room, 0).max() + np.maximum(lack - 0.3 * room, 0).mean())


def _runs(flags: Bools, gap: int) -> Iterator[tuple[int, int]]:
    """The first and last of each run of keys. Those with no more than a gap between them are one."""
    keys: Ints = np.flatnonzero(flags)
    for run in np.split(keys, np.flatnonzero(np.diff(keys) > gap) + 1) if len(keys) else ():
        yield int(run[0]), int(run[-1])
