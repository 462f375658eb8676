"""Measure how the time of Check depends on the triangles of a prop that is handled, and on the length of the take."""

import time
from collections.abc import Iterator
from pathlib import Path

import handling
import numpy as np
import scenes

from waypose import api

TRIANGLES = (200, 20_000, 200_000)
SPOTS = ((-0.15, -0.55, 0.78), (0.2, -0.55, 0.78))


def seconds_of_checks(rig: Path | None, seed: int, triangles: int, rounds: int) -> tuple[float, float, int]:
    """Return the processor seconds of a first and a second Check, and the frames, after some rounds of carrying."""
    scenes.new_file()
    scenes.floor()
    scenes.table()
    armature, count = scenes.character(rig), round(np.sqrt(triangles / 2))
    heights = np.linspace(0, 0.16, count)
    prop = handling.turned("Scan", np.column_stack([0.03 + 0.002 * np.sin(90 * heights), heights]), SPOTS[0], count)
    for number in range(rounds):
        api.pick_up(armature, prop, seed=seed)
        api.walk(armature, (0, 1.5, 0), seed=seed)
        api.put_down(armature, SPOTS[1 - number % 2], seed=seed)
        last = api.wait(armature, seconds=2, seed=seed).frame_end
    times = [time.process_time()]
    for _ in range(2):
        api.check(armature, 1, last)
        times.append(time.process_time())
    return times[1] - times[0], times[2] - times[1], last


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    seconds_of_checks(rig, seed, TRIANGLES[0], 1)  # loads the kernels
    for triangles, rounds in (*((count, 1) for count in TRIANGLES), (TRIANGLES[-1], 4)):
        first, second, frames = seconds_of_checks(rig, seed, triangles, rounds)
        yield f"{triangles:,} triangles, {frames} frames: Check takes {first:.2f} s, and {second:.2f} s when repeated"
