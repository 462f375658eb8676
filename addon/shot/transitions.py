"""Find the frames on which one step can take over from another, so that a character does not stop between them.

A step is always planned to its end. Its *exits* are the frames from which it may be cut short, and the next step's
*entrances* are those of them that suit that step.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
from mathutils import Vector

from ...shots.steps import Step
from ...shots.traits import TakeOver
from ..animation import timeline
from ..results import Footprint
from ..skills.character_plan import CharacterPlan
from ..stored import footprints, records
from ..stored.keyed_steps import KeyedStep
from ..stored.motion_records import Exits

BRAKING_FOOTFALLS = 4  # footfalls from its end before which a walk has not begun to slow down (tuned)
SETTLING_TIME = 0.1  # seconds after a walk's last footfall from which the next step may take over (tuned)
WITHDRAWAL_TIME = 0.35  # seconds after a hand's last event, and before its step ends, that bound an early exit (tuned)
RETURNED_SHARE = 0.35  # share of the way back from a grasp or a release, in time, at which a walk takes over (tuned)
LETTING_GO_TIME = 0.33  # seconds after either, before which the fingers are still busy (tuned)
# Shares of the time from one footfall to the next, tried in turn. A walk is best taken over in mid-swing (tuned).
SWING_PHASES = (0.55, 0.45, 0.35)
MIN_ONWARD_DISTANCE = 1.0  # metres in an adult from a goal to the next, for the first to be passed in stride (tuned)
MAX_TURN = math.radians(110)  # radians by which a walk may turn at a goal that it passes in stride (tuned)


class Entrance(NamedTuple):
    """A frame on which a step may start."""

    frame: int
    passing: tuple[float, ...] | None = None  # the goal of the walk that the step takes over in mid-stride, if it does


def exits_of(step: KeyedStep) -> Exits:
    """Return where the next step may take over from one that has just been keyed.

    These frames are stored, because the step's tail is lost when the next one cuts in.
    """
    last = step.motions[-1]
    footfalls = footprints.steps_of(last) if last.kind == records.WALK else []
    if len(footfalls) >= 2:
        return _exits_of_walk(footfalls, step.end)
    if last.moments:  # a walk may set out as the body comes upright, and whoever sits or lies settles first
        return Exits(step.end, early=last.events.get("upright"))
    if step.events and last.kind != records.CARRY_TOGETHER:
        hand_is_free = max(
            step.end - _in_frames(WITHDRAWAL_TIME), max(step.events.values()) + _in_frames(WITHDRAWAL_TIME)
        )
        return Exits(step.end, early=min(hand_is_free, step.end))
    return Exits(step.end)


def _exits_of_walk(footfalls: list[Footprint], end: int) -> Exits:
    """Return the exits of a walk that has at least two footfalls. Only a longer walk has any in mid-stride."""
    frames = [footfall.frame or 0 for footfall in footfalls]
    goal = (Vector(footfalls[-1].location) + Vector(footfalls[-2].location)) / 2
    found = Exits(end, min(frames[-1] + _in_frames(SETTLING_TIME), end), [round(value, 5) for value in goal.to_tuple()])
    if len(footfalls) <= BRAKING_FOOTFALLS + 1:
        return found
    heading = (
        goal - (Vector(footfalls[-BRAKING_FOOTFALLS].location) + Vector(footfalls[-BRAKING_FOOTFALLS - 1].location)) / 2
    )
    first, second = frames[-BRAKING_FOOTFALLS:][:2]
    strides = [round(first + share * (second - first)) for share in SWING_PHASES]
    return replace(found, strides=strides, heading=[round(heading.x, 5), round(heading.y, 5)])


def entrances_of(before: Step, keyed: KeyedStep, step: Step) -> list[Entrance]:
    """Return the frames on which a step may take over from the one before it, to be tried in turn.

    A step that has a length is taken over only when that is up.
    """
    offered = keyed.basis.exits
    strides, early = _suitable_exits(before, keyed, offered, keyed.size, step)
    goal, due = tuple(offered.goal or ()), due_frame(before, keyed)
    if due is None:
        found = [*(Entrance(frame, goal) for frame in strides), *map(Entrance, early)]
    elif strides and min(strides) <= due <= max(strides):
        found = [Entrance(due, goal)]
    else:
        found = [Entrance(due)] if early and early[0] <= due < offered.end else []
    return list(dict.fromkeys([*found, Entrance(offered.end)]))


def due_frame(step: Step, keyed: KeyedStep) -> int | None:
    """Return the frame on which the length of a keyed step is up, or None if it has none."""
    if step.length is None:
        return None
    due = keyed.onset + _in_frames(step.length)
    return keyed.end if abs(keyed.end - due) <= 1 and keyed.end < keyed.done else due


def overruns(step: Step, keyed: KeyedStep) -> bool:
    """Tell whether a step's keys go on past its length, because it was planned for another step to take over."""
    return (due := due_frame(step, keyed)) is not None and keyed.end > due + 1


