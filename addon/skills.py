"""Each request from end to end: check what was asked, capture, plan, write. See `jobs` for how they are run."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ..planners.arrays import Floats
from ..planners.errors import PlanError
from ..planners.manipulation import reach as reaching
from ..planners.manipulation.memory import RoadmapMemory
from ..planners.manipulation.movement import LONGEST
from ..planners.manipulation.rejoin import plan_rejoin
from ..planners.manipulation.situation import Situation, starting_space, verify_as_played
from ..planners.manipulation.targets import Target
from ..planners.motion import timing
from ..planners.motion.motion import Motion
from ..shots.steps import LONGEST_WAIT
from . import (
    approaching,
    footprints,
    jobs,
    layering,
    learned,
    lookup,
    options,
    playback,
    records,
    skins,
    timeline,
    writer,
)
from .aims import Aim
from .between import in_between as in_between
from .between import poses_around as poses_around
from .capture import Capture, capture, selection_for
from .checking import check as check
from .checking import check_with_balance as check_with_balance
from .checking import dynamics as dynamics
from .clearance import clearance as clearance
from .clips.building import build_clips as build_clips
from .clips.playing import play_clip as play_clip
from .crowd.editing import change_detail as change_detail
from .crowd.editing import clear_crowd as clear_crowd
from .crowd.editing import export_tracks as export_tracks
from .crowd.editing import lock_agent as lock_agent
from .crowd.editing import remove_agent as remove_agent
from .crowd.editing import reroute_agent as reroute_agent
from .crowd.editing import update_crowd as update_crowd
from .crowd.flocks import flock as flock
from .crowd.populating import populate as populate
from .crowd.populating import populate_each as populate_each
from .finishing import simplify_keys as simplify_keys
from .handling import pick_up as pick_up
from .handling import put_down as put_down
from .idling import look_at as look_at
from .idling import wait as wait
from .keys import Handles, Poses
from .moving import move as move
from .orders import Order, in_world_terms
from .repairing import repair as repair
from .results import Model, RoadmapSummary, Take, View
from .rig import Rig, read_leeway, read_rig
from .shot.director import plan_shot as plan_shot
from .shot.noting import next_grip as next_grip
from .shot.noting import noted as noted
from .shot.noting import update_walk as update_walk
from .teaming import carry_together as carry_together
from .walk_keys import LEFT
from .walking import Manner
from .walking import walk as walk

HANDS = tuple(name for name, *_ in options.HANDS)
LOOK_AHEAD = 2.0  # seconds for which moving obstacles are first captured; a longer motion is planned again
PATIENCE = 8.0  # and for which they are captured if they bar the way, since they may pass
REJOINING = (1.3, 2.6)  # seconds allowed for the way back to the user's keys, tried in turn

Plan = tuple[Motion, tuple[str, ...]]
"""A verified motion, and the sides of the hands whose path is to be drawn."""


@dataclass
class _Relax:
    order: Order
    steps: int | None = None

    def plan(self, situation: Situation, rig: Rig) -> jobs.Request[Plan]:
        return (yield partial(reaching.plan_relax, situation, self.order.seed)), ()


class _Reach(Aim):
    def plan(self, situation: Situation, rig: Rig) -> jobs.Request[Plan]:
        def work(target: Target, steps: int | None) -> jobs.Work:
            return partial(reaching.plan_reach, situation, target, self.hand, steps, self.order.seed)

        return self.meet(rig, work, lambda plan: len(plan[0].frames) - 1)


def reach(
    character: Any,
    target: Any,
    *,
    hand: Any,
    align: Any,
    arrive: Any,
    seed: Any,
    frame: Any,
    approach: Any = False,
    layer: Any = False,
    style: Any = "neutral",
    travel: Any = "auto",
    planner: Any = "auto",
    obstacles: Any = None,
    exclude: Any = (),
    passing: Any = None,
) -> jobs.Request[Take]:
    order = Order.of(
        "reach", character, layering.start_of(frame) if layer else frame, seed, planner, obstacles, exclude
    )
    lookup.choice(hand, "hand", HANDS)
    is_object = isinstance(target, str | bpy.types.ID)
    place = lookup.scene_object(target, "target") if is_object else lookup.point(target)
    worn = skins.attachments(order.armature)
    if is_object and (place == order.armature or (place in worn and (worn[place] or place.type != "EMPTY"))):
        raise lookup.bad(
            f"The target '{place.name}' is part of the character. Choose something else, such as an empty."
        )
    if align and not is_object:
        raise lookup.bad("Align needs an object as the target, since a point has no orientation.")
    steps = order.keys_until(arrive, LONGEST_WAIT)
    if layer:
        return (yield from layering.reach(order, place, hand, bool(align), steps))
    aim, manner = _Reach(order, place, hand, bool(align), steps), Manner.of(None, style, travel, passing)
    if not approach or (passing is None and (yield from approaching.is_at_hand(aim))):
        try:
            return (yield from _carry_out(order, aim))
        except PlanError as refusal:
            if not approach or refusal.status in ("cancelled", "bad_input", "unsupported_rig"):
                raise
    return (yield from approaching.approach(replace(aim, steps=steps), manner))


def relax(
    character: Any, *, seed: Any, frame: Any, planner: Any = "auto", obstacles: Any = None, exclude: Any = ()
) -> jobs.Request[Take]:
    order = Order.of("relax", character, frame, seed, planner, obstacles, exclude)

    return (yield from _carry_out(order, _Relax(order)))


def build_roadmap(
    character: Any, *, postures: Any, sampler: Any, seed: Any, frame: Any, obstacles: Any = None, exclude: Any = ()
) -> jobs.Request[RoadmapSummary]:
    order = Order.of("roadmap", character, frame, seed, "auto", obstacles, exclude)
    postures = lookup.whole(postures, "postures", 10, options.MOST_POSTURES)
    sampler = lookup.choice(sampler, "sampler", [name for name, *_ in options.SAMPLERS])
    memory = order.router.roadmap = RoadmapMemory(b"", postures, sampler, order.seed)
    with timeline.visiting(order.start, order.armature):
        captured = capture(order.armature, order.selection, 0)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        space = yield lambda progress: starting_space(captured.situation(progress), progress).unladen()
        roadmap = (yield partial(memory.open, space, captured.world.static)).roadmap
    learned.store(order.armature, (yield partial(learned.pack, order.router, captured.rig)))
    return RoadmapSummary(len(roadmap.nodes), int(roadmap.free.sum()), int(roadmap.blocked.sum()))


def bone_map(character: Any) -> dict[str, str]:
    return read_rig(lookup.character(character)).figure.roles


def model(character: Any, obstacles: Any, exclude: Any) -> jobs.Request[Model]:
    armature = lookup.character(character)
    captured = capture(armature, selection_for(armature, obstacles, exclude), 0)
    yield jobs.load_kernels
    with in_world_terms(captured.rig):
        space = yield lambda progress: starting_space(captured.situation(progress), progress)
    return Model(space, captured.world.static, captured.rig)


def view(character: Any) -> jobs.Request[View]:
    """What the overlay draws. Unlike `model`, it takes a character that is stuck in something."""
    armature = lookup.character(character)
    captured = capture(armature, selection_for(armature, None, ()), 0)
    yield jobs.load_kernels
    situation = yield captured.situation
    tree = yield lambda _: captured.world.static.tree
    return View(captured.rig, situation.body, tree)


def _carry_out(order: Order, skill: _Reach | _Relax) -> jobs.Request[Take]:
    armature, known = order.armature, skill.steps or round(LOOK_AHEAD / timeline.interval())
    while True:
        with timeline.visiting(order.start, armature):
            captured = capture(armature, order.selection, known)
        handles = Handles.of(armature, captured.rig)
        yield jobs.load_kernels
        try:
            with in_world_terms(captured.rig):
                situation = yield partial(captured.situation, router=order.router)
                motion, sides = yield from skill.plan(situation, captured.rig)
        except PlanError as refusal:
            may_pass = refusal.status in ("no_route", "goal_blocked") and not captured.world.is_timeless
            if not may_pass or skill.steps or known >= round(PATIENCE / timeline.interval()):
                raise
            known = round(PATIENCE / timeline.interval())
            continue
        if len(motion.frames) <= known + 1 or captured.world.is_timeless:
            break
        known = max(len(motion.frames), round(LONGEST / timeline.interval()))

    end, legs = order.start + len(motion.frames) - 1, [(situation, motion)]
    poses = Poses(handles, motion.frames, captured.pose, None, np.zeros(len(motion.frames)))
    paths = [captured.rig.to_world(situation.body.fingertip(motion.frames, side)).round(4).tolist() for side in sides]
    note = {"kind": order.kind, "start": order.start, "end": end, "paths": paths}
    with in_world_terms(captured.rig):
        resumes = writer.last_user_frame(armature, handles) > end
        if resumes and not captured.held:
            onward, way, theirs = yield from _rejoin(order, captured, replace(situation, frames=motion.frames[-1]), end)
            with timeline.visiting(end + len(way.frames) - 1, armature):
                poses = replace(poses, end_leeway=read_leeway(armature, handles.bones))
            legs.append((onward, way))
            blend = timing.minimum_jerk(np.arange(1 - len(motion.frames), len(way.frames)) / (len(way.frames) - 1))
            poses = replace(poses, frames=np.concatenate([motion.frames, way.frames[1:]]), end=theirs, blend=blend)
        lessons = yield partial(learned.pack, order.router, captured.rig)
        with timeline.visiting(order.start, armature) as snapshot:
            warnings = writer.write(armature, poses, order.start, [note], partial(_verify, legs))
            snapshot.release(armature)
    learned.store(armature, lessons)
    footprints.hide_if_replaced(armature, order.start)
    return order.take(end, captured.rig, *warnings, *[LEFT.format(order.start)] * (resumes and bool(captured.held)))


def _verify(legs: list[tuple[Situation, Motion]], played: Floats) -> None:
    for situation, motion in legs:
        verify_as_played(
            situation,
            motion.frames,
            played[: len(motion.frames)],
            playback.ADVICE,
        )
        played = played[len(motion.frames) - 1 :]


def _rejoin(
    order: Order, captured: Capture, arrived: Situation, end: int
) -> jobs.Request[tuple[Situation, Motion, Floats]]:
    """The way back into the user's own later keys: where it begins, the motion, and their pose at its end."""
    armature, take = order.armature, records.active(order.armature)
    overwritten = (records.record_of(take).until if take else None) or end
    for seconds in REJOINING:
        resume = max(end + round(seconds / captured.interval), overwritten + 1)
        with timeline.visiting(end, armature):
            world = (
                captured.world if captured.world.is_timeless else capture(armature, order.selection, resume - end).world
            )
            theirs = playback.play(armature, np.array([resume, resume + 1]))
        onward = replace(arrived, previous=None, at_rest=False, world=world)
        try:
            way = yield partial(plan_rejoin, onward, captured.rig.frames(theirs), resume - end, resume, order.seed)
            break
        except PlanError as refusal:
            if refusal.status == "cancelled" or seconds == REJOINING[-1]:
                raise
    return onward, way, theirs[0]
