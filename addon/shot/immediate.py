"""Carry out the requests that the sidebar's buttons make at once, and keep the shot list in step with them."""

from collections.abc import Callable
from dataclasses import replace

import bpy
from bpy.types import NlaStrip, Object

from ...shots.edits import NextGrip, UpdateWalk
from ...shots.option_types import Thing
from ...shots.skills import SKILLS, HelpCarry
from ...shots.steps import MOST_STEPS, Step
from .. import jobs
from ..keying import comparing, object_takes, passages, rewinding, takes
from ..results import Take
from ..sequencing import resuming
from ..sequencing.fitting import perform
from ..stored import holds, keyed_steps, lookup, records
from ..stored.properties import Group
from . import editing, markers, own_steps, storage
from .status import ShotStatus


def perform_as_step(character: Thing, step: Step) -> jobs.Request[Take]:
    """Carry a step out at once, and add it to the list in place of the steps whose keys it has replaced.

    Each partner of a Carry Together gets a Help Carry. The step gets a Start frame only if it does not simply
    follow the step before it.
    """
    team = list(dict.fromkeys([editing.performer_of(character, step), *map(lookup.character, step.partners)]))
    start = max(map(passages.next_frame, team)) if step.frame is None else step.frame
    before = {performer: (keyed_steps.of(performer), passages.next_frame(performer)) for performer in team}
    for performer in team:
        editing.require_suitable(performer, step)
        editing.require_unlocked_from(performer, start)
    take = yield from perform(team[0], step.request(), is_object=storage.is_object(team[0]))
    start = take.frame_start
    if take.frame_end == start or any(len(storage.listed_steps(performer)) >= MOST_STEPS for performer in team):
        return take
    uids, follows = list[int](), list[bool]()
    for performer, (had, end) in before.items():
        own_steps.refresh(performer)
        has = {uid: own for uid, own in keyed_steps.of(performer).items() if own.start < start}
        for listed in storage.listed_steps(performer)[::-1]:
            if listed.uid in had and listed.uid not in has and not listed.step.skill.plays_own_keys:
                editing.delete(listed)
        last = next((listed for listed in storage.listed_steps(performer)[::-1] if listed.uid in has), None)
        follows.append(has[last.uid].done == end == start if last else start == bpy.context.scene.frame_start)
        own = Step(HelpCarry.kind, character=team[0].name) if uids else step
        uids.append(editing.insert(performer, replace(own, frame=None), last.number + 1 if last else 1).uid)
    if not any(follows):
        item = next(item for item in storage.role_of(team[0]).steps if item.uid == uids[0])
        item.frame, item.use_frame = start, True
    claims = [
        keyed_steps.assign_motions(performer, uid, start, take.frame_end)
        for performer, uid in zip(team, uids, strict=True)
    ]
    shot_status, serial = ShotStatus(), storage.next_number()
    statuses = [shot_status.by_uid[uid] for uid in uids]
    for status, found in zip(statuses, claims, strict=True):
        basis = shot_status.basis(
            status, found, serial, [other for other in statuses if other is not status], by_hand=True
        )
        keyed_steps.store_basis(status.performer, found, basis)
        own_steps.refresh(status.performer)
    markers.refresh()
    return take


def next_grip(character: Thing, options: NextGrip) -> jobs.Request[Take]:
    """Plan a character's last Pick Up again with another grip, and store that grip in its step."""
    armature = lookup.character(character)
    editing.require_unlocked_from(armature, records.next_frame(armature) - 1)
    request = perform(armature, options)
    return (yield from _revised(armature, request, lambda item, take: _set_grip(item, take.grip)))


def update_walk(character: Thing, options: UpdateWalk) -> jobs.Request[Take]:
    """Plan a walk again through its edited footprints, and lock its step so that Plan Shot does not lose them."""
    request = perform(character, options)
    return (yield from _revised(character, request, lambda item, _: setattr(item, "locked", True)))


def _set_grip(item: Group, number: int | None) -> None:
    item.grip, item.grip_empty = number or 0, None


def _revised(
    character: Thing, request: jobs.Request[Take], change: Callable[[Group, Take], None]
) -> jobs.Request[Take]:
    """Carry out a request that keys part of a step again. `change` brings the stored step up to date."""
    armature = lookup.character(character)
    had = keyed_steps.of(armature)
    take = yield from request
    old = next((step for step in had.values() if step.start <= take.frame_start < step.end), None)
    listed = next((listed for listed in storage.listed_steps(armature) if old and listed.uid == old.uid), None)
    if old and listed:
        change(listed.item, take)
        found, shot_status = keyed_steps.assign_motions(armature, old.uid, old.start, take.frame_end), ShotStatus()
        new = shot_status.basis(shot_status.by_uid[old.uid], found, old.basis.serial, [])
        keyed_steps.store_basis(
            armature, found, replace(new, after=old.basis.after, aim=old.basis.aim, by_hand=old.basis.by_hand)
        )
    own_steps.refresh(armature)
    markers.refresh()
    return take


def push_to_nla(armature: Object) -> NlaStrip:
    """Move a character's take into an NLA strip, and return the strip.

    The user's keys in the take are stored first, so that the next motion follows them.
    """
    lookup.require_posable(armature)
    takes.require_own(armature)
    takes.require_stack(armature)
    resuming.gather(armature)
    own_steps.refresh(armature)
    return takes.push_to_nla(armature)


def _clear_moves(obj: Object) -> list[str]:
    """Drop the moves and waits of an object. Refuses to if a character picks it up where it was moved to."""
    kinds = [records.LINGERING, *(kind for kind, skill in SKILLS.items() if skill.suits_objects())]
    starts = [motion.start for motion in records.motions(obj) if motion.kind in kinds]
    if not any(motion.kind == records.MOVE for motion in records.motions(obj)) and obj.type == "ARMATURE":
        return []
    for hold in holds.by_others(None, obj) if starts else ():
        if hold.grasp >= starts[0]:
            raise lookup.bad(f"'{hold.character.name}' picks '{obj.name}' up where it was moved to. Clear that first.")
    return rewinding.rewind({obj: starts[0]}, for_good=True) if starts else []


def clear(performer: Object) -> list[str]:
    """Drop a performer's motion, and return messages for the user.

    The steps that a button added, and those for the user's own keys, leave the list. The others stay, to be planned
    again.
    """
    comparing.show(performer, False)
    rewinding.adopt_displacements([hold.prop for hold in holds.of(performer)])
    from_buttons = [uid for uid, step in keyed_steps.of(performer).items() if step.basis.by_hand]
    messages = _clear_moves(performer)
    messages += object_takes.clear(performer) if performer.type == "ARMATURE" else []
    for listed in storage.listed_steps(performer)[::-1]:
        if listed.uid in from_buttons or listed.step.skill.plays_own_keys:
            editing.delete(listed)
    markers.refresh()
    return messages
