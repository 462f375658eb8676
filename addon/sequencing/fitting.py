"""Fit one motion into all the animation round it.

A skill plans and keys only its own frames. This module sees to what lies before and after them, in the same way for
every skill. The user's own keys are stored first and resumed afterwards, and a pose that is held is checked against
everything that moves.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import bpy
from bpy.types import Object

from ...planners.errors import FINAL, PlanError
from ...shots.edits import InBetween
from ...shots.option_types import Thing
from ...shots.options import FRAME, LAYER, SEED, STYLE
from ...shots.skills import PARTNERS
from ...shots.traits import AmongObstacles, Performer, Skill
from .. import jobs
from ..animation import timeline
from ..keying import passages, sources, takes
from ..keying.backup import restored_on_failure
from ..results import Take
from ..scene import cargo
from ..stored import holds, lookup, records
from . import dispatch, resuming, threats
from .resuming import Resumer, ResumeReport
from .skill_call import SkillCall

COVERED = "Your keys from frame {} on give way to this motion until frame {}. They are still in the action '{}'."


def perform(who: Thing, options: AmongObstacles, is_object: bool = False) -> jobs.Request[Take]:
    """Carry a request out as a whole: plan it, commit it, and fit it into the animation round it.

    `is_object` says that a skill which suits either performer is asked of an object.
    """
    if isinstance(options, InBetween) or options.get(LAYER):  # the animation that it changes goes on by itself
        take = yield from dispatch.key(who, options)
        timeline.grow_end(take.frame_end)
        return take
    performers = _performers(who, options, is_object)
    only, exclude, report = options.obstacles, list(options.exclude), ResumeReport()
    with restored_on_failure(performers), explaining_objects():
        yield from gather(performers, only, exclude, report)
        if isinstance(options, Skill) and options.frame is None and any(map(passages.new_keys, performers)):
            options = replace(options, frame=max(map(passages.next_frame, performers)))
        for obj in performers if (frame := options.get(FRAME)) is not None else ():
            report.messages += yield from _lead_up_to(obj, frame, only, exclude)
        take, threat = yield from SkillCall(performers, options, is_object).keeping_clear()
        for obj in dict.fromkeys([*performers, *props_of(performers)]):
            yield from Resumer(obj, options.get(SEED), only, exclude, report, options.get(STYLE)).everything()
        for obj in performers:
            report.messages += _covered_keys_messages(obj, take)
            resumer = Resumer(obj, 0, only, exclude, report)
            if _has_resumed(obj) and not report.unresolved:
                yield from resumer.look_ahead()
            resumer.meet_walkers(take.frame_start)
    if threat and not _has_resumed(threat.obj):
        report.add_threat(threat)
    timeline.grow_end(take.frame_end)
    jobs.tell(report.messages)
    messages, unresolved = (*take.messages, *report.messages), (*take.unresolved, *report.unresolved)
    return replace(take, messages=messages, unresolved=unresolved)


def _performers(who: Thing, options: AmongObstacles, is_object: bool) -> list[Object]:
    """Return the object or the characters that a request keys, and refuse any that cannot take keys."""
    if is_object or (isinstance(options, Skill) and options.performer is Performer.OBJECT):
        lookup.require_keyable(obj := lookup.movable(who))
        return [obj]
    armatures = list(dict.fromkeys(map(lookup.character, [who, *options.get(PARTNERS)])))
    for armature in armatures:
        lookup.require_posable(armature)
        takes.require_replaceable(armature)
    return armatures


def gather(
    performers: list[Object], only: Thing | None, exclude: Sequence[Thing], report: ResumeReport
) -> jobs.Request[None]:
    """Store what the user has keyed in the takes of some performers, and of all the props that have been handled.

    Collisions in those keys are added to the report. `only` and `exclude` are the request's choice of obstacles.
    """
    for prop in [prop for prop in holds.handled() if records.motions(prop) and prop not in performers]:
        resuming.gather(prop)
    for obj in performers:
        yield from Resumer(obj, 0, only, exclude, report).gather()


def props_of(performers: list[Object]) -> list[Object]:
    """Return the objects that some performers move: the props that they handle, their wheels and their riders."""
    handled = [hold.prop for performer in performers for hold in holds.of(performer)]
    return [*handled, *(part for obj in performers for part in (*holds.wheels(obj), *cargo.of(obj, -math.inf)))]


@contextmanager
def explaining_objects() -> Iterator[None]:
    """Help the user to find the objects that any refusal in the block names.

    A character's mesh gets that character's name, as users know it by that, and a hidden object is said to be hidden.
    """
    try:
        yield
    except PlanError as refusal:
        text = str(refusal)
        for obj in bpy.context.scene.objects if refusal.status not in FINAL else ():
            if f"'{obj.name}'" in text and (owner := lookup.armature_of(obj)) and f"'{owner.name}'" not in text:
                text = text.replace(f"'{obj.name}'", threats.named(obj.name), 1)
            elif f"'{obj.name}'" in text and obj.type == "MESH" and not (obj.visible_get() or obj.hide_render):
                text += f" '{obj.name}' is hidden in the viewport, but is not disabled in renders."
        refusal.args = (text,)
        raise


def _covered_keys_messages(obj: Object, take: Take) -> list[str]:
    """Return a message if a motion or its blend covers the start of a movement in the user's action."""
    if records.active(obj) is None or holds.carrier_of(obj):
        return []
    source = sources.at(obj, take.frame_start).source
    onset, last = source.onset(take.frame_start), max(take.frame_end, source.record.resumed or take.frame_end)
    is_covered = source.passage is None and take.frame_start < onset < last
    return [COVERED.format(onset, last, source.action.name)] if is_covered else []


def _has_resumed(obj: Object) -> bool:
    """Tell whether the user's own keys have been resumed after an object's last motion."""
    return bool((take := records.active(obj)) and records.record_of(take).resumed is not None)


def _lead_up_to(obj: Object, frame: int, only: Thing | None, exclude: Sequence[Thing]) -> jobs.Request[list[str]]:
    """Prepare an object's take for a motion that starts on a frame, and return messages for the user.

    Refuses the motion if something would hit the pose that is held until then.
    """
    if frame <= passages.end_of(obj) < math.inf:
        return passages.make_room(obj, frame)
    passages.unlink_from_nla(obj)
    passages.protect_until(obj, frame)
    ends: list[float] = [motion.until for motion in records.motions(obj) if motion.kind not in records.PATCHES]
    ends += [hold.release for hold in holds.by_others(None, obj)] if ends and not obj.pose else []
    if ends and max(ends) < frame and (threat := (yield from threats.to(obj, int(max(ends)), frame, only, exclude))):
        raise PlanError(
            "no_route",
            f"{threat}, while that stands still until frame {frame}. Move it out of the way before then, "
            "or exclude that object from the obstacles.",
            threat.finding.where,
        )
    return []
