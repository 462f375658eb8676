"""What makes a posture look like a person's, as residuals whose squares sum to its cost.

Weights are per radian, or per unit of a direction, unless they say otherwise. They were tuned by eye.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import Z, length, place, unit
from ..repeatable import power
from .body import Body
from .coordinates import ARM_IK, CLAVICLE, INDEX, indices, table
from .load import Load, straying
from .roles import SIDES
from .sampling import AT_EASE, EASY_WRIST, HandGoal
from .skeleton import MIRRORS
from .space import BodySpace

TRUNK_EFFORT = {"knee": 0.5, "hip_lean": 1.0, "hip_turn": 1.5, "spine_lean": 1.1, "spine_bend": 1.6}
TRUNK_EFFORT |= {"spine_turn": 1.0, "head_nod": 0.4, "head_tilt": 0.6, "head_turn": 0.4, "fade": 30}
BUSY_ARM = {"elbow": 0.5, "forearm_twist": 0.4, "wrist_side": 1.5, "wrist_bend": 1.0, "fingers": 10}
IDLE_ARM = {"clavicle_forward": 3, "clavicle_down": 3, "elbow": 0.7, "forearm_twist": 0.6, "wrist_side": 1.5}
IDLE_ARM |= {"wrist_bend": 1.2, "fingers": 10}
LEANING_BACK = 2.5  # on top of the trunk's effort: people do that only when they must
SHOULDER_LEAD = np.radians(7)  # the trunk turns a little to bring the busy shoulder forward
EASY_ELBOW = np.radians(55)
TOUCH = 250  # per metre
ALIGN = 12
WEIGHT_SHIFT = 0.13  # how far the weight moves toward a target, as a share of the way there
EYES_SHARE = 0.25  # of a look, which the head therefore need not turn
HELD = 5.0  # for the whole leeway of a load's tie
CARRYING_ARM = IDLE_ARM | {"elbow": 0.35, "forearm_twist": 0.3, "wrist_side": 2.0}
IN_FRONT, DRAWN_IN = 0.24, 3.0  # metres in an adult from the pelvis to a load, and the cost of each more
# What a full burden adds. It is lifted with the legs and not the back, and is leant away from.
BRACED = {"spine_lean": 2.5, "hip_lean": 0.4, "knee": -0.3}
LEANING_AWAY = np.radians([18, 10])  # backward from two hands, and sideways from one
COUNTERWEIGHT = 0.1  # of the body's mass: half of what a hand can lift
CARRYING_SLACK = np.radians(35)  # that elbows keep bent round a load, or the sway of a walk would pull a hand off it
WAIST, RAISED = 0.12, 8.0  # metres in an adult over the pelvis for a light load, and the cost of each less
LIGHT, LEVER, CLOSE = 0.2, 24.0, 0.045  # the burden from which a load is drawn in, how hard, and how near the belly
UNLOCKING, UNLOCKED = 0.6, np.radians(28)
_LEANS = indices(("hip_lean", "spine_lean"))


def unlocking(q: Floats) -> Floats:
    """The effort of bending the knees at all. People crouch for what is low, and not merely to spare a wrist."""
    return UNLOCKING * np.tanh((q - AT_EASE)[..., INDEX["knee"]] / UNLOCKED)


def leaning_away(body: Body) -> Floats:
    """What a body's loads add to the coordinates of its spine."""
    change = np.zeros_like(AT_EASE)
    for load in body.loads:
        back, aside = LEANING_AWAY * load.burden(body.skeleton.size)
        is_single = len(load.sides) == 1
        change -= table({"spine_bend": MIRRORS[load.sides[0]] * aside} if is_single else {"spine_lean": back})
    return change


