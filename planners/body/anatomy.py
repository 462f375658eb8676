"""Find the body in a rig by the bones that carry its skin.

The rig's own parents are used if they move the skin as a body moves. Otherwise the limbs are sought among bones that
are linked by their skin, and every bone gets the parent that it has in the body. No rig is changed by that: the key
writer keys each bone that its real parent would not take along.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry.rotations import length, unit
from . import hierarchy, limb_ends, recognise
from .bones import Bones
from .hierarchy import LIMB_ROLES
from .names import hint
from .roles import ROLES, SIDES, in_words
from .skin import Skin
from .soles import has_sole_on_shin

MAX_STRAY_SHARE = 0.01  # of the skin's area: if more is on stray bones, the rig's own parents are doubted (tuned)
SECOND_PARENT_COST = 4.0  # for a second try at linking bones by their skin (tuned)
SAME_PLACE = 0.005  # of the rig's extent: two bones whose heads are this near stand for one joint (tuned)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A rig's bones with the parents that they have in the body, and the bone for each of `ROLES`."""

    bones: Bones
    roles: dict[str, int]


def find_anatomy(bones: Bones, skin: Skin | None, up: Floats, forward: Floats, given: Mapping[str, str]) -> Anatomy:
    """Return the body in a rig, or raise a `PlanError` that says why there is none.

    The other arguments are those of `recognise.find_roles`. A hand may be given its forearm's bone and a foot its
    shin's, which says that the rig has no bone for it. A foot's bone that does not carry its sole counts as none.
    """
    search, chosen = _Search(bones, skin, up, forward), recognise.chosen_bones(bones, given)
    found = search.body(chosen)
    roles = {role: int(found.bones.real[bone]) for role, bone in found.roles.items()}
    for side in SIDES:
        foot, shin = f"foot.{side}", f"shin.{side}"
        is_unnamed_bone = foot not in chosen and roles[foot] != roles[shin]
        if skin and is_unnamed_bone and has_sole_on_shin(found.bones, found.roles, skin, side):
            roles[foot] = roles[shin]
            with suppress(PlanError):
                found = search.body(roles)
    return Anatomy(hierarchy.with_digits_on_hands(found.bones, found.roles), found.roles)


def _moves_the_skin(anatomy: Anatomy) -> bool:
    """Tell whether every limb carries skin and hangs where it should, and hardly any skin would be left behind."""
    bones, roles = anatomy.bones, anatomy.roles
    if not bones.areas.any():
        return True
    has_skin = all(bones.subtree_areas[roles[middle]] for _, middle, _ in LIMB_ROLES)
    if not has_skin or hierarchy.has_arms_below_chest(bones, roles) or hierarchy.has_ends_astray(bones, roles):
        return False
    return bool(bones.areas[hierarchy.strays(bones, roles)].sum() <= MAX_STRAY_SHARE * bones.areas.sum())


