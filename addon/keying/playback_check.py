"""Check that Blender plays the keys as they were planned, and say why if it does not."""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, Ints
from ...planners.body.roles import in_words
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ..animation.movers import AnimationDetector
from ..scene import playback
from ..scene.rig import Rig
from .keyed_bones import KeyedBones
from .keys import BonePoses

MAX_DISTANCE = 0.002  # metres in an adult by which a joint may be off its plan (tuned)
MAX_ANGLE = np.radians(1.5)  # radians by which a joint may be turned from its plan (tuned)
IK_SLACK = 25  # times as much is allowed for `LIMBS` in a control rig, whose own IK bends them a little aside (tuned)
LIMBS = ("thigh", "shin", "upper_arm", "forearm", "wrist")  # their twist is not checked, as rigs spread it differently
LOOSE_SLACK = 10  # times as much is accepted for `LOOSE` joints, of which one control often bends several (tuned)
LOOSE = ("spine", "neck", "clavicle")
SKIN_SLACK = 0.05  # metres in an adult by which any other bone that carries skin may be off its plan (tuned)
CONTACT_SLACK = 0.01  # the same for a digit, and for the middle of the skin of a hand or a foot (tuned)
MAIN_SHARE = 0.15  # of a hand's or a foot's skin, above which a bone's part of it is checked that closely (tuned)
ADVICE = "Switch that limb to FK, or give it more room."  # for a rig that collides where its plan did not


def collision(what: str, where: Iterable[float] | None) -> PlanError:
    """Return the refusal for keys that collide as the rig plays them, although their plan did not.

    `what` is a clause such as "the arm hits 'Table'", and `where` is the place of the collision.
    """
    return PlanError("no_route", f"As the rig plays the keys, {what}. {ADVICE}", where)


def require_still(armature: Object, rig: Rig, frames: Floats) -> None:
    """Refuse an armature object that moves, as its feet could not stay planted."""
    if not AnimationDetector().may_be_moved(armature):
        return
    path = playback.path_of(armature, frames)
    corners = rig.rest[rig.source_bones, :, 3].T
    drift = np.abs((rig.to_plan @ path - rig.placement) @ corners).max(axis=(1, 2))
    if (moved := drift > MAX_DISTANCE * rig.humanoid.skeleton.size).any():
        cause = (
            "its own keys or constraints"
            if armature.parent is None
            else f"its own keys or its parent '{armature.parent.name}'"
        )
        raise PlanError(
            "bad_input",
            f"The object '{armature.name}' is moved by {cause} from frame {frames[moved.argmax()]:.0f} on, so its "
            "feet cannot stay planted. Start where it stands still for the whole motion.",
        )


def errors(poses: BonePoses, seen: Floats, played: Floats, keys: Ints, is_control_rig: bool) -> Floats:
    """Return how far each bone is from its plan, as a (keys, bones) array in which 1 is just on it.

    `seen` has the (keys, bones, 4, 4) poses that Blender played on some keys, and `played` the joints' frames in them.
    Only the joints' bones and those that carry skin are judged.
    """
    rig, found = poses.keyed_bones.rig, np.zeros(seen.shape[:2])
    if skin := poses.keyed_bones.skin:
        bones, joints = np.array(list(skin)), list(skin.values())
        apart = (seen[:, bones] - poses.of(bones, joints)[keys])[..., :3, :] * rotations.length(rig.placement[:3, 0])
        found[:, bones] = rotations.length(apart[..., 3]) / _skin_slack(rig, bones, joints)
        for bone, centre in _contact_centres(rig).items() if is_control_rig else ():
            if bone in skin:
                miss = rotations.length(apart[:, list(skin).index(bone)] @ centre)
                found[:, bone] = np.maximum(found[:, bone], miss / (CONTACT_SLACK * rig.humanoid.skeleton.size))
    of_joints = _joint_errors(rig, played, poses.frames[keys], is_control_rig)
    of_joints[:, rig.humanoid.skeleton.stiff_joints] = 0
    for joint, bone in enumerate(rig.source_bones):
        found[:, bone] = np.maximum(found[:, bone], of_joints[:, joint])
    return found


def accepted(rig: Rig, is_control_rig: bool) -> Floats:
    """Return for each bone the greatest error with which keys are accepted, once no more can be done for them."""
    found = np.ones(len(rig.names))
    is_loose = [is_control_rig and name.startswith(LOOSE) for name in rig.humanoid.skeleton.names]
    found[rig.source_bones[is_loose]] = LOOSE_SLACK
    return found


