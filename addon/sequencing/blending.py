"""Blend a character from the end of its planned motion into the user's own keys, and let those play on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...planners.arrays import Bools, Floats
from ...planners.between import rejoin
from ...planners.body.roles import SIDES
from ...planners.body.space import BodySpace
from ...planners.editing.motion_in_scene import limbs_of
from ...planners.errors import FINAL, PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...planners.motion.motion import Motion
from ...planners.motion.timing import minimum_jerk
from ...planners.motion.verify import first_collision
from ...planners.progress import Progress
from .. import jobs
from ..animation import curves, cycles, timeline
from ..keying import playback_check, prop_keys, realigning, takes, travel, writer
from ..keying.keys import STILL, TRAVEL, BonePoses, KeyedBones
from ..keying.sources import KeySource
from ..keying.transaction import Transaction, transaction
from ..scene import playback
from ..scene.capture import Capture, capture
from ..scene.rig import evaluated, read_leeway, read_pose
from ..skills.context import RequestContext, in_world_terms
from ..stored import holds, records

BLENDS = (1.3, 2.6)  # seconds allowed for a blend, tried in turn
QUICK_BLENDS = (0.25, 0.6, 0.9)  # and before those, where it would cover the user's keys or put them off
LEAST_LEAD = 0.6  # of the time that the user gave the way to their first key; with less, the keys are put off
STRIDE = 0.5  # seconds each way within which one who walks or hops has a foot on the ground
LEVEL = 0.008  # metres in an adult by which soles may seem to differ in height on the same floor
LOWER_BODY = ("hips", "leg.L", "leg.R")


@dataclass(frozen=True)
class Takeover:
    """Where the user's keys take over."""

    frame: int
    shift: int  # the frames by which they are put off
    is_carried: bool = False  # they play elsewhere than they were keyed
    is_verified: bool = True  # the blend into them is
    last: int = 0  # the frame of their last key


def blend_into(context: RequestContext, source: KeySource, shift: int, first: int | None) -> jobs.Request[Takeover]:
    """Key a blend from the order's start into a source, and then the source. It is put off by `shift` frames, or by
    more if its frame `first` would otherwise be passed.
    """
    takeovers, armature = list(_takeovers(context.start, source, shift, first)), context.armature
    with timeline.visiting(context.start, armature, anew=True):
        captured = capture(armature, context.selection, max(takeover.frame for takeover in takeovers) - context.start)
    captured = replace(captured, previous=None, at_rest=False)
    yield jobs.load_kernels
    for takeover in takeovers:
        blend = _Blend(context, captured, source, takeover)
        try:
            with in_world_terms(captured.rig):
                if (found := (yield from blend.write(takeover is takeovers[-1]))) is not None:
                    return found
        except PlanError as refusal:
            if refusal.status in FINAL or takeover is takeovers[-1]:
                raise
    raise AssertionError("The last blend has keys, so it is written or refused.")


def _takeovers(start: int, source: KeySource, shift: int, first: int | None) -> Iterator[Takeover]:
    """Yield the frames on which to try taking over. None of the user's movement is covered if that can be helped."""
    earliest = int(max(start, source.span[0] + shift))
    usual, quick = ([start + round(s / timeline.interval()) for s in some] for some in (BLENDS, QUICK_BLENDS))
    yield Takeover(start, shift)  # with no blend at all, if the poses are the same
    if first is None:
        onset = source.onset(start - shift) + shift
        frames = [int(onset), *(f for f in quick if f > onset)] if start + 1 < onset < usual[0] else []
        yield from (Takeover(frame, shift) for frame in dict.fromkeys(max(f, earliest) for f in (*frames, *usual)))
        return
    if leading := curves.movement(source.curves_of(source.record.pose), source.span[0], first):
        lead = min(first - leading[0], usual[-1] - start)  # the frames in which it moves to their first key
        shift = start + lead - first if first + shift - start < LEAST_LEAD * lead else shift
    frames = [max(frame, int(source.span[0]) + shift) for frame in (*quick, *usual)]
    in_time = [frame for frame in (*frames, first + shift) if start + 1 < frame <= first + shift]
    yield from (Takeover(frame, shift) for frame in sorted(set(in_time)))
    yield from (Takeover(frame, frame - first) for frame in frames if frame > first + shift)
    yield Takeover(frames[-2], frames[-2] - int(source.span[0]))  # into the very pose that they were keyed from


