"""Let the parts that a body cannot keep apart touch as it walks.

A pair of parts is *crowded* if their spheres overlap in the rest pose, as wide boots do, or a stout body's forearm and
its side. The allowance is measured from the rest pose, so it does not grow from one walk to the next.
"""

from functools import lru_cache

import numpy as np

from ..arrays import Floats
from .body import Body
from .kinematics import THIGHS, UPPER_BODY
from .roles import SIDES
from .space import BodySpace, pair_gaps_in

BRUSH = 0.04  # metres in an adult by which crowded parts may overlap further than they do at rest (tuned)


def with_crowded_limbs(space: BodySpace) -> BodySpace:
    """Return a space in which crowded forearms may brush the trunk, and crowded lower legs each other.

    Legs that overlap only in the start pose may brush too, since one must set out past the other. Crowded shins, as
    under a low belly, are not tested against each other at all. The feet and the hands still are.
    """
    skeleton, (_, links, pairs) = space.body.skeleton, space.body.spheres
    joints, at_rest, brush = links[pairs, 0], _gaps_at_rest(space.body), BRUSH * space.size
    gaps = space.allowed_contacts.pair_gaps
    are_legs = (joints < UPPER_BODY).all(axis=1)
    if (least := np.minimum(gaps, at_rest)[are_legs].min(initial=0)) < 0:
        gaps = np.where(are_legs, least - brush, gaps)
    gaps = np.where(np.isin(joints, skeleton.named("shin")).all(axis=1) & (at_rest < 0), -space.size, gaps)
    # A shoulder whose flesh reaches nearly to the elbow meets the forearm as soon as the arm comes down.
    is_beside = np.isin(joints[:, 1], skeleton.named("clavicle")) & (at_rest < brush)
    is_beside |= np.isin(joints[:, 1], [0, *skeleton.named("spine")]) & (at_rest < 0)
    is_crowded = np.isin(joints[:, 0], skeleton.named("forearm")) & is_beside
    return space.with_pair_gaps(np.where(is_crowded, np.minimum(gaps, at_rest.clip(max=0) - brush), gaps))


def with_arms_as_deep_as_in(space: BodySpace, pose: Floats) -> BodySpace:
    """Return a space in which an arm that a pose of the user's has inside the body may be as deep anywhere in it.

    Folded arms sink into the chest, and slide over the belly to get there. The head is still kept clear.
    """
    skeleton, (_, links, pairs) = space.body.skeleton, space.body.spheres
    joints, in_pose = links[pairs, 0], pair_gaps_in(space.body, pose)
    gaps = space.allowed_contacts.pair_gaps
    for side in SIDES:
        is_arm = np.isin(joints[:, 0], [skeleton.index[f"{part}.{side}"] for part in ("forearm", "hand")])
        own = is_arm & np.isin(joints[:, 1], [0, *THIGHS, *skeleton.named("spine")])
        if (deepest := in_pose[own].min(initial=0)) < 0:
            gaps = np.where(own, np.minimum(gaps, deepest), gaps)
    return space.with_pair_gaps(gaps)


def with_legs_brushing(space: BodySpace, depth: float) -> BodySpace:
    """Return a space in which the legs may overlap each other by `depth` more metres in an adult."""
    _, links, pairs = space.body.spheres
    gaps, are_legs = space.allowed_contacts.pair_gaps, (links[pairs, 0] < UPPER_BODY).all(axis=1)
    return space.with_pair_gaps(np.where(are_legs, gaps.clip(max=0) - depth * space.size, gaps))


@lru_cache(32)
def _gaps_at_rest(body: Body) -> Floats:
    return pair_gaps_in(body, body.skeleton.rest)
