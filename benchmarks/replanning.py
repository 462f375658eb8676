"""The last of ten steps is changed, and the shot is planned again."""

import time
from collections.abc import Iterator
from pathlib import Path

import handling
import numpy as np
import scenes

from waypose import api

ROUNDS = 5


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    scenes.floor()
    scenes.box("Counter", (-0.6, 3.0, 0), (0.6, 3.6, 0.95))
    shelf = scenes.box("Shelf", (3.5, -0.5, 0), (4.0, 0.5, 1.0))
    armature, can = scenes.character(rig), handling.can((0.2, 3.1, 0.95))
    steps = [
        api.Step("walk", (-3, -2, 0)),
        api.Step("walk", (-3, 2, 0)),
        api.Step("pick_up", prop=can),
        api.Step("walk", (1, -3, 0)),
        api.Step("put_down", shelf),
        api.Step("reach", (3.6, -0.3, 1.3)),
        api.Step("relax"),
        api.Step("walk", (1, 1, 0)),
        api.Step("walk", (-2, 0, 0)),
        api.Step("walk", (-5, -1, 0)),
    ]
    for step in steps:
        api.add_step(armature, step)
    api.plan_shot(seed=seed)
    rows = []
    for number in range(ROUNDS):
        began = time.perf_counter()
        api.plan_shot(everything=True)
        api.change_step(armature, len(steps), target=(-5, -0.5 + 0.5 * number, 0))
        middle = time.perf_counter()
        shot = api.plan_shot()
        ended = time.perf_counter()
        api.shot()
        rows.append((middle - began, ended - middle, time.perf_counter() - ended, len(shot.planned)))
    whole, last, status, count = np.median(rows, axis=0)
    yield (
        f"ten steps of {shot.frame_end / 30:.0f} s take {whole:.2f} s; the change plans {count:.0f} in {last:.2f} s, "
        f"which is {last / whole:.2f} of that; finding what is out of date takes {1e3 * status:.0f} ms"
    )