class _Blend:
    """One attempt. It reads the user's pose on the frame of a takeover, and decides where that is to stand."""

    def __init__(self, context: RequestContext, captured: Capture, source: KeySource, takeover: Takeover) -> None:
        self.context, self.captured, self.source, self.takeover = context, captured, source, takeover
        armature, rig, self.frame = (
            context.armature,
            captured.rig,
            int(max(takeover.frame - takeover.shift, source.span[0])),
        )
        handles = KeyedBones.of(armature, rig)
        root = travel.root_of(armature, handles)
        if root is not None and rig.names[root] in source.record.pose:
            handles = replace(handles, joints={root: STILL} | handles.joints)
        self.handles, self.ours = handles, rig.frames(captured.pose)

        around = np.rint(np.linspace(-STRIDE, STRIDE, 5) / timeline.interval()) + self.frame
        with source.playing():
            frames = playback.joint_frames(armature, rig, np.array([self.frame, self.frame + 1, *around], float))
            timeline.refresh(self.frame)
            self.pose, self.leeway = read_pose(armature), read_leeway(armature, handles.bones)
            self.placement = rig.to_plan @ np.array(evaluated(armature).matrix_world, float)
        skeleton = rig.figure.skeleton
        own = Motion(frames[:2], skeleton.parents, captured.interval)
        rise = rejoin.sole_height(self.ours, skeleton) - rejoin.sole_height(frames, skeleton)
        self.move = rejoin.stance_move(self.ours, own, rise * (abs(rise) > LEVEL * skeleton.size), skeleton.size)
        is_protected = source.passage is not None and source.passage.first is not None
        stays = not (is_protected or source.record.has_travelled)
        if stays and rejoin.is_a_step_away(self.move, frames[0], skeleton.size):
            self.move, self.is_carried = np.eye(4)[:3], False
        else:
            self.is_carried = True
        self.kept = self._kept()
        carried = replace(own, frames=rotations.compose(self.move, own.frames))
        self.theirs = rejoin.with_kept(self.ours, carried, self.kept)

    def write(self, is_last: bool) -> jobs.Request[Takeover | None]:
        """Key the blend and what follows. Return None if the takeover has no time for a blend, and one is needed."""
        context, rig, steps = self.context, self.captured.rig, self.takeover.frame - self.context.start
        if not steps and not rejoin.is_same(self.ours, self.theirs[0], rig.figure.skeleton.size):
            return None
        if steps:
            planning_scene = yield self.captured.planning_scene
            motion, space = yield partial(rejoin.plan_rejoin, planning_scene, self.theirs, steps, is_last, context.seed)
        with timeline.visiting(context.start, context.armature) as snapshot:
            with transaction() as changes:
                if steps:
                    timeline.refresh(context.start)
                    poses = self._poses(motion)
                    verify = partial(_verify, space, self.captured.world, motion, poses)
                    writer.write(context.armature, poses, context.start, [], verify, changes)
                last = self._carry_on(changes)
            snapshot.release(context.armature)
        return replace(self.takeover, is_carried=self.is_carried, is_verified=not steps or space is not None, last=last)

    def _names(self, joints: Bools) -> list[str]:
        """Return the keyed bones that ride some joints. Those above the body count as the hips'."""
        names = self.captured.rig.names
        found = [names[bone] for bone, joint in self.handles.joints.items() if joints[max(joint, 0)]]
        return found + [records.OBJECT] * bool(joints[0] and records.OBJECT in self.source.record.pose)

    def _kept(self) -> Bools:
        """Return the joints that stay as our motion left them: limbs that the user has not keyed, and what holds."""
        skeleton, source = self.captured.rig.figure.skeleton, self.source
        limbs, kept = limbs_of(skeleton), np.zeros(len(skeleton.names), bool)
        for group in (LOWER_BODY, ["spine"], ["head"], ["arm.L"], ["arm.R"]) if self.is_carried else ():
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
        armature, rig, handles, start = self.context.armature, self.captured.rig, self.handles, self.captured.pose
        blend, end = minimum_jerk(np.linspace(0, 1, len(motion.frames))), self.pose.copy()
        placement, moves = rotations.to_4x4(self.move) @ self.placement, partial(self.source.animates, frame=self.frame)
        above = [bone for bone, joint in sorted(handles.joints.items()) if joint == STILL]
        end[above], moved = start[above], [bone for bone in above if moves([rig.names[bone]])]
        poses = BonePoses(handles, motion.frames, start, end, blend, end_leeway=self.leeway)
        if records.OBJECT in self.source.record.pose and moves([records.OBJECT]):
            path = _path(placement @ rotations.affine_inverse(rig.placement), rig.placement[:3, 3], blend)
            poses, placement = travel.travelling(armature, poses, "object", path), rig.placement
        if not moved:
            return poses
        wanted, origin = placement @ self.pose[moved], rig.placement @ start[moved[0]]
        path = _path(wanted[0] @ rotations.affine_inverse(origin), origin[:3, 3], blend)
        end[moved] = rotations.affine_inverse(rotations.to_4x4(path[-1]) @ rig.placement) @ wanted
        return replace(
            poses, handles=replace(handles, joints=handles.joints | dict.fromkeys(above, TRAVEL)), travel=path
        )

    def _carry_on(self, changes: Transaction) -> int:
        """Key the source from the takeover on, and what the hands hold with it. Return the last keyed frame."""
        armature, source, frame = self.context.armature, self.source, self.takeover.frame
        held, animation = holds.at(armature, frame), armature.animation_data
        if source.record.ranged and not (source.passage or self.is_carried or held):
            animation.action_extrapolation = "NOTHING"  # the NLA strips under it play on by themselves
            return math.ceil(max(source.stacked(source.record.pose).values(), default=frame))
        seconds = cycles.NEAREST if held else cycles.FURTHEST  # a prop needs a key on every frame
        last = realigning.write(
            source, frame, self.takeover.shift, changes, kept=self._names(self.kept), seconds=seconds
        )
        follow_hands(armature, self.captured.rig, frame, last, False, changes)
        return last


