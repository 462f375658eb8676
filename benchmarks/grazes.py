"""Random obstacles that graze an arm in captured and hand-keyed clips: how many are cleared, and by how small a change.

Needs the acceptance cases beside the repository, for their clips and for their independent measures.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import captures
import numpy as np
import scenes
from third_party import DATA, MISSING, load

from waypose import api

CASES = 100
TAKES = ("16_15_walk", "07_01_walk", "16_17_walk_turn_left_90", "16_35_jog", "14_05_unscrew_bottle_drink")
TAKES += ("16_33_slow_walk_stop", "16_55_run", "16_25_walk_veer_right")
OWN = (("CesiumMan.glb", "Anim_0"), ("mannequiny.glb", "fight_idle"))
GRAZE = (0.01, 0.05)  # metres: the least and the most that an arm goes into an obstacle
CLEARED = 0.006  # metres: the depth up to which a repair has cleared it


def clips(rig: Path | None, stage: Any) -> Iterator[tuple[str, Any, range]]:
    for take in TAKES:
        scenes.new_file()
        body = stage.character(rig.name if rig else stage.DEFAULT_RIG)
        yield take, body, captures.play(body.armature, DATA / "mocap/cmu" / f"{take}.bvh")
    for name, stem in OWN:
        scenes.new_file()
        body, action = stage.playing(name, stem)
        yield stem, body, range(1, int(action.frame_range[1]))


def graze(body: Any, frames: range, tracks: dict[str, Any], rng: np.random.Generator) -> Any:
    """Add a box, a post or a board, turned at random, that only an arm goes into, and return it."""
    while True:
        side, key, share = rng.choice(["L", "R"]), rng.integers(8, len(frames) - 8), rng.uniform(-0.3, 1.4)
        elbow, wrist = (tracks[f"{part}.{side}"][key, :3, 3] for part in ("forearm", "hand"))
        half = np.array([rng.uniform(0.03, 0.2, 3), (0.025, 0.025, 0.5), (0.25, 0.15, 0.01)][rng.integers(3)])
        box, way = scenes.box("Graze", -half, half), rng.normal(size=3)
        box.rotation_euler = rng.uniform(-np.pi, np.pi, 3) * (rng.random(3) < (0.3, 0.3, 1))
        way /= np.linalg.norm(way)
        extent = np.abs(way @ np.array(box.rotation_euler.to_matrix())) @ half
        box.location = elbow + share * (wrist - elbow) + way * extent * rng.uniform(0.6, 1)
        scenes.update()
        found = [one for one in api.check(body.armature, frames[0], frames[-1]) if one.obstacle == box.name]
        arm = body.below(f"upper_arm.{side}")
        if found and all(one.bone in arm for one in found) and GRAZE[0] < max(one.amount for one in found) < GRAZE[1]:
            return box
        bpy.data.objects.remove(box)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage", "measure")):
        yield MISSING
        return
    (stage, judge), rng, changes, times, false = modules, np.random.default_rng(seed), [], [], 0
    for name, body, frames in clips(rig, stage):
        span, armature = (frames[0], frames[-1]), body.armature
        api.repair(armature, *span)  # so that only what the obstacle causes is measured
        clean = armature.animation_data.action
        clean.pop("waypose", None)
        before = judge.track(armature, body.roles, frames)
        had = judge.smoothness(before, 30)["peak_acceleration"]
        for case in range(CASES // (len(TAKES) + len(OWN))):
            box, began = graze(body, frames, before, rng), time.perf_counter()
            take = api.repair(armature, *span, seed=case)
            times.append(time.perf_counter() - began)
            after = judge.track(armature, body.roles, frames)
            moves = np.array([np.linalg.norm((after[role] - before[role])[:, :3, 3], axis=1) for role in after])
            gaps = np.min([np.linalg.norm(t[:, :3, 3] - box.location, axis=1) for t in after.values()], axis=0)
            near = np.array(frames)[gaps < 0.25 + max(box.dimensions) / 2]
            depth = judge.penetration(body, near.tolist(), [box])[0] if len(near) else 0
            jolt = judge.smoothness(after, 30)["peak_acceleration"]
            if left := [one for one in take.unresolved if one.obstacle == box.name]:
                yield f"{name} {case}: left, {left[0]}"
            elif depth > CLEARED or jolt > max(30, 1.3 * had):
                false += depth > CLEARED
                yield f"{name} {case}: {1e3 * depth:.1f} mm deep, and {jolt:.0f} m/s² where it had {had:.0f}"
            else:
                changes.append((moves.mean(), moves[moves > 1e-5].mean(), moves.max()))
            api.clear(armature)
            bpy.data.objects.remove(box)
    whole, changed, most = 100 * np.mean(changes, axis=0)
    yield f"{len(changes)} of {len(times)} cleared, {false} false; a median {np.median(times):.2f} s each"
    yield f"joints move by a mean {whole:.2f} cm; {changed:.1f} cm where they move at all, and {most:.1f} cm at most"
