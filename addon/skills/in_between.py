"""In-Between: replace the interpolation between two keyed poses by one that hits nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, Ints
from ...planners.between.holding import plan_holding
from ...planners.between.in_between import Interpolation, parts_for
from ...planners.body.roles import SIDES
from ...planners.body.space import BodySpace
from ...planners.body.stance import FEET, whole_leg
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...planners.motion.motion import Motion
from ...planners.motion.verify import first_collision
from ...planners.progress import Progress
from ...shots.edits import InBetween
from ...shots.option_types import Thing
from .. import jobs
from ..animation import curves, timeline
from ..animation.movers import AnimationDetector
from ..keying import playback_check, prop_keys, writer
from ..keying.keyed_bones import KeyedBones
from ..keying.keys import BonePoses
from ..keying.patching import SampledAnimation, require_under_take
from ..keying.transaction import Transaction, transaction
from ..results import Take
from ..scene import playback
from ..scene.capture import capture
from ..scene.rig import Rig, read_rig
from ..stored import holds, lookup, records
from ..stored.motion_records import MotionRecord, Rows
from .character_plan import Verify
from .context import RequestContext, in_world_terms
from .plans import Plan

LONGEST = 60.0  # seconds between the two poses
UNCHANGED = "Nothing collides or slides between these frames, so the interpolation was left as it is."
DRAWN = 0.01  # metres in an adult by which a hand or a foot must have changed for its path to be drawn (tuned)


@dataclass(frozen=True, eq=False)
class _Patch:
    """The change to one stretch of frames, over which the same things are in the hands."""

    poses: BonePoses
    record: MotionRecord
    verify: Verify


@dataclass(frozen=True, eq=False, kw_only=True)
class InBetweenPlan(Plan):
    """A change to the animation between two poses, which is keyed only where it differs from that."""

    context: RequestContext
    rig: Rig
    patches: tuple[_Patch, ...]  # there are none if nothing needs to change

    @property
    def performers(self) -> list[Object]:
        return [self.context.armature]

    def write(self) -> Take:
        armature, messages = self.context.armature, list[str]()
        if self.patches:
            with in_world_terms(self.rig), timeline.visiting(self.start, armature) as snapshot:
                with transaction() as changes:
                    for patch in self.patches:
                        messages += _key(armature, patch, changes)
                if self.start < sum(snapshot.frame) < self.end:
                    snapshot.release(armature)
        return self.context.take(self.end, self.rig, *self.messages, *dict.fromkeys(messages))


def _key(armature: Object, patch: _Patch, changes: Transaction) -> list[str]:
    """Key a patch, and any prop whose path is baked into its keys. Return messages for the user."""
    start, end = patch.record.start, patch.record.end
    messages = writer.patch(armature, [(start, patch.poses)], patch.record, changes, patch.verify)
    if held := [hold for hold in holds.at(armature, start) if not hold.is_shared]:
        rig = patch.poses.keyed_bones.rig
        frames = playback.joint_frames(armature, rig, np.arange(start, end + 1.0))
        for hold in held:
            prop_keys.follow(hold, rig, start, frames, True, changes)
    return messages


def plan(character: Thing, options: InBetween) -> jobs.Request[Plan]:
    """Plan the way between two poses, keeping all of the user's interpolation that hits nothing.

    The poses in which a prop is grasped or let go are kept too, so each stretch between those is planned by itself.
    """
    start, end = options.frame_start, options.frame_end
    context = RequestContext.of(character, options, frame=start)
    _check_range(context.armature, start, end)
    events = {
        int(frame) for hold in holds.of(context.armature) for frame in (hold.grasp, hold.release) if start < frame < end
    }
    with timeline.visiting(start, context.armature, anew=True):
        rig = read_rig(context.armature)
    patches = []
    for first, last in pairwise([start, *sorted(events), end]):
        if last - first > 1 and (patch := (yield from _plan_stretch(context, first, last))):
            patches.append(patch)
    messages = () if patches else (UNCHANGED,)
    return InBetweenPlan(start=start, end=end, messages=messages, context=context, rig=rig, patches=tuple(patches))


def _plan_stretch(context: RequestContext, start: int, end: int) -> jobs.Request[_Patch | None]:
    """Plan some frames inside which nothing is grasped or let go. Return None if they need no change."""
    armature, parts = context.armature, parts_for(end - start)
    shared = [hold for hold in holds.at(armature, start) if hold.is_shared]
    with timeline.visiting(start, armature, anew=True):
        keyed_bones = KeyedBones.of(armature, read_rig(armature))
        played = SampledAnimation.at(armature, keyed_bones, np.linspace(start, end, (end - start) * parts + 1))
        given = played.frames
        timeline.refresh(start)
        captured = capture(armature, context.selection, end - start, given)
    if shared:  # such a load does not go where this character's hands do
        captured = replace(captured, held=())
    keys = {foot: _keys_between(armature, keyed_bones, foot, start, end, parts) for foot in FEET}
    rig, interpolation = captured.rig, Interpolation(given, played.object_travel, parts, start, keys, is_by_hand=True)
    pinned = [side for hold in shared for side in hold.sides]
    yield jobs.load_kernels
    with in_world_terms(rig):
        scene = yield partial(captured.planning_scene, path_planner=context.path_planner)
        motion, space = yield partial(plan_holding, scene, interpolation, pinned, context.seed)
    given, played = given[::parts], played.part(slice(None, None, parts))
    if np.array_equal(motion.frames, given):
        return None
    return _Patch(
        played.changed_to(motion.frames),
        MotionRecord(InBetween.kind, start, end, paths=_paths(rig, given, motion.frames)),
        partial(_verify, space, scene.world, motion, played.object_travel[:, None]),
    )


def poses_around(character: Thing) -> tuple[int, int]:
    """Return the frames of the keys before and after the playhead, or of the in-between that it is in."""
    armature, now = lookup.character(character), bpy.context.scene.frame_current
    for motion in records.motions(armature):
        if motion.kind == records.IN_BETWEEN and motion.start <= now < motion.end:
            return motion.start, motion.end
    animation, frames = armature.animation_data, _keyed_frames(curves.active_curves(armature))
    if len(frames) < 2 or not frames[0] <= now <= frames[-1]:
        where = f"The action '{animation.action.name}'" if animation and animation.action else f"'{armature.name}'"
        raise lookup.bad(f"{where} has no keys on both sides of frame {now}. Put the playhead between two keyed poses.")
    after = min(int(np.searchsorted(frames, now, side="right")), len(frames) - 1)
    return int(frames[after - 1]), int(frames[after])


def _check_range(armature: Object, start: int, end: int) -> None:
    """Refuse a range that cannot be in-betweened."""
    if not 2 <= end - start <= LONGEST / timeline.interval():
        raise lookup.bad(
            f"In-Between needs at least one frame between the poses, and at most {LONGEST:.0f} seconds. "
            f"It was given frames {start} to {end}."
        )
    if not (curves.moves_bones(armature) or AnimationDetector().may_be_moved(armature)):
        raise lookup.bad(
            f"'{armature.name}' has no keys. Key a pose on frame {start} and another on frame {end} first."
        )
    require_under_take(armature, start, end)


def _keys_between(armature: Object, keyed_bones: KeyedBones, foot: int, start: int, end: int, parts: int) -> list[int]:
    """Return the moments between the poses on which a leg has keys."""
    bones = armature.pose.bones
    paths = tuple(bones[bone].path_from_id() for bone, joint in keyed_bones.joints.items() if joint in whole_leg(foot))
    frames = _keyed_frames([curve for curve in curves.active_curves(armature) if curve.data_path.startswith(paths)])
    return ((frames[(start < frames) & (frames < end)] - start) * parts).tolist()


def _keyed_frames(some: Sequence[bpy.types.FCurve]) -> Ints:
    times = [curves.read_keys(curve)[:, curves.FRAME] for curve in some if curves.is_live(curve)]
    return np.unique(np.round(np.concatenate([np.empty(0), *times]))).astype(int)


def _paths(rig: Rig, given: Floats, planned: Floats) -> list[Rows]:
    """Return the paths in the world of the hands and the feet that have changed."""
    skeleton = rig.humanoid.skeleton
    changes = rotations.length(planned[..., 3] - given[..., 3]).max(axis=0)
    tips = [joint for joint in (*map(skeleton.fingertip, SIDES), *FEET) if changes[joint] > DRAWN * skeleton.size]
    return [rig.to_world(planned[:, joint, :, 3]).round(4).tolist() for joint in tips]


def _verify(space: BodySpace, world: World, motion: Motion, carried: Floats, played: Floats) -> None:
    as_played = replace(motion, frames=rotations.compose(carried, played), contacts=())  # a stiff foot has no toes
    if hit := first_collision(space, world, as_played, Progress()):
        raise playback_check.collision(f"the {hit.part} hits {hit.struck}", hit.where)
