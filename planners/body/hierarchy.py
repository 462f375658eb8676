"""Work out from the skin which bone hangs on which, for a rig whose own parents do not say.

Each bone is taken to be a *segment* that starts at its head, and has the centre of its skin in the middle. A child's
head lies on or near its parent's segment. The rig's own parents count for much, but only where they are that near.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length, unit
from .bones import Bones, with_descendants
from .roles import ARM, LEG, SIDES

MAX_LINK = 0.15  # of the body's extent: a bone further from its own parent's segment does not hang on it (tuned)
MAX_FAR_CHILDREN = 3  # a bone with more children that far away only collects them, as in a flat export (tuned)
OWN_LINK_COST = 0.1  # the share of its length that a link costs if the rig has it too (tuned)
BODY_LINK_COST = 0.5  # the same for a link to the trunk or a limb, which are thick (tuned)
CENTRE_COST = 0.2  # what the distance of a child's skin adds, which tells apart the two bones at a joint (tuned)
MAX_SKIN_DISTANCE = 0.3  # of the body's extent: a bone further from its skin, such as a root, has no segment (tuned)
MAX_TWIN_OFFSET = 0.12  # of a limb segment's length: a bone and its skin this near to it are part of it (tuned)
MIN_TWIN_ADVANCE = 0.2  # of the same length: how far along the segment that skin must lie (tuned)
MAX_TRUNK_OFFSET = 0.1  # of the shoulders' width: how far to one side a bone of the trunk may lie (tuned)
MIN_TRUNK_STEP = 0.03  # of the trunk's height: the least rise from one of its bones to the next (tuned)
CHEST_DROP = 0.1  # of the trunk's height: how far below the shoulders the bone that carries them starts (tuned)
MAX_NECK_DROP = 0.35  # of the trunk's height: a bone that starts further below the shoulders is no neck (tuned)
MAX_END_GAP = 1.3  # of half a segment: how far from its end a bone may start and continue it (tuned)
LIMB_ROLES = [[f"{part}.{side}" for part in parts] for parts in (LEG, ARM) for side in SIDES]


def linked_by_skin(bones: Bones, second_parent_cost: float) -> Bones:
    """Return the bones with those that carry skin joined by the shortest links, and the others as they were.

    The root is in the middle of the skin, so the limbs point outward although the spine may run either way. With a
    `second_parent_cost`, a link costs that many times more for each unit by which it exceeds its child's best link.
    That keeps a hand that hangs beside a thigh from being joined to it.
    """
    members = np.flatnonzero((bones.areas > 0) & ~_is_far_from_skin(bones))
    if len(members) < 2:
        return bones
    heads, centres = bones.heads[members], bones.centres[members]
    costs = _distances(heads, centres, 2 * centres - heads) + CENTRE_COST * length(heads[:, None] - centres)
    costs *= _link_discounts(bones, members)
    best = np.where(np.eye(len(members), dtype=bool), np.inf, costs).min(axis=1, keepdims=True)
    costs += second_parent_cost * (costs - best)
    tree = minimum_spanning_tree(np.triu(np.minimum(costs, costs.T) + 1e-6 * _extent(bones), 1))
    middle = np.average(centres, axis=0, weights=bones.areas[members])
    above = breadth_first_order(tree, _branching_nearest(tree.toarray() > 0, heads, middle), directed=False)[1]
    parents = np.where(bones.areas > 0, -1, bones.parents)
    parents[members[above >= 0]] = members[above[above >= 0]]
    return replace(bones, parents=parents)


def with_one_root(bones: Bones) -> Bones:
    """Return the bones with their own parents, and with every other root hung on the one that moves most skin."""
    is_root = bones.parents < 0
    main = int(np.where(is_root, bones.subtree_areas, -1).argmax())
    return replace(bones, parents=np.where(is_root & (np.arange(len(is_root)) != main), main, bones.parents))


def rebuilt(bones: Bones, linked: Bones, roles: Mapping[str, int]) -> Bones:
    """Return the bones with the parents that a body with these roles has, whatever parents the rig gave them.

    The spine and the clavicles are sought along the links of `linked`, which has the same bones with other parents.
    """
    parents = bones.parents.copy()
    hips, arms = roles["hips"], [roles[f"upper_arm.{side}"] for side in SIDES]
    trunk = _trunk(linked, roles)
    shoulders = bones.heads[arms].mean(axis=0)
    rise = shoulders - bones.heads[hips]
    chest = [hips, *(b for b in trunk[:-1] if (shoulders - bones.heads[b]) @ rise > CHEST_DROP * rise @ rise)][-1]
    chains = [[-1, *trunk]]
    for names in LIMB_ROLES:
        limb = [roles[name] for name in names]
        start = [chest, *_clavicle(bones, linked, roles, limb[0], trunk)] if limb[0] in arms else [hips]
        chains.append([*start, *limb])
    is_placed = np.zeros(len(parents), bool)
    for chain in chains:
        parents[chain[1:]], is_placed[chain[1:]] = chain[:-1], True
    is_placed |= _held_astray(bones, roles)
    for twin, leader in _twins(bones, roles).items():
        if not is_placed[twin]:
            parents[twin], is_placed[twin] = leader, True
    return _grafted(bones, parents, is_placed, (bones.areas > 0) & ~is_placed)


def strays(bones: Bones, roles: Mapping[str, int]) -> Bools:
    """Tell for each bone whether it carries skin that its parents would not move with the right part of the body."""
    is_stray = ~with_descendants(np.arange(len(bones.names)) == roles["hips"], bones.parents)
    is_stray[bones.lineages[roles["hips"]]] = False
    for twin, leader in _twins(bones, roles).items():
        root = next(roles[names[0]] for names in LIMB_ROLES if leader in (roles[names[0]], roles[names[1]]))
        is_stray[twin] |= not bones.is_under(twin, root) and not bones.is_under(root, twin)
    return is_stray & (bones.areas > 0)


def has_ends_astray(bones: Bones, roles: Mapping[str, int]) -> bool:
    """Tell whether the skin of a limb goes on in a bone that hangs on a far part of the body, through an IK handle."""
    is_other = bones.areas > 0
    is_other[[bone for own in roles.values() for bone in bones.lineages[own]]] = False
    for root, _, end in LIMB_ROLES:
        last = int(bones.real[roles[end]])
        half = bones.centres[last] - bones.heads[last]
        gaps = length(bones.heads - bones.centres[last] - half)
        is_beyond = (bones.centres - bones.centres[last]) @ half > half @ half
        goes_on = is_other & is_beyond & (gaps < MAX_END_GAP * length(half))
        for bone in np.flatnonzero(goes_on).tolist():
            above = [other for other in bones.lineages[bone][:-1] if bones.areas[other]]
            is_far = above and length(bones.centres[above[-1]] - bones.heads[bone]) > 2 * length(half)
            if is_far and not bones.is_under(bone, roles[root]) and bones.subtree_areas[last] == bones.areas[last]:
                return True
    return False


def has_arms_below_chest(bones: Bones, roles: Mapping[str, int]) -> bool:
    """Tell whether the arms branch off under a part of the spine, which would then bend without them."""
    arms = [roles[f"upper_arm.{side}"] for side in SIDES]
    shoulders = bones.heads[arms].mean(axis=0)
    rise = shoulders - bones.heads[roles["hips"]]
    neck = bones.between(bones.common_ancestor(roles["head"], *arms), roles["head"])
    return any(bones.areas[b] and (shoulders - bones.heads[b]) @ rise > MAX_NECK_DROP * rise @ rise for b in neck)


def with_strays_grafted(bones: Bones, roles: Mapping[str, int]) -> Bones:
    """Return the bones with each stray hung on the part of the body where it lies."""
    is_stray, parents = strays(bones, roles), bones.parents.copy()
    if not is_stray.any():
        return bones
    is_body = np.zeros(len(parents), bool)
    for bone in roles.values():
        is_body[bones.lineages[bone]] = True
    is_body[bones.lineages[roles["hips"]][:-1]] = False
    for twin, leader in _twins(bones, roles).items():
        if is_stray[twin]:
            parents[twin], is_body[twin], is_stray[twin] = leader, True, False
    return _grafted(bones, parents, is_body, is_stray)


def with_digits_on_hands(bones: Bones, roles: Mapping[str, int]) -> Bones:
    """Return the bones with each digit that starts at a wrist beside the hand's bone hung on that bone."""
    parents = bones.parents.copy()
    for _, forearm, hand in ([roles[name] for name in names] for names in LIMB_ROLES[len(SIDES) :]):
        along, wrist = bones.heads[hand] - bones.heads[forearm], bones.heads[hand]
        is_digit = (parents == parents[hand]) & (length(bones.heads - wrist) < MAX_TWIN_OFFSET * length(along))
        is_digit &= (bones.subtree_areas > 0) & ((bones.subtree_centres - wrist) @ along > 0)
        is_digit[hand] = False
        parents[is_digit & (bones.real[hand] == hand)] = hand
    return replace(bones, parents=parents)


