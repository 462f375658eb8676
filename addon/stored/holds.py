"""Who holds what, and when. It is read from the takes' records, so undo and saving keep it. Imports no numpy.

A character's record has each grasp and release with a token, and the prop's record lists those tokens. So either
may be renamed. A *rider* is a loose object that lies on a prop. Its record lists the prop's token, with the name by
which the grasp knows it.
"""

import math
from dataclasses import dataclass
from typing import Any

import bpy

from . import records
from .motion_records import GraspRecord

CARRIER = "Waypose Carrier"  # the constraint by which an empty carries a prop that keys of its own cannot move


@dataclass(frozen=True)
class Hold:
    character: Any
    prop: Any
    token: str
    grasp: int
    release: float  # infinite while it is still held
    record: GraspRecord
    is_rider: bool = False  # it is in no hand, but lies on the prop of the hold that has the same token
    riders: tuple[Any, ...] | None = None  # None until they have been keyed, when only the record has their names

    @property
    def parts(self) -> list[Any]:
        """Return every object that moves with the hand: the prop, its riders and their children."""
        return [part for obj in (self.prop, *(self.riders or ())) for part in parts(obj)]

    @property
    def sides(self) -> list[str]:
        return sorted(self.record.hands, reverse=True)

    @property
    def is_shared(self) -> bool:
        return bool(self.record.carriers > 1)


def carrier_of(prop: Any) -> Any:
    constraint = prop.constraints.get(CARRIER)
    return getattr(constraint, "target", None)


def keyed(prop: Any) -> list[Any]:
    """Those of a prop and its carrier that play a take."""
    return [obj for obj in (prop, carrier_of(prop)) if obj and records.active(obj)]


def tokens(obj: Any) -> list[str]:
    return [motion.token for motion in records.record_of(records.active(obj)).motions if motion.token is not None]


def wheels(obj: Any) -> list[Any]:
    """The parts of an object that have rolled."""
    return [part for part in obj.children_recursive if any(m.kind == records.ROLL for m in records.motions(part))]


def next_free_frame(obj: Any) -> int:
    """Where a move starts by default: once the last has ended, and it has been put down."""
    return int(
        max([records.next_frame(obj), *(hold.release for hold in by_others(None, obj) if hold.release < math.inf)])
    )


def handled() -> list[Any]:
    """The objects of the scene that have takes, and are no characters."""
    found = [obj for obj in bpy.context.scene.objects if obj.type != "ARMATURE" and keyed(obj)]
    carriers = set(map(carrier_of, found))
    return [obj for obj in found if obj not in carriers]


def of(character: Any) -> list[Hold]:
    """Return a character's holds in the order of their grasps, each followed by those of its riders.

    One whose object has gone, or has lost its take, is left out.
    """
    motions = records.motions(character)
    grasps = [motion.grasp for motion in motions if motion.grasp and motion.grasp.frame <= motion.end]
    releases = [motion.release for motion in motions if motion.release and motion.release.frame <= motion.end]
    ends = {release.token: release.frame for release in releases}
    found = []
    listed: dict[tuple[str, str | None], list[Any]] = {}
    for prop in handled() if grasps else ():
        for motion in (motion for obj in keyed(prop) for motion in records.record_of(records.active(obj)).motions):
            if motion.token is not None:
                listed.setdefault((motion.token, motion.rider), []).append(prop)
    for grasp in grasps:
        token, span = grasp.token, (grasp.frame, ends.get(grasp.token, math.inf))
        riders = tuple(obj for name in grasp.riders or () for obj in _original(listed.get((token, name), []), name))
        for prop in _original(listed.get((token, None), []), grasp.prop):
            found.append(Hold(character, prop, token, *span, grasp, False, riders))
        found += [Hold(character, rider, token, *span, grasp, True, ()) for rider in riders]
    return found


def _original(objects: list[Any], name: str) -> list[Any]:
    """Return at most one of the objects that list a token. A duplicate lists it too, but under another name."""
    return sorted(objects, key=lambda obj: obj.name != name)[:1]


def at(character: Any, frame: float) -> list[Hold]:
    """Return the holds of the props that are in a character's hands on a frame."""
    return [hold for hold in of(character) if hold.grasp <= frame < hold.release and not hold.is_rider]


def by_others(character: Any, prop: Any) -> list[Hold]:
    others = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj != character)
    return [hold for other in others for hold in of(other) if hold.prop == prop] if keyed(prop) else []


def parts(prop: Any) -> list[Any]:
    return [prop, *prop.children_recursive]


def actions(character: Any, first: int, last: int) -> dict[str, Any]:
    """By name: what moves each prop that a character holds at some time in a range."""
    held = (hold.prop for hold in of(character) if hold.grasp <= last and hold.release > first)
    return {prop.name: records.active(keyed(prop)[-1]) for prop in held}
