"""Limit the work that goes into failed attempts on one prop, so that a refusal comes soon."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import FINAL, PlanError
from ..progress import Progress

# A tick is about 3 ms of work. These were tuned on benchmarks/shelves.py and benchmarks/refusals.py.
MOST_TICKS = 1250  # ticks of failed attempts, over all stances and grips
# Ticks that are charged for walking to a stance in vain; a walk's own ticks depend on what is cached.
STANCE_TICKS = 120
NO_GRIP_TICKS = 250  # ticks that are charged for closing the fingers on every candidate in vain


class _CountingProgress(Progress):
    """A progress that counts the ticks of some work, and passes them on to another."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress, self.ticks = progress, 0

    def enter(self, stage: str, share: float) -> None:
        self.progress.enter(stage, share)

    def tick(self) -> None:
        self.ticks += 1
        self.progress.tick()


@dataclass(eq=False)
class AttemptBudget:
    """The work that one request has spent on failed attempts, and their refusals.

    It counts ticks and not seconds, so the same request always ends the same way.
    """

    most: int = MOST_TICKS
    ticks: int = 0
    refusals: list[PlanError] = field(default_factory=list)

    @property
    def is_spent(self) -> bool:
        """Tell whether the failed attempts have used up the budget."""
        return self.ticks > self.most

    @contextmanager
    def attempt(self, progress: Progress) -> Iterator[Progress]:
        """Give one attempt the progress to use. If the attempt is refused, charge its ticks and keep the refusal.

        The refusal is swallowed, unless its status is one of `FINAL`.
        """
        meter = _CountingProgress(progress)
        try:
            yield meter
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            self.ticks += meter.ticks
            self.refusals.append(refusal)
