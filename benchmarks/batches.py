"""The throughput of one and of two workers, and one worker's memory over many jobs."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import psutil
import scenes

from waypose import api
from waypose.cli import batch, workers

TIMED, MANY = 120, 500  # jobs


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    scenes.floor(), scenes.bookcase()
    armature = scenes.character(rig)
    api.add_step(armature, "reach", (-0.2, -0.5, 1.35), approach=False)
    with tempfile.TemporaryDirectory() as scratch:
        bpy.ops.wm.save_as_mainfile(filepath=f"{scratch}/set.blend")
        api.export_shot(source := Path(scratch, "shot.toml"))
        job = batch.job_of(source, Path(scratch, "out"), ["clip.bvh", "clip.json"])

        def run(count: int, processes: int) -> Iterator[bool]:
            jobs = (replace(batch.seeded(job, seed + n), folder=f"{job.folder}/{n}") for n in range(count))
            return (not outcome.code for _, outcome in workers.locally(jobs, processes, workers.Terms()))

        list(run(1, 1))  # the kernels are compiled
        began, ends, sizes, failures = time.perf_counter(), [], [], 0
        for has_succeeded in run(MANY, 1):
            ends.append(time.perf_counter() - began)
            sizes.append(sum(child.memory_info().rss for child in psutil.Process().children()) / 1e6)
            failures += not has_succeeded
        began = time.perf_counter()
        failures += sum(not has_succeeded for has_succeeded in run(TIMED, 2))
        one, two = ends[TIMED - 1], time.perf_counter() - began
    yield f"{TIMED} jobs take one worker {one:.1f} s and two {two:.1f} s: {one / two:.2f} times as fast"
    medians = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(sizes, 5))
    yield f"over {MANY} jobs, in fifths, the worker has {medians} MB; {failures} jobs failed"
