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
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..props.strain import EASIEST, PAST_LIMIT, WEIGHTS, WINGED
from .bending import Bending, Goal
from .clip import Clip, Fault
from .layer import Layer
from .mending import Mender
from .penetration import penetrations

# Seconds in an adult.
REACHING, QUICKEST, SETTLING = 0.9, 0.55, 0.9  # before the meeting, at least, and after it
KEEPING_PACE = (0.16, 0.33)  # for which the hand goes with the thing: the faster that passes, the shorter
# Metres in an adult.
PASSING = 0.2  # that it may pass in that time
LEANING, STOOPING = 0.38, 0.7  # that the trunk adds to an arm's reach, outward and downward

BEST_BEARING, WIDEST_BEARING = 0.65, 1.9  # radians from ahead, to a hand's own side
EASY_REACH, SLACK = 0.9, np.radians(16)  # of an arm's length, and the bend that an elbow keeps
DRAWN_UP = 0.55  # radians by which the elbow bends on the way, so that the hand rises before it goes out
GLANCE = (0.4, 0.55)  # the head's shares of a look down and aside
FIRM, NEAR_ENOUGH = 100.0, 0.012  # the weight of a goal, and the metres in an adult by which it may then be missed


def meetings(
    clip: Clip, sides: Sequence[str], points: Floats, arrive: int | None, spare: int
) -> list[tuple[float, int]]:
    """Keys on which (keys, 3) points are within reach, with their costs: the best, and one on each side of it."""
    skeleton, size = clip.body.skeleton, clip.size
    shoulder = clip.frames[:, [skeleton.index[f"upper_arm.{side}"] for side in sides], :, 3].mean(axis=1)
    arm = skeleton.span("upper_arm.R", "forearm.R") + skeleton.span("forearm.R", "hand.R") + 0.08 * size
    offset, mirror = points - shoulder, sum(MIRRORS[side] for side in sides)
    left, back = np.einsum("ki,kij->jk", offset[:, :2], clip.frames[:, 0, :2, :2])
    bearing, level = np.arctan2(left * (mirror or 1), -back), length(offset[:, :2])
    costs = 4 * np.maximum(length(offset) / arm - EASY_REACH, 0) ** 2 + 3 * np.maximum(0.5 - level / arm, 0) ** 2
    costs += 0.4 * (bearing - BEST_BEARING * abs(mirror)) ** 2 + 0.01 * clip.interval * np.arange(len(costs))
    stooped = np.minimum(offset[:, 2] + STOOPING * size, 0) + np.maximum(offset[:, 2], 0)
    costs[~(np.hypot(np.maximum(level - LEANING * size, 0), stooped) < arm) | (np.abs(bearing) > WIDEST_BEARING)] = (
        np.inf
    )
    costs[: clip.keys_in(QUICKEST)] = costs[max(clip.last - spare + 1, 0) :] = np.inf
    keys = [arrive] if arrive is not None else int(costs.argmin()) + clip.keys_in(0.12) * np.array([0, -1, 1])
    return [(float(costs[key]), int(key)) for key in keys if 0 <= key <= clip.last and np.isfinite(costs[key])]


def never_near(clip: Clip, points: Floats, arrive: int | None, what: str) -> PlanError:
    distances = length(points - clip.frames[:, 0, :, 3])
    key = int(distances.argmin()) if arrive is None else min(arrive, clip.last)
    when = "At its nearest" if arrive is None else "On the frame of arrival"
    return PlanError(
        "out_of_reach",
        f"{when}, {key * clip.interval:.1f} s after the start, {what} is {distances[key]:.2f} m from the hips. It must "
        f"come within reach, ahead or to the side, at least {QUICKEST:.1f} s after the start. Move it, or start earlier.",
        points[key],
    )


