"""Find the humanoid in a rig.

Every chain of three bones that is shaped like a limb gets a score from its proportions and its names. The best
mirrored pair that points down is the legs, and the best pair above them is the arms. Names thus settle close
calls, but can neither make a limb of what is not shaped like one nor hide one that is.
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

MOST_SPLITS = 3  # bones into which twisting may divide one segment of a limb
STRAIGHT = 0.12  # how far such a bone may lie off its segment, as a share of the segment
SHORTLIST = 40


class LimbCandidate(NamedTuple):
    bones: tuple[int, int, int]
    span: float
    shape: float  # its score before names count


def find_roles(bones: Bones, up: Floats, forward: Floats, given: Mapping[str, str]) -> dict[str, int]:
    """The bone for each of `ROLES`. Those in `given`, by name, stand; the rest are found.

    `up` and `forward` are how the rig is believed to stand, and are overruled by its shape.
    Raises `PlanError` naming the part that is missing.
    """
    for role, name in given.items():
        if name not in bones.names:
            raise PlanError(
                "unsupported_rig",
                f"The bone map gives '{name}' as the {in_words(role)}, but the rig has no such bone. "
                "Correct or empty that entry.",
            )
    roles = {role: bones.names.index(name) for role, name in given.items()}
    if len(roles) < len(ROLES):
        roles = _search(bones, up, forward, roles) | roles
    _confirm(bones, roles)
    return {role: roles[role] for role in ROLES}


def _search(bones: Bones, up: Floats, forward: Floats, given: dict[str, int]) -> dict[str, int]:
    limbs, refusals = list(_limbs(bones)), []
    for axis in (unit(up), *np.eye(3)[::-1], *-np.eye(3)[::-1]):
        try:
            return _upright(bones, limbs, axis, forward, given)
        except PlanError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _missing(what: str) -> PlanError:
    return PlanError(
        "unsupported_rig",
        f"This rig does not look like a humanoid: found no {what}. If it is one, name its bones in the bone map.",
    )


def _limbs(bones: Bones) -> Iterator[LimbCandidate]:
    heads = bones.heads.tolist()
    extent = max(float(np.ptp(bones.heads, axis=0).max()), 1e-12) if heads else 1.0
    segments = [list(_segments(bones, heads, end, extent)) for end in range(len(heads))]
    skinned = bones.areas.any()
    for end, lower_segments in enumerate(segments):
        for middle, lower, lower_splits in lower_segments:
            for root, upper, upper_splits in segments[middle]:
                if 0.45 < lower / upper < 2.2:
                    shape = 2 * (upper + lower) / extent - abs(math.log(lower / upper))
                    shape -= 0.15 * (lower_splits + upper_splits) + 0.3 * abs(lower_splits - upper_splits)
                    shape += 0.5 * (len(bones.children[end]) > 2) - 2 * (skinned and not bones.carried[root])
                    yield LimbCandidate((root, middle, end), upper + lower, shape)


def _segments(bones: Bones, heads: list[list[float]], end: int, extent: float) -> Iterator[tuple[int, float, int]]:
    """The straight, long runs that end at a bone: each one's first bone, its length, and the bones it skips."""
    line = bones.lineages[end]
    for splits, start in enumerate(line[-2 : -2 - MOST_SPLITS : -1]):
        span = math.dist(heads[start], heads[end])
        if span > 0.035 * extent:
            skipped = bones.heads[line[len(line) - 1 - splits : -1]] - bones.heads[start]
            axis = (bones.heads[end] - bones.heads[start]) / span
            if not splits or length(reject(skipped, axis)).max() < STRAIGHT * span:
                yield start, span, splits


def _best_pair(
    bones: Bones, limbs: list[LimbCandidate], parts: tuple[str, ...], up: Floats, given: dict[str, int]
) -> tuple[LimbCandidate, LimbCandidate] | None:
    """The two limbs that score best and mirror each other."""
    if all(f"{part}.{side}" in given for part in parts for side in SIDES):
        left, right = ([given[f"{part}.{side}"] for part in parts] for side in SIDES)
        return LimbCandidate((left[0], left[1], left[2]), 0, 0), LimbCandidate((right[0], right[1], right[2]), 0, 0)

    def score(limb: LimbCandidate) -> float:
        total = limb.shape
        for part, bone in zip(parts, limb.bones, strict=True):
            said = hint(bones.names[bone])
            total += (part in said.parts) - 0.5 * said.is_helper
            total += 5 * any(given.get(f"{part}.{side}") == bone for side in SIDES)
        return total

    best, best_score = None, -math.inf
    scored = sorted(((score(limb), limb) for limb in limbs), reverse=True)[:SHORTLIST]
    for (first_score, a), (second_score, b) in combinations(scored, 2):
        total = first_score + second_score
        if total <= best_score or bones.fork(a.bones[0], b.bones[0]) in (-1, a.bones[0], b.bones[0]):
            continue
        across = bones.heads[a.bones[0]] - bones.heads[b.bones[0]]
        level = abs(across @ up) < 0.3 * length(across)
        if level and abs(a.span - b.span) < 0.15 * a.span and length(across) > 0.05 * a.span:
            best, best_score = (a, b), total
    return best


