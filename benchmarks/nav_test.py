"""Every query of Recast's test scene, which has stairs, ramps, bridges and narrow places."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scenes
from third_party import DATA, MISSING, load

from waypose import api


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage", "limits")):
        yield MISSING
        return
    stage, limits = modules
    scenes.new_file()
    stage.bpy.ops.wm.obj_import(filepath=str(DATA / "scenes/recast_nav_test.obj"))
    ground, body = list(stage.bpy.context.selected_objects), stage.character(rig.name if rig else stage.DEFAULT_RIG)
    lines = (DATA / "scenes/recast_nav_test_queries.txt").read_text().splitlines()
    queries = np.array([line.split()[1:7] for line in lines if line.startswith("pf")], float).reshape(-1, 2, 3)
    solved, false = 0, 0
    for number, ends in enumerate(queries[..., [0, 2, 1]] * (1, -1, 1), 1):
        start, goal = (stage.ground_at(ground, *end) for end in ends)
        api.clear(body.armature)
        stage.place(body, start)
        began = time.perf_counter()
        try:
            take = api.walk(body.armature, goal, seed=seed, frame=1)
        except api.PlanError as refusal:
            yield f"query {number}: {refusal} At {np.round(refusal.where, 2)}."
            continue
        taken, figures = time.perf_counter() - began, limits.survey(body, limits.frames_of(take), ground)[0]
        misses = {key: round(figures[key], 4) for key, most in limits.WALKING.items() if figures[key] > most}
        solved, false = solved + 1, false + bool(misses)
        yield f"query {number}: {take.frame_end / 30:.0f} s of walking in {taken:.1f} s {misses or ''}"
    yield f"{solved} of {len(queries)} solved, {false} false"
