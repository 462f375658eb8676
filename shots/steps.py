"""A step of a shot: a skill with the values of its options, in a form that can be stored and compared."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any, TypeAlias, TypeVar

from ..planners.body.style import Style
from ..planners.clips.choices import is_file
from . import values
from .declaration import Option
from .option_types import MOST_ROWS, MOST_STORED, TagSpan
from .skills import SKILLS
from .traits import Skill
from .values import bad

StoredPlace: TypeAlias = str | tuple[float, ...]
Class = TypeVar("Class", bound=type)

MOST_STEPS = MOST_ROWS  # in one character's list
MOST_CHARACTERS = 32  # in a shot
MOST_SEED = MOST_STORED
LONGEST_SHOT = 1800.0  # seconds


STEP_OPTIONS: dict[str, Option] = {}
"""Every option that a step of some kind has, by its name, as the first skill that takes it declares it."""
for _skill in SKILLS.values():
    STEP_OPTIONS |= {option.name: option for option in _skill.step_options() if option.name not in STEP_OPTIONS}


class _Default(Enum):
    """What a field of `Step` has until it is given the default that the step's skill declares."""

    DECLARED = "declared"


_DECLARED: Any = _Default.DECLARED


@cache
def options_for(kind: str) -> dict[str, Option]:
    """Return the option for each field of a step. Its own skill's variants take the place of the shared ones."""
    return STEP_OPTIONS | {option.name: option for option in SKILLS[kind].step_options()}


def kind_of(value: object) -> str:
    """Return the kind of step that a word means, which may also be a skill's title."""
    return values.word(value, "kind of step", SKILLS, {skill.title: kind for kind, skill in SKILLS.items()})


def _with_every_option(step: Class) -> Class:
    """Add a field to `Step` for each declared option that it does not list."""
    for name in STEP_OPTIONS:
        step.__annotations__.setdefault(name, Any)
        setattr(step, name, _DECLARED)
    return step


@dataclass(frozen=True)
@_with_every_option
class Step:
    """One thing that a character does. docs/skills.md lists the kinds, and the options of each.

    Objects and actions may be given as themselves, and are kept as their names. An option that the kind does not take
    is refused.
    """

    # A take has a checksum of a step's options in this order, so it must stay. New options follow these by themselves.
    kind: str
    target: StoredPlace | None = _DECLARED
    prop: str | None = _DECLARED
    character: str | None = _DECLARED
    step: int | str | None = _DECLARED
    partners: tuple[str, ...] = _DECLARED
    via: tuple[StoredPlace, ...] = _DECLARED
    destination: StoredPlace | None = _DECLARED
    hand: str = _DECLARED
    grip: int | str = _DECLARED
    align: bool = _DECLARED
    approach: bool = _DECLARED
    speed: float | None = _DECLARED
    facing: float | StoredPlace | None = _DECLARED
    style: str | Style = _DECLARED
    travel: str = _DECLARED
    seconds: float | None = _DECLARED
    frame: int | None = _DECLARED
    arrive: int | None = _DECLARED
    planner: str = _DECLARED
    seed: int = _DECLARED
    exclude: tuple[str, ...] = _DECLARED
    name: str = _DECLARED
    locked: bool = _DECLARED
    clip: str | None = _DECLARED
    mirror: bool = _DECLARED
    clips: bool | tuple[str, ...] = _DECLARED
    tagged: tuple[TagSpan, ...] = _DECLARED
    search: str = _DECLARED
    motion: str = _DECLARED
    max_speed: float | None = _DECLARED
    max_acceleration: float | None = _DECLARED
    turn_radius: float | None = _DECLARED
    forward: str = _DECLARED
    wheels: tuple[str, ...] = _DECLARED
    face_ahead: bool = _DECLARED
    bank: bool = _DECLARED
    steering: str = _DECLARED

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", kind_of(self.kind))
        for name, option in options_for(self.kind).items():
            value = getattr(self, name)
            is_default = value is _DECLARED or value is option.default
            object.__setattr__(self, name, option.default if is_default else option.stored(value))
        taken = [option.name for option in self.skill.step_options()]
        if extra := next((name for name in self.options() if name not in taken), None):
            raise bad(f"{self.skill.title} has no option `{extra}`. It takes {', '.join(taken)}.")

    @property
    def skill(self) -> type[Skill]:
        """The declaration of its kind, which has its traits."""
        return SKILLS[self.kind]

    @property
    def title(self) -> str:
        """What the list calls it, such as "Pick Up Mug"."""
        subject = next(
            (getattr(self, option.name) for option in self.skill.needs() if getattr(self, option.name)), None
        )
        if self.name or not isinstance(subject, str):
            return self.name or self.skill.title
        return f"{self.skill.verb or self.skill.title} {PurePath(subject).name if self.clip else subject}"

    @property
    def length(self) -> float | None:
        """The seconds that it is to be fitted to, if any. Those of a Wait or a Look At are no such length."""
        return self.seconds if self.skill.has_a_length() else None

    def options(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        given, declared = {name: getattr(self, name) for name in _FIELDS}, options_for(self.kind)
        return {name: value for name, value in given.items() if value != declared[name].default}

    def request(self) -> Skill:
        """Return the options with which its skill is planned."""
        return self.skill(**{one.name: getattr(self, one.name) for one in self.skill.declared() if one.in_steps})

    def require_complete(self) -> None:
        """Refuse a step that lacks an option which its skill needs."""
        for option in self.skill.needs():
            if option.is_missing(getattr(self, option.name)):
                article = "" if option.default == () else "a "
                raise bad(f"{self.skill.title} needs {article}`{option.name}`.")

    def objects(self, options: Iterable[str] | None = None) -> Iterator[str]:
        """Yield the names of the objects that it speaks of, in some options or else in all."""
        for value in (getattr(self, name) for name in (_OBJECT_FIELDS if options is None else options)):
            yield from (item for item in (value if isinstance(value, tuple) else [value]) if isinstance(item, str))

    def renamed(self, rename: Callable[[str], str]) -> "Step":
        """Return it with the name of each of its objects changed."""

        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return rename(value) if isinstance(value, str) else value

        return replace(self, **{name: changed(getattr(self, name)) for name in _OBJECT_FIELDS})

    @property
    def clip_files(self) -> list[str]:
        """The paths of those of its clips that are files."""
        names = (self.clip or "", *(self.clips if isinstance(self.clips, tuple) else ()))
        return [name for name in names if is_file(name)]

    def with_paths(self, change: Callable[[str], str]) -> "Step":
        """Return it with the path of each of its clips' files changed."""
        paths = {name: change(name) for name in self.clip_files}
        clips = tuple(paths.get(name, name) for name in self.clips) if isinstance(self.clips, tuple) else self.clips
        return replace(self, clip=self.clip and paths.get(self.clip, self.clip), clips=clips)


_FIELDS = [item.name for item in fields(Step) if item.name != "kind"]
_OBJECT_FIELDS = [name for name in _FIELDS if STEP_OPTIONS[name].type.names_objects]
