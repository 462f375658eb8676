"""Read the poses and the places that Blender plays on some frames."""

from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import fk, timeline
from ..animation.movers import AnimationDetector
from .rig import Rig, evaluated, read_pose

FEW = 12  # frames that Blender plays as fast as we work them out from the curves (tuned)
BATCH = 200  # frames that are converted at once, which bounds the memory (tuned)


def is_constrained(armature: Any) -> bool:
    animation = armature.animation_data
    return bool((animation and animation.drivers) or any(bone.constraints for bone in armature.pose.bones))


def play(armature: Any, frames: Floats) -> Floats:
    """(frames, bones, 4, 4) poses as Blender evaluates them."""
    poses = []
    for frame in frames.tolist():
        timeline.refresh(frame)
        poses.append(read_pose(armature))
    return np.array(poses)


def world_poses(armature: Any, frames: Floats) -> tuple[Floats, Floats]:
    """(frames, 4, 4) matrices of the object, and (frames, bones, 4, 4) poses. May leave the scene on another frame."""
    if len(frames) > FEW and fk.is_plain(armature):
        return AnimationDetector().path_of(armature, frames), fk.poses(armature, frames)
    rows = []
    for frame in frames.tolist():
        timeline.refresh(frame)
        rows.append((evaluated(armature).matrix_world.copy(), read_pose(armature)))
    worlds, poses = (np.array(column, float) for column in zip(*rows, strict=True))
    return worlds, poses


def joint_frames(armature: Any, rig: Rig, frames: Floats) -> Floats:
    """(frames, joints, 3, 4) in the planners' space, wherever the object has gone since the rig was read.

    May leave the scene on another frame.
    """
    worlds, poses = world_poses(armature, frames)
    moves = (rotations.affine_inverse(rig.placement) @ rig.to_plan @ worlds)[:, None]
    if not (is_sound := np.isfinite(poses).all(axis=(1, 2, 3)) & np.isfinite(worlds).all(axis=(1, 2))).all():
        raise PlanError(
            "bad_input", f"The pose of '{armature.name}' is not a number on frame {frames[is_sound.argmin()]:.0f}."
        )
    return np.concatenate(
        [rig.frames(moves[i : i + BATCH] @ poses[i : i + BATCH]) for i in range(0, len(frames), BATCH)]
    )


def path_of(obj: Any, frames: Floats) -> Floats:
    """(frames, 4, 4) world matrices. May leave the scene on another frame."""
    detector = AnimationDetector()
    if detector.is_simply_placed(obj):
        return detector.path_of(obj, frames)
    path = np.empty((len(frames), 4, 4))
    for matrix, frame in zip(path, frames.tolist(), strict=True):
        timeline.refresh(frame)
        matrix[:] = evaluated(obj).matrix_world
    return path


def frames_now(armature: Any, rig: Rig) -> Floats:
    """As `joint_frames`, for the current frame alone."""
    pose = np.array(evaluated(armature).matrix_world, float) @ read_pose(armature)
    return rig.frames(rotations.affine_inverse(rig.placement) @ rig.to_plan @ pose)
