"""Read the poses and the transforms that Blender plays on some frames.

Each function that takes frames may leave the scene on another one, so call it inside `timeline.visiting`.
"""

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import fk, gripping, timeline
from ..animation.movers import AnimationDetector
from . import isolation
from .isolation import Player
from .rig import Rig, evaluated, read_pose

FEW = 12  # frames that Blender plays as fast as we work them out from the curves (tuned)
BATCH = 200  # frames that are converted at once, which bounds the memory (tuned)


def is_constrained(armature: Object) -> bool:
    """Tell whether an armature has drivers or bone constraints, so that its bones may not play as keyed."""
    animation = armature.animation_data
    return bool((animation and animation.drivers) or any(bone.constraints for bone in armature.pose.bones))


def play(armature: Object, frames: Floats, player: Player) -> tuple[Floats, Floats]:
    """Return what `world_poses` does, as Blender evaluates it on each frame."""
    worlds, poses = np.empty((len(frames), 4, 4)), np.empty((len(frames), len(armature.pose.bones), 4, 4))
    for world, pose, frame in zip(worlds, poses, frames.tolist(), strict=True):
        shown = player(frame)
        world[:], pose[:] = np.array(shown.matrix_world), timeline.matrices(shown.pose.bones, "matrix")
    return worlds, poses


def world_poses(armature: Object, frames: Floats) -> tuple[Floats, Floats]:
    """Return an armature's (frames, 4, 4) world matrices, and its (frames, bones, 4, 4) poses in its own space."""
    if len(frames) > FEW and fk.is_plain(armature):
        return AnimationDetector().path_of(armature, frames), fk.poses(armature, frames)
    evaluated(armature)  # refuses one that is disabled
    with isolation.player(armature, len(frames)) as player:
        worlds, poses = play(armature, frames, player)
    gripping.remember(armature, frames, worlds, poses)
    return worlds, poses


def joint_frames(armature: Object, rig: Rig, frames: Floats) -> Floats:
    """Return a character's (frames, joints, 3, 4) joint frames in the planners' space.

    They include any movement of the armature's object since the rig was read.
    """
    worlds, poses = world_poses(armature, frames)
    moves = (rotations.affine_inverse(rig.placement) @ rig.to_plan @ worlds)[:, None]
    is_finite = np.isfinite(poses).all(axis=(1, 2, 3)) & np.isfinite(worlds).all(axis=(1, 2))
    if not is_finite.all():
        raise PlanError(
            "bad_input", f"The pose of '{armature.name}' is not a number on frame {frames[is_finite.argmin()]:.0f}."
        )
    return np.concatenate(
        [rig.frames(moves[i : i + BATCH] @ poses[i : i + BATCH]) for i in range(0, len(frames), BATCH)]
    )


def path_of(obj: Object, frames: Floats) -> Floats:
    """Return the (frames, 4, 4) world matrices of any object."""
    detector = AnimationDetector()
    if detector.is_simply_placed(obj):
        return detector.path_of(obj, frames)
    path = np.empty((len(frames), 4, 4))
    for matrix, frame in zip(path, frames.tolist(), strict=True):
        timeline.refresh(frame)
        matrix[:] = np.array(evaluated(obj).matrix_world, float)
    return path


def frames_now(armature: Object, rig: Rig) -> Floats:
    """Return a character's (joints, 3, 4) joint frames in the planners' space, on the current frame."""
    pose = np.array(evaluated(armature).matrix_world, float) @ read_pose(armature)
    return rig.frames(rotations.affine_inverse(rig.placement) @ rig.to_plan @ pose)
