"""Keep a retargeted motion's limbs out of its body, which may be stouter than the actor's, and off what they brush."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats
from ..body.bones import with_descendants
from ..body.collision import Proximities
from ..body.kinematics import THIGHS, UPPER_BODY
from ..body.load import Load
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.rotations import Z, length, unit
from ..locomotion.walker import SIDE_SIGNS
from ..progress import Progress
from .planting import FootPlanter

SELF_CLEARANCE = 0.01  # metres in an adult to keep from the body (tuned)
SCENERY_CLEARANCE = 0.025  # metres in an adult to keep from the scenery (tuned)
IGNORED_SHORTFALL = 0.006  # metres in an adult of those that may be lacking (tuned)
ARM_HOLD_TIME = 0.5  # seconds in an adult for which an arm stays out; it takes nearly as long to get there (tuned)
FOOT_HOLD_TIME = 0.25  # the same for a foot (tuned)
ROUNDS = 4  # most corrections of the legs, and then of the arms (tuned)
MOST_TURN = np.radians(10)  # radians that an arm is turned in one round (tuned)
MOST_SPREAD = 0.03  # metres in an adult that a foot is moved out in one round (tuned)


def with_limbs_clear(
    planter: FootPlanter, space: BodySpace, given: Floats, steadied: Collection[Load], progress: Progress
) -> Floats:
    """Return (keys, joints, 3, 4) frames with their feet planted far enough apart, and their arms held clear.

    The arms that hold the `steadied` loads are left as they are.
    """
    joints = np.arange(given.shape[1])
    skeleton = space.body.skeleton
    legs = (joints > 0) & (joints < UPPER_BODY)
    spread = np.zeros((len(given), 2, 3))
    outward = SIDE_SIGNS[:, None] * unit(rotations.reject(given[:, 0, :, 0], Z))[:, None]
    alone = replace(space, allowed_contacts=space.allowed_contacts._replace(unchecked=np.ones_like(legs)))
    for _ in range(ROUNDS):
        progress.tick()
        frames = planter.planted(given, spread)
        contacts, places, shortfalls = _shortfalls(alone, frames, legs, True)
        if not len(shortfalls):
            break
        lever_arms = length(places - frames[..., 3][:, THIGHS].mean(axis=1)[contacts.pose]) / planter.build.leg
        amounts = np.minimum(0.6 * shortfalls / lever_arms.clip(0.4), MOST_SPREAD * space.size)
        spread += _envelope(planter, contacts, amounts, FOOT_HOLD_TIME)[:, None, None] * outward
    busy = [side for load in steadied for side in load.sides]
    shoulders = {skeleton.index[f"upper_arm.{s}"]: n for n, s in enumerate(SIDES) if s not in busy}
    arms = {shoulder: with_descendants(joints == shoulder, skeleton.parents) for shoulder in shoulders}
    watched = np.any([np.zeros_like(legs), *arms.values()], axis=0)
    among = replace(space, allowed_contacts=space.allowed_contacts._replace(unchecked=~watched))
    for _ in range(ROUNDS):
        progress.tick()
        contacts, places, shortfalls = _shortfalls(among, frames, watched, False)
        if not len(shortfalls):
            break
        for shoulder, arm in arms.items():
            own = arm[space.body.spheres.links[contacts.node, 0]]
            near = Proximities(*(part[own] for part in contacts))
            ways = unit(near.normal + near.is_self[:, None] * outward[near.pose, shoulders[shoulder]])
            turn = _shoulder_turns(
                planter,
                frames[:, 0, :, :3],
                near,
                places[own] - frames[near.pose, shoulder, :, 3],
                ways,
                shortfalls[own],
            )
            pivot = frames[:, shoulder, :, 3]
            move = rotations.about(turn, pivot)
            frames[:, arm] = rotations.compose(move[:, None], frames[:, arm])
    return frames


def _shortfalls(space: BodySpace, frames: Floats, joints: Bools, is_mutual: bool) -> tuple[Proximities, Floats, Floats]:
    """Return the contacts of some joints that are too near, their points, and the metres that each lacks.

    With `is_mutual`, only the contacts of those joints with each other count.
    """
    spheres, links, _ = space.body.spheres
    between = (frames + np.concatenate([frames[1:], frames[-1:]])) / 2
    contacts = space.proximities(np.stack([frames, between], axis=1), SCENERY_CLEARANCE, SELF_CLEARANCE)
    own = links[contacts.node, 0]
    shortfalls = contacts.required_gap - contacts.gap
    is_too_near = joints[own] & (shortfalls > IGNORED_SHORTFALL * space.size)
    if is_mutual:
        is_too_near &= contacts.is_self & joints[links[contacts.other * contacts.is_self, 0]]
    contacts = Proximities(*(part[is_too_near] for part in contacts))
    return (
        contacts,
        rotations.transform(frames[contacts.pose, own[is_too_near]], spheres[contacts.node, :3]),
        shortfalls[is_too_near],
    )


def _envelope(planter: FootPlanter, contacts: Proximities, amounts: Floats, seconds: float) -> Floats:
    """Return for each key the greatest of the contacts' amounts within some seconds, eased in and out."""
    most = np.zeros(len(planter.fixed))
    keys = planter.solver.keys_in(seconds)
    np.maximum.at(most, contacts.pose, amounts)
    eased = gaussian_filter1d(maximum_filter1d(most, 1 + 2 * round(keys)), keys / 2.2, mode="nearest")
    return eased * planter.solver.freedom(0.8 * seconds)


def _shoulder_turns(
    planter: FootPlanter,
    pelvis_axes: Floats,
    near: Proximities,
    lever_arms: Floats,
    directions: Floats,
    shortfalls: Floats,
) -> Floats:
    """Return the (keys, 3, 3) rotations about a shoulder that push its arm's contacts along some directions."""
    axes = rotations.cross(lever_arms, directions)
    total = np.zeros((len(pelvis_axes), 3))
    angles = np.minimum(1.15 * shortfalls / np.maximum(length(axes), 1e-6), MOST_TURN)
    np.add.at(
        total, near.pose, rotations.rotate(rotations.transposed(pelvis_axes[near.pose]), unit(axes)) * angles[:, None]
    )
    axis = rotations.rotate(
        pelvis_axes, unit(gaussian_filter1d(total, planter.solver.keys_in(0.6 * ARM_HOLD_TIME), axis=0, truncate=6))
    )
    return rotations.from_vector(axis * _envelope(planter, near, angles, ARM_HOLD_TIME)[:, None])
