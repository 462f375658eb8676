"""Blend a character from the end of its planned motion into the user's own keys, and let those play on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Bools, Floats
from ...planners.between import rejoin
from ...planners.body.roles import SIDES
from ...planners.body.skeleton import Skeleton
from ...planners.body.space import BodySpace
from ...planners.editing.motion_in_scene import limbs_of
from ...planners.errors import FINAL, PlanError, unless_refused
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...planners.motion.motion import Motion
from ...planners.motion.timing import minimum_jerk
from ...planners.motion.verify import first_collision
from ...planners.progress import Progress
from .. import jobs
from ..animation import curves, cycles, timeline
from ..keying import playback_check, prop_keys, realigning, takes, travel, writer
from ..keying.keyed_bones import STILL, TRAVEL, KeyedBones
from ..keying.keys import BonePoses
from ..keying.sources import KeySource
from ..keying.transaction import Transaction, transaction
from ..scene import playback
from ..scene.capture import Capture, capture
from ..scene.rig import Rig, evaluated, read_constraint_offsets, read_pose
from ..skills.context import RequestContext, in_world_terms
from ..stored import holds, records

BLEND_TIMES = (1.3, 2.6)  # seconds allowed for a blend, tried in turn (tuned)
LATER_TIMES = (0.7, 1.5, 3.0)  # seconds after the longest blend at which a pose is sought, if none leads there (tuned)
# Seconds that are tried first, where a longer blend would cover the user's keys or delay them (tuned).
QUICK_BLEND_TIMES = (0.25, 0.6, 0.9)
# The user's keys are delayed if less than this share of the movement into their first key would be left (tuned).
MIN_LEAD_IN = 0.6
CONTACT_WINDOW = 0.5  # seconds before and after a frame within which a walk or a hop has a foot on the ground (tuned)
SAME_FLOOR = 0.008  # metres in an adult by which the heights of two soles on the same floor may differ (tuned)
LOWER_BODY = ("hips", "leg.L", "leg.R")


@dataclass(frozen=True)
class ResumePoint:
    """The frame on which the user's keys play again after a planned motion, and how they were joined to it."""

    frame: int
    shift: int  # the number of frames by which the keys are delayed
    is_realigned: bool = False  # whether they were moved to go on from where our motion ends
    is_verified: bool = True  # whether the blend into them was checked for collisions
    last: int = 0  # the frame of their last key


def blend_into(context: RequestContext, source: KeySource, shift: int, first: int | None) -> jobs.Request[ResumePoint]:
    """Key a blend from the context's start into some of the user's keys, and then those keys.

    They are delayed by `shift` frames. `first` is the first protected frame of a passage, or None. If the blend
    cannot end before that frame plays, the keys are delayed further.
    """
    resume_points = list(_resume_points(context.start, source, shift, first))
    try:
        return (yield from _blend_at_any(context, source, resume_points))
    except PlanError as error:
        if error.status in FINAL or first is not None:
            raise
        refusal = error
    # The pose there may be one that nothing leads into, so hold on until their animation has moved on from it.
    for seconds in LATER_TIMES:
        later = ResumePoint(resume_points[-1].frame + round(seconds / timeline.interval()), shift)
        if later.frame <= source.span[1] + shift:
            with unless_refused():
                return (yield from _blend_at_any(context, source, [later]))
    raise refusal


def _blend_at_any(
    context: RequestContext, source: KeySource, resume_points: list[ResumePoint]
) -> jobs.Request[ResumePoint]:
    """Key the blend into the first of some resume points that one is found for, and return that point."""
    armature = context.armature
    with timeline.visiting(context.start, armature, anew=True):
        last_frame = max(resume_point.frame for resume_point in resume_points)
        captured = capture(armature, context.selection, last_frame - context.start)
    captured = replace(captured, previous=None, at_rest=False)
    yield jobs.load_kernels
    for resume_point in resume_points:
        blend = _Blend(context, captured, source, resume_point)
        try:
            with in_world_terms(captured.rig):
                if (found := (yield from blend.write(resume_point is resume_points[-1]))) is not None:
                    return found
        except PlanError as refusal:
            if refusal.status in FINAL or resume_point is resume_points[-1]:
                raise
    raise AssertionError("The last blend has keys, so it is written or refused.")


