"""The target of a reach, which may be moving."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.targets import Target
from .. import jobs
from ..animation import timeline
from ..scene import obstacles, playback, props
from ..scene.capture import target_of
from ..scene.rig import Rig
from ..stored.lookup import ScenePlace
from .context import RequestContext

Result = TypeVar("Result")

MEETING = 1.2  # times as long as a still target would take, for one that moves (tuned)
PASSING = (1.3, 12.0)  # seconds between which a target that is out of reach may come by (tuned)
AHEAD = np.array([0, -0.4, 0.3])  # metres in an adult from the pelvis to where it is best met (tuned)


@dataclass
class ReachTarget:
    """What a reach is to touch, with which hand, and when."""

    context: RequestContext
    place: ScenePlace
    hand: str
    align: bool
    keys: int | None  # keys until the hand arrives

    def meet(
        self, rig: Rig, plan: Callable[[Target, int | None], jobs.Work], keys_of: Callable[[Result], int]
    ) -> jobs.Request[Result]:
        """Return what `plan` finds for the target. `keys_of` gives the keys that such a result takes to arrive.

        A target that moves is met where it is on arrival. That needs a time of arrival, which a first plan gives.
        """
        is_free = self.keys is None and self._may_move()
        try:
            return (yield from self._met(rig, plan, keys_of))
        except PlanError as refusal:
            if not is_free or refusal.status != "out_of_reach" or (keys := self._passing(rig)) is None:
                raise
        self.keys = keys
        return (yield from self._met(rig, plan, keys_of))

    def _met(
        self, rig: Rig, plan: Callable[[Target, int | None], jobs.Work], keys_of: Callable[[Result], int]
    ) -> jobs.Request[Result]:
        target = self.at(rig, self.keys or 0)
        result: Result = yield plan(target, self.keys)
        if self.keys is None and self._may_move() and not target.is_same(self.at(rig, keys_of(result))):
            self.keys = round(MEETING * keys_of(result))
            return (yield from self._met(rig, plan, keys_of))
        return result

    def _passing(self, rig: Rig) -> int | None:
        """Return the keys until the target is nearest, if it comes any nearer than it is."""
        first, last = (round(seconds / timeline.interval()) for seconds in PASSING)
        with timeline.visiting(self.context.start, self.context.armature):
            chest, point = playback.frames_now(self.context.armature, rig)[0], target_of(self.place, rig, False).point
            points = rotations.transform(props.moves_of(self.place, rig, self.context.start, last + 1), point)
        distances = rotations.length(points - rotations.transform(chest, rig.humanoid.skeleton.size * AHEAD))
        return first + int(distances[first:].argmin()) if distances[first:].min() < distances[0] else None

    def at(self, rig: Rig, keys: int) -> Target:
        """Return the target as it is some keys after the start."""
        if not self._may_move():
            return target_of(self.place, rig, self.align)
        with timeline.visiting(self.context.start + keys, self.context.armature):
            return target_of(self.place, rig, self.align)

    def _may_move(self) -> bool:
        return not isinstance(self.place, tuple) and obstacles.may_change(self.place)
