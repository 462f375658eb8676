"""Time refusals for one character or one object, once warm. None may take more than 5 s.

A case builds its scene round a character at the origin, and returns the request that is to be refused.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import scenes
from movables import block, goal

from waypose import api

TARGET = 5.0  # seconds

Request = Callable[..., Any]
CASES: list[Callable[[Any], Request]] = []


def case(build: Callable[[Any], Request]) -> Callable[[Any], Request]:
    CASES.append(build)
    return build


def room(door: bool = True, gap: float = 0.9) -> None:
    """Build four walls and a ceiling round the origin, with a doorway at (2, -3)."""
    for low, high in (((-4, -3.1), (2 - gap / 2, -3)), ((2 + gap / 2, -3.1), (4, -3)), ((-4, 3), (4, 3.1))):
        scenes.box("Wall", (*low, 0), (*high, 2.6))
    for x in (-4.1, 4):
        scenes.box("Wall", (x, -3.1, 0), (x + 0.1, 3.1, 2.6))
    scenes.box("Lintel", (2 - gap / 2, -3.1, 2.1), (2 + gap / 2, -3, 2.6))
    scenes.box("Ceiling", (-4.1, -3.1, 2.6), (4.1, 3.1, 2.7))
    if door:
        scenes.box("Door", (2 - gap / 2, -3.07, 0), (2 + gap / 2, -3.03, 2.1))


def glazed_bookcase() -> None:
    scenes.bookcase()
    scenes.box("Glass", (-0.52, -0.4, 0), (0.52, -0.39, 1.98))


def vase() -> Any:
    return scenes.box("Vase", (-0.25, -0.6, 1.26), (-0.17, -0.52, 1.44))


def restless() -> None:
    """Add something far off that never stops, so that a refusal looks further ahead."""
    scenes.box("Fan", (7, 7, 2), (8, 7.1, 2.1)).driver_add("rotation_euler", 2).driver.expression = "frame / 9"


@case
def walk_through_a_shut_door(figure: Any) -> Request:
    room(), restless()
    return partial(api.walk, figure, (-1, -6, 0))


@case
def walk_through_a_gap_that_nearly_fits(figure: Any) -> Request:
    scenes.wall(-2, 0.3)
    return partial(api.walk, figure, (0, -5, 0))


@case
def walk_under_a_beam_that_nearly_fits(figure: Any) -> Request:
    scenes.box("Beam", (-9, -3, 1.2), (9, -2, 2.6)), restless()
    return partial(api.walk, figure, (0, -5, 0))


@case
def walk_over_rubble(figure: Any) -> Request:
    for row in range(12):
        scenes.box("Joist", (-9, -2.04 - 0.13 * row, 0), (9, -2 - 0.13 * row, 0.1 + 0.12 * (row % 3)))
    return partial(api.walk, figure, (0, -6, 0))


@case
def walk_through_a_door_that_shuts(figure: Any) -> Request:
    scenes.wall(-4, 0.9), restless()
    scenes.key_path(scenes.box("Door", (-0.5, -4, 0), (0.5, -3.95, 2.1)), {1: (1, -3.97, 1.05), 30: (0, -3.97, 1.05)})
    return partial(api.walk, figure, (0, -7, 0))


@case
def walk_past_a_pendulum(figure: Any) -> Request:
    scenes.wall(-3, 0.9)
    blade = scenes.box("Pendulum", (-0.3, -2.9, 0.1), (0.3, -2.7, 2))
    blade.driver_add("location", 0).driver.expression = "0.8 * sin(frame / 3)"
    return partial(api.walk, figure, (0, -6, 0))


@case
def walk_into_a_lift_that_has_left(figure: Any) -> Request:
    lift = scenes.box("Lift", (-1, -11, -0.2), (1, -9, 0))
    scenes.key_path(lift, {30: (0, -10, -0.1), 90: (0, -10, 4), 150: (0, -10, 4), 210: (0, -10, 8)})
    return partial(api.walk, figure, (0, -10, 0))


@case
def reach_for_a_point_behind_glass(figure: Any) -> Request:
    glazed_bookcase()
    return partial(api.reach, figure, scenes.SHELF)


@case
def reach_for_a_vase_behind_glass(figure: Any) -> Request:
    glazed_bookcase(), restless()
    return partial(api.reach, figure, vase())


@case
def walk_up_to_a_vase_behind_glass(figure: Any) -> Request:
    glazed_bookcase(), restless()
    return partial(api.reach, figure, vase(), approach=True)


@case
def reach_through_a_small_hatch(figure: Any) -> Request:
    scenes.hatch(half=0.035), restless()
    return partial(api.reach, figure, vase())


@case
def walk_up_to_a_partition(figure: Any) -> Request:
    room()
    scenes.box("Sheet", (-4, -0.42, 0), (4, -0.4, 2.6))
    return partial(api.reach, figure, vase(), approach=True)


@case
def walk_up_to_a_small_hatch(figure: Any) -> Request:
    scenes.hatch(half=0.035), scenes.wall(-0.36, 4)
    return partial(api.reach, figure, vase(), approach=True)


@case
def walk_up_to_a_point_behind_a_small_hatch(figure: Any) -> Request:
    scenes.hatch(half=0.035), scenes.wall(-0.36, 4)
    return partial(api.reach, figure, (-0.2, -0.55, 1.25), approach=True)


@case
def pick_up_a_vase_behind_glass(figure: Any) -> Request:
    glazed_bookcase()
    return partial(api.pick_up, figure, vase())


@case
def pick_up_a_vase_behind_a_slit(figure: Any) -> Request:
    scenes.bookcase(), restless()
    for low, high in ((-0.52, -0.23), (-0.19, 0.52)):
        scenes.box("Glass", (low, -0.4, 0), (high, -0.39, 1.98))
    return partial(api.pick_up, figure, vase())


@case
def pick_up_a_box_under_a_plank(figure: Any) -> Request:
    scenes.table()
    scenes.box("Post", (0.42, -0.7, 0.78), (0.48, -0.64, 0.9))
    scenes.box("Plank", (-0.05, -0.7, 0.9), (0.47, -0.64, 0.92))
    return partial(api.pick_up, figure, scenes.box("Box", (-0.15, -0.72, 0.78), (0.15, -0.52, 0.9)))


def moving_out(motion: str, door: bool, figure: Any) -> Request:
    room(door, 0.9 if door else 0.4), restless()
    crate = block("Crate", (0.6, 0.8, 0.6), (-2, 1, 0))
    return partial(api.move, crate, goal((-1, -6, 0)), motion=motion)


for motion in ("free", "slide", "drone", "car"):
    for door, way in ((True, "a_shut_door"), (False, "a_narrow_door")):
        case(own := partial(moving_out, motion, door))
        own.__name__ = f"{motion}_move_through_{way}"  # type: ignore[attr-defined]


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    scenes.new_file()
    scenes.floor()
    api.reach(scenes.character(rig), (0, -2, 1), approach=True)
    api.move(block("Crate", (1, 1, 1), (3, 0, 0)), (5, 0, 0))
    slowest = 0.0
    for build in CASES:
        scenes.new_file()
        scenes.floor()
        request, began = build(scenes.character(rig)), time.process_time()
        try:
            request(seed=seed)
        except api.PlanError as refusal:
            slowest = max(slowest, seconds := time.process_time() - began)
            yield f"{build.__name__.replace('_', ' ')}: {seconds:.2f} s. {refusal}"
        else:
            yield f"{build.__name__.replace('_', ' ')}: it was not refused"
    yield f"the slowest took {slowest:.2f} s of processor time, and the target is {TARGET:.0f} s"
