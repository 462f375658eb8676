"""Bring the hands to something that passes, or that is passed, while the rest of a clip plays on.

The arms are eased from the clip into a posture for the meeting. Offsets on them and on the trunk then make the hands
keep pace with the thing for a moment, and the mender takes out whatever that runs into.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import SWIVELS, Arm, put_hand
from ..body.coordinates import ARM_IK
from ..body.kinematics import Linkage
from ..body.roles import in_words
from ..body.skeleton import MIRRORS
from ..body.stance import loosen
from ..editing.collision_fixer import CollisionFixer
from ..editing.motion_in_scene import Fault, MotionInScene
from ..editing.offset_layer import OffsetLayer, keeps_feet
from ..editing.offset_optimiser import JointGoal, OffsetOptimiser
from ..editing.penetration import penetrations
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..props.strain import EASIEST, PAST_LIMIT, WEIGHTS, WINGED
from ..repeatable import arctan2, power

# Seconds in an adult.
REACHING, QUICKEST, SETTLING = 1.25, 0.6, 1.15  # before the meeting, at least, and after it
KEEPING_PACE = (0.27, 0.5)  # for which the hand closes in on the thing: the faster that passes, the shorter
LEAVING = 0.3  # in which it gets clear again
# Metres in an adult.
PASSING = 0.33  # that it may pass in that time
BACK, IN, UP = 0.12, 0.1, 0.07  # that the hand is then from where it ends
LEANING, STOOPING = 0.38, 0.7  # that the trunk adds to an arm's reach, outward and downward

BEST_BEARING, WIDEST_BEARING = 0.65, 1.9  # radians from ahead, to a hand's own side
EASY_REACH, SLACK = 0.9, np.radians(16)  # of an arm's length, and the bend that an elbow keeps
DRAWN_UP = 0.35  # radians by which the elbow bends on the way, so that the hand rises before it goes out
GLANCE = (0.55, 0.6)  # the head's shares of a look down and aside
FIRM = 100.0  # the weight of a goal
NEAR_ENOUGH, TURNED_ENOUGH = 0.012, 0.12  # metres in an adult and radians by which it may then be missed


def meetings(
    clip: MotionInScene, sides: Sequence[str], points: Floats, arrive: int | None, spare: int
) -> list[tuple[float, int]]:
    """Keys on which (keys, 3) points are within reach, with their costs: the best, and one on each side of it."""
    skeleton, size = clip.body.skeleton, clip.size
    shoulder = clip.frames[..., 3][:, [skeleton.index[f"upper_arm.{side}"] for side in sides]].mean(axis=1)
    arm = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R") + 0.08 * size
    offset, mirror = points - shoulder, sum(MIRRORS[side] for side in sides)
    left, back = np.einsum("ki,kij->jk", offset[:, :2], clip.frames[:, 0, :2, :2])
    bearing, level = arctan2(left * (mirror or 1), -back), length(offset[:, :2])
    costs = 4 * np.maximum(length(offset) / arm - EASY_REACH, 0) ** 2 + 3 * np.maximum(0.5 - level / arm, 0) ** 2
    costs += 0.4 * (bearing - BEST_BEARING * abs(mirror)) ** 2 + 0.01 * clip.interval * np.arange(len(costs))
    stooped = np.minimum(offset[:, 2] + STOOPING * size, 0) + np.maximum(offset[:, 2], 0)
    costs[~(np.hypot(np.maximum(level - LEANING * size, 0), stooped) < arm) | (np.abs(bearing) > WIDEST_BEARING)] = (
        np.inf
    )
    costs[: clip.keys_in(QUICKEST)] = costs[max(clip.last - spare + 1, 0) :] = np.inf
    keys = [arrive] if arrive is not None else int(costs.argmin()) + clip.keys_in(0.12) * np.array([0, -1, 1])
    return [(float(costs[key]), int(key)) for key in keys if 0 <= key <= clip.last and np.isfinite(costs[key])]


def never_near(clip: MotionInScene, points: Floats, arrive: int | None, what: str) -> PlanError:
    distances = length(points - clip.frames[:, 0, :, 3])
    key = int(distances.argmin()) if arrive is None else min(arrive, clip.last)
    when = "At its nearest" if arrive is None else "On the frame of arrival"
    return PlanError(
        "out_of_reach",
        f"{when}, {key * clip.interval:.1f} s after the start, {what} is {distances[key]:.2f} m from the hips. It must "
        f"come within reach, ahead or to the side, and not in the first {QUICKEST:.1f} s. Move it, or start earlier.",
        points[key],
    )


@dataclass(frozen=True, eq=False)
class Interception:
    clip: MotionInScene
    key: int
    sides: tuple[str, ...]
    moves: Floats  # (keys, 3, 4): how the thing has moved from where it is on that key
    point: Floats  # of it, then

    @property
    def first(self) -> int:
        return max(self.key - self.clip.keys_in(REACHING), 0)

    @property
    def last(self) -> int:
        return min(self.key + self.clip.keys_in(SETTLING), self.clip.last)

    @cached_property
    def seconds(self) -> Floats:
        """An adult's, since the meeting, on each key."""
        return (np.arange(len(self.clip.frames)) - self.key) * self.clip.interval / self.clip.size**0.5

    @cached_property
    def drift(self) -> Floats:
        """(keys, 3): how far the body has gone past the thing since the meeting."""
        relative = self.clip.frames[:, 0, :, 3] - rotations.place(self.moves, self.point)
        return (relative - relative[self.key]) * (1, 1, 0)

    @cached_property
    def together(self) -> float:
        """Seconds in an adult for which the hands keep pace before the meeting."""
        speed = length(self.drift[self.key - 2]) / self.clip.size / -self.seconds[self.key - 2]
        return float(np.clip(PASSING / max(speed, 1e-9), *KEEPING_PACE))

    @property
    def nearing(self) -> int:
        """That in keys."""
        return self.clip.keys_in(self.together)

    @cached_property
    def reaching(self) -> Floats:
        """On each key, how far the arms have gone over from the clip."""
        return minimum_jerk((np.arange(len(self.seconds)) - self.first) / (self.key - self.first - self.nearing / 3))

    def arm(self, side: str, later: int = 0) -> Arm:
        return Arm.on(self.clip.body.skeleton, self._linkage, self.clip.frames[self.key + later], side)

    def posture(self, side: str, hand: Floats, later: int = 0) -> tuple[float, Floats]:
        """The easiest `ARM_IK` for a hand's frame, with its strain. What is too far is left to the trunk."""
        arm, hands = self.arm(side, later), np.tile(hand, (len(SWIVELS), 1, 1))
        line = hand[:, 3] - arm.shoulder[:, 3]
        far = max(float(length(line)) - 0.95 * (arm.upper + arm.lower), 0)
        hands[..., 3] -= far * rotations.unit(line)
        angles, limits = arm.solve(hands, SWIVELS), np.array([getattr(self.clip.limits, name) for name in ARM_IK]).T
        allowed = np.clip(angles, *limits)
        strains = length((angles[:, 3:] - EASIEST) * WEIGHTS) ** 2 + length(PAST_LIMIT * (angles - allowed)) ** 2
        strains += WINGED * (SWIVELS - SWIVELS[0]) ** 2 + (4 * far / self.clip.size) ** 2
        return float(strains.min()), allowed[strains.argmin()]

    def posed(self, hands: Mapping[str, Floats], afterwards: Mapping[str, Floats]) -> Floats:
        """The clip with a glance at the thing, and its arms roughly taking the hands to it and from it.

        Their ways are (keys, 3, 4) frames. Then the arms go on to some postures, or back.
        """
        clip, keys = self.clip, np.arange(self.first, (self.clip.last if afterwards else self.last) + 1)
        layer = OffsetLayer.of(clip, keys.astype(float), [*(f"arm.{side}" for side in self.sides), "head"])
        reaching, offsets, since = self.reaching[keys, None], np.zeros_like(layer.angles), (keys - self.key)[:, None]
        early, late = -self.nearing, min(clip.keys_in(LEAVING), self.last - self.key - 1)
        leaving = minimum_jerk((since - late / 2) / (self.last - self.key - late / 2))
        for number, side in enumerate(self.sides):
            columns = slice(number * len(ARM_IK), (number + 1) * len(ARM_IK))
            ready, meeting, clear = (self.posture(side, hands[side][self.key + k], k)[1] for k in (early, 0, late))
            own, wanted = layer.angles[:, columns], ready + minimum_jerk(1 - since / (1.3 * early)) * (meeting - ready)
            wanted = own + reaching * (wanted + minimum_jerk(since / (1.3 * late)) * (clear - meeting) - own)
            wanted[:, ARM_IK.index("elbow")] += DRAWN_UP * 4 * (reaching * (1 - reaching))[:, 0]
            later = afterwards[side] + 0.1 * (own - own.mean(axis=0)) if afterwards else own
            offsets[:, columns] = (wanted - own) * (1 - leaving) + leaving * (later - own)
        head = clip.frames[self.key, clip.body.skeleton.index["head"]]
        left, back, up = rotations.place(rotations.inverse(head), self.point)
        look = np.multiply(GLANCE, (arctan2(-up, np.hypot(left, back)), arctan2(left, -back)))
        looking = minimum_jerk((keys - self.first) / (0.65 * (self.key - self.first)))[:, None] * (1 - leaving)
        offsets[:, [-3, -1]] = looking * np.clip(look, *layer.bounds[:, self.key - self.first][:, [-3, -1]])
        frames = clip.frames.copy()
        frames[keys] = layer.laid(offsets)
        return frames

    def met(self, frames: Floats, goals: Sequence[JointGoal], what: str, progress: Progress) -> Floats:
        """Poses bent to some goals, which are given on all keys and are met exactly on that of the meeting."""
        clip, keys = self.clip, np.arange(self.first, self.last + 1)
        clip = replace(
            clip, frames=frames, limits=replace(clip.limits, elbow=(SLACK, max(clip.limits.elbow[1], SLACK)))
        )
        groups = [f"{part}.{side}" for side in self.sides for part in ("arm", "clavicle")]
        pins = [pin for pin in clip.pins if pin.first <= self.last and pin.last >= self.first]
        layer = OffsetLayer.of(clip, keys.astype(float), groups + ([] if pins else ["spine", "pelvis"]))
        own = [replace(goal, frames=goal.frames[keys], weights=FIRM * goal.weights[keys]) for goal in goals]
        frames = frames.copy()
        frames[keys] = layer.laid(OffsetOptimiser(layer, (False, False), own).solve(None, progress))
        for side, goal in zip(self.sides, goals, strict=True):
            near = keys[goal.weights[keys] > 0]
            reached, wanted, now = frames[near, goal.joint], goal.frames[near], near == self.key
            shifts = wanted[..., 3] - (reached[..., 3] if goal.tip is None else rotations.place(reached, goal.tip))
            turns = rotations.to_vector(wanted[..., :3] @ rotations.transposed(reached[..., :3])) * (goal.tip is None)
            is_near = length(shifts[now]) < NEAR_ENOUGH * clip.size and length(turns[now]) < TURNED_ENOUGH
            if not (is_near and keeps_feet(clip.frames, frames, clip.size)):
                text = f"The {in_words('hand.' + side)} cannot keep up with {what} as it passes. Move it nearer."
                raise PlanError("out_of_reach", text, self.point)
            weights = minimum_jerk(2 * goal.weights[near])[:, None]
            turns, origins = (
                rotations.from_vector(weights * turns) @ reached[..., :3],
                reached[..., 3] + weights * shifts,
            )
            frames[near] = put_hand(clip.body.skeleton, frames[near], side, rotations.frame(turns, origins))
        return frames

    def drawn_back(self, side: str, hand: Floats, retreat: Floats) -> Floats:
        """(keys, 3) offsets of a hand that closes in against a retreat's direction, from nearer the body and higher."""
        size, shares = self.clip.size, np.clip(-self.seconds / self.together, 0, 1)
        inward = rotations.unit((self.arm(side).shoulder[:, 3] - hand[:, 3]) * (1, 1, 0))
        retreat, aside = rotations.unit(retreat), IN * inward + UP * Z
        aside -= retreat * min(aside @ retreat, 0)
        return size * (np.outer(shares**2, BACK * retreat) + np.outer(power(shares, 3), aside))

    def with_digits(self, frames: Floats, side: str, angles: Floats, weights: Floats) -> Floats:
        """Poses whose digits go over from the clip's to some angles, by a weight on each key."""
        skeleton, keys, frames = self.clip.body.skeleton, np.flatnonzero(weights), frames.copy()
        own, angles = (
            skeleton.digit_angles(frames[keys], side),
            np.broadcast_to(angles, (len(frames), *angles.shape[-2:])),
        )
        frames[keys] = skeleton.with_digits(frames[keys], side, own + weights[keys, None, None] * (angles[keys] - own))
        return frames

    def cleared(self, clip: MotionInScene, keys: tuple[int, int], what: str, seed: int, progress: Progress) -> Floats:
        """A changed clip's frames, without collisions between two keys, but for those that other limbs always had."""
        busy, limbs, (since, until) = [f"arm.{side}" for side in self.sides], clip.limbs, keys
        theirs = [fault.touch(limbs, clip.keys_in(0.15)) for fault in self._own_faults(progress)]

        def is_ours(fault: Fault) -> bool:
            if fault.first + since > until:
                return False
            if limbs[fault.joint] in busy or (fault.other >= 0 and limbs[fault.other] in busy):
                return True
            columns = [np.array([value]) for value in (fault.key + since, fault.joint, fault.obstacle, fault.other)]
            return fault.key + since <= self.last and not any(touch.covers(*columns)[0] for touch in theirs)

        allowed: Collection[str] = ("arm.L", "arm.R", "spine", "head")
        frames, left = CollisionFixer(
            clip.after(since), seed, progress, allowed, (False, until == self.clip.last > self.last), is_ours, True
        ).run()
        if left:
            part, name = in_words(clip.body.skeleton.names[left[0].joint]), left[0].obstacle
            text = f"On the way to or from {what}, the {part} would hit {repr(name) if name else 'the body'}. "
            raise PlanError("no_route", text + "Move it into the open, or try the other hand.", left[0].where)
        return np.concatenate([clip.frames[:since], frames])

    def _own_faults(self, progress: Progress) -> list[Fault]:
        return penetrations(self.clip, self.first, self.last, np.ones(len(self.clip.limbs), bool), progress)

    @cached_property
    def _linkage(self) -> Linkage:
        return loosen(self.clip.body.skeleton, self.clip.frames[self.key : self.key + 1])[0].linkage
