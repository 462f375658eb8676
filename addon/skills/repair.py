"""Repair: take the collisions out of animation, by the least offsets."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Bools, Floats, runs
from ...planners.body.roles import LIMBS
from ...planners.editing.collision_fixer import CollisionFixer, with_props_cleared
from ...planners.editing.foot_locking import lock_feet as locked
from ...planners.editing.held_props import HeldProp, regripped
from ...planners.editing.inspection import inspect
from ...planners.editing.motion_in_scene import FOOT_SLIDE, LOST_GRIP, Fault, MotionInScene
from ...planners.progress import Progress
from ...shots.edits import Repair
from ...shots.option_types import Thing
from .. import jobs
from ..animation import timeline
from ..keying import comparing, patching, prop_keys, writer
from ..keying.keyed_bones import KeyedBones
from ..keying.transaction import transaction
from ..results import Finding, Take
from ..scene import playback
from ..scene.carried_mass import carried_inertia
from ..stored import holds, intended_contacts, lookup
from ..stored.holds import Hold
from ..stored.motion_records import MotionRecord
from .captured_range import CapturedRange, frame_range
from .context import RequestContext

EDGE = 0.3  # seconds from an end of the range, within which a collision may leave no time to blend (tuned)
HAND_MOVED = 1e-4  # metres or radians by which a hand must change for its prop to be keyed anew (tuned)
UNCHANGED = "Nothing was found that Repair can put right, so the animation was left as it is."
LEFT = "{} could not be repaired{}: {}."
JUMPS = "A fault lay at the {} of the range, so the pose jumps there, on frame {}. Repair a wider range to blend it."
BY_HAND = "Repair leaves pops and joint limits to you. There are {}: Check lists them."
SLIDING = "The feet slide. Lock Feet plants them."


@dataclass(frozen=True, eq=False)
class RepairPlan:
    """The offsets that take the faults out of some frames. Unlike a `Plan`, writing it also gives what is left."""

    context: RequestContext
    options: Repair
    played: CapturedRange
    given: MotionInScene
    frames: Floats  # what the given ones are changed to
    faults: list[Fault]  # that those still have
    carried: list[tuple[Hold, slice]]  # the props to key anew, each over some keys
    is_open: tuple[bool, bool]  # for each end of the range: nothing plays beyond it, so a jump there is not seen
    holds_last_pose: bool  # the range ends with the animation

    @property
    def is_changed(self) -> Bools:
        return np.asarray((self.frames != self.given.frames).any(axis=(1, 2, 3)))

    def write(self) -> tuple[Take, list[Finding]]:
        """Key what has changed, and return the take with all that the animation still has, of whatever kind."""
        options, has_work = self.options, bool(self.is_changed.any() or self.carried)
        faults, from_keying = self._keyed() if has_work else (self.faults, [])
        findings = self.played.findings(faults)
        repairable = (*intended_contacts.CONTACTS, LOST_GRIP, *([FOOT_SLIDE] if options.lock_feet else ()))
        unresolved = tuple(finding for finding in findings if finding.kind in repairable)
        messages = _told(findings, unresolved, options.lock_feet) + from_keying
        for word, key, frame in (("start", 0, options.frame_start), ("end", -1, options.frame_end)):
            if self.is_changed[key] and not self.is_open[key]:
                messages.append(JUMPS.format(word, frame))
        take = self.context.take(options.frame_end, self.played.rig, *messages, *([] if has_work else [UNCHANGED]))
        return replace(take, unresolved=unresolved), findings

    def _keyed(self) -> tuple[list[Fault], list[str]]:
        """Write the keys, and return the faults that they have as Blender plays them, and messages for the user."""
        armature, rig, first, is_changed = self.context.armature, self.played.rig, self.context.start, self.is_changed
        faults, as_played, messages = self.faults, self.frames.copy(), list[str]()
        with timeline.visiting(first, armature) as snapshot:
            with (
                transaction() as changes,
                comparing.keeping_state_before(armature, [hold for hold, _ in self.carried], changes),
            ):
                if is_changed.any():
                    bones, record = (
                        KeyedBones.of(armature, rig),
                        MotionRecord(Repair.kind, first, self.options.frame_end, paths=[]),
                    )
                    patches = patching.patches(
                        armature, bones, first, self.given.frames, self.frames, self.holds_last_pose
                    )
                    messages = writer.patch(armature, patches, record, changes)
                if is_changed.any() and playback.is_constrained(armature):  # it plays a little off the plan
                    as_played[is_changed] = playback.joint_frames(armature, rig, first + np.flatnonzero(is_changed))
                    faults = inspect(replace(self.given, frames=as_played), Progress())
                for hold, keys in self.carried:  # as the writer does, a prop in two hands goes by the plan
                    own = (self.frames if len(hold.sides) > 1 else as_played)[keys]
                    prop_keys.follow(hold, rig, first + keys.start, own, True, changes)
            snapshot.release(armature)
        return faults, messages


def repair(character: Thing, options: Repair) -> jobs.Request[tuple[Take, list[Finding]]]:
    """Repair some frames, and return the take with all that the animation still has."""
    return (yield from plan(character, options)).write()


def plan(character: Thing, options: Repair) -> jobs.Request[RepairPlan]:
    """Plan a repair without changing anything."""
    (first, last), limbs = frame_range(options.frame_start, options.frame_end), _limbs(options)
    context = RequestContext.of(character, options, frame=first)
    armature, scene = context.armature, bpy.context.scene
    patching.require_under_take(armature, first, last)
    played, keyed = CapturedRange.of(armature, context.selection, first, last), patching.keyed_range(armature)
    held_as_played, skeleton = played.held, played.rig.humanoid.skeleton
    if not any(mark.kind == LOST_GRIP for mark in played.marks):
        played = replace(played, held=tuple(regripped(skeleton, played.frames, one) for one in held_as_played))
    is_open = first <= max(scene.frame_start, keyed[0]), last >= min(scene.frame_end, keyed[1])
    yield jobs.load_kernels
    given: MotionInScene = yield played.in_scene
    frames = yield partial(_mended, given, options.lock_feet, limbs, is_open, options.seed)
    with timeline.visiting(first, armature):
        given = replace(given, burden=carried_inertia(armature, played.rig, first, played.frames))
    faults = yield partial(inspect, replace(given, frames=frames))
    carried = _to_key_anew(armature, played, held_as_played, frames)
    return RepairPlan(context, options, played, given, frames, faults, carried, is_open, last >= keyed[1])


def _limbs(options: Repair) -> list[str]:
    """Return the limbs that may move, and refuse a choice with which nothing could be done."""
    if not (limbs := list(options.limbs or ())):
        raise lookup.bad(f"No limb may be moved. Choose some of {', '.join(LIMBS)}.")
    if options.lock_feet and not {"leg.L", "leg.R"} <= set(limbs):
        raise lookup.bad("Lock Feet moves both legs. Add them to the limbs, or switch it off.")
    return limbs


def _mended(
    motion: MotionInScene, locks_feet: bool, limbs: list[str], is_open: tuple[bool, bool], seed: int, progress: Progress
) -> Floats:
    """Return the repaired frames. An end at which a jump would be seen is only changed if there is no other way."""

    def is_at_an_end(fault: Fault) -> bool:
        return min(fault.first, motion.last - fault.last) < motion.keys_in(EDGE)

    if locks_feet:
        progress.enter("Planting the feet", 0.15)
        motion = replace(motion, frames=locked(motion, is_open, progress))
    frames, left = CollisionFixer(motion, seed, progress, limbs, is_open).run()
    if not all(is_open) and any(map(is_at_an_end, left)):
        again = CollisionFixer(replace(motion, frames=frames), seed, progress, limbs, (True, True), is_at_an_end)
        frames = again.run()[0]
    return with_props_cleared(replace(motion, frames=frames), left, limbs, seed, progress)


def _to_key_anew(
    armature: Object, captured: CapturedRange, played: tuple[HeldProp, ...], frames: Floats
) -> list[tuple[Hold, slice]]:
    """Return each hold whose hand or prop a repair has moved, with the keys from just before that to just after it."""
    found = []
    for before, held in zip(played, captured.held, strict=True):
        hand, keys = captured.rig.humanoid.skeleton.index[f"hand.{held.sides[0]}"], slice(held.first, held.last + 1)
        has_moved = np.abs(frames[keys, hand] - captured.frames[keys, hand]).max(axis=(1, 2)) > HAND_MOVED
        has_moved |= (held.path != before.path).any(axis=(1, 2))
        for first, last in runs(has_moved[1:-1], patching.MAX_GAP_IN_PATCH):
            hold = next(
                one for one in holds.at(armature, captured.first + held.first) if one.prop.name == held.prop.name
            )
            found.append((hold, slice(held.first + first, held.first + last + 3)))
    return found


def _told(findings: list[Finding], unresolved: tuple[Finding, ...], locks_feet: bool) -> list[str]:
    kinds, messages = Counter(finding.kind for finding in findings), []
    if unresolved:
        worst, count = max(unresolved, key=lambda finding: finding.amount), len(unresolved)
        messages.append(
            LEFT.format("One fault" if count == 1 else f"{count} faults", ". The worst" * (count > 1), worst)
        )
    if kinds[FOOT_SLIDE] and not locks_feet:
        messages.append(SLIDING)
    if others := kinds["pop"] + kinds["joint_limit"]:
        messages.append(BY_HAND.format(others))
    return messages
