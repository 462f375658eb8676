"""State what a walk is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..arrays import Floats
from ..body.style import Style
from .destinations import Destination
from .given_footprints import GivenFootprints


@dataclass(frozen=True, eq=False)
class WalkQuery:
    """A request for a walk: where to go or on which footprints, and in what manner."""

    goal: Destination | GivenFootprints
    via: Sequence[tuple[Floats, str]] = ()  # points to pass, each with a name if it must not be skipped
    speed: float | None = None  # m/s, or None for the walker's own
    keys: int | None = None  # the key on which the walk must end, if that is given
    style: Style = field(default_factory=Style)
    seed: int = 0
    bends_toes: bool = True  # whether the toes bend as the foot rolls
