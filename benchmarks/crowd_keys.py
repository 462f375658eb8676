"""The time to key sixty characters on their own footprints, who walk for all of thirty seconds."""

import time
from collections.abc import Iterator
from pathlib import Path

import scenes

from waypose import api

COUNT = 60  # agents
SECONDS = 30


def square(half: float, along: float, across: float, deep: float) -> tuple:
    """Build a floor with some pillars, and return the areas at its two ends."""
    scenes.box("Floor", (-half, -half, -0.2), (half, half, 0))
    for x in (-0.1 * half, 0.1 * half):
        scenes.box("Pillar", (x - 0.3, -0.3, 0), (x + 0.3, 0.3, 4))
    ends = [
        [
            (x, sign * y, 0)
            for x, y in ((-across, along), (across, along), (across, along + deep), (-across, along + deep))
        ]
        for sign in (-1, 1)
    ]
    areas = [scenes.mesh("Area", corners, [range(4)]) for corners in ends]
    for area in areas:
        area.hide_render = True
    return tuple(areas)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    armature, (south, north) = scenes.character(rig), square(28, 19, 6, 6)
    api.clear_crowd(api.crowd(armature, api.Flow(south, north, 1), seconds=2))
    for detail in ("footprints", "cycles"):
        began, flows = time.perf_counter(), [api.Flow(south, north, COUNT // 2), api.Flow(north, south, COUNT // 2)]
        crowd = api.crowd(armature, flows, seconds=SECONDS, seed=seed, detail=detail)
        spent = time.perf_counter() - began
        left = len(crowd.unresolved)
        yield f"{COUNT} on {detail} for {SECONDS} s: {spent:.1f} s, {spent / SECONDS:.2f}x that; {left} unresolved"
        api.clear_crowd(crowd)
