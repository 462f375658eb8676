"""Retarget a source clip to a character: each limb points as the actor's did, and the steps scale with the legs."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.foot import pitched
from ..body.roles import ARM, LEG, SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import Z, cross, from_axes, length, transposed, unit
from ..locomotion.walker import BodyMeasures
from ..motion.banded import smoothed
from ..motion.motion import Motion
from ..repeatable import arctan2
from .contacts import GroundedClip, ground_clip
from .retargeted_clip import RetargetedClip
from .source_clip import CanonicalClip, SourceClip, canonical_clip

CUTOFF = 7.5  # Hz; walking has next to nothing above this, and markers jitter there (tuned)
HINGE_SINE = 0.2  # sine of the bend at which a limb's own plane counts as much as its usual hinge (tuned)
KNEE_RANGE = np.radians([5, 153])  # radians of bend within which a knee is kept (tuned)
KNEE_SOFTNESS = np.radians(2.5)  # radians over which those limits set in (tuned)
# Radians; a standing foot that is so far off level was modelled so, and not posed so (tuned).
MODELLED_TILT = np.radians([3, 40])


def retarget(source: SourceClip, build: BodyMeasures) -> GroundedClip:
    """Return a clip on the character's skeleton, at the source's rate and standing on Z = 0. Raises `UnusableClip`."""
    canonical = canonical_clip(source)
    skeleton = build.body.skeleton
    scale = build.leg / np.mean(
        [length(np.diff(_chain(canonical, LEG, s)[..., 3], axis=1)).sum(1).mean() for s in SIDES]
    )
    turns = _world_rotations(canonical, build)
    turns[:, 1:] = transposed(turns[:, skeleton.parents[1:]]) @ turns[:, 1:]
    places = scale * canonical.frames[:, 0, :, 3]
    clip = RetargetedClip(
        rotations.continuous(rotations.to_quaternion(turns)), places, 0 * places[:, :2], source.interval
    )
    ankles = scale * canonical.frames[:, FEET][..., 3]
    grounded = ground_clip(clip, ankles, build, source.is_rate_known)
    return replace(grounded, clip=_low_pass_filtered(grounded.clip))


def _chain(canonical: CanonicalClip, parts: tuple[str, ...], side: str) -> Floats:
    """Return the actor's (keys, parts, 3, 4) frames of some joints of one side."""
    return canonical.frames[:, [canonical.skeleton.index[f"{part}.{side}"] for part in parts]]


def _world_rotations(canonical: CanonicalClip, build: BodyMeasures) -> Floats:
    """Return the character's (keys, joints, 3, 3) rotations in the world.

    A joint that the actor lacks follows its parent.
    """
    character = build.body.skeleton
    actor = canonical.skeleton
    taken = canonical.frames[..., :3]
    found = {name: taken[:, actor.index[name]] for name in ("hips", "head", "hand.L", "hand.R")}
    chest = [0, *actor.named("spine")]
    neck = [chest[-1], *actor.named("neck"), actor.index["head"]]
    for kind, chain, spare in (("spine", chest, 0), ("neck", neck, 1)):
        for number, joint in enumerate(own := character.named(kind), 1):
            found[character.names[joint]] = _rotation_along(taken[:, chain], number / (len(own) + spare))
    for side, foot in zip(SIDES, build.feet, strict=True):
        if (name := f"clavicle.{side}") in actor.index:
            found[name] = taken[:, actor.index[name]]
        found[f"upper_arm.{side}"], found[f"forearm.{side}"] = _limb_rotations(_chain(canonical, ARM, side))
        found[f"thigh.{side}"], found[f"shin.{side}"] = _with_soft_knee_limits(
            *_limb_rotations(_chain(canonical, LEG, side))
        )
        found[f"foot.{side}"] = _sole_axes(canonical, side) @ (
            _toe_alignment(character, side) if character.has_toes(side) else foot.splay
        )
    local = Motion(character.rest[None], character.parents, 1).local()[0, ..., :3]
    turns = np.empty((len(taken), *local.shape))
    for joint, (name, parent) in enumerate(zip(character.names, character.parents.tolist(), strict=True)):
        turns[:, joint] = found[name] if name in found else turns[:, parent] @ local[joint]
    frames = rotations.frame(turns, np.zeros(turns.shape[:-1]))
    for side in SIDES:
        character.set_wrist(frames, side)
        frames = character.with_digits(frames, side, _digit_angles(canonical, character, side))
    return frames[..., :3]


def _rotation_along(chain: Floats, share: float) -> Floats:
    """Return the (keys, 3, 3) rotations at a share of the way along a chain of (keys, joints, 3, 3) rotations."""
    place = share * (chain.shape[1] - 1)
    a = chain[:, int(place)]
    b = chain[:, int(np.ceil(place))]
    return a @ rotations.from_vector(place % 1 * rotations.to_vector(transposed(a) @ b))


