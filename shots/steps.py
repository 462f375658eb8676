"""A step of a shot: what a character is to do, and with which options. A new skill joins by an entry in `KINDS`."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias

from ..planners.clips.choices import MOST_CLIPS, SEARCHES, is_file
from ..planners.locomotion.style import FASTEST, PRESETS, SLOWEST, Style
from ..planners.rigid.choices import AXES, FREE, LIMITS, MOTIONS, STEERINGS
from . import values
from .values import bad

Place: TypeAlias = str | tuple[float, ...]

MOST_STEPS, MOST_CHARACTERS = 200, 32  # in one character's list, and in a shot
LONGEST_SHOT, LONGEST_WAIT = 1800.0, 600.0  # seconds
MOST_SEED, MOST_GRIPS = 2**31 - 1, 50
HANDS, TRAVELS = ("auto", "L", "R", "both"), ("auto", "root", "hips", "object")
PLANNERS = ("auto", "rrt", "rrt_connect", "sbl", "prm", "attractors")


class Kind(NamedTuple):
    title: str
    tip: str
    needs: tuple[str, ...]
    takes: tuple[str, ...]

    @property
    def options(self) -> tuple[str, ...]:
        return (*self.needs, *self.takes, "frame", "seed", "exclude", "name", "locked")


_WALKS = ("arrive", "style", "travel", "planner")
KINDS = {
    "walk": Kind(
        "Walk To",
        "Find the way to a goal and walk there",
        ("target",),
        ("via", "speed", "facing", "clips", "tagged", "search", *_WALKS),
    ),
    "reach": Kind("Reach", "Touch a target", ("target",), ("hand", "align", "approach", *_WALKS)),
    "look_at": Kind("Look At", "Turn the head to a target, and watch it", ("target",), ("seconds",)),
    "pick_up": Kind(
        "Pick Up", "Grasp a prop and lift it", ("prop",), ("hand", "grip", "destination", "approach", *_WALKS)
    ),
    "put_down": Kind("Put Down", "Set down what is held", ("target",), ("hand", "align", "approach", *_WALKS)),
    "carry_together": Kind(
        "Carry Together", "Carry a prop with others", ("prop", "target", "partners"), ("align", "travel", "planner")
    ),
    "help_carry": Kind("Help Carry", "Take part here in another character's Carry Together", ("character",), ()),
    "wait": Kind("Wait", "Stand, breathe and shift the weight", (), ("seconds",)),
    "wait_for": Kind("Wait For", "Wait until another character has finished a step", ("character",), ("step",)),
    "relax": Kind("Relax", "Come back to a relaxed stance", (), ("planner",)),
    "play_clip": Kind("Play Clip", "Play a clip from where the character stands", ("clip",), ("mirror", "travel")),
    "move": Kind(
        "Move Object",
        "Take an object to a goal: freely, by sliding, as a drone or as a car",
        ("target",),
        ("motion", *LIMITS, "forward", "wheels", "face_ahead", "bank", "arrive", "planner", "steering"),
    ),
    "own_keys": Kind("Your Keys", "Play what you have keyed here, wherever the step before ends", (), ()),
}
OF_OBJECTS = ("move", "wait", "wait_for", "own_keys")  # the kinds that the list of an object may have
OBJECT_OPTIONS = (
    "target",
    "prop",
    "character",
    "partners",
    "via",
    "destination",
    "grip",
    "facing",
    "exclude",
    "wheels",
)


@dataclass(frozen=True)
class Step:
    """One thing that a character does. Its options are those of the function of the same name in `api`.

    `kind` is "walk", "reach", "look_at", "pick_up", "put_down", "carry_together", "help_carry", "wait", "wait_for",
    "relax", "play_clip" or "move". A step of the kind "own_keys" appears by itself where you have keyed after a step.
    Objects and actions may be given as themselves, and are kept as their names. An option that the kind does not take
    is refused.
    """

    kind: str
    target: Place | None = None
    prop: str | None = None
    character: str | None = None
    """Who is waited for, or helped."""
    step: int | str | None = None
    """The number or the name of the step that is waited for. By default it is that character's last."""
    partners: tuple[str, ...] = ()
    via: tuple[Place, ...] = ()
    destination: Place | None = None
    """By default, the target of the next Put Down."""
    hand: str = "auto"
    grip: int | str = 0
    align: bool = False
    approach: bool = True
    speed: float | None = None
    facing: float | Place | None = None
    style: str | Style = "neutral"
    travel: str = "auto"
    seconds: float = 1.0
    frame: int | None = None
    """On which it starts. By default it flows out of the step before."""
    arrive: int | None = None
    planner: str = "auto"
    seed: int = 0
    exclude: tuple[str, ...] = ()
    name: str = ""
    locked: bool = False
    """Once it is planned, its keys and those of the steps before it are kept as they are."""
    clip: str | None = None
    """The name of an entry in the Clips list, of an armature or of an action, or the path of a file."""
    mirror: bool = False
    clips: bool | tuple[str, ...] = False
    """Several of those, or True for the Clips list."""
    tagged: tuple[tuple[str, int, int], ...] = ()
    search: str = "auto"
    motion: str = FREE
    max_speed: float | None = None
    max_acceleration: float | None = None
    turn_radius: float | None = None
    forward: str = "auto"
    wheels: tuple[str, ...] = ()
    face_ahead: bool = True
    bank: bool = False
    steering: str = "auto"

    def __post_init__(self) -> None:
        titles = {kind.title: name for name, kind in KINDS.items()}
        object.__setattr__(self, "kind", values.word(self.kind, "kind of step", KINDS, titles))
        for name, default in DEFAULTS.items():
            if (value := getattr(self, name)) is not None or default is not None:
                object.__setattr__(self, name, _CHECKS[name](value, name))
        kind = KINDS[self.kind]
        if extra := next((name for name in self.options() if name not in kind.options), None):
            raise bad(f"{kind.title} has no option `{extra}`. It takes {', '.join(kind.options)}.")

    def options(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        return {name: getattr(self, name) for name, default in DEFAULTS.items() if getattr(self, name) != default}

    def require_complete(self) -> None:
        kind = KINDS[self.kind]
        if missing := next((name for name in kind.needs if not getattr(self, name)), None):
            raise bad(f"{kind.title} needs {'' if missing == 'partners' else 'a '}`{missing}`.")

    def objects(self, options: tuple[str, ...] = OBJECT_OPTIONS) -> Iterator[str]:
        """The names of the objects that it speaks of."""
        for value in (getattr(self, name) for name in options):
            yield from (item for item in (value if isinstance(value, tuple) else [value]) if isinstance(item, str))

    def renamed(self, rename: Callable[[str], str]) -> "Step":
        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return rename(value) if isinstance(value, str) else value

        return replace(self, **{name: changed(getattr(self, name)) for name in OBJECT_OPTIONS})

    @property
    def clip_files(self) -> list[str]:
        return [
            name for name in (self.clip or "", *(self.clips if isinstance(self.clips, tuple) else ())) if is_file(name)
        ]

    def with_paths(self, change: Callable[[str], str]) -> "Step":
        """With those of its clips' files changed."""
        paths = {name: change(name) for name in self.clip_files}
        clips = tuple(paths.get(name, name) for name in self.clips) if isinstance(self.clips, tuple) else self.clips
        return replace(self, clip=self.clip and paths.get(self.clip, self.clip), clips=clips)

    @property
    def title(self) -> str:
        """Such as "Pick Up Mug"."""
        subject = self.prop or self.character or self.target or (self.clip and PurePath(self.clip).name)
        verb = "Move To" if self.kind == "move" and isinstance(subject, str) else KINDS[self.kind].title
        return self.name or verb + (f" {subject}" if isinstance(subject, str) else "")


DEFAULTS: dict[str, Any] = {item.name: item.default for item in fields(Step)[1:]}


def _is_object(value: Any) -> bool:
    return isinstance(value, str) or "bl_rna" in dir(type(value))


def _object(value: Any, what: str) -> str:
    try:
        return values.text(value.name if _is_object(value) and not isinstance(value, str) else value, what)
    except ReferenceError:
        raise bad(f"The object for `{what}` has been deleted.") from None


def _place(value: Any, what: str) -> Place:
    if _is_object(value):
        return _object(value, what)
    numbers = tuple(value) if hasattr(value, "__len__") else ()
    if len(numbers) != 3 or not all(values.is_number(number) and abs(number) < 1e12 for number in numbers):
        raise bad(f"`{what}` must be an object's name or three finite numbers, not {values.quoted(value)}.")
    return tuple(map(float, numbers))


def _several(check: Callable[[Any, str], Any], value: Any, what: str) -> tuple[Any, ...]:
    items = [value] if _is_object(value) else values.listed(value, what, MOST_STEPS)
    return tuple(check(item, what) for item in ([items] if items and all(map(values.is_number, items)) else items))


def _choice(valid: tuple[str, ...], **aliases: str) -> Callable[[Any, str], str]:
    return lambda value, what: values.word(value, what, valid, aliases)


def _number_or(other: Callable[[Any, str], Any], number: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda value, what: (number if values.is_number(value) else other)(value, what)


def checked(option: str, value: Any, what: str) -> Any:
    """A value that must be of the same kind as one of a step's options."""
    return _CHECKS[option](value, what)


def _clip(value: Any, what: str) -> str:
    return _object(PurePath(value).as_posix() if isinstance(value, os.PathLike) else value, what)


def _clips(value: Any, what: str) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    given = [value] if _is_object(value) or isinstance(value, os.PathLike) else values.listed(value, what, MOST_CLIPS)
    return tuple(_clip(item, what) for item in given) or False


def tag_spans(value: Any, what: str) -> tuple[tuple[str, int, int], ...]:
    """From a table of tags with two frames each, or from rows of the three."""
    rows = (
        [(tag, *values.listed(span, what, 2)) for tag, span in value.items()] if isinstance(value, Mapping) else value
    )
    found: list[tuple[str, int, int]] = []
    for row in values.listed(rows, what, MOST_STEPS):
        if not isinstance(row, list | tuple) or len(row) != 3:
            raise bad(f"`{what}` must give each tag a first and a last frame, not {values.quoted(row)}.")
        tag, first, last = values.text(row[0], what).strip().casefold(), *(values.whole(n, what) for n in row[1:])
        if last <= first or any(tag == other or (low < last and first < high) for other, low, high in found):
            raise bad(f"The frames of '{tag}' must run forward, and each tag must have one span of its own.")
        found.append((tag, first, last))
    return tuple(found)


def _axis(value: Any, what: str) -> str:
    """Its sign matters, which `values.word` would pass over."""
    text = values.text(value, what).strip().replace("\u2212", "-").removeprefix("+").casefold()
    if found := next((axis for axis in AXES if axis.casefold() == text), None):
        return found
    raise bad(f"`{what}` must be one of {', '.join(AXES)}, not {values.quoted(value)}.")


def _style(value: Any, what: str) -> str | Style:
    if isinstance(value, Style):
        return next((name for name, preset in PRESETS.items() if preset == value), value)
    return values.word(value, what, PRESETS)


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("target", "destination"), _place),
    **dict.fromkeys(("prop", "character"), _object),
    **dict.fromkeys(("partners", "exclude", "wheels"), partial(_several, _object)),
    **dict.fromkeys(("align", "approach", "locked", "mirror", "face_ahead", "bank"), values.switch),
    **dict.fromkeys(("frame", "arrive"), values.whole),
    "step": _number_or(values.text, partial(values.whole, least=1, most=MOST_STEPS)),
    "via": partial(_several, _place),
    "hand": _choice(HANDS, left="L", right="R"),
    "grip": _number_or(_object, partial(values.whole, least=0, most=MOST_GRIPS)),
    "speed": partial(values.amount, least=SLOWEST, most=FASTEST, unit="m/s"),
    "facing": _number_or(_place, partial(values.amount, least=-1e3, most=1e3, unit="radians")),
    "style": _style,
    "travel": _choice(TRAVELS),
    "seconds": partial(values.amount, least=0.1, most=LONGEST_WAIT, unit="seconds"),
    "planner": _choice(PLANNERS),
    "motion": _choice(MOTIONS),
    **{name: partial(values.amount, least=least, most=most, unit=unit) for name, (least, most, unit) in LIMITS.items()},
    "forward": _axis,
    "steering": _choice(STEERINGS),
    "clip": _clip,
    "clips": _clips,
    "tagged": tag_spans,
    "search": _choice(SEARCHES, behaviors="behaviours"),
    "seed": partial(values.whole, least=0, most=MOST_SEED),
    "name": lambda value, what: value if value == "" else values.text(value, what),
}
