"""Capture a stretch of a character's animation as a clip, and the request to check one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.stance import FEET
from ...planners.editing.dynamics_check import DynamicsCheck
from ...planners.editing.footfalls import soles_of
from ...planners.editing.held_props import HeldProp, hold_intervals_of, lost_grips, without_held
from ...planners.editing.inspection import inspect
from ...planners.editing.motion_in_scene import BALANCE, Fault, IntendedContact, MotionInScene, Pin, limbs_of
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.progress import Progress
from ...shots.steps import LONGEST_SHOT
from .. import jobs
from ..animation import timeline
from ..keying import takes
from ..results import Dynamics, Finding
from ..scene import playback, props
from ..scene.capture import Capture, capture, region_round, selection_for
from ..scene.carried_mass import burden_of
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import Rig, read_rig
from ..stored import holds, intended_contacts, lookup, records

HANDLING = 0.6  # seconds before a grasp and after a release, in which a hand is on its prop


@dataclass(frozen=True, eq=False)
class CapturedRange:
    """Some frames of a character, as they play."""

    captured: Capture
    first: int
    frames: Floats  # (frames, joints, 3, 4)
    marks: list[Finding]
    intended: tuple[IntendedContact, ...]
    pins: tuple[Pin, ...]
    held: tuple[HeldProp, ...] = ()

    @classmethod
    def of(cls, armature: Any, selection: ObstacleSelection, first: int, last: int) -> "CapturedRange":
        marks = intended_contacts.of(armature)
        with timeline.visiting(first, armature, anew=True):
            rig = read_rig(armature)
            frames = playback.joint_frames(armature, rig, np.arange(first, last + 1.0))
            held = tuple(_held(armature, rig, first, last))
            timeline.go_to(first)
            region = region_round(rig, frames, [one.prop for one in held])
            captured = capture(armature, selection, last - first, frames, region, props_are_scenery=True)
        kept = [*_intended(captured.rig, marks, first), *_handled(armature, captured.rig, first, last)]
        intended, pins = (tuple(one for one in kept if isinstance(one, kind)) for kind in (IntendedContact, Pin))
        return cls(captured, first, frames, marks, intended, pins, held)  # type: ignore[arg-type]

    @property
    def rig(self) -> Rig:
        return self.captured.rig

    def in_scene(self, progress: Progress) -> MotionInScene:
        """Return the motion in its world, as the planners check and edit it."""
        captured, body = self.captured, self.captured.body(progress)
        rules = self.intended, self.pins, self.rig.figure.skin is None
        world = without_held(captured.world, self.held, len(self.frames))
        hold_intervals = hold_intervals_of(body.skeleton, self.frames, self.held)
        return MotionInScene(
            body, captured.limits, self.frames, captured.interval, world, *rules, hold_intervals=hold_intervals
        )

    def findings(self, faults: Iterable[Fault]) -> list[Finding]:
        """Return some faults in the user's terms, with any grips that are lost, and without those that are meant."""
        rig, found = self.rig, []
        lost = lost_grips(rig.figure.skeleton, self.frames, self.held)
        for fault in sorted([*faults, *lost], key=lambda fault: fault.first):
            bone, other = (rig.names[rig.source_bones[joint]] for joint in (fault.joint, fault.other))
            frames = range(self.first + fault.first, self.first + fault.last + 1)
            where, struck = tuple(rig.to_world(fault.where).round(5).tolist()), other if fault.other >= 0 else None
            amount, frame = round(fault.amount, 4), self.first + fault.key
            found.append(
                Finding(fault.kind, frames, bone, fault.obstacle or struck, amount, frame, where, prop=fault.prop)
            )
        return [finding for finding in found if not intended_contacts.cover(self.marks, finding)]


def frame_range(first: Any, last: Any) -> tuple[int, int]:
    first, last = lookup.whole(first, "frame_start"), lookup.whole(last, "frame_end")
    if not 0 <= last - first <= LONGEST_SHOT / timeline.interval():
        raise lookup.bad(
            f"The frames must run forward, for at most {LONGEST_SHOT / 60:.0f} minutes. They are {first} to {last}."
        )
    return first, last


def check(
    character: Any, first: Any, last: Any, obstacles: Any = None, exclude: Any = ()
) -> jobs.Request[list[Finding]]:
    played_range, clip = yield from _weighed(character, first, last, obstacles, exclude)
    return played_range.findings((yield partial(inspect, clip)))


def dynamics(character: Any, first: Any, last: Any, obstacles: Any = None, exclude: Any = ()) -> jobs.Request[Dynamics]:
    return (yield from _dynamics(*(yield from _weighed(character, first, last, obstacles, exclude))))


