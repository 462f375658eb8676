"""Check that Blender plays the keys as they were planned, and say why if it does not."""

from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.roles import in_words
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation.movers import AnimationDetector
from ..scene import playback
from ..scene.rig import Rig
from .keys import KeyedBones

FAR = 0.002  # metres in an adult, by which a joint may be off its plan (tuned)
TURNED = np.radians(1.5)  # by which it may be turned from it (tuned)
IK_SLACK = 25  # times as much for elbows and knees, which a rig's own IK puts a little elsewhere (tuned)
ADVICE = "Switch that limb to FK, or give it more room."  # when what a rig plays collides, and the plan did not
LIMBS = ("thigh", "shin", "upper_arm", "forearm", "wrist")  # rigs spread their twist as they like


def require_still(armature: Any, rig: Rig, frames: Floats) -> None:
    """Refuse an armature object that moves, as its feet could not stay planted."""
    if not AnimationDetector().may_be_moved(armature):
        return
    path = playback.path_of(armature, frames)
    corners = rig.rest[rig.source_bones, :, 3].T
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


def defeat(armature: Any, handles: KeyedBones, joint: int, frame: float) -> PlanError:
    """The refusal for a joint that does not follow its keys."""
    rig, bones = handles.rig, armature.pose.bones
    own = int(rig.source_bones[joint])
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
