"""A shot of ten steps is planned again: after the last is changed, and with polish on every step."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import handling
import judge
import numpy as np
import scenes
from mathutils import Quaternion

from waypose import api

ROUNDS = 5


def polish(armature: Any) -> None:
    """Key a glance in the middle of each step, over a second or half of a shorter step."""
    bone = armature.pose.bones[api.bone_map(armature)["head"]]
    for step in api.shot().steps:
        middle, half = (step.frame_start + step.frame_end) // 2, min(15, (step.frame_end - step.frame_start) // 4)
        keys = {}
        for frame in range(middle - half, middle + half + 1):
            judge.go(frame)
            keys[frame] = bone.rotation_quaternion @ Quaternion(
                (0, 1, 0), 0.3 + 0.3 * np.cos(np.pi * (frame - middle) / half)
            )
        for frame, bone.rotation_quaternion in keys.items():
            bone.keyframe_insert("rotation_quaternion", frame=frame)


def with_polish(armature: Any) -> str:
    polish(armature)
    rows = []
    for _ in range(2 * ROUNDS):
        for step in api.shot().steps:
            api.mute_polish(armature, step.number, len(rows) % 2 == 0)
        began = time.perf_counter()
        api.plan_shot(everything=True)
        rows.append(time.perf_counter() - began)
    plain, polished = np.median(np.reshape(rows, (-1, 2)), axis=0)
    return f"with polish on every step they take {polished:.2f} s, which is {polished / plain:.2f} times as long"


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
    yield with_polish(armature)
