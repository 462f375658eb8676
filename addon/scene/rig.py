"""Read an armature as arrays, and recognise the humanoid in it.

A *bone* is one of the armature's, and a *joint* is one of the canonical skeleton's. The *body bones* are those among
which the humanoid is sought: the ORG bones of a Rigify rig, and all bones of any other.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, Ints
from ...planners.body.anatomy import Anatomy, find_anatomy
from ...planners.body.body import Body
from ...planners.body.bones import Bones, lineages
from ...planners.body.cloth import rigid_skin
from ...planners.body.gear import geared_sides
from ...planners.body.hierarchy import LIMB_ROLES
from ...planners.body.roles import ROLES, SIDES
from ...planners.body.shapes import fit_shapes
from ...planners.body.skeleton import Skeleton, build_skeleton
from ...planners.body.skin import Skin
from ...planners.body.soles import sole_pitches, stands_along
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.progress import Progress
from ...planners.repeatable import cbrt
from ..animation import constraints, fk
from ..animation.timeline import matrices, unit
from ..stored import settings
from . import rigify, skins

SHOWN_AS_MESHES = ("CURVE", "SURFACE", "FONT", "META")  # the types of object that Blender evaluates to a mesh
LEAST_DETERMINANT = 1e-18  # an armature whose matrix has a smaller one is scaled to nothing
UNIFORM_SCALE = 1e-4  # the share by which an armature's scales may differ before it counts as squashed (tuned)
LEAST_SKIN_SHARE = 1e-6  # a bone that has less than this share of the skin's area counts as having none (tuned)


@dataclass(frozen=True, eq=False)
class Humanoid:
    """The skeleton and the skin that were recognised in a rig.

    They depend only on its rest pose and meshes, so one instance serves every request until those change.
    """

    roles: dict[str, str]  # the name of the bone that has each role, such as "hips"
    skeleton: Skeleton
    skin: Skin | None  # in metres
    parents: tuple[int, ...] = ()  # of each body bone in the body, which need not be its parent in the armature

    @cached_property
    def geared(self) -> tuple[str, ...]:
        """The sides of the hands whose skin includes gear."""
        return geared_sides(self.skeleton, self.skin.by_joint(self.skeleton)) if self.skin else ()

    def body(self, progress: Progress) -> Body:
        """Return the body with its collision spheres, which are fitted to the skin on the first call."""
        if "_body" not in self.__dict__:
            progress.enter("Fitting shapes to the skin", 0.05)
            skin = rigid_skin(self.skeleton, self.skin)
            self.__dict__["_body"] = Body(self.skeleton, fit_shapes(self.skeleton, skin, progress))
        body: Body = self.__dict__["_body"]
        return body


@dataclass(frozen=True, eq=False)
class Rig:
    """An armature's pose bones as parallel arrays with parents first, its humanoid, and its place in the world.

    It holds names and no Blender data, so it outlives an undo.
    """

    name: str
    names: tuple[str, ...]  # of the bones
    parents: Ints  # the index of each bone's parent, or -1
    rest: Floats  # (bones, 4, 4), in the armature's space
    body_bones: Ints  # the indices of the body bones
    humanoid: Humanoid
    scale: float  # metres per unit of the rest pose
    to_plan: Floats  # (4, 4): from Blender's world to the planners' space
    placement: Floats  # (4, 4): from the armature's space to the planners'
    # The positions in `body_bones` of the bones with an attachment that is no mesh, and so is not in the skin.
    bones_with_gear: tuple[int, ...] = ()

    @cached_property
    def geared(self) -> tuple[str, ...]:
        """The sides of the hands that have gear in them."""
        skeleton = self.humanoid.skeleton
        joints = {skeleton.joint_of_bone[bone] for bone in self.bones_with_gear}
        return tuple(side for side in SIDES if side in self.humanoid.geared or joints & {*skeleton.hand_joints(side)})

    @cached_property
    def index(self) -> dict[str, int]:
        """The index of each bone, by its name."""
        return {name: bone for bone, name in enumerate(self.names)}

    @cached_property
    def lineages(self) -> list[list[int]]:
        """For each bone, the chain of bones from its root down to itself."""
        return lineages(self.parents)

    @cached_property
    def source_bones(self) -> Ints:
        """For each joint, the bone from which its frame is read."""
        return self.body_bones[self.humanoid.skeleton.source_bones]

    @cached_property
    def joint_of_bone(self) -> Ints:
        """For each bone, the joint that it moves with in the body, or -1. Its parent's may be any other."""
        joints = np.full(len(self.names), -1)
        joints[self.body_bones] = self.humanoid.skeleton.joint_of_bone
        return joints

    @cached_property
    def limbs(self) -> list[tuple[int, int, int]]:
        """The top, the middle and the end joint of each leg and each arm."""
        index = self.humanoid.skeleton.index
        return [(index[top], index[middle], index[end]) for top, middle, end in LIMB_ROLES]

    @cached_property
    def skin_bones(self) -> Ints:
        """The body bones that carry skin. Each must move with its joint, whatever its parent in the armature does."""
        skin = self.humanoid.skin
        return self.body_bones[np.unique(skin.weights.indices[skin.weights.data > 0]) if skin else []]

    def frames(self, pose: Floats) -> Floats:
        """Return (..., joints, 3, 4) joint frames in the planners' space, for (..., bones, 4, 4) pose matrices."""
        unscaled = rotations.affine_inverse(self.rest[self.body_bones]) @ np.diag([1 / self.scale] * 3 + [1])
        return self.humanoid.skeleton.frames_from(self.placement @ pose[..., self.body_bones, :, :] @ unscaled)

    def to_world(self, points: Floats) -> Floats:
        """Return some points of the planners' space in Blender's world."""
        return rotations.transform(rotations.affine_inverse(self.to_plan), points)


