"""One worker's resident memory over many jobs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from batches import failures, job_in

JOBS = 500


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    sizes, failed = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        for has_failed in failures(job_in(Path(scratch), rig), range(seed, seed + JOBS), 1):
            sizes.append(sum(child.memory_info().rss for child in psutil.Process().children()) / 1e6)
            failed += has_failed
    medians = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(sizes, 5))
    yield f"over {JOBS} jobs, in fifths, the worker has a median {medians} MB; {failed} failed"
