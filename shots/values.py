"""Check the values that people type, forgiving their letter case and naming the nearest valid word.

Each check returns the value in its plain form, or raises a refusal that calls the value `what`.
"""

import difflib
import math
import re
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from ..planners.errors import PlanError

LAST_FRAME = 1_048_574  # Blender's own limit
LONGEST_QUOTE = 60  # characters of a wrong value that a message repeats
LONGEST_TEXT = 1024  # characters of a name or a path


def bad(message: str) -> PlanError:
    """Return the refusal of some bad input."""
    return PlanError("bad_input", message)


def quoted(value: object) -> str:
    """Return a value as a message repeats it, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."


def folded(word: str) -> str:
    """Return a word without its letter case and separators, so that "Pick Up" and "pick_up" are the same."""
    return re.sub(r"[\s_-]+", "", word).casefold()


def hint(word: str, valid: Collection[str]) -> str:
    """Return a sentence that names the nearest valid word, with a space before it, or nothing if none is near."""
    spellings = {folded(name): name for name in valid}
    near = difflib.get_close_matches(folded(word[:LONGEST_QUOTE]), spellings, 1)
    return f" Did you mean '{spellings[near[0]]}'?" if near else ""


def word(value: object, what: str, valid: Collection[str], aliases: Mapping[str, str] | None = None) -> str:
    """Return the valid word that a value spells. `aliases` gives the valid word for each other spelling."""
    spellings = {folded(name): meant for name, meant in {**(aliases or {}), **{name: name for name in valid}}.items()}
    if isinstance(value, str) and folded(value) in spellings:
        return spellings[folded(value)]
    near = hint(value, valid) if isinstance(value, str) else ""
    raise bad(f"Unknown {what} {quoted(value)}.{near} The choices are {', '.join(valid)}.")


def table(value: object, what: str, keys: Collection[str]) -> dict[str, Any]:
    """Return a table with its keys spelled as the valid ones are, and refuse any other key."""
    if not isinstance(value, Mapping):
        raise bad(f"{what} must be a table of keys and values, not {quoted(value)}.")
    found = {}
    for key, item in value.items():
        if (name := word(key, "key", keys)) in found:
            raise bad(f"The key '{name}' is given twice.")
        found[name] = item
    return found


def listed(value: object, what: str, most: int) -> list[Any]:
    """Return a list or a tuple as a list, if it has no more than `most` entries."""
    if not isinstance(value, list | tuple):
        raise bad(f"`{what}` must be a list, not {quoted(value)}.")
    if len(value) > most:
        raise bad(f"`{what}` has {len(value):,} entries, and the limit is {most:,}.")
    return list(value)


def is_number(value: object) -> bool:
    """Tell whether a value is a finite number. True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool) and bool(-math.inf < value < math.inf)  # type: ignore[operator]


def _unquoted(value: object) -> str:
    """Return a value for a message, with advice if it is a number in quotes."""
    is_text = isinstance(value, str) and re.fullmatch(r"[-+\d. ]+", value)
    return f"the text {quoted(value)}. Leave the quotes out" if is_text else quoted(value)


def whole(value: Any, what: str, least: int = -LAST_FRAME, most: int = LAST_FRAME) -> int:
    """Return a value as a whole number within a range, which by default is that of Blender's frames."""
    if not is_number(value) or value != int(value) or not least <= value <= most:
        raise bad(f"`{what}` must be a whole number from {least} to {most}, not {_unquoted(value)}.")
    return int(value)


def amount(value: Any, what: str, least: float, most: float, unit: str = "metres") -> float:
    """Return a value as a number of some unit within a range."""
    if not is_number(value) or not least <= value <= most:
        raise bad(f"`{what}` must be a number of {unit} from {least} to {most}, not {_unquoted(value)}.")
    return float(value)


def switch(value: object, what: str) -> bool:
    """Return a value that is true or false."""
    if not isinstance(value, bool):
        raise bad(f"`{what}` must be true or false, not {quoted(value)}.")
    return value


def text(value: object, what: str) -> str:
    """Return a value that is a name or a path."""
    if not isinstance(value, str) or not 0 < len(value) <= LONGEST_TEXT or "\0" in value:
        raise bad(f"`{what}` must be a name in quotes, not {quoted(value)}.")
    return value
