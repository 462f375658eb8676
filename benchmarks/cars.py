"""The time to a car's first trajectory: for each way of steering, with one tree and two, and for OMPL."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rigid_peer
from ompl import util
from rigid_bodies import COUNT, LIMIT, PATIENCE, TUNING, race, tuned
from rigid_peer import Outcome
from rigid_scenes import CARS

from waypose.planners import PlanError, Progress
from waypose.planners.errors import Cancelled
from waypose.planners.rigid import driving
from waypose.planners.rigid.car import Car
from waypose.planners.rigid.path_planner import FIRST_CAR_SHORTCUTS, RigidPathPlanner
from waypose.planners.rigid.problem import RigidProblem

RANGES = (3.0, 8.0, 20.0)  # metres: the ranges from which OMPL gets its best


class Deadline(Progress):
    """A progress object that cancels a search once it has used `LIMIT` seconds of processor time."""

    def __init__(self) -> None:
        super().__init__()
        self.began = time.thread_time()

    def tick(self) -> None:
        if time.thread_time() > self.began + LIMIT:
            raise Cancelled


def ours(steering: str, planner: str, problem: RigidProblem, seed: int) -> Outcome:
    problem = replace(problem, query=replace(problem.query, steering=steering, planner=planner))
    car, rng, deadline = Car.of(problem, problem.space), np.random.default_rng(seed), Deadline()
    try:
        found = RigidPathPlanner(problem, 0, 10**6, rng, deadline).trajectory(car)
    except (PlanError, Cancelled):
        return Outcome(LIMIT)
    seconds = time.thread_time() - deadline.began
    end = car.simulate(car.states[0], car.subdivided(car.states[0], found.controls))[-1]
    pieces = driving.shortened(car, driving.pieces_of(car, found.controls), FIRST_CAR_SHORTCUTS, rng, Progress())
    return Outcome(seconds, True, np.linalg.norm(car.embed(end) - car.embed(car.states[1])), np.abs(pieces[:, 0]).sum())


def reeds_shepp(step: float, problem: RigidProblem, seed: int) -> Outcome:
    return rigid_peer.reeds_shepp(Car.of(problem, problem.space), step, PATIENCE * LIMIT)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    util.RNG.setSeed(seed + 1)
    for name, make in CARS.items():
        rng = np.random.default_rng(seed)
        problems = [make(rng) for _ in range(COUNT + TUNING)]
        ways = [(steering, "rrt_connect") for steering in ("closed_form", "controls", "primitives")]
        runners = {" ".join(way): partial(ours, *way) for way in (*ways, ("closed_form", "rrt"))}
        step = tuned(reeds_shepp, RANGES, problems[COUNT:])
        runners[f"OMPL Reeds-Shepp ({step})"] = partial(reeds_shepp, step)
        runners["OMPL control RRT"] = lambda problem, _: rigid_peer.controlled(Car.of(problem, problem.space), LIMIT)
        yield from (f"{name}: {line}" for line in race(runners, problems[:COUNT]))
