"""Choose when to pick up a prop that may be moving: while it lies still, or as it passes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.body.prop import Prop
from ...planners.errors import FINAL, PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import Mover, World
from ...planners.in_passing import moving_prop
from ...planners.locomotion.walk_query import WalkQuery
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.manipulation.targets import Target
from ...planners.props.pick import PickQuery
from ...planners.props.pick_and_place import PickPlaceTask, plan_pick_up, with_destination
from .. import jobs
from ..animation import timeline
from ..scene import props
from ..scene.rig import Rig
from ..stored import holds
from .context import RequestContext

SETTLING = 0.35  # seconds for which a prop must have lain still before the grasp (tuned)
BRIEFEST_REST = 0.6  # seconds for which it must lie still in all, to be taken at rest (tuned)
WORTH_WAITING = 3.0  # seconds: a prop that stops later than this is rather taken as it passes (tuned)
STILL = 1e-5  # metres in a frame, under which a prop lies still (tuned)


@dataclass(frozen=True)
class PickUpTiming:
    """The ways in which one prop can be picked up over time."""

    context: RequestContext
    obj: Object
    rig: Rig
    pick: Callable[[], PickQuery]  # as the prop is on the current frame
    destination: Target | None
    keys: int | None  # until the grasp
    walk_query: Callable[..., WalkQuery]  # given its `keys`
    may_walk: bool

    def plan(self, scene: PlanningScene) -> jobs.Request[PickPlaceTask]:
        """Return the first way that works: at a rest that comes soon, then in motion, and then at a later rest."""
        rests, soon = list(_rests(scene.world, self.obj)), WORTH_WAITING / scene.interval
        ways = [self._at_rest(scene, *rest) for rest in rests if rest[0] <= soon]
        if rests != [(0, np.inf)]:
            later = [self._at_rest(scene, *rest) for rest in rests if rest[0] > soon]
            ways += [self._moving(scene, False), *([self._moving(scene, True)] if self.may_walk else ()), *later]
        refusals = []
        for way in ways:
            try:
                if task := (yield from way):
                    return task
            except PlanError as refusal:
                if refusal.status in FINAL or len(ways) == 1:
                    raise
                refusals.append(refusal)
        raise refusals[0]

    def _at_rest(self, scene: PlanningScene, first: int, last: float) -> jobs.Request[PickPlaceTask | None]:
        earliest = first + round(SETTLING / scene.interval) if first else 0
        if self.keys is not None and not earliest <= self.keys <= last:
            return None
        pick = self._pick_on(first)
        task = yield from self._task(scene, pick, first, earliest)
        if task.event <= last and any(mover.last_change > first for mover in scene.world.movers):
            then = self._pick_on(task.event)  # something may have been laid on it by then, or have left it
            if then.prop.riders != pick.prop.riders:
                task = yield from self._task(scene, then, first, task.event)
        return task if task.event <= last else None

    def _pick_on(self, key: int) -> PickQuery:
        with timeline.visiting(self.context.start + key, self.context.armature):
            return self.pick()

    def _task(self, scene: PlanningScene, pick: PickQuery, first: int, earliest: int) -> jobs.Request[PickPlaceTask]:
        """Plan to take a prop that lies still from the key `first` on, with the grasp on `earliest` or later."""
        own = replace(scene, world=_with_prop_at_rest(scene.world, pick.prop, first))
        work = partial(plan_pick_up, own, pick, self.destination)
        task: PickPlaceTask = yield partial(work, self.walk_query(keys=self.keys), self.may_walk)
        if task.event < earliest:
            task = yield partial(work, self.walk_query(keys=earliest), self.may_walk)
        return task

    def _moving(self, scene: PlanningScene, walks: bool) -> jobs.Request[PickPlaceTask | None]:
        count = len(scene.world.movers[0].states)
        with timeline.visiting(self.context.start, self.context.armature):
            pick = self.pick()
            path = rotations.compose(props.moves_of(self.obj, self.rig, self.context.start, count), pick.prop.frame)
        scene = replace(scene, world=scene.world.without(props.names_in(pick.prop)))
        pick = yield lambda _: with_destination(scene, pick, self.destination)
        if walks:
            return (yield partial(moving_prop.after_walking, scene, pick, path, self.walk_query(keys=self.keys)))
        try:
            return (yield partial(moving_prop.from_the_spot, scene, pick, path, self.keys))
        except PlanError as refusal:
            if refusal.status == "out_of_reach":  # it may yet come by, which a longer look ahead would show
                refusal.status = "no_route"
            raise


def _rests(world: World, obj: Object) -> Iterator[tuple[int, float]]:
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
    return replace(rest, movers=(*rest.movers, *coming)).with_static([prop.obstacle])
