"""Find the humanoid in a rig.

Every chain of three bones that is shaped like a limb gets a score from its proportions and its names. The best
mirrored pair that points down is the legs, and the best pair above them is the arms. Names thus settle close
calls and excuse a cartoon's proportions, but can neither make a limb of what is not shaped like one nor hide one
that is.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length, reject, unit
from .bones import Bones
from .names import hint
from .roles import ARM, LEG, ROLES, SIDES, in_words

MOST_SPLITS = 3  # the most bones into which twist bones may divide one segment of a limb (tuned)
MAX_TWIST_BONE_OFFSET = 0.12  # of a segment's length: how far such a bone may lie off the segment (tuned)
SHORTLIST = 40  # how many of the best limbs are tried in pairs (tuned)
MIN_SEGMENT_RATIO = 0.45  # a limb's lower segment over its upper one (tuned)
MAX_SEGMENT_RATIO = 2.2  # the same ratio at its greatest (tuned)
MAX_NAMED_RATIO = 3.5  # the most by which one segment may exceed the other in a limb that is named as one (tuned)
MIN_SEGMENT_LENGTH = 0.035  # of the rig's extent (tuned)
MIN_NAMED_LENGTH = 0.015  # the same in a limb that is named as one (tuned)
MIN_HALF = 0.3  # of a segment's length: how far before it a bone must start to be its first half (tuned)
MAX_KINK = 0.2  # radians between two such halves (tuned)
MAX_NAMED_KINK = 0.5  # the same where the first is named as a thigh or an upper arm (tuned)
MIDWAY_PENALTY = 3  # off a limb's score, if it starts at a second half (tuned)
MAX_PAIR_TILT = 0.3  # the difference in height between a pair's roots, over their distance (tuned)
MAX_PAIR_MISMATCH = 0.15  # the difference in length between a pair's limbs, over their length (tuned)
MIN_PAIR_WIDTH = 0.05  # the distance between a pair's roots, over their length (tuned)
MIN_HANDLESS_WIDTH = 0.3  # the same for arms that have no hand bones (tuned)
MAX_FOOT_HEIGHT = 0.3  # of the rig's height (tuned)
MIN_LEG_DROP = 0.7  # how far a foot lies below its hip, over the leg's length (tuned)
MIN_SHOULDER_RISE = 0.2  # a shoulder's height above the pelvis, over the leg's length (tuned)
MIN_SHOULDER_SLOPE = 0.5  # the same height, over the shoulder's level distance from the pelvis (tuned)
MAX_HEAD_OFFSET = 0.15  # of the shoulders' width: how far to one side the head may lie (tuned)
MAX_HEAD_DROP = 0.1  # of the shoulders' width: how far below them the head may lie (tuned)
MAX_HEAD_RISE = 0.5  # of the trunk's height: a bone further above the shoulders marks the crown (tuned)
SAME_JOINT = 0.05  # of the trunk's height: bones this near the head's joint lie on it (tuned)
MAX_PAW_HEIGHT = 0.2  # of the rig's height: a limb that ends lower stands on the ground (tuned)
MIN_PAW_DROP = 0.25  # of its length: how far such a limb must also go down, as an insect's sprawls (tuned)
MIN_PAW_SKIN = 0.005  # of the skin's area: what its lower part must carry, which a toe does not (tuned)
USUAL_OVERHANG = 0.2  # of a limb's length: how far from its end the middle of a hand's or foot's skin lies (tuned)
OVERHANG_PENALTY = 2  # off a limb's score, for each length beyond that; such a chain stops short of the end (tuned)
MAX_OVERHANG = 0.35  # of a limb's length: the most that counts, since a hand may hold a long sword (tuned)
MIN_END_SKIN = 0.03  # of the skin from the middle joint on: an end bone with less only corrects the shape (tuned)
BARE_END_PENALTY = 0.3  # off a limb's score, for such an end bone (tuned)
TIP_PENALTY = 0.5  # off a limb's score, if the rig has no bone for its end (tuned)
SPLIT_PENALTY = 0.15  # off a limb's score, for each twist bone (tuned)
UNEVEN_SPLIT_PENALTY = 0.3  # for each twist bone that one segment has more than the other (tuned)
DIGITS_BONUS = 0.5  # for an end bone with three or more children (tuned)
NO_SKIN_PENALTY = 2  # for a limb that moves no skin on a skinned rig (tuned)
HELPER_PENALTY = 0.5  # for each bone named as a helper; a fitting name earns 1 (tuned)
GIVEN_BONUS = 5  # for each bone that the user's bone map gives (tuned)
FORWARD_VOTE = 0.1  # the weight of the assumed forward direction, in telling left from right (tuned)
TOES_VOTE = 20  # the weight of the toes' direction, for a leg's length of it (tuned)
NAME_VOTE = 0.5  # the weight of each limb's named side (tuned)


class LimbCandidate(NamedTuple):
    """A chain of three bones that has the proportions of an arm or a leg."""

    bones: tuple[int, int, int]  # the root, the middle joint and the end
    span: float  # the length of both segments together
    shape: float  # its score from shape alone, before names count


def find_roles(bones: Bones, up: Floats, forward: Floats, given: Mapping[str, str]) -> dict[str, int]:
    """Return the index of the bone for each of `ROLES`.

    `given` maps roles to the names of bones that the user chose, and only the other roles are searched for. `up` and
    `forward` are the directions in which the rig is assumed to stand, and its shape overrules them. Raises a
    `PlanError` that names the part that is missing.
    """
    roles = chosen_bones(bones, given)
    if len(roles) < len(ROLES):
        roles = search(bones, up, forward, roles)
    check_hierarchy(bones, roles)
    return {role: roles[role] for role in ROLES}


def chosen_bones(bones: Bones, given: Mapping[str, str]) -> dict[str, int]:
    """Return the index of each bone that the user named for a role, or refuse a name that the rig lacks."""
    for role, name in given.items():
        if name not in bones.names:
            raise PlanError(
                "unsupported_rig",
                f"The bone map gives '{name}' as the {in_words(role)}, but the rig has no such bone. "
                "Correct or empty that entry.",
            )
    return {role: bones.names.index(name) for role, name in given.items()}


def search(bones: Bones, up: Floats, forward: Floats, given: dict[str, int], with_trunk: bool = True) -> dict[str, int]:
    """Find the roles with `up` as the vertical, or failing that with each of the six axis directions.

    The hips and the head are sought only `with_trunk`.
    """
    limbs, refusals = list(_limbs(bones)), list[PlanError]()
    for axis in (unit(up), *np.eye(3)[::-1], *-np.eye(3)[::-1]):
        try:
            return _roles_along(bones, limbs, axis, forward, given, with_trunk) | given
        except PlanError as refusal:
            if not refusals and not given and _stands_on_many_legs(bones, limbs, axis):
                raise PlanError(
                    "unsupported_rig",
                    "This rig is no humanoid: it stands on four or more legs, and not upright on two.",
                ) from None
            refusals.append(refusal)
    raise refusals[0]


def _stands_on_many_legs(bones: Bones, limbs: list[LimbCandidate], up: Floats) -> bool:
    """Tell whether four limbs go down to the ground. Seen along its spine, such an animal might pass for a person."""
    height = bones.heads @ up
    standing = [
        limb.bones
        for limb in limbs
        if height[limb.bones[2]] < height.min() + MAX_PAW_HEIGHT * np.ptp(height)
        and height[limb.bones[0]] - height[limb.bones[2]] > MIN_PAW_DROP * limb.span
        and bones.subtree_areas[limb.bones[1]] >= MIN_PAW_SKIN * bones.areas.sum()
    ]
    # A foot may end in several bones, so the feet are counted by the knees nearest to them.
    middles = {middle for _, middle, _ in standing}
    return len(middles - {above for middle in middles for above in bones.lineages[middle][:-1]}) >= 4


def missing(what: str) -> PlanError:
    """Return the refusal of a rig in which a part of the body was not found."""
    return PlanError(
        "unsupported_rig",
        f"This rig does not look like a humanoid: found no {what}. If it is one, name its bones in the bone map.",
    )


def _limbs(bones: Bones) -> Iterator[LimbCandidate]:
    """Yield every chain of two segments whose lengths are in a limb's proportion."""
    heads = bones.heads.tolist()
    extent = max(float(np.ptp(bones.heads, axis=0).max()), 1e-12) if heads else 1.0
    segments = [list(_segments(bones, heads, end, extent)) for end in range(len(heads))]
    skinned = bones.areas.any()
    for end, lower_segments in enumerate(segments):
        for middle, lower, lower_splits in lower_segments:
            for root, upper, upper_splits in segments[middle]:
                if _is_in_proportion(upper / extent, lower / extent, bones.names[root], bones.names[middle]):
                    shape = 2 * (upper + lower) / extent - abs(math.log(lower / upper))
                    uneven = abs(lower_splits - upper_splits)
                    shape -= SPLIT_PENALTY * (lower_splits + upper_splits) + UNEVEN_SPLIT_PENALTY * uneven
                    has_digits = len(bones.children[end]) > 2
                    lacks_skin = skinned and not bones.subtree_areas[root]
                    shape += DIGITS_BONUS * has_digits - NO_SKIN_PENALTY * lacks_skin
                    shape -= TIP_PENALTY * (bones.real[end] != end)
                    is_bare = bones.subtree_areas[end] < MIN_END_SKIN * bones.subtree_areas[middle]
                    shape -= BARE_END_PENALTY * (is_bare and bones.real[end] == end)
                    overhang = float(length(bones.subtree_centres[end] - bones.heads[end])) / (upper + lower)
                    shape -= OVERHANG_PENALTY * min(max(overhang - USUAL_OVERHANG, 0), MAX_OVERHANG)
                    yield LimbCandidate((root, middle, end), upper + lower, shape)


