"""The error with which a request is refused, and the exception with which one is cancelled."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

Status = Literal[
    "bad_input",
    "unsupported_rig",
    "start_blocked",
    "goal_blocked",
    "out_of_reach",
    "no_route",
    "out_of_budget",
    "cancelled",
]
FINAL = ("bad_input", "unsupported_rig")  # the statuses after which another attempt, path or start would not help


class PlanError(Exception):
    """A request that cannot be met. Nothing has been changed.

    `status` is the kind of refusal, for programs. The message names the cause and what to try, for people.
    `where` is the point at which it went wrong, if there is one.
    """

    def __init__(self, status: Status, message: str, where: Iterable[float] | None = None) -> None:
        super().__init__(message)
        self.status: Status = status
        self.where = None if where is None else tuple(float(value) for value in where)

    def __reduce__(self) -> tuple[type["PlanError"], tuple[object, ...]]:
        return PlanError, (self.status, str(self), self.where)


class Infeasible(PlanError):
    """A refusal that no other stance, grip or seed would get past."""


class MustStandUp(PlanError):
    """A refusal because the character sits or lies, and the request needs it on its feet."""


class Cancelled(BaseException):
    """The user has stopped the work.

    Like `KeyboardInterrupt` it is no `Exception`, so it passes every handler that tries again after a refusal.
    """


@contextmanager
def unless_refused() -> Iterator[None]:
    """Suppress a `PlanError` that another attempt may avoid. One whose status is in `FINAL` is still raised."""
    try:
        yield
    except PlanError as refusal:
        if refusal.status in FINAL:
            raise
