"""Tell the rigid body from what gives way: skirts, capes, hair, tails and helper geometry.

What gives way is left out of the collision shapes, so it may brush the scene and the body. The rules look only at the
rest pose, and the user's marks overrule them. A *piece* is a connected part of the skin.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import vstack

from ..arrays import Bools, Floats, Ints
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.tree import build_tree
from .kinematics import THIGHS, UPPER_BODY
from .roles import SIDES
from .skeleton import Skeleton
from .skin import STAND_IN_RADII, Skin, SkinMark, connected_pieces, heaviest, stand_in_skin
from .stance import FEET, SOLES, whole_leg

# These four are shares of the way from the hips down to the ankles.
CROTCH = 0.3  # skin that joins the two legs below this is a skirt, unless it is a belly (tuned)
LOWEST_BELLY = 0.75  # a surface that is closed underneath is a belly if it ends above this (tuned)
COAT_TAIL = 0.75  # loose skin of a thigh below this is the tail of a coat (tuned)
DRAGGING = 0.85  # skin of the trunk below this would go through the floor as the pelvis bobs (tuned)

FLESH = 1.5  # times an ordinary limb's radius: skin this near to a bone is no appendage (tuned)
OUTLYING = 1.3  # times the usual distance of a joint's skin from the bones, beyond which a bone sticks out (tuned)
MIN_APPENDAGE = 2.2  # times an ordinary radius from the bones; a breast's or a rib's skin ends nearer (tuned)
MIN_CUFF = 0.04  # metres in an adult past the wrist, beyond which a sleeve is in the way of a grip (tuned)
AHEAD = 0.03  # metres in an adult behind the ankles, in front of which cloth is in the way of a step (tuned)
MIN_DROOP = 0.12  # metres in an adult under a forearm, beyond which its skin may be a hanging sleeve (tuned)
DROOP_RATIO = 1.5  # times as far under the forearm as over it, which a thick gauntlet is not (tuned)
HANGING_SHARE = 0.45  # of a head's height over the shoulders; what hangs further under them is hair (tuned)
LOWEST_NECK = 0.05  # metres in an adult under the shoulders, below which even close skin of a head is hair (tuned)
MIN_TRUNK_SHARE = 0.25  # of the head's skin; a body with less on its trunk is all head, as an egg is (tuned)
WHOLE_WEIGHT = 0.9  # the skin weight above which a vertex follows one bone or one leg alone (tuned)
BARE_SHARE = 0.4  # a joint that keeps less than this share of an ordinary one's skin gets a stand-in (tuned)


def rigid_skin(skeleton: Skeleton, skin: Skin | None) -> Skin:
    """Return the rigid part of a skin that is weighted by bone, with its weights by joint.

    A limb that was modelled only as its clothes, such as a leg under a robe, gets a skin of ordinary build. So does a
    whole body that has no skin.
    """
    if skin is None:
        return stand_in_skin(skeleton)
    anatomy = _Anatomy(skeleton, skin)
    whole, is_soft = anatomy.by_joint, _gives_way(anatomy)
    if not is_soft.any():
        return whole
    kept = whole.part(~is_soft)
    ordinary = stand_in_skin(skeleton)
    areas = kept.shares()[0]
    is_bare = (areas < BARE_SHARE * ordinary.shares()[0]) & (areas < BARE_SHARE * whole.shares()[0])
    added = ordinary.part(is_bare[heaviest(ordinary.weights)])
    return Skin(
        np.vstack([kept.vertices, added.vertices]),
        np.vstack([kept.faces, added.faces + len(kept.vertices)]),
        vstack([kept.weights, added.weights]).tocsr(),
        hem=anatomy.hem(is_soft),
    )


def gives_way(skeleton: Skeleton, skin: Skin) -> Bools:
    """Tell for each vertex of a skin that is weighted by bone whether it gives way."""
    return _gives_way(_Anatomy(skeleton, skin))


def _gives_way(anatomy: "_Anatomy") -> Bools:
    skin = anatomy.skin
    marks = np.zeros(len(skin.vertices), int) if skin.marks is None else skin.marks
    is_hinted = marks == SkinMark.HINTED
    if np.isin(anatomy.joints[is_hinted], SOLES).any():  # the mesh is a whole character, named after its hair or cape
        is_hinted[:] = False
    found = anatomy.helpers() | anatomy.skirts() | anatomy.long_hair() | anatomy.cuffs()
    found |= (is_hinted | anatomy.appendages()) & ~anatomy.is_flesh
    return (found & (marks != SkinMark.RIGID)) | (marks == SkinMark.SOFT)


@dataclass(frozen=True, eq=False)
class _Anatomy:
    """A skin that is weighted by bone, measured against its skeleton. Arrays have one entry for each vertex."""

    skeleton: Skeleton
    skin: Skin

    @cached_property
    def points(self) -> Floats:
        """The vertices in the pelvis' frame, in metres in an adult."""
        return self._from_pelvis(self.skin.vertices)

    @cached_property
    def origins(self) -> Floats:
        """The (joints, 3) positions of the joints, in the same space."""
        return self._from_pelvis(self.skeleton.rest[:, :, 3])

    @cached_property
    def lowness(self) -> Floats:
        """The share of the way from the hips down to the ankles."""
        return self.points[:, 2] / self.origins[FEET, 2].mean()

    @cached_property
    def by_joint(self) -> Skin:
        return self.skin.by_joint(self.skeleton)

    @cached_property
    def joints(self) -> Ints:
        """The joint that moves the vertex most."""
        return heaviest(self.by_joint.weights)

    @cached_property
    def is_trunk(self) -> Bools:
        """Whether the vertex moves with the pelvis, the spine or the head, and not with a limb."""
        return (self.joints == 0) | ((self.joints >= UPPER_BODY) & (self.joints <= self.skeleton.index["head"]))

    @cached_property
    def pieces(self) -> Ints:
        return connected_pieces(self.points, self.skin.faces)

    @cached_property
    def distances(self) -> Floats:
        """The distance from the nearest bone, as a multiple of the radius that an ordinary body has there."""
        nearest = np.full(len(self.points), np.inf)
        head = self.skeleton.index["head"]
        bones = [(parent, self.origins[joint]) for joint, parent in enumerate(self.skeleton.parents) if parent >= 0]
        for joint, end in [*bones, (head, self.origins[head] + STAND_IN_RADII["head"] * Z)]:
            kind = self.skeleton.names[joint].split(".")[0]
            if kind in STAND_IN_RADII and kind not in ("finger", "thumb"):
                offsets, along = self.points - self.origins[joint], end - self.origins[joint]
                shares = np.clip(offsets @ along / (along @ along + 1e-12), 0, 1)
                nearest = np.minimum(nearest, length(offsets - np.outer(shares, along)) / STAND_IN_RADII[kind])
        return nearest

    @property
    def is_flesh(self) -> Bools:
        """Whether the vertex hugs a bone."""
        return self.distances < FLESH

    def helpers(self) -> Bools:
        """Find what lies at floor level and does not move with a leg: a marker, a shadow disc, a train."""
        return self.is_trunk & (self.lowness > DRAGGING)

    def long_hair(self) -> Bools:
        """Find what moves with the head and hangs far below the shoulders, as hair or a beard does and no chin."""
        head, areas = self.skeleton.index["head"], self.by_joint.shares()[0]
        is_head = self.joints == head
        heights = self.points[:, 2] - self.origins[self.skeleton.named("upper_arm"), 2].mean()
        is_long = -heights[is_head].min(initial=0) > HANGING_SHARE * heights[is_head].max(initial=0)
        has_trunk = areas[[0, *self.skeleton.named("spine")]].sum() > MIN_TRUNK_SHARE * areas[head]
        return is_head & (heights < np.where(self.is_flesh, -LOWEST_NECK, 0)) & bool(is_long and has_trunk)

    def cuffs(self) -> Bools:
        """Find wide sleeves: a forearm's skin that goes all round the wrist, and reaches past it or droops under it."""
        found = np.zeros(len(self.points), bool)
        for side in SIDES:
            forearm, wrist, hand = (self.skeleton.index[f"{part}.{side}"] for part in ("forearm", "wrist", "hand"))
            is_hand = np.isin(self.joints, self.skeleton.hand_joints(side))
            axes = self.skeleton.rest[forearm, :, :3]
            x, y, past = ((self.skin.vertices - self.skeleton.rest[hand, :, 3]) @ axes / self.skeleton.size).T
            is_over = np.isin(self.joints, (forearm, wrist)) & ~np.isin(self.pieces, self.pieces[is_hand])
            quadrants = 2 * (x > 0) + (y > 0)
            rises = np.column_stack([x, y]) @ (self.skeleton.rest[0, :, 2] @ axes)[:2]
            is_wide = is_over & is_hand.any() & ((past > MIN_CUFF) | (rises < -MIN_DROOP))
            for piece in np.unique(self.pieces[is_wide]):
                own = is_over & (self.pieces == piece)
                if len(np.unique(quadrants[own & (past > MIN_CUFF)])) == 4:
                    found |= own & (past > 0)
                if len(np.unique(quadrants[own])) == 4 and -rises[own].min() > max(
                    MIN_DROOP, DROOP_RATIO * rises[own].max()
                ):
                    found |= own & ~self.is_flesh
        return found

    @cached_property
    def is_hanging(self) -> Bools:
        """Whether the vertex lies below the hips, and is no arm's."""
        return (self.is_trunk | (self.joints < UPPER_BODY)) & (self.lowness > 0)

    @cached_property
    def skirt(self) -> Bools:
        """Whether the vertex is of cloth that spans both legs."""
        is_low, is_foot = self.is_hanging & (self.lowness > CROTCH), np.isin(self.joints, SOLES)
        found = np.zeros(len(self.points), bool)
        faces = self.skin.faces[is_low[self.skin.faces].any(axis=1)]
        if len(spanning := self._spanning(faces)):
            parts = connected_pieces(self.points, faces)
            for part in np.unique(parts[spanning]):
                own = parts == part
                if not self._is_belly(faces[own[faces[:, 0]]]):
                    # Where the legs are welded to the cloth, they stay.
                    found |= own & is_low & (~is_foot & ~self.is_flesh if is_foot[own].any() else True)
        return found

    def skirts(self) -> Bools:
        """Find the cloth that hangs round the legs: it spans both, or it follows a thigh to far below the knee."""
        found = self.skirt | (np.isin(self.joints, THIGHS) & (self.lowness > COAT_TAIL) & ~self.is_flesh)
        if not found.any():
            return found
        is_garment = np.isin(self.pieces, np.setdiff1d(self.pieces[found], self.pieces[np.isin(self.joints, SOLES)]))
        return found | (is_garment & self.is_hanging & ~self.is_flesh)

    def hem(self, is_soft: Bools) -> float:
        """Return the `lowness` down to which soft skin spans the front of both legs, or 0.

        A cape or a tail hangs behind the legs, and counts only if it would dip into the floor as a full stride bobs.
        """
        drags = is_soft & self.helpers() & np.isin(self.pieces, self.pieces[self.lowness < CROTCH])
        if drags.any():
            return float(self.lowness[drags].max())
        is_ahead = self.points[:, 1] < self.origins[FEET, 1].mean() + AHEAD
        is_cloth = is_soft & self.skirt & is_ahead
        return float(
            self.lowness[self._spanning(self.skin.faces[is_cloth[self.skin.faces].any(axis=1)])].max(initial=0)
        )

    def appendages(self) -> Bools:
        """Find the skin of extra bones that stick out of the trunk or the head, such as a tail's or a braid's.

        A piece that follows one bone alone cannot bend, and is gear on a socket.
        """
        bones, weights = heaviest(self.skin.weights), self.skin.weights
        is_extra = self.is_trunk & ~np.isin(bones, [*self.skeleton.source_bones, *self._skull_bones(bones)])
        found = np.zeros(len(bones), bool)
        parts = connected_pieces(self.points, self.skin.faces[is_extra[self.skin.faces].all(axis=1)])
        is_long = np.isin(parts, parts[is_extra & (self.distances > MIN_APPENDAGE)])
        is_long |= self.joints == self.skeleton.index["head"]  # a beard or a fringe may lie close
        for bone in np.unique(bones[is_extra]):
            own = is_extra & (bones == bone)
            core = (self.joints == self.joints[own][0]) & ~is_extra
            if (
                is_long[own].any()
                and core.any()
                and np.median(self.distances[own]) > OUTLYING * np.median(self.distances[core])
            ):
                is_blended = weights[:, [bone]].toarray().ravel() < WHOLE_WEIGHT
                found |= own & np.isin(self.pieces, self.pieces[is_blended])
        return found

    def _skull_bones(self, bones: Ints) -> list[int]:
        """Return the extra bone that carries the skull, if the head's own bone stops short of it. Else return none.

        `bones` has the bone that moves each vertex most.
        """
        head = self.skeleton.index["head"]
        is_high = self.points[:, 2] > self.origins[head, 2] + STAND_IN_RADII["head"]
        upper = bones[(self.joints == head) & is_high & self.is_flesh]
        is_bare = len(upper) and self.skeleton.source_bones[head] not in upper
        return [int(np.bincount(upper).argmax())] if is_bare else []

    def _spanning(self, faces: Ints) -> Ints:
        """Return the first vertex of each edge that crosses between the legs below the crotch.

        An edge of a wide boot crosses too, but follows one leg alone.
        """
        first, second = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
        x = self.points[:, 0]
        crosses = (x[first] > 0) != (x[second] > 0)
        first, second = first[crosses], second[crosses]
        shares = x[first] / (x[first] - x[second])
        is_spanning = self.lowness[first] + shares * (self.lowness[second] - self.lowness[first]) > CROTCH
        for foot in FEET:
            is_on_leg = np.asarray(self.by_joint.weights[:, whole_leg(foot)].sum(axis=1)).ravel() > WHOLE_WEIGHT
            is_spanning &= ~(is_on_leg[first] & is_on_leg[second])
        return first[is_spanning]

    def _is_belly(self, faces: Ints) -> bool:
        """Tell whether some faces are closed underneath, well above the ankles."""
        ankles = self.origins[FEET].mean(axis=0)
        between_hips = self.origins[list(THIGHS)].mean(axis=0)
        tree = build_tree(self.points[faces])
        hit = queries.first_crossing(tree, ankles * (0, 0, 2) + (1e-4, 1e-4, 0), between_hips)
        return bool(hit.found[0] and hit.point[0, 2] / ankles[2] < LOWEST_BELLY)

    def _from_pelvis(self, points: Floats) -> Floats:
        return rotations.transform(rotations.inverse(self.skeleton.rest[0]), points) / self.skeleton.size