def handover(before: Step, step: Step, plan: CharacterPlan) -> range:
    """Return the frames on which a step would best take over from a plan for the one before it."""
    motion = plan.motions[0]
    planned, size = KeyedStep(0, motion.records), motion.rig.humanoid.skeleton.size / timeline.unit()
    strides, early = _suitable_exits(before, planned, exits_of(planned), size, step)
    return range(min(strides), max(strides) + 1) if strides else range(min([*early, plan.end]), plan.end + 1)


def _suitable_exits(
    before: Step, keyed: KeyedStep, offered: Exits, size: float, step: Step
) -> tuple[list[int], list[int]]:
    """Return those of the frames in mid-stride, and of the early ones, on which a step may take over."""
    strides, early = list[int](), list[int]()
    if step.skill.takes_over in (TakeOver.EARLY, TakeOver.IN_STRIDE):
        may_pass_goal = before.facing is None and before.arrive is None
        may_walk_on = step.skill.takes_over is TakeOver.IN_STRIDE and step.approach
        if offered.strides and offered.goal and may_pass_goal and may_walk_on and _leads_on(offered, size, step):
            strides += offered.strides
        if offered.early is not None and (not before.skill.arrives_at_its_end or before.arrive is None):
            early.append(_while_returning(keyed, offered) if may_walk_on and _handles(keyed) else offered.early)
    return strides, early


def _handles(keyed: KeyedStep) -> bool:
    return not {"grasp", "release"}.isdisjoint(keyed.events)


def _while_returning(keyed: KeyedStep, offered: Exits) -> int:
    """Return the frame on which a walk may begin, while the body still rises or withdraws from a grasp or a release."""
    event = max(keyed.events.values())
    assert offered.early is not None
    if keyed.motions[-1].kind == records.WALK:
        return offered.early
    return min(event + max(round(RETURNED_SHARE * (offered.end - event)), _in_frames(LETTING_GO_TIME)), offered.early)


def _in_frames(seconds: float) -> int:
    return round(seconds / timeline.interval())


def _leads_on(offered: Exits, size: float, step: Step) -> bool:
    """Tell whether a person would pass the goal of a keyed walk without stopping, on the way to the next step's."""
    assert offered.strides and offered.goal and offered.heading
    place: Any = next(iter(step.via), None) or step.prop or step.target
    if isinstance(place, str):
        if (obj := bpy.context.scene.objects.get(place)) is None:
            return False
        with timeline.visiting(offered.strides[0]):
            place = obj.matrix_world @ (sum(map(Vector, obj.bound_box), Vector()) / 8)
    onward, heading = (Vector(place) - Vector(offered.goal)).xy, Vector(offered.heading)
    return bool(onward.length > MIN_ONWARD_DISTANCE * size and heading.angle(onward, math.pi) < MAX_TURN)
