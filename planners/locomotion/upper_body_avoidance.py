"""Move the spine and the arms out of the way of obstacles that the bounding volume let pass.

This is the second stage of Pettré, Laumond and Siméon (2003). Each run of keys on which a chain touches something is
given the slightest change that frees it, which is eased in before and out after. The changes are ones that people make.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints, index_runs
from ..body.bones import with_descendants
from ..body.collision import Proximities
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry import rotations
from ..motion.moved_scenery import MovedScenery
from ..motion.timing import minimum_jerk
from ..motion.verify import SELF_OVERLAP
from ..progress import Progress
from .gait import Gait
from .upper_body import AvoidanceOffsets

DUCK_DEPTHS = np.linspace(0, 1, 13)[1:]  # shares of a full duck, tried in turn (tuned)
# Rows for `AvoidanceOffsets.arms`, tried in turn (tuned).
ARM_CHANGES = np.array(
    [  # degrees forward, outward, inward and of the elbow, and the share of the swing that is given up
        (0, 0, 0, 0, 0.5),
        (0, -2, 0, 0, 1),
        (4, -4, 4, 22, 0.8),
        (-10, -3, 0, 22, 1),  # behind the hip
        (-5, -5, 8, 55, 0.9),  # the forearm raised
        (12, -6, 24, 30, 1),  # in front of the thigh
        (0, -7, 24, 72, 1),
        (-22, -6, 0, 20, 1),
        (14, -8, 38, 62, 1),  # across the belly
        (-8, -5, 5, 105, 1),
        (14, -8, 26, 108, 1),  # up against the chest
        (0, 14, -6, 6, 0.6),  # out, over something low
        (30, -12, 40, 85, 1),
    ]
)
HEAD_CLEARANCE = 0.03  # metres in an adult between the scenery and the head or trunk (tuned)
ARM_CLEARANCE = 0.02  # metres in an adult between the scenery and an arm (tuned)
SELF_CLEARANCE = 0.016  # metres in an adult between a limb and the rest of the body (tuned)
KEY_TRAVEL = 0.03  # metres in an adult that a hand may come nearer to something between two keys (tuned)
TOLERATED_SHORTFALL = 0.3  # share of the wanted clearance that may be missing (tuned)
DUCK_TIME = 0.65  # seconds in an adult in which a duck eases in or out (tuned)
TUCK_TIME = 0.45  # seconds in an adult in which an arm's change eases in or out (tuned)
HOLD_TIME = 0.6  # seconds in an adult for which an arm stays out before and after it would touch the body (tuned)
MAX_SPREAD_PER_ROUND = 12.0  # degrees by which a limb moves outward in one round (tuned)
MAX_KNEE_SPREAD = 16.0  # degrees in all (tuned)
MAX_SPREAD_ROUNDS = 8  # rounds; only a cartoon's belly needs more than a few (tuned)
STOUT_ARM_SPREAD = 12.0  # degrees of usual spread that mark a stout body; ordinary ones need under 10 (tuned)
KNEE_LEVER = 0.3  # metres in an adult by which two bent knees part for each radian (tuned)


def avoid_obstacles(gait: Gait, space: BodySpace, progress: Progress, moved: MovedScenery | None = None) -> Floats:
    """Return the gait's (keys, joints, 3, 4) poses, with as few collisions above the legs as the offsets can leave.

    The arms also avoid anything that is `moved` meanwhile.
    """
    skeleton = space.body.skeleton
    avoidance = AvoidanceOffsets.none(gait.keys)
    joints = np.arange(len(skeleton.names))
    trunk = np.isin(joints, [j for part in ("spine", "neck", "head", "clavicle") for j in skeleton.named(part)])
    arms = [with_descendants(joints == skeleton.index[f"upper_arm.{side}"], skeleton.parents) for side in SIDES]
    frames = gait.poses(avoidance)
    trunk_chain = _Chain(gait, space.checking_only(trunk), avoidance, avoidance.duck, HEAD_CLEARANCE, DUCK_TIME, False)
    trunk_chain.avoid(frames, DUCK_DEPTHS, progress)
    frames = _avoid_self_collisions(gait, space, avoidance, frames, arms, progress)
    if (usual := np.median(avoidance.arms[..., 1], axis=0)).max() > STOUT_ARM_SPREAD:
        # A stout body stands with its arms out already, so easing in as much again would throw them up.
        avoidance.arms[..., 1] = usual
        frames = _avoid_self_collisions(gait, space, avoidance, gait.poses(avoidance), arms, progress)
    for index, arm in enumerate(arms):
        chain = _Chain(
            gait, space.checking_only(arm), avoidance, avoidance.arms[:, index], ARM_CLEARANCE, TUCK_TIME, True, moved
        )
        chain.avoid(frames, ARM_CHANGES, progress)
    return frames


def _avoid_self_collisions(
    gait: Gait, space: BodySpace, avoidance: AvoidanceOffsets, frames: Floats, arms: list[Bools], progress: Progress
) -> Floats:
    """Add to `avoidance` until the arms clear the body and the knees clear each other, and return the new poses.

    As a person's would, the limbs stay out for a while instead of following each step.
    """
    alone = replace(space, allowed_contacts=space.allowed_contacts._replace(unchecked=np.ones_like(arms[0])))
    spheres, links, _ = space.body.spheres
    skeleton = space.body.skeleton
    pelvis = gait.pelvis
    span = 1 + 2 * round(HOLD_TIME * gait.walker.time_scale / gait.interval)
    starting = minimum_jerk(pelvis.times / (0.25 * gait.walker.time_scale))[:, None]
    shoulders = [skeleton.index[f"upper_arm.{side}"] for side in SIDES]
    chains = np.where(arms[0], 0, np.where(arms[1], 1, 2))
    for _ in range(MAX_SPREAD_ROUNDS):
        progress.tick()
        contacts = alone.proximities(frames[:, None], 0.0, SELF_CLEARANCE)
        more = np.zeros((gait.keys, 3))
        # What touches at the start, as a stout body's arms do, need not come free.
        joints = links[contacts.node, 0]
        own = chains[links[contacts.node, 0]]
        missing = (
            np.where(
                (contacts.required_gap > 0) & (own < 2),
                SELF_CLEARANCE * space.size,
                np.minimum(contacts.required_gap, 0.7 * SELF_CLEARANCE * space.size),
            )
            - contacts.gap
        )
        centres = rotations.transform(frames[contacts.pose, joints], spheres[contacts.node, :3])
        lever_arms = rotations.length(centres - frames[contacts.pose, np.take(shoulders, own, mode="clip"), :, 3])
        degrees = 1.2 * np.degrees(missing / np.where(own < 2, lever_arms, KNEE_LEVER * space.size))
        # A forearm that may touch the body has no clearance to lose, and verification allows it little more.
        is_sunk = (contacts.required_gap < 0) & (own < 2) & ~np.isin(joints, shoulders)
        tolerated = np.where(is_sunk, 0.8 * SELF_OVERLAP, 0.5 * SELF_CLEARANCE) * space.size
        counts = (missing > tolerated) & ((own < 2) | np.isin(joints, skeleton.named("shin")))
        # Moving an arm outward would bring it nearer to a very large head.
        counts &= links[contacts.other, 0] != skeleton.index["head"]
        np.maximum.at(more, (contacts.pose[counts], own[counts]), np.minimum(degrees[counts], MAX_SPREAD_PER_ROUND))
        if not (more * (starting == 1)).any():
            break
        more = pelvis.smoothed(maximum_filter1d(more, span, axis=0), HOLD_TIME / 3) * starting
        avoidance.arms[..., 1] += more[:, :2]
        avoidance.knees[:] = np.minimum(avoidance.knees + more[:, 2], MAX_KNEE_SPREAD)
        frames = gait.poses(avoidance)
    return frames


@dataclass(frozen=True, eq=False)
class _Chain:
    """The trunk or one arm, as a part of the body that is moved out of the way by itself."""

    gait: Gait
    space: BodySpace  # a space in which only this chain collides
    avoidance: AvoidanceOffsets
    signal: Floats  # this chain's view into `avoidance`, which is changed in place
    clearance: float  # metres in an adult that the chain should keep from the scenery
    ease_time: float  # seconds in an adult
    checks_self: bool  # whether a change must also be checked against the body
    moved: MovedScenery | None = None

    @property
    def ease_keys(self) -> int:
        """The number of keys over which a change eases in or out."""
        return max(round(self.ease_time * self.gait.walker.time_scale / self.gait.interval), 1)

    def avoid(self, frames: Floats, changes: Floats, progress: Progress) -> None:
        """Apply the first of `changes` that clears the scenery, or else the best, wherever the chain is too near.

        Both `frames` and the chain's signal are changed in place.
        """
        near = np.unique(
            self._contacts(frames[:, None], np.arange(len(frames)), self.clearance + KEY_TRAVEL, False).pose
        )
        keys: Ints = near[self._shortfall(frames, 0, near, False) > TOLERATED_SHORTFALL]
        for run in index_runs(keys, 2 * self.ease_keys):
            around = np.arange(max(run[0] - 2 * self.ease_keys, 0), min(run[-1] + 2 * self.ease_keys + 1, len(frames)))
            before = self.signal[around].copy()
            options = [(self._violation(frames[around], around[0], run), before)]
            for change in changes:
                progress.tick()
                options.append(self._try(around, run, before, change, min(violation for violation, _ in options)))
                if options[-1][0] == 0:
                    break
            self.signal[around] = min(options, key=lambda option: option[0])[1]
            frames[around] = self.gait.poses(self.avoidance, around)

    def _try(self, around: Ints, run: Ints, before: Floats, change: Floats, to_beat: float) -> tuple[float, Floats]:
        """Return the violation that one change leaves, and the signal with that change on the keys `around`.

        If the chain collides while the change eases in or out, the change is held for longer.
        """
        low = run[0]
        high = run[-1]
        easing = self.ease_keys
        for _ in range(3):
            weights = minimum_jerk(1 + np.minimum(around - low, high - around) / easing) * minimum_jerk(around / easing)
            self.signal[around] = before + np.multiply.outer(weights, change)
            frames = self.gait.poses(self.avoidance, around)
            if (violation := self._violation(frames, around[0], run)) >= to_beat:
                break
            shortfall = self._shortfall(frames, around[0], around, self.checks_self)
            hit = around[shortfall > TOLERATED_SHORTFALL]
            violation = max(float(shortfall.max()) - TOLERATED_SHORTFALL, 0)
            if not len(hit) or (low <= hit[0] and hit[-1] <= high):
                break
            low = max(min(low, hit[0] - 2), run[0] - easing)
            high = min(max(high, hit[-1] + 2), run[-1] + easing)
        return violation, self.signal[around].copy()

    def _violation(self, frames: Floats, first: int, keys: Ints) -> float:
        """Return the worst shortfall on some keys beyond what is tolerated. Zero means that the chain is clear."""
        return max(float(self._shortfall(frames, first, keys, self.checks_self).max()) - TOLERATED_SHORTFALL, 0)

    def _shortfall(self, frames: Floats, first: int, keys: Ints, with_self: bool) -> Floats:
        """Return the share of the wanted clearance that is missing on and just around each of some keys.

        The poses are those from the key `first` on.
        """
        own = frames[keys - first, None]
        neighbours = frames[np.clip(keys[:, None] - first + (-1, 0, 1), 0, len(frames) - 1)]
        shortfall = np.zeros(len(keys))
        contacts = self._contacts(own + (neighbours - own) / 3, keys, self.clearance, with_self)
        missing = (contacts.required_gap - contacts.gap) / (self.clearance * self.space.size)
        np.maximum.at(shortfall, contacts.pose, np.where(contacts.is_self, 4 * missing, missing))
        return shortfall

    def _contacts(self, frames: Floats, keys: Ints, margin: float, with_self: bool) -> Proximities:
        """Return the chain's proximities to the scenery on some keys, and if `with_self` its overlaps with the body."""
        found = self.space.proximities(frames, margin, 0.0 if with_self else -0.5)
        if self.moved is None:
            return found
        seen = rotations.compose(self.moved.undoing[keys, None, None], frames)
        return Proximities(
            *map(np.concatenate, zip(found, self._among_moved.proximities(seen, margin, -0.5), strict=True))
        )

    @cached_property
    def _among_moved(self) -> BodySpace:
        assert self.moved is not None
        return self.moved.space_for(self.space)
