"""Put a recording on a character: each limb points as the actor's did, and the steps scale with the legs."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.foot import pitched
from ..body.roles import ARM, LEG, SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import Z, aimed, cross, length, transposed, unit
from ..locomotion.walker import BodyMeasures
from ..motion.banded import smoothed
from ..motion.motion import Motion
from ..repeatable import arctan2
from .contacts import GroundedClip, ground
from .retargeted_clip import RetargetedClip
from .source_clip import CanonicalClip, SourceClip, acting_of

CUTOFF = 7.5  # Hz. Walking has next to nothing above it, and markers jitter there
HINGE = 0.2  # the sine of the bend at which a limb's own plane counts as much as its usual hinge
KNEE, SOFT = np.radians([5, 153]), np.radians(2.5)
TILTED = np.radians([3, 40])  # a standing foot that is off level by so much was modelled so, and is not posed so


def retarget(recording: SourceClip, build: BodyMeasures) -> GroundedClip:
    """Standing on the level of zero, at the recording's rate. Raises `Unfit`."""
    acting, skeleton = acting_of(recording), build.body.skeleton
    scale = build.leg / np.mean([length(np.diff(_chain(acting, LEG, s)[..., 3], axis=1)).sum(1).mean() for s in SIDES])
    turns = _turns(acting, build)
    turns[:, 1:] = transposed(turns[:, skeleton.parents[1:]]) @ turns[:, 1:]
    places = scale * acting.frames[:, 0, :, 3]
    reel = RetargetedClip(
        rotations.continuous(rotations.to_quaternion(turns)), places, 0 * places[:, :2], recording.interval
    )
    ankles = scale * acting.frames[:, FEET][..., 3]
    grounded = ground(reel, ankles, build, recording.is_rate_known)
    return replace(grounded, reel=_steadied(grounded.reel))


def _chain(acting: CanonicalClip, parts: tuple[str, ...], side: str) -> Floats:
    return acting.frames[:, [acting.skeleton.index[f"{part}.{side}"] for part in parts]]


def _turns(acting: CanonicalClip, build: BodyMeasures) -> Floats:
    """(keys, joints, 3, 3) in the world. A joint that the actor lacks follows its parent."""
    ours, theirs, taken = build.body.skeleton, acting.skeleton, acting.frames[..., :3]
    found = {name: taken[:, theirs.index[name]] for name in ("hips", "head", "hand.L", "hand.R")}
    chest = [0, *theirs.named("spine")]
    neck = [chest[-1], *theirs.named("neck"), theirs.index["head"]]
    for kind, chain, spare in (("spine", chest, 0), ("neck", neck, 1)):
        for number, joint in enumerate(own := ours.named(kind), 1):
            found[ours.names[joint]] = _along(taken[:, chain], number / (len(own) + spare))
    for side, foot in zip(SIDES, build.feet, strict=True):
        if (name := f"clavicle.{side}") in theirs.index:
            found[name] = taken[:, theirs.index[name]]
        found[f"upper_arm.{side}"], found[f"forearm.{side}"] = _limb(_chain(acting, ARM, side))
        found[f"thigh.{side}"], found[f"shin.{side}"] = _supple(*_limb(_chain(acting, LEG, side)))
        found[f"foot.{side}"] = _sole(acting, side) @ (_toeing(ours, side) if ours.has_toes(side) else foot.splay)
    local = Motion(ours.rest[None], ours.parents, 1).local()[0, ..., :3]
    turns = np.empty((len(taken), *local.shape))
    for joint, (name, parent) in enumerate(zip(ours.names, ours.parents.tolist(), strict=True)):
        turns[:, joint] = found[name] if name in found else turns[:, parent] @ local[joint]
    frames = rotations.frame(turns, np.zeros(turns.shape[:-1]))
    for side in SIDES:
        ours.set_wrist(frames, side)
        frames = ours.with_digits(frames, side, _digits(acting, ours, side))
    return frames[..., :3]


def _along(chain: Floats, share: float) -> Floats:
    """The turn at a share of the way along (keys, joints, 3, 3) ones."""
    place = share * (chain.shape[1] - 1)
    a, b = chain[:, int(place)], chain[:, int(np.ceil(place))]
    return a @ rotations.from_vector(place % 1 * rotations.to_vector(transposed(a) @ b))


