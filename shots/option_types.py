"""The types that an option can have. Each checks a value, and says how steps and shot files keep it.

`addon/stored/bindings.py` gives each type its Blender properties.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

from ..planners.body.style import PRESETS, SLIDERS, Style
from ..planners.clips.choices import MOST_CLIPS
from . import values
from .values import LAST_FRAME, bad

MOST_ROWS = 200  # in a list that a step keeps, such as its via points
MOST_STORED = 2**31 - 1  # the largest whole number that a Blender property holds
FURTHEST = 1e12  # Blender units: a coordinate beyond this is taken for a mistake


class Named(Protocol):
    """A Blender object or action, as this layer knows it."""

    @property
    def name(self) -> str: ...


Thing: TypeAlias = Named | str
Place: TypeAlias = Thing | Sequence[float]
TagSpan: TypeAlias = tuple[str, int, int]


class OptionType:
    """What the values of an option may be. In every method, `name` is the option's name for a refusal."""

    names_objects: ClassVar[bool] = False  # the texts in a stored value are the names of objects

    def check(self, value: Any, name: str) -> Any:
        """Return a value in its one standard form, or refuse it. Objects stay as they were given."""
        raise NotImplementedError

    def stored(self, value: Any, name: str) -> Any:
        """Return a checked value as a step keeps it, with names in place of objects."""
        return self.check(value, name)

    def from_file(self, value: Any, name: str) -> Any:
        """Return the value that an entry of a shot file stands for."""
        return value

    def to_file(self, value: Any) -> Any:
        """Return a stored value as a shot file has it."""
        return value

    def in_words(self) -> str:
        """Return what the manual says that the values are."""
        raise NotImplementedError


class Switch(OptionType):
    """On or off."""

    def check(self, value: Any, name: str) -> bool:
        is_like_bool = hasattr(value, "__bool__") and not hasattr(value, "__len__") and value in (0, 1)
        return bool(value) if is_like_bool else values.switch(value, name)

    def stored(self, value: Any, name: str) -> bool:
        return values.switch(value, name)

    def in_words(self) -> str:
        return "True or false"


@dataclass(frozen=True)
class Whole(OptionType):
    """A whole number in a range."""

    least: int
    most: int
    usual_most: int = MOST_STORED  # where dragging its slider stops

    def check(self, value: Any, name: str) -> int:
        return values.whole(value, name, self.least, self.most)

    def stored(self, value: Any, name: str) -> int:
        return values.whole(value, name, self.least, min(self.most, MOST_STORED))

    def in_words(self) -> str:
        return f"A whole number from {self.least}" + (f" to {self.most:,}" if self.most < MOST_STORED else "")


@dataclass(frozen=True)
class Frame(OptionType):
    """The number of a frame."""

    suggested: int = 0  # what its field shows until it is set

    def check(self, value: Any, name: str) -> int:
        return values.whole(value, name, -LAST_FRAME, LAST_FRAME)

    def in_words(self) -> str:
        return "A frame"


class StartFrame(Frame):
    """The frame on which a motion starts. A clicked operator always fills it in, so that its redo starts there too."""


@dataclass(frozen=True)
class Amount(OptionType):
    """A number with a unit, in a range."""

    least: float
    most: float
    unit: str
    suggested: float = 0.0  # what its field shows until it is set, if the option's default is None
    step: float = 0.1  # by which a click on the field's arrow changes it

    def check(self, value: Any, name: str) -> float:
        return values.amount(value, name, self.least, self.most, self.unit)

    def in_words(self) -> str:
        return f"{self.least:g} to {self.most:g} {self.unit}"


class Limit(Amount):
    """An amount that may be left to Waypose. Blender's property then holds 0."""


class Item(NamedTuple):
    """One choice of an option, in the form that Blender's enum properties take."""

    name: str
    label: str
    tip: str


@dataclass(frozen=True, eq=False)
class Choice(OptionType):
    """One of some words, in any letter case. Files keep a choice by its position, so a new one goes last."""

    items: tuple[Item, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.items)

    def check(self, value: Any, name: str) -> Any:
        return values.word(value, name, self.names, self.aliases)

    def in_words(self) -> str:
        return ", ".join(f"`{name}`" for name in self.names)


