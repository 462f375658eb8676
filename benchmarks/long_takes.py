"""How fast a long take in a furnished flat is checked and repaired, and how that grows with its length.

Needs the acceptance cases beside the repository, for their building.
"""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import judge
import numpy as np
import psutil
import scenes
from building import ENDS
from third_party import MISSING, load

from waypose import api
from waypose.addon.animation import curves

MINUTE = 1800
GRAZES = 8  # boxes along the way, each of which a hand goes into


def repeat(armature: Any, period: int, frames: int) -> None:
    """Turn an armature's take into a plain action that plays its first frames back and forth."""
    armature.animation_data.action.pop("waypose", None)
    for curve in curves.active_curves(armature):
        times = np.arange(frames + 1.0)
        there_and_back = period - np.abs(times % (2 * period) - period)
        curves.write_keys(curve, curves.linear_keys(1 + times, curves.values_at(curve, 1 + there_and_back)))
    armature.animation_data.action.update_tag()


def cost(call: Callable[[], Any]) -> tuple[Any, float, float]:
    """Return a call's result, its seconds, and the most megabytes by which the process grew, Blender included."""
    process, has_ended = psutil.Process(), threading.Event()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0) if sys.platform == "linux" else None
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not has_ended.wait(0.05):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    began, result = time.perf_counter(), call()
    has_ended.set()
    return result, time.perf_counter() - began, (max(sizes) - sizes[0]) / 1e6


def figures(armature: Any, period: int, minutes: int) -> tuple[np.ndarray, str]:
    repeat(armature, period, minutes * MINUTE)
    span = armature, 1, 1 + minutes * MINUTE
    api.check(armature, 1, period)
    (found, *checking), (take, *repairing) = (cost(partial(call, *span)) for call in (api.check, api.repair))
    api.clear(armature)
    text = f"{minutes} min: checked at {60 * minutes / checking[0]:.1f}x real time, and repaired at "
    text += f"{60 * minutes / repairing[0]:.1f}x; {len(found)} findings, {len(take.unresolved)} left"
    return np.array([checking, repairing]).T.ravel(), text


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage")):
        yield MISSING
        return
    stage = modules[0]
    for name, make in (("plain rig", lambda: scenes.character(rig)), ("Rigify", lambda: scenes.rigify(full=True))):
        scenes.new_file()
        house, armature = stage.duplex(), make()
        start, goal = (stage.ground_at(house, *end) for end in ENDS)
        stage.top(armature).location += stage.Vector(start)
        period = api.walk(armature, goal, seed=seed, frame=1).frame_end - 1
        at = judge.joints(armature, np.linspace(0, period, GRAZES + 2)[1:-1].round())
        for number in range(GRAZES):
            hand, hips = at[f"hand.{'LR'[number % 2]}"][number], at["hips"][number]
            middle = hand + 0.25 * (hand - hips) * (1, 1, 0) - (0, 0, 0.1)
            scenes.box("Graze", middle - 0.05, middle + 0.05)
        short, text = figures(armature, period, 1)
        yield f"{name}, {text}"
        if name != "Rigify":
            long, text = figures(armature, period, 10)
            yield f"{name}, {text}"
            yield f"the peaks of memory are {short[2]:.0f} and {short[3]:.0f} MB for a minute"
            yield "ten times the take: {:.1f}x and {:.1f}x the time, {:.1f}x and {:.1f}x the memory".format(
                *long / short
            )