def _limb(chain: Floats) -> Floats:
    """(2, keys, 3, 3) for a limb's segments, which bend about one hinge. That is found from how it bends."""
    lines = unit(np.diff(chain[..., 3], axis=1)).swapaxes(0, 1)
    bends, upper = cross(*lines), chain[:, 0, :, :3]
    usual = (length(bends)[:, None] * rotations.rotate(transposed(upper), bends)).mean(axis=0)
    hinges = upper @ unit(usual + 0.01 * rotations.X)
    hinges = HINGE * hinges + bends * (length(bends) * np.sign((bends * hinges).sum(axis=1)))[:, None] / HINGE
    return aimed(lines, cross(lines, hinges))


def _supple(thigh: Floats, shin: Floats) -> tuple[Floats, Floats]:
    """With the knee kept softly off both its ends. Near straight, a millimetre at the foot would make it pop."""
    relative = transposed(thigh) @ shin
    bends = arctan2(relative[:, 2, 1], relative[:, 2, 2])
    changes = SOFT * (np.logaddexp(0, (KNEE[0] - bends) / SOFT) - np.logaddexp(0, (bends - KNEE[1]) / SOFT))
    return thigh @ pitched(-changes / 2), shin @ pitched(changes / 2)


def _toeing(skeleton: Skeleton, side: str) -> Floats:
    """From a foot's frame to axes in which its toes lie straight ahead."""
    foot, toe = (skeleton.rest[skeleton.index[f"{part}.{side}"]] for part in ("foot", "toe"))
    return aimed(Z, -rotations.place(rotations.inverse(foot), toe[:, 3])).T


def _sole(acting: CanonicalClip, side: str) -> Floats:
    """(keys, 3, 3) axes that are level while the foot stands flat, as it does when it is low and hardly turns."""
    skeleton, frames = acting.skeleton, acting.frames
    foot, other = (frames[:, joint] for joint in (FEET if side == "L" else FEET[::-1]))
    leg, rates = skeleton.span("thigh.L", "foot.L"), np.gradient(foot, axis=0)
    unrest = 0.2 * leg * length(rates[..., :3]).sum(axis=1) + 3 * np.abs(rates[:, 2, 3])
    unrest += 0.1 * np.maximum(foot[:, 2, 3] - other[:, 2, 3] - 0.03 * leg, 0)
    unrest += 0.3 * np.maximum(foot[:, 2, 3] - np.quantile(foot[:, 2, 3], 0.1) - 0.02 * leg, 0)  # on tiptoe
    up = unit(np.median(foot[unrest <= np.quantile(unrest, 0.2), 2, :3], axis=0))
    if acting.has_human_rest and not TILTED[0] < rotations.angle_between(up, Z) < TILTED[1]:
        up = Z
    toe = rotations.place(rotations.inverse(foot[0]), frames[0, skeleton.index[f"toe.{side}"], :, 3])
    ahead = toe if skeleton.has_toes(side) and length(rotations.reject(toe, up)) > 0.05 * leg else -rotations.Y
    return foot[..., :3] @ aimed(up, -ahead)


def _digits(acting: CanonicalClip, skeleton: Skeleton, side: str) -> Floats:
    """(keys, digits' joints, 3) angles. They are relaxed unless the actor has whole hands, and has posed them."""
    joints, theirs = skeleton.hand_joints(side)[1:], acting.skeleton
    angles = np.tile(skeleton.finger_shapes[0, joints], (len(acting.frames), 1, 1))
    if acting.has_human_rest and f"finger.{side}.2.1" in theirs.index:
        taken = theirs.digit_angles(acting.frames, side)
        known = {theirs.names[joint]: number for number, joint in enumerate(theirs.hand_joints(side)[1:])}
        for number, joint in enumerate(joints if np.abs(taken).max() > 0.02 else ()):
            if (name := skeleton.names[joint]) in known:
                angles[:, number] = taken[:, known[name]]
    return angles


def _steadied(reel: RetargetedClip) -> RetargetedClip:
    if 2.2 * CUTOFF * reel.interval > 1:
        return reel
    turns, places = (smoothed(values, 1 / (2 * np.pi * CUTOFF * reel.interval)) for values in (reel.turns, reel.places))
    return replace(reel, turns=unit(turns), places=places)
