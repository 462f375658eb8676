"""Move Object: take an object, with all that hangs on it or lies on it, to a goal."""

from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.rigid import changing, choices
from ...planners.rigid.move import LONG_WAIT, RigidMotion, plan_move
from ...planners.rigid.move_query import MoveQuery
from ...planners.rigid.parking import first_hit_at_rest
from ...planners.rigid.time_scaling import refuse_if_too_long
from ...shots import values
from ...shots.option_types import Thing
from ...shots.options import LONGEST_WAIT
from ...shots.skills import MoveObject
from ...shots.traits import Skill
from .. import jobs
from ..animation import timeline
from ..keying import move_keys, takes
from ..scene import cargo, places, props
from ..scene.capture import selection_for
from ..scene.move_shapes import changing_shapes
from ..stored import holds, lookup
from .capturing import Horizon, capture_and_plan
from .context import keys_in, keys_until
from .move_setup import UPRIGHT, MoveCapture, MoveSetup, at_rest
from .object_plan import ObjectPlan
from .plans import Plan

ENVELOPES = 2  # times that a move is planned again with room for parts that move by themselves (tuned)
LOOK_AHEAD = 3.0  # times its least duration for which moving obstacles are first captured (tuned)
SPARE = 12.0  # seconds that are added to that (tuned)
TIPPED = "'{}' ends turned as its goal is, which tips it over. To keep it as it stands, use Add Goal, or a point."


def plan(thing: Thing, options: MoveObject) -> jobs.Request[Plan]:
    """Plan a move. If a part that moves by itself would hit something, it is planned again with room for that."""
    setup = yield from _set_up(lookup.movable(thing), options)
    obj, query = setup.obj, setup.query()
    for attempt in range(ENVELOPES + 1):
        captured, moved = yield from _among_obstacles(setup, query)
        shapes = changing_shapes(obj, setup.wheels, setup.start, len(moved.frames))
        if (hit := (yield partial(changing.first_hit, query, moved.frames, shapes, captured.world))) is None:
            break
        if attempt == ENVELOPES:
            text = (
                f"A part of '{obj.name}' that moves by itself would hit '{hit.name}' on frame {setup.start + hit.key}."
            )
            raise PlanError("no_route", f"{text} Give it more room.", hit.where / timeline.unit())
        query = replace(query, solid=changing.envelope(query.solid, shapes))
    is_tipped = moved.frames[-1, 2, 2] > UPRIGHT and abs(moved.frames[0, 2, 1]) > UPRIGHT
    tipped = [TIPPED.format(obj.name)] if is_tipped and getattr(setup.goal, "type", "") == "EMPTY" else []
    return ObjectPlan(
        start=setup.start,
        end=setup.start + len(moved.frames) - 1,
        messages=(*moved.messages, *tipped),
        kind=options.kind,
        obj=obj,
        frames=moved.frames,
        corners=query.solid.corners - query.pivot,
        wheels=move_keys.wheel_moves(query, setup.wheels, moved),
        riders=setup.riders,
    )


def stay(obj: Object, options: Skill, keys: int, kind: str) -> jobs.Request[Plan]:
    """Plan for an object to stand still for some keys, in a motion of some kind. Refuses if anything runs into it."""
    start = _start_of(obj, options.frame)
    setup = MoveSetup(obj, start, selection_for(obj, options.obstacles, options.exclude))
    query = at_rest(obj, start)
    yield partial(jobs.load_kernels, group="rigid")
    if met := (yield partial(first_hit_at_rest, query, keys, setup.capture(query, keys).world)):
        raise PlanError(
            "no_route",
            f"'{met.name}' runs into '{obj.name}' after it has waited for {met.key * timeline.interval():.1f} s. "
            "Have it wait elsewhere, or exclude that object from the obstacles.",
            met.where / timeline.unit(),
        )
    frames = np.tile(query.frame, (keys + 1, 1, 1))
    return ObjectPlan(start=start, end=start + keys, kind=kind, obj=obj, frames=frames, corners=query.solid.corners)


def _set_up(obj: Object, options: MoveObject) -> jobs.Request[MoveSetup]:
    start = _start_of(obj, options.frame)
    if options.motion in (choices.DRONE, choices.CAR):
        values.word(options.planner, f"planner for a {options.motion}", choices.TREES)
    keys = keys_until(options.kind, start, options.arrive, LONGEST_WAIT)
    goal = places.place(options.target, "goal")
    wheels = list(dict.fromkeys(lookup.scene_objects(options.wheels, "wheel")))
    if wheels and options.motion != choices.CAR:
        raise lookup.bad("Only a car has wheels. Choose that motion, or name none.")
    selection = selection_for(obj, options.obstacles, options.exclude)
    yield partial(jobs.load_kernels, group="rigid")
    with timeline.visiting(start, obj):
        riders = cargo.find(obj, start, [goal])
    for rider in riders:
        props.require_unclaimed(rider, [], start)
    return MoveSetup(obj, start, selection, options, goal, keys, wheels, tuple(riders))


def _start_of(obj: Object, frame: int | None) -> int:
    """Return the frame on which an object's motion starts, and refuse an object that cannot be keyed from then on."""
    lookup.require_keyable(obj)
    takes.require_replaceable(obj)
    start = holds.next_free_frame(obj) if frame is None else frame
    for hold in holds.by_others(None, obj):
        if hold.release > start:
            raise lookup.bad(
                f"'{hold.character.name}' has '{obj.name}' from frame {hold.grasp} on. "
                "Start after it has been put down, or clear that character's motion."
            )
    return start


def _among_obstacles(setup: MoveSetup, query: MoveQuery) -> jobs.Request[tuple[MoveCapture, RigidMotion]]:
    seconds = float(rotations.length(query.goal - query.frame[:, 3])) / query.speed
    refuse_if_too_long(query, seconds)
    first = setup.keys or keys_in(min(LOOK_AHEAD * seconds + SPARE, LONGEST_WAIT))
    horizon = Horizon(
        first,
        when_barred=None if setup.keys else lambda _: first + keys_in(LONG_WAIT),
        when_outlasted=lambda count: 2 * count,
    )

    def planned(captured: MoveCapture) -> jobs.Request[tuple[RigidMotion, int]]:
        moved: RigidMotion = yield partial(plan_move, query, captured.world)
        return moved, len(moved.frames)

    return capture_and_plan(lambda keys, _: setup.capture(query, keys), planned, horizon)
