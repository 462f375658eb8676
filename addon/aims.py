"""The target of a reach, which may be moving."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..planners.manipulation.targets import Target
from . import jobs, timeline
from .capture import target_of
from .movers import Restlessness
from .orders import Order
from .rig import Rig

Result = TypeVar("Result")

MEETING = 1.2  # times as long as a still target would take, for one that moves


@dataclass
class Aim:
    order: Order
    place: Any  # an object, or a point
    hand: str
    align: bool
    steps: int | None  # keys until the hand arrives

    def meet(
        self, rig: Rig, plan: Callable[[Target, int | None], jobs.Work], steps_of: Callable[[Result], int]
    ) -> jobs.Request[Result]:
        """A target that moves is met where it is on arrival. That takes a time of arrival, which a first plan gives."""
        target = self.target(rig, self.steps or 0)
        result: Result = yield plan(target, self.steps)
        if self.steps is None and self._may_move() and not target.is_same(self.target(rig, steps_of(result))):
            self.steps = round(MEETING * steps_of(result))
            return (yield from self.meet(rig, plan, steps_of))
        return result

    def target(self, rig: Rig, steps: int) -> Target:
        if not self._may_move():
            return target_of(self.place, rig, self.align)
        with timeline.visiting(self.order.start + steps, self.order.armature):
            return target_of(self.place, rig, self.align)

    def _may_move(self) -> bool:
        return not isinstance(self.place, tuple) and Restlessness().may_change(self.place)
