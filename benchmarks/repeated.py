"""Similar reaches among obstacles that move between them: afresh, from a roadmap, and guided by attractors."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import queries
import scenes

from waypose import api
from waypose.planners import Progress
from waypose.planners.manipulation.memory import AttractorMemory, RoadmapMemory
from waypose.planners.manipulation.path_planner import PathPlanner
from waypose.planners.manipulation.path_query import PathQuery

LESSONS = 20  # tasks before the clock starts
COUNT = 150  # tasks that are timed
SHAKE = 0.03  # metres by which an obstacle may stand to either side of its place


def post() -> list[list[Any]]:
    scenes.bookcase()
    return [[scenes.box("Post", (0.1, -0.38, 0), (0.16, -0.32, 2))]]


def jars() -> list[list[Any]]:
    scenes.bookcase()
    return [
        [scenes.box("Jar", (x - 0.04, -0.52, top), (x + 0.04, -0.44, top + 0.24))]
        for top in (0.9, 1.26)
        for x in (-0.36, -0.09)
    ]


def bars() -> list[list[Any]]:
    scenes.bookcase()
    return [[scenes.box("Bar", (x - 0.015, -0.36, 0), (x + 0.015, -0.33, 2))] for x in (-0.4, -0.19, 0.02)]


DEEP = [{"R": ((-0.3, -0.7, top + 0.08), (-0.15, -0.62, top + 0.18))} for top in (0.9, 1.26)]
APART = [{"R": ((-0.34, -0.66, 1.0), (-0.26, -0.58, 1.1))}, {"R": ((-0.12, -0.66, 1.36), (-0.04, -0.58, 1.46))}]
# What furnishes the scene and gives the groups that move, and the places between which the hand goes.
SCENES: dict[str, tuple[Callable[[], list[list[Any]]], list[queries.Places]]] = {
    "between jars": (jars, DEEP),
    "through a 17 cm hatch": (
        lambda: [scenes.hatch(half=0.085)],
        [{}, {"R": ((-0.26, -0.72, 1.18), (-0.14, -0.62, 1.32))}],
    ),
    "between bars": (bars, APART),
    "open shelves": (post, DEEP),
}


def tasks(name: str, rig: Path | None, seed: int) -> Iterator[PathQuery]:
    (armature, groups), rng = queries.stage(SCENES[name][0], rig), np.random.default_rng(seed)
    homes = {obj: obj.location.x for group in groups for obj in group}
    while True:
        for group, shift in zip(groups, rng.uniform(-SHAKE, SHAKE, len(groups)), strict=True):
            for obj in group:
                obj.location.x = homes[obj] + shift
        scenes.update()
        if query := queries.draw(api.capture(armature), SCENES[name][1], rng):
            yield query


def run(path_planner: PathPlanner, query: PathQuery, seed: int) -> tuple[float, float, bool, bool]:
    """Return the seconds of a search and of learning from it, whether it found a path, and whether that is false."""
    search = partial(path_planner.search, query, queries.BUDGET, False, np.random.default_rng(seed), Progress())
    seconds, path = queries.timed(search)
    if path is None:
        return seconds, 0.0, False, False
    false = any(query.space.free_share(a, b) < 1 for a, b in pairwise(path.waypoints))
    return seconds, queries.teach(path_planner, query, path) if path_planner.planner != "auto" else 0.0, True, false


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for name in SCENES:
        supply, roadmap, attractors = tasks(name, rig, seed), RoadmapMemory(b""), AttractorMemory(b"")
        query = next(supply)
        building, _ = queries.timed(partial(roadmap.open, query.space, query.scenery, Progress()))
        path_planners = PathPlanner(), PathPlanner("prm", roadmap), PathPlanner("attractors", None, attractors)
        rows = [
            [run(path_planner, query, i) for path_planner in path_planners]
            for i, query in zip(range(LESSONS + COUNT), supply, strict=False)
        ]
        seconds, learning, solved, false = np.array(rows[LESSONS:]).T
        for i, path_planner in enumerate(path_planners):
            gains = [f"{average(seconds[0]) / average(seconds[i]):.1f}" for average in (np.median, np.mean)]
            yield (
                f"{name}: {path_planner.planner:10} {solved[i].sum():.0f} of {COUNT} solved, "
                f"{false[i].sum():.0f} not valid; "
                f"median {1e3 * np.median(seconds[i]):.1f} ms, {gains[0]} times as fast as afresh, or {gains[1]} "
                f"by the mean; learning {1e3 * learning[i].mean():.0f} ms a task"
            )
        saving, (data, postures) = queries.timed(partial(roadmap.packed, np.eye(4), Progress()))
        loading, _ = queries.timed(partial(RoadmapMemory(data).open, query.space, query.scenery, Progress()))
        yield (
            f"{name}: building {building:.1f} s; {postures} postures take {len(data) / 1e3:.0f} kB, and "
            f"{1e3 * (saving + loading):.0f} ms to read and write; attractors take "
            f"{len(attractors.packed(np.eye(4), Progress())[0]) / 1e3:.0f} kB"
        )
