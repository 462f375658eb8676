"""Let the parts that a body cannot keep apart touch as it walks.

A pair of parts is *crowded* if their spheres overlap in the rest pose, as wide boots do, or a stout body's forearm and
its side. The allowance is measured from the rest pose, so it does not grow from one walk to the next.
"""

import numpy as np

from ..arrays import Floats
from .kinematics import THIGHS, UPPER_BODY
from .roles import SIDES
from .space import BodySpace

BRUSH = 0.04  # metres in an adult by which crowded parts may overlap further than they do at rest (tuned)
STIFF_BRUSH = 0.02  # metres in an adult by which an arm without a hand bone may press into the body (tuned)


def with_crowded_limbs(space: BodySpace) -> BodySpace:
    """Return a space in which crowded forearms may brush the trunk, and crowded lower legs each other.

    Legs that overlap only in the start pose may brush too, since one must set out past the other. Crowded shins, as
    under a low belly, are not tested against each other at all. The feet and the hands still are. A foot counts
    as one part with its toes, since boots slide along each other as they part.
    """
    skeleton, (_, links, pairs) = space.body.skeleton, space.body.spheres
    joints, at_rest, brush = links[pairs, 0], space.body.rest_pair_gaps, BRUSH * space.size
    gaps = space.allowed_contacts.pair_gaps
    are_legs, shins = (joints < UPPER_BODY).all(axis=1), np.isin(joints, skeleton.named("shin")).sum(axis=1)
    for count in range(3):  # the feet with each other, a foot with a shin, and the shins with each other
        own = are_legs & (shins == count)
        if (least := np.minimum(gaps, at_rest)[own].min(initial=0)) < 0:
            gaps = np.where(own, least - brush, gaps)
    gaps = np.where((shins == 2) & (at_rest < 0), -space.size, gaps)
    # A shoulder whose flesh reaches nearly to the elbow meets the forearm as soon as the arm comes down.
    is_shoulder = np.isin(joints[:, 1], skeleton.named("clavicle"))
    is_beside = is_shoulder & (at_rest < brush)
    is_beside |= np.isin(joints[:, 1], [0, *skeleton.named("spine")]) & (at_rest < 0)
    is_crowded = np.isin(joints[:, 0], skeleton.named("forearm")) & is_beside
    gaps = np.where(is_crowded & is_shoulder & (at_rest < 0), -space.size, gaps)  # they are one mass of flesh
    return space.with_pair_gaps(np.where(is_crowded, np.minimum(gaps, at_rest.clip(max=0) - brush), gaps))


def with_arms_as_deep_as_in(space: BodySpace, pose: Floats, frees_buried: bool = False) -> BodySpace:
    """Return a space in which an arm that a pose of the user's has inside the body may be as deep anywhere in it.

    Folded arms sink into the chest, and slide over the belly to get there. The head is still kept clear. If it
    `frees_buried`, an arm that is deeper than any flesh gives is not tested against the trunk or the other arm at all.
    """
    skeleton, (_, links, pairs) = space.body.skeleton, space.body.spheres
    joints, in_pose = links[pairs, 0], space.body.spheres.pair_gaps(pose)
    gaps = space.allowed_contacts.pair_gaps
    for side in SIDES:
        arm = [skeleton.index[f"{part}.{side}"] for part in ("forearm", "hand")]
        own = np.isin(joints[:, 0], arm) & np.isin(joints[:, 1], [0, *THIGHS, *skeleton.named("spine")])
        if (deepest := in_pose[own].min(initial=0)) < 0:
            gaps = np.where(own, np.minimum(gaps, deepest), gaps)
        if frees_buried and deepest < -BRUSH * space.size:
            are_arms = (joints > skeleton.index["head"]).all(axis=1) & np.isin(joints, arm).any(axis=1)
            gaps = np.where(own | are_arms, -space.size, gaps)
    return space.with_pair_gaps(gaps)


def with_stiff_arms_brushing(space: BodySpace) -> BodySpace:
    """Return a space in which an arm without a hand bone may brush the body, since it is played a little off its plan.

    A prop in its hand may not.
    """
    body, (_, links, pairs) = space.body, space.body.spheres
    index, gaps = body.skeleton.index, space.allowed_contacts.pair_gaps
    sides = [side for side in SIDES if index[f"hand.{side}"] in body.skeleton.stiff_joints]
    joints = [index[f"forearm.{side}"] for side in sides]
    joints += [index[f"hand.{side}"] for side in sides if not body.load_in(side)]
    is_own = np.isin(links[pairs[:, 0], 0], joints) & (links[pairs[:, 1], 0] < index["head"])
    return space.with_pair_gaps(np.where(is_own, gaps.clip(max=0) - STIFF_BRUSH * space.size, gaps)) if sides else space