def _contact_centres(rig: Rig) -> dict[int, Floats]:
    """Return the bones that carry much of a hand's or a foot's skin, each with that skin's centre in its own space."""
    skeleton, skin = rig.humanoid.skeleton, rig.humanoid.skin
    if skin is None:
        return {}
    (areas, centres), found = skin.shares(), {}
    for joint in (joint for part in ("hand", "foot", "toe") for joint in skeleton.named(part)):
        own = np.where(skeleton.joint_of_bone == joint, areas, 0)
        for column in np.flatnonzero(own > MAIN_SHARE * own.sum()):
            bone = int(rig.body_bones[column])
            found[bone] = rotations.affine_inverse(rig.rest[bone]) @ np.append(centres[column] / rig.scale, 1)
    return found


def _skin_slack(rig: Rig, bones: Ints, joints: list[int]) -> Floats:
    """Return the metres by which the heads of some bones may be off the places that their joints give them.

    A bone that lies away from its joint's own line, as in hair or a skirt, may swing round that line.
    """
    skeleton, heads = rig.humanoid.skeleton, rig.scale * rig.rest[bones, :3, 3]
    origins = skeleton.rest[:, :, 3]
    starts = origins[np.maximum(skeleton.parents, 0)]
    spans, offsets = origins - starts, heads[:, None] - starts
    along = ((offsets * spans).sum(axis=-1) / np.maximum((spans * spans).sum(axis=-1), 1e-12)).clip(0, 1)
    own = np.array(joints)[:, None]
    is_own = (skeleton.parents == own) | (np.arange(len(origins)) == own)
    away = np.where(is_own, rotations.length(offsets - along[..., None] * spans), np.inf).min(axis=1)
    slack = [CONTACT_SLACK if skeleton.without_digits[joint] != joint else SKIN_SLACK for joint in joints]
    return np.array(slack) * skeleton.size + 2 * away


def _joint_errors(rig: Rig, frames: Floats, planned: Floats, is_control_rig: bool) -> Floats:
    """Return the (keys, joints) errors of some played joint frames against the planned ones."""
    skeleton = rig.humanoid.skeleton
    distances = rotations.length(frames[..., 3] - planned[..., 3])
    turns = rotations.length(frames[..., :3] - planned[..., :3])
    is_limb = np.array([name.startswith((*LIMBS, "finger", "thumb")) for name in skeleton.names])
    angles = np.where(is_limb, rotations.length(frames[..., 2] - planned[..., 2]), turns.max(axis=-1))
    slack = np.array([IK_SLACK if name.startswith(LIMBS) else 1 for name in skeleton.names]) if is_control_rig else 1
    return np.maximum(distances / (MAX_DISTANCE * skeleton.size), angles / MAX_ANGLE) / slack


def not_following(armature: Object, keyed_bones: KeyedBones, own: int, frame: float) -> PlanError:
    """Return the refusal for a bone that does not follow its keys on a frame, which names the likeliest cause."""
    rig, bones = keyed_bones.rig, armature.pose.bones
    joint = keyed_bones.skin.get(own, int(rig.joint_of_bone[own]))
    suspects = [
        *(bone for bone, moves_with in keyed_bones.joints.items() if moves_with == joint),
        own,
        *keyed_bones.ancestors(own),
    ]
    below = [bone for bone in range(len(bones)) if own in keyed_bones.ancestors(bone)]
    drivers = [curve.data_path for curve in armature.animation_data.drivers if not curve.mute]
    causes = []
    for bone in [*suspects, *below]:
        name, path = rig.names[bone], bones[bone].path_from_id()
        active = [
            c for c in bones[bone].constraints if c.enabled and c.influence and (bone in suspects or "IK" in c.type)
        ]
        causes += [
            f"the constraint '{constraint.name}' on '{name}'"
            for constraint in active
            if bone not in keyed_bones.released
        ]
        causes += [f"a driver on '{name}'" for driver in drivers if bone in suspects and driver.startswith(path)]
    roots = [bones[bone].bone for bone in suspects if rig.parents[bone] < 0]
    causes += [f"the setting Connected of '{root.name}', which has no parent" for root in roots if root.use_connect]
    if any(track.is_solo for track in armature.animation_data.nla_tracks):
        causes.insert(0, "a solo NLA track")
    return PlanError(
        "unsupported_rig",
        f"The {in_words(rig.humanoid.skeleton.names[joint])} of '{armature.name}' does not follow its keys on frame "
        f"{frame:.0f}, because of {causes[0] if causes else f'the scale or inheritance of {rig.names[own]!r}'}. "
        "Switch that off, or name the control that moves this part in the bone map.",
    )
