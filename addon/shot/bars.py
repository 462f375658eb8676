"""Lay the steps of the shot out as bars in time, and work out what dragging an end of one changes. Imports no numpy.

A step that is up to date has the frames of its keys. Any other has the frames that it is expected to get, so a drag
shows before the shot is planned again.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import bpy
from bpy.types import Object

from ...planners.errors import PlanError
from ...shots.option_types import Amount
from ...shots.options import LENGTH
from ...shots.steps import options_for
from ..results import StepBar, StepState
from ..stored import lookup
from . import editing

START, END = "START", "END"  # the two edges of a bar
UNPLANNED_LENGTH = 2.0  # seconds that are shown for a step of which no length is known (tuned)

Changes: TypeAlias = dict[int, dict[str, Any]]
"""The options to set, by the numbers of a performer's steps."""


def frame_rate() -> float:
    """Return the scene's frames per second."""
    render = bpy.context.scene.render
    return float(render.fps / render.fps_base)


def bars_of(states: Iterable[StepState]) -> list[StepBar]:
    """Return a bar for each of the steps of a shot, in their order."""
    bars: list[StepBar] = []
    for state in states:
        before = bars[-1] if bars and bars[-1].character == state.character else None
        start, end = _span(state, before)
        if before and before.frame_start < start < before.frame_end:  # a Start cuts the step before short
            bars[-1] = replace(before, frame_end=start)
        edges = (START, END) if state.step.skill.takes(LENGTH) else (START,)
        title = state.step.title
        bars.append(
            StepBar(state.character, state.number, title, state.state, start, end, edges * (not state.is_frozen))
        )
    return bars


def _span(state: StepState, before: StepBar | None) -> tuple[int, int]:
    """Return the first and the last frame of a step's bar, which leaves out any wait before the step."""
    step, start = state.step, before.frame_end if before else bpy.context.scene.frame_start
    length = 0 if state.state == "planned" else round(UNPLANNED_LENGTH * frame_rate())
    if state.frame_start is not None and state.frame_onset is not None and state.frame_end is not None:
        if state.state == "planned":
            return state.frame_onset, state.frame_end
        length = state.frame_end - state.frame_onset
        start = state.frame_onset + (start - state.frame_start if before else 0)
    if step.seconds is not None:
        length = round(step.seconds * frame_rate()) + state.turning
    start = start if step.frame is None else step.frame
    return start, start + length


def changes_of(states: Sequence[StepState], number: int, edge: str, frame: int) -> Changes:
    """Return what brings an edge of a step's bar to a frame. `states` are those of one performer's steps.

    The start of a step that simply follows another is the end of that one. Refuses a frame that is out of range.
    """
    bars = bars_of(states)
    state, bar, before = states[number - 1], bars[number - 1], bars[number - 2] if number > 1 else None
    if (edge, frame) in ((START, bar.frame_start), (END, bar.frame_end)):
        return {}
    if state.is_frozen:
        raise lookup.bad(f"Step {number} ({bar.title}) is locked, or kept by a later step that is. Unlock it first.")
    if edge == END:
        return _with_end(states, bars, number, frame)
    if before and state.step.frame is None and before.frame_end == bar.frame_start and END in before.edges:
        return _with_end(states, bars, number - 1, frame)
    if before and frame <= before.frame_start:
        raise lookup.bad(f"Step {number} must start after frame {before.frame_start}, where the step before starts.")
    if before and frame < before.frame_end and not before.edges:
        raise lookup.bad(f"Step {number} cannot start on frame {frame}: the keys are locked until {before.frame_end}.")
    return {number: {"frame": frame}}


def _with_end(states: Sequence[StepState], bars: list[StepBar], number: int, frame: int) -> Changes:
    """Return what makes a step end on a frame. A Start that would keep the next step from following is moved too."""
    state, bar = states[number - 1], bars[number - 1]
    if END not in bar.edges:
        advice = "Scale its keys" if state.step.skill.plays_own_keys else "Give the leader's step the length"
        raise lookup.bad(f"{state.step.skill.title} has no length of its own. {advice} instead.")
    allowed = options_for(state.step.kind)[LENGTH.name].type
    assert isinstance(allowed, Amount)
    seconds = round((frame - bar.frame_start - state.turning) / frame_rate(), 3)
    if not allowed.least <= seconds <= allowed.most:
        raise lookup.bad(f"Step {number} would have {seconds:g} s, and it may have {allowed.in_words()}.")
    changes: Changes = {number: {"seconds": seconds}}
    if state.step.skill.arrives_at_its_end and state.step.arrive is not None:
        changes[number]["arrive"] = None
    next_start = states[number].step.frame if number < len(states) else None
    if next_start is not None and next_start <= max(frame, bar.frame_end):
        changes[number + 1] = {"frame": frame}
    return changes


def nearest_allowed(states: Sequence[StepState], number: int, edge: str, allowed: int, wanted: int) -> int:
    """Return how far an edge can be dragged toward a frame that is `wanted`, from one that is `allowed`."""

    def is_refused(frame: int) -> bool:
        try:
            changes_of(states, number, edge, frame)
        except PlanError:
            return True
        return False

    way = range(allowed, wanted + 1) if wanted >= allowed else range(allowed, wanted - 1, -1)
    return way[bisect_left(way, True, lo=1, key=is_refused) - 1] if is_refused(wanted) else wanted


def previewed(states: Sequence[StepState], changes: Changes) -> list[StepState]:
    """Return the states that one performer's steps would have after some changes."""
    return [
        replace(
            state,
            step=replace(state.step, **changes.get(state.number, {})),
            state="new" if state.frame_start is None else "out_of_date",
        )
        if changes and state.number >= min(changes)
        else state
        for state in states
    ]


def drag(performer: Object, states: Iterable[StepState], number: object, start: object, end: object) -> None:
    """Bring the start or the end of a step's bar to a frame. `states` are those of the whole shot."""
    if (start is None) == (end is None):
        raise lookup.bad("Give either `start` or `end`, as the frame to drag that edge of the step to.")
    edge, frame = (END, lookup.whole(end, "end")) if start is None else (START, lookup.whole(start, "start"))
    own = [state for state in states if state.character == performer.name]
    for changed, options in changes_of(own, editing.numbered_step(performer, number).number, edge, frame).items():
        editing.change(performer, changed, options)
