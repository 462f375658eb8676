"""An armature as arrays, and the humanoid in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats, Ints
from ...planners.body.body import Body
from ...planners.body.bones import Bones, lineages
from ...planners.body.gear import geared_sides
from ...planners.body.recognise import find_roles
from ...planners.body.roles import SIDES
from ...planners.body.shapes import fit_shapes
from ...planners.body.skeleton import Skeleton, build_skeleton
from ...planners.body.skin import Skin, stand_in_skin
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.progress import Progress
from ...planners.repeatable import cbrt
from ..animation import fk
from ..animation.timeline import matrices, unit
from ..stored import settings
from . import rigify, skins

SHOWN_AS_MESHES = ("CURVE", "SURFACE", "FONT", "META")


@dataclass(frozen=True, eq=False)
class Humanoid:
    """All that depends only on a rig's rest pose and skin, and so serves every request until those change."""

    roles: dict[str, str]
    skeleton: Skeleton
    skin: Skin | None  # in metres

    @cached_property
    def geared(self) -> tuple[str, ...]:
        """Return the sides of the hands whose skin includes gear."""
        return geared_sides(self.skeleton, self.skin.by_joint(self.skeleton)) if self.skin else ()

    def body(self, progress: Progress) -> Body:
        if "_body" not in self.__dict__:
            progress.enter("Fitting shapes to the skin", 0.05)
            skin = self.skin.by_joint(self.skeleton) if self.skin else stand_in_skin(self.skeleton)
            self.__dict__["_body"] = Body(self.skeleton, fit_shapes(self.skeleton, skin, progress))
        body: Body = self.__dict__["_body"]
        return body


@dataclass(frozen=True, eq=False)
class Rig:
    """Parallel arrays over the pose bones, parents first. Holds names only, so it outlives an undo."""

    name: str
    names: tuple[str, ...]
    parents: Ints
    rest: Floats  # (bones, 4, 4), in the armature's space
    members: Ints  # the bones among which the skeleton was sought
    figure: Humanoid
    scale: float  # metres per unit of the rest pose
    to_plan: Floats  # (4, 4): from Blender's world to the planners' space
    placement: Floats  # (4, 4): from the armature's space to the planners'
    laden: tuple[int, ...] = ()  # the places in `members` of the bones that bear something which is not in the skin

    @cached_property
    def geared(self) -> tuple[str, ...]:
        """Return the sides of the hands that have gear in them."""
        skeleton = self.figure.skeleton
        joints = {skeleton.joint_of_bone[member] for member in self.laden}
        return tuple(side for side in SIDES if side in self.figure.geared or joints & {*skeleton.hand_joints(side)})

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: bone for bone, name in enumerate(self.names)}

    @cached_property
    def lineages(self) -> list[list[int]]:
        return lineages(self.parents)

    @cached_property
    def source_bones(self) -> Ints:
        """For each joint, the bone from which its frame is read."""
        return self.members[self.figure.skeleton.source_bones]

    @cached_property
    def riders(self) -> Ints:
        """For each bone, the joint that it moves with, or -1."""
        riders = np.full(len(self.names), -1)
        riders[self.members] = self.figure.skeleton.joint_of_bone
        return riders

    def frames(self, pose: Floats) -> Floats:
        """Joint frames in the planners' space, from (..., bones, 4, 4) pose matrices."""
        unscaled = rotations.affine_inverse(self.rest[self.members]) @ np.diag([1 / self.scale] * 3 + [1])
        return self.figure.skeleton.frames_from(self.placement @ pose[..., self.members, :, :] @ unscaled)

    def to_world(self, points: Floats) -> Floats:
        return rotations.transform(rotations.affine_inverse(self.to_plan), points)


def evaluated(armature: Any) -> Any:
    shown = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
    if not shown.is_evaluated:
        raise PlanError("bad_input", f"'{armature.name}' is disabled or excluded in this view layer. Enable it first.")
    return shown


def read_pose(armature: Any) -> Floats:
    """(bones, 4, 4) matrices in the armature's space, as Blender evaluates them now."""
    return matrices(evaluated(armature).pose.bones, "matrix")


def read_leeway(armature: Any, wanted: Iterable[int]) -> Floats:
    """(wanted, 4, 4): from bones as they are evaluated to where their own channels put them, before any constraint.

    IK turns the controls at a limb's root. Keying them as they are evaluated would change how they play elsewhere.
    """
    bones, pairs = list(evaluated(armature).pose.bones), []
    for bone in (bones[index] for index in wanted):
        parent = bone.parent
        above = {"parent_matrix": parent.matrix, "parent_matrix_local": parent.bone.matrix_local} if parent else {}
        pairs.append((bone.matrix, bone.bone.convert_local_to_pose(bone.matrix_basis, bone.bone.matrix_local, **above)))
    shown, own = np.array(pairs, float).swapaxes(0, 1)
    return rotations.affine_inverse(shown) @ own


