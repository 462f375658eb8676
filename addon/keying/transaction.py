"""Make several changes to Blender's data so that either all of them happen or none does."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Transaction:
    """The changes of one write that is under way, with the means to undo them."""

    rollback: ExitStack
    """The callbacks that undo the changes made so far. Whoever makes a change adds one."""
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """The changes that cannot be undone, such as removing an action. They are made once all else has succeeded."""


@contextmanager
def transaction(within: Transaction | None = None) -> Iterator[Transaction]:
    """Begin a transaction that any exception rolls back, or join the one that is given as `within`."""
    if within:
        yield within
        return
    with ExitStack() as rollback:
        yield (own := Transaction(rollback))
        rollback.pop_all()
    for step in own.afterwards:
        step()
