"""How the time and memory of a first walk, graph and all, grow with its distance and with the floor's area."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import scenes

from waypose import api
from waypose.planners.navigation import graph

REPEATS = 3


def ground(half: float) -> None:
    scenes.mesh("Ground", [(-half, -half, 0), (half, -half, 0), (half, half, 0), (-half, half, 0)], [range(4)])


def posts(side: float) -> None:
    """Build one post for every 16 m² of a square that has the character in a corner."""
    for x, y in np.ndindex(*[round(side / 4)] * 2):
        scenes.box("Post", (4 * x + 1, -4 * y - 2.3, 0), (4 * x + 1.3, -4 * y - 2, 2.5))


def distance(metres: float) -> tuple[float, ...]:
    ground(200), posts(metres)
    return (0.7 * metres, -0.7 * metres, 0)


def area(square_metres: float) -> tuple[float, ...]:
    """Build the worst case, in which the goal is cut off and both halves must be searched, and return the goal."""
    half = square_metres**0.5 / 2
    ground(half), scenes.box("Wall", (-half, -2.1, 0), (half, -2, 2.5))
    return (0, -4, 0)


def room(half: float) -> tuple[float, ...]:
    """Build a room 8 m square with a partition to walk round, and return the goal."""
    ground(half), scenes.box("Partition", (-4, -1.6, 0), (2, -1.5, 2.5))
    for low, high in (((-4, -4), (4, -3.9)), ((-4, 3.9), (4, 4)), ((-4, -4), (-3.9, 4)), ((3.9, -4), (4, 4))):
        scenes.box("Wall", (*low, 0), (*high, 2.5))
    return (-2, -3, 0)


def cost(rig: Path | None, seed: int, build: Callable[[float], tuple[float, ...]], amount: float) -> np.ndarray:
    """Return a first walk's seconds, and the peak of what Python and numpy allocate, in megabytes."""
    scenes.new_file()
    armature, goal, times = scenes.character(rig), build(amount), []
    for repeat in range(REPEATS + 2):
        api.clear(armature), graph.clear_cache()
        if repeat > REPEATS:
            tracemalloc.start()
        began = time.perf_counter()
        with suppress(api.PlanError if build is area else ()):
            api.walk(armature, goal, seed=seed, frame=1)
        times.append(time.perf_counter() - began)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return np.array([np.median(times[1:-1]), peak])


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for name, build, small, large in (
        ("10 m and 100 m", distance, 10, 100),
        ("a refusal on 400 m² and on 4,000 m²", area, 400, 4000),
        ("an 8 m room alone and on a 1 km plane", room, 4, 500),
    ):
        first, second = cost(rig, seed, build, small), cost(rig, seed, build, large)
        yield (
            f"{name}: {first[0]:.2f} s and {second[0]:.2f} s, {second[0] / first[0]:.1f}x; "
            f"{first[1]:.0f} MB and {second[1]:.0f} MB, {second[1] / first[1]:.1f}x"
        )
