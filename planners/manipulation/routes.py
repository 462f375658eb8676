"""Find a way from the start to a goal posture: straight if possible, else by search."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import Arm
from ..body.coordinates import ARM, ARM_IK, HEAD, TRUNK, indices
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry import rotations
from ..progress import Progress
from ..search.connect import SearchSettings, rrt_connect
from ..search.shorten import shortcut

LIMBS = (*(indices(ARM, side) for side in SIDES), indices(TRUNK), indices(HEAD))
STEP = 0.3
ANYWHERE = 0.12  # the share of samples from the whole space, which keeps the search complete


@dataclass(frozen=True, eq=False)
class _Between:
    """A body's space, sampled where a reach is likely to pass: between its ends, with the hands drawn back."""

    space: BodySpace
    goals: Floats
    busy: Collection[str]

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        space = self.space
        goals, shares = self.goals[rng.integers(len(self.goals), size=count)], rng.random((count, 1))
        q = space.start + shares * (goals - space.start)
        q[:, indices(TRUNK)] += (
            rng.normal(0, 0.035 * space.size, (count, len(TRUNK))) / space.coordinates.levers[indices(TRUNK)]
        )
        q = space.coordinates.clamp(q)
        ends = np.where(shares < 0.5, space.start, goals)
        trunk_frames, end_frames = space.frames(q), space.frames(ends)
        for side in SIDES:
            moved = rng.random(count) < (0.9 if side in self.busy else 0.3)
            angles = self._drawn_back(rng, trunk_frames, end_frames, side)
            angles[:, 4:] = 0.5 * (angles[:, 4:] + q[:, indices(ARM_IK[4:], side)])
            q[np.ix_(moved, indices(ARM_IK, side))] = angles[moved] + rng.normal(0, 0.12, (moved.sum(), len(ARM_IK)))
        anywhere = int(ANYWHERE * count)
        q[rng.choice(count, anywhere, replace=False)] = space.sample(rng, anywhere)
        return space.coordinates.clamp(q)

    def _drawn_back(self, rng: np.random.Generator, trunks: Floats, ends: Floats, side: str) -> Floats:
        """Arm angles with the hand pulled along the forearm toward the shoulder, which is how it leaves a shelf."""
        space, count = self.space, len(trunks)
        elbow, hand = (ends[:, space.body.skeleton.index[f"{part}.{side}"]] for part in ("forearm", "hand"))
        arm = Arm.on(space.body.skeleton, space.stance.linkage, trunks, side)
        back = rng.uniform(0, 0.5, (count, 1)) * space.size
        wrist = (
            hand[..., 3]
            - back * rotations.unit(elbow[..., 2] + hand[..., 2])
            + 0.22 * back * rng.normal(size=(count, 3))
        )
        swivel = arm.swivel_of(elbow[..., 3], hand[..., 3]) * rng.random(count) + rng.normal(0.25, 0.3, count)
        return arm.solve(rotations.frame(hand[..., :3], wrist), swivel)

    def embed(self, configurations: Floats) -> Floats:
        return self.space.embed(configurations)

    def is_valid(self, q: Floats) -> bool:
        return self.space.is_valid(q)

    def free_share(self, start: Floats, end: Floats) -> float:
        return self.space.free_share(start, end)


def find_route(
    space: BodySpace,
    goals: Floats,
    busy: Collection[str],
    samples: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Waypoints from the start to one of the goals. Raises `PlanError` if the samples run out."""
    settings = SearchSettings(STEP, samples)
    path = rrt_connect(_Between(space, goals, busy), space.start, goals, seed=rng, settings=settings, progress=progress)
    if len(path.waypoints) == 2:
        return path.waypoints
    return shortcut(space, path.waypoints, groups=LIMBS, attempts=12, seed=rng, progress=progress)
