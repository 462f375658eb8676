"""Lean, crouch and turn the trunk so that a hand gets to a handhold.

`TrunkModel` predicts that for thousands of stances at once, from a few lengths of the body. `with_trunk` lays the same
three amounts over real poses, and keeps their feet.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.foot import greatest_heel_lift
from ..body.kinematics import TOES, UPPER_BODY
from ..body.leg_ik import put_foot, swivelled
from ..body.roles import SIDES
from ..body.skeleton import MIRRORS
from ..body.stance import FEET, whole_leg
from ..geometry import rotations
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import ahead_of, left_of
from ..locomotion.walker import SIDE_SIGNS, TOE_OUT, BodyMeasures
from ..repeatable import arctan2, exp

# The ways to get the shoulder nearer: degrees of lean, leg lengths by which the hips sink, and a cost (tuned).
WAYS = np.array(
    [
        (0, 0.0, 0.0),
        (9, 0.005, 0.3),
        (20, 0.02, 1.5),
        (33, 0.05, 3.2),
        (45, 0.11, 4.6),
        (52, 0.2, 5.5),
        (55, 0.3, 6.2),
        (56, 0.4, 7.0),
        (57, 0.48, 8.2),
        (62, 0.55, 9.2),
        (50, 0.6, 9.2),
        (30, 0.16, 4.6),
        (38, 0.3, 6.2),
        (44, 0.44, 7.6),
    ]
)
SOFTNESS = 0.35  # the difference in cost over which one way blends into the next (tuned)
EASY_EXTENSION = 0.84  # share of its length at which an arm is at ease (tuned)
EXTENSION_SPREAD = 0.15  # the difference from that which costs one unit (tuned)
HEAD_LEAN = 1.15  # the factor on a lean by which the head goes forward, as the spine curves (tuned)
PELVIS_SHARE = 0.62  # of a lean, that the pelvis takes; the spine takes the rest (tuned)
HIPS_BACK = 0.17, 0.2  # leg lengths by which the hips go back for each sine of the lean, and of sinking (tuned)
TURN_SHARE = 0.4  # of a handhold's bearing from the easiest, by which the chest turns (tuned)
EASY_BEARING = np.radians(22)  # outward from straight ahead (tuned)
MOST_TURN = np.radians(28)  # of the chest (tuned)
HEEL_LIFT = np.radians(110)  # for each leg length that the hips sink beyond `FLAT_FOOTED` (tuned)
FLAT_FOOTED = 0.22  # leg lengths (tuned)
KNEE_SPREAD = np.radians(46)  # of each knee, for each leg length that the hips sink (tuned)
HANGING_SHARE = 0.62  # of the lean, that the arms make up as they hang (tuned)
ARM_SPREAD = np.radians(36)  # of each arm, for each leg length that the hips sink (tuned)
ELBOW_BEND = np.radians(105)  # likewise, which brings a free hand beside its knee (tuned)


class TrunkPoses(NamedTuple):
    """The amounts by which some standing poses are changed, as parallel arrays."""

    leans: Floats  # radians forward
    sinks: Floats  # metres
    turns: Floats  # radians of the chest, to the left


@dataclass(frozen=True, eq=False)
class TrunkModel:
    """A stick figure of a body. Its points are metres to the left, ahead and up from the ground between the ankles."""

    measures: BodyMeasures
    stride: float = 0.0  # metres by which a foot may be ahead of where it is in standing

    @cached_property
    def hip_height(self) -> float:
        return 0.99 * self.measures.leg + float(self.measures.feet[0].ankle[2])

    @cached_property
    def arm(self) -> float:
        """The metres from a shoulder to its wrist."""
        skeleton = self.measures.body.skeleton
        return skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R")

    @cached_property
    def _shoulder(self) -> tuple[float, float]:
        """The metres by which a shoulder is beside the hips and above them."""
        skeleton = self.measures.body.skeleton
        place = rotations.transform(
            rotations.inverse(skeleton.rest[0]), skeleton.rest[skeleton.index["upper_arm.L"], :, 3]
        )
        return abs(float(place[0])), float(place[2])

    @cached_property
    def _head(self) -> tuple[float, float]:
        """The metres by which the middle of the head is above the hips, and its radius."""
        body = self.measures.body
        points = body.shapes.probe_points[body.probe_joints == body.skeleton.index["head"]]
        radius = max(float(np.ptp(points, axis=0).mean()) / 2 if len(points) else 0.0, 0.09 * self.measures.size)
        return self.measures.volume.height - self.hip_height - radius, radius

    def _on_spine(self, trunks: TrunkPoses, height: float, aside: float = 0.0) -> Floats:
        """Return where the point that stands some metres above the hips, and to their left, is in some poses."""
        sines, leg = np.sin(trunks.leans), self.measures.leg
        back = HIPS_BACK[0] * leg * sines + HIPS_BACK[1] * trunks.sinks - 0.03 * self.measures.size
        ahead, up = height * sines - back, self.hip_height - trunks.sinks + height * np.cos(trunks.leans)
        return np.stack(np.broadcast_arrays(aside * np.cos(trunks.turns), ahead - aside * np.sin(trunks.turns), up), -1)

    def shoulders(self, trunks: TrunkPoses, side: str) -> Floats:
        """Return where one shoulder is in some poses."""
        return self._on_spine(trunks, self._shoulder[1], MIRRORS[side] * self._shoulder[0])

    def knees(self, trunks: TrunkPoses, sign: float) -> Floats:
        """Return where the knee on the side with a sign is in some poses."""
        leg, width = self.measures.leg, self.measures.ankle_offsets[1]
        hips, ankles = self._on_spine(trunks, 0.0), np.array([0, 0, self.hip_height - 0.99 * leg])
        lines, spread = hips - ankles, KNEE_SPREAD * trunks.sinks / leg + TOE_OUT
        bulges = np.sqrt(np.maximum(leg**2 - length(lines) ** 2, 0)) / 2
        ahead = unit(lines[..., [0, 2, 1]] * (0, 1, -1))
        offsets = np.cos(spread)[..., None] * ahead + np.multiply.outer(np.sin(spread), (sign, 0, 0))
        return np.asarray((hips + ankles) / 2 + (sign * width, 0, 0) + bulges[..., None] * offsets)

    def spheres(self, trunks: TrunkPoses) -> tuple[Floats, Floats]:
        """Return the (poses, n, 3) centres and the radii of a few spheres that stand for the body without its arms."""
        measures, size, volume = self.measures, self.measures.size, self.measures.volume
        limb, width = 0.075 * size, measures.ankle_offsets[1]
        hips = self._on_spine(trunks, 0.0)
        toes = 0 * hips + (0, measures.feet[0].tip - limb + self.stride, 1.2 * limb)
        rows = [
            (hips, 1.1 * volume.trunk_half_depth),
            (
                self._on_spine(trunks._replace(leans=HEAD_LEAN * trunks.leans), self._head[0]) + (0, 0.03 * size, 0),
                self._head[1],
            ),
        ]
        rows.append((self._on_spine(trunks, 0.65 * self._shoulder[1]), volume.trunk_half_depth))
        for sign in SIDE_SIGNS:
            rows += [(self.knees(trunks, sign), limb), (toes + (sign * width, 0, 0), limb)]
            for height in (0.0, 0.85 * self._shoulder[1]):  # a hanging hand, and a shoulder
                rows.append((self._on_spine(trunks, height, sign * (volume.half_width - limb)), limb))
        rows += [(0 * hips + (x, -y, z), radius) for x, y, z, radius in volume.load_spheres[:4]]
        return np.stack([centres for centres, _ in rows], axis=-2), np.array([radius for _, radius in rows])

    def reaching(self, targets: Floats, side: str, hand: float) -> tuple[TrunkPoses, Floats, Floats]:
        """Return the poses in which a hand best gets to (n, 3) targets, with their costs and the arm's extensions.

        `hand` is the metres in an adult that the hand adds between the wrist and a target.
        """
        bearings = arctan2(targets[:, 0], targets[:, 1])
        turns = np.clip(TURN_SHARE * (bearings - MIRRORS[side] * EASY_BEARING), -MOST_TURN, MOST_TURN)
        ways = TrunkPoses(np.radians(WAYS[:, 0]), WAYS[:, 1] * self.measures.leg, turns[:, None])
        costs = (
            (self._extensions(ways, targets[:, None], side, hand) - EASY_EXTENSION) / EXTENSION_SPREAD
        ) ** 2 + WAYS[:, 2]
        least = costs.min(axis=1, initial=np.inf)
        weights = exp((least[:, None] - costs) / SOFTNESS)
        weights /= weights.sum(axis=1, keepdims=True)
        trunks = TrunkPoses(weights @ ways.leans, weights @ ways.sinks, turns)
        return trunks, least, self._extensions(trunks, targets, side, hand)

    def _extensions(self, trunks: TrunkPoses, targets: Floats, side: str, hand: float) -> Floats:
        return (length(targets - self.shoulders(trunks, side)) - hand * self.measures.size) / self.arm


def body_axes(yaws: Floats) -> Floats:
    """Return for some yaws the (..., 3, 3) rows that point to the left, ahead and up."""
    return np.stack([left_of(yaws), ahead_of(yaws), np.broadcast_to(Z, (*np.shape(yaws), 3))], axis=-2)


def with_trunk(measures: BodyMeasures, frames: Floats, yaws: Floats, trunks: TrunkPoses) -> Floats:
    """Return (keys, joints, 3, 4) poses that face some yaws with their trunks changed, and their toes as they were."""
    skeleton, leg, left = measures.body.skeleton, measures.leg, left_of(yaws)
    leans, sinks, turns = (amounts[:, None] for amounts in trunks)
    spine = skeleton.named("spine") or [UPPER_BODY]
    moved = skeleton.turned(frames, 0, PELVIS_SHARE * leans * left + 0.25 * turns * Z)
    moved[..., 3] -= ((HIPS_BACK[0] * leg * np.sin(leans) + HIPS_BACK[1] * sinks) * ahead_of(yaws) + sinks * Z)[:, None]
    # The line from the hips to the shoulders takes only about two thirds of the spine's curve.
    curve = 1.5 * (1 - PELVIS_SHARE) * leans * left + 0.75 * turns * moved[:, 0, :, 2]
    for joint in spine:
        moved = skeleton.turned(moved, joint, curve / len(spine))
    for side, foot, toe, sign in zip(SIDES, FEET, TOES, SIDE_SIGNS, strict=True):
        hanging = -HANGING_SHARE * leans * left + sign * ARM_SPREAD * sinks / leg * ahead_of(yaws)
        bend = ELBOW_BEND * sinks / leg * measures.body.is_free(side)
        moved = skeleton.turned(moved, skeleton.index[f"forearm.{side}"], -bend * left)
        moved = skeleton.turned(moved, skeleton.index[f"upper_arm.{side}"], hanging)
        most = skeleton.has_toes(side) * greatest_heel_lift(measures.body, side)
        lifts = np.clip(HEEL_LIFT * (sinks / leg - FLAT_FOOTED), 0, most) * frames[:, toe, :, 0]
        ankles = rotations.compose(rotations.about(rotations.from_vector(lifts), frames[:, toe, :, 3]), frames[:, foot])
        legs = frames[:, whole_leg(foot)].copy()
        legs[..., 3] += (moved - frames)[:, whole_leg(foot)[0], None, :, 3]
        moved[:, whole_leg(foot)] = swivelled(put_foot(legs, ankles), -sign * KNEE_SPREAD * trunks.sinks / leg)
        moved[:, toe] = rotations.compose(moved[:, foot], rotations.compose(rotations.inverse(ankles), frames[:, toe]))
    return moved
