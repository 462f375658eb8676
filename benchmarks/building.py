"""Walks in a furnished two-storey flat: how soon they are keyed, and how many random ones succeed.

Needs the acceptance cases beside the repository, for their building and for their independent measures.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from third_party import MISSING, load

from waypose import api
from waypose.planners.navigation import graph, tiles

PAIRS = 100
STOREYS = (0.0, 3.1)
ENDS = ((1.4, -3.0, 0.0), (2.9, -13.5, 3.1))
# One of the two flats, as boxes seen from above: its ground floor, and its upper one.
FLAT = (((0.4, -7.4, 8.4, -0.4), (0.4, -9.7, 4.0, -7.4)), ((0.4, -17.4, 4.1, -0.4),))
ROOM = 0.3  # metres round a standing spot that are free, from the ankles to the top of the head


def standing_spot(surface: Any, rng: np.random.Generator, storey: int) -> tuple[float, ...]:
    """Return a random spot on a storey's floor with room to stand, by Blender's own ray casts."""
    while True:
        x, y = rng.uniform((0.4, -17.4), (8.4, -0.4))
        ground = surface.ray_cast((x, y, STOREYS[storey] + 1.9), (0, 0, -1))[0]
        is_in = any(left < x < right and low < y < high for left, low, right, high in FLAT[storey])
        if not (is_in and ground and abs(ground.z - STOREYS[storey]) < 0.05):
            continue
        if not any(surface.find_nearest((x, y, ground.z + z), ROOM)[0] for z in np.arange(ROOM + 0.03, 1.7, 0.1)):
            return tuple(ground)


def latency(rig: Path | None, stage: Any) -> Iterator[str]:
    for name, make, count in (
        ("plain rig", lambda: scenes.character(rig), 8),
        ("Rigify", lambda: scenes.rigify(full=True), 2),
    ):
        scenes.new_file()
        house, armature = stage.duplex(), make()
        start, goal = (stage.ground_at(house, *end) for end in ENDS)
        stage.top(armature).location += stage.Vector(start)
        graph.clear_cache()
        built, build = [], tiles.build_tile

        def timed(*arguments: Any, built: list[float] = built, build: Any = build) -> Any:
            began, tile = time.perf_counter(), build(*arguments)
            built.append(time.perf_counter() - began)
            return tile

        graph.build_tile, rows = timed, []
        for seed in range(count):
            api.clear(armature)
            began, take = time.perf_counter(), api.walk(armature, goal, seed=seed, frame=1)
            rows.append((time.perf_counter() - began, (take.frame_end - take.frame_start) / 30))
        graph.build_tile = build
        taken, played = np.median(rows[1:], axis=0)
        yield f"{name}: a walk of {played:.1f} s is keyed in {taken:.2f} s, {taken / played:.3f} of it"
        yield f"{name}: its graph took {sum(built):.1f} s, {sum(built) / played:.2f} of it"


def random_pairs(rig: Path | None, seed: int, stage: Any, limits: Any) -> Iterator[str]:
    scenes.new_file()
    house, body = stage.duplex(), stage.character(rig.name if rig else stage.DEFAULT_RIG)
    surface, rng, solved, false, shares = stage.scenery(house), np.random.default_rng(seed), 0, 0, []
    for pair in range(PAIRS):
        storey = int(rng.integers(2))
        start, goal = standing_spot(surface, rng, storey), standing_spot(surface, rng, (storey + (pair % 3 == 0)) % 2)
        api.clear(body.armature)
        stage.place(body, start, turn := rng.uniform(0, 360))
        case, began = f"pair {pair}, {np.round(start, 2)} at {turn:.0f}° to {np.round(goal, 2)}", time.perf_counter()
        try:
            take = api.walk(body.armature, goal, seed=pair, frame=1)
        except api.PlanError as refusal:
            yield f"{case}: {refusal}"
            continue
        shares.append((time.perf_counter() - began) * 30 / (take.frame_end - take.frame_start))
        figures = limits.survey(body, limits.frames_of(take), house)[0]
        stage.bpy.context.scene.frame_set(take.frame_end)
        figures["miss"], solved = np.linalg.norm(body.stance() - goal[:2]), solved + 1
        if misses := {
            key: figures[key] for key, most in (limits.WALKING | {"miss": 0.08}).items() if figures[key] > most
        }:
            false += 1
            yield f"{case}: a false success, {misses}"
    yield f"{solved} of {PAIRS} solved, {false} false; keyed in a median {np.median(shares):.3f} of their time"


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage", "limits")):
        yield MISSING
        return
    yield from latency(rig, modules[0])
    yield from random_pairs(rig, seed, *modules)
