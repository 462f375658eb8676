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
    """Return a switch's present value, or None if the path does not lead to a single number that can be set."""
    try:
        value = obj.path_resolve(path)
    except ValueError:
        return None
    if not isinstance(value, int | float):
        return None
    owner, name, is_custom = _property_at(obj, path)
    return float(value) if is_custom or (name.isidentifier() and not owner.is_property_readonly(name)) else None


def set_value(obj: Object, path: str, value: float) -> None:
    """Set a switch in its own type. One that no longer exists is passed over."""
    if value_of(obj, path) is None:
        return
    owner, name, is_custom = _property_at(obj, path)
    present = obj.path_resolve(path)
    typed = bool(value) if isinstance(present, bool) else int(value) if isinstance(present, int) else value
    if is_custom:
        owner[name] = typed
    else:
        setattr(owner, name, typed)


def _property_at(obj: Object | PoseBone, path: str) -> tuple[Any, str, bool]:
    """Return the owner of the property at a data path, its name, and whether it is a custom one."""
    custom = _CUSTOM_PATH.fullmatch(path)
    above, name = custom.groups() if custom else path.rpartition(".")[::2]
    return obj.path_resolve(above) if above else obj, unescape_identifier(name) if custom else name, bool(custom)
