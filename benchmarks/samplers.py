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

COUNT, DRAWS = 50, 4000


class Sampled(RoadmapSpace):
    """A body's space, with the samples of a named sampler."""

    def __init__(self, trip: PathQuery, name: str, seed: int) -> None:
        super().__init__(trip.space)
        self._batches = SAMPLERS[name](RoadmapSpace(trip.space), np.random.default_rng(seed), ROADMAP_STEP / 2)
        self._supply = chain.from_iterable(self._batches)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.array(list(islice(self._supply, count)))


def roadmap_figures(name: str, trips: list[PathQuery]) -> tuple[float, ...]:
    """The share of valid samples, the seconds to build, the nodes' discomfort, and the share solved with no gap."""
    first, memory = trips[0], RoadmapMemory(b"", sampler=name)
    valid = np.mean([first.space.is_valid(q) for q in Sampled(first, name, 0).sample(None, DRAWS)])
    seconds, built = queries.timed(partial(memory.open, first.space, first.scenery, Progress()))
    router, rng = PathPlanner("prm", memory), np.random.default_rng(0)
    paths = [queries.timed(partial(router.search, trip, queries.BUDGET, False, rng, Progress()))[1] for trip in trips]
    discomfort = np.median(PostureCost(first.space, {}).cost(built.roadmap.nodes))
    return valid, seconds, discomfort, np.mean([path is not None and path.samples == 0 for path in paths])


def search_figures(name: str, trips: list[PathQuery]) -> tuple[float, float]:
    """RRT-Connect's successes and its median checks."""
    rows, settings = [], SearchSettings(ROADMAP_STEP, queries.BUDGET)
    for seed, trip in enumerate(trips):
        space = trip.focused() if name == "focused" else Sampled(trip, name, seed)
        with queries.counting(trip) as counts:
            path = queries.timed(
                partial(rrt_connect, space, trip.space.start, trip.goals, seed=seed, settings=settings)
            )[1]
        rows.append((path is not None, sum(counts)))
    return np.sum(rows, axis=0)[0], np.median(rows, axis=0)[1]


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    everything = {scene: queries.trips(scene, rig, seed, COUNT) for scene in queries.SCENES}
    for name in SAMPLERS:
        valid, seconds, discomfort, alone = np.mean([roadmap_figures(name, trips) for trips in everything.values()], 0)
        yield (
            f"{name}: {valid:.1%} of samples valid; a roadmap takes {seconds:.1f} s, has a discomfort of "
            f"{discomfort:.1f}, and answers {alone:.0%} of the searches by itself"
        )
    for scene, trips in everything.items():
        parts = [
            "{}: {:.0f} solved, {:.0f} checks".format(name, *search_figures(name, trips))
            for name in ("uniform", "coupled", "focused")
        ]
        yield f"RRT-Connect, {scene}: {'; '.join(parts)}"
