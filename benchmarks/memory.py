"""Resident memory over 200 plans, in a scene that changes between them. Linux only."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scenes

from waypose import api


def megabytes(field: str = "VmRSS") -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    armature, rng = scenes.character(rig), np.random.default_rng(seed)
    scenes.floor(), scenes.bookcase()
    relief, readings = scenes.bumpy_sheet("Relief", 20_000, 1, (0, 1, 1)), []
    for count in range(1, 201):
        relief.data.vertices[0].co.y += 1e-4
        if count % 4 == 0:
            api.clear(armature)
        api.reach(
            armature,
            np.add((scenes.SHELF, scenes.LOWER_SHELF)[count % 2], rng.uniform(-0.05, 0.05, 3)),
            seed=count,
        )
        if count in (20, 50, 100, 150, 200):
            readings.append(f"{megabytes():.0f} MB after {count}")
    yield ", ".join(readings)
