"""The second stage: the spine and the arms get out of the way of what the bounding volume let pass.

After Pettré, Laumond and Siméon (2003), each run of keys on which a chain touches something is given the slightest
change that frees it, which is eased in before and out after. The changes are ones that people make.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Bools, Floats, Ints, index_runs
from ..between.detour import watching
from ..body.bones import with_descendants
from ..body.collision import Proximities
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry import rotations
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .gait import Gait
from .upper_body import AvoidanceOffsets

DUCKS = np.linspace(0, 1, 13)[1:]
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
# Metres in an adult.
HEADROOM, ARM_ROOM, SELF_ROOM = 0.03, 0.02, 0.016
STRIDE = 0.03  # that a hand may come nearer to something between two keys
ENOUGH = 0.3  # of the room, which may be lacking
DUCKING, TUCKING, HABIT = 0.65, 0.45, 0.6  # seconds in an adult to change, and for which an arm stays out
MOST_OUTWARD, MOST_APART = 12.0, 16.0  # degrees for an arm in one round, and for the knees in all
ROUNDS = 8  # only a cartoon's belly needs more than a few
STOUT = 12.0  # degrees by which such a body holds its arms out; ordinary builds need under 10
KNEE_LEVER = 0.3  # about how far two bent knees part for a radian


def react(gait: Gait, space: BodySpace, progress: Progress) -> Floats:
    """The gait's poses, with as few collisions above the legs as these changes can leave."""
    skeleton, reactions = space.body.skeleton, AvoidanceOffsets.none(gait.keys)
    joints = np.arange(len(skeleton.names))
    trunk = np.isin(joints, [j for part in ("spine", "neck", "head", "clavicle") for j in skeleton.named(part)])
    arms = [with_descendants(joints == skeleton.index[f"upper_arm.{side}"], skeleton.parents) for side in SIDES]
    frames = gait.poses(reactions)
    _Chain(gait, watching(space, trunk), reactions, reactions.duck, HEADROOM, DUCKING, False).free(
        frames, DUCKS, progress
    )
    frames = _off_the_body(gait, space, reactions, frames, arms, progress)
    if (usual := np.median(reactions.arms[..., 1], axis=0)).max() > STOUT:
        # Such a body stands with its arms out already, so easing in as much again would throw them up.
        reactions.arms[..., 1] = usual
        frames = _off_the_body(gait, space, reactions, gait.poses(reactions), arms, progress)
    for index, arm in enumerate(arms):
        chain = _Chain(gait, watching(space, arm), reactions, reactions.arms[:, index], ARM_ROOM, TUCKING, True)
        chain.free(frames, ARM_CHANGES, progress)
    return frames


def _off_the_body(
    gait: Gait, space: BodySpace, reactions: AvoidanceOffsets, frames: Floats, arms: list[Bools], progress: Progress
) -> Floats:
    """Hold the arms out and the knees apart as far as they need. Like a person's, they stay so for a while."""
    alone = replace(space, allowed_contacts=space.allowed_contacts._replace(planted=np.ones_like(arms[0])))
    (spheres, links, _), skeleton, carriage = space.body.spheres, space.body.skeleton, gait.carriage
    span = 1 + 2 * round(HABIT * gait.walker.tempo / gait.interval)
    starting = minimum_jerk(carriage.times / (0.25 * gait.walker.tempo))[:, None]
    shoulders = [skeleton.index[f"upper_arm.{side}"] for side in SIDES]
    chains = np.where(arms[0], 0, np.where(arms[1], 1, 2))
    for _ in range(ROUNDS):
        progress.tick()
        contacts, more = alone.contacts(frames[:, None], 0.0, SELF_ROOM), np.zeros((gait.keys, 3))
        # What touches at the start, as a stout body's arms do, need not come free.
        joints, own = links[contacts.node, 0], chains[links[contacts.node, 0]]
        short = (
            np.where(
                (contacts.ease > 0) & (own < 2),
                SELF_ROOM * space.size,
                np.minimum(contacts.ease, 0.7 * SELF_ROOM * space.size),
            )
            - contacts.gap
        )
        centres = rotations.place(frames[contacts.pose, joints], spheres[contacts.node, :3])
        levers = rotations.length(centres - frames[contacts.pose, np.take(shoulders, own, mode="clip"), :, 3])
        degrees = 1.2 * np.degrees(short / np.where(own < 2, levers, KNEE_LEVER * space.size))
        counts = (short > 0.5 * SELF_ROOM * space.size) & ((own < 2) | np.isin(joints, skeleton.named("shin")))
        counts &= links[contacts.other, 0] != skeleton.index["head"]  # further out is nearer to a huge one
        np.maximum.at(more, (contacts.pose[counts], own[counts]), np.minimum(degrees[counts], MOST_OUTWARD))
        if not (more * (starting == 1)).any():
            break
        more = carriage.smoothed(maximum_filter1d(more, span, axis=0), HABIT / 3) * starting
        reactions.arms[..., 1] += more[:, :2]
        reactions.knees[:] = np.minimum(reactions.knees + more[:, 2], MOST_APART)
        frames = gait.poses(reactions)
    return frames


