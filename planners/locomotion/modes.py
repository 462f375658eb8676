"""Reach something that is just out of range, by a sequence of modes (Kallmann, in the 2008 course, section 5.7.2).

A mode moves one part: the weight goes onto one leg and the other steps, the arms come in, or the arm reaches. A
best-first search orders the modes, and plans each only when it gets to it. A step comes from the gait, and where that
collides the leg's or the trunk's own space is searched. Costs are in the units of `strain_of_reaching`.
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
from .ending import WalkEnding
from .given_footprints import GivenFootprints, set_down
from .start import WalkStart
from .synthesis import Walk, synthesise_walk
from .walker import SIDE_SIGNS
from .within_reach import WithinReach

Result = TypeVar("Result")

MAX_MODES = 8  # modes that are planned before a whole walk is tried instead (tuned)
STEP_LENGTHS = (0.3, 0.45, 0.6, 0.75)  # leg lengths (tuned)
STEP_ANGLES = (-0.35, 0.0, 0.35)  # radians from the direction of the target (tuned)
STEP_COST = 0.5  # cost of any step (tuned)
STEP_SIZE_COST = 0.4  # cost per leg length of a step, and per radian of its angle (tuned)
ARMS_IN_COST = 0.6  # cost of relaxing the arms first (tuned)
MAX_COST = 2.2  # cost above which a sequence is not tried (tuned)
EASY_STANCE_WIDTH = 0.42  # leg lengths between the feet (tuned)
LUNGE_COSTS = 1.5, 9.0  # per leg length beyond `EASY_STANCE_WIDTH`: for a touch, and while a prop is handled (tuned)
STEP_SPEED_SHARE = 0.6  # share of the ordinary speed (tuned)
MAX_FOOT_TURN = 0.9  # radians in one step (tuned)


class AdjustingStep(NamedTuple):
    """One step toward a target: the side of the foot, and the point and yaw at which it lands."""

    side: int
    point: Floats
    yaw: float


@dataclass(frozen=True, eq=False)
class _ModeNode:
    """A sequence of modes in the search, of which the last has not been planned yet."""

    start: WalkStart
    steps: tuple[AdjustingStep, ...]
    last: str  # "arms in", "step" or "reach"
    cost: float  # of the sequence so far
    walk: Walk | None = None  # the motion of the steps, once they have been planned


def step_and_reach(
    start: WalkStart, goal: WithinReach, reach: Callable[[Walk], Result], progress: Progress
) -> Result | None:
    """Return what `reach` gives after a step of one leg or of each, or None if no such steps will do."""
    queue: list[tuple[float, int, _ModeNode]] = []
    numbers = count()
    effort = MAX_MODES
    ending = goal.ending(start.walker, start.planning_scene.manner, start.initial_stance.position)

    def offer(
        start: WalkStart, steps: tuple[AdjustingStep, ...], last: str, cost_so_far: float, walk: Walk | None = None
    ) -> None:
        total = cost_so_far + _strain(start, steps, goal)
        if last == "reach" or not goal.is_handled:  # nobody stays in a lunge, but a second step may end one
            width = float(length(np.ptp(_feet(start, steps)[0], axis=0))) / start.walker.measures.leg
            total += LUNGE_COSTS[goal.is_handled] * max(width - EASY_STANCE_WIDTH, 0)
        if total < MAX_COST:
            heapq.heappush(queue, (total, next(numbers), _ModeNode(start, steps, last, cost_so_far, walk)))

    def offer_steps(start: WalkStart, steps: tuple[AdjustingStep, ...], cost_so_far: float) -> None:
        for step, cost in _next_steps(start, steps, goal.target_point(start.walker.measures)):
            offer(start, (*steps, step), "step", cost_so_far + cost)

    offer_steps(start, (), 0.0)
    may_relax = True
    while queue and effort:
        node = heapq.heappop(queue)[2]
        try:
            if node.last == "reach" and node.walk:
                effort -= 2 if effort > 1 else 1
                return reach(node.walk)
            if node.last == "arms in":
                offer_steps(node.start.relaxed(0, progress), (), node.cost)
                continue
            result = _stepped(node.start, node.steps, ending, progress)
        except PlanError as refusal:
            if refusal.status == "bad_input":
                raise
            continue
        effort -= 1
        if isinstance(result, Walk):
            offer(node.start, node.steps, "reach", node.cost, result)
            offer_steps(node.start, node.steps, node.cost)
        elif may_relax and node.start.may_relax(result):
            heapq.heappush(queue, (0.0, next(numbers), _ModeNode(node.start, (), "arms in", ARMS_IN_COST)))
            may_relax = False
    return None


def _feet(start: WalkStart, steps: tuple[AdjustingStep, ...]) -> tuple[Floats, Floats]:
    """Return the (2, 3) points and the yaws of the feet after some steps."""
    points = start.initial_stance.points.copy()
    yaws = start.initial_stance.yaws.copy()
    for step in steps:
        points[step.side] = step.point
        yaws[step.side] = step.yaw
    return points, yaws


def _strain(start: WalkStart, steps: tuple[AdjustingStep, ...], goal: WithinReach) -> float:
    """Return the strain of reaching the goal after some steps."""
    points, yaws = _feet(start, steps)
    return goal.strain(start.walker.measures, points.mean(axis=0), yaws[0] + wrapped(yaws[1] - yaws[0]) / 2)


def _next_steps(
    start: WalkStart, steps: tuple[AdjustingStep, ...], aim: Floats
) -> Iterator[tuple[AdjustingStep, float]]:
    """Yield the steps toward the point `aim` of a leg that has not stepped yet, with their costs."""
    points, yaws = _feet(start, steps)
    measures = start.walker.measures
    for side, stride, swerve in product({0, 1} - {step.side for step in steps}, STEP_LENGTHS, STEP_ANGLES):
        bearing = float(yaw_of(aim - points.mean(axis=0)))
        point = points[side] + stride * measures.leg * ahead_of(bearing + swerve)
        turn = float(np.clip(0.6 * wrapped(bearing - yaws[side]), -MAX_FOOT_TURN, MAX_FOOT_TURN))
        is_apart = (
            SIDE_SIGNS[side] * (point - points[1 - side]) @ left_of(yaws[side] + turn / 2) > measures.foot_spacing
        )
        if is_apart and length(point - points[1 - side]) < 0.85 * measures.leg:
            yaw = yaws[side] + turn + 0.6 * SIDE_SIGNS[side] * start.walker.toe_out
            yield AdjustingStep(side, point, yaw), STEP_COST + STEP_SIZE_COST * (stride + abs(swerve))


def _stepped(
    start: WalkStart, steps: tuple[AdjustingStep, ...], ending: WalkEnding, progress: Progress
) -> Walk | Collision:
    """Return the walk that takes some steps, or the collision that prevents it."""
    sides, points, yaws = map(np.array, zip(*steps, strict=True))
    given = GivenFootprints(sides, points, yaws, *np.full((2, len(steps)), np.nan))
    planning_scene = start.planning_scene
    speed = STEP_SPEED_SHARE * start.walker.speed
    footprints, speed = set_down(
        planning_scene.world.static, start.walker, start.initial_stance, given, speed, planning_scene.interval
    )
    return synthesise_walk(start, footprints, ending, speed, None, True, progress)
