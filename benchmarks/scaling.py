"""Time and peak memory of a first reach, as one mesh within the character's range grows. Linux only."""

import time
from collections.abc import Iterator
from pathlib import Path

import scenes
from memory import megabytes

from waypose import api


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    for millions in (1, 5, 20):
        scenes.new_file()
        armature = scenes.character(rig)
        scenes.floor(), scenes.bookcase()
        for _ in range(2):  # the second lets go of the last size
            api.reach(armature, scenes.SHELF, hand="R", frame=1)
        scenes.bumpy_sheet("Relief", millions * 1_000_000, 2.4, (0, 0.7, 1.25))
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, began = megabytes(), time.perf_counter()
        api.reach(armature, scenes.LOWER_SHELF, hand="R", seed=seed)
        seconds, grown = time.perf_counter() - began, megabytes("VmHWM") - before
        yield f"{millions} million triangles: {seconds / millions:.2f} s and {grown / millions:.0f} MB per million"
