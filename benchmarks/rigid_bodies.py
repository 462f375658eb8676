"""The time to a first path for a rigid shape, for us and for OMPL."""

import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import rigid_peer
from ompl import util
from rigid_peer import Outcome
from rigid_scenes import RIGID

from waypose.planners import PlanError, Progress, shortcut
from waypose.planners.rigid import piano_mover
from waypose.planners.rigid.path_planner import SHORTCUTS
from waypose.planners.rigid.problem import RigidProblem
from waypose.planners.rigid.space import POSITION, ROTATION

COUNT = 50  # problems of each kind
LIMIT = 1.0  # seconds, after which a search has failed
PATIENCE = 2  # times that for OMPL, whose callbacks take most of it
RANGES = (1.0, 2.5, 6.0)  # the ranges from which OMPL gets its best
TUNING = 6  # further problems on which that range is chosen
SAMPLES = 1500  # after which ours begins anew, as a request does


def ours(planner: str, problem: RigidProblem, seed: int) -> Outcome:
    space, rng, began = problem.space, np.random.default_rng(seed), time.thread_time()
    while time.thread_time() < began + LIMIT:
        try:
            path = piano_mover.search(space, problem.start, problem.goals, planner, SAMPLES, rng, Progress())
        except PlanError:
            continue
        if (seconds := time.thread_time() - began) < LIMIT:
            path = shortcut(space, path, groups=(POSITION, ROTATION), attempts=SHORTCUTS)
            metres = np.linalg.norm(np.diff(space.embed(path), axis=0).reshape(-1, 2, 3), axis=2).sum()
            return Outcome(seconds, True, np.linalg.norm(space.embed(path[-1] - problem.goals), axis=1).min(), metres)
    return Outcome(LIMIT)


def theirs(step: float, problem: RigidProblem, seed: int) -> Outcome:
    return rigid_peer.rigid(problem.space, problem.start, problem.goals[0], step, PATIENCE * LIMIT)


def race(runners: dict[str, Callable[[RigidProblem, int], Outcome]], problems: list[RigidProblem]) -> Iterator[str]:
    """The planners take turns on each search. The first is the one that is compared.

    A failure counts with the time that it took, so where most fail the median is too low.
    """
    rows = [[run(problem, seed) for run in runners.values()] for seed, problem in enumerate(problems)]
    medians = {}
    for name, outcomes in zip(runners, zip(*rows, strict=True), strict=True):
        seconds, solved, errors, lengths = np.array(list(map(astuple, outcomes))).T
        medians[name], slow = 1e3 * np.percentile(seconds, [50, 95], method="inverted_cdf")
        error, length = (np.median(v[np.isfinite(v)]) if np.isfinite(v).any() else np.nan for v in (errors, lengths))
        times = f"{medians[name]:8.1f} ms{slow:8.1f} at 95%"
        yield f"{name:26}{solved.sum():3.0f} solved{times}, {error:8.1e} m off,{length:5.1f} m long"
    own = next(iter(medians))
    for name in (name for name in medians if name.startswith("OMPL")):
        yield f"{own} is {medians[name] / medians[own]:.1f} times as fast as {name}"


def tuned(run: Callable[..., Outcome], steps: tuple[float, ...], spare: list[RigidProblem]) -> float:
    """Return the range that takes the least time on some other problems."""
    return min(steps, key=lambda step: np.log([max(run(step, problem, 0).seconds, 1e-5) for problem in spare]).mean())


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    util.RNG.setSeed(seed + 1)
    for name, make in RIGID.items():
        rng = np.random.default_rng(seed)
        problems = [make(rng) for _ in range(COUNT + TUNING)]
        step = tuned(theirs, RANGES, problems[COUNT:])
        runners = {planner: partial(ours, planner) for planner in ("auto", "sbl")}
        runners[f"OMPL RRTConnect ({step})"] = partial(theirs, step)
        yield from (f"{name}: {line}" for line in race(runners, problems[:COUNT]))
