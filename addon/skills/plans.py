"""A plan is what a request has worked out and verified, before anything has been written. Committing it keys it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeAlias

from bpy.types import Object

from ...planners.errors import PlanError
from .. import jobs
from ..keying.backup import restored_on_failure
from ..results import Take

Fallback: TypeAlias = Callable[[PlanError], jobs.Request["Plan"]]
"""Plans the same request in another way after a refusal, or raises that again if no other way would help."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan(ABC):
    """A verified motion that has touched nothing. It holds for as long as the scene stays as it was captured."""

    start: int
    end: int
    messages: tuple[str, ...] = ()
    then: Callable[[Take], jobs.Request["Plan"]] | None = None
    """Plans a further stage, which starts from this one's keys as Blender plays them, once they are written."""
    fallback: Fallback | None = None
    """For when the rig does not play the keys as they were planned, or a further stage is refused."""

    @property
    @abstractmethod
    def performers(self) -> list[Object]:
        """The characters or the object that it is for."""

    @abstractmethod
    def write(self) -> Take:
        """Key this stage. If Blender does not play it as it was planned, nothing is changed and it is refused."""

    def insisting(self) -> "Plan":
        """Return the plan for a last try, in which constraints are keyed off if a rig's controls make it collide."""
        return self


def commit(plan: Plan, is_later_stage: bool = False) -> jobs.Request[Take]:
    """Write a plan with all its stages, or else leave everything as it was.

    The first stage's backup covers a later one, which needs one of its own only for its fallback to start from.
    """
    needs_backup = plan.then and (plan.fallback or not is_later_stage)
    try:
        with restored_on_failure(plan.performers) if needs_backup else nullcontext():
            take = plan.write()
            if plan.then:
                take = _joined(take, (yield from commit((yield from plan.then(take)), is_later_stage=True)))
    except PlanError as refusal:
        if plan.fallback is None:
            raise
        return (yield from commit((yield from plan.fallback(refusal))))
    return take


def with_fallback(first: jobs.Request[Plan], fallback: Fallback) -> jobs.Request[Plan]:
    """Return the first plan, with a fallback for when it is committed. If it is refused now, fall back at once."""
    try:
        return replace((yield from first), fallback=fallback)
    except PlanError as refusal:
        return (yield from fallback(refusal))


def _joined(first: Take, second: Take) -> Take:
    messages = tuple(dict.fromkeys([*first.messages, *second.messages]))
    steps = *(step for step in first.steps if step.frame is None or step.frame <= second.frame_start), *second.steps
    actions = first.actions | second.actions
    return replace(second, frame_start=first.frame_start, steps=steps, messages=messages, actions=actions)
