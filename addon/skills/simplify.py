"""Simplify Keys: replace a take's key on every frame by a few Bézier keys, on frames that mean something."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
from bpy.types import Object
from scipy.ndimage import binary_dilation

from ...planners.arrays import Bools, Floats
from ...planners.errors import PlanError
from ...planners.geometry.rotations import length
from ...planners.motion.drift import DriftLimits, HeldSpan
from ...planners.motion.key_poses import key_poses
from ...shots.edits import Simplify
from ...shots.option_types import Thing
from .. import jobs
from ..animation import timeline
from ..keying import key_reduction, prop_keys, takes
from ..keying.key_fitting import KeyFit
from ..keying.key_reduction import CurveGroup, DenseCurve
from ..keying.keyed_bones import KeyedBones
from ..keying.transaction import Transaction, transaction
from ..results import Take
from ..scene import playback
from ..scene.capture import selection_for
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import Rig, read_rig
from ..stored import holds, lookup, records
from ..stored.holds import Hold
from ..stored.motion_records import MotionRecord
from .context import in_world_terms
from .simplify_stages import Stage, events_of, stages_of

CLOSER_FITS = 8  # times that the curves are fitted closer, before frames that are still off keep their keys (tuned)
LAST_RESORTS = 8  # times that frames may keep their keys, each time four times as far from a fault (tuned)
NEAR_HIT = 0.08  # metres in an adult beyond the joint nearest to a collision, within which joints are suspected (tuned)
OVER_LIMIT = 2.0  # the share of its limit by which a suspected joint is taken to stray (tuned)


@dataclass(eq=False)
class _Run:
    """Planned motions that follow each other without a gap. It has a moment on each frame, and one between two."""

    rig: Rig
    fit: KeyFit
    limits: DriftLimits
    stages: list[Stage]
    played: Floats  # (moments, joints, 3, 4), as the present keys play

    def play(self, armature: Object, changed: Bools) -> None:
        """Find how the character now plays the steps between two frames that have changed."""
        moments = np.flatnonzero(binary_dilation(np.insert(changed, np.arange(len(changed) + 1), False)))
        if len(moments):
            self.played[moments] = playback.joint_frames(armature, self.rig, self.fit.frames[0] + moments / 2)
        for stage in self.stages:
            stage.is_verified &= not changed[stage.first : stage.last].any()

    def corrected(self, attempt: int) -> jobs.Request[bool]:
        """Verify what plays, and have the next fit be closer wherever it fails. Tell whether anything did."""
        limits, skeleton = self.limits, self.limits.skeleton
        shares = limits.shares(self.played)
        faults: list[tuple[Floats, list[int] | None]] = [(shares, None)]
        for grip in (grip for grip in limits.grips if len(grip.hands) > 1):
            slips = np.outer(limits.slips(self.played, grip), np.isin(np.arange(len(skeleton.names)), grip.hands))
            faults.append((slips, list(range(skeleton.index["head"] + 1, len(skeleton.names)))))
        is_off = np.any([(own > 1).any(axis=1) for own, _ in faults], axis=0)
        for stage in self.stages:
            if stage.is_verified or is_off[stage.first : stage.last + 1].any():
                continue
            hit = yield partial(stage.collision, limits.planned, self.played)
            stage.is_verified = hit is None
            if hit and (own := (yield partial(stage.collision, limits.planned, limits.planned))):
                with in_world_terms(self.rig):
                    raise PlanError(own.status, f"The keys cannot be simplified. {own}", own.where)
            if hit:
                faults.append((OVER_LIMIT * self._suspects(stage, hit, attempt), None))
        is_off = np.any([(own > 1).any(axis=1) for own, _ in faults], axis=0)
        if attempt < CLOSER_FITS:
            for own, joints in faults:
                self.fit.tighten(own, joints)
        else:
            self.fit.keep(binary_dilation(is_off, iterations=4 ** (attempt - CLOSER_FITS)))
        return bool(is_off.any())

    def _suspects(self, stage: Stage, hit: PlanError, attempt: int) -> Bools:
        """Tell for each frame and joint whether it may have caused a collision. Later attempts suspect more."""
        suspects = np.zeros(self.played.shape[:2], bool)
        if hit.where is None:
            suspects[stage.moments] = True
        else:
            distances = length(self.played[stage.moments, :, :, 3] - hit.where)
            reach = NEAR_HIT * self.limits.skeleton.size * (1 + attempt / 2)
            suspects[stage.moments] = distances < distances.min() + reach
        return suspects[::2] | np.pad(suspects[1::2], ((0, 1), (0, 0)))


def simplify(character: Thing, options: Simplify) -> jobs.Request[Take]:
    """Reduce a take's keys, and a little less wherever what Blender plays of them fails verification."""
    armature = lookup.character(character)
    lookup.require_posable(armature)
    take, selection = takes.require_own(armature), selection_for(armature, options.obstacles, options.exclude)
    record = takes.record_with_edits(take)
    motions = [motion for motion in record.motions if motion.kind != records.OWN_KEYS and motion.start < motion.until]
    if not motions:
        raise lookup.bad(f"The take of '{armature.name}' has only your own keys. Plan some motion first.")
    yield jobs.load_kernels
    with timeline.visiting(motions[0].start, armature, anew=True):
        keyed_bones = KeyedBones.of(armature, read_rig(armature))
        groups = key_reduction.curve_groups(armature, keyed_bones, take, record)
    runs = []
    for own in _without_gaps(motions):
        runs.append((yield from _captured(armature, selection, keyed_bones, groups, own, options.tolerance)))
    runs = [run for run in runs if run.fit.bundles]
    with timeline.visiting(motions[0].start, armature) as snapshot, transaction() as changes:
        changes.rollback.callback(take.update_tag)
        for one in (one for group in groups for one in group.curves):
            changes.rollback.callback(one.restore)
        yield from _reduce(armature, runs)
        _key_props([hold for hold in holds.of(armature) if _follows(hold, keyed_bones.rig)], runs, changes)
        takes.save_written(take, record)
        snapshot.release(armature)
    first, last = motions[0].start, max(motion.end for motion in motions)
    return Take(first, last, take, {armature.name: take} | holds.actions(armature, first, last))


