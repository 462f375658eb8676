"""The time and memory of instanced walkers, as their number grows."""

import resource
import time
from collections.abc import Iterator
from pathlib import Path

import bpy
import scenes
from crowd_keys import SECONDS, square

from waypose import api


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    """The peak of memory only rises, so the counts do too. The ground is the same for all."""
    for count in (10, 2500, 5000, 10_000):
        scenes.new_file()
        armature, (south, north) = scenes.character(rig), square(75, 8, 70, 62)
        began, flows = time.perf_counter(), [api.Flow(south, north, count // 2), api.Flow(north, south, count // 2)]
        crowd = api.crowd(armature, flows, seconds=SECONDS, seed=seed, detail="instances")
        made = time.perf_counter()
        for frame in range(300, 330):
            bpy.context.scene.frame_set(frame)
        played, peak = (time.perf_counter() - made) / 30, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        yield (
            f"{crowd.walkers:,} for {SECONDS} s: made in {made - began:.1f} s, with a peak of {peak:.2f} GB; "
            f"a frame plays in {1e3 * played:.0f} ms; {len(crowd.unresolved)} unresolved"
        )
