"""Random characters on random furniture: how many sit down and stand up again, how exactly, and how soon.

Needs the acceptance cases beside the repository, for their rigs and furniture and for their independent measures.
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
PIECES = ("dining_chair.obj", "armchair.obj", "stool.obj", "office_chair.glb", "bench.glb", "sofa.glb", "bed.obj")
OTHER_RIGS = ("rigify_basemesh.glb", "cryptovoxels.vrm")
RESIZING = 0.15  # the greatest share by which the character, and the furniture, is larger or smaller
LEAD = 60  # frames before the landing from which the skin is measured; the walks have benchmarks of their own


@dataclass(frozen=True)
class Pair:
    rig: str
    piece: str
    sizes: tuple[float, float]  # of the character and of the furniture
    behind: float  # metres from the furniture to the wall behind it
    beside: float  # to a wall on its left, or if negative on its right
    table: float  # to a table in front
    table_height: float
    start: tuple[float, float, float]


def draw(number: int, seed: int, rigs: tuple[str, ...]) -> Pair:
    """Return a random case. A dining chair may stand under its table, and the others leave room to walk in."""
    rng = np.random.default_rng([seed, number])
    piece, side = PIECES[number % len(PIECES)], int(rng.choice([-1, 1]))
    character, furniture = rng.uniform(1 - RESIZING, 1 + RESIZING, 2).round(2).tolist()
    is_tucked = piece == "dining_chair.obj" and rng.random() < 0.5
    behind = rng.uniform(1.7, 2.5) if is_tucked else rng.uniform(0.03, 0.8)
    table = rng.uniform(-0.2, 0.1) if is_tucked else rng.uniform(0.65, 1.3)
    height = 0.76 * furniture if is_tucked or rng.random() < 0.4 else 0.42
    start = round(-side * rng.uniform(2.2, 3.2), 2), round(rng.uniform(-3, -0.5), 2), 0
    gaps = (round(float(gap), 2) for gap in (behind, side * rng.uniform(0.1, 1.2), table, height))
    return Pair(rigs[number // len(PIECES) % len(rigs)], piece, (character, furniture), *gaps, start)


def set_up(stage: Any, cases: Any, pair: Pair) -> tuple[Any, Any, list[Any]]:
    """Return the character, the furniture and the rest of the room."""
    scenes.new_file()
    body, piece = stage.character(pair.rig), cases.piece(pair.piece)
    for obj, size in zip((stage.top(body.armature), piece), pair.sizes, strict=True):
        obj.matrix_world = stage.Matrix.Scale(size, 4) @ obj.matrix_world
    stage.update()
    body = stage.Body(body.armature, body.roles)
    stage.place(body, pair.start, 90 * np.sign(-pair.start[0]))
    corners = stage.mesh_vertices(piece, piece.matrix_world)
    (left, front, _), (right, back, _) = corners.min(axis=0), corners.max(axis=0)
    x, y, top = (
        right + pair.beside if pair.beside > 0 else left + pair.beside - 0.1,
        front - pair.table,
        pair.table_height,
    )
    room = [stage.floor(), stage.box("Wall", (-4, back + pair.behind, 0), (4, back + pair.behind + 0.1, 2.6))]
    room += [stage.box("Wall", (x, -3, 0), (x + 0.1, back + pair.behind, 2.6))]
    room += [stage.box("Table", (-0.55, y - 0.6, top - 0.03), (0.55, y, top))]
    room += [
        stage.box("Leg", (a, b, 0), (a + 0.04, b + 0.04, top - 0.03))
        for a in (-0.55, 0.51)
        for b in (y - 0.6, y - 0.04)
    ]
    return body, piece, room


def faults(cases: Any, body: Any, piece: Any, room: list[Any], sit: api.Take, rise: api.Take) -> tuple[Any, float]:
    """Return the figures that miss their limits, and the metres between the hips' skin and the seat's surface."""
    frames = list(range(max(sit.events["seated"] - LEAD, sit.frame_start), rise.frame_end + 1))
    figures = cases.survey(body, frames, room)[0]
    figures |= cases.resting(body, piece, frames, sit.frame_end, moves=piece.animation_data is not None)
    # Feet may hang from a high seat.
    limits = {name: limit for name, limit in (cases.WALKING | cases.RESTING).items() if name != "airborne"}
    return {key: round(float(figures[key]), 4) for key in limits if figures[key] > limits[key]}, abs(
        figures["seat_gap"]
    )


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage", "test_seats")):
        yield MISSING
        return
    (stage, cases), false, shares, errors = modules, 0, [], []
    for number in range(PAIRS):
        pair = draw(number, seed, (*stage.ADULTS, *OTHER_RIGS))
        body, piece, room = set_up(stage, cases, pair)
        try:
            api.wait(body.armature, 0.1)  # so that the body's shapes have been fitted
            began, sit = time.perf_counter(), api.sit(body.armature, piece, seed=number)
            share = (time.perf_counter() - began) * 30 / (sit.frame_end - sit.frame_start)
            rise = api.stand_up(body.armature, seed=number)
        except api.PlanError as refusal:
            yield f"pair {number}, {pair}: {refusal}"
            continue
        found, error = faults(cases, body, piece, room, sit, rise)
        shares.append(share)
        errors.append(100 * error)
        if found:
            false += 1
            yield f"pair {number}, {pair}: a false success, {found}"
    yield f"{len(shares)} of {PAIRS} sat down and stood up, {false} falsely"
    yield f"the contact error has a mean of {np.mean(errors):.1f} cm, and is at most {max(errors):.1f}"
    yield "a sit is keyed in a median {:.2f} of its time, and 9 in 10 in {:.2f}".format(
        *np.quantile(shares, (0.5, 0.9))
    )
