"""Have a character open what is in the way of its request: the doors on its route, and a cupboard round its prop.

Each is a stage of its own, after which the request is planned anew from where the character then is.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import FINAL, PlanError, unless_refused
from ...planners.geometry.rotations import Z, length, transform
from ...planners.geometry.tree import build_tree
from ...planners.locomotion.destinations import Beside, Destination
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.moving_parts import routes
from ...planners.moving_parts.choices import FIND
from ...planners.moving_parts.operating import OperationQuery
from ...planners.moving_parts.part import Part
from ...planners.moving_parts.routes import Crossing, InViewOf
from ...shots.option_types import Thing
from ...shots.options import APPROACH, DOORS, LAYER, PROP, SPEED, TARGET
from ...shots.skills import FOOTPRINTS, VIA, Close, Open, WalkTo
from ...shots.traits import Skill, SkillThatWalks
from .. import jobs
from ..animation import timeline
from ..results import Take
from ..scene import moving_parts, obstacles, places
from ..scene.capture import target_of
from ..scene.rig import Rig
from ..skills import part_plan, wait
from ..skills.capturing import standing
from ..skills.context import RequestContext, keys_in
from ..skills.part_plan import PartPlan
from ..skills.plans import Plan, with_fallback
from ..skills.walk_plan import WalkOptions
from ..stored import holds, lookup, part_marks, records
from ..stored.lookup import ScenePlace

Planner = Callable[[Thing, Skill], jobs.Request[Plan]]

MOST_STAGES = 40  # parts that are opened for one request
EXITS = 2  # frames in mid-stride from which the walk on is tried, before the character comes to rest (tuned)
LONGEST_WAIT = 20.0  # seconds that one stage waits for another character to have done with a part (tuned)
NEAR = 2.0  # metres from a prop to the hinge or the front of a part that may shut it in (tuned)
STANDING_OFF = 0.3  # metres in an adult in front of a cupboard, where a route to it ends (tuned)


def planned(planner: Planner, character: Thing, options: Skill) -> jobs.Request[Plan]:
    """Return a request's plan, which begins with any part that must be opened for it."""
    may_walk = isinstance(options, SkillThatWalks) and options.get(APPROACH) and not options.get(LAYER)
    if not may_walk or options.get(FOOTPRINTS) is not None or not any(map(options.get, (PROP, TARGET))):
        return planner(character, options)
    assert isinstance(options, SkillThatWalks)
    return _Errand(planner, character, options).plan()


