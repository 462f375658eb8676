"""Write the keys for a stretch of poses and play them, until the rig's skin follows the plan.

A rig whose controls do not get it there has those controls corrected, and then its animated switches held. If that
fails too, the bones that are off are released from their constraints.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, Ints
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation import timeline
from ..animation.timeline import REST
from ..scene import isolation, playback
from ..scene.dependencies import Dependencies
from ..scene.rig import Rig, read_constraint_offsets, read_pose
from . import bone_tracks, control_parents, corrections, playback_check, switching
from .keyed_bones import TIPS, KeyedBones
from .keys import BonePoses, KeyTrack
from .splice import Splice
from .switching import Boundary

MAX_PASSES = 8  # times that a control rig's keys are written and played (tuned)
GOOD_ENOUGH = 0.6  # the share of the accepted error below which a control rig gets no further pass (tuned)
EXACT = 0.1  # the share to which the controls are corrected if the rig collides as it plays them (tuned)
STALLED = 0.8  # a pass has not helped a bone if it leaves this share of its least error so far (tuned)
SETTLED = 1e-3  # the most by which the entries of a parent's matrix differ if it played as expected (tuned)
MAX_TWEAK = 0.01  # metres in an adult by which tweaks may move a limb's skin and be left as they are (tuned)
TORSO = ("hips", "spine")  # the joints from which all others hang
SAME_POSE = 1e-3  # the most by which the entries of two joint frames differ in the same pose (tuned)
STIFF_ADVICE = "The rig has no bones to bend its wrists or ankles. Give it more room, or add those bones."


class PlaybackCollision(PlanError):
    """The refusal for a control rig that plays its keys a little off their plan, and collides there.

    A plan from another seed may succeed.
    """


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


def converge(
    stretch: KeyedStretch, splice: Splice, prepare: Callable[[KeyedStretch], None], verify: Callable[[Floats], None]
) -> tuple[KeyedBones, Floats | None]:
    """Write a stretch's keys so that the rig follows the plan. Refuses a rig that no keys can make follow.

    `prepare` is called before further bones or switches are keyed. Return the bones that were keyed in the end, and
    the joint frames that a control rig plays, once they are verified. A plain rig is right after one pass, which two
    frames confirm, and gives None unless it has stiff joints, for which the plan was adapted.
    """
    armature, rig, count = stretch.armature, stretch.poses.keyed_bones.rig, len(stretch.frames)
    constrained, share = playback.is_constrained(armature), 1.0
    checked = np.arange(count) if constrained else np.array([count // 2, count - 1])
    while True:
        stretch, seen, played, errors = _passes(stretch, splice, checked, constrained, share)
        keyed_bones, is_off = stretch.poses.keyed_bones, ~(errors <= playback_check.accepted(rig, constrained))
        if off := np.flatnonzero(is_off.any(axis=0)).tolist():
            frame = stretch.frames[checked][is_off[:, off[0]].argmax()]
            refusal = playback_check.not_following(armature, keyed_bones, off[0], frame)
        elif not constrained and not rig.humanoid.skeleton.stiff_joints:
            return keyed_bones, None
        else:
            try:
                verify(played := played if constrained else stretch.poses.frames)
            except PlanError as collision:
                advice = STIFF_ADVICE if rig.humanoid.skeleton.stiff_joints else playback_check.ADVICE
                text = str(collision).replace(playback_check.ADVICE, advice)
                refusal = PlaybackCollision(collision.status, text, collision.where)
            else:
                return keyed_bones, played
            inexact = [bone for bone in rig.source_bones.tolist() if errors[:, bone].max() > EXACT]
            inexact = [bone for bone in inexact if bone not in keyed_bones.released]
            if constrained and inexact and share > EXACT:
                share = EXACT
                continue
            off = _nearest(rig, inexact, played, refusal.where) if stretch.poses.insists else []
        if not (constrained and off) or (further := _next_resort(armature, keyed_bones, off)) is None:
            raise refusal
        prepare(stretch := stretch.with_bones(further, seen))


def _passes(
    stretch: KeyedStretch, splice: Splice, checked: Ints, constrained: bool, share: float
) -> tuple[KeyedStretch, Floats, Floats, Floats]:
    """Write and play a stretch until it gets no better, or its errors are within a `share` of those accepted.

    Return it with the bones' poses that it plays, the joints' frames in those, and the bones' errors.
    """
    armature, rig = stretch.armature, stretch.poses.keyed_bones.rig
    least, corrected = np.full(len(rig.names), np.inf), set[int]()
    accepted = playback_check.accepted(rig, constrained)
    _apply(splice, stretch)
    with isolation.player(armature, len(checked)) as player:
        for remaining in reversed(range(MAX_PASSES)):
            _, seen = playback.play(armature, stretch.frames[checked], player)
            played = rig.frames(seen)
            errors = playback_check.errors(stretch.poses, seen, played, checked, constrained)
            worst = errors.max(axis=0) / share
            if not (constrained and remaining) or worst.max() < GOOD_ENOUGH:
                break
            has_helped = ((worst < STALLED * least) & (least > GOOD_ENOUGH)).any()
            poses = corrections.for_constraints(armature, stretch.poses, stretch.parents, seen)
            # Controls are only moved off their plan once the cause cannot be a parent that was expected elsewhere.
            if corrected or not has_helped or _is_settled(stretch, poses, seen):
                off = set(np.flatnonzero((worst > accepted)[rig.source_bones]).tolist())
                if not off or (corrected and not has_helped):
                    break
                poses = corrections.for_joints(poses, seen, played, corrected := corrected | off)
            least, stretch = np.minimum(least, worst), stretch.solved(poses, seen)
            _apply(splice, stretch)
    return stretch, seen, played, errors


def _is_settled(stretch: KeyedStretch, poses: BonePoses, seen: Floats) -> bool:
    """Tell whether a stretch's controls played where its keys meant them to, given its newly corrected poses."""
    pairs = (
        (control_parents.as_seen(poses, seen), stretch.parents),
        (poses.constraint_offsets(), stretch.poses.constraint_offsets()),
    )
    return all(np.allclose(now, before, atol=SETTLED, rtol=0) for now, before in pairs)


