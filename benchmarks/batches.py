"""The throughput of two workers against that of one, their start included."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import bpy
import scenes

from waypose import api
from waypose.cli import batch, workers
from waypose.cli.jobs import ShotJob

JOBS = 100


def job_in(folder: Path, rig: Path | None) -> ShotJob:
    """Return a job that opens a .blend, plans a reach into a bookcase, and writes a BVH file and the report."""
    scenes.new_file()
    scenes.floor(), scenes.bookcase()
    api.add_step(scenes.character(rig), "reach", (-0.2, -0.5, 1.35), approach=False)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "set.blend"))
    api.export_shot(folder / "shot.toml")
    return batch.job_of(folder / "shot.toml", folder / "out", ["clip.bvh", "clip.json"])


def failures(job: ShotJob, seeds: range, processes: int) -> Iterator[bool]:
    jobs = (replace(batch.seeded(job, seed), folder=f"{job.folder}/{seed}") for seed in seeds)
    return (bool(outcome.code) for _, outcome in workers.locally(processes, workers.WorkerSettings(), jobs))


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        job, times = job_in(Path(scratch), rig), []
        failed = sum(failures(job, range(1), 1))  # the kernels are compiled
        for processes in (1, 2):
            began = time.perf_counter()
            failed += sum(failures(job, range(seed, seed + JOBS), processes))
            times.append(time.perf_counter() - began)
    one, two = times
    yield f"{JOBS} jobs take one worker {one:.1f} s and two {two:.1f} s: {one / two:.2f} times as fast; {failed} failed"