@dataclass(frozen=True)
class _Errand:
    """What is left of a request."""

    planner: Planner
    character: Thing
    options: SkillThatWalks
    done_with: frozenset[Object] = frozenset()  # the parts that have been opened, or that could not be
    stages: int = 0

    def plan(self) -> jobs.Request[Plan]:
        parts = [obj for obj in part_marks.marked() if obj not in self.done_with and not part_marks.of(obj).is_locked]
        beyond: PlanError | None = None  # why there is no route even through the doors
        if parts and self.stages < MOST_STAGES:
            yield jobs.load_kernels
            context = RequestContext.of(self.character, self.options)
            parts = [obj for obj in parts if context.selection.admits(obj)]
            if shutting := self._shutting_in(context, [obj for obj in parts if not part_marks.of(obj).is_passage]):
                if (free := _free_from(context, shutting[0])) > context.start:
                    return (yield from self._after_waiting(context, free))
                return (yield from self._after_opening(context, *shutting))
            doors = [obj for obj in parts if part_marks.of(obj).is_passage and self.options.get(DOORS) != "avoid"]
            try:
                found = (yield from self._first_door(context, doors)) if doors else None
            except PlanError as refusal:  # the request may yet be met from where the character is
                found, beyond = None, refusal
            if found and (free := _free_from(context, found[0])) > context.start:
                following = replace(self, done_with=self.done_with | {found[0]}).plan()
                return (yield from with_fallback(following, lambda _: self._after_waiting(context, free)))
            if found:
                return (yield from with_fallback(self._through(context, *found), partial(self._without, found[0])))
        try:
            return (yield from self.planner(self.character, self.options))
        except PlanError as refusal:
            if beyond and refusal.status == "no_route" and any(f"'{obj.name}'" in str(refusal) for obj in parts):
                raise beyond from None
            refusal.args = (" ".join([str(refusal), *self._remedies(refusal)]),)
            raise

    def _remedies(self, refusal: PlanError) -> list[str]:
        """Return what to say about the doors that a refusal names, or that it may be about."""
        if refusal.status not in ("no_route", "goal_blocked") or FIND in str(refusal):
            return []
        named = [obj for obj in part_marks.marked() if f"'{obj.name}'" in str(refusal)]
        if locked := [obj for obj in named if part_marks.of(obj).is_locked]:
            return [f"'{locked[0].name}' is locked."]
        if named and self.options.get(DOORS) == "avoid":
            return ["Doors is set to Avoid."]
        may_be_shut_in = self.options.takes_a_prop or self.options.leaves_a_prop
        return (
            [FIND]
            if not named and ("closes the way" in str(refusal) or (may_be_shut_in and not part_marks.marked()))
            else []
        )

    def _subject(self) -> ScenePlace:
        """Return the prop or the place that the request is about."""
        prop = self.options.get(PROP)
        return lookup.scene_object(prop, "prop") if prop else places.place(self.options.get(TARGET), "target")

    def _shutting_in(self, context: RequestContext, parts: list[Object]) -> tuple[Object, Part, Rig] | None:
        """Return a cupboard door, a lid or a drawer that shuts the prop or its place in, if there is one."""
        if not (parts and (self.options.takes_a_prop or self.options.leaves_a_prop)):
            return None
        subject = self._subject()
        with timeline.visiting(context.start, context.armature):
            rig = standing(context.armature)[0]
            point = target_of(subject, rig, False).point + self.options.leaves_a_prop * 0.02 * Z
            pivots = rig.to_plan @ np.array([part_marks.mounting(obj).pivot.to_4d() for obj in parts]).T
            near = [obj for obj, pivot in zip(parts, pivots[:3].T, strict=True) if length(pivot - point) < NEAR]
            if self.options.takes_a_prop:  # a drawer or a lid may itself be picked up
                near = [obj for obj in near if subject not in moving_parts.fixed_together(obj)]
            if not near:
                return None
            read = {moving_parts.read(obj, rig.to_plan): obj for obj in near}
            own = holds.parts(subject) if isinstance(subject, Object) else []
            world = obstacles.capture_world(context.selection, rig.to_plan, point + np.array([[-NEAR], [NEAR]]), 0)
        fixed = world.without({*(name for part in read for name in part.names), *(obj.name for obj in own)}).static
        return next(((read[part], part, rig) for part in routes.shutting_in(list(read), point, fixed)), None)

    def _after_waiting(self, context: RequestContext, frame: int) -> jobs.Request[Plan]:
        """Plan to stand until a frame on which others have done with a part, and the request after that."""
        keys, rest = min(frame - context.start, keys_in(LONGEST_WAIT)), replace(self, stages=self.stages + 1)
        waiting = yield from wait.stand(replace(context, kind=records.LINGERING), keys)
        return replace(waiting, then=lambda take: rest.plan_from(take.frame_end))

    def _after_opening(self, context: RequestContext, obj: Object, part: Part, rig: Rig) -> jobs.Request[Plan]:
        """Plan to open a part, and the request after that. A spot in a drawer goes with the drawer."""
        shared = {field.name: getattr(self.options, field.name) for field in fields(SkillThatWalks)}
        opening = Open(**shared, target=obj).but(arrive=None, seconds=None, handover=None)

        def opened(character: Thing, options: Skill) -> jobs.Request[Plan]:
            assert isinstance(options, Open)
            found = yield from part_plan.plan_request(
                RequestContext.of(character, options), options, 1.0, is_implied=True
            )
            return replace(found, then=partial(going_on, found))

        def going_on(before: PartPlan, take: Take) -> jobs.Request[Plan]:
            options, subject = self.options, self._subject()
            is_spot = isinstance(subject, tuple) or not (obstacles.parts_of(subject) or subject in holds.parts(obj))
            if options.leaves_a_prop and is_spot and part.is_drawer:
                point = transform(part.articulation.moves_to(before.opening), places.point_of(subject, rig))
                options = options.but(target=tuple(rig.to_world(point).tolist()), align=False)
            rest = replace(self, options=options, done_with=self.done_with | {obj}, stages=self.stages + 1)
            return _from_first_of(rest.plan_from, before.exits, take.frame_end)

        return _Errand(opened, self.character, opening, self.done_with, self.stages).plan()

    def _first_door(
        self, context: RequestContext, doors: list[Object]
    ) -> jobs.Request[tuple[Object, Crossing, "_Itinerary"] | None]:
        """Return the first door that the best route leads through, or refuse if not even the doors give a route."""
        with timeline.visiting(context.start, context.armature):
            rig, start = standing(context.armature)
            target = part_plan.chosen_part(context, self.options) if isinstance(self.options, Open | Close) else None
            shown = (obj for obj in doors if obj != target and obstacles.pieces_of(holds.parts(obj), rig.to_plan))
            read = {moving_parts.read(obj, rig.to_plan): obj for obj in shown}
            way = _Itinerary(rig, *self._destination(rig, start, target))
        walking = self._walking()
        query = walking.query(context, rig, way.destination, via=way.via)

        def routed(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[Crossing | None, int]]:
            return (yield partial(routes.first_crossing, scene, list(read), query)), 0

        line = np.array([start, *(point for point, _ in way.via), way.destination.point])
        unseen = [
            place for place in (self._subject(), *self._via()) if isinstance(place, Object) and places.is_curve(place)
        ]
        context = RequestContext.of(self.character, self.options, exclude=unseen)
        if crossing := (yield from walking.along(context, rig, line, routed, 1))[1]:
            return read[crossing.door], replace(crossing, passed=crossing.passed - bool(walking.passing)), way
        return None

    def _walking(self) -> WalkOptions:
        return replace(WalkOptions.of(self.options), speed=self.options.get(SPEED))

    def _via(self) -> list[ScenePlace]:
        return [places.place(place, "via point") for place in self.options.get(VIA)]

    def _destination(
        self, rig: Rig, start: Floats, part: Object | None
    ) -> tuple[Destination, list[tuple[Floats, str]]]:
        """Return roughly where the request leads, and the waypoints on the way there."""
        destination, via = places.itinerary(part or self._subject(), self._via(), None, rig, start)
        point = destination.point
        if part and not part_marks.of(part).is_passage:
            front = moving_parts.read(part, rig.to_plan).shut_front
            point = front.centre + STANDING_OFF * rig.humanoid.skeleton.size * front.axes[2]
        elif isinstance(destination, Beside):
            return InViewOf(destination.surface, np.nan, destination.name, start, destination.person), via
        elif isinstance(self.options, WalkTo):
            return destination, via
        return InViewOf(build_tree(point + 1e-3 * np.eye(3)[None]), np.nan, "the target", start), via

    def _through(
        self, context: RequestContext, obj: Object, crossing: Crossing, way: "_Itinerary"
    ) -> jobs.Request[Plan]:
        """Plan to walk up to a door and open it, to shut it behind if that is asked, and then the rest."""
        walking, passed = self._walking(), max(crossing.passed, 0)
        far_side = float(np.sign(crossing.door.shut_front.offsets(crossing.after)[2]))
        rest = replace(self, options=way.after(self.options, passed, self._subject()), stages=self.stages + 1)

        def to_pass(part: Part) -> OperationQuery:
            return OperationQuery(part, part.articulation.travel, "auto", crossing.before, crossing.after)

        def shutting(frame: int) -> jobs.Request[Plan]:
            later, behind = replace(context, start=frame), replace(walking, passing=None)
            shut = yield from part_plan.plan_on_part(
                later, behind, obj, lambda part: OperationQuery(part, 0.0, last_side=far_side)
            )
            return replace(shut, then=lambda take: _from_first_of(rest.plan_from, shut.exits, take.frame_end))

        opened = yield from part_plan.plan_on_part(context, walking, obj, to_pass, via=way.via[:passed])
        following = (
            shutting
            if self.options.get(DOORS) == "close"
            else replace(rest, done_with=self.done_with | {obj}).plan_from
        )
        return replace(opened, then=lambda take: _from_first_of(following, opened.exits, take.frame_end))

    def plan_from(self, frame: int) -> jobs.Request[Plan]:
        """Plan what is left, from a frame of the stage before."""
        return replace(self, options=self.options.but(frame=frame, passing=None)).plan()

    def _without(self, door: Object, refusal: PlanError) -> jobs.Request[Plan]:
        """Plan by another way after the one through a door was refused. If there is none, that refusal stands."""
        if refusal.status not in FINAL:
            with unless_refused():
                found = yield from replace(self, done_with=self.done_with | {door}).plan()
                return replace(found, fallback=partial(_refused, refusal))
        raise refusal


