"""Choose the frames on which each curve of a take keeps a key, and choose anew where the body has strayed too far.

What a curve's error does to the body is only estimated here, since a control rig may do anything. The caller plays the
keys, and reports back what is off.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Object
from scipy.ndimage import binary_erosion, minimum_filter1d

from ...planners.arrays import Bools, Floats, Ints, runs
from ...planners.body.kinematics import THIGHS, TOES, UPPER_BODY
from ...planners.body.skeleton import Skeleton
from ...planners.body.stance import FEET, SOLES
from ...planners.editing.motion_in_scene import limbs_of
from ...planners.geometry import rotations
from ...planners.motion.drift import DriftLimits
from ...planners.motion.key_poses import KeyPose, planted_steps
from ...planners.motion.reduction import CurveBundle, Pieces, fewest_pieces, held_steps
from ...planners.progress import Progress
from ..animation import curves, timeline, transforms
from ..scene import playback
from .key_reduction import CurveGroup, DenseCurve, knot_keys
from .keyed_bones import KeyedBones

SHARE = 0.6  # of a joint's limit that one property may use at first, as errors add up along a limb (tuned)
FOOT_SHARE = 0.3  # of its limit that a foot's own control may use, since its wobbles add up to a slide (tuned)
ROOT_SHARE = 0.12  # of a standing foot's limit that the root may use (tuned)
SOLE_SHARE = 0.8  # of a sole's limit that its whole leg may use, since that error is computed and no estimate (tuned)
LOWER_BODY_PRECISION = 2.0  # how many times more closely the pelvis and the legs are fitted (tuned)
MIN_LEVER_ARM = 0.2  # metres in an adult, so that the turns of a head are kept too (tuned)
DIGIT_LEVER_ARM = 0.1  # the same for a finger (tuned)
UNNOTICED = 0.1  # of the allowed error: a property that moves less between two key poses needs no key on them (tuned)
SHORTEST_HOLD = 0.2  # seconds for which a property must stand still to get just the two keys of a hold (tuned)
HOLD_SLACK = 3  # frames by which a hold's keys may lie inside it, to share their frames with others (tuned)
HOLD_ERROR = 2e-5  # metres by which the body may move during a hold (tuned)
BLAMED = 0.35  # of the greatest error among the properties that move a joint, from which one is fitted closer (tuned)
MARGIN = 0.8  # of a limit, at which a closer fit aims (tuned)
NEIGHBOURS = 2  # frames to either side of a fault that are fitted closer too, or it would only move there (tuned)
EXACT = 1e-9  # metres of error that count as none
NUDGE = 1e-4  # in a channel's unit: the step of a finite difference


@dataclass(eq=False)
class KeyFit:
    """The keys that some curves keep over one run of frames."""

    skeleton: Skeleton
    frames: Floats
    poses: Ints  # the `KeyPose` of each frame
    members: list[list[CurveGroup]]  # the groups that make up each bundle
    bundles: list[CurveBundle]
    pieces: list[Pieces] = field(default_factory=list)  # of each bundle, once `choose` has been called

    @classmethod
    def of(
        cls,
        armature: Object,
        keyed_bones: KeyedBones,
        groups: list[CurveGroup],
        frames: Floats,
        limits: DriftLimits,
        poses: Ints,
    ) -> "KeyFit":
        """Sample some groups of curves on consecutive frames. The scene may be left on another frame."""
        skeleton, is_pose = limits.skeleton, poses != KeyPose.NONE
        groups = [group for group in groups if any(one.free_steps(frames).any() for one in group.curves)]
        legs = [side for side in range(2) if _hangs_on_thigh(keyed_bones, side)]
        in_legs = [0, *(THIGHS[side] + part for side in legs for part in range(3))] if legs else []
        chain = [group for group in groups if group.joint in in_legs]
        planted = planted_steps(skeleton, limits.planned[::2], timeline.interval())
        alone = {group: _bundle([group], keyed_bones, frames, limits) for group in groups if group not in chain}
        members, bundles, poses = [[group] for group in alone], [], poses.copy()
        for group, bundle in alone.items():
            if group.joint in FEET:
                values = np.hstack([other.values for key, other in alone.items() if key.bone == group.bone])
                is_held, ends = _plants(values, planted[:, FEET.index(group.joint)])
                poses[ends & (poses == KeyPose.NONE)] = KeyPose.CONTACT
            else:
                is_held, ends = _holds(bundle.values), np.zeros(len(frames), bool)
                is_exact = binary_erosion(_inside(is_held), iterations=HOLD_SLACK)
                bundle.allowed[is_exact] = np.minimum(bundle.allowed[is_exact], HOLD_ERROR)
            posed = _moving_poses(bundle, is_pose) & ~_inside(is_held) & (group.joint >= 0)
            bundles.append(replace(bundle, required=bundle.required | ends | posed | (poses == KeyPose.EVENT)))
        if chain:
            bundle = _bundle(chain, keyed_bones, frames, limits)
            jacobians = _sole_jacobians(armature, keyed_bones, chain, legs, frames, limits)
            jacobians *= bundle.allowed[:, None, None, None] * (bundle.lever_arms > 0)[:, None, None]
            members.append(chain)
            bundles.append(replace(bundle, required=bundle.required | is_pose, jacobians=jacobians))
        return cls(skeleton, frames, poses, members, bundles)

    def choose(self, progress: Progress) -> Bools:
        """Choose the knots, and tell for each step between two frames whether it plays otherwise than before."""
        before, self.pieces = self.pieces, fewest_pieces(self.bundles, self.poses != KeyPose.NONE, progress)
        changed = np.full(len(self.frames) - 1, not before)
        for old, new in zip(before, self.pieces, strict=False):
            then, now = (
                np.repeat(np.column_stack([own.firsts, own.lasts, own.is_broken]), own.lasts - own.firsts, axis=0)
                for own in (old, new)
            )
            changed |= (then != now).any(axis=1)
        return changed

    def keys(self) -> dict[DenseCurve, Floats]:
        """Return each curve's new keys, marked as keyframes, extremes and breakdowns."""
        kinds = [self.poses == KeyPose.NONE, self.poses == KeyPose.EXTREME]
        key_types, found = np.select(kinds, [curves.BREAKDOWN, curves.EXTREME], curves.KEYFRAME), {}
        for groups, bundle, pieces in zip(self.members, self.bundles, self.pieces, strict=True):
            knots = pieces.knots
            for i, one in enumerate(one for group in groups for one in group.curves):
                values, slopes = bundle.values[knots, i], pieces.slopes[..., i]
                found[one] = knot_keys(self.frames[knots], values, slopes, key_types[knots])
        return found

    def tighten(self, shares: Floats, joints: Sequence[int] | None = None) -> None:
        """Allow less error to the curves that make joints stray by (frames, joints) shares above 1 of their limits.

        With `joints`, only the curves of those are to blame.
        """
        skeleton, limbs = self.skeleton, limbs_of(self.skeleton)
        errors = np.zeros((len(self.bundles), len(self.frames)))
        for own, pieces in zip(errors, self.pieces, strict=True):
            own[pieces.frames] = pieces.errors
        factors = np.full(errors.shape, np.inf)
        for joint in np.flatnonzero((shares > 1).any(axis=0)).tolist():
            # With IK, a limb's end moves the joints above it too.
            movers = set(np.flatnonzero(limbs == limbs[joint]).tolist()) | set(_lineage(skeleton, joint))
            movers = movers if joints is None else movers & set(joints)
            own = errors * [[any(max(group.joint, 0) in movers for group in groups)] for groups in self.members]
            is_blamed = (own >= BLAMED * own.max(axis=0)) & (own > 0) & (shares[:, joint] > 1)
            factors = np.where(is_blamed, np.minimum(factors, MARGIN / np.maximum(shares[:, joint], 1)), factors)
        for bundle, own, factor in zip(self.bundles, errors, factors, strict=True):
            closer = minimum_filter1d(np.maximum(own, EXACT) * factor, 2 * NEIGHBOURS + 1)
            np.minimum(bundle.allowed, closer, out=bundle.allowed)

    def keep(self, frames: Bools) -> None:
        """Have every curve keep its keys on some frames."""
        for bundle in self.bundles:
            bundle.required[frames] = True


