"""Compute a plain rig's poses from its curves by forward kinematics.

That is many times faster than taking Blender to each frame. A rig is *plain* if only its action's keys move it.
"""

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from . import transforms
from .movers import AnimationDetector
from .timeline import matrices


def is_plain(armature: Object) -> bool:
    """Tell whether `poses` gives what Blender would play.

    That needs bones which only the keys of the active action move, with full inheritance from their parents, and an
    object that is simply placed. Time remapping and frame handlers rule it out.
    """
    return AnimationDetector().is_plain_rig(armature)


def rest_of(armature: Object) -> Floats:
    """Return the (bones, 4, 4) rest matrices in the armature's space, in the order of the pose bones."""
    order = {name: bone for bone, name in enumerate(armature.data.bones.keys())}
    return matrices(armature.data.bones, "matrix_local")[[order[bone.name] for bone in armature.pose.bones]]


def poses(armature: Object, frames: Floats) -> Floats:
    """Return the (frames, bones, 4, 4) pose matrices of a plain rig, in the armature's space."""
    playing = transforms.live_curves(armature)
    rest = rest_of(armature)
    bones = armature.pose.bones
    index = {bone.name: i for i, bone in enumerate(bones)}
    found = np.empty((len(bones), len(frames), 4, 4))
    for i, bone in enumerate(bones):
        basis = transforms.bone_bases(bone, playing, frames)
        if bone.parent:
            parent = index[bone.parent.name]
            found[i] = found[parent] @ (rotations.affine_inverse(rest[parent]) @ rest[i] @ basis)
        else:
            found[i] = rest[i] @ basis
    return found.swapaxes(0, 1)
