"""What each global planner is good for: the mean time to arrive in four scenes, and the time to plan."""

import time
from collections.abc import Iterator
from pathlib import Path

import discs
import numpy as np

from waypose.planners.crowd.agents import AgentFlow
from waypose.planners.crowd.areas import Area
from waypose.planners.crowd.choices import GLOBAL_PLANNERS
from waypose.planners.crowd.ground import CrowdGround
from waypose.planners.crowd.steering import SteeringSettings
from waypose.planners.crowd.tracks import TICK, Tracks

SEEDS = 3
TICKS = round(70 / TICK)
NOBODY = Tracks.none(0.0, TICKS)
SOUTH, NORTH = discs.area(-4, -9, 4, -4), discs.area(-4, 4, 4, 9)
Scene = tuple[CrowdGround, list[AgentFlow], Tracks]


def walled(*doors: tuple[float, float]) -> CrowdGround:
    edges = np.reshape([-12, *np.ravel(doors), 12], (-1, 2))
    return discs.ground_of([discs.floor(-12, -10, 12, 10), *(discs.block(a, -0.1, b, 0.1) for a, b in edges)])


def two_streams() -> Scene:
    return walled((-0.8, 0.8)), [AgentFlow(SOUTH, NORTH, 20), AgentFlow(NORTH, SOUTH, 20)], NOBODY


def a_queue_and_a_far_door() -> Scene:
    return walled((-0.4, 0.4), (7.5, 9.5)), [AgentFlow(SOUTH, NORTH, 70, leaves=True)], NOBODY


def a_van_parks_in_the_gate() -> Scene:
    """Return a scene in which a van blocks a gate from 2 s to 45 s, and a second gate is open."""
    along = np.interp(NOBODY.times, (0, 2, 45, 50), (-4, 0, 0, -12))
    places = np.array([[(x + part, -0.6, 0) for part in np.linspace(-1.6, 1.6, 9)] for x in along])
    van = Tracks(0.0, places, np.zeros(places.shape[:2]), np.full(9, 0.4))
    return walled((-1, 1), (5, 7)), [AgentFlow(SOUTH, NORTH, 30, leaves=True)], van


def many_goals() -> Scene:
    """Twelve flows cross a square through its middle, where twenty people stand about."""
    ring = [Area("a stall", np.array([9 * np.cos(a), 9 * np.sin(a), 0])) for a in np.arange(12) * np.pi / 6]
    spots = 1.0 * (np.indices((5, 4, 1)).reshape(3, -1).T - (2, 1.5, 0))
    idlers = Tracks(0.0, np.tile(spots, (TICKS, 1, 1)), np.zeros((TICKS, 20)), np.full(20, 0.3))
    flows = [AgentFlow(start, ring[(number + 6) % 12], 5, leaves=True) for number, start in enumerate(ring)]
    return discs.ground_of([discs.floor(-13, -13, 13, 13)]), flows, idlers


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for scene in (two_streams, a_queue_and_a_far_door, a_van_parks_in_the_gate, many_goals):
        (ground, flows, others), figures = scene(), []
        for routes in GLOBAL_PLANNERS:
            arrivals, spent = [], []
            for own in range(seed, seed + SEEDS):
                began = time.perf_counter()
                (simulation := discs.prepared(ground, flows, others, own, SteeringSettings(routes))).run()
                spent.append(time.perf_counter() - began)
                arrivals.extend(simulation.arrivals)
            late = f", {np.isinf(arrivals).sum()} never" * bool(np.isinf(arrivals).any())
            figures.append(f"{routes} {np.minimum(arrivals, TICKS * TICK).mean():.1f} s{late} (in {min(spent):.1f} s)")
        yield f"{scene.__name__.replace('_', ' ')}: {'; '.join(figures)}"
