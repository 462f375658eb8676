"""Work out the keys that should play a stretch of poses, from the pose and the switches that the rig starts with."""

from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import timeline
from ..animation.timeline import REST
from ..scene.rig import read_constraint_offsets, read_pose
from . import bone_tracks, control_parents, switching
from .keyed_bones import KeyedBones
from .keys import BonePoses, KeyTrack
from .switching import Boundary

MAX_TWEAK = 0.01  # metres in an adult by which tweaks may move a limb's skin and be left as they are (tuned)
SAME_POSE = 1e-3  # the most by which the entries of two joint frames differ in the same pose (tuned)


@dataclass(frozen=True, eq=False)
class KeyedStretch:
    """Some poses from a frame on, with the keys that should play them."""

    armature: Object
    poses: BonePoses
    frames: Floats  # (keys,): the scene's frame for each pose
    first: Boundary
    last: Boundary | None  # only if switches are keyed, and other animation plays on after the stretch
    tracks: list[KeyTrack]
    parents: Floats  # (keys, keyed bones, 4, 4): where the keys expect the bones' parents to be

    @classmethod
    def of(cls, armature: Object, start: int, poses: BonePoses) -> "KeyedStretch":
        """Work out the keys for some poses. The scene must be on the frame `start`."""
        frames, paths = start + np.arange(len(poses.frames), dtype=float), poses.keyed_bones.switches
        offsets = read_constraint_offsets(armature, poses.keyed_bones.bones)
        poses = replace(
            poses, start_offsets=offsets if _goes_on(poses) else None, untweaked=_untweaked(armature, poses)
        )
        first = Boundary.read(armature, paths)
        last = _boundary_at(armature, frames[-1], poses.keyed_bones) if paths and poses.resumes else None
        stretch = cls(armature, poses, frames, first, last, [], np.empty(0))
        return stretch.solved(poses)

    def solved(self, poses: BonePoses, seen: Floats | None = None) -> "KeyedStretch":
        """Return the stretch with the keys for some poses, going by the poses that earlier keys played, if any."""
        # What one pass has keyed, the next must key again, even if it finds that it need not have moved.
        animated = poses.keyed_bones.animated | {track.channels[0].path for track in self.tracks}
        poses = replace(poses, keyed_bones=replace(poses.keyed_bones, animated=animated))
        if seen is None:
            poses, parents = control_parents.predicted(self.armature, poses)
        else:
            parents = control_parents.as_seen(poses, seen)
        tracks = bone_tracks.tracks(self.armature, poses, self.frames, parents, self.first.transforms)
        if switches := poses.keyed_bones.switches:
            ours = {path: self.first.switches[path] if value is None else value for path, value in switches.items()}
            boundaries = ({0: self.first} if _goes_on(poses) else {}) | ({-1: self.last} if self.last else {})
            tracks = switching.switched(self.armature, poses.keyed_bones, ours, tracks, self.frames, boundaries)
        return replace(self, poses=poses, tracks=tracks, parents=parents)

    def with_bones(self, keyed_bones: KeyedBones, seen: Floats) -> "KeyedStretch":
        """Return the stretch with further bones and switches keyed."""

        def extended(known: Boundary | None, frame: float) -> Boundary:
            now = _boundary_at(self.armature, frame, keyed_bones)
            return replace(known, switches=now.switches | known.switches) if known else now

        last = extended(self.last, self.frames[-1]) if self.poses.resumes else None
        stretch = replace(self, first=extended(self.first, self.frames[0]), last=last)
        return stretch.solved(self.poses.with_bones(keyed_bones), seen)


def _goes_on(poses: BonePoses) -> bool:
    """Tell whether some poses go on from the rig's own. One with no animation stands relaxed from the first frame."""
    return bool(poses.own or np.allclose(poses.keyed_bones.rig.frames(poses.start), poses.frames[0], atol=SAME_POSE))


def _boundary_at(armature: Object, frame: float, keyed_bones: KeyedBones) -> Boundary:
    """Read what plays on a frame, and come back to the current one."""
    with timeline.visiting(int(frame), armature, anew=True):
        return Boundary.read(armature, keyed_bones.switches)


def _untweaked(armature: Object, poses: BonePoses) -> Floats | None:
    """Return the current pose with the tweaks at rest, if they hold the skin away from the joints that were planned.

    A patch and a blend go into the user's own pose, and keep its tweaks.
    """
    keyed_bones = poses.keyed_bones
    if not keyed_bones.tweaks or poses.own or poses.end is not None:
        return None
    posed = [(armature.pose.bones[bone], name) for bone in keyed_bones.tweaks for name in REST]
    before, values = read_pose(armature), [tuple(getattr(bone, name)) for bone, name in posed]
    try:
        for bone, name in posed:
            setattr(bone, name, REST[name])
        pose = read_pose(armature)
    finally:
        for (bone, name), value in zip(posed, values, strict=True):
            setattr(bone, name, value)
        bpy.context.view_layer.update()
    rig = keyed_bones.rig
    moved = rotations.length((pose - before)[list(keyed_bones.skin), :3, 3]).max() * rig.scale
    return pose if moved > MAX_TWEAK * rig.humanoid.skeleton.size else None
