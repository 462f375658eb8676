"""Carry Together: have several characters lift one prop, carry it to a place and set it down."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.manner import Manner
from ...planners.body.skin import stand_in_skin
from ...planners.locomotion.synthesis import verify_keyed_walk
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.team.carrier import Carrier
from ...planners.team.carry_together import TeamCarry, plan_carry
from ...shots.option_types import Thing
from ...shots.skills import CarryTogether
from .. import jobs
from ..animation import timeline
from ..keying import playback_check, travel
from ..scene import props, riders, skins
from ..scene.capture import Capture, capture, target_of
from ..scene.rig import Rig
from ..stored import holds, lookup, records
from ..stored.motion_records import MotionRecord, ReleaseRecord
from .capturing import standing
from .character_plan import CharacterPlan, PlannedMotion, poses_of
from .context import RequestContext, style_of
from .plans import Plan
from .prop_plan import checked_place, require_apart, require_still
from .walk_plan import WalkOptions, steps_of

MOST_CARRIERS = 8


def plan(leader: Thing, options: CarryTogether) -> jobs.Request[Plan]:
    """Plan a carry for a character and its partners. By default it starts when the last of them is free."""
    armatures = list(dict.fromkeys(map(lookup.character, [leader, *options.partners])))
    if not 2 <= len(armatures) <= MOST_CARRIERS:
        raise lookup.bad(
            f"It takes from 2 to {MOST_CARRIERS} characters to carry together, and there are {len(armatures)}."
        )
    frame = max(map(records.next_frame, armatures)) if options.frame is None else options.frame
    obj, walking = props.checked(options.prop, armatures, frame), WalkOptions(style_of(options), options.travel)
    place = checked_place(options.target, holds.parts(obj), "target", options.align)
    worn = [part for armature in armatures for part in skins.attachments(armature)]
    contexts = [RequestContext.of(armature, options, frame=frame, exclude=worn) for armature in armatures]
    yield jobs.load_kernels
    with timeline.visiting(frame, *armatures):
        rigs, starts = zip(*map(standing, armatures), strict=True)
        there, prop = target_of(place, rigs[0], options.align), riders.read_with_riders(obj, rigs[0], armatures, frame)
        require_apart(place, prop, "target")
        captures = [capture(one.armature, one.selection, 1, rig=rig) for one, rig in zip(contexts, rigs, strict=True)]
    if odd := next((rig for rig in rigs if not np.allclose(rig.to_plan, rigs[0].to_plan)), None):
        raise lookup.bad(f"One of '{rigs[0].name}' and '{odd.name}' is mirrored or scaled unevenly. Apply its scale.")

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[TeamCarry, int]]:
        names, carriers = props.names_in(prop), []
        require_still(scene.world, there)
        if moving := next((mover.name for mover in scene.world.movers if mover.name in names), None):
            raise lookup.bad(f"'{moving}' moves after frame {frame}. Start where it has come to lie still.")
        world = scene.world.without(names)
        for number, (context, captured) in enumerate(zip(contexts, captures, strict=True)):
            own = yield partial(captured.planning_scene, path_planner=context.path_planner)
            humanoid = captured.rig.humanoid
            skin = humanoid.skin.by_joint(humanoid.skeleton) if humanoid.skin else stand_in_skin(humanoid.skeleton)
            query = replace(walking.query(context, captured.rig, None), seed=options.seed + number)
            own = replace(own, world=world, manner=Manner(context.style, query.seed, context.tempo))
            carriers.append(Carrier(context.armature.name, own, skin, query))
        carry: TeamCarry = yield partial(plan_carry, carriers, prop, there, options.seed)
        return carry, carry.keys

    line = np.array([*starts, prop.centre, there.point])
    _, carry = yield from walking.along(contexts[0], rigs[0], line, planned, None)
    motions = []
    for number, (context, captured) in enumerate(zip(contexts, captures, strict=True)):
        motions.append((yield from _motion(context, captured, carry, number, options.travel)))
    steps = (step for key, prints in carry.carriers[0].prints for step in steps_of(rigs[0], prints, frame + key))
    return replace(CharacterPlan.of(*motions), events=motions[0].records[0].events, steps=tuple(steps))


def _motion(
    context: RequestContext, captured: Capture, carry: TeamCarry, number: int, travel_on: str
) -> jobs.Request[PlannedMotion]:
    """Return the part that the carrier of some number has."""
    armature, start, carrier = context.armature, context.start, carry.carriers[number]
    with timeline.visiting(start, armature):
        poses = poses_of(armature, captured, carrier.frames)
        poses = travel.travelling(
            armature, poses, travel.resolved(armature, poses.keyed_bones, travel_on), carrier.travel
        )
    body, count = carrier.planning_scene.body, len(carry.carriers)
    grasp = props.grasp_record(body, carry.prop, carry.grips[number], start + carry.grasp, count)
    release = ReleaseRecord(start + carry.release, grasp.token)
    record = MotionRecord(context.kind, start, start + carry.keys - 1, paths=[], grasp=grasp, release=release)
    return PlannedMotion.of(context, poses, [record], partial(_verify, carrier))


def _verify(carrier: Carrier, played: Floats) -> None:
    for phase in carrier.phases:
        own, played = played[: len(phase.frames)], played[len(phase.frames) - 1 :]
        verify = verify_as_played if phase.travel is None else verify_keyed_walk
        verify(phase.planning_scene, phase.frames, own, playback_check.ADVICE)