def _is_in_proportion(upper: float, lower: float, root: str, middle: str) -> bool:
    """Tell whether two lengths, as shares of the rig's, are a limb's. More is allowed if their bones' names say so."""
    if any(top in hint(root).mentions and bend in hint(middle).parts for top, bend, _ in (ARM, LEG)):
        return 1 / MAX_NAMED_RATIO < lower / upper < MAX_NAMED_RATIO
    return MIN_SEGMENT_RATIO < lower / upper < MAX_SEGMENT_RATIO and min(upper, lower) > MIN_SEGMENT_LENGTH


def _starts_midway(bones: Bones, limb: LimbCandidate, top: str) -> bool:
    """Tell whether a limb's root is the second half of a thigh or an upper arm, in line with its parent.

    That parent is named as one, or else carries skin and does not branch. In an arm, so does a clavicle before it.
    """
    root, middle, _ = limb.bones
    above = bones.lineages[root][-2::-1][: 1 if top == "thigh" else 2]
    if not above:
        return False
    parent, own = above[0], bones.areas[above].sum() + bones.subtree_areas[root]
    is_unbranched = bones.areas[above].all() and np.isclose(bones.subtree_areas[above[-1]], own)
    is_named = top in hint(bones.names[parent]).mentions
    before, after = np.diff(bones.heads[[parent, root, middle]], axis=0)
    is_in_line = rotations.angle_between(before, after) < (MAX_NAMED_KINK if is_named else MAX_KINK)
    return bool((is_named or is_unbranched) and is_in_line and length(before) > MIN_HALF * length(after))


