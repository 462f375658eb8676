"""The residuals for an arm that has no goal: it hangs, draws back as a counterweight, or rests on something.

Weights are per unit of a direction vector, or per metre in an adult.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.rotations import Z, cross, from_axes, length, reject, transform, unit
from .arm_ik import SWIVELS
from .contacts import Contact
from .crouch import HALF_SQUAT, KNOTS, STOOP, TrunkPrior
from .manner import Manner
from .sampling import PALM_DISTANCE, REACHING_WRIST, HandGoal, with_arms_solved
from .skeleton import MIRRORS
from .space import BodySpace

HANGING_WEIGHT = 0.75  # on the direction of the upper arm (tuned)
HANGING_ROLL_WEIGHT = 0.4  # on its roll (tuned)
COUNTERWEIGHT_ELBOW = np.radians(72)  # the elbow's flexion at the bottom of the captured stoops
COUNTERWEIGHTS = 0.0, 0.75, 1.0  # `FreeArm.counterweight` upright, in the plain lean and at the floor (tuned)
RESTING_WEIGHT = 14.0  # on the place of a palm or a forearm that rests (tuned)
LYING_WEIGHT = 1.2  # on the way that it lies (tuned)
INWARD = 0.45  # how far it points inward, for each unit ahead (tuned)
KNEE_SHARE = 0.85  # how far down the thigh an arm rests (tuned)
PALM_THICKNESS = 0.025  # metres in an adult from the middle of a hand to what it rests on (tuned)
TABLE_LIFT = 0.016  # metres in an adult that are added on a table, where a hand stands on its fingers (tuned)
FOREARM_THICKNESS = 0.04  # metres in an adult from the middle of a forearm to what it rests on (tuned)
FOREARM_REST = 0.11  # metres in an adult from the elbow to the part of a forearm that rests (tuned)
FOREARM_RANGE = 1.55  # lengths of the upper arm from the shoulder to a knee that is too near for the hand (tuned)
RESTING_TOLERANCE = 0.05  # metres in an adult by which an arm may miss its place (tuned)
MIN_LOWNESS_FOR_KNEE = 0.55  # the `TrunkPrior.lowness` from which an arm may rest on the knee (tuned)
MIN_DEPTH_FOR_SURFACE = 0.2  # the `TrunkPrior.depth` from which a hand may rest on a table (tuned)
# Of the arm's length: how far below the shoulder such a surface is at least, and how far from it at most (tuned).
SURFACE_RANGE = 0.55, 1.15
SURFACE_AHEAD = 0.1, 0.2, 0.32  # metres in an adult ahead of the shoulder at which it is sought, in turn (tuned)
SURFACE_ROOM = 0.075  # metres in an adult of level, empty surface that a hand needs round its middle (tuned)


@dataclass(frozen=True, eq=False)
class FreeArm:
    """What an arm without a goal does in one posture."""

    side: str
    counterweight: float = 0.0  # from 0 for an arm that hangs, to 1 for one that is drawn back along a level trunk
    resting_part: Literal["hand", "forearm"] | None = None
    surface: Floats | None = None  # the point of a level surface on which that part rests, or None for the knee

    @classmethod
    def chosen(cls, space: BodySpace, side: str, prior: TrunkPrior, manner: Manner, may_rest: bool) -> "FreeArm":
        """Return what the arm does as the other one reaches. A frail character is likelier to lean on something."""
        leans = manner.habit("free hand") + 2 * manner.frailty + (prior.crouch not in (STOOP, HALF_SQUAT)) > 0
        if may_rest and leans and prior.depth > MIN_DEPTH_FOR_SURFACE and space.body.is_free(side):
            skeleton, pose = space.body.skeleton, space.frames(prior.posture)
            if prior.lowness > MIN_LOWNESS_FOR_KNEE:
                shoulder, knee = (pose[skeleton.index[f"{part}.{side}"], :, 3] for part in ("upper_arm", "shin"))
                is_near = length(shoulder - knee) < FOREARM_RANGE * skeleton.span(
                    f"upper_arm.{side}", f"forearm.{side}"
                )
                return cls(side, 1.0, "forearm" if is_near else "hand")
            if (surface := _surface_under(space, side, pose)) is not None:
                return cls(side, 0.0, "hand", surface)
        return cls(side, float(np.interp(prior.depth, KNOTS[:3], COUNTERWEIGHTS)) * (space.body.load_in(side) is None))

    @property
    def rests(self) -> bool:
        return self.resting_part is not None

    def residuals(self, space: BodySpace, frames: Floats, chest: Floats) -> list[Floats]:
        """Return the residuals of some poses, given with the frames of their chests."""
        if self.rests:
            return self._resting(space, frames)
        upper, mirror = self._joint(space, frames, "upper_arm"), MIRRORS[self.side]
        out, back, up = mirror * chest[..., 0], chest[..., 1], chest[..., 2]
        # These directions were tuned: the upper arm as it hangs and as it is drawn back, and the elbow's hinge.
        hanging, drawn_back = 0.15 * out + 0.04 * back - 0.3 * up - 0.7 * Z, 0.38 * out - 0.12 * back - 0.9 * up
        hinge = unit(0.25 * mirror * back - chest[..., 0])
        direction = unit(hanging + self.counterweight * (drawn_back - hanging))
        return [HANGING_WEIGHT * (upper[..., 2] - direction), HANGING_ROLL_WEIGHT * (upper[..., 0] - hinge)]

    def contact_in(self, space: BodySpace, pose: Floats) -> Contact | None:
        """Return the contact that keeps an arm where it has come to rest in a pose, or None if it has not."""
        if not self.rests or length(self._miss(space, pose)[0]) > RESTING_TOLERANCE:
            return None
        hand, thigh = (space.body.skeleton.index[f"{part}.{self.side}"] for part in ("hand", "thigh"))
        return Contact.as_posed(pose, hand, on=thigh if self.surface is None else -1)

    def touched(self, space: BodySpace) -> Floats:
        """Return the (n, 3) points at which a resting hand touches the scenery: from its wrist to its fingertips."""
        if self.surface is None:
            return np.empty((0, 3))
        return self.surface + np.outer((-1, 0, 1, 1.8), PALM_DISTANCE * space.size * self._direction(space))

    def laid_down(self, space: BodySpace, q: Floats) -> Floats:
        """Return some postures with a resting arm put in its place by analytic IK.

        Whole-body IK could not get it there from hanging, since the thigh or the table is in the way.
        """
        skeleton, mirror = space.body.skeleton, MIRRORS[self.side]
        point, normal = self._place(space, space.frames(q))
        along = unit(reject(np.broadcast_to(self._direction(space), (len(q), 3)), normal))
        if self.resting_part == "forearm":
            ahead = skeleton.span(f"forearm.{self.side}", f"hand.{self.side}") / space.size - FOREARM_REST
            wrist = point + space.size * (ahead * along + 1.5 * FOREARM_THICKNESS * normal)
        else:
            wrist = point + space.size * (1.5 * PALM_THICKNESS * normal - PALM_DISTANCE * along)
        goal = HandGoal(wrist, from_axes(along, mirror * cross(normal, along)), np.zeros(3))
        return with_arms_solved(space, q, {self.side: goal}, np.full(len(q), SWIVELS[1]), REACHING_WRIST)

    def _direction(self, space: BodySpace) -> Floats:
        """Return the level direction in which a resting hand or forearm points: ahead and inward."""
        left, back, _ = space.stance.heading.T
        return unit(-back - INWARD * MIRRORS[self.side] * left)

    def _joint(self, space: BodySpace, frames: Floats, part: str) -> Floats:
        return frames[..., space.body.skeleton.index[f"{part}.{self.side}"], :, :]

    def _resting(self, space: BodySpace, frames: Floats) -> list[Floats]:
        """Return the residuals that lay a palm flat, or a forearm across the knee."""
        miss, normal = self._miss(space, frames)
        part, mirror = self._joint(space, frames, str(self.resting_part)), MIRRORS[self.side]
        parts = [RESTING_WEIGHT * miss, LYING_WEIGHT * (part[..., :2, 2] - self._direction(space)[:2])]
        return parts if self.resting_part == "forearm" else [*parts, LYING_WEIGHT * (mirror * part[..., 0] + normal)]

    def _miss(self, space: BodySpace, frames: Floats) -> tuple[Floats, Floats]:
        """Return the metres in an adult by which the resting part is off its place in some poses, and the normal."""
        is_hand = self.resting_part == "hand"
        along, thickness = (PALM_DISTANCE, PALM_THICKNESS) if is_hand else (FOREARM_REST, FOREARM_THICKNESS)
        point, normal = self._place(space, frames)
        own = transform(self._joint(space, frames, str(self.resting_part)), along * space.size * Z)
        return (own - point) / space.size - thickness * normal, normal

    def _place(self, space: BodySpace, frames: Floats) -> tuple[Floats, Floats]:
        """Return the point on which the arm rests in some poses, on a table or just above the knee, and its normal."""
        if self.surface is not None:
            return self.surface + TABLE_LIFT * space.size * Z, Z
        skeleton, shapes = space.body.skeleton, space.body.shapes
        along = KNEE_SHARE * skeleton.span(f"thigh.{self.side}", f"shin.{self.side}")
        spheres = shapes.spheres[shapes.joints == skeleton.index[f"thigh.{self.side}"]]
        squared = spheres[:, 3] ** 2 - (spheres[:, 2] - along) ** 2
        height = (spheres[squared > 0, 1] + np.sqrt(squared[squared > 0])).max(initial=0)
        thigh = self._joint(space, frames, "thigh")  # its y axis points out of its front
        return transform(thigh, np.array([0, height, along])), thigh[..., 1]


def _surface_under(space: BodySpace, side: str, frames: Floats) -> Floats | None:
    """Return a point of a level, empty surface on which a hand could lean in a pose, or None."""
    skeleton, size, (left, back, _) = space.body.skeleton, space.size, space.stance.heading.T
    arm = skeleton.span(f"upper_arm.{side}", f"forearm.{side}") + skeleton.span(f"forearm.{side}", f"hand.{side}")
    shoulder = frames[skeleton.index[f"upper_arm.{side}"], :, 3]
    corners = SURFACE_ROOM * size * np.array([0 * left, left + back, left - back, back - left, -left - back])
    for ahead in SURFACE_AHEAD:
        starts = shoulder + size * (0.08 * MIRRORS[side] * left - ahead * back) + corners
        hits = queries.first_crossing(space.tree, starts, starts - SURFACE_RANGE[1] * arm * Z)
        is_level = hits.found.all() and np.ptp(hits.point[:, 2]) < 0.004 * size
        way = hits.point[0] - shoulder
        if is_level and -way[2] > SURFACE_RANGE[0] * arm and length(way) < SURFACE_RANGE[1] * arm:
            return np.asarray(hits.point[0])
    return None
