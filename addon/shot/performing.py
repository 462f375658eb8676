"""Key one step of the shot, with what leads up to it: taking over from the step before, or waiting for its start."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bpy.types import Object

from ...planners.body.style import Style
from ...planners.errors import FINAL, PlanError
from ...shots.option_types import Thing
from ...shots.options import LONGEST_WAIT, STYLE
from ...shots.skills import Wait, WalkTo
from ...shots.steps import Step, StoredPlace
from ...shots.traits import TakeOver
from .. import jobs
from ..animation import curves, timeline
from ..keying import passages, sources
from ..results import Take
from ..scene import skins
from ..sequencing import dispatch, first_pose, lengths, skill_call
from ..sequencing.resuming import Resumer, ResumeReport
from ..skills.context import keys_in
from ..stored import holds, keyed_steps, lookup, records
from ..stored.keyed_steps import KeyedStep
from . import own_steps, storage, transitions
from .dependencies import ReadyStep
from .status import ShotStatus, StepStatus
from .transitions import Entrance

# A step's seed grows by this for each unit of the shot's, so that the two do not give the same variations.
SEEDS_APART = 10_007
LATE = "{} starts on frame {}, since your keys before it now end there."


class PreviousStepCutShort(Exception):
    """The signal that the step before was cut short for another successor, and must be planned again.

    Its argument is that step's uid.
    """


class StepInserted(Exception):
    """The signal that the user's own keys play before the step, and have become a step of their own."""


def seed_of(status: StepStatus) -> int:
    """Return the seed with which a step is planned, which combines its own seed and the shot's."""
    return status.step.seed + SEEDS_APART * int(storage.shot().seed)


def style_after(status: StepStatus) -> str | Style:
    """Return the style in which a character lingers after a step: that of the latest step so far that has one."""
    while status.before and not status.step.skill.takes(STYLE):
        status = status.before
    return status.step.style


def destination_of(shot_status: ShotStatus, status: StepStatus) -> StoredPlace | None:
    """Return the place where the prop of a Pick Up will be put: its destination, or the target of its Put Down."""
    own = status.step
    in_hand = 0  # how many props have been picked up since, and are still held
    if not own.skill.takes_a_prop or own.destination:
        return own.destination
    later_steps = shot_status.by_performer[status.performer][status.listed.number :]
    for step in (later.step for later in later_steps):
        if step.skill.leaves_a_prop and (step.hand == own.hand != "auto" or not in_hand):
            if {step.hand, own.hand} != {"L", "R"}:
                return step.target
        else:
            in_hand += step.skill.takes_a_prop - step.skill.leaves_a_prop
    return None


def perform(
    shot_status: ShotStatus, ready: ReadyStep, ignored: list[Object], report: ResumeReport
) -> jobs.Request[dict[Object, int]]:
    """Key a step for all of its team, and return the frame from which each performer was keyed.

    The characters in `ignored` are no obstacles to it. Messages are added to the report. A refusal may leave a wait
    behind, which the caller must cut away.
    """
    status, step = ready.status, ready.status.step
    exclude: list[Thing] = [*step.exclude, *(part for other in ignored for part in skins.attachments(other))]
    entrances = _entrances(shot_status, ready)
    if len(ready.team) == 1 and entrances:
        report.messages += passages.make_room(status.performer, entrances[0].frame)
        take, start = yield from _cut_in(shot_status, status, entrances, exclude)
        if take:
            report.messages += take.messages
            return {status.performer: start}
    starts, ends, messages = {}, {}, report.messages
    for member in ready.team:
        performer, before = member.performer, member.last_keyed
        starts[performer] = ends[performer] = before.end if before else _first_frame(shot_status, member)
        if before and _must_end_anew(shot_status, before):
            raise PreviousStepCutShort(before.uid)
        if before and before.end < before.done:
            if not shot_status.by_uid[before.uid].is_frozen:
                raise PreviousStepCutShort(before.uid)
            ends[performer] = (yield from finish(member, before)).frame_end
    if step.skill.plays_own_keys:
        performer, passage = status.performer, own_steps.passage_of(status.performer, status.uid)
        assert passage is not None
        resumer = Resumer(performer, seed_of(status), None, exclude, report, style_after(status))
        yield from resumer.passage(passage, ends[performer], step.frame)
        return starts
    for member in (member for member in ready.team if member.last_keyed and member.step.frame is not None):
        yield from _play_own_keys(member, ends[member.performer], exclude, report)
    if step.skill.awaits_a_step and step.length is not None:
        messages += yield from _wait_out(status, ends[status.performer], ready.earliest, exclude)
        return starts
    frames = [member.step.frame for member in ready.team]
    start = int(max(*ends.values(), ready.earliest, *(frame for frame in frames if frame is not None)))
    for member in ready.team:
        first, is_step = ends[member.performer], step.skill.awaits_a_step
        last = max(start, first + 1 if is_step else first)  # a Wait For that is keyed lasts at least one frame
        messages += yield from _wait(member, first, last, exclude, is_step)
    if not step.skill.awaits_a_step:
        messages += (yield from _key_step(shot_status, status, Entrance(start), exclude)).messages
    return starts


