"""Find how an arm carries gear that would hit the body, the floor or the other hand's gear if the arm just hung.

The arm's angles are searched by the cross-entropy method, against legs that are at both ends of a stride at once. The
result depends only on the body, so standing, reaching with the other hand and walking all share it.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import X, length
from ..geometry.world import Scenery
from .body import Body
from .coordinates import ARM_IK, indices
from .kinematics import UPPER_BODY
from .limits import JointLimits
from .sampling import RELAXED_POSTURE
from .skeleton import MIRRORS
from .space import BodySpace, build_space
from .stance import FEET

CLEARANCE = 0.035  # metres in an adult between gear and the body, for the sway of a walk (tuned)
FLOOR_CLEARANCE = 0.12  # metres in an adult under gear, for the bob of a walk (tuned)
STRIDE = np.radians([-30, -15, 0, 20])  # the turns of a thigh that gear must clear; forward is negative (tuned)
SHORTFALL_COST = 60.0  # per metre in an adult of clearance that is missing (tuned)
REACH_COST = 0.7  # per metre in an adult that gear sticks out from the pelvis, seen from above (tuned)
WIDTH_COST = 1.5  # more for each such metre to the side, which doorways do not forgive (tuned)
STRAIN_COSTS = np.array([1.2, 1.0, 0.5, 0.25, 0.4, 1.5, 2.5])  # per squared radian of each of `ARM_IK` (tuned)
FIRST_SPREAD = np.radians([22, 30, 30, 50, 45, 15, 12])  # of the first samples of each of `ARM_IK` (tuned)
ROUNDS = 6  # of the search (tuned)
SAMPLES = 160  # postures in each round (tuned)
ELITE = 12  # the best postures, round which the next round samples (tuned)


def gear_angles(body: Body, side: str) -> Floats | None:
    """Return the `ARM_IK` coordinates in which an arm carries its gear, or None if it can hang as an empty one does.

    An arm so long that its hand would drag on the floor is carried in the same way.
    """
    is_carried = side in body.geared or body.bare.hand_heights[side] < FLOOR_CLEARANCE * body.skeleton.size
    return _searched(body.bare, side) if is_carried and not body.load_in(side) else None


@lru_cache(32)
def _searched(body: Body, side: str) -> Floats | None:
    arm, rng = _GearedArm(body, side), np.random.default_rng(0)
    hanging = RELAXED_POSTURE[indices(ARM_IK, side)]
    if arm.shortfalls(arm.space.frames(arm.postures(hanging[None])))[0] < CLEARANCE / 2:
        return None
    elite, spread = hanging[None], FIRST_SPREAD
    for _ in range(ROUNDS):
        drawn = elite[np.arange(SAMPLES) % len(elite)] + spread * rng.normal(size=(SAMPLES, len(ARM_IK)))
        postures = arm.postures(np.vstack([elite, drawn]))
        elite = postures[np.argsort(arm.costs(postures), kind="stable")[:ELITE]][:, indices(ARM_IK, side)]
        spread = 0.6 * spread
    best: Floats = elite[0]
    return best


@dataclass(frozen=True, eq=False)
class _GearedArm:
    """One arm of a body that stands in empty space, with its pelvis at the origin and facing -Y."""

    body: Body
    side: str

    @cached_property
    def space(self) -> BodySpace:
        """The body's space, in which only the pairs of this forearm and hand with the trunk and the legs are tested."""
        skeleton = self.body.skeleton
        rest = rotations.compose(rotations.inverse(skeleton.rest[0]), skeleton.rest)
        space = build_space(self.body, JointLimits(), rest, Scenery([]).tree)
        first, second = self.body.spheres.links[self.body.spheres.pairs, 0].T
        own = [skeleton.index[f"{part}.{self.side}"] for part in ("forearm", "hand")]
        is_tested = np.isin(first, own) & (second <= skeleton.index["head"])
        return space.with_pair_gaps(np.where(is_tested, np.inf, -np.inf))

    def postures(self, angles: Floats) -> Floats:
        """Return the relaxed posture with this arm at each of (n, 7) angles, as far as its joints can take them."""
        postures = np.tile(RELAXED_POSTURE, (len(angles), 1))
        postures[:, indices(ARM_IK, self.side)] = angles
        if self.body.skeleton.index[f"hand.{self.side}"] in self.body.skeleton.stiff_joints:
            postures[:, indices(("wrist_side", "wrist_bend"), self.side)] = 0
        return self.space.coordinates.clamp(postures)

    def costs(self, postures: Floats) -> Floats:
        """Return for each posture the cost of its collisions, its strain and the room that it takes."""
        frames = self.space.frames(postures)
        centres, radii = self._hand_spheres(frames)
        strain = (postures - RELAXED_POSTURE)[:, indices(ARM_IK, self.side)] ** 2 @ STRAIN_COSTS
        reach = (length(centres[..., :2]) + radii).max(axis=1, initial=0)
        width = (np.abs(centres[..., 0]) + radii).max(axis=1, initial=0)
        room = (REACH_COST * reach + WIDTH_COST * width) / self.space.size
        return SHORTFALL_COST * self.shortfalls(frames) + strain + room

    def shortfalls(self, frames: Floats) -> Floats:
        """Return for each pose the metres in an adult of clearance that the arm lacks.

        That is from the body, from the floor, and from the body's middle plane, beyond which the other hand's gear is.
        """
        size = self.space.size
        striding = np.repeat(frames[:, None], len(STRIDE), axis=1)
        turns = rotations.frame(rotations.from_vector(np.outer(STRIDE, X)), np.zeros((len(STRIDE), 3)))
        striding[:, :, 1:UPPER_BODY] = rotations.compose(turns[:, None], striding[:, :, 1:UPPER_BODY])
        contacts = self.space.proximities(striding, 0.0, CLEARANCE)
        missing = np.zeros(len(frames))
        is_tested = np.isfinite(contacts.required_gap)
        np.maximum.at(missing, contacts.pose[is_tested], CLEARANCE - contacts.gap[is_tested] / size)
        centres, radii = self._hand_spheres(frames)
        floor = frames[0, FEET[0], 2, 3] + self.body.shapes.feet["L"][:, 2].min()
        above = (centres[..., 2] - radii - floor).min(axis=1, initial=np.inf) / size
        aside = (MIRRORS[self.side] * centres[..., 0] - radii).min(axis=1, initial=np.inf) / size
        return missing + np.maximum(FLOOR_CLEARANCE - above, 0) + np.maximum(CLEARANCE - aside, 0)

    def _hand_spheres(self, frames: Floats) -> tuple[Floats, Floats]:
        """Return the (poses, n, 3) centres and the radii of the spheres of the hand and its gear."""
        shapes = self.body.shapes
        own = np.isin(shapes.joints, self.body.skeleton.hand_joints(self.side))
        return rotations.transform(frames[:, shapes.joints[own]], shapes.spheres[own, :3]), shapes.spheres[own, 3]
