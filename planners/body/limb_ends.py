"""Give a wrist or an ankle to a limb that ends with its forearm or its shin.

A *tip* is a bone that the rig does not have. It lies in the skin of a bone without children, and moves with that bone.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import length, reject, unit
from .bones import Bones
from .roles import SIDES
from .skin import Skin

# These are shares of the distance from the elbow to the fingertips, or from the knee to the sole.
WRIST = 0.58  # for a forearm of about 0.146 of the body's height, and a hand of about 0.108 (estimated)
ANKLE = 0.86  # for a knee at about 0.285 of the body's height, and an ankle at about 0.039 (estimated)
ANY_END = 0.72  # for a limb that is not yet known to be an arm or a leg: midway between the two
SHAFT = (0.55, 0.8)  # the part of a shin that lies over the ankle, between the calf and the foot (tuned)
MAX_ASIDE = 0.2  # how far that part may lie off the thigh's line (tuned)
MIRRORED = 0.1  # the share by which the sizes of a bone and of its counterpart on the other side may differ (tuned)
OWN_WEIGHT = 0.5  # a vertex with more weight than this on a bone is that bone's


def childless(bones: Bones) -> list[int]:
    """Return the bones that carry skin and have no descendant that does."""
    return np.flatnonzero((bones.areas > 0) & (bones.subtree_areas == bones.areas)).tolist()


def possible_ends(bones: Bones) -> list[int]:
    """Return the bones in whose skin a limb may end: the childless ones, and their counterparts that hold gear."""
    ends = childless(bones)
    spans = length(bones.heads - bones.heads[bones.parents])
    grandparents = np.where(bones.parents >= 0, bones.parents[bones.parents], -1)
    pairs = ((end, other) for end in ends for other in np.flatnonzero(grandparents == grandparents[end]).tolist())
    alike = [
        other
        for end, other in pairs
        if other not in ends
        and bones.parents[other] != bones.parents[end]
        and np.allclose([spans[other], bones.areas[other]], [spans[end], bones.areas[end]], rtol=MIRRORED, atol=0)
    ]
    return sorted({*ends, *alike})


def with_tips(bones: Bones, skin: Skin | None, carriers: Iterable[int]) -> Bones:
    """Return the bones with a tip added at the end for each of some carriers, in their order."""
    carriers = list(carriers)
    places = np.array([_along(bones, skin, bone, ANY_END) for bone in carriers]).reshape(-1, 3)
    return Bones(
        (*bones.names, *[""] * len(carriers)),
        np.append(bones.parents, carriers).astype(int),
        np.vstack([bones.heads, places]),
        np.append(bones.areas, np.zeros(len(carriers))),
        np.vstack([bones.centres, places]),
        len(carriers),
    )


def with_missing_ends(bones: Bones, skin: Skin | None, roles: Mapping[str, int]) -> tuple[Bones, dict[str, int]]:
    """Return the bones and the roles with a tip for each hand or foot whose role is on its limb's middle bone."""
    pairs = [(f"{end}.{s}", f"{middle}.{s}") for end, middle in (("hand", "forearm"), ("foot", "shin")) for s in SIDES]
    missing = [end for end, middle in pairs if roles[end] == roles[middle]]
    if not missing:
        return bones, dict(roles)
    tips = {end: len(bones.names) + number for number, end in enumerate(missing)}
    tipped = with_tips(bones, skin, (roles[end] for end in missing))
    heads = tipped.heads.copy()
    for end, tip in tips.items():
        root = bones.heads[roles[end.replace("hand", "upper_arm").replace("foot", "thigh")]]
        if not len(points := _skin_of(skin, roles[end])):
            heads[tip] = 2 * bones.heads[roles[end]] - root
        elif end.startswith("hand"):
            heads[tip] = _along(bones, skin, roles[end], WRIST)
        else:
            heads[tip] = _ankle(points, root, bones.heads[roles[end]])
    return replace(tipped, heads=heads, centres=np.vstack([bones.centres, heads[len(bones.names) :]])), {
        **roles,
        **tips,
    }


def _skin_of(skin: Skin | None, bone: int) -> Floats:
    """Return the (n, 3) vertices that are a bone's."""
    return skin.vertices[skin.weights[:, [bone]].toarray()[:, 0] > OWN_WEIGHT] if skin else np.empty((0, 3))


def _along(bones: Bones, skin: Skin | None, bone: int, share: float) -> Floats:
    """Return the point that lies some share of the way from a bone's head to the far end of its skin."""
    head, toward = bones.heads[bone], bones.centres[bone] - bones.heads[bone]
    if not length(toward):
        return head
    return head + share * unit(toward) * ((_skin_of(skin, bone) - head) @ unit(toward)).max(initial=length(toward))


def _ankle(points: Floats, hip: Floats, knee: Floats) -> Floats:
    """Return the ankle of a leg, given the vertices of its shin and its foot."""
    down = unit(knee - hip)
    depths = (points - knee) @ down
    shaft = points[(depths > SHAFT[0] * depths.max()) & (depths < SHAFT[1] * depths.max())]
    aside = reject((shaft.min(axis=0) + shaft.max(axis=0)) / 2 - knee, down) if len(shaft) else np.zeros(3)
    if length(aside) > MAX_ASIDE * depths.max():  # a coarse skin has only the top of its foot there
        aside = np.zeros(3)
    return knee + aside + ANKLE * down * depths.max()