def _upright(
    bones: Bones, limbs: list[LimbCandidate], up: Floats, forward: Floats, given: dict[str, int]
) -> dict[str, int]:
    """The roles, if the rig stands along this axis."""
    height = bones.heads @ up
    low = height.min() + 0.3 * np.ptp(height) if limbs else 0.0
    downward = [x for x in limbs if height[x.bones[0]] - height[x.bones[2]] > 0.7 * x.span and height[x.bones[2]] < low]
    # Without legs, a hanging arm or finger would pass for one.
    on_an_arm = [any("forearm" in hint(bones.names[b]).parts for b in line) for line in bones.lineages]
    downward = [limb for limb in downward if not on_an_arm[limb.bones[2]]]
    legs = _best_pair(bones, downward, LEG, up, given)
    if legs is None:
        raise _missing("pair of legs with a thigh, a knee and a foot")
    pelvis = bones.heads[[leg.bones[0] for leg in legs]].mean(axis=0)
    rise = bones.heads - pelvis
    above = rise @ up > np.maximum(0.2 * legs[0].span, 0.5 * length(reject(rise, up)))
    upper = [
        x for x in limbs if above[x.bones[0]] and not any(bones.is_under(leg.bones[2], x.bones[0]) for leg in legs)
    ]
    arms = _best_pair(bones, upper, ARM, up, given)
    if arms is None:
        raise _missing("pair of arms with an elbow and a hand above the hips, on an upright spine")

    left = _left(bones, legs, arms, up, forward)
    roles: dict[str, int] = {}
    for parts, pair in ((LEG, legs), (ARM, arms)):
        ordered = sorted(pair, key=lambda limb: -bones.heads[limb.bones[0]] @ left)
        for side, limb in zip(SIDES, ordered, strict=True):
            roles |= {f"{part}.{side}": bone for part, bone in zip(parts, limb.bones, strict=True)}
    roles["head"] = given["head"] if "head" in given else _head(bones, roles, up, left)
    roles["hips"] = given["hips"] if "hips" in given else _hips(bones, roles)
    return roles


def _left(
    bones: Bones,
    legs: tuple[LimbCandidate, LimbCandidate],
    arms: tuple[LimbCandidate, LimbCandidate],
    up: Floats,
    forward: Floats,
) -> Floats:
    """The character's left. Toes that point clearly decide it, then names, then the belief about `forward`."""
    left = unit(bones.heads[legs[0].bones[0]] - bones.heads[legs[1].bones[0]])
    ahead = rotations.cross(left, up)
    vote = 0.1 * float(forward @ ahead) + 0.01
    for leg in legs:
        foot = leg.bones[2]
        under = [bone for bone in range(len(bones.names)) if bones.is_under(bone, foot)]
        toes = (bones.centres[under] - bones.heads[foot]) @ ahead
        vote += 20 * (toes.max() + toes.min()) / length(bones.heads[leg.bones[0]] - bones.heads[foot])
    for limb in (*legs, *arms):
        side = hint(bones.names[limb.bones[0]]).side
        offset = bones.heads[limb.bones[0]] - bones.heads[[leg.bones[0] for leg in legs]].mean(axis=0)
        vote += 0.5 * np.sign(offset @ left) * {"L": 1, "R": -1, None: 0}[side]
    return left * np.sign(vote)


def _head(bones: Bones, roles: dict[str, int], up: Floats, left: Floats) -> int:
    arms = [roles[f"upper_arm.{side}"] for side in SIDES]
    shoulders, chest = bones.heads[arms], bones.fork(*arms)
    width, offsets = length(shoulders[0] - shoulders[1]), bones.heads - shoulders.mean(axis=0)
    central = (np.abs(offsets @ left) < 0.15 * width) & (offsets @ up > -0.1 * width)
    choices = [
        bone
        for bone in np.flatnonzero(central).tolist()
        if bones.is_under(bone, chest) and not any(bones.fork(bone, arm) in (bone, arm) for arm in arms)
    ]
    if not choices:
        raise _missing("head above the shoulders")
    named = [bone for bone in choices if "head" in hint(bones.names[bone]).parts]
    if named:
        return named[0]
    if bones.areas[choices].any():
        return max(choices, key=lambda bone: bones.areas[bone])
    # Face bones fork at the head. A plain chain is a neck and a head, and perhaps a marker for the crown.
    forks = [bone for bone in choices if len(bones.children[bone]) > 1]
    trunk = (shoulders.mean(axis=0) - bones.heads[roles["thigh.L"]]) @ up
    below_the_crown = [bone for bone in choices[1:] if offsets[bone] @ up < 0.5 * trunk]
    head = forks[0] if forks else [choices[0], *below_the_crown][-1]
    # A face rig's root often lies on the head's own joint.
    return next(bone for bone in choices if length(offsets[bone] - offsets[head]) < 0.05 * abs(trunk) or bone == head)


def _hips(bones: Bones, roles: dict[str, int]) -> int:
    """The bone that carries the whole body. Where the thighs hang on the spine, it is the pelvis above that."""
    fork = bones.fork(*roles.values())
    if fork < 0:
        raise _missing("hips that carry both the legs and the spine")
    return next((bone for bone in bones.lineages[fork][:-3:-1] if "hips" in hint(bones.names[bone]).parts), fork)


def _confirm(bones: Bones, roles: dict[str, int]) -> None:
    """Refuse a map in which a part does not hang on the one before it."""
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
        if bones.fork(roles[first], roles[second]) in (roles[first], roles[second]):
            raise PlanError(
                "unsupported_rig",
                f"The {in_words(first)} and the {in_words(second)} are on one chain of bones "
                f"('{bones.names[roles[first]]}'). Correct the bone map.",
            )
