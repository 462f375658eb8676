"""Walk To: walk to a goal, or on given footprints."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.body.roles import SIDES
from ...planners.clips.walk import ClipSelection, walk_on_clips
from ...planners.geometry import rotations
from ...planners.locomotion.given_footprints import GivenFootprints
from ...planners.locomotion.synthesis import Walk
from ...planners.locomotion.walk import plan_walk
from ...planners.locomotion.walk_query import WalkQuery
from ...planners.locomotion.walk_refusals import OffBalance
from ...planners.manipulation.planning_scene import PlanningScene
from ...shots.option_types import Thing
from ...shots.skills import WalkTo
from .. import jobs
from ..animation import timeline
from ..clips.clip_options import ClipOptions
from ..results import Footprint
from ..scene import places, skins
from ..scene.rig import Rig
from ..stored import footprints, lookup, records
from ..stored.lookup import ScenePlace
from ..stored.motion_records import MotionRecord
from .capturing import standing
from .character_plan import CharacterPlan
from .context import RequestContext, keys_in
from .plans import Plan
from .walk_plan import LONGEST, WalkOptions, plan_of_walk

LATER = 0.4  # seconds for which a stride that is under way may play on, until the feet can be taken over (tuned)
SETTLING = 1.0  # seconds after the last footprint for which what moves is captured (tuned)
SET_OUT = "The stride on frame {} could not be taken over, so it plays on, and the walk sets out on frame {}."


def plan(character: Thing, options: WalkTo) -> jobs.Request[Plan]:
    """Plan a walk. It sets out a few frames late if it cannot take over a stride that is under way."""
    walking = replace(WalkOptions.of(options), speed=options.speed)
    via, clips = [places.place(place, "via point") for place in options.via], ClipOptions.of(options)
    if options.footprints is not None:
        others = options.target, options.arrive, options.seconds, options.facing
        if clips or via or any(given is not None for given in others):
            raise lookup.bad(
                "Footprints say where and when it walks. "
                "Leave out the goal, `via`, `arrive`, `seconds`, `facing` and `clips`."
            )
        return (yield from on_footprints(RequestContext.of(character, options), walking, options.footprints))
    if options.target is None:
        raise lookup.bad("Give a goal to walk to, or `footprints` to walk on.")
    goal = places.place(options.target, "goal")
    objects = [place for place in (goal, *via) if not isinstance(place, tuple)]
    unseen = [*filter(places.is_curve, objects), *(clips.excluded() if clips else ())]
    context = RequestContext.of(character, options, exclude=unseen)
    for obj in objects:
        if obj == context.armature or obj in skins.attachments(context.armature):
            raise lookup.bad(
                f"'{obj.name}' moves with the character, so it can never get there. Choose something else."
            )
    facing = options.facing
    facing = facing if facing is None or isinstance(facing, float) else places.place(facing, "facing")

    start = context.start
    while True:
        try:
            keys = context.keys_until(options.arrive, LONGEST)
            found = yield from _to_goal(context, walking, goal, via, facing, keys, clips)
            break
        except OffBalance as refusal:
            may_recover = refusal.is_buried and not records.motions(context.armature)
            if may_recover or context.start == start + keys_in(LATER):
                raise
            context = replace(context, start=context.start + 1)
    late = [SET_OUT.format(start, context.start)] if context.start > start else []
    return replace(found, start=start, messages=(*late, *found.messages))


def _to_goal(
    context: RequestContext,
    walking: WalkOptions,
    goal: ScenePlace,
    via: list[ScenePlace],
    facing: float | ScenePlace | None,
    keys: int | None,
    clips: ClipOptions | None,
) -> jobs.Request[CharacterPlan]:
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
        destination, waypoints = places.itinerary(goal, via, facing, rig, start)
    query = walking.query(context, rig, destination, via=waypoints, keys=keys)
    line = np.array([start, *(point for point, _ in waypoints), destination.point])
    selection, told = (yield from clips.selection(context.armature, context.start)) if clips else (None, [])
    captured, walk = yield from walking.along(context, rig, line, partial(_walked, query, selection), keys)
    found = yield from plan_of_walk(context, walking, captured, walk)
    return replace(found, messages=(*told, *found.messages))


def on_footprints(
    context: RequestContext, walking: WalkOptions, given: Iterable[Footprint], updated: MotionRecord | None = None
) -> jobs.Request[CharacterPlan]:
    """Plan a walk on some footprints. `updated` is the record of the walk that it takes the place of, if any."""
    steps = footprints.checked(given, context.start)
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
    points, angles, frames, stays = (
        np.array([getattr(step, name) for step in steps], float) for name in ("location", "angle", "frame", "duration")
    )
    sides = np.array([SIDES.index(step.side) for step in steps])
    prints = GivenFootprints(
        sides, rotations.transform(rig.to_plan, points), places.plan_yaws(rig, angles), frames - context.start, stays
    )
    if (keys := int(np.nan_to_num(prints.lands).max())) * timeline.interval() > LONGEST:
        raise lookup.bad(f"The footprints take more than {LONGEST / 60:.0f} minutes. Walk them in stages.")
    planned, line = partial(_walked, walking.query(context, rig, prints), None), np.vstack([start, prints.points])
    captured, walk = yield from walking.along(context, rig, line, planned, keys + keys_in(SETTLING))
    return (yield from plan_of_walk(context, walking, captured, walk, updated=updated))


def _walked(
    query: WalkQuery, clips: ClipSelection | None, scene: PlanningScene, _: Rig
) -> jobs.Request[tuple[Walk, int]]:
    walk: Walk = yield partial(walk_on_clips, scene, query, clips) if clips else partial(plan_walk, scene, query)
    return walk, len(walk.motion.frames)
