"""The record of a fault that is left in a planned crowd or flock."""

from dataclasses import dataclass

from ..arrays import Floats


@dataclass(frozen=True, eq=False)
class CrowdFault:
    """An agent's overlap with another body, or an agent that is stuck. Times are seconds from the first frame."""

    agent: int  # the agent's index
    other: int | None  # the index of what the agent overlaps, or None if it is stuck
    first: float  # the time at which the fault begins
    last: float  # the time at which it ends
    worst: float  # the time at which it is deepest
    depth: float  # of the overlap, in metres
    where: Floats  # (3,), in metres
    joint: int = 0  # the agent's joint that is deepest in the overlap
