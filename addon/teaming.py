"""The request for several characters to carry one prop."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..planners.arrays import Floats
from ..planners.body.skin import stand_in_skin
from ..planners.geometry import rotations
from ..planners.locomotion.performance import verify_as_walked
from ..planners.manipulation.situation import Situation, verify_as_played
from ..planners.team.carrier import Carrier
from ..planners.team.together import Carry, plan_carry
from . import (
    footprints,
    holds,
    jobs,
    learned,
    lookup,
    playback,
    props,
    records,
    riders,
    skins,
    timeline,
    travel,
    writer,
)
from .capture import Capture, capture, target_of
from .handling import checked_place, require_apart, require_still
from .keys import Handles, Poses
from .orders import Order, in_world_terms
from .records import CARRY_TOGETHER
from .results import Take
from .transaction import transaction
from .walk_keys import steps_of
from .walking import Manner, roam, standing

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
    obj, manner = props.checked(prop, armatures, frame), Manner.of(None, "neutral", travel)
    place = checked_place(target, holds.parts(obj), "target", bool(align))
    worn = [part for armature in armatures for part in skins.attachments(armature)]
    exclude = [*lookup.scene_objects(exclude, "excluded object"), *worn]
    orders = [Order.of(CARRY_TOGETHER, armature, frame, seed, planner, obstacles, exclude) for armature in armatures]
    yield jobs.load_kernels
    with timeline.visiting(frame, *armatures):
        rigs, starts = zip(*map(standing, armatures), strict=True)
        there, lying = target_of(place, rigs[0], bool(align)), riders.read_laden(obj, rigs[0], armatures, frame)
        require_apart(place, lying, "target")
        captures = [capture(order.armature, order.selection, 1) for order in orders]
    if odd := next((rig for rig in rigs if not np.allclose(rig.to_plan, rigs[0].to_plan)), None):
        raise lookup.bad(f"One of '{rigs[0].name}' and '{odd.name}' is mirrored or scaled unevenly. Apply its scale.")

    def plan(situation: Situation) -> jobs.Request[tuple[Carry, int]]:
        names, carriers = props.names_in(lying), []
        require_still(situation.world, there)
        if moving := next((mover.name for mover in situation.world.movers if mover.name in names), None):
            raise lookup.bad(f"'{moving}' moves after frame {frame}. Start where it has come to lie still.")
        world = situation.world.without(names)
        for number, (order, captured) in enumerate(zip(orders, captures, strict=True)):
            own, figure = (yield partial(captured.situation, router=order.router)), captured.rig.figure
            skin = figure.skin.by_joint(figure.skeleton) if figure.skin else stand_in_skin(figure.skeleton)
            wish = replace(manner.wish(order, captured.rig, None), seed=order.seed + number)
            carriers.append(Carrier(order.armature.name, replace(own, world=world), skin, wish))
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


def _write(orders: list[Order], captures: list[Capture], carry: Carry, on: str) -> list[str]:
    start, armatures, messages = orders[0].start, [order.armature for order in orders], []
    with in_world_terms(captures[0].rig), timeline.visiting(start, *armatures) as snapshot:
        with transaction() as changes:
            for armature, captured, carrier, grip in zip(armatures, captures, carry.carriers, carry.grips, strict=True):
                timeline.go_to(start)
                handles, frames = Handles.of(armature, captured.rig), carrier.frames
                poses = Poses(handles, frames, captured.pose, None, np.zeros(len(frames)))
                poses = travel.travelling(armature, poses, travel.checked(armature, handles, on), carrier.travel)
                grasp = props.grasp_note(carrier.situation.body, carry.prop, grip, start + carry.grasp, len(armatures))
                note = {"kind": CARRY_TOGETHER, "start": start, "end": start + carry.keys - 1, "paths": []}
                note |= {"grasp": grasp, "release": {"frame": start + carry.release, "token": grasp["token"]}}
                messages += writer.write(armature, poses, start, [note], partial(_verify, carrier, poses), changes)
        snapshot.release(*armatures)
    return list(dict.fromkeys(messages))


def _verify(carrier: Carrier, poses: Poses, played: Floats) -> None:
    played = played if poses.carried is None else rotations.chain(poses.carried[:, None], played)
    for stage in carrier.stages:
        own, played = played[: len(stage.frames)], played[len(stage.frames) - 1 :]
        if stage.travel is None:
            verify_as_played(stage.situation, stage.frames, own, playback.ADVICE)
        else:
            verify_as_walked(stage.situation, own, playback.ADVICE)
