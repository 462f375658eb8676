"""Plan a motion in which the character takes no step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...planners.arrays import Floats
from ...planners.manipulation.pacing import MAX_MOVEMENT_TIME
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.motion.motion import Motion
from ...planners.progress import Progress
from .. import jobs
from ..keying import playback_check, travel
from ..keying.keys import BonePoses
from ..scene.capture import Capture
from ..scene.rig import Rig
from ..stored.motion_records import MotionRecord
from . import capturing
from .capturing import Horizon
from .character_plan import CharacterPlan, PlannedMotion, Verify, hand_paths, poses_of
from .context import RequestContext, keys_in

LOOK_AHEAD = 2.0  # seconds for which moving obstacles are first captured (tuned)
PATIENCE = 8.0  # seconds for which they are captured if they bar the way, since they may pass (tuned)


class StationaryMotion(NamedTuple):
    """Joint frames in which the feet stay where they are, with their record and their check."""

    frames: Floats
    record: MotionRecord
    verify: Verify
    travel: Floats | None = None  # (keys, 3) shifts along the ground, if it takes a few steps after all

    @classmethod
    def of(
        cls, kind: str, start: int, scene: PlanningScene, rig: Rig, frames: Floats, sides: tuple[str, ...] = ()
    ) -> "StationaryMotion":
        """Return the motion of some frames that were planned in a scene. The hands in `sides` get paths."""
        record = MotionRecord(kind, start, start + len(frames) - 1, paths=hand_paths(rig, scene.body, frames, sides))
        return cls(frames, record, partial(verify_as_played, scene, frames, advice=playback_check.ADVICE))

    def poses(self, context: RequestContext, captured: Capture) -> BonePoses:
        """Return the poses that play this motion. An object that the user's keys would move is held still."""
        poses, keys = poses_of(context.armature, captured, self.frames), len(self.frames)
        if travel.is_keyed_along(context.armature, poses.keyed_bones, context.start, context.start + keys - 1):
            poses = replace(poses, object_travel=np.tile(np.eye(4)[:3], (keys, 1, 1)))
        return poses

    def as_plan(self, context: RequestContext, captured: Capture) -> jobs.Request[CharacterPlan]:
        """Return the plan that has this motion and no other."""
        poses = self.poses(context, captured)
        return CharacterPlan.of((yield from PlannedMotion.of(context, poses, [self.record], self.verify)))


def plan(context: RequestContext, planner: Callable[[PlanningScene, Progress], Motion]) -> jobs.Request[CharacterPlan]:
    """Capture a character, and return the plan of the verified motion that a planner finds for it."""

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[Motion, tuple[str, ...]]]:
        return (yield partial(planner, scene)), ()

    return plan_in_steps(context, planned, horizon_for(lambda: None))


def plan_in_steps(
    context: RequestContext,
    request: Callable[[PlanningScene, Rig], jobs.Request[tuple[Motion, tuple[str, ...]]]],
    horizon: Horizon,
) -> jobs.Request[CharacterPlan]:
    """Do as `plan` does, for a request that also reads the scene. That gives the sides of the hands to draw too."""

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[StationaryMotion, int]]:
        motion, sides = yield from request(scene, rig)
        return StationaryMotion.of(context.kind, context.start, scene, rig, motion.frames, sides), len(motion.frames)

    captured, motion = yield from capturing.round_character(context, planned, horizon)
    return (yield from motion.as_plan(context, captured))


def horizon_for(fixed_keys: Callable[[], int | None]) -> Horizon:
    """Return the horizon for a movement. It cannot wait for anything once `fixed_keys` gives it a length."""
    return Horizon(
        fixed_keys() or keys_in(LOOK_AHEAD),
        when_barred=lambda known: known if fixed_keys() else keys_in(PATIENCE),
        when_outlasted=lambda count: max(count, keys_in(MAX_MOVEMENT_TIME)),
    )