def read_rig(armature: Any) -> Rig:
    """Raises `PlanError` if there is no humanoid in it."""
    world, pose = np.array(evaluated(armature).matrix_world, float), read_pose(armature)
    if not (np.isfinite(world).all() and np.isfinite(pose).all()) or abs(np.linalg.det(world)) < 1e-18:
        raise PlanError("bad_input", f"'{armature.name}' has a scale of zero, or a transform that is not a number.")
    names = tuple(armature.pose.bones.keys())
    parents, rest = _parents(armature), fk.rest_of(armature)

    members, column_of, member_parents = members_of(armature)
    skin = skins.read_skin(armature, column_of, len(members))
    to_plan = _to_plan(world)
    placement = to_plan @ world
    turn = rotations.nearest_rotation(placement)
    layout = _RestLayout(tuple(names[b] for b in members), member_parents, rest[members, :3, 3].tobytes(), skin)
    given = tuple(settings.named_bones(settings.of(armature).bones).items())
    try:
        roles = _roles(layout, tuple(np.round(turn[2])), tuple(np.round(-turn[1])), given)
    except PlanError as refusal:
        raise PlanError(refusal.status, f"'{armature.name}': {refusal}") from None
    hips = members[dict(roles)["hips"]]
    volume = np.linalg.det((placement @ pose[hips])[:3, :3]) / np.linalg.det(rest[hips, :3, :3])
    if volume <= 0:
        raise PlanError("unsupported_rig", f"The bone '{names[hips]}' is scaled to zero or mirrored. Reset its scale.")
    scale = float(f"{cbrt(volume):.5g}")
    figure, laden = _figure(layout, roles, scale), _laden(armature, column_of)
    return Rig(armature.name, names, parents, rest, members, figure, scale, to_plan, placement, laden)


def _laden(armature: Any, column_of: dict[str, int]) -> tuple[int, ...]:
    """Return the members on which a visible curve, text or instance hangs."""
    return tuple(
        column_of[bone]
        for obj, bone in skins.attachments(armature).items()
        if bone in column_of and (obj.type in SHOWN_AS_MESHES or obj.is_instancer) and obj.visible_get()
    )


def _parents(armature: Any) -> Ints:
    index = {name: bone for bone, name in enumerate(armature.pose.bones.keys())}
    return np.array([index[bone.parent.name] if bone.parent else -1 for bone in armature.pose.bones], int)


def members_of(armature: Any) -> tuple[Ints, dict[str, int], tuple[int, ...]]:
    """The bones that make up the body, the one of those that each bone's skin follows, and their own parents."""
    names = tuple(armature.pose.bones.keys())
    if not rigify.is_generated(armature):
        columns = {name: bone for bone, name in enumerate(names)}
        return np.arange(len(names)), columns, tuple(_parents(armature).tolist())
    bones = armature.data.bones
    tree = rigify.hierarchy(bones)
    own = {name: column for column, name in enumerate(tree)}
    column_of = {bone.name: own[name] for bone in bones if (name := rigify.led_by(bone, bones))}
    return (
        np.array([names.index(name) for name in tree]),
        column_of,
        tuple(own.get(p or "", -1) for p in tree.values()),
    )


def _to_plan(world: Floats) -> Floats:
    """Scene units to metres. A squashed or mirrored character is planned in a space that undoes just that."""
    axes, stretch, _ = np.linalg.svd(world[:3, :3])
    linear = np.eye(3)
    if np.ptp(stretch) > 1e-4 * stretch.mean():
        linear = axes @ np.diag(stretch.mean() / stretch) @ axes.T
    if np.linalg.det(world) < 0:
        linear = np.diag([-1, 1, 1]) @ linear
    return rotations.to_4x4(rotations.frame(linear * unit(), np.zeros(3)))


@dataclass(frozen=True)
class _RestLayout:
    """Bones and skin in the armature's space, in a form that can be compared with the last request's."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    heads: bytes
    skin: Skin | None

    def bones(self, scale: float) -> Bones:
        heads = np.frombuffer(self.heads).reshape(-1, 3)
        areas, centres = self.skin.shares() if self.skin else (np.zeros(len(heads)), heads)
        areas = np.where(areas > 1e-6 * areas.sum(), areas, 0)
        centres = np.where(areas[:, None] > 0, centres, heads)
        return Bones(self.names, np.array(self.parents, int), scale * heads, areas, scale * centres)


@lru_cache(skins.REMEMBERED)
def _roles(
    layout: _RestLayout, up: tuple[float, ...], forward: tuple[float, ...], given: tuple[tuple[str, str], ...]
) -> tuple[tuple[str, int], ...]:
    return tuple(find_roles(layout.bones(1.0), np.array(up), np.array(forward), dict(given)).items())


@lru_cache(skins.REMEMBERED)
def _figure(layout: _RestLayout, roles: tuple[tuple[str, int], ...], scale: float) -> Humanoid:
    skin = layout.skin and replace(layout.skin, vertices=scale * layout.skin.vertices)
    named = {role: layout.names[bone] for role, bone in roles}
    return Humanoid(named, build_skeleton(layout.bones(scale), dict(roles)), skin)
