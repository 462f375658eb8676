"""Changes to several objects that stand or fall together."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Transaction:
    rollback: ExitStack
    """What undoes each change so far."""
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """What cannot be undone, such as removing an action, and so waits for success."""


@contextmanager
def transaction(within: Transaction | None = None) -> Iterator[Transaction]:
    """A new one, or else just a part of one that is under way."""
    if within:
        yield within
        return
    with ExitStack() as rollback:
        yield (own := Transaction(rollback))
        rollback.pop_all()
    for step in own.afterwards:
        step()
