"""Reach something that is just out of range, as a sequence of modes (Kallmann, in the 2008 course, section 5.7.2).

A mode moves one part: the weight goes onto one leg and the other steps, the arms come in, or the arm reaches. A
best-first search orders them, and each is planned only when the search gets to it. A step is the gait's own, and
where that collides the leg's or the trunk's own space is searched; the arms always are.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple, TypeVar

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..motion.verify import Collision
from ..progress import Progress
from .destinations import WithinReach
from .given_footprints import GivenFootprints, set_down
from .start import WalkStart
from .synthesis import Walk, perform
from .walker import SIGNS

Result = TypeVar("Result")

EFFORT = 8  # modes that are planned before it is left to a whole walk
STRIDES, SWERVES = (0.3, 0.45, 0.6, 0.75), (-0.35, 0.0, 0.35)  # legs, and radians from the way to the target
STEP, STEP_PER_LEG, ARMS_IN, MOST_COST = 0.5, 0.4, 0.6, 2.2  # in the strain of a reach
EASY_STRADDLE, LUNGE = 0.42, 9.0  # legs between the feet, and the cost of each more while a prop is handled
SLOWLY = 0.6  # of the ordinary speed
MOST_TURN = 0.9  # radians of one foot


class AdjustingStep(NamedTuple):
    side: int
    point: Floats
    yaw: float


@dataclass(frozen=True, eq=False)
class _ModeNode:
    """The modes so far. The last has not been planned yet."""

    start: WalkStart
    steps: tuple[AdjustingStep, ...]
    last: str  # "arms in", "step" or "reach"
    spent: float
    walk: Walk | None = None


def step_and_reach(
    start: WalkStart, goal: WithinReach, reach: Callable[[Walk], Result], progress: Progress
) -> Result | None:
    """What `reach` gives after a step of one leg or of each, if that will do."""
    queue: list[tuple[float, int, _ModeNode]] = []
    numbers, effort = count(), EFFORT

    def offer(
        start: WalkStart, steps: tuple[AdjustingStep, ...], last: str, spent: float, walk: Walk | None = None
    ) -> None:
        total = spent + _strain(start, steps, goal)
        if last == "reach" and goal.is_handled:  # nobody stays in a lunge
            total += LUNGE * max(
                float(length(np.ptp(_feet(start, steps)[0], axis=0))) / start.walker.build.leg - EASY_STRADDLE, 0
            )
        if total < MOST_COST:
            heapq.heappush(queue, (total, next(numbers), _ModeNode(start, steps, last, spent, walk)))

    def offer_steps(start: WalkStart, steps: tuple[AdjustingStep, ...], spent: float) -> None:
        for step, cost in _steps(start, steps, goal.aim(start.walker.build)):
            offer(start, (*steps, step), "step", spent + cost)

    offer_steps(start, (), 0.0)
    may_relax = True
    while queue and effort:
        node = heapq.heappop(queue)[2]
        try:
            if node.last == "reach" and node.walk:
                effort -= 2 if effort > 1 else 1
                return reach(node.walk)
            if node.last == "arms in":
                offer_steps(node.start.relaxed(0, progress), (), node.spent)
                continue
            result = _stepped(node.start, node.steps, progress)
        except PlanError as refusal:
            if refusal.status == "bad_input":
                raise
            continue
        effort -= 1
        if isinstance(result, Walk):
            offer(node.start, node.steps, "reach", node.spent, result)
            offer_steps(node.start, node.steps, node.spent)
        elif may_relax and node.start.may_relax(result):
            heapq.heappush(queue, (0.0, next(numbers), _ModeNode(node.start, (), "arms in", ARMS_IN)))
            may_relax = False
    return None


def _feet(start: WalkStart, steps: tuple[AdjustingStep, ...]) -> tuple[Floats, Floats]:
    points, yaws = start.initial_stance.points.copy(), start.initial_stance.yaws.copy()
    for step in steps:
        points[step.side], yaws[step.side] = step.point, step.yaw
    return points, yaws


def _strain(start: WalkStart, steps: tuple[AdjustingStep, ...], goal: WithinReach) -> float:
    points, yaws = _feet(start, steps)
    return goal.strain(start.walker.build, points.mean(axis=0), yaws[0] + wrapped(yaws[1] - yaws[0]) / 2)


def _steps(start: WalkStart, steps: tuple[AdjustingStep, ...], aim: Floats) -> Iterator[tuple[AdjustingStep, float]]:
    """Of a leg that has not stepped yet, toward the target, with their costs."""
    (points, yaws), build = _feet(start, steps), start.walker.build
    for side, stride, swerve in product({0, 1} - {step.side for step in steps}, STRIDES, SWERVES):
        bearing = float(yaw_of(aim - points.mean(axis=0)))
        point = points[side] + stride * build.leg * ahead_of(bearing + swerve)
        turn = float(np.clip(0.6 * wrapped(bearing - yaws[side]), -MOST_TURN, MOST_TURN))
        is_apart = SIGNS[side] * (point - points[1 - side]) @ left_of(yaws[side] + turn / 2) > build.passing
        if is_apart and length(point - points[1 - side]) < 0.85 * build.leg:
            yaw = yaws[side] + turn + 0.6 * SIGNS[side] * start.walker.toe_out
            yield AdjustingStep(side, point, yaw), STEP + STEP_PER_LEG * (stride + abs(swerve))


def _stepped(start: WalkStart, steps: tuple[AdjustingStep, ...], progress: Progress) -> Walk | Collision:
    sides, points, yaws = map(np.array, zip(*steps, strict=True))
    given, planning_scene = (
        GivenFootprints(sides, points, yaws, *np.full((2, len(steps)), np.nan)),
        start.planning_scene,
    )
    speed = SLOWLY * start.walker.speed
    prints, speed = set_down(
        planning_scene.world.static, start.walker, start.initial_stance, given, speed, planning_scene.interval
    )
    return perform(start, prints, speed, None, True, progress)
