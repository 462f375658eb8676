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

from waypose.planners import Cancelled, PlanError, Progress
from waypose.planners.rigid import driving
from waypose.planners.rigid.car import Car
from waypose.planners.rigid.path_planner import RigidPathPlanner
from waypose.planners.rigid.problem import RigidProblem

RANGES = (3.0, 8.0, 20.0)


class Deadline(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.began = time.thread_time()

    def tick(self) -> None:
        if time.thread_time() > self.began + LIMIT:
            raise Cancelled


def ours(steering: str, planner: str, stage: RigidProblem, seed: int) -> Outcome:
    stage = replace(stage, query=replace(stage.query, steering=steering, planner=planner))
    car, rng, deadline = Car.of(stage, stage.space), np.random.default_rng(seed), Deadline()
    try:
        found = RigidPathPlanner(stage, 0, 10**6, rng, deadline).trajectory(car)
    except (PlanError, Cancelled):
        return Outcome(LIMIT)
    seconds, end = (
        time.thread_time() - deadline.began,
        car.simulate(car.states[0], car.subdivided(car.states[0], found.controls))[-1],
    )
    pieces = driving.shortened(car, driving.pieces_of(car, found.controls), 120, rng, Progress())
    return Outcome(seconds, True, np.linalg.norm(car.embed(end) - car.embed(car.states[1])), np.abs(pieces[:, 0]).sum())


def reeds_shepp(step: float, stage: RigidProblem, seed: int) -> Outcome:
    return rigid_peer.reeds_shepp(Car.of(stage, stage.space), step, PATIENCE * LIMIT)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    util.RNG.setSeed(seed + 1)
    for name, make in CARS.items():
        rng = np.random.default_rng(seed)
        stages = [make(rng) for _ in range(COUNT + TUNING)]
        ways = [(steering, "rrt_connect") for steering in ("closed_form", "controls", "primitives")]
        runners = {" ".join(way): partial(ours, *way) for way in (*ways, ("closed_form", "rrt"))}
        step = tuned(reeds_shepp, RANGES, stages[COUNT:])
        runners[f"OMPL Reeds-Shepp ({step})"] = partial(reeds_shepp, step)
        runners["OMPL control RRT"] = lambda stage, _: rigid_peer.controlled(Car.of(stage, stage.space), LIMIT)
        yield from (f"{name}: {line}" for line in race(runners, stages[:COUNT]))