def _must_end_anew(shot_status: ShotStatus, before: KeyedStep) -> bool:
    """Tell whether the step before would last longer than it was asked to, now that a step does not take over."""
    previous = shot_status.by_uid[before.uid]
    return not previous.is_frozen and transitions.overruns(previous.step, before)


def _play_own_keys(status: StepStatus, end: int, exclude: Sequence[Thing], report: ResumeReport) -> jobs.Request[None]:
    """Let what the user has keyed before a step's Start play, in place of a wait. Raises `StepInserted` if it does."""
    performer, frame = status.performer, status.step.frame
    assert frame is not None and status.last_keyed
    if frame < end and status.last_keyed.motions[-1].kind == records.OWN_KEYS:
        report.messages.append(LATE.format(status.label, end))
    elif frame > end and _own_keys_move(performer, end, frame):
        yield from Resumer(performer, seed_of(status), None, exclude, report).remainder()
        passages.unlink_from_nla(performer)
        if passages.protect_until(performer, frame):
            own_steps.refresh(performer)
            raise StepInserted


def _own_keys_move(performer: Object, first: int, last: int) -> bool:
    """Tell whether the user's own keys would move a performer between two frames."""
    found = sources.after(performer, first)
    return found is not None and found.source.moves(first - found.shift, last - found.shift)


def finish(status: StepStatus, before: KeyedStep) -> jobs.Request[Take]:
    """Key an ending for a locked step that was cut short for a step that no longer follows it.

    A walk goes on to its goal, and anything else comes to rest in a short wait.
    """
    exits, last = before.basis.exits, before.motions[-1]
    ending: Wait | WalkTo = Wait(seconds=2 * transitions.WITHDRAWAL_TIME)
    if exits.goal and exits.early is not None and before.end < exits.early:
        ending = WalkTo(target=exits.goal, speed=last.speed, travel=last.travel or "auto")
    style = style_after(status if status.uid == before.uid else status.before or status)
    ending = replace(ending, frame=before.end, style=style, seed=seed_of(status), exclude=status.step.exclude)
    return (yield from dispatch.key(status.performer, ending))


def _first_frame(shot_status: ShotStatus, status: StepStatus) -> int:
    """Return the frame from which the first step of a list is keyed.

    A character that has no animation of its own waits from the list's origin until the step's Start.
    """
    performer, frame = status.performer, status.step.frame
    origin = shot_status.origin(performer)
    if frame is not None and (
        frame < origin or (curves.moves_bones(performer) and not keyed_steps.motions_outside_steps(performer))
    ):
        return frame
    return origin


def _entrances(shot_status: ShotStatus, ready: ReadyStep) -> list[Entrance]:
    """Return the entrances at which a step may start before the step before it has come to rest."""
    before, step = ready.status.last_keyed, ready.status.step
    if before is None or step.skill.takes_over is TakeOver.NEVER:
        return []
    if (own := before.motions[-1]).kind == records.OWN_KEYS and step.frame is not None:
        passage = own_steps.passage_of(ready.status.performer, before.uid)
        assert passage and passage.first is not None and passage.last is not None
        # Only a Start that the user has set inside their keys cuts those short.
        if step.frame >= passage.last or (passage.is_edited and step.frame <= passage.first + own.shift):
            return []
    if step.frame is None:
        entrances = transitions.entrances_of(shot_status.by_uid[before.uid].step, before, step)
    elif step.frame <= before.start:
        raise lookup.bad(
            f"It is to start on frame {step.frame}, but the step before only starts on frame {before.start}."
        )
    else:
        entrances = [Entrance(step.frame)]
    if shot_status.by_uid[before.uid].is_frozen:
        if step.frame is not None and step.frame < before.end:
            raise lookup.bad(f"It is to start on frame {step.frame}, but the keys are locked until frame {before.end}.")
        entrances = [entrance for entrance in entrances if entrance.frame == before.end]
    return [entrance for entrance in entrances if ready.earliest <= entrance.frame < before.done]


