"""The characters that move by their own keys, which a crowd gives way to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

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
from ..stored.properties import has_custom
from ..stored.roster import NUMBER
from . import hiding


@dataclass(frozen=True, eq=False)
class KeyedCharacter:
    """An animated humanoid that does not give way. It may be an agent of a crowd that is not being planned."""

    armature: Object
    parts: list[Object]  # all that it wears
    rig: Rig  # which may have been read from another agent of the same character
    spheres: SphereTree  # its collision spheres, at its own size
    size: float  # over an adult's


def find_keyed_characters(selection: ObstacleSelection) -> jobs.Request[list[KeyedCharacter]]:
    """Find the humanoids that move and are seen. Those that stand still are scenery, and other armatures are movers."""
    detector = AnimationDetector()
    characters = []
    rigs: dict[Hashable, Rig] = {}
    for armature in [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]:
        if not detector.may_change(armature) or armature.hide_viewport:
            continue
        parts = list(skins.attachments(armature))
        meshes = [part for part in parts if part.type == "MESH"]
        if not any(selection.admits(mesh) and (mesh.visible_get() or hiding.hiding_curve(mesh)) for mesh in meshes):
            continue
        # Reading a skin is slow, and agents share theirs.
        key = (armature.data, frozenset(mesh.data for mesh in meshes)) if has_custom(armature, NUMBER) else armature
        try:
            rig = rigs[key] = rigs.get(key) or rig_when_shown(armature)
        except PlanError:  # its rig cannot be read as a humanoid's
            continue
        scale = cbrt(abs(np.linalg.det(rig.to_plan @ np.array(armature.matrix_world)) / np.linalg.det(rig.placement)))
        tree = (yield rig.humanoid.body).spheres
        size = float(scale * rig.humanoid.skeleton.size)
        characters.append(KeyedCharacter(armature, parts, rig, tree._replace(spheres=scale * tree.spheres), size))
    return characters


def rig_when_shown(armature: Object) -> Rig:
    """Read an armature's rig with its skin, on a frame where that is shown if it is keyed to be hidden now."""
    meshes = [part for part in skins.attachments(armature) if part.type == "MESH"]
    hiding_curves = [] if any(mesh.visible_get() for mesh in meshes) else list(map(hiding.hiding_curve, meshes))
    shown_frames = [key.co.x for curve in hiding_curves if curve for key in curve.keyframe_points if key.co.y < 0.5]
    if not shown_frames:
        return read_rig(armature)
    with timeline.visiting(int(np.ceil(shown_frames[0]))):
        return read_rig(armature)


def joint_frames(rigs: Sequence[tuple[Object, Rig]], frames: Sequence[Floats]) -> list[Floats]:
    """Return the (frames, joints, 3, 4) poses of some armatures in metres, each on its own frames.

    The scene is stepped once for all the armatures that only Blender can evaluate, and may be left on another frame.
    """
    stepped = {
        index: dict.fromkeys(frames[index].tolist())
        for index, (armature, _) in enumerate(rigs)
        if not fk.is_plain(armature)
    }
    for frame in sorted({frame for by_frame in stepped.values() for frame in by_frame}):
        timeline.refresh(frame)
        for index, by_frame in stepped.items():
            if frame in by_frame:
                by_frame[frame] = playback.frames_now(*rigs[index])
    all_poses = []
    for index, (armature, rig) in enumerate(rigs):
        if index in stepped:
            poses = np.array([*stepped[index].values()])
        else:
            poses = playback.joint_frames(armature, rig, frames[index])
        # A mirrored or squashed character's rig is read in a space of its own.
        all_poses.append(rotations.compose(timeline.to_metres() @ rotations.affine_inverse(rig.to_plan), poses))
    return all_poses


def poses_of(characters: Sequence[KeyedCharacter], frames: Sequence[Floats]) -> list[Floats]:
    """Return the `joint_frames` of some characters, with NaN on the frames where a character's skin is hidden."""
    all_poses = joint_frames([(character.armature, character.rig) for character in characters], frames)
    for character, own_frames, poses in zip(characters, frames, all_poses, strict=True):
        hiding_curves = [hiding.hiding_curve(part) for part in character.parts if lookup.deformer(part)]
        if hiding_curves and all(hiding_curves):
            is_hidden = [curves.values_at(curve, own_frames) > 0.5 for curve in hiding_curves if curve]
            poses[np.all(is_hidden, axis=0)] = np.nan
    return all_poses


def tracks_of(characters: Sequence[KeyedCharacter], start: float, frames: Floats) -> list[Tracks]:
    """Return each character's discs on some frames, which are a tick apart and begin at `start` seconds.

    May leave the scene on another frame.
    """
    all_poses = poses_of(characters, [frames] * len(characters))
    return [
        keyed_body_discs(character.spheres, character.size, poses, start)
        for character, poses in zip(characters, all_poses, strict=True)
    ]