def _reduce(armature: Object, runs: list[_Run]) -> jobs.Request[None]:
    """Write fewer keys, again and again, until all runs pass verification."""
    for attempt in range(CLOSER_FITS + LAST_RESORTS):
        changes, parts = [], defaultdict[DenseCurve, list[tuple[Floats, Floats]]](list)
        for run in runs:
            changes.append((yield run.fit.choose))
            for one, keys in run.fit.keys().items():
                parts[one].append((run.fit.frames, keys))
        for one, own in parts.items():
            one.write(own)
        records.take_of(armature).update_tag()
        has_failed = False
        for run, changed in zip(runs, changes, strict=True):
            run.play(armature, changed)
            has_failed |= yield from run.corrected(attempt)
        if not has_failed:
            return
    raise PlanError(
        "no_route", f"'{armature.name}' does not play the same keys the same way twice, so none were removed."
    )


def _without_gaps(motions: list[MotionRecord]) -> list[list[MotionRecord]]:
    """Split motions, which are in the order of their starts, wherever there is a gap between them."""
    found: list[list[MotionRecord]] = []
    for motion in motions:
        if not found or motion.start > max(other.until for other in found[-1]):
            found.append([])
        found[-1].append(motion)
    return found


def _captured(
    armature: Object,
    selection: ObstacleSelection,
    keyed_bones: KeyedBones,
    groups: list[CurveGroup],
    motions: list[MotionRecord],
    tolerance: float,
) -> jobs.Request[_Run]:
    """Capture motions that follow each other, with the scene of each of their stages."""
    first, last, rig = motions[0].start, max(motion.until for motion in motions), keyed_bones.rig
    skeleton, interval = rig.humanoid.skeleton, timeline.interval()
    events = events_of(motions)
    footfalls = [step[3] for m in motions for step in m.steps or () if m.start <= step[3] <= m.end]
    grips = [
        HeldSpan(_hands(hold, rig), hold.grasp - first, hold.release - first, _follows(hold, rig))
        for hold in holds.of(armature)
        if not hold.is_rider
    ]
    with timeline.visiting(first, armature):
        planned = playback.joint_frames(armature, rig, np.arange(first, last + 0.25, 0.5))
        limits = DriftLimits.of(skeleton, planned, interval, tolerance, grips)
        poses = key_poses(skeleton, planned[::2], interval, *([f - first for f in own] for own in (events, footfalls)))
        fit = KeyFit.of(armature, keyed_bones, groups, np.arange(first, last + 1.0), limits, poses)
    stages = (yield from stages_of(armature, selection, motions, skeleton, planned)) if fit.bundles else []
    return _Run(rig, fit, limits, stages, planned.copy())


def _hands(hold: Hold, rig: Rig) -> tuple[int, ...]:
    return tuple(rig.humanoid.skeleton.index[f"hand.{side}"] for side in hold.sides)


def _follows(hold: Hold, rig: Rig) -> bool:
    """Tell whether a prop may be keyed anew. Not so if it slides, if others carry it, or if the user has keyed it."""
    keyed = [obj for prop in (hold.prop, *(hold.riders or ())) for obj in holds.keyed(prop)]
    edits = [run for obj in keyed for run in takes.record_with_edits(records.take_of(obj)).edits]
    is_edited = any(first <= hold.release and last >= hold.grasp for first, last in edits)
    is_stiff = set(_hands(hold, rig)) & set(rig.humanoid.skeleton.stiff_joints)
    return not (hold.is_shared or hold.record.slides or is_edited or is_stiff)


def _key_props(held: list[Hold], runs: list[_Run], changes: Transaction) -> None:
    """Key the props of some holds over some runs, so that they follow the hands as those now play."""
    for run in runs:
        first, last = int(run.fit.frames[0]), int(run.fit.frames[-1])
        for hold in (hold for hold in held if hold.grasp < last and hold.release > first):
            prop_keys.follow(hold, run.rig, first, run.played[::2], True, changes)
