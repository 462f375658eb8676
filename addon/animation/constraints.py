"""Compute what Blender's common bone constraints do, on many frames at once.

Matrices are (frames, 4, 4) stacks in the armature's space. The results are close and not exact: scale is only carried
along, and limits are left out. They serve as a prediction, which playing the keys then confirms.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from bpy.types import Object, PoseBone

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..stored.followers import has_all_axes

PoseOf: TypeAlias = Callable[[PoseBone], Floats]
"""Gives the matrices of a bone, after its constraints."""

COPYING = ("COPY_TRANSFORMS", "COPY_ROTATION", "COPY_LOCATION")
AIMING = ("DAMPED_TRACK", "STRETCH_TO")
REPARENTING = ("CHILD_OF", "ARMATURE")  # the constraints that carry a bone along as a parent would
LEFT_OUT = ("COPY_SCALE", "MAINTAIN_VOLUME", "LIMIT_")  # the beginnings of the types that seldom move a bone
SPACES = ("WORLD", "POSE", "LOCAL")


def acting(bone: PoseBone) -> list[Any]:
    """Return a bone's constraints that move it at present."""
    return [c for c in bone.constraints if c.enabled and c.is_valid and c.influence and not c.type.startswith(LEFT_OUT)]


def is_known(constraint: Any, armature: Object) -> bool:
    """Tell whether `constrained` can compute a constraint, whose targets must be bones of its own armature."""
    if constraint.type not in (*COPYING, *AIMING, *REPARENTING):
        return False
    is_own = all(link.target == armature and link.subtarget in armature.pose.bones for link in _links(constraint))
    return (
        is_own and has_all_axes(constraint) and constraint.owner_space in SPACES and constraint.target_space in SPACES
    )


def carrier(bone: PoseBone, armature: Object) -> str | None:
    """Return the name of the one bone that carries a bone along by a constraint, if nothing else constrains that."""
    links = [link for constraint in acting(bone) for link in _links(constraint)]
    is_whole = all(c.type in REPARENTING and c.influence == 1 and is_known(c, armature) for c in acting(bone))
    return links[0].subtarget if is_whole and len(links) == 1 else None


def inputs(bone: PoseBone, armature: Object) -> list[PoseBone | None]:
    """Return the bones from which a bone with known constraints is computed. None stands for the armature itself."""
    found = [bone.parent]
    for constraint in acting(bone):
        for target in (armature.pose.bones[link.subtarget] for link in _links(constraint)):
            found += [target, target.parent] if constraint.target_space == "LOCAL" else [target]
    return found


def constrained(bone: PoseBone, armature: Object, pose_of: PoseOf) -> Floats:
    """Return the matrices of a bone with known constraints, whose own channels stay as they are now."""
    unposed = _unposed(bone, pose_of)
    matrices = unposed @ np.array(bone.matrix_basis)
    for constraint in acting(bone):
        if constraint.type in REPARENTING:
            result = _carried(constraint, armature, pose_of) @ matrices
        elif constraint.type in AIMING:
            result = _aimed(matrices, _target(constraint, armature, pose_of)[..., :3, 3], constraint)
        elif constraint.owner_space == "LOCAL":
            local = rotations.affine_inverse(unposed) @ matrices
            result = unposed @ _copied(local, _target(constraint, armature, pose_of), constraint)
        else:
            result = _copied(matrices, _target(constraint, armature, pose_of), constraint)
        matrices = result if constraint.influence == 1 else _mixed(matrices, result, constraint.influence)
    if bone.bone.use_connect:  # nothing moves it off its parent's tail
        matrices[..., :3, 3] = unposed[..., :3, 3]
    return matrices


def _links(constraint: Any) -> list[Any]:
    """Return the items that name a constraint's targets. An Armature constraint has several, each with a weight."""
    return [link for link in constraint.targets if link.weight] if constraint.type == "ARMATURE" else [constraint]


