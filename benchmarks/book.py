"""A book is moved between crowded shelves many times, afresh and guided by attractors (Jiang and Kallmann, 2007).

Needs the book of the third-party data.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from shelves import moved, stood
from third_party import MISSING, load

from waypose import api
from waypose.planners.manipulation.path_planner import PathPlanner

LESSONS = 10  # moves before the clock starts
COUNT = 40  # moves that are timed
PLANNERS = ("rrt_connect", "auto", "attractors")
SHAKE = 0.03  # metres by which the book, and what stands beside it, differ from move to move
SLOTS = ((-0.2, -0.55, 0.91), (-0.05, -0.55, 1.27))


def run(planner: str, rig: Path | None, seed: int, stage: Any) -> np.ndarray:
    """Return, for each move that succeeds, the seconds of its searches and its keying time over its duration."""
    scenes.new_file()
    stage.floor(), stage.bookcase()
    rows = [
        scenes.box("Books", (x + left, -0.7, z), (x + left + 0.2, -0.42, z + 0.24))
        for x, _, z in SLOTS
        for left in (-0.36, 0.15)
    ]
    armature = scenes.character(rig)
    book = stood(stage, "book.obj", SLOTS[0], np.pi / 2)
    homes = [row.location.x for row in rows]
    rng, searches, found, search = np.random.default_rng(seed), [], [], PathPlanner.search

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        try:
            return search(*arguments)
        finally:
            searches.append(time.perf_counter() - began)

    for number in range(LESSONS + COUNT):
        api.clear(armature)
        for row, home in zip(rows, homes, strict=True):
            row.location.x = home + rng.uniform(-SHAKE, SHAKE)
        start, end = (np.add(SLOTS[(number + i) % 2], (rng.uniform(-SHAKE, SHAKE), 0, 0)) for i in (0, 1))
        book.location += stage.Vector(start - stage.base_of(book))
        scenes.update()
        searches.clear()
        try:
            PathPlanner.search = timed
            share = moved(armature, book, "R", tuple(end), planner=planner, seed=number)[2]
        except api.PlanError:
            continue
        finally:
            PathPlanner.search = search
        found += [(sum(searches), share)] * (number >= LESSONS)
    return np.array(found)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage")):
        yield MISSING
        return
    results = {planner: run(planner, rig, seed, modules[0]) for planner in PLANNERS}
    for planner, (seconds, shares) in ((planner, rows.T) for planner, rows in results.items()):
        gains = [average(results[PLANNERS[0]][:, 0]) / average(seconds) for average in (np.median, np.mean)]
        yield (
            f"{planner:11} {len(seconds)} of {COUNT} moved; searches take a median {1e3 * np.median(seconds):.0f} ms, "
            f"{gains[0]:.1f} times as fast as {PLANNERS[0]}, or {gains[1]:.1f} by the mean; "
            f"keyed in a median {np.median(shares):.2f} of its time"
        )
