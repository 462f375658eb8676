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
from ..locomotion.walker import SIGNS
from ..progress import Progress
from .planting import FootPlanter

# In an adult's metres and seconds.
SELF_ROOM, ROOM, ENOUGH = 0.01, 0.025, 0.006  # to the body and to the scenery, and how much of that may be lacking
HABIT, STRIDE = 0.5, 0.25  # for which an arm stays out, and a foot; either takes nearly as long to get there
ROUNDS, MOST_TURN, MOST_SPREAD = 4, np.radians(10), 0.03  # the last two are for one round


def cleared(
    planting: FootPlanter, space: BodySpace, given: Floats, steadied: Collection[Load], progress: Progress
) -> Floats:
    """Return (keys, joints, 3, 4) frames with their feet planted far enough apart, and their arms held clear.

    The arms that hold the `steadied` loads are left as they are.
    """
    joints, skeleton = np.arange(given.shape[1]), space.body.skeleton
    legs, spread = (joints > 0) & (joints < UPPER_BODY), np.zeros((len(given), 2, 3))
    outward = SIGNS[:, None] * unit(rotations.reject(given[:, 0, :, 0], Z))[:, None]
    alone = replace(space, allowed_contacts=space.allowed_contacts._replace(planted=np.ones_like(legs)))
    for _ in range(ROUNDS):
        progress.tick()
        frames = planting.planted(given, spread)
        contacts, places, lack = _lack(alone, frames, legs, True)
        if not len(lack):
            break
        levers = length(places - frames[..., 3][:, THIGHS].mean(axis=1)[contacts.pose]) / planting.build.leg
        amounts = np.minimum(0.6 * lack / levers.clip(0.4), MOST_SPREAD * space.size)
        spread += _held(planting, contacts, amounts, STRIDE)[:, None, None] * outward
    busy = [side for load in steadied for side in load.sides]
    shoulders = {skeleton.index[f"upper_arm.{s}"]: n for n, s in enumerate(SIDES) if s not in busy}
    arms = {shoulder: with_descendants(joints == shoulder, skeleton.parents) for shoulder in shoulders}
    watched = np.any([~legs & legs, *arms.values()], axis=0)
    among = replace(space, allowed_contacts=space.allowed_contacts._replace(planted=~watched))
    for _ in range(ROUNDS):
        progress.tick()
        contacts, places, lack = _lack(among, frames, watched, False)
        if not len(lack):
            break
        for shoulder, arm in arms.items():
            own = arm[space.body.spheres.links[contacts.node, 0]]
            near = Proximities(*(part[own] for part in contacts))
            ways = unit(near.normal + near.is_self[:, None] * outward[near.pose, shoulders[shoulder]])
            turn = _turn(
                planting, frames[:, 0, :, :3], near, places[own] - frames[near.pose, shoulder, :, 3], ways, lack[own]
            )
            pivot = frames[:, shoulder, :, 3]
            move = rotations.frame(turn, pivot - rotations.rotate(turn, pivot))
            frames[:, arm] = rotations.chain(move[:, None], frames[:, arm])
    return frames


def _lack(space: BodySpace, frames: Floats, joints: Bools, is_mutual: bool) -> tuple[Proximities, Floats, Floats]:
    """The contacts of some joints that are too near, their places, and the metres that each lacks."""
    spheres, links, _ = space.body.spheres
    between = (frames + np.concatenate([frames[1:], frames[-1:]])) / 2
    contacts = space.contacts(np.stack([frames, between], axis=1), ROOM, SELF_ROOM)
    own, lack = links[contacts.node, 0], contacts.ease - contacts.gap
    counts = joints[own] & (lack > ENOUGH * space.size)
    if is_mutual:
        counts &= contacts.is_self & joints[links[contacts.other * contacts.is_self, 0]]
    contacts = Proximities(*(part[counts] for part in contacts))
    return contacts, rotations.place(frames[contacts.pose, own[counts]], spheres[contacts.node, :3]), lack[counts]


def _held(planting: FootPlanter, contacts: Proximities, amounts: Floats, seconds: float) -> Floats:
    """On each key, the greatest of the amounts that lie within some time, eased in and out."""
    most, keys = np.zeros(len(planting.fixed)), planting.keys_in(seconds)
    np.maximum.at(most, contacts.pose, amounts)
    eased = gaussian_filter1d(maximum_filter1d(most, 1 + 2 * round(keys)), keys / 2.2, mode="nearest")
    return eased * planting.freedom(0.8 * seconds)


def _turn(planting: FootPlanter, body: Floats, near: Proximities, levers: Floats, ways: Floats, lack: Floats) -> Floats:
    """(keys, 3, 3) turns about a shoulder that move some places of its arm along some ways."""
    axes, total = rotations.cross(levers, ways), np.zeros((len(body), 3))
    angles = np.minimum(1.15 * lack / np.maximum(length(axes), 1e-6), MOST_TURN)
    np.add.at(total, near.pose, rotations.rotate(rotations.transposed(body[near.pose]), unit(axes)) * angles[:, None])
    axis = rotations.rotate(body, unit(gaussian_filter1d(total, planting.keys_in(0.6 * HABIT), axis=0, truncate=6)))
    return rotations.from_vector(axis * _held(planting, near, angles, HABIT)[:, None])