class _Search(NamedTuple):
    """A rig in which a body is sought, and the directions in which it is assumed to stand."""

    bones: Bones
    skin: Skin | None
    up: Floats
    forward: Floats

    def body(self, chosen: dict[str, int]) -> Anatomy:
        """Return the body by the rig's own parents if they move the skin, and else by the skin."""
        try:
            own = self.by_own_parents(chosen)
        except PlanError as refusal:
            if not self.bones.areas.any() and len(chosen) < len(ROLES):
                raise
            try:
                return self.by_skin(chosen)
            except PlanError:
                if len(chosen) == len(ROLES):
                    raise
                raise refusal from None
        if not _moves_the_skin(own):
            with suppress(PlanError):
                return self.by_skin(chosen)
        return Anatomy(hierarchy.with_strays_grafted(own.bones, own.roles), own.roles)

    def by_own_parents(self, chosen: dict[str, int]) -> Anatomy:
        """Return the body that the rig's own parents show."""
        roles = chosen if len(chosen) == len(ROLES) else self._limbs(self.bones, chosen, with_trunk=True)
        found = Anatomy(*limb_ends.with_missing_ends(self.bones, self.skin, roles))
        recognise.check_hierarchy(found.bones, found.roles)
        return found

    def by_skin(self, chosen: dict[str, int]) -> Anatomy:
        """Return the body that the bones which carry skin show by where they lie."""
        for second_parent_cost in (0.0, SECOND_PARENT_COST):
            with suppress(PlanError):
                return self._by_links(chosen, hierarchy.linked_by_skin(self.bones, second_parent_cost))
        try:
            return self._by_links(chosen, hierarchy.with_one_root(self.bones))
        except PlanError:  # the limbs' own parents may yet be right, with bones in between that carry no skin
            if len(chosen) == len(ROLES):
                raise
        limbs = self._limbs(hierarchy.with_one_root(self.bones), chosen, with_trunk=False)
        return self._by_links(limbs, hierarchy.linked_by_skin(self.bones, 0.0))

    def _by_links(self, chosen: dict[str, int], linked: Bones) -> Anatomy:
        """Return the body that is found when the bones have the parents of `linked`."""
        bones = self.bones
        roles = {role: _skinned_twin(bones, bone) for role, bone in chosen.items()}
        if not all(role in roles for names in LIMB_ROLES for role in names):
            roles = self._limbs(replace(linked, parents=np.where(bones.areas > 0, linked.parents, -1)), roles, False)
            for root, middle, _ in LIMB_ROLES:
                start, joint = bones.heads[[roles[root], roles[middle]]]
                if (bones.centres[roles[middle]] - joint) @ (joint - start) < 0:
                    raise recognise.missing(f"{in_words(middle)} whose skin leads away from the body")
        _check_limbs(bones, roles)
        with suppress(PlanError):
            return self._with_ends_rehung(roles)
        if "hips" not in roles:
            roles["hips"] = _hips(bones, roles)
        if "head" not in roles:
            roles["head"] = _head(bones, roles)
        bones, roles = limb_ends.with_missing_ends(bones, self.skin, roles)
        found = Anatomy(hierarchy.rebuilt(bones, linked, roles), roles)
        recognise.check_hierarchy(found.bones, found.roles)
        return found

    def _with_ends_rehung(self, limbs: dict[str, int]) -> Anatomy:
        """Return the body of a rig whose own parents are right, but for hands or feet that hang on IK handles."""
        parents = self.bones.parents.copy()
        for middle, end in ((limbs[middle], limbs[end]) for _, middle, end in LIMB_ROLES):
            if not self.bones.is_under(end, middle) and not self.bones.is_under(middle, end):
                parents[end] = middle
        bones = replace(self.bones, parents=parents)
        found = self._replace(bones=bones).by_own_parents(recognise.completed(bones, limbs))
        if not _moves_the_skin(found):
            raise recognise.missing("hierarchy that moves the skin")
        return Anatomy(hierarchy.with_strays_grafted(found.bones, found.roles), found.roles)

    def _limbs(self, bones: Bones, chosen: dict[str, int], with_trunk: bool) -> dict[str, int]:
        """Return the roles of the limbs, and perhaps of the trunk. A missing end has its limb's middle bone."""
        carriers, plain = limb_ends.possible_ends(bones), None
        with suppress(PlanError):
            plain = recognise.search(bones, self.up, self.forward, chosen, with_trunk)
            if not any(plain[end] in carriers for *_, end in LIMB_ROLES):
                return plain
        tipped = limb_ends.with_tips(bones, self.skin, carriers)
        try:
            roles = recognise.search(tipped, self.up, self.forward, chosen, with_trunk)
        except PlanError:
            if plain is None:
                raise
            return plain
        if plain and max(roles.values()) < len(bones.names):
            return plain
        return {role: int(tipped.real[bone]) for role, bone in roles.items()}


def _skinned_twin(bones: Bones, bone: int) -> int:
    """Return a bone if it carries skin, and else the bone in the same place that carries most, if there is one."""
    is_near = length(bones.heads - bones.heads[bone]) < SAME_PLACE * np.ptp(bones.heads, axis=0).max()
    areas = bones.areas * is_near
    return bone if bones.areas[bone] or not areas.any() else int(areas.argmax())


