"""What each way of sampling gives: valid postures, a roadmap that answers by itself, and a quick search."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import queries

from waypose.planners import Progress, SearchSettings, rrt_connect
from waypose.planners.body.posture_cost import PostureCost
from waypose.planners.manipulation.dynamic_roadmap import ROADMAP_STEP, RoadmapSpace
from waypose.planners.manipulation.memory import RoadmapMemory
from waypose.planners.manipulation.path_planner import PathPlanner
from waypose.planners.manipulation.path_query import PathQuery
from waypose.planners.search.samplers import SAMPLERS

COUNT = 50  # searches in each scene
DRAWS = 4000  # samples from which the valid share is found


class Sampled(RoadmapSpace):
    """A body's space, with the samples of a named sampler."""

    def __init__(self, query: PathQuery, name: str, seed: int) -> None:
        super().__init__(query.space)
        self._batches = SAMPLERS[name](RoadmapSpace(query.space), np.random.default_rng(seed), ROADMAP_STEP / 2)
        self._supply = chain.from_iterable(self._batches)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.array(list(islice(self._supply, count)))


def roadmap_figures(name: str, path_queries: list[PathQuery]) -> tuple[float, ...]:
    """Return the valid share of samples, the seconds to build, the nodes' cost, and the share solved unaided."""
    first, memory = path_queries[0], RoadmapMemory(b"", sampler=name)
    valid = np.mean([first.space.is_valid(q) for q in Sampled(first, name, 0).sample(None, DRAWS)])
    seconds, built = queries.timed(partial(memory.open, first.space, first.scenery, Progress()))
    path_planner, rng = PathPlanner("prm", memory), np.random.default_rng(0)
    paths = [
        queries.timed(partial(path_planner.search, query, queries.BUDGET, False, rng, Progress()))[1]
        for query in path_queries
    ]
    discomfort = np.median(PostureCost(first.space, {}).cost(built.roadmap.nodes))
    return valid, seconds, discomfort, np.mean([path is not None and path.samples == 0 for path in paths])


def search_figures(name: str, path_queries: list[PathQuery]) -> tuple[float, float]:
    """Return RRT-Connect's successes and its median number of checks."""
    rows, settings = [], SearchSettings(ROADMAP_STEP, queries.BUDGET)
    for seed, query in enumerate(path_queries):
        space = query.focused() if name == "focused" else Sampled(query, name, seed)
        with queries.counting(query) as counts:
            path = queries.timed(
                partial(rrt_connect, space, query.space.start, query.goals, seed=seed, settings=settings)
            )[1]
        rows.append((path is not None, sum(counts)))
    return np.sum(rows, axis=0)[0], np.median(rows, axis=0)[1]


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    everything = {scene: queries.in_scene(scene, rig, seed, COUNT) for scene in queries.SCENES}
    for name in SAMPLERS:
        valid, seconds, discomfort, alone = np.mean(
            [roadmap_figures(name, path_queries) for path_queries in everything.values()], 0
        )
        yield (
            f"{name}: {valid:.1%} of samples valid; a roadmap takes {seconds:.1f} s, has a discomfort of "
            f"{discomfort:.1f}, and answers {alone:.0%} of the searches by itself"
        )
    for scene, path_queries in everything.items():
        parts = [
            "{}: {:.0f} solved, {:.0f} checks".format(name, *search_figures(name, path_queries))
            for name in ("uniform", "coupled", "focused")
        ]
        yield f"RRT-Connect, {scene}: {'; '.join(parts)}"
