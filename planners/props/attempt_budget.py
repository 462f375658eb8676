"""Limit the work that goes into failed attempts on one prop, so that a refusal comes soon."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import FINAL, PlanError
from ..progress import Progress

# A tick is about 3 ms of work. These were tuned on benchmarks/shelves.py and benchmarks/refusals.py.
MOST_TICKS = 1250  # of failed attempts, over all stances and grips
STANCE = 120  # what it counts for to have walked to a stance in vain. A walk's own ticks depend on what is cached
NO_GRIP = 250  # and to have closed the fingers on every offer in vain


class _Meter(Progress):
    """Count the ticks of some work, and pass them on."""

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
    """The failures of one request so far. It counts ticks and not seconds, so the same request ends the same way."""

    most: int = MOST_TICKS
    ticks: int = 0
    refusals: list[PlanError] = field(default_factory=list)

    @property
    def is_spent(self) -> bool:
        return self.ticks > self.most

    @contextmanager
    def attempt(self, progress: Progress) -> Iterator[Progress]:
        """Give an attempt its progress. If it is refused, and not for good, note that and go on."""
        meter = _Meter(progress)
        try:
            yield meter
        except PlanError as refusal:
            if refusal.status in FINAL:
                raise
            self.ticks += meter.ticks
            self.refusals.append(refusal)