def _grafted(bones: Bones, parents: Ints, is_body: Bools, is_loose: Bools) -> Bones:
    """Return the bones with some parents, and with the loose ones joined to the body by the shortest link first.

    A loose bone joins the body anywhere along a segment, but another loose bone only at its end, as in a finger.
    """
    members = np.flatnonzero(is_body | is_loose)
    heads, centres, is_joined = bones.heads[members], bones.centres[members], is_body[members]
    ends = np.where(_is_far_from_skin(bones)[members, None], heads, 2 * centres - heads)
    starts = np.where(is_joined[:, None], heads, ends)
    costs = _distances(heads, starts, ends) + CENTRE_COST * _distances(centres, heads, ends)
    costs *= _link_discounts(bones, members) * np.where(is_joined, BODY_LINK_COST, 1)
    while not is_joined.all():
        children, choices = np.flatnonzero(~is_joined), np.flatnonzero(is_joined)
        child, parent = divmod(int(costs[np.ix_(children, choices)].argmin()), len(choices))
        parents[members[children[child]]], is_joined[children[child]] = members[choices[parent]], True
    return replace(bones, parents=parents)


def _trunk(linked: Bones, roles: Mapping[str, int]) -> list[int]:
    """Return the bones from the hips up to the head: those on the way between them that are central and rise."""
    hips, head = roles["hips"], roles["head"]
    rise = linked.heads[head] - linked.heads[hips]
    heights = (linked.heads - linked.heads[hips]) @ rise / (rise @ rise)
    trunk = [hips]
    for bone in sorted(linked.path(hips, head), key=lambda bone: heights[bone]):
        rises = heights[trunk[-1]] + MIN_TRUNK_STEP < heights[bone] < 1 - MIN_TRUNK_STEP
        if rises and are_central(linked, roles)[bone] and bone not in roles.values():
            trunk.append(bone)
    return [*trunk, head]


