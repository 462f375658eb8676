"""Read and set the switches of a rig by their data paths.

A *switch* is a single number that decides how a rig's controls move its bones, such as an IK/FK slider or the
influence of a constraint.
"""

import re
from typing import Any

from bpy.types import Object, PoseBone
from bpy.utils import unescape_identifier

_CUSTOM_PATH = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]')


def value_of(obj: Object | PoseBone, path: str) -> float | None:
    """Return a switch's present value, or None if the path does not lead to a single number."""
    try:
        value = obj.path_resolve(path)
    except ValueError:
        return None
    return float(value) if isinstance(value, int | float) else None


def set_value(obj: Object, path: str, value: float) -> None:
    """Set a switch in its own type. One that no longer exists is passed over."""
    if value_of(obj, path) is None:
        return
    custom = _CUSTOM_PATH.fullmatch(path)
    above, name = custom.groups() if custom else path.rpartition(".")[::2]
    owner: Any = obj.path_resolve(above) if above else obj
    present = obj.path_resolve(path)
    typed = bool(value) if isinstance(present, bool) else int(value) if isinstance(present, int) else value
    if custom:
        owner[unescape_identifier(name)] = typed
    else:
        setattr(owner, name, typed)
