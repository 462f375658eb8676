"""The request to repair animation."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.body.roles import LIMBS
from ...planners.editing.collision_fixer import CollisionFixer, with_props_cleared
from ...planners.editing.foot_locking import lock_feet as locked
from ...planners.editing.held_props import HeldProp, regripped
from ...planners.editing.inspection import inspect
from ...planners.editing.motion_in_scene import FOOT_SLIDE, LOST_GRIP, Fault, MotionInScene, runs
from ...planners.progress import Progress
from .. import jobs
from ..animation import timeline
from ..keying import comparing, patching, prop_keys, writer
from ..keying.keys import KeyedBones
from ..keying.transaction import transaction
from ..results import Finding, Take
from ..scene import playback
from ..scene.carried_mass import burden_of
from ..stored import holds, intended_contacts, lookup, records
from ..stored.holds import Hold
from ..stored.motion_records import MotionRecord
from .check import CapturedRange, frame_range
from .context import RequestContext

EDGE = 0.3  # seconds from an end of the range, within which a collision may leave no time to blend
HAND_MOVED = 1e-4  # metres or radians by which a hand must change for its prop to be keyed anew
UNCHANGED = "Nothing was found that Repair can put right, so the animation was left as it is."
LEFT = "{} could not be repaired{}: {}."
JUMPS = "A fault lay at the {} of the range, so the pose jumps there, on frame {}. Repair a wider range to blend it."
BY_HAND = "Repair leaves pops and joint limits to you. There are {}: Check lists them."
SLIDING = "The feet slide. Lock Feet plants them."


def repair(
    character: Any,
    first: Any,
    last: Any,
    *,
    lock_feet: Any = False,
    limbs: Any = None,
    seed: Any = 0,
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[tuple[Take, list[Finding]]]:
    """Gives all that the animation still has too, of whatever kind."""
    (first, last), limbs = frame_range(first, last), _limbs(limbs, bool(lock_feet))
    order = RequestContext.of(records.REPAIR, character, first, seed, "auto", obstacles, exclude)
    armature, scene = order.armature, bpy.context.scene
    patching.require_under_take(armature, first, last)
    review, keyed = CapturedRange.of(armature, order.selection, first, last), patching.keyed_range(armature)
    played, skeleton = review.held, review.rig.figure.skeleton
    if not any(mark.kind == LOST_GRIP for mark in review.marks):
        review = replace(review, held=tuple(regripped(skeleton, review.frames, one) for one in played))
    unseen = first <= max(scene.frame_start, keyed[0]), last >= min(scene.frame_end, keyed[1])
    yield jobs.load_kernels
    clip = yield review.clip
    frames = yield partial(_mended, clip, bool(lock_feet), limbs, unseen, order.seed)
    is_changed, messages = (frames != clip.frames).any(axis=(1, 2, 3)), []
    with timeline.visiting(first, armature):
        clip = replace(clip, burden=burden_of(armature, review.rig, first, review.frames))
    faults = yield partial(inspect, replace(clip, frames=frames))
    carried = _to_key_anew(armature, review, played, frames)
    if is_changed.any() or carried:
        with timeline.visiting(first, armature) as snapshot:
            note = MotionRecord(order.kind, first, last, paths=[])
            with transaction() as changes, comparing.remembering(armature, [hold for hold, _ in carried], changes):
                if is_changed.any():
                    handles = KeyedBones.of(armature, review.rig)
                    pieces = patching.patches(armature, handles, first, clip.frames, frames, last >= keyed[1])
                    writer.patch(armature, pieces, note, changes)
                planned = frames.copy()
                if is_changed.any() and playback.is_constrained(armature):  # it plays a little off the plan
                    frames[is_changed] = playback.joint_frames(armature, review.rig, first + np.flatnonzero(is_changed))
                    faults = inspect(replace(clip, frames=frames), Progress())
                for hold, keys in carried:  # as the writer does, a prop in two hands goes by the plan
                    own = (planned if len(hold.sides) > 1 else frames)[keys]
                    prop_keys.follow(hold, review.rig, first + keys.start, own, True, changes)
            snapshot.release(armature)
    findings = review.findings(faults)
    mendable = (*intended_contacts.CONTACTS, LOST_GRIP, *[FOOT_SLIDE] * bool(lock_feet))
    unresolved = tuple(one for one in findings if one.kind in mendable)
    for word, key, frame, is_unseen in zip(("start", "end"), (0, -1), (first, last), unseen, strict=True):
        messages += [JUMPS.format(word, frame)] * bool(is_changed[key] and not is_unseen)
    messages = [
        *_told(findings, unresolved, bool(lock_feet)),
        *messages,
        *[UNCHANGED] * (not (is_changed.any() or carried)),
    ]
    return replace(order.take(last, review.rig, *messages), unresolved=unresolved), findings


def _limbs(value: Any, locks_feet: bool) -> list[str]:
    limbs = [lookup.choice(limb, "limbs", LIMBS) for limb in lookup.one_or_several(LIMBS if value is None else value)]
    if not limbs:
        raise lookup.bad(f"No limb may be moved. Choose some of {', '.join(LIMBS)}.")
    if locks_feet and not {"leg.L", "leg.R"} <= set(limbs):
        raise lookup.bad("Lock Feet moves both legs. Add them to the limbs, or switch it off.")
    return list(dict.fromkeys(limbs))


def _mended(
    clip: MotionInScene, locks_feet: bool, limbs: list[str], unseen: tuple[bool, bool], seed: int, progress: Progress
) -> Floats:
    """An end at which a jump would be seen is only changed if there is no other way."""

    def is_at_an_end(fault: Fault) -> bool:
        return min(fault.first, clip.last - fault.last) < clip.keys_in(EDGE)

    if locks_feet:
        progress.enter("Planting the feet", 0.15)
        clip = replace(clip, frames=locked(clip, unseen, progress))
    frames, left = CollisionFixer(clip, seed, progress, limbs, unseen).run()
    if not all(unseen) and any(map(is_at_an_end, left)):
        again = CollisionFixer(replace(clip, frames=frames), seed, progress, limbs, (True, True), is_at_an_end)
        frames = again.run()[0]
    return with_props_cleared(replace(clip, frames=frames), left, limbs, seed, progress)


def _to_key_anew(
    armature: Any, review: CapturedRange, played: tuple[HeldProp, ...], frames: Floats
) -> list[tuple[Hold, slice]]:
    """Return each hold whose hand or prop a repair has moved, with the keys from just before that to just after it."""
    found = []
    for before, held in zip(played, review.held, strict=True):
        hand, keys = review.rig.figure.skeleton.index[f"hand.{held.sides[0]}"], slice(held.first, held.last + 1)
        has_moved = np.abs(frames[keys, hand] - review.frames[keys, hand]).max(axis=(1, 2)) > HAND_MOVED
        has_moved |= (held.path != before.path).any(axis=(1, 2))
        for first, last in runs(has_moved[1:-1], patching.JOINED):
            hold = next(one for one in holds.at(armature, review.first + held.first) if one.prop.name == held.prop.name)
            found.append((hold, slice(held.first + first, held.first + last + 3)))
    return found


def _told(findings: list[Finding], unresolved: tuple[Finding, ...], locks_feet: bool) -> list[str]:
    kinds, messages = Counter(finding.kind for finding in findings), []
    if unresolved:
        worst, count = max(unresolved, key=lambda finding: finding.amount), len(unresolved)
        messages.append(
            LEFT.format("One fault" if count == 1 else f"{count} faults", ". The worst" * (count > 1), worst)
        )
    messages += [SLIDING] * bool(kinds[FOOT_SLIDE] and not locks_feet)
    others = kinds["pop"] + kinds["joint_limit"]
    return messages + [BY_HAND.format(others)] * bool(others)