def _segments(bones: Bones, heads: list[list[float]], end: int, extent: float) -> Iterator[tuple[int, float, int]]:
    """Yield the long, straight segments that end at a bone, as (first bone, length, bones in between)."""
    line = bones.lineages[end]
    for splits, start in enumerate(line[-2 : -2 - MOST_SPLITS : -1]):
        span = math.dist(heads[start], heads[end])
        if span > MIN_NAMED_LENGTH * extent:
            skipped = bones.heads[line[len(line) - 1 - splits : -1]] - bones.heads[start]
            axis = (bones.heads[end] - bones.heads[start]) / span
            if not splits or length(reject(skipped, axis)).max() < MAX_TWIST_BONE_OFFSET * span:
                yield start, span, splits


def _best_pair(
    bones: Bones, limbs: list[LimbCandidate], parts: tuple[str, ...], up: Floats, given: dict[str, int]
) -> tuple[LimbCandidate, LimbCandidate] | None:
    """Return the two limbs that mirror each other and score best as `parts`, or None if no two match."""
    if all(f"{part}.{side}" in given for part in parts for side in SIDES):
        left, right = ([given[f"{part}.{side}"] for part in parts] for side in SIDES)
        return LimbCandidate((left[0], left[1], left[2]), 0, 0), LimbCandidate((right[0], right[1], right[2]), 0, 0)

    def score(limb: LimbCandidate) -> float:
        total = limb.shape - MIDWAY_PENALTY * _starts_midway(bones, limb, parts[0])
        for part, bone in zip(parts, limb.bones, strict=True):
            name_hint = hint(bones.names[bone])
            total += (part in name_hint.parts) - HELPER_PENALTY * name_hint.is_helper
            total += GIVEN_BONUS * any(given.get(f"{part}.{side}") == bone for side in SIDES)
        return total

    best, best_score = None, -math.inf
    scored = sorted(((score(limb), limb) for limb in limbs if _may_be(bones, limb, parts)), reverse=True)[:SHORTLIST]
    for (first_score, a), (second_score, b) in combinations(scored, 2):
        total = first_score + second_score
        if total <= best_score or bones.common_ancestor(a.bones[0], b.bones[0]) in (-1, a.bones[0], b.bones[0]):
            continue
        across = _across(bones, a, b) if parts == LEG else bones.heads[a.bones[0]] - bones.heads[b.bones[0]]
        level = abs(across @ up) < MAX_PAIR_TILT * length(across)
        # A clavicle and an arm without an elbow must not pass for an arm without a hand.
        width = MIN_HANDLESS_WIDTH if parts == ARM and bones.real[a.bones[2]] != a.bones[2] else MIN_PAIR_WIDTH
        if level and abs(a.span - b.span) < MAX_PAIR_MISMATCH * a.span and length(across) > width * a.span:
            best, best_score = (a, b), total
    return best


