"""Describe what verification finds wrong with a motion, in the words of a message."""

from dataclasses import dataclass

from ..arrays import Floats


@dataclass(frozen=True, eq=False)
class Collision:
    """One place and time at which a body, or what it holds, penetrates something."""

    time: float  # seconds from the start of the motion
    joint: int
    part: str  # the part of the body, in words
    obstacle: str | None  # the obstacle's name, or None for the body itself
    depth: float  # metres
    where: Floats  # (3,), in the world

    @property
    def struck(self) -> str:
        """Return the words by which a message names what was hit."""
        return "the body" if self.obstacle is None else f"'{self.obstacle}'"

    @property
    def in_words(self) -> str:
        """Return a clause for a message, such as "the left hand would hit 'Table'"."""
        return f"the {self.part} would hit {self.struck}"
