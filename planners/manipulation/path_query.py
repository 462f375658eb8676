"""The problem that one search solves, with what each planner wants to know about it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ..arrays import Floats, Ints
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

LIMBS = (*(indices(ARM, side) for side in SIDES), indices(TRUNK), indices(HEAD))
FEELERS = 0.3 * np.vstack([np.eye(3), -np.eye(3)])  # from a hand, in an adult's metres
FEELING = 0.5  # the weight of those in the task metric
MOMENTS = np.array([[0], [0.5], [1]])  # of the direct motion, at which the hands feel about


@dataclass(frozen=True, eq=False)
class PathQuery:
    """From a space's start to any of some goals."""

    space: BodySpace
    scenery: Scenery
    goals: Floats
    busy: Collection[str]  # the sides whose arms move
    origin: Floats | None = field(default=None, kw_only=True)  # in place of the space's start

    is_planted: ClassVar[bool] = True
    """It is in the usual space, to which stored roadmaps and attractors belong."""

    @property
    def start(self) -> Floats:
        return self.space.start if self.origin is None else self.origin

    @property
    def groups(self) -> Sequence[Ints]:
        """Coordinates that are worth shortening by themselves."""
        return LIMBS

    @property
    def leaders(self) -> list[int]:
        """The joints whose paths show what the search did."""
        return [self.space.body.skeleton.fingertip(side) for side in self.busy]

    def focused(self) -> Space:
        return FocusedSpace(self.space, self.goals, self.busy)

    def surroundings(self) -> Floats:
        """For the task metric: the room round the busy hands at the start, half way and at the first goal."""
        space, skeleton = self.space, self.space.body.skeleton
        frames = space.frames(space.start + MOMENTS * (self.goals[0] - space.start))
        hands = frames[..., 3][:, [skeleton.fingertip(side) for side in SIDES], None]
        room = queries.first_crossing(space.tree, hands, hands + space.size * FEELERS @ space.stance.heading.T)
        weights = np.array([[FEELING / space.size * (side in self.busy)] for side in SIDES])
        return (room.distance.reshape(len(MOMENTS), len(SIDES), -1) * weights).reshape(len(MOMENTS), -1)

    def by_ik(self, nodes: Floats) -> Floats:
        """Kallmann's last link: each node's trunk, with the busy hands brought to where the first goal has them."""
        body, frames = self.space.body, self.space.frames(self.goals[0])
        hands = {
            side: HandGoal(body.fingertip(frames, side), frames[body.skeleton.index[f"hand.{side}"], :, :3])
            for side in self.busy
        }
        return sampling.arms_to(self.space, nodes, hands, np.resize(SWIVELS[:2], len(nodes)), sampling.EASY_WRIST)