def _unposed(bone: PoseBone, pose_of: PoseOf) -> Floats:
    """Return where a bone's parent puts it, which is the origin of its local space."""
    rest = np.array(bone.bone.matrix_local)
    if not bone.parent:
        return rest
    matrices = pose_of(bone.parent) @ np.array(bone.parent.bone.matrix_local.inverted_safe()) @ rest
    if not bone.bone.use_inherit_rotation:
        matrices[..., :3, :3] = rest[:3, :3]
    elif bone.bone.inherit_scale != "FULL":
        matrices[..., :3, :3] /= _scales(matrices)
    return matrices


def _target(constraint: Any, armature: Object, pose_of: PoseOf) -> Floats:
    """Return a constraint's target in the constraint's target space."""
    bone = armature.pose.bones[constraint.subtarget]
    along = np.eye(4)
    along[1, 3] = getattr(constraint, "head_tail", 0.0) * bone.bone.length
    matrices = pose_of(bone) @ along
    is_local = constraint.target_space == "LOCAL"
    return rotations.affine_inverse(_unposed(bone, pose_of)) @ matrices if is_local else matrices


def _carried(constraint: Any, armature: Object, pose_of: PoseOf) -> Floats:
    """Return the weighted mean of the moves that a constraint's targets have made from their rest pose."""
    links = [(armature.pose.bones[link.subtarget], getattr(link, "weight", 1.0)) for link in _links(constraint)]
    moves = [weight * pose_of(bone) @ np.array(bone.bone.matrix_local.inverted_safe()) for bone, weight in links]
    return np.sum(moves, axis=0) / sum(weight for _, weight in links) if links else np.eye(4)


def _copied(own: Floats, target: Floats, constraint: Any) -> Floats:
    """Return some matrices after they have copied the whole of a target, its rotation or its location."""
    own, target = (matrices.copy() for matrices in np.broadcast_arrays(own, target))
    if constraint.type == "COPY_LOCATION":
        own[..., :3, 3] = target[..., :3, 3] + constraint.use_offset * own[..., :3, 3]
        return own
    is_whole = constraint.type == "COPY_TRANSFORMS"
    ours, theirs = (own, target) if is_whole else (own[..., :3, :3], target[..., :3, :3] / _scales(target))
    if constraint.mix_mode == "REPLACE":
        ours[:] = theirs if is_whole else theirs * _scales(own)
    else:
        ours[:] = theirs @ ours if constraint.mix_mode.startswith("BEFORE") else ours @ theirs
    return own


def _aimed(own: Floats, points: Floats, constraint: Any) -> Floats:
    """Return some matrices turned the shortest way to point at some points, and stretched if the constraint does so."""
    name = getattr(constraint, "track_axis", "TRACK_Y")
    axes = own[..., :3, "XYZ".index(name[-1])] * (-1 if "NEGATIVE" in name else 1)
    axes, lines = np.broadcast_arrays(axes, points - own[..., :3, 3])
    linear = rotations.shortest_arc(axes, lines) @ own[..., :3, :3]
    if constraint.type == "STRETCH_TO" and constraint.rest_length:
        linear[..., 1] = lines / constraint.rest_length
    return rotations.to_4x4(rotations.frame(linear, points - lines))


def _mixed(before: Floats, after: Floats, share: float) -> Floats:
    """Return the matrices that lie a share of the way from some matrices to others, as an influence mixes them."""
    before, after = np.broadcast_arrays(before, after)
    start, end = rotations.nearest_rotation(before), rotations.nearest_rotation(after)
    turns = start @ rotations.from_vector(share * rotations.to_vector(rotations.transposed(start) @ end))
    matrices = before + share * (after - before)
    matrices[..., :3, :3] = turns * (_scales(before) + share * (_scales(after) - _scales(before)))
    return matrices


def _scales(matrices: Floats) -> Floats:
    """Return the (..., 1, 3) lengths of some matrices' axes, none of which is quite zero."""
    return np.maximum(rotations.length(rotations.transposed(matrices[..., :3, :3])), 1e-12)[..., None, :]