class Axis(Choice):
    """A signed axis. A plain `Choice` would take "-Y" for "Y"."""

    def check(self, value: Any, name: str) -> str:
        text = values.text(value, name).strip().replace("\u2212", "-").removeprefix("+").casefold()
        if found := next((axis for axis in self.names if axis.casefold() == text), None):
            return found
        raise bad(f"`{name}` must be one of {', '.join(self.names)}, not {values.quoted(value)}.")


class Choices(Choice):
    """Any of some words. None stands for all of them."""

    def check(self, value: Any, name: str) -> tuple[str, ...]:
        given = self.names if value is None else _one_or_several(value)
        return tuple(dict.fromkeys(Choice.check(self, word, name) for word in given))

    def in_words(self) -> str:
        return f"Any of {super().in_words()}"


class GaitStyle(Choice):
    """The name of a preset gait, or a `Style` with sliders of its own."""

    def check(self, value: Any, name: str) -> str | Style:
        if isinstance(value, Style):
            return next((word for word, preset in PRESETS.items() if preset == value), value)
        return values.word(value, name, self.names)

    def from_file(self, value: Any, name: str) -> Any:
        return Style(**values.table(value, "A style", SLIDERS)) if isinstance(value, dict) else value

    def to_file(self, value: Any) -> Any:
        return asdict(value) if isinstance(value, Style) else value

    def in_words(self) -> str:
        return f"{super().in_words()}, or a `Style`"


class Text(OptionType):
    """Any text, which may be empty."""

    def check(self, value: Any, name: str) -> str:
        return "" if isinstance(value, str) and not value else values.text(value, name)

    def in_words(self) -> str:
        return "Text"


class AnObject(OptionType):
    """An object, or its name."""

    names_objects = True

    def check(self, value: Any, name: str) -> Any:
        if not _is_thing(value):
            raise bad(f"`{name}` must be an object or a name in quotes, not {values.quoted(value)}.")
        return value

    def stored(self, value: Any, name: str) -> Any:
        checked = self.check(value, name)
        return _name_of(checked, name) if _is_thing(checked) else checked

    def in_words(self) -> str:
        return "An object"


class APlace(AnObject):
    """An object, its name, or a point in the world."""

    def check(self, value: Any, name: str) -> Any:
        if _is_thing(value):
            return value
        numbers = tuple(value) if _is_list(value) else ()
        if len(numbers) != 3 or not all(values.is_number(number) and abs(number) < FURTHEST for number in numbers):
            raise bad(f"`{name}` must be an object, its name or three finite numbers, not {values.quoted(value)}.")
        return tuple(map(float, numbers))

    def in_words(self) -> str:
        return "An object or a point"


class Facing(APlace):
    """An angle about Z, or a place to face. Shot files have the angle in degrees, and all else in radians."""

    def check(self, value: Any, name: str) -> Any:
        is_angle = isinstance(value, float) or values.is_number(value)
        return values.amount(value, name, -1e3, 1e3, "radians") if is_angle else super().check(value, name)

    def from_file(self, value: Any, name: str) -> Any:
        return math.radians(values.amount(value, name, -5e4, 5e4, "degrees")) if values.is_number(value) else value

    def to_file(self, value: Any) -> Any:
        return round(math.degrees(value), 9) if isinstance(value, float) else value

    def in_words(self) -> str:
        return "Radians (degrees in a shot file), or a place to face"


@dataclass(frozen=True)
class GripChoice(AnObject):
    """The rank of a grip, or an empty that shows where the hand goes."""

    rank: Whole

    def check(self, value: Any, name: str) -> Any:
        return value if _is_thing(value) else self.rank.check(value, name)

    def in_words(self) -> str:
        return f"{self.rank.in_words()}, or an empty"


