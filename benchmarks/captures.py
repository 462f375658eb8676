"""Play CMU's motion capture on a skinned rig, by giving each joint the direction that it has in the take."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from waypose.addon.animation import timeline
from waypose.addon.keying import writer
from waypose.addon.keying.keyed_bones import KeyedBones
from waypose.addon.keying.keys import BonePoses
from waypose.addon.scene import playback
from waypose.addon.scene.rig import read_pose, read_rig
from waypose.addon.stored.motion_records import MotionRecord
from waypose.planners.body.stance import FEET
from waypose.planners.geometry import rotations
from waypose.planners.motion.motion import Motion

SCALE = 0.056444  # metres in one unit of CMU's takes


def play(armature: Any, path: Path) -> range:
    """Key a take on an armature that stands in its rest pose at the origin, and give its frames."""
    bpy.ops.import_anim.bvh(filepath=str(path), global_scale=SCALE, use_fps_scale=True)
    source = bpy.context.object
    theirs, ours = read_rig(source), read_rig(armature)
    taken = playback.joint_frames(source, theirs, np.arange(3.0, int(source.animation_data.action.frame_range[1])))
    bpy.data.objects.remove(source)
    timeline.refresh(1)
    skeleton, start, index = ours.humanoid.skeleton, read_pose(armature), theirs.humanoid.skeleton.index
    standing = ours.frames(start)
    local, turns = Motion(standing[None], skeleton.parents, 1).local().repeat(len(taken), axis=0), []
    for joint, (name, parent) in enumerate(zip(skeleton.names, skeleton.parents, strict=True)):
        outer = turns[parent] if joint else np.eye(3)
        # CMU's fingers, toes and collarbones were not captured.
        is_known = name in index and not name.startswith(("finger", "thumb", "toe", "clavicle"))
        turns.append(taken[:, index[name], :, :3] if is_known else outer @ local[:, joint, :, :3])
        local[:, joint, :, :3] = rotations.transposed(outer) @ turns[-1]
    local[:, 0, :, 3] = taken[:, 0, :, 3] * skeleton.size / theirs.humanoid.skeleton.size
    frames = Motion.from_local(local, skeleton.parents, 1).frames
    frames[..., 2, 3] += standing[FEET, 2, 3].min() - np.quantile(frames[..., 2, 3][:, FEET].min(axis=1), 0.2)
    poses = BonePoses(KeyedBones.of(armature, ours), frames, start, None, np.zeros(len(frames)))
    writer.write(armature, poses, 1, [MotionRecord("wait", 1, len(frames), paths=[])], lambda _: None)
    armature.animation_data.action.pop("waypose")  # it is now as any clip of the user's
    timeline.refresh(1)
    return range(1, len(frames) + 1)
