"""The time to a first path for our planners and for OMPL's, on the same searches. Draws output/planners.png."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import queries
from peer import Outcome, Peer, seed_with

from waypose.planners import Progress, shortcut
from waypose.planners.body import space as body_space
from waypose.planners.manipulation.memory import AttractorMemory, RoadmapMemory
from waypose.planners.manipulation.path_planner import SHORTCUTS, PathPlanner
from waypose.planners.manipulation.path_query import PathQuery

COUNT = 50  # searches in each scene
TUNING = 10  # further searches on which OMPL's settings are chosen
LIMIT = 1.0  # seconds, after which a search has failed
TUNING_LIMIT = 0.3  # the same while the settings are chosen
# The ranges, or BIT*'s batches, to choose from. RRTConnect gets the one that turns out best on the searches themselves.
RANGES = (0.4, 0.8, 1.6, 3.2)
TUNED = {"LBKPIECE1": (0.05, 0.1, 0.3), "BITstar": (30, 100, 300)}
UNSWEPT = "auto, no sweeps"
PLOT = Path(__file__).resolve().parents[1] / "output/planners.png"


def ours(path_planner: PathPlanner, query: PathQuery, seed: int) -> Outcome:
    """Run one search. Counting slows the kernel a little, so where nothing is learned a second run counts."""

    def search() -> tuple[float, Any]:
        rng = np.random.default_rng(seed)
        return queries.timed(partial(path_planner.search, query, queries.BUDGET, False, rng, Progress()))

    learns = bool(path_planner.roadmap or path_planner.attractors)
    first = None if learns else search()
    with queries.counting(query) as counts:
        counted = search()
    seconds, path = first or counted
    if path is None or seconds > LIMIT:
        return Outcome(seconds, sum(counts), None)
    if learns:
        queries.teach(path_planner, query, path)
    return Outcome(seconds, sum(counts), shortcut(query.space, path.waypoints, groups=query.groups, attempts=SHORTCUTS))


def unswept(query: PathQuery, seed: int) -> Outcome:
    """Run one search with every step of an edge checked by itself, as OMPL checks them."""
    usual, body_space.LONGEST_SWEEP = body_space.LONGEST_SWEEP, 1
    try:
        return ours(PathPlanner(), query, seed)
    finally:
        body_space.LONGEST_SWEEP = usual


def theirs(name: str, step: float, limit: float, query: PathQuery, seed: int) -> Outcome:
    return Peer(query).solve(name, step, limit)


def times(outcomes: list[Outcome]) -> np.ndarray:
    return np.array([np.inf if outcome.waypoints is None else outcome.seconds for outcome in outcomes])


def tuned(name: str, path_queries: list[PathQuery]) -> float:
    """Return the setting with the most successes, and then the least time."""

    def merit(step: float) -> tuple[int, float]:
        seconds = times([theirs(name, step, TUNING_LIMIT, query, 0) for query in path_queries])
        return np.isinf(seconds).sum(), np.median(seconds)

    return min(TUNED[name], key=merit)


def race(path_queries: list[PathQuery], spare: list[PathQuery]) -> dict[str, list[Outcome]]:
    """Run every planner on each search in turn, so that a change in the machine's speed affects all alike."""
    roadmap = RoadmapMemory(b"")
    roadmap.open(path_queries[0].space, path_queries[0].scenery, Progress())
    path_planners = [
        *map(PathPlanner, ("auto", "rrt", "sbl")),
        PathPlanner("prm", roadmap),
        PathPlanner("attractors", None, AttractorMemory(b"")),
    ]
    runners: dict[str, Callable[[PathQuery, int], Outcome]] = {
        path_planner.planner: partial(ours, path_planner) for path_planner in path_planners
    }
    runners[UNSWEPT] = unswept
    for name, step in [*(("RRTConnect", step) for step in RANGES), *((name, tuned(name, spare)) for name in TUNED)]:
        runners[f"OMPL {name} ({step})"] = partial(theirs, name, step, LIMIT)
    rows = []
    for seed, query in enumerate(path_queries):
        query.space.free_share(
            query.space.start, query.goals[0]
        )  # so that the first in turn does not find the cache cold
        rows.append({name: run(query, seed) for name, run in runners.items()})
    results = {name: [row[name] for row in rows] for name in runners}
    connects = sorted((name for name in results if "RRTConnect" in name), key=lambda n: np.median(times(results[n])))
    return {name: outcomes for name, outcomes in results.items() if name not in connects[1:]}


def report(path_queries: list[PathQuery], results: dict[str, list[Outcome]]) -> Iterator[str]:
    lengths = {
        name: np.array(
            [
                np.nan if o.waypoints is None else queries.length(t, o.waypoints)
                for t, o in zip(path_queries, outcomes, strict=True)
            ]
        )
        for name, outcomes in results.items()
    }
    for name, outcomes in results.items():
        seconds, solved = 1e3 * times(outcomes), np.isfinite(lengths[name])
        median, slow = np.percentile(seconds, [50, 95], method="inverted_cdf")
        checks, way = (
            np.median([o.checks for o in outcomes]),
            np.mean(lengths[name][solved]) if solved.any() else np.nan,
        )
        yield f"{name:24}{solved.sum():3} solved{median:7.1f} ms{slow:7.1f} at 95%{checks:7.0f} checks{way:5.2f} long"
    medians = {name: np.median(times(outcomes)) for name, outcomes in results.items()}
    best = min((name for name in results if name.startswith("OMPL")), key=medians.__getitem__)
    yield (
        f"auto is {medians[best] / medians['auto']:.1f} times as fast as {best}, "
        f"or {medians[best] / medians[UNSWEPT]:.1f} without sweeps, "
        f"and its paths are {np.nanmean(lengths['auto'] / lengths[best]):.2f} times as long"
    )


def plot(everything: dict[str, dict[str, list[Outcome]]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.3), layout="constrained")
    panels = figure.subplots(1, len(everything), sharey=True)
    for panel, (scene, results) in zip(panels, everything.items(), strict=True):
        for name, outcomes in results.items():
            if name != UNSWEPT:
                seconds, style = (
                    np.sort(np.minimum(times(outcomes), 10 * LIMIT)),
                    "--" if name.startswith("OMPL") else "-",
                )
                shares, width = np.linspace(0, 100, len(seconds) + 1), 2.8 if name == "auto" else 1.3
                panel.step(
                    1e3 * np.append(0, seconds), shares, style, where="post", lw=width, label=name.split(" (")[0]
                )
        panel.set(title=scene.capitalize(), xscale="log", xlim=(0.5, 1e3 * LIMIT), xlabel="Time to a first path (ms)")
        panel.grid(alpha=0.25)
    panels[0].set_ylabel("Solved (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=8, frameon=False)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=110)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    seed_with(seed)
    everything = {}
    for scene in queries.SCENES:
        path_queries = queries.in_scene(scene, rig, seed, COUNT + TUNING)
        everything[scene] = race(path_queries[:COUNT], path_queries[COUNT:])
        yield from (f"{scene}: {line}" for line in report(path_queries[:COUNT], everything[scene]))
    plot(everything)
