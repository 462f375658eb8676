"""Write the keys for a stretch of poses and play them, until the rig's skin follows the plan.

A rig whose controls do not get it there has those controls corrected, and then its animated switches held. If that
fails too, the bones that are off are released from their constraints.
"""

from collections.abc import Callable, Iterable

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, Ints
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..scene import isolation, playback
from ..scene.dependencies import Dependencies
from ..scene.rig import Rig
from . import control_parents, corrections, playback_check
from .keyed_bones import TIPS, KeyedBones
from .keys import BonePoses
from .splice import Splice
from .stretch import KeyedStretch

MAX_PASSES = 8  # times that a control rig's keys are written and played (tuned)
GOOD_ENOUGH = 0.6  # the share of the accepted error below which a control rig gets no further pass (tuned)
EXACT = 0.1  # the share to which the controls are corrected if the rig collides as it plays them (tuned)
STALLED = 0.8  # a pass has not helped a bone if it leaves this share of its least error so far (tuned)
SETTLED = 1e-3  # the most by which the entries of a parent's matrix differ if it played as expected (tuned)
TORSO = ("hips", "spine")  # the joints from which all others hang
STIFF_ADVICE = "The rig has no bones to bend its wrists or ankles. Give it more room, or add those bones."


class PlaybackCollision(PlanError):
    """The refusal for a control rig that plays its keys a little off their plan, and collides there.

    A plan from another seed may succeed.
    """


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
    paths = played[..., 3][:, rig.joint_of_bone[np.array(bones, int)]]
    gaps = rotations.length(paths - np.fromiter(point, float)).min(axis=0)
    return [bones[index] for index in gaps.argsort()[:1]]


def _among(rig: Rig, bones: list[int], parts: tuple[str, ...]) -> list[int]:
    """Return those of some bones that belong to a joint whose name begins with one of `parts`."""
    sources = rig.source_bones[[name.startswith(parts) for name in rig.humanoid.skeleton.names]]
    return [bone for bone in bones if bone in sources]
