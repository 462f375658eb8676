"""The four searches over one library of clips, on the same routes, and how fast a whole walk on clips is keyed."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import bpy
import numpy as np
import scenes
from third_party import DATA, MISSING

from waypose import api
from waypose.planners.clips import walk
from waypose.planners.clips.choices import SEARCHES

LIBRARIES = {
    "CMU": ["cmu/16_[123]?_*walk*.bvh"],
    "ACCAD": ["accad/Male1_A1_*.bvh", "accad/Male1_B[1239]_*.bvh", "accad/Male1_B1[0-5]_*.bvh"],
}
ROUTES = 8
POSTS = 14
HALF = 9.0  # metres from the start to each goal


def timed(function: Callable[..., Any], log: list[tuple[float, Any]]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        began, result = time.perf_counter(), function(*arguments)
        log.append((time.perf_counter() - began, result))
        return result

    return call


def figures(armature: Any, clips: list[Path], goal: tuple[float, ...], search: str) -> list[float]:
    searches, walks = [], []
    with (
        patch.object(walk._ClipWalkPlanner, "_search", timed(walk._ClipWalkPlanner._search, searches)),
        patch.object(walk._ClipWalkPlanner, "_joined", timed(walk._ClipWalkPlanner._joined, walks)),
    ):
        began, take = time.perf_counter(), api.walk(armature, goal, clips=clips, search=search, frame=1)
        seconds, keys = time.perf_counter() - began, take.frame_end - take.frame_start
    api.clear(armature)
    graph_walks = walks[-1][1].graph_walks
    return [
        sum(spent for spent, _ in searches),
        max((graph_walk.miss for graph_walk in graph_walks), default=np.nan),
        sum(len(graph_walk.cuts) for graph_walk in graph_walks),
        sum(part.frame_end - part.frame_start for part in take.clips if part.clip) / keys,
        seconds / (keys / 30),
    ]


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not DATA.is_dir():
        yield MISSING
        return
    rng = np.random.default_rng(seed)
    scenes.new_file()
    scenes.box("Floor", (-20, -20, -0.1), (20, 20, 0))
    armature = scenes.character(rig)
    for point in rng.uniform(2.5, HALF - 1.5, POSTS) * np.exp(1j * rng.uniform(-np.pi, 0, POSTS)):
        scenes.box("Post", (point.real - 0.4, point.imag - 0.4, 0), (point.real + 0.4, point.imag + 0.4, 2))
    goals = [(p.real, p.imag, 0.0) for p in HALF * np.exp(-1j * np.pi * (np.arange(ROUTES) + 0.5) / ROUTES)]
    for name, patterns in LIBRARIES.items():
        clips = sorted(path for pattern in patterns for path in (DATA / "mocap").glob(pattern))
        figures(armature, clips, goals[0], "hubs")  # builds the graph and its hubs
        for search in SEARCHES[1:]:
            rows = np.array([figures(armature, clips, goal, search) for goal in goals])
            seconds, miss, cuts, share, ratio = np.nanmedian(rows, axis=0)
            yield (
                f"{name}, {search}: searched in {seconds:.2f} s, {miss:.2f} m off before warping, {cuts:.1f} "
                f"transitions, {share:.0%} clips (at least {rows[:, 3].min():.0%}); keyed in {ratio:.2f} of its "
                f"duration (at most {rows[:, 4].max():.2f})"
            )
    for part in (*armature.children, armature):
        bpy.data.objects.remove(part)
    rigify = scenes.rigify(full=True)
    ratios = [figures(rigify, clips, goal, "auto")[-1] for goal in goals[:4]][1:]
    yield f"{name} on Rigify: keyed in {np.median(ratios):.2f} of its duration"
