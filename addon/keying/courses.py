"""The course that a take's record has of each motion: roughly where the body is, a few times a second."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import timeline
from ..scene import playback
from ..scene.rig import Rig, read_rig
from ..stored.motion_records import MotionRecord
from ..stored.records import MOVE, Record

SAMPLING = 0.25  # seconds between the points of a course
FLESH = 0.25  # metres in an adult round the joints


def frames_of(first: int, last: int) -> list[int]:
    """Return the frames of a range that a course has a point for."""
    return [*range(first, last, max(round(SAMPLING / timeline.interval()), 1)), last]


def of_body(motion: MotionRecord, rig: Rig, frames: list[int], joint_frames: Floats) -> MotionRecord:
    """Return a character's motion with its course, from (frames, joints, 3, 4) frames in the planners' space."""
    joints, size = rig.to_world(joint_frames[..., 3]), rig.figure.skeleton.size / timeline.unit()
    girth = rotations.length((joints - joints[:, :1])[..., :2]).max() + FLESH * size
    rows = [[frame, *hips] for frame, hips in zip(frames, joints[:, 0].round(3).tolist(), strict=True)]
    return replace(motion, course=rows, girth=round(float(girth), 3), size=round(size, 3))


def as_played(motion: MotionRecord, obj: Any, record: Record) -> MotionRecord:
    """Return a motion with the course on which its keys take a character or an object."""
    frames, moves = frames_of(motion.start, motion.end), [other for other in record.motions if other.kind == MOVE]
    with timeline.visiting(motion.start, obj):
        if obj.pose and not moves:
            rig = read_rig(obj)
            return of_body(motion, rig, frames, playback.joint_frames(obj, rig, np.array(frames, float)))
        places = playback.path_of(obj, np.array(frames, float))[:, :3, 3].round(4).tolist()
    size = (moves[-1].size or 0) if moves else round(obj.dimensions.length / 2, 4)
    rows = [[frame, *place] for frame, place in zip(frames, places, strict=True)]
    return replace(motion, course=rows, girth=2 * size, size=size)  # the points are its origin, anywhere in it
