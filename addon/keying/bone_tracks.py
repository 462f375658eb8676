"""Turn the matrices that a plan gives the bones into values for their location, rotation and scale channels."""

import numpy as np
from bpy.types import Bone, Object, PoseBone
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import transforms
from .keys import BonePoses, KeyTrack

# A property that changes by less than these is not keyed.
MIN_SHIFT = 4e-4  # metres in an adult (tuned)
MIN_TURN = 1e-5  # in the units of the rotation's channels (tuned)
MIN_STRETCH = 1e-3  # of a scale factor (tuned)
MIN_TURN_FROM_OWN = 3e-4  # radians from the user's own keys, which is more than single precision alone makes (tuned)

MAX_SHEAR = 2e-4  # by which the entries of a basis may differ from what its channels can express (tuned)
UNSCALED = 5e-5  # by which the products of unscaled axes may be off, as single precision leaves them (tuned)


def tracks(
    armature: Object, poses: BonePoses, frames: Floats, parent_matrices: Floats, firsts: dict[str, Floats]
) -> list[KeyTrack]:
    """Return the keys that put the bones in their poses on some frames. Properties that do not change get none.

    `parent_matrices` has the (keys, keyed bones, 4, 4) matrices that the bones' parents are expected to have. `firsts`
    has the (bones, width) values of each transform property on the first frame, from which the keys go on without a
    flip.
    """
    keyed_bones, rig = poses.keyed_bones, poses.keyed_bones.rig
    keyed = np.array(keyed_bones.bones)
    bones = [armature.pose.bones[bone] for bone in keyed.tolist()]
    signs = np.where(firsts["scale"][keyed] < 0, -1, 1)
    parts, displaced = _local_transforms(bones, poses, parent_matrices, signs)
    locations, turns, scales = parts

    metres = rotations.length((rig.placement @ parent_matrices[0])[:, :3, 0]) / rig.humanoid.skeleton.size
    quaternions = rotations.continuous(rotations.to_quaternion(turns))
    if poses.own:
        pairs = zip(parts, _decompose(poses.own.bases, signs), strict=True)
        changes = [
            np.abs(ours - theirs).reshape(len(frames), len(bones), -1).max(axis=(0, 2)) for ours, theirs in pairs
        ]
    found = []
    for i, bone in enumerate(bones):
        name = transforms.rotation_property(bone.rotation_mode)
        rotation = transforms.rotation_keys(bone.rotation_mode, frames, quaternions[:, i], firsts[name][keyed[i]])
        is_released = keyed[i] in keyed_bones.released
        min_shift = np.inf if bone.bone.use_connect else MIN_SHIFT / metres[i]
        candidates = (
            (KeyTrack(bone, "location", frames, locations[:, i]), min_shift),
            (KeyTrack(bone, name, *rotation), MIN_TURN_FROM_OWN if poses.own else MIN_TURN),
            (
                KeyTrack(bone, "scale", frames, scales[:, i]),
                MIN_STRETCH if keyed[i] in displaced or is_released else np.inf,
            ),
        )
        for part, (track, least) in enumerate(candidates):
            from_first = np.abs(track.values - firsts[track.name][keyed[i]]).max()
            change = max(changes[part][i], from_first * is_released) if poses.own else from_first
            if change > least or bone.path_from_id(track.name) in keyed_bones.animated:
                found.append(track)
    return found


def _local_transforms(
    bones: list[PoseBone], poses: BonePoses, parent_matrices: Floats, signs: Floats
) -> tuple[tuple[Floats, Floats, Floats], set[int]]:
    """Return the keyed bones' locations, rotations and scales, and the bones that those cannot place exactly.

    Under a stretched parent a bone would need shear, which channels cannot express. Its children must then start
    from where it really ends up, so `parent_matrices` is corrected in place.
    """
    rig, keyed = poses.keyed_bones.rig, np.array(poses.keyed_bones.bones)
    parents = rig.parents[keyed]
    constraint_offsets = poses.constraint_offsets()
    wanted = poses.of(keyed) @ constraint_offsets
    into_parents = np.where((parents >= 0)[:, None, None], rotations.affine_inverse(rig.rest[parents]), np.eye(4))
    offsets = into_parents @ rig.rest[keyed]
    bases = rotations.affine_inverse(parent_matrices @ offsets) @ wanted
    locations, turns, scales = _decompose(bases, signs)
    is_sheared = np.abs(turns * scales[..., None, :] - bases[..., :3, :3]).max(axis=(0, 2, 3)) > MAX_SHEAR
    reached: dict[int, Floats] = {}  # the matrices that the displaced bones really get
    for i, bone in enumerate(pose_bone.bone for pose_bone in bones):
        inherits_all = bone.use_inherit_rotation and bone.use_local_location and bone.inherit_scale == "FULL"
        if parents[i] in reached or not inherits_all:
            parent = parent_matrices[:, i] = reached.get(parents[i], parent_matrices[:, i])
            if inherits_all or (bone.use_inherit_rotation and _are_unscaled(parent)):  # no scale is there to inherit
                basis = rotations.affine_inverse(parent @ offsets[i]) @ wanted[:, i]
                if not bone.use_local_location:  # its location is along its parent's axes
                    basis[:, :3, 3] = basis[:, :3, 3] @ offsets[i, :3, :3].T
            else:
                basis = _bases(bone, wanted[:, i], parent)
            locations[:, i], turns[:, i], scales[:, i] = _decompose(basis, signs[i])
        if inherits_all and (is_sheared[i] or parents[i] in reached):
            own = rotations.frame(turns[:, i] * scales[:, i, None], locations[:, i] * (not bone.use_connect))
            placed = parent_matrices[:, i] @ offsets[i] @ rotations.to_4x4(own)
            reached[keyed[i]] = placed @ rotations.affine_inverse(constraint_offsets[:, i])
    return (locations, turns, scales), set(reached)


def _are_unscaled(matrices: Floats) -> bool:
    """Tell whether some (keys, 4, 4) matrices only turn and shift, and neither stretch nor mirror."""
    linear = matrices[:, :3, :3]
    return bool(
        np.abs(rotations.transposed(linear) @ linear - np.eye(3)).max() < UNSCALED and np.linalg.det(linear[0]) > 0
    )


def _decompose(bases: Floats, signs: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the locations, rotation matrices and scales of some basis matrices, whose scales have given signs.

    Where a basis is sheared, the bone's own Y axis is the one that stays exact.
    """
    linear = bases[..., :3, :3] * signs[..., None, :]
    turns = rotations.from_axes(linear[..., 1], linear[..., 0])[..., [1, 2, 0]]
    return bases[..., :3, 3].copy(), turns, (turns * linear).sum(axis=-2) * signs


def _bases(bone: Bone, matrices: Floats, parents: Floats) -> Floats:
    """Return the (keys, 4, 4) bases that give a bone some matrices under its parent's, as Blender computes them.

    This is slow, and is only for a bone that does not inherit all of its parent's transform.
    """
    found = []
    for matrix, parent in zip(matrices.tolist(), parents.tolist(), strict=True):
        above = (
            {"parent_matrix": Matrix(parent), "parent_matrix_local": bone.parent.matrix_local} if bone.parent else {}
        )
        found.append(bone.convert_local_to_pose(Matrix(matrix), bone.matrix_local, invert=True, **above))
    return np.array(found, float)
