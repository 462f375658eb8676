"""Check a pose that is held, while other things go on moving."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints, index_runs
from ..body.space import BodySpace
from ..geometry.world import Mover, World, overlap
from ..progress import Progress
from .motion import Motion
from .verify import Collision, first_collision


def passing_keys(mover: Mover, box: Floats) -> Ints:
    """Return the keys from which a mover moves, and may touch a (2, 3) box before the next key."""
    states = mover.states
    moving = (key for key in range(mover.last_change) if states[key] is not states[key + 1])
    return np.array([key for key in moving if overlap(mover.swept_bounds(key), box)], np.int64)


def start_pose_bounds(space: BodySpace) -> Floats:
    """Return the (2, 3) bounding box of a body in its start pose, with what it holds."""
    spheres, links, _ = space.body.spheres
    frames, radii = space.start_frames[links[:, 0]], spheres[:, 3:4]
    centres = np.einsum("nij,nj->ni", frames[..., :3], spheres[:, :3]) + frames[..., 3]
    return np.array([(centres - radii).min(axis=0), (centres + radii).max(axis=0)])


def first_hit(space: BodySpace, world: World, progress: Progress) -> Collision | None:
    """Return the first collision of a mover with a body that stays in a space's start pose, or None."""
    box, hits = start_pose_bounds(space), []
    for mover in world.movers:
        for run in index_runs(passing_keys(mover, box)):
            held = np.repeat(space.start_frames[None], len(run) + 1, axis=0)
            then = replace(world, movers=(mover,)).after(int(run[0]))
            if hit := first_collision(space, then, Motion(held, space.body.skeleton.parents, world.interval), progress):
                hits.append(replace(hit, time=hit.time + run[0] * world.interval))
                break
    return min(hits, key=lambda hit: hit.time, default=None)
