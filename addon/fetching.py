"""Choose when to pick up a prop that may be moving: while it lies still, or as it passes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..planners.errors import FINAL, PlanError
from ..planners.geometry import rotations
from ..planners.geometry.world import Mover, World
from ..planners.locomotion.walk import Wish
from ..planners.manipulation.situation import Situation
from ..planners.manipulation.targets import Target
from ..planners.props.errands import Errand, bound_for, plan_pick_up
from ..planners.props.pick import Pick
from ..planners.repair import conveying
from . import holds, jobs, layering, timeline
from .orders import Order
from .rig import Rig

SETTLING, BRIEFEST_REST = 0.35, 0.6  # seconds for which a prop must have lain still at the grasp, and in all
WORTH_WAITING = 3.0  # seconds; a prop that stops later than this is rather taken as it passes
STILL = 1e-5  # metres in a frame


@dataclass(frozen=True)
class Fetching:
    order: Order
    obj: Any
    rig: Rig
    pick: Callable[[], Pick]  # as the prop is on the current frame
    destination: Target | None
    keys: int | None  # until the grasp
    wish: Callable[..., Wish]  # given its `keys`
    may_walk: bool

    def plan(self, situation: Situation) -> jobs.Request[Errand]:
        rests, soon = list(_rests(situation.world, self.obj)), WORTH_WAITING / situation.interval
        ways = [self._at_rest(situation, *rest) for rest in rests if rest[0] <= soon]
        if [rest[:2] for rest in rests] != [(0, np.inf)]:
            later = [self._at_rest(situation, *rest) for rest in rests if rest[0] > soon]
            ways += [self._moving(situation, False), *[self._moving(situation, True)] * self.may_walk, *later]
        refusals = []
        for way in ways:
            try:
                if errand := (yield from way):
                    return errand
            except PlanError as refusal:
                if refusal.status in FINAL or len(ways) == 1:
                    raise
                refusals.append(refusal)
        raise refusals[0]

    def _at_rest(self, situation: Situation, first: int, last: float, world: World) -> jobs.Request[Errand | None]:
        earliest = first + round(SETTLING / situation.interval) if first else 0
        if self.keys is not None and not earliest <= self.keys <= last:
            return None
        with timeline.visiting(self.order.start + first, self.order.armature):
            pick = self.pick()
        own = replace(situation, world=world.frozen([pick.prop.obstacle]))
        work = partial(plan_pick_up, own, pick, self.destination)
        errand = yield partial(work, self.wish(keys=self.keys), self.may_walk)
        if errand.event < earliest:
            errand = yield partial(work, self.wish(keys=earliest), self.may_walk)
        return errand if errand.event <= last else None

    def _moving(self, situation: Situation, walks: bool) -> jobs.Request[Errand | None]:
        count, names = len(situation.world.movers[0].states), [part.name for part in holds.parts(self.obj)]
        with timeline.visiting(self.order.start, self.order.armature):
            pick = self.pick()
            path = rotations.chain(layering.moves_of(self.obj, self.rig, self.order.start, count), pick.prop.frame)
        situation = replace(situation, world=situation.world.without(names))
        pick = yield lambda _: bound_for(situation, pick, self.destination)
        if walks:
            return (yield partial(conveying.after_walking, situation, pick, path, self.wish(keys=self.keys)))
        try:
            return (yield partial(conveying.from_the_spot, situation, pick, path, self.keys))
        except PlanError as refusal:
            if refusal.status == "out_of_reach":  # it may yet come by, which a longer look ahead would show
                refusal.status = "no_route"
            raise


def _rests(world: World, obj: Any) -> Iterator[tuple[int, float, World]]:
    """Each stretch of keys on which a prop lies still, and the world in which it is only there before that."""
    names = [part.name for part in holds.parts(obj)]
    own, rest = [mover for mover in world.movers if mover.name in names], world.without(names)
    count = len(own[0].states) if own else 0
    moves = [key for key in range(count - 1) if any(mover.travel(key) > STILL for mover in own)]
    for first, last in zip([0, *(key + 1 for key in moves)], [*moves, np.inf], strict=True):
        is_for_good = np.isinf(last) and world.is_timeless
        if not own or is_for_good or (min(last, count - 1) - first) * world.interval >= BRIEFEST_REST:
            coming = [Mover(obj.name, [*mover.states[:first], *[None] * (count - first)]) for mover in own if first]
            yield first, last, replace(rest, movers=(*rest.movers, *coming))
