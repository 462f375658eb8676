"""Keep a walker alive while it waits between two steps, for its time to set out or for something to pass."""

from dataclasses import replace

import numpy as np

from ..body.kinematics import UPPER_BODY
from ..geometry import rotations
from ..manipulation.idle_layer import with_idle_motion
from ..motion.motion import Motion
from ..motion.timing import minimum_jerk
from ..motion.verify import first_collision
from ..progress import Progress
from .footprints import INITIAL_FOOTPRINTS
from .synthesis import Walk, first_collision_if_stiff

MIN_WAIT = 2.0  # seconds in an adult with both feet down, from which the walker idles (tuned)
FADE_TIME = 0.6  # seconds in an adult before the next step, in which its glances end (tuned)


def with_idle_waits(walk: Walk, seed: int, progress: Progress) -> Walk:
    """Return a walk that glances about and shifts its weight in each long wait, unless that collides."""
    start, footprints, motion = walk.start, walk.footprints, walk.motion
    per_second = start.walker.time_scale / motion.interval
    for index in range(INITIAL_FOOTPRINTS, len(footprints)):
        first, last = start.prelude + int(footprints.lands[index - 1]), start.prelude + int(footprints.lifts[index])
        if last - first < MIN_WAIT * per_second or last >= len(motion.frames):
            continue
        still = motion.part(first, last)
        rng = np.random.default_rng([seed, index])
        frames = with_idle_motion(still.frames, start.space.body.skeleton, motion.interval, rng)
        idle = _faded_out(replace(still, frames=frames), still, FADE_TIME * per_second)
        world = start.planning_scene.world.after(first - start.prelude)
        if not any(check(start.space, world, idle, progress) for check in (first_collision, first_collision_if_stiff)):
            motion = replace(
                motion, frames=np.concatenate([motion.frames[:first], idle.frames, motion.frames[last + 1 :]])
            )
    return replace(walk, motion=motion)


def _faded_out(idle: Motion, still: Motion, keys: float) -> Motion:
    """Return an idle motion whose upper body goes back to the still one over the last keys. Its legs do so anyway."""
    local, wanted = idle.local(), still.local()[:, UPPER_BODY:, :, :3]
    own = local[:, UPPER_BODY:, :, :3]
    weights = minimum_jerk(1 - np.arange(len(local))[::-1] / keys)[:, None, None]
    own[:] = own @ rotations.from_vector(weights * rotations.to_vector(rotations.transposed(own) @ wanted))
    return replace(idle, frames=Motion.from_local(local, idle.parents, idle.interval).frames)