def _clavicle(bones: Bones, linked: Bones, roles: Mapping[str, int], arm: int, trunk: list[int]) -> list[int]:
    """Return the bone between the trunk and an upper arm, as a list that is empty if there is none.

    If no such bone carries skin, it may be the arm's own parent.
    """
    middle = linked.heads[[roles[f"upper_arm.{side}"] for side in SIDES]].mean(axis=0)
    outward = linked.heads[arm] - middle
    sideways = (linked.centres - middle) @ outward / (outward @ outward)
    is_near = (length(linked.heads - middle) < length(outward)) & ~are_central(linked, roles)
    taken = {*trunk, *roles.values()}
    found = [b for b in linked.path(roles["hips"], arm) if is_near[b] and sideways[b] > 0 and b not in taken]
    own = [
        bone
        for bone in bones.lineages[arm][-2:-1]
        if not bones.areas[bone]
        and max(length(bones.heads[bone] - middle), length(bones.heads[bone] - middle - outward / 2)) < length(outward)
        and not any(bones.is_under(other, bone) for other in taken if not bones.is_under(other, arm))
    ]
    return (found or own)[:1]


def are_central(bones: Bones, roles: Mapping[str, int]) -> Bools:
    """Tell for each bone whether both its head and its skin lie midway between the shoulders."""
    left, right = bones.heads[[roles[f"upper_arm.{side}"] for side in SIDES]]
    offsets = (np.stack([bones.heads, bones.centres]) - (left + right) / 2) @ unit(left - right)
    return np.abs(offsets).max(axis=0) < MAX_TRUNK_OFFSET * length(left - right)