def _cut_in(
    shot_status: ShotStatus, status: StepStatus, entrances: list[Entrance], exclude: Sequence[Thing]
) -> jobs.Request[tuple[Take | None, int]]:
    """Try a step at each entrance in turn. Return its take and its first frame, or None and 0 if none suits."""
    assert status.last_keyed
    for entrance in entrances:
        if entrance.frame > status.last_keyed.end:
            raise PreviousStepCutShort(status.last_keyed.uid)
        try:
            take = yield from _key_step(shot_status, status, entrance, exclude)
        except PlanError as refusal:
            if refusal.status in FINAL or status.step.frame is not None:
                raise
        else:
            return take, entrance.frame
    return None, 0


def _wait(
    status: StepStatus, first: int, last: int, exclude: Sequence[Thing], is_step: bool
) -> jobs.Request[list[str]]:
    """Key a wait between two frames, and return its messages. Unless it `is_step`, it only leads up to a step."""
    if (last - first) * timeline.interval() > LONGEST_WAIT:
        raise lookup.bad(f"It would wait until frame {last}, and the limit for a wait is {LONGEST_WAIT:.0f} s.")
    if last <= first:
        return []
    kind, performer = Wait.kind if is_step else records.LINGERING, status.performer
    style = style_after(status if is_step else status.before or status)
    is_object, like = (
        storage.is_object(performer),
        Wait(style=style, seed=seed_of(status), exclude=exclude, frame=first),
    )

    def key_from(frame: int | None) -> jobs.Request[Take]:
        start = first if frame is None else frame
        return dispatch.key_wait(performer, is_object, kind, range(start, max(last, start + 1)), like)

    take = yield from key_from(None) if is_object else first_pose.keyed_from_any_pose([performer], like, key_from)
    return list(take.messages)


def _wait_out(status: StepStatus, first: int, awaited: float, exclude: Sequence[Thing]) -> jobs.Request[list[str]]:
    """Key a Wait For that has a length, and return its messages. Refuses one that ends before the `awaited` frame."""
    step = status.step
    assert step.length is not None
    onset = max(first, first if step.frame is None else step.frame)
    if (due := onset + max(keys_in(step.length), 1)) < awaited:
        raise lengths.too_short(
            step.skill.title, step.length, int(awaited) - onset, f"until '{step.character}' is done"
        )
    messages = yield from _wait(status, first, onset, exclude, False)
    return messages + (yield from _wait(status, onset, due, exclude, True))


def _key_step(
    shot_status: ShotStatus, status: StepStatus, entrance: Entrance, exclude: Sequence[Thing]
) -> jobs.Request[Take]:
    """Key a step at an entrance. A Pick Up first tries for a grip that suits the place where its prop will go.

    If no grip suits that place, it takes any grip, and the Put Down is left to explain the refusal.
    """
    step = status.step
    if (destination := destination_of(shot_status, status)) and not step.destination:
        with_destination = replace(step, destination=destination)
        try:
            return (yield from _key_skill(shot_status, status, with_destination, entrance, exclude))
        except PlanError as refusal:
            if refusal.status == "start_blocked":
                raise
    return (yield from _key_skill(shot_status, status, step, entrance, exclude))


def _key_skill(
    shot_status: ShotStatus, status: StepStatus, step: Step, entrance: Entrance, exclude: Sequence[Thing]
) -> jobs.Request[Take]:
    """Key a step's skill. The last step of a list waits first if something outside the shot would hit its last pose."""
    performer = status.performer
    options = replace(
        step.request(), frame=entrance.frame, seed=seed_of(status), exclude=exclude, passing=entrance.passing
    )
    is_object = storage.is_object(performer)
    if status is not shot_status.by_performer[performer][-1]:
        following = shot_status.by_performer[performer][status.listed.number]
        may_flow = following.step.frame is None and not (status.is_retried or is_object or step.partners)
        if step.length is not None and may_flow and not shot_status.fault(following):
            options = replace(options, handover=partial(transitions.handover, step, following.step))
        return (yield from dispatch.key(performer, options, is_object))
    team = [performer, *map(lookup.character, step.partners)]
    take, _ = yield from skill_call.SkillCall(team, options, is_object, giving_way(shot_status)).keeping_clear()
    return take


def giving_way(shot_status: ShotStatus) -> tuple[Object, ...]:
    """Return the parts and props of all performers that may yet be planned again, which the shot keeps apart itself."""
    free = [obj for obj, statuses in shot_status.by_performer.items() if statuses and not statuses[-1].is_frozen]
    held = [part for obj in free for hold in holds.of(obj) for part in holds.parts(hold.prop)]
    return *held, *(part for obj in free for part in (*holds.parts(obj), *skins.attachments(obj)))