@dataclass(frozen=True, eq=False)
class PostureCost:
    """The cost of reaching some goals, or with none of standing at ease."""

    space: BodySpace
    goals: Mapping[str, HandGoal]
    firmness: float = 1.0  # of the goals. Higher ones are met more exactly under strain, but settle more slowly
    bracing: float = 0.0  # the burden that it is about to lift
    care: float = 1.0  # how much it heeds that, or a burden that it holds
    slack: float = 0.0  # radians that the busy elbows keep bent, so that the hands can still be led a little further

    def residuals(self, q: Floats, frames: Floats) -> Floats:
        """(..., n) from configurations and their frames."""
        wanted, weights = self._prior
        parts = [(q - wanted) * weights, self._weight(frames), self._head(frames)]
        parts.append(LEANING_BACK * np.minimum(q[..., _LEANS] - wanted[_LEANS], 0))
        if any(goal.rotation is not None for goal in self.goals.values()):
            parts.append(unlocking(q)[..., None])
        if self.space.body.loads:
            parts.append(HELD * straying(self.space.body.ties, frames).reshape(*q.shape[:-1], -1))
            for load in (load for load in self.space.body.loads if len(load.sides) > 1 and not self.goals):
                elbows = q[..., [INDEX[f"elbow.{side}"] for side in SIDES]]
                parts += [self._leverage(frames, load), 8 * np.minimum(elbows - CARRYING_SLACK, 0)]
        for side in SIDES:
            parts += self._busy_arm(q, frames, side) if side in self.goals else self._idle_arm(frames, side)
        return np.concatenate(parts, axis=-1)

    def cost(self, q: Floats) -> Floats:
        return (self.residuals(q, self.space.frames(q)) ** 2).sum(axis=-1)

    def misses(self, frames: Floats) -> tuple[Floats, Floats]:
        """The worst fingertip's distance from its goal, and about the worst hand's angle from its goal."""
        distance = angle = np.zeros(frames.shape[:-3])
        for side, goal in self.goals.items():
            distance = np.maximum(distance, length(goal.leader(self.space.body, frames, side) - goal.point))
            if goal.rotation is not None:
                angle = np.maximum(angle, length(self._turn_error(frames, side)) / 2**0.5)
        return distance, angle

    @cached_property
    def focus(self) -> Floats | None:
        return np.mean([goal.point for goal in self.goals.values()], axis=0) if self.goals else None

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        body = self.space.body
        wanted, weights = AT_EASE.copy(), table(TRUNK_EFFORT)
        weights = weights + self.care * max(body.burden, self.bracing) * table(BRACED)
        wanted += 0 if self.goals else leaning_away(body)
        for side in SIDES:
            weights += table(BUSY_ARM if side in self.goals else CARRYING_ARM if body.load_in(side) else IDLE_ARM, side)
            if side in self.goals:
                wanted[indices((*ARM_IK[3:], "fingers"), side)] = EASY_ELBOW, *EASY_WRIST, 1
                wanted -= MIRRORS[side] * SHOULDER_LEAD * table({"spine_turn": 1, "hip_turn": 0.4})
        return wanted, weights

    def _joint(self, frames: Floats, name: str) -> Floats:
        return frames[..., self.space.body.skeleton.index[name], :, :]

    def _chest(self, frames: Floats) -> Floats:
        return frames[..., (self.space.body.skeleton.named("spine") or [0])[-1], :, :]

    def _weight(self, frames: Floats) -> Floats:
        """The weight goes toward the target, and further sideways than forward, as a stance is wider than long."""
        space = self.space
        axes, wanted = space.stance.heading[:2, :2], space.balance.middle
        if self.focus is not None:
            room = space.size * np.array([0.06, 0.04])
            wanted = wanted + axes @ (room * np.tanh(WEIGHT_SHIFT * ((self.focus[:2] - wanted) @ axes) / room))
        centre = space.balance.centre(frames)
        if self.bracing and self.focus is not None:  # it sits back, to be balanced both with the load and without
            centre = centre + COUNTERWEIGHT * self.care * self.bracing * len(self.goals) * (self.focus[:2] - centre)
        return (centre - wanted) * (12 / space.size)

    def _head(self, frames: Floats) -> Floats:
        head = self._joint(frames, "head")
        wanted = -self.space.stance.heading[:, 1]
        if self.focus is not None:
            eyes = head[..., 3] + 0.07 * self.space.size * head[..., 2]
            wanted = unit((1 - EYES_SHARE) * unit(self.focus - eyes) - EYES_SHARE * self._chest(frames)[..., 1])
        return np.concatenate([0.9 * (-head[..., 1] - wanted), 0.8 * head[..., 2:, 0]], axis=-1)  # and eyes level

    def _busy_arm(self, q: Floats, frames: Floats, side: str) -> list[Floats]:
        upper, chest, goal = self._joint(frames, f"upper_arm.{side}"), self._chest(frames), self.goals[side]
        out, along = MIRRORS[side] * chest[..., 0], upper[..., 2]
        # The shoulder girdle follows the arm, forward a little and up more and more.
        forward, raised = -(along * chest[..., 1]).sum(axis=-1), ((along * chest[..., 2]).sum(axis=-1) + 1) / 2
        rhythm = np.stack([0.17 * forward, 0.05 - 0.42 * power(raised, 2.5)], axis=-1)
        parts = [
            (goal.leader(self.space.body, frames, side) - goal.point) * (self.firmness * TOUCH / self.space.size),
            2.5 * (q[..., indices(CLAVICLE, side)] - rhythm),
            0.42 * (along - unit(0.3 * out - 0.25 * chest[..., 1] - Z)),  # holding an arm up is work
            0.38 * (upper[..., 1] - unit(0.55 * out + 0.3 * chest[..., 1] - Z)),  # the elbow points down and out
        ]
        if self.slack:
            parts.append(8 * np.minimum(q[..., indices(("elbow",), side)] - self.slack, 0))
        return parts if goal.rotation is None else [*parts, self.firmness * ALIGN * self._turn_error(frames, side)]

    def _idle_arm(self, frames: Floats, side: str) -> list[Floats]:
        """It hangs: mostly by gravity, and a little along the trunk, as muscle tone holds it."""
        upper, chest = self._joint(frames, f"upper_arm.{side}"), self._chest(frames)
        out = MIRRORS[side] * chest[..., 0]
        hanging = unit(0.15 * out + 0.04 * chest[..., 1] - 0.3 * chest[..., 2] - 0.7 * Z)
        hinge = unit(0.25 * chest[..., 1] * MIRRORS[side] - chest[..., 0])
        parts = [0.75 * (upper[..., 2] - hanging), 0.4 * (upper[..., 0] - hinge)]
        body = self.space.body
        if (load := body.load_in(side)) and len(load.sides) == 1:  # a load is drawn in, across the belly
            offset = place(load.frame(body.skeleton, frames), load.solid.centre) - frames[..., 0, :, 3]
            ahead = offset @ -self.space.stance.heading[:, 1] / self.space.size
            parts.append(DRAWN_IN * np.maximum(ahead - IN_FRONT, 0)[..., None])
        return parts

    def _leverage(self, frames: Floats, load: Load) -> Floats:
        """The lever of a heavy load on the back. It is held as close as leaves the trunk room to sway.

        A light one, such as a tray, is also held up toward the waist.
        """
        space = self.space
        frame, ahead = load.frame(space.body.skeleton, frames), -space.stance.heading[:, 1]
        nearest = ((ahead @ frame[..., :3]) @ load.solid.hull.vertices.T).min(axis=-1)
        lever = (nearest + (frame[..., 3] - frames[..., 0, :, 3]) @ ahead - space.body.belly) / space.size
        weight = np.where(lever < CLOSE, 1, max(load.burden(space.size) - LIGHT, 0))  # a light one needs that room too
        height = (place(frame, load.solid.centre) - frames[..., 0, :, 3])[..., 2] / space.size
        lack = max(1 - load.burden(space.size) / LIGHT, 0) * np.minimum(height - WAIST, 0)
        if load.raised is not None:
            lack = 4 * np.minimum(height - load.raised / space.size, 0)
        return np.stack([LEVER * weight * (lever - CLOSE), RAISED * lack], axis=-1)

    def _turn_error(self, frames: Floats, side: str) -> Floats:
        error = self._joint(frames, f"hand.{side}")[..., :3] - self.goals[side].rotation
        return error.reshape(*error.shape[:-2], 9)
