"""Capture another character as an obstacle, without taking Blender to each frame."""

from typing import Any

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.geometry.skinned import Skinning
from ...planners.geometry.world import Obstacle
from ..animation import fk
from ..animation.movers import AnimationDetector, is_animated
from ..stored import lookup
from . import skins

SKINNING_TOLERANCE = 3e-4  # the share of a mesh's extent by which our skinning may differ from Blender's (tuned)


def is_plainly_skinned(obj: Object) -> bool:
    """Tell whether a plain rig deforms an object by linear blend skinning, and nothing else changes the object."""
    armature = lookup.deformer(obj)
    shown: list[Any] = [modifier for modifier in obj.modifiers if modifier.show_viewport]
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


def history(obj: Object, now: Obstacle, to_plan: Floats, frames: Floats) -> list[Obstacle] | None:
    """Return a plainly skinned object as an obstacle on each of some frames, of which the first is the current one.

    `now` is the object as Blender has evaluated it. The result is None if our own skinning does not match that, as when
    the rig has been posed by hand.
    """
    armature = lookup.deformer(obj)
    assert armature is not None, "A plainly skinned object has an armature."
    names = armature.pose.bones.keys()
    skin = skins.read_skin(armature, {name: bone for bone, name in enumerate([*names, ""])}, len(names) + 1, obj)
    if skin is None or skin.vertices.shape != now.mesh.vertices.shape:
        return None
    moves = fk.poses(armature, frames) @ rotations.affine_inverse(fk.rest_of(armature))
    # One more bone, which never moves, takes the vertices that have no weights.
    moves = np.concatenate([moves, np.broadcast_to(np.eye(4), (len(frames), 1, 4, 4))], axis=1)
    moves = (to_plan @ AnimationDetector().path_of(armature, frames))[:, None] @ moves
    states = Skinning(skin.vertices, skin.faces, skin.weights).states(obj.name, moves[:, :, :3])
    evaluated = now.vertices()
    error = np.abs(states[0].vertices() - evaluated).max()
    return states if error < SKINNING_TOLERANCE * np.ptp(evaluated, axis=0).max() else None