def _across(bones: Bones, leg: LimbCandidate, other: LimbCandidate) -> Floats:
    """Return the vector from one leg to another, at the hips, or at the knees if the thighs start from one point."""
    hips, knees, _ = bones.heads[list(leg.bones)] - bones.heads[list(other.bones)]
    return hips if hips.any() else knees


def _may_be(bones: Bones, limb: LimbCandidate, parts: tuple[str, ...]) -> bool:
    """Tell whether a chain may be some limb. One that ends in a tip may not if its last bone is named otherwise."""
    _, middle, end = limb.bones
    named = hint(bones.names[middle])
    return bool(bones.real[end] == end or named.parts & {*parts[:2]} or not (named.parts or named.is_helper))


def _roles_along(
    bones: Bones, limbs: list[LimbCandidate], up: Floats, forward: Floats, given: dict[str, int], with_trunk: bool
) -> dict[str, int]:
    """Return the roles on the assumption that the rig stands along `up`, or raise `PlanError`."""
    height = bones.heads @ up
    low = height.min() + MAX_FOOT_HEIGHT * np.ptp(height) if limbs else 0.0
    downward = [
        x for x in limbs if height[x.bones[0]] - height[x.bones[2]] > MIN_LEG_DROP * x.span and height[x.bones[2]] < low
    ]
    # Without legs, a hanging arm or finger would pass for one.
    on_an_arm = [any("forearm" in hint(bones.names[b]).parts for b in line) for line in bones.lineages]
    downward = [limb for limb in downward if not on_an_arm[limb.bones[2]]]
    legs = _best_pair(bones, downward, LEG, up, given)
    if legs is None:
        raise missing("pair of legs that bend at a knee")
    pelvis = bones.heads[[leg.bones[0] for leg in legs]].mean(axis=0)
    rise = bones.heads - pelvis
    above = rise @ up > np.maximum(MIN_SHOULDER_RISE * legs[0].span, MIN_SHOULDER_SLOPE * length(reject(rise, up)))
    upper = [
        x for x in limbs if above[x.bones[0]] and not any(bones.is_under(leg.bones[2], x.bones[0]) for leg in legs)
    ]
    arms = _best_pair(bones, upper, ARM, up, given)
    if arms is None:
        raise missing("pair of arms that bend at an elbow, above the hips on an upright spine")

    left = _left(bones, legs, arms, up, forward)
    roles: dict[str, int] = {}
    for parts, pair in ((LEG, legs), (ARM, arms)):
        ordered = sorted(pair, key=lambda limb: tuple(-bones.heads[list(limb.bones)] @ left))
        for side, limb in zip(SIDES, ordered, strict=True):
            roles |= {f"{part}.{side}": bone for part, bone in zip(parts, limb.bones, strict=True)}
    trunk = {role: given[role] for role in ("hips", "head") if role in given}
    return _with_trunk_along(bones, roles | trunk, up, left) if with_trunk else roles


def completed(bones: Bones, roles: dict[str, int]) -> dict[str, int]:
    """Return the roles of four limbs, with the head and the hips that the bones' parents show where they lack those."""
    feet, shoulders = (bones.heads[[roles[f"{part}.{side}"] for side in SIDES]] for part in ("foot", "upper_arm"))
    return _with_trunk_along(bones, roles, unit((shoulders - feet).sum(axis=0)), unit(shoulders[0] - shoulders[1]))


def _with_trunk_along(bones: Bones, roles: dict[str, int], up: Floats, left: Floats) -> dict[str, int]:
    roles = roles if "head" in roles else roles | {"head": _head(bones, roles, up, left)}
    return roles if "hips" in roles else roles | {"hips": _hips(bones, roles)}


