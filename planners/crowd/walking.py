"""The best level of detail: a person's own footprints, gait and second stage along a track, verified."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..geometry.rotations import length
from ..locomotion.following import Follower
from ..locomotion.footprints import STARTING
from ..locomotion.gait import Gait
from ..locomotion.pelvis import Leash
from ..locomotion.performance import Strain, Walk, strain_of
from ..locomotion.reacting import react
from ..locomotion.start import Start
from ..motion.motion import Motion
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .figures import enlivened

ATTEMPTS, MOST_FAULTS = 3, 4
RECOVERY = 0.7  # seconds after a fault from which the next is sought


@dataclass(frozen=True, eq=False)
class Performance:
    walk: Walk
    faults: list[Collision]  # that are left


def walk_along(
    start: Start, leash: Leash, yaws: Floats, shown: range, rng: np.random.Generator, progress: Progress
) -> Performance:
    """Over some keys, of which only a range is shown, and so verified. A fault's footprints are shunned."""
    situation, shunned, tried = start.situation, list[Floats](), list[Performance]()
    follower = Follower(
        situation.world.static.tree, start.walker, start.outset, leash.places, yaws, situation.interval, shunned
    )
    for _ in range(ATTEMPTS):
        prints = replace(follower).footprints(progress)
        gait = Gait(follower.tree, start.walker, start.outset, prints, False, situation.interval, progress, leash)
        own, held = react(gait, start.space, progress), np.minimum(np.arange(shown.stop), gait.keys - 1)
        frames = enlivened(own[held], situation.body.skeleton, situation.interval, rng)
        motion = Motion(frames, situation.body.skeleton.parents, situation.interval)
        strain = strain_of(gait, own)
        faults = [strain] if strain and round(strain.time / motion.interval) in shown else []
        walk = Walk(motion, gait.travel()[held], prints, start.walker.speed, start)
        tried.append(Performance(walk, faults + collisions(walk, shown.start, progress)))
        of_legs = [hit for hit in tried[-1].faults if 0 < hit.joint < UPPER_BODY]
        if not of_legs or len(prints) == STARTING:
            break
        for hit in of_legs:
            index = min(int(np.searchsorted(prints.lands, hit.time / motion.interval)), len(prints) - 1)
            near = prints.points[max(index - 2, STARTING) : max(index, STARTING) + 1]
            shunned += list(near[np.argsort(length(near - hit.where))[: 2 if isinstance(hit, Strain) else 1]])
    return min(tried, key=lambda one: len(one.faults))


def collisions(walk: Walk, first: int, progress: Progress) -> list[Collision]:
    """The first few from a key on."""
    motion, start, found = walk.motion, walk.start, list[Collision]()
    while first < len(motion.frames) - 1 and len(found) < MOST_FAULTS:
        rest = replace(motion, frames=motion.frames[first:])
        if not (hit := first_collision(start.space, start.situation.world, rest, progress)):
            break
        found.append(replace(hit, time=hit.time + first * motion.interval))
        first += round((hit.time + RECOVERY) / motion.interval)
    return found
