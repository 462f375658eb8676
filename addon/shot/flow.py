"""Where one step takes over from another, so that the character does not come to a dead stop between them.

A step is planned to its end, and the next then cuts into its tail.
"""

import math
from typing import Any, NamedTuple

import bpy
from mathutils import Vector

from ...shots.steps import Step
from ..animation import timeline
from ..stored import footprints, records
from ..stored.keyed_steps import KeyedStep

BRAKING = 4  # footfalls from the end, before which a walk has not begun to slow down
SETTLING, LEAVING = 0.1, 0.35  # seconds after a walk's last footfall, and before a hand's work ends
SWING = (
    0.55,
    0.45,
    0.35,
)  # shares of the way to the next footfall, tried in turn: a foot in the air is taken over best
ONWARD, SHARPEST = 1.0, math.radians(110)  # metres in an adult that the next goal must lie further, and the turn to it
WALKING = ("walk", "reach", "pick_up", "put_down")


class Entrance(NamedTuple):
    frame: int
    passing: tuple[float, ...] | None = None  # the goal of the walk that is cut into


def exits(step: KeyedStep) -> dict[str, Any]:
    """Of a step that has just been keyed. They are kept, because its tail is lost when the next cuts in."""
    last, found = step.motions[-1], dict[str, Any](end=step.end)
    falls = footprints.steps_of(last) if last["kind"] == records.WALK else []
    if len(falls) >= 2:
        frames, goal = (
            [fall.frame or 0 for fall in falls],
            (Vector(falls[-1].location) + Vector(falls[-2].location)) / 2,
        )
        found |= {
            "early": min(frames[-1] + _keys(SETTLING), step.end),
            "goal": [round(value, 5) for value in goal.to_tuple()],
        }
        if len(falls) > BRAKING + 1:
            heading = goal - (Vector(falls[-BRAKING].location) + Vector(falls[-BRAKING - 1].location)) / 2
            first, second = frames[-BRAKING:][:2]
            found["strides"] = [round(first + share * (second - first)) for share in SWING]
            found |= {"heading": [round(value, 5) for value in (heading.x, heading.y)]}
    elif step.events and last["kind"] != "carry_together":
        found["early"] = min(max(step.end - _keys(LEAVING), max(step.events.values()) + _keys(LEAVING)), step.end)
    return found


def entrances(before: Step, keyed: KeyedStep, step: Step) -> list[Entrance]:
    """To be tried in turn."""
    found, ways = [], keyed.basis.exits
    if step.kind in (*WALKING, "look_at"):
        is_free = before.facing is None and before.arrive is None
        if "strides" in ways and is_free and step.kind in WALKING and step.approach and _leads_on(keyed, step):
            found += [Entrance(frame, tuple(ways["goal"])) for frame in ways["strides"]]
        if "early" in ways and (before.kind != "walk" or before.arrive is None):
            found.append(Entrance(ways["early"]))
    return list(dict.fromkeys([*found, Entrance(ways["end"])]))


def _keys(seconds: float) -> int:
    return round(seconds / timeline.interval())


def _leads_on(keyed: KeyedStep, step: Step) -> bool:
    """Whether a person would pass the last goal without stopping, on the way to the next."""
    place: Any = next(iter(step.via), None) or step.prop or step.target
    if isinstance(place, str):
        if (obj := bpy.context.scene.objects.get(place)) is None:
            return False
        with timeline.visiting(keyed.basis.exits["strides"][0]):
            place = obj.matrix_world @ (sum(map(Vector, obj.bound_box), Vector()) / 8)
    onward, heading = (Vector(place) - Vector(keyed.basis.exits["goal"])).xy, Vector(keyed.basis.exits["heading"])
    return bool(onward.length > ONWARD * keyed.size and heading.angle(onward, math.pi) < SHARPEST)