@dataclass(frozen=True, eq=False)
class _Chain:
    """The trunk or an arm."""

    gait: Gait
    space: BodySpace  # in which only it collides
    reactions: AvoidanceOffsets
    signal: Floats  # its part of those, which is changed in place
    room: float
    seconds: float
    meets_the_body: bool

    @property
    def easing(self) -> int:
        return max(round(self.seconds * self.gait.walker.tempo / self.gait.interval), 1)

    def free(self, frames: Floats, changes: Floats, progress: Progress) -> None:
        """Change the frames in place, wherever it is too near to the scenery."""
        near = np.unique(self._contacts(frames[:, None], self.room + STRIDE, False).pose)
        keys: Ints = near[self._lack(frames, near, False) > ENOUGH]
        for run in index_runs(keys, 2 * self.easing):
            around = np.arange(max(run[0] - 2 * self.easing, 0), min(run[-1] + 2 * self.easing + 1, len(frames)))
            before = self.signal[around].copy()
            options = [(self._badness(frames[around], run - around[0]), before)]
            for change in changes:
                progress.tick()
                options.append(self._try(around, run, before, change, min(badness for badness, _ in options)))
                if options[-1][0] == 0:
                    break
            self.signal[around] = min(options, key=lambda option: option[0])[1]
            frames[around] = self.gait.poses(self.reactions, around)

    def _try(self, around: Ints, run: Ints, before: Floats, change: Floats, to_beat: float) -> tuple[float, Floats]:
        """How bad a change leaves things, and the signal with it. If it hits as it eases in, it must do so earlier."""
        low, high, easing = run[0], run[-1], self.easing
        for _ in range(3):
            weights = minimum_jerk(1 + np.minimum(around - low, high - around) / easing) * minimum_jerk(around / easing)
            self.signal[around] = before + np.multiply.outer(weights, change)
            frames = self.gait.poses(self.reactions, around)
            if (badness := self._badness(frames, run - around[0])) >= to_beat:
                break
            lack = self._lack(frames, np.arange(len(around)), self.meets_the_body)
            hit, badness = around[lack > ENOUGH], max(float(lack.max()) - ENOUGH, 0)
            if not len(hit) or (low <= hit[0] and hit[-1] <= high):
                break
            low, high = max(min(low, hit[0] - 2), run[0] - easing), min(max(high, hit[-1] + 2), run[-1] + easing)
        return badness, self.signal[around].copy()

    def _badness(self, frames: Floats, keys: Ints) -> float:
        return max(float(self._lack(frames, keys, self.meets_the_body).max()) - ENOUGH, 0)

    def _lack(self, frames: Floats, keys: Ints, of_itself: bool) -> Floats:
        """On and around some keys, the share of its room that it lacks. Sinking into the body counts too."""
        neighbours, lack = frames[np.clip(keys[:, None] + (-1, 0, 1), 0, len(frames) - 1)], np.zeros(len(keys))
        contacts = self._contacts(frames[keys, None] + (neighbours - frames[keys, None]) / 3, self.room, of_itself)
        short = (contacts.ease - contacts.gap) / (self.room * self.space.size)
        np.maximum.at(lack, contacts.pose, np.where(contacts.is_self, 4 * short, short))
        return lack

    def _contacts(self, frames: Floats, margin: float, of_itself: bool) -> Proximities:
        return self.space.contacts(frames, margin, 0.0 if of_itself else -0.5)
