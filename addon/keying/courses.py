"""Work out the course of a motion, which says roughly where its performer is a few times a second.

A take's record stores it, so that the shot can tell which steps and obstacles are near each other without playing
any keys.
"""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import timeline
from ..scene import playback
from ..scene.rig import Rig, read_rig
from ..stored.motion_records import MotionRecord
from ..stored.records import MOVE, Record

SAMPLE_INTERVAL = 0.25  # seconds between the points of a course (tuned)
SKIN_MARGIN = 0.25  # metres in an adult by which the skin may lie outside the joints (tuned)


def frames_of(first: int, last: int) -> list[int]:
    """Return the frames from `first` to `last` on which a course has a point. Both ends are among them."""
    return [*range(first, last, max(round(SAMPLE_INTERVAL / timeline.interval()), 1)), last]


def of_body(motion: MotionRecord, rig: Rig, frames: list[int], joint_frames: Floats) -> MotionRecord:
    """Return a character's motion with its course, from (frames, joints, 3, 4) frames in the planners' space."""
    joints, size = rig.to_world(joint_frames[..., 3]), rig.humanoid.skeleton.size / timeline.unit()
    girth = rotations.length((joints - joints[:, :1])[..., :2]).max() + SKIN_MARGIN * size
    rows = [[frame, *hips] for frame, hips in zip(frames, joints[:, 0].round(3).tolist(), strict=True)]
    return replace(motion, course=rows, girth=round(float(girth), 3), size=round(size, 3))


def as_played(motion: MotionRecord, obj: Object, record: Record) -> MotionRecord:
    """Return a motion with the course that a character or an object follows when Blender plays its keys."""
    frames, moves = frames_of(motion.start, motion.end), [other for other in record.motions if other.kind == MOVE]
    with timeline.visiting(motion.start, obj):
        if obj.pose and not moves:
            rig = read_rig(obj)
            return of_body(motion, rig, frames, playback.joint_frames(obj, rig, np.array(frames, float)))
        places = playback.path_of(obj, np.array(frames, float))[:, :3, 3].round(4).tolist()
    size = (moves[-1].size or 0) if moves else round(obj.dimensions.length / 2, 4)
    rows = [[frame, *place] for frame, place in zip(frames, places, strict=True)]
    return replace(motion, course=rows, girth=2 * size, size=size)  # the points are its origin, anywhere in it