def _resume_points(start: int, source: KeySource, shift: int, first: int | None) -> Iterator[ResumePoint]:
    """Yield the points at which to try resuming the user's keys, the best first.

    The blend covers none of the user's movement if that can be helped.
    """
    earliest = int(max(start, source.span[0] + shift))
    usual = [start + round(seconds / timeline.interval()) for seconds in BLEND_TIMES]
    quick = [start + round(seconds / timeline.interval()) for seconds in QUICK_BLEND_TIMES]
    # No blend is needed if the poses are the same. Keys that end in the pose they began in must still not be skipped.
    yield ResumePoint(start, shift if first is None else max(shift, start - first))
    if first is None:
        onset = source.onset(start - shift) + shift
        frames = [int(onset), *(f for f in quick if f > onset)] if start + 1 < onset < usual[-1] else []
        yield from (ResumePoint(frame, shift) for frame in sorted({max(f, earliest) for f in (*frames, *usual)}))
        return
    if leading := curves.moving_range(source.curves_of(source.record.pose), source.span[0], first):
        lead = min(first - leading[0], usual[-1] - start)  # the length of the movement into their first key
        shift = start + lead - first if first + shift - start < MIN_LEAD_IN * lead else shift
    frames = [max(frame, int(source.span[0]) + shift) for frame in (*quick, *usual)]
    in_time = [frame for frame in (*frames, first + shift) if start + 1 < frame <= first + shift]
    yield from (ResumePoint(frame, shift) for frame in sorted(set(in_time)))
    yield from (ResumePoint(frame, frame - first) for frame in frames if frame > first + shift)
    yield ResumePoint(frames[-2], frames[-2] - int(source.span[0]))  # into the passage's very first pose


class _Blend:
    """One attempt to blend into the user's keys at one resume point."""

    def __init__(
        self, context: RequestContext, captured: Capture, source: KeySource, resume_point: ResumePoint
    ) -> None:
        """Read the user's pose at the resume point, and decide where it is to stand and which joints follow it."""
        self.context, self.captured, self.source, self.resume_point = context, captured, source, resume_point
        armature, rig = context.armature, captured.rig
        # The frame to blend into, as the user keyed it, with no delay.
        self.frame = int(max(resume_point.frame - resume_point.shift, source.span[0]))
        keyed_bones = KeyedBones.of(armature, rig)
        root = travel.root_of(armature, keyed_bones)
        if root is not None and rig.names[root] in source.record.pose:
            keyed_bones = replace(keyed_bones, joints={root: STILL} | keyed_bones.joints)
        self.keyed_bones, self.ours = keyed_bones, rig.frames(captured.pose)

        around = np.rint(np.linspace(-CONTACT_WINDOW, CONTACT_WINDOW, 5) / timeline.interval()) + self.frame
        with source.playing():
            frames = playback.joint_frames(armature, rig, np.array([self.frame, self.frame + 1, *around], float))
            timeline.refresh(self.frame)
            self.pose, self.constraint_offsets = (
                read_pose(armature),
                read_constraint_offsets(armature, keyed_bones.bones),
            )
            self.placement = rig.to_plan @ np.array(evaluated(armature).matrix_world, float)
        skeleton = rig.humanoid.skeleton
        own = Motion(frames[:2], skeleton.parents, captured.interval)
        rise = rejoin.sole_height(self.ours, skeleton) - rejoin.sole_height(frames, skeleton)
        self.move = rejoin.stance_move(self.ours, own, rise * (abs(rise) > SAME_FLOOR * skeleton.size), skeleton.size)
        is_protected = source.passage is not None and source.passage.first is not None
        # The user's keys stay where they are if nothing has travelled and a step gets there. Otherwise they are moved.
        stays = not (is_protected or source.record.has_travelled)
        if stays and rejoin.is_a_step_away(self.move, frames[0], skeleton.size):
            self.move, self.is_realigned = np.eye(4)[:3], False
        else:
            self.is_realigned = True
        self.kept = self._kept()
        realigned = replace(own, frames=rotations.compose(self.move, own.frames))
        self.theirs = rejoin.with_kept(self.ours, realigned, self.kept)

    def write(self, is_last: bool) -> jobs.Request[ResumePoint | None]:
        """Key the blend and the user's keys after it. Return None if a blend is needed and has been given no time."""
        context, rig, steps = self.context, self.captured.rig, self.resume_point.frame - self.context.start
        if not steps and not rejoin.is_same(self.ours, self.theirs[0], rig.humanoid.skeleton.size):
            return None
        if steps:
            planning_scene = yield self.captured.planning_scene
            motion, space = yield partial(rejoin.plan_rejoin, planning_scene, self.theirs, steps, is_last, context.seed)
        with timeline.visiting(context.start, context.armature) as snapshot:
            with transaction() as changes:
                if steps:
                    timeline.refresh(context.start)
                    poses = travel.carrying_pinned_bones(context.armature, self._poses(motion))
                    verify = partial(_verify, space, self.captured.world, motion, poses)
                    writer.write(context.armature, poses, context.start, [], verify, changes)
                last = self._key_later_keys(changes)
            snapshot.release(context.armature)
        return replace(
            self.resume_point, is_realigned=self.is_realigned, is_verified=not steps or space is not None, last=last
        )

    def _names(self, joints: Bools) -> list[str]:
        """Return the names of the keyed bones that move with some joints. Those above the body go with the hips."""
        names = self.captured.rig.names
        found = [names[bone] for bone, joint in self.keyed_bones.joints.items() if joints[max(joint, 0)]]
        return [*found, records.OBJECT] if joints[0] and records.OBJECT in self.source.record.pose else found

    def _kept(self) -> Bools:
        """Tell which joints stay as our motion left them, and so do not follow the user's keys.

        Those are the limbs that the user has neither keyed nor posed, and the fingers or arms that hold a prop.
        """
        skeleton, source = self.captured.rig.humanoid.skeleton, self.source
        limbs, kept = limbs_of(skeleton), np.zeros(len(skeleton.names), bool)
        for group in (LOWER_BODY, ["spine"], ["head"], ["arm.L"], ["arm.R"]) if self.is_realigned else ():
            names = self._names(joints := np.isin(limbs, group))
            is_posed = not source.passage and not all(takes.is_rest(name, source.record.pose) for name in names)
            kept |= joints & (not is_posed and not source.animates(names, -math.inf))
        for _, sides in self.captured.held:
            for side in (side for side in SIDES if side in sides):
                arm, hand = limbs == f"arm.{side}", skeleton.index[f"hand.{side}"]
                digits = (skeleton.without_digits == hand) & (np.arange(len(kept)) != hand)
                is_free = len(sides) == 1 and source.animates(self._names(arm & ~digits), self.frame)
                kept |= digits if is_free else arm | (limbs == "spine") & (len(sides) > 1) & _are_clavicles(skeleton)
        return kept

    def _poses(self, motion: Motion) -> BonePoses:
        """Return the blend's poses. The root and the object stay where they are, unless the user's keys move them."""
        armature, rig, keyed_bones, start = (
            self.context.armature,
            self.captured.rig,
            self.keyed_bones,
            self.captured.pose,
        )
        blend, end = minimum_jerk(np.linspace(0, 1, len(motion.frames))), self.pose.copy()
        placement, moves = rotations.to_4x4(self.move) @ self.placement, partial(self.source.animates, frame=self.frame)
        above = [bone for bone, joint in sorted(keyed_bones.joints.items()) if joint == STILL]
        end[above], moved = start[above], [bone for bone in above if moves([rig.names[bone]])]
        poses = BonePoses(keyed_bones, motion.frames, start, end, blend, end_offsets=self.constraint_offsets)
        if records.OBJECT in self.source.record.pose and moves([records.OBJECT]):
            path = _path(placement @ rotations.affine_inverse(rig.placement), rig.placement[:3, 3], blend)
            poses, placement = travel.travelling(armature, poses, "object", path), rig.placement
        if not moved:
            return poses
        wanted, origin = placement @ self.pose[moved], rig.placement @ start[moved[0]]
        path = _path(wanted[0] @ rotations.affine_inverse(origin), origin[:3, 3], blend)
        end[moved] = rotations.affine_inverse(rotations.to_4x4(path[-1]) @ rig.placement) @ wanted
        return replace(
            poses,
            keyed_bones=replace(keyed_bones, joints=keyed_bones.joints | dict.fromkeys(above, TRAVEL)),
            root_travel=path,
        )

    def _key_later_keys(self, changes: Transaction) -> int:
        """Key the user's keys from the resume point on, and the props in the hands. Return the last keyed frame."""
        armature, source, frame = self.context.armature, self.source, self.resume_point.frame
        held, animation = holds.at(armature, frame), armature.animation_data
        if source.record.ranged and not (source.passage or self.is_realigned or held):
            animation.action_extrapolation = "NOTHING"  # the NLA strips under it play on by themselves
            return math.ceil(max(source.stacked(source.record.pose).values(), default=frame))
        seconds = cycles.NEAREST if held else cycles.FURTHEST  # a prop needs a key on every frame
        last = realigning.write(
            source, frame, self.resume_point.shift, changes, kept=self._names(self.kept), seconds=seconds
        )
        follow_hands(armature, self.captured.rig, frame, last, False, changes)
        return last


