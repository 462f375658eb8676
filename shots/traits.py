"""What all skills have in common: the options of any motion, and the traits in which skills differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, ClassVar

from ..planners.body.style import Style
from .declaration import Option, Options
from .option_types import Thing
from .options import ARRIVE, EXCLUDE, FRAME, LENGTH, LOCKED, NAME, OBSTACLES, PLANNER, SEED, STYLE, TRAVEL


class Performer(Enum):
    """Whose list of steps may have a skill."""

    CHARACTER = auto()
    OBJECT = auto()
    EITHER = auto()


class TakeOver(Enum):
    """How soon a step may take over from the step before it."""

    NEVER = auto()  # it always follows, even if its Start is set earlier
    AT_REST = auto()
    EARLY = auto()  # after the last footfall, or once the hand is free
    IN_STRIDE = auto()  # also from a walk that is under way, whose goal it then passes without stopping


class Button(Enum):
    """The button that a skill has at the top of the sidebar."""

    NONE = auto()
    SMALL = auto()
    LARGE = auto()


DECLARED: dict[str, type["Skill"]] = {}
"""The skills by their kinds. Each adds itself as it is declared."""


@dataclass(frozen=True, kw_only=True)
class AmongObstacles(Options):
    """A request that takes the scene's obstacles into account."""

    obstacles: Thing | None = OBSTACLES.optional()
    exclude: Iterable[Thing] = EXCLUDE.optional()


@dataclass(frozen=True, kw_only=True)
class Skill(AmongObstacles):
    """A request for a new motion, which can also be a step of the shot. Its class attributes are its traits."""

    # In the sidebar.
    button: ClassVar[Button] = Button.SMALL
    icon: ClassVar[str] = "NONE"
    panel: ClassVar[tuple[str, ...]] = ()  # the sidebar's settings that a closed panel of its own shows
    verb: ClassVar[str] = ""  # what comes before its subject's name in the list, if not its title

    # In a shot.
    performer: ClassVar[Performer] = Performer.CHARACTER
    takes_over: ClassVar[TakeOver] = TakeOver.AT_REST
    may_be_delayed: ClassVar[bool] = True  # it may wait first, so that its last pose is not hit
    arrives_at_its_end: ClassVar[bool] = False  # `arrive` is its last frame, so no step may cut in before that
    watches_its_target: ClassVar[bool] = False  # so it is planned after a character that is its target
    sits_on_its_target: ClassVar[bool] = False  # so it waits for a character that moves its target as a chair
    moves_its_target: ClassVar[bool] = False  # as a door, so it waits for a character that does so first
    takes_a_prop: ClassVar[bool] = False
    leaves_a_prop: ClassVar[bool] = False
    leads_a_team: ClassVar[bool] = False  # it keys its `partners` too
    joins_a_team: ClassVar[bool] = False  # it is keyed by the step of its `character`
    awaits_a_step: ClassVar[bool] = False
    plays_own_keys: ClassVar[bool] = False
    is_only_a_step: ClassVar[bool] = False  # the shot carries it out, so it has no function, operator or module

    frame: int | None = FRAME.optional()
    seed: int = SEED.optional()
    passing: tuple[float, ...] | None = None  # set by the shot: the goal of the walk that it takes over in mid-stride
    # Set by the shot if it has a `length`: gives the frames of a plan on which the next step could take over.
    handover: Callable[[Any], range] | None = None
    # These are set in fitting the motion to its `length`.
    tempo: float = 1.0  # the factor on its pace
    is_arrival_fitted: bool = False  # its `arrive` is not the user's

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            DECLARED[cls.kind] = cls

    @classmethod
    @cache
    def step_options(cls) -> tuple[Option, ...]:
        """Return the options that a step of this skill has."""
        return *(option.in_a_step or option for option in cls.declared() if option.in_steps), NAME, LOCKED

    @classmethod
    def has_a_length(cls) -> bool:
        """Tell whether its `seconds` are the length that it is fitted to, and not a time of its own as in Look At."""
        return LENGTH in cls.declared()

    @property
    def length(self) -> float | None:
        """The seconds that it is to be fitted to, if any."""
        return self.get(LENGTH) if self.has_a_length() else None

    @classmethod
    def suits_objects(cls) -> bool:
        """Tell whether the list of an object that is moved may have this skill."""
        return cls.performer is not Performer.CHARACTER


@dataclass(frozen=True, kw_only=True)
class SkillThatWalks(Skill):
    """A skill in which the character may take steps."""

    takes_over = TakeOver.IN_STRIDE

    seconds: float | None = LENGTH.optional()
    arrive: int | None = ARRIVE.optional()
    style: str | Style = STYLE.optional()
    travel: str = TRAVEL.optional()
    planner: str = PLANNER.optional()
