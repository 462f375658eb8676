"""Compute a plain rig's poses from its curves by forward kinematics.

That is many times faster than taking Blender to each frame. A rig is *plain* if only its action's keys move it.
"""

import bpy
import numpy as np
from bpy.types import Object, PoseBone

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from . import curves, transforms
from .movers import AnimationDetector, is_animated
from .timeline import has_frame_handlers, matrices


def is_plain(armature: Object) -> bool:
    """Tell whether `poses` gives what Blender would play.

    That needs bones which only the keys of the active action move, with full inheritance from their parents, and an
    object that is simply placed. Time remapping and frame handlers rule it out.
    """
    animation, data = armature.animation_data, armature.data
    render = bpy.context.scene.render
    if animation and (animation.drivers or curves.playing_strips(armature) or animation.action_influence < 1):
        return False
    if animation and (animation.action_blend_type != "REPLACE" or animation.action_extrapolation == "NOTHING"):
        return False
    return bool(
        data.pose_position == "POSE"
        and armature.mode != "EDIT"
        and render.frame_map_old == render.frame_map_new
        and not (is_animated(data) or has_frame_handlers())
        and not any(bone.constraints for bone in armature.pose.bones)
        and all(b.use_inherit_rotation and b.use_local_location and b.inherit_scale == "FULL" for b in data.bones)
        and AnimationDetector().is_simply_placed(armature)
    )


def rest_of(armature: Object) -> Floats:
    """Return the (bones, 4, 4) rest matrices in the armature's space, in the order of the pose bones."""
    order = {name: bone for bone, name in enumerate(armature.data.bones.keys())}
    return matrices(armature.data.bones, "matrix_local")[[order[bone.name] for bone in armature.pose.bones]]


def pose_of(armature: Object, name: str, frames: Floats) -> Floats:
    """Return the (frames, 4, 4) pose matrices of one bone of a plain rig, in the armature's space."""
    playing, bone = transforms.live_curves(armature), armature.pose.bones[name]
    found = np.eye(4)[None]
    for own in (*bone.parent_recursive[::-1], bone):
        rest = np.array(own.bone.matrix_local, float)
        found = found @ rest @ _bases(own, playing, frames) @ rotations.affine_inverse(rest)
    return found @ rest


def _bases(bone: PoseBone, playing: transforms.LiveCurves, frames: Floats) -> Floats:
    """Return a bone's (frames, 4, 4) basis matrices as they take effect, which is without a move if it is connected."""
    bases = transforms.bases(bone, playing, frames)
    if bone.bone.use_connect:
        bases[:, :3, 3] = 0
    return bases


def poses(armature: Object, frames: Floats) -> Floats:
    """Return the (frames, bones, 4, 4) pose matrices of a plain rig, in the armature's space."""
    playing = transforms.live_curves(armature)
    rest = rest_of(armature)
    bones = armature.pose.bones
    index = {bone.name: i for i, bone in enumerate(bones)}
    found = np.empty((len(bones), len(frames), 4, 4))
    for i, bone in enumerate(bones):
        basis = _bases(bone, playing, frames)
        if bone.parent:
            parent = index[bone.parent.name]
            found[i] = found[parent] @ (rotations.affine_inverse(rest[parent]) @ rest[i] @ basis)
        else:
            found[i] = rest[i] @ basis
    return found.swapaxes(0, 1)
