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
    """Return the frames on which a step may take over from the one before it, to be tried in turn."""
    found, offered = [], keyed.basis.exits
    if before.length is None and step.skill.takes_over in (TakeOver.EARLY, TakeOver.IN_STRIDE):
        may_pass_goal = before.facing is None and before.arrive is None
        may_walk_on = step.skill.takes_over is TakeOver.IN_STRIDE and step.approach
        if offered.strides and offered.goal and may_pass_goal and may_walk_on and _leads_on(keyed, step):
            found += [Entrance(frame, tuple(offered.goal)) for frame in offered.strides]
        if offered.early is not None and (not before.skill.arrives_at_its_end or before.arrive is None):
            found.append(Entrance(_while_returning(keyed) if may_walk_on and keyed.events else offered.early))
    return list(dict.fromkeys([*found, Entrance(offered.end)]))


def _while_returning(keyed: KeyedStep) -> int:
    """Return the frame on which a walk may begin, while the body still rises or withdraws from a grasp or a release."""
    offered, event = keyed.basis.exits, max(keyed.events.values())
    assert offered.early is not None
    if keyed.motions[-1].kind == records.WALK:
        return offered.early
    return min(event + max(round(RETURNED_SHARE * (offered.end - event)), _in_frames(LETTING_GO_TIME)), offered.early)


def _in_frames(seconds: float) -> int:
    return round(seconds / timeline.interval())


def _leads_on(keyed: KeyedStep, step: Step) -> bool:
    """Tell whether a person would pass the goal of a keyed walk without stopping, on the way to the next step's."""
    offered = keyed.basis.exits
    assert offered.strides and offered.goal and offered.heading
    place: Any = next(iter(step.via), None) or step.prop or step.target
    if isinstance(place, str):
        if (obj := bpy.context.scene.objects.get(place)) is None:
            return False
        with timeline.visiting(offered.strides[0]):
            place = obj.matrix_world @ (sum(map(Vector, obj.bound_box), Vector()) / 8)
    onward, heading = (Vector(place) - Vector(offered.goal)).xy, Vector(offered.heading)
    return bool(onward.length > MIN_ONWARD_DISTANCE * keyed.size and heading.angle(onward, math.pi) < MAX_TURN)
