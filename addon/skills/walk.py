"""The requests to walk: to a goal, on given footprints, or again after the footprints were edited."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.roles import SIDES
from ...planners.body.stance import FEET
from ...planners.clips.walk import ClipSelection, walk_on_clips
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length
from ...planners.locomotion.given_footprints import GivenFootprints, ImpossibleSteps
from ...planners.locomotion.style import FASTEST, PRESETS, SLOWEST, Style
from ...planners.locomotion.synthesis import Walk
from ...planners.locomotion.walk import OffBalance, WalkQuery, plan_walk
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.navigation.graph_search import BeyondRegion
from .. import jobs
from ..animation import timeline
from ..clips.clip_options import ClipOptions
from ..keying import travel
from ..keying.keys import KeyedBones
from ..results import Take
from ..scene import places, skins
from ..scene.capture import Capture, capture
from ..scene.obstacles import refuse_again
from ..scene.rig import Rig, read_pose, read_rig
from ..stored import footprints, lookup, properties, records
from ..stored.motion_records import MotionRecord
from .context import RequestContext, in_world_terms
from .walk_keys import bends_toes, write_walk

Result = TypeVar("Result")

MARGINS = (14.0, 60.0, 250.0)  # metres round an adult's way within which scenery is captured, tried in turn
GRID = 8.0  # the region snaps to this, so that a chain of walks shares one tree and one graph
FURTHEST = 2000.0  # metres
LONGEST = 900.0  # seconds
SLOW, SPARE, PATIENCE = 0.7, 5.0, 25.0  # m/s and seconds by which movers are first captured; seconds after a refusal
LATER = 0.4  # seconds for which a stride that is under way may play on, until the feet can be taken over
SET_OUT = "The stride on frame {} could not be taken over, so it plays on, and the walk sets out on frame {}."


@dataclass(frozen=True)
class WalkOptions:
    """The options that say how it walks, checked."""

    speed: float | None
    style: Style
    travel: str
    passing: tuple[float, ...] | None = None  # the goal of a walk that is under way, which is passed first

    @classmethod
    def of(cls, speed: Any, style: Any, on: Any, passing: tuple[float, ...] | None = None) -> "WalkOptions":
        speed = None if speed is None else lookup.amount(speed, "speed", SLOWEST, FASTEST, "m/s")
        style = style if isinstance(style, Style) else PRESETS[lookup.choice(style, "style", PRESETS)]
        return cls(speed, style, lookup.choice(on, "travel", [name for name, *_ in properties.TRAVELS]), passing)

    def walk_query(self, order: RequestContext, rig: Rig, goal: Any, **more: Any) -> WalkQuery:
        if self.passing is not None:
            more["via"] = [(places.point_of(self.passing, rig), "the goal of the step before"), *more.get("via", ())]
        return WalkQuery(
            goal,
            speed=self.speed,
            style=self.style,
            seed=order.seed,
            bends_toes=bends_toes(order.armature, rig),
            **more,
        )


def walk(
    character: Any,
    goal: Any,
    *,
    via: Any = (),
    speed: Any = None,
    arrive: Any = None,
    facing: Any = None,
    style: Any = "neutral",
    travel: Any = "auto",
    footprints: Any = None,
    clips: Any = None,
    search: Any = "auto",
    tagged: Any = None,
    seed: Any = 0,
    frame: Any = None,
    planner: Any = "auto",
    obstacles: Any = None,
    exclude: Any = (),
    passing: Any = None,
) -> jobs.Request[Take]:
    manner, via = WalkOptions.of(speed, style, travel, passing), places.places(via, "via point")
    cast = ClipOptions.of(clips, search, tagged)
    if footprints is not None:
        if cast or goal is not None or via or arrive is not None or facing is not None:
            raise lookup.bad(
                "Footprints say where and when it walks. Leave out the goal, `via`, `arrive`, `facing` and `clips`."
            )
        order = RequestContext.of(records.WALK, character, frame, seed, planner, obstacles, exclude)
        return (yield from _on_footprints(order, manner, footprints, None))
    if goal is None:
        raise lookup.bad("Give a goal to walk to, or `footprints` to walk on.")
    goal = places.place(goal, "goal")
    curves = [value for value in (goal, *via) if places.is_curve(value)]
    order = RequestContext.of(
        records.WALK,
        character,
        frame,
        seed,
        planner,
        obstacles,
        [*lookup.scene_objects(exclude, "excluded object"), *curves, *(cast.excluded() if cast else ())],
    )
    for value in (goal, *via):
        if not isinstance(value, tuple) and (value == order.armature or value in skins.attachments(order.armature)):
            raise lookup.bad(
                f"'{value.name}' moves with the character, so it can never get there. Choose something else."
            )
    if facing is not None:
        is_angle = isinstance(facing, int | float | np.number) and not isinstance(facing, bool)
        facing = lookup.amount(facing, "facing", -1e3, 1e3, "radians") if is_angle else places.place(facing, "facing")
    first = order.start
    for delay in range(round(LATER / timeline.interval()), -1, -1):
        try:
            keys = order.keys_until(arrive, LONGEST)
            take = yield from _to_goal(order, manner, (goal, via, facing), keys, cast)
            break
        except OffBalance:
            if not delay:
                raise
            order = replace(order, start=order.start + 1)
    return replace(
        take,
        frame_start=first,
        messages=(*[SET_OUT.format(first, order.start)] * (order.start > first), *take.messages),
    )


def _to_goal(
    order: RequestContext,
    manner: WalkOptions,
    where: tuple[Any, list[Any], Any],
    keys: int | None,
    cast: ClipOptions | None,
) -> jobs.Request[Take]:
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)
        destination, stops = places.itinerary(*where, rig, start)
    walk_query = manner.walk_query(order, rig, destination, via=stops, keys=keys)
    line = np.array([start, *(point for point, _ in stops), destination.about])
    casting, told = (yield from cast.casting(order.armature, order.start)) if cast else (None, [])
    captured, planned = yield from roam(order, manner, rig, line, keys, partial(_walked, walk_query, casting=casting))
    return write_walk(order, manner.travel, captured, planned, told=told)


def update_walk(character: Any, *, obstacles: Any = None, exclude: Any = ()) -> jobs.Request[Take]:
    armature = lookup.character(character)
    motion, steps = footprints.edited(armature)
    order = RequestContext.of(records.WALK, armature, motion.start, motion.seed or 0, "auto", obstacles, exclude)
    manner = WalkOptions(motion.speed, Style(**motion.style or {}), motion.travel or "auto")
    try:
        take = yield from _on_footprints(order, manner, steps, motion)
    except ImpossibleSteps as refusal:
        names, first = footprints.mark(armature, refusal.reasons), min(refusal.reasons)
        raise PlanError(refusal.status, f"'{names[first]}' {refusal.cause}", refusal.where) from None
    footprints.refresh(armature, order.start)
    return take


def standing(armature: Any) -> tuple[Rig, Floats]:
    """The rig, and about the point of the ground that it stands on."""
    rig = read_rig(armature)
    return rig, rig.frames(read_pose(armature))[FEET, :, 3].mean(axis=0)


def _walked(
    walk_query: WalkQuery, planning_scene: PlanningScene, casting: ClipSelection | None = None
) -> jobs.Request[tuple[Walk, int]]:
    planned = (
        yield partial(walk_on_clips, planning_scene, walk_query, casting)
        if casting
        else partial(plan_walk, planning_scene, walk_query)
    )
    return planned, len(planned.motion.frames)


def _on_footprints(
    order: RequestContext, manner: WalkOptions, steps: Any, before: MotionRecord | None
) -> jobs.Request[Take]:
    steps = footprints.checked(steps, order.start)
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)
    points, angles = (np.array([getattr(step, name) for step in steps], float) for name in ("location", "angle"))
    frames, stays = (np.array([getattr(step, name) for step in steps], float) for name in ("frame", "duration"))
    sides = np.array([SIDES.index(step.side) for step in steps])
    given = GivenFootprints(
        sides, rotations.place(rig.to_plan, points), places.plan_yaws(rig, angles), frames - order.start, stays
    )
    if (keys := int(np.nan_to_num(given.lands).max())) * timeline.interval() > LONGEST:
        raise lookup.bad(f"The footprints take more than {LONGEST / 60:.0f} minutes. Walk them in stages.")
    walk_query, line = manner.walk_query(order, rig, given), np.vstack([start, given.points])
    captured, planned = yield from roam(
        order, manner, rig, line, keys + round(1 / timeline.interval()), partial(_walked, walk_query)
    )
    return write_walk(order, manner.travel, captured, planned, before=before)


def roam(
    order: RequestContext,
    manner: WalkOptions,
    rig: Rig,
    line: Floats,
    keys: int | None,
    plan: Callable[[PlanningScene], jobs.Request[tuple[Result, int]]],
) -> jobs.Request[tuple[Capture, Result]]:
    """Plan something that goes along a line of points, capturing as much of the scene and its future as that takes.

    `plan` gives its result and the number of its keys.
    """
    size, interval, margins = rig.figure.skeleton.size, timeline.interval(), list(MARGINS)
    travel.checked(order.armature, KeyedBones.of(order.armature, rig), manner.travel)
    if (distance := float(length(np.diff(line, axis=0)).sum())) > FURTHEST * size:
        raise PlanError(
            "out_of_reach",
            f"The way is {distance:,.0f} m long, and the limit is {FURTHEST * size:,.0f} m. Walk it in stages.",
        )
    known, is_patient = (
        keys or round((SPARE + distance / min(manner.speed or SLOW, 1.5 * SLOW)) / interval),
        keys is not None,
    )
    failed = None
    while True:
        corners = np.array([line.min(axis=0) - margins[0] * size, line.max(axis=0) + margins[0] * size]) / (GRID * size)
        region = np.array([np.floor(corners[0]), np.ceil(corners[1])]) * GRID * size
        with timeline.visiting(order.start, order.armature):
            captured = capture(order.armature, order.selection, known, region=region)
        refuse_again(failed, captured.world, rig.to_plan)
        yield jobs.load_kernels
        try:
            with in_world_terms(captured.rig):
                result, count = yield from plan((yield partial(captured.planning_scene, router=order.router)))
        except PlanError as refusal:
            if isinstance(refusal, BeyondRegion) and len(margins) > 1:
                del margins[0]
            elif refusal.status in ("no_route", "goal_blocked") and not (is_patient or captured.world.is_timeless):
                known, is_patient = known + round(PATIENCE / interval), True  # a door may open later
                failed = refusal, captured.world
            else:
                raise
        else:
            if count <= known + 1 or captured.world.is_timeless:
                return captured, result
            known = count + round(SPARE / interval)
