"""The target of a reach, which may be moving."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.targets import Target
from .. import jobs
from ..animation import timeline
from ..scene import obstacles, playback, props
from ..scene.capture import target_of
from ..scene.rig import Rig
from .context import RequestContext

Result = TypeVar("Result")

MEETING = 1.2  # times as long as a still target would take, for one that moves
PASSING = (1.3, 12.0)  # seconds between which a target that is out of reach may come by
AHEAD = np.array([0, -0.4, 0.3])  # from the pelvis, in an adult's metres: where it is best met


@dataclass
class ReachTarget:
    order: RequestContext
    place: Any  # an object, or a point
    hand: str
    align: bool
    steps: int | None  # keys until the hand arrives

    def meet(
        self, rig: Rig, plan: Callable[[Target, int | None], jobs.Work], steps_of: Callable[[Result], int]
    ) -> jobs.Request[Result]:
        """A target that moves is met where it is on arrival. That takes a time of arrival, which a first plan gives."""
        is_free = self.steps is None and self._may_move()
        try:
            return (yield from self._met(rig, plan, steps_of))
        except PlanError as refusal:
            if not is_free or refusal.status != "out_of_reach" or (steps := self._passing(rig)) is None:
                raise
        self.steps = steps
        return (yield from self._met(rig, plan, steps_of))

    def _met(
        self, rig: Rig, plan: Callable[[Target, int | None], jobs.Work], steps_of: Callable[[Result], int]
    ) -> jobs.Request[Result]:
        target = self.target(rig, self.steps or 0)
        result: Result = yield plan(target, self.steps)
        if self.steps is None and self._may_move() and not target.is_same(self.target(rig, steps_of(result))):
            self.steps = round(MEETING * steps_of(result))
            return (yield from self._met(rig, plan, steps_of))
        return result

    def _passing(self, rig: Rig) -> int | None:
        """The keys until it is nearest, if it comes nearer than it is."""
        first, last = (round(seconds / timeline.interval()) for seconds in PASSING)
        with timeline.visiting(self.order.start, self.order.armature):
            chest, point = playback.frames_now(self.order.armature, rig)[0], target_of(self.place, rig, False).point
            points = rotations.place(props.moves_of(self.place, rig, self.order.start, last + 1), point)
        distances = rotations.length(points - rotations.place(chest, rig.figure.skeleton.size * AHEAD))
        return first + int(distances[first:].argmin()) if distances[first:].min() < distances[0] else None

    def target(self, rig: Rig, steps: int) -> Target:
        if not self._may_move():
            return target_of(self.place, rig, self.align)
        with timeline.visiting(self.order.start + steps, self.order.armature):
            return target_of(self.place, rig, self.align)

    def _may_move(self) -> bool:
        return not isinstance(self.place, tuple) and obstacles.may_change(self.place)
