"""Find where the user's realigned keys walk a character off the edge of its ground."""

import numpy as np
from bpy.types import Object

from ...planners.between import support
from .. import jobs
from ..animation import timeline
from ..results import Finding
from ..scene import obstacles, playback
from ..scene.capture import region_round
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import read_rig
from .threats import UNSUPPORTED

SAMPLE_INTERVAL = 0.2  # seconds between the poses that are checked (tuned)


def first_walk_on_air(
    armature: Object, selection: ObstacleSelection, first: int, last: int
) -> jobs.Request[list[Finding]]:
    """Return a finding for the first stretch between two frames in which a character has no ground, or none."""
    stride = max(round(SAMPLE_INTERVAL / timeline.interval()), 1)
    frames = np.arange(first, last + round(support.MAX_LEAP_TIME / timeline.interval()) + stride, stride)
    with timeline.visiting(first, armature, anew=True):
        rig = read_rig(armature)
        poses = playback.joint_frames(armature, rig, frames.astype(float))
        if not support.goes_anywhere(poses, rig.humanoid.skeleton):
            return []
        timeline.refresh(first)
        ground = obstacles.capture_world(selection, rig.to_plan, region_round(rig, poses, []), 0).static
    keys = yield lambda _: support.first_on_air(poses, rig.humanoid.skeleton, ground.tree, stride * timeline.interval())
    if not keys:
        return []
    start, where = int(frames[keys[0]]), tuple(rig.to_world(poses[keys[0], 0, :, 3]).round(5).tolist())
    span = range(start, int(frames[keys[-1]]) + 1)
    return [Finding(UNSUPPORTED, span, rig.names[rig.source_bones[0]], None, 0.0, start, where)]