def _limb_rotations(chain: Floats) -> Floats:
    """Return the (2, keys, 3, 3) rotations of a limb's two segments, about one hinge that is found from its bends."""
    lines = unit(np.diff(chain[..., 3], axis=1)).swapaxes(0, 1)
    bends = cross(*lines)
    upper = chain[:, 0, :, :3]
    usual = (length(bends)[:, None] * rotations.rotate(transposed(upper), bends)).mean(axis=0)
    hinges = upper @ unit(usual + 0.01 * rotations.X)
    hinges = HINGE_SINE * hinges + bends * (length(bends) * np.sign((bends * hinges).sum(axis=1)))[:, None] / HINGE_SINE
    return from_axes(lines, cross(lines, hinges))


def _with_soft_knee_limits(thigh: Floats, shin: Floats) -> tuple[Floats, Floats]:
    """Return a leg's rotations with the knee kept softly off both its limits.

    Near straight, a millimetre at the foot would make the knee pop.
    """
    relative = transposed(thigh) @ shin
    bends = arctan2(relative[:, 2, 1], relative[:, 2, 2])
    changes = KNEE_SOFTNESS * (
        np.logaddexp(0, (KNEE_RANGE[0] - bends) / KNEE_SOFTNESS)
        - np.logaddexp(0, (bends - KNEE_RANGE[1]) / KNEE_SOFTNESS)
    )
    return thigh @ pitched(-changes / 2), shin @ pitched(changes / 2)


def _toe_alignment(skeleton: Skeleton, side: str) -> Floats:
    """Return the rotation from a foot's frame to axes in which its toes lie straight ahead."""
    foot, toe = (skeleton.rest[skeleton.index[f"{part}.{side}"]] for part in ("foot", "toe"))
    return from_axes(Z, -rotations.transform(rotations.inverse(foot), toe[:, 3])).T


def _sole_axes(canonical: CanonicalClip, side: str) -> Floats:
    """Return the actor's (keys, 3, 3) foot axes, such that they are level while the foot stands flat.

    A foot is taken to stand flat when it is low and hardly turns.
    """
    skeleton, frames = canonical.skeleton, canonical.frames
    foot, other = (frames[:, joint] for joint in (FEET if side == "L" else FEET[::-1]))
    leg = skeleton.span("thigh.L", "foot.L")
    rates = np.gradient(foot, axis=0)
    unrest = 0.2 * leg * length(rates[..., :3]).sum(axis=1) + 3 * np.abs(rates[:, 2, 3])
    unrest += 0.1 * np.maximum(foot[:, 2, 3] - other[:, 2, 3] - 0.03 * leg, 0)
    unrest += 0.3 * np.maximum(foot[:, 2, 3] - np.quantile(foot[:, 2, 3], 0.1) - 0.02 * leg, 0)  # on tiptoe
    up = unit(np.median(foot[unrest <= np.quantile(unrest, 0.2), 2, :3], axis=0))
    if canonical.has_human_rest and not MODELLED_TILT[0] < rotations.angle_between(up, Z) < MODELLED_TILT[1]:
        up = Z
    toe = rotations.transform(rotations.inverse(foot[0]), frames[0, skeleton.index[f"toe.{side}"], :, 3])
    ahead = toe if skeleton.has_toes(side) and length(rotations.reject(toe, up)) > 0.05 * leg else -rotations.Y
    return foot[..., :3] @ from_axes(up, -ahead)


def _digit_angles(canonical: CanonicalClip, skeleton: Skeleton, side: str) -> Floats:
    """Return (keys, digits' joints, 3) angles.

    They are relaxed unless the actor has whole hands, and has posed them.
    """
    joints = skeleton.hand_joints(side)[1:]
    actor = canonical.skeleton
    angles = np.tile(skeleton.finger_shapes[0, joints], (len(canonical.frames), 1, 1))
    if canonical.has_human_rest and f"finger.{side}.2.1" in actor.index:
        taken = actor.digit_angles(canonical.frames, side)
        known = {actor.names[joint]: number for number, joint in enumerate(actor.hand_joints(side)[1:])}
        for number, joint in enumerate(joints if np.abs(taken).max() > 0.02 else ()):
            if (name := skeleton.names[joint]) in known:
                angles[:, number] = taken[:, known[name]]
    return angles


def _low_pass_filtered(clip: RetargetedClip) -> RetargetedClip:
    """Return a clip without its jitter above `CUTOFF`, if its frame rate is high enough to have any."""
    if 2.2 * CUTOFF * clip.interval > 1:
        return clip
    turns, places = (smoothed(values, 1 / (2 * np.pi * CUTOFF * clip.interval)) for values in (clip.turns, clip.places))
    return replace(clip, turns=unit(turns), places=places)
