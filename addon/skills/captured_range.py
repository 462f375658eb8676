"""Capture some frames of a character's animation as they play, to be checked or edited."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.contacts import Anchor, Contact
from ...planners.body.stance import FEET
from ...planners.editing.held_props import HeldProp, hold_intervals_of, lost_grips, without_held
from ...planners.editing.motion_in_scene import Fault, IntendedContact, MotionInScene, limbs_of
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.progress import Progress
from ...shots.steps import LONGEST_SHOT
from ..animation import gripping, timeline
from ..keying import takes
from ..results import Finding
from ..scene import playback, props
from ..scene.capture import Capture, capture, region_round
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import Rig, read_rig
from ..stored import holds, intended_contacts, lookup, records

HANDLING = 0.6  # seconds before a grasp and after a release, in which a hand is on its prop (tuned)


@dataclass(frozen=True, eq=False)
class CapturedRange:
    """Some frames of a character, as they play."""

    captured: Capture
    first: int
    frames: Floats  # (frames, joints, 3, 4)
    marks: list[Finding]  # those that the user has marked as intended
    intended: tuple[IntendedContact, ...]
    contacts: tuple[Contact, ...]
    held: tuple[HeldProp, ...] = ()

    @classmethod
    def of(cls, armature: Object, selection: ObstacleSelection, first: int, last: int) -> "CapturedRange":
        """Capture a character over some frames, with the props that it holds and the contacts that are intended."""
        marks = intended_contacts.of(armature)
        with timeline.visiting(first, armature, anew=True), gripping.remembering():
            rig = read_rig(armature)
            frames = playback.joint_frames(armature, rig, np.arange(first, last + 1.0))
            held = tuple(_held(armature, rig, first, last))
            timeline.go_to(first)
            region = region_round(rig, frames, [one.prop for one in held])
            captured = capture(armature, selection, last - first, frames, region, props_are_scenery=True)
        kept = [*_intended(captured.rig, marks, first), *_handled(armature, captured.rig, first, last)]
        intended = tuple(one for one in kept if isinstance(one, IntendedContact))
        contacts = tuple(one for one in kept if isinstance(one, Contact))
        return cls(captured, first, frames, marks, intended, contacts, held)

    @property
    def rig(self) -> Rig:
        return self.captured.rig

    def in_scene(self, progress: Progress) -> MotionInScene:
        """Return the motion in its world, as the planners check and edit it."""
        captured, body = self.captured, self.captured.body(progress)
        rules = self.intended, self.contacts, self.rig.humanoid.skin is None
        world = without_held(captured.world, self.held, len(self.frames))
        hold_intervals = hold_intervals_of(body.skeleton, self.frames, self.held)
        return MotionInScene(
            body, captured.limits, self.frames, captured.interval, world, *rules, hold_intervals=hold_intervals
        )

    def findings(self, faults: Iterable[Fault]) -> list[Finding]:
        """Return some faults in the user's terms, with any grips that are lost, and without those that are meant."""
        rig, found = self.rig, []
        lost = lost_grips(rig.humanoid.skeleton, self.frames, self.held)
        for fault in sorted([*faults, *lost], key=lambda fault: fault.first):
            bone, other = (rig.names[rig.source_bones[joint]] for joint in (fault.joint, fault.other))
            frames = range(self.first + fault.first, self.first + fault.last + 1)
            where, struck = tuple(rig.to_world(fault.where).round(5).tolist()), other if fault.other >= 0 else None
            amount, frame = round(fault.amount, 4), self.first + fault.key
            found.append(
                Finding(fault.kind, frames, bone, fault.obstacle or struck, amount, frame, where, prop=fault.prop)
            )
        return [finding for finding in found if not intended_contacts.cover(self.marks, finding)]


def frame_range(first: int, last: int) -> tuple[int, int]:
    """Check the frames that a caller has given, and return them."""
    first, last = lookup.whole(first, "frame_start"), lookup.whole(last, "frame_end")
    if not 0 <= last - first <= LONGEST_SHOT / timeline.interval():
        raise lookup.bad(
            f"The frames must run forward, for at most {LONGEST_SHOT / 60:.0f} minutes. They are {first} to {last}."
        )
    return first, last


def _intended(rig: Rig, marks: list[Finding], start: int) -> Iterator[IntendedContact | Contact]:
    """Yield what lets the marked contacts pass as no faults, and keeps the joints that make them as they are."""
    skeleton = rig.humanoid.skeleton
    limbs = limbs_of(skeleton)
    for mark in marks:
        names = [mark.bone, *([str(mark.obstacle)] if mark.kind == "self_penetration" else ())]
        if not set(names) <= set(rig.names):
            continue
        joints = [skeleton.without_digits[max(rig.joint_of_bone[rig.index[name]], 0)] for name in names]
        first, last = mark.frames[0] - start, mark.frames[-1] - start
        if mark.kind in intended_contacts.CONTACTS:
            other = limbs == limbs[joints[1]] if len(joints) > 1 else str(mark.obstacle)
            yield IntendedContact(first, last, limbs == limbs[joints[0]], other)
        if mark.kind in intended_contacts.CONTACTS or (mark.kind == "foot_slide" and joints[0] in FEET):
            # A hand on a hip leaves the hip free.
            movable = [joint for joint in joints if "." in limbs[joint]] or joints
            yield from (Contact(int(joint), first, last) for joint in movable)


def _held(armature: Object, rig: Rig, start: int, end: int) -> Iterator[HeldProp]:
    """Yield each prop that a character holds between two frames, as it plays. May leave the scene on another frame."""
    for hold in holds.of(armature):
        first, last = max(hold.grasp, start), int(min(hold.release, end))
        if first <= last and hold.is_load:
            try:
                timeline.go_to(hold.grasp)
                taken, pose = props.read_prop(hold.prop, rig, hold), playback.frames_now(armature, rig)
                timeline.go_to(first)
                prop = props.read_prop(hold.prop, rig, hold)
            except PlanError:  # it has been hidden since, or scaled away
                continue
            path = rotations.compose(props.moves_of(hold.prop, rig, first, last - first + 1), prop.frame)
            load = taken.held_by({side: pose[rig.humanoid.skeleton.index[f"hand.{side}"]] for side in hold.sides})
            is_edited = any(takes.checked_record(records.take_of(obj)).edited for obj in holds.keyed(hold.prop))
            names = [part.name for part in hold.parts]
            yield HeldProp(prop, load.offsets, first - start, path, names, hold.is_shared, is_edited)


def _handled(armature: Object, rig: Rig, start: int, end: int) -> Iterator[IntendedContact | Contact]:
    """Yield what keeps a hand on its prop, and lets the two touch."""
    skeleton, spare = rig.humanoid.skeleton, HANDLING / timeline.interval()
    for hold in holds.of(armature):
        hands = [skeleton.index[f"hand.{side}"] for side in hold.sides]
        first, last = hold.grasp - start, int(min(hold.release, end + spare + 1)) - start
        joints = np.isin(skeleton.without_digits, hands)
        yield from (IntendedContact(first - spare, last + spare, joints, part.name) for part in holds.parts(hold.prop))
        prop = Anchor("prop", hold.prop.name)
        yield from (Contact(hand, first - round(spare / 2), last + round(spare / 2), prop) for hand in hands)
