"""RRT-Connect."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..progress import Progress
from .space import Path, Space
from .tree import SearchTree

BATCH = 64  # samples are drawn and embedded together, which is much cheaper per sample
LEAST_ADVANCE = 0.1  # of a step; shorter edges only crowd the tree against an obstacle


@dataclass(frozen=True)
class SearchSettings:
    step: float = 0.5
    """The longest extension toward a sample, in the space's metric. Lower it for narrow passages."""
    samples: int = 5000
    """The budget. It counts work and not seconds, so a seed always gives the same answer."""


def rrt_connect(
    space: Space,
    start: Floats,
    goals: Floats,
    *,
    seed: int | np.random.Generator = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
) -> Path:
    """Find a path from `start` to any of `goals`, which is one configuration or a stack of them.

    One tree grows from the start and one from the goals. In turn, one takes a step toward a random sample and
    the other runs straight at the new node as far as it can (Kuffner and LaValle, "RRT-Connect: An Efficient
    Approach to Single-Query Path Planning", 2000). The path is jagged: pass it to `shortcut`.

    Raises `PlanError` if the start or every goal is invalid, or the budget runs out.
    """
    settings, progress, rng = settings or SearchSettings(), progress or Progress(), np.random.default_rng(seed)
    start, goals = np.asarray(start, float), np.atleast_2d(np.asarray(goals, float))
    if not space.is_valid(start):
        raise PlanError("start_blocked", "The start configuration is not valid.")
    usable = [i for i, goal in enumerate(goals) if space.is_valid(goal)]
    if not usable:
        raise PlanError("goal_blocked", "No goal configuration is valid.")
    for i in usable:
        if space.free_share(start, goals[i]) == 1:
            return Path(np.array([start, goals[i]]), i, 0)

    forward, backward = (SearchTree(roots, space.embed(roots)) for roots in (start[None], goals[usable]))
    for drawn in range(settings.samples):
        progress.tick()
        if drawn % BATCH == 0:
            samples = space.sample(rng, BATCH)
            points = space.embed(samples)
        grower, chaser = (forward, backward) if drawn % 2 else (backward, forward)
        new, _ = _extend(space, grower, samples[drawn % BATCH], points[drawn % BATCH], settings.step, settings.step)
        if new is None:
            continue
        met, arrived = _extend(space, chaser, grower.configurations[new], grower.points[new], math.inf, settings.step)
        if arrived and met is not None:
            first, second = (new, met) if grower is forward else (met, new)
            there, back = forward.branch(first)[::-1], backward.branch(second)
            waypoints = [forward.configurations[n] for n in there] + [backward.configurations[n] for n in back[1:]]
            return Path(np.array(waypoints), usable[back[-1]], drawn + 1)
    raise PlanError("out_of_budget", f"No path was found with {settings.samples} samples.")


def _extend(
    space: Space, tree: SearchTree, q: Floats, point: Floats, furthest: float, step: float
) -> tuple[int | None, bool]:
    """Grow from the nearest node toward `q`. Gives the new node, if there is one, and whether it is `q`."""
    near = tree.nearest(point)
    origin, distance = tree.configurations[near], math.dist(point.tolist(), tree.points[near].tolist())
    aim = q if distance <= furthest else origin + (q - origin) * (furthest / distance)
    share = space.free_share(origin, aim)
    if share == 1 and aim is q:
        return tree.add(q, point, near), True
    if share * min(distance, furthest) < LEAST_ADVANCE * step:
        return None, False
    # Stop short of an obstacle: a node that touches it can be left in few directions.
    stop = aim if share == 1 else origin + (aim - origin) * (0.8 * share)
    if share < 1 and not space.is_valid(stop):
        return None, False
    return tree.add(stop, space.embed(stop[None])[0], near), False
