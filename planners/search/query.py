"""What every planner is asked, and what it gives back."""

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

BATCH = 32  # samples are drawn and embedded together, which is much cheaper per sample

Seed = int | np.random.Generator


@dataclass(frozen=True)
class SearchSettings:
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
    """Configurations joined by valid straight lines."""

    waypoints: Floats  # (n, dimensions), from the start to a goal
    goal: int  # which of the goals it ends at
    samples: int  # how many the search drew
    _trees: tuple[SearchTree, ...] = field(default=(), repr=False)

    @property
    def explored(self) -> Floats:
        """(edges, 2, dimensions): the trees that the search grew. A lazy planner has not checked all of them."""
        return np.concatenate([np.empty((0, 2, self.waypoints.shape[1])), *(tree.edges() for tree in self._trees)])


@dataclass(frozen=True, eq=False)
class SearchQuery:
    """A planner's arguments, checked."""

    space: Space
    start: Floats
    goals: Floats  # only the valid ones
    numbers: list[int]  # of those goals, among all that were given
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
        start, goals = np.asarray(start, float), np.atleast_2d(np.asarray(goals, float))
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
        """The straight line to the first goal that it reaches."""
        for number, goal in zip(self.numbers, self.goals, strict=True):
            if is_free(self.space, self.start, goal):
                return Path(np.array([self.start, goal]), number, 0)
        return None

    def samples(self) -> Iterator[tuple[Floats, Floats]]:
        """Configurations from the space's sampler, each with its point, until the budget is spent."""
        for drawn in range(0, self.settings.samples, BATCH):
            self.progress.tick()
            batch = self.space.sample(self.rng, min(BATCH, self.settings.samples - drawn))
            yield from zip(batch, self.space.embed(batch), strict=True)

    def out_of_budget(self) -> PlanError:
        return PlanError("out_of_budget", f"No path was found with {self.settings.samples} samples.")
