"""Where one step takes over from another, so that the character does not come to a dead stop between them.

A step is planned to its end, and the next then cuts into its tail.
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

BRAKING = 4  # footfalls from the end, before which a walk has not begun to slow down
SETTLING, LEAVING = 0.1, 0.35  # seconds after a walk's last footfall, and before a hand's work ends
SWING = (
    0.55,
    0.45,
    0.35,
)  # shares of the way to the next footfall, tried in turn: a foot in the air is taken over best
ONWARD, SHARPEST = 1.0, math.radians(110)  # metres in an adult that the next goal must lie further, and the turn to it


class Entrance(NamedTuple):
    frame: int
    passing: tuple[float, ...] | None = None  # the goal of the walk that is cut into


def exits(step: KeyedStep) -> Exits:
    """Return where the next step may take over from one that has just been keyed.

    These frames are stored, because the step's tail is lost when the next one cuts in.
    """
    last = step.motions[-1]
    falls = footprints.steps_of(last) if last.kind == records.WALK else []
    if len(falls) >= 2:
        return _exits_of_walk(falls, step.end)
    if step.events and last.kind != records.CARRY_TOGETHER:
        hand_is_free = max(step.end - _keys(LEAVING), max(step.events.values()) + _keys(LEAVING))
        return Exits(step.end, early=min(hand_is_free, step.end))
    return Exits(step.end)


def _exits_of_walk(falls: list[Footprint], end: int) -> Exits:
    frames = [fall.frame or 0 for fall in falls]
    goal = (Vector(falls[-1].location) + Vector(falls[-2].location)) / 2
    found = Exits(end, min(frames[-1] + _keys(SETTLING), end), [round(value, 5) for value in goal.to_tuple()])
    if len(falls) <= BRAKING + 1:
        return found
    heading = goal - (Vector(falls[-BRAKING].location) + Vector(falls[-BRAKING - 1].location)) / 2
    first, second = frames[-BRAKING:][:2]
    strides = [round(first + share * (second - first)) for share in SWING]
    return replace(found, strides=strides, heading=[round(heading.x, 5), round(heading.y, 5)])


def entrances(before: Step, keyed: KeyedStep, step: Step) -> list[Entrance]:
    """Return the frames on which a step may take over from the one before it, to be tried in turn."""
    found, ways = [], keyed.basis.exits
    if step.skill.takes_over in (TakeOver.EARLY, TakeOver.IN_STRIDE):
        is_free = before.facing is None and before.arrive is None
        if (
            ways.strides
            and ways.goal
            and is_free
            and step.skill.takes_over is TakeOver.IN_STRIDE
            and step.approach
            and _leads_on(keyed, step)
        ):
            found += [Entrance(frame, tuple(ways.goal)) for frame in ways.strides]
        if ways.early is not None and (not before.skill.arrives_at_its_end or before.arrive is None):
            found.append(Entrance(ways.early))
    return list(dict.fromkeys([*found, Entrance(ways.end)]))


def _keys(seconds: float) -> int:
    return round(seconds / timeline.interval())


def _leads_on(keyed: KeyedStep, step: Step) -> bool:
    """Whether a person would pass the last goal without stopping, on the way to the next."""
    ways = keyed.basis.exits
    assert ways.strides and ways.goal and ways.heading
    place: Any = next(iter(step.via), None) or step.prop or step.target
    if isinstance(place, str):
        if (obj := bpy.context.scene.objects.get(place)) is None:
            return False
        with timeline.visiting(ways.strides[0]):
            place = obj.matrix_world @ (sum(map(Vector, obj.bound_box), Vector()) / 8)
    onward, heading = (Vector(place) - Vector(ways.goal)).xy, Vector(ways.heading)
    return bool(onward.length > ONWARD * keyed.size and heading.angle(onward, math.pi) < SHARPEST)