def _lineage(skeleton: Skeleton, joint: int) -> list[int]:
    """Return a joint and all those above it."""
    return [joint, *_lineage(skeleton, int(skeleton.parents[joint]))] if joint >= 0 else []


def _hangs_on_thigh(keyed_bones: KeyedBones, side: int) -> bool:
    """Tell whether a leg is posed by forward kinematics, so that the keys of its thigh move its foot."""
    joints = keyed_bones.joints
    lower = [bone for bone, joint in joints.items() if joint == FEET[side]]
    lower = lower or [bone for bone, joint in joints.items() if joint == FEET[side] - 1]
    return any(joints.get(above) == THIGHS[side] for bone in lower for above in keyed_bones.ancestors(bone))


def _bundle(groups: list[CurveGroup], keyed_bones: KeyedBones, frames: Floats, limits: DriftLimits) -> CurveBundle:
    """Return some groups of curves as one bundle, with only the knots required that the user's keys call for."""
    values, lever_arms, required = [], [], np.zeros(len(frames), bool)
    for group in groups:
        lever_arm = _lever_arm(group, keyed_bones)
        for one in group.curves:
            values.append(curves.values_at(one.curve, frames))
            lever_arms.append(lever_arm * np.append(one.free_steps(frames), False))
            required |= one.fixed_frames(frames)
    joint = groups[0].joint
    if joint < 0:
        allowed = ROOT_SHARE * limits.close[:, FEET].min(axis=1)
    elif len(groups) > 1:
        allowed = np.full(len(frames), SHARE * limits.tolerance / LOWER_BODY_PRECISION)
    elif joint in FEET:
        allowed = FOOT_SHARE * limits.close[:, [joint, TOES[FEET.index(joint)]]].min(axis=1)
    elif joint < UPPER_BODY:
        allowed = SHARE * np.minimum(limits.close[:, joint], limits.tolerance / LOWER_BODY_PRECISION)
    else:
        allowed = SHARE * limits.close[:, joint]
    return CurveBundle(np.column_stack(values), np.column_stack(lever_arms), allowed, required, 0 <= joint < UPPER_BODY)