def check_with_balance(character: Any, first: Any, last: Any) -> jobs.Request[tuple[list[Finding], Dynamics | None]]:
    """From one capture: the findings, and the dynamics if one of those is of the balance."""
    played_range, clip = yield from _weighed(character, first, last, None, ())
    found = played_range.findings((yield partial(inspect, clip)))
    is_off_balance = any(finding.kind == BALANCE for finding in found)
    return found, (yield from _dynamics(played_range, clip)) if is_off_balance else None


def _dynamics(played_range: CapturedRange, clip: MotionInScene) -> jobs.Request[Dynamics]:
    bearing, rig = DynamicsCheck(clip, (yield lambda _: soles_of(clip))), played_range.rig
    torques = rotations.rotate(
        rotations.nearest_rotation(rotations.affine_inverse(rig.to_plan)), (yield lambda _: bearing.torques)
    )
    # The root has no joint, and where two joints are read from one bone the first is its own.
    bones = {rig.names[bone]: joint for joint, bone in list(enumerate(rig.source_bones[: torques.shape[1]]))[::-1]}
    return Dynamics(
        range(played_range.first, played_range.first + len(clip.frames)),
        np.array(bearing.wrenches.masses),
        rig.to_world(bearing.wrenches.centres),
        rig.to_world(bearing.points),
        rig.to_world(bearing.outlines),
        {bone: torques[:, joint] for bone, joint in reversed(bones.items()) if joint},
    )


def _weighed(
    character: Any, first: Any, last: Any, obstacles: Any, exclude: Any
) -> jobs.Request[tuple[CapturedRange, MotionInScene]]:
    armature = lookup.character(character)
    played_range = CapturedRange.of(armature, selection_for(armature, obstacles, exclude), *frame_range(first, last))
    yield jobs.load_kernels
    with timeline.visiting(played_range.first, armature):
        burden = burden_of(armature, played_range.rig, played_range.first, played_range.frames)
    return played_range, replace((yield played_range.in_scene), burden=burden)


def _intended(rig: Rig, marks: list[Finding], start: int) -> Iterator[IntendedContact | Pin]:
    """A contact that is intended is no fault, and what makes it is held as it is."""
    skeleton = rig.figure.skeleton
    limbs = limbs_of(skeleton)
    for mark in marks:
        names = [mark.bone, *[str(mark.obstacle)] * (mark.kind == "self_penetration")]
        if not set(names) <= set(rig.names):
            continue
        joints = [skeleton.without_digits[max(rig.riders[rig.index[name]], 0)] for name in names]
        first, last = mark.frames[0] - start, mark.frames[-1] - start
        if mark.kind in intended_contacts.CONTACTS:
            other = limbs == limbs[joints[1]] if len(joints) > 1 else str(mark.obstacle)
            yield IntendedContact(first, last, limbs == limbs[joints[0]], other)
        if mark.kind in intended_contacts.CONTACTS or (mark.kind == "foot_slide" and joints[0] in FEET):
            movable = [
                joint for joint in joints if "." in limbs[joint]
            ] or joints  # a hand on a hip leaves the hip free
            yield from (Pin(int(joint), first, last) for joint in movable)


def _held(armature: Any, rig: Rig, start: int, end: int) -> Iterator[HeldProp]:
    """Yield each prop that a character holds between two frames, as it plays. May leave the scene on another frame."""
    for hold in holds.of(armature):
        first, last = max(hold.grasp, start), int(min(hold.release, end))
        if first <= last and not hold.is_rider:
            try:
                timeline.go_to(hold.grasp)
                taken, pose = props.read_prop(hold.prop, rig, hold), playback.frames_now(armature, rig)
                timeline.go_to(first)
                prop = props.read_prop(hold.prop, rig, hold)
            except PlanError:  # it has been hidden since, or scaled away
                continue
            path = rotations.compose(props.moves_of(hold.prop, rig, first, last - first + 1), prop.frame)
            load = taken.held_by({side: pose[rig.figure.skeleton.index[f"hand.{side}"]] for side in hold.sides})
            is_edited = any(takes.unseal(records.active(obj)).edited for obj in holds.keyed(hold.prop))
            names = [part.name for part in hold.parts]
            yield HeldProp(prop, load.offsets, first - start, path, names, hold.is_shared, is_edited)


def _handled(armature: Any, rig: Rig, start: int, end: int) -> Iterator[IntendedContact | Pin]:
    """Yield what keeps a hand on its prop, which has keys of its own, and lets the two touch."""
    skeleton, spare = rig.figure.skeleton, HANDLING / timeline.interval()
    for hold in holds.of(armature):
        hands = [skeleton.index[f"hand.{side}"] for side in hold.sides]
        first, last = hold.grasp - start, int(min(hold.release, end + spare + 1)) - start
        joints = np.isin(skeleton.without_digits, hands)
        yield from (IntendedContact(first - spare, last + spare, joints, part.name) for part in holds.parts(hold.prop))
        yield from (Pin(hand, first - round(spare / 2), last + round(spare / 2), True) for hand in hands)
