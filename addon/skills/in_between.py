"""The request to in-between two keyed poses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats, Ints
from ...planners.between.in_between import Interpolation, parts_for, plan_between
from ...planners.body.roles import SIDES
from ...planners.body.space import BodySpace
from ...planners.body.stance import FEET, whole_leg
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import World
from ...planners.motion.motion import Motion
from ...planners.motion.verify import first_collision
from ...planners.progress import Progress
from .. import jobs
from ..animation import curves, timeline
from ..animation.movers import AnimationDetector
from ..keying import playback_check, writer
from ..keying.keys import KeyedBones
from ..keying.patching import SampledAnimation, require_under_take
from ..keying.transaction import transaction
from ..results import Take
from ..scene.capture import capture
from ..scene.rig import Rig, read_rig
from ..stored import holds, lookup, records
from ..stored.motion_records import MotionRecord
from .context import RequestContext, in_world_terms

LONGEST = 60.0  # seconds between the two poses
UNCHANGED = "Nothing collides or slides between these frames, so the interpolation was left as it is."
DRAWN = 0.01  # metres in an adult by which a hand or a foot must have changed for its path to be drawn


def in_between(
    character: Any,
    frame_start: Any,
    frame_end: Any,
    *,
    seed: Any,
    planner: Any = "auto",
    obstacles: Any = None,
    exclude: Any = (),
) -> jobs.Request[Take]:
    start, end = lookup.whole(frame_start, "frame_start"), lookup.whole(frame_end, "frame_end")
    order = RequestContext.of(records.IN_BETWEEN, character, start, seed, planner, obstacles, exclude)
    armature, parts = order.armature, _checked_parts(order.armature, start, end)
    if hold := next((hold for hold in holds.of(armature) if hold.grasp < end and hold.release > start), None):
        raise lookup.bad(
            f"'{armature.name}' holds '{hold.prop.name}' from frame {hold.grasp} on, and would leave it behind. "
            "In-between frames on which its hands are empty."
        )
    with timeline.visiting(start, armature, anew=True):
        handles = KeyedBones.of(armature, read_rig(armature))
        played = SampledAnimation.at(armature, handles, np.linspace(start, end, (end - start) * parts + 1))
        given = played.frames
        timeline.refresh(start)
        captured = capture(armature, order.selection, end - start, given)
    keys = {foot: _keys_between(armature, handles, foot, start, end, parts) for foot in FEET}
    rig, interpolation = captured.rig, Interpolation(given, played.carried, parts, start, keys)
    yield jobs.load_kernels
    with in_world_terms(rig):
        planning_scene = yield partial(captured.planning_scene, router=order.router)
        motion, space = yield partial(plan_between, planning_scene, interpolation, order.seed)
        given, played = given[::parts], played.part(slice(None, None, parts))
        if np.array_equal(motion.frames, given):
            return order.take(end, rig, UNCHANGED)
        note = MotionRecord(order.kind, start, end, paths=_paths(rig, given, motion.frames))
        verify = partial(_verify, space, captured.world, motion, played.carried[:, None])
        with timeline.visiting(start, armature) as snapshot:
            with transaction() as changes:
                writer.patch(armature, [(start, played.changed_to(motion.frames))], note, changes, verify)
            if start < sum(snapshot.frame) < end:
                snapshot.release(armature)
    return order.take(end, rig)


def poses_around(character: Any) -> tuple[int, int]:
    """The frames of the keys before and after the playhead, or of the in-between that it is in."""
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


def _checked_parts(armature: Any, start: int, end: int) -> int:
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
    return parts_for(end - start)


def _keys_between(armature: Any, handles: KeyedBones, foot: int, start: int, end: int, parts: int) -> list[int]:
    """The moments between the poses on which a leg has keys."""
    bones = armature.pose.bones
    paths = tuple(bones[bone].path_from_id() for bone, joint in handles.joints.items() if joint in whole_leg(foot))
    frames = _keyed_frames([curve for curve in curves.active_curves(armature) if curve.data_path.startswith(paths)])
    return ((frames[(start < frames) & (frames < end)] - start) * parts).tolist()


def _keyed_frames(some: Sequence[Any]) -> Ints:
    times = [curves.read_keys(curve)[:, curves.FRAME] for curve in some if curves.is_live(curve)]
    return np.unique(np.round(np.concatenate([np.empty(0), *times]))).astype(int)


def _paths(rig: Rig, given: Floats, planned: Floats) -> list[Any]:
    skeleton = rig.figure.skeleton
    changes = rotations.length(planned[..., 3] - given[..., 3]).max(axis=0)
    tips = [joint for joint in (*map(skeleton.fingertip, SIDES), *FEET) if changes[joint] > DRAWN * skeleton.size]
    return [rig.to_world(planned[:, joint, :, 3]).round(4).tolist() for joint in tips]


def _verify(space: BodySpace, world: World, motion: Motion, carried: Floats, played: Floats) -> None:
    if hit := first_collision(space, world, replace(motion, frames=rotations.chain(carried, played)), Progress()):
        raise PlanError(
            "no_route",
            f"As the rig plays the keys, the {hit.part} hits {hit.struck}. {playback_check.ADVICE}",
            hit.where,
        )