def _lever_arm(group: CurveGroup, keyed_bones: KeyedBones) -> float:
    """Return about how many metres the body moves for one unit of a property."""
    rig, joint = keyed_bones.rig, max(group.joint, 0)
    skeleton = rig.humanoid.skeleton
    if group.name == "location":
        return float(rotations.length((rig.to_plan if group.bone < 0 else rig.placement)[:3, 0]))
    origins = skeleton.rest[:, :, 3]
    below = [other for other in range(len(origins)) if joint in _lineage(skeleton, other)]
    least = MIN_LEVER_ARM if skeleton.without_digits[joint] == joint else DIGIT_LEVER_ARM
    extent = max(float(rotations.length(origins[below] - origins[joint]).max()), least * skeleton.size)
    return 2 * extent if group.name == "rotation_quaternion" else extent


def _holds(values: Floats) -> Bools:
    """Tell for each step between (frames, curves) values whether all the curves stand still, and not just briefly."""
    is_held = np.asarray(held_steps(values).all(axis=1))
    for first, last in list(runs(is_held)):
        is_held[first : last + 1] = (last + 1 - first) * timeline.interval() >= SHORTEST_HOLD
    return is_held


def _plants(values: Floats, is_planted: Bools) -> tuple[Bools, Bools]:
    """Return the steps in which a foot's control stays in place, and the frames on which that begins or ends.

    Its (frames, curves) values are held then, unless they make up for a root that travels.
    """
    is_held = held_steps(values).all(axis=1) & is_planted
    stays = is_planted.copy()
    for first, last in runs(is_planted & ~is_held):  # the foot is only just settling, or setting out
        if last - first < HOLD_SLACK and is_held[max(first - 1, 0) : last + 2].any():
            stays[first : last + 1] = False
    return stays, np.diff(np.pad(stays, 1)) | np.diff(np.pad(is_held, 1))


def _inside(steps: Bools) -> Bools:
    """Tell for each frame whether both the step before it and the step after it are among some steps."""
    sides = np.pad(steps, 1)
    return sides[:-1] & sides[1:]


def _moving_poses(bundle: CurveBundle, is_pose: Bools) -> Bools:
    """Tell for each frame whether it has a key pose into which or out of which a bundle moves noticeably."""
    poses, moving = np.flatnonzero(is_pose), np.zeros(len(is_pose), bool)
    steps = np.linalg.norm(np.diff(bundle.values, axis=0) * bundle.lever_arms[:-1], axis=1)
    moves = np.pad(np.add.reduceat(steps, poses[:-1]) > UNNOTICED * bundle.allowed.max(), 1)
    moving[poses] = moves[:-1] | moves[1:]
    return moving


def _sole_jacobians(
    armature: Object,
    keyed_bones: KeyedBones,
    chain: list[CurveGroup],
    legs: list[int],
    frames: Floats,
    limits: DriftLimits,
) -> Floats:
    """Return the (frames, points, 3, curves) shares of their limits by which curves move some legs' ankles and toes."""
    soles = [SOLES[side + part] for side in legs for part in (0, len(TOES))]
    skeleton, playing, columns = limits.skeleton, transforms.live_curves(armature), []
    points, (worlds, poses) = limits.planned[::2, :, :, 3][:, soles], playback.world_poses(armature, frames)
    for group in chain:
        owner, mode = group.owner, group.owner.rotation_mode
        placed = keyed_bones.rig.to_plan @ (worlds if group.bone < 0 else worlds @ poses[:, group.bone])
        names = ("location", transforms.rotation_property(mode), "scale")
        channels = {name: transforms.channel_values(owner, name, playing, frames) for name in names}
        bases, own = transforms.bases_of(mode, *channels.values()), rotations.affine_inverse(placed)
        carried = np.array([max(group.joint, 0) in _lineage(skeleton, sole) for sole in soles])
        for one in group.curves:
            nudged = channels | {group.name: channels[group.name].copy()}
            nudged[group.name][:, one.curve.array_index] += NUDGE
            move = placed @ rotations.affine_inverse(bases) @ transforms.bases_of(mode, *nudged.values()) @ own
            columns.append((rotations.transform(move[:, None], points) - points) * carried[:, None] / NUDGE)
    return np.stack(columns, axis=-1) / (SOLE_SHARE * limits.close[:, soles, None, None])
