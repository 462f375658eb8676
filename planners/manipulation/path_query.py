"""The problem that one path search solves, with what each planner needs to know about it."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from ..body import sampling
from ..body.arm_ik import SWIVELS
from ..body.coordinates import ARM, HEAD, TRUNK, indices
from ..body.roles import SIDES
from ..body.sampling import HandGoal
from ..body.space import BodySpace
from ..geometry import queries
from ..geometry.world import Scenery
from ..search.space import Space
from .focused_space import FocusedSpace

# The coordinate indices of each arm, the trunk and the head.
LIMBS = (*(indices(ARM, side) for side in SIDES), indices(TRUNK), indices(HEAD))
# Rays from a hand that measure its clearance, in metres in an adult (tuned).
PROBE_RAYS = 0.3 * np.vstack([np.eye(3), -np.eye(3)])
PROBE_WEIGHT = 0.5  # the weight of that clearance in the attractors' task metric (tuned)
PROBE_SHARES = np.array([[0], [0.5], [1]])  # the shares of the direct motion at which the rays are cast


@dataclass(frozen=True, eq=False)
class PathQuery:
    """A request for a path in a body's space, from its start to any of some goal postures."""

    space: BodySpace
    scenery: Scenery
    goals: Floats  # (n, coordinates)
    busy: Collection[str]  # the sides whose arms move
    origin: Floats | None = field(default=None, kw_only=True)  # a posture to start from in place of the space's start

    @property
    def start(self) -> Floats:
        """The posture at which the path begins."""
        return self.space.start if self.origin is None else self.origin

    @property
    def end_effectors(self) -> list[int]:
        """The joints whose traces show what the search did."""
        return [self.space.body.skeleton.fingertip(side) for side in self.busy]

    def focused(self) -> Space:
        """Return the space to search in, which samples where this path is likely to lie."""
        return FocusedSpace(self.space, self.goals, self.busy)

    def surroundings(self) -> Floats:
        """Return the clearance round the busy hands at the start, half way and at the first goal.

        The attractors compare tasks by this.
        """
        space = self.space
        skeleton = self.space.body.skeleton
        frames = space.frames(space.start + PROBE_SHARES * (self.goals[0] - space.start))
        hands = frames[..., 3][:, [skeleton.fingertip(side) for side in SIDES], None]
        clearance = queries.first_crossing(space.tree, hands, hands + space.size * PROBE_RAYS @ space.stance.heading.T)
        weights = np.array([[PROBE_WEIGHT / space.size * (side in self.busy)] for side in SIDES])
        return (clearance.distance.reshape(len(PROBE_SHARES), len(SIDES), -1) * weights).reshape(len(PROBE_SHARES), -1)

    def last_link(self, nodes: Floats) -> Floats:
        """Return roadmap nodes with the busy hands moved by IK to where the first goal has them.

        This is the last link of Kallmann and others (2003). Each node keeps its own trunk.
        """
        body = self.space.body
        frames = self.space.frames(self.goals[0])
        hands = {
            side: HandGoal(body.fingertip(frames, side), frames[body.skeleton.index[f"hand.{side}"], :, :3])
            for side in self.busy
        }
        return sampling.with_arms_solved(
            self.space, nodes, hands, np.resize(SWIVELS[:2], len(nodes)), sampling.REACHING_WRIST
        )