def _twins(bones: Bones, roles: Mapping[str, int]) -> dict[int, int]:
    """Return the bones that carry skin along a limb's segment, such as twist bones, each with that segment's bone."""
    found, is_free = dict[int, int](), ~_held_astray(bones, roles)
    for upper, lower in (pair for names in LIMB_ROLES for pair in pairwise(roles[name] for name in names)):
        start, end = bones.heads[[upper]], bones.heads[[lower]]
        span = float(length(end - start)[0])
        offsets = np.maximum(_distances(bones.heads, start, end), _distances(bones.centres, start, end))[:, 0]
        advances = (bones.centres - start) @ (end - start)[0] / span**2
        is_twin = is_free & (bones.areas > 0) & (offsets < MAX_TWIN_OFFSET * span) & (advances > MIN_TWIN_ADVANCE)
        is_twin &= (advances < 1) & (length(bones.heads - end) > MAX_TWIN_OFFSET * span)
        found |= {bone: upper for bone in np.flatnonzero(is_twin).tolist() if bone not in roles.values()}
    return found


def _held_astray(bones: Bones, roles: Mapping[str, int]) -> Bools:
    """Tell for each bone whether the rig hangs it on a hand while its skin lies far from that, as a sword's may."""
    found = np.zeros(len(bones.names), bool)
    for _, forearm, hand in ([roles[name] for name in names] for names in LIMB_ROLES[len(SIDES) :]):
        if not any(bones.is_under(other, hand) for other in set(roles.values()) - {hand}):
            is_far = length(bones.centres - bones.heads[hand]) > length(bones.heads[hand] - bones.heads[forearm])
            found |= with_descendants(bones.parents == hand, bones.parents) & is_far
    return found


def _link_discounts(bones: Bones, members: Ints) -> Floats:
    """Return the (children, parents) factors on the cost of links among some bones, which favour the rig's own."""
    position = {bone: at for at, bone in enumerate(members.tolist())}
    is_own = np.zeros((len(members), len(members)), bool)
    for bone, at in position.items():
        is_own[at, [position[above] for above in bones.lineages[bone][-2::-1] if above in position][:1]] = True
    heads = bones.heads[members]
    is_far = _distances(heads, heads, 2 * bones.centres[members] - heads) > MAX_LINK * _extent(bones)
    collects = (is_own & is_far).sum(axis=0) > MAX_FAR_CHILDREN
    return np.where(is_own & ~is_far & ~collects, OWN_LINK_COST, 1.0)


def _branching_nearest(is_linked: Bools, heads: Floats, point: Floats) -> int:
    """Return the node of a tree that is nearest to a point, among those with the most links up to three."""
    links = np.minimum((is_linked | is_linked.T).sum(axis=0), 3)
    return int(np.where(links == links.max(), length(heads - point), np.inf).argmin())


def _extent(bones: Bones) -> float:
    """Return the length of the body, going by the bones that carry skin if any do."""
    return float(np.ptp(bones.centres[bones.areas > 0] if bones.areas.any() else bones.heads, axis=0).max())


def _is_far_from_skin(bones: Bones) -> Bools:
    return length(bones.centres - bones.heads) > MAX_SKIN_DISTANCE * _extent(bones)


def _distances(points: Floats, starts: Floats, ends: Floats) -> Floats:
    """Return the (points, segments) distances from some points to some segments."""
    along, offsets = ends - starts, points[:, None] - starts
    shares = np.clip((offsets * along).sum(axis=-1) / np.maximum((along * along).sum(axis=-1), 1e-30), 0, 1)
    return length(offsets - shares[..., None] * along)