def _apply(splice: Splice, stretch: KeyedStretch) -> None:
    splice.apply(stretch.tracks)
    stretch.armature.animation_data.action.update_tag()


def _next_resort(armature: Object, keyed_bones: KeyedBones, off: list[int]) -> KeyedBones | None:
    """Return what to key next for a rig in which some bones are off their plan, or None if nothing is left to try."""
    graph, rig = Dependencies.of(armature, keyed_bones.animated), keyed_bones.rig
    if (holding := keyed_bones.holding_switches(armature, graph)).switches != keyed_bones.switches:
        return holding
    # A part that is off takes all that hangs on it along, so the parts further out may yet be right.
    joints = [bone for bone in off if bone in rig.source_bones]
    limbs = [bone for bone in joints if not rig.humanoid.skeleton.names[rig.joint_of_bone[bone]].startswith(TIPS)]
    # A released hand or foot that is still off is in the wrong place, for which its limb is to blame.
    sources, still_off = rig.source_bones, keyed_bones.released.intersection(off)
    middles = [int(sources[middle]) for _, middle, end in rig.limbs if sources[end] in still_off]
    # A released bone can still be off under a parent that constraints stretch. With its ancestors released, it cannot.
    above = [ancestor for bone in still_off for ancestor in keyed_bones.ancestors(bone)]
    for bones in (middles, above, _among(rig, off, TORSO), _among(rig, off, ("hand", "foot")), limbs, joints, off):
        if not keyed_bones.released.issuperset(bones):
            return keyed_bones.releasing(armature, graph, bones)
    return None


def _nearest(rig: Rig, bones: list[int], played: Floats, point: Iterable[float] | None) -> list[int]:
    """Return the one of some joints' bones that comes nearest to a point in (keys, joints, 3, 4) frames, or all."""
    if point is None:
        return bones
    gaps = rotations.length(played[..., 3][:, rig.joint_of_bone[np.array(bones, int)]] - np.fromiter(point, float)).min(
        axis=0
    )
    return [bones[index] for index in gaps.argsort()[:1]]


def _among(rig: Rig, bones: list[int], parts: tuple[str, ...]) -> list[int]:
    """Return those of some bones that belong to a joint whose name begins with one of `parts`."""
    sources = rig.source_bones[[name.startswith(parts) for name in rig.humanoid.skeleton.names]]
    return [bone for bone in bones if bone in sources]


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