def _check_limbs(bones: Bones, roles: Mapping[str, int]) -> None:
    """Raise `PlanError` if some roles cannot be those of a body, whatever the bones' parents."""
    may_share = {(middle, end) for _, middle, end in LIMB_ROLES}
    for first, second in combinations([role for role in ROLES if role in roles], 2):
        is_at_pelvis = roles[first] != roles[second] and {first, second} <= {"hips", "thigh.L", "thigh.R"}
        if is_at_pelvis or ((first, second) in may_share and roles[first] == roles[second]):
            continue
        if not length(bones.heads[roles[first]] - bones.heads[roles[second]]):
            raise PlanError(
                "unsupported_rig",
                f"The {in_words(first)} ('{bones.names[roles[first]]}') and the {in_words(second)} "
                f"('{bones.names[roles[second]]}') are in the same place. Correct the bone map.",
            )
    for names in LIMB_ROLES:
        limb = [roles[name] for name in names]
        upper, lower = np.diff(bones.heads[limb], axis=0)
        short, long = sorted(length(np.array([upper, lower])).tolist())
        if short and (long > recognise.MAX_NAMED_RATIO * short or length(upper + lower) < long):
            parts = [f"the {in_words(name)} ('{bones.names[bone]}')" for name, bone in zip(names, limb, strict=True)]
            raise PlanError(
                "unsupported_rig",
                f"In the rest pose, {parts[0]}, {parts[1]} and {parts[2]} do not form a limb. Correct the bone map.",
            )


def _central(bones: Bones, roles: Mapping[str, int]) -> list[int]:
    """Return the bones in the middle of the body that carry skin and have no role yet."""
    is_choice = hierarchy.are_central(bones, roles) & (bones.areas > 0)
    return [bone for bone in np.flatnonzero(is_choice).tolist() if bone not in roles.values()]


def _middle(bones: Bones, roles: Mapping[str, int], part: str) -> Floats:
    return bones.heads[[roles[f"{part}.{side}"] for side in SIDES]].mean(axis=0)


def _hips(bones: Bones, roles: Mapping[str, int]) -> int:
    """Return the central bone that lies, with its skin, nearest to the hip joints. One named as the hips wins."""
    pelvis = _middle(bones, roles, "thigh")
    distances = length(bones.heads - pelvis) + length(bones.centres - pelvis)
    trunk = length(_middle(bones, roles, "upper_arm") - pelvis)
    choices = [bone for bone in _central(bones, roles) if length(bones.heads[bone] - pelvis) < trunk / 2]
    if not choices:
        raise recognise.missing("hips between the legs")
    thighs = np.array([[bones.is_under(roles[f"thigh.{side}"], bone) for side in SIDES] for bone in choices])
    is_sided = dict(zip(choices, thighs.sum(axis=1) == 1, strict=True))  # it leads from the middle to one thigh
    return min(choices, key=lambda bone: (is_sided[bone], "hips" not in hint(bones.names[bone]).parts, distances[bone]))


def _head(bones: Bones, roles: Mapping[str, int]) -> int:
    """Return the central bone above the shoulders that is the lowest named as the head, or else has most skin."""
    shoulders = _middle(bones, roles, "upper_arm")
    up = unit(shoulders - _middle(bones, roles, "thigh"))
    drop = recognise.MAX_HEAD_DROP * 2 * length(bones.heads[roles["upper_arm.L"]] - shoulders)
    heights = np.minimum((bones.heads - shoulders) @ up + drop, (bones.centres - shoulders) @ up)
    hints = {bone: hint(bones.names[bone]) for bone in _central(bones, roles) if heights[bone] > 0}
    if not hints:
        raise recognise.missing("head above the shoulders")
    if named := [bone for bone in hints if "head" in hints[bone].parts]:
        return min(named, key=lambda bone: heights[bone])
    return max(hints, key=lambda bone: (not hints[bone].is_helper, bones.areas[bone]))
