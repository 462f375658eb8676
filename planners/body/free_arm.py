"""The residuals for an arm that has no goal: it hangs, draws back as a counterweight, or rests its hand on something.

Weights are per unit of a direction vector, or per metre in an adult.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import queries
from ..geometry.rotations import Z, length, transform, unit
from .contacts import Contact
from .crouch import HALF_SQUAT, STOOP, TrunkPrior
from .manner import Manner
from .sampling import PALM_DISTANCE
from .skeleton import MIRRORS
from .space import BodySpace

HANGING_WEIGHT = 0.75  # on the direction of the upper arm (tuned)
HANGING_ROLL_WEIGHT = 0.4  # on its roll (tuned)
COUNTERWEIGHT_ELBOW = np.radians(72)  # the elbow's flexion at the bottom of the captured stoops
RESTING_WEIGHT = 14.0  # on the place of a palm that rests (tuned)
PALM_WEIGHT = 1.2  # on the way that it faces (tuned)
KNEE_SHARE = 0.8  # how far down the thigh a hand rests (tuned)
PALM_THICKNESS = 0.032  # metres in an adult from the middle of a hand to what it rests on (tuned)
RESTING_TOLERANCE = 0.04  # metres in an adult by which a palm may miss its place, and still rest (tuned)
MIN_LOWNESS_FOR_KNEE = 0.55  # the `TrunkPrior.lowness` from which a hand may rest on the knee (tuned)
MIN_DEPTH_FOR_SURFACE = 0.27  # the `TrunkPrior.depth` from which a hand may rest on a table (tuned)
SURFACE_RANGE = 0.6, 0.95  # of the arm's length: how far below the shoulder such a surface may be (tuned)
SURFACE_ROOM = 0.075  # metres in an adult of level, empty surface that a hand needs round its middle (tuned)


@dataclass(frozen=True, eq=False)
class FreeArm:
    """What an arm without a goal does in one posture."""

    side: str
    counterweight: float = 0.0  # from 0 for an arm that hangs, to 1 for one that is drawn back along a level trunk
    rests_on_knee: bool = False
    surface: Floats | None = None  # the point of a level surface on which the palm rests

    @classmethod
    def chosen(cls, space: BodySpace, side: str, prior: TrunkPrior, manner: Manner) -> "FreeArm":
        """Return what the arm does as the other one reaches. A frail character is likelier to lean on something."""
        if space.body.is_free(side) and len(space.balance.support):
            leans = manner.habit("free hand") + 2 * manner.frailty + (prior.crouch not in (STOOP, HALF_SQUAT)) > 0
            if leans and prior.lowness > MIN_LOWNESS_FOR_KNEE:
                return cls(side, 0.6, rests_on_knee=True)
            is_over = leans and prior.depth > MIN_DEPTH_FOR_SURFACE
            if is_over and (surface := _surface_under(space, side, space.frames(prior.posture))) is not None:
                return cls(side, surface=surface)
        return cls(side, min(prior.depth, 1) * (space.body.load_in(side) is None))

    @property
    def rests(self) -> bool:
        return self.rests_on_knee or self.surface is not None

    def residuals(self, space: BodySpace, frames: Floats, chest: Floats) -> list[Floats]:
        """Return the residuals of some poses, given with the frames of their chests."""
        index, mirror = space.body.skeleton.index, MIRRORS[self.side]
        upper, hand = (frames[..., index[f"{part}.{self.side}"], :, :] for part in ("upper_arm", "hand"))
        out, back, up = mirror * chest[..., 0], chest[..., 1], chest[..., 2]
        # These directions were tuned: the upper arm as it hangs and as it is drawn back, and the elbow's hinge.
        hanging, drawn_back = 0.15 * out + 0.04 * back - 0.3 * up - 0.7 * Z, 0.38 * out - 0.12 * back - 0.9 * up
        hinge = unit(0.25 * mirror * back - chest[..., 0])
        direction = unit(hanging + self.counterweight * (drawn_back - hanging))
        parts = [HANGING_WEIGHT * (upper[..., 2] - direction), HANGING_ROLL_WEIGHT * (upper[..., 0] - hinge)]
        if not self.rests:
            return parts
        miss, normal = self._miss(space, frames)
        return [0.5 * parts[0], RESTING_WEIGHT * miss, PALM_WEIGHT * (mirror * hand[..., 0] + normal)]

    def contact_in(self, space: BodySpace, pose: Floats) -> Contact | None:
        """Return the contact of a hand that has come to rest in a pose, or None if it has not."""
        if not self.rests or length(self._miss(space, pose)[0]) > RESTING_TOLERANCE:
            return None
        hand, thigh = (space.body.skeleton.index[f"{part}.{self.side}"] for part in ("hand", "thigh"))
        return Contact.as_posed(pose, hand, on=thigh if self.rests_on_knee else -1)

    def _miss(self, space: BodySpace, frames: Floats) -> tuple[Floats, Floats]:
        """Return the metres in an adult by which the palm is off its rest in some poses, and the normal there."""
        point, normal = self._support(space, frames)
        palm = transform(
            frames[..., space.body.skeleton.index[f"hand.{self.side}"], :, :], PALM_DISTANCE * space.size * Z
        )
        return (palm - point) / space.size - PALM_THICKNESS * normal, normal

    def _support(self, space: BodySpace, frames: Floats) -> tuple[Floats, Floats]:
        """Return the point on which the palm rests in some poses, and the normal there."""
        if self.surface is not None:
            return self.surface, Z
        skeleton, shapes = space.body.skeleton, space.body.shapes
        joint = skeleton.index[f"thigh.{self.side}"]
        along = KNEE_SHARE * skeleton.span(f"thigh.{self.side}", f"shin.{self.side}")
        outward = unit(np.array([0.35 * MIRRORS[self.side], 1, 0]))  # a thigh's y axis points out of its front
        spheres = shapes.spheres[shapes.joints == joint]
        heights = spheres[:, :3] @ outward + np.sqrt(np.maximum(spheres[:, 3] ** 2 - (spheres[:, 2] - along) ** 2, 0))
        thigh = frames[..., joint, :, :]
        return transform(thigh, along * Z + heights.max(initial=0) * outward), thigh[..., :3] @ outward


def _surface_under(space: BodySpace, side: str, frames: Floats) -> Floats | None:
    """Return a point of a level, empty surface on which a hand could lean in a pose, or None."""
    skeleton, size, (left, back, _) = space.body.skeleton, space.size, space.stance.heading.T
    arm = skeleton.span(f"upper_arm.{side}", f"forearm.{side}") + skeleton.span(f"forearm.{side}", f"hand.{side}")
    shoulder = frames[skeleton.index[f"upper_arm.{side}"], :, 3]
    corners = SURFACE_ROOM * size * np.array([0 * left, left + back, left - back, back - left, -left - back])
    for ahead in (0.1, 0.2):
        starts = shoulder + size * (0.08 * MIRRORS[side] * left - ahead * back) + corners
        hits = queries.first_crossing(space.tree, starts, starts - SURFACE_RANGE[1] * arm * Z)
        is_level = hits.found.all() and np.ptp(hits.point[:, 2]) < 0.004 * size
        if is_level and SURFACE_RANGE[0] * arm < length(hits.point[0] - shoulder) < arm:
            return np.asarray(hits.point[0])
    return None
