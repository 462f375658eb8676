"""Add 20 steps to a list, and then 200."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scenes

from waypose import api

ROUNDS = 7


def seconds_for(rig: Path | None, count: int) -> float:
    scenes.new_file()
    armature, goal = scenes.character(rig), scenes.add("Goal")
    began = time.process_time()
    for _ in range(count):
        api.add_step(armature, "walk", goal)
    return time.process_time() - began


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    few, many = np.median([(seconds_for(rig, 20), seconds_for(rig, 200)) for _ in range(ROUNDS)], axis=0)
    yield f"20 steps take {1e3 * few:.0f} ms and 200 take {1e3 * many:.0f} ms, which is {many / few:.1f} times as long"
