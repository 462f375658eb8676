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
from ..planners.props.prop import Prop
from ..planners.repair import conveying
from . import holds, jobs, props, timeline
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
        if rests != [(0, np.inf)]:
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

    def _at_rest(self, situation: Situation, first: int, last: float) -> jobs.Request[Errand | None]:
        earliest = first + round(SETTLING / situation.interval) if first else 0
        if self.keys is not None and not earliest <= self.keys <= last:
            return None
        pick = self._pick_on(first)
        errand = yield from self._errand(situation, pick, first, earliest)
        if errand.event <= last and any(mover.last_change > first for mover in situation.world.movers):
            then = self._pick_on(errand.event)  # something may have been laid on it by then, or have left it
            if then.prop.riders != pick.prop.riders:
                errand = yield from self._errand(situation, then, first, errand.event)
        return errand if errand.event <= last else None

    def _pick_on(self, key: int) -> Pick:
        with timeline.visiting(self.order.start + key, self.order.armature):
            return self.pick()

    def _errand(self, situation: Situation, pick: Pick, first: int, earliest: int) -> jobs.Request[Errand]:
        """Plan to take a prop that lies still from the key `first` on, with the grasp on `earliest` or later."""
        own = replace(situation, world=_with_prop_at_rest(situation.world, pick.prop, first))
        work = partial(plan_pick_up, own, pick, self.destination)
        errand: Errand = yield partial(work, self.wish(keys=self.keys), self.may_walk)
        if errand.event < earliest:
            errand = yield partial(work, self.wish(keys=earliest), self.may_walk)
        return errand

    def _moving(self, situation: Situation, walks: bool) -> jobs.Request[Errand | None]:
        count = len(situation.world.movers[0].states)
        with timeline.visiting(self.order.start, self.order.armature):
            pick = self.pick()
            path = rotations.chain(props.moves_of(self.obj, self.rig, self.order.start, count), pick.prop.frame)
        situation = replace(situation, world=situation.world.without(props.names_in(pick.prop)))
        pick = yield lambda _: bound_for(situation, pick, self.destination)
        if walks:
            return (yield partial(conveying.after_walking, situation, pick, path, self.wish(keys=self.keys)))
        try:
            return (yield partial(conveying.from_the_spot, situation, pick, path, self.keys))
        except PlanError as refusal:
            if refusal.status == "out_of_reach":  # it may yet come by, which a longer look ahead would show
                refusal.status = "no_route"
            raise


def _rests(world: World, obj: Any) -> Iterator[tuple[int, float]]:
    """Yield the first and the last key of each stretch on which a prop lies still."""
    names = [part.name for part in holds.parts(obj)]
    own = [mover for mover in world.movers if mover.name in names]
    count = len(own[0].states) if own else 0
    moves = [key for key in range(count - 1) if any(mover.travel(key) > STILL for mover in own)]
    for first, last in zip([0, *(key + 1 for key in moves)], [*moves, np.inf], strict=True):
        is_for_good = np.isinf(last) and world.is_timeless
        if not own or is_for_good or (min(last, count - 1) - first) * world.interval >= BRIEFEST_REST:
            yield first, last


def _with_prop_at_rest(world: World, prop: Prop, first: int) -> World:
    """Return the world in which a prop and its riders are one obstacle, which only moves before a key."""
    names = props.names_in(prop)
    own, rest = [mover.states for mover in world.movers if mover.name in names and first], world.without(names)
    coming = [Mover(prop.name, [*states[:first], *[None] * (len(states) - first)]) for states in own]
    return replace(rest, movers=(*rest.movers, *coming)).frozen([prop.obstacle])
