"""From capture to written keys, as a share of the motion's duration, in the bookcase and once warm."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scenes

from waypose import api

SHELVES = (scenes.LOWER_SHELF, scenes.SHELF, (-0.22, -0.48, 1.78))


def chains(armature: Any, seeds: range) -> np.ndarray:
    """Return the seconds of planning and the seconds of motion of each of some reaches from shelf to shelf."""
    rows = []
    for seed in seeds:
        api.clear(armature)
        for target in SHELVES:
            began = time.perf_counter()
            take = api.reach(armature, target, hand="R", seed=seed)
            rows.append((time.perf_counter() - began, (take.frame_end - take.frame_start) / 30))
    return np.array(rows)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for name, make, count in (
        ("plain rig", lambda: scenes.character(rig), 20),
        ("Rigify", lambda: scenes.rigify(full=True), 3),
    ):
        scenes.new_file()
        armature = make()
        scenes.floor(), scenes.bookcase()
        chains(armature, range(1))
        taken, played = chains(armature, range(seed, seed + count)).T
        shares = np.percentile(taken / played, [50, 90])
        yield f"{name}: median {np.median(taken):.3f} s, {shares[0]:.3f} of the motion (90%: {shares[1]:.3f})"