@dataclass(frozen=True)
class Several(OptionType):
    """A list of objects or of places. One alone will do in its place."""

    each: AnObject
    names_objects = True

    def check(self, value: Any, name: str) -> tuple[Any, ...]:
        if isinstance(value, Mapping) or not (_is_thing(value) or _is_list(value)):
            raise bad(f"`{name}` must be a list, not {values.quoted(value)}.")
        items = [value] if _is_thing(value) else list(value)
        is_a_point = items and all(map(values.is_number, items))
        return tuple(self.each.check(item, name) for item in ([items] if is_a_point else items))

    def stored(self, value: Any, name: str) -> tuple[Any, ...]:
        return tuple(self.each.stored(item, name) for item in values.listed(self.check(value, name), name, MOST_ROWS))

    def in_words(self) -> str:
        return "Objects or points" if isinstance(self.each, APlace) else "Objects"


class StepReference(OptionType):
    """A step of another list, by its number or its name."""

    def check(self, value: Any, name: str) -> int | str:
        return values.whole(value, name, 1, MOST_ROWS) if values.is_number(value) else values.text(value, name)

    def in_words(self) -> str:
        return "A step's number or name"


@dataclass(frozen=True)
class CheckedInScene(OptionType):
    """Something that only the scene can check, which is done when it is planned. No step can keep it."""

    words: str

    def check(self, value: Any, name: str) -> Any:
        return list(value) if _is_list(value) else value

    def in_words(self) -> str:
        return self.words


class AClip(OptionType):
    """A source of animation. A step keeps its name, or the path of its file."""

    def check(self, value: Any, name: str) -> Any:
        return value  # `addon.clips.clip_list` finds it

    def stored(self, value: Any, name: str) -> Any:
        return AnObject().stored(PurePath(value).as_posix() if isinstance(value, os.PathLike) else value, name)

    def in_words(self) -> str:
        return "An entry of the Clips list, an armature, an action or a file"


class ClipList(AClip):
    """Several clips, or True for the scene's Clips list, or False for none."""

    def check(self, value: Any, name: str) -> Any:
        if value is None or (isinstance(value, tuple) and not value):
            return False
        return list(value) if _is_list(value) else value

    def stored(self, value: Any, name: str) -> bool | tuple[str, ...]:
        if isinstance(value, bool):
            return value
        is_one = _is_thing(value) or isinstance(value, os.PathLike)
        given = [value] if is_one else values.listed(value, name, MOST_CLIPS)
        return tuple(AClip.stored(self, item, name) for item in given) or False

    def in_words(self) -> str:
        return "Clips, or true for the Clips list"


class TagSpans(OptionType):
    """The frames over which clips with some tags must play: a table of tags with two frames each, or rows of three."""

    def check(self, value: Any, name: str) -> tuple[TagSpan, ...]:
        rows = () if value is None else value
        if isinstance(value, Mapping):
            rows = [(tag, *values.listed(span, name, 2)) for tag, span in value.items()]
        found: list[TagSpan] = []
        for row in values.listed(rows, name, MOST_ROWS):
            if not isinstance(row, list | tuple) or len(row) != 3:
                raise bad(f"`{name}` must give each tag a first and a last frame, not {values.quoted(row)}.")
            tag = values.text(row[0], name).strip().casefold()
            first, last = (values.whole(frame, name) for frame in row[1:])
            if last <= first or any(tag == other or (low < last and first < high) for other, low, high in found):
                raise bad(f"The frames of '{tag}' must run forward, and each tag must have one span of its own.")
            found.append((tag, first, last))
        return tuple(found)

    def to_file(self, value: Any) -> Any:
        return {tag: span for tag, *span in value}

    def in_words(self) -> str:
        return "Tags, each with a first and a last frame"


def _is_list(value: object) -> bool:
    """Tell whether a value has several items. Blender's vectors have no `__iter__`, and only a length."""
    return not _is_thing(value) and (isinstance(value, Iterable) or hasattr(value, "__len__"))


def _one_or_several(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]


def _is_thing(value: object) -> bool:
    """Tell whether a value is a name or a piece of Blender's data, without importing Blender."""
    return isinstance(value, str) or hasattr(type(value), "bl_rna")


def _name_of(thing: Thing, name: str) -> str:
    try:
        return values.text(thing if isinstance(thing, str) else thing.name, name)
    except ReferenceError:
        raise bad(f"The object for `{name}` has been deleted.") from None