@dataclass(frozen=True, eq=False)
class _Itinerary:
    """Where a request leads, in the planners' space."""

    rig: Rig
    destination: Destination
    via: list[tuple[Floats, str]]

    def after(self, options: SkillThatWalks, passed: int, goal: ScenePlace) -> SkillThatWalks:
        """Return a request's options once some of its waypoints have been passed."""
        if not passed:
            return options
        *via, end = map(
            tuple, self.rig.to_world(np.array([*(point for point, _ in self.via), self.destination.point])).tolist()
        )
        is_curve = isinstance(goal, Object) and places.is_curve(goal)
        return options.but(via=via[passed:], target=end if is_curve else goal)


def _free_from(context: RequestContext, part: Object) -> int:
    """Return the first frame of a request from which no other character moves a part."""
    releases = (hold.release for hold in holds.by_others(context.armature, part) if np.isfinite(hold.release))
    return int(max([context.start, *releases]))


def _from_first_of(
    plan_from: Callable[[int], jobs.Request[Plan]], exits: tuple[int, ...], end: int
) -> jobs.Request[Plan]:
    """Plan a stage from the first of some frames that it can take over on, or else from the end of the stage before."""
    for frame in exits[:EXITS]:
        with unless_refused():
            return (yield from plan_from(frame))
    return (yield from plan_from(end))


def _refused(first: PlanError, _: PlanError) -> jobs.Request[Plan]:
    raise first
