"""What is left wrong in a crowd or a flock."""

from dataclasses import dataclass

from ..arrays import Floats


@dataclass(frozen=True, eq=False)
class CrowdFault:
    """One person is in another body, or is stuck if there is no other. Times are seconds from the first frame."""

    person: int
    other: int | None
    first: float
    last: float
    worst: float
    depth: float  # metres
    where: Floats
    joint: int = 0  # of the person, that has it worst
