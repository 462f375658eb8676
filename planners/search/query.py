"""The arguments that all planners share, and the path that they return."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import PlanError
from ..progress import Progress
from .space import Space, is_free
from .tree import SearchTree

BATCH = 32  # samples that are drawn and embedded together, which is much cheaper for each (tuned)

Seed = int | np.random.Generator


@dataclass(frozen=True)
class SearchSettings:
    """The settings that every sampling planner takes."""

    step: float = 0.5
    """The longest extension toward a sample, in the space's metric. Lower it for narrow passages."""
    samples: int = 5000
    """The budget. It counts work and not seconds, so a seed always gives the same answer."""
    goal_bias: float = 0.1
    """The share of `rrt`'s rounds in which it heads for a goal."""

    def __post_init__(self) -> None:
        if not (0 < self.step < math.inf and isinstance(self.samples, Integral) and self.samples >= 0):
            raise PlanError("bad_input", f"`step` must be positive and `samples` a count, unlike those of {self}.")
        if not 0 < self.goal_bias <= 1:
            raise PlanError("bad_input", f"`goal_bias` must be above 0 and at most 1, not {self.goal_bias!r}.")


@dataclass(frozen=True, eq=False)
class Path:
    """A planner's result: configurations that are joined by valid straight lines."""

    waypoints: Floats  # (n, dimensions), from the start to a goal
    goal: int  # the index of the goal at which it ends
    samples: int  # how many the search drew
    _trees: tuple[SearchTree, ...] = field(default=(), repr=False)

    @property
    def explored(self) -> Floats:
        """Return the (edges, 2, dimensions) edges that the search grew. A lazy planner has not checked them all."""
        return np.concatenate([np.empty((0, 2, self.waypoints.shape[1])), *(tree.edges() for tree in self._trees)])


@dataclass(frozen=True, eq=False)
class SearchQuery:
    """The validated arguments of one call to a planner."""

    space: Space
    start: Floats
    goals: Floats  # (n, dimensions): only the valid ones
    numbers: list[int]  # the index of each of those among all the goals that were given
    rng: np.random.Generator
    settings: SearchSettings
    progress: Progress

    @classmethod
    def of(
        cls,
        space: Space,
        start: ArrayLike,
        goals: ArrayLike,
        seed: Seed,
        settings: SearchSettings | None,
        progress: Progress | None,
    ) -> "SearchQuery":
        """Validate a planner's arguments and fill in the defaults. Raises `PlanError` for a bad start or goals."""
        start = np.asarray(start, float)
        goals = np.atleast_2d(np.asarray(goals, float))
        if start.ndim != 1 or goals.shape[1:] != start.shape:
            raise PlanError(
                "bad_input",
                f"The start must be a vector, and each goal one like it. They are {start.shape} and {goals.shape}.",
            )
        if not math.isfinite(start.sum() + goals.sum()):
            raise PlanError("bad_input", "The start and the goals must be finite numbers.")
        if not space.is_valid(start):
            raise PlanError("start_blocked", "The start configuration is not valid.")
        numbers = [i for i, goal in enumerate(goals) if space.is_valid(goal)]
        if not numbers:
            raise PlanError("goal_blocked", "No goal configuration is valid.")
        rng = np.random.default_rng(seed)
        return cls(space, start, goals[numbers], numbers, rng, settings or SearchSettings(), progress or Progress())

    def direct(self) -> Path | None:
        """Return the straight path to the first goal that has a free one, or None."""
        for number, goal in zip(self.numbers, self.goals, strict=True):
            if is_free(self.space, self.start, goal):
                return Path(np.array([self.start, goal]), number, 0)
        return None

    def samples(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield configurations from the space's sampler, each with its embedded point, until the budget ends."""
        for drawn in range(0, self.settings.samples, BATCH):
            self.progress.tick()
            batch = self.space.sample(self.rng, min(BATCH, self.settings.samples - drawn))
            yield from zip(batch, self.space.embed(batch), strict=True)

    def out_of_budget(self) -> PlanError:
        """Return the error to raise when the samples have run out."""
        return PlanError("out_of_budget", f"No path was found with {self.settings.samples} samples.")
