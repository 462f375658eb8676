"""How long a motion graph takes to build, from reading its clips to filing it, and how that grows with their frames."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import psutil
import scenes
import studio
from long_takes import cost
from third_party import DATA, MISSING

from waypose import api
from waypose.planners import cache

FRAMES = 6000  # in the smaller library
RATE = 30  # frames a second


def library(actions: list[Any], frames: int) -> list[api.Clip]:
    """Return clips with this many frames in all, by repeating some actions at different rates."""
    clips, total = [], 0.0
    for number in count():
        action, rate = actions[number % len(actions)], RATE * (0.9 + 0.2 * (number * 0.618 % 1))
        clips.append(api.Clip(action, rate=rate, name=f"{action.name} {number}"))
        if (total := total + action.frame_range[1] * RATE / rate) >= frames:
            break
    return clips


def built(armature: Any, clips: list[Any]) -> tuple[float, str]:
    held = psutil.Process().memory_info().rss / 1e6
    covered, seconds, growth = cost(partial(api.build_clips, armature, clips))
    return seconds, (
        f"{covered.seconds * RATE:,.0f} frames, {covered.transitions:,} transitions: {seconds:.1f} s, which is "
        f"{seconds / covered.seconds:.3f} of their time; the process peaks at {held + growth:,.0f} MB"
    )


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        studio.record(path := Path(folder, "takes.blend"))
        os.environ[cache.VARIABLE] = folder  # the kernels are loaded, and no graph is there
        scenes.new_file()
        actions = studio.actions(path, *studio.TAKES)
        armature = scenes.character(rig)
        studio.performer(actions[0])
        api.build_clips(armature, actions[:1])  # the body's shapes are fitted once
        (few, first), (many, second) = (built(armature, library(actions, n * FRAMES)) for n in (1, 10))
        yield from (first, second, f"ten times the frames take {many / few:.1f}x the time")
        files = sorted(DATA.glob("mocap/*/*.bvh"))
        yield f"{len(files)} BVH files of CMU and ACCAD, {built(armature, files)[1]}" if files else MISSING