def _left(
    bones: Bones,
    legs: tuple[LimbCandidate, LimbCandidate],
    arms: tuple[LimbCandidate, LimbCandidate],
    up: Floats,
    forward: Floats,
) -> Floats:
    """Return the direction of the character's left.

    Toes that point clearly one way decide it. Failing that the bones' names do, and last the assumed `forward`.
    """
    left = unit(_across(bones, *legs))
    ahead = rotations.cross(left, up)
    vote = FORWARD_VOTE * float(forward @ ahead) + 0.01  # the small term breaks a tie
    for leg in legs:
        foot = leg.bones[2]
        under = [bone for bone in range(len(bones.names)) if bones.is_under(bone, foot)]
        toes = (bones.centres[under] - bones.heads[foot]) @ ahead
        vote += TOES_VOTE * (toes.max() + toes.min()) / length(bones.heads[leg.bones[0]] - bones.heads[foot])
    for limb in (*legs, *arms):
        side = hint(bones.names[limb.bones[0]]).side
        offset = bones.heads[limb.bones[0]] - bones.heads[[leg.bones[0] for leg in legs]].mean(axis=0)
        vote += NAME_VOTE * np.sign(offset @ left) * {"L": 1, "R": -1, None: 0}[side]
    return left * np.sign(vote)


def _head(bones: Bones, roles: dict[str, int], up: Floats, left: Floats) -> int:
    """Choose the head among the central bones above the chest: by name, else by skin area, else by topology."""
    arms = [roles[f"upper_arm.{side}"] for side in SIDES]
    shoulders = bones.heads[arms]
    chest = bones.common_ancestor(*arms)
    width = length(shoulders[0] - shoulders[1])
    offsets = bones.heads - shoulders.mean(axis=0)
    central = (np.abs(offsets @ left) < MAX_HEAD_OFFSET * width) & (offsets @ up > -MAX_HEAD_DROP * width)
    choices = [
        bone
        for bone in np.flatnonzero(central).tolist()
        if bones.real[bone] == bone
        and not hint(bones.names[bone]).side
        and bones.is_under(bone, chest)
        and not any(bones.common_ancestor(bone, arm) in (bone, arm) for arm in arms)
    ]
    if not choices:
        raise missing("head above the shoulders")
    named = [bone for bone in choices if "head" in hint(bones.names[bone]).parts]
    if named:
        return named[0]
    if bones.areas[choices].any():
        return max(choices, key=lambda bone: bones.areas[bone])
    # Face bones fork at the head. A plain chain is a neck and a head, and perhaps a marker for the crown.
    forks = [bone for bone in choices if len(bones.children[bone]) > 1]
    trunk = (shoulders.mean(axis=0) - bones.heads[roles["thigh.L"]]) @ up
    below_the_crown = [bone for bone in choices[1:] if offsets[bone] @ up < MAX_HEAD_RISE * trunk]
    head = forks[0] if forks else [choices[0], *below_the_crown][-1]
    # A face rig's root often lies on the head's own joint.
    return next(
        bone for bone in choices if length(offsets[bone] - offsets[head]) < SAME_JOINT * abs(trunk) or bone == head
    )


def _hips(bones: Bones, roles: dict[str, int]) -> int:
    """Return the bone that carries the whole body.

    That is the common ancestor of all other roles, or its parent if only that is named as the hips. The latter is so
    in rigs whose thighs are children of the spine.
    """
    fork = bones.common_ancestor(*roles.values())
    if fork < 0:
        raise missing("hips that carry both the legs and the spine")
    return next((bone for bone in bones.lineages[fork][:-3:-1] if "hips" in hint(bones.names[bone]).parts), fork)


def check_hierarchy(bones: Bones, roles: dict[str, int]) -> None:
    """Raise `PlanError` unless each part descends from the one before it, and each limb has its own branch."""
    chains = [["hips", *(f"{part}.{side}" for part in parts)] for parts in (ARM, LEG) for side in SIDES]
    for chain in [["hips", "head"], *chains]:
        for upper, lower in pairwise(chain):
            a, b = roles[upper], roles[lower]
            if a == b or not bones.is_under(b, a) or (upper != "hips" and length(bones.heads[a] - bones.heads[b]) == 0):
                raise PlanError(
                    "unsupported_rig",
                    f"The {in_words(lower)} ('{bones.names[b]}') must hang below the {in_words(upper)} "
                    f"('{bones.names[a]}'). Correct the bone map.",
                )
    for first, second in combinations([chain[1] for chain in chains] + ["head"], 2):
        if bones.common_ancestor(roles[first], roles[second]) in (roles[first], roles[second]):
            raise PlanError(
                "unsupported_rig",
                f"The {in_words(first)} and the {in_words(second)} are on one chain of bones "
                f"('{bones.names[roles[first]]}'). Correct the bone map.",
            )
