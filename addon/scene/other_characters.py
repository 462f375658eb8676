"""Capture another character as an obstacle, without taking Blender to each frame."""

from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.geometry.skinned import Skinning
from ...planners.geometry.world import Obstacle
from ..animation import fk
from ..animation.movers import AnimationDetector, is_animated
from ..stored import lookup
from . import skins

AGREEMENT = 3e-4  # of its extent, between our skinning and Blender's on the current frame


def is_plainly_skinned(obj: Any) -> bool:
    """Whether a plain rig deforms it by linear blending, and nothing else changes it."""
    armature = lookup.deformer(obj)
    shown = [modifier for modifier in obj.modifiers if modifier.show_viewport]
    if obj.type != "MESH" or obj.is_instancer or [modifier.type for modifier in shown] != ["ARMATURE"]:
        return False
    (modifier,) = shown
    return bool(
        armature
        and (modifier.object, obj.parent, obj.parent_type) == (armature, armature, "OBJECT")
        and modifier.use_vertex_groups
        and not (modifier.use_bone_envelopes or modifier.use_deform_preserve_volume or modifier.vertex_group)
        and not (obj.constraints or obj.rigid_body or any(map(is_animated, (obj, obj.data, obj.data.shape_keys))))
        and all(bone.bbone_segments == 1 for bone in armature.data.bones)
        and fk.is_plain(armature)
    )


def history(obj: Any, now: Obstacle, to_plan: Floats, frames: Floats) -> list[Obstacle] | None:
    """A plainly skinned object on some frames. None if on the first it is not `now`, as when it is posed by hand."""
    armature = lookup.deformer(obj)
    names = armature.pose.bones.keys()
    skin = skins.read_skin(armature, {name: bone for bone, name in enumerate([*names, ""])}, len(names) + 1, obj)
    if skin is None or skin.vertices.shape != now.mesh.vertices.shape:
        return None
    moves = fk.poses(armature, frames) @ rotations.affine_inverse(fk.rest_of(armature))
    moves = np.concatenate([moves, np.broadcast_to(np.eye(4), (len(frames), 1, 4, 4))], axis=1)  # for what has no bone
    moves = (to_plan @ AnimationDetector().path_of(armature, frames))[:, None] @ moves
    states = Skinning(skin.vertices, skin.faces, skin.weights).states(obj.name, moves[:, :, :3])
    theirs = now.vertices()
    return states if np.abs(states[0].vertices() - theirs).max() < AGREEMENT * np.ptp(theirs, axis=0).max() else None