def follow_hands(armature: Object, rig: Rig, first: int, last: int, resumes: bool, changes: Transaction) -> None:
    """Key the props that a character holds to follow its hands, as those play from one frame to another."""
    if last > first and (held := holds.at(armature, first)):
        frames = playback.joint_frames(armature, rig, np.arange(first, last + 1.0))
        for hold in held:
            prop_keys.follow(hold, rig, first, frames, resumes, changes)


def _are_clavicles(skeleton: Skeleton) -> Bools:
    return np.array([name.startswith("clavicle") for name in skeleton.names])


def _path(move: Floats, pivot: Floats, shares: Floats) -> Floats:
    """Return the (shares, 3, 4) fractions of a rigid move along which a pivot goes in a straight line."""
    move = rotations.nearest_rigid(move, pivot)
    turns = rotations.from_vector(shares[:, None] * rotations.to_vector(move[:, :3]))
    return rotations.frame(turns, pivot + shares[:, None] * (rotations.transform(move, pivot) - pivot) - turns @ pivot)


def _verify(space: BodySpace | None, world: World, motion: Motion, poses: BonePoses, played: Floats) -> None:
    """Refuse a blend whose joint frames collide as the rig plays them. Without a space, nothing is checked."""
    played = poses.with_object_travel(played)
    if space and (hit := first_collision(space, world, replace(motion, frames=played, contacts=()), Progress())):
        raise playback_check.collision(hit.in_words, hit.where)
