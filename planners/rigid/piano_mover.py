"""The piano mover's problem: a way for a rigid shape, by any planner of `search`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import unless_refused
from ..geometry.rotations import length
from ..progress import Progress
from ..search.attractors import attractors
from ..search.connect import rrt_connect
from ..search.prm import prm
from ..search.query import Path, SearchSettings
from ..search.rrt import rrt
from ..search.sbl import sbl
from ..search.space import is_free
from .sampling import PoseSampler, scouted
from .space import RigidSpace

# Each with its step in reaches, and how many times the usual budget it gets.
PLANNERS: dict[str, tuple[Callable[..., Path], float, int]] = {
    "auto": (rrt_connect, 3.0, 1),
    "rrt": (rrt, 2.0, 3),
    "rrt_connect": (rrt_connect, 3.0, 1),
    "sbl": (sbl, 1.2, 4),
    "prm": (prm, 3.0, 1),
    "attractors": (attractors, 3.0, 1),
}
GLANCE = 128  # samples in which an easy problem is solved without a ball
BALL = 0.35  # of the shape's least side: the ball's radius


def search(
    space: RigidSpace,
    start: Floats,
    goals: Floats,
    planner: str,
    samples: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Waypoints. Raises `PlanError` when the samples run out."""
    if is_free(space, start, goals[0]):
        return np.array([start, goals[0]])
    (plan, step, share), sampler = PLANNERS[planner], PoseSampler(space, np.vstack([start, goals]))
    step = max(step * space.fit.reach, 0.08 * step * float(length(goals[0, :3] - start[:3])))

    def attempt(sampler: PoseSampler, budget: int) -> Floats:
        guided, settings = replace(space, sampler=sampler), SearchSettings(step, budget)
        return plan(guided, start, goals, seed=rng, settings=settings, progress=progress).waypoints

    if plan is not prm:  # which would build a roadmap for nothing
        with unless_refused():
            return attempt(sampler, GLANCE)
    sides = sampler.sides if space.bounds[1, 3] > 0 else sampler.sides[np.abs(space.fit.base[0, 2]) < 0.8]
    with unless_refused():
        radius = BALL * float(sides.min()) + space.fit.margin
        sampler = replace(sampler, spots=scouted(space, sampler.ends[:2], radius, 2 * samples, rng, progress))
    return attempt(sampler, share * samples)