@dataclass(frozen=True, eq=False)
class Meeting:
    clip: Clip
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

    @cached_property
    def reaching(self) -> Floats:
        """On each key, how far the arms have gone over from the clip."""
        return minimum_jerk((np.arange(len(self.seconds)) - self.first) / (0.9 * (self.key - self.first)))

    def arm(self, side: str) -> Arm:
        return Arm.on(self.clip.body.skeleton, self._linkage, self.clip.frames[self.key], side)

    def posture(self, side: str, hand: Floats) -> tuple[float, Floats]:
        """The easiest `ARM_IK` for a hand's frame, with its strain. What is too far is left to the trunk."""
        arm, hands = self.arm(side), np.tile(hand, (len(SWIVELS), 1, 1))
        line = hand[:, 3] - arm.shoulder[:, 3]
        far = max(float(length(line)) - 0.95 * (arm.upper + arm.lower), 0)
        hands[..., 3] -= far * rotations.unit(line)
        angles, limits = arm.solve(hands, SWIVELS), np.array([getattr(self.clip.limits, name) for name in ARM_IK]).T
        allowed = np.clip(angles, *limits)
        strains = length((angles[:, 3:] - EASIEST) * WEIGHTS) ** 2 + length(PAST_LIMIT * (angles - allowed)) ** 2
        strains += WINGED * (SWIVELS - SWIVELS[0]) ** 2 + (4 * far / self.clip.size) ** 2
        return float(strains.min()), allowed[strains.argmin()]

    def posed(self, postures: Mapping[str, Floats], afterwards: Mapping[str, Floats]) -> Floats:
        """The clip with a glance at the thing, and its arms in some postures. Then they go on to others, or back."""
        clip, keys = self.clip, np.arange(self.first, (self.clip.last if afterwards else self.last) + 1)
        layer = Layer.of(clip, keys.astype(float), [*(f"arm.{side}" for side in self.sides), "head"])
        reaching, offsets = self.reaching[keys, None], np.zeros_like(layer.angles)
        leaving = minimum_jerk((keys - self.key) / max(self.last - self.key, 1))[:, None]
        for number, side in enumerate(self.sides):
            columns = slice(number * len(ARM_IK), (number + 1) * len(ARM_IK))
            own = layer.angles[:, columns]
            later = afterwards[side] + 0.1 * (own - own.mean(axis=0)) if afterwards else own
            wanted = own + reaching * (postures[side] - own)
            wanted[:, ARM_IK.index("elbow")] += DRAWN_UP * 4 * (reaching * (1 - reaching))[:, 0]
            offsets[:, columns] = (wanted - own) * (1 - leaving) + leaving * (later - own)
        head = clip.frames[self.key, clip.body.skeleton.index["head"]]
        left, back, up = rotations.place(rotations.inverse(head), self.point)
        look = np.multiply(GLANCE, (np.arctan2(-up, np.hypot(left, back)), np.arctan2(left, -back)))
        looking = minimum_jerk((keys - self.first) / (0.65 * (self.key - self.first)))[:, None] * (1 - leaving)
        offsets[:, [-3, -1]] = looking * np.clip(look, *layer.bounds[:, self.key - self.first][:, [-3, -1]])
        frames = clip.frames.copy()
        frames[keys] = layer.laid(offsets)
        return frames

    def met(self, frames: Floats, goals: Sequence[Goal], what: str, progress: Progress) -> Floats:
        """Poses bent to some goals, which are given on all keys and are met exactly on that of the meeting."""
        clip, keys = self.clip, np.arange(self.first, self.last + 1)
        clip = replace(
            clip, frames=frames, limits=replace(clip.limits, elbow=(SLACK, max(clip.limits.elbow[1], SLACK)))
        )
        groups = [f"{part}.{side}" for side in self.sides for part in ("arm", "clavicle")]
        pins = [pin for pin in clip.pins if pin.first <= self.last and pin.last >= self.first]
        layer = Layer.of(clip, keys.astype(float), groups + ([] if pins else ["spine", "pelvis"]))
        own = [replace(goal, frames=goal.frames[keys], weights=FIRM * goal.weights[keys]) for goal in goals]
        frames = frames.copy()
        frames[keys] = layer.laid(Bending(layer, (False, False), own).solve(None, progress))
        near = np.flatnonzero(np.abs(self.seconds) < 0.3)
        weights = minimum_jerk(1 - np.abs(self.seconds[near]) / 0.3)[:, None]
        for side, goal in zip(self.sides, goals, strict=True):
            reached, wanted = frames[self.key, goal.joint], goal.frames[self.key]
            shift = wanted[:, 3] - (reached[:, 3] if goal.tip is None else rotations.place(reached, goal.tip))
            turn = rotations.to_vector(wanted[:, :3] @ reached[:, :3].T) * (goal.tip is None)
            if length(shift) > NEAR_ENOUGH * clip.size or length(turn) > 0.12:
                text = f"The {in_words('hand.' + side)} cannot keep up with {what} as it passes. Move it nearer."
                raise PlanError("out_of_reach", text, self.point)
            hands = frames[near, clip.body.skeleton.index[f"hand.{side}"]]
            hands = rotations.frame(
                rotations.from_vector(weights * turn) @ hands[..., :3], hands[..., 3] + weights * shift
            )
            frames[near] = put_hand(clip.body.skeleton, frames[near], side, hands)
        return frames

    def with_digits(self, frames: Floats, side: str, angles: Floats, weights: Floats) -> Floats:
        """Poses whose digits go over from the clip's to some angles, by a weight on each key."""
        skeleton, keys, frames = self.clip.body.skeleton, np.flatnonzero(weights), frames.copy()
        own, angles = (
            skeleton.digit_angles(frames[keys], side),
            np.broadcast_to(angles, (len(frames), *angles.shape[-2:])),
        )
        frames[keys] = skeleton.with_digits(frames[keys], side, own + weights[keys, None, None] * (angles[keys] - own))
        return frames

    def cleared(self, clip: Clip, since: int, what: str, seed: int, progress: Progress) -> Floats:
        """A changed clip's frames, without collisions from a key on, but for those that other limbs always had."""
        busy, limbs, stop = [f"arm.{side}" for side in self.sides], clip.limbs, len(clip.frames)
        theirs = [fault.touch(limbs, clip.keys_in(0.15)) for fault in self._own_faults(progress)]

        def is_ours(fault: Fault) -> bool:
            if limbs[fault.joint] in busy or (fault.other >= 0 and limbs[fault.other] in busy):
                return True
            contact = (np.array([value]) for value in (fault.key + since, fault.joint, fault.obstacle, fault.other))
            columns = list(contact)
            return fault.key + since <= self.last and not any(touch.covers(*columns)[0] for touch in theirs)

        allowed: Collection[str] = ("arm.L", "arm.R", "spine", "head")
        frames, left = Mender(clip.after(since), seed, progress, allowed, (False, stop > self.last + 1), is_ours).run()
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
