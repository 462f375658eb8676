"""The request for several characters to carry one prop."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.skin import stand_in_skin
from ...planners.geometry import rotations
from ...planners.locomotion.synthesis import verify_as_walked
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.team.carrier import Carrier
from ...planners.team.carry_together import TeamCarry, plan_carry
from .. import jobs
from ..animation import timeline
from ..keying import playback_check, travel, writer
from ..keying.keys import BonePoses, KeyedBones
from ..keying.transaction import transaction
from ..results import Take
from ..scene import learned, props, riders, skins
from ..scene.capture import Capture, capture, target_of
from ..stored import footprints, holds, lookup, records
from ..stored.motion_records import MotionRecord, ReleaseRecord
from ..stored.records import CARRY_TOGETHER
from .context import RequestContext, in_world_terms
from .pick_and_place import checked_place, require_apart, require_still
from .walk import WalkOptions, roam, standing
from .walk_keys import steps_of

MOST_CARRIERS = 8


def carry_together(
    characters: Any,
    prop: Any,
    target: Any,
    *,
    align: Any = False,
    travel: Any = "auto",
    planner: Any = "auto",
    seed: Any = 0,
    frame: Any = None,
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[Take]:
    armatures = list(dict.fromkeys(map(lookup.character, lookup.scene_objects(characters, "character"))))
    if not 2 <= len(armatures) <= MOST_CARRIERS:
        raise lookup.bad(
            f"It takes from 2 to {MOST_CARRIERS} characters to carry together, and there are {len(armatures)}."
        )
    frame = max(map(records.next_frame, armatures)) if frame is None else lookup.whole(frame, "frame")
    obj, manner = props.checked(prop, armatures, frame), WalkOptions.of(None, "neutral", travel)
    place = checked_place(target, holds.parts(obj), "target", bool(align))
    worn = [part for armature in armatures for part in skins.attachments(armature)]
    exclude = [*lookup.scene_objects(exclude, "excluded object"), *worn]
    orders = [
        RequestContext.of(CARRY_TOGETHER, armature, frame, seed, planner, obstacles, exclude) for armature in armatures
    ]
    yield jobs.load_kernels
    with timeline.visiting(frame, *armatures):
        rigs, starts = zip(*map(standing, armatures), strict=True)
        there, lying = target_of(place, rigs[0], bool(align)), riders.read_laden(obj, rigs[0], armatures, frame)
        require_apart(place, lying, "target")
        captures = [capture(order.armature, order.selection, 1) for order in orders]
    if odd := next((rig for rig in rigs if not np.allclose(rig.to_plan, rigs[0].to_plan)), None):
        raise lookup.bad(f"One of '{rigs[0].name}' and '{odd.name}' is mirrored or scaled unevenly. Apply its scale.")

    def plan(planning_scene: PlanningScene) -> jobs.Request[tuple[TeamCarry, int]]:
        names, carriers = props.names_in(lying), []
        require_still(planning_scene.world, there)
        if moving := next((mover.name for mover in planning_scene.world.movers if mover.name in names), None):
            raise lookup.bad(f"'{moving}' moves after frame {frame}. Start where it has come to lie still.")
        world = planning_scene.world.without(names)
        for number, (order, captured) in enumerate(zip(orders, captures, strict=True)):
            own, figure = (yield partial(captured.planning_scene, router=order.router)), captured.rig.figure
            skin = figure.skin.by_joint(figure.skeleton) if figure.skin else stand_in_skin(figure.skeleton)
            walk_query = replace(manner.walk_query(order, captured.rig, None), seed=order.seed + number)
            carriers.append(Carrier(order.armature.name, replace(own, world=world), skin, walk_query))
        carry = yield partial(plan_carry, carriers, lying, there, orders[0].seed)
        return carry, carry.keys

    _, carry = yield from roam(orders[0], manner, rigs[0], np.array([*starts, lying.centre, there.point]), None, plan)
    lessons = []
    for order, rig in zip(orders, rigs, strict=True):
        lessons.append((yield partial(learned.pack, order.router, rig)))
    messages = _write(orders, captures, carry, manner.travel)
    for armature, lesson in zip(armatures, lessons, strict=True):
        learned.store(armature, lesson)
        footprints.hide_if_replaced(armature, frame)
    takes = [
        order.take(frame + carry.keys - 1, rig, *messages * (order is orders[0]))
        for order, rig in zip(orders, rigs, strict=True)
    ]
    return replace(
        takes[0],
        actions={name: action for take in takes for name, action in take.actions.items()},
        events={"grasp": frame + carry.grasp, "release": frame + carry.release},
        steps=tuple(
            step for key, prints in carry.carriers[0].prints for step in steps_of(rigs[0], prints, frame + key)
        ),
    )


def _write(orders: list[RequestContext], captures: list[Capture], carry: TeamCarry, on: str) -> list[str]:
    start, armatures, messages = orders[0].start, [order.armature for order in orders], []
    with in_world_terms(captures[0].rig), timeline.visiting(start, *armatures) as snapshot:
        with transaction() as changes:
            for armature, captured, carrier, grip in zip(armatures, captures, carry.carriers, carry.grips, strict=True):
                timeline.go_to(start)
                handles, frames = KeyedBones.of(armature, captured.rig), carrier.frames
                poses = BonePoses(handles, frames, captured.pose, None, np.zeros(len(frames)))
                poses = travel.travelling(armature, poses, travel.checked(armature, handles, on), carrier.travel)
                grasp = props.grasp_record(
                    carrier.planning_scene.body, carry.prop, grip, start + carry.grasp, len(armatures)
                )
                note = MotionRecord(CARRY_TOGETHER, start, start + carry.keys - 1, paths=[])
                note.grasp, note.release = grasp, ReleaseRecord(start + carry.release, grasp.token)
                messages += writer.write(armature, poses, start, [note], partial(_verify, carrier, poses), changes)
        snapshot.release(*armatures)
    return list(dict.fromkeys(messages))


def _verify(carrier: Carrier, poses: BonePoses, played: Floats) -> None:
    played = played if poses.carried is None else rotations.chain(poses.carried[:, None], played)
    for stage in carrier.stages:
        own, played = played[: len(stage.frames)], played[len(stage.frames) - 1 :]
        if stage.travel is None:
            verify_as_played(stage.planning_scene, stage.frames, own, playback_check.ADVICE)
        else:
            verify_as_walked(stage.planning_scene, own, playback_check.ADVICE)