def evaluated(armature: Object) -> Object:
    """Return an object's evaluated copy, or refuse an object that the view layer does not evaluate."""
    shown = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
    if not shown.is_evaluated:
        raise PlanError("bad_input", f"'{armature.name}' is disabled or excluded in this view layer. Enable it first.")
    return shown


def read_pose(armature: Object) -> Floats:
    """Return the (bones, 4, 4) pose matrices in the armature's space, as Blender evaluates them now."""
    return matrices(evaluated(armature).pose.bones, "matrix")


def read_constraint_offsets(armature: Object, wanted: Iterable[int]) -> Floats:
    """Return the (wanted, 4, 4) offsets from some bones as they are evaluated to where their own channels put them.

    An offset is the identity unless a constraint moves the bone. IK turns the controls at a limb's root, and keying
    those as they are evaluated would change how they play elsewhere.
    """
    bones: list[Any] = list(evaluated(armature).pose.bones)
    pairs = []
    for bone in (bones[index] for index in wanted):
        parent = bone.parent
        above = {"parent_matrix": parent.matrix, "parent_matrix_local": parent.bone.matrix_local} if parent else {}
        pairs.append((bone.matrix, bone.bone.convert_local_to_pose(bone.matrix_basis, bone.bone.matrix_local, **above)))
    shown, own = np.array(pairs, float).swapaxes(0, 1)
    return rotations.affine_inverse(shown) @ own


def read_rig(armature: Object) -> Rig:
    """Return an armature as a `Rig` on the current frame, or refuse one that has no humanoid in it."""
    world = np.array(evaluated(armature).matrix_world, float)
    pose = read_pose(armature)
    if not (np.isfinite(world).all() and np.isfinite(pose).all()) or abs(np.linalg.det(world)) < LEAST_DETERMINANT:
        raise PlanError("bad_input", f"'{armature.name}' has a scale of zero, or a transform that is not a number.")
    names = tuple(armature.pose.bones.keys())
    parents, rest = _parents(armature), fk.rest_of(armature)

    body_bones, column_of, body_parents = body_bones_of(armature)
    skin = skins.read_skin(armature, column_of, len(body_bones))
    to_plan = _to_plan(world)
    placement = to_plan @ world
    turn = rotations.nearest_rotation(placement)
    layout = _RestLayout(tuple(names[b] for b in body_bones), body_parents, rest[body_bones, :3, 3].tobytes(), skin)
    up, forward = tuple(np.round(turn[2])), tuple(np.round(-turn[1]))  # the world's, in the armature's space
    given = tuple(settings.named_bones(settings.of(armature).bones).items())
    try:
        anatomy = _anatomy(layout, up, forward, given)
    except PlanError as refusal:
        raise PlanError(refusal.status, f"'{armature.name}': {refusal}") from None
    hips = body_bones[anatomy.roles["hips"]]
    volume = np.linalg.det((placement @ pose[hips])[:3, :3]) / np.linalg.det(rest[hips, :3, :3])
    if volume <= 0:
        raise PlanError("unsupported_rig", f"The bone '{names[hips]}' is scaled to zero or mirrored. Reset its scale.")
    scale = float(f"{cbrt(volume):.5g}")  # rounded, so that the humanoid is found in the cache in any pose
    is_tilted = skin is not None and stands_along(anatomy.bones, anatomy.roles, skin, turn[2])
    humanoid = _humanoid(anatomy, skin, scale, tuple(np.round(turn[2], 4)) if is_tilted else None)
    with_gear = _bones_with_gear(armature, column_of)
    return Rig(armature.name, names, parents, rest, body_bones, humanoid, scale, to_plan, placement, with_gear)


def _bones_with_gear(armature: Object, column_of: dict[str, int]) -> tuple[int, ...]:
    """Return the positions among the body bones of those to which a visible curve, text or instancer is attached."""
    return tuple(
        column_of[bone]
        for obj, bone in skins.attachments(armature).items()
        if bone in column_of and (obj.type in SHOWN_AS_MESHES or obj.is_instancer) and obj.visible_get()
    )


