"""The poses that SBL checks, beside the same planner checking each edge as it is made."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import queries

from waypose.planners import SearchSettings, sbl
from waypose.planners.manipulation.path_planner import PLANNERS
from waypose.planners.manipulation.path_query import PathQuery

COUNT = 50


def checks(query: PathQuery, seed: int, focused: bool, lazy: bool) -> int:
    space = query.focused() if focused else query.space
    settings = SearchSettings(PLANNERS["sbl"][1] if focused else 0.4, 20_000)
    with queries.counting(query) as counts:
        queries.timed(lambda: sbl(space, query.space.start, query.goals, seed=seed, settings=settings, lazy=lazy))
    return sum(counts)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for scene in queries.SCENES:
        path_queries = queries.in_scene(scene, rig, seed, COUNT)
        for label, focused in (("a reach's own samples", True), ("samples of the whole space", False)):
            lazy, eager = (
                np.median([checks(t, i, focused, lazy) for i, t in enumerate(path_queries)]) for lazy in (True, False)
            )
            yield f"{scene}, {label}: median {lazy:.0f} checks against {eager:.0f}, {eager / lazy:.1f} times fewer"
