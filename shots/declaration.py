"""The means by which a skill and its options are declared. The declarations are in `options.py` and `skills.py`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from enum import Enum, auto
from functools import cache
from typing import Any, ClassVar, Self

from .option_types import OptionType


class Source(Enum):
    """Where a button finds the value of an option that it was not given."""

    NONE = auto()
    SCENE = auto()  # a setting of the sidebar
    OBJECT = auto()  # a setting that the moved object keeps
    FIELD = auto()  # the object in the sidebar's field for it
    # For each of these, `addon/sidebar/defaults.py` looks in a field of the sidebar and then in the selection.
    TARGET = auto()
    DESTINATION = auto()
    GOAL = auto()
    PROP = auto()
    PARTNERS = auto()
    OTHER_PERFORMER = auto()
    VIA = auto()
    WHEELS = auto()
    CLIP = auto()


@dataclass(frozen=True, eq=False)
class Option:
    """One option of a request, with all that its checks, its Blender properties and the manual are made from."""

    name: str
    type: OptionType
    default: Any
    label: str
    tip: str
    unset: str = ""  # what a default of None means, as words that follow "By default,"
    source: Source = Source.NONE
    setting: str = ""  # the name of the sidebar's property, where that is not its own name
    parameter: str = ""  # its name in the API's function, likewise
    applies: Callable[[Mapping[str, Any]], bool] = lambda _: True  # given the other options' values, by their names
    is_frequent: bool = False  # it is shown under the list of steps, and not in a closed panel
    is_advanced: bool = False  # the sidebar shows it only under Advanced
    presets_steps: bool = False  # Add Step takes it from the sidebar, as it takes all that a step needs
    in_steps: bool = True
    in_operators: bool = True
    in_a_step: "Option | None" = None  # what a step has in its place, if that differs from what the function has

    def but(self, **changes: Any) -> "Option":
        """Return a variant for one skill, such as one with another tip, default or type."""
        return replace(self, **changes)

    def is_kept_like(self, other: "Option") -> bool:
        """Tell whether one Blender property can hold this option and another."""
        return self.type is other.type and self.default == other.default

    def is_missing(self, value: Any) -> bool:
        """Tell whether a value is none at all, as an empty list is and 0 is not."""
        return value is None or (isinstance(value, tuple | list) and not value)

    def optional(self) -> Any:
        """Return the dataclass field by which a request takes this option."""
        return field(default=self.default, metadata={"option": self})

    def needed(self) -> Any:
        """Return the dataclass field by which a request takes this option, and cannot be planned without it."""
        return field(default=self.default, metadata={"option": self, "is_needed": True})

    def checked(self, value: Any) -> Any:
        """Return a value that a request was given, in its standard form."""
        return None if value is None and self.default is None else self.type.check(value, self.parameter or self.name)

    def stored(self, value: Any) -> Any:
        """Return a value as a step keeps it."""
        return None if value is None and self.default is None else self.type.stored(value, self.name)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The checked options of one request. Each subclass declares a request, and its docstring is the tooltip."""

    kind: ClassVar[str]  # the name of its function in the API, of its operator, and of its module in `addon/skills`
    title: ClassVar[str]

    def __init_subclass__(cls) -> None:
        inherited = {item.name for item in fields(cls)}
        for name in inspect.get_annotations(cls):
            is_taken = name in ("kind", "title") or any(hasattr(base, name) for base in cls.__bases__)
            if isinstance(vars(cls).get(name), Field) and is_taken and name not in inherited:
                raise TypeError(f"An option cannot be named `{name}`. Rename it, and give it `parameter={name!r}`.")

    def __post_init__(self) -> None:
        for option in self.declared():
            object.__setattr__(self, option.name, option.checked(getattr(self, option.name)))

    @classmethod
    @cache
    def declared(cls) -> tuple[Option, ...]:
        """Return its options in the order in which they are shown: its own, and then those that it inherits."""
        known = {item.name: item.metadata["option"] for item in fields(cls) if "option" in item.metadata}
        names = (name for owner in cls.__mro__ for name in vars(owner) if name in known)
        return tuple(known[name] for name in dict.fromkeys(names))

    @classmethod
    @cache
    def needs(cls) -> tuple[Option, ...]:
        """Return the options without which it cannot be planned. The first is its subject."""
        return tuple(item.metadata["option"] for item in fields(cls) if item.metadata.get("is_needed"))

    @classmethod
    def takes(cls, option: Option) -> bool:
        """Tell whether it has an option of this name."""
        return any(own.name == option.name for own in cls.declared())

    @classmethod
    def tip(cls) -> str:
        """Return its tooltip, to which Blender adds the full stop."""
        return (cls.__doc__ or "").partition("\n")[0].removesuffix(".")

    def but(self, **changes: Any) -> Self:
        """Return a copy in which some options have other values."""
        return replace(self, **changes)

    def get(self, option: Option) -> Any:
        """Return the value of an option that it may not have, in which case it is the default."""
        return getattr(self, option.name, option.default)