def _parents(armature: Object) -> Ints:
    index = {name: bone for bone, name in enumerate(armature.pose.bones.keys())}
    return np.array([index[bone.parent.name] if bone.parent else -1 for bone in armature.pose.bones], int)


class BodyBones(NamedTuple):
    """The bones of an armature that make up its body."""

    indices: Ints  # among the pose bones
    column_of: dict[str, int]  # by the name of any bone: the position in `indices` of the body bone that it moves with
    parents: tuple[int, ...]  # the position in `indices` of each body bone's parent, or -1


def body_bones_of(armature: Object) -> BodyBones:
    """Return an armature's body bones."""
    names, parents = tuple(armature.pose.bones.keys()), tuple(_parents(armature).tolist())
    if rigify.is_generated(armature):
        return _rigify_body_bones(names, parents)
    columns, carried = {name: bone for bone, name in enumerate(names)}, np.array(parents)
    for root in np.flatnonzero(carried < 0).tolist():  # a Child Of constraint may stand in for its parent
        bone = armature.pose.bones[root]
        carrier = any(c.type == "CHILD_OF" for c in bone.constraints) and constraints.carrier(bone, armature)
        if carrier and root not in lineages(carried)[columns[carrier]]:
            carried[root] = columns[carrier]
    return BodyBones(np.arange(len(names)), columns, tuple(carried.tolist()))


@lru_cache(skins.REMEMBERED)
def _rigify_body_bones(names: tuple[str, ...], parents: tuple[int, ...]) -> BodyBones:
    above = rigify.parent_names(names, parents)
    tree = rigify.hierarchy(above)
    own = {name: column for column, name in enumerate(tree)}
    column_of = {bone: own[name] for bone in names if (name := rigify.led_by(bone, above))}
    body_parents = tuple(own.get(parent or "", -1) for parent in tree.values())
    return BodyBones(np.array([names.index(name) for name in tree]), column_of, body_parents)


def _to_plan(world: Floats) -> Floats:
    """Return the (4, 4) matrix from Blender's world into the planners' space, for an armature's world matrix.

    It converts scene units to metres. A squashed or mirrored character is planned in a space that undoes just that.
    """
    axes, stretch, _ = np.linalg.svd(world[:3, :3])
    linear = np.eye(3)
    if np.ptp(stretch) > UNIFORM_SCALE * stretch.mean():
        linear = axes @ np.diag(stretch.mean() / stretch) @ axes.T
    if np.linalg.det(world) < 0:
        linear = np.diag([-1, 1, 1]) @ linear
    return rotations.to_4x4(rotations.frame(linear * unit(), np.zeros(3)))


@dataclass(frozen=True)
class _RestLayout:
    """The body bones and the skin in the armature's space, in a form that can be the key of a cache."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    heads: bytes  # (bones, 3) in the rest pose
    skin: Skin | None

    def bones(self) -> Bones:
        """Return the bones, each with the area and the centre of its share of the skin."""
        heads = np.frombuffer(self.heads).reshape(-1, 3)
        areas, centres = self.skin.shares() if self.skin else (np.zeros(len(heads)), heads)
        areas = np.where(areas > LEAST_SKIN_SHARE * areas.sum(), areas, 0)
        centres = np.where(areas[:, None] > 0, centres, heads)
        return Bones(self.names, np.array(self.parents, int), heads, areas, centres)


@lru_cache(skins.REMEMBERED)
def _anatomy(
    layout: _RestLayout, up: tuple[float, ...], forward: tuple[float, ...], given: tuple[tuple[str, str], ...]
) -> Anatomy:
    """Return the body among the bones. `given` has the roles that the user has named bones for."""
    return find_anatomy(layout.bones(), layout.skin, np.array(up), np.array(forward), dict(given))


@lru_cache(skins.REMEMBERED)
def _humanoid(anatomy: Anatomy, skin: Skin | None, scale: float, tilted_up: tuple[float, ...] | None) -> Humanoid:
    """Return the humanoid in metres. `tilted_up` is the body's up in an armature that is tilted inside it."""
    bones, roles = anatomy.bones, anatomy.roles
    up = None if tilted_up is None else rotations.unit(np.array(tilted_up))
    in_metres = replace(bones, heads=scale * bones.heads, centres=scale * bones.centres)
    skeleton = build_skeleton(in_metres, roles, up, sole_pitches(bones, roles, skin, up) if skin else None)
    named = {role: bones.names[bones.real[roles[role]]] for role in ROLES}
    parents = tuple(bones.parents[: len(bones.names) - bones.tips].tolist())
    return Humanoid(named, skeleton, skin and replace(skin, vertices=scale * skin.vertices), parents)
