"""Props from shelf to shelf: how soon a pick and place is keyed, and how many random ones succeed.

Needs the acceptance cases beside the repository, for their rigs and props and for their independent measures.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from third_party import MISSING, load

from waypose import api

PAIRS = 100
PROPS = ("ycb_mug.obj", "ycb_mustard_bottle.obj", "book.obj")
# The bookcase, in metres.
BOARDS = (0.55, 0.91, 1.27, 1.63)
FRONT = -0.38
BACK = -0.72
HALF_WIDTH = 0.5
EDGE = 0.01  # metres that a prop keeps from the front of a board
SIDE = 0.1  # and from its ends


@dataclass(frozen=True)
class Pair:
    rig: str
    hand: str
    prop: str
    turn: float  # radians
    ends: tuple[tuple[float, ...], ...]
    stance: tuple[float, ...]


def draw(number: int, seed: int, rigs: tuple[str, ...]) -> Pair:
    """Return a random case. The book stands with its spine roughly out, and the other props are turned any way."""
    rng = np.random.default_rng([seed, number])
    prop = PROPS[rng.integers(len(PROPS))]
    turn, half = (np.pi / 2 + rng.uniform(-0.15, 0.15), 0.14) if prop == "book.obj" else (rng.uniform(0, 7), 0.06)
    depths = FRONT - EDGE - half, max(FRONT - half - 0.12, BACK + EDGE + half)
    ends = tuple(
        (round(rng.uniform(-1, 1) * (HALF_WIDTH - SIDE - 0.06), 3), round(rng.uniform(*depths[::-1]), 3), float(top))
        for top in rng.choice(BOARDS, 2, replace=False)
    )
    stance = round(rng.uniform(-0.4, 0.4), 2), round(rng.uniform(0, 0.6), 2), 0
    return Pair(rigs[number % len(rigs)], "RL"[number // len(rigs) % 2], prop, turn, ends, stance)


def stood(stage: Any, name: str, on: tuple[float, ...], turn: float) -> Any:
    prop = stage.prop(name, on)
    prop.rotation_euler.z += turn
    stage.update()
    prop.location += stage.Vector(on - stage.base_of(prop))
    stage.update()
    return prop


def set_up(stage: Any, pair: Pair) -> tuple[Any, Any, list[Any]]:
    scenes.new_file()
    scenery = [stage.floor(), *stage.bookcase()]
    return stage.character(pair.rig, pair.stance), stood(stage, pair.prop, pair.ends[0], pair.turn), scenery


def moved(armature: Any, prop: Any, hand: str, place: Any, **options: Any) -> tuple[api.Take, api.Take, float]:
    """Pick a prop up and put it down. Return both takes, and the time to key them as a share of their duration."""
    began, pick = time.perf_counter(), api.pick_up(armature, prop, hand=hand, **options)
    put = api.put_down(armature, place, **options)
    return pick, put, (time.perf_counter() - began) * 30 / (put.frame_end - pick.frame_start)


def latency(rig: Path | None, stage: Any) -> Iterator[str]:
    for name, make in (("plain rig", lambda: scenes.character(rig)), ("Rigify", lambda: scenes.rigify(full=True))):
        for kind, place in (("to the next shelf", (-0.1, -0.5, 1.27)), ("to a table 3 m off", (3, -0.7, 0.78))):
            scenes.new_file()
            stage.floor(), stage.bookcase(), stage.table(x=3)
            armature, bottle, shares = make(), stage.prop(PROPS[1], (-0.18, -0.5, 0.91)), []
            for seed in range(6):
                api.clear(armature)
                shares.append(moved(armature, bottle, "R", place, seed=seed)[2])
            yield f"{name}, {kind}: keyed in a median {np.median(shares[1:]):.2f} of its time"


def faults(cases: Any, body: Any, prop: Any, scenery: list[Any], pair: Pair, pick: api.Take, put: api.Take) -> Any:
    frames, events = cases.frames_of(pick, put), (pick.events["grasp"], put.events["release"])
    figures = cases.handling(body, prop, scenery, frames, *events, pair.hand, pair.ends[1])
    figures |= cases.survey(body, frames, scenery)[0]
    limits = cases.WALKING | cases.HANDLED
    return {key: round(float(figures[key]), 4) for key in limits.keys() & figures.keys() if figures[key] > limits[key]}


def random_pairs(seed: int, stage: Any, cases: Any) -> Iterator[str]:
    false, shares = 0, []
    for number in range(PAIRS):
        pair = draw(number, seed, tuple(stage.ADULTS))
        body, prop, scenery = set_up(stage, pair)
        try:
            pick, put, share = moved(body.armature, prop, pair.hand, pair.ends[1], seed=number)
        except api.PlanError as refusal:
            yield f"pair {number}, {pair}: {refusal}"
            continue
        shares.append(share)
        if found := faults(cases, body, prop, scenery, pair, pick, put):
            false += 1
            yield f"pair {number}, {pair}: a false success, {found}"
    yield f"{len(shares)} of {PAIRS} solved, {false} false; keyed in a median {np.median(shares):.2f} of their time"


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage", "test_props")):
        yield MISSING
        return
    yield from latency(rig, modules[0])
    yield from random_pairs(seed, *modules)
