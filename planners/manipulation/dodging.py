"""Get a movement past something that moves into its way: by waiting for that to pass, or by dodging it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..body.space import BodySpace
from ..editing.collision_fixer import ATTEMPTS, CollisionFixer
from ..editing.motion_in_scene import MotionInScene, Pin
from ..editing.penetration import penetrations
from ..errors import PlanError
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from .idle import plan_idle
from .planning_scene import PlanningScene

# Seconds. A person would rather wait a moment than dodge, and rather dodge than wait for long.
BRIEF, LONG = (0.25, 0.5, 0.75, 1.0), tuple(np.arange(1.5, 6.1, 0.5).tolist())
ARRIVING = 0.2  # for which the hands are held to their way at the end
LONGEST_DODGE = 0.8

WIDEST = 0.6  # metres in an adult across something that an arm may get round
ARMS = ("arm.L", "arm.R")


def waited(
    planning_scene: PlanningScene, space: BodySpace, motion: Motion, delays: Sequence[float], progress: Progress
) -> Motion | None:
    """A verified motion that first stands for one of some times. The one that is given must start from rest."""
    world, standing = planning_scene.world, replace(planning_scene, frames=motion.frames[0], at_rest=False)
    arrival = replace(motion, frames=motion.frames[-2:])
    for delay in (delay for delay in delays if delay < world.horizon + 0.5):
        keys = max(round(delay / planning_scene.interval), 1)
        if first_collision(space, world.after(keys + len(motion.frames) - 2), arrival, progress):
            continue  # it is quickly seen, and is the usual case
        if first_collision(space, world.after(keys), motion, progress) is None:
            try:
                frames = plan_idle(standing, keys, None, keys, progress).frames
            except PlanError:  # it is hit where it stands
                return None
            whole = replace(motion, frames=np.concatenate([frames[:-1], motion.frames]))
            if first_collision(space, world, whole, progress) is None:
                return whole
    return None


def dodged(
    planning_scene: PlanningScene,
    space: BodySpace,
    motion: Motion,
    sides: Sequence[str],
    rng: np.random.Generator,
    progress: Progress,
) -> Motion | None:
    """A verified motion with the same timing, whose busy hands end as they did."""
    last, movers = len(motion.frames) - 1, {mover.name for mover in planning_scene.world.movers}
    first, index = last - round(ARRIVING / planning_scene.interval), space.body.skeleton.index
    pins = tuple(Pin(index[f"hand.{side}"], first, last) for side in sides)
    clip = MotionInScene(
        space.body, planning_scene.limits, motion.frames, motion.interval, planning_scene.world, (), pins
    )
    # Only an arm dodges, and only what is soon gone. Anything else would be searched for at length, and in vain.
    for fault in penetrations(clip, 0, last, np.ones(len(clip.limbs), bool), progress):
        is_brief = fault.last < first and fault.last - fault.first < clip.keys_in(LONGEST_DODGE)
        if fault.obstacle in movers and not (is_brief and clip.limbs[fault.joint] in ARMS):
            return None
    ends, seed = (False, bool(sides)), int(rng.integers(2**31))
    frames, left = CollisionFixer(
        clip, seed, progress, ARMS, ends, lambda one: one.obstacle in movers, True, ATTEMPTS[:3]
    ).run()
    motion = replace(motion, frames=frames)
    return None if left or first_collision(space, planning_scene.world, motion, progress) else motion
