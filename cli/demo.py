"""`waypose demo`."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .. import api

PANEL = 400, 560


def write_demo(folder: Path, seed: int, samples: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    blend, picture = (folder.resolve() / f"waypose-demo.{suffix}" for suffix in ("blend", "png"))
    with blend.open("ab"):  # fail now, and with the system's reason, if it cannot be written
        pass
    armature, target = api.demo_scene()
    takes = []
    for label, place in (("the vase", target), ("the jar", "Jar"), ("", None)):
        began = time.perf_counter()
        takes.append(api.reach(armature, place, hand="R", seed=seed) if place else api.relax(armature, seed=seed))
        what = f"Reach for {label}" if place else "Relax"
        print(
            f"{what}: frames {takes[-1].frame_start} to {takes[-1].frame_end}, in {time.perf_counter() - began:.2f} s"
        )
    scene: Any = bpy.context.scene
    scene.frame_end = takes[-1].frame_end + 10
    print("Rendering...", flush=True)
    frames = [
        round(take.frame_start + share * (take.frame_end - take.frame_start))
        for take in takes[:2]
        for share in (0.42, 1)
    ]
    with _quiet():
        _render_strip(scene, frames, samples, picture)
        scene.frame_set(1)
        bpy.context.preferences.filepaths.save_version = 0
        bpy.ops.wm.save_as_mainfile(filepath=str(blend), compress=True)
    print(f"Wrote {blend}\nWrote {picture}")


@contextmanager
def _quiet() -> Iterator[None]:
    """Blender prints a line for each sample, past Python's own streams."""
    sys.stdout.flush()
    kept = os.dup(1)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(kept, 1)
            os.close(kept)


def _render_strip(scene: Any, frames: list[int], samples: int, path: Path) -> None:
    """With Cycles on the CPU, which needs no display."""
    render, (width, height), panels = scene.render, PANEL, []
    render.engine, render.resolution_x, render.resolution_y = "CYCLES", width, height
    scene.cycles.samples, scene.cycles.max_bounces = samples, 3
    scene.cycles.denoising_prefilter, render.use_persistent_data = "FAST", True
    with tempfile.TemporaryDirectory() as scratch:
        for frame in frames:
            scene.frame_set(frame)
            bpy.ops.render.render()
            bpy.data.images["Render Result"].save_render(f"{scratch}/panel.png")
            image: Any = bpy.data.images.load(f"{scratch}/panel.png")
            panels.append(np.array(image.pixels[:], np.float32).reshape(height, width, 4))
            bpy.data.images.remove(image)
    strip: Any = bpy.data.images.new("Strip", width * len(frames), height)
    strip.pixels.foreach_set(np.hstack(panels).ravel())
    strip.save(filepath=str(path))
    bpy.data.images.remove(strip)
