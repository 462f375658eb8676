"""The piano mover's problem: find a path for a rigid shape, with any sampling planner of `search`."""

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
from .sampling import PoseSampler, guide_path
from .space import RigidSpace

# For each name: the planner, its step in bounding radii, and the factor on its budget of samples; tuned.
PLANNERS: dict[str, tuple[Callable[..., Path], float, int]] = {
    "auto": (rrt_connect, 3.0, 1),
    "rrt": (rrt, 2.0, 3),
    "rrt_connect": (rrt_connect, 3.0, 1),
    "sbl": (sbl, 1.2, 4),
    "prm": (prm, 3.0, 1),
    "attractors": (attractors, 3.0, 1),
}
QUICK_SAMPLES = 128  # in which an easy problem is solved, before a guide path is sought; tuned
BALL_SHARE = 0.35  # the radius of the ball that finds the guide path, over the shape's least side; tuned


def search(
    space: RigidSpace,
    start: Floats,
    goals: Floats,
    planner: str,
    samples: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Return the (n, 6) waypoints of a free path to one of the goals. Raise `PlanError` when the samples run out."""
    if is_free(space, start, goals[0]):
        return np.array([start, goals[0]])
    plan, step, share = PLANNERS[planner]
    sampler = PoseSampler(space, np.vstack([start, goals]))
    step = max(step * space.bounding_radius, 0.08 * step * float(length(goals[0, :3] - start[:3])))

    def attempt(sampler: PoseSampler, budget: int) -> Floats:
        guided = replace(space, sampler=sampler)
        settings = SearchSettings(step, budget)
        return plan(guided, start, goals, seed=rng, settings=settings, progress=progress).waypoints

    # A quick try would have PRM build a roadmap for nothing.
    if plan is not prm:
        with unless_refused():
            return attempt(sampler, QUICK_SAMPLES)
    sides = sampler.sides if space.bounds[1, 3] > 0 else sampler.sides[np.abs(space.tolerances.base[0, 2]) < 0.8]
    with unless_refused():
        radius = BALL_SHARE * float(sides.min()) + space.tolerances.margin
        sampler = replace(sampler, guide_points=guide_path(space, sampler.ends[:2], radius, 2 * samples, rng, progress))
    return attempt(sampler, share * samples)
