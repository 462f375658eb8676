"""Simplify Keys: replace a take's key on every frame by a few Bézier keys."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ...planners.body.stance import FEET
from ...planners.errors import PlanError
from ...planners.geometry.rotations import length
from ...planners.locomotion.synthesis import verify_as_walked
from ...planners.manipulation.planning_scene import verify_as_played
from ...shots.edits import Simplify
from ...shots.option_types import Thing
from .. import jobs
from ..animation import timeline
from ..keying import key_reduction, takes
from ..keying.keyed_bones import KeyedBones
from ..results import Take
from ..scene import playback
from ..scene.capture import capture, selection_for
from ..scene.rig import read_rig
from ..stored import holds, lookup, records
from .context import in_world_terms

# Shares of the tolerance that each curve is given in turn. Errors add up along a limb, and keys may collide.
SHARES = (0.6, 0.35, 0.15, 0.05)  # (tuned)
SLIDE = 0.002  # metres in an adult by which a foot may move (tuned)
STANDING = 0.5  # m/s in an adult under which an ankle is taken to be on the ground (tuned)


def simplify(character: Thing, options: Simplify) -> jobs.Request[Take]:
    """Reduce a take's keys, a little less each time, until what Blender plays of them passes verification."""
    armature, tolerance = lookup.character(character), options.tolerance
    lookup.require_posable(armature)
    take, selection = takes.require_own(armature), selection_for(armature, options.obstacles, options.exclude)
    record = takes.record_with_edits(take)
    motions = [motion for motion in record.motions if motion.kind != records.OWN_KEYS]
    if not motions:
        raise lookup.bad(f"The take of '{armature.name}' has only your own keys. Plan some motion first.")
    walks = {motion.start for motion in motions if motion.kind in (records.WALK, records.CLIP)}
    spans = [span for m in motions for span in ((m.start, m.end), (m.end, m.until)) if span[0] < span[1]]
    # A hand must play just as it did, or what it holds would slip, and its fingers would go into what it takes.
    held = holds.of(armature)
    spans = [span for span in spans if not any(h.grasp <= span[1] and h.release > span[0] for h in held)]
    if not spans:
        raise lookup.bad("All of the planned motion handles props, which need their keys on every frame.")
    stretches = []
    for first, last in spans:
        frames = np.arange(first, last + 0.25, 0.5)
        with timeline.visiting(first, armature):
            planned = playback.joint_frames(armature, read_rig(armature), frames)
            timeline.refresh(first)
            captured = capture(armature, selection, last - first, planned)
        yield jobs.load_kernels
        scene = yield captured.planning_scene
        stretches.append((replace(scene, interval=scene.interval / 2), frames, planned))

    rig, refusal = captured.rig, None
    with timeline.visiting(spans[0][0], armature) as snapshot, ExitStack() as rollback:
        found = key_reduction.curve_groups(armature, KeyedBones.of(armature, rig))
        rollback.callback(take.update_tag)
        for item in found:
            rollback.callback(item.restore)
        for share in SHARES:
            for item in found:
                item.simplify(spans, share * tolerance)
            take.update_tag()
            try:
                for scene, frames, planned in stretches:
                    played = playback.joint_frames(armature, rig, frames)
                    drift = length(played[..., 3] - planned[..., 3])
                    size, travel = rig.humanoid.skeleton.size, length(np.gradient(planned[..., 3][:, FEET], axis=0))
                    stands = travel < STANDING * size * scene.interval
                    if drift.max() > tolerance or drift[:, FEET][stands].max(initial=0) > SLIDE * size:
                        raise PlanError("no_route", f"A joint strays by {1e3 * drift.max():.1f} mm.")
                    if frames[0] in walks:
                        verify_as_walked(scene, played, "Plan that walk again.")
                    else:
                        verify_as_played(scene, planned, played, "Plan that motion again.")
            except PlanError as failure:
                refusal = failure
            else:
                rollback.pop_all()
                takes.save_written(take, record)
                snapshot.release(armature)
                return Take(motions[0].start, motions[-1].end, take, {armature.name: take})
    assert refusal is not None
    with in_world_terms(rig):
        raise PlanError(refusal.status, f"The keys cannot be simplified. {refusal}", refusal.where)
