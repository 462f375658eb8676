"""The characters that move by their own keys, which a crowd gives way to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.body.sphere_tree import SphereTree
from ...planners.crowd.keyed_discs import keyed_body_discs
from ...planners.crowd.tracks import Tracks
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.repeatable import cbrt
from .. import jobs
from ..animation import curves, fk, timeline
from ..animation.movers import AnimationDetector
from ..scene import playback, skins
from ..scene.obstacles import ObstacleSelection
from ..scene.rig import Rig, read_rig
from ..stored import lookup
from ..stored.roster import NUMBER
from . import copies, stored_tracks


@dataclass(frozen=True, eq=False)
class KeyedCharacter:
    """A humanoid that does not give way. It may be an agent of a crowd that is not being planned."""

    armature: Any
    parts: list[Any]
    rig: Rig  # which may have been read from another agent of the same character
    spheres: SphereTree  # at its own size
    size: float


def heroes_in(selection: ObstacleSelection) -> jobs.Request[list[KeyedCharacter]]:
    """Find the humanoids that move and are seen. Those that stand still are scenery, and other armatures are movers."""
    detector, found, known = AnimationDetector(), [], dict[Any, Rig]()
    armatures: list[Any] = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    for armature in armatures:
        if not detector.may_change(armature) or armature.hide_viewport:
            continue
        parts = list(skins.attachments(armature))
        meshes = [part for part in parts if part.type == "MESH"]
        if not any(selection.admits(mesh) and (mesh.visible_get() or copies.hiding_curve(mesh)) for mesh in meshes):
            continue
        # Reading a skin is slow, and agents share theirs.
        key = (armature.data, frozenset(mesh.data for mesh in meshes)) if NUMBER in armature else armature
        try:
            rig = known[key] = known.get(key) or rig_when_shown(armature)
        except PlanError:
            continue
        scale = cbrt(abs(np.linalg.det(rig.to_plan @ np.array(armature.matrix_world)) / np.linalg.det(rig.placement)))
        tree = (yield rig.figure.body).spheres
        size = float(scale * rig.figure.skeleton.size)
        found.append(KeyedCharacter(armature, parts, rig, tree._replace(spheres=scale * tree.spheres), size))
    return found


def rig_when_shown(armature: Any) -> Rig:
    """Read a rig with its skin, even if it has yet to appear."""
    meshes = [part for part in skins.attachments(armature) if part.type == "MESH"]
    hiding = [] if any(mesh.visible_get() for mesh in meshes) else list(map(copies.hiding_curve, meshes))
    shown = [key.co.x for curve in filter(None, hiding) for key in curve.keyframe_points if key.co.y < 0.5]
    if not shown:
        return read_rig(armature)
    with timeline.visiting(int(np.ceil(shown[0]))):
        return read_rig(armature)


def joint_frames(rigs: Sequence[tuple[Any, Rig]], frames: Sequence[Floats]) -> list[Floats]:
    """Return the (frames, joints, 3, 4) poses of some armatures in metres, each on its own frames.

    The scene is stepped once for all that need it, and may be left on another frame.
    """
    stepped = {n: dict.fromkeys(frames[n].tolist()) for n, own in enumerate(rigs) if not fk.is_plain(own[0])}
    for frame in sorted({frame for poses in stepped.values() for frame in poses}):
        timeline.refresh(frame)
        for number in (number for number, poses in stepped.items() if frame in poses):
            stepped[number][frame] = playback.frames_now(*rigs[number])
    found = []
    for number, (armature, rig) in enumerate(rigs):
        poses = (
            np.array([*stepped[number].values()])
            if number in stepped
            else playback.joint_frames(armature, rig, frames[number])
        )
        # A mirrored or squashed character's rig is read in a space of its own.
        found.append(rotations.compose(timeline.to_metres() @ rotations.affine_inverse(rig.to_plan), poses))
    return found


def poses_of(heroes: Sequence[KeyedCharacter], frames: Sequence[Floats]) -> list[Floats]:
    """Return the `joint_frames` of some heroes, which are not a number while one is hidden."""
    found = joint_frames([(hero.armature, hero.rig) for hero in heroes], frames)
    for hero, own, poses in zip(heroes, frames, found, strict=True):
        hiding = [copies.hiding_curve(part) for part in hero.parts if lookup.deformer(part)]
        if hiding and all(hiding):
            poses[np.all([curves.values_at(curve, own) > 0.5 for curve in hiding], axis=0)] = np.nan
    return found


def tracks_of(heroes: Sequence[KeyedCharacter], start: float, frames: Floats) -> list[Tracks]:
    """Return each hero's discs on some frames, which are a tick apart. May leave the scene on another frame."""
    poses = poses_of(heroes, [frames] * len(heroes))
    return [keyed_body_discs(hero.spheres, hero.size, own, start) for hero, own in zip(heroes, poses, strict=True)]


def instanced(crowds: Collection[Any], start: float, frames: Floats) -> Tracks:
    """The walkers of other crowds that have no armature."""
    found = Tracks.none(start, len(frames))
    for holder in filter(None, map(stored_tracks.holder_of, crowds)):
        if holder.visible_get():
            stored = stored_tracks.read(holder)
            own = stored.tracks.only(stored.looks >= 0)
            ticks = np.rint(stored.ticks_at(frames)).astype(int)
            found = found.beside(Tracks(start, own.places[ticks], own.yaws[ticks], own.radii))
    return found
