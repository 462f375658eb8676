"""Tell which character holds which prop, and when. This module imports no numpy.

Holds are not stored, but derived from the takes' records, so they survive undo and saving. A character's record gives
each grasp and its release a *token*, and the prop's record lists the same token. So either object may be renamed.

A *rider* is an unattached object that lies on a prop, as a cup does on a tray. Its record lists the prop's token, with
the name by which the grasp knows the rider.
"""

import math
from dataclasses import dataclass

import bpy
from bpy.types import Action, Constraint, Object

from . import grips, records
from .motion_records import GraspRecord

CARRIER = "Waypose Carrier"  # the constraint by which an empty carries a prop that keys of its own cannot move


@dataclass(frozen=True)
class Hold:
    """The span of frames in which a character has one prop in its hands, or carries one rider on that prop."""

    character: Object
    prop: Object
    token: str
    grasp: int  # the frame on which the hold begins
    release: float  # the frame on which it ends, or infinity if the prop is never put down
    record: GraspRecord
    is_rider: bool = False  # `prop` is in no hand, but lies on the prop of the hold that has the same token
    riders: tuple[Object, ...] | None = None  # None until they have been keyed, when only the record has their names

    @property
    def parts(self) -> list[Object]:
        """Every object that moves with the hand: the prop, its riders and their children."""
        return [part for obj in (self.prop, *(self.riders or ())) for part in parts(obj)]

    @property
    def sides(self) -> list[str]:
        """The sides of the hands that hold the prop, the right one first."""
        return sorted(self.record.hands, reverse=True)

    @property
    def is_load(self) -> bool:
        """Whether the hands bear the object itself, which they do not for a rider or a chair that slides."""
        return not (self.is_rider or self.record.slides)

    @property
    def is_shared(self) -> bool:
        """Whether several characters carry the prop together."""
        return bool(self.record.carriers > 1)


def carrier_of(prop: Object) -> Object | None:
    """Return the empty that carries a prop by the `CARRIER` constraint, or None."""
    constraint = prop.constraints.get(CARRIER)
    return getattr(constraint, "target", None)


def is_ours(constraint: Constraint) -> bool:
    """Tell whether a constraint is one that Waypose has put on a prop."""
    return constraint.name == CARRIER or grips.is_grip(constraint)


def keyed(prop: Object) -> list[Object]:
    """Return the objects whose takes move a prop: the prop itself, its carrier, both or neither."""
    return [obj for obj in (prop, carrier_of(prop)) if obj and records.active(obj)]


def tokens(obj: Object) -> list[str]:
    """Return the tokens of the grasps that an object's active take lists. The object must have a take."""
    return [motion.token for motion in records.record_of(records.take_of(obj)).motions if motion.token is not None]


def wheels(obj: Object) -> list[Object]:
    """Return the descendants of an object that have been keyed to roll."""
    return [part for part in obj.children_recursive if any(m.kind == records.ROLL for m in records.motions(part))]


def next_free_frame(obj: Object) -> int:
    """Return the frame on which an object's next move starts by default, after its last move and its last release."""
    after_moves = records.next_frame(obj)
    releases = [hold.release for hold in by_others(None, obj) if hold.release < math.inf]
    return int(max([after_moves, *releases]))


def handled() -> list[Object]:
    """Return the objects of the scene that a take moves, other than armatures and the empties that carry props."""
    found = [obj for obj in bpy.context.scene.objects if obj.type != "ARMATURE" and keyed(obj)]
    carriers = set(map(carrier_of, found))
    return [obj for obj in found if obj not in carriers]


def of(character: Object) -> list[Hold]:
    """Return a character's holds in the order of their grasps, each followed by those of its riders.

    One whose object has gone, or has lost its take, is left out.
    """
    motions = records.motions(character)
    grasps = [motion.grasp for motion in motions if motion.grasp and motion.grasp.frame <= motion.end]
    releases = [motion.release for motion in motions if motion.release and motion.release.frame <= motion.end]
    ends = {release.token: release.frame for release in releases}
    # A chair is let go of where the motion that moves it is cut short.
    ends = {motion.grasp.token: motion.end for motion in motions if motion.grasp and motion.grasp.slides} | ends
    found = []
    listed: dict[tuple[str, str | None], list[Object]] = {}  # by the token and the rider's name that they list
    for prop in handled() if grasps else ():
        for own, motion in [(obj, m) for obj in keyed(prop) for m in records.record_of(records.take_of(obj)).motions]:
            # A duplicate of a character lists the same tokens, so a grip tells whose hand the prop is in.
            holder = motion.grip and getattr(own.constraints.get(motion.grip.name), "target", None)
            if motion.token is not None and holder in (None, character):
                listed.setdefault((motion.token, motion.rider), []).append(prop)
    for grasp in grasps:
        token, span = grasp.token, (grasp.frame, ends.get(grasp.token, math.inf))
        riders = tuple(obj for name in grasp.riders or () for obj in _original(listed.get((token, name), []), name))
        for prop in _original(listed.get((token, None), []), grasp.prop):
            found.append(Hold(character, prop, token, *span, grasp, False, riders))
        found += [Hold(character, rider, token, *span, grasp, True, ()) for rider in riders]
    return found


def _original(objects: list[Object], name: str) -> list[Object]:
    """Return at most one of the objects that list a token. A duplicate lists it too, but under another name."""
    return sorted(objects, key=lambda obj: obj.name != name)[:1]


def at(character: Object, frame: float) -> list[Hold]:
    """Return the holds of the props that are in a character's hands on a frame."""
    return [hold for hold in of(character) if hold.grasp <= frame < hold.release and hold.is_load]


def by_others(character: Object | None, prop: Object) -> list[Hold]:
    """Return the holds on a prop by every armature of the scene but one. With no character, none is left out."""
    others = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj != character)
    return [hold for other in others for hold in of(other) if hold.prop == prop] if keyed(prop) else []


def parts(prop: Object) -> list[Object]:
    """Return an object and all its descendants."""
    return [prop, *prop.children_recursive]


def actions(character: Object, first: int, last: int) -> dict[str, Action]:
    """Return the take that moves each prop which a character holds within a range of frames, by the prop's name."""
    held = (hold.prop for hold in of(character) if hold.grasp <= last and hold.release > first)
    return {prop.name: records.take_of(keyed(prop)[-1]) for prop in held}
