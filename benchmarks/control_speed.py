"""A reach, a walk and a pick-up on Rigify against a plain rig, in a bare scene and in a heavy one."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy
import control_rigs
import judge
import numpy as np
import scenes

from waypose import api

ROUNDS = {False: 12, True: 4}  # by whether the scene is heavy; the first round only warms up
MOVERS = 100  # animated objects in the heavy scene, which lie out of the characters' way


def skinned_rigify() -> Any:
    armature = scenes.rigify(full=True)
    control_rigs.skin_with_boxes(armature)
    return armature


def make_heavy(armature: Any) -> None:
    """Subdivide a character's skin to at least 30,000 vertices, and add meshes that are deformed on every frame."""
    for skin in judge.skins(armature):
        levels = np.ceil(np.log(30_000 / len(skin.data.vertices)) / np.log(4))
        skin.modifiers.new("Smooth", "SUBSURF").levels = int(levels)
    for number in range(MOVERS):
        flag = scenes.bumpy_sheet("Flag", 2000, location=(30 + 2 * (number % 10), 2 * (number // 10), 2))
        bend = flag.modifiers.new("Bend", "SIMPLE_DEFORM")
        for frame in (1, 500):
            bend.angle = frame / 500
            bend.keyframe_insert("angle", frame=frame)
    scenes.update()


def seconds(make: Callable[[], Any], is_heavy: bool, seed: int) -> np.ndarray:
    """Return the median seconds of the three requests on one rig."""
    scenes.new_file()
    armature = make()
    scenes.floor(), scenes.box("Table", (-0.5, -4.8, 0), (0.5, -4.45, 0.8))
    can = scenes.box("Can", (-0.13, -4.56, 0.8), (-0.07, -4.5, 0.92))
    if is_heavy:
        make_heavy(armature)
    requests = (
        lambda seed: api.reach(armature, (-0.3, -0.45, 1.2), hand="R", seed=seed),
        lambda seed: api.walk(armature, (0, -4.05, 0), seed=seed),
        lambda seed: api.pick_up(armature, can, hand="R", seed=seed),
    )
    taken = np.empty((ROUNDS[is_heavy], len(requests)))
    for number, row in enumerate(taken):
        api.clear(armature)
        bpy.context.scene.frame_set(1)
        for column, request in enumerate(requests):
            began = time.perf_counter()
            request(seed + number)
            row[column] = time.perf_counter() - began
    return np.median(taken[1:], axis=0)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for is_heavy in (False, True):
        plain, rigify = (seconds(make, is_heavy, seed) for make in (lambda: scenes.character(rig), skinned_rigify))
        for name, ours, theirs in zip(("reach", "walk", "pick-up"), plain, rigify, strict=True):
            scene = "heavy" if is_heavy else "bare"
            yield f"{name}, {scene} scene: plain {ours:.3f} s, Rigify {theirs:.3f} s, {theirs / ours:.2f} times as long"