def follow_hands(armature: Any, rig: Any, first: int, last: int, resumes: bool, changes: Transaction) -> None:
    """Key what a character holds to go with its hands as they play over some frames."""
    if last > first and (held := holds.at(armature, first)):
        frames = playback.joint_frames(armature, rig, np.arange(first, last + 1.0))
        for hold in held:
            prop_keys.follow(hold, rig, first, frames, resumes, changes)


def _are_clavicles(skeleton: Any) -> Bools:
    return np.array([name.startswith("clavicle") for name in skeleton.names])


def _path(move: Floats, pivot: Floats, shares: Floats) -> Floats:
    """Return (shares, 3, 4) parts of a rigid move, in which a pivot goes straight."""
    move = rotations.nearest_rigid(move, pivot)
    turns = rotations.from_vector(shares[:, None] * rotations.to_vector(move[:, :3]))
    return rotations.frame(turns, pivot + shares[:, None] * (rotations.transform(move, pivot) - pivot) - turns @ pivot)


def _verify(space: BodySpace | None, world: World, motion: Motion, poses: BonePoses, played: Floats) -> None:
    played = played if poses.carried is None else rotations.compose(poses.carried[:, None], played)
    if space and (hit := first_collision(space, world, replace(motion, frames=played), Progress())):
        raise PlanError("no_route", f"As the rig plays the keys, {hit.in_words}. {playback_check.ADVICE}", hit.where)
