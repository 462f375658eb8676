"""The requests to pick up and to put down."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.body.prop import Prop
from ...planners.body.roles import SIDE_WORDS
from ...planners.errors import PlanError
from ...planners.geometry import queries
from ...planners.geometry.rotations import Z
from ...planners.geometry.world import World
from ...planners.locomotion.style import Style
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.manipulation.targets import Target
from ...planners.props.pick import PickQuery
from ...planners.props.pick_and_place import PickPlaceTask, plan_put_down
from ...planners.props.placements import LEVEL
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..results import Take
from ..scene import learned, places, props, riders
from ..scene.capture import Capture, target_of
from ..scene.rig import Rig
from ..stored import holds, lookup, properties, records
from ..stored.motion_records import MotionRecord, PickUpRecord, ReleaseRecord
from . import in_passing
from .context import RequestContext
from .pick_up_timing import PickUpTiming
from .walk import LONGEST, WalkOptions, roam, standing
from .walk_keys import Sequel, write_on_the_spot, write_walk

PICK_UP, PUT_DOWN = "pick_up", "put_down"
HANDS = [name for name, *_ in properties.HANDS]
GOES_ALONG = "The {} '{}' is the prop itself, or goes with it. Choose where to put it."


def pick_up(
    character: Any,
    prop: Any,
    *,
    hand: Any = "auto",
    grip: Any = 0,
    destination: Any = None,
    layer: Any = False,
    approach: Any = True,
    arrive: Any = None,
    style: Any = "neutral",
    travel: Any = "auto",
    planner: Any = "auto",
    seed: Any = 0,
    frame: Any = None,
    obstacles: Any = None,
    exclude: Any = (),
    passing: Any = None,
) -> jobs.Request[Take]:
    order = RequestContext.of(
        PICK_UP, character, in_passing.start_of(frame) if layer else frame, seed, planner, obstacles, exclude
    )
    obj, manner = props.checked(prop, [order.armature], order.start), WalkOptions.of(None, style, travel, passing)
    hand, keys = lookup.choice(hand, "hand", HANDS), order.keys_until(arrive, LONGEST)
    marker = lookup.scene_object(grip, "grip") if isinstance(grip, str | bpy.types.ID) else None
    grip = 0 if marker else lookup.whole(grip, "grip", 0, properties.MOST_GRIPS)
    if marker and hand == "both":
        raise lookup.bad("An empty sets the grip of one hand. Choose the left or the right, or leave the grip to us.")
    destination = None if destination is None else checked_place(destination, holds.parts(obj), "destination")

    def pick_of(rig: Rig, hand: str) -> PickQuery:
        laden = riders.read_laden(obj, rig, [order.armature], order.start)
        require_apart(destination, laden, "destination")
        return PickQuery(laden, hand, _frame_of(marker, rig) if marker else grip, None, order.seed)

    if layer:
        return (yield from in_passing.pick_up(order, obj, hand, pick_of, keys))
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)
        there = None if destination is None else target_of(destination, rig, False)
        line = np.array([start, props.read_prop(obj, rig).centre, *([there.point] if there else [])])

    def plan(planning_scene: PlanningScene) -> jobs.Request[tuple[PickPlaceTask, int]]:
        walk_query = partial(manner.walk_query, order, rig, None)
        errand = yield from PickUpTiming(
            order, obj, rig, partial(pick_of, rig, hand), there, keys, walk_query, bool(approach)
        ).plan(planning_scene)
        return errand, errand.keys

    captured, errand = yield from roam(order, manner, rig, line, keys and keys + round(3 / timeline.interval()), plan)
    handling = errand.handling
    note = props.grasp_record(handling.stages[0][0].body, handling.prop, handling.grip, order.start + errand.event)
    request = PickUpRecord(
        hand,
        -1 if marker else grip,
        destination if destination is None or isinstance(destination, tuple) else destination.name,
        bool(approach),
        None if keys is None else order.start + keys,
        asdict(manner.style),
        manner.travel,
        planner,
        order.seed,
        order.start,
    )
    take = yield from _write(order, manner, captured, errand, "grasp", replace(note, request=request))
    return replace(take, grip=None if marker else grip)


def next_grip(character: Any, *, obstacles: Any = None, exclude: Any = ()) -> jobs.Request[Take]:
    armature = lookup.character(character)
    motions = [motion for motion in records.motions(armature) if motion.kind != records.LINGERING]
    held = holds.at(armature, records.next_frame(armature))
    if not held or motions[-1].kind != PICK_UP:
        raise lookup.bad(f"The last motion of '{armature.name}' is not a Pick Up, so there is no grip to change.")
    asked = vars(held[-1].record.request)
    asked = asked | {"style": Style(**asked["style"]), "obstacles": obstacles, "exclude": exclude}
    try:
        return (yield from pick_up(armature, held[-1].prop, **asked | {"grip": asked["grip"] + 1}))
    except PlanError:
        if asked["grip"] < 1:
            raise
    return (yield from pick_up(armature, held[-1].prop, **asked | {"grip": 0}))


def put_down(
    character: Any,
    target: Any,
    *,
    hand: Any = "auto",
    align: Any = False,
    approach: Any = True,
    arrive: Any = None,
    style: Any = "neutral",
    travel: Any = "auto",
    planner: Any = "auto",
    seed: Any = 0,
    frame: Any = None,
    obstacles: Any = None,
    exclude: Any = (),
    passing: Any = None,
) -> jobs.Request[Take]:
    order = RequestContext.of(PUT_DOWN, character, frame, seed, planner, obstacles, exclude)
    hold, manner = _hold_in(order, lookup.choice(hand, "hand", HANDS)), WalkOptions.of(None, style, travel, passing)
    place, keys = checked_place(target, hold.parts, "target", bool(align)), order.keys_until(arrive, LONGEST)
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)
        there, prop = target_of(place, rig, bool(align)), props.read_prop(hold.prop, rig, hold)
    destination = hold.record.request and hold.record.request.destination
    was_foreseen = destination == (list(place) if isinstance(place, tuple) else place.name)

    def plan(planning_scene: PlanningScene) -> jobs.Request[tuple[PickPlaceTask, int]]:
        require_still(planning_scene.world, there)
        grip = props.grip_of(hold, prop, planning_scene.body.skeleton, planning_scene.frames)
        walk_query = manner.walk_query(order, rig, None, keys=keys)
        errand = yield partial(
            plan_put_down, planning_scene, prop, grip, there, was_foreseen, walk_query, bool(approach)
        )
        _require_unheld_support(order.armature, planning_scene.world, errand.handling.prop, order.start + errand.event)
        return errand, errand.keys

    line = np.array([start, there.point])
    captured, errand = yield from roam(order, manner, rig, line, keys and keys + round(3 / timeline.interval()), plan)
    note = ReleaseRecord(order.start + errand.event, hold.token)
    return (yield from _write(order, manner, captured, errand, "release", note))


def checked_place(value: Any, parts: list[Any], what: str, align: bool = False) -> Any:
    place = places.place(value, what)
    if align and isinstance(place, tuple):
        raise lookup.bad("Align needs an object as the target, since a point has no orientation.")
    if not isinstance(place, tuple) and place in parts:
        raise lookup.bad(GOES_ALONG.format(what, place.name))
    if not isinstance(place, tuple) and lookup.armature_of(place):
        raise lookup.bad(f"The {what} '{place.name}' is part of a character. Choose a surface, or an empty on one.")
    return place


def require_apart(place: Any, prop: Prop, what: str) -> None:
    """Refuse a place that is one of a prop's riders."""
    if getattr(place, "name", None) in props.names_in(prop):
        raise lookup.bad(GOES_ALONG.format(what, place.name))


