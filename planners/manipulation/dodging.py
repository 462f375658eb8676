"""Get a movement past a moving obstacle, either by waiting for it to pass or by dodging it.

A person would rather wait a moment than dodge, and rather dodge than wait for long.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..body.contacts import Contact
from ..body.space import BodySpace
from ..editing.collision_fixer import ATTEMPTS, CollisionFixer
from ..editing.motion_in_scene import MotionInScene
from ..editing.penetration import penetrations
from ..errors import PlanError
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from .idle import plan_idle
from .planning_scene import PlanningScene

SHORT_WAITS = (0.25, 0.5, 0.75, 1.0)  # seconds, tried before a dodge (tuned)
LONG_WAITS = tuple(np.arange(1.5, 6.1, 0.5).tolist())  # seconds, tried after a dodge (tuned)
ARRIVAL_TIME = 0.2  # seconds at the end in which the hands keep to their planned path (tuned)
MAX_DODGE_TIME = 0.8  # seconds that a collision may last and still be dodged (tuned)

MAX_DODGED_WIDTH = 0.6  # metres in an adult across an obstacle that an arm may get round (tuned)
ARMS = ("arm.L", "arm.R")  # the limbs that may dodge


def after_waiting(
    planning_scene: PlanningScene, space: BodySpace, motion: Motion, delays: Sequence[float], progress: Progress
) -> Motion | None:
    """Return `motion` after the first of `delays`, in seconds, that makes it free of collisions, or else None.

    The motion must start from rest. The character stands idle while it waits.
    """
    world = planning_scene.world
    standing = replace(planning_scene, frames=motion.frames[0], at_rest=False)
    arrival = motion.part(len(motion.frames) - 2)
    for delay in (delay for delay in delays if delay < world.horizon + 0.5):
        keys = max(round(delay / planning_scene.interval), 1)
        if first_collision(space, world.after(keys + len(motion.frames) - 2), arrival, progress):
            # A collision on arrival is the usual case, and is quick to test.
            continue
        if first_collision(space, world.after(keys), motion, progress) is None:
            try:
                waiting = plan_idle(standing, keys, None, keys, progress)
            # The character is hit where it stands.
            except PlanError:
                return None
            whole = waiting.then(motion)
            if first_collision(space, world, whole, progress) is None:
                return whole
    return None


def with_dodge(
    planning_scene: PlanningScene,
    space: BodySpace,
    motion: Motion,
    sides: Sequence[str],
    rng: np.random.Generator,
    progress: Progress,
) -> Motion | None:
    """Return `motion` with its arms bent round the movers, or None if that fails.

    The timing stays the same, and the hands of `sides` arrive as they did.
    """
    last = len(motion.frames) - 1
    movers = {mover.name for mover in planning_scene.world.movers}
    first = last - round(ARRIVAL_TIME / planning_scene.interval)
    index = space.body.skeleton.index
    pins = tuple(Contact(index[f"hand.{side}"], first, last) for side in sides)
    in_scene = MotionInScene(
        space.body, planning_scene.limits, motion.frames, motion.interval, planning_scene.world, (), pins
    )
    # Only an arm dodges, and only what is soon gone. Anything else would be searched for at length, and in vain.
    for fault in penetrations(in_scene, 0, last, np.ones(len(in_scene.limbs), bool), progress):
        is_brief = fault.last < first and fault.last - fault.first < in_scene.keys_in(MAX_DODGE_TIME)
        if fault.obstacle in movers and not (is_brief and in_scene.limbs[fault.joint] in ARMS):
            return None
    ends = (False, bool(sides))
    seed = int(rng.integers(2**31))
    fixer = CollisionFixer(in_scene, seed, progress, ARMS, ends, lambda one: one.obstacle in movers, True, ATTEMPTS[:3])
    frames, unresolved = fixer.run()
    motion = replace(motion, frames=frames)
    return None if unresolved or first_collision(space, planning_scene.world, motion, progress) else motion
