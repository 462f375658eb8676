"""Doors: finding the moving parts of real files, and walking through random doors in rooms and corridors.

Needs the acceptance cases beside the repository, for their rigs and scenes and for their independent measures.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import joinery
import numpy as np
import scenes
from third_party import MISSING, load

from waypose import api

DOORS = 100
OTHER_RIGS = ("rigify_basemesh.glb", "cryptovoxels.vrm")
LAYOUTS = ("room", "corner", "corridor's end", "corridor's side")
PARTS = {  # how many each file of furniture has; the others have none
    "door_with_frame.obj": 1,
    "chest_of_drawers.obj": 4,
    "desk_with_drawers.obj": 3,
    "cabinet_doors_drawers.glb": 4,
}


@dataclass(frozen=True)
class Case:
    rig: str
    width: float
    hinge: int  # the side of X
    handle: str | None
    is_pulled: bool
    layouts: tuple[str, str]  # on the side to which the door opens, and on the other
    gaps: tuple[float, float]  # metres from the door to the nearest wall, on each side
    turns: tuple[int, int]  # the side of X on which that wall is, or to which a corridor along the wall leads


def draw(number: int, seed: int, rigs: tuple[str, ...]) -> Case:
    """Return a random case."""
    rng = np.random.default_rng([seed, number])
    hinge, *turns = rng.choice([-1, 1], 3).tolist()
    layouts, gaps = tuple(rng.choice(LAYOUTS, 2).tolist()), tuple(rng.uniform(0.12, 0.5, 2).round(2).tolist())
    handle, width = joinery.HANDLES[rng.integers(len(joinery.HANDLES))], round(rng.uniform(0.7, 1.1), 2)
    return Case(rigs[number // 2 % len(rigs)], width, hinge, handle, bool(number % 2), layouts, gaps, tuple(turns))


def set_up(stage: Any, case: Case) -> tuple[Any, Any, list[Any], tuple[float, ...]]:
    """Return the character, the door, all that is fixed, and the goal."""
    scenes.new_file()
    door = joinery.doorway(case.width, case.hinge, case.handle, y=0.0, half=12.0)
    fixed, ends = [stage.floor(), *door.walls], []
    for out, layout, gap, turn in zip((-1, 1), case.layouts, case.gaps, case.turns, strict=True):
        face, beside, end = 0.06 + 0.06 * out, case.width / 2 + gap, (0.0, 3.0 * out, 0.0)
        for side in {"corner": [turn], "corridor's end": [-1, 1]}.get(layout, []):
            fixed.append(joinery.box("Block", (side * beside, face, 0), (side * (beside + 0.1), 5 * out, 2.6)))
        if layout == "corridor's side":
            across = face + out * (case.width + 0.3 + gap)
            fixed.append(joinery.box("Block", (-9, across, 0), (9, across + 0.1 * out, 2.6)))
            end = (3.0 * turn, (face + across) / 2, 0.0)
        ends.append((-1.2 * turn, 2.8 * out, 0.0) if layout in ("room", "corner") else end)
    start, goal = ends if case.is_pulled else ends[::-1]
    return stage.character(case.rig, start, np.degrees(np.arctan2(-start[0], start[1]))), door, fixed, goal


def share_under_a_hand(cases: Any, body: Any, door: Any, frames: Any) -> float:
    """Return the cases' figure of that name from every vertex of the hands. They take each fourth, too few for some."""
    corners = cases.mesh_vertices(door.leaf, np.eye(4))
    places = np.array([cases.transform(matrix, corners) for matrix in cases.path_of(door.leaf, frames)])
    is_hand, gaps = np.isin(body.owners, list(body.below("hand.L", "hand.R"))), []
    for index in np.flatnonzero(np.linalg.norm(np.diff(places, axis=0), axis=2).max(axis=1) * 30 > 0.1)[::2]:
        cases.go_to(frames[index])
        surface = cases.scenery(door.moving)
        gaps.append(min(surface.find_nearest(point)[3] for point in body.vertices()[is_hand].tolist()))
    return float(np.mean(np.less(gaps, 0.015)))


def faults(cases: Any, body: Any, door: Any, fixed: list[Any], take: api.Take, goal: tuple[float, ...]) -> Any:
    """Return the figures that miss their limits."""
    frames = cases.frames_of(take)
    figures = cases.operated(body, frames, door.leaf, door.moving)[0] | cases.survey(body, frames, fixed)[0]
    figures["share_under_a_hand"] = share_under_a_hand(cases, body, door, frames)
    cases.go_to(frames[-1])
    figures["miss"], limits = np.linalg.norm(body.stance() - goal[:2]), cases.WALKING | cases.OPERATED | {"miss": 0.08}
    spans = {name: limit if isinstance(limit, tuple) else (-np.inf, limit) for name, limit in limits.items()}
    return {
        name: round(float(figures[name]), 4) for name, (low, high) in spans.items() if not low <= figures[name] <= high
    }


def finding(stage: Any) -> Iterator[str]:
    for path in sorted((stage.DATA / "furniture").iterdir()):
        scenes.new_file()
        for number, obj in enumerate(stage.furniture(path.name).values()):
            obj.name = f"Part {number}"
        stage.floor()
        yield f"{path.name}: {len(api.find_moving_parts())} parts of {PARTS.get(path.name, 0)}"
    scenes.new_file()
    stage.import_file(stage.DATA / "scenes" / "duplex.glb")
    doors, began = {obj for obj in bpy.data.objects if obj.name.startswith("IfcDoor")}, time.perf_counter()
    parts, seconds = api.find_moving_parts(), time.perf_counter() - began
    found = [part.object.parent for part in parts if part.is_passage]
    others = [part.object.name[:13] for part in parts if not part.is_passage]
    yield f"duplex: {len(doors.intersection(found))} of {len(doors)} doors, {len(set(found) - doors)} false"
    yield f"and {len(others)} other parts, of {sorted(set(others))}, in {seconds:.1f} s"


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (modules := load("stage", "test_doors")):
        yield MISSING
        return
    (stage, cases), false, shares, added = modules, 0, [], {False: [], True: []}
    yield from finding(stage)
    for number in range(DOORS):
        case = draw(number, seed, (*stage.ADULTS, *OTHER_RIGS))
        body, door, fixed, goal = set_up(stage, case)
        api.find_moving_parts()
        try:
            plain = api.walk(body.armature, goal, seed=number, exclude=door.moving)
            api.clear(body.armature)
            began, take = time.perf_counter(), api.walk(body.armature, goal, seed=number)
        except api.PlanError as refusal:
            yield f"door {number}, {case}: {refusal}"
            continue
        shares.append((time.perf_counter() - began) * 30 / (take.frame_end - take.frame_start))
        added[case.is_pulled].append((take.frame_end - plain.frame_end) / 30)
        if found := faults(cases, body, door, fixed, take, goal):
            false += 1
            yield f"door {number}, {case}: a false success, {found}"
    yield f"{len(shares)} of {DOORS} doors were passed, {false} falsely"
    for is_pulled, seconds in added.items():
        low, median, high = np.quantile(seconds, (0.1, 0.5, 0.9))
        kind = "pulled" if is_pulled else "pushed"
        yield f"a {kind} door adds a median {median:.1f} s, and 8 in 10 from {low:.1f} to {high:.1f}"
    yield "a walk is keyed in a median {:.2f} of its time, and 9 in 10 in {:.2f}".format(
        *np.quantile(shares, (0.5, 0.9))
    )