def require_still(world: World, target: Target) -> None:
    if target.surface and any(mover.name == target.name for mover in world.movers):
        text = f"{target.in_words} moves, and a prop can only be put on what stands still. Start on another frame."
        raise PlanError("goal_blocked", text, target.point)


def _require_unheld_support(character: Any, world: World, prop: Prop, frame: int) -> None:
    """Refuse to leave a prop on something that another character carries off, as it would stay in the air."""
    near = world.around(prop.base, prop.solid.radius + LEVEL).static
    hit = queries.first_crossing(near.tree, prop.base + LEVEL * Z, prop.base - LEVEL * Z)
    name = near.name_of(hit.triangle[0]) if hit.found[0] else None
    others = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj != character]
    for hold in (hold for other in others for hold in holds.of(other)):
        if hold.release > frame and name in [part.name for part in holds.parts(hold.prop)]:
            raise lookup.bad(
                f"'{hold.character.name}' has '{hold.prop.name}' from frame {hold.grasp} on, and '{prop.name}' would "
                "not go with it. Clear that character's motion, and plan its Pick Up after this."
            )


def _hold_in(order: RequestContext, hand: str) -> holds.Hold:
    """With a prop in each hand and no choice made, it is the one that was picked up last."""
    held = holds.at(order.armature, order.start)
    if found := [hold for hold in held if hand == "auto" or set(hold.sides) >= set("LR" if hand == "both" else hand)]:
        return found[-1]
    name, when = order.armature.name, f"on frame {order.start}"
    if not held:
        raise lookup.bad(f"The hands of '{name}' are empty {when}. Pick something up first.")
    cause = "holds nothing with both hands" if hand == "both" else f"has an empty {SIDE_WORDS[hand]} hand"
    raise lookup.bad(f"'{name}' {cause} {when}. '{held[-1].prop.name}' is in the {SIDE_WORDS[held[-1].sides[0]]}.")


def _frame_of(marker: Any, rig: Rig) -> Floats:
    rotation = target_of(marker, rig, True).rotation
    assert rotation is not None
    return np.column_stack([rotation, places.point_of(marker, rig)])


def verify_stages(stages: list[tuple[PlanningScene, Floats]], played: Floats) -> None:
    for planning_scene, planned in stages:
        verify_as_played(planning_scene, planned, played[: len(planned)], playback_check.ADVICE)
        played = played[len(planned) - 1 :]


def _write(
    order: RequestContext,
    manner: WalkOptions,
    captured: Capture,
    errand: PickPlaceTask,
    event: str,
    details: Any,
) -> jobs.Request[Take]:
    handling, approach, rig = errand.handling, errand.approach, captured.rig
    overlap, end = approach.overlap if approach else 0, order.start + errand.keys - 1
    frames, stages = (
        handling.frames[overlap:],
        [(planning_scene, motion.frames) for planning_scene, motion in handling.stages],
    )
    stages[0] = replace(stages[0][0], world=stages[0][0].world.after(overlap)), stages[0][1][overlap:]
    body = stages[0][0].body
    paths = [rig.to_world(body.fingertip(frames, side)).round(4).tolist() for side in handling.grip.clasps]
    note = MotionRecord(order.kind, end - len(frames) + 1, end, paths=paths, **{event: details})
    sequel, lessons = (
        Sequel(frames, note, partial(verify_stages, stages)),
        (yield partial(learned.pack, order.router, rig)),
    )
    if approach:
        take = write_walk(order, manner.travel, captured, approach.walk, sequel)
    else:
        take = write_on_the_spot(order, captured, sequel)
    learned.store(order.armature, lessons)
    return replace(take, events={event: details.frame})
