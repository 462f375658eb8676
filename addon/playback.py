"""Check that Blender plays the keys as they were planned, and say why if it does not."""

from typing import Any

import numpy as np

from ..planners.arrays import Floats
from ..planners.body.roles import in_words
from ..planners.errors import PlanError
from ..planners.geometry import rotations
from . import forward, timeline
from .keys import Handles
from .movers import Restlessness
from .rig import Rig, evaluated, read_pose

FAR, TURNED = 0.002, np.radians(1.5)  # metres in an adult, and radians
FEW, BATCH = 12, 200  # frames that Blender plays as fast as we work them out, and that are converted at once
IK_SLACK = 25  # a rig's own IK puts elbows and knees a little elsewhere, so what it plays is verified again
ADVICE = "Switch that limb to FK, or give it more room."  # when what a rig plays collides, and the plan did not
LIMBS = ("thigh", "shin", "upper_arm", "forearm", "wrist")  # rigs spread their twist as they like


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
    if len(frames) > FEW and forward.is_plain(armature):
        return Restlessness().path_of(armature, frames), forward.poses(armature, frames)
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
    moves = (rotations.undo(rig.placement) @ rig.to_plan @ worlds)[:, None]
    if not (is_sound := np.isfinite(poses).all(axis=(1, 2, 3)) & np.isfinite(worlds).all(axis=(1, 2))).all():
        raise PlanError(
            "bad_input", f"The pose of '{armature.name}' is not a number on frame {frames[is_sound.argmin()]:.0f}."
        )
    return np.concatenate(
        [rig.frames(moves[i : i + BATCH] @ poses[i : i + BATCH]) for i in range(0, len(frames), BATCH)]
    )


def path_of(obj: Any, frames: Floats) -> Floats:
    """(frames, 4, 4) world matrices. May leave the scene on another frame."""
    restlessness = Restlessness()
    if restlessness.is_simply_placed(obj):
        return restlessness.path_of(obj, frames)
    path = np.empty((len(frames), 4, 4))
    for matrix, frame in zip(path, frames.tolist(), strict=True):
        timeline.refresh(frame)
        matrix[:] = evaluated(obj).matrix_world
    return path


def frames_now(armature: Any, rig: Rig) -> Floats:
    """As `joint_frames`, for the current frame alone."""
    pose = np.array(evaluated(armature).matrix_world, float) @ read_pose(armature)
    return rig.frames(rotations.undo(rig.placement) @ rig.to_plan @ pose)


def require_still(armature: Any, rig: Rig, frames: Floats) -> None:
    """Refuse an armature object that moves, as its feet could not stay planted."""
    if not Restlessness().may_be_moved(armature):
        return
    path = path_of(armature, frames)
    corners = rig.rest[rig.carriers, :, 3].T
    drift = np.abs((rig.to_plan @ path - rig.placement) @ corners).max(axis=(1, 2))
    if (moved := drift > FAR * rig.figure.skeleton.size).any():
        cause = (
            "its own keys or constraints"
            if armature.parent is None
            else f"its own keys or its parent '{armature.parent.name}'"
        )
        raise PlanError(
            "bad_input",
            f"The object '{armature.name}' is moved by {cause} from frame {frames[moved.argmax()]:.0f} on, so its "
            "feet cannot stay planted. Start where it stands still for the whole motion.",
        )


def errors(rig: Rig, seen: Floats, planned: Floats, loosely: bool) -> Floats:
    """(frames, joints): how far each joint is from its plan, where 1 is as far as is accepted."""
    skeleton, frames = rig.figure.skeleton, rig.frames(seen)
    distances = rotations.length(frames[..., 3] - planned[..., 3])
    turns = rotations.length(frames[..., :3] - planned[..., :3])
    is_limb = np.array([name.startswith((*LIMBS, "finger", "thumb")) for name in skeleton.names])
    angles = np.where(is_limb, rotations.length(frames[..., 2] - planned[..., 2]), turns.max(axis=-1))
    slack = np.array([IK_SLACK if name.startswith(LIMBS) else 1 for name in skeleton.names]) if loosely else 1
    return np.maximum(distances / (FAR * skeleton.size), angles / TURNED) / slack


def defeat(armature: Any, handles: Handles, joint: int, frame: float) -> PlanError:
    """The refusal for a joint that does not follow its keys."""
    rig, bones = handles.rig, armature.pose.bones
    own = int(rig.carriers[joint])
    suspects = [
        *(bone for bone, rides in handles.joints.items() if rides == joint),
        own,
        *handles.ancestors(own),
    ]
    below = [bone for bone in range(len(bones)) if own in handles.ancestors(bone)]
    drivers = [curve.data_path for curve in armature.animation_data.drivers if not curve.mute]
    causes = []
    for bone in [*suspects, *below]:
        name, path = rig.names[bone], bones[bone].path_from_id()
        active = [
            c for c in bones[bone].constraints if c.enabled and c.influence and (bone in suspects or "IK" in c.type)
        ]
        causes += [f"the constraint '{constraint.name}' on '{name}'" for constraint in active]
        causes += [f"a driver on '{name}'" for driver in drivers if bone in suspects and driver.startswith(path)]
    if any(track.is_solo for track in armature.animation_data.nla_tracks):
        causes.insert(0, "a solo NLA track")
    return PlanError(
        "unsupported_rig",
        f"The {in_words(rig.figure.skeleton.names[joint])} of '{armature.name}' does not follow its keys on frame "
        f"{frame:.0f}, because of {causes[0] if causes else f'the scale or inheritance of {rig.names[own]!r}'}. "
        "Switch that off, or name the control that moves this part in the bone map.",
    )
