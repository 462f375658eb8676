"""How many random targets in clutter are solved, and whether any success is false on the real skin."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import judge
import numpy as np
import scenes

from waypose import api

COUNT = 100  # targets
BLOCKED = 70  # of those targets, to which the direct motion is blocked
NEAR = 0.15  # metres from the furniture, for a target to count as in clutter
DEEPEST = 0.004  # metres that the skin may be inside the furniture in a true success
FURTHEST = 0.005  # metres that the fingertip may be from the target


def targets(armature: Any, furniture: list[Any], seed: int) -> list[tuple[str, tuple[float, ...], bool]]:
    """Return fingertips of valid poses. One is blocked if only the furniture stops the straight motion to it."""
    model, bare = api.capture(armature), api.capture(armature, exclude=furniture)
    rng, surface = np.random.default_rng(seed), judge.surface(furniture)
    found: dict[bool, list[Any]] = {True: [], False: []}
    while len(found[True]) < BLOCKED or len(found[False]) < COUNT - BLOCKED:
        for q in filter(model.is_valid, model.space.sample(rng, 200)):
            hand = str(rng.choice(["L", "R"]))
            point = tuple(model.fingertip(q, hand).tolist())
            if surface.find_nearest(point)[3] < NEAR and bare.space.free_share(model.start, q) == 1:
                blocked = model.space.free_share(model.start, q) < 1
                found[blocked].append((hand, point, blocked))
    return found[True][:BLOCKED] + found[False][: COUNT - BLOCKED]


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    armature, _, furniture = scenes.character(rig), scenes.floor(), scenes.clutter(seed)
    seconds, depths, gaps = [], [], []
    for number, (hand, point, _) in enumerate(targets(armature, furniture, seed)):
        api.clear(armature)
        began = time.perf_counter()
        try:
            take = api.reach(armature, point, hand=hand, seed=number, frame=1)
        except api.PlanError as refusal:
            yield f"target {number} ({hand}, {np.round(point, 3)}): {refusal}"
            continue
        seconds.append(time.perf_counter() - began)
        depths.append(judge.depth(armature, judge.frames(take), furniture))
        gaps.append(judge.gap(armature, point))
    false = ((np.array(depths) > DEEPEST) | (np.array(gaps) > FURTHEST)).sum()
    yield f"{len(seconds)} of {COUNT} solved, {BLOCKED} of which had their direct motion blocked; {false} false"
    yield f"skin at worst {1e3 * max(depths):.1f} mm into the furniture and {1e3 * max(gaps):.1f} mm from the target"
    yield f"median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
